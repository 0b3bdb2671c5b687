"""`scan`: a loop that is one node of the graph. Its gradient is a scan too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import tree
from ..core.batching import Batch
from ..core.graph import Array, Node, state
from ..core.internals import value_of
from ..core.replay import Replay
from ..core.shapes import ArrayType
from ..core.tensor import Tensor
from ..ops import asarray, moveaxis, stack, zeros, zeros_like
from ..ops.rng.random import keeping_draws
from .bodies import call_body
from .composite import HigherOrder, Runner
from .large_loops import run_by_kernels
from .pullback import replay_vjp
from .residuals import deferred_factors, original, recalling, residuals, summed_over_steps
from .stepper import Stepper
from .subgraph import Subgraph, as_tensors, example, first_of
from .vectorize import vmap


class Loop(NamedTuple):
    """The body maps the carry, one item of each sequence and the shared values to the carry and new items."""

    body: Replay
    carried: int
    scanned: int
    length: int
    reverse: bool
    kept: int  # How many residuals come last among the items, after the carry that each step was given.

    def split(self, operands: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        end = self.carried + self.scanned
        return list(operands[: self.carried]), list(operands[self.carried : end]), list(operands[end:])

    @property
    def iterations(self) -> range:
        return range(self.length)[::-1] if self.reverse else range(self.length)

    def shape(self, *operands: Any) -> list[ArrayType]:
        types: list[ArrayType] = [(x.shape, x.dtype) for x in self.body.outputs[: self.carried]]
        types += [((self.length, *x.shape), x.dtype) for x in self.body.outputs[self.carried :]]
        return types

    @np.errstate(all="ignore")  # The traced call has given any warning that is due.
    def run(self, *operands: Any) -> list[Array]:
        if (results := run_by_kernels(self, operands, scan)) is not None:
            return results
        carry, sequences, shared = self.split(operands)
        stacked = [np.empty(shape, dtype) for shape, dtype in self.shape()[self.carried :]]
        step = Stepper(self.body, shared)
        for i in self.iterations:
            outputs = step(*carry, *[x[i, ...] for x in sequences])
            carry = outputs[: self.carried]
            for sequence, item in zip(stacked, outputs[self.carried :], strict=True):
                sequence[i] = item
        return carry + stacked

    def rule(self, g: Sequence[Tensor], out: Sequence[Tensor], *operands: Tensor) -> list[Tensor | None]:
        """Go through the steps backwards, computing again from each one's carry what was not kept."""
        _, sequences, shared = self.split(operands)
        end = len(out) - self.kept
        # A gradient that will be differentiated in turn must follow the residuals to their causes.
        kept = [] if state.grad_enabled else list(out[end:])

        def step(totals: Any, items: Any) -> Any:
            g_carry, g_shared = totals
            carry, xs, g_items, known = items
            gradients = [*g_carry, *g_items, *[None] * self.kept]
            with recalling(dict(zip(self.body.outputs[end:], known, strict=False))) as call:
                g_inputs = replay_vjp(self.body, [*carry, *xs, *shared], gradients, call)
            g_carry, g_xs, parts = self.split(g_inputs)
            later = deferred_factors(parts, g_xs, [*carry, *xs, *known])
            g_shared = [
                x if x is None or factors else x + part
                for x, part, factors in zip(g_shared, parts, later, strict=True)
            ]
            return (g_carry, g_shared), (g_xs, later)

        carry_nodes, _, shared_nodes = self.split(self.body.inputs)
        g_carry = [g[i] if node.requires_grad else None for i, node in enumerate(carry_nodes)]
        g_shared = [zeros_like(node) if node.requires_grad else None for node in shared_nodes]
        items = list(out[end - self.carried : end]), sequences, list(g[self.carried : end]), kept
        totals, (g_sequences, later) = scan(step, (g_carry, g_shared), items, self.length, not self.reverse)
        g_carry, g_shared = totals
        g_shared = [summed_over_steps(x) if x else total for total, x in zip(g_shared, later, strict=True)]
        return [*g_carry, *g_sequences, *g_shared]

    def batch(self, node: Node, size: int, *operands: Batch) -> tuple[Tensor, ...]:
        """A scan of the mapped body. The steps stay on the first axis."""
        carry, sequences, shared = self.split(operands)
        body = vmap(self.body, [0] * self.carried + [0 if x.mapped else None for x in sequences + shared])

        def step(carry: list[Tensor], items: list[Tensor]) -> Any:
            outputs = body(*carry, *items, *(x.value for x in shared))
            return outputs[: self.carried], outputs[self.carried :]

        items = [moveaxis(x.value, 0, 1) if x.mapped else x.value for x in sequences]
        last, stacked = scan(step, [x.stacked(size) for x in carry], items, self.length, self.reverse)
        return (*last, *(moveaxis(x, 1, 0) for x in stacked))


class Scan(HigherOrder):
    """The op that runs a `Loop`."""

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop.run, loop.rule, name="scan", shape=loop.shape, batch=loop.batch)
        self.loop = loop
        self.subgraphs = (loop.body,)
        self.caption = f"loop x{loop.length:,}"
        if loop.reverse:
            self.caption += ", last first"

    def inline(self, operands: Sequence[Any], run: Runner = Replay.__call__) -> tuple[Tensor, ...]:
        loop = self.loop
        carry, sequences, shared = loop.split(operands)
        if not loop.length:
            return (*carry, *(zeros(shape, dtype=dtype) for shape, dtype in loop.shape()[loop.carried :]))
        items = []
        for i in loop.iterations:
            outputs = run(loop.body, *carry, *(x[i] for x in sequences), *shared)
            carry = outputs[: loop.carried]
            items.append(outputs[loop.carried :])
        if loop.reverse:
            items.reverse()
        return (*carry, *map(stack, zip(*items, strict=True)))


@keeping_draws
def scan(
    function: Callable[[Any, Any], Any],
    carry: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> Any:
    """Run `carry, y = function(carry, x)` for each `x` along the first axis of `xs`.

    The loop is one node of the graph. `carry`, `xs` and `y` may each be nested, or None.

    Args:
        function: The loop's body. It is traced, so it cannot branch on values.
        carry: The first carry. Every iteration must keep its shapes and dtypes.
        xs: The sequences, whose first axes have one length.
        length: The number of iterations, which is needed only without `xs`.
        reverse: Go from the last `x` to the first. Each `y` still lies at the index of its `x`.

    Returns:
        The last carry, and every `y` stacked along a new first axis.

    Examples:
        >>> last, sums = tg.scan(lambda total, x: (total + x, total + x), 0.0, tg.tensor([1.0, 2.0, 3.0]))
        >>> last.item(), sums.tolist()
        (6.0, [1.0, 3.0, 6.0])
    """
    carry = as_tensors(carry)
    xs = tree.map_leaves(lambda x: x if x is None else asarray(x), xs)
    sequences = tree.select(xs, Tensor)
    lengths = {x.shape[0] if x.ndim else -1 for x in sequences} | ({length} - {None})
    if len(lengths) != 1 or (steps := lengths.pop()) is None or steps < 0:
        shapes = [x.shape for x in sequences]
        raise ValueError(
            f"scan needs `length`, or xs whose first axes have one length; got {length=} and {shapes=}. "
            "A list is a structure: make a tensor of it to scan over it."
        )
    item = tree.replace(xs, Tensor, [first_of(x[::-1] if reverse else x) for x in sequences])

    def step(given: Any, x: Any) -> Any:
        result = call_body("scan", function, given, x)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("the function given to scan must return a pair, (carry, y); y may be None")
        pairs = tree.pairs(given, result[0], "the new carry")
        for old, new in as_tensors(pairs, numbers=True):
            if not (isinstance(new, Tensor) if isinstance(old, Tensor) else old is None and new is None):
                raise TypeError(
                    "scan's carry must keep its structure, and hold only tensors, numbers or None; "
                    f"a {type(old).__name__} goes in, and a {type(new).__name__} comes out"
                )
        return as_tensors(([new for _, new in pairs], result[1]), numbers=True)

    def trace() -> Subgraph:
        examples = [example(value_of(x), tracked=True) for x in tree.select(carry, Tensor)]
        return Subgraph("scan", step, (tree.replace(carry, Tensor, examples), item), examples=True)

    traced = trace()
    # A Python number takes the shape and dtype that the loop gives it.
    if tree.select(carry, int | float | complex):
        first = zip([x for x in tree.leaves(carry) if x is not None], traced.graph.outputs, strict=False)
        filled = [zeros_like(node) + x if isinstance(x, int | float | complex) else x for x, node in first]
        carry = tree.replace(carry, Tensor | int | float | complex, filled)
        traced = trace()
    for x, node in zip(tree.select(carry, Tensor), traced.graph.outputs, strict=False):
        if (x.shape, x.dtype) != (node.shape, node.dtype):
            raise ValueError(
                f"scan's carry goes in as {x.dtype}{list(x.shape)} but comes out as "
                f"{node.dtype}{list(node.shape)}; start it with the shape and dtype that the steps give it"
            )
    last, stacked = _run(traced, tree.select(carry, Tensor), sequences, steps, reverse)
    return tree.replace(carry, object, last), stacked


def _run(traced: Subgraph, first: list[Tensor], sequences: list[Tensor], length: int, reverse: bool) -> Any:
    """Apply the traced body as one op. What it writes outside, such as the random state, joins the carry."""
    graph = traced.graph
    count = len(first)
    given = count + len(sequences)

    # The body's inputs, by role.
    found = dict(zip(traced.found, graph.inputs[given:], strict=True))
    written = set(traced.written)
    shared = {tensor: node for tensor, node in found.items() if tensor not in written}
    old_state = [found[tensor] for tensor in traced.written]
    old_carry = [*graph.inputs[:count], *old_state]
    varying = [*old_carry, *graph.inputs[count:given]]
    operands = [*first, *traced.written, *sequences, *shared]

    # Its outputs. An item that it returns twice is stacked once.
    new_state = graph.outputs[traced.count :]
    new_carry = [*graph.outputs[:count], *new_state]
    items = [original(node) for node in graph.outputs[count : traced.count]]
    distinct = list(dict.fromkeys(items))
    outputs = [*new_carry, *distinct]

    # The backward pass needs the carry that each iteration was given, and the residuals.
    kept = []
    if old_carry and state.grad_enabled and any(x.requires_grad for x in operands):
        refuse_lost_gradient("scan", old_state, new_state)
        kept = residuals(traced, varying)
        outputs += old_carry + kept

    body = Replay([*varying, *shared.values()], outputs, graph.effects)
    carried = len(old_carry)
    results: Any = Scan(Loop(body, carried, len(sequences), length, reverse, len(kept)))(*operands)
    stacks = dict(zip(distinct, results[carried:], strict=False))
    stacked = [stacks[node].copy() if node in items[:i] else stacks[node] for i, node in enumerate(items)]
    return traced.finish([*results[:count], *stacked, *results[count:carried]])


def refuse_lost_gradient(title: str, old_state: Sequence[Node], new_state: Sequence[Node]) -> None:
    """Raise if a loop's body writes a value that needs a gradient to an outside tensor that has none."""
    for old, new in zip(old_state, new_state, strict=True):
        if new.requires_grad and not old.requires_grad:
            raise RuntimeError(
                f"{title}'s function writes a value that needs a gradient to a tensor from outside, where "
                "the gradient would be lost. Put that tensor in the carry, or detach the value."
            )
