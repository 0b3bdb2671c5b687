"""The normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.graph import Shape
from ..core.tensor import Tensor
from ..ops import special
from .families import LocationScale
from .utils import _standard_normal

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(LocationScale):
    """The normal distribution with mean `loc` and standard deviation `scale`.

    Examples:
        >>> normal = tg.distributions.Normal(tg.zeros(3), 2.0)
        >>> normal.log_prob(normal.rsample((5,))).shape
        (5, 3)
    """

    _standard_variance = 1.0
    _standard_entropy = 0.5 + LOG_ROOT_TWO_PI

    @property
    def stddev(self) -> Tensor:
        return self.scale

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # Not by way of `self.rsample`, which a subclass may build on `sample`.
        return super().rsample(sample_shape).detach(deliberate=True).copy()

    def _standard_draw(self, shape: Shape) -> Tensor:
        return _standard_normal(shape, self.loc.dtype)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * z.square() - LOG_ROOT_TWO_PI

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return special.ndtr(z)

    def _standard_icdf(self, p: Tensor) -> Tensor:
        return special.ndtri(p)
