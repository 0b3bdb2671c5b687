"""The cumulative maximum and minimum. A primitive finds the positions, and the values are gathered."""

from __future__ import annotations

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.batching import along_axes
from ...core.dispatch import op
from ...core.dtypes import is_inexact
from ...core.graph import Array
from ...core.pairs import ValuesAndIndices
from ...core.primitive import primitive
from ...core.tensor import TensorLike
from ..creation import asarray
from ..movement.gathering import take_along_axis
from ..pointwise.elementwise import ANY
from .cumulative import axis_example


@primitive(
    shape=lambda x, axis: (x.shape, np.dtype(np.int64)),
    batch=along_axes,
    domain=ANY,
    example=axis_example,
)
def cumargmax_p(x: Array, *, axis: int) -> Array:
    """The position of the last maximum so far, where NaN is larger than any number."""
    is_maximum = (x == np.maximum.accumulate(x, axis)) | np.isnan(x)
    positions: Array = np.indices(x.shape, np.int64, sparse=True)[axis]
    return np.maximum.accumulate(np.where(is_maximum, positions, 0), axis)


@op
def cummax(x: TensorLike, axis: int = -1) -> ValuesAndIndices:
    """The largest value so far along an axis, and its position.

    As in PyTorch, the last of tied elements is chosen and gets the gradient. From a NaN on, all are NaN.

    Args:
        x: The values.
        axis: The axis to run along. Also spelled `dim`.

    Returns:
        `(values, indices)`, each in the shape of `x`.

    Examples:
        >>> values, indices = tg.cummax(tg.tensor([1, 3, 2, 3, 5]))
        >>> values.tolist(), indices.tolist()
        ([1, 3, 3, 3, 5], [0, 1, 1, 3, 4])
    """
    x = asarray(x)
    if x.ndim == 0:  # PyTorch gives a single number one axis to run along.
        values, indices = cummax(x.reshape(1), axis)
        return ValuesAndIndices(values.reshape(()), indices.reshape(()))
    axis = normalize_axis_index(axis, x.ndim)
    indices = cumargmax_p(x, axis=axis)
    return ValuesAndIndices(take_along_axis(x, indices, axis), indices)


@op
def cummin(x: TensorLike, axis: int = -1) -> ValuesAndIndices:
    """The smallest value so far along an axis, and its position. Ties and NaN are as in `cummax`."""
    x = asarray(x)
    reverse = np.negative if is_inexact(x.dtype) else np.invert  # The latter cannot overflow.
    values, indices = cummax(reverse(x), axis)
    return ValuesAndIndices(asarray(reverse(values)), indices)
