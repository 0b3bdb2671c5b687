"""Losses as modules: each holds the settings of its function in `nn.functional`."""

from __future__ import annotations

from dataclasses import dataclass

from ..tensor import Tensor, TensorLike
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


@dataclass(eq=False)
class BCELoss(Module):
    weight: TensorLike | None = None
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, self.reduction)


@dataclass(eq=False)
class BCEWithLogitsLoss(Module):
    weight: TensorLike | None = None
    reduction: str = "mean"
    pos_weight: TensorLike | None = None

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.binary_cross_entropy_with_logits(input, target, self.weight, self.reduction, self.pos_weight)


@dataclass(eq=False)
class NLLLoss(Module):
    weight: TensorLike | None = None
    ignore_index: int = -100
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.nll_loss(input, target, self.weight, self.ignore_index, self.reduction)


@dataclass(eq=False)
class CrossEntropyLoss(Module):
    weight: TensorLike | None = None
    ignore_index: int = -100
    reduction: str = "mean"
    label_smoothing: float = 0.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        return F.cross_entropy(
            input, target, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )
