"""Adding elements around the last axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ... import ops
from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray
from ..module import Module
from ..settings import Sizes, check_choice

_NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad_last_axes(
    x: Tensor, pairs: Sequence[tuple[int, int]], mode: str = "constant", value: float = 0
) -> Tensor:
    """Add `(before, after)` elements to each of the last axes, in one of PyTorch's modes."""
    if not any(map(any, pairs)):
        return x
    for side, pair in zip(x.shape[-len(pairs) :], pairs, strict=True):
        most = {"reflect": side - 1, "circular": side}.get(mode, math.inf)
        if max(pair) > most:
            raise ValueError(
                f"mode {mode!r} can add at most {most} elements beside an axis of {side}, not {max(pair)}; "
                "tg.pad goes on repeating"
            )
    widths = [(0, 0)] * (x.ndim - len(pairs)) + list(pairs)
    if mode == "constant":
        return ops.pad(x, widths, constant_values=value)
    return ops.pad(x, widths, _NUMPY_MODES[mode])


@composed
def pad(input: TensorLike, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add elements around the last axes. `tg.pad` takes NumPy's arguments instead.

    Args:
        input: Any shape.
        pad: (before, after) for the last axis, then for the one before it, and so on. Negatives crop.
        mode: "constant", "reflect", "replicate" or "circular".
        value: The constant, by default 0.

    Examples:
        >>> F.pad(tg.tensor([[1, 2]]), (1, 0, 0, 1)).tolist()
        [[0, 1, 2], [0, 0, 0]]
    """
    x = asarray(input)
    check_choice("mode", mode, _NUMPY_MODES)
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"pad needs two numbers for each of some last axes of shape {x.shape}, not {pad}")
    if value and mode != "constant":
        raise ValueError(f"mode {mode!r} has no use for a value; leave it out")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    added = [(max(before, 0), max(after, 0)) for before, after in pairs]
    crop = (..., *(slice(-min(before, 0), min(after, 0) or None) for before, after in pairs))
    if mode == "circular":  # It wraps round what the crop leaves.
        return pad_last_axes(x[crop], added, mode).copy()
    return pad_last_axes(x, added, mode, value or 0)[crop].copy()


@dataclass(eq=False)
class _Pad(Module):
    padding: Sizes
    _spatial: ClassVar[int]
    _mode: ClassVar[str] = "constant"

    def _widths(self) -> Sequence[int]:
        return self.padding if isinstance(self.padding, Sequence) else [self.padding] * (2 * self._spatial)

    def forward(self, x: TensorLike) -> Tensor:
        """Pad the last axes of `x`."""
        return pad(x, self._widths(), self._mode)


@dataclass(eq=False)
class _ConstantPad(_Pad):
    value: float

    def forward(self, x: TensorLike) -> Tensor:
        """Pad the last axes of `x`."""
        return pad(x, self._widths(), value=self.value)


class ZeroPad1d(_Pad):
    """Surrounds the last axis with zeros. See `ZeroPad2d`."""

    _spatial = 1


class ZeroPad2d(_Pad):
    """Surrounds the last two axes with zeros.

    Args:
        padding: One number for all sides, or (left, right, top, bottom). Negatives crop.
    """

    _spatial = 2


class ZeroPad3d(_Pad):
    """Surrounds the last three axes with zeros. See `ZeroPad2d`."""

    _spatial = 3


class ConstantPad1d(_ConstantPad):
    """Surrounds the last axis with a constant. See `ConstantPad2d`."""

    _spatial = 1


class ConstantPad2d(_ConstantPad):
    """Surrounds the last two axes with a constant.

    Args:
        padding: One number for all sides, or (left, right, top, bottom). Negatives crop.
        value: The constant.
    """

    _spatial = 2


class ConstantPad3d(_ConstantPad):
    """Surrounds the last three axes with a constant. See `ConstantPad2d`."""

    _spatial = 3


class ReflectionPad1d(_Pad):
    """Surrounds the last axis with a mirror image. See `ReflectionPad2d`."""

    _spatial = 1
    _mode = "reflect"


class ReflectionPad2d(_Pad):
    """Surrounds the last two axes with a mirror image, which does not repeat the edge.

    Args:
        padding: One number for all sides, or (left, right, top, bottom). Negatives crop.
    """

    _spatial = 2
    _mode = "reflect"


class ReflectionPad3d(_Pad):
    """Surrounds the last three axes with a mirror image. See `ReflectionPad2d`."""

    _spatial = 3
    _mode = "reflect"


class ReplicationPad1d(_Pad):
    """Surrounds the last axis with copies of the edge. See `ReplicationPad2d`."""

    _spatial = 1
    _mode = "replicate"


class ReplicationPad2d(_Pad):
    """Surrounds the last two axes with copies of the edge.

    Args:
        padding: One number for all sides, or (left, right, top, bottom). Negatives crop.
    """

    _spatial = 2
    _mode = "replicate"


class ReplicationPad3d(_Pad):
    """Surrounds the last three axes with copies of the edge. See `ReplicationPad2d`."""

    _spatial = 3
    _mode = "replicate"


class CircularPad1d(_Pad):
    """Surrounds the last axis with the elements from the opposite side. See `CircularPad2d`."""

    _spatial = 1
    _mode = "circular"


class CircularPad2d(_Pad):
    """Surrounds the last two axes with the elements from the opposite side.

    Args:
        padding: One number for all sides, or (left, right, top, bottom). Negatives crop.
    """

    _spatial = 2
    _mode = "circular"


class CircularPad3d(_Pad):
    """Surrounds the last three axes with the elements from the opposite side. See `CircularPad2d`."""

    _spatial = 3
    _mode = "circular"
