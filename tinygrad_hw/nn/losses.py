"""Losses as modules: each holds the settings of its function in `nn.functional`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from ..core.tensor import Tensor, TensorLike
from . import functional as F
from .module import Module


@dataclass(eq=False)
class _Reduced(Module):
    reduction: str = "mean"


class MSELoss(_Reduced):
    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.mse_loss(input, target, self.reduction)


class L1Loss(_Reduced):
    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.l1_loss(input, target, self.reduction)


class EuclideanLoss(_Reduced):
    """Half the squared distance to the target row, or to the one-hot row of a label."""

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.euclidean_loss(input, target, self.reduction)


class CrossEntropyBitsLoss(_Reduced):
    """-log2 of the true class's probability. Unlike `CrossEntropyLoss`, it takes probabilities."""

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.cross_entropy_bits(input, target, self.reduction)


class _Weighted(Module):
    """Weights that need no gradient are buffers, so they are saved with a model and cast with it."""

    def __post_init__(self) -> None:
        for name in ("weight", "pos_weight"):
            if (weight := vars(self).get(name)) is not None and not getattr(weight, "requires_grad", False):
                self.register_buffer(name, weight)


@dataclass(eq=False)
class BCELoss(_Weighted):
    weight: TensorLike | None = None
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, self.reduction)


@dataclass(eq=False)
class BCEWithLogitsLoss(_Weighted):
    weight: TensorLike | None = None
    reduction: str = "mean"
    pos_weight: TensorLike | None = None

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.binary_cross_entropy_with_logits(input, target, self.weight, self.reduction, self.pos_weight)


@dataclass(eq=False)
class NLLLoss(_Weighted):
    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    ignore_index: int = -100
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


@dataclass(eq=False)
class CrossEntropyLoss(_Weighted):
    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    ignore_index: int = -100
    reduction: str = "mean"
    label_smoothing: float = 0.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


@dataclass(eq=False)
class SmoothL1Loss(_Reduced):
    beta: float = 1.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.smooth_l1_loss(input, target, self.reduction, self.beta)


@dataclass(eq=False)
class HuberLoss(_Reduced):
    delta: float = 1.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.huber_loss(input, target, self.reduction, self.delta)


@dataclass(eq=False)
class KLDivLoss(_Reduced):
    log_target: bool = False

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.kl_div(input, target, self.reduction, self.log_target)


@dataclass(eq=False)
class GaussianNLLLoss(Module):
    full: bool = False
    eps: float = 1e-6
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike, var: TensorLike) -> Tensor:
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


@dataclass(eq=False)
class _WithMargin(Module):
    margin: float = 0.0
    reduction: str = "mean"


class MarginRankingLoss(_WithMargin):
    def forward(self, input1: TensorLike, input2: TensorLike, target: TensorLike) -> Tensor:
        return F.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(_WithMargin):
    def forward(self, input1: TensorLike, input2: TensorLike, target: TensorLike) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, target, self.margin, self.reduction)


@dataclass(eq=False)
class TripletMarginLoss(Module):
    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False
    reduction: str = "mean"

    def forward(self, anchor: TensorLike, positive: TensorLike, negative: TensorLike) -> Tensor:
        return F.triplet_margin_loss(
            anchor, positive, negative, self.margin, self.p, self.eps, self.swap, self.reduction
        )
