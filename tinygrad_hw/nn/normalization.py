"""Batch, instance, group, layer and RMS normalisation. All come down to one primitive."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Unpack

import numpy as np

from ..core.batching import along_axes
from ..core.dispatch import composed
from ..core.graph import Shape, no_grad
from ..core.kernels import fused, fused_sum
from ..core.live import operand
from ..core.primitive import primitive
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, ones_like, zeros, zeros_like
from ..ops.pointwise.elementwise import scale
from ..ops.reducing.reductions import total, widened
from . import init
from .module import Module
from .settings import Sizes, check_divides, check_spatial
from .weights import Placement, floating, misfit, new_parameter


def _count(shape: Shape, axes: tuple[int, ...]) -> int:
    return math.prod([shape[axis] for axis in axes])


def _mean(x: Any, axes: tuple[int, ...]) -> Any:
    return total(x, axes) / max(_count(x.shape, axes), 1)


def _standardize_rule(g: Any, out: Any, x: Any, axes: Shape, eps: float, centred: bool) -> Any:
    """It reads only the results, which the product with the weight keeps in any case."""
    (g_scores, g_mean, g_variance), (scores, _, variance) = g, out
    # Sums across the batch are faster as kernels of their own, which also serve any number of rows.
    gradient = _standardize_gradient if 0 in axes else _fused_gradient
    return gradient(g_scores, g_mean, g_variance, variance, scores, axes=axes, eps=eps, centred=centred)


def _standardize_gradient(
    g_scores: Any,
    g_mean: Any,
    g_variance: Any,
    variance: Any,
    scores: Any,
    *,
    axes: Shape,
    eps: float,
    centred: bool,
) -> Any:
    std = np.sqrt(variance + eps)
    count = max(_count(scores.shape, axes), 1)
    along_scores = g_variance * (2 / count) * std - _dot(g_scores, scores, axes=axes) / count / std
    offset = g_mean / count - _mean(g_scores, axes) / std if centred else None
    return _combined(g_scores, 1 / std, along_scores, offset, scores)


_fused_gradient = fused(_standardize_gradient)


@fused_sum
def _dot(x: Any, y: Any, *, axes: Shape) -> Any:
    return total(x * y, axes)


@fused
def _combined(g: Any, along_g: Any, along_scores: Any, offset: Any, scores: Any) -> Any:
    gradient = g * along_g + scores * along_scores
    return gradient if offset is None else gradient + offset


def _standardize_example(draw: Any) -> Any:
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    return draw.call(x, axes=draw.axes(x.ndim), eps=draw.choice(0.5, 0.1), centred=draw.choice(True, False))


@primitive(_standardize_rule, expand=True, batch=along_axes, example=_standardize_example)
@fused
def standardize_p(x: Any, *, axes: tuple[int, ...], eps: float, centred: bool) -> Any:
    """Standard scores, the mean and the variance. Unless `centred`, the mean is taken to be 0."""
    if centred:
        mean = _mean(x, axes)
        x = x - mean
        x = x - _mean(x, axes)  # What rounding left of a large mean.
    variance = _mean(x * x, axes)
    scores = x * (1 / np.sqrt(variance + eps))
    if not centred:
        mean = np.zeros_like(variance)
    return scores, mean, variance


def _standardized(x: Tensor, axes: tuple[int, ...], eps: float, centred: bool) -> Sequence[Tensor]:
    """Float16 is widened on the way, since its squares and sums overflow early."""
    if x.dtype != np.float16:
        return tuple(standardize_p(x, axes=axes, eps=float(eps), centred=centred))
    scores, mean, variance = _standardized(widened(x), axes, eps, centred)
    return scores.astype(x.dtype), mean, variance


@primitive(
    [
        lambda g, out, x, weight, bias: scale(g, weight),
        lambda g, out, x, weight, bias: scale(g, x),
        lambda g, out, x, weight, bias: g,
    ],
    elementwise=True,
    expand=True,
)
@fused
def multiply_add_p(x: Any, weight: Any, bias: Any) -> Any:
    """`x * weight + bias` as one op: the affine step after a normalisation."""
    return x * weight + bias


def _affine(x: Tensor, weight: TensorLike | None, bias: TensorLike | None) -> Tensor:
    if weight is None:
        return x if bias is None else x + asarray(bias, x.dtype)
    weight = asarray(weight, x.dtype)
    return x * weight if bias is None else multiply_add_p(x, weight, asarray(bias, x.dtype))


def _along_channels(x: Tensor, *vectors: TensorLike | None) -> list[Any]:
    """Vectors with an entry for each channel, shaped to broadcast against `x`."""
    shaped: list[Tensor | None] = []
    for vector in vectors:
        if vector is not None:
            vector = asarray(vector, x.dtype)
            if vector.shape != x.shape[1:2]:
                raise misfit(x, vector, f"its axis 1 must have {vector.size} channels")
            vector = vector.reshape(-1, *[1] * (x.ndim - 2))
        shaped.append(vector)
    return shaped


def _as_shape(sizes: Sizes) -> Shape:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)


def _over_last_axes(x: Tensor, sizes: Sizes, eps: float, centred: bool) -> Tensor:
    shape = _as_shape(sizes)
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"an input of shape {x.shape} does not end in the normalized_shape, {shape}")
    axes = tuple(range(x.ndim - len(shape), x.ndim))
    return _standardized(x, axes, eps, centred)[0]


@composed
def layer_norm(
    input: TensorLike,
    normalized_shape: Sizes,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes. See `nn.LayerNorm`."""
    return _affine(_over_last_axes(floating(input, weight), normalized_shape, eps, True), weight, bias)


@composed
def rms_norm(
    input: TensorLike, normalized_shape: Sizes, weight: TensorLike | None = None, eps: float | None = None
) -> Tensor:
    """`x / sqrt(mean(x ** 2) + eps) * weight`, over the last axes. See `nn.RMSNorm`."""
    x = floating(input, weight)
    eps = float(np.finfo(x.dtype).eps) if eps is None else eps
    return _affine(_over_last_axes(x, normalized_shape, eps, False), weight, None)


@composed
def group_norm(
    input: TensorLike,
    num_groups: int,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each case's groups of channels, then scale and shift each channel. See `nn.GroupNorm`."""
    x = floating(input, weight)
    weight, bias = _along_channels(x, weight, bias)
    if x.ndim < 2 or x.shape[1] % num_groups:
        raise ValueError(f"axis 1 of an input of shape {x.shape} does not split into {num_groups} groups")
    groups = x.reshape(len(x), num_groups, math.prod(x.shape[1:]) // num_groups)
    scores = _standardized(groups, (2,), eps, centred=True)[0]
    return _affine(scores.reshape(x.shape), weight, bias)


def _by_channel(
    input: TensorLike,
    running: tuple[Tensor | None, Tensor | None],
    affine: tuple[TensorLike | None, TensorLike | None],
    measure: bool,
    momentum: float | Tensor,
    eps: float,
    across_batch: bool,
) -> Tensor:
    """Normalise each channel by its running statistics, or `measure` new ones and update those."""
    x = floating(input, running[0] if affine[0] is None else affine[0])
    mean, variance, weight, bias = _along_channels(x, *running, *affine)
    if not measure:
        if mean is None or variance is None:
            raise ValueError("without running_mean and running_var, the input's own statistics must be used")
        centred = x - mean
        factor = _affine(1 / (variance + eps).sqrt(), weight, None)
        return _affine(centred, factor, bias)
    spatial = tuple(range(2, x.ndim))
    axes = (0, *spatial) if across_batch else spatial
    if not x.size:  # It has nothing to measure, so the running statistics stay.
        return _affine(x.copy(), weight, bias)
    if (count := _count(x.shape, axes)) < 2:
        raise ValueError(
            f"a variance needs more than one value for each channel, but the input has shape {x.shape}. "
            "Pass a larger batch (drop a short last one), or call .eval() to use the running statistics."
        )
    scores, mean, variance = _standardized(x, axes, eps, centred=True)
    with no_grad():
        unbiased = operand(variance) * (count / (count - 1))
        for kept, measured in zip(running, (operand(mean), unbiased), strict=True):
            if kept is not None:
                average = measured.reshape(-1) if across_batch else measured.mean(axis=0).ravel()
                kept.copy_(operand(kept) * (1 - momentum) + average * momentum)
    return _affine(scores, weight, bias)


@composed
def batch_norm(
    input: TensorLike,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of (batch, channels, ...), then scale and shift it. See `nn.BatchNorm2d`.

    With `training`, it uses the batch's statistics and updates the running ones in place. Otherwise it uses
    the running ones.
    """
    return _by_channel(input, (running_mean, running_var), (weight, bias), training, momentum, eps, True)


@composed
def instance_norm(
    input: TensorLike,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of each case, then scale and shift it. See `nn.InstanceNorm2d`.

    With `use_input_stats`, it uses the input's statistics and updates any running ones in place. Otherwise
    it uses the running ones.
    """
    running = (running_mean, running_var)
    return _by_channel(input, running, (weight, bias), use_input_stats, momentum, eps, False)


class _Norm(Module):
    """A weight that starts at 1 and a bias that starts at 0, both optional."""

    def __init__(self, shape: Shape, weight: bool, bias: bool, placement: Placement) -> None:
        self.weight = new_parameter(*shape, **placement) if weight else None
        self.bias = new_parameter(*shape, **placement) if weight and bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        for parameter, start in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, start)


class LayerNorm(_Norm):
    """Layer normalisation, `(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes.

    Args:
        normalized_shape: The sizes of the last axes, over which the statistics are taken.
        eps: It is added to the variance, to avoid a division by 0.
        elementwise_affine: Whether to learn a weight and a bias of that shape.
        bias: False leaves out the bias alone.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> y = nn.LayerNorm(2)(tg.tensor([[1.0, 3.0], [10.0, 50.0]]))
        >>> np.allclose(y.tolist(), [[-1, 1], [-1, 1]], atol=1e-4)
        True
    """

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        self.normalized_shape, self.eps = _as_shape(normalized_shape), eps
        self.elementwise_affine = elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, bias, placement)

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, whose shape must end in `normalized_shape`."""
        return layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """Root mean square normalisation, `x / sqrt(mean(x ** 2) + eps) * weight`, over the last axes.

    Args:
        normalized_shape: The sizes of the last axes, over which the mean is taken.
        eps: By default, the machine epsilon of the dtype.
        elementwise_affine: Whether to learn a weight of that shape.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        self.normalized_shape, self.eps = _as_shape(normalized_shape), eps
        self.elementwise_affine = elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, False, placement)

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, whose shape must end in `normalized_shape`."""
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    """Group normalisation, `(x - mean) / sqrt(variance + eps) * weight + bias`.

    The statistics are those of each group of channels, in each case by itself.

    Args:
        num_groups: The number of groups. It must divide `num_channels`.
        num_channels: The size of the input's axis 1.
        eps: It is added to the variance, to avoid a division by 0.
        affine: Whether to learn a weight and a bias for each channel.
        bias: False leaves out the bias alone.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        check_divides(num_groups=num_groups, num_channels=num_channels)
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        super().__init__((num_channels,), affine, bias, placement)

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, of shape (batch, num_channels, ...)."""
        return group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class _ChannelNorm(_Norm):
    _across_batch: ClassVar[bool]  # It is also the default of `affine` and `track_running_stats`.
    _spatial: ClassVar[int]
    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    num_batches_tracked: Tensor | None = None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool | None = None,
        track_running_stats: bool | None = None,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine = self._across_batch if affine is None else affine
        self.track_running_stats = self._across_batch if track_running_stats is None else track_running_stats
        super().__init__((num_features,), self.affine, bias, placement)
        if self.track_running_stats:
            like = new_parameter(num_features, **placement)
            self.register_buffer("running_mean", zeros_like(like))
            self.register_buffer("running_var", ones_like(like))
            self.register_buffer("num_batches_tracked", zeros(dtype=np.int64))

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, the running variance to 1 and the count of batches to 0."""
        for buffer, start in ((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)):
            if buffer is not None:
                init.constant_(buffer, start)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0, and reset the running statistics."""
        super().reset_parameters()
        self.reset_running_stats()

    def _statistics(self) -> tuple[Tensor | None, Tensor | None]:
        """The running mean and variance, unless tracking was switched off for training."""
        frozen = self.training and not self.track_running_stats
        return (None, None) if frozen else (self.running_mean, self.running_var)


class _BatchNorm(_ChannelNorm):
    """With `momentum=None`, the running statistics are the plain average over all batches."""

    _across_batch = True

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, of shape (batch, num_features, ...). In training, update the running statistics."""
        x = asarray(x)
        mean, variance = self._statistics()
        if x.ndim != self._spatial + 2 and (x.ndim, self._spatial) != (2, 1):
            axes = "2 or 3" if self._spatial == 1 else self._spatial + 2
            raise ValueError(
                f"the input needs {axes} axes (batch, channels, then space), not shape {x.shape}"
            )
        measure = self.training or mean is None
        batches = self.num_batches_tracked if self.training and mean is not None else None
        momentum: Any = self.momentum
        if momentum is None and batches is not None:
            momentum = 1 / (batches + 1)
        result = batch_norm(x, mean, variance, self.weight, self.bias, measure, momentum, self.eps)
        if batches is not None:
            batches += 1  # Last, so that a refused batch is not counted.
        return result


class _InstanceNorm(_ChannelNorm):
    _across_batch = False

    def forward(self, x: TensorLike) -> Tensor:
        """Normalise `x`, of shape (batch, num_features, ...). The batch may be left out."""
        x = asarray(x)
        mean, variance = self._statistics()
        check_spatial(x, self._spatial)
        if x.ndim == self._spatial + 1:
            return self.forward(x[None])[0]
        measure = self.training or mean is None
        return instance_norm(x, mean, variance, self.weight, self.bias, measure, self.momentum or 0, self.eps)


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of (batch, channels) or (batch, channels, length). See `BatchNorm2d`."""

    _spatial = 1


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of (batch, channels, height, width).

    Each channel becomes `(x - mean) / sqrt(variance + eps) * weight + bias`. In training, the statistics are
    taken over the batch and the spatial axes. In evaluation, their running averages take their place.

    Args:
        num_features: The number of channels.
        eps: It is added to the variance, to avoid a division by 0.
        momentum: The weight of a new batch in the running averages. None weights all batches equally.
        affine: Whether to learn a weight and a bias for each channel. By default, it does.
        track_running_stats: Whether to keep running averages. By default, it does. Without them,
            evaluation uses the batch's statistics too.
        bias: False leaves out the bias alone.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> norm = nn.BatchNorm2d(1, momentum=0.5)
        >>> norm(tg.ones(4, 1, 2, 2)).shape
        (4, 1, 2, 2)
        >>> norm.running_mean.tolist()
        [0.5]
    """

    _spatial = 2


class BatchNorm3d(_BatchNorm):
    """Batch normalisation of (batch, channels, depth, height, width). See `BatchNorm2d`."""

    _spatial = 3


class InstanceNorm1d(_InstanceNorm):
    """Instance normalisation of (batch, channels, length). See `InstanceNorm2d`."""

    _spatial = 1


class InstanceNorm2d(_InstanceNorm):
    """Instance normalisation of (batch, channels, height, width).

    Each channel of each case becomes `(x - mean) / sqrt(variance + eps) * weight + bias`, with statistics
    taken over the spatial axes.

    Args:
        num_features: The number of channels.
        eps: It is added to the variance, to avoid a division by 0.
        momentum: The weight of a new batch in the running averages.
        affine: Whether to learn a weight and a bias for each channel. By default, it does not.
        track_running_stats: Whether to keep running averages for evaluation. By default, it does not.
        bias: False leaves out the bias alone.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    _spatial = 2


class InstanceNorm3d(_InstanceNorm):
    """Instance normalisation of (batch, channels, depth, height, width). See `InstanceNorm2d`."""

    _spatial = 3
