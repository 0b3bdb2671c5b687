"""What a step stores in attributes, variables and items, which each compiled call then stores again.

A first trace finds the places. In the next, what the step finds in one of them is no constant: its tensors
and floats are further arguments. A place that the step only writes needs no guard at all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core import tree
from ...core.dtypes import is_numeric
from ...core.live import LARGEST_COUNT
from ...core.tensor import Tensor
from ...nn import Module
from ..errors import Line
from .arguments import Argument
from .batches import leaves_of, parts_of
from .guards import same
from .objects import IMMUTABLE, MISSING, is_constant, is_plain_object, tensors_in
from .places import Attribute, Contents, Element, Item, Place, Whole
from .writes import Write

if TYPE_CHECKING:
    from .step_watcher import StepWatcher


class Store(NamedTuple):
    """All that a call does to one place."""

    place: Place
    path: str
    line: Line
    before: Any
    after: Any
    counts: bool = False  # It holds an int that changes with every call, and so is data too.
    moves: bool = False  # It is removed and added again, which puts it last.

    def entries(self) -> list[Place]:
        """The single values that it replaces."""
        if not isinstance(self.place, Whole):
            return [self.place]
        kind = Item if isinstance(self.before, dict) else Element
        new = dict(tree.children(self.after) or ())
        old = tree.children(self.before) or ()
        return [kind(self.place.holder, key) for key, item in old if not same(item, new.get(key, MISSING))]

    @property
    def identity(self) -> tuple[Any, ...]:
        """That of its place. A dict's new keys count as one, since each call might add another."""
        return Whole(self.place.holder).identity if self._adds_key else self.place.identity

    @property
    def _adds_key(self) -> bool:
        return isinstance(self.place, Item) and self.before is MISSING

    def needs_another_version(self) -> bool:
        """Whether more has changed than data, or than a flag, which has few values."""
        if self._adds_key:
            return True
        is_simple = self.after is MISSING or _is_datum(self.after) or isinstance(self.after, bool | None)
        return not is_simple and not same(_outline(self.before), _outline(self.after))


def _outline(value: Any, depth: int = 8) -> Any:
    if depth and (items := parts_of(value, objects=True)) is not None:
        return tuple((key, _outline(item, depth - 1)) for key, item in items)
    if _is_datum(value) or type(value) is bool:
        return None
    return value if isinstance(value, IMMUTABLE) else type(value)


@contextmanager
def carried_out(stores: Sequence[Store]) -> Iterator[None]:
    """For the length of a block, all is as the call would leave it."""
    with places_kept([store.place for store in stores]):
        for store in stores:
            store.place.put(store.after)
        yield


@contextmanager
def places_kept(places: Sequence[Place]) -> Iterator[None]:
    """Undo a block's changes to these places."""

    def restore(place: Place, value: Any, later_keys: list[Any]) -> None:
        if (now := place.get()) is not value:
            place.put(value)
            if now is MISSING:
                place.move_before(later_keys)

    with ExitStack() as stack:
        for place in places:
            stack.callback(restore, place, place.get(), place.later_keys())
        yield


class Stores:
    """Those of one trace. The `known` ones were found by the traces before it."""

    def __init__(
        self, watcher: StepWatcher, known: Sequence[Store], add_argument: Callable[[Argument], Tensor]
    ) -> None:
        self._watcher, self._add_argument = watcher, add_argument
        self._known = {store.place.identity for store in known}
        self._counters = {store.place.identity for store in known if store.counts}
        self.made: list[Store] = []
        self.carried: list[tuple[Place, Any]] = []  # With what the step found there, as a template.
        self.arguments: list[Argument] = []  # Those in the templates.
        self._entries: dict[int, dict[Any, Place]] = {}  # By the id of what really holds them, and by key.
        self.layouts: dict[int, list[Any]] = {}  # The keys that those had at the start.
        for place in (entry for store in known for entry in store.entries()):
            holder = place.container
            self._entries.setdefault(id(holder), {})[place.key] = place
            if isinstance(holder, dict | list):
                self.layouts[id(holder)] = list(holder if isinstance(holder, dict) else range(len(holder)))
        self._unguarded: set[Place] = set()  # Those that hold stand-ins, or what the step has put there.
        self._stand_ins = ExitStack()

    @property
    def are_known(self) -> bool:
        return all(x.place.identity in self._known or self.passed(x.place) for x in self.made)

    def passed(self, place: Place) -> str | None:
        """The source of the argument that holds a place, if one does. The step has only a copy of it."""
        path = self._watcher.arguments.copies.get(id(place.holder), "")
        return path if path.startswith(("args[", "kwargs[")) else None

    def _entry(self, holder: Any, key: Any) -> Place | None:
        entries = self._entries.get(id(holder))
        return entries.get(key) if entries and type(key).__hash__ is not None else None

    def read(self, holder: Any, key: Any) -> bool:
        """The code is about to read an entry. Says whether that needs no guard."""
        if (place := self._entry(holder, key)) is None:
            return False
        value = place.get()
        if place not in self._unguarded and (
            _is_data(value) or (is_count(value) and place.identity in self._counters)
        ):
            self._carry(place)
        return place in self._unguarded

    def overwrite(self, holder: Any, key: Any) -> bool:
        """The code is about to replace an entry unseen. Says whether that needs no guard."""
        if (place := self._entry(holder, key)) is not None:
            self._unguarded.add(place)
        return place is not None

    def _carry(self, place: Place) -> None:
        watcher, arguments = self._watcher, self._watcher.arguments
        count, source = len(arguments.arrays), place.source(watcher.reach.guards)
        template = arguments.add(place.get(), source)
        for argument in (new := arguments.arrays[count:]):
            watcher.add_given(argument, self._add_argument(argument))
        for leaf in leaves_of(template, closed=Argument):
            if isinstance(leaf, Tensor):  # The step also finds it in another way.
                watcher.reach.add(leaf, watcher.reach.guards.readable(source))
        watcher.reach.add(type(template), type(template).__name__)
        self._stand_ins.enter_context(places_kept([place]))
        place.put(arguments.filled(template, watcher.given, new))
        watcher.writes.passed |= {
            key: path for key, path in arguments.copies.items() if path.startswith(source)
        }
        self.carried.append((place, template))
        self.arguments += new
        self._unguarded.add(place)

    def take(self) -> None:
        """Move the writes that a compiled step can repeat from the watcher's log to `made`, and undo them."""
        writes = self._watcher.writes
        changed = {write.place.identity for write in writes.changes()}
        whole = {id(x.place.holder) for x in writes.log if isinstance(x.place, Contents)}
        groups: dict[Any, tuple[Place, list[Write]]] = {}
        added = {x.place.identity: i for i, x in enumerate(writes.log) if x.before is MISSING}
        moved = {x.place.identity for x in writes.log if x.after is MISSING and x.before is not MISSING}
        changed |= {x.place.identity for x in writes.log if x.place.identity in moved and x.later_keys}
        for write in writes.log:
            place = write.place
            if id(place.holder) in whole and isinstance(place.holder, dict | list):
                place = place if isinstance(place, Attribute) else Whole(place.holder)
            groups.setdefault(place.identity, (place, []))[1].append(write)
        taken = [
            (place, own, place.get())
            for identity, (place, own) in groups.items()
            if identity in self._known or any(x.place.identity in changed for x in own)
            if self._can_repeat(place, own)
        ]
        writes.undo([write for _, own, _ in taken for write in own])
        self.close()
        self.made = []
        for place, own, new in sorted(taken, key=lambda entry: added.get(entry[0].identity, -1)):
            old = place.get()
            moves = place.identity in moved and old is not MISSING and new is not MISSING
            self.made.append(Store(place, own[0].path, own[-1].line, old, new, moves=moves))

    def close(self) -> None:
        """Take the stand-ins out again."""
        self._stand_ins.close()

    def _can_repeat(self, place: Place, writes: list[Write]) -> bool:
        watcher, value = self._watcher, place.get()
        if any(x.in_custom_gradient for x in writes):
            return False
        if id(place.holder) in watcher.arguments.copies:  # No trial call shows whether this would settle.
            before = writes[0].before
            settles = before is MISSING or before is None or same(_outline(before), _outline(value))
            if isinstance(place, Whole) or not (self.passed(place) and (settles or _is_datum(value))):
                return False
        if isinstance(place, Attribute):
            is_fixed = place.is_ordinary
        else:
            is_fixed = isinstance(place, Whole) or (
                type(place) is Item and watcher.reach.is_lasting(place.key)
            )
        if not is_fixed or not (value is MISSING or self.can_build(value)):
            return False
        # A library's cache, or an array that is made once, is simply left filled.
        is_cache = any(x.by_library for x in writes) and not isinstance(place.holder, Module)
        is_cache |= any(x not in watcher.reach for x in tree.select(value, np.ndarray))
        return not is_cache or bool(tensors_in(value))

    def can_build(self, value: Any, within: tuple[int, ...] = ()) -> bool:
        """Whether a compiled call could make this value again."""
        reach = self._watcher.reach
        if isinstance(value, Tensor | np.ndarray) or is_constant(value) or value in reach:
            return True
        if id(value) in self._watcher.arguments.copies:
            return True
        items = tree.children(value, records=True)
        if items is None and is_plain_object(value):
            is_local = "<locals>" in type(value).__qualname__ and type(value) not in reach
            items = None if is_local else list(vars(value).items())
        if items is None or id(value) in within:
            return False
        return all(reach.is_lasting(key) and self.can_build(x, (*within, id(value))) for key, x in items)


def is_count(value: Any) -> bool:
    """Whether a value is an `int` that is small enough to be treated as a counter."""
    return type(value) is int and abs(value) < LARGEST_COUNT


def _is_datum(value: Any) -> bool:
    is_array = type(value) is np.ndarray and is_numeric(value.dtype)
    return is_array or isinstance(value, Tensor | np.floating) or type(value) is float


def _is_data(value: Any) -> bool:
    """Whether it is tensors, arrays and floats, perhaps in containers or objects, beside constants."""
    leaves = leaves_of(value)
    are_data = list(map(_is_datum, leaves))
    return any(are_data) and all(a or isinstance(x, IMMUTABLE) for x, a in zip(leaves, are_data, strict=True))
