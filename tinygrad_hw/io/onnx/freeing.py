"""One draft for all sizes of the free axes, with a branch where one item or none goes its own way."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.graph import Array, Shape
from ...core.shapes import abstract
from ...core.trace import SizeObserver
from .constants import merge
from .draft import Draft, ExportError, not_free
from .drafting import Drafted, ExportedModel
from .polynomial import Unknown
from .probes import Probes
from .sizes import Point, Sizes
from .wires import Wire

Places: TypeAlias = Sequence[int | None]  # Where each input has a free axis.
Case: TypeAlias = dict[str, int]  # The sizes of some free axes, by name.


class Free(NamedTuple):
    """A model whose inputs are like the examples but for the named axes."""

    exported: ExportedModel
    places: Mapping[str, Places]
    examples: Sequence[Array]
    prefix: str = ""  # Of the names in its drafts.

    def sides(self, sizes: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """The inputs' shapes, with these for the sizes of some axes."""
        shapes: list[list[Any]] = [list(x.shape) for x in self.examples]
        for name, size in sizes.items():
            for shape, axis in zip(shapes, self.places[name], strict=True):
                if axis is not None:
                    shape[axis] = size
        return list(map(tuple, shapes))

    def draft(self) -> tuple[Draft, dict[Point, dict[str, Shape]]]:
        """The draft, and the outputs' shapes in the traces."""
        if not self.places:
            traced = self._record(())
            return traced.draft, {(): traced.shapes}
        own = tuple(self.examples[i].shape[axis] for i, axis in map(self._first, self.places))
        probes = Probes(self._record, [Unknown(name, least=2) for name in self.places], own)
        sizes, audit = probes.learn()
        drafts = {point: x.draft for point, x in probes.traces.items()}
        merged, branches = self._merged(drafts, sizes), list[tuple[Case, Draft]]()
        for case in self._cases():
            points = list(dict.fromkeys(self._within(case, point) for point in probes.near[::-1]))
            is_apart = audit is not None and audit.may_differ_at(points)
            if any(x.items() <= case.items() for x, _ in branches) or (0 in case.values() and not is_apart):
                continue
            if (run := self._first_run(points)) is None:
                continue
            point, draft = run
            if not is_apart and draft.is_like(drafts[probes.near[0]]):
                try:
                    merged = self._merged(drafts | {point: draft}, sizes)
                    drafts[point] = draft
                    continue
                except ExportError:
                    pass  # Only a constant goes its own way.
            branches.append((case, self._fixed(case, point, len(branches)).draft()[0]))
        for case, draft in branches:
            self._branch(merged, case, draft)
        return merged, {point: x.shapes for point, x in probes.traces.items()}

    def _first(self, name: str) -> tuple[int, int]:
        """The first input that has an axis, and where."""
        return next((i, axis) for i, axis in enumerate(self.places[name]) if axis is not None)

    def _size(self, draft: Draft, name: str) -> Wire:
        place, axis = self._first(name)
        return Wire(draft, self.exported.input_names[place], np.int64).sides().then("Gather", axis)

    def _inputs(self, point: Point, on_numbers: bool) -> list[Array]:
        pairs = zip(self.examples, self.sides(dict(zip(self.places, point, strict=True))), strict=True)
        return [_repeated(x, shape) if on_numbers else abstract(shape, x.dtype) for x, shape in pairs]

    def _record(
        self, point: Point, observer: SizeObserver | None = None, on_numbers: bool = False
    ) -> Drafted:
        return self.exported.record(self._inputs(point, on_numbers), f"{self.prefix}v", observer)

    def _merged(self, drafts: Mapping[Point, Draft], sizes: Sizes) -> Draft:
        merged = Draft(f"{self.prefix}s")
        axes = zip(sizes.axes, self.places, strict=True)
        merge(drafts, sizes, {axis: self._size(merged, name) for axis, name in axes})
        return merged

    def _cases(self) -> Iterator[Case]:
        """Each way for some axes to have one item or none."""
        for count in range(1, len(self.places) + 1):
            for names in itertools.combinations(self.places, count):
                for sizes in itertools.product((1, 0), repeat=count):
                    yield dict(zip(names, sizes, strict=True))

    def _within(self, case: Case, point: Point) -> Point:
        return tuple(itertools.starmap(case.get, zip(self.places, point, strict=True)))

    def _first_run(self, points: Sequence[Point]) -> tuple[Point, Draft] | None:
        for point in points:
            try:
                return point, self._record(point).draft
            except ExportError:
                raise
            except Exception:  # There is no result to get wrong.
                continue
        return None

    def _fixed(self, case: Case, point: Point, number: int) -> Free:
        places = {name: x for name, x in self.places.items() if name not in case}
        return Free(self.exported, places, self._inputs(point, True), f"{self.prefix}case{number}")

    def _branch(self, merged: Draft, case: Case, special: Draft) -> None:
        """Have all that `merged` does so far give way to another draft in one case."""
        general = merged.body
        if [x.dtype for x in special.body.outputs] != [x.dtype for x in general.outputs]:
            raise not_free("the results for one item, or none, differ in number or dtype", None)
        merged.constants.update(special.constants)
        merged.origins.update(special.origins)
        with merged.inside() as body:
            tests = [self._size(merged, name) == size for name, size in case.items()]
            body.outputs = [port._replace(name=merged.new_name()) for port in general.outputs]
            names = [x.name for x in body.outputs]
            holds = functools.reduce(np.bitwise_and, tests)
            merged.add("If", [holds.name], names, then_branch=special.body, else_branch=general)
        merged.body = body


def _repeated(x: Array, shape: Shape) -> Array:
    """An array of this shape, from the example's items."""
    if not x.size:
        return np.zeros(shape, x.dtype)
    return x[np.ix_(*(np.arange(new) % old for new, old in zip(shape, x.shape, strict=True))) or ...]
