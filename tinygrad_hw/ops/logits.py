"""Probabilities that remember their logits, so that their logarithms stay exact where they saturate."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..dispatch import OPS, composed, register
from ..graph import Scope, state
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
            if (call := state.scope) is not None and call.module is None:  # It resets the scope on return.
                state.scope = Scope(call.name, call, bypassed=node)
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


def _logarithm(name: str, plain: Callable[[Any], Tensor], base: float) -> Callable[[TensorLike], Tensor]:
    def exact(known: Logits) -> Tensor:
        natural: Tensor = OPS["logsigmoid"](known.compute()) if known.binary else known.compute()
        return natural if base == math.e else natural / math.log(base)

    exact.__name__ = name
    from_logits = composed(exact)

    def logarithm(x: TensorLike) -> Tensor:
        """The logarithm of a sigmoid or softmax is taken from its logits."""
        return plain(x) if (known := recall(x)) is None else from_logits(known)

    logarithm.__name__ = logarithm.__qualname__ = name
    return register(logarithm)


log = _logarithm("log", natural_log, math.e)
log2 = _logarithm("log2", binary_log, 2)
log10 = _logarithm("log10", decimal_log, 10)


def _subtract(x: Any, y: Any) -> Tensor:
    """One minus a sigmoid is the sigmoid of the negated logits."""
    result = subtract(x, y)
    if type(x) in (int, float) and x == 1 and (known := recall(y)) is not None and known.binary:
        carry(y, result, Tensor.__neg__)
    return result


OPS["subtract"] = _subtract
