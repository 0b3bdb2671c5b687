"""Guarding the attributes and methods of the objects that traced code can reach.

An attribute is guarded on the object that the code reads it from; or, if that object is computed, on all
that have it.
"""

from __future__ import annotations

import types
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import tree
from ...nn import Parameter
from ...tensor import Tensor
from ..errors import Line
from .objects import attribute_names, is_plain
from .ownership import Owner, has_watched_attributes, owner_of_code, owner_of_module, watched_classes
from .reads import ANY_NAME, WHOLE, Read, Use

if TYPE_CHECKING:
    from .reach import Reach

UNKNOWN = object()  # A value that only running the code would give.


class Attributes:
    def __init__(self, reach: Reach) -> None:
        self.objects: dict[int, tuple[Any, str, set[str]]] = {}  # With a path, and the attributes each had.
        self.stored: set[str] = set()  # The names that any of the code assigns to.
        self._reach, self._guards = reach, reach.guards
        self._anywhere: dict[str, dict[Use, Line]] = defaultdict(dict)  # Attributes of computed objects.
        self._guarded: dict[tuple[int, str, Use], Any] = {}

    def open(self, value: Any) -> None:
        """Guard every attribute of an object."""
        if id(value) in self.objects:
            self._attribute(value, ANY_NAME, WHOLE, None)
            self._reach.drain()

    def along(self, value: Any, attributes: list[Read], is_users: bool) -> None:
        """Follow a dotted name for as long as the objects on it are known."""
        for name, use, line in attributes:
            self._reach.drain()
            if id(value) in self.objects:
                if name == ANY_NAME and not is_users:
                    return self._search(value)
                value = self._attribute(value, name, use._replace(optional=True), line if is_users else None)
                value = UNKNOWN if name in self.stored else value
            elif isinstance(value, Tensor | np.ndarray | types.ModuleType) and not watched_classes(value):
                return None
            else:
                is_new = value is not UNKNOWN  # The function made it, so only its class is from outside.
                if not (is_new and (use.stored or not watched_classes(value))) and (
                    is_users or name != ANY_NAME
                ):
                    self.read_anywhere(name, use, line if is_users else None)
                value = UNKNOWN
        return None

    def _search(self, module: Any) -> None:
        """A module looks through its attributes for parameters. Data among them cannot matter."""
        if (key := (id(module), ANY_NAME, Use(called=True))) not in self._guarded:
            self._guarded[key] = None
            self._guard_attribute_names(module)
            for name, value in list(vars(module).items()):
                members = [
                    x
                    for x in tree.leaves(value) or [None]
                    if x is None or callable(x) or isinstance(x, Parameter)
                ]
                if members or isinstance(value, Tensor):
                    self._attribute(module, name, WHOLE, None)

    def _guard_attribute_names(self, value: Any) -> None:
        _, path, names = self.objects[id(value)]
        if hasattr(value, "__dict__"):
            self._guards.add(
                f"{self._guards.name(names)}.issuperset({self._guards.attributes(value)})",
                f"the attributes of {path}",
            )

    def add(self, value: Any, path: str) -> None:
        if not has_watched_attributes(value):
            return
        self.objects[id(value)] = (value, path, {*getattr(value, "__dict__", ()), "training"})
        for name, uses in self._anywhere.items():
            for use, line in uses.items():
                self._attribute_if_plausible(value, name, use, line)
        for kind in watched_classes(value):
            if owner_of_module(kind.__module__) is Owner.USER:
                self._reach.pending.append((kind, kind.__name__, None))
            for name in vars(kind):
                if name.startswith("__"):  # Special methods run without being named.
                    self._method(value if isinstance(value, type) else type(value), kind, name, None)

    def read_anywhere(self, name: str, use: Use, line: Line) -> None:
        uses = self._anywhere[name]
        if use not in uses or (line and not uses[use]):
            uses[use] = line
            for value, _, _ in self.objects.values():
                self._attribute_if_plausible(value, name, use, line)

    def _attribute_if_plausible(self, value: Any, name: str, use: Use, line: Line) -> None:
        """`opt.step()` is no read of a counter called `step`, nor `p.data` of an iterator called `data`."""
        own = getattr(value, "__dict__", {}).get(name, UNKNOWN)
        if not (own is not UNKNOWN and use.called and is_plain(own)) and not (
            hasattr(Tensor, name) and isinstance(own, Iterator)
        ):
            self._attribute(value, name, use, line)

    def _attribute(self, value: Any, name: str, use: Use, line: Line) -> Any:
        """Guard an attribute. It returns its value, unless code has to run to give that."""
        key = (id(value), name, use)
        if name == ANY_NAME and key not in self._guarded:
            self._guarded[key] = UNKNOWN
            self._guard_attribute_names(value)
            for each in attribute_names(value):
                self._attribute(value, each, WHOLE, None)
        elif key not in self._guarded:
            self._guarded[key] = (
                UNKNOWN if name.startswith("__") else self._guard_attribute(value, name, use, line)
            )
        return self._guarded[key]

    def _guard_attribute(self, value: Any, name: str, use: Use, line: Line) -> Any:
        own = {} if isinstance(value, type) else getattr(value, "__dict__", {})
        holders = [kind for kind in watched_classes(value) if name in vars(kind)]
        target, path = self._guards.name(value), f"{self.objects[id(value)][1]}.{name}"
        expression = f"{target}.{name}" if name.isidentifier() else f"getattr({target}, {name!r})"
        shared = vars(holders[0])[name] if holders else UNKNOWN
        if isinstance(shared, types.MemberDescriptorType) and not isinstance(value, type):
            own = {name: getattr(value, name)} if hasattr(value, name) else {}
        for kind in holders:  # `super()` reaches those further up.
            self._method(None if name in own else value, kind, name, line)
        if name in own:
            self._reach.follow(
                expression, own[name], use, path, line, partial(setattr, value, name, own[name])
            )
            return UNKNOWN if isinstance(shared, property) else own[name]
        if holders and not hasattr(type(shared), "__get__"):
            self._reach.follow(
                expression, shared, use, path, line, partial(setattr, holders[0], name, shared)
            )
            return shared
        if not holders and use.optional and not hasattr(type(value), name):
            for holder in (value, *watched_classes(value)):
                self._guard_absence(holder, name, path, line)
        return UNKNOWN

    def _guard_absence(self, holder: Any, name: str, path: str, line: Line) -> None:
        if name not in getattr(holder, "__dict__", (name,)):
            self._guards.add(f"{name!r} not in {self._guards.attributes(holder)}", path, line)

    def _method(self, instance: Any, kind: type, name: str, line: Line) -> None:
        """If a method or property runs, neither its class nor a subclass nor the instance may replace it."""
        definition, path = vars(kind)[name], f"{kind.__name__}.{name}"

        def guard() -> None:
            self._guards.value(f"{self._guards.attributes(kind)}[{name!r}]", definition, path, line)
            classes = watched_classes(instance)
            for holder in [instance, *classes[: classes.index(kind)]] if kind in classes else ():
                self._guard_absence(holder, name, path, line)

        if (
            isinstance(definition, types.FunctionType)
            and owner_of_code(definition.__globals__) is not Owner.TRUSTED
        ):
            self._reach.when_run(definition.__code__, guard)
        elif (
            name.startswith("__")
            or isinstance(definition, types.MemberDescriptorType)
            or not hasattr(type(definition), "__get__")
        ):
            self._reach.pending += (
                [(definition, path, None)]
                if callable(definition) and not isinstance(definition, type)
                else []
            )
            return
        else:
            guard()
        self._reach.pending.append((definition, path, line))
