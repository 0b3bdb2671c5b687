"""Primitives that factorise the matrices on the last two axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.primitive import primitive
from .elementwise import scale
from .solvers import identity_like, rectangle_example, solve_triangular, square_example


def _symmetric(a: Any) -> Any:
    return 0.5 * a + 0.5 * a.mT


def mirrored(a: Any) -> Any:
    """The symmetric matrix with this lower triangle."""
    return np.tril(a) + np.tril(a, -1).mT


def _cholesky_gradient(g: Any, out: Any, a: Any) -> Any:
    half_solved = solve_triangular.apply(out.mT, 0.5 * mirrored(out.mT @ g), lower=False)
    return solve_triangular.apply(out.mT, half_solved.mT, lower=False)


@primitive(_cholesky_gradient, core=(2,), example=lambda draw: square_example(draw, positive=True))
def cholesky(a: Any) -> Any:
    """Of the symmetric part of `a`."""
    try:
        return np.linalg.cholesky(_symmetric(a))
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            f"cholesky needs a positive definite matrix, and one of shape {a.shape[-2:]} is not. "
            "If rounding is to blame, add a small multiple of the identity, or use float64."
        ) from None


def _rotation(vectors: Any, g: Any, values: Any) -> Any:
    """What turning each pair of vectors contributes. Equal values are harmless if that is nothing."""
    turns = vectors.mT @ g
    gaps = values[..., None, :] - values[..., :, None]
    return scale(turns - turns.mT, 1 / (gaps + identity_like(values)))


def _eigh_gradient(g: Any, out: Any, a: Any) -> Any:
    values, vectors = out
    middle = g[0][..., None] * identity_like(values) + 0.5 * _rotation(vectors, g[1], values)
    return vectors @ middle @ vectors.mT


@primitive(_eigh_gradient, core=(2,), example=lambda draw: square_example(draw, positive=True))
def eigh(a: Any) -> Any:
    """Of the symmetric part of `a`."""
    return tuple(np.linalg.eigh(_symmetric(a)))


def _qr_gradient(g: Any, out: Any, a: Any) -> Any:
    q, r = out
    pulled = g[0] + q @ mirrored(r @ g[1].mT - g[0].mT @ q)
    return solve_triangular.apply(r, pulled.mT, lower=False).mT


def _tall_example(draw: Any) -> Any:
    (a,) = rectangle_example(draw).operands
    return draw.call(a.mT if a.shape[-2] < a.shape[-1] else a)


@primitive(_qr_gradient, core=(2,), example=_tall_example)
def qr(a: Any) -> Any:
    """For matrices with at least as many rows as columns."""
    return tuple(np.linalg.qr(a))


def _outward(vectors: Any, g: Any, s: Any) -> Any:
    """What moving singular vectors out of their own span contributes."""
    if vectors.shape[-2] == vectors.shape[-1]:
        return np.zeros_like(g)
    return scale(g - vectors @ (vectors.mT @ g), 1 / s[..., None, :])


def _svd_gradient(g: Any, out: Any, a: Any) -> Any:
    (u, s, vh), (gu, gs, gvh) = out, g
    middle = gs[..., None] * identity_like(s)
    middle = (
        middle + _rotation(u, gu, s * s) * s[..., None, :] + s[..., None] * _rotation(vh.mT, gvh.mT, s * s)
    )
    return (u @ middle + _outward(u, gu, s)) @ vh + u @ _outward(vh.mT, gvh.mT, s).mT


@primitive(_svd_gradient, core=(2,), example=rectangle_example)
def svd(a: Any) -> Any:
    return tuple(np.linalg.svd(a, full_matrices=False))


@primitive(core=(2,), example=_tall_example)
def complement(columns: Any) -> Any:
    """An orthonormal basis of the space that the columns leave."""
    return np.linalg.qr(columns, "complete")[0][..., columns.shape[-1] :]
