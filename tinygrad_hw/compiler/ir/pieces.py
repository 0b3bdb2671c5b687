"""Writing many slices into one array, where a loop in Python would make a whole array for each.

That happens when a loop assigns `out[t] = ...`, and in the gradient of a loop that reads `x[t]`, which is a
sum of slices among zeros. With these three passes, such a loop's work is linear in its length.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...core.graph import Array, Shape
from .. import tuning
from . import indices
from . import values as ir
from .indices import Index
from .rewriting import Rewriter
from .values import Builder, Piece, Value, ValueGraph

_Place: TypeAlias = tuple[Value, Index]  # Some elements of a value.
_Box: TypeAlias = tuple[tuple[int, int], ...]  # The lowest and the highest position on each axis.


def join_slices(graph: ValueGraph) -> ValueGraph:
    """Make one array of a sum of slices among zeros."""
    build = Rewriter(graph)

    def rule(value: Value) -> Value | None:
        sparse: list[ir.Assemble] = []
        dense: list[Value] = []
        for term in build.terms(value):
            if isinstance(term, ir.Assemble) and build.uses[term] == 1 and _is_among_zeros(term):
                sparse.append(term)
            else:
                dense.append(term)
        pieces = [piece for term in sparse for piece in term.pieces[1:]]
        if sparse and len(dense) == 1 and _background(dense[0]):  # It goes on with a chain of writes.
            whole = sparse[0].pieces[0]._replace(source=dense[0])
            return build.assemble(
                value.shape, value.dtype, [whole, *(piece._replace(accumulate=True) for piece in pieces)]
            )
        if len(sparse) < 2:
            return None
        return build.total([*dense, _summed(build, sparse[0].pieces[0], pieces)])

    return build.apply(rule)


def forward_slices(graph: ValueGraph) -> ValueGraph:
    """Read a slice from what was written there, so that the array need not exist between two writes."""
    build = Rewriter(graph)
    overwritten = {_background(value) for value in build.live}
    chains: dict[Value, tuple[Value, _Box]] = {}  # What each began as, and a box around all its writes.

    def earlier(source: Value, shape: Shape, index: Index) -> list[_Place]:
        if source in chains and _are_apart(_bounds(index, shape), chains[source][1]):
            return [(chains[source][0], index)]
        return _written_at(source, shape, index)

    def rule(value: Value) -> Value | None:
        if isinstance(value, ir.Assemble) and value in overwritten and (background := _background(value)):
            start, boxes = background, [_box_of(piece, value.shape) for piece in value.pieces[1:]]
            if background in chains:
                start, box = chains[background]
                boxes.append(box)
            if boxes and not isinstance(start, ir.Reindex):
                chains[value] = start, _around(boxes)
        if not isinstance(value, ir.Reindex) or not value.size:
            return None
        (source, index), added = ir.unviewed(value), []
        while source in overwritten and (found := earlier(source, value.shape, index)):
            source, index = found.pop()
            added += found
        if source is value.operands[0]:
            return None
        places = reversed([*added, (source, index)])
        return build.total([build.view(source, value.shape, index) for source, index in places])

    return build.apply(rule)


def join_writes(graph: ValueGraph) -> ValueGraph:
    """Make one array of a chain of writes, if nothing reads it on the way."""
    build = Rewriter(graph)
    links = {x for x in map(_background, build.live) if isinstance(x, ir.Assemble) and build.uses[x] == 1}

    def rule(value: Value) -> Value | None:
        if not isinstance(value, ir.Assemble) or value in links or _background(value) not in links:
            return None
        chain = [value]
        while isinstance(earlier := _background(chain[-1]), ir.Assemble) and earlier in links:
            chain.append(earlier)
        pieces = [*chain.pop().pieces, *(piece for link in reversed(chain) for piece in link.pieces[1:])]
        return build.assemble(value.shape, value.dtype, _visible(value.shape, pieces))

    return build.apply(rule)


def narrowed(build: Builder, view: Value, depth: int = tuning.NARROWING_DEPTH) -> Value:
    """A slice of an elementwise function of arrays in pieces, as that function of the pieces.

    If all its readers take it so, the whole array is never made.
    """
    source, index = ir.unviewed(view)

    def part(value: Value, index: Index = index) -> Value:
        inner = build.view(value, view.shape, index)
        return build.once((narrowed, inner), lambda: narrowed(build, inner, depth - 1))

    if not depth or view.size >= source.size:
        return view
    if len(places := _written_at(source, view.shape, index)) == 1:
        return part(*places[0])
    if isinstance(source, ir.Map) and _is_made_of_pieces(source, depth):
        return build.map(source.form, source.dtype, *map(part, source.operands))
    return view


def _is_made_of_pieces(value: Value, depth: int) -> bool:
    level = {value}
    for _ in range(depth):
        maps = [x for x in level if isinstance(x, ir.Map) and x.form is not ir.OPTIMIZATION_BARRIER]
        level = {x for each in maps for x in each.operands}
        if any(isinstance(x, ir.Assemble) for x in level):
            return True
    return False


def _background(value: Value) -> Value | None:
    """What an array holds where its later pieces do not reach."""
    if not isinstance(value, ir.Assemble) or not value.pieces:
        return None
    first = value.pieces[0]
    is_whole = first.source.shape == value.shape and first.place == indices.identity(value.shape, value.shape)
    return first.source if is_whole and not first.rows else None


def _is_among_zeros(value: ir.Assemble) -> bool:
    """Whether adding it to an array is the same as adding each of its later pieces."""
    background, pieces = _background(value), value.pieces[1:]
    if background is None or ir.literal(background) != 0:
        return False
    return all(piece.accumulate for piece in pieces) or (len(pieces) == 1 and not pieces[0].rows)


def _summed(build: Rewriter, zeros: Piece, pieces: Sequence[Piece]) -> Value:
    """A piece is added only where an earlier one may lie."""
    shape, written = zeros.source.shape, [zeros]
    touched = np.zeros(shape, bool)
    for piece in pieces:
        region = touched if piece.rows else _region(touched, piece)
        written.append(piece._replace(accumulate=piece.accumulate or bool(region.any())))
        region[...] = True
    return build.assemble(shape, zeros.source.dtype, _visible(shape, written))


def _visible(shape: Shape, pieces: Sequence[Piece]) -> list[Piece]:
    """Without the pieces that later ones overwrite entirely."""
    hidden, kept = np.zeros(shape, bool), []
    for piece in reversed(pieces):
        region = hidden if piece.rows else _region(hidden, piece)
        if not region.all():
            kept.append(piece)
            region |= not (piece.rows or piece.accumulate)
    return kept[::-1]


def _region(flags: Array, piece: Piece) -> Array:
    """A view of the flags of the elements that a piece writes."""
    shape = piece.source.shape
    ((*strides, offset),) = indices.compose(((*flags.strides, 0),), piece.place, len(shape))
    return np.ndarray(shape, bool, flags, offset, strides)


def _written_at(array: Value, shape: Shape, index: Index) -> list[_Place]:
    """What was added to these elements, latest first, and then what they were set to. Nothing, if unclear."""
    wanted, found = _bounds(index, shape), []
    for piece in reversed(array.pieces if isinstance(array, ir.Assemble) else ()):
        written = _box_of(piece, array.shape)
        if _are_apart(wanted, written):
            continue
        back = None if piece.rows else _inverse(piece.place, piece.source.shape)
        if back is None or _around([wanted, written]) != written:
            break
        source, outer = ir.unviewed(piece.source)
        found.append((source, _composed(outer, back, index, len(shape))))
        if not piece.accumulate:
            return found
    return []


def _box_of(piece: Piece, shape: Shape) -> _Box:
    """Row numbers may put a piece anywhere."""
    return tuple((0, size - 1) for size in shape) if piece.rows else _bounds(piece.place, piece.source.shape)


def _are_apart(one: _Box, other: _Box) -> bool:
    return any(a[1] < b[0] or b[1] < a[0] for a, b in zip(one, other, strict=True))


def _around(boxes: Sequence[_Box]) -> _Box:
    sides = zip(*boxes, strict=True)
    return tuple((min(low for low, _ in side), max(high for _, high in side)) for side in sides)


# A read may walk back through many writes, and meet the same indices again and again.


@functools.lru_cache(maxsize=4096)
def _bounds(index: Index, shape: Shape) -> _Box:
    return tuple(indices.reach(row, shape) for row in index)


@functools.lru_cache(maxsize=64)
def _composed(outer: Index, middle: Index, inner: Index, loops: int) -> Index:
    return indices.compose(outer, indices.compose(middle, inner, loops), loops)


@functools.lru_cache(maxsize=64)
def _inverse(place: Index, shape: Shape) -> Index | None:
    """From positions in an array back to those in a piece, if that fills a box."""
    matrix = np.array(place, np.int64).reshape(len(place), len(shape) + 1)
    steps, starts = matrix[:, :-1] * np.greater(shape, 1), matrix[:, -1]
    if (abs(steps).sum(1) > 1).any() or (abs(steps).sum(0) != np.greater(shape, 1)).any():
        return None
    return tuple(map(tuple, np.column_stack([steps.T, -starts @ steps]).tolist()))
