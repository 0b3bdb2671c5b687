"""Losses as modules: each holds the settings of its function in `nn.functional`."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Unpack

from ...core.tensor import Tensor, TensorLike
from .. import functional as F
from ..linear import Linear
from ..module import Module
from ..weights import Placement


@dataclass(eq=False)
class _Reduced(Module):
    reduction: str = "mean"


class MSELoss(_Reduced):
    """The mean squared error, from `(input - target) ** 2`.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.

    Examples:
        >>> nn.MSELoss()(tg.tensor([1.0, 2.0]), tg.tensor([1.0, 4.0])).item()
        2.0
    """

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.mse_loss(input, target, self.reduction)


class L1Loss(_Reduced):
    """The mean absolute error, from `abs(input - target)`.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.l1_loss(input, target, self.reduction)


class EuclideanLoss(_Reduced):
    """Half the squared distance between rows, `sum((input - target) ** 2) / 2`.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of rows against target rows, or against labels, which stand for one-hot rows."""
        return F.euclidean_loss(input, target, self.reduction)


class CrossEntropyBitsLoss(_Reduced):
    """`-log2(input[label])`. Unlike `CrossEntropyLoss`, it takes probabilities.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of probabilities of shape (batch, classes) against labels of shape (batch,)."""
        return F.cross_entropy_bits(input, target, self.reduction)


class WeightedLoss(Module):
    """Weights that need no gradient are buffers, so they are saved with a model and cast with it."""

    def __post_init__(self) -> None:
        for name in ("weight", "pos_weight"):
            if (weight := vars(self).get(name)) is not None and not getattr(weight, "requires_grad", False):
                self.register_buffer(name, weight)


@dataclass(eq=False)
class BCELoss(WeightedLoss):
    """The binary cross-entropy of probabilities `p`, `-(y * log(p) + (1 - y) * log(1 - p))`.

    Args:
        weight: A factor on each loss, which broadcasts to the input's shape.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    weight: TensorLike | None = None
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.binary_cross_entropy(input, target, self.weight, self.reduction)


@dataclass(eq=False)
class BCEWithLogitsLoss(WeightedLoss):
    """The binary cross-entropy of logits: `BCELoss` of `sigmoid(input)`, computed without overflow.

    Args:
        weight: A factor on each loss, which broadcasts to the input's shape.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        pos_weight: A factor on the term of class 1 alone, which broadcasts likewise.

    Examples:
        >>> round(nn.BCEWithLogitsLoss()(tg.zeros(2), tg.tensor([0.0, 1.0])).item(), 4)
        0.6931
    """

    weight: TensorLike | None = None
    reduction: str = "mean"
    pos_weight: TensorLike | None = None

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.binary_cross_entropy_with_logits(input, target, self.weight, self.reduction, self.pos_weight)


@dataclass(eq=False)
class NLLLoss(WeightedLoss):
    """The negative log-likelihood, `-input[label]`, of log-probabilities such as `LogSoftmax` gives.

    Args:
        weight: A factor for each class. The mean over labels then divides by the sum of their factors.
        ignore_index: A label whose cases add nothing, and do not count in the mean.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    ignore_index: int = -100
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of log-probabilities (batch, classes, ...) against labels (batch, ...)."""
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


@dataclass(eq=False)
class CrossEntropyLoss(WeightedLoss):
    """The cross-entropy of logits against labels, `-log_softmax(input)[label]`.

    Args:
        weight: A factor for each class. The mean over labels then divides by the sum of their factors.
        ignore_index: A label whose cases add nothing, and do not count in the mean.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        label_smoothing: The fraction of each target that is spread evenly over all classes.

    Examples:
        >>> criterion = nn.CrossEntropyLoss()
        >>> round(criterion(tg.zeros(2, 4), tg.tensor([3, 0])).item(), 4)  # log(4)
        1.3863
    """

    weight: TensorLike | None = None
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    ignore_index: int = -100
    reduction: str = "mean"
    label_smoothing: float = 0.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of logits (batch, classes, ...) against labels (batch, ...), or against probabilities."""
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
    """For a difference `d`: `d ** 2 / (2 * beta)` within `beta` of 0, and `abs(d) - beta / 2` beyond.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        beta: Where the loss turns from quadratic to linear.
    """

    beta: float = 1.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.smooth_l1_loss(input, target, self.reduction, self.beta)


@dataclass(eq=False)
class HuberLoss(_Reduced):
    """For a difference `d`: `d ** 2 / 2` within `delta` of 0, and `delta * (abs(d) - delta / 2)` beyond.

    Args:
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        delta: Where the loss turns from quadratic to linear.
    """

    delta: float = 1.0

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.huber_loss(input, target, self.reduction, self.delta)


@dataclass(eq=False)
class KLDivLoss(_Reduced):
    """The Kullback-Leibler divergence, `target * (log(target) - input)`, of log-probabilities `input`.

    Args:
        reduction: "batchmean" for the mean divergence of a row, or "mean", "sum" or "none" of the elements.
        log_target: Whether the target holds log-probabilities too.
    """

    log_target: bool = False

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.kl_div(input, target, self.reduction, self.log_target)


@dataclass(eq=False)
class GaussianNLLLoss(Module):
    """A normal's negative log-likelihood, `(log(var) + (input - target) ** 2 / var) / 2`.

    Args:
        full: Add the constant term, `log(2 * pi) / 2`.
        eps: A variance below this counts as `eps`.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    full: bool = False
    eps: float = 1e-6
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike, var: TensorLike) -> Tensor:
        """The loss of predicted means. `var` is one number, or has an entry for each row or element."""
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


@dataclass(eq=False)
class PoissonNLLLoss(Module):
    """A Poisson's negative log-likelihood, `rate - target * log(rate)`.

    Args:
        log_input: Whether the input is the logarithm of the rate, or the rate itself.
        full: Add Stirling's approximation of `log(target!)`, where the target is above 1.
        eps: It is added to a rate before its logarithm is taken.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
    """

    log_input: bool = True
    full: bool = False
    _: KW_ONLY  # PyTorch's `size_average` comes next.
    eps: float = 1e-8
    reduction: str = "mean"

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of a prediction against counts of the same shape."""
        return F.poisson_nll_loss(
            input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


class LinearCrossEntropyLoss(WeightedLoss):
    """A model's last layer and its loss in one: `cross_entropy(linear(input), target)`.

    Args:
        in_features: The size of the input's last axis.
        num_classes: The number of classes.
        out_features: The shape of each case's labels, if it has more than one.
        bias: Whether the layer adds a bias.
        reduction: As in `CrossEntropyLoss`.
        weight: As in `CrossEntropyLoss`.
        ignore_index: As in `CrossEntropyLoss`. None stands for -100.
        label_smoothing: As in `CrossEntropyLoss`.
        options: It has no effect. In PyTorch, it chooses how the work is split.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        reduction: str = "mean",
        weight: TensorLike | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: object = None,
        **placement: Unpack[Placement],
    ) -> None:
        self.num_classes, self.out_features = num_classes, out_features
        self.reduction, self.weight = reduction, weight
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing
        self.linear = Linear(in_features, num_classes * math.prod(out_features), bias, **placement)
        self.__post_init__()

    def forward(self, input: TensorLike, target: TensorLike) -> Tensor:
        """The loss of features (batch, in_features) against labels (batch, ...), or against probabilities."""
        shape, bias = (self.num_classes, *self.out_features), self.linear.bias
        return F.linear_cross_entropy(
            input,
            self.linear.weight.reshape(*shape, -1),
            target,
            linear_bias=None if bias is None else bias.reshape(shape),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )
