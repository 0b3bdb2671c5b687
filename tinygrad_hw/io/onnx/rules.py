"""How each primitive that is not elementwise is written in ONNX.

A rule must add the same steps whatever the sizes are, and pass sizes only as constants.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.dtypes import is_floating
from ...core.graph import Node, Shape
from ...core.primitive import Primitive
from ...core.writes import overwrite_p
from ...ops.contractions.convolution import (
    Geometry,
    Window,
    convolution_p,
    convolution_transposed_p,
    overlap_add_p,
    windows_p,
)
from ...ops.contractions.products import matmul_p
from ...ops.movement.indexing import add_rows_p, check_range, set_rows_p, set_slice_p, slice_p, take_rows_p
from ...ops.movement.scattering import scatter_extreme_p
from ...ops.movement.shape import broadcast_to_p, concatenate_p, reshape_p, transpose_p
from ...ops.pointwise.elementwise import cast, power_p
from ...ops.reducing.cumulative import cumsum_p, prod_p
from ...ops.reducing.reductions import arg_extreme_p, max_p, min_p, sum_p
from ...ops.reducing.sorting import argsort_p, searchsorted_p
from ...transforms.while_loops import max_steps_p
from .exact import contract, whole_power, whole_reduction
from .sizes import forwards
from .wires import Wire, constant, counting

_END = np.iinfo(np.int64).max


def _reduce(op: str, x: Wire, axes: tuple[int, ...], keepdims: bool) -> Any:
    return x.then(op, axes, keepdims=int(keepdims)) if axes else x


def _sum(node: Node, x: Wire, axes: tuple[int, ...], keepdims: bool) -> Any:
    if is_floating(x.dtype) or x.dtype.itemsize < 4:
        return _reduce("ReduceSum", x.widened(), axes, keepdims)
    total = whole_reduction(x.widened(), axes, "add")
    return total.then("Squeeze", axes) if axes and not keepdims else total


def _prod(node: Node, x: Wire, axis: int) -> Any:
    if is_floating(x.dtype):
        return _reduce("ReduceProd", x.widened(), (axis,), keepdims=True)
    return whole_reduction(x.widened(), (axis,), "mul")


def _power(node: Node, base: Wire, exponent: Wire) -> Any:
    if not is_floating(node.dtype):
        return whole_power(node, base, exponent)
    base, exponent = _common(node, base, exponent)
    return base.then("Pow", exponent)


def _extreme(op: str) -> Callable[..., Any]:
    def rule(node: Node, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        x = x.widened()
        if not is_floating(x.dtype):
            # onnxruntime's ReduceMax misjudges large whole numbers; ArgMax does not.
            for axis in axes:
                x = x.then("GatherElements", x.then(f"Arg{op}", axis=axis), axis=axis)
            return x.then("Squeeze", axes) if axes and not keepdims else x
        total = _reduce("ReduceL1", x, axes, keepdims)  # Unlike an extreme, a sum never skips a NaN.
        return np.where(np.isnan(total), total, _reduce(f"Reduce{op}", x, axes, keepdims))

    return rule


def _arg_extreme(node: Node, x: Any, axis: int, keepdims: bool, largest: bool) -> Any:
    def position(op: str, x: Wire) -> Any:
        return x.widened().then(op, dtype=np.int64, axis=axis, keepdims=int(keepdims))

    found = position("ArgMax" if largest else "ArgMin", x)
    if not is_floating(x.dtype):
        return found
    has_nan = _reduce("ReduceMax", np.isnan(x).widened(), (axis,), keepdims) > 0
    return np.where(has_nan, position("ArgMax", np.isnan(x)), found)


def _max_steps(node: Node, steps: Any, limit: int) -> Any:
    """ONNX has no assertion, but a runtime refuses an index that is out of range."""
    return steps + constant(steps.draft, [0]).then("Gather", (steps >= limit).astype(np.int64))


def _slice(node: Node, x: Wire, index: tuple[Any, ...]) -> Wire:
    skipped = node.inputs[0].ndim - sum(entry is not None and entry is not ... for entry in index)
    axis = 0
    for entry in index:
        if entry is None:
            x = x.then("Unsqueeze", [axis])
        elif isinstance(entry, slice):
            x = _cut(x, axis, entry)
        elif entry is not ...:
            x = x.then("Gather", entry, axis=axis)
            continue
        axis += skipped if entry is ... else 1
    return x


def _cut(x: Wire, axis: int, part: slice) -> Wire:
    # Going backwards, ONNX and Python treat a start before the first element differently.
    if (part.step or 1) < 0:
        x = x.then("Slice", [-1], [-_END], [axis], [-1])
    if part.start is part.stop is None and part.step in (None, -1):
        return x
    start, stop, step = forwards(part)
    return x.then("Slice", [start], [stop], [axis], [step])


def _positions(x: Wire) -> Wire:
    """The place of each element in the flattened tensor."""
    return counting(x.then("Size", dtype=np.int64)).reshape(x.sides())


def _scatter(x: Wire, positions: Wire, values: Wire, **reduction: str) -> Wire:
    flat = x.widened().reshape([-1])
    values = values.astype(flat.dtype).then("Expand", positions.sides())
    written = flat.then("ScatterElements", positions.reshape([-1]), values.reshape([-1]), **reduction)
    return written.reshape(x.sides())


def _take_rows(node: Node, x: Wire, rows: Wire) -> Wire:
    return x.then("Gather", rows.widened())


def _add_rows(node: Node, x: Wire, rows: Wire, values: Wire) -> Wire:
    return _scatter(x, _take_rows(node, _positions(x), rows), values, reduction="add")


def _set_rows(node: Node, x: Wire, rows: Wire, values: Wire) -> Wire:
    """ONNX leaves open which write to a row wins, so each one writes the last one's value."""
    places = _take_rows(node, _positions(x), rows)
    nothing = constant(x.draft, 0).then("Expand", x.sides())
    last = _scatter(nothing, places, _positions(places), reduction="max").reshape([-1]).then("Gather", places)
    return _scatter(x, places, values.then("Expand", places.sides()).reshape([-1]).then("Gather", last))


def _scatter_extreme(node: Node, x: Any, index: Wire, values: Any, axis: int, largest: bool) -> Any:
    def scatter(x: Any, values: Any, reduction: str) -> Any:
        return x.then("ScatterElements", index.widened(), values, axis=axis, reduction=reduction)

    x, values = x.widened(), values.astype(x.dtype).widened()
    # ONNX's extremes skip NaNs, so those are added afterwards.
    nans = scatter(np.where(x != x, x, 0), np.where(values != values, values, 0), "add")
    return scatter(x, values, "max" if largest else "min") + nans


def _check_range(node: Node, x: Wire, low: int, high: int, message: str) -> Any:
    """ONNX cannot raise an error, but a runtime does when Gather reads past the end of its table."""
    return x + constant(x.draft, [0]).then("Gather", ((x < low) | (x >= high)).widened())


def _argsort(node: Node, x: Any, axis: int) -> Wire:
    def order(keys: Any) -> Wire:
        values, positions = x.draft.new_name(), x.draft.new_name()
        count = keys.sides().then("Gather", [axis])
        x.draft.add("TopK", [keys.name, count.name], [values, positions], axis=axis, largest=0)
        return Wire(x.draft, positions, np.int64)

    if not is_floating(x.dtype):
        return order(x.widened())
    first = order(np.where(np.isnan(x), np.inf, x.widened()))
    nans_last = order(np.isnan(x).widened().then("GatherElements", first, axis=axis))
    return first.then("GatherElements", nans_last, axis=axis)


def _searchsorted(node: Node, known: Any, sought: Any, side: str) -> Any:
    known, sought = known.then("Unsqueeze", [-2]), sought.then("Unsqueeze", [-1])
    if side == "left":
        before = (known < sought) | (sought != sought) & (known == known)
    else:
        before = (known <= sought) | (sought != sought)
    return _reduce("ReduceSum", before.widened(), (node.ndim,), keepdims=False)


def _windows(x: Wire, shape: Shape, window: Window) -> Wire:
    rank = len(window.size)
    first = len(shape) - rank
    for i, (size, step, gap, count) in enumerate(zip(*window, window.places(shape[first:]), strict=True)):
        x = x.then("Gather", np.arange(count)[:, None] * step + np.arange(size) * gap, axis=first + 2 * i)
    pairs = range(first, first + 2 * rank)
    return x.then("Transpose", perm=(*range(first), *pairs[::2], *pairs[1::2]))


def _added_up(parts: Wire, shape: Shape, window: Window) -> Wire:
    zeros = constant(parts.draft, 0, parts.dtype).then("Expand", shape)
    return _scatter(zeros, _windows(_positions(zeros), shape, window), parts, reduction="add")


def _attributes(geometry: Geometry) -> dict[str, Any]:
    window = geometry.window
    return {"strides": window.stride, "dilations": window.dilation, "group": geometry.groups}


def _convolution(node: Node, x: Wire, w: Wire, geometry: Geometry) -> Wire:
    before, after = zip(*geometry.padding, strict=True)
    x, w = _common(node, x, w)
    if x.dtype == np.float32:  # onnxruntime has Conv for no other dtype.
        return x.then("Conv", w, pads=before + after, **_attributes(geometry))
    rows, channels, *sides = node.inputs[0].shape
    padded = x.then("Pad", [0, 0, *before, 0, 0, *after])
    parts = _windows(padded, (rows, channels, *geometry.padded(sides)), geometry.window)
    shape = (rows, channels, *node.shape[2:], *geometry.window.size)
    return contract(node, "ngiPK,goiK->ngoP", geometry.groups, parts, shape, w).reshape(node.shape)


def _convolution_transposed(node: Node, y: Wire, w: Wire, geometry: Geometry, sides: Shape) -> Wire:
    y, w = _common(node, y, w)
    if y.dtype == np.float32:
        whole = y.then("ConvTranspose", w, **_attributes(geometry))
    else:
        parts = contract(node, "ngoP,goiK->ngiPK", geometry.groups, y, node.inputs[0].shape, w)
        parts = parts.reshape([*node.shape[:2], *node.inputs[0].shape[2:], *geometry.window.size])
        whole = _added_up(parts, (*node.shape[:2], *geometry.padded(sides)), geometry.window)
    whole = whole.then("Pad", [0] * (node.ndim + 2) + list(geometry.window.stride))  # What no window reached.
    for axis, part in enumerate(geometry.interior(sides)[1:], start=2):
        whole = _cut(whole, axis, part)
    return whole


def _concatenate(node: Node, *parts: Wire, axis: int, sizes: tuple[int, ...]) -> Wire:
    first, *rest = (x.astype(node.dtype) for x in parts)
    return first.then("Concat", *rest, axis=axis)


def _common(node: Node, *operands: Wire) -> list[Wire]:
    return [x.astype(node.dtype).widened() for x in operands]


RULES: dict[Primitive, Callable[..., Any]] = {
    cast: lambda node, x, dtype: x,  # Every result is cast to its node's dtype.
    overwrite_p: lambda node, old, new: new.then("Expand", old.sides()),
    reshape_p: lambda node, x, shape: x.reshape([max(side, -1) for side in shape]),
    transpose_p: lambda node, x, axes: x.then("Transpose", perm=axes) if axes else x,
    broadcast_to_p: lambda node, x, shape: x.then("Expand", shape),
    concatenate_p: _concatenate,
    sum_p: _sum,
    prod_p: _prod,
    power_p: _power,
    max_p: _extreme("Max"),
    min_p: _extreme("Min"),
    arg_extreme_p: _arg_extreme,
    cumsum_p: lambda node, x, axis: x.widened().then("CumSum", axis),
    matmul_p: lambda node, a, b: _common(node, a)[0].then("MatMul", *_common(node, b)),
    slice_p: _slice,
    set_slice_p: lambda node, x, part, index: _scatter(x, _slice(node, _positions(x), index), part),
    take_rows_p: _take_rows,
    add_rows_p: _add_rows,
    set_rows_p: _set_rows,
    scatter_extreme_p: _scatter_extreme,
    max_steps_p: _max_steps,
    check_range: _check_range,
    argsort_p: _argsort,
    searchsorted_p: _searchsorted,
    windows_p: lambda node, x, window: _windows(x, node.inputs[0].shape, window),
    overlap_add_p: lambda node, parts, window, sides: _added_up(parts, node.shape, window),
    convolution_p: _convolution,
    convolution_transposed_p: _convolution_transposed,
}
