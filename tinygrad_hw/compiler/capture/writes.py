"""What traced code writes to Python objects from outside. Each write is seen as this thread makes it."""

from __future__ import annotations

import types
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.graph import state
from ...core.tensor import Tensor
from ...nn import Module
from ..errors import Line
from .objects import (
    MISSING,
    Category,
    category_of,
    is_proxy,
    is_python,
    lookup,
    own_attributes,
    written_through,
)
from .owners import Owner
from .places import Attribute, Contents, Item, Place, Values

if TYPE_CHECKING:
    from .watch import Watcher


@dataclass(eq=False)
class Write:
    """One change to a Python object, with what is needed to undo it."""

    place: Place
    path: str
    line: Line
    by_library: bool  # It is internal to a library, as a cache is.
    before: Any
    after: Any
    in_custom_gradient: bool = False  # There, a tensor belongs to a trace that no watcher vouches for.
    later_keys: list[Any] = field(default_factory=list)  # Undoing a removal puts the entry before these.

    @property
    def only_grew(self) -> bool:
        return self.place.only_grew(self.before, self.after)


class Writes:
    """Its methods are called just before a write."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._reach = watcher, watcher.reach
        self.log: list[Write] = []
        self.modes: dict[Module, bool] = {}  # The mode that a module had, if the code has set it.
        self.passed: dict[int, str] = {}  # By id, copies of arguments. A write to one would be lost.

    def _path(self, value: Any) -> str | None:
        return self._reach.paths.get(id(value)) or self.passed.get(id(value))

    def record(self, place: Place, path: str) -> None:
        watcher = self._watcher
        before = place.get()
        write = Write(place, path, watcher.users_line(), watcher.in_library(), before, before)
        self.log.append(write)
        write.in_custom_gradient = getattr(state.trace, "title", None) == "custom_gradient"
        write.later_keys = place.later_keys()
        watcher.afterwards(lambda result: setattr(write, "after", place.get()))

    def attribute(self, value: Any, name: str, natively: bool = False) -> None:
        kind, path = type(value), self._path(value)
        if path and category_of(kind) is Category.ARRAY_LIKE and self._watcher.owner is Owner.USER:
            self._watcher.stop_for_change(f"{path}.{name}")
        if path is None or (not natively and is_python(kind, "__setattr__")):
            if path and category_of(kind) is Category.ARRAY_LIKE:
                self._reach.read_whole(value)
            return
        descriptor = lookup(kind, name)
        if not natively and lookup(kind, "__setattr__") is dict.__setitem__:
            self.item(value, name)
        elif is_python(type(descriptor), "__set__") or isinstance(descriptor, property):
            self._watcher.attributes.read(value, name)
        elif issubclass(kind, Module) and name == "training":
            self.modes.setdefault(value, value.training)
            self._watcher.attributes.read(value, name)
        elif is_proxy(value):
            self._watcher.stop(f"it sets {path}.{name} through a proxy", self._watcher.way_out)
        elif (
            not (issubclass(kind, Tensor) and hasattr(Tensor, name))
            and category_of(kind) is not Category.ARRAY_LIKE
        ):
            place, stores = Attribute(value, name), self._reach.stores
            if stores and stores.overwrite(place.container, name):
                self._watcher.attributes.read_definition(value, name)
            else:
                self._watcher.attributes.read(value, name, natively=True)
            if descriptor is MISSING:  # It can be read through `__dict__` too.
                self._reach.written.add((id(own_attributes(value)), name))
            self.record(place, f"{path}.{name}")

    def item(self, container: Any, key: Any, reads: bool = True) -> None:
        """`reads` says that the old value matters, as it does to `pop`."""
        if not issubclass(type(container), dict) or type(key).__hash__ is None:
            self.contents(container)
        elif path := self._path(container):
            stores = self._reach.stores
            if reads or not (stores and stores.overwrite(container, key)):
                self._reach.read_item(container, key)
            self._reach.written.add((id(container), key if type(key) is str else None))
            self.record(Item(container, key), self._reach.path_of_item(path, key))

    def contents(self, value: Any) -> None:
        value = written_through(value)
        category, path = category_of(type(value)), self._path(value)
        if category is Category.ARRAY and (shared := self._reach.sharing_memory(value)) is not None:
            self._reach.read_whole(shared)
            self.record(Values(np.asarray(value)), self._reach.path(shared))
        elif path and category is Category.CONTAINER:
            self._reach.read_whole(value)
            self.record(Contents(value), path)
        elif path and category in (Category.ARRAY_LIKE, Category.OPAQUE):
            self._watcher.stop_for_change(path)
        elif (shared := self._reach.overlapping(value)) is not None:
            self._watcher.stop_for_change(self._reach.path(shared))

    def cell(self, cell: types.CellType, name: str) -> None:
        self.record(Attribute(cell, "cell_contents"), name)

    def changes(self) -> list[Write]:
        """For each place that was not left as it was found, the sum of the writes to it."""
        sums: dict[Any, Write] = {}
        for write in self.log:
            first = sums.setdefault(write.place.identity, Write(**vars(write)))
            first.after, first.by_library = write.after, first.by_library and write.by_library
        return [write for write in sums.values() if write.place.differs(write.before, write.after)]

    def wrote_to(self, place: Place) -> bool:
        return any(write.place.identity == place.identity for write in self.log)

    def undo(self, only: list[Write] | None = None) -> None:
        chosen = set(self.log if only is None else only)
        for write in reversed(self.log):
            if write in chosen and write.place.differs(write.before, write.after):
                write.place.revert(write.before, write.after)
                if write.after is MISSING:
                    write.place.move_before(write.later_keys)
        self.log = [write for write in self.log if write not in chosen]

    def undo_modes(self) -> dict[Module, bool]:
        """Put each module back in its old mode, and return the new ones."""
        new = {module: module.training for module in self.modes}
        for module, mode in self.modes.items():
            own_attributes(module)["training"] = mode
        return new
