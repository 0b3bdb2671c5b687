"""The table's entries for layers and losses. They stay whole, so that they keep their fast forms."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from ... import nn, ops
from ...nn import functional

F: Any = functional  # The arguments come from a graph, so no type checker can follow them.
_REDUCTIONS = ("none", "mean", "sum")


def same(owner: Any, names: str) -> dict[str, Callable[..., Any]]:
    """Ops whose arguments are those of our function of the same name."""
    return {name: getattr(owner, name.partition(".")[0]) for name in names.split()}


def scaled(x: Any, alpha: Any) -> Any:
    return x if alpha == 1 else x * alpha


def _convolution(function: Callable[..., Any]) -> Callable[..., Any]:
    """The settings come as lists, in which one number may stand for every axis."""
    return lambda *args: function(
        *[(x[0] if len(x) == 1 else tuple(x) or None) if type(x) is list else x for x in args]
    )


def _resize(mode: str, antialias: bool = False) -> Callable[..., Any]:
    def resize(x: Any, size: Any, *settings: Any) -> Any:
        *corners, scales = settings
        size, scales = size and tuple(size), scales and tuple(scales)
        return F.interpolate(x, size, scales, mode, *corners, antialias=antialias)

    return resize


def _weight_norm(v: Any, g: Any, dim: int) -> Any:
    others = tuple(axis for axis in range(v.ndim) if axis != dim)
    return v * (g / ops.sqrt(ops.sum(v * v, axis=others, keepdims=True)))


def _loss(function: Callable[..., Any], names: str) -> Callable[..., Any]:
    def loss(x: Any, target: Any, *values: Any) -> Any:
        settings = dict(zip(names.split(), values, strict=True))
        return function(x, target, **settings | {"reduction": _REDUCTIONS[settings["reduction"]]})

    return loss


def _recurrent(kind: Any, **options: Any) -> Callable[..., Any]:
    """Our layer, around the given weights. PyTorch's decomposition would unroll the loop over time."""

    def run(x: Any, start: Any, weights: list[Any], has_bias: bool, *settings: Any) -> tuple[Any, ...]:
        layer = kind.__new__(kind)  # Its `__init__` would draw weights.
        names = ("num_layers", "dropout", "training", "bidirectional", "batch_first")
        vars(layer).update(zip(names, settings, strict=True), **options)
        states = start if isinstance(start, list | tuple) else [start]
        layer.input_size, layer.hidden_size = weights[0].shape[1], states[-1].shape[-1]
        layer.proj_size = states[0].shape[-1] if states[0].shape[-1] != layer.hidden_size else 0
        held = {
            "weight_ih": True,
            "weight_hh": True,
            "bias_ih": has_bias,
            "bias_hh": has_bias,
            "weight_hr": layer.proj_size,
        }
        supply = iter(weights)
        for depth in range(layer.num_layers):
            for suffix, name in itertools.product(layer._suffixes(depth), held):
                setattr(layer, name + suffix, next(supply) if held[name] else None)
        output, final = layer.forward(x, start)
        return output, *(final if states is start else [final])

    return run


_WINDOWED = "conv{0}d conv{0}d.padding avg_pool{0}d max_pool{0}d"
LAYERS: dict[str, Callable[..., Any]] = {
    **same(
        F, "linear bilinear layer_norm group_norm rms_norm dropout alpha_dropout scaled_dot_product_attention"
    ),
    **same(F, "gelu silu mish relu6 hardtanh hardswish hardsigmoid leaky_relu selu celu prelu softplus glu"),
    **same(
        F, "softmax.int log_softmax.int pixel_shuffle pixel_unshuffle one_hot threshold cosine_similarity"
    ),
    **same(F, "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d"),
    **{
        name: _convolution(function) for n in "123" for name, function in same(F, _WINDOWED.format(n)).items()
    },
    "conv_transpose1d": _convolution(F.conv_transpose1d),
    "conv_transpose2d.input": _convolution(F.conv_transpose2d),
    "conv_transpose3d.input": _convolution(F.conv_transpose3d),
    "im2col": _convolution(F.unfold),
    "col2im": _convolution(F.fold),
    **{
        f"adaptive_max_pool{n}d": lambda x, size, n=n: getattr(F, f"adaptive_max_pool{n}d")(x, size, True)
        for n in "123"
    },
    **{f"upsample_nearest{n}d.vec": _resize("nearest") for n in "123"},
    "upsample_linear1d.vec": _resize("linear"),
    "upsample_bilinear2d.vec": _resize("bilinear"),
    "upsample_bicubic2d.vec": _resize("bicubic"),
    "upsample_trilinear3d.vec": _resize("trilinear"),
    "_upsample_bilinear2d_aa.vec": _resize("bilinear", antialias=True),
    "_upsample_bicubic2d_aa.vec": _resize("bicubic", antialias=True),
    "grid_sampler": lambda x, grid, mode, padding, corners: F.grid_sample(
        x, grid, ("bilinear", "nearest", "bicubic")[mode], ("zeros", "border", "reflection")[padding], corners
    ),
    "_softmax": lambda x, dim, half_to_float: F.softmax(x, dim),
    "_log_softmax": lambda x, dim, half_to_float: F.log_softmax(x, dim),
    "_weight_norm": _weight_norm,
    "pad": F.pad,
    "constant_pad_nd": lambda x, pad, value: F.pad(x, pad, value=value),
    "log_sigmoid": F.logsigmoid,
    "elu": lambda x, alpha, scale, inner: scaled(F.elu(scaled(x, inner), alpha), scale),
    "embedding": lambda weight, x, padding, by_frequency, sparse: F.embedding(
        x, weight, None if padding < 0 else padding, scale_grad_by_freq=by_frequency
    ),
    "batch_norm": lambda x, weight, bias, mean, var, *rest: F.batch_norm(x, mean, var, weight, bias, *rest),
    "instance_norm": lambda x, weight, bias, mean, var, *rest: F.instance_norm(
        x, mean, var, weight, bias, *rest
    ),
    "cross_entropy_loss": _loss(F.cross_entropy, "weight reduction ignore_index label_smoothing"),
    "nll_loss_nd": _loss(F.nll_loss, "weight reduction ignore_index"),
    "binary_cross_entropy": _loss(F.binary_cross_entropy, "weight reduction"),
    "binary_cross_entropy_with_logits": _loss(
        F.binary_cross_entropy_with_logits, "weight pos_weight reduction"
    ),
    "mse_loss": _loss(F.mse_loss, "reduction"),
    "l1_loss": _loss(F.l1_loss, "reduction"),
    "smooth_l1_loss": _loss(F.smooth_l1_loss, "reduction beta"),
    "huber_loss": _loss(F.huber_loss, "reduction delta"),
    "kl_div": _loss(F.kl_div, "reduction log_target"),
    "lstm.input": _recurrent(nn.LSTM),
    "gru.input": _recurrent(nn.GRU),
    "rnn_tanh.input": _recurrent(nn.RNN, nonlinearity="tanh"),
    "rnn_relu.input": _recurrent(nn.RNN, nonlinearity="relu"),
}
