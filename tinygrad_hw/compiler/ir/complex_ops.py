"""Lowering ops on complex numbers to arithmetic on their real and imaginary parts.

To every later pass, a complex number is an opaque element that can be loaded, stored and taken apart. So
arguments, state, carries and the operands of NumPy keep their shapes and their memory.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.dtypes import common_dtype, is_boolean, is_complex, real_dtype
from ...core.graph import Node
from ...core.primitive import Primitive
from ...ops.contractions import convolution
from ...ops.contractions.products import matmul_p
from ...ops.movement import indexing, shape
from ...ops.pointwise import complex_numbers, elementwise
from ...ops.reducing.cumulative import cumsum_p
from ...ops.reducing.reductions import sum_p
from ...transforms.custom import barrier_p
from . import complex_forms as forms
from . import values as ir
from .complex_forms import Complex
from .complex_parts import join, split
from .lanes import measure
from .pieces import narrowed
from .values import Form, Value

if TYPE_CHECKING:
    from .lower import Lowering

Rule = Callable[..., Value | None]


def lower_complex(build: Lowering, node: Node, operands: list[Value]) -> Value | None:
    """For an op with a complex operand or result. None leaves it to NumPy."""
    assert node.primitive is not None
    if node.primitive in _RULES:
        return _RULES[node.primitive](build, node, *operands)
    formula = _FORMULAS.get(node.primitive.forward) or _FORMULAS.get(node.primitive)
    return _elementwise(formula, build, node, *operands) if formula and not node.settings else None


def _for_one_part(node: Node) -> Node:
    """The node as the rules for real numbers must see it."""
    part = _as_real(node)
    part.inputs = tuple(map(_as_real, node.inputs)) if node.primitive is cumsum_p else node.inputs
    return part


def _as_real(node: Node) -> Node:
    real = copy.copy(node)
    real.dtype = real_dtype(node.dtype)
    return real


def _linear(build: Lowering, node: Node, *operands: Value, index: int | None = None) -> Value | None:
    """The op's rule for real numbers, on each part. The operand at `index` says where, for both."""
    parts = [(x, x) if i == index else split(build, x, node.dtype) for i, x in enumerate(operands)]
    real, imag = (build.translate(_for_one_part(node), list(side)) for side in zip(*parts, strict=True))
    return real and imag and join(build, real, imag)


def _bilinear(build: Lowering, node: Node, a: Value, b: Value) -> Value | None:
    """Four real products, or two if a factor is real."""
    sums: dict[int, Value] = {}
    for i, x in enumerate(split(build, a, node.dtype)):
        for j, y in enumerate(split(build, b, node.dtype)):
            if (i and ir.literal(x) == 0) or (j and ir.literal(y) == 0):
                continue
            if (product := build.translate(_for_one_part(node), [x, y])) is None:
                return None
            if (side := (i + j) % 2) in sums:
                product = build.ufunc(np.add if side else np.subtract, sums[side], product)
            sums[side] = product
    return join(build, sums[0], sums[1]) if 1 in sums else join(build, *split(build, sums[0], node.dtype))


def _on_parts(function: np.ufunc) -> Rule:
    def rule(build: Lowering, node: Node, *operands: Value) -> Value | None:
        sides = zip(*(split(build, x, node.dtype) for x in operands), strict=True)
        return None if node.settings else join(build, *(build.ufunc(function, *side) for side in sides))

    return rule


def _where(build: Lowering, node: Node, condition: Value, z: Value, w: Value) -> Value | None:
    if is_complex(condition.dtype):
        return None
    sides = zip(split(build, z, node.dtype), split(build, w, node.dtype), strict=True)
    return join(build, *(build.map(Form("where", np.where), x.dtype, condition, x, y) for x, y in sides))


def _cast(build: Lowering, node: Node, z: Value) -> Value | None:
    if is_complex(node.dtype):
        return join(build, *split(build, z, node.dtype))
    if is_boolean(node.dtype):
        return _elementwise(forms.is_nonzero, build, node, z)
    return build.cast(split(build, z, z.dtype).real, node.dtype)


def _conjugate(build: Lowering, node: Node, z: Value) -> Value:
    real, imag = split(build, z, node.dtype)
    return join(build, real, build.ufunc(np.negative, imag))


def _complex(build: Lowering, node: Node, real: Value, imag: Value) -> Value:
    """Work between `view_as_real` and `view_as_complex`, such as an optimiser's, is done on the parts."""
    return join(build, *(build.cast(narrowed(build, x), real_dtype(node.dtype)) for x in (real, imag)))


def _elementwise(formula: Callable[..., Any], build: Lowering, node: Node, *operands: Value) -> Value | None:
    dtype = common_dtype(node.inputs)
    parts = [part for x in operands for part in split(build, x, dtype)]

    def computed(result: np.dtype[Any], side: int | None = None) -> Value:
        form = _form(formula, side)
        cost = measure(form, tuple(x.dtype for x in parts), tuple(map(ir.literal, parts)))
        assert cost is not None
        return build.map(form._replace(cost=cost), result, *parts)

    if formula in _SEPARABLE:
        return join(build, *(computed(real_dtype(dtype), side) for side in (0, 1)))
    return computed(node.dtype)


@functools.cache
def _form(formula: Callable[..., Any], side: int | None) -> Form:
    """A formula as a function of its operands' parts. It gives one side of the result, or all of it."""

    def function(*parts: Any) -> Any:
        result = formula(*map(Complex, parts[::2], parts[1::2]))
        if not isinstance(result, Complex):
            return result
        return result.real.with_imag(result.imag) if side is None else result[side]

    suffix = "" if side is None else f".{Complex._fields[side]}"
    return Form(f"complex_{formula.__name__}{suffix}", function)


# The parts of their results share no work, so one that is not used is never computed.
_SEPARABLE = {forms.multiply, forms.scale, forms.square}

_FORMULAS: dict[Any, Callable[..., Any]] = {
    np.absolute: forms.absolute,
    np.cos: forms.cos,
    np.cosh: forms.cosh,
    np.divide: forms.divide,
    np.equal: forms.equal,
    np.exp: forms.exp,
    np.isfinite: forms.isfinite,
    np.isinf: forms.isinf,
    np.isnan: forms.isnan,
    np.log: forms.log,
    np.multiply: forms.multiply,
    np.not_equal: forms.not_equal,
    np.power: forms.power,
    np.reciprocal: forms.reciprocal,
    np.sin: forms.sin,
    np.sinh: forms.sinh,
    np.sqrt: forms.sqrt,
    np.square: forms.square,
    np.tan: forms.tan,
    np.tanh: forms.tanh,
    elementwise.scale_p: forms.scale,
    elementwise.sech_squared: forms.sech_squared,
}

_RULES: dict[Primitive, Rule] = {
    complex_numbers.real_p: lambda build, node, z: split(build, z, node.dtype).real,
    complex_numbers.imag_p: lambda build, node, z: split(build, z, node.dtype).imag,
    complex_numbers.conjugate_p: _conjugate,
    complex_numbers.complex_p: _complex,
    elementwise.add: _on_parts(np.add),
    elementwise.difference: _on_parts(np.subtract),
    elementwise.negative: _on_parts(np.negative),
    elementwise.where_p: _where,
    elementwise.cast: _cast,
    shape.reshape_p: _linear,
    shape.broadcast_to_p: _linear,
    shape.transpose_p: _linear,
    shape.concatenate_p: _linear,
    indexing.slice_p: _linear,
    indexing.set_slice_p: _linear,
    indexing.take_rows_p: functools.partial(_linear, index=1),
    indexing.add_rows_p: functools.partial(_linear, index=1),
    indexing.set_rows_p: functools.partial(_linear, index=1),
    sum_p: _linear,
    cumsum_p: _linear,
    barrier_p: _linear,
    convolution.windows_p: _linear,
    convolution.overlap_add_p: _linear,
    matmul_p: _bilinear,
    convolution.convolution_p: _bilinear,
    convolution.convolution_weight_p: _bilinear,
    convolution.convolution_transposed_p: _bilinear,
}
