"""Student's t distribution."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from ..core.graph import Shape
from ..core.tensor import Tensor, TensorLike
from ..ops.pointwise.elementwise import where
from ..ops.rng.gamma_sampling import log_standard_gamma
from . import constraints
from .distribution import Ranges
from .families import LocationScale
from .utils import _standard_normal, broadcast_all


class StudentT(LocationScale):
    """Student's t distribution with `df` degrees of freedom, moved by `loc` and stretched by `scale`."""

    arg_constraints: ClassVar[Ranges] = {"df": constraints.positive, **LocationScale.arg_constraints}

    def __init__(
        self,
        df: TensorLike,
        loc: TensorLike = 0.0,
        scale: TensorLike = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / where(self.df > 2, self.df - 2, 1)
        return where(self.df > 1, where(self.df > 2, finite, math.inf), math.nan)

    def entropy(self) -> Tensor:
        half = self.df.astype(np.float64) / 2
        spread = (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
        return self.scale.log() + self._log_normaliser() + spread.astype(self.df.dtype)

    def _log_normaliser(self) -> Tensor:
        half = self.df.astype(np.float64) / 2  # The two gamma functions nearly cancel.
        total = (2 * math.pi * half).log() / 2 + half.lgamma() - (half + 0.5).lgamma()
        return total.astype(self.df.dtype)

    def _standard_draw(self, shape: Shape) -> Tensor:
        half = self.df / 2
        stretch = ((half.log() - log_standard_gamma(half, shape)) / 2).exp()
        return _standard_normal(shape, self.df.dtype) * stretch.astype(self.df.dtype)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_normaliser()
