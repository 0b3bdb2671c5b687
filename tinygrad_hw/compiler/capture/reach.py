"""The objects from outside that traced code has got hold of, and guards on what they contain.

Code gets such an object only from a global, a closure, an argument or another such object. So each is known
before the code uses it, and any object that is not known was made by the code itself.
"""

from __future__ import annotations

import types
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.tensor import Tensor
from ..errors import Line
from .guards import Guards, snapshot
from .objects import (
    MISSING,
    Category,
    as_array,
    category_of,
    contents,
    fixed_parts,
    is_pandas,
    reads_as,
    unproxied,
)
from .owners import sees_arguments_of
from .places import Contents

if TYPE_CHECKING:
    from .stores import Stores


class Reach:
    """The outside objects that traced code holds, each with the path by which the user would name it."""

    def __init__(self, guards: Guards) -> None:
        self.guards = guards
        self.line: Line = None  # The user's line that ran last.
        self.paths: dict[int, str] = {}  # By id, what the user calls each object.
        self.tensors: dict[Tensor, str] = {}
        # By id and key, the entries that hold what the code put there.
        self.written: set[tuple[int, Any]] = set()
        self.unhooked: dict[int, Any] = {}  # By id, modules and leaves that must stay without hooks.
        self.stores: Stores | None = None  # Set if the code is known to store something.
        self._memory: dict[int, Any] = {}  # The arrays, by the id of what owns their memory.
        self._kept: list[Any] = []  # So that their ids stay their own.
        self._whole: set[int] = set()  # Those whose contents are all guarded.
        self._followed: set[str] = set()

    def __contains__(self, value: Any) -> bool:
        return id(value) in self.paths

    def path(self, value: Any) -> str:
        return self.paths[id(value)]

    def add(self, value: Any, path: str) -> None:
        """Note that a value comes from outside."""
        value = unproxied(value)
        if id(value) in self.paths or value is MISSING:
            return
        if (category := category_of(type(value))) is Category.PLAIN:
            return
        if type(value) is tuple and not value:  # There is only one, for all code.
            return
        self.paths[id(value)] = path
        self._kept.append(value)
        if category is Category.TENSOR:
            self.tensors[value] = path
        elif category is Category.ARRAY:
            self._memory.setdefault(id(_memory_owner(value)), value)
        elif category is Category.OBJECT:
            for kind in value.__mro__ if issubclass(type(value), type) else [type(value)]:
                self.add(kind, kind.__name__)
            for part in fixed_parts(value):
                self.add(part, _path_of_part(value, path))
                if type(value) is partial and sees_arguments_of(value.func) and part is not value.func:
                    self.read_shallow(part)
                elif type(value) is not types.BuiltinMethodType:  # A call of that is seen, with its object.
                    self.read_whole(part)

    def rename(self, value: Any, path: str) -> None:
        if id(value) in self.paths:
            self.paths[id(value)] = path

    def follow(self, expression: str, value: Any, path: str) -> None:
        """Guard that an expression gives this value. Later values are the function's own doing."""
        if expression not in self._followed:
            self._followed.add(expression)
            self.guards.value(expression, value, path, self.line)
            self.add(value, path)

    def compare(self, expression: str, value: Any, path: str) -> None:
        """Guard that an expression gives a value like this one. What can only be the same is from outside."""
        self.guards.result(expression, value, path, self.line)
        for part in tree.leaves(value):
            if category_of(type(part)) is Category.OBJECT:
                self.add(part, path)

    def sharing_memory(self, array: Any) -> Any:
        """The array from outside that this one is, or is a view of; or None."""
        return array if array in self else self._memory.get(id(_memory_owner(array)))

    def overlapping(self, value: Any) -> Any:
        """What shares its memory from outside, if this is another library's tensor or an array from one."""
        kind = type(_memory_owner(value) if type(value) is np.ndarray else value)
        if category_of(kind) is not Category.ARRAY_LIKE or is_pandas(kind):  # pandas copies before it writes.
            return None
        arrays = (x for x in self._kept if category_of(type(x)) in (Category.ARRAY, Category.ARRAY_LIKE))
        others = (x for x in arrays if not is_pandas(type(x)))
        return next((x for x in others if np.may_share_memory(as_array(x), as_array(value))), None)

    def varies(self, holder: Any, key: Any) -> bool:
        """The code is about to read an entry. Says whether each call stores it anew, so it has no guard."""
        return self.stores is not None and self.stores.read(holder, key)

    def _layout(self, container: Any) -> list[Any] | None:
        """The keys that a container had at the start, if the code stores something in it."""
        return None if self.stores is None else self.stores.layouts.get(id(container))

    def read_variable(self, namespace: dict[str, Any], name: str) -> None:
        self._read_entry(namespace, name, name)

    def _read_entry(self, mapping: dict[Any, Any], key: Any, path: str) -> None:
        name, source = self.guards.name(mapping), self._source(key)
        if self.varies(mapping, key) or (type(key) is str and (id(mapping), key) in self.written):
            return
        if key in mapping:
            self.follow(f"{name}[{source}]", mapping[key], path)
        elif f"{name}[{source}]" not in self._followed:
            self._followed.add(f"{name}[{source}]")
            self.guards.add(f"{source} not in {name}", path, self.line)

    def read_item(self, container: Any, key: Any) -> None:
        """The code reads one item, or asks whether it is there."""
        if id(container) not in self.paths or id(container) in self._whole:
            return
        name, kind, path = self.guards.name(container), reads_as(type(container)), self.path(container)
        if kind is dict and self.is_lasting(key):
            self._read_entry(container, key, self.path_of_item(path, key))
        elif self._layout(container) is not None:
            self.read_whole(container)
        elif kind is list and type(key) is int and -len(container) <= key < len(container):
            self.follow(f"{name}[{key}]", container[key], f"{path}[{key}]")
        else:
            self.read_whole(container)

    def read_size(self, value: Any) -> None:
        """The code reads the length, shape or dtype."""
        if id(value) not in self.paths or id(value) in self._whole:
            return
        if type(value) is np.ndarray:
            self.guards.shape(value, self.path(value), self.line)
        elif reads_as(type(value)) in (list, dict) and self._layout(value) is None:
            self.follow(f"len({self.guards.name(value)})", len(value), self.path(value))
        else:
            self.read_whole(value)

    def read_opaque(self, value: Any) -> bool:
        """Guard an object of a foreign type by its pickle. Says whether it has one."""
        self.guards.state(self.guards.name(value), value, self.path(value), self.line)
        return snapshot(value) is not value

    def read_shallow(self, container: Any) -> None:
        """The items are handed to watched code."""
        if container in self and id(container) not in self._whole:
            self._read_container(container, self.path(container))

    def read_whole(self, value: Any) -> None:
        """Code that is not watched may read all of a container or array, and of those in it."""
        pending = [unproxied(value)]  # A list, not recursion, since data can nest deeply.
        while pending:
            value = pending.pop()
            if id(value) not in self.paths or id(value) in self._whole:
                continue
            self._whole.add(id(value))
            category, path = category_of(type(value)), self.path(value)
            if category is Category.CONTAINER:
                pending += self._read_container(value, path)
            elif category is Category.ARRAY_LIKE:
                self.guards.state(self.guards.name(value), value, path, self.line)
            elif category is Category.ARRAY:
                array = np.asarray(value)
                self.guards.array(array, path, self.line)
                for item in array.flat if array.dtype.hasobject else ():
                    self.add(item, f"{path}[...]")
                    pending.append(item)

    def _read_container(self, container: Any, path: str) -> list[Any]:
        """Guard it, and return the items that are more than plain values."""
        if (layout := self._layout(container)) is not None:
            return self._read_entries(container, layout, path)
        items = contents(container)
        if not isinstance(container, tuple | frozenset):
            self.guards.container(container, items, path, self.line, partial(Contents(container).put, items))
        if all(category_of(kind) is Category.PLAIN for kind in set(map(type, items))):
            return []
        if isinstance(container, dict):
            keys = items[: len(items) // 2]
            paths = [f"a key of {path}"] * len(keys) + [self.path_of_item(path, key) for key in keys]
        else:
            paths = [f"{path}[{i}]" for i in range(len(items))]
        for item, item_path in zip(items, paths, strict=True):
            self.add(item, item_path)
        return list(map(unproxied, items))

    def _read_entries(self, container: Any, layout: list[Any], path: str) -> list[Any]:
        """Guard a container entry by entry, since some of them change with every call."""
        name = self.guards.name(container)
        if isinstance(container, dict):
            self.guards.add(f"same_items([*{name}], {self.guards.name(layout)})", path, self.line)
            for key in layout:
                self.add(key, f"a key of {path}")
                self._read_entry(container, key, self.path_of_item(path, key))
        else:
            self.guards.add(f"len({name}) == {len(layout)}", path, self.line)
            for i in layout:
                if not self.varies(container, i):
                    self.follow(f"{name}[{i}]", container[i], f"{path}[{i}]")
        return list(map(unproxied, contents(container)))

    @staticmethod
    def path_of_item(path: str, key: Any) -> str:
        if type(key) is str and path.endswith(".__dict__"):
            return path.removesuffix("__dict__") + key
        if path.endswith("._items") and str(key).isdigit():
            key = int(key)
        label = repr(key) if category_of(type(key)) is Category.PLAIN else "..."
        # In a Sequential, or a parameter group.
        holder = path.removesuffix("._items").removesuffix("._entries")
        return f"{holder}[{label}]"

    def is_lasting(self, key: Any) -> bool:
        """Whether the next call would look the same key up."""
        if type(key) is tuple:
            return all(map(self.is_lasting, key))
        if type(key).__hash__ is None:
            return False
        return category_of(type(key)) is Category.PLAIN or key in self or issubclass(type(key), type)

    def _source(self, key: Any) -> str:
        return repr(key) if type(key) in (str, int) else self.guards.name(key)


def _memory_owner(array: Any) -> Any:
    while (base := array.obj if type(array) is memoryview else getattr(array, "base", None)) is not None:
        array = base
    return array


def _path_of_part(wrapper: Any, path: str) -> str:
    """The object of `history.append` is `history`."""
    if type(wrapper) in (types.MethodType, types.BuiltinMethodType):
        return path.removesuffix(f".{getattr(wrapper, '__name__', '')}")
    return path
