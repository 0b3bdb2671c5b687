"""Looking up rows of a table."""

from __future__ import annotations

from typing import Any, Self, Unpack

import numpy as np

from ..core.dispatch import composed
from ..core.dtypes import is_integer
from ..core.graph import no_grad
from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, index_add, linalg, where, zeros
from ..ops.movement.indexing import check_range
from . import init
from .module import Module, Parameter
from .weights import Placement, new_parameter


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    """The row that `padding_idx` names, counted from 0."""
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"padding_idx is {padding_idx}, but the table has only {rows} rows")
    return None if padding_idx is None else padding_idx % rows


@composed
def embedding(
    input: TensorLike,
    weight: TensorLike,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Look up rows of a table: `weight[input]`.

    Args:
        input: Whole numbers, of any shape.
        weight: The table, of shape (rows, features).
        padding_idx: A row that gets no gradient.
        max_norm: Rows that are read and have a larger norm are scaled down to this, in the table itself.
        norm_type: The order of that norm.
        scale_grad_by_freq: Divide a row's gradient by the number of times that the input names it.
        sparse: It has no effect: the gradient has the same values, and is always dense.

    Returns:
        Shape (..., features), where the leading axes are those of `input`.
    """
    indices, table = asarray(input), asarray(weight)
    if not is_integer(indices.dtype):
        raise TypeError(f"an embedding looks up whole numbers, not {indices.dtype}; use .astype(int)")
    if table.ndim != 2:
        raise ValueError(f"an embedding's weight must be a matrix, not of shape {table.shape}")
    message = f"index {{}} is out of range: the embedding has rows 0 to {len(table) - 1}"
    indices = check_range(indices, low=0, high=len(table), message=message)
    if max_norm is not None:
        with no_grad():
            rows = table[indices]
            norms = linalg.norm(rows, norm_type, axis=-1, keepdims=True)
            table[indices] = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    rows = table[indices]
    if scale_grad_by_freq:
        counts = index_add(zeros(len(table), dtype=np.int64), 0, indices.ravel(), 1)[indices]
        fixed = rows.detach(deliberate=True)
        rows = fixed + (rows - fixed) / counts[..., None].astype(rows.dtype)
    if (padding := padding_row(padding_idx, len(table))) is None:
        return rows
    return where((indices == padding)[..., None], rows.detach(deliberate=True), rows)


class Table(Module):
    """What `Embedding` and `EmbeddingBag` share."""

    def __init__(
        self, shape: tuple[int, int], padding_idx: int | None, start: TensorLike | None, placement: Placement
    ) -> None:
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = padding_row(padding_idx, self.num_embeddings)
        self.weight = new_parameter(*shape, **placement) if start is None else Parameter(start)
        if self.weight.shape != shape:
            raise ValueError(f"_weight must have shape {shape}, not {self.weight.shape}")
        if start is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(cls, embeddings: TensorLike, freeze: bool = True, **settings: Any) -> Self:
        """A layer whose table starts as the matrix `embeddings`. With `freeze`, it is not trained."""
        table = Parameter(embeddings, requires_grad=not freeze)
        if table.ndim != 2:
            raise ValueError(f"the embeddings must be a matrix, not of shape {table.shape}")
        make: Any = cls  # Each kind of table takes its two sizes first.
        layer: Self = make(*table.shape, **settings)
        layer.weight = table
        return layer

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal, and zero the row `padding_idx`."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight[self.padding_idx])


class Embedding(Table):
    """A table of learned vectors, `weight[x]`. The rows start standard normal.

    Args:
        num_embeddings: The number of rows, such as the size of a vocabulary.
        embedding_dim: The length of a row.
        padding_idx: A row that starts at 0 and gets no gradient.
        max_norm: Rows that are read and have a larger norm are scaled down to this, in the table itself.
        norm_type: The order of that norm.
        scale_grad_by_freq: Divide a row's gradient by the number of times that the input names it.
        sparse: It has no effect: the gradient has the same values, and is always dense.
        _weight: A table to start from.
        _freeze: Do not train that table.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> nn.Embedding(100, 8)(tg.tensor([[4, 7, 4]])).shape
        (1, 3, 8)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: TensorLike | None = None,
        _freeze: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, placement)
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        if _freeze:
            self.requires_grad_(False)

    def forward(self, x: TensorLike) -> Tensor:
        """From whole numbers of any shape to their rows, along a new last axis."""
        return embedding(
            x, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        )
