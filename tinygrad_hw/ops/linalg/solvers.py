"""Primitives for linear systems and determinants. They work on the last two axes, and broadcast."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dtypes import conjugated, is_complex
from ...core.primitive import primitive
from ..contractions.products import summed_product
from ..pointwise.elementwise import scale
from ..reducing.cumulative import product_of_others
from ..reducing.reductions import unbroadcast


def identity_like(a: Any) -> Any:
    """One identity matrix, with the dtype of `a` and as many columns."""
    return np.eye(a.shape[-1], dtype=a.dtype)


def adjoint(a: Any) -> Any:
    """The conjugate transpose of arrays or tensors."""
    return conjugated(a).mT


def triangle(a: Any, lower: bool) -> Any:
    """The lower or the upper triangle, with the diagonal."""
    return np.tril(a) if lower else np.triu(a)


def inverse(a: Any) -> Any:
    """The inverse of arrays or of tensors, for rules."""
    return solve.apply(a, identity_like(a))


def _system_example(draw: Any, **settings: Any) -> Any:
    batch, side = draw.shape(max_dims=1), draw.side()
    a = draw.matrices((*draw.broadcastable_to(batch), side, side), positive=bool(settings))
    return draw.call(a, draw.array((*draw.broadcastable_to(batch), side, draw.side())), **settings)


def square_example(draw: Any, positive: bool = False) -> Any:
    """Draw a test call on square matrices."""
    side = draw.side()
    return draw.call(draw.matrices((*draw.shape(max_dims=1), side, side), positive))


def _solve_gradients(g: Any, out: Any, a: Any, b: Any) -> Any:
    back = solve.apply(a.mT, g)
    return -summed_product(back, out.mT, a.shape), unbroadcast(back, b.shape)


@primitive(_solve_gradients, core=(2, 2), holomorphic=True, example=_system_example)
def solve(a: Any, b: Any) -> Any:
    """The `x` with `a @ x == b`, for matrices `b`."""
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            f"a matrix of shape {a.shape[-2:]} is singular, so it has no inverse. "
            "Add a small multiple of the identity, or use linalg.pinv."
        ) from None


def _triangular_gradients(g: Any, out: Any, a: Any, b: Any, lower: bool) -> Any:
    back = solve_triangular.apply(a.mT, g, lower=not lower)
    return -triangle(summed_product(back, out.mT, a.shape), lower), unbroadcast(back, b.shape)


@primitive(
    _triangular_gradients,
    core=(2, 2),
    holomorphic=True,
    example=lambda draw: _system_example(draw, lower=draw.choice(True, False)),
)
def solve_triangular(a: Any, b: Any, *, lower: bool) -> Any:
    """Only one triangle of `a` is read."""
    if a.ndim > 2 or b.ndim > 2 or not (b.size and a.diagonal().all()):
        return solve.forward(triangle(a, lower), b)  # It batches, and explains a singular matrix.
    from scipy import linalg

    return linalg.solve_triangular(a, b, lower=lower, check_finite=False)


def _cofactor_gradient(g: Any, out: Any, a: Any) -> Any:
    inverted = inverse(a).mT
    return (g * out).sum(axis=(-2, -1), keepdims=True) * inverted - inverted @ g.mT @ out


@primitive(_cofactor_gradient, core=(2,), holomorphic=True, example=square_example)
def _cofactors(a: Any) -> Any:
    """The determinant's gradient, by a route that a singular matrix can take too."""
    finite = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    with np.errstate(invalid="ignore"):
        weights = np.sign(np.linalg.det(u @ vh))[..., None] * product_of_others(s, s.ndim - 1)
    return np.where(finite, (conjugated(u) * weights[..., None, :]) @ conjugated(vh), np.nan)


@primitive(
    lambda g, out, a: scale(g[..., None, None], _cofactors.apply(a)),
    core=(2,),
    holomorphic=True,
    example=square_example,
)
def det(a: Any) -> Any:
    """The determinant of each matrix."""
    return np.linalg.det(a)


def _slogdet_gradient(g: Any, out: Any, a: Any) -> Any:
    weight = g[1]
    if is_complex(a.dtype):  # Only then can the sign move.
        weight = weight + 1j * (g[0] * conjugated(out[0])).imag
    return scale(weight[..., None, None], adjoint(inverse(a)))


@primitive(_slogdet_gradient, core=(2,), takes_complex=True, example=square_example)
def slogdet(a: Any) -> Any:
    """The sign of each determinant, and the logarithm of its size."""
    return tuple(np.linalg.slogdet(a))


def rectangle_example(draw: Any) -> Any:
    """Draw a test call on matrices of any shape."""
    return draw.call(draw.matrices((*draw.shape(max_dims=1), draw.side(), draw.side())))


def _pinv_gradient(g: Any, out: Any, a: Any, rtol: Any) -> Any:
    back = adjoint(out)
    left, right = adjoint(g) @ (out @ back), (back @ out) @ adjoint(g)
    return unbroadcast(left - a @ (out @ left) + right - (right @ out) @ a - back @ g @ back, a.shape)


def _pinv_example(draw: Any) -> Any:
    return draw.call(*rectangle_example(draw).operands, 1e-6)


@primitive([_pinv_gradient, None], core=(2, 0), takes_complex=True, example=_pinv_example)
def pinv(a: Any, rtol: Any) -> Any:
    """The pseudo-inverse, where singular values up to `rtol` times the largest count as 0."""
    batch = np.broadcast_shapes(a.shape[:-2], np.shape(rtol))
    return np.linalg.pinv(np.broadcast_to(a, batch + a.shape[-2:]), rtol)
