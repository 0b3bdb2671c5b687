"""Losses as functions. Classes run along axis 1, or along the only axis of a single case."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core import logits
from ...core.dispatch import composed
from ...core.dtypes import is_floating, is_inexact
from ...core.live import operand
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, log, maximum, moveaxis, where
from ...ops.checks import require
from ...ops.creation import as_floats
from ...ops.movement.indexing import check_range
from ...ops.pointwise.activations import log_softmax_p
from ...ops.pointwise.elementwise import squared_size
from ...ops.reducing.reductions import as_axes, averaged
from ..linear import linear
from ..settings import check_choice
from .divisors import note_divisor
from .likelihoods import logistic_loss, mean_logistic_loss, mean_nll, negative_log_likelihood, weighted


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """With nothing to average, the mean is 0."""
    if reduction == "mean":
        return averaged(losses, math.prod(losses.shape) or 1)
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    return losses if reduction == "none" else losses.sum()


def paired(prediction: TensorLike, target: TensorLike) -> tuple[Tensor, Tensor]:
    """A prediction and its target in one float dtype. They must have one shape, and do not broadcast."""
    prediction = asarray(prediction)
    dtype = prediction.dtype
    if not is_inexact(dtype):  # Differences of whole numbers could wrap round.
        dtype = np.dtype(np.float64)
        prediction = prediction.astype(dtype)
    target = asarray(target, dtype)
    if prediction.shape != target.shape:
        raise ValueError(
            f"the prediction has shape {prediction.shape} but the target has shape {target.shape}; "
            "reshape one to match the other"
        )
    return prediction, target


def is_class(labels: Any, count: int, ignored: Any = None) -> Any:
    """Booleans with a new last axis: whether each label is each class. Arrays give an array."""
    if is_floating(labels.dtype):
        raise TypeError(f"class labels must be whole numbers, not {labels.dtype}; use .astype(int)")
    message = f"label {{}} is out of range: with {count} classes, labels run from 0 to {count - 1}"
    counted = labels if ignored is None else np.where(ignored, 0, labels)
    checked = check_range.apply(counted, low=0, high=count, message=message).astype(np.int32)
    matches = checked[..., None] == np.arange(count, dtype=np.int32)
    return matches if ignored is None else matches & ~ignored[..., None]


@composed
def one_hot(labels: TensorLike, num_classes: int = -1, dtype: Any = np.int64) -> Tensor:
    """Turn labels into rows with a 1 at the label and 0 elsewhere, along a new last axis.

    Without `num_classes`, the largest label decides their length, and so the call cannot be compiled.

    Examples:
        >>> F.one_hot(tg.tensor([2, 0]), 3).tolist()
        [[0, 0, 1], [1, 0, 0]]
    """
    count = int(asarray(labels).max()) + 1 if num_classes == -1 else num_classes
    return asarray(is_class(asarray(labels), count), dtype)


def _classes_last(scores: Tensor) -> Tensor:
    if not scores.ndim:
        raise ValueError("a prediction needs an axis of classes, but it is a single number")
    return moveaxis(scores, 1, -1) if scores.ndim > 2 else scores


def _check_labels(scores: Tensor, labels: Tensor) -> None:
    expected = scores.shape[:1] + scores.shape[2:] if scores.ndim > 1 else ()
    if labels.shape != expected:
        raise ValueError(
            f"a prediction of shape {scores.shape} needs labels of shape {expected}, not {labels.shape}"
        )


def _weighted_mean(losses: Tensor, weight: TensorLike | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(losses, reduction)
    losses, weight = paired(losses, weight)
    if reduction == "mean":
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


@composed
def mse_loss(
    input: TensorLike, target: TensorLike, reduction: str = "mean", *, weight: TensorLike | None = None
) -> Tensor:
    """The squared error, `(input - target) ** 2`.

    Args:
        input: The prediction, of any shape.
        target: The same shape. It is never broadcast.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        weight: A factor on each loss, of the same shape. The mean then divides by their sum.

    Examples:
        >>> F.mse_loss(tg.tensor([1.0, 2.0]), tg.tensor([1.0, 4.0])).item()
        2.0
    """
    input, target = paired(input, target)
    return _weighted_mean(squared_size(input - target), weight, reduction)


@composed
def l1_loss(
    input: TensorLike, target: TensorLike, reduction: str = "mean", *, weight: TensorLike | None = None
) -> Tensor:
    """The absolute error, `abs(input - target)`. The arguments are those of `mse_loss`."""
    input, target = paired(input, target)
    return _weighted_mean(abs(input - target), weight, reduction)


def _rounded_abs(difference: Tensor, radius: float) -> Tensor:
    """|x| less radius / 2, joined by a parabola within `radius` of 0."""
    if radius < 0:
        raise ValueError(f"the width of the quadratic part must be at least 0, not {radius}")
    size = abs(difference)
    if radius == 0:
        return size
    near = size < radius
    parabola = squared_size(where(near, difference, 0)) / (2 * radius)  # A far one's square could overflow.
    return where(near, parabola, size - radius / 2)


@composed
def smooth_l1_loss(
    input: TensorLike, target: TensorLike, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """For a difference `d`: `d ** 2 / (2 * beta)` within `beta` of 0, and `abs(d) - beta / 2` beyond."""
    input, target = paired(input, target)
    return reduced(_rounded_abs(input - target, beta), reduction)


@composed
def huber_loss(
    input: TensorLike,
    target: TensorLike,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: TensorLike | None = None,
) -> Tensor:
    """For a difference `d`: `d ** 2 / 2` within `delta` of 0, and `delta * (abs(d) - delta / 2)` beyond."""
    require(delta > 0, "huber_loss needs a delta above 0", delta)
    input, target = paired(input, target)
    return delta * reduced(times(_rounded_abs(input - target, delta), weight, "weight"), reduction)


@composed
def kl_div(
    input: TensorLike, target: TensorLike, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """The Kullback-Leibler divergence, `target * (log(target) - input)`. See `nn.KLDivLoss`.

    `input` holds log-probabilities. The reduction "batchmean" gives the mean divergence of a row.
    """
    input, target = paired(input, target)
    with np.errstate(divide="ignore", invalid="ignore"):
        probabilities = target.exp() if log_target else target
        log_probabilities = target if log_target else log(target)
        losses: Tensor = weighted(probabilities, log_probabilities - input)
    if reduction == "batchmean":
        return losses.sum() / max(len(losses) if losses.ndim else 1, 1)
    return reduced(losses, reduction)


@composed
def gaussian_nll_loss(
    input: TensorLike,
    target: TensorLike,
    var: TensorLike,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """A normal's negative log-likelihood, `(log(var) + (input - target) ** 2 / var) / 2`.

    `var` is one number, or has the input's shape, in which one axis may be 1 or the last left out.
    See `nn.GaussianNLLLoss`.
    """
    input, target = paired(input, target)
    var = asarray(var)
    shape = var.shape
    var = asarray(var[..., None] if var.ndim and shape == input.shape[:-1] else var, input.dtype)
    repeated = [n for n, size in zip(var.shape, input.shape, strict=False) if n != size]
    if var.ndim and (var.ndim != input.ndim or repeated not in ([], [1])):
        raise ValueError(f"a variance of shape {shape} does not fit a prediction of shape {input.shape}")
    require(~(var < 0), "a variance must not be negative; pass its exp or softplus")
    # A variance that is too small can still learn to grow.
    var = var + (maximum(var, eps) - var).detach(deliberate=True)
    losses = 0.5 * (log(var) + (input - target).square() / var + full * math.log(2 * math.pi))
    return reduced(losses, reduction)


@composed
def poisson_nll_loss(
    input: TensorLike,
    target: TensorLike,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """A Poisson's negative log-likelihood, `rate - target * log(rate)`. See `nn.PoissonNLLLoss`."""
    input, target = paired(input, target)
    losses = input.exp() - target * input if log_input else input - target * log(input + eps)
    if full:
        n = where(target > 1, target, 1)
        losses = losses + where(target > 1, n * log(n) - n + 0.5 * log(2 * math.pi * n), 0)
    return reduced(losses, reduction)


@composed
def euclidean_loss(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    """Half the squared distance from each row to its target. A label stands for a one-hot row."""
    input, target = asarray(input), asarray(target)
    if not is_floating(target.dtype) and target.shape == input.shape[:-1]:
        target = is_class(target, input.shape[-1])
    input, target = paired(input, target)
    return reduced(0.5 * (input - target).square().sum(axis=-1), reduction)


def times(values: Tensor, weight: TensorLike | None, name: str) -> Tensor:
    """The values times a weight, if there is one. It may broadcast, but must not repeat them."""
    if weight is None:
        return values
    weight = asarray(weight, values.dtype)
    if math.prod(np.broadcast_shapes(weight.shape, values.shape)) != values.size:
        raise ValueError(
            f"`{name}` of shape {weight.shape} would repeat a prediction of shape {values.shape}; reshape it"
        )
    return values * weight


@composed
def binary_cross_entropy_with_logits(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    reduction: str = "mean",
    pos_weight: TensorLike | None = None,
) -> Tensor:
    """`-(y * log(sigmoid(x)) + (1 - y) * log(1 - sigmoid(x)))`, computed without overflow.

    Args:
        input: The logits `x`, of any shape.
        target: The probabilities `y` of class 1, of the same shape.
        weight: A factor on each loss, which broadcasts to that shape.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        pos_weight: A factor on the first term alone, which broadcasts likewise.

    Examples:
        >>> round(F.binary_cross_entropy_with_logits(tg.zeros(2), tg.tensor([0.0, 1.0])).item(), 4)
        0.6931
    """
    input, target = paired(input, target)
    if weight is None and pos_weight is None and reduction == "mean":
        return mean_logistic_loss(input, target)
    losses = logistic_loss(input, times(target, pos_weight, "pos_weight"), 1 - target)
    return reduced(times(losses, weight, "weight"), reduction)


def _require_probabilities(x: Tensor, what: str) -> None:
    """NaN passes, and shows in the loss."""
    values = operand(x)
    require(
        ~((values < 0) | (values > 1)),
        f"the {what} of binary_cross_entropy must be between 0 and 1; for logits, use its _with_logits form",
    )


@composed
def binary_cross_entropy(
    input: TensorLike, target: TensorLike, weight: TensorLike | None = None, reduction: str = "mean"
) -> Tensor:
    """`-(target * log(input) + (1 - target) * log(1 - input))`, for probabilities of one shape.

    For the result of a sigmoid, the loss is computed from the logits, and so is exact. For other
    probabilities, the logarithms stop at -100, as in PyTorch.
    """
    input, target = paired(input, target)
    _require_probabilities(target, "targets")
    if (known := logits.recall(input)) is not None and known.binary:
        return binary_cross_entropy_with_logits(known.compute(), target, weight, reduction)
    _require_probabilities(input, "predictions")
    with np.errstate(divide="ignore"):
        losses = -target * maximum(log(input), -100) - (1 - target) * maximum((-input).log1p(), -100)
    return reduced(times(losses, weight, "weight"), reduction)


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
    kept = None  # 1 for each row that is not ignored. None stands for every row.
    counted = None  # The mean divides by the sum of this, or else by the number of rows.
    if is_floating(target.dtype) and target.shape == log_probabilities.shape:
        if ignore_index >= 0:
            raise ValueError("ignore_index has no meaning for targets that are probabilities; leave it out")
        targets = _classes_last(asarray(target, dtype))
    else:
        _check_labels(log_probabilities, target)
        labels = operand(target)  # They need no gradient, so eager code can work on the bare array.
        ignored = labels == ignore_index
        if not isinstance(ignored, Tensor) and not np.count_nonzero(ignored):
            ignored = None
        targets = is_class(labels, count, ignored).astype(dtype)
        if ignored is not None:
            kept = (~ignored).astype(dtype)[..., None]
        counted = kept if weight is None else targets * weight
    if isinstance(smoothing, Tensor) or smoothing:
        targets = targets * (1 - smoothing) + (1 if kept is None else kept) * (smoothing / count)
    if weight is not None:
        targets = targets * weight
    if reduction != "mean":
        return reduced(negative_log_likelihood(targets, scores), reduction)
    divisor = math.prod(scores.shape[:-1]) if counted is None else counted.sum()
    note_divisor(divisor)
    if counted is None:
        return mean_nll(targets, scores, divisor or 1)
    return mean_nll(targets, scores, np.where(divisor == 0, 1, divisor))


@composed
def nll_loss(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    *,  # PyTorch's `size_average` comes next.
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood, `-input[label]`, of log-probabilities.

    The shapes and the other arguments are those of `cross_entropy`.
    """
    return _likelihood_loss(as_floats(input), target, weight, ignore_index, reduction, 0.0)


@composed
def cross_entropy(
    input: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    *,  # PyTorch's `size_average` comes next.
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits against labels, `-log_softmax(input)[label]`.

    Args:
        input: Logits of shape (batch, classes), (batch, classes, ...) or (classes,).
        target: Whole labels, shaped like `input` without its axis of classes; or probabilities,
            shaped like `input`.
        weight: A factor for each class. The mean over labels then divides by the sum of their factors.
        ignore_index: A label whose cases add nothing, and do not count in the mean.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        label_smoothing: The fraction of each target that is spread evenly over all classes.

    Returns:
        One number, or with `reduction="none"` one for each case.

    Examples:
        >>> logits = tg.zeros(2, 4)
        >>> round(F.cross_entropy(logits, tg.tensor([3, 0])).item(), 4)  # log(4)
        1.3863
    """
    input = as_floats(input)
    if not isinstance(label_smoothing, Tensor) and not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}")
    class_axis = 1 if input.ndim > 1 else 0
    log_probabilities = log_softmax_p(input, axes=as_axes(class_axis, input.ndim))
    return _likelihood_loss(log_probabilities, target, weight, ignore_index, reduction, label_smoothing)


@composed
def linear_cross_entropy(
    input: TensorLike,
    linear_weight: TensorLike,
    target: TensorLike,
    *,
    linear_bias: TensorLike | None = None,
    weight: TensorLike | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """`cross_entropy(linear(input, linear_weight, linear_bias), target)`. See `nn.LinearCrossEntropyLoss`.

    `linear_weight` has shape (classes, ..., in_features), and `linear_bias` (classes, ...).
    """
    x, matrix = asarray(input), asarray(linear_weight)
    if x.ndim > 2:
        raise ValueError(f"the input must have shape (batch, in_features), not {x.shape}; flatten it")
    scores = linear(x, matrix.flatten(0, -2), None if linear_bias is None else asarray(linear_bias).ravel())
    return cross_entropy(
        scores.reshape(*x.shape[:-1], *matrix.shape[:-1]),
        target,
        weight,
        ignore_index=-100 if ignore_index is None else ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )


@composed
def cross_entropy_bits(input: TensorLike, target: TensorLike, reduction: str = "mean") -> Tensor:
    """From probabilities: -log2 of the true class's. Exact for the result of a softmax."""
    with np.errstate(divide="ignore"):
        return nll_loss(log(input), target, reduction=reduction) / math.log(2)
