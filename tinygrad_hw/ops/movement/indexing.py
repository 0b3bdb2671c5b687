"""Reading and writing by index, as NumPy does."""

from __future__ import annotations

import math
import operator
from functools import partial
from types import EllipsisType, NoneType
from typing import Any, NamedTuple

import numpy as np

from ...core import logits, strides, tree
from ...core.batching import Batch, broadcasting, on_stacked
from ...core.dispatch import op
from ...core.dtypes import is_floating
from ...core.graph import Node, Shape, state
from ...core.internals import concrete_value, stored_array, value_of
from ...core.primitive import Domain, primitive
from ...core.shapes import like_first
from ...core.tensor import Tensor, TensorLike
from ...core.views import Put, Take, link_element, returns_views, strides_of
from ...core.writes import fit, write
from .. import quick
from ..blocks import BLOCK
from ..creation import asarray
from ..pointwise.elementwise import ANY, NUMERIC, where
from .positions import distance, is_unknown_position
from .shape import broadcast_to, moveaxis, view_of

_PLAIN = {int, NoneType}  # The bounds of a slice that need no conversion.
BY_MASK = "selecting by a mask, which gives a shape that depends on the data,"
_BASIC = {int, slice, NoneType, EllipsisType}  # The entries of an index that gives a view.


def _slice_gradient(g: Any, out: Any, x: Any, index: tuple[Any, ...]) -> Any:
    return set_slice_p.apply(_zeros(x.shape, g), g, index=index)


def _batch_slices(node: Node, size: int, *operands: Batch, index: tuple[Any, ...]) -> Any:
    return on_stacked(node, size, *operands, index=(slice(None), *index))


@primitive(
    _slice_gradient,
    batch=_batch_slices,
    view=True,
    domain=ANY,
    example=lambda draw: draw.call(x := draw.array(), index=draw.basic_index(x.shape)),
)
def slice_p(x: Any, *, index: tuple[Any, ...]) -> Any:
    """Basic indexing: whole numbers, slices and None."""
    return x[index]


slice_p.is_slice = True


def _set_slice_example(draw: Any) -> Any:
    x = draw.array()
    index = draw.basic_index(x.shape)
    return draw.call(x, draw.array(np.shape(x[index])), index=index)


def _outside_slice(g: Any, out: Any, x: Any, part: Any, index: tuple[Any, ...]) -> Any:
    return set_slice_p.apply(g, _zeros(part.shape, g), index=index)


@primitive(
    [_outside_slice, lambda g, out, x, part, index: slice_p.apply(g, index=index)],
    shape=like_first,
    batch=_batch_slices,
    takes_complex=True,
    domain=ANY,
    example=_set_slice_example,
)
def set_slice_p(x: Any, part: Any, *, index: tuple[Any, ...]) -> Any:
    """`x`, with `part` in place of `x[index]`."""
    result = np.array(x, order="C")
    result[index] = part
    return result


def _rows_example(draw: Any, with_values: bool = True) -> Any:
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    rows = draw.indices(len(x), draw.shape())
    if with_values:
        return draw.call(x, rows, draw.array(rows.shape + x.shape[1:]))
    return draw.call(x, rows)


def _rows_gradient(g: Any, out: Any, x: Any, rows: Any) -> Any:
    # Many lookups of one row would drift in float32. A much larger table is not worth a wider copy.
    dtype = quick.accumulator(g.dtype, rows.size, max(quick.MANY, x.shape[0] // 16))
    if dtype == g.dtype:
        return add_rows_p.apply(_zeros(x.shape, g), rows, g)
    if isinstance(g, Tensor):
        wide = g.astype(dtype)
        return add_rows_p(_zeros(x.shape, wide), rows, wide).astype(g.dtype)
    return add_rows_p.apply(np.zeros(x.shape, dtype), rows, g).astype(g.dtype)  # It widens block by block.


def _batch_rows(node: Node, size: int, x: Batch, rows: Batch, *values: Batch) -> Any:
    """The cases' tables are laid end to end, and each case's row numbers are moved to its own."""
    assert node.primitive is not None
    if not x.mapped and not values:  # All cases read one table.
        return node.primitive(x.value, rows.value)
    length, *row_shape = node.inputs[0].shape
    table = x.stacked(size).reshape(size * length, *row_shape)
    starts = (np.arange(size) * length).reshape(size, *[1] * node.inputs[1].ndim)
    result = node.primitive(table, rows.stacked(size) + starts, *(part.stacked(size) for part in values))
    return result.reshape(size, *node.shape)


@primitive(
    [_rows_gradient, None],
    shape=lambda x, rows: (np.shape(rows) + x.shape[1:], x.dtype),
    batch=_batch_rows,
    takes_complex=True,
    domain=ANY,
    example=lambda draw: _rows_example(draw, with_values=False),
)
def take_rows_p(x: Any, rows: Any) -> Any:
    """`x[rows]`, for rows in range and not negative. All indexing by arrays comes down to this."""
    return np.take(x, rows, axis=0)


@primitive(
    [lambda g, out, x, rows, values: g, None, lambda g, out, x, rows, values: take_rows_p.apply(g, rows)],
    shape=like_first,
    batch=_batch_rows,
    sums=True,
    takes_complex=True,
    domain=NUMERIC,
    example=_rows_example,
)
def add_rows_p(x: Any, rows: Any, values: Any) -> Any:
    """`x`, with each of the values added to its row. A row that is named twice gets both."""
    result = np.array(x, order="C")
    # `add.at` is several times faster on single elements than on rows. Their places are made in blocks.
    width = math.prod(x.shape[1:])
    starts = np.asarray(rows, np.intp).reshape(-1, 1) * width
    values = np.broadcast_to(values, np.shape(rows) + x.shape[1:]).reshape(len(starts), width)
    step = BLOCK // (width + 1) + 1
    for i in range(0, len(starts), step):
        places = starts[i : i + step] + np.arange(width)
        block = values[i : i + step].astype(result.dtype, copy=False)
        np.add.at(result.reshape(-1), places.ravel(), block.ravel())
    return result


def _surviving_gradient(g: Any, out: Any, x: Any, rows: Any, values: Any) -> Any:
    """Where a row is written more than once, only the last write gets a gradient."""
    order = np.arange(rows.size).reshape(rows.shape)
    last_write = set_rows_p.apply(np.zeros(x.shape[0], order.dtype), rows, order)
    survives = take_rows_p.apply(last_write, rows) == order
    survives = survives.reshape(rows.shape + (1,) * (x.ndim - 1))
    return np.where(survives, take_rows_p.apply(g, rows), 0)


def _outside_rows(g: Any, out: Any, x: Any, rows: Any, values: Any) -> Any:
    return set_rows_p.apply(g, rows, _zeros(values.shape, g))


@primitive(
    [_outside_rows, None, _surviving_gradient],
    shape=like_first,
    batch=_batch_rows,
    takes_complex=True,
    domain=ANY,
    example=_rows_example,
)
def set_rows_p(x: Any, rows: Any, values: Any) -> Any:
    """`x`, with each of the values in place of its row."""
    result = np.array(x, order="C")
    # Flat, so that the last write wins.
    result[np.ravel(rows)] = np.reshape(values, (np.size(rows), *x.shape[1:]))
    return result


@primitive(
    shape=like_first,
    batch=broadcasting,
    identity=True,
    can_fail=True,
    domain=Domain(kinds="i"),
    example=lambda draw: draw.call(draw.indices(5, draw.shape()), low=0, high=5, message="{}"),
)
def check_range(x: Any, *, low: int, high: int, message: str) -> Any:
    """Pass on whole numbers in [low, high), or raise `message` with the first that is not."""
    outside = (x < low) | (x >= high)
    if np.count_nonzero(outside):
        raise IndexError(message.format(np.asarray(x)[outside][0]))
    return x


def checked_positions(index: Tensor, axis: int, size: int) -> Tensor:
    """Indices into an axis, counted from its start."""
    message = f"index {{}} is out of range for axis {axis}, of size {size}"
    checked = check_range(index, low=-size, high=size, message=message).astype(np.int64)
    return where(checked < 0, checked + size, checked)


add_at = add_rows_p.apply


def _zeros(shape: Shape, like: Any) -> Any:
    zero = np.zeros((), like.dtype)
    return broadcast_to(zero, shape) if isinstance(like, Tensor) else np.broadcast_to(zero, shape)


def _parse(index: Any, ndim: int) -> list[Any]:
    """One entry for each part of an index: a whole number, a slice, None, an ellipsis or a tensor."""
    entries = list(map(_entry, index)) if isinstance(index, tuple) else [_entry(index)]
    axes = ellipses = 0
    for entry in entries:
        if entry is ...:
            ellipses += 1
        else:
            axes += 1 if type(entry) in (int, slice) else _axes_indexed(entry)
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis (...)")
    if axes > ndim:
        raise IndexError(f"too many indices for a tensor with {ndim} axes")
    return entries


def _entry(item: Any) -> Any:
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        if type(item.start) in _PLAIN and type(item.stop) in _PLAIN and type(item.step) in _PLAIN:
            return item
        return slice(_bound(item.start), _bound(item.stop), _bound(item.step))
    if isinstance(item, (int, np.integer)) and not isinstance(item, bool):
        return int(item)
    is_empty_list = isinstance(item, list | tuple) and not tree.leaves(item)
    array = asarray(item, np.intp if is_empty_list else None)
    if is_floating(array.dtype):
        raise IndexError(f"an index must hold whole numbers or booleans, not {array.dtype}")
    return array


def _bound(number: Any) -> int | None:
    if isinstance(number, Tensor) and number.ndim and number.size == 1:  # As in PyTorch.
        number = number.reshape(())
    return None if number is None else operator.index(number)


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.dtype == bool


def _axes_indexed(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return entry.ndim if _is_mask(entry) else 1


def _is_basic(entries: list[Any]) -> bool:
    return _BASIC.issuperset(map(type, entries))


class _Rows(NamedTuple):
    """An index by arrays: slice first, then merge the indexed axes into one, and choose rows of that."""

    basic: tuple[Any, ...]
    axes: tuple[int, ...]  # The indexed ones, of the slice.
    front: Tensor  # The slice, with those axes first.
    rows: Tensor
    place: int  # Where the axes of `rows` go. NumPy leaves those of adjacent indices in place.

    @property
    def table(self) -> Tensor:
        count = len(self.axes)
        return self.front.reshape(math.prod(self.front.shape[:count]), *self.front.shape[count:])

    @property
    def moves(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Where the axes of `rows` are in what is taken from the table, and where they belong."""
        count = self.rows.ndim
        return tuple(range(count)), tuple(range(self.place, self.place + count))


def chosen_by(mask: Tensor) -> list[Tensor]:
    """For each axis of a mask, the positions where it holds."""
    if state.trace is not None and state.trace.select and (positions := state.trace.select(mask)):
        return positions
    return [asarray(x) for x in np.nonzero(np.atleast_1d(concrete_value(mask, BY_MASK)))]


def _locate(x: Tensor, entries: list[Any]) -> _Rows:
    places = [i for i, entry in enumerate(entries) if isinstance(entry, Tensor | int)]
    basic: list[Any] = []
    indices: dict[int, Tensor] = {}  # By axis of the sliced tensor.
    axis = 0
    for entry in entries:
        count = _axes_indexed(entry)
        if entry is ...:
            count = x.ndim - sum(map(_axes_indexed, entries))
            basic += [slice(None)] * count
        elif _is_mask(entry):
            if entry.shape != x.shape[axis : axis + count]:
                raise IndexError(f"a mask of shape {entry.shape} does not fit axis {axis} of shape {x.shape}")
            for positions in chosen_by(entry):
                indices[len(basic)] = positions
                basic.append(slice(None) if count else None)  # A mask without axes adds one.
        elif isinstance(entry, Tensor | int):
            indices[len(basic)] = checked_positions(asarray(entry), axis, x.shape[axis])
            basic.append(slice(None))
        else:
            basic.append(entry)
        axis += count
    try:
        np.broadcast_shapes(*(index.shape for index in indices.values()))
    except ValueError:
        raise IndexError(
            f"indices of shapes {[i.shape for i in indices.values()]} do not broadcast"
        ) from None

    front = moveaxis(slice_p(x, index=tuple(basic)), tuple(indices), tuple(range(len(indices))))
    rows, *others = indices.values()
    for index, size in zip(others, front.shape[1:], strict=False):
        rows = rows * size + index
    adjacent = places[-1] - places[0] == len(places) - 1
    return _Rows(tuple(basic), tuple(indices), front, rows, min(indices) if adjacent else 0)


def _gather(x: Tensor, entries: list[Any]) -> Tensor:
    found = _locate(x, entries)
    result: Tensor = take_rows_p(found.table, found.rows)
    return moveaxis(result, *found.moves).copy() if found.place else result


def _scatter(x: Tensor, entries: list[Any], value: Tensor) -> Tensor:
    """`x` with `value` where `_gather` reads."""
    found = _locate(x, entries)
    table = found.table
    first, placed = found.moves
    row_shape = table.shape[1:]
    shape = (*row_shape[: found.place], *found.rows.shape, *row_shape[found.place :])
    values = moveaxis(fit(value, shape, x.dtype), placed, first)
    table = set_rows_p(table, found.rows, values)
    part = moveaxis(table.reshape(found.front.shape), tuple(range(len(found.axes))), found.axes)
    return set_slice_p(x, part, index=found.basic)


@returns_views
@op
def getitem(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, by NumPy's rules: slices give a view, and index arrays and masks give a copy."""
    if state.trace is not None:
        x, index = _take_moving_slices(x, index)
    entries = _parse(index, x.ndim)
    if _is_basic(entries):
        return sliced(x, tuple(entries))
    items = index if isinstance(index, tuple) else (index,)
    is_view = all(map(_is_basic_or_scalar, items, entries))
    entries = [entry.copy() if isinstance(entry, Tensor) else entry for entry in entries]
    take = partial(_gather, entries=entries)
    if not is_view:
        return logits.carry_copied(x, take(x), take)
    like = tuple(0 if isinstance(entry, Tensor) else entry for entry in entries)
    return _linked(x, like, take, lambda whole, part: _scatter(whole, entries, part))


def _take_moving_slices(x: Tensor, index: Any) -> tuple[Tensor, Any]:
    """A view for the slices of fixed length at unknown positions, and the rest of the index."""
    items = list(index) if isinstance(index, tuple) else [index]
    moving = {i: item for i, item in enumerate(items) if isinstance(item, slice) and _span(item) is not None}
    if not moving:
        return x, index
    rest = tuple(slice(None) if i in moving else item for i, item in enumerate(items))
    counts = [_axes_indexed(entry) for entry in _parse(rest, x.ndim)]
    for i, item in moving.items():
        follows_ellipsis = any(entry is ... for entry in rest[:i])
        axis = x.ndim - sum(counts[i:]) if follows_ellipsis else sum(counts[:i])
        start = where(item.stop < 0, item.start + x.shape[axis], item.start)
        x = moving_slice(x, axis, start, _span(item) or 0, _bound(item.step) or 1)
    return x, rest


def _span(item: slice) -> int | None:
    if not (is_unknown_position(item.start) and is_unknown_position(item.stop)):
        return None
    span = distance(item.start, item.stop)
    return (
        span
        if span is not None and span > 0 and (item.step is None or operator.index(item.step) > 0)
        else None
    )


def moving_slice(x: Tensor, axis: int, start: Tensor, span: int, step: int = 1) -> Tensor:
    """A view of `start : start + span : step` along an axis. Its shape is fixed, so it must fit."""
    size, offsets = x.shape[axis], np.arange(0, span, step)
    message = f"a slice of {span} elements from {{}} does not fit axis {axis}, of size {size}"
    first = check_range(start.reshape(()), low=0, high=size - int(offsets[-1]), message=message)
    before = [slice(None)] * axis
    entries = [*before, first + offsets]
    like = (*before, slice(0, span, step))
    return _linked(
        x, like, partial(_gather, entries=entries), lambda whole, part: _scatter(whole, entries, part)
    )


def sliced(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    """`x[index]`, for a basic index that needs no checking."""
    return _linked(x, index, partial(slice_p, index=index), partial(set_slice_p, index=index))


def _is_basic_or_scalar(item: Any, entry: Any) -> bool:
    """A tensor that holds one whole number indexes as that number does, which it may stand for in a trace."""
    return type(entry) in _BASIC or (isinstance(item, Tensor) and not item.ndim and not _is_mask(item))


def _linked(x: Tensor, index: tuple[Any, ...], take: Take, put: Put) -> Tensor:
    part = take(x)
    if stored_array(part).ndim or ... in index:
        return view_of(x, part, take, put, strides.sliced(strides_of(x), index))
    return logits.carry_copied(x, link_element(x, part, take, put), take)


@op
def setitem(x: Tensor, index: Any, value: TensorLike) -> None:
    """`x[index] = value`. The value is broadcast, and a graph recorded earlier keeps the values it saw."""
    if state.trace is not None:
        x, index = _take_moving_slices(x, index)
    entries = _parse(index, x.ndim)
    value = asarray(value)
    if _is_basic(entries):
        basic = tuple(entries)
        new = set_slice_p(x, fit(value, np.shape(value_of(x)[basic]), x.dtype), index=basic)
    elif (masked := _set_by_mask(x, entries, value)) is not None:
        new = masked
    else:
        new = _scatter(x, entries, value)
    write(x, new)


def _set_by_mask(x: Tensor, entries: list[Any], value: Tensor) -> Tensor | None:
    """Writing the same value wherever one mask holds is a `where`, whose shapes do not depend on the data."""
    place, *others = [i for i, entry in enumerate(entries) if isinstance(entry, Tensor | int)]
    before = entries[:place]
    mask = entries[place]
    after = entries[place + 1 :]
    if others or not _is_mask(mask) or not mask.ndim:
        return None
    basic = (*before, *[slice(None)] * mask.ndim, *after)
    part = slice_p(x, index=basic)
    # How many axes of the part follow the mask's.
    trailing = len(after) if ... in before else part.ndim - place - mask.ndim
    if part.shape[: part.ndim - trailing][-mask.ndim :] != mask.shape:
        return None
    if (split := value.ndim - trailing) > 0:
        if value.shape[split - 1] != 1:  # The chosen elements get different values.
            return None
        value = value.reshape(*value.shape[: split - 1], *[1] * mask.ndim, *value.shape[split:])
    chosen = where(mask.reshape(*mask.shape, *[1] * trailing), fit(value, part.shape, x.dtype), part)
    return set_slice_p(x, chosen, index=basic)
