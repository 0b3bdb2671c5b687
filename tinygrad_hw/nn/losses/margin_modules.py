"""Losses that ask for a margin between two scores, as modules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from ...core.tensor import Tensor, TensorLike
from .. import functional as F
from ..module import Module
from .modules import WeightedLoss


@dataclass(eq=False)
class _WithMargin(Module):
    margin: float = 0.0
    reduction: str = "mean"


class MarginRankingLoss(_WithMargin):
    """`max(0, margin - target * (input1 - input2))`.

    Args:
        margin: The lead from which a pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    def forward(self, input1: TensorLike, input2: TensorLike, target: TensorLike) -> Tensor:
        """A target of 1 asks for `input1` to be the larger, and one of -1 for `input2`."""
        return F.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(_WithMargin):
    """For two rows, `1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1.

    Args:
        margin: The cosine below which a dissimilar pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    def forward(self, input1: TensorLike, input2: TensorLike, target: TensorLike) -> Tensor:
        """The loss of two inputs of shape (batch, features), against targets of shape (batch,)."""
        return F.cosine_embedding_loss(input1, input2, target, self.margin, self.reduction)


@dataclass(eq=False)
class TripletMarginLoss(Module):
    """`max(0, margin + distance(anchor, positive) - distance(anchor, negative))`.

    Args:
        margin: How much further than the positive the negative must be to cost nothing.
        p: The order of the norm that measures distance.
        eps: It is added to each difference before the norm.
        swap: Measure the negative from the nearer of the anchor and the positive.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False
    reduction: str = "mean"

    def forward(self, anchor: TensorLike, positive: TensorLike, negative: TensorLike) -> Tensor:
        """The loss of three inputs of shape (batch, features)."""
        return F.triplet_margin_loss(
            anchor, positive, negative, self.margin, self.p, self.eps, self.swap, self.reduction
        )


@dataclass(eq=False, kw_only=True)
class TripletMarginWithDistanceLoss(Module):
    """`TripletMarginLoss` with any `distance_function`, which is `F.pairwise_distance` unless given."""

    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None
    margin: float = 1.0
    swap: bool = False
    reduction: str = "mean"

    def forward(self, anchor: TensorLike, positive: TensorLike, negative: TensorLike) -> Tensor:
        """The loss of three inputs that the distance accepts."""
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


@dataclass(eq=False)
class HingeEmbeddingLoss(Module):
    """For a distance `x`: `x` where the target is 1, and `max(0, margin - x)` where it is -1.

    Args:
        margin: The distance from which a dissimilar pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    margin: float = 1.0
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of distances against targets of the same shape."""
        return F.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


@dataclass(eq=False)
class SoftMarginLoss(Module):
    """The logistic loss, `log(1 + exp(-target * input))`, where each target is 1 or -1.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    _: KW_ONLY  # PyTorch's `size_average` comes next.
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of scores against targets of the same shape."""
        return F.soft_margin_loss(input, target, reduction=self.reduction)


@dataclass(eq=False)
class MultiLabelSoftMarginLoss(WeightedLoss):
    """For each row, the mean over its classes of the binary cross-entropy of logits.

    Args:
        weight: A factor for each class.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of logits (batch, classes) against zeros and ones of the same shape."""
        return F.multilabel_soft_margin_loss(input, target, self.weight, reduction=self.reduction)


@dataclass(eq=False)
class MultiMarginLoss(WeightedLoss):
    """The multi-class hinge loss, `sum(max(0, margin - x[label] + x[i]) ** p for i != label) / classes`.

    Args:
        p: 1 or 2.
        margin: The lead from which a class costs nothing.
        weight: A factor for each label.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    p: int = 1
    margin: float = 1.0
    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of scores (batch, classes) against labels (batch,)."""
        return F.multi_margin_loss(input, target, self.p, self.margin, self.weight, reduction=self.reduction)


@dataclass(eq=False)
class MultiLabelMarginLoss(Module):
    """`sum(max(0, 1 - x[label] + x[i])) / classes`, over a row's labels and its other classes `i`.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    _: KW_ONLY  # PyTorch's `size_average` comes next.
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of scores (batch, classes) against as many labels. A row's end at its first -1."""
        return F.multilabel_margin_loss(input, target, reduction=self.reduction)
