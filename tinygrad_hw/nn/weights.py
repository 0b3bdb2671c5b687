"""What layers with weights share: making the weights, and fitting an input to them."""

from __future__ import annotations

from typing import Any, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from ..core.dtypes import is_complex, is_inexact
from ..core.methods import check_device
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, full, rand_like
from .init import constant_
from .module import Parameter


class Placement(TypedDict, total=False):
    """The keywords that every layer with weights takes. The dtype is float32 unless given."""

    device: Any
    dtype: DTypeLike | None


def new_parameter(*shape: int, device: Any = None, dtype: DTypeLike | None = None) -> Parameter:
    """Zeros, for the layer's `reset_parameters` to fill."""
    check_device(device)
    return Parameter(full(shape, 0, dtype))


def fill_uniform(fan: int, *parameters: Tensor | None) -> None:
    """The start of most layers' weights: uniform in +-1/sqrt(fan)."""
    for parameter in parameters:
        if parameter is not None:
            shift = 1 + 1j if is_complex(parameter.dtype) else 1
            constant_(parameter, (2 * rand_like(parameter) - shift) * float(fan) ** -0.5)


def floating(x: TensorLike, weight: TensorLike | None = None) -> Tensor:
    """An input in the weight's dtype. Without a weight, floats stay as they are."""
    if weight is not None:
        dtype = asarray(weight).dtype
        return asarray(x, dtype if is_inexact(dtype) else None)  # Whole weights must not round the input.
    x = asarray(x)
    return x if is_inexact(x.dtype) else x.astype(np.float32)


def misfit(x: Tensor, weight: Tensor, requirement: str) -> ValueError:
    """The error for an input that does not suit a layer's weight."""
    return ValueError(
        f"an input of shape {x.shape} does not fit a weight of shape {weight.shape}: {requirement}"
    )


def rows_for(weight: Tensor, x: TensorLike) -> Tensor:
    """An input in the layer's dtype, whose last axis matches the weight's."""
    dtype = weight.dtype
    x = asarray(x, dtype if is_inexact(dtype) else None)  # Whole weights must not round the input.
    if x.shape[-1:] != weight.shape[-1:]:
        raise misfit(x, weight, f"its last axis must have size {weight.shape[-1]}")
    return x
