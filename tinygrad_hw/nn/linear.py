"""Affine layers."""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from ..core.dispatch import composed
from ..core.primitive import primitive
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray
from ..ops.contractions.products import product
from ..ops.reducing.reductions import total
from .module import Module
from .weights import Placement, fill_uniform, floating, new_parameter, rows_for


def _as_rows(x: Any) -> Any:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _product(x: Any, matrix: Any) -> Any:
    if x.ndim == 2:
        return product(x, matrix)
    return product(_as_rows(x), matrix).reshape((*x.shape[:-1], matrix.shape[1]))


def _linear_example(draw: Any) -> Any:
    x, outputs = draw.array(draw.shape(min_dims=1)), draw.integer(1, draw.max_side)
    return draw.call(x, draw.array((outputs, x.shape[-1])), draw.choice(draw.array((outputs,)), 0))


@primitive(
    [
        lambda g, out, x, weight, bias: _product(g, weight),
        lambda g, out, x, weight, bias: product(_as_rows(g).T, _as_rows(x)),
        lambda g, out, x, weight, bias: total(_as_rows(g), (0,), keepdims=False),
    ],
    expand=True,
    holomorphic=True,
    example=_linear_example,
)
def _linear(x: Any, weight: Any, bias: Any) -> Any:
    """One node, since eager code spends most of a small model's time on recording. No bias is 0."""
    result = _product(x, weight.T)
    if type(result) is np.ndarray and type(bias) is np.ndarray and result.dtype == bias.dtype:
        result += bias  # While it is in the cache, and with no second array.
        return result
    return result if type(bias) is int else result + bias


@composed
def linear(input: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> Tensor:
    """`input @ weight.T + bias`.

    Args:
        input: Shape (..., in_features).
        weight: Shape (out_features, in_features).
        bias: Shape (out_features,).

    Returns:
        Shape (..., out_features).

    Examples:
        >>> F.linear(tg.tensor([1.0, 2.0]), tg.tensor([[3.0, 4.0]]), tg.tensor([0.5])).tolist()
        [11.5]
    """
    weight = asarray(weight)
    x = rows_for(weight, input)
    offset = None if bias is None else asarray(bias)
    if weight.ndim == 2 and (offset is None or offset.shape == weight.shape[:1]):
        return _linear(x, weight, 0 if offset is None else offset)
    return x @ weight.T + (0 if offset is None else offset)


class Linear(Module):
    """A fully connected layer, `x @ weight.T + bias`.

    The weight has shape (out_features, in_features). It and the bias start uniform in +-1/sqrt(in_features).

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the result's last axis.
        bias: Whether to add a learned bias.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> layer = nn.Linear(3, 2)
        >>> layer(tg.randn(5, 3)).shape
        (5, 2)
        >>> layer.weight.shape
        (2, 3)
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        if in_features < 1 or out_features < 1:
            raise ValueError(
                f"Linear needs at least one input and one output, not {in_features} and {out_features}"
            )
        self.in_features, self.out_features = in_features, out_features
        self.weight = new_parameter(out_features, in_features, **placement)
        self.bias = new_parameter(out_features, **placement) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from +-1/sqrt(in_features)."""
        fill_uniform(self.in_features, self.weight, self.bias)

    def forward(self, x: TensorLike) -> Tensor:
        """From (..., in_features) to (..., out_features)."""
        return linear(x, self.weight, self.bias)


@composed
def bilinear(
    input1: TensorLike, input2: TensorLike, weight: TensorLike, bias: TensorLike | None = None
) -> Tensor:
    """`out[..., k] = input1 @ weight[k] @ input2 + bias[k]`.

    Args:
        input1: Shape (..., in1_features).
        input2: Shape (..., in2_features), with the same leading axes.
        weight: Shape (out_features, in1_features, in2_features).
        bias: Shape (out_features,).
    """
    weight = asarray(weight)
    x1, x2 = floating(input1, weight), floating(input2, weight)
    if (
        weight.ndim != 3
        or x1.shape[:-1] != x2.shape[:-1]
        or x1.shape[-1:] + x2.shape[-1:] != weight.shape[1:]
    ):
        raise ValueError(
            f"inputs of shapes {x1.shape} and {x2.shape} do not fit a weight of shape {weight.shape}: "
            "they must be (..., m), (..., n) and (outputs, m, n)"
        )
    halfway = linear(x2, weight.flatten(0, 1)).reshape(*x2.shape[:-1], *weight.shape[:2])
    result = (halfway * x1[..., None, :]).sum(axis=-1)
    return result if bias is None else result + asarray(bias, result.dtype)


class Bilinear(Module):
    """A bilinear form for each output, `x1 @ weight[k] @ x2 + bias[k]`.

    The weight and the bias start uniform in +-1/sqrt(in1_features).

    Args:
        in1_features: The size of the first input's last axis.
        in2_features: The size of the second input's last axis.
        out_features: The size of the result's last axis.
        bias: Whether to add a learned bias.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        if min(sizes := (out_features, in1_features, in2_features)) < 1:
            raise ValueError(f"Bilinear needs at least one feature everywhere, not a weight of shape {sizes}")
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self.weight = new_parameter(*sizes, **placement)
        self.bias = new_parameter(out_features, **placement) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from +-1/sqrt(in1_features)."""
        fill_uniform(self.in1_features, self.weight, self.bias)

    def forward(self, input1: TensorLike, input2: TensorLike) -> Tensor:
        """From (..., in1_features) and (..., in2_features) to (..., out_features)."""
        return bilinear(input1, input2, self.weight, self.bias)
