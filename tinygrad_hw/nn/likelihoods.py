"""The arithmetic of the cross-entropy losses, on arrays or tensors. `loss_functions` checks the arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.primitive import Domain, primitive
from ..ops.activations import _softplus
from ..ops.elementwise import POSITIVE, inverse, scale, select
from ..ops.reductions import averaged, total


def _folded(x: Any) -> tuple[Any, Any]:
    """Where `x` is negative, and `-abs(x)`, written so that its slope at 0 is that of the other branch."""
    negative = x < 0
    return negative, select(negative, x, -x)


def _logistic_slope(g: Any, out: Any, x: Any, yes: Any, no: Any) -> Any:
    """`no * sigmoid(x) - yes * sigmoid(-x)`, from the one exponential that the loss takes too."""
    negative, folded = _folded(x)
    small = np.exp(folded)
    return scale(g, select(negative, no * small - yes, no - yes * small) / (1 + small))


@primitive(
    [
        _logistic_slope,
        lambda g, out, x, yes, no: scale(g, _softplus.apply(-x)),
        lambda g, out, x, yes, no: scale(g, _softplus.apply(x)),
    ],
    elementwise=True,
    expand=True,
    example=lambda draw: draw.elementwise_call([Domain(), POSITIVE, POSITIVE]),
)
@np.errstate(invalid="ignore")
def logistic_loss(x: Any, yes: Any, no: Any) -> Any:
    """`yes * softplus(-x) + no * softplus(x)`, in which a weight of 0 cancels an infinite logit."""
    negative, folded = _folded(x)
    return (yes + no) * np.log1p(np.exp(folded)) - scale(select(negative, yes, no), folded)


@primitive(
    [
        lambda g, out, x, target: _logistic_slope(g * inverse(x.size or 1), out, x, target, 1 - target),
        lambda g, out, x, target: scale(g * inverse(x.size or 1), -x),
    ],
    expand=True,
    example=lambda draw: draw.call(x := draw.array(), draw.array(x.shape, Domain(0, 1))),
)
def mean_logistic_loss(x: Any, target: Any) -> Any:
    """The usual case as one node, since eager code spends most of a small model's time on recording."""
    return averaged.apply(logistic_loss.apply(x, target, 1 - target), x.size or 1)


@np.errstate(invalid="ignore")
def weighted(weight: Any, value: Any) -> Any:
    """A product in which a weight of 0 cancels an infinite value."""
    return scale(weight, value)


def surprise(shares: Any, scores: Any) -> Any:
    """Minus the sum over the last axis of log-probabilities, each weighted by its class's share."""
    return -total(weighted(shares, scores), (scores.ndim - 1,), keepdims=False)


def _surprise_example(draw: Any) -> Any:
    return draw.call(
        draw.array(shape := draw.shape(min_dims=1)), draw.array(shape), draw.array((), Domain(1, 9))
    )


@primitive(
    [
        lambda g, out, shares, scores, count: scale(-scale(g, inverse(count)), scores),
        lambda g, out, shares, scores, count: scale(-scale(g, inverse(count)), shares),
        lambda g, out, shares, scores, count: -scale(g, out / count),
    ],
    expand=True,
    example=_surprise_example,
)
def mean_surprise(shares: Any, scores: Any, count: Any) -> Any:
    """The usual case as one node."""
    return averaged.apply(surprise(shares, scores), count)
