"""A convolution and its gradients on large arrays, in eager code. Results have their channels innermost."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from ...core import kernels
from ...core.graph import Array
from ...core.primitive import Primitive
from ...core.row_blocks import row_blocks

if TYPE_CHECKING:
    from .convolution import Geometry

Role: TypeAlias = Literal["output", "input", "weight"]

_BLOCK_PLACES = 1024  # A kernel takes enough rows to have this many places of the output...
_BLOCK_ROWS = 32  # ...but no more rows than this.
_FEW_CHANNELS = 8  # With fewer, they are better not innermost.
_MOST_TAPS = 16  # Offsets in a window, for a kernel to have a product for each.
_TAP_BLOCKS = (2048, 128)  # Places of a sequence.


def large_product(op: Primitive, wanted: Role, a: Array, b: Array, **settings: Any) -> Array | None:
    """`op(a, b)`, from the other two of output, input and weight. None if im2col is to do it."""
    assert op.shape is not None
    shape = op.shape(a, b, **settings)[0]
    shapes = [a.shape, b.shape]
    shapes.insert(("output", "input", "weight").index(wanted), shape)
    output, image, weight = shapes
    sizes = list(map(math.prod, shapes))
    if max(sizes) < kernels.LARGE or 0 in sizes or a.dtype != b.dtype or a.dtype.char not in "fd":
        return None
    if not kernels.are_allowed():
        return None
    sides = image[2:]
    if kernels.are_steady(sides):
        # The blocks' sums for a weight are all stored, and are to be no larger than the images.
        fewest = sizes[2] * len(a) // (sizes[0] + sizes[1]) if wanted == "weight" else 1
        block = _block(len(a), math.prod(output[2:]), fewest)
        return _by_kernel(op, a, b, block, wanted == "weight", shape[1] >= _FEW_CHANNELS, settings)
    geometry = settings["geometry"]
    is_dense = geometry.groups == 1 and min(weight[:2]) >= _FEW_CHANNELS
    if is_dense and geometry.window.stride == (1,) and weight[2] <= _MOST_TAPS:
        return _by_taps(wanted, a, b, geometry)
    return None


def _block(rows: int, places: int, fewest: int) -> int:
    """A power of two of rows, which repays reading the weight and needs little padding."""
    enough = min(math.ceil(_BLOCK_PLACES / places), _BLOCK_ROWS)
    block = 1 << (max(enough, fewest) - 1).bit_length()
    while 4 * (-rows % block) > rows:
        block //= 2
    return block


def _by_kernel(
    op: Primitive, a: Array, b: Array, block: int, sums: bool, is_wide: bool, settings: dict[str, Any]
) -> Array | None:
    x, a_last = _in_whole_blocks(a, block)
    y, b_last = _in_whole_blocks(b, block) if sums else (np.ascontiguousarray(b), False)
    last = a_last, b_last, is_wide and not sums
    settings = {"op": op, "last": last, **settings}
    types = (x.shape, x.dtype), (y.shape, y.dtype)
    blocks = row_blocks(_as_stored, types, (True, sums), tuple(settings.items()), (block,), sums)
    if blocks is None:
        return None
    if sums:
        return blocks.sum((x, y))
    result = np.empty(*blocks.results[0])
    blocks.fill([result], (x, y))
    return _channels_first(result[: len(a)]) if is_wide else result[: len(a)]


def _in_whole_blocks(x: Array, block: int) -> tuple[Array, bool]:
    """Contiguous, and filled up with rows of zeros. Also whether its channels are now last."""
    last = x.shape[1] > 1 and not x.flags.c_contiguous and min(x.strides[:2]) < x.strides[-1]
    x = _channels_last(x) if last else x
    if missing := -len(x) % block:
        x = np.concatenate([x, np.zeros((missing, *x.shape[1:]), x.dtype)])
    return np.ascontiguousarray(x), last


def _as_stored(a: Any, b: Any, *, op: Primitive, last: tuple[bool, bool, bool], **settings: Any) -> Any:
    """`last` says which of the operands and the result have their channels last."""
    result = op(_channels_first(a) if last[0] else a, _channels_first(b) if last[1] else b, **settings)
    return _channels_last(result) if last[2] else result


def _by_taps(wanted: Role, a: Array, b: Array, geometry: Geometry) -> Array | None:
    """For sequences of any length. Laid end to end, their places are the rows, and each tap is a product."""
    (span,), (gap,), ((before, after),) = geometry.window.span, geometry.window.dilation, geometry.padding
    if wanted == "input":  # It is a convolution too, with the taps reversed and all the padding that fits.
        if max(before, after) >= span:
            return None
        before, after = span - 1 - before, span - 1 - after
    x = b if wanted == "weight" else a
    padded = before + x.shape[2] + after
    places = _end_to_end(x, before, padded)
    count = len(places) - span + 1  # Some of these windows reach into the next sequence, and are dropped.
    operands = [places[start : start + count] for start in range(0, span, gap)]
    if wanted == "weight":
        operands.append(_end_to_end(a, 0, padded)[:count])
    else:
        taps = b.transpose(2, 1, 0) if wanted == "output" else b.transpose(2, 0, 1)[::-1]
        operands.append(np.ascontiguousarray(taps))
    sums = wanted == "weight"
    types, has_rows = tuple((x.shape, x.dtype) for x in operands), (*[True] * (len(operands) - 1), sums)
    blocks = row_blocks(_tap_gradients if sums else _tap_sums, types, has_rows, (), _TAP_BLOCKS, sums)
    if blocks is None:
        return None
    if sums:
        rest = _tap_gradients(*(x[-blocks.left :] for x in operands)) if blocks.left else None
        return np.ascontiguousarray(blocks.sum(operands, rest).transpose(2, 1, 0))
    result = np.empty((len(x), padded, taps.shape[2]), x.dtype)
    blocks.fill([result], operands)
    return result[:, : padded - span + 1].mT


def _end_to_end(x: Array, before: int, length: int) -> Array:
    """The sequences as (places, channels), each among zeros that make up this length."""
    rows, channels, own = x.shape
    if own == length:
        return np.ascontiguousarray(x.mT).reshape(-1, channels)
    padded = np.empty((rows, length, channels), x.dtype)
    padded[:, :before] = padded[:, before + own :] = 0
    padded[:, before : before + own] = x.mT
    return padded.reshape(-1, channels)


def _tap_sums(*operands: Any) -> Any:
    *shifted, taps = operands
    return functools.reduce(operator.add, (x @ taps[i] for i, x in enumerate(shifted)))


def _tap_gradients(*operands: Any) -> Any:
    *shifted, y = operands
    return np.stack([x.T @ y for x in shifted])


def _channels_last(x: Any) -> Any:
    return x.transpose((0, *range(2, x.ndim), 1))


def _channels_first(x: Any) -> Any:
    return x.transpose((0, x.ndim - 1, *range(1, x.ndim - 1)))
