"""Convolutions and their transposes, over one, two or three spatial axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, Unpack

import numpy as np

from ..core.dispatch import composed
from ..core.dtypes import is_inexact
from ..core.graph import Shape
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray
from ..ops.contractions.convolution import Window, convolve, convolve_transposed
from .module import Module
from .settings import Sizes, check_choice, check_divides, check_spatial, per_axis
from .spatial.padding import pad_last_axes
from .weights import Placement, fill_uniform, floating, misfit, new_parameter


def _window(weight: Tensor, stride: Sizes, dilation: Sizes) -> Window:
    count = weight.ndim - 2
    return Window(weight.shape[2:], per_axis("stride", stride, count), per_axis("dilation", dilation, count))


def _padding(padding: Sizes | str, window: Window) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(n, n) for n in per_axis("padding", padding, len(window.size), least=0)]
    check_choice("padding", padding, ("same", "valid"))
    if padding == "same" and max(window.stride) > 1:
        raise ValueError(f"padding='same' needs a stride of 1, not {window.stride}; give it as a number")
    return [((span - 1) // 2, span // 2) if padding == "same" else (0, 0) for span in window.span]


def _filtered(
    input: TensorLike, weight: Tensor, bias: TensorLike | None, channels: int, run: Callable[[Tensor], Tensor]
) -> Tensor:
    """Check the input, give it a batch axis if it has none, `run` the filters and add the bias."""
    x = asarray(input, weight.dtype)
    count = weight.ndim - 2
    if x.ndim - count not in (1, 2) or x.shape[-count - 1] != channels:
        layout = ", ".join([str(channels), *["depth", "height", "width"][-count:]])
        raise misfit(x, weight, f"it must be (batch, {layout}), with or without the batch")
    result = run(x) if x.ndim == weight.ndim else run(x[None])[0]
    if bias is None:
        return result
    bias = floating(bias, result)
    outputs = result.shape[-count - 1]
    if bias.shape != (outputs,):
        raise ValueError(
            f"the bias needs one value for each of {outputs} outputs, but has shape {bias.shape}"
        )
    return result + bias.reshape(-1, *[1] * count)


def _filters(weight: TensorLike, input: TensorLike, count: int) -> Tensor:
    weight = asarray(weight)
    if not is_inexact(weight.dtype):  # Such as an edge detector, written in whole numbers.
        weight = asarray(weight, np.result_type(weight.dtype, asarray(input).dtype))
    if weight.ndim != count + 2:
        raise ValueError(
            f"a {count}d convolution needs a weight of {count + 2} axes, not shape {weight.shape}"
        )
    return weight


def _conv(
    count: int,
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    w = _filters(weight, input, count)
    window = _window(w, stride, dilation)
    settings = (window.stride, _padding(padding, window), window.dilation, groups)
    return _filtered(input, w, bias, w.shape[1] * groups, lambda x: convolve(x, w, *settings))


def _conv_transpose(
    count: int,
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    w = _filters(weight, input, count)
    window = _window(w, stride, dilation)
    extra = per_axis("output_padding", output_padding, count, least=0)
    if any(n >= max(limits) for n, *limits in zip(extra, window.stride, window.dilation, strict=True)):
        raise ValueError(f"output_padding must be below the stride or the dilation, but it is {extra}")
    settings = (window.stride, _padding(padding, window), extra, window.dilation, groups)
    return _filtered(input, w, bias, len(w), lambda x: convolve_transposed(x, w, *settings))


@composed
def conv1d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (batch, channels, length) with filters. See `conv2d`."""
    return _conv(1, input, weight, bias, stride, padding, dilation, groups)


@composed
def conv2d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate images with filters. Each size is one number, or one for each spatial axis.

    Args:
        input: Shape (batch, channels, height, width), with or without the batch.
        weight: Shape (outputs, channels / groups, kernel height, kernel width).
        bias: Shape (outputs,).
        stride: The distance between windows.
        padding: The number of zeros added on each side, or "valid" for none, or "same" to keep the size.
        dilation: The distance between the elements of a window.
        groups: The number of groups of channels, each of which feeds its own group of outputs.

    Returns:
        Shape (batch, outputs, height, width), where a side of `n` has become
        `(n + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1`.

    Examples:
        >>> F.conv2d(tg.ones(1, 1, 2, 3), tg.ones(1, 1, 2, 2)).tolist()
        [[[[4.0, 4.0]]]]
    """
    return _conv(2, input, weight, bias, stride, padding, dilation, groups)


@composed
def conv3d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (batch, channels, depth, height, width) with filters. See `conv2d`."""
    return _conv(3, input, weight, bias, stride, padding, dilation, groups)


@composed
def conv_transpose1d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv1d`. See `conv_transpose2d`."""
    return _conv_transpose(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composed
def conv_transpose2d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`: each input element adds a multiple of the kernel to the result.

    Args:
        input: Shape (batch, channels, height, width), with or without the batch.
        weight: Shape (channels, outputs / groups, kernel height, kernel width).
        bias: Shape (outputs,).
        stride: The distance in the result between neighbouring input elements.
        padding: The number of elements cut from each side of the result.
        output_padding: The number of elements added to the far side of each axis.
        groups: The number of groups of channels, each of which feeds its own group of outputs.
        dilation: The distance between the elements of the kernel.

    Returns:
        Shape (batch, outputs, height, width), where a side of `n` has become
        `(n - 1) * stride - 2 * padding + dilation * (kernel - 1) + output_padding + 1`.
    """
    return _conv_transpose(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composed
def conv_transpose3d(
    input: TensorLike,
    weight: TensorLike,
    bias: TensorLike | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv3d`. See `conv_transpose2d`."""
    return _conv_transpose(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


_CONV = (conv1d, conv2d, conv3d)
_TRANSPOSED: tuple[Callable[..., Tensor], ...] = (conv_transpose1d, conv_transpose2d, conv_transpose3d)


class _Filters(Module):
    _spatial: ClassVar[int]
    _transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        check_divides(groups=groups, in_channels=in_channels)
        check_divides(groups=groups, out_channels=out_channels)
        check_choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate", "circular"))
        count = self._spatial
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis("kernel_size", kernel_size, count)
        self.stride = per_axis("stride", stride, count)
        self.padding = padding if isinstance(padding, str) else per_axis("padding", padding, count, least=0)
        self.dilation = per_axis("dilation", dilation, count)
        self.groups, self.padding_mode = groups, padding_mode
        first, second = (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        self.weight = new_parameter(first, second // groups, *self.kernel_size, **placement)
        self.bias = new_parameter(out_channels, **placement) if bias else None
        _padding(padding, _window(self.weight, stride, dilation))  # A bad choice fails here, not in use.
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from +-1/sqrt(n), where n is the size of `weight[0]`."""
        fill_uniform(math.prod(self.weight.shape[1:]), self.weight, self.bias)


class _Conv(_Filters):
    def forward(self, x: TensorLike) -> Tensor:
        """From (batch, in_channels, ...) to (batch, out_channels, ...). The batch may be left out."""
        weight = self.weight  # Once, since it may be computed.
        padding: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            x = asarray(x)
            check_spatial(x, self._spatial)
            pairs = _padding(padding, _window(weight, self.stride, self.dilation))
            x = pad_last_axes(x, pairs, self.padding_mode)
            padding = 0
        conv = _CONV[self._spatial - 1]
        return conv(x, weight, self.bias, self.stride, padding, self.dilation, self.groups)


class _ConvTranspose(_Filters):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        if padding_mode != "zeros" or isinstance(padding, str):
            raise ValueError(
                "a transposed convolution takes only numbers as padding, and only the mode 'zeros'"
            )
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, **placement
        )
        self.output_padding = per_axis("output_padding", output_padding, self._spatial, least=0)

    def forward(self, x: TensorLike, output_size: Sequence[int] | None = None) -> Tensor:
        """From (batch, in_channels, ...) to (batch, out_channels, ...). The batch may be left out.

        A strided convolution shrinks several sizes to the same one. `output_size` says which of them to
        grow back to, and takes the place of `output_padding`.
        """
        extra = self.output_padding if output_size is None else self._padding_for(asarray(x), output_size)
        conv = _TRANSPOSED[self._spatial - 1]
        return conv(x, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)

    def _padding_for(self, x: Tensor, output_size: Sequence[int]) -> Shape:
        count = self._spatial
        window = Window(self.kernel_size, self.stride, self.dilation)
        axes = zip(x.shape[-count:], window.stride, window.span, _padding(self.padding, window), strict=True)
        least = tuple((n - 1) * step + span - sum(pair) for n, step, span, pair in axes)
        extra = tuple(wanted - n for wanted, n in zip(output_size[-count:], least, strict=True))
        if not all(0 <= n < step for n, step in zip(extra, window.stride, strict=True)):
            raise ValueError(
                f"an input of shape {x.shape} cannot grow to {tuple(output_size)}: "
                f"its sides become {least}, plus less than a stride"
            )
        return extra


class Conv1d(_Conv):
    """A convolution of (batch, channels, length). See `Conv2d`."""

    _spatial = 1


class Conv2d(_Conv):
    """A convolution of images: `y[o] = bias[o] + sum(correlate(x[c], weight[o, c]) for c in channels)`.

    It maps (batch, in_channels, height, width) to (batch, out_channels, height, width), where a side of `n`
    becomes `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`. Each size below is one
    number, or one for each spatial axis.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of filters, and so of channels of the result.
        kernel_size: The size of a filter.
        stride: The distance between windows.
        padding: The number of elements added on each side, "valid" for none, or "same" to keep the size.
        dilation: The distance between the elements of a window.
        groups: The number of groups of channels, each of which feeds its own group of outputs.
        bias: Whether to add a learned number to each output channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> conv = nn.Conv2d(3, 16, kernel_size=3, stride=2, padding=1)
        >>> conv(tg.randn(4, 3, 8, 8)).shape
        (4, 16, 4, 4)
        >>> conv.weight.shape
        (16, 3, 3, 3)
    """

    _spatial = 2


class Conv3d(_Conv):
    """A convolution of (batch, channels, depth, height, width). See `Conv2d`."""

    _spatial = 3


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`, with the formula and arguments of `ConvTranspose2d`."""

    _spatial = 1


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`: each input element adds a multiple of the kernel to the result.

    A side of `n` becomes
    `(n - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1`.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the result.
        kernel_size: The size of a filter.
        stride: The distance in the result between neighbouring input elements.
        padding: The number of elements cut from each side of the result.
        output_padding: The number of elements added to the far side of each axis.
        groups: The number of groups of channels, each of which feeds its own group of outputs.
        bias: Whether to add a learned number to each output channel.
        dilation: The distance between the elements of the kernel.
        padding_mode: Only "zeros".
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> nn.ConvTranspose2d(8, 3, 4, stride=2, padding=1)(tg.randn(1, 8, 5, 5)).shape
        (1, 3, 10, 10)
    """

    _spatial = 2


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`, with the formula and arguments of `ConvTranspose2d`."""

    _spatial = 3
