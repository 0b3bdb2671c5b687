"""The multivariate normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from .. import ops
from ..core.tensor import Tensor, TensorLike
from ..ops import linalg
from . import constraints
from .distribution import Distribution, Ranges
from .normal import LOG_ROOT_TWO_PI
from .utils import _standard_normal, broadcast_all, derived, expanded


def squared_length(factor: Tensor, x: Tensor) -> Tensor:
    """The squared length of each vector, once it is divided by a lower triangular factor."""
    shape = np.broadcast_shapes(x.shape[:-1], factor.shape[:-2])
    batch = shape[len(shape) - (factor.ndim - 2) :]
    # Vectors that share a factor become the columns of one system.
    rows = expanded(x, shape + x.shape[-1:]).reshape(
        math.prod(shape[: len(shape) - len(batch)]), *batch, x.shape[-1]
    )
    whitened = linalg.solve_triangular(factor, rows.moveaxis(0, -1), lower=True)
    return whitened.square().sum(-2).moveaxis(-1, 0).reshape(shape)


def _inverse(factor: Tensor) -> Tensor:
    identity = ops.eye(factor.shape[-1], dtype=factor.dtype)
    return linalg.solve_triangular(factor, expanded(identity, factor.shape), lower=True)


class MultivariateNormal(Distribution):
    """A normal distribution of vectors with mean `loc`. Give one of the three matrices.

    Args:
        loc: The means, along the last axis.
        covariance_matrix: Symmetric, positive definite matrices.
        precision_matrix: The inverses of those.
        scale_tril: Their lower Cholesky factors, which is the quickest form.
        validate_args: As for `Distribution`.
    """

    # The factorisation finds a matrix that is not positive definite.
    arg_constraints: ClassVar[Ranges] = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.symmetric,
        "precision_matrix": constraints.symmetric,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: TensorLike,
        covariance_matrix: TensorLike | None = None,
        precision_matrix: TensorLike | None = None,
        scale_tril: TensorLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError("give exactly one of `covariance_matrix`, `precision_matrix` and `scale_tril`")
        (loc,), (matrix,) = broadcast_all(loc), broadcast_all(given[0][1])
        event = loc.shape[-1:]
        if not event or matrix.shape[-2:] != event * 2:
            raise ValueError(
                f"MultivariateNormal needs a `loc` of shape (..., n) and a `{given[0][0]}` of shape "
                f"(..., n, n), not {loc.shape} and {matrix.shape}"
            )
        batch = np.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = expanded(loc, batch + event)
        if self._validate_args if validate_args is None else validate_args:
            self._require(self.arg_constraints[given[0][0]], matrix, f"the parameter `{given[0][0]}`")
        if covariance_matrix is not None:
            matrix = linalg.cholesky(matrix)
        elif precision_matrix is not None:  # Reversing both axes makes the factor of the inverse lower.
            matrix = _inverse(linalg.cholesky(matrix[..., ::-1, ::-1])[..., ::-1, ::-1].mT)
        self._unbroadcasted_scale_tril = matrix
        super().__init__(batch, event, validate_args)

    def _for_each(self, matrix: Tensor) -> Tensor:
        return expanded(matrix, self._batch_shape + self._event_shape * 2)

    @derived
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._for_each(self._unbroadcasted_scale_tril)

    @derived
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        factor = self._unbroadcasted_scale_tril
        return self._for_each(factor @ factor.mT)

    @derived
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        inverse = _inverse(self._unbroadcasted_scale_tril)
        return self._for_each(inverse.mT @ inverse)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return expanded(self._unbroadcasted_scale_tril.square().sum(-1), self.loc.shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        factor = self._unbroadcasted_scale_tril
        noise = _standard_normal(self._extended_shape(sample_shape), self.loc.dtype)
        return self.loc + (noise @ factor.mT if factor.ndim == 2 else (factor @ noise[..., None])[..., 0])

    def log_prob(self, value: TensorLike) -> Tensor:
        distance = squared_length(self._unbroadcasted_scale_tril, self._value(value) - self.loc)
        return -0.5 * distance - self._log_normaliser()

    def entropy(self) -> Tensor:
        return expanded(self._log_normaliser() + self._event_shape[0] / 2, self._batch_shape)

    def _log_normaliser(self) -> Tensor:
        return (self._unbroadcasted_scale_tril.diagonal(0, -2, -1).log() + LOG_ROOT_TWO_PI).sum(-1)
