"""`vmap`: a function of one case becomes a function of many, by giving each of its ops a batch axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import tree
from ..core.batching import Batch
from ..core.derivatives import derivatives_in, next_serial, tag
from ..core.effects import is_switch, switched_off
from ..core.graph import Node, topological_order
from ..core.internals import stored_node, value_of
from ..core.replay import Replay, call_again, constant_tensor
from ..core.shapes import is_abstract
from ..core.tensor import Tensor, wrap
from ..ops import asarray, moveaxis
from ..ops.rng import random
from .bodies import call_body
from .composite import Composite, HigherOrder
from .pullback import Pullback, for_caller
from .subgraph import Subgraph, as_tensors, first_of, unwatched


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Turn a function of one case into a function of many, with one batched op for each of its ops.

    Each case draws its own random numbers, as in a Python loop.

    Args:
        function: Its positional arguments are mapped. All cases share its keyword arguments.
        in_axes: The axis to map over, or a tuple with an entry for each argument: an axis, None for an
            argument that all cases share, or a structure of those.
        out_axes: Where the mapped axis goes in the result, or a structure of such axes.

    Examples:
        >>> rows, vector = tg.tensor([[1.0, 2.0], [3.0, 4.0]]), tg.tensor([1.0, 10.0])
        >>> tg.vmap(tg.dot, in_axes=(0, None))(rows, vector).tolist()
        [21.0, 43.0]
    """

    @functools.wraps(function, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
        pairs = tree.pairs(args, axes, "in_axes", spread=True)
        batches = [_cases_first(x, axis) for x, axis in pairs if axis is not None and x is not None]
        sizes = {len(batch) for batch in batches}
        if len(sizes) != 1:
            raise ValueError(
                f"vmap needs axes of one size to map over, but they have sizes {[len(x) for x in batches]}"
            )

        def of_cases(*cases: Tensor) -> Any:
            supply = iter(cases)
            values = [x if axis is None or x is None else next(supply) for x, axis in pairs]
            result = call_body("vmap", function, *tree.replace(args, object, values), **kwargs)
            return as_tensors(result, numbers=True)

        result = _map(of_cases, batches, sizes.pop(), out_axes)
        if any(x.requires_grad for x in tree.select(result, Tensor)):
            return result
        return for_caller(result, (args, kwargs))

    return mapped


def _cases_first(value: Any, axis: int) -> Tensor:
    tensor = asarray(value)
    if not -tensor.ndim <= axis < tensor.ndim:
        raise ValueError(
            f"vmap cannot map over axis {axis} of an argument of shape {tensor.shape}. Put None in in_axes "
            "for an argument that all cases share. A list is a structure: make a tensor of it to map over it."
        )
    return moveaxis(tensor, axis, 0)


def _placed(output: Batch, axis: int | None, size: int) -> Tensor:
    if axis is not None:
        return moveaxis(output.stacked(size), 0, axis) if axis else output.stacked(size)
    if output.mapped:
        raise ValueError("out_axes is None for a result that differs from case to case; give it an axis")
    return asarray(output.value)


@random.keeping_draws
def _map(function: Callable[..., Any], batches: list[Tensor], size: int, out_axes: Any) -> Any:
    traced = Subgraph("vmap", function, [first_of(x) for x in batches], examples=True)
    operands = [Batch(x, True) for x in batches] + [Batch(x, False) for x in traced.found]
    starts: dict[Tensor, Tensor] = {}  # Each case starts where the one before it would have left a generator.
    for i, counter in enumerate(traced.written, traced.count):
        if isinstance(counter, random.Counter):
            after = traced.values[i]
            is_unknown = is_abstract(after) or _depends_on_data(topological_order([traced.graph.outputs[i]]))
            step = random.LONG_STRIDE if is_unknown else np.subtract(after, value_of(counter))
            starts[counter] = counter + np.arange(size + 1, dtype=np.uint64) * step
            operands = [Batch(starts[counter][:-1], True) if x.value is counter else x for x in operands]
    outputs = run_batched(traced.graph, operands, size)

    written = []
    for tensor, output in zip(traced.written, outputs[traced.count :], strict=True):
        if output.mapped and tensor not in starts:
            raise RuntimeError(
                "under vmap, each case would write its own value to one tensor from outside. "
                "Return the value instead; for batch norm, call eval() or use another norm."
            )
        written.append(starts[tensor][-1] if output.mapped else output.value)
    places = tree.pairs(traced.result, out_axes, "out_axes", spread=True)
    axes = [axis for x, axis in places if isinstance(x, Tensor)]
    return traced.finish([_placed(x, axis, size) for x, axis in zip(outputs, axes, strict=False)] + written)


def _depends_on_data(nodes: Sequence[Node]) -> bool:
    """Whether there is a branch among them, or a loop of unknown length, at any depth."""
    ops = [node.primitive for node in nodes if isinstance(node.primitive, HigherOrder)]
    return any(op.depends_on_data or any(_depends_on_data(x.nodes) for x in op.subgraphs) for op in ops)


def run_batched(graph: Replay, operands: Sequence[Batch], size: int) -> list[Batch]:
    """Replay a graph on `size` cases at once, by the batching rule of each op."""
    derivatives = derivatives_in(graph.nodes)

    def call(node: Node, inputs: list[Batch]) -> Any:
        flags = [x.mapped for x in inputs]

        def batched(*values: Any, **settings: Any) -> Any:
            assert node.primitive is not None
            rule = node.primitive.batch or _general_rule
            result = rule(node, size, *map(Batch, values, flags), **settings)
            if not (node.primitive.builtin or node.several):
                _check_batched(node, size, result)
            return result

        start = next_serial() if node in derivatives else 0
        result = call_again(node, [x.value for x in inputs], batched if any(flags) else None)
        if start:
            made = [stored_node(x) for x in tree.select(result, Tensor)]
            tag(filter(None, made), derivatives[node], start)
        return tree.map_leaves(lambda x: Batch(x, any(flags)), result)

    run = functools.partial(graph.run, operands, lambda node: Batch(constant_tensor(node), False), call)
    return unwatched([*graph.outputs, *graph.effects], run)


def _check_batched(node: Node, size: int, result: Any) -> None:
    """A wrong shape from a user's batching rule could broadcast, and so go unnoticed."""
    assert node.primitive is not None
    expected = (size, *node.shape)
    if not isinstance(result, Tensor) or result.shape != expected:
        got = f"shape {result.shape}" if isinstance(result, Tensor) else f"a {type(result).__name__}"
        raise ValueError(
            f"the batching rule of {node.primitive.name} gave {got}. "
            f"It must give a tensor of shape {expected}, with the cases along the first axis."
        )


def _general_rule(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    """A new primitive that maps the old one's parts, or else loops over the cases, and maps its rule."""
    primitive, flags = node.primitive, [x.mapped for x in operands]
    assert primitive is not None
    axes = tuple(0 if flag else None for flag in flags)

    def as_tuple(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *values: tuple(tree.leaves(function(*values, **settings)))

    def loop(*arrays: Any) -> Any:
        cases = [
            [x[i, ...] if flag else x for x, flag in zip(arrays, flags, strict=True)] for i in range(size)
        ]
        results = [tree.leaves(primitive.evaluate(case, settings)) for case in cases]
        return tuple(np.stack(parts) for parts in zip(*results, strict=True))

    expand = vmap(as_tuple(primitive.expand), axes) if primitive.expand else None
    tracked = [i for i, source in enumerate(node.inputs) if source.requires_grad]

    def forward(*arrays: Any) -> Any:
        if expand is None:
            return loop(*arrays)
        return [value_of(x) for x in expand(*(wrap(x) if isinstance(x, np.ndarray) else x for x in arrays))]

    def one_rule(g: Any, *values: Any) -> Any:
        def of_tracked(*variables: Tensor) -> Any:
            given = dict(zip(tracked, variables, strict=True))
            given |= {i: switched_off() for i, source in enumerate(node.inputs) if is_switch(source)}
            return as_tuple(primitive)(*(given.get(i, value) for i, value in enumerate(values)))

        return Pullback(of_tracked, [values[i] for i in tracked])(g)

    def rule(g: Any, out: Any, *values: Any) -> Any:
        parts = dict(zip(tracked, vmap(one_rule, (0, *axes))(g, *values), strict=True))
        for i in tracked:
            if not flags[i]:  # An operand that all cases share gets the sum of their gradients.
                parts[i] = parts[i].sum(axis=0)
        return [parts.get(i) for i in range(len(flags))]

    mapped = Composite(
        forward,
        rule,
        name=primitive.name,
        expand=expand or False,
        surrogate=primitive.surrogate,
        random=primitive.random,
    )
    mapped.can_fail = primitive.can_fail  # If it has an expansion, the parts that can fail are kept.
    mapped.builtin = primitive.builtin  # A user's function must still be called on every step.
    results: Any = mapped(*(x.value for x in operands))
    return results if node.several else results[0]
