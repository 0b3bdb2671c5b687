"""Tracing a model at a few sizes of its free axes, and learning from that which sizes it computes."""

from __future__ import annotations

import itertools
import math
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from ...core.ownership import is_library
from ...core.trace import SizeObserver
from .audit import LOOKS, Audit, Survey, check_decisions, sides_read
from .draft import Body, ExportError, Line, Operator, not_free
from .drafting import Drafted
from .op_audit import OpAudit
from .polynomial import Polynomial, Unknown
from .sizes import Point, Rule, Seen, Sizes, agree
from .watching import watched

# A trace at a point. It is on shapes alone, unless the last argument asks for numbers.
Record: TypeAlias = Callable[[Point, SizeObserver | None, bool], Drafted]

_ENOUGH, _FEWEST = 4, 3  # Of the small sizes of each axis.
_FAR = (2**20 + 7, 4099, 257, 61)  # The first that the model takes shows the engine's ways with large sizes.
_ALL = np.concatenate([np.arange(2, 2**16), 2 ** np.arange(16, 41)])  # Formulas are compared at these.
# Arrays that a model builds, such as `eye(len(x))`, are real. They bound the far sizes, and needed ones.
_USUAL_ELEMENTS, _MOST_ELEMENTS = 2**21, 2**27
_MOST_PROBES = 64

_OTHERWISE = "the model acts otherwise when the size that it reads here is followed"


class Probes:
    """Traces in which each free axis has at least two items. They differ only in their constants."""

    def __init__(self, record: Record, axes: Sequence[Unknown], own: Point) -> None:
        self.record, self.axes = record, axes
        self.traces: dict[Point, Drafted] = {}
        self._failures: dict[Point, Exception] = {}  # Where the model raises, no result can be wrong.
        self._surveys: dict[Point, Survey] = {}
        self._add_near(own)
        self.near = sorted(self.traces, key=math.prod)
        for axis in range(len(axes)):
            self._add_far(axis)

    def describe(self, point: Point) -> str:
        return " and ".join(f"{axis.key} {size}" for axis, size in zip(self.axes, point, strict=True))

    def _add(self, point: Point) -> bool:
        """Whether the model runs there."""
        if point not in self.traces and point not in self._failures:
            try:
                self.traces[point] = self.record(point, survey := Survey(), False)
            except ExportError:
                raise
            except Exception as error:
                self._failures[point] = error
            else:
                self._surveys[point] = survey
                self._check_alike(next(iter(self.traces)), point)
        return point in self.traces

    def _add_near(self, own: Point) -> None:
        """All axes move at once, unless the model refuses that."""
        last = tuple(max(size, 2) for size in own)
        for trial in (last, *zip(*itertools.starmap(_trial_sizes, enumerate(last)), strict=True)):
            if self._add(trial):
                last = trial
            elif len(trial) > 1:
                for axis, size in enumerate(trial):
                    if self._variety(axis) < _ENOUGH and self._add(point := _moved(last, axis, size)):
                        last = point
            if (variety := min(map(self._variety, range(len(own))))) >= _ENOUGH:
                return
        if variety < _FEWEST:
            point = min(self._failures, key=lambda point: math.dist(point, own))
            raise not_free(
                f"the model fails at {self.describe(point)} ({self._failures[point]})",
                _line(self._failures[point]),
                "Take the size from the input's shape",
            ) from self._failures[point]

    def _variety(self, axis: int) -> int:
        return len({point[axis] for point in self.traces})

    def _lattice(self, axis: int) -> tuple[int, int]:
        """The least size that ran, and the step between them, which is 16 if patches of 16 must fit."""
        least = min(point[axis] for point in self.near)
        return least, math.gcd(*(point[axis] - least for point in self.near))

    def _add_far(self, axis: int) -> None:
        least, step = self._lattice(axis)
        for size in _FAR:
            point = _moved(self.near[0], axis, size - (size - least) % step)
            if size > least and self._elements_at(point) <= _USUAL_ELEMENTS and self._add(point):
                return

    def _elements_at(self, point: Point) -> float:
        """At most about so many are in the arrays that the model builds and that grow."""
        first, traces = self.near[-1], [self.traces[x].built for x in self.near]
        growth = max(a / b for a, b in zip(point, first, strict=True))
        total = 0.0
        for shapes in zip(*traces, strict=False):
            if power := sum(len(set(sides)) > 1 for sides in zip(*shapes, strict=False)):
                total += math.prod(shapes[-1]) * growth**power
        return total

    def _check_alike(self, first: Point, second: Point) -> None:
        """Refuse all the ways, other than reading a shape, in which Python could learn a size."""
        ours, theirs = self.traces[first], self.traces[second]
        if not ours.draft.is_like(theirs.draft):
            origin = _first_difference(ours.draft.body, theirs.draft.body).origin
            raise not_free(
                f"the model runs other operations at {self.describe(second)} than at {self.describe(first)}, "
                f"from this {origin.name} on",
                origin.line,
            )
        if caught := theirs.failures:
            raise not_free("the model catches this op's error, which may depend on the size", caught[0])
        one, other = self._surveys[first], self._surveys[second]
        for a, b in zip(one.looks, other.looks, strict=False):
            if a != b:
                raise not_free(LOOKS, a.line)
        for line, other_line in itertools.zip_longest(one.slices, other.slices):
            if line != other_line:
                raise not_free("the number of slices depends on it", other_line or line)

    def _made(self) -> Iterator[tuple[Rule, list[Seen]]]:
        """Each use of a shape rule on sizes that vary, in order, with its arguments in each trace."""
        first, *others = surveys = self._surveys.values()
        for rule, i in first.order:
            if all(len(x.made.get(rule, ())) == len(first.made[rule]) for x in others):
                calls = [x.made[rule][i] for x in surveys]
                if len(set(calls)) > 1 and len(set(map(len, calls))) == 1:
                    yield rule, [dict(zip(self._surveys, x, strict=True)) for x in zip(*calls, strict=True)]

    def learn(self) -> tuple[Sizes, Audit | None]:
        """The sizes that the model computes, and a run with symbols if its Python reads any."""
        while True:
            sizes = Sizes(self.axes, list(self.traces), list(self._made()))
            sides = sides_read({point: survey.reads for point, survey in self._surveys.items()})
            run = _Runs(self.record, self._surveys, sides, sizes)
            run.audit_ops(self.near[-1])
            is_read = any(seen is None or len(set(seen.values())) > 1 for read in sides for seen in read)
            audit = run.accepted(self.near[-1])[0] if is_read else None
            sizes.apply_rules()
            for (a, b), line in sizes.ambiguous.items():
                self._tell_apart(sizes, a, b, line)
            if len(self.traces) == len(sizes.points):
                break
        if audit is not None:
            check_decisions(audit, lambda decision: run(self.near[-1], decision))
            run.check_on_numbers(self.near[0])
            if audit.arrays:  # What NumPy computed from those arrays is in the graph only in such a run.
                self.traces = {point: run.accepted(point)[1] for point in self.traces}
        return sizes, audit

    def _tell_apart(self, sizes: Sizes, a: Polynomial, b: Polynomial, line: Line) -> None:
        """Trace where two formulas first differ. If the model fails there, either will do."""

        def differ(points: Sequence[Point] | np.ndarray) -> np.ndarray:
            return ~agree(sizes.values(a, points), sizes.values(b, points))

        for start, axis in itertools.product((self.near[0], self.near[-1]), range(len(self.axes))):
            if differ(list(self.traces)).any():
                return
            points = np.tile(start, (len(_ALL), 1))
            points[:, axis] = _ALL
            found, (least, step) = _ALL[differ(points)], self._lattice(axis)
            below, above = found[found < least], found[found >= least]
            for size in (*above[:1], *above[(above - least) % step == 0][:1], *below[-1:]):
                point = _moved(start, axis, int(size))
                if self._elements_at(point) > _MOST_ELEMENTS or len(self.traces) == _MOST_PROBES:
                    cause = f"a number changes its rule at {self.describe(point)}, which is too much to trace"
                    raise not_free(cause, line)
                if self._add(point):
                    return


class _Runs:
    """Runs of the model with a symbol for each size that its Python reads."""

    def __init__(
        self, record: Record, surveys: dict[Point, Survey], sides: list[list[Seen | None]], sizes: Sizes
    ) -> None:
        self._record, self._surveys, self._sides, self._sizes = record, surveys, sides, sizes

    def __call__(
        self, point: Point, flipped: Hashable = None, on_numbers: bool = False
    ) -> tuple[Audit, Drafted | Exception]:
        audit = Audit(self._surveys[point].reads, self._sides, self._sizes, flipped)
        try:
            return audit, watched(audit, lambda: self._record(point, audit, on_numbers))
        except Exception as error:
            return audit, error

    def audit_ops(self, point: Point) -> None:
        ledger = OpAudit(self._surveys, point, self._sides, self._sizes)
        with suppress(Exception):  # A number that then stays unknown is refused, if the graph needs it.
            watched(ledger, lambda: self._record(point, ledger, False))

    def accepted(self, point: Point, on_numbers: bool = False) -> tuple[Audit, Drafted]:
        """A run in which nothing was lost, and which did what the plain trace did."""
        audit, outcome = self(point, None, on_numbers)
        if audit.faults:
            raise audit.faults[0]
        if isinstance(outcome, ExportError):
            raise outcome
        if isinstance(outcome, Exception):
            cause = f"Python uses it in a way that cannot be followed ({outcome})"
            raise not_free(cause, _line(outcome)) from outcome
        if audit.unread:
            raise not_free(_OTHERWISE, audit.unread[0].line)
        return audit, outcome

    def check_on_numbers(self, point: Point) -> None:
        """A stand-in must not change what the model does, as a tensor in place of an ndarray might."""
        ours, theirs = self.accepted(point, True)[1].values, self._record(point, None, True).values
        if len(ours) != len(theirs) or not all(
            (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(a, b, 1e-4, 1e-5, equal_nan=True)
            for a, b in zip(ours, theirs, strict=True)
        ):
            raise not_free(_OTHERWISE, self._surveys[point].reads[0].line)


def _trial_sizes(axis: int, own: int) -> tuple[int, ...]:
    """The small sizes to try. The later ones suit models that take only some."""
    first = ((2, 3, 7, 12), (3, 2, 6, 11))[axis]
    return (*first, 2 * own, 3 * own, own + 1, own + 2, 4, 5, 6, 8, 9, 10, 16, 17, 32, 64, 100, 128, 256)


def _moved(point: Point, axis: int, size: int) -> Point:
    return (*point[:axis], size, *point[axis + 1 :])


def _first_difference(ours: Body, theirs: Body) -> Operator:
    for a, b in itertools.zip_longest(ours.steps, theirs.steps):
        # The steps that only name a result have no line of their own.
        if a is None or b is None or (a.op, a.origin) != (b.op, b.origin):
            return b if a is None or (b is not None and a.op == "Identity") else a
    return next((a for a, b in zip(ours.steps, theirs.steps, strict=True) if a != b), ours.steps[-1])


def _line(error: Exception) -> Line:
    frames = [x for x in traceback.extract_tb(error.__traceback__) if not is_library(x.filename)]
    return (frames[-1].filename, frames[-1].lineno or 0) if frames else None
