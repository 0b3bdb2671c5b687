"""einops on our tensors, and its layers as our modules. Importing einops imports this too."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from einops import _backends
from einops.layers import RearrangeMixin, ReduceMixin
from einops.layers._einmix import _EinmixMixin

from .. import ops
from ..core import foreign
from ..core.dtypes import is_inexact
from ..core.graph import Array, state
from ..core.tensor import Tensor
from ..nn import Module, Parameter

__all__ = ["EinMix", "Rearrange", "Reduce"]


class _Backend(_backends.AbstractBackend):
    framework_name = "tinygrad_hw"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, Tensor)

    def from_numpy(self, x: Array) -> Tensor:
        return Tensor(x)

    def to_numpy(self, x: Tensor) -> Array:
        return x.numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return ops.arange(start, stop)

    def shape(self, x: Tensor) -> Sequence[int]:
        # einops caches by a shape that it can hash, which would fix the sizes that vary in a compiled step.
        return x.shape if state.trace is None else list(x.shape)

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return ops.stack(tensors)

    def add_axes(self, x: Tensor, n_axes: int, pos2len: dict[int, int]) -> Tensor:
        sizes = [pos2len.get(axis, -1) for axis in range(n_axes)]
        return x.unsqueeze(tuple(pos2len)).expand(sizes).copy()  # A copy, so that it can be written to.

    def concat(self, tensors: list[Tensor], axis: int) -> Tensor:
        return ops.concatenate(tensors, axis)

    def is_float_type(self, x: Tensor) -> bool:
        return is_inexact(x.dtype)

    def layers(self) -> Any:
        return sys.modules[__name__]

    def einsum(self, pattern: str, *x: Tensor) -> Tensor:
        return ops.einsum(pattern, *x)


class Rearrange(RearrangeMixin, Module):
    """`einops.rearrange` as a layer: `Rearrange(pattern, **axes_lengths)`."""

    def forward(self, x: Tensor) -> Tensor:
        """Apply the pattern."""
        return self._apply_recipe(x)  # type: ignore[no-any-return, no-untyped-call]


class Reduce(ReduceMixin, Module):
    """`einops.reduce` as a layer: `Reduce(pattern, reduction, **axes_lengths)`."""

    def forward(self, x: Tensor) -> Tensor:
        """Apply the pattern."""
        return self._apply_recipe(x)  # type: ignore[no-any-return, no-untyped-call]


class EinMix(_EinmixMixin, Module):
    """einops' linear layer: `EinMix(pattern, weight_shape, bias_shape=None, **axes_lengths)`."""

    def _create_parameters(
        self, weight_shape: Any, weight_bound: Any, bias_shape: Any, bias_bound: Any
    ) -> None:
        self.weight = _uniform(weight_shape, weight_bound)
        self.bias = None if bias_shape is None else _uniform(bias_shape, bias_bound)

    def _create_rearrange_layers(
        self, pre_pattern: Any, pre_lengths: Any, post_pattern: Any, post_lengths: Any
    ) -> None:
        self.pre_rearrange = pre_pattern and Rearrange(pre_pattern, **pre_lengths)
        self.post_rearrange = post_pattern and Rearrange(post_pattern, **post_lengths)

    def forward(self, x: Tensor) -> Tensor:
        """Mix the axes that the weight has, and add the bias."""
        if self.pre_rearrange:
            x = self.pre_rearrange(x)
        x = ops.einsum(self.einsum_pattern, x, self.weight)
        if self.bias is not None:
            x = x + self.bias
        return self.post_rearrange(x) if self.post_rearrange else x


def _uniform(shape: Sequence[int], bound: float) -> Parameter:
    return Parameter(ops.zeros(shape).uniform_(-bound, bound))


# einops would do this on first use, which may be inside a compiled step.
_backends._loaded_backends[_Backend.framework_name] = _backend = _Backend()
_backends._type2backend.update({Tensor: _backend, Parameter: _backend})
sys.modules["einops.layers.tinygrad_hw"] = sys.modules[__name__]

# Its PyTorch layers without weights hold only a pattern, so ours can take their place in a model.
foreign.REPLACEMENTS["einops.layers.torch.Rearrange"] = lambda x: Rearrange(x.pattern, **x.axes_lengths)
foreign.REPLACEMENTS["einops.layers.torch.Reduce"] = lambda x: Reduce(
    x.pattern, x.reduction, **x.axes_lengths
)
