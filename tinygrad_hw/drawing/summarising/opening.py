"""Which modules are open. By default, those that tell the most for the room that they take."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from ..diagram import Kind
from ..outlining.outline import Outline, Part, is_parameter
from .contents import Contents
from .likeness import is_block, is_library_layer, units_of

PAGE = 32  # The shapes in a chain that one page holds.
FULL_PAGE = 40  # What a picture may grow to, so that it shows a second form of a stack's block.
CROWDED = 52  # What a picture may grow to, so that each stack of blocks shows one.
SMALL = 24  # A picture of no more shapes shows all that there is, down to each weight.
SPARSE = 16  # A picture of no more shapes has room for modules that tell little.
NEARLY_EMPTY = 12  # One of no more opens a main part of the model, even if that crowds it.
MAIN_PART = 0.5  # What a chain tells if it is a quarter of the model.
MOST_JOINS = 3  # More of them make a tangle, and tell no more.
LEAST_WORTH = 0.02  # For each shape. Below it are such things as a normalisation that is written out.
KIN_SHARE = 0.4  # What a module is worth once another of its class is open.


def visible(root: Part, opened: Collection[Part]) -> Iterator[tuple[Part, Part, bool]]:
    """Each part that shows, with the box that it is in and whether it is open."""
    pending = [(child, root) for child in reversed(root.children)]
    while pending:
        part, parent = pending.pop()
        if part.chain is not None:
            if part is part.chain.children[0]:
                yield part.chain, parent, False
            continue
        is_open = part.kind is Kind.REPEAT or (part.kind is Kind.MODULE and (part in opened or part.expanded))
        yield part, parent, is_open
        if is_open:
            pending += [(child, part) for child in reversed(part.children)]


def to_depth(root: Part, depth: int) -> set[Part]:
    opened, level = set[Part](), [root]
    while depth and (level := [x for box in level for x in _modules_in(box)]):
        opened.update(level)
        depth -= 1
    return opened


def fits_whole(root: Part) -> bool:
    return _size(root, _all_that_opens(root)) <= SMALL


def _all_that_opens(root: Part) -> set[Part]:
    return {part for part in root.walk() if part.kind is Kind.MODULE and part.opens is not False}


def by_default(outline: Outline) -> list[set[Part]]:
    """Everything, if that fits. Otherwise one module of each structure, the most telling first.

    After that choice come smaller ones, in case it proves too large for a page.
    """
    root = outline.root
    everything = _all_that_opens(root)
    if fits_whole(root) and not any(part.chain for part in root.walk()):
        return [everything]
    opened = {part for part in everything if part.expanded}
    if outline.least_depth and len(models := _modules_in(root)) == 1:
        opened |= {x for x in everything & {*models} if len(root.children) == 1 or not _is_layer(x)}
    for part in root.walk():
        if part.opens and _size(root, opened | {part}) <= 2 * PAGE:
            opened.add(part)
    *smaller, fullest = _Chooser(outline).choices(opened)
    return [_filled(root, fullest), *(x for x in reversed(smaller) if _size(root, x) > NEARLY_EMPTY)]


def _filled(root: Part, opened: set[Part]) -> set[Part]:
    """A picture that is nearly empty gains whole levels."""
    while closed := {x for x, _, is_open in visible(root, opened) if not is_open and _may_open(x)}:
        if _size(root, opened | closed) > SPARSE:
            break
        opened = opened | closed
    return opened


class _Offer(NamedTuple):
    worth: float  # For each shape that it adds.
    room: int
    way: tuple[Part, ...]  # A module, after the closed ones around it.


class _Chooser:
    def __init__(self, outline: Outline) -> None:
        self.root, self.contents = outline.root, Contents(outline)
        self.kinds: dict[Hashable, list[Part]] = {}
        self.ways: dict[Part, tuple[Part, ...]] = {}
        pending: list[tuple[Part, ...]] = [(part,) for part in reversed(_modules_in(self.root))]
        while pending:
            part = (way := pending.pop())[-1]
            if part.expanded or _may_open(part):
                self.ways[part] = way
                self.kinds.setdefault(self.contents.structure(part), []).append(part)
                pending += [(*way, inner) for inner in reversed(_modules_in(part))]
        self.tells: dict[Part, float] = {}
        for kind in self.kinds.values():
            self.tells |= dict.fromkeys(kind, self._tell(kind))
        self.room = functools.cache(self._room)

    def choices(self, opened: set[Part]) -> list[set[Part]]:
        """From the least that shows a block of one stack, to the most that there may be room for."""
        stacked = {
            x for *around, x in self.ways.values() if x.copies and not any(box.copies for box in around)
        }
        *some, least = self._grown(opened, stacked, CROWDED, kin_share=0)
        choices = [*some[1:], *self._grown(least, self.ways, PAGE, KIN_SHARE)]
        opened = choices[-1]
        if _size(self.root, opened) <= NEARLY_EMPTY:  # Rather a full page than an empty one.
            main = {part for part, tell in self.tells.items() if tell >= MAIN_PART}
            last = self._best(opened, main, CROWDED, kin_share=1)
        else:  # The first block of a stack often differs, as by a projection on its shortcut.
            classes = {part.module_type for part in stacked & least if is_block(part)}
            variants = {x for x in self.ways if x.module_type in classes and not is_library_layer(x)}
            last = self._best(opened, variants, FULL_PAGE, kin_share=1)
        return [*choices, opened | {*last.way}] if last else choices

    def _grown(
        self, opened: set[Part], among: Collection[Part], limit: int, kin_share: float
    ) -> list[set[Part]]:
        """What is open at first, and after each further module."""
        steps = [opened]
        while (best := self._best(steps[-1], among, limit, kin_share)) and best.worth >= LEAST_WORTH:
            steps.append(steps[-1] | {*best.way})
        return steps

    def _best(
        self, opened: set[Part], among: Collection[Part], limit: int, kin_share: float
    ) -> _Offer | None:
        room = limit - _size(self.root, opened)
        offers = [x for x in self._offers(among, opened, kin_share) if x.worth and x.room <= room]
        return max(offers, key=lambda offer: offer.worth, default=None)

    def _offers(self, candidates: Collection[Part], opened: set[Part], kin_share: float) -> Iterator[_Offer]:
        shown = {part.module_type for part in opened}
        unseen = {x for kind in self.kinds.values() if opened.isdisjoint(kind) for x in kind}
        for part, way in self.ways.items():
            if part in unseen and part in candidates:
                way = tuple(box for box in way if box not in opened)
                room = sum(map(self.room, way))
                tell = self.tells[part] * (kin_share if part.module_type in shown else 1)
                yield _Offer(tell / room, room, way)

    def _tell(self, kind: list[Part]) -> float:
        """What a closed box hides, weighed by the share of the model that has its structure."""
        part = kind[0]
        if self.contents.is_listed(part):
            return 0
        hidden = min(self.contents.joins(part), MOST_JOINS) or 1
        ops, weights = self._bulk(kind)
        all_ops, all_weights = self._whole
        by_weights = weights / all_weights if all_weights else ops / all_ops
        # A normalisation that is written out has many ops, but is a small part of any model.
        share = (by_weights + ops / all_ops) / 2 if is_block(part) else by_weights / 2
        return hidden * math.sqrt(share)

    @functools.cached_property
    def _whole(self) -> tuple[int, int]:
        return self._bulk([self.root])

    def _bulk(self, parts: list[Part]) -> tuple[int, int]:
        ops = [op for part in parts for op in part.ops()]
        return len(ops), sum(x.size for x in {x for op in ops for x in op.operands} if is_parameter(x))

    def _room(self, part: Part) -> int:
        """The shapes that opening it adds. Edges take room too, where they outnumber the shapes."""
        shapes = _size(part, ())
        return shapes + max(self.contents.joins(part) - shapes, 0) // 2


def _modules_in(box: Part) -> list[Part]:
    return [part for part in units_of(box) if part.kind is Kind.MODULE]


def _may_open(part: Part) -> bool:
    return part.kind is Kind.MODULE and part.opens is not False and not part.remark and not _is_layer(part)


def _is_layer(part: Part) -> bool:
    """Whether its label says it all: it runs one op, or is one of the library's and holds no others."""
    if part.remark or is_block(part):
        return False
    return is_library_layer(part) or (len(part.children) == 1 and part.children[0].kind is Kind.OP)


def _size(root: Part, opened: Collection[Part]) -> int:
    parts = [part for part, _, _ in visible(root, opened)]
    return len(parts) + sum(is_parameter(node) for part in parts for node in part.operands)
