"""Functions of tensors that are one node of the graph, with a gradient rule of their own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import tree
from ..graph import Array, state
from ..ops import asarray
from ..primitive import primitive
from ..tensor import Tensor
from ..writes import stop_gradient
from .pullback import pull_through
from .subgraph import Composite, Subgraph, as_tensors
from .vectorize import vmap


@primitive(lambda g, out, x: g, elementwise=True)
def _barrier(x: Any) -> Any:
    """The same value, as one that the compiler cannot recognise, so that it does compute again from it."""
    return x


def _title(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _one_node(traced: Subgraph, name: str, operands: Sequence[Tensor], rule: Any, **options: Any) -> Any:
    known, graph = [traced.values], traced.graph  # The trace has just computed the first call's results.
    traced.values = ()

    def forward(*arrays: Any) -> Sequence[Array]:
        return known.pop() if known else graph.on_arrays(*arrays)

    outputs: Any = Composite(name, forward, rule, expand=lambda *xs: tuple(graph(*xs)), **options)(
        *operands, *traced.found
    )
    known.clear()
    return traced.finish(outputs)


def checkpoint(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, which keeps none of its inner values for backward but computes them again then."""

    @functools.wraps(function, updated=())
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        if not state.grad_enabled:
            return function(*args, **kwargs)
        arguments = as_tensors((args, kwargs))
        traced = Subgraph(
            "checkpoint", lambda args, kwargs: function(*args, **kwargs), arguments, examples=False
        )
        operands, graph, written = tree.select(arguments, Tensor), traced.graph, set(traced.written)
        renewed = [True] * len(operands) + [tensor in written for tensor in traced.found]

        def rule(g: Any, out: Any, *values: Tensor) -> Any:
            return pull_through(
                graph, [_barrier(x) if new else x for x, new in zip(values, renewed, strict=True)], g
            )

        def batched(flags: list[bool], *values: Tensor) -> Any:
            return checkpoint(vmap(graph, [0 if flag else None for flag in flags]))(*values)

        return _one_node(traced, _title(function), operands, rule, batched=batched)

    return checkpointed


def custom_gradient(
    function: Callable[..., Any], rule: Callable[..., Any], surrogate: bool = False
) -> Callable[..., Any]:
    """Give a function of tensors the gradient `rule(g, out, *inputs, **settings)`.

    With several inputs, the rule returns a tuple, with None where there is no gradient; or it is a list of
    rules. `surrogate` says that it is not the true derivative, on purpose.
    """

    @functools.wraps(function, updated=())
    def with_rule(*args: Any, **settings: Any) -> Any:
        operands = [asarray(x) for x in args]
        traced = Subgraph(
            "custom_gradient",
            functools.partial(function, **settings),
            [stop_gradient(x) for x in operands],
            examples=False,
        )
        if any(node.requires_grad for node in traced.graph.outputs):
            raise ValueError(
                f"{_title(function)} uses a tensor from outside that needs a gradient, which its rule cannot "
                "give. Pass that tensor as an input."
            )
        result, count = traced.result, traced.count

        def flat_rule(g: Any, out: Any, *values: Tensor) -> Any:
            arguments = [tree.replace(result, Tensor, [x.copy() for x in part[:count]]) for part in (g, out)]
            arguments += [x.copy() for x in values[: len(args)]]
            parts = (
                rule(*arguments, **settings)
                if callable(rule)
                else [x and x(*arguments, **settings) for x in rule]
            )
            parts = parts if isinstance(parts, tuple | list) else [parts]
            return [x if x is None else asarray(x) for x in parts] + [None] * (len(values) - len(args))

        return _one_node(traced, _title(function), operands, flat_rule, surrogate=surrogate)

    return with_rule
