"""`cond`: a choice between two functions that is one node of the graph. Its gradient is a `cond` too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core import tree
from ..core.batching import Batch
from ..core.effects import is_switch
from ..core.graph import Array, Node, state
from ..core.internals import value_of
from ..core.replay import Replay
from ..core.shapes import ArrayType, abstract
from ..core.tensor import Tensor, TensorLike
from ..core.writes import fit, stop_gradient
from ..ops import asarray, where, zeros
from ..ops.movement.indexing import take_rows_p
from ..ops.rng.random import keeping_draws
from .bodies import call_body
from .composite import HigherOrder, Runner
from .pullback import replay_vjp
from .speculation import trace_speculatively
from .subgraph import Subgraph, as_tensors, write_back
from .untaken import may_use_others, with_zero_gradients
from .vectorize import run_batched

VALUE = Tensor | int | float | complex  # What a branch may return, or a loop may carry, in its containers.


class Cond(HigherOrder):
    """Its operands are the predicate, and then the inputs of its two subgraphs, which are alike."""

    caption = "one of two branches"
    depends_on_data = True

    def __init__(self, if_true: Replay, if_false: Replay) -> None:
        branches = _Branches(if_true, if_false)
        super().__init__(branches.run, branches.rule, name="cond", shape=branches.shape, batch=branches.batch)
        self.subgraphs = (if_true, if_false)

    def inline(self, operands: Sequence[Any], run: Runner = Replay.__call__) -> tuple[Tensor, ...]:
        return tuple(run(self.subgraphs[0 if value_of(operands[0]) else 1], *operands[1:]))


class _Branches:
    def __init__(self, if_true: Replay, if_false: Replay) -> None:
        self.if_true, self.if_false = if_true, if_false

    def shape(self, *operands: Any) -> list[ArrayType]:
        return [(x.shape, x.dtype) for x in self.if_true.outputs]

    def run(self, predicate: Array, *operands: Any) -> list[Array]:
        return (self.if_true if predicate else self.if_false).on_arrays(*operands)

    def _choose(self, predicate: Tensor, function: Callable[[Replay], Any]) -> Any:
        """Apply a function to the branch that is taken."""
        chosen = bool(predicate) if state.trace is None else predicate
        return cond(chosen, lambda: function(self.if_true), lambda: function(self.if_false))

    def rule(self, g: Sequence[Tensor], out: Any, predicate: Tensor, *operands: Tensor) -> list[Any]:
        return [None, *self._choose(predicate, lambda branch: replay_vjp(branch, operands, g))]

    def batch(self, node: Node, size: int, predicate: Batch, *operands: Batch) -> tuple[Tensor, ...]:
        """If the cases choose for themselves, each branch runs provided that one of them takes it."""

        def for_all(branch: Replay) -> list[Tensor]:
            return [x.stacked(size) for x in run_batched(branch, operands, size)]

        def for_none() -> list[Tensor]:
            return [zeros((size, *x.shape), dtype=x.dtype) for x in self.if_true.outputs]

        def for_some(branch: Replay, taken: Tensor) -> list[Tensor]:
            results: list[Tensor] = cond(taken.any(), lambda: run_where(taken, branch, operands), for_none)
            return results

        if not predicate.mapped:
            return tuple(self._choose(predicate.value, for_all))
        if not size:
            return tuple(for_none())
        taken = predicate.value
        sides = for_some(self.if_true, taken), for_some(self.if_false, ~taken)
        return tuple(map(partial(by_case, taken), *sides))


def by_case(taken: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`x` for the cases that are taken, and `y` for the others."""
    return where(Batch(taken, True).padded(x.ndim - 1), x, y)


def run_where(taken: Tensor, graph: Replay, operands: Sequence[Batch]) -> list[Tensor]:
    """Run a graph for a batch, of which at least one case is taken.

    The others repeat the work of the first that is, without its effects. So they can neither fail nor give
    a NaN, which a gradient of zero would not stop.
    """
    first = taken.argmax()

    def masked(node: Node, x: Batch) -> Batch:
        if is_switch(node):
            return Batch(taken & x.value, True)
        if not x.mapped:
            return x
        return Batch(by_case(taken, x.value, take_rows_p(stop_gradient(x.value), first)), True)

    results = run_batched(graph, list(map(masked, graph.inputs, operands)), len(taken))
    return [x.stacked(len(taken)) for x in results]


def as_predicate(value: Any, role: str) -> Tensor:
    """One boolean. As in an `if`, a number is true unless it is 0."""
    if value is None or callable(value):
        raise TypeError(f"{role} must be a boolean, such as `x > 0`, not {type(value).__name__}")
    predicate = asarray(value)
    if predicate.size != 1:
        raise ValueError(
            f"{role} must be one boolean, but it has shape {predicate.shape}. Reduce it with .any() or "
            ".all(), choose each element with tg.where, or map over the cases with tg.vmap."
        )
    if predicate.ndim or predicate.dtype != np.bool_ or is_number(predicate):
        return predicate.astype(np.bool_).reshape(())
    return predicate


def is_number(value: Any) -> bool:
    """Whether it is a Python number, or stands for one in a trace."""
    return isinstance(value, int | float | complex) or (isinstance(value, Tensor) and value.node.weak)


@keeping_draws
def cond(
    predicate: TensorLike, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if predicate else if_false(*operands)`, in a form that can be compiled and mapped.

    Only the function that is taken runs. It alone can fail, draw random numbers or write to tensors, as an
    optimiser's step does. Under `jit`, `vmap` and the like, both are traced first.

    Args:
        predicate: One boolean.
        if_true: Its result may be nested, or None.
        if_false: Its result must have the same structure, shapes and dtypes. A Python number takes the shape
            and dtype of the tensor that the other function returns in its place.
        *operands: The arguments of either function, which may also use tensors from outside.

    Examples:
        >>> safe_log = tg.jit(lambda x: tg.cond(x > 0, tg.log, lambda x: -1.0, x))
        >>> safe_log(tg.tensor(1.0)).item(), safe_log(tg.tensor(0.0)).item()
        (0.0, -1.0)
    """
    for function in (if_true, if_false):
        if not callable(function):
            raise TypeError(
                f"cond takes two functions, not a {type(function).__name__}. "
                "Write `lambda: value`, or choose between values with tg.where."
            )
    if type(predicate) is bool:
        return if_true(*operands) if predicate else if_false(*operands)
    chosen = as_predicate(predicate, "cond's predicate")
    operands = as_tensors(operands)
    results = _Results()

    def arguments() -> Any:
        return tree.copied(operands)  # The containers are each function's own.

    def branch(function: Callable[..., Any]) -> list[Tensor]:
        return results.flattened(as_tensors(call_body("cond", function, *arguments())))

    if state.innermost is None:
        taken, other = (if_true, if_false) if chosen else (if_false, if_true)
        result = as_tensors(taken(*arguments()))
        leaves: list[Any] = tree.select(result, VALUE)
        if any(map(is_number, leaves)) or may_use_others(other, operands, leaves):
            results.flattened(result)
            (untaken,) = trace_speculatively("cond", [partial(branch, other)])
            results.settle()
            leaves = with_zero_gradients(results.flattened(result), untaken.found)
        return tree.replace(result, VALUE, [x.copy() for x in leaves])

    functions = [partial(branch, if_true), partial(branch, if_false)]
    traced = trace_speculatively("cond", functions)
    if results.settle():
        traced = trace_speculatively("cond", functions)
    return tree.replace(results.structure, VALUE, _run(chosen, traced))


class _Results:
    """Holds the results of the branches to one structure, and gives the numbers among them a type."""

    def __init__(self) -> None:
        self.structure: Any = None
        self._seen: list[list[Any]] = []  # For each call in turn: its numbers, and the nodes of its tensors.
        self._types: list[Array] = []

    def flattened(self, result: Any) -> list[Tensor]:
        """A function may be traced several times, so the structure is that of the first call."""
        if not self._seen:
            self.structure = result
        pairs = tree.pairs(self.structure, result, "the result of one function")
        tree.pairs(result, self.structure, "the result of the other function")
        if len(pairs) != len(tree.leaves(result)):
            raise ValueError("cond's functions must return the same structure, but only one returns None")
        leaves = []
        for first, leaf in pairs:
            if isinstance(first, VALUE) and isinstance(leaf, VALUE):
                leaves.append(leaf)
            elif not (isinstance(leaf, str | None) and type(first) is type(leaf) and first == leaf):
                raise TypeError(
                    f"cond's functions return a {type(first).__name__} and a {type(leaf).__name__} in one "
                    "place. Return tensors, numbers or None, in the same lists, tuples and dicts."
                )
        self._seen.append([_as_seen(x) for x in leaves])
        if self._types:
            return [
                fit(asarray(x), to.shape, to.dtype).copy() for x, to in zip(leaves, self._types, strict=True)
            ]
        return [x for x in leaves if isinstance(x, Tensor)]

    def settle(self) -> bool:
        """Find the type of each result. It returns whether there are numbers, which have yet to take it."""
        for seen in zip(*self._seen, strict=True):
            nodes = [x for x in seen if isinstance(x, Node)]
            types = list(dict.fromkeys(f"{x.dtype}{list(x.shape)}" for x in nodes))
            if len(types) > 1:
                raise ValueError(
                    f"cond's functions return {types[0]} and {types[1]} in one place; "
                    "give both results the same shape and dtype"
                )
            shape, dtype = (nodes[0].shape, nodes[0].dtype) if nodes else ((), np.result_type(*seen))
            self._types.append(abstract(shape, dtype))
        return not all(isinstance(x, Node) for seen in self._seen for x in seen)


def _as_seen(leaf: Any) -> Any:
    if not isinstance(leaf, Tensor):
        return leaf
    return leaf.dtype.type(0).item() if is_number(leaf) else leaf.node


def _run(predicate: Tensor, traced: Sequence[Subgraph]) -> list[Tensor]:
    """Apply the branches as one op. Each passes on unchanged what only the other one writes."""
    found = {x: node for branch in traced for x, node in zip(branch.found, branch.graph.inputs, strict=True)}
    written = list(dict.fromkeys(x for branch in traced for x in branch.written))
    count = traced[0].count
    graphs = []
    for branch in traced:
        graph = branch.graph
        inputs = {x: _unused_input(node) for x, node in found.items()}
        inputs |= zip(branch.found, graph.inputs, strict=True)
        latest = inputs | dict(zip(branch.written, graph.outputs[count:], strict=True))
        outputs = [*graph.outputs[:count], *(latest[x] for x in written)]
        graphs.append(Replay(list(inputs.values()), outputs or [Node(np.array(False))], graph.effects))
    results: Any = Cond(*graphs)(predicate, *found)
    for tensor, value in zip(written, results[count:], strict=False):
        write_back(tensor, value, any(branch.keeps_graph.get(tensor) for branch in traced))
    return list(results[:count])


def _unused_input(like: Node) -> Node:
    node = Node(abstract(like.shape, like.dtype), like.requires_grad)
    node.weak = like.weak
    return node
