"""Losses that ask for a margin between two scores, as functions."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ...core.dispatch import composed
from ...core.tensor import Tensor, TensorLike
from ...ops import asarray, minimum, relu, softplus, where
from ...ops.checks import require
from ...ops.creation import as_floats
from ..distances import cosine_similarity, pairwise_distance
from .functions import binary_cross_entropy_with_logits, is_class, paired, reduced, times


@composed
def margin_ranking_loss(
    input1: TensorLike, input2: TensorLike, target: TensorLike, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`, where each target is 1 or -1."""
    input1, input2 = paired(input1, input2)
    lead, target = paired(input1 - input2, target)
    return reduced(relu(margin - target * lead), reduction)


@composed
def cosine_embedding_loss(
    input1: TensorLike, input2: TensorLike, target: TensorLike, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """For two rows, `1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1."""
    cosine, target = paired(cosine_similarity(*paired(input1, input2), axis=-1), target)
    return reduced(where(target == 1, 1 - cosine, relu(cosine - margin) * (target == -1)), reduction)


@composed
def triplet_margin_loss(
    anchor: TensorLike,
    positive: TensorLike,
    negative: TensorLike,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin + distance(anchor, positive) - distance(anchor, negative))`, for each row.

    See `nn.TripletMarginLoss`.
    """
    distance = functools.partial(pairwise_distance, p=p, eps=eps)
    return triplet_margin_with_distance_loss(
        *paired(anchor, positive),
        paired(anchor, negative)[1],
        distance_function=distance,
        margin=margin,
        swap=swap,
        reduction=reduction,
    )


@composed
def triplet_margin_with_distance_loss(
    anchor: TensorLike,
    positive: TensorLike,
    negative: TensorLike,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` with any distance, which is `pairwise_distance` unless given."""
    require(margin > 0, "a triplet loss needs a margin above 0", margin)
    distance = distance_function or pairwise_distance
    anchor, positive, negative = map(asarray, (anchor, positive, negative))
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = minimum(far, distance(positive, negative))
    return reduced(relu(margin + near - far), reduction)


@composed
def hinge_embedding_loss(
    input: TensorLike, target: TensorLike, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """For a distance `x`: `x` where the target is 1, and `max(0, margin - x)` where it is -1."""
    x, target = paired(input, target)
    return reduced(where(target != -1, x, 0) + where(target != 1, relu(margin - x), 0), reduction)


@composed
def soft_margin_loss(input: TensorLike, target: TensorLike, *, reduction: str = "mean") -> Tensor:
    """The logistic loss, `log(1 + exp(-target * input))`, where each target is 1 or -1."""
    x, target = paired(input, target)
    return reduced(softplus(-target * x), reduction)


@composed
def multilabel_soft_margin_loss(
    input: TensorLike, target: TensorLike, weight: TensorLike | None = None, *, reduction: str = "mean"
) -> Tensor:
    """For each row, the mean of `binary_cross_entropy_with_logits` over its classes."""
    return reduced(binary_cross_entropy_with_logits(input, target, weight, "none").mean(axis=-1), reduction)


def _scores(input: TensorLike) -> Tensor:
    x = as_floats(input)
    if x.ndim > 2 or x.shape[-1:] == (0,):
        raise ValueError(f"the scores must have shape (batch, classes) or (classes,), not {x.shape}")
    return x if x.ndim else x[None]


@composed
def multi_margin_loss(
    input: TensorLike,
    target: TensorLike,
    p: int = 1,
    margin: float = 1.0,
    weight: TensorLike | None = None,
    *,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss: `max(0, margin - x[label] + x[i]) ** p`, summed over the other classes.

    The sum is divided by the number of classes, and multiplied by `weight[label]`. `p` is 1 or 2.
    """
    require(p in (1, 2), "p must be 1 or 2", p)
    x, labels = _scores(input), asarray(target)
    if labels.shape != x.shape[:-1] and (labels.ndim > 1 or labels.size * x.shape[-1] != x.size):
        raise ValueError(f"scores of shape {x.shape} need labels of shape {x.shape[:-1]}, not {labels.shape}")
    is_label = is_class(labels, x.shape[-1])
    right = where(is_label, x, 0).sum(axis=-1, keepdims=True)
    losses = where(is_label, 0, relu(margin - right + x) ** p).mean(axis=-1)
    if weight is not None:
        losses = losses * times(is_label.astype(x.dtype), weight, "weight").sum(axis=-1)
    return reduced(losses.reshape(labels.shape), reduction)


@composed
def multilabel_margin_loss(input: TensorLike, target: TensorLike, *, reduction: str = "mean") -> Tensor:
    """`max(0, 1 - x[label] + x[i])`, summed over a row's labels and its other classes, over the classes.

    `target` has the shape of `input`. Each row lists its labels, and ends at the first -1.
    """
    x, labels = _scores(input), asarray(target)
    if x.shape != (labels.shape or (1,)):
        raise ValueError(f"scores of shape {x.shape} need labels of that shape, not {labels.shape}")
    labels = labels.reshape(x.shape)
    ended = (labels == -1).astype(np.int64).cumsum(axis=-1) > 0
    listings = is_class(labels, x.shape[-1], ended).astype(x.dtype).sum(axis=-2)  # How often each class is.
    hinges = relu(1 - x[..., None] + x[..., None, :])
    counted = where((listings == 0)[..., None, :], listings[..., None] * hinges, 0)
    return reduced(counted.sum(axis=(-2, -1)) / x.shape[-1], reduction)
