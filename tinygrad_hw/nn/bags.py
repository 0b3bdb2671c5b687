"""Looking up bags of rows, and reducing each bag to one."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from ..core.dispatch import composed
from ..core.tensor import Tensor, TensorLike
from ..ops import (
    arange,
    asarray,
    broadcast_to,
    index_add,
    segment_max,
    segment_mean,
    segment_sum,
    where,
    zeros,
)
from ..ops.checks import require
from ..ops.movement.gathering import as_indices
from .embedding import Table, embedding, padding_row
from .settings import check_choice
from .weights import Placement

_REDUCTIONS = {"sum": segment_sum, "mean": segment_mean, "max": segment_max}


def _bag_numbers(indices: Tensor, offsets: TensorLike | None, include_last: bool) -> tuple[Tensor, int]:
    """The bag that each index is in, and the number of bags. Those past a last offset are in one more."""
    if indices.ndim == 2 and offsets is None:
        return broadcast_to(arange(indices.shape[0])[:, None], indices.shape).ravel(), indices.shape[0]
    if indices.ndim != 1 or offsets is None or (starts := as_indices(offsets)).ndim != 1:
        raise ValueError(
            f"bags are either a matrix with no offsets, or a vector with a vector of offsets; "
            f"the input has shape {indices.shape}"
        )
    length = indices.shape[0]
    require(starts[:1] == 0, "the first offset must be 0")
    require(starts[:-1] <= starts[1:], "the offsets must not decrease")
    require(starts <= length, "an offset lies beyond the end of the input")
    new_bags = index_add(zeros(length + 1, dtype=np.int64), 0, starts[1:], 1)
    return new_bags.cumsum(axis=0)[:-1], starts.shape[0] - include_last


@composed
def embedding_bag(
    input: TensorLike,
    weight: TensorLike,
    offsets: TensorLike | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: TensorLike | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of `weight[bag]` for each bag of indices. An empty bag gives zeros.

    Args:
        input: Whole numbers: a matrix with one bag to a row, or all the bags end to end.
        weight: The table, of shape (rows, features).
        offsets: Where each bag starts, if they are end to end.
        max_norm: As in `embedding`.
        norm_type: As in `embedding`.
        scale_grad_by_freq: As in `embedding`.
        mode: "sum", "mean" or "max".
        sparse: As in `embedding`.
        per_sample_weights: In mode "sum", a factor for each index.
        include_last_offset: The last offset is the end of the last bag, and starts none.
        padding_idx: An index that is left out of its bag.

    Returns:
        Shape (bags, features).

    Examples:
        >>> F.embedding_bag(tg.tensor([0, 1, 1]), tg.tensor([[2.0], [4.0]]), tg.tensor([0, 2])).tolist()
        [[3.0], [4.0]]
    """
    check_choice("mode", mode, _REDUCTIONS)
    indices, table = asarray(input), asarray(weight)
    bags, count = _bag_numbers(indices, offsets, include_last_offset)
    rows = embedding(indices.ravel(), table, None, max_norm, norm_type, scale_grad_by_freq)
    if per_sample_weights is not None:
        factors = asarray(per_sample_weights, rows.dtype)
        if mode != "sum" or factors.shape != indices.shape:
            raise ValueError(
                f"per_sample_weights need mode 'sum' and shape {indices.shape}, "
                f"not {mode!r} and {factors.shape}"
            )
        rows = rows * factors.ravel()[:, None]
    if (padding := padding_row(padding_idx, len(table))) is not None:
        bags = where(indices.ravel() == padding, count, bags)
    return _REDUCTIONS[mode](rows, bags, count + 1)[:-1]


class EmbeddingBag(Table):
    """A table of learned vectors that gives the sum, mean or maximum of `weight[bag]` for each bag.

    The arguments are those of `Embedding` and of `F.embedding_bag`. The rows start standard normal.

    Examples:
        >>> nn.EmbeddingBag(100, 8)(tg.tensor([4, 7, 4, 1]), offsets=tg.tensor([0, 3])).shape
        (2, 8)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: TensorLike | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        check_choice("mode", mode, _REDUCTIONS)
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, placement)
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self,
        input: TensorLike,
        offsets: TensorLike | None = None,
        per_sample_weights: TensorLike | None = None,
    ) -> Tensor:
        """From a matrix of bags, or from bags end to end with their `offsets`, to one row for each."""
        return embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )
