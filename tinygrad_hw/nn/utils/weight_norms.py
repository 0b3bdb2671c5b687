"""The arithmetic of weight and spectral normalisation, which both of PyTorch's interfaces to them share."""

from __future__ import annotations

from numpy.lib.array_utils import normalize_axis_index

from ...core.dtypes import conjugated
from ...core.graph import no_grad
from ...core.tensor import Tensor
from ...ops import linalg, moveaxis, randn
from ..distances import normalize
from ..module import Module


def lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along an axis. In PyTorch, -1 means what None does: the norm of the whole."""
    if dim is None or dim == -1:
        return linalg.vector_norm(weight)
    kept = normalize_axis_index(dim, weight.ndim)
    others = tuple(axis for axis in range(weight.ndim) if axis != kept)
    return linalg.vector_norm(weight, axis=others, keepdims=True) if others else abs(weight)


def with_lengths(g: Tensor, v: Tensor, dim: int | None) -> Tensor:
    """The directions `v`, scaled to the lengths `g`."""
    return v * (g / lengths(v, dim))


def output_axis(module: Module, dim: int | None) -> int:
    """A transposed convolution's weight has its outputs second."""
    return int(getattr(module, "_transposed", False)) if dim is None else dim


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    """A weight with one row for each position along `dim`."""
    return moveaxis(weight, dim, 0).reshape(weight.shape[dim], -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the left and the right singular vector."""
    return [unit(randn(size, dtype=matrix.dtype), eps) for size in matrix.shape]


def unit(vector: Tensor, eps: float) -> Tensor:
    """A vector divided by its length, or by `eps` if that is more."""
    return normalize(vector, 2.0, 0, eps)


def iterate_power(matrix: Tensor, first: Tensor, second: Tensor, times: int, eps: float) -> None:
    """Bring the guesses, in place, nearer to the leading singular vectors: `first` is the left one."""
    with no_grad():
        for _ in range(times):
            first.copy_(unit(matrix @ second, eps))
            second.copy_(unit(conjugated(conjugated(first) @ matrix), eps))


def singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """The estimate from guesses at its left and right vectors."""
    value: Tensor = conjugated(u) @ (matrix @ v)
    return value


def check_iterations(count: int) -> None:
    """Raise unless the power method is to take at least one step."""
    if count < 1:
        raise ValueError(f"n_power_iterations must be at least 1, not {count}")
