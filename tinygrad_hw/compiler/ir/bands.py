"""Which positions along each axis of an array are read, and which may hold anything but zero.

Spectral layers keep a few frequencies of a transform, and transform back an array that is mostly zeros.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.graph import Array, Node, Shape, expanded_inputs
from ...ops.movement.indexing import set_slice_p, slice_p
from ...ops.movement.shape import concatenate_p
from ...ops.pointwise.complex_numbers import conjugate_p, imag_p, real_p
from ...ops.pointwise.elementwise import add, cast, copy_p, difference, multiply, negative
from ...ops.signals.fourier import TRANSFORMS
from . import indices

Band: TypeAlias = list[Array]  # A mask for each axis. An element is inside if all its positions are.

_ADDITIVE = {add, difference, negative, cast, copy_p, conjugate_p, real_p, imag_p}
_IN_PLACE = {*_ADDITIVE, multiply, set_slice_p}


class Bands:
    """Each band may be wider than the truth, and is never narrower."""

    def __init__(self, order: Sequence[Node], inputs: Container[Node], roots: Iterable[Node]) -> None:
        self.nonzero: dict[Node, Band] = {}
        self.read: dict[Node, Band] = {node: _filled(node.shape, True) for node in roots}
        self.spectra: set[Node] = set()  # Results of transforms, and what has their elements in place.
        self._inputs = inputs
        for node in order:
            self.nonzero[node] = _filled(node.shape, True) if node in inputs else self._nonzero(node)
            keeps_spectrum = node.primitive in _IN_PLACE and not self.spectra.isdisjoint(node.inputs)
            if node.primitive in TRANSFORMS or keeps_spectrum:
                self.spectra.add(node)
        for node in reversed(order):
            for source in () if node in inputs else expanded_inputs(node):
                band = self._read(node, source)
                self.read[source] = _union([band, self.read.get(source, band)])

    def _read(self, node: Node, source: Node) -> Band:
        """What a node reads of one of its operands."""
        primitive, band = node.primitive, self.read[node]
        if expanded_inputs(node) is not node.inputs:
            return band
        if primitive is slice_p:
            return _selected(source.shape, node.settings["index"])
        if primitive in TRANSFORMS:
            return _across(band, source.shape, node.settings["axis"])
        is_written = primitive is set_slice_p and source is node.inputs[1]
        if primitive in _IN_PLACE and source.shape == node.shape and not is_written:
            return band
        return _filled(source.shape, True)

    def _nonzero(self, node: Node) -> Band:
        primitive, sources = node.primitive, expanded_inputs(node)
        bands = [self.nonzero[source] for source in sources]
        if sources is not node.inputs:
            return bands[0]
        if primitive is None:
            return _filled(node.shape, bool(np.any(node.value)))
        if primitive in TRANSFORMS:
            return _across(bands[0], node.shape, node.settings["axis"])
        if primitive is set_slice_p:
            return _union([bands[0], _selected(node.shape, node.settings["index"])])
        if primitive is concatenate_p and node.ndim:
            return _concatenated(bands, node.settings["axis"])
        if primitive is slice_p and all(type(x) is slice or x is ... for x in node.settings["index"]):
            positions = _positions(sources[0].shape, node.settings["index"])
            return [mask[chosen] for mask, chosen in zip(bands[0], positions, strict=True)]
        if primitive in _ADDITIVE and all(source.shape == node.shape for source in sources):
            return _union(bands)
        if primitive is multiply and sources[0].shape == node.shape and self._is_finite(sources[1]):
            return bands[0]
        is_zero = primitive.view and primitive.builtin and _is_empty(bands[0])
        return _filled(node.shape, not is_zero)

    def _is_finite(self, node: Node) -> bool:
        is_constant = node.primitive is None and node not in self._inputs
        return is_constant and node.value is not None and bool(np.isfinite(node.value).all())


def _filled(shape: Shape, flag: bool) -> Band:
    """An array without axes gets one mask, so that it too can be known to be zero."""
    return [np.full(size, flag) for size in shape or (1,)]


def _is_empty(band: Band) -> bool:
    return not all(mask.any() for mask in band)


def _union(bands: Sequence[Band]) -> Band:
    return [np.logical_or.reduce(masks) for masks in zip(*bands, strict=True)]


def _across(band: Band, shape: Shape, axis: int) -> Band:
    return [*band[:axis], np.full(shape[axis], band[axis].any()), *band[axis + 1 :]]


def _concatenated(bands: Sequence[Band], axis: int) -> Band:
    return [
        np.concatenate(masks) if i == axis % len(bands[0]) else np.logical_or.reduce(masks)
        for i, masks in enumerate(zip(*bands, strict=True))
    ]


def _positions(shape: Shape, index: Sequence[Any]) -> list[Array]:
    """Those that a basic index selects on each axis."""
    sizes, rows = indices.slice_index(shape, index)
    counts = [next((size for size, step in zip(sizes, row, strict=False) if step), 1) for row in rows]
    return [row[-1] + sum(row[:-1]) * np.arange(count) for row, count in zip(rows, counts, strict=True)]


def _selected(shape: Shape, index: Sequence[Any]) -> Band:
    band = _filled(shape, not shape)
    for mask, positions in zip(band, _positions(shape, index), strict=False):
        mask[positions] = True
    return band


def runs(mask: Array) -> list[slice]:
    """One or two slices that cover a mask. The low frequencies lie at both ends of a spectrum."""
    places = np.flatnonzero(mask).tolist()
    if not places:
        return []
    gaps = np.diff(places)
    if not gaps.size or gaps.max() == 1:
        return [slice(places[0], places[-1] + 1)]
    widest = int(gaps.argmax())
    return [slice(places[0], places[widest] + 1), slice(places[widest + 1], places[-1] + 1)]
