"""Deciding which of a model's outputs are right."""

from __future__ import annotations

from collections.abc import Callable

from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F

Loss = Callable[[Tensor, Tensor], Tensor]

# From outputs and targets to a boolean for each, or to None where "right" has no meaning. It is compiled.
Judge = Callable[[Tensor, Tensor], Tensor | None]


def largest_score(output: Tensor, labels: Tensor) -> Tensor | None:
    """Right where the label's class has the largest score. Classes run along axis 1, as in the losses."""
    has_classes = labels.dtype.kind in "iu" and labels.shape == output.shape[:1] + output.shape[2:]
    return output.argmax(axis=1) == labels if has_classes and output.ndim > 1 else None


def at_least(threshold: float) -> Judge:
    """For two classes: the answer is 1 where the output is at least `threshold`."""
    return lambda output, labels: (output >= threshold) == (labels >= 0.5)


def usual_judge(loss: Loss) -> Judge:
    """Only the loss can tell whether a lone output is a probability, a logit or a quantity."""
    if isinstance(loss, nn.BCELoss) or loss is F.binary_cross_entropy:
        return at_least(0.5)
    if isinstance(loss, nn.BCEWithLogitsLoss) or loss is F.binary_cross_entropy_with_logits:
        return at_least(0.0)
    return largest_score
