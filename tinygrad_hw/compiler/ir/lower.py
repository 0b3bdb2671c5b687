"""Translating a traced graph into the compiler's language."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import is_complex, is_floating, is_integer, is_signed, operand_dtypes, with_numbers
from ...core.effects import check_p
from ...core.graph import Node, expanded_inputs, topological_order
from ...core.primitive import Primitive, pick
from ...ops.contractions.convolution import (
    convolution_p,
    convolution_transposed_p,
    convolution_weight_p,
    overlap_add_p,
    windows_p,
)
from ...ops.contractions.products import matmul_p, squared_distances
from ...ops.movement.indexing import add_rows_p, check_range, set_rows_p, set_slice_p, slice_p, take_rows_p
from ...ops.movement.scattering import scatter_extreme_p
from ...ops.movement.shape import broadcast_to_p, concatenate_p, reshape_p, transpose_p
from ...ops.pointwise.elementwise import cast as cast_p
from ...ops.pointwise.elementwise import multiply, scale_p
from ...ops.reducing.cumulative import cumprod_p, cumsum_p, prod_p
from ...ops.reducing.reductions import max_p, min_p, sum_p
from ...ops.reducing.sorting import argsort_p, searchsorted_p, top_positions_p
from ...ops.signals.fourier import TRANSFORMS
from ...transforms.custom import barrier_p
from ...transforms.while_loops import max_steps_p
from .. import tuning
from . import convolutions, fourier, indices, ordering, products, windows
from . import values as ir
from .bands import Bands
from .complex_ops import lower_complex
from .lanes import measure
from .pieces import narrowed
from .reshapes import unmerged
from .values import Piece, Value


class TracedGraph(NamedTuple):
    """What the compiler is given: the nodes of a trace, by their roles."""

    results: Sequence[Node]
    arguments: Sequence[Node]
    state: Sequence[tuple[Node | None, Node | None]] = ()  # Before and after.
    effects: Sequence[Node] = ()  # They must run, because they may raise.


def lower(traced: TracedGraph) -> ir.ValueGraph:
    """Translate each op into maps, reductions and views, or else into a call of NumPy."""
    before = [old for old, _ in traced.state if old]
    after = [new for _, new in traced.state if new]
    build = Lowering([*traced.arguments, *before], [*traced.results, *after, *traced.effects])
    outputs: set[Value] = set()

    def output(node: Node) -> Value:
        """Each output needs a kernel to store it, so an input, a view or a duplicate is copied."""
        value = build[node]
        if value in outputs or not isinstance(value, ir.Storable):
            value = build.add(ir.Map(value.shape, value.dtype, (value,), ir.COPY))
        outputs.add(value)
        return value

    results = [output(node) for node in traced.results]
    state: list[tuple[Value | None, Value | None]] = []
    for old, new in traced.state:
        given = build[old] if old else None
        if new is None or build[new] is given:
            state.append((given, None))
        else:
            state.append((given, output(new)))
    arguments = [build[node] for node in traced.arguments]
    return ir.ValueGraph(build.values, results, arguments, state, build.calls)


class Lowering(ir.Builder):
    """`self[node]` is the value of any node that the roots depend on."""

    def __init__(self, inputs: Sequence[Node], roots: Sequence[Node]) -> None:
        super().__init__()
        self.calls: list[ir.Call] = []  # Those that must run even if nothing reads them.
        self._values: dict[Node, Value] = {
            node: self.add(ir.Input(node.shape, node.dtype, ())) for node in inputs
        }
        order = topological_order(roots, lambda node: () if node in self._values else expanded_inputs(node))
        self._uses = Counter(source for node in order for source in expanded_inputs(node))
        has_transforms = any(node.primitive in TRANSFORMS for node in order)
        self.bands = Bands(order, set(inputs), roots) if has_transforms else None
        wholes = _composed_ops(order)
        with np.errstate(all="ignore"):
            for node in order:
                if node not in self._values:
                    self.origin = wholes.get(node, node)
                    self._values[node] = self._lower(node)
        self.origin = None

    def __getitem__(self, node: Node) -> Value:
        return self._values[node]

    def _lower(self, node: Node) -> Value:
        if (parts := expanded_inputs(node)) is not node.inputs:
            return self[parts[0]]
        primitive = node.primitive
        if primitive is None:
            assert node.value is not None
            return self.constant(node.value)
        operands = [self[source] for source in node.inputs]
        if primitive is pick:
            return self.add(ir.Result(node.shape, node.dtype, (operands[0],), node.settings["index"]))
        if node.several or _is_opaque(primitive):
            return self._call(node, operands)
        if node.size == 0:
            return self.constant(np.empty(node.shape, node.dtype))
        if (folded := self._fold(node, operands)) is not None:
            return folded
        if primitive.identity and not has_rule(primitive):
            return operands[0]
        if not primitive.view and np.float16 in [x.dtype for x in (node, *node.inputs)]:
            return self._call(node, operands)  # Many processors cannot even convert it.
        if self.bands and primitive in TRANSFORMS:
            lowered = fourier.transform(self, node, operands[0], self.bands)
        elif any(is_complex(x.dtype) for x in (node, *node.inputs)):
            lowered = lower_complex(self, node, operands)
        else:
            lowered = self.translate(node, operands)
        return lowered or self._call(node, operands)

    def translate(self, node: Node, operands: list[Value]) -> Value | None:
        """The native form of an op on real operands, if it has one."""
        primitive = node.primitive
        assert primitive is not None
        if has_rule(primitive):
            return _RULES[primitive](self, node, *operands, **node.settings)
        return None if primitive.scalar is None else self._elementwise(node, operands)

    def _fold(self, node: Node, operands: list[Value]) -> Value | None:
        """Compute now what depends on constants alone, unless that would store a broadcast."""
        assert node.primitive is not None
        arrays = []
        for operand in operands:
            if isinstance(operand, ir.Constant):
                arrays.append(operand.array)
            elif (number := ir.literal(operand)) is not None:
                arrays.append(np.broadcast_to(np.array(number, operand.dtype), operand.shape))
            else:
                return None
        if node.size > tuning.FOLD_SLACK + tuning.FOLD_GROWTH * sum(array.size for array in arrays):
            return None
        try:
            return self.constant(node.primitive.evaluate(with_numbers(arrays, node.inputs), node.settings))
        except Exception:  # It is in a branch, and must fail only if that is taken.
            return None

    def _call(self, node: Node, operands: list[Value]) -> Value:
        call = self.add(ir.Call((), node.dtype, tuple(operands), node))
        if must_run(node):
            self.calls.append(call)
        return call if node.several else self.add(ir.Result(node.shape, node.dtype, (call,)))

    def _elementwise(self, node: Node, operands: list[Value]) -> Value | None:
        """None where the op has no native form for these dtypes."""
        primitive = node.primitive
        assert primitive is not None and primitive.scalar is not None
        if primitive is cast_p and operands[0].dtype.kind == node.dtype.kind == "f":
            return self.cast(operands[0], node.dtype)
        dtypes = operand_dtypes(node.inputs)
        if isinstance(primitive.forward, np.ufunc):
            dtypes = list(primitive.forward.resolve_dtypes((*dtypes, None))[:-1])
        if any(map(_may_wrap, node.inputs, operands, dtypes)):
            if node.dtype != bool or np.uint64 in dtypes:
                return None  # NumPy raises if it does not fit.
            dtypes = [np.dtype(np.int64)] * len(dtypes)
        cast = [self.cast(operand, dtype) for operand, dtype in zip(operands, dtypes, strict=True)]
        numbers = [ir.literal(operand) for operand in cast]
        for before, after in zip(operands, numbers, strict=True):
            if not is_floating(before.dtype) and after is not None and after != ir.literal(before):
                return None  # A Python integer that the dtype cannot hold.
        if primitive in (multiply, scale_p) and 1 in numbers:
            return self.broadcast(self.cast(cast[1 - numbers.index(1)], node.dtype), node.shape)
        form = ir.Form(primitive.name, primitive.scalar, tuple(node.settings.items()))
        cost = measure(form, tuple(dtypes), tuple(numbers))
        return None if cost is None else self.map(form._replace(cost=cost), node.dtype, *cast)

    def is_private(self, node: Node) -> bool:
        return self._uses[node] == 1


def _may_wrap(source: Node, operand: Value, dtype: np.dtype[Any]) -> bool:
    """Whether it is a Python integer that is known only when the step runs, and might not fit the dtype."""
    is_unknown = source.weak and is_signed(source.dtype) and ir.literal(operand) is None
    return is_unknown and is_integer(dtype) and dtype != np.int64


def _composed_ops(order: list[Node]) -> dict[Node, Node]:
    """For each part of a composed op, the outermost op that it is a part of."""
    wholes: dict[Node, Node] = {}
    for node in reversed(order):
        call = node.inputs[0] if node.primitive is pick else node
        if call.expansion is not None and node not in wholes:
            newest = max(source.serial for source in call.inputs)

            def edges(part: Node, newest: int = newest) -> list[Node]:
                return [x for x in expanded_inputs(part) if x.serial > newest]

            wholes.update(dict.fromkeys(topological_order(edges(node), edges), node))
    return wholes


def _slice(build: Lowering, node: Node, x: Value, index: tuple[Any, ...]) -> Value:
    view = build.slice(x, index)
    return narrowed(build, view) if build.bands and node.inputs[0] in build.bands.spectra else view


def _transpose(build: Lowering, node: Node, x: Value, axes: tuple[int, ...]) -> Value:
    if isinstance(x, ir.Reduce) and build.is_private(node.inputs[0]):  # Compute it transposed to begin with.
        terms = x.operands[0]
        moved = build.permute(terms, (*axes, *range(len(axes), len(terms.shape))))
        return build.reduce(x.combine, moved, len(terms.shape) - len(axes), x.precise)
    return build.permute(x, axes)


def _reduction(combine: np.ufunc) -> Callable[..., Value | None]:
    def rule(build: Lowering, node: Node, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value | None:
        if x.size == 0:
            return build.constant(np.zeros(node.shape, node.dtype))
        moved = build.permute(x, [axis for axis in range(len(x.shape)) if axis not in axes] + list(axes))
        (terms,), count = unmerged(build, [moved], len(axes))
        reduced = build.reduce(combine, build.cast(terms, node.dtype), count, precise=combine is np.add)
        return build.reshape(reduced, node.shape)

    return rule


def _whole(x: Value) -> Piece:
    return Piece(x, indices.identity(x.shape, x.shape))


def _concatenate(build: Lowering, node: Node, *parts: Value, axis: int, sizes: tuple[int, ...]) -> Value:
    pieces, start = [], 0
    for part, size in zip(parts, sizes, strict=True):
        pieces.append(Piece(part, indices.range_along(node.shape, axis, start, start + size)))
        start += size
    return build.assemble(node.shape, node.dtype, pieces)


def _set_slice(build: Lowering, node: Node, x: Value, part: Value, index: tuple[Any, ...]) -> Value:
    shape, place = indices.slice_index(x.shape, index)
    if math.prod(shape) == x.size and all(step >= 0 for row in place for step in row):
        return build.reshape(build.cast(part, node.dtype), node.shape)
    return build.assemble(node.shape, node.dtype, [_whole(x), Piece(part, place)])


def _spread(build: Lowering, rows: Value, shape: tuple[int, ...]) -> Value:
    """Row numbers, repeated along the axes within a row."""
    new_axes = [None] * (len(shape) - len(rows.shape))
    padded = build.slice(build.cast(rows, np.dtype(np.int64)), (..., *new_axes))
    return build.broadcast(padded, shape)


def _take_rows(build: Lowering, node: Node, x: Value, rows: Value) -> Value:
    table = ir.unwidened(x)  # The gradient of a wide sum of rows need not be stored wide.
    taken = build.shared(ir.Gather(node.shape, table.dtype, (table, _spread(build, rows, node.shape))))
    return build.cast(taken, node.dtype)


def _scatter(accumulate: bool) -> Callable[..., Value | None]:
    def rule(build: Lowering, node: Node, x: Value, rows: Value, values: Value) -> Value | None:
        within = indices.identity(values.shape, values.shape)[len(rows.shape) :]
        place = ((0,) * (len(values.shape) + 1), *within)
        written = Piece(values, place, _spread(build, rows, values.shape), accumulate)
        source, index = ir.unviewed(x)
        if values.size >= x.size or (axes := indices.permutation(index, x.shape, source.shape)) is None:
            return build.assemble(node.shape, node.dtype, [_whole(x), written])
        # Indexing has moved an axis to the front. A few rows are better written where the array lies.
        written = written._replace(place=tuple(place[axes.index(i)] for i in range(len(axes))), axis=axes[0])
        return build.permute(build.assemble(source.shape, node.dtype, [_whole(source), written]), axes)

    return rule


def _running(build: Lowering, node: Node, x: Value, axis: int) -> Value | None:
    """A call, with the axis first, for `expand_sequential`. A product is the last running product."""
    if not x.size or node.size == 1 < x.size:  # NumPy is faster at one long product.
        return None
    axes = [axis, *(i for i in range(len(x.shape)) if i != axis)]
    rows = build.permute(build.cast(x, node.dtype), axes)
    call = build.add(ir.Call((), node.dtype, (rows,), node))
    running = build.add(ir.Result(rows.shape, node.dtype, (call,)))
    totals = build.slice(running, [slice(-node.shape[axis], None)])
    return build.permute(totals, np.argsort(axes).tolist())


def _scatter_extreme(build: Lowering, node: Node, x: Value, index: Value, values: Value, **_: Any) -> Value:
    """A call, with its index stored, for `expand_sequential`."""
    if not index.size:
        return x
    operands = x, build.map(ir.COPY, np.dtype(np.int64), index), build.cast(values, node.dtype)
    call = build.add(ir.Call((), node.dtype, operands, node))
    return build.add(ir.Result(node.shape, node.dtype, (call,)))


def _check_range(build: Lowering, node: Node, x: Value, low: int, high: int, message: str) -> Value:
    if x.dtype == np.uint64:  # As int64, the largest would pass for negative.
        low = 0
    wide = build.cast(x, np.dtype(np.int64))
    below = build.ufunc(np.less, wide, build.constant(np.array(low)))
    above = build.ufunc(np.greater_equal, wide, build.constant(np.array(high)))
    return _check(build, node, x, build.ufunc(np.bitwise_or, below, above))


def _check(build: Lowering, node: Node, x: Value, failed: Value) -> Value:
    """Only a failure returns to Python, where the op raises its own error."""
    flag = build.reduce(np.maximum, build.cast(failed, np.dtype(np.int32)), len(x.shape))
    build.calls.append(build.shared(ir.Call((), node.dtype, (x, flag), node, flag)))
    return x


_RULES: dict[Primitive, Callable[..., Value | None]] = {
    reshape_p: lambda build, node, x, shape: build.reshape(x, node.shape),
    broadcast_to_p: lambda build, node, x, shape: build.broadcast(x, node.shape),
    slice_p: _slice,
    transpose_p: _transpose,
    sum_p: _reduction(np.add),
    max_p: _reduction(np.maximum),
    min_p: _reduction(np.minimum),
    concatenate_p: _concatenate,
    set_slice_p: _set_slice,
    take_rows_p: _take_rows,
    add_rows_p: _scatter(accumulate=True),
    set_rows_p: _scatter(accumulate=False),
    check_range: _check_range,
    check_p: lambda build, node, failed, **settings: _check(build, node, failed, failed),
    max_steps_p: lambda build, node, x, limit: _check_range(build, node, x, 0, limit, ""),
    cumsum_p: _running,
    cumprod_p: _running,
    prod_p: _running,
    scatter_extreme_p: _scatter_extreme,
    argsort_p: ordering.argsort,
    top_positions_p: ordering.top_positions,
    searchsorted_p: ordering.searchsorted,
    barrier_p: lambda build, node, x: build.add(ir.Map(x.shape, x.dtype, (x,), ir.OPTIMIZATION_BARRIER)),
    squared_distances: products.squared_distances,
    matmul_p: products.matmul,
    windows_p: windows.windows,
    overlap_add_p: windows.overlap_add,
    convolution_p: convolutions.convolution,
    convolution_weight_p: convolutions.convolution_weight,
    convolution_transposed_p: convolutions.convolution_transposed,
}


def has_rule(primitive: Primitive) -> bool:
    """Whether a primitive is translated as a whole, so that a trace need not record its parts."""
    return primitive in _RULES


def must_run(node: Node) -> bool:
    """Whether a node runs even if nothing uses its result: a check, or a user's function, which may raise."""
    primitive = node.primitive
    if primitive is None or node.expansion is not None:
        return False
    if primitive.subgraphs:
        return any(must_run(inner) for subgraph in primitive.subgraphs for inner in subgraph.nodes)
    return primitive.can_fail or (_is_opaque(primitive) and not primitive.expand)


def _is_opaque(primitive: Primitive) -> bool:
    """Whether it is a user's op that only its forward function can compute."""
    does_nothing = primitive.identity and not primitive.can_fail
    return not (primitive.builtin or primitive.scalar or does_nothing)
