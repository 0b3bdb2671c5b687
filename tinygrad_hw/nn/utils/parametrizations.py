"""Weight and spectral normalisation, as parametrizations. `parametrize.remove_parametrizations` ends them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from ...core.tensor import Tensor
from ..module import Module
from .parametrize import register_parametrization
from .weight_norms import (
    as_matrix,
    check_iterations,
    iterate_power,
    lengths,
    output_axis,
    random_directions,
    singular_value,
    unit,
    with_lengths,
)

__all__ = ["spectral_norm", "weight_norm"]

M = TypeVar("M", bound=Module)

_FIRST_ITERATIONS = 15  # So that the estimate is of use from the start.


@dataclass(eq=False)
class _WeightNorm(Module):
    dim: int | None

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return with_lengths(g, v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return lengths(weight, self.dim), weight


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        check_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = as_matrix(weight, dim)
            u, v = random_directions(matrix, eps)
            iterate_power(matrix, u, v, _FIRST_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return unit(weight, self.eps)
        matrix = as_matrix(weight, self.dim)
        if self.training:
            iterate_power(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / singular_value(matrix, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learn a weight's length and its direction apart: `weight = g * v / norm(v)`.

    Args:
        module: The layer, which is changed and returned. `g` and `v` become its parameters
            `parametrizations.<name>.original0` and `original1`.
        name: The weight.
        dim: The axis along which each slice has its own length. None gives one length to the whole.

    Examples:
        >>> list(nn.utils.parametrizations.weight_norm(nn.Linear(3, 2, bias=False)).state_dict())
        ['parametrizations.weight.original0', 'parametrizations.weight.original1']
    """
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """Divide a weight by its largest singular value: `weight = original / (u @ original @ v)`.

    Args:
        module: The layer, which is changed and returned.
        name: The weight. It counts as a matrix, with axis `dim` against all the others.
        n_power_iterations: The steps of power iteration that improve `u` and `v`, each time that the weight
            is read in training.
        eps: A vector's norm counts as at least this.
        dim: The axis of the outputs. It is 0, or for a transposed convolution 1, unless given.
    """
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer called {name!r}")
    function = _SpectralNorm(weight, n_power_iterations, output_axis(module, dim), eps)
    return register_parametrization(module, name, function)
