"""The arithmetic of attention: whole on short sequences, and in tiles on long ones."""

from __future__ import annotations

import itertools

import numpy as np

from ...core.graph import state
from ...core.tensor import Tensor
from ...ops import concatenate, softmax, where
from .masks import Masks
from .tiles import attend_in_tiles

SHORT = 256  # With at most this many queries, or keys, backward keeps the weights, which is faster.
TILE = 256  # Queries, and keys. Two tiles of scores fit in a core's cache.
SHORTEST_BAND = 64  # Queries. With fewer, a band's own ops cost more than it saves.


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
    if masks.key_positions is None or queries < 2 * SHORTEST_BAND:
        return _band(query, key, value, masks, in_tiles)
    results = []
    for start, stop in itertools.pairwise(_edges(queries)):
        rows, seen = (..., slice(start, stop), slice(None)), (..., slice(stop), slice(None))
        own = masks.span(-2, slice(start, stop)).span(-1, slice(stop))
        results.append(_band(query[rows], key[seen], value[seen], own, in_tiles))
    return concatenate(results, -2)


def _edges(queries: int) -> list[int]:
    """Causal attention takes the queries in bands, each of which skips the keys after its end.

    With n bands, 1 / 2n of all scores is still computed in vain. But each band is compiled by itself.
    """
    most = 8 if queries >= 8 * TILE else 4
    unit = TILE  # Edges at round numbers leave few shapes of tile.
    while unit > SHORTEST_BAND and queries < most * unit:
        unit //= 2
    units = queries // unit
    bands = min(units, most)
    return [units * i // bands * unit for i in range(bands)] + [queries]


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
