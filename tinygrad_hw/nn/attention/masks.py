"""What attention hides and drops. It is kept by row and by column, so that no array has every pair."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Shape
from ...core.primitive import fused_op, primitive
from ...core.tensor import Tensor
from ...ops import asarray, where, zeros
from ...ops.pointwise.elementwise import select
from ...ops.rng import random
from ..dropout import check_probability


def _lower_later_example(draw: Any) -> Any:
    queries, keys = draw.integer(1, 4), draw.integer(1, 20)
    return draw.call(draw.array((queries, keys)), np.arange(keys), np.arange(queries)[:, None], by=2.0)


@fused_op
@primitive(
    [lambda g, out, scores, keys, queries, by: g, None, None],
    scalar=lambda scores, keys, queries, by: np.where(keys > queries, scores - by, scores),
    exact=True,
    example=_lower_later_example,
)
def _lower_later(scores: Any, keys: Any, queries: Any, *, by: float) -> Any:
    """Lower the scores of keys that come after their query. As one op, it needs no mask when compiled."""
    return scores - np.where(keys > queries, *np.array([by, 0], np.result_type(scores)))


class Masks(NamedTuple):
    """Each part is None, or has at least two axes and broadcasts to the scores, (..., queries, keys)."""

    bias: Any = None  # Added to the scores.
    query_positions: Any = None  # These two are for causal attention.
    key_positions: Any = None
    query_states: Any = None  # The sum of these two is the generator's state for a weight's dropout.
    key_states: Any = None
    dropout_p: Any = None

    @classmethod
    def of(cls, shape: Shape, bias: Tensor | None, is_causal: bool, dropout_p: float) -> Masks:
        """For scores of this shape. It draws the numbers that `dropout` of the weights would."""
        check_probability(dropout_p)
        masks = cls(bias if bias is None or bias.ndim > 1 else bias[(None,) * (2 - bias.ndim)])
        if is_causal:
            queries, keys = (np.arange(size, dtype=np.int32) for size in shape[-2:])
            masks = masks._replace(
                query_positions=asarray(queries[:, None]), key_positions=asarray(keys[None])
            )
        if dropout_p:
            rows, columns = random.states(shape, len(shape) - 1), random.steps(shape[-1])
            masks = masks._replace(query_states=rows[..., None], key_states=asarray(columns[None]))
            masks = masks._replace(dropout_p=zeros(1, 1, dtype=np.float64) + dropout_p)
        return masks

    def span(self, axis: int, span: slice) -> Masks:
        """For some of the queries, on axis -2, or of the keys, on axis -1."""
        index = (..., span) if axis == -1 else (..., span, slice(None))
        return Masks(*(x if x is None or x.shape[axis] == 1 else x[index] for x in self))

    def hide(self, scores: Any) -> Any:
        """The scores, with minus infinity for each key that a query may not see."""
        if self.bias is not None:
            scores = scores + self.bias
        keys, queries = self.key_positions, self.query_positions
        if keys is None or (type(keys) is np.ndarray and keys.max() <= queries.min()):  # As in most tiles.
            return scores
        return _lower_later.apply(scores, keys, queries, by=math.inf)

    def dropout(self) -> Callable[[Any], Any]:
        """The function that zeroes the dropped weights. It does not scale up the others."""
        if self.dropout_p is None:
            return lambda weights: weights
        draws = random.uniform_p.apply(self.query_states + self.key_states, dtype=np.dtype(np.float32))
        kept = draws >= self.dropout_p.astype(np.float32)
        return lambda weights: select(kept, weights, 0)

    def blind(self) -> Tensor | None:
        """Which queries may see no key, if any can be so."""
        if self.bias is None:
            return None
        if self.key_positions is None:
            return asarray(self.bias.max(axis=-1, keepdims=True) == -math.inf)
        shown = where(self.bias == -math.inf, np.iinfo(np.int32).max, self.key_positions)
        return asarray(shown.min(axis=-1, keepdims=True) > self.query_positions)
