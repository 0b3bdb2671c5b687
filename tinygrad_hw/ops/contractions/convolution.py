"""Sliding windows and convolution, over any number of spatial axes, in PyTorch's layouts.

In memory, im2col's result has the batch as its innermost axis. NumPy's loops over windows are then
long, however small the image, and elementwise ops pass that order on to the next layer.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.batching import Batch
from ...core.dispatch import composed
from ...core.graph import Array, Node, Shape
from ...core.primitive import primitive
from ...core.shapes import ArrayType
from ...core.tensor import Tensor, TensorLike
from .. import quick
from ..creation import asarray
from ..movement.shape import moveaxis
from .large_convolution import large_product

_CHUNK = 2**17  # Elements of unfolded input at a time: it stays in cache, and out of the peak memory.
_NARROWEST = 512  # But with fewer columns than this, a product spends its time reading the weights.


class Window(NamedTuple):
    """One entry of each field for each spatial axis."""

    size: Shape
    stride: Shape
    dilation: Shape

    @property
    def span(self) -> Shape:
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True))

    def places(self, sides: Sequence[int]) -> Shape:
        """How many windows fit along each of these sides."""
        return tuple(
            (n - span) // step + 1 for n, span, step in zip(sides, self.span, self.stride, strict=True)
        )

    def offsets(self, sides: Sequence[int]) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
        """Each offset within a window, and the elements that lie at that offset in some window."""
        runs = []
        for size, stride, dilation, count in zip(*self, self.places(sides), strict=True):
            starts = range(0, size * dilation, dilation)
            runs.append([slice(start, start + count * stride, stride) for start in starts])
        offsets = itertools.product(*map(range, self.size))
        return zip(offsets, itertools.product(*runs), strict=True)


class Geometry(NamedTuple):
    """All the settings of a convolution. `padding` has a pair `(before, after)` for each spatial axis."""

    window: Window
    padding: tuple[tuple[int, int], ...]
    groups: int

    def padded(self, sides: Sequence[int]) -> Shape:
        return tuple(n + before + after for n, (before, after) in zip(sides, self.padding, strict=True))

    def interior(self, sides: Sequence[int]) -> tuple[Any, ...]:
        """Where the input lies in its padded form."""
        return (..., *(slice(before, before + n) for n, (before, _) in zip(sides, self.padding, strict=True)))


def _window_example(draw: Any, rank: int) -> tuple[Window, Shape]:
    window = Window(*(tuple(draw.integer(1, most) for _ in range(rank)) for most in (3, 3, 2)))
    return window, tuple(span + draw.integer(0, min(draw.max_side, 20) - 1) for span in window.span)


def _windows_example(draw: Any, adjoint: bool = False) -> Any:
    window, sides = _window_example(draw, draw.integer(1, 2))
    leading = draw.shape(max_dims=1)
    if adjoint:
        parts = draw.array((*leading, *window.places(sides), *window.size))
        return draw.call(parts, window=window, sides=sides)
    return draw.call(draw.array((*leading, *sides)), window=window)


@primitive(
    lambda g, out, x, window: _put_back(g, window, x.shape[-len(window.size) :]),
    takes_complex=True,
    example=_windows_example,
    core=(0,),
)
def windows_p(x: Any, *, window: Window) -> Any:
    """Sliding windows over the last axes, as `(..., *places, *offsets)`."""
    axes: Any = tuple(range(-len(window.size), 0))
    view: Any = np.lib.stride_tricks.sliding_window_view(x, window.span, axes)
    # The view has every place and every offset. The stride thins the first, and the dilation the second.
    steps = [slice(None, None, step) for step in window.stride + window.dilation]
    return view[..., *steps]


def _overlap_shape(parts: Any, window: Window, sides: Shape) -> ArrayType:
    return (*parts.shape[: -2 * len(sides)], *sides), parts.dtype


@primitive(
    lambda g, out, parts, window, sides: windows_p.apply(g, window=window),
    shape=_overlap_shape,
    sums=True,
    takes_complex=True,
    example=lambda draw: _windows_example(draw, adjoint=True),
    core=(0,),
)
def overlap_add_p(parts: Any, *, window: Window, sides: Shape) -> Any:
    """Put windows back where they came from, adding where they overlap."""
    rank = len(sides)
    places = window.places(sides)
    leading = parts.shape[: -2 * rank]
    # In the parts' memory order.
    total: Any = np.zeros_like(parts[..., *[0] * rank], shape=(*leading, *sides))
    if math.prod(places) < math.prod(window.size):
        # Places and offsets are interchangeable, so swap them to loop over the fewer.
        axes = zip(places, window.stride, window.span, strict=True)
        sides = tuple((n - 1) * step + span for n, step, span in axes)
        window = Window(places, window.dilation, window.stride)
        parts = np.moveaxis(parts, range(-rank, 0), range(-2 * rank, -rank))
    for offset, elements in window.offsets(sides):
        total[..., *elements] += parts[..., *offset]
    return total


def _put_back(parts: Any, window: Window, sides: Shape) -> Any:
    return overlap_add_p.apply(parts, window=window, sides=sides)


def _batch_last(x: Array) -> Array:
    return x.transpose(*range(1, x.ndim), 0)


def _batch_first(x: Array) -> Array:
    return x.transpose(-1, *range(x.ndim - 1))


def _by_group(y: Array, groups: int) -> Array:
    """An output as (group, channel, place and row)."""
    flat = (groups, y.shape[1] // groups, len(y) * math.prod(y.shape[2:]))
    return np.ascontiguousarray(_batch_last(y)).reshape(flat)


def _chunks(shape: Shape, most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into consecutive runs of at most so many elements."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // max(math.prod(shape[axis + 1 :]), 1)
    runs = [slice(start, start + step) for start in range(0, shape[axis], step)]
    return itertools.product(*map(range, shape[:axis]), runs)


def _padded(x: Array, geometry: Geometry) -> Array:
    """The input with its padding, and with the batch innermost in memory."""
    sides = geometry.padded(x.shape[2:])
    if sides == x.shape[2:] and _batch_last(x).flags.c_contiguous:
        return x
    padded = _batch_first(np.zeros((x.shape[1], *sides, len(x)), x.dtype))
    padded[geometry.interior(x.shape[2:])] = x
    return padded


def _columns(x: Array, geometry: Geometry) -> Iterator[tuple[slice, Array]]:
    """im2col: the input as (group, channel and offset in the window, place and row), a run at a time."""
    rank = len(geometry.padding)
    place_axes = range(2, 2 + rank)
    offset_axes = range(2 + rank, 2 + 2 * rank)
    unfolded = windows_p.forward(_padded(x, geometry), window=geometry.window)
    unfolded = unfolded.transpose(1, *offset_axes, *place_axes, 0)
    split = 1 + rank  # The axes before this one run down a column, and the others across the columns.
    height = math.prod(unfolded.shape[:split])
    most_columns = max(_CHUNK // max(height, 1), _NARROWEST)
    start = 0
    for chunk in _chunks(unfolded.shape[split:], most_columns):
        part = unfolded[*[slice(None)] * split, *chunk]
        width = math.prod(part.shape[split:])
        columns = part.reshape(geometry.groups, height // geometry.groups, width)
        yield slice(start, start + width), columns
        start += width


def _is_short(batch: Array, geometry: Geometry) -> bool:
    """Whether to take a batch row by row. With a stride, NumPy's loops would be only as long as the batch."""
    return 1 < len(batch) < 8 and geometry.window.stride[-1] > 1


def _convolution_example(draw: Any, leave_out: str) -> Any:
    """Operands for one of the three products of input, weight and output, each of which leaves one out."""
    window, sides = _window_example(draw, draw.integer(1, 2))
    groups = draw.integer(1, 2)
    geometry = Geometry(window, tuple((draw.integer(0, 2), draw.integer(0, 3)) for _ in sides), groups)
    rows, inputs, outputs = (draw.integer(1, min(draw.max_side - 1, 17)) for _ in range(3))
    shapes = {
        "output": (rows, groups * outputs, *window.places(geometry.padded(sides))),
        "input": (rows, groups * inputs, *sides),
        "weight": (groups * outputs, inputs, *window.size),
    }
    operands = [draw.array(shape) for name, shape in shapes.items() if name != leave_out]
    if leave_out == "input":
        return draw.call(*operands, geometry=geometry, sides=sides)
    return draw.call(*operands, geometry=geometry)


def _output_shape(x: Any, w: Any, geometry: Geometry) -> ArrayType:
    places = geometry.window.places(geometry.padded(x.shape[2:]))
    return (len(x), len(w), *places), np.result_type(x, w)


def _input_shape(y: Any, w: Any, geometry: Geometry, sides: Shape) -> ArrayType:
    return (len(y), geometry.groups * w.shape[1], *sides), np.result_type(y, w)


def _weight_shape(y: Any, x: Any, geometry: Geometry) -> ArrayType:
    return (y.shape[1], x.shape[1] // geometry.groups, *geometry.window.size), np.result_type(y, x)


def _cases_as_channels(x: Batch, size: int) -> Tensor:
    return moveaxis(x.stacked(size), 0, 1).flatten(1, 2)


def _batch_images(node: Node, size: int, x: Batch, w: Batch, geometry: Geometry, **settings: Any) -> Any:
    """With one weight for all, the cases are more rows. Otherwise they are more groups of channels."""
    assert node.primitive is not None
    if not w.mapped:
        result = node.primitive(x.value.flatten(0, 1), w.value, geometry=geometry, **settings)
        return result.reshape(size, *node.shape)
    grouped = geometry._replace(groups=size * geometry.groups)
    result = node.primitive(_cases_as_channels(x, size), w.value.flatten(0, 1), geometry=grouped, **settings)
    return moveaxis(result.reshape(node.shape[0], size, *node.shape[1:]), 1, 0)


def _batch_weights(node: Node, size: int, y: Batch, x: Batch, geometry: Geometry) -> Any:
    """The cases are more groups of channels."""
    grouped = geometry._replace(groups=size * geometry.groups)
    result = _to_weight(_cases_as_channels(y, size), _cases_as_channels(x, size), grouped)
    return result.reshape(size, *node.shape)


# Each of the three is linear in both operands, and its gradients are the other two.


@primitive(
    [
        lambda g, out, x, w, geometry: _to_input(g, w, geometry, x.shape),
        lambda g, out, x, w, geometry: _to_weight(g, x, geometry),
    ],
    shape=_output_shape,
    batch=_batch_images,
    sums=True,
    holomorphic=True,
    example=lambda draw: _convolution_example(draw, "output"),
)
def convolution_p(x: Any, w: Any, *, geometry: Geometry) -> Any:
    """The cross-correlation of `x` with the filters `w`, as matrix products over its windows (im2col)."""
    if (result := large_product(convolution_p, "output", x, w, geometry=geometry)) is not None:
        return result
    if _is_short(x, geometry):
        return np.concatenate([convolution_p.forward(row, w, geometry=geometry) for row in x[:, None]])
    places = geometry.window.places(geometry.padded(x.shape[2:]))
    filters = w.reshape(geometry.groups, len(w) // geometry.groups, math.prod(w.shape[1:]))
    result = np.empty((*filters.shape[:2], math.prod(places) * len(x)), np.result_type(x, w))
    for run, columns in _columns(x, geometry):
        np.matmul(filters, columns, out=result[..., run])
    return _batch_first(result.reshape(len(w), *places, len(x)))


@primitive(
    [
        lambda g, out, y, w, geometry, sides: convolution_p.apply(g, w, geometry=geometry),
        lambda g, out, y, w, geometry, sides: _to_weight(y, g, geometry),
    ],
    shape=_input_shape,
    batch=_batch_images,
    sums=True,
    holomorphic=True,
    example=lambda draw: _convolution_example(draw, "input"),
)
def convolution_transposed_p(y: Any, w: Any, *, geometry: Geometry, sides: Shape) -> Any:
    """The input's gradient, from the result's gradient `y`. `sides` are the input's."""
    result = large_product(convolution_transposed_p, "input", y, w, geometry=geometry, sides=sides)
    if result is not None:
        return result
    if _is_short(y, geometry):
        return np.concatenate([_to_input(row, w, geometry, (1, 1, *sides)) for row in y[:, None]])
    groups = geometry.groups
    padded = geometry.padded(sides)
    outputs = _by_group(y, groups)
    filters = w.reshape(groups, len(w) // groups, *w.shape[1:])
    total = np.zeros((groups * w.shape[1], *padded, len(y)), np.result_type(y, w))
    for offset, elements in geometry.window.offsets(padded):
        taps = filters[..., *offset].mT.copy()  # (group, input channel, output channel)
        reached = total[:, *elements]
        reached += quick.matmul(taps, outputs).reshape(reached.shape)
    return _batch_first(total)[geometry.interior(sides)]


@primitive(
    [
        lambda g, out, y, x, geometry: convolution_p.apply(x, g, geometry=geometry),
        lambda g, out, y, x, geometry: _to_input(y, g, geometry, x.shape),
    ],
    shape=_weight_shape,
    batch=_batch_weights,
    sums=True,
    holomorphic=True,
    example=lambda draw: _convolution_example(draw, "weight"),
)
def convolution_weight_p(y: Any, x: Any, *, geometry: Geometry) -> Any:
    """The weight's gradient, from the result's gradient `y` and the input `x`."""
    if (result := large_product(convolution_weight_p, "weight", y, x, geometry=geometry)) is not None:
        return result
    if _is_short(x, geometry):
        return sum(_to_weight(*rows, geometry) for rows in zip(y[:, None], x[:, None], strict=True))
    outputs = _by_group(y, geometry.groups)
    filter_shape = (x.shape[1] // geometry.groups, *geometry.window.size)
    result = np.zeros((geometry.groups, math.prod(filter_shape), outputs.shape[1]), np.result_type(y, x))
    for run, columns in _columns(x, geometry):
        result += quick.matmul(columns, outputs[..., run].mT)  # BLAS is twice as fast this way round.
    return result.mT.copy().reshape(y.shape[1], *filter_shape)


def _to_input(y: Any, w: Any, geometry: Geometry, shape: Shape) -> Any:
    return convolution_transposed_p.apply(y, w, geometry=geometry, sides=shape[2:])


def _to_weight(y: Any, x: Any, geometry: Geometry) -> Any:
    return convolution_weight_p.apply(y, x, geometry=geometry)


def _window(size: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Window:
    window = Window(tuple(size), tuple(stride), tuple(dilation))
    if len(set(map(len, window))) > 1 or min(map(min, window)) < 1:
        raise ValueError(f"size, stride and dilation each need a number above 0 for every axis, not {window}")
    return window


def _check_fit(window: Window, sides: Sequence[int], shape: Shape) -> None:
    if len(sides) != len(window.size) or min(window.places(sides)) < 1:
        raise ValueError(f"a window that spans {window.span} does not fit an input of shape {shape}")


def _geometry(x: Tensor, w: Tensor, channels: int, window: Window, padding: Any, groups: int) -> Geometry:
    if x.ndim != w.ndim or x.shape[1] != channels or len(w) % groups:
        raise ValueError(
            f"an input of shape {x.shape} does not fit a weight of shape {w.shape} with groups={groups}: "
            f"it needs {w.ndim} axes, with {channels} channels on axis 1"
        )
    if min(map(min, padding)) < 0:
        raise ValueError(f"padding cannot be negative, but it is {padding}")
    return Geometry(window, tuple((before, after) for before, after in padding), groups)


@composed
def windows(x: TensorLike, size: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Tensor:
    """A sliding window over the last `len(size)` axes. The axes within a window are appended."""
    x = asarray(x)
    window = _window(size, stride, dilation)
    _check_fit(window, x.shape[-len(size) :], x.shape)
    return windows_p(x, window=window)


@composed
def convolve(
    x: TensorLike, w: TensorLike, stride: Shape, padding: Any, dilation: Shape, groups: int
) -> Tensor:
    """`x` is (rows, channels, ...) and `w` is (outputs, channels / groups, ...). Padding is in pairs."""
    x, w = asarray(x), asarray(w)
    geometry = _geometry(x, w, w.shape[1] * groups, _window(w.shape[2:], stride, dilation), padding, groups)
    _check_fit(geometry.window, geometry.padded(x.shape[2:]), x.shape)
    return convolution_p(x, w, geometry=geometry)


@composed
def convolve_transposed(
    x: TensorLike,
    w: TensorLike,
    stride: Shape,
    padding: Any,
    output_padding: Shape,
    dilation: Shape,
    groups: int,
) -> Tensor:
    """The adjoint of `convolve`: `w` is (channels, outputs / groups, ...)."""
    x, w = asarray(x), asarray(w)
    geometry = _geometry(x, w, len(w), _window(w.shape[2:], stride, dilation), padding, groups)
    axes = zip(x.shape[2:], stride, geometry.window.span, padding, output_padding, strict=True)
    sides = tuple((n - 1) * step + span - sum(pair) + extra for n, step, span, pair, extra in axes)
    if min(sides) < 1:
        raise ValueError(f"padding of {padding} leaves nothing of the result for an input of shape {x.shape}")
    # Output padding as long as a stride makes room for more windows, which then hold zeros.
    if (places := geometry.window.places(geometry.padded(sides))) != x.shape[2:]:
        extended = asarray(np.zeros((*x.shape[:2], *places), x.dtype))
        extended[..., *map(slice, x.shape[2:])] = x
        x = extended
    return convolution_transposed_p(x, w, geometry=geometry, sides=sides)
