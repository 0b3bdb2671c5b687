"""Taking complex values apart, and putting them together."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dtypes import complex_dtype, is_complex, real_dtype
from . import values as ir
from .complex_forms import Complex
from .values import Builder, Form, Value

REAL = Form("real", lambda z: z.real)
IMAG = Form("imag", lambda z: z.imag)
COMPLEX = Form("complex", lambda real, imag: real.with_imag(imag))


def split(build: Builder, z: Value, dtype: np.dtype[Any]) -> Complex:
    """The parts of a value, complex or not, in the precision of `dtype`."""
    dtype = real_dtype(dtype)
    if not is_complex(z.dtype):
        return Complex(build.cast(z, dtype), build.broadcast(build.constant(np.zeros((), dtype)), z.shape))
    source, index = ir.unviewed(z)
    if isinstance(source, ir.Map) and source.form is COMPLEX:
        parts = list(source.operands)
    elif isinstance(source, ir.Constant):
        parts = [build.constant(np.array(x)) for x in (source.array.real, source.array.imag)]
    else:
        parts = [build.map(form, real_dtype(z.dtype), source) for form in (REAL, IMAG)]
    return Complex(*(build.cast(build.view(x, z.shape, index), dtype) for x in parts))


def join(build: Builder, real: Value, imag: Value) -> Value:
    """One value of two parts. It is dead code, unless it must lie in memory as NumPy has it."""
    dtype, shape = complex_dtype(real.dtype), np.broadcast_shapes(real.shape, imag.shape)
    if None not in (numbers := (ir.literal(real), ir.literal(imag))):
        return build.broadcast(build.constant(np.array(complex(*numbers), dtype)), shape)
    (a, index), (b, other_index) = (ir.unviewed(build.broadcast(x, shape)) for x in (real, imag))
    are_parts = isinstance(a, ir.Map) and isinstance(b, ir.Map) and (a.form, b.form) == (REAL, IMAG)
    if are_parts and (a.operands, index) == (b.operands, other_index):
        return build.view(a.operands[0], shape, index)
    return build.map(COMPLEX, dtype, real, imag)
