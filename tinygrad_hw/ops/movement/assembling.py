"""Building tensors from blocks, and from combinations of elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import tree
from ...core.dispatch import op, register_as
from ...core.tensor import Tensor, TensorLike
from ..creation import as_shape, asarray, zeros
from ..pointwise.elementwise import where
from ..reducing.cumulative import one_axis
from .diagonals import diag_embed
from .gathering import as_indices, take, take_along_axis
from .indexing import check_range
from .repetition import broadcast_arrays, meshgrid, pad
from .shape import concatenate, stack
from .splitting import atleast_2d, with_axes


@op
def block_diag(*tensors: TensorLike) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere. A vector counts as one row."""
    blocks = [atleast_2d(x) for x in tensors]
    if not blocks or any(block.ndim > 2 for block in blocks):
        raise ValueError(f"block_diag takes matrices, not shapes {[block.shape for block in blocks]}")
    edges = list(itertools.accumulate((block.shape[1] for block in blocks), initial=0))
    return concatenate(
        [pad(block, [(0, 0), (edges[i], edges[-1] - edges[i + 1])]) for i, block in enumerate(blocks)]
    )


@op
def block(arrays: Any) -> Tensor:
    """Join nested lists of tensors: the innermost along the last axis, the next along the one before."""

    def depth(nested: Any) -> int:
        depths = {depth(part) + 1 for part in nested} if isinstance(nested, list) else {0}
        if len(depths) != 1 or isinstance(nested, tuple):
            raise ValueError("block needs lists that are not empty, and that are all nested equally deep")
        return depths.pop()

    ndim = max(depth(arrays), *map(np.ndim, tree.leaves(arrays)))

    def joined(nested: Any, level: int) -> Tensor:
        if not level:
            return with_axes(nested, ndim)
        return concatenate([joined(part, level - 1) for part in nested], -level)

    return joined(arrays, depth(arrays)).copy()


@op
def diagflat(x: TensorLike, k: int = 0, *, offset: int = 0) -> Tensor:
    """A square matrix with all the elements of `x` on diagonal `k`, which PyTorch calls `offset`."""
    return diag_embed(asarray(x).ravel(), k or offset)


def _vector(name: str, x: TensorLike) -> Tensor:
    if np.ndim(x) != 1:
        raise ValueError(f"{name} takes vectors, not shape {np.shape(x)}")
    return asarray(x)


@op
def cartesian_prod(*tensors: TensorLike) -> Tensor:
    """A row for each way to choose one element from each vector. A single vector gives itself."""
    vectors = [_vector("cartesian_prod", x) for x in tensors]
    columns = [grid.ravel() for grid in meshgrid(*vectors, indexing="ij")]
    return columns[0] if len(columns) == 1 else stack(columns, 1)


@op
def combinations(x: TensorLike, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools.combinations`."""
    x = _vector("combinations", x)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return take(x, np.array(list(choose(range(len(x)), r)), int).reshape(-1, r)) if r else x[:0]


def _plain(places: Any) -> Any:
    """They decide the result's shape, so their values must be known."""
    return np.asarray(places) if isinstance(places, Tensor) else places


@op
def delete(x: TensorLike, obj: Any, axis: int | None = None) -> Tensor:
    """Without the slices along an axis that an index, a slice or a mask names."""
    x, axis = one_axis(asarray(x), axis)
    return take(x, np.delete(np.arange(x.shape[axis]), _plain(obj)), axis)


@op
def insert(x: TensorLike, obj: Any, values: TensorLike, axis: int | None = None) -> Tensor:
    """With `values` put in before the given positions along an axis, by NumPy's rules."""
    x, values = asarray(x), asarray(values)
    # NumPy arranges the elements' numbers, and those say what to gather.
    numbers = np.arange(x.numel() + values.numel())
    own, added = np.split(numbers, [x.numel()])
    places = np.insert(own.reshape(x.shape), _plain(obj), added.reshape(values.shape), axis)
    return take(concatenate([x, asarray(values, x.dtype)], None), places)


@op
def resize(x: TensorLike, new_shape: Any) -> Tensor:
    """The elements in order, repeated or cut short so as to fill a new shape."""
    x = asarray(x)
    if not x.numel():
        return zeros(as_shape(new_shape), dtype=x.dtype)
    return take(x, np.resize(np.arange(x.numel()), new_shape))


@register_as("numpy.select")
def _select(condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: Any = 0) -> Tensor:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs at least one condition, and a choice for each")
    result: Tensor = default
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        result = where(condition, choice, result)
    return result


@register_as("numpy.choose")
def _choose(indices: TensorLike, choices: Any) -> Tensor:
    positions = as_indices(asarray(indices) + 0)  # Booleans count as 0 and 1.
    chosen, *options = broadcast_arrays(positions, *choices)
    message = f"index {{}} is out of range for {len(options)} choices"
    chosen = check_range(chosen, low=0, high=len(options), message=message)
    return take_along_axis(stack(options), chosen[None], 0)[0, ...].copy()


@register_as("numpy.compress")
def _compress(condition: TensorLike, x: TensorLike, axis: int | None = None) -> Tensor:
    return take(x, np.nonzero(_vector("compress", condition))[0], axis)


@register_as("numpy.extract")
def _extract(condition: TensorLike, x: TensorLike) -> Tensor:
    return _compress(asarray(condition).ravel(), x)
