"""Tracing a model at enough batch sizes to show how the engine's constants and settings follow the size."""

from __future__ import annotations

import itertools
import math
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ...core.graph import Array
from ...core.ownership import is_library
from ...core.trace import SizeObserver
from .audit import LOOKS, Audit, Survey, check_decisions, formulas
from .draft import ExportError, Line, not_free
from .drafting import Drafted
from .merging import check_alike
from .watching import watched

Record: TypeAlias = Callable[[int, SizeObserver], Drafted]  # A trace on shapes alone, at some size.
Results: TypeAlias = Callable[[int, SizeObserver | None], list[Array]]  # Of a run on numbers.

SIZES = (*range(1, 11), 16, 17, 32, 64, 100, 128, 256, 1000, 4099, 16384, 65539, 2**20 + 7, 2**24 + 43)
_FEWEST_SIZES, _SMALL = 6, 17  # Sizes up to the second are traced whatever they cost.
# Arrays that a model builds, such as `eye(len(x))`, are real. They bound the usual sizes, and needed ones.
_USUAL_ELEMENTS, _MOST_ELEMENTS = 2**21, 2**27
_NEVER = 2**40  # No batch has so many rows.

_OTHERWISE = "the model acts otherwise when the size that it reads here is followed"


def sample(record: Record, results: Results, own: int) -> tuple[dict[int, Drafted], bool]:
    """Recordings by size, and whether the model may treat an empty batch in its own way."""
    sampler = _Sampler(record)
    for size in sorted({*SIZES, own} - {0}):
        if size == own or size <= _SMALL or sampler.elements_at(size) <= _USUAL_ELEMENTS:
            sampler.add([size])
    if len(sampler.recordings) < _FEWEST_SIZES:
        size = min(sampler.failures, key=lambda n: abs(n - own))
        raise ExportError(
            f"cannot export a free batch size: the model fails on {size} rows ({sampler.failures[size]}). "
            "Take the size from the input's shape, or say with batch_axis which axis is the batch, if any."
        ) from sampler.failures[size]
    for size, line in list(_kinks(sampler.several)):
        if sampler.elements_at(size) > _MOST_ELEMENTS:
            raise not_free(f"this slice changes its rule near {size} rows, too many to trace", line)
        sampler.add([size + 1, size + 2])
    audit = sampler.audit(results)
    return dict(sorted(sampler.recordings.items())), audit is not None and audit.tests_for_empty


class _Sampler:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.recordings: dict[int, Drafted] = {}
        self.failures: dict[int, Exception] = {}  # Where the model raises, there is no result to get wrong.
        self.surveys: dict[int, Survey] = {}

    @property
    def several(self) -> dict[int, Drafted]:
        """Those of more than one row, in order. One row can have a graph of its own."""
        return {size: x for size, x in sorted(self.recordings.items()) if size > 1}

    def add(self, sizes: Sequence[int]) -> None:
        for size in sizes:
            if size in self.recordings or size in self.failures:
                continue
            try:
                self.recordings[size] = self.record(size, survey := Survey())
            except ExportError:
                raise
            except Exception as error:
                self.failures[size] = error
                continue
            self.surveys[size] = survey
            if size > 1:
                self._check_alike(next(iter(self.several)), size)

    def _check_alike(self, first: int, second: int) -> None:
        """Refuse all the ways, other than reading a shape, in which Python could learn the size."""
        pair = self.recordings[first], self.recordings[second]
        check_alike({first: pair[0].draft, second: pair[1].draft})
        if caught := pair[1].failures:
            raise not_free("the model catches this op's error, which may depend on the size", caught[0])
        for ours, theirs in zip(self.surveys[first].looks, self.surveys[second].looks, strict=False):
            if ours != theirs:
                raise not_free(LOOKS, ours.line)
        lines = [[cut.line for cut in x.cuts if cut.of_input] for x in pair]
        for a, b in itertools.zip_longest(*lines):
            if a != b:
                raise not_free("the number of slices depends on it", b or a)

    def elements_at(self, size: int) -> float:
        """About how many more elements the model would build, by the power law of the last two sizes."""
        if len(self.several) < 3:
            return size**2 / 16
        smallest, *others = self.several.items()
        (low, below), (high, above) = [(n, x.elements - smallest[1].elements) for n, x in others[-2:]]
        power = math.log(above / below, high / low) if 0 < below < above else 1
        return above * math.pow(size / high, power)

    def audit(self, results: Results) -> Audit | None:
        """Refuse what the model's Python does with the size, unless one graph can repeat it."""
        reads = {size: self.surveys[size].reads for size in self.several}
        size = min(reads, key=lambda n: abs(n - _SMALL))  # Few other sides have that length.
        known = formulas(reads, size)
        if not any(side.unknowns for sides in known for side in sides):
            return None

        def run(size: int, flipped: Hashable = None) -> tuple[Audit, Drafted | Exception]:
            audit = Audit(reads[size], known, flipped)
            try:
                outcome: Drafted | Exception = watched(audit, lambda: self.record(size, audit))
            except Exception as error:
                outcome = error
            return audit, outcome

        audit, outcome = run(size)
        _accepted(audit, outcome)
        check_decisions(audit, lambda decision: run(size, decision))
        # A stand-in must not change what the model does, as a tensor in place of an ndarray might.
        fewest = min(reads)
        on_numbers = Audit(reads[fewest], known)
        followed = watched(on_numbers, lambda: results(fewest, on_numbers))
        if not _agree(followed, results(fewest, None)):
            raise not_free(_OTHERWISE, reads[size][0].line)
        if audit.arrays:  # What NumPy computed from those arrays is in the graph only in such a run.
            self.recordings |= {n: _accepted(*run(n)) for n in reads}
        return audit


def _accepted(audit: Audit, outcome: Drafted | Exception) -> Drafted:
    """The recording of a run with sizes, if nothing was lost and it did what the plain trace did."""
    if audit.faults:
        raise audit.faults[0]
    if isinstance(outcome, ExportError):
        raise outcome
    if isinstance(outcome, Exception):
        raise not_free(
            f"Python uses it in a way that cannot be followed ({outcome})", _line(outcome)
        ) from outcome
    if audit.unread:
        raise not_free(_OTHERWISE, audit.unread[0].line)
    return outcome


def _agree(ours: list[Array], theirs: list[Array]) -> bool:
    return len(ours) == len(theirs) and all(
        (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(a, b, 1e-4, 1e-5, equal_nan=True)
        for a, b in zip(ours, theirs, strict=True)
    )


def _line(error: Exception) -> Line:
    frames = [x for x in traceback.extract_tb(error.__traceback__) if not is_library(x.filename)]
    return (frames[-1].filename, frames[-1].lineno or 0) if frames else None


def _kinks(recordings: Mapping[int, Drafted]) -> Iterator[tuple[int, Line]]:
    """The sizes at which a slice's bound meets its axis's length, as the two largest traces foretell."""
    (low, below), (high, above) = list(recordings.items())[-2:]
    for before, after in zip(below.cuts, above.cuts, strict=False):
        for earlier, later in zip(before.bounds, after.bounds, strict=True):
            gap = after.length - later
            if closing := before.length - earlier - gap:
                size = high + gap * (high - low) // closing
                if 9 < size < _NEVER and later:
                    yield size, after.line
