"""Tracing a step at a few sizes that span a range, over which it makes the same graph."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import is_signed
from ...core.graph import Node, expanded_inputs, topological_order
from ...core.tensor import Tensor, wrap
from ..capture.tracing import Traced, trace_step
from .calls import Call, Sizes, fits
from .formulas import Unsupported
from .masks import ALL, FEWEST, OTHERS, SOME, Selector
from .symbols import plain
from .tape import Entry, Tape, replayed
from .variables import Point, Variables, bucket_size

MOST_TRACES = 20
FAR = 2**20  # How far a counter is expected to go.
CYCLE = 256  # How many values of a counter are looked through for the ends of what is computed from it.
PERIOD = 32  # How many sizes are looked through for one at which Python decides alike.


class Probe(NamedTuple):
    """One trace of a step, at one point of a range of sizes."""

    point: Point
    lengths: Point  # How many elements each mask is taken to choose.
    counts: list[Node]  # How many it does.
    traced: Traced
    tape: Tape
    nodes: list[Node]  # In order, with composed ops replaced by their parts.
    outline: list[Any]  # All of the graph that does not depend on sizes.
    again: Callable[[Tape], Traced]  # Traces the same call under another tape.


def in_order(ends: Iterable[Node], inputs: Collection[Node] = ()) -> list[Node]:
    """The nodes from `inputs` to `ends`, with composed ops replaced by their parts."""
    return topological_order([*ends, *inputs], lambda x: () if x in inputs else expanded_inputs(x))


def outline(nodes: Sequence[Node], ends: Iterable[Node]) -> list[Any]:
    """A graph's ops, dtypes and edges without its sizes. Probes must agree on it."""
    position = {node: i for i, node in enumerate(nodes)}

    def entry(node: Node) -> tuple[Any, ...]:
        op = node.primitive and node.primitive.name
        edges = map(position.get, expanded_inputs(node))
        return op, node.dtype, node.ndim, node.weak, 0 in node.shape, *edges

    return [*map(entry, nodes), *map(position.get, ends)]


def take_probe(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    point: Point,
    tape: Tape,
    count: int,
) -> Probe:
    """Trace a call at one point, where each mask is taken to choose `count` elements."""

    def trace(tape: Tape, masks: Selector | None = None) -> Traced:
        with tape:
            return trace_step(function, args, kwargs, (masks or Selector(count, tape)).start)

    traced = trace(tape, masks := Selector(count, tape))
    nodes = in_order([*traced.roots(), *tape.nodes])
    form = [*outline(nodes, traced.roots()), len(tape.reads), len(tape.seen)]
    return Probe(point, tuple(masks.lengths), masks.counts, traced, tape, nodes, form, trace)


class Search:
    """Finds the probes for a call."""

    def __init__(self, function: Callable[..., Any], call: Call, variables: Variables) -> None:
        self._function, self._call, self._variables = function, call, variables
        self._zeroed = Call(*call.with_leaves(_without_indices(call.leaves)))
        named: list[tuple[int | str, Any]] = [*enumerate(call.args), *call.kwargs.items()]
        moved = variables.resized(call, variables.sizes([x + 1 for x in variables.point(call.sizes)]))
        others = [*moved[0], *moved[1].values()]
        self._ints = [key for (key, x), y in zip(named, others, strict=True) if type(x) is int and x != y]
        if len(self._ints) != sum(type(call.leaves[i]) is int for i in variables.leaves):
            raise Unsupported("an int that changes is inside a list, a dict or the like")
        self.first = self._trace(variables.point(call.sizes), SOME, symbolic=True)
        self._tried: dict[Point, Probe | None] = {self.first.point: self.first}

    def _trace(self, point: Point, count: int, symbolic: bool = False) -> Probe:
        call = self._call if symbolic else self._zeroed
        args, kwargs = self._variables.resized(call, self._variables.sizes(point))
        return take_probe(self._function, args, kwargs, point, Tape(symbolic, self._ints), count)

    def _probe(self, point: Point, count: int) -> Probe | None:
        """None if the step fails at this size, or makes another graph. The first probe has symbols in it."""
        if point not in self._tried and len(self._tried) < MOST_TRACES and self._decides_alike(point):
            self._tried[point] = None
            try:
                probe = self._trace(point, count)
            except Exception:  # No call has had these sizes, so this is not the user's error.
                return None
            if probe.outline == self.first.outline:
                self._tried[point] = probe
        return self._tried.get(point)

    def _replayed(self, point: Point) -> tuple[Entry | None, list[Any]]:
        """A guess that saves traces. It takes each read that equals a size that varies for that size."""
        pairs = list(zip(*map(self._variables.sizes, (self.first.point, point)), strict=True))
        moved = {x: y for x, y in pairs if x != y}
        if any(moved.get(x, y) != y for x, y in pairs):
            return None, []
        return replayed(self.first.tape, [moved.get(x, x) for x in map(plain, self.first.tape.reads)])

    def _decides_alike(self, point: Point) -> bool:
        return self._replayed(point)[0] is None

    @property
    def rejected(self) -> list[Sizes]:
        """Where the step was seen to fail, or to make another graph."""
        return [self._variables.sizes(point) for point, probe in self._tried.items() if probe is None]

    def _first_of(self, points: Iterable[Point], count: int) -> Probe | None:
        return next(
            (probe for x in points if (probe := self._probe(x, count)) and probe is not self.first), None
        )

    def probes(self, seen: Sequence[Sizes], top: Point | None, extrapolates: bool) -> list[Probe]:
        """The bounds come first. They are at most `top`, and pass all that was seen if it `extrapolates`."""
        present = self.first.point
        points = [self._variables.point(sizes) for sizes in seen]
        alike = [x for x in points if fits(x, top or x) and self._decides_alike(x)]
        alike = alike or [present]
        least, most = tuple(map(min, zip(*alike, strict=True))), tuple(map(max, zip(*alike, strict=True)))
        below = tuple(
            x if is_int else max(x // 2, 2) for x, is_int in zip(least, self._variables.are_ints, strict=True)
        )
        under = [below] if extrapolates else []
        low = self._first_of([*under, *_towards(least, present, alike)], FEWEST)
        beyond: Iterable[Point] = []
        if top:
            beyond = [top]
        elif extrapolates:
            beyond = self._beyond(points, most, low)
        high = self._first_of([*beyond, *_towards(most, present, alike)], ALL)
        is_doubled = high is None or not fits(present, high.point)
        if high is None or is_doubled:
            high = self._trace(present, ALL)  # The one that is compiled may hold no symbols.
        if low and not fits(low.point, present):
            low = None
        chosen = {probe.point: probe for probe in (low, self.first, high) if probe}
        floor = tuple(map(min, zip(*chosen, strict=True)))
        inside = [x for x in alike if fits(floor, x) and fits(x, high.point)]
        fewest = 3 + len(present) + len(high.lengths)
        while len(chosen) < fewest or _strides(chosen) != _strides([*chosen, *inside]):
            others = sorted(set(inside) - set(chosen), key=lambda x: (sum(_strides([*chosen, x])), x))
            if (probe := self._first_of(others, OTHERS[(len(chosen) + 1) % len(OTHERS)])) is None:
                raise Unsupported(self._why_not())
            chosen[probe.point] = probe
        self._reach_extremes(chosen, inside)
        ordered = [high, *(probe for probe in chosen.values() if probe is not high)]
        return [*ordered, self.first] if is_doubled else ordered

    def _reach_extremes(self, chosen: dict[Point, Probe], inside: Sequence[Point]) -> None:
        """A number such as `t % 50` is served only between its values at the probes, so probe its ends."""
        if not self.first.tape.handed:
            return
        strides, top = _strides(chosen), max(chosen)
        ahead = (
            tuple(x + k * step for x, step in zip(self.first.point, strides, strict=True))
            for k in range(CYCLE)
        )
        points = [*chosen, *inside, *itertools.takewhile(lambda x: fits(x, top), ahead)]
        given = {x: numbers for x in points if (numbers := self._replayed(x)[1])}
        for i, sign in itertools.product(range(len(self.first.tape.handed)), (1, -1)):
            by_value = {sign * numbers[i]: x for x, numbers in reversed(given.items())}
            ends = [by_value[x] for x in sorted(by_value)[:2]]  # The very end may be a special case.
            if ends and ends[0] not in chosen and (probe := self._first_of(ends, SOME)):
                chosen[probe.point] = probe

    def _beyond(self, points: Sequence[Point], most: Point, low: Probe | None) -> Iterator[Point]:
        """Bounds to try, the most ambitious first. A table or a cache often sets the limit."""
        is_counter = low is not None and [x.shape for x in low.nodes] == [x.shape for x in self.first.nodes]
        targets = []
        for column, size in zip(zip(*points[-4:], strict=True), most, strict=True):
            grows = list(column) == sorted(set(column)) and column[-1] == size
            if is_counter:
                targets.append(max(FAR, 16 * size))
            else:
                targets.append(bucket_size(max(2 * size, 128) if grows else size))
        lengths = {n for node in self.first.tape.inputs for n in node.shape}
        between = sorted((n for n in lengths if max(most) < n < max(targets)), reverse=True)
        limits = [max(targets), *between[:3]]
        if 2 * max(most) < min(limits):
            limits.append(2 * max(most))
        for i, limit in enumerate(limits):
            may_be_excluded = i > 0 or limit in lengths  # A table's length is one past its last position.
            for last in (limit, limit - 1) if may_be_excluded else (limit,):
                point = tuple(max(min(x, last), y) for x, y in zip(targets, most, strict=True))
                yield self._furthest(most, point)

    def _furthest(self, start: Point, end: Point) -> Point:
        """The last point on the way at which Python decides alike. It may compare, or take remainders."""

        def near(point: Point) -> Point | None:
            below = (tuple(max(x - k, y) for x, y in zip(point, start, strict=True)) for k in range(PERIOD))
            return next(filter(self._decides_alike, below), None)

        if point := near(end):
            return point
        good, bad = start, end
        while any(y - x > 1 for x, y in zip(good, bad, strict=True)):
            middle = tuple((x + y) // 2 for x, y in zip(good, bad, strict=True))
            good, bad = (middle, bad) if near(middle) else (good, middle)
        return near(good) or start

    def _why_not(self) -> str:
        entry, _ = self._replayed(tuple(x + 1 for x in self.first.point))
        return entry.complaint if entry else "it runs other ops at other sizes"


def _without_indices(leaves: Sequence[Any]) -> list[Any]:
    """With zeros for whole numbers, which as indices might be out of range at another size."""
    zeroed = {}
    for x in leaves:
        if isinstance(x, Tensor | np.ndarray) and is_signed(x.dtype):
            zeros = np.zeros(x.shape, x.dtype)
            zeroed[id(x)] = wrap(zeros) if isinstance(x, Tensor) else zeros
    return [zeroed.get(id(x), x) for x in leaves]


def _towards(end: Point, present: Point, points: Sequence[Point]) -> Iterator[Point]:
    """`end`, and then seen points that are ever nearer to the present one."""
    yield end
    between = [
        x for x in points if all(min(a, c) <= b <= max(a, c) for a, b, c in zip(end, x, present, strict=True))
    ]
    between.sort(key=lambda x: math.dist(x, end))
    yield from (between[len(between) * eighths // 8] for eighths in (1, 4, 6) if between)


def _strides(points: Collection[Point]) -> Point:
    """For each variable, the largest step that reaches all these points. A periodic rule can hide in it."""
    return tuple(math.gcd(*(x - column[0] for x in column)) for column in zip(*points, strict=True))


def lattice(probes: Sequence[Probe]) -> list[range]:
    """For each variable, the values that the probes vouch for."""
    points = [probe.point for probe in probes]
    columns = zip(*points, strict=True)
    return [range(min(x), max(x) + 1, step or 1) for x, step in zip(columns, _strides(points), strict=True)]
