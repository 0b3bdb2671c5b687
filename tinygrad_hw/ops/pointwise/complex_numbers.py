"""Making complex numbers, and taking them apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dispatch import op, register
from ...core.primitive import Domain, primitive
from ...core.strides import row_major
from ...core.tensor import Tensor, TensorLike
from ...core.views import link_view, returns_views, strides_of
from ..creation import asarray, zeros_like
from ..movement.shape import stack
from .elementwise import copy, cos, sign, sin
from .mathematics import arctan2
from .ufuncs import ufunc_primitive

COMPLEX: Domain = Domain(kinds="c")


@primitive(lambda g, out, z: g, elementwise=True, exact=True, takes_complex=True, domain=COMPLEX)
def real_p(z: Any) -> Any:
    """The real parts, as a copy."""
    return np.array(z.real)


def _imaginary(y: Any) -> Any:
    return complex_p.apply(0.0, y)


@primitive(
    lambda g, out, z: _imaginary(g),
    elementwise=True,
    exact=True,
    takes_complex=True,
    domain=COMPLEX,
)
def imag_p(z: Any) -> Any:
    """The imaginary parts, as a copy."""
    return np.array(z.imag)


@primitive(
    [lambda g, out, x, y: real_p.apply(g), lambda g, out, x, y: imag_p.apply(g)], elementwise=True, exact=True
)
def complex_p(x: Any, y: Any) -> Any:
    """Not `x + 1j * y`, in which an infinite `y` would make the real part NaN."""
    z = np.empty(np.broadcast_shapes(np.shape(x), np.shape(y)), dtypes.complex_dtype(np.result_type(x, y)))
    z.real, z.imag = x, y
    return z


conjugate_p = ufunc_primitive(
    np.conjugate, lambda g, out, z: np.conjugate(g), exact=True, takes_complex=True, domain=COMPLEX
)


@op
def complex(real: TensorLike, imag: TensorLike) -> Tensor:
    """The complex numbers with these real and imaginary parts, which broadcast.

    Examples:
        >>> tg.complex(tg.ones(2), tg.arange(2.0))
        tensor([1.+0.j, 1.+1.j], dtype=complex64)
    """
    return complex_p(real, imag)


@op
def polar(abs: TensorLike, angle: TensorLike) -> Tensor:
    """The complex numbers with these absolute values and angles, which broadcast."""
    return complex_p(abs * cos(angle), abs * sin(angle))


def _complex_only(z: Tensor) -> Tensor:
    if not z.is_complex():
        raise TypeError(f"only complex numbers can be viewed as their parts, not {z.dtype}")
    return z


def _real_part(z: Tensor) -> Tensor:
    return real_p(_complex_only(z))


def _imaginary_part(z: Tensor) -> Tensor:
    return imag_p(_complex_only(z))


@returns_views
@op
def real(x: TensorLike) -> Tensor:
    """A view of the real part of each element. A real tensor is its own."""
    x = asarray(x)
    if not x.is_complex():
        return x
    return link_view(x, real_p(x), _real_part, lambda z, new: complex_p(new, imag_p(z)), strides_of(x))


@returns_views
@op
def imag(x: TensorLike) -> Tensor:
    """A view of the imaginary part of each element. A real tensor gives zeros."""
    x = asarray(x)
    if not x.is_complex():
        return zeros_like(x)
    return link_view(x, imag_p(x), _imaginary_part, lambda z, new: complex_p(real_p(z), new), strides_of(x))


@op
def conj(x: TensorLike) -> Tensor:
    """The complex conjugate of each element, as a new tensor."""
    x = asarray(x)
    return conjugate_p(x) if x.is_complex() else copy(x)


@op
def conjugate(x: TensorLike) -> Tensor:
    """`conj`, by the name of NumPy's ufunc. Like that, it turns booleans into int8."""
    x = asarray(x)
    return x.astype(np.int8) if dtypes.is_boolean(x.dtype) else conj(x)


@returns_views
@op
def adjoint(x: TensorLike) -> Tensor:
    """A view of the conjugate transpose of each matrix in a batch, or `x.mH`."""
    x = asarray(x)
    if x.is_complex():
        x = link_view(x, conj(x), conj, lambda z, new: conj(new), strides_of(x))
    return x.mT


@op
def angle(x: TensorLike, deg: bool = False) -> Tensor:
    """The angle of each element in the complex plane, from -pi to pi, or in degrees with `deg`."""
    x = asarray(x)
    radians = arctan2(imag(x), real(x))
    return radians * (180 / np.pi) if deg else radians


@register
def sgn(x: TensorLike) -> Tensor:
    """`x / abs(x)` for each element, and 0 at 0. It is the same as `sign`."""
    return sign(x)


@register
def is_complex(x: TensorLike) -> bool:
    """Whether the dtype is complex."""
    return asarray(x).is_complex()


@op
def isreal(x: TensorLike) -> Tensor:
    """True where the imaginary part is 0."""
    return imag(x) == 0


def _to_pairs(z: Tensor) -> Tensor:
    return stack([_real_part(z), _imaginary_part(z)], -1)


def _from_pairs(x: Tensor) -> Tensor:
    if x.shape[-1:] != (2,) or x.dtype not in (np.float32, np.float64):
        raise ValueError(
            f"view_as_complex needs float32 or float64 with a last axis of 2, not {x.dtype}{list(x.shape)}"
        )
    return complex_p(x[..., 0], x[..., 1])


@returns_views
@op
def view_as_real(x: TensorLike) -> Tensor:
    """A view of complex numbers as real ones, with a new last axis for the real and the imaginary part."""
    x = asarray(x)
    pairs = _to_pairs(x)
    return link_view(x, pairs, _to_pairs, lambda z, new: _from_pairs(new), row_major(pairs.shape))


@returns_views
@op
def view_as_complex(x: TensorLike) -> Tensor:
    """A view of real numbers as complex ones, whose two parts lie along the last axis."""
    x = asarray(x)
    z = _from_pairs(x)
    return link_view(x, z, _from_pairs, lambda pairs, new: _to_pairs(new), row_major(z.shape))
