"""The ops that use the logits that a sigmoid or softmax remembers: logarithms, and `1 - p`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...core.dispatch import OPS, composed, register
from ...core.logits import Logits, carry_complement, recall
from ...core.tensor import Tensor, TensorLike
from .elementwise import binary_log, decimal_log, difference, natural_log


def _logarithm(name: str, plain: Callable[[Any], Tensor], base: float) -> Callable[[TensorLike], Tensor]:
    def exact(known: Logits) -> Tensor:
        natural: Tensor = OPS["logsigmoid"](known.compute()) if known.binary else known.compute()
        return natural if base == math.e else natural / math.log(base)

    exact.__name__ = name
    from_logits = composed(exact)

    def logarithm(x: TensorLike) -> Tensor:
        known = recall(x)
        return plain(x) if known is None else from_logits(known)

    logarithm.__name__ = logarithm.__qualname__ = name
    kind = "natural" if base == math.e else f"base-{base}"
    logarithm.__doc__ = f"The {kind} logarithm of each element. That of a sigmoid or softmax uses its logits."
    return register(logarithm)


log = _logarithm("log", natural_log, math.e)
log2 = _logarithm("log2", binary_log, 2)
log10 = _logarithm("log10", decimal_log, 10)


@register
def subtract(x: Any, y: Any) -> Tensor:
    """`x - y`. One minus a sigmoid is the sigmoid of the negated logits."""
    result = difference(x, y)
    if type(x) in (int, float) and x == 1:
        carry_complement(y, result)
    return result
