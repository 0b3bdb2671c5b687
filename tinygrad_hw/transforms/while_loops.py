"""`while_loop`: a loop whose length depends on the data, and that is one node of the graph."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..core import tree
from ..core.batching import Batch
from ..core.effects import assertion
from ..core.graph import Array, Node, state
from ..core.internals import value_of
from ..core.live import as_number
from ..core.replay import Replay
from ..core.shapes import ArrayType
from ..core.tensor import Tensor
from ..core.writes import fit
from ..ops import asarray, zeros_like
from ..ops.rng.random import keeping_draws
from .bodies import call_body
from .branches import VALUE, as_predicate, by_case, cond, is_number, run_where
from .composite import HigherOrder, Runner
from .loops import refuse_lost_gradient, scan
from .pullback import replay_vjp, replay_without_effects
from .speculation import trace_speculatively
from .stepper import Stepper
from .subgraph import Subgraph, as_tensors, example
from .untaken import may_use_others, with_zero_gradients


def _within_limit(steps: Array, *, limit: int) -> Array:
    if np.any(steps >= limit):
        raise RuntimeError(
            f"while_loop's condition still holds after max_steps={limit} iterations. "
            "Raise max_steps, or have the condition count the iterations if the loop may stop there."
        )
    return steps


max_steps_p = assertion("max_steps", _within_limit)  # Of the number of iterations so far.


class While(HigherOrder):
    """Its body maps the carry and the shared values to the next carry.

    The carry starts with a flag, which says whether to go on, and the number of iterations so far.
    """

    caption = "loop while a condition holds"
    depends_on_data = True

    def __init__(self, body: Replay, max_steps: int | None) -> None:
        loop = _Iteration(body, max_steps)
        super().__init__(loop.run, loop.rule, name="while_loop", shape=loop.shape, batch=loop.batch)
        self.subgraphs = (body,)

    def inline(self, operands: Sequence[Any], run: Runner = Replay.__call__) -> tuple[Tensor, ...]:
        (body,) = self.subgraphs
        carry, shared = _split(body, operands)
        while value_of(carry[0]):
            carry = run(body, *carry, *shared)
        return tuple(carry)


def _split(body: Replay, operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The carry, and the shared values."""
    return list(operands[: len(body.outputs)]), list(operands[len(body.outputs) :])


class _Iteration:
    def __init__(self, body: Replay, max_steps: int | None) -> None:
        self.body, self.max_steps = body, max_steps

    def shape(self, *operands: Any) -> list[ArrayType]:
        return [(x.shape, x.dtype) for x in self.body.outputs]

    @np.errstate(all="ignore")
    def run(self, *operands: Any) -> list[Array]:
        carry, shared = _split(self.body, operands)
        if carry[0]:  # A stepper starts by computing what the shared values decide.
            step = Stepper(self.body, shared)
            while carry[0]:
                carry = step(*carry)
        return carry

    def rule(self, g: Sequence[Tensor], out: Sequence[Tensor], *operands: Tensor) -> list[Tensor | None]:
        """Two scans, which skip the iterations past the end: one records each carry, and one goes back."""
        if self.max_steps is None:
            raise ValueError(
                "the gradient of a while_loop needs max_steps, to set aside memory for each iteration. "
                "Pass max_steps, or run the loop under tg.no_grad()."
            )
        first, shared = _split(self.body, operands)

        def advance(carry: list[Tensor], _: None) -> Any:
            return cond(
                carry[0], lambda: replay_without_effects(self.body, [*carry, *shared]), lambda: carry
            ), carry

        def go_back(totals: Any, carry: list[Tensor]) -> Any:
            def step(g_carry: list[Any], g_shared: list[Any]) -> Any:
                g_carry, parts = _split(self.body, replay_vjp(self.body, [*carry, *shared], g_carry))
                sums = [x if x is None else x + part for x, part in zip(g_shared, parts, strict=True)]
                return g_carry, sums

            return cond(carry[0], step, lambda *same: same, *totals), None

        length = int(out[1]) if state.trace is None else self.max_steps
        _, history = scan(advance, first, length=length)
        carry_nodes, shared_nodes = _split(self.body, self.body.inputs)
        g_carry = [g[i] if node.requires_grad else None for i, node in enumerate(carry_nodes)]
        g_shared = [zeros_like(node) if node.requires_grad else None for node in shared_nodes]
        (g_carry, g_shared), _ = scan(go_back, (g_carry, g_shared), history, reverse=True)
        return [*g_carry, *g_shared]

    def batch(self, node: Node, size: int, *operands: Batch) -> tuple[Tensor, ...]:
        """The loop goes on while any case does. A case that has finished keeps its carry."""
        first, shared = _split(self.body, operands)

        def step(carry: list[Tensor]) -> list[Tensor]:
            new = run_where(carry[0], self.body, [Batch(x, True) for x in carry] + shared)
            return [by_case(carry[0], x, old) for x, old in zip(new, carry, strict=True)]

        stacked = [x.stacked(size) for x in first]
        if not size:
            return tuple(stacked)
        return tuple(while_loop(lambda carry: carry[0].any(), step, stacked, self.max_steps))


@keeping_draws
def while_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], carry: Any, max_steps: int | None = None
) -> Any:
    """`while condition(carry): carry = body(carry)`, in a form that can be compiled and mapped.

    Args:
        condition: It gives one boolean.
        body: It gives the next carry, with the same structure, shapes and dtypes.
        carry: The first carry, which may be nested. A Python number takes the shape and dtype that the body
            gives it.
        max_steps: The most iterations that the loop may need. A compiled or mapped gradient sets aside
            memory for so many carries, and cannot be taken without it.

    Returns:
        The last carry.

    Raises:
        RuntimeError: The condition still holds after `max_steps` iterations.

    Examples:
        >>> def halve(carry):
        ...     x, count = carry
        ...     return x / 2, count + 1
        >>> x, count = tg.while_loop(lambda carry: carry[0] > 1, halve, (tg.tensor(10.0), 0))
        >>> x.item(), count.item()
        (0.625, 4)
    """
    if max_steps is not None and (max_steps := operator.index(max_steps)) < 0:
        raise ValueError(f"max_steps must be at least 0, not {max_steps}")
    carry = as_tensors(carry)

    def structured(leaves: Sequence[Any]) -> Any:
        return tree.replace(carry, VALUE, leaves)

    def call(function: Callable[[Any], Any], leaves: Sequence[Any]) -> Any:
        if state.innermost is None:
            return function(structured(leaves))
        return call_body("while_loop", function, structured(leaves))

    def goes_on(leaves: Sequence[Tensor]) -> Tensor:
        holds = call(condition, [x.copy() for x in leaves])
        return as_predicate(holds, "the result of while_loop's condition")

    def advance(leaves: Sequence[Any]) -> list[Any]:
        return _new_leaves(carry, call(body, leaves))

    def step(flag: Tensor, steps: Tensor, *leaves: Tensor) -> list[Tensor]:
        if max_steps is not None:
            steps = max_steps_p(steps, limit=max_steps)
        with _no_backward_to(leaves):
            new = advance([x.copy() for x in leaves])
        # The numbers have become tensors, and may promote a dtype that they would have left alone.
        new = [_like(*pair, casts=has_numbers) for pair in zip(leaves, new, strict=True)]
        return [goes_on(new), steps + 1, *new]

    first: list[Any] = tree.select(carry, VALUE)
    if state.innermost is None:
        return structured(_iterate(goes_on, advance, first, max_steps, body))
    if has_numbers := any(map(is_number, first)):
        first = _typed(first, advance)
    first = [_first_flag(goes_on, first), asarray(0), *first]
    is_tracked = any(x.requires_grad for x in first)
    (traced,) = trace_speculatively("while_loop", [step], _examples(first, is_tracked))
    if not is_tracked and any(node.requires_grad for node in traced.graph.outputs[: len(first)]):
        (traced,) = trace_speculatively("while_loop", [step], _examples(first, tracked=True))
    return structured(_run(traced, first, max_steps)[2:])


def _iterate(
    goes_on: Callable[[Sequence[Tensor]], Tensor],
    advance: Callable[[Sequence[Any]], list[Any]],
    first: list[Any],
    max_steps: int | None,
    body: Callable[[Any], Any],
) -> list[Tensor]:
    """The loop in plain Python. The body is traced only to learn what running it does not show."""
    has_numbers = any(map(is_number, first))
    # An int is usually a counter, which stays one.
    is_typed = any(isinstance(x, float | complex) for x in first)
    leaves = [asarray(x).copy() for x in (_typed(first, advance) if is_typed else first)]
    steps = 0
    while goes_on(leaves):
        if max_steps is not None:
            _within_limit(np.array(steps), limit=max_steps)
        new = advance([x.copy() for x in leaves])
        if not (is_typed or steps or all(map(_keeps_type, first, new))):
            leaves = _typed(first, advance)
        leaves = [_like(*pair, casts=has_numbers).copy() for pair in zip(leaves, new, strict=True)]
        steps += 1
    if steps or not may_use_others(body, leaves, leaves):
        return leaves
    (traced,) = trace_speculatively("while_loop", [lambda *xs: advance(xs)], _examples(leaves, tracked=False))
    return with_zero_gradients(leaves, traced.found)


def _keeps_type(old: Any, new: Any) -> bool:
    """Whether a number of the first carry has come back from the body as the like of itself."""
    before, after = asarray(old), asarray(new)
    return not is_number(old) or (before.shape, before.dtype) == (after.shape, after.dtype)


def _first_flag(goes_on: Callable[[Sequence[Tensor]], Tensor], first: list[Tensor]) -> Tensor:
    """The condition is traced here too, so that it is held to the same rules before each iteration."""
    traced = Subgraph("while_loop", goes_on, (first,), examples=True)
    flag: Tensor = traced.finish(traced.graph(*first, *traced.found))
    return flag


def _examples(tensors: Sequence[Tensor], tracked: bool) -> tuple[Tensor, ...]:
    return tuple(example(value_of(x), tracked) for x in tensors)


def _new_leaves(old: Any, new: Any) -> list[Any]:
    """The tensors and numbers of the body's result, in the order of the first carry's."""
    pairs = tree.pairs(old, as_tensors(new), "the new carry")
    for before, after in pairs:
        are_values = all(isinstance(x, VALUE) for x in (before, after))
        if not (are_values or before is after is None):
            raise TypeError(
                "while_loop's carry must keep its structure, and hold only tensors, numbers or None; "
                f"a {type(before).__name__} goes in, and a {type(after).__name__} comes out"
            )
    return [after for _, after in pairs if after is not None]


def _typed(leaves: list[Any], advance: Callable[[Sequence[Any]], list[Any]]) -> list[Tensor]:
    """The first carry, in which each number has taken the shape and dtype that one iteration gives it."""

    def probe(convert: Callable[[Tensor], Tensor], *examples: Tensor) -> list[Tensor]:
        supply = iter(examples)
        given = [convert(asarray(x)) if is_number(x) else next(supply) for x in leaves]
        return [
            asarray(new) if is_number(x) else _like(x, new)
            for x, new in zip(leaves, advance(given), strict=True)
        ]

    examples = _examples([x for x in leaves if not is_number(x)], tracked=False)
    try:  # Like a Python number, it promotes no dtype.
        (traced,) = trace_speculatively("while_loop", [partial(probe, as_number)], examples)
    except (AttributeError, TypeError):  # The body needs a tensor, which it may reshape, say.
        (traced,) = trace_speculatively("while_loop", [partial(probe, Tensor.copy)], examples)
    nodes = zip(leaves, traced.graph.outputs, strict=False)
    return [fit(asarray(x), node.shape, node.dtype).copy() if is_number(x) else x for x, node in nodes]


def _like(old: Tensor, new: Any, casts: bool = False) -> Tensor:
    """A new value of the carry, which must have the old one's shape and dtype."""
    if is_number(new) or (casts and (old.shape, old.dtype.kind) == (new.shape, new.dtype.kind)):
        return fit(asarray(new), old.shape, old.dtype).copy()
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        raise ValueError(
            f"while_loop's carry goes in as {old.dtype}{list(old.shape)} but comes out as "
            f"{new.dtype}{list(new.shape)}; start it with the shape and dtype that the body gives it"
        )
    return asarray(new)


@contextmanager
def _no_backward_to(carry: Sequence[Tensor]) -> Iterator[None]:
    """A backward pass in the body would stop at the carry, and so lose a part of the gradient."""
    tracked = [x for x in carry if x.requires_grad]
    for x in tracked:
        x.retain_grad()
    yield
    for x in tracked:
        x.node.owner = None
        if x.grad is not None:
            raise RuntimeError(
                "a backward pass inside while_loop cannot go through the carry. Use the carry's .detach(), "
                "or call backward() after the loop."
            )


def _run(traced: Subgraph, first: list[Tensor], max_steps: int | None) -> list[Tensor]:
    """Apply the traced body as one op. What it writes outside, such as the random state, joins the carry."""
    graph, count = traced.graph, len(first)
    shared = dict(zip(traced.found, graph.inputs[count:], strict=True))
    old_state = [shared.pop(tensor) for tensor in traced.written]
    refuse_lost_gradient("while_loop", old_state, graph.outputs[count:])
    body = Replay([*graph.inputs[:count], *old_state, *shared.values()], graph.outputs, graph.effects)
    results: Any = While(body, max_steps)(*first, *traced.written, *shared)
    last: list[Tensor] = traced.finish(results)
    return last
