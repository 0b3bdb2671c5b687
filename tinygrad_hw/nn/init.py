"""Filling parameters with initial values, in place."""

from __future__ import annotations

import math
from typing import Any, TypeVar

import numpy as np

from ..core.dtypes import is_complex
from ..core.graph import no_grad
from ..core.tensor import Tensor, TensorLike
from ..ops import rand, rand_like, randn, randn_like
from ..ops.checks import require
from ..ops.rng.random import Generator
from .settings import check_choice, check_divides

T = TypeVar("T", bound=Tensor)


def constant_(tensor: T, val: TensorLike) -> T:
    """Fill a tensor with `val`, which may be an array that broadcasts to it, and return the tensor.

    Like every initialiser, it works in place and records no graph.

    Examples:
        >>> nn.init.constant_(nn.Linear(3, 2).bias, 0.5).tolist()
        [0.5, 0.5]
    """
    with no_grad():
        tensor.copy_(val)
    return tensor


def zeros_(tensor: T) -> T:
    """Fill a tensor with zeros, and return it."""
    return constant_(tensor, 0)


def ones_(tensor: T) -> T:
    """Fill a tensor with ones, and return it."""
    return constant_(tensor, 1)


def uniform_(tensor: T, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> T:
    """Fill a tensor with uniform draws between `a` and `b`, and return it."""
    require(a <= b, "uniform_ needs its lower bound first")
    low = a * (1 + 1j) if is_complex(tensor.dtype) else a
    return constant_(tensor, low + (b - a) * rand_like(tensor, generator=generator))


def normal_(tensor: T, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> T:
    """Fill a tensor with normal draws of this mean and standard deviation, and return it."""
    require(std >= 0, "a standard deviation must be at least 0")
    return constant_(tensor, mean + std * randn_like(tensor, generator=generator))


def trunc_normal_(
    tensor: T,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> T:
    """Fill a tensor with normal draws that lie between the values `a` and `b`, and return it."""
    from scipy.stats import truncnorm

    require(a < b and std > 0, "trunc_normal_ needs a below b, and std above 0")
    quantiles = rand(tensor.shape, dtype=np.float64, generator=generator).numpy()
    return constant_(tensor, truncnorm.ppf(quantiles, (a - mean) / std, (b - mean) / std, mean, std))


def eye_(tensor: T) -> T:
    """Fill a matrix with ones on its diagonal and zeros elsewhere, and return it."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_ fills a matrix, not a tensor of shape {tensor.shape}")
    return constant_(tensor, np.eye(len(tensor), tensor.shape[1]))


def dirac_(tensor: T, groups: int = 1) -> T:
    """Fill a convolution's weight so that it passes on as many channels of each group as it can."""
    if tensor.ndim < 3:
        raise ValueError(f"dirac_ fills a convolution's weight, not a tensor of shape {tensor.shape}")
    outputs, inputs, *kernel = tensor.shape
    check_divides(groups=groups, out_channels=outputs)
    values = np.zeros(tensor.shape)
    centre: Any = [size // 2 for size in kernel]
    values[:, :, *centre] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return constant_(tensor, values)


def sparse_(tensor: T, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> T:
    """Fill a matrix with normal draws, but for a random fraction `sparsity` of each column, which is 0."""
    if tensor.ndim != 2:
        raise ValueError(f"sparse_ fills a matrix, not a tensor of shape {tensor.shape}")
    shuffled = rand(tensor.shape, dtype=np.float64, generator=generator).numpy().argsort(axis=0)
    kept = shuffled >= math.ceil(sparsity * len(tensor))
    return constant_(tensor, normal_(tensor, 0.0, std, generator) * kept)


def orthogonal_(tensor: T, gain: float = 1.0, generator: Generator | None = None) -> T:
    """Fill a weight with `gain` times random orthonormal rows or columns, whichever are fewer.

    The axes after the first count as one.
    """
    rows, columns = len(tensor), _fans(tensor)["fan_in"]
    q, r = np.linalg.qr(
        randn(max(rows, columns), min(rows, columns), dtype=np.float64, generator=generator).numpy()
    )
    q *= gain * np.sign(r.diagonal())  # QR's own choice of signs would favour some directions.
    return constant_(tensor, (q.T if rows < columns else q).reshape(tensor.shape))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights' spread that makes up for an activation. `param` is a leaky ReLU's slope."""
    slope = 0.01 if param is None else param
    gains = {"relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "tanh": 5 / 3, "selu": 0.75}
    convolutions = [f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)]
    gains |= dict.fromkeys(["sigmoid", "linear", *convolutions], 1.0)
    check_choice("nonlinearity", nonlinearity, gains)
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    """How many inputs feed each output of a weight, and how many outputs each input feeds."""
    if tensor.ndim < 2:
        raise ValueError(f"this initialiser needs a weight of at least two axes, not shape {tensor.shape}")
    outputs, inputs, *kernel = tensor.shape
    return {"fan_in": inputs * math.prod(kernel), "fan_out": outputs * math.prod(kernel)}


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """PyTorch's private name, which many layers call to bound their bias."""
    fans = _fans(tensor)
    return fans["fan_in"], fans["fan_out"]


def _uniform_with_std(tensor: T, std: float, generator: Generator | None = None) -> T:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def xavier_uniform_(tensor: T, gain: float = 1.0, generator: Generator | None = None) -> T:
    """Fill a weight uniformly from `+-gain * sqrt(6 / (fan_in + fan_out))`, and return it."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: T, gain: float = 1.0, generator: Generator | None = None) -> T:
    """Fill a weight with normal draws of standard deviation `gain * sqrt(2 / (fan_in + fan_out))`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    check_choice("mode", mode, fans := _fans(tensor))
    return calculate_gain(nonlinearity, slope) / math.sqrt(fans[mode])


def kaiming_uniform_(
    tensor: T,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> T:
    """Fill a weight uniformly from `+-gain * sqrt(3 / fan)`. The arguments are `kaiming_normal_`'s."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: T,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> T:
    """Fill a weight with normal draws of standard deviation `gain / sqrt(fan)`, and return it.

    Args:
        tensor: Shape (outputs, inputs, ...), where any further axes are a kernel's.
        a: The negative slope, if the nonlinearity is "leaky_relu".
        mode: "fan_in" preserves the variance of the activations, and "fan_out" that of the gradients.
        nonlinearity: The activation after the layer, from which `calculate_gain` finds the gain.
        generator: The stream to draw from, if not the default one.
    """
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


# PyTorch's older names, which many published models still use.
constant, normal, orthogonal, uniform = constant_, normal_, orthogonal_, uniform_
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_
