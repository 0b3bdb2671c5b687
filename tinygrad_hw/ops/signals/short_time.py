"""The short-time Fourier transform and its usual windows, with PyTorch's names and arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import op
from ...core.effects import check
from ...core.graph import Array
from ...core.tensor import LeafOptions, Tensor, TensorLike
from .. import fft
from ..contractions.convolution import Window, overlap_add_p, windows_p
from ..creation import asarray, ones, tensor
from ..movement.repetition import pad
from ..pointwise.complex_numbers import view_as_real

_PAD_MODES = {"reflect": "reflect", "constant": "constant", "replicate": "edge", "circular": "wrap"}
_FAINTEST = 1e-11  # A smaller sum of squared windows cannot be divided by.


def _window(
    symmetric: Callable[[int], Array], length: int, periodic: bool, dtype: DTypeLike | None, leaf: LeafOptions
) -> Tensor:
    """A periodic window is a symmetric one of one more point, without its last."""
    if length < 0:
        raise ValueError(f"a window's length cannot be negative, but it is {length}")
    values = symmetric(length + (periodic and length > 1))[:length]
    return tensor(values, np.float32 if dtype is None else dtype, **leaf)


def hann_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A raised cosine. A `periodic` window suits `stft`, and a symmetric one the design of filters."""
    return _window(np.hanning, window_length, periodic, dtype, leaf)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """`alpha - beta * cos(angle)` over one turn. See `hann_window`."""

    def symmetric(n: int) -> Array:
        return np.ones(n) if n == 1 else alpha - beta * np.cos(np.linspace(0, 2 * np.pi, n))

    return _window(symmetric, window_length, periodic, dtype, leaf)


def blackman_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A sum of three cosines, with low side lobes. See `hann_window`."""
    return _window(np.blackman, window_length, periodic, dtype, leaf)


def bartlett_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A triangle. See `hann_window`."""
    return _window(np.bartlett, window_length, periodic, dtype, leaf)


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A Bessel function's bell, which a larger `beta` makes narrower. See `hann_window`."""
    return _window(lambda n: np.kaiser(n, beta), window_length, periodic, dtype, leaf)


def _taper(window: TensorLike | None, win_length: int | None, n_fft: int, like: Tensor) -> Tensor:
    """The window, in the middle of `n_fft` points."""
    length = n_fft if win_length is None else win_length
    taper = ones(length, dtype=like.real.dtype) if window is None else asarray(window)
    if taper.shape != (length,) or not 0 < length <= n_fft:
        raise ValueError(
            f"the window must be a vector of win_length={length} points, from 1 to n_fft={n_fft}, "
            f"but its shape is {taper.shape}"
        )
    before = (n_fft - length) // 2
    return pad(taper, (before, n_fft - length - before))


def _frames(n_fft: int, hop_length: int | None) -> Window:
    hop = n_fft // 4 if hop_length is None else hop_length
    if hop < 1:
        raise ValueError(f"hop_length must be at least 1, not {hop}")
    return Window((n_fft,), (hop,), (1,))


@op
def stft(
    x: TensorLike,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: TensorLike | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """The Fourier transforms of overlapping frames of a signal.

    Args:
        x: Signals along the last axis.
        n_fft: The points in a frame.
        hop_length: The points from one frame to the next; by default a quarter of `n_fft`.
        win_length: The points in the window, which is padded to `n_fft` on both sides.
        window: What each frame is multiplied by; by default ones.
        center: Whether to pad the signal, so that frame `t` has its middle at `t * hop_length`.
        pad_mode: "reflect", "constant", "replicate" or "circular".
        normalized: Whether to divide by the square root of `n_fft`.
        onesided: Whether to leave out the negative frequencies, as by default for a real signal.
        return_complex: With False, the real and imaginary parts lie along one more axis.

    Returns:
        Complex numbers of shape (..., frequencies, frames).

    Examples:
        >>> tg.stft(tg.randn(2, 160), 32, window=tg.hann_window(32)).shape
        (2, 17, 21)
    """
    x = asarray(x)
    if pad_mode not in _PAD_MODES:
        raise ValueError(f"pad_mode must be one of {', '.join(_PAD_MODES)}, not {pad_mode!r}")
    if center and x.ndim:
        x = pad(x, [*[(0, 0)] * (x.ndim - 1), (n_fft // 2, n_fft // 2)], _PAD_MODES[pad_mode])
    if not x.ndim or x.shape[-1] < n_fft:
        raise ValueError(f"a frame of n_fft={n_fft} points does not fit a signal of shape {x.shape}")
    frames = windows_p(x, window=_frames(n_fft, hop_length)) * _taper(window, win_length, n_fft, x)
    is_half = not frames.is_complex() if onesided is None else onesided
    transform = fft.rfft if is_half else fft.fft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return view_as_real(spectra) if return_complex is False else spectra


@op
def istft(
    x: TensorLike,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: TensorLike | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`, by least squares. It takes the arguments of `stft`.

    The signal is cut, or padded with zeros, to `length`. It is real unless `return_complex` is set.
    """
    x = asarray(x)
    if not x.is_complex() or x.ndim < 2:
        raise TypeError(f"istft needs complex (..., frequencies, frames), not {x.dtype}{list(x.shape)}")
    is_half = x.shape[-2] != n_fft if onesided is None else onesided
    if x.shape[-2] != (n_fft // 2 + 1 if is_half else n_fft):
        raise ValueError(f"n_fft={n_fft} does not give the {x.shape[-2]} frequencies of the spectra")
    if is_half and return_complex:
        raise ValueError("one-sided spectra are those of a real signal; leave out return_complex")
    inverse = fft.ifft if return_complex else fft.irfft
    frames = inverse(x.mT, n_fft, norm="ortho" if normalized else None)
    taper, places = _taper(window, win_length, n_fft, x), _frames(n_fft, hop_length)
    total = n_fft + places.stride[0] * (x.shape[-1] - 1)
    start = n_fft // 2 if center else 0
    length = total - 2 * start if length is None else length

    def overlapped(parts: Tensor) -> Tensor:
        return overlap_add_p(parts, window=places, sides=(total,))[..., start : start + length]

    envelope = overlapped((taper * taper).broadcast_to(frames.shape[-2:]))
    check((abs(envelope) > _FAINTEST).all(), "istft needs windows that overlap, and leave no point at zero")
    signal = overlapped(frames * taper) / envelope
    return pad(signal, [*[(0, 0)] * (signal.ndim - 1), (0, length - signal.shape[-1])])
