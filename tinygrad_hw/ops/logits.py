"""Probabilities that remember their logits, so that their logarithms stay exact where they saturate."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..dispatch import OPS, register
from ..graph import state
from ..tensor import Tensor, TensorLike, wrap
from ..writes import stop_gradient
from .elementwise import binary_log, decimal_log, natural_log, subtract


class Logits(NamedTuple):
    compute: Callable[[], Tensor]  # The logits of a sigmoid, or the log-probabilities of a softmax.
    binary: bool
    trace_id: int


def _current_trace() -> int:
    return 0 if state.trace is None else state.trace.id


def snapshot(x: Tensor) -> Tensor:
    """The present value of `x`, whatever is written to it later."""
    return wrap(x._data, x.node) if state.grad_enabled else stop_gradient(x)


def remember(probabilities: Tensor, compute: Callable[[], Tensor], binary: bool) -> Tensor:
    probabilities._logits = Logits(compute, binary, _current_trace())
    return probabilities


def recall(x: Any) -> Logits | None:
    """What `x` remembers. Whoever computes from that goes round `x` in the graph, and `x` is marked so."""
    known: Logits | None = getattr(x, "_logits", None)
    if known is None or known.trace_id != _current_trace():
        return None
    node = x._node

    def compute() -> Tensor:
        if node is not None:
            node.bypassed = True
        return known.compute()

    # `retain_grad` asks for the gradient of the probabilities themselves.
    return None if node and node.owner and not x.is_leaf else known._replace(compute=compute)


def carry(source: Any, result: Tensor, select: Callable[[Tensor], Tensor]) -> Tensor:
    """Let a selection or rearrangement of probabilities remember the same selection of their logits."""
    if (known := recall(source)) is not None:
        tracked = result._requires_grad
        remember(
            result, lambda: select(known.compute() if tracked else known.compute().detach()), known.binary
        )
    return result


def _exact_log(x: Any) -> Tensor | None:
    if (known := recall(x)) is None:
        return None
    exact: Tensor = OPS["logsigmoid"](known.compute()) if known.binary else known.compute()
    return exact


@register
def log(x: TensorLike) -> Tensor:
    """The natural logarithm. That of a sigmoid or softmax is taken from its logits."""
    exact = _exact_log(x)
    return natural_log(x) if exact is None else exact


@register
def log2(x: TensorLike) -> Tensor:
    exact = _exact_log(x)
    return binary_log(x) if exact is None else exact / math.log(2)


@register
def log10(x: TensorLike) -> Tensor:
    exact = _exact_log(x)
    return decimal_log(x) if exact is None else exact / math.log(10)


def _subtract(x: Any, y: Any) -> Tensor:
    """One minus a sigmoid is the sigmoid of the negated logits."""
    result = subtract(x, y)
    if type(x) in (int, float) and x == 1 and (known := recall(y)) is not None and known.binary:
        carry(y, result, Tensor.__neg__)
    return result


OPS["subtract"] = _subtract
