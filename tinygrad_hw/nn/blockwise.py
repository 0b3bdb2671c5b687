"""The arithmetic of attention: whole on short sequences, and in tiles on long ones."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ..core.graph import state
from ..core.tensor import Tensor
from ..ops import concatenate, softmax, where
from .masks import Masks
from .tiles import attend_in_tiles

SHORT = 256  # With at most this many queries, or keys, backward keeps the weights, which is faster.
TILE = 256  # Queries, and keys. Two tiles of scores fit in a core's cache.
MOST_BANDS = 8  # Each is compiled by itself, and 8 leave only 1/16 of the scores computed in vain.
BAND_UNIT = 32  # Queries. n bands need n * n times as many, or they cost more than they save.


def attend_with_weights(query: Tensor, key: Tensor, value: Tensor, masks: Masks) -> tuple[Tensor, Tensor]:
    """What `attend` gives, and the weights."""
    blind = masks.blind()
    weights = _finished(_weights(query, key, masks, blind), masks, blind)
    return weights @ value, weights


def attend(query: Tensor, key: Tensor, value: Tensor, masks: Masks) -> Tensor:
    """`weights @ value`, for matrices with the same batch axes. A query that may see no key gets zeros."""
    queries, keys = query.shape[-2], key.shape[-2]
    if state.trace is not None and state.trace.for_any_size:
        return _band(query, key, value, masks, in_tiles=False)
    in_tiles = min(queries, keys) > SHORT
    if masks.key_positions is None or queries < 4 * BAND_UNIT:
        return _band(query, key, value, masks, in_tiles)
    results = []
    for start, stop in itertools.pairwise(_edges(queries)):
        rows, seen = (..., slice(start, stop), slice(None)), (..., slice(stop), slice(None))
        own = masks.span(-2, slice(start, stop)).span(-1, slice(stop))
        results.append(_band(query[rows], key[seen], value[seen], own, in_tiles))
    return concatenate(results, -2)


def _edges(queries: int) -> list[int]:
    """Causal attention takes the queries in bands, each of which skips the keys after its end."""
    bands = min(math.isqrt(queries // BAND_UNIT), MOST_BANDS)
    unit = TILE if queries >= bands * TILE else BAND_UNIT
    return [queries // unit * i // bands * unit for i in range(bands)] + [queries]


def _band(query: Tensor, key: Tensor, value: Tensor, masks: Masks, in_tiles: bool) -> Tensor:
    blind = masks.blind()
    if not in_tiles:
        result = _weights(query, key, masks, blind) @ value
    else:
        wide = np.promote_types(query.dtype, np.float32)  # The sums would overflow float16.
        mix, mass = attend_in_tiles(query.to(wide), key.to(wide), value.to(wide), masks, TILE)
        result = (mix / (mass if blind is None else where(blind, 1, mass))).to(query.dtype)
    return _finished(result, masks, blind)


def _weights(query: Tensor, key: Tensor, masks: Masks, blind: Tensor | None) -> Tensor:
    if blind is not None:  # Their softmax would be NaN.
        masks = masks._replace(bias=where(blind, 0, masks.bias))
    weights: Tensor = masks.dropout()(softmax(masks.hide(query @ key.mT)))
    return weights


def _finished(rows: Tensor, masks: Masks, blind: Tensor | None) -> Tensor:
    """Weights, or results: scaled up for what was dropped, and zeros for the `blind` queries."""
    if masks.dropout_p is not None:
        rows = rows * (1 / where(masks.dropout_p < 1, 1 - masks.dropout_p, 1)).to(rows.dtype)
    return rows if blind is None else where(blind, 0, rows)
