"""Guards: tests, as Python source, that a value from outside a trace is still what the trace saw."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import Line

IMMUTABLE = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    range,
    slice,
    frozenset,
    enum.Enum,
    np.generic,
    np.dtype,
)
MISSES = (AttributeError, LookupError, TypeError, ValueError)  # A test that raises one of these has failed.

_UNROLLED = 32  # Containers up to this size are tested item by item, which is faster than a loop.


class Guard(NamedTuple):
    test: str
    path: str  # The value, as the user would write it.
    line: Line = None
    restore: Callable[[], object] | None = None  # Undoes a change that the traced function made.


def same(a: Any, b: Any) -> bool:
    """Whether one value can stand for another. Unlike `==`, it tells 1 from 1.0, and 0.0 from -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, IMMUTABLE) and (
        repr(a) == repr(b) if isinstance(a, float | np.floating) else bool(a == b)
    )


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else [*container]


def _same_contents(container: Any, before: list[Any]) -> bool:
    now = _contents(container)
    return len(now) == len(before) and (all(map(operator.is_, now, before)) or all(map(same, now, before)))


def _same_bytes(array: Any, before: Any) -> Any:
    if array.dtype.kind in "fiub":
        return before.startswith(np.ascontiguousarray(array))  # Compares in place, with no copy.
    return array.tobytes() == before


class Guards:
    """A list of guards, and the objects that their source refers to."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {
            "same": same,
            "same_contents": _same_contents,
            "same_bytes": _same_bytes,
        }
        self.all: dict[str, Guard] = {}
        self._names: dict[int, str] = {}
        self._attributes: dict[int, Any] = {}

    def name(self, value: Any) -> str:
        """What generated source calls an object. This keeps it alive, so its id stays its own."""
        if id(value) not in self._names:
            self._names[id(value)] = f"c{len(self._names)}"
            self.namespace[self._names[id(value)]] = value
        return self._names[id(value)]

    def attributes(self, holder: Any) -> str:
        """What generated source calls an object's own attributes. A class gives a new view each time."""
        return self.name(self._attributes.setdefault(id(holder), vars(holder)))

    def add(
        self, test: str, path: str, line: Line = None, restore: Callable[[], object] | None = None
    ) -> None:
        if test not in self.all or (line and not self.all[test].line):
            self.all[test] = Guard(test, path, line, restore)

    def holds(self, guard: Guard, **variables: Any) -> bool:
        try:
            return bool(eval(guard.test, self.namespace, variables))
        except MISSES:
            return False

    def value(self, expression: str, value: Any, path: str, line: Line = None, restore: Any = None) -> None:
        """The expression gives this very object, or an equal number or string."""
        test = f"{expression} is {self.name(value)}"
        if isinstance(value, (*IMMUTABLE, tuple)) and not isinstance(value, bool | None):
            test += f" or same({expression}, {self.name(value)})"
        self.add(test, path, line, restore)

    def size(self, value: Any, path: str, line: Line = None, restore: Any = None, also: str = "True") -> None:
        name = self.name(value)
        test = (
            f"len({name}) == {len(value)}"
            if isinstance(value, list | dict)
            else f"{name}.shape == {value.shape} and {name}.dtype == {self.name(value.dtype)}"
        )
        self.add(f"{test} and {also}", path, line, restore)

    def array(self, array: Any, path: str, line: Line) -> None:
        data = array.tobytes()
        before = array.copy() if array.dtype.hasobject else np.ndarray(array.shape, array.dtype, data)
        self.size(
            array,
            path,
            line,
            lambda: np.copyto(array, before),
            f"same_bytes({self.name(array)}, {self.name(data)})",
        )

    def container(self, container: Any, path: str, line: Line) -> None:
        name, before, items = self.name(container), _contents(container), items_of(container)

        def restore() -> None:
            container.clear()
            refill = getattr(container, "extend", None) or container.update
            refill(dict(items) if hasattr(container, "keys") else before)

        test = f"same_contents({name}, {self.name(before)})"
        if type(container) in (list, dict) and len(items) <= _UNROLLED:
            is_list, keys = type(container) is list, [key for key, _ in items]
            in_order = f"[*{name}] == {self.name(keys)}"
            quick = [f"len({name}) == {len(items)}" if is_list or len(items) < 2 else in_order]
            quick += [f"{name}[{self.name(key)}] is {self.name(item)}" for key, item in items]
            test = f"{' and '.join(quick)} or {test}"
        self.add(test, path, line, restore)


def items_of(container: Any) -> list[tuple[Any, Any]]:
    return list(container.items() if isinstance(container, Mapping) else enumerate(container))
