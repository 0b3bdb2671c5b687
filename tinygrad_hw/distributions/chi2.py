"""The chi-squared distribution."""

from __future__ import annotations

from ..core.tensor import Tensor, TensorLike
from .gamma import Gamma
from .utils import broadcast_all


class Chi2(Gamma):
    """The distribution of a sum of `df` squares of standard normal draws."""

    def __init__(self, df: TensorLike, validate_args: bool | None = None) -> None:
        super().__init__(broadcast_all(df)[0] / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration
