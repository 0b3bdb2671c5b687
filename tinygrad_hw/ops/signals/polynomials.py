"""Convolving vectors, and the polynomials whose coefficients they hold, with the highest power first."""

from __future__ import annotations

import numpy as np

from ...core.dispatch import op
from ...core.dtypes import conjugated, is_floating
from ...core.tensor import Tensor, TensorLike
from ..contractions import convolution
from ..creation import as_floats, asarray, ones, zeros_like
from ..movement.repetition import flip, pad
from ..movement.shape import concatenate
from ..movement.splitting import atleast_1d
from ..reducing.cumulative import cumprod


def _vectors(name: str, *operands: TensorLike) -> list[Tensor]:
    vectors = [atleast_1d(x) for x in operands]
    if any(x.ndim != 1 or not len(x) for x in vectors):
        raise ValueError(f"{name} takes vectors that are not empty, not shapes {[x.shape for x in vectors]}")
    dtype = np.result_type(*(x.dtype for x in vectors))
    return [asarray(x, dtype) for x in vectors]


def _slide(long: Tensor, short: Tensor, mode: str) -> Tensor:
    """The sum of products at each shift of the short vector along the long one."""
    reach = len(short) - 1
    paddings = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in paddings:
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    padded = pad(long, paddings[mode])
    if is_floating(long.dtype):  # It does not hold all the windows at once.
        return convolution.convolve(padded[None, None], short[None, None], (1,), [(0, 0)], (1,), 1).ravel()
    return convolution.windows(padded, short.shape, (1,), (1,)) @ short


@op
def convolve(a: TensorLike, v: TensorLike, mode: str = "full") -> Tensor:
    """The convolution of two vectors. For batches and channels, see `nn.functional.conv1d`.

    Args:
        a: A vector.
        v: Another.
        mode: "full" for each shift at which they overlap, "valid" for those at which they overlap wholly,
            or "same" for the middle ones, as many as the longer vector has elements.

    Returns:
        A vector.

    Examples:
        >>> tg.convolve(tg.tensor([1, 2, 3]), [1, 10]).tolist()
        [1, 12, 23, 30]
    """
    short, long = sorted(_vectors("convolve", a, v), key=len)
    return _slide(long, flip(short), mode)


@op
def correlate(a: TensorLike, v: TensorLike, mode: str = "valid") -> Tensor:
    """The sums of `a[n + k] * conj(v[n])` for each shift `k`. The modes are those of `convolve`."""
    a, v = _vectors("correlate", a, v)
    if len(a) < len(v):
        return flip(_slide(conjugated(v), a, mode))
    return _slide(a, conjugated(v), mode)


@op
def polyval(p: TensorLike, x: TensorLike) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at `x`."""
    x = asarray(x)
    value = zeros_like(x)
    for coefficient in asarray(p):
        value = value * x + coefficient
    return value


@op
def polyadd(a: TensorLike, b: TensorLike) -> Tensor:
    """The coefficients of the sum of two polynomials."""
    a, b = atleast_1d(a), atleast_1d(b)
    length = max(len(a), len(b))
    return pad(a, (length - len(a), 0)) + pad(b, (length - len(b), 0))


@op
def polysub(a: TensorLike, b: TensorLike) -> Tensor:
    """The coefficients of the difference of two polynomials."""
    a, b = _vectors("polysub", a, b)
    return polyadd(a, -b)


@op
def polyder(p: TensorLike, m: int = 1) -> Tensor:
    """The coefficients of a polynomial's `m`-th derivative."""
    if m < 0:
        raise ValueError(f"the order of a derivative must not be negative, and is {m}; see polyint")
    p = asarray(p).copy()
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@op
def polyint(p: TensorLike, m: int = 1) -> Tensor:
    """The coefficients of a polynomial's `m`-th antiderivative, whose constants are 0."""
    if m < 0:
        raise ValueError(f"the order of an integral must not be negative, and is {m}; see polyder")
    p = asarray(p).copy()
    for _ in range(m):
        p = pad(as_floats(p) / np.arange(len(p), 0, -1), (0, 1))
    return p


@op
def vander(x: TensorLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """A matrix with `N` powers of each element of a vector in a row. By default it is square."""
    x = asarray(x)
    if x.ndim != 1:
        raise ValueError(f"vander takes a vector, not shape {x.shape}")
    x = asarray(x, np.promote_types(x.dtype, np.int64))
    columns = len(x) if N is None else N
    factors = [ones(len(x), 1, dtype=x.dtype), x[:, None].broadcast_to((len(x), max(columns - 1, 0)))]
    powers = cumprod(concatenate(factors, 1), 1)[:, :columns]
    return powers if increasing else flip(powers, 1)
