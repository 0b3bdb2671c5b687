"""The discrete Fourier transforms along one axis, as primitives. SciPy computes them.

Each pads its operand with zeros to the length that a transform of `n` points takes. The operand is never
longer than that.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ...core.batching import along_axes
from ...core.dtypes import complex_dtype, real_dtype
from ...core.graph import Array
from ...core.parallelism import get_num_threads, on_change
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ..movement.splitting import along

# A transform's adjoint is its inverse, with the factor of 1 / n on the other of the two.
OPPOSITE_NORM = {"backward": "forward", "ortho": "ortho", "forward": "backward"}

_SHARED = 2**16  # Elements from which SciPy's threads save more than it takes to wake them.

_threads = functools.cache(get_num_threads)  # It reads the CPU quota from several files.
on_change.append(_threads.cache_clear)


def _workers(x: Array) -> int:
    return _threads() if x.size >= _SHARED else 1


def _resized(x: Any, axis: int, length: int) -> tuple[int, ...]:
    return *x.shape[:axis], length, *x.shape[axis + 1 :]


def _unpadded(g: Any, shape: tuple[int, ...], axis: int) -> Any:
    return g if g.shape == shape else along(g, axis, slice(shape[axis]))


def multiplicities(n: int) -> Array:
    """How many of the `n` frequencies of a real signal each one in its half spectrum stands for."""
    return np.where(2 * np.arange(n // 2 + 1) % n == 0, 1, 2)


def _weighted(spectrum: Any, weights: Array, axis: int) -> Any:
    column = weights.reshape(-1, *[1] * (spectrum.ndim - axis - 1))
    return spectrum * column.astype(real_dtype(spectrum.dtype))


def _example(draw: Any, is_half: bool = False, **settings: Any) -> Any:
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    axis = draw.integer(0, x.ndim - 1)
    shortest = max(2 * x.shape[axis] - 2, 1) if is_half else x.shape[axis]
    return draw.call(
        x, n=shortest + draw.integer(0, 2), axis=axis, norm=draw.choice(*OPPOSITE_NORM), **settings
    )


def _fft_gradient(g: Any, out: Any, x: Any, n: int, axis: int, norm: str, inverse: bool) -> Any:
    whole = fft_p.apply(g, n=n, axis=axis, norm=OPPOSITE_NORM[norm], inverse=not inverse)
    return _unpadded(whole, x.shape, axis)


def _fft_shape(x: Any, n: int, axis: int, **_: Any) -> ArrayType:
    return _resized(x, axis, n), complex_dtype(x.dtype)


@primitive(
    _fft_gradient,
    shape=_fft_shape,
    batch=along_axes,
    takes_complex=True,
    example=lambda draw: _example(draw, inverse=draw.choice(False, True)),
)
def fft_p(x: Any, *, n: int, axis: int, norm: str, inverse: bool) -> Any:
    """The complex transform of `n` points, or its inverse."""
    from scipy import fft

    return (fft.ifft if inverse else fft.fft)(x, n, axis, norm, workers=_workers(x))


def _rfft_gradient(g: Any, out: Any, x: Any, n: int, axis: int, norm: str) -> Any:
    halved = _weighted(g, 1 / multiplicities(n), axis)
    return _unpadded(irfft_p.apply(halved, n=n, axis=axis, norm=OPPOSITE_NORM[norm]), x.shape, axis)


def _rfft_shape(x: Any, n: int, axis: int, **_: Any) -> ArrayType:
    return _fft_shape(x, n // 2 + 1, axis)


@primitive(_rfft_gradient, shape=_rfft_shape, batch=along_axes, example=_example)
def rfft_p(x: Any, *, n: int, axis: int, norm: str) -> Any:
    """The `n // 2 + 1` distinct frequencies of a real signal."""
    from scipy import fft

    return fft.rfft(x, n, axis, norm, workers=_workers(x))


def _irfft_gradient(g: Any, out: Any, x: Any, n: int, axis: int, norm: str) -> Any:
    spectrum = rfft_p.apply(g, n=n, axis=axis, norm=OPPOSITE_NORM[norm])
    return _weighted(_unpadded(spectrum, x.shape, axis), multiplicities(n)[: x.shape[axis]], axis)


def _irfft_shape(x: Any, n: int, axis: int, **_: Any) -> ArrayType:
    return _resized(x, axis, n), real_dtype(x.dtype)


@primitive(
    _irfft_gradient,
    shape=_irfft_shape,
    batch=along_axes,
    takes_complex=True,
    example=lambda draw: _example(draw, is_half=True),
)
def irfft_p(x: Any, *, n: int, axis: int, norm: str) -> Any:
    """The real signal of `n` points that has these frequencies."""
    from scipy import fft

    return fft.irfft(x, n, axis, norm, workers=_workers(x))


TRANSFORMS = (fft_p, rfft_p, irfft_p)
