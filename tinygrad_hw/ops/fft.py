"""`tg.fft`: NumPy's discrete Fourier transforms. They keep single precision, and take PyTorch's `dim` too."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..core.dispatch import composed, register
from ..core.dtypes import is_inexact
from ..core.tensor import LeafOptions, Tensor, TensorLike
from .creation import asarray, tensor
from .movement.repetition import roll
from .movement.splitting import along
from .pointwise.complex_numbers import conjugate
from .signals.fourier import OPPOSITE_NORM, fft_p, irfft_p, rfft_p

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn",
    "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq",
    "rfftn",
]  # fmt: skip

F = TypeVar("F", bound=Callable[..., Tensor])
N = TypeVar("N", bound=int | None)
Norm: TypeAlias = str | None
Lengths: TypeAlias = int | Sequence[int | None] | None
Axes: TypeAlias = int | Sequence[int] | None
_Steps: TypeAlias = list[tuple[int, int | None]]  # Each axis, with the length that was asked for.

_LAST_TWO = (-2, -1)


def _public(function: F) -> F:
    return register(composed(function), f"fft.{function.__name__}")


def _either(axes: Axes, dim: Axes) -> Axes:
    if dim is not None and axes is not None and axes is not _LAST_TWO:
        raise TypeError("`axes` and `dim` are one setting; pass only one")
    return axes if dim is None else dim


def _steps(x: Tensor, s: Lengths, axes: Axes) -> _Steps:
    lengths = None
    if s is not None:
        lengths = list(s) if np.iterable(s) else [s]
    if axes is None:
        axes = range(-(x.ndim if lengths is None else len(lengths)), 0)
    chosen = [normalize_axis_index(axis, x.ndim) for axis in (axes if np.iterable(axes) else [axes])]
    if lengths is not None and len(lengths) != len(chosen):
        raise ValueError(f"`s` must have a length for each of the {len(chosen)} axes, but it is {s}")
    return list(zip(chosen, lengths or [None] * len(chosen), strict=True))


def _checked(n: N) -> N:
    if n is not None and n < 1:
        raise ValueError(f"a Fourier transform needs at least one point, not {n}")
    return n


def _points(asked: int | None, usual: int) -> int:
    return _checked(operator.index(usual if asked is None else asked))


def _norm(norm: Norm) -> str:
    if norm is not None and norm not in OPPOSITE_NORM:
        raise ValueError(f"norm must be None, 'backward', 'ortho' or 'forward', not {norm!r}")
    return norm or "backward"


def _signal(x: TensorLike) -> Tensor:
    x = asarray(x)
    dtype = np.promote_types(x.dtype, np.float32) if is_inexact(x.dtype) else np.float64
    return x if x.dtype == dtype else x.astype(dtype)


def _cropped(x: Tensor, axis: int, length: int) -> Tensor:
    return along(x, axis, slice(length)) if x.shape[axis] > length else x


def _whole(x: Tensor, steps: _Steps, norm: Norm, inverse: bool) -> Tensor:
    for axis, asked in reversed(steps):
        n = _points(None if asked == -1 else asked, x.shape[axis])
        x = fft_p(_cropped(x, axis, n), n=n, axis=axis, norm=_norm(norm), inverse=inverse)
    return x


def _last(steps: _Steps) -> tuple[int, int | None]:
    if not steps:
        raise ValueError("a transform of a real signal needs at least one axis")
    return steps[-1]


def _fftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm, inverse: bool = False) -> Tensor:
    x = _signal(x)
    return _whole(x, steps, norm, inverse) if (steps := _steps(x, s, axes)) else x.copy()


def _ifftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm) -> Tensor:
    return _fftn(x, s, axes, norm, inverse=True)


def _rfftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm) -> Tensor:
    x = _signal(x)
    if x.is_complex():
        raise TypeError(f"this transform is of a real signal, not {x.dtype}. Pass `x.real`, or use `fft`.")
    steps = _steps(x, s, axes)
    axis, asked = _last(steps)
    n = _points(None if asked == -1 else asked, x.shape[axis])
    half = rfft_p(_cropped(x, axis, n), n=n, axis=axis, norm=_norm(norm))
    return _whole(half, steps[:-1], norm, inverse=False)


def _irfftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm) -> Tensor:
    x = _signal(x)
    steps = _steps(x, s, axes)
    axis, asked = _last(steps)
    n = _points(asked, 2 * (x.shape[axis] - 1))  # NumPy and PyTorch read -1 differently here, so it raises.
    half = _whole(_cropped(x, axis, n // 2 + 1), steps[-2::-1], norm, inverse=True)
    return irfft_p(half, n=n, axis=axis, norm=_norm(norm))


def _hfftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm) -> Tensor:
    return _irfftn(conjugate(_signal(x)), s, axes, OPPOSITE_NORM[_norm(norm)])


def _ihfftn(x: TensorLike, s: Lengths, axes: Axes, norm: Norm) -> Tensor:
    return conjugate(_rfftn(x, s, axes, OPPOSITE_NORM[_norm(norm)]))


@_public
def fft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The discrete Fourier transform along one axis.

    Args:
        x: The signal, real or complex.
        n: How many points to take. The signal is cut, or padded with zeros, to that length.
        axis: The axis along which the signal runs.
        norm: Which direction is divided by `n`: "backward", as by default, or "forward". With "ortho",
            both are divided by its square root.

    Returns:
        Complex numbers, with `n` of them along the axis, in the order of `fftfreq`.

    Examples:
        >>> tg.fft.fft(tg.ones(4)).real
        tensor([4., 0., 0., 0.], dtype=float32)
    """
    return _fftn(x, [_checked(n)], [axis], norm)


@_public
def ifft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `fft`, with the same arguments."""
    return _ifftn(x, [_checked(n)], [axis], norm)


@_public
def rfft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """`fft` of a real signal, as the `n // 2 + 1` frequencies that are not negative."""
    return _rfftn(x, [_checked(n)], [axis], norm)


@_public
def irfft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The real signal of `n` points whose `rfft` is `x`. By default, `n` is even."""
    return _irfftn(x, [_checked(n)], [axis], norm)


@_public
def hfft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The real `fft`, of `n` points, of a signal with Hermitian symmetry, whose first half is `x`."""
    return _hfftn(x, [_checked(n)], [axis], norm)


@_public
def ihfft(x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    """The inverse of `hfft`: the first half of `ifft` of a real spectrum."""
    return _ihfftn(x, [_checked(n)], [axis], norm)


@_public
def fft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`fft` along two axes, with the lengths `s`."""
    return _fftn(x, s, _either(axes, dim), norm)


@_public
def ifft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The inverse of `fft2`, with the same arguments."""
    return _ifftn(x, s, _either(axes, dim), norm)


@_public
def rfft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`fft2` of a real signal. The last of the axes is halved, as by `rfft`."""
    return _rfftn(x, s, _either(axes, dim), norm)


@_public
def irfft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The real signal, with the lengths `s`, whose `rfft2` is `x`."""
    return _irfftn(x, s, _either(axes, dim), norm)


@_public
def hfft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`hfft` along the last of two axes, and `fft` along the rest."""
    return _hfftn(x, s, _either(axes, dim), norm)


@_public
def ihfft2(
    x: TensorLike, s: Lengths = None, axes: Axes = _LAST_TWO, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The inverse of `hfft2`."""
    return _ihfftn(x, s, _either(axes, dim), norm)


@_public
def fftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`fft` along several axes, by default all, with the lengths `s`."""
    return _fftn(x, s, _either(axes, dim), norm)


@_public
def ifftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The inverse of `fftn`, with the same arguments."""
    return _ifftn(x, s, _either(axes, dim), norm)


@_public
def rfftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`fftn` of a real signal. The last of the axes is halved, as by `rfft`."""
    return _rfftn(x, s, _either(axes, dim), norm)


@_public
def irfftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The real signal, with the lengths `s`, whose `rfftn` is `x`."""
    return _irfftn(x, s, _either(axes, dim), norm)


@_public
def hfftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """`hfft` along the last of several axes, and `fft` along the rest."""
    return _hfftn(x, s, _either(axes, dim), norm)


@_public
def ihfftn(
    x: TensorLike, s: Lengths = None, axes: Axes = None, norm: Norm = None, *, dim: Axes = None
) -> Tensor:
    """The inverse of `hfftn`."""
    return _ihfftn(x, s, _either(axes, dim), norm)


def _shifted(x: TensorLike, axes: Axes, direction: int) -> Tensor:
    x = asarray(x).copy()
    for axis, _ in _steps(x, None, axes):
        x = roll(x, direction * (x.shape[axis] // 2), axis)
    return x


@_public
def fftshift(x: TensorLike, axes: Axes = None, *, dim: Axes = None) -> Tensor:
    """Move the frequency 0 to the middle of these axes, by default all."""
    return _shifted(x, _either(axes, dim), 1)


@_public
def ifftshift(x: TensorLike, axes: Axes = None, *, dim: Axes = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, _either(axes, dim), -1)


def fftfreq(n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """The frequencies in `fft` of `n` points that are `d` apart, in cycles a unit, as float32."""
    cycles = (np.arange(n) + n // 2) % max(n, 1) - n // 2
    return _frequencies(cycles, n * d, dtype, leaf)


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """The frequencies in `rfft` of `n` points that are `d` apart. See `fftfreq`."""
    return _frequencies(np.arange(n // 2 + 1), n * d, dtype, leaf)


def _frequencies(cycles: TensorLike, span: float, dtype: DTypeLike | None, leaf: LeafOptions) -> Tensor:
    return tensor(asarray(cycles, np.float64) / span, np.float32 if dtype is None else dtype, **leaf)
