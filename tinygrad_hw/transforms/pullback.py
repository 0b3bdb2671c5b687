"""One call of a function, kept so that gradients can be carried back through it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..core import tree
from ..core.autodiff import gradients_between, lost_graph
from ..core.derivatives import Derivative, next_serial, order_after, tag
from ..core.dtypes import is_inexact
from ..core.effects import is_switch, switched_off
from ..core.graph import Node, enable_grad, state, switched, topological_order
from ..core.internals import value_of
from ..core.marks import mark
from ..core.replay import Replay, call_again, constant_tensor
from ..core.tensor import Tensor, wrap
from ..core.writes import stop_gradient
from ..ops import asarray
from .subgraph import unwatched


class Pullback:
    """Calling it with gradients for `result` (None for zeros) gives a tuple of the arguments' gradients.

    The arguments get fresh nodes, so nested derivatives cannot confuse their variables. Results need a
    gradient only if they depend on something that needed one already.
    """

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], has_aux: bool = False) -> None:
        recording, start = state.grad_enabled, next_serial()
        with enable_grad(), switched("transforms", state.transforms + 1):
            variables = map_given(lambda x: _variable(x, recording), tuple(arguments))
            self._inputs = map_given(lambda x: x.node, variables)
            result = function(*map_given(Tensor.copy, variables))
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(
                "with has_aux=True, the function must return a pair: its result, and anything else"
            )
        result, aux = result if has_aux else (result, None)
        result = map_given(asarray, result)
        self._outputs = map_given(lambda x: x.node, result)

        def depends_on_outside(tensors: list[Tensor]) -> bool:
            def edges(node: Node) -> list[Node]:
                return [x for x in node.inputs if x.requires_grad and node.serial > start and not node.owner]

            reached = topological_order([x.node for x in tensors if x.requires_grad], edges)
            is_outside = (x.serial < start or x.owner or x.primitive is lost_graph for x in reached)
            return recording and any(is_outside)

        def outside_view(values: Any) -> Any:
            """A handle of its own for each tensor, which is tracked only if that matters outside."""
            convert = Tensor.copy if depends_on_outside(tree.select(values, Tensor)) else stop_gradient
            return tree.map_leaves(lambda x: convert(x) if isinstance(x, Tensor) else x, values)

        self.result, self.aux = outside_view(result), outside_view(aux)
        self.tracked = any(x.requires_grad for x in tree.select(self.result, Tensor))

    def __call__(self, gradients: Any, last: bool = False) -> tuple[Any, ...]:
        """The `last` call frees the graph as it goes."""
        seeds = [
            (node, asarray(gradient))
            for node, gradient in tree.pairs(self._outputs, gradients)
            if node is not None and gradient is not None and is_inexact(node.dtype)
        ]
        create_graph = state.grad_enabled and (self.tracked or any(seed.requires_grad for _, seed in seeds))
        inputs, retain_graph = tree.select(self._inputs, Node), self.tracked or not last
        backward = partial(gradients_between, seeds, inputs, create_graph, retain_graph)
        found: tuple[Any, ...] = tree.replace(self._inputs, Node, unwatched(dict(seeds), backward))
        return found

    def tag(self, results: Sequence[Tensor], start: int) -> None:
        """Count all that has led to these results since `start` as one derivative of the call."""
        outputs, inputs = tree.select(self._outputs, Node), tree.select(self._inputs, Node)
        order = order_after(topological_order(outputs, lambda node: () if node in inputs else node.inputs))
        derivative = Derivative(order, [x.serial for x in outputs], [x.serial for x in inputs])
        tag([x.node for x in results], derivative, start)


def map_given(function: Callable[[Any], Any], values: Any) -> Any:
    """Map the leaves of a structure, except None."""
    return tree.map_leaves(lambda x: x if x is None else function(x), values)


def _variable(value: Any, recording: bool) -> Tensor:
    if callable(value):
        raise TypeError(
            f"cannot differentiate by a {type(value).__name__}. For a module's weights, pass "
            "dict(module.named_parameters()), and run it with tg.functional_call."
        )
    tensor = asarray(value)
    if not is_inexact(tensor.dtype):
        raise TypeError(
            f"cannot differentiate by a value of {tensor.dtype}; write 1.0 for 1, or leave it out of "
            "argnums. For a module, pass dict(module.named_parameters()), which has no counters."
        )
    if recording and tensor.requires_grad:
        return tensor.copy()
    node = Node(value_of(tensor)) if state.trace is None else stop_gradient(tensor).node
    node.requires_grad = True
    return wrap(value_of(tensor), node)


def for_caller(result: Any, arguments: Any) -> Any:
    """Given no tensors, the outermost transform returns none: SciPy and the like need ndarrays."""
    trace = state.trace
    if state.transforms or not set(tree.select(arguments, Tensor)) <= (trace.arrays if trace else set()):
        return result
    tensors = tree.select(result, Tensor)
    if trace is None:
        arrays = [mark(x.numpy()[()]) if x.requires_grad else x.numpy()[()] for x in tensors]
        return tree.replace(result, Tensor, arrays)
    stand_ins = [lost_graph(x) if x.requires_grad else x for x in tensors]
    trace.results_as_arrays.update(stand_ins)  # They become ndarrays if the traced function returns them.
    return tree.replace(result, Tensor, stand_ins)


def _switched_off(graph: Replay, operands: Sequence[Tensor]) -> list[Tensor]:
    return [switched_off() if is_switch(node) else x for node, x in zip(graph.inputs, operands, strict=True)]


def replay_without_effects(graph: Replay, operands: Sequence[Tensor]) -> list[Tensor]:
    """Run a graph again, without its effects."""
    return graph.without_effects()(*_switched_off(graph, operands))


def replay_vjp(
    graph: Replay, operands: Sequence[Tensor], gradients: Sequence[Any], call: Callable[..., Any] = call_again
) -> list[Tensor | None]:
    """Run a graph again, and carry gradients back to the inputs that were tracked in its trace."""
    tracked = [node.requires_grad for node in graph.inputs]
    operands = _switched_off(graph, operands)
    graph = graph.without_effects()

    def run(*variables: Tensor) -> list[Tensor]:
        supply = iter(variables)
        given = [next(supply) if is_tracked else x for x, is_tracked in zip(operands, tracked, strict=True)]
        for node, x in zip(graph.inputs, given, strict=True):
            if node.hooks is not None:  # The function has hooked a leaf that it was given.
                node.hooks.follow(x)
        return graph.run(given, constant_tensor, call)

    found = iter(Pullback(run, list(itertools.compress(operands, tracked)))(list(gradients), last=True))
    return [next(found) if is_tracked else None for is_tracked in tracked]
