"""Layers that take their number of inputs from their first call, and then become the ordinary layer."""

from __future__ import annotations

from typing import Any, ClassVar, Unpack

from ..core.tensor import TensorLike
from ..core.trace import active_traces
from ..ops import asarray
from .convolution import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from .linear import Linear
from .module import Module
from .normalization import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
)
from .settings import Sizes
from .weights import Placement


class _Lazy(Module):
    _axis: ClassVar[int]  # The input's axis of features or channels.
    _layer: ClassVar[Any]
    _settings: tuple[tuple[Any, ...], Any]  # Its other arguments, by position and by name.

    def _require_weights(self) -> None:
        raise RuntimeError(
            f"a {type(self).__name__} has no weights until its first call. Call the model once on an input, "
            "before you compile it, make an optimiser for it, or load, save or cast its weights."
        )

    def forward(self, x: TensorLike, *others: Any, **named: Any) -> Any:
        """Make the weights to fit `x`, and apply the layer."""
        if any(active_traces()):
            self._require_weights()
        if type(self).__module__ != __name__:  # Its own methods would be lost with its class.
            raise TypeError(f"{type(self).__name__} cannot subclass a lazy layer; hold one as an attribute")
        x = asarray(x)
        if not -x.ndim <= self._axis < x.ndim:
            raise ValueError(f"an input of shape {x.shape} has too few axes for this layer")
        settings, named_settings = self._settings
        built = self._layer(x.shape[self._axis], *settings, **named_settings)
        del self._settings
        vars(self).update(vars(built))
        self.__class__ = type(built)
        return self.forward(x, *others, **named)


class LazyLinear(_Lazy):
    """A `Linear` whose `in_features` is the last size of its first input.

    Examples:
        >>> layer = nn.LazyLinear(2)
        >>> layer(tg.randn(5, 3)).shape, layer.weight.shape
        ((5, 2), (2, 3))
    """

    _layer, _axis = Linear, -1

    def __init__(self, out_features: int, bias: bool = True, **placement: Unpack[Placement]) -> None:
        self._settings = (out_features, bias), placement


class _LazyConv(_Lazy):
    def __init__(self, out_channels: int, kernel_size: Sizes, *settings: Any, **named_settings: Any) -> None:
        self._settings = (out_channels, kernel_size, *settings), named_settings


class _LazyNorm(_Lazy):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        **named_settings: Any,
    ) -> None:
        self._settings = (eps, momentum, affine, track_running_stats), named_settings


class LazyConv1d(_LazyConv):
    """A `Conv1d` that takes `in_channels` from its first input."""

    _layer, _axis = Conv1d, -2


class LazyConv2d(_LazyConv):
    """A `Conv2d` that takes `in_channels` from its first input."""

    _layer, _axis = Conv2d, -3


class LazyConv3d(_LazyConv):
    """A `Conv3d` that takes `in_channels` from its first input."""

    _layer, _axis = Conv3d, -4


class LazyConvTranspose1d(_LazyConv):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    _layer, _axis = ConvTranspose1d, -2


class LazyConvTranspose2d(_LazyConv):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    _layer, _axis = ConvTranspose2d, -3


class LazyConvTranspose3d(_LazyConv):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    _layer, _axis = ConvTranspose3d, -4


class LazyBatchNorm1d(_LazyNorm):
    """A `BatchNorm1d` that takes `num_features` from its first input."""

    _layer, _axis = BatchNorm1d, 1


class LazyBatchNorm2d(_LazyNorm):
    """A `BatchNorm2d` that takes `num_features` from its first input."""

    _layer, _axis = BatchNorm2d, 1


class LazyBatchNorm3d(_LazyNorm):
    """A `BatchNorm3d` that takes `num_features` from its first input."""

    _layer, _axis = BatchNorm3d, 1


class LazyInstanceNorm1d(_LazyNorm):
    """An `InstanceNorm1d` that takes `num_features` from its first input."""

    _layer, _axis = InstanceNorm1d, -2


class LazyInstanceNorm2d(_LazyNorm):
    """An `InstanceNorm2d` that takes `num_features` from its first input."""

    _layer, _axis = InstanceNorm2d, -3


class LazyInstanceNorm3d(_LazyNorm):
    """An `InstanceNorm3d` that takes `num_features` from its first input."""

    _layer, _axis = InstanceNorm3d, -4
