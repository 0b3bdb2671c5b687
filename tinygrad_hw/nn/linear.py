"""Affine layers."""

from __future__ import annotations

from typing import Unpack

from ..dispatch import composed
from ..ops import asarray
from ..tensor import Tensor, TensorLike
from .module import Module
from .weights import Placement, fill_uniform, new_parameter, rows_for


@composed
def linear(input: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> Tensor:
    weight = asarray(weight)
    product: Tensor = rows_for(weight, input) @ weight.T
    return product if bias is None else product + bias


class Linear(Module):
    """`x @ weight.T + bias`, with both starting uniform in +-1/sqrt(in_features)."""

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
        fill_uniform(self.in_features, self.weight, self.bias)

    def forward(self, x: TensorLike) -> Tensor:
        return linear(x, self.weight, self.bias)
