"""Primitives that factorise the matrices on the last two axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dtypes import complex_dtype, conjugated, is_complex
from ...core.primitive import primitive
from ..pointwise.elementwise import scale
from .solvers import adjoint, identity_like, rectangle_example, solve, solve_triangular, square_example


def hermitian_part(a: Any) -> Any:
    """The Hermitian part, which for real numbers is the symmetric part."""
    return 0.5 * a + 0.5 * adjoint(a)


def mirrored(a: Any) -> Any:
    """The Hermitian matrix with this lower triangle, apart from the diagonal's imaginary part."""
    whole = np.tril(a) + adjoint(np.tril(a, -1))
    return hermitian_part(whole) if is_complex(a.dtype) else whole


def _cholesky_gradient(g: Any, out: Any, a: Any) -> Any:
    half_solved = solve_triangular.apply(adjoint(out), 0.5 * mirrored(adjoint(out) @ g), lower=False)
    return solve_triangular.apply(adjoint(out), adjoint(half_solved), lower=False)


@primitive(
    _cholesky_gradient,
    core=(2,),
    takes_complex=True,
    example=lambda draw: square_example(draw, positive=True),
)
def cholesky(a: Any) -> Any:
    """Of the Hermitian part of `a`."""
    try:
        return np.linalg.cholesky(hermitian_part(a))
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            f"cholesky needs a positive definite matrix, and one of shape {a.shape[-2:]} is not. "
            "If rounding is to blame, add a small multiple of the identity, or use float64."
        ) from None


# A complex eigenvector or singular vector can be multiplied by any phase. We choose the one that makes its
# largest element real, so that it is a smooth function of the matrix, with a true gradient.


def _phases(vectors: Any) -> Any:
    """Those of each column's largest element."""
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2))


def _turn(vectors: Any, g: Any) -> Any:
    """For each column, the gradient for its phase."""
    return (conjugated(vectors) * g).imag.sum(axis=-2, keepdims=True)


def _without_turn(vectors: Any, g: Any, turn: Any) -> Any:
    """The gradient for columns that are then turned back, so that their largest elements stay real."""
    rows = np.arange(vectors.shape[-2])[:, None]
    is_largest = rows == np.argmax(abs(vectors.real), axis=-2, keepdims=True)
    largest = (vectors.real * is_largest).sum(axis=-2, keepdims=True)
    return g - 1j * (turn / largest * is_largest)


def _has_phases(vectors: Any) -> bool:
    return is_complex(vectors.dtype) and vectors.size > 0


def _rotation(vectors: Any, g: Any, values: Any) -> Any:
    """What turning each pair of vectors contributes. Equal values are harmless if that is nothing."""
    rotation = adjoint(vectors) @ g
    gaps = values[..., None, :] - values[..., :, None]
    return scale(rotation - adjoint(rotation), 1 / (gaps + identity_like(values)))


def _eigh_gradient(g: Any, out: Any, a: Any) -> Any:
    values, vectors = out
    projected = _without_turn(vectors, g[1], _turn(vectors, g[1])) if _has_phases(vectors) else g[1]
    middle = g[0][..., None] * identity_like(values) + 0.5 * _rotation(vectors, projected, values)
    return vectors @ middle @ adjoint(vectors)


@primitive(
    _eigh_gradient, core=(2,), takes_complex=True, example=lambda draw: square_example(draw, positive=True)
)
def eigh(a: Any) -> Any:
    """Of the Hermitian part of `a`."""
    values, vectors = np.linalg.eigh(hermitian_part(a))
    return values, vectors / _phases(vectors) if _has_phases(vectors) else vectors


def _eig_gradient(g: Any, out: Any, a: Any) -> Any:
    values, vectors = out
    projected = _without_turn(vectors, g[1], _turn(vectors, g[1])) if _has_phases(vectors) else g[1]
    stretch = (conjugated(vectors) * projected).real.sum(axis=-2, keepdims=True)  # The vectors keep length 1.
    rotation = adjoint(vectors) @ (projected - vectors * stretch)
    eye = identity_like(values)
    gaps = conjugated(values[..., None, :] - values[..., :, None])
    middle = g[0][..., None] * eye + scale(rotation, (1 - eye) / (gaps + eye))
    return solve.apply(adjoint(vectors), middle @ adjoint(vectors))


def _eig_example(draw: Any) -> Any:
    """Complex, since LAPACK may flip the sign of a real matrix's vector between two points close by."""
    (a,) = square_example(draw, positive=True).operands
    return draw.call(a + 0.05j * draw.matrices(a.shape))


@primitive(_eig_gradient, core=(2,), takes_complex=True, example=_eig_example)
def eig(a: Any) -> Any:
    """Both results are complex, whatever the values. LAPACK makes each vector's largest element real."""
    return tuple(part.astype(complex_dtype(a.dtype)) for part in np.linalg.eig(a))


def _qr_gradient(g: Any, out: Any, a: Any) -> Any:
    q, r = out
    projected = g[0] + q @ mirrored(r @ adjoint(g[1]) - adjoint(g[0]) @ q)
    return adjoint(solve_triangular.apply(r, adjoint(projected), lower=False))


def _tall_example(draw: Any) -> Any:
    (a,) = rectangle_example(draw).operands
    return draw.call(a.mT if a.shape[-2] < a.shape[-1] else a)


@primitive(_qr_gradient, core=(2,), takes_complex=True, example=_tall_example)
def qr(a: Any) -> Any:
    """For matrices with at least as many rows as columns."""
    return tuple(np.linalg.qr(a))


def _outward(vectors: Any, g: Any, s: Any) -> Any:
    """What moving singular vectors out of their own span contributes."""
    if vectors.shape[-2] == vectors.shape[-1]:
        return np.zeros_like(g)
    return scale(g - vectors @ (adjoint(vectors) @ g), 1 / s[..., None, :])


def _svd_gradient(g: Any, out: Any, a: Any) -> Any:
    (u, s, vh), (gu, gs, gvh) = out, g
    if _has_phases(u):  # Both vectors of a pair turn together. Turning one alone turns their product.
        v, gv = adjoint(vh), adjoint(gvh)
        gu = _without_turn(u, gu, _turn(u, gu) + _turn(v, gv))
        gs = gs - 1j * scale(_turn(v, gv)[..., 0, :], 1 / s)
    middle = gs[..., None] * identity_like(s)
    middle = (
        middle
        + _rotation(u, gu, s * s) * s[..., None, :]
        + s[..., None] * _rotation(adjoint(vh), adjoint(gvh), s * s)
    )
    return (u @ middle + _outward(u, gu, s)) @ vh + u @ adjoint(_outward(adjoint(vh), adjoint(gvh), s))


@primitive(_svd_gradient, core=(2,), takes_complex=True, example=rectangle_example)
def svd(a: Any) -> Any:
    """The reduced singular value decomposition. Complex vectors get a fixed phase."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    if not _has_phases(u):
        return u, s, vh
    phases = _phases(u)
    return u / phases, s, vh * phases.mT


@primitive(core=(2,), takes_complex=True, example=_tall_example)
def complement(columns: Any) -> Any:
    """An orthonormal basis of the space that the columns leave."""
    return np.linalg.qr(columns, "complete")[0][..., columns.shape[-1] :]
