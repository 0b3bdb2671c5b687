"""The edges of a depiction. One that has an end in a repeat says which rounds it joins."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ...core.graph import Node
from ...core.primitive import pick
from ...core.wording import counted
from ...ops import matmul
from ..diagram import Edge, Kind, Label, Shape, common_box
from ..outlining.outline import Part
from ..summarising import series
from ..tracing.notation import SYMBOLS
from ..tracing.surroundings import argument_names
from . import labels

if TYPE_CHECKING:
    from .depiction import Depiction

Round: TypeAlias = tuple[int, ...]  # A number for each of some nested repeats, the outermost first.

_MOST_SKIPS = 3  # A value that has more, as in a dense block, has its shape written once.


class Link(NamedTuple):
    """What the reads that share one edge have in common."""

    source: Shape
    shape: tuple[int, ...]  # In the first round.
    target: Shape
    position: int | None  # Among an op's operands.
    argument: str  # Of a closed module, where shapes do not tell.
    carried_by: Part | None  # The repeat in which the value passes from one round to the next.


class Reading(NamedTuple):
    """The rounds are those of the repeats that hold only that end, or that start again between the two."""

    to_round: Round
    position: int
    from_round: Round
    node: Node
    reader: Part | None  # An output has none.


class Wiring:
    """Collects what each vertex reads, and then makes the edges."""

    def __init__(self, depiction: Depiction, is_terse: bool) -> None:
        """is_terse: whether to write a shape only where it changes, and on skips."""
        self.depiction, self.is_terse = depiction, is_terse
        self.reads: dict[Link, list[Reading]] = defaultdict(list)
        self._results: dict[Node, int] = {}
        self._arguments = functools.cache(functools.partial(_argument_names, depiction))
        self._from, self._to = ("to", "from") if depiction.outline.recording.is_backward else ("from", "to")

    def add(self, node: Node, reader: Part | None, target: Shape, position: int, has_place: bool) -> None:
        depiction = self.depiction
        producer = depiction.outline.producers.get(node)
        if (source := depiction.drawn_as.get(producer or node)) is None:
            return
        ours, theirs = depiction.repeats.get(source, ()), depiction.repeats.get(target, ())
        start = producer.round[: len(ours)] if producer else ()
        end = reader.round[: len(theirs)] if reader else ()
        level, carried_by, levels = 0, None, min(len(ours), len(theirs))
        while level < levels and ours[level] is theirs[level] and carried_by is None:
            carried_by = ours[level] if start[level] != end[level] else None
            level += 1
        argument = self._arguments(target).get((reader.drawn, position), "") if reader else ""
        shape = self._first_shape(node, source)
        link = Link(source, shape, target, position if has_place else None, argument, carried_by)
        self.reads[link].append(Reading(end[level:], position, start[level:], node, reader))

    def _first_shape(self, node: Node, source: Shape) -> tuple[int, ...]:
        """That of the node's twin in the first round, so that rounds of different widths share an edge."""
        outline = self.depiction.outline
        if (producer := outline.producers.get(node)) is None:
            return self.depiction.leaves[source][0].shape
        own, first = outline.exports[producer], outline.exports[producer.drawn]
        if producer is producer.drawn or len(own) != len(first):
            return node.shape
        return first[own.index(node)].shape

    def _size(self, link: Link) -> str:
        reads = sorted(self.reads[link], key=lambda read: read.reader.round if read.reader else ())
        repeats = self.depiction.repeats.get(link.target, ())
        depth = len(repeats)
        values = dict.fromkeys((read.reader and read.reader.round[:depth], read.node) for read in reads)
        shapes = [node.shape for _, node in values]
        # Branches, such as experts, differ in the rows that they get, which is no part of the model.
        return series.of_shapes(shapes, any(x.is_parallel for x in repeats)) if any(shapes) else ""

    def _unchanged(self) -> set[Link]:
        """The links that stay in their repeats, and whose values have the shape that their source got."""
        given: dict[tuple[Shape, Round], set[tuple[int, ...]]] = defaultdict(set)
        repeats, producers = self.depiction.repeats, self.depiction.outline.producers
        for link, reads in self.reads.items():
            for read in reads if link.source.kind is not Kind.PARAMETER else ():
                if read.reader is not None:
                    given[link.target, read.reader.round[: len(repeats[link.target])]].add(read.node.shape)

        def is_unchanged(source: Shape, node: Node) -> bool:
            shapes = given[source, producers[node].round[: len(repeats[source])]]
            broadcasts = self.depiction.parts[source].function in SYMBOLS.keys() - {matmul}
            return node.shape in shapes and (len(shapes) == 1 or broadcasts)

        return {
            link
            for link, reads in self.reads.items()
            if link.source in repeats
            and repeats[link.source] == repeats.get(link.target)
            and all(is_unchanged(link.source, read.node) for read in reads)
        }

    def _skips(self, order: dict[Shape, float]) -> set[Link]:
        """The links that go round other vertices, by way of which their source reaches their target too."""
        forward = [x for x in self.reads if order.get(x.source, -1) < order[x.target]]
        above: dict[Shape, set[Shape]] = defaultdict(set)
        far_above: dict[Shape, set[Shape]] = defaultdict(set)
        for link in sorted(forward, key=lambda link: order[link.target]):
            far_above[link.target] |= above[link.source]
            above[link.target] |= above[link.source] | {link.source}
        skips = [link for link in forward if link.source in far_above[link.target]]
        counts = Counter(link.source for link in skips)
        return {link for link in skips if counts[link.source] <= _MOST_SKIPS}

    def edges(self) -> list[Edge]:
        """It adds the junctions to the diagram."""
        order: dict[Shape, float] = {
            shape: i for i, shape in enumerate([*self.depiction.ops, *self.depiction.outputs])
        }
        for reads in self.reads.values():
            reads.sort(key=lambda read: read[:2])
        self._results = self._number_results()
        junctions = self._junctions(order)
        edges: list[Edge] = []
        skips = self._skips(order)
        sizes = {link: self._size(link) for link in self.reads}
        entering = {(link.target, size) for link, size in sizes.items() if link.carried_by is None}
        unchanged = self._unchanged() if self.is_terse else set()
        written = set()  # A shape is written once for each value and on each skip. A parameter has its own.
        joined: set[object] = set()
        for link in self.reads:
            source, target, place = link.source, link.target, self._place(link)
            start, end = self._about_start(link), self._about_end(link)
            size = sizes[link]
            value, is_skip = (source, size), link in skips and source.kind is not Kind.CONSTANT
            is_known = (
                (value in written or link in unchanged) and target.kind is not Kind.OUTPUT and not is_skip
            )
            is_known |= link.carried_by is not None and (target, size) in entering
            size = "" if is_known or source.kind is Kind.PARAMETER else size
            written.add(value)
            if (junction := junctions.get(link)) is not None:
                if (way_out := (junction, target, link.position, place)) not in joined:
                    edges.append(Edge(junction, target, f"{place} {size * is_skip}".strip()))
                is_drawn = (way_in := (junction, source, link.carried_by, start)) in joined
                joined |= {way_in, way_out}
                if is_drawn:
                    continue
                target, place = junction, ""
            is_carried, loops_back = link.carried_by is not None, order.get(source, -1) >= order[target]
            edges.append(Edge(source, target, f"{place} {size}".strip(), start + end, is_carried, loops_back))
        return sorted(edges, key=lambda edge: order[edge.target])

    def _junctions(self, order: dict[Shape, float]) -> dict[Link, Shape]:
        """Where the next round reads a value in several places, one edge goes back, to a junction."""
        by_value: dict[object, list[Link]] = defaultdict(list)
        for link in self.reads:
            by_value[link.source, link.shape, link.carried_by, self._about_start(link)].append(link)
        flows = [(links, self._slots(links)) for links in by_value.values()]
        junctions: dict[Link, Shape] = {}
        for carried, slots in flows:
            if len(carried) < 2 or carried[0].carried_by is None or carried[0] in junctions:
                continue
            # Whatever feeds one of those places must feed them all, and no other.
            feeding = [(links, theirs) for links, theirs in flows if theirs & slots]
            joined = [link for links, _ in feeding for link in links]
            if any(theirs != slots for _, theirs in feeding) or any(map(self._about_end, joined)):
                continue
            readers = [link.target for link in carried]
            label = Label("", tooltip=["the value from before the repeat, and then from its last round"])
            junction = self.depiction.diagram.add(
                Kind.JUNCTION, label, common_box([carried[0].source, *readers])
            )
            order[junction] = min(order[reader] for reader in readers) - 0.5
            junctions |= dict.fromkeys(joined, junction)
        return junctions

    def _slots(self, links: list[Link]) -> set[tuple[Part | None, int]]:
        """The operands that some links fill, whatever the round."""
        reads = (read for link in links for read in self.reads[link])
        return {(read.reader and read.reader.drawn, read.position) for read in reads}

    def _place(self, link: Link) -> str:
        """Which operand or argument a value is, where that matters."""
        if (part := self.depiction.parts.get(link.target)) is None or part.kind is not Kind.OP:
            return link.argument
        position, *others = {read.position for read in self.reads[link]}
        return labels.of_operand(part, None if others else position)

    def _number_results(self) -> dict[Node, int]:
        """The place of each value among its vertex's results, where its shape does not tell."""
        given: dict[Shape, dict[Node, None]] = defaultdict(dict)
        for link, reads in self.reads.items():
            if link.source in self.depiction.ops and not _has_one_result(self.depiction.parts[link.source]):
                given[link.source].update(dict.fromkeys(read.node for read in reads))
        numbers: dict[Node, int] = {}
        for shape, nodes in given.items():
            part, depth = self.depiction.parts[shape], len(self.depiction.repeats[shape])
            copies = {copy.round[:depth]: copy for copy in part.instances}
            by_round = defaultdict(list)
            for node in nodes:
                by_round[self.depiction.outline.producers[node].round[:depth]].append(node)
            for round_, used in by_round.items():
                copy = copies.get(round_, part)  # An omitted stretch has no copies.
                if copy.kind is Kind.OP and not copy.composed and used[0].primitive is pick:
                    numbers |= {node: node.settings["index"] for node in used}
                    continue
                results = copy.call.results if copy.call else sorted(used, key=lambda node: node.serial)
                counts = Counter(node.shape for node in results)
                numbers |= {x: i for i, x in enumerate(results) if x in nodes and counts[x.shape] > 1}
        return numbers

    def _about_start(self, link: Link) -> tuple[str, ...]:
        reads, notes = self.reads[link], []
        if len(leaves := self.depiction.leaves.get(link.source, ())) > 1:
            places = {leaf: place for place, leaf in enumerate(leaves)}
            taken = list(dict.fromkeys(places[read.node] for read in reads))
            if taken != sorted(taken):
                notes.append(f"in the order {series.of_integers([n + 1 for n in taken])}")
        elif numbers := dict.fromkeys(self._results[x.node] + 1 for x in reads if x.node in self._results):
            notes.append(_of_results(self.depiction.parts[link.source], list(numbers)))
        rounds = [start for _, start in dict.fromkeys((read.to_round, read.from_round) for read in reads)]
        times = self._times(link.source, len(rounds[0]))
        if set(rounds) != {tuple(count - 1 for count in times)}:
            notes.append(f"{self._from} {_of(rounds, times)}")
        if link.carried_by is not None:
            if link.carried_by.is_dense and self._passes_over_rounds(link):
                notes.append(f"{self._from} all earlier rounds")
            around_both = [
                x for x in self.depiction.repeats[link.source] if x in self.depiction.repeats[link.target]
            ]
            if outwards := len(around_both) - 1 - around_both.index(link.carried_by):
                notes.append(f"{counted(outwards, 'loop')} further out")
        return tuple(notes)

    def _passes_over_rounds(self, link: Link) -> bool:
        """Whether a carried value is still read after the next round, as only a growing list reads it."""
        level = self.depiction.repeats[link.source].index(link.carried_by)
        producers = self.depiction.outline.producers
        return any(
            x.reader and x.reader.round[level] > producers[x.node].round[level] + 1 for x in self.reads[link]
        )

    def _about_end(self, link: Link) -> tuple[str, ...]:
        source, target = link.source, link.target
        rounds = list(dict.fromkeys(read.to_round for read in self.reads[link]))
        times = self._times(target, len(rounds[0]))
        # Weights, and constants inside a repeat's frame, serve each round as a matter of course.
        is_inside = (
            source in self.depiction.leaves and source.parent is target.parent and target.kind is Kind.OP
        )
        is_implied = (source.kind is Kind.PARAMETER or is_inside) and len(rounds) == math.prod(times)
        if rounds == [(0,) * len(times)] or is_implied:
            return ()
        return (f"{self._to} {_of(rounds, times)}",)

    def _times(self, shape: Shape, count: int) -> list[int]:
        """How many rounds each of the innermost repeats round a vertex has."""
        return [repeat.times for repeat in self.depiction.repeats[shape][-count:]] if count else []


def _of_results(part: Part, numbers: list[int]) -> str:
    """`indices` for the field of a named tuple, and otherwise `result 2`."""
    if part.call is not None and len(part.call.fields) == len(part.call.results) > 0:
        return ", ".join(part.call.fields[number - 1] for number in numbers)
    return f"result{'s' * (len(numbers) > 1)} {series.of_integers(numbers)}"


def _has_one_result(part: Part) -> bool:
    is_primitive = part.kind is Kind.OP and not part.composed
    return is_primitive and part.result is not None and part.result.primitive is not pick


def _argument_names(depiction: Depiction, shape: Shape) -> dict[tuple[Part, int], str]:
    """For the operands inside a closed module, which of its arguments they are, if several have one shape."""
    part = depiction.parts[shape]
    if part.letters:
        return _letters(depiction.ops[shape], part.letters)
    calls = {copy: copy.call for copy in part.instances if copy.call is not None}
    if part.kind is not Kind.MODULE or part.module is None or not calls:
        return {}
    copy, call = max(
        calls.items(), key=lambda item: len(set(item[1].tensors))
    )  # Two may be one in a first round.
    names = argument_names(
        part.module, 1 + max((k for k, _ in call.arguments if isinstance(k, int)), default=0)
    )
    counts = Counter(node.shape for node in set(call.tensors))
    passed_as: dict[Node, dict[str, None]] = defaultdict(dict)
    for key, node in call.arguments:
        if counts[node.shape] > 1:
            passed_as[node][names[key] if isinstance(key, int) else key] = None
    if len({name for each in passed_as.values() for name in each}) < 2:  # They are the items of one list.
        return {}
    ops = [op for op in depiction.ops[shape] if op.round[: len(copy.round)] == copy.round]
    return {(op.drawn, i): ", ".join(passed_as[node]) for op in ops for i, node in enumerate(op.operands)}


def _letters(ops: list[Part], letters: dict[Node, str]) -> dict[tuple[Part, int], str]:
    """What a formula calls the operands of its ops. One in a repeat has a letter for each round."""
    found = defaultdict(set)
    for op in ops:
        for position, node in enumerate(op.operands):
            if node in letters:
                found[op.drawn, position].add(letters[node])
    return {slot: ", ".join(sorted(each)) for slot, each in found.items()}


def _of(rounds: Sequence[Round], times: Sequence[int]) -> str:
    """`each round`, `round 3`, `rounds 2…12`. The rounds of nested repeats are counted straight through."""
    places = {round_: n for n, round_ in enumerate(itertools.product(*map(range, times)), 1)}
    numbers = [places[round_] for round_ in rounds]
    once = list(dict.fromkeys(numbers))
    uses = len(numbers) // len(once)
    if uses > 1 and numbers == [number for number in once for _ in range(uses)]:
        numbers, how = once, f", {uses:,} times each" if len(once) > 1 else ""
    elif uses > 1 and numbers == once * uses:
        numbers, how = once, f", {uses:,} times over"
    else:
        how = ""
    if numbers == list(range(1, len(places) + 1)):
        return f"each round{how}"
    if numbers == list(range(len(places), 0, -1)):
        return f"each round, last first{how}"
    return f"round{'s' * (len(numbers) > 1)} {series.of_integers(numbers)}{how}"
