"""Which rounds of a run are wired alike, so that one drawn round can stand for them all."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ...core.graph import Node, topological_order
from ...ops import index_add, scatter_add
from ...ops.movement.indexing import getitem, setitem
from ...ops.pointwise import elementwise
from ..outlining.outline import Outline, Part, is_parameter
from .likeness import starts_a_sum

# Where an operand comes from: the place of an op, counted from the start of the reader's round and so
# negative in the round before. For anything further off, the node. None for the 0 that starts a sum.
Source: TypeAlias = int | Node | None

_ADDING = (elementwise.add, index_add, scatter_add, getitem, setitem)  # The last two make `total[rows] += x`.


class Rounds:
    """Rounds that run the same ops. In a regular stretch of them, each operand comes from one of these:

    the same op of its own round; the same op of the round before, except in the first round; one value from
    outside; or a different value of one kind from outside in each round. And whatever else reads the results
    of a round before the last, the same results are read from each. An op may also join the list that it
    joined in the round before, with one more result of that round or of its own.
    """

    def __init__(self, ops: Sequence[Part], times: int, outline: Outline) -> None:
        """ops: those of all the rounds, in order."""
        self.ops, self.length, self.outline = ops, len(ops) // times, outline
        self.places: dict[Part | None, int] = dict(zip(ops, itertools.count()))
        length, places, producers = self.length, self.places, outline.producers
        self.sources: list[tuple[Source, ...]] = []
        # The places in a round of the ops that join lists, and of those whose lists grow by the round.
        self.lists = [place for place, op in enumerate(ops[:length]) if op.joins_list]
        self.growing = {place for place in self.lists if ops[length + place].extends is ops[place]}
        far_reads = [outline.read_counts[op] for op in ops]
        for start in range(0, len(ops), length):
            sources: list[Source] = []
            for number, op in enumerate(ops[start : start + length]):
                for node in op.operands[-1:] if number in self.growing else op.operands:
                    place = places.get(producers.get(node))
                    if place is not None and start - length <= place < start + length:
                        far_reads[place] -= 1
                        sources.append(place - start)
                    elif not node.weak:
                        sources.append(node)
                    elif starts_a_sum(op):
                        sources.append(None)
            self.sources.append(tuple(sources))
        self.tapped: list[tuple[int, ...]] = [()] * times  # The ops whose results go further.
        for place in itertools.compress(itertools.count(), far_reads):
            self.tapped[place // length] += (place % length,)

    def regular_stretches(self, fewest: int) -> Iterator[range]:
        start = 0
        while start + fewest <= len(self.sources):
            stretch = range(start, self._end_of_stretch(start))
            if len(stretch) >= fewest:
                yield stretch
            start = stretch.stop if len(stretch) >= fewest else start + 1

    def parallelism(self) -> str:
        """The words for rounds that could run at once, or else nothing."""
        if self.growing:
            return ""
        if self._are_independent():
            return "side by side"
        return "side by side, added up" if self._are_added_up() else ""

    def _are_independent(self) -> bool:
        """Whether they read something, but nothing of one another's."""
        sources = self.sources[1]
        return bool(sources) and not any(isinstance(source, int) and source < 0 for source in sources)

    def _are_added_up(self) -> bool:
        """Whether each runs a module by itself, and all that they share is a running total."""
        ops, producers = self.ops[self.length : 2 * self.length], self.outline.producers
        later = set(self.ops[: self.length])  # What cannot run until the first round has.
        for op in ops:
            if any(producers.get(node) in later for node in op.operands):
                if op.function not in _ADDING:
                    return False
                later.add(op)
        return not later.isdisjoint(ops) and any(is_parameter(x) for op in ops for x in op.operands)

    def have_skips(self) -> bool:
        """Whether a round's results go further than the next round, or each round reads another op's."""
        return any(self.tapped[:-1]) or any(self._changing_results())

    def read_levels(self) -> bool:
        """Whether they read results that follow from one another, as the branches of a feature pyramid do."""
        return any(
            _leads_to(*sorted(pair, key=lambda node: node.serial)) for pair in self._changing_results()
        )

    def _changing_results(self) -> Iterator[tuple[Node, Node]]:
        """What the first two rounds read from outside in one place, if those are different results."""
        for before, node in zip(*self.sources[:2], strict=True):
            if isinstance(before, Node) and isinstance(node, Node) and node.primitive and node is not before:
                yield before, node

    def _end_of_stretch(self, start: int) -> int:
        if not self._lists_follow(start + 1):
            return start + 1
        first, second = self.sources[start : start + 2]
        changing: dict[int, set[Source]] = {}  # For each operand that is new in each round, those so far.
        for slot, (before, source) in enumerate(zip(first, second, strict=True)):
            if before == source:
                continue
            if (
                _is_own(before)
                or _is_own(source)
                or source is None
                or (before is None and type(source) is Node)
            ):
                return start + 1
            if isinstance(source, Node):
                changing[slot] = {before}
        for number in range(start + 1, len(self.sources)):
            sources = self.sources[number]
            if self.tapped[number - 1] != self.tapped[start] or not self._lists_follow(number):
                return number
            if sources == second and not changing:
                continue
            for slot, source in enumerate(sources):
                if (seen := changing.get(slot)) is None:
                    if source != second[slot]:
                        return number
                elif source in seen or not self._is_like(source, first[slot], start):
                    return number
                else:
                    seen.add(source)
        return len(self.sources)

    def _lists_follow(self, number: int) -> bool:
        """Whether each list that a round joins is as long as in the round before, or grows regularly."""
        start = number * self.length
        for place in self.lists:
            before, op = self.ops[start - self.length + place], self.ops[start + place]
            if place in self.growing:
                newest = self.places.get(self.outline.producers.get(op.operands[-1]), -1)
                if op.extends is not before or newest < start - self.length:
                    return False
            elif len(op.operands) != len(before.operands):
                return False
        return True

    def _is_like(self, source: Source, first: Source, start: int) -> bool:
        """Whether a value comes from before the stretch, as the next of a series such as `steps[0…199]`."""
        if not isinstance(source, Node):
            return False
        is_earlier = self.places.get(self.outline.producers.get(source), -1) < start * self.length
        return is_earlier and (not isinstance(first, Node) or self._kind(source) == self._kind(first))

    def _kind(self, node: Node) -> tuple[bool, str]:
        op = self.outline.producers.get(node)
        return op is None, re.sub(r"\d+", "", self.outline.leaf_name(node)) if op is None else op.name


def _leads_to(earlier: Node, later: Node) -> bool:
    return earlier in topological_order([later], lambda x: x.inputs if x.serial > earlier.serial else ())


def _is_own(source: Source) -> bool:
    return isinstance(source, int) and source >= 0
