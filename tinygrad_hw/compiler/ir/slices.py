"""The gradient of a split array is a sum of slices among zeros. This writes them into one array instead."""

from __future__ import annotations

import itertools

from .. import tuning
from . import indices
from . import values as ir
from .values import Builder, Piece, Value


def join_slices(build: Builder, a: Value, b: Value) -> Value | None:
    """`a + b`, if both are zero but for slices that do not overlap."""
    ours, theirs = _slices_among_zeros(a), _slices_among_zeros(b)
    if (
        not ours
        or not theirs
        or (a.shape, a.dtype) != (b.shape, b.dtype)
        or len(ours + theirs) > tuning.MAX_JOINED_SLICES
    ):
        return None
    if not all(itertools.starmap(_are_apart, itertools.combinations(ours + theirs, 2))):
        return None
    assert isinstance(a, ir.Assemble)
    covered = sum(piece.source.size for piece in ours + theirs) == a.size
    zeros = [] if covered else [a.pieces[0]]
    return build.assemble(a.shape, a.dtype, [*zeros, *ours, *theirs])


def _slices_among_zeros(value: Value) -> list[Piece]:
    if not isinstance(value, ir.Assemble):
        return []
    background, *pieces = value.pieces
    is_zeros = background.source.shape == value.shape and ir.literal(background.source) == 0
    return pieces if is_zeros and not any(x.rows or x.accumulate for x in pieces) else []


def _are_apart(a: Piece, b: Piece) -> bool:
    """Whether one ends before the other begins, along some axis."""
    return any(x[1] < y[0] or y[1] < x[0] for x, y in zip(_bounds(a), _bounds(b), strict=True))


def _bounds(piece: Piece) -> list[tuple[int, int]]:
    return [indices.reach(row, piece.source.shape) for row in piece.place]
