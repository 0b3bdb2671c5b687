"""Connectionist temporal classification (Graves et al., 2006). The loop over time is a `scan`."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from ...core.dispatch import composed
from ...core.graph import state
from ...core.tensor import Tensor, TensorLike
from ...ops import add, arange, concatenate, full, maximum, minimum, take_along_axis, where
from ...ops.checks import require
from ...ops.creation import as_floats
from ...ops.movement.gathering import as_indices
from ...ops.movement.indexing import check_range
from ...ops.reducing.reductions import widened
from ...transforms import scan
from ..module import Module
from .functions import reduced

_NEVER = -1e30  # The logarithm of an impossible path. Minus infinity would make the gradients NaN.


def _lengths(name: str, given: TensorLike, batch: int, most: int) -> Tensor:
    lengths = as_indices(given).ravel().astype(np.int64)
    if len(lengths) != batch:
        raise ValueError(f"{name} needs one number for each of {batch} sequences, not {len(lengths)}")
    require((lengths >= 0) & (lengths <= most), f"{name} must not be negative, or longer than their axis")
    return lengths


def _label_rows(targets: Tensor, lengths: Tensor, steps: int, blank: int) -> Tensor:
    """One row of labels for each sequence, padded with blanks."""
    # A trace does not know the longest. More labels than steps cannot be aligned, whatever they are.
    width = targets.shape[-1] if state.trace is not None or not len(lengths) else int(lengths.max())
    if targets.ndim == 2:
        rows = targets[:, :width]
    else:
        require(lengths.sum() == len(targets), "target_lengths must add up to the length of joined targets")
        places = (lengths.cumsum(axis=0) - lengths)[:, None] + arange(min(width, steps))
        rows = targets[minimum(places, len(targets) - 1)]
    return where(arange(rows.shape[1]) < lengths[:, None], rows, blank)


def _log_sum(*terms: Tensor) -> Tensor:
    peak = functools.reduce(maximum, terms).detach(deliberate=True)
    return peak + functools.reduce(add, [(term - peak).exp() for term in terms]).log()


def _shifted(x: Tensor, fill: float) -> Tensor:
    """Each row moved one place to the right."""
    return concatenate([full((x.shape[0], 1), fill, x.dtype), x[:, :-1]], 1)


def _log_likelihoods(scores: Tensor, labels: Tensor, steps: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """The forward algorithm. A path is either at a label, or at the blank before one."""
    batch = scores.shape[1]
    labels = concatenate([labels, full((batch, 1), blank, labels.dtype)], 1)  # For the blank after the last.
    may_skip_blank = labels != _shifted(labels, blank)

    def step(totals: tuple[Tensor, Tensor], now: tuple[Tensor, ...]) -> tuple[tuple[Tensor, Tensor], None]:
        (at_blank, at_label), (of_blank, of_label, running) = totals, now
        before = _shifted(at_label, _NEVER)
        new_blank = _log_sum(at_blank, before) + of_blank
        new_label = _log_sum(at_label, at_blank, where(may_skip_blank, before, _NEVER)) + of_label
        return (where(running, new_blank, at_blank), where(running, new_label, at_label)), None

    running = (arange(scores.shape[0])[:, None] < steps)[..., None]
    emitted = (scores[..., blank, None], take_along_axis(scores, labels[None]))
    of_blank, of_label = (where(running, maximum(each, _NEVER), 0) for each in emitted)
    nowhere = full(labels.shape, _NEVER, scores.dtype)
    (at_blank, at_label), _ = scan(step, (_shifted(nowhere, 0), nowhere), (of_blank, of_label, running))
    ends = _log_sum(at_blank, _shifted(at_label, _NEVER))
    return where(arange(ends.shape[1]) == lengths[:, None], ends, _NEVER).max(axis=1)


@composed
def ctc_loss(
    log_probs: TensorLike,
    targets: TensorLike,
    input_lengths: TensorLike,
    target_lengths: TensorLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the logarithm of the summed probability of every path that spells the target.

    A path has one class for each time. It spells what is left once repeats are merged and blanks dropped.

    Args:
        log_probs: Shape (time, batch, classes), as `log_softmax` gives. The batch may be left out.
        targets: Labels of shape (batch, longest), or all the targets end to end.
        input_lengths: The number of times in each sequence.
        target_lengths: The number of labels in each target.
        blank: The class that stands for no label.
        reduction: "mean" of the losses, each divided by its target's length; or "sum" or "none".
        zero_infinity: Count a target that no path spells as 0, not as infinity. Its gradient is always 0.

    Examples:
        >>> even = tg.full((2, 1, 2), 0.5).log()  # Three of the four paths spell the label 1.
        >>> round((-F.ctc_loss(even, tg.tensor([[1]]), [2], [1])).exp().item(), 4)
        0.75
    """
    given, labels = as_floats(log_probs), as_indices(targets).astype(np.int64)
    scores = widened(given[:, None] if given.ndim == 2 else given)
    if scores.ndim != 3 or not labels.ndim or labels.shape[:-1] not in ((), scores.shape[1:2]):
        raise ValueError(
            f"log_probs of shape {given.shape} and targets of shape {labels.shape} do not fit: they must be "
            "(time, batch, classes), and (batch, longest) or one axis"
        )
    time, batch, classes = scores.shape
    require(0 <= blank < classes, f"blank must be one of the {classes} classes", blank)
    steps = _lengths("input_lengths", input_lengths, batch, time)
    lengths = _lengths("target_lengths", target_lengths, batch, labels.shape[-1])
    if given.ndim == 2 and labels.ndim == 1:
        labels = labels[None]
    labels = _label_rows(labels, lengths, time, blank)
    message = f"label {{}} is out of range: with {classes} classes, labels run from 0 to {classes - 1}"
    labels = check_range(labels, low=0, high=classes, message=message)
    likelihoods = _log_likelihoods(scores, labels, steps, lengths, blank)
    losses = where(likelihoods < _NEVER / 2, 0 if zero_infinity else np.inf, -likelihoods)
    if reduction == "mean":
        losses = losses / lengths.clip(1).astype(losses.dtype)
    return reduced(losses.reshape(given.shape[1:-1]), reduction).astype(given.dtype)


@dataclass(eq=False)
class CTCLoss(Module):
    """The loss for labelling a sequence whose alignment is unknown. The arguments are `F.ctc_loss`'s."""

    blank: int = 0
    reduction: str = "mean"
    zero_infinity: bool = False

    def forward(
        self,
        log_probs: TensorLike,
        targets: TensorLike,
        input_lengths: TensorLike,
        target_lengths: TensorLike,
    ) -> Tensor:
        """The loss of log-probabilities (time, batch, classes) against labels (batch, longest)."""
        return ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )
