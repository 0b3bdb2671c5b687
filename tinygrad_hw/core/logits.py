"""Probabilities that remember their logits, so that their logarithms stay exact where they saturate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .graph import Node, Scope, no_grad, state, switched
from .tensor import Tensor, wrap
from .writes import stop_gradient


class Logits(NamedTuple):
    """How to get the logits of a sigmoid, or the log-probabilities of a softmax."""

    derive: Callable[..., Tensor]  # From those of `source`, or from nothing.
    binary: bool
    trace_id: int
    node: Node | None  # The probabilities.
    source: Logits | None = None  # What they were selected from.

    def chain(self) -> list[Logits]:
        """This selection and those before it, back to the sigmoid or softmax."""
        links = [self]
        while links[-1].source is not None:
            links.append(links[-1].source)
        return links

    def compute(self) -> Tensor:
        """The gradient of what this returns does not pass through the probabilities, which are marked so."""
        first, *selections = reversed(self.chain())
        for link in (first, *selections):
            if link.node is not None and (state.grad_enabled or not link.node.requires_grad):
                link.node.bypassed = True
        if self.node is not None and (call := state.scope) is not None and call.module is None:
            state.scope = Scope(call.name, call, bypassed=self.node)  # The call resets it on return.
        result: Tensor = first.derive()
        for link in selections:
            is_tracked = link.node is not None and link.node.requires_grad
            result = link.derive(result if is_tracked or not result.requires_grad else stop_gradient(result))
        return result


def _current_trace() -> int:
    return 0 if state.trace is None else state.trace.id


def snapshot(x: Tensor) -> Tensor:
    """The present value of `x`, whatever is written to it later."""
    return wrap(x._data, x.node) if state.grad_enabled else stop_gradient(x)


def remember(
    probabilities: Tensor, derive: Callable[..., Tensor], binary: bool, source: Logits | None = None
) -> Tensor:
    """Have probabilities carry the way to their logits, and return them."""
    own = probabilities._now()
    own._logits = Logits(derive, binary, _current_trace(), own._node, source)
    return probabilities


def with_logits(probabilities: Tensor, logits: Tensor, binary: bool) -> Tensor:
    """`remember`, for logits that have been computed: they cross a compiled call as a tensor of their own."""
    return remember(probabilities, logits.copy, binary)


def _remembered(x: Any) -> Logits | None:
    known = x._now()._logits if isinstance(x, Tensor) else None
    return known if known is not None and known.trace_id == _current_trace() else None


def recall(x: Any) -> Logits | None:
    """What `x` remembers, unless `retain_grad` has asked for the gradient of the probabilities themselves."""
    known = _remembered(x)
    if known is None or any(x.node and x.node.owner and x.node.is_result for x in known.chain()):
        return None
    return known


def carry(source: Tensor, result: Tensor, select: Callable[[Tensor], Tensor]) -> Tensor:
    """Let a selection or rearrangement of probabilities remember the same selection of their logits."""
    if (source._logits is None and state.trace is None) or (known := _remembered(source)) is None:
        return result
    return remember(result, select, known.binary, known)


def carry_copied(source: Tensor, result: Tensor, select: Callable[[Tensor], Tensor]) -> Tensor:
    """`carry`, for a result that is no view. Without a graph, it must not keep all the logits alive."""
    known = carry(source, result, select)._logits
    if known is None or result._requires_grad or state.trace is not None:
        return result
    with no_grad(), switched("scope", None):
        selected = known.compute().copy()
    return remember(result, selected.copy, known.binary)


def carry_complement(source: Any, result: Tensor) -> None:
    """Let `result`, which is `1 - source`, remember the negated logits if `source` is a sigmoid."""
    if (known := _remembered(source)) is not None and known.binary:
        carry(source, result, Tensor.__neg__)
