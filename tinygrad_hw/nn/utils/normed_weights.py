"""Weight and spectral normalisation under PyTorch's older names, which have other `state_dict` keys."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

from ...core.tensor import Tensor
from ..module import Module, Parameter
from .computed import compute, forget, rules_of, stop_computing, take_tensor
from .weight_norms import (
    as_matrix,
    check_iterations,
    iterate_power,
    lengths,
    output_axis,
    random_directions,
    singular_value,
    with_lengths,
)

M = TypeVar("M", bound=Module)


class _ReadOnly:
    def write(self, module: Any, name: str, value: Tensor) -> None:
        sources = [key for key in vars(module) if key.startswith(f"{name}_")]
        raise AttributeError(f"{name!r} is computed from {', '.join(sources)}; change those instead")


@dataclass(frozen=True)
class _WeightNorm(_ReadOnly):
    dim: int | None

    def read(self, module: Any, name: str) -> Tensor:
        return with_lengths(getattr(module, f"{name}_g"), getattr(module, f"{name}_v"), self.dim)


@dataclass(frozen=True)
class _SpectralNorm(_ReadOnly):
    """It is also the hook that runs the power iteration before each call."""

    name: str
    iterations: int
    eps: float
    dim: int

    def __call__(self, module: Any, inputs: Any) -> None:
        if not module._was_called:
            module._was_called = True
        if module.training:
            weight, u, v = self._parts(module)
            iterate_power(as_matrix(weight, self.dim).mH, v, u, self.iterations, self.eps)

    def _parts(self, module: Any) -> list[Tensor]:
        return [getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v")]

    def normalized(self, module: Any) -> Tensor:
        weight, u, v = self._parts(module)
        return weight / singular_value(as_matrix(weight, self.dim), u, v)

    def read(self, module: Any, name: str) -> Tensor:
        # As in PyTorch, it is the original until the first call, so that it can still be initialised.
        return self.normalized(module) if module._was_called else self._parts(module)[0]


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learn a weight's length and its direction apart: `weight = weight_g * weight_v / norm(weight_v)`.

    The arguments are those of `parametrizations.weight_norm`.

    Examples:
        >>> list(nn.utils.weight_norm(nn.Linear(3, 2)).state_dict())
        ['bias', 'weight_g', 'weight_v']
    """
    weight = take_tensor(module, name).detach().clone()
    setattr(module, f"{name}_g", Parameter(lengths(weight, dim)))
    setattr(module, f"{name}_v", Parameter(weight))
    compute(module, name, _WeightNorm(dim))
    return module


def spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """Divide a weight by its largest singular value: `weight_orig / (weight_u @ weight_orig @ weight_v)`.

    The power iteration runs before each call of the layer in training. The arguments are those of
    `parametrizations.spectral_norm`.
    """
    check_iterations(n_power_iterations)
    weight = take_tensor(module, name)
    rule = _SpectralNorm(name, n_power_iterations, eps, output_axis(module, dim))
    u, v = random_directions(as_matrix(weight, rule.dim), eps)
    setattr(module, f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    vars(module).setdefault("_was_called", False)
    compute(module, name, rule)
    setattr(module, f"_{name}_iteration", module.register_forward_pre_hook(rule))
    return module


def _make_plain(module: Module, name: str, value: Tensor, *parts: str) -> None:
    stop_computing(module, name)
    forget(module, *(f"{name}_{part}" for part in parts))
    setattr(module, name, Parameter(value.detach()))


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Undo `weight_norm`: the weight becomes a plain parameter, with its present value."""
    if not isinstance(rules_of(module).get(name), _WeightNorm):
        raise ValueError(f"{name!r} of this {type(module).__name__} has no weight_norm")
    _make_plain(module, name, getattr(module, name), "g", "v")
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Undo `spectral_norm`: the weight becomes a plain parameter, with its present, normalised value."""
    if not isinstance(rule := rules_of(module).get(name), _SpectralNorm):
        raise ValueError(f"{name!r} of this {type(module).__name__} has no spectral_norm")
    vars(module).pop(f"_{name}_iteration").remove()
    _make_plain(module, name, rule.normalized(module), "orig", "u", "v")
    return module
