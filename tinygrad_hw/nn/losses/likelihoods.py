"""The arithmetic of the cross-entropy losses, on arrays or tensors. `functions.py` checks the arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.kernels import fused
from ...core.primitive import Domain, primitive
from ...ops.pointwise.activations import softplus_p
from ...ops.pointwise.elementwise import POSITIVE, inverse, scale, select
from ...ops.reducing.reductions import averaged, total


def _folded(x: Any) -> tuple[Any, Any]:
    """Where `x` is negative, and `-abs(x)`, written so that its gradient at 0 is that of the other branch."""
    negative = x < 0
    return negative, select(negative, x, -x)


@fused
def _logistic_gradient(g: Any, out: Any, x: Any, w_positive: Any, w_negative: Any) -> Any:
    """`w_negative * sigmoid(x) - w_positive * sigmoid(-x)`, from the same exponential as the loss."""
    negative, folded = _folded(x)
    small = np.exp(folded)
    numerator = select(negative, w_negative * small - w_positive, w_negative - w_positive * small)
    return scale(g, numerator / (1 + small))


@primitive(
    [
        _logistic_gradient,
        lambda g, out, x, w_positive, w_negative: scale(g, softplus_p.apply(-x)),
        lambda g, out, x, w_positive, w_negative: scale(g, softplus_p.apply(x)),
    ],
    elementwise=True,
    expand=True,
    example=lambda draw: draw.elementwise_call([Domain(), POSITIVE, POSITIVE]),
)
@fused
@np.errstate(invalid="ignore")
def logistic_loss(x: Any, w_positive: Any, w_negative: Any) -> Any:
    """`w_positive * softplus(-x) + w_negative * softplus(x)`. A weight of 0 cancels an infinite logit."""
    negative, folded = _folded(x)
    smooth_part = (w_positive + w_negative) * np.log1p(np.exp(folded))
    return smooth_part - scale(select(negative, w_positive, w_negative), folded)


@primitive(
    [
        lambda g, out, x, target: _logistic_gradient(g * inverse(x.size or 1), out, x, target, 1 - target),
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


def negative_log_likelihood(targets: Any, log_probs: Any) -> Any:
    """Minus the sum over the last axis of log-probabilities, each weighted by its class's target."""
    sums = _weighted_sums(targets, log_probs, axes=(log_probs.ndim - 1,))
    return -sums.reshape(sums.shape[:-1])


@fused
def _weighted_sums(weights: Any, values: Any, *, axes: tuple[int, ...]) -> Any:
    return total(weighted(weights, values), axes)


def _mean_nll_example(draw: Any) -> Any:
    shape = draw.shape(min_dims=1)
    return draw.call(draw.array(shape), draw.array(shape), draw.array((), Domain(1, 9)))


@primitive(
    [
        lambda g, out, targets, log_probs, count: scale(-scale(g, inverse(count)), log_probs),
        lambda g, out, targets, log_probs, count: scale(-scale(g, inverse(count)), targets),
        lambda g, out, targets, log_probs, count: -scale(g, out / count),
    ],
    expand=True,
    example=_mean_nll_example,
)
def mean_nll(targets: Any, log_probs: Any, count: Any) -> Any:
    """The summed negative log-likelihood over `count`: the usual case, as one node."""
    return averaged.apply(negative_log_likelihood(targets, log_probs), count)
