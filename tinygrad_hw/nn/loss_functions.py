"""Losses as functions. Classes run along axis 1, or along the only axis of a single case."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..dispatch import composed
from ..ops import asarray, log, log_softmax, logits, maximum, moveaxis, softplus, where
from ..ops.elementwise import scale
from ..ops.indexing import check_range
from ..tensor import Tensor, TensorLike


def _reduce(losses: Tensor, reduction: str, weights: Tensor | None = None) -> Tensor:
    """`weights` say how much each loss counts towards a mean. With nothing to average, the mean is 0."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    if weights is None:
        return losses.sum() / max(losses.size, 1)
    total = weights.sum()
    return losses.sum() / where(total == 0, 1, total)


def _pair(prediction: TensorLike, target: TensorLike) -> tuple[Tensor, Tensor]:
    prediction = asarray(prediction)
    target = asarray(target, prediction.dtype if prediction.dtype.kind == "f" else None)
    if prediction.shape != target.shape:
        raise ValueError(
            f"the prediction has shape {prediction.shape} but the target has shape {target.shape}; "
            "reshape one to match the other"
        )
    return prediction, target


def is_class(labels: TensorLike, count: int, ignored: Tensor | None = None) -> Tensor:
    """Booleans with a new last axis: whether each label is each class."""
    labels = asarray(labels)
    if labels.dtype.kind == "f":
        raise TypeError(f"class labels must be whole numbers, not {labels.dtype}; use .astype(int)")
    message = f"label {{}} is out of range: with {count} classes, labels run from 0 to {count - 1}"
    counted = labels if ignored is None else where(ignored, 0, labels)
    checked = check_range(counted, low=0, high=count, message=message).astype(np.int32)
    matches = checked[..., None] == np.arange(count, dtype=np.int32)
    return matches if ignored is None else matches & ~ignored[..., None]


def _classes_last(scores: Tensor) -> Tensor:
    if not scores.ndim:
        raise ValueError("a prediction needs an axis of classes, but it is a single number")
    return moveaxis(scores, 1, -1) if scores.ndim > 2 else scores


def _check_labels(scores: Tensor, labels: Tensor) -> None:
    if labels.shape != (expected := scores.shape[:1] + scores.shape[2:] if scores.ndim > 1 else ()):
        raise ValueError(
            f"a prediction of shape {scores.shape} needs labels of shape {expected}, not {labels.shape}"
        )


@composed
def mse_loss(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    input, target = _pair(input, target)
    return _reduce((input - target).square(), reduction)


@composed
def l1_loss(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    input, target = _pair(input, target)
    return _reduce(abs(input - target), reduction)


@composed
def euclidean_loss(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    """Half the squared distance from each row to its target. A label stands for a one-hot row."""
    input, target = asarray(input), asarray(target)
    if target.dtype.kind != "f" and target.shape == input.shape[:-1]:
        target = is_class(target, input.shape[-1])
    input, target = _pair(input, target)
    return _reduce(0.5 * (input - target).square().sum(axis=-1), reduction)


@composed
def binary_cross_entropy_with_logits(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    reduction: str = "mean",
    pos_weight: TensorLike | None = None,
) -> Tensor:
    input, target = _pair(input, target)
    positive = target if pos_weight is None else target * asarray(pos_weight, input.dtype)
    losses = _weighted(positive, softplus(-input)) + _weighted(1 - target, softplus(input))
    return _reduce(losses if weight is None else losses * asarray(weight, input.dtype), reduction)


@composed
def binary_cross_entropy(
    input: TensorLike, target: TensorLike, weight: TensorLike | None = None, reduction: str = "mean"
) -> Tensor:
    """Exact for the result of a sigmoid. For other probabilities, logarithms stop at -100, as in PyTorch."""
    input, target = _pair(input, target)
    if (known := logits.recall(input)) is not None and known.binary:
        return binary_cross_entropy_with_logits(known.compute(), target, weight, reduction)
    with np.errstate(divide="ignore"):
        losses = -target * maximum(log(input), -100) - (1 - target) * maximum((-input).log1p(), -100)
    return _reduce(losses if weight is None else losses * asarray(weight, input.dtype), reduction)


def _weighted(weight: Tensor, value: Tensor) -> Tensor:
    """A product in which a weight of 0 cancels an infinite value."""
    with np.errstate(invalid="ignore"):
        product: Tensor = scale(weight, value)
    return product


def _likelihood_loss(
    log_probabilities: Tensor,
    target: TensorLike,
    weight: Any,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    target, scores = asarray(target), _classes_last(log_probabilities)
    count, dtype = scores.shape[-1], scores.dtype
    weight = None if weight is None else asarray(weight, dtype)
    if weight is not None and weight.shape != (count,):
        raise ValueError(
            f"`weight` needs one value for each of {count} classes, but has shape {weight.shape}"
        )
    counted = None
    if target.dtype.kind == "f" and target.shape == log_probabilities.shape:
        shares, floor = _classes_last(asarray(target, dtype)), asarray(1, dtype)
    else:
        _check_labels(log_probabilities, target)
        ignored = target == ignore_index
        shares, floor = is_class(target, count, ignored).astype(dtype), (~ignored).astype(dtype)[..., None]
        counted = floor if weight is None else shares * weight
    if isinstance(smoothing, Tensor) or smoothing:
        shares = shares * (1 - smoothing) + floor * (smoothing / count)
    return _reduce(
        -_weighted(shares if weight is None else shares * weight, scores).sum(axis=-1), reduction, counted
    )


@composed
def nll_loss(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    return _likelihood_loss(asarray(input), target, weight, ignore_index, reduction, 0.0)


@composed
def cross_entropy(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """From logits, against class labels or rows of probabilities."""
    input = asarray(input)
    if not isinstance(label_smoothing, Tensor) and not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}")
    log_probabilities = log_softmax(input, axis=1 if input.ndim > 1 else 0)
    return _likelihood_loss(log_probabilities, target, weight, ignore_index, reduction, label_smoothing)


@composed
def cross_entropy_bits(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    """From probabilities: -log2 of the true class's. Exact for the result of a softmax."""
    with np.errstate(divide="ignore"):
        return nll_loss(log(input), target, reduction=reduction) / math.log(2)
