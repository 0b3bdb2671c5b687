"""Functions of tensors that are one node of the graph, with a gradient rule of their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, Unpack

from ..core import tree
from ..core.batching import Batch
from ..core.effects import is_switch
from ..core.graph import Array, Node, state
from ..core.internals import lent, value_of
from ..core.primitive import PrimitiveOptions, primitive
from ..core.replay import Replay
from ..core.tensor import Tensor, wrap
from ..core.writes import stop_gradient
from ..ops import asarray, ones_like
from ..ops.rng.random import keeping_draws
from .bodies import CheckpointCall
from .composite import Composite, HigherOrder, Runner
from .pullback import replay_vjp
from .subgraph import PLACE, Subgraph, Subtrace, as_tensors
from .vectorize import vmap

P = ParamSpec("P")
R = TypeVar("R")
Rule = Callable[..., Any]


@primitive(lambda g, out, x: g, elementwise=True, identity=True)
def barrier_p(x: Any) -> Any:
    """The same value, as one that the compiler cannot recognise, so that it does compute again from it."""
    return x


def _title(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


class Checkpoint(HigherOrder):
    """One call of its subgraph, which its rule runs again."""

    caption = "checkpoint"

    def inline(self, operands: Sequence[Any], run: Runner = Replay.__call__) -> tuple[Tensor, ...]:
        return tuple(run(self.subgraphs[0], *operands))


def _one_node(
    kind: type[Composite],
    traced: Subgraph,
    operands: Sequence[Tensor],
    rule: Any,
    extra: Sequence[Tensor] = (),
    **options: Unpack[PrimitiveOptions],
) -> Any:
    """The `extra` tensors are operands that only the rule reads."""
    used = len(traced.graph.inputs)
    graph = traced.graph
    # The trace has just computed the first call's results, but without its effects.
    known = [] if any(map(is_switch, graph.inputs)) else [traced.values]
    traced.values = ()

    def forward(*arrays: Any) -> Sequence[Array]:
        return known.pop() if known else graph.on_arrays(*arrays[:used])

    options["expand"] = lambda *tensors: tuple(graph(*tensors[:used]))
    composite = kind(forward, rule, **options)
    composite.can_fail = bool(graph.effects)
    if isinstance(composite, HigherOrder):
        composite.subgraphs = (graph,)
    outputs: Any = composite(*operands, *traced.found, *extra)
    known.clear()
    return traced.finish(outputs)


def checkpoint(function: Callable[P, R]) -> Callable[P, R]:
    """Trade time for memory: keep none of a function's inner values, and compute them again in backward.

    Args:
        function: A function or a module.

    Returns:
        A callable with the same arguments, results and gradients.

    Examples:
        >>> x = tg.tensor(2.0, requires_grad=True)
        >>> tg.checkpoint(lambda x: (x * x) * x)(x).backward()
        >>> x.grad.item()
        12.0
    """

    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        return _call_checkpointed(function, *args, **kwargs)

    # A function can decorate a method. A partial is copied and pickled with the module that it holds.
    if inspect.isfunction(function):
        return functools.update_wrapper(checkpointed, function, updated=())
    return functools.update_wrapper(functools.partial(_call_checkpointed, function), function, updated=())


@keeping_draws
def _call_checkpointed(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if not state.grad_enabled:
        return function(*args, **kwargs)
    # The function finds its arguments as it finds its weights, so that its writes to them are carried out.
    call = CheckpointCall(function, args, kwargs)
    traced = Subgraph("checkpoint", call, (), examples=False)
    changing = {*tree.select(call.arguments, Tensor), *traced.written}
    graph = traced.graph
    renewed = [tensor in changing for tensor in traced.found]

    def rule(g: Any, out: Any, *values: Tensor) -> Any:
        inputs = [barrier_p(x) if new else x for x, new in zip(values, renewed, strict=True)]
        return replay_vjp(graph, inputs, g)

    def batch(node: Node, size: int, *operands: Batch) -> Any:
        mapped = vmap(graph, [0 if x.mapped else None for x in operands])
        return tuple(checkpoint(mapped)(*(x.value for x in operands)))

    return call.finish(*_one_node(Checkpoint, traced, [], rule, name=_title(function), batch=batch))


def custom_gradient(
    function: Callable[..., Any], rule: Rule | Sequence[Rule | None], surrogate: bool = False
) -> Callable[..., Any]:
    """Give a function of tensors a gradient rule of its own.

    Args:
        function: Its positional arguments are the inputs, and its keyword arguments are settings.
        rule: `rule(g, out, *inputs, **settings)` gives the input's gradient from the result's, `g`. With
            several inputs it returns a tuple, with None where there is no gradient; or it is a list of
            rules. A nested input has a nested gradient.
        surrogate: Tell the gradient checker that the rule is not the true derivative, on purpose.

    Examples:
        >>> straight_through = tg.custom_gradient(tg.floor, lambda g, out, x: g, surrogate=True)
        >>> tg.grad(straight_through)(tg.tensor(1.5)).item()
        1.0
    """

    @functools.wraps(function, updated=())
    @keeping_draws
    def with_rule(*args: Any, **settings: Any) -> Any:
        # Beside a tensor, a number stays one, so as not to promote it.
        args = as_tensors(args)
        args = as_tensors(args, numbers=all(isinstance(x, float) for x in tree.select(args, Tensor)))
        operands = tree.select(args, Tensor)
        traced = Subgraph(
            "custom_gradient",
            lambda *inputs: as_tensors(function(*inputs, **settings), numbers=True),
            tree.replace(args, Tensor, [x if isinstance(x, float) else stop_gradient(x) for x in operands]),
            examples=False,
        )
        if any(node.requires_grad for node in traced.graph.outputs):
            raise ValueError(
                f"{_title(function)} uses a tensor from outside that needs a gradient, which its rule cannot "
                "give. Pass that tensor as an input."
            )
        result, count, given = traced.result, traced.count, len(operands)
        inputs = tree.replace(args, Tensor, [PLACE] * given)

        def call_rule(g: Any, out: Any, values: Sequence[Tensor]) -> list[Tensor | None]:
            handles = [x.copy() for x in (*g[:count], *out[:count], *values[:given])]
            arguments = tree.replace((result, result, *inputs), Tensor, handles)
            if callable(rule):
                parts = rule(*arguments, **settings)
            else:
                parts = [each and each(*arguments, **settings) for each in rule]
            return _for_each_tensor(_title(function), inputs, parts, alone=callable(rule))

        # The rule runs later, when a tensor that it closes over may have changed, or be another case's.
        found = traced.found
        written = set(traced.written)
        extra = []
        needs_gradient = state.grad_enabled and any(x.requires_grad for x in operands)
        if needs_gradient and isinstance(state.trace, Subtrace):
            out = [state.trace.constant(value) for value in traced.values[:count]]
            arguments = [ones_like(x) for x in out], out, operands
            probe = Subgraph("custom_gradient", call_rule, arguments, examples=False)
            written |= set(probe.written)
            extra = [x for x in probe.found if x not in set(found)]

        # A rule may run backward through what it closes over, and so needs its graph as well as its value.
        recorded = {x: x.node for x in found if state.trace is None and x.requires_grad}

        def flat_rule(g: Any, out: Any, *values: Tensor) -> Any:
            closed = dict(zip(found + extra, values[given:], strict=True))
            earlier = {x: value for x, value in closed.items() if x not in written}
            if state.trace is None:
                earlier = _changed(earlier, recorded)
            with lent(earlier):
                return call_rule(g, out, values) + [None] * len(closed)

        return _one_node(
            Composite, traced, operands, flat_rule, extra, name=_title(function), surrogate=surrogate
        )

    return with_rule


def _changed(values: dict[Tensor, Tensor], nodes: dict[Tensor, Node]) -> dict[Tensor, Tensor]:
    """For each tensor that no longer has its earlier value and node, a handle that has them."""
    changed = {}
    for x, value in values.items():
        node = nodes.get(x)
        if value_of(x) is not value_of(value) or (node is not None and node is not x.node):
            changed[x] = value if node is None else wrap(value_of(value), node)
    return changed


def _for_each_tensor(name: str, inputs: tuple[Any, ...], parts: Any, alone: bool) -> list[Tensor | None]:
    """A rule's result, flattened. A rule that stands `alone` need not put a single gradient in a tuple."""
    listed = isinstance(parts, tuple | list)
    if not listed or (alone and len(inputs) == 1 and not isinstance(inputs[0], Tensor)):
        parts = [parts]
    if len(parts) != len(inputs):
        raise ValueError(f"the rule of {name} gave {len(parts)} gradients, not {len(inputs)}")
    pairs = tree.pairs(inputs, parts, f"the gradient from the rule of {name}")
    return [part if part is None else asarray(part) for x, part in pairs if isinstance(x, Tensor)]
