"""Guards: tests, as Python source, that a value from outside a trace is still what the trace saw."""

from __future__ import annotations

import contextlib
import operator
import pickle
import re
import reprlib
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import is_numeric
from ..errors import Line
from .objects import (
    MISSING,
    PLAIN_TYPES,
    Category,
    as_array,
    category_of,
    contents,
    is_picture,
    native_getattr,
    own_attributes,
    reads_as,
    unproxied,
)

MISSES = Exception  # A test that raises has failed. Tracing again shows whether eager code raises too.

_UNROLLED = 32  # Containers up to this size are tested item by item, which is faster than a loop.
_MANY = 4096  # With more guards than this, those tests would take too long to compile.
_METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)


class Guard(NamedTuple):
    """One test that must hold before a compiled version is used."""

    test: str
    path: str  # The value, as the user would write it.
    line: Line = None
    restore: Callable[[], object] | None = None  # Puts the value back.


def same(a: Any, b: Any) -> bool:
    """Whether one value can stand for another. Unlike `==`, it tells 1 from 1.0, and 0.0 from -0.0."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if issubclass(kind, tuple) and not hasattr(a, "__dict__"):
        return len(a) == len(b) and all(map(same, a, b))
    if kind is types.MappingProxyType:
        return unproxied(a) is unproxied(b)
    if issubclass(kind, PLAIN_TYPES) and own_attributes(a) == own_attributes(b):
        return repr(a) == repr(b) if issubclass(kind, float | np.floating | slice) else bool(a == b)
    return kind in (*_METHODS, frozenset) and bool(a == b)


def same_items(now: list[Any], before: list[Any]) -> bool:
    """Whether two lists have one length, and each pair of items is the `same`."""
    return len(now) == len(before) and (all(map(operator.is_, now, before)) or all(map(same, now, before)))


def snapshot(value: Any) -> Any:
    """A copy of all that a value holds. `same` tells whether two such copies are alike."""
    category = category_of(type(value))
    if category is Category.CONTAINER:
        return type(value), *map(snapshot, contents(value))
    if category in (Category.ARRAY, Category.ARRAY_LIKE):
        array = as_array(value)
        data = tuple(array.flat) if array.dtype.hasobject else array.tobytes()
        return type(value), array.shape, array.dtype, data, _labels(value)
    if category is Category.OBJECT and is_picture(type(value)):
        return value.mode, value.size, value.tobytes(), bytes(value.getpalette() or ()), repr(value.info)
    if category is Category.OPAQUE:
        with contextlib.suppress(Exception):
            return pickle.dumps(value)
    return value


def summary(value: Any) -> Any:
    """A snapshot of a foreign call's result. One that has no pickle, such as a match, goes by its fields."""
    if (state := snapshot(value)) is not value or category_of(type(value)) is not Category.OPAQUE:
        return state
    fields = [native_getattr(value, name) for name in dir(value) if not name.startswith("_")]
    return repr(value), *(field for field in fields if category_of(type(field)) is Category.PLAIN)


def _labels(value: Any) -> Any:
    """What a DataFrame or a Series holds beside its values."""
    if not hasattr(type(value), "axes"):
        return None
    kinds = tuple(map(str, value.dtypes)) if value.ndim > 1 else (str(value.dtype), value.name)
    added = [item for item in vars(value).items() if not item[0].startswith("_")]
    return kinds, *added, snapshot(value.attrs), *map(snapshot, value.axes)


def _same_bytes(array: Any, before: Any) -> Any:
    if is_numeric(array.dtype):
        return before.startswith(np.ascontiguousarray(array))  # Compares in place, with no copy.
    return array.tobytes() == before


_HELPERS = {
    "same": same, "same_items": same_items, "same_bytes": _same_bytes, "contents": contents,
    "snapshot": snapshot, "summary": summary, "native_getattr": native_getattr, "MISSING": MISSING,
}  # fmt: skip


class Guards:
    """A list of guards, and the objects that their source refers to."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = dict(_HELPERS)
        self.all: dict[str, Guard] = {}
        self.after_effect: dict[str, Guard] | None = None  # For reads that follow a callback or a check.
        self._names: dict[int, str] = {}

    def name(self, value: Any) -> str:
        """What generated source calls an object. This keeps it alive, so its id stays its own."""
        if id(value) not in self._names:
            self._names[id(value)] = f"c{len(self._names)}"
            self.namespace[self._names[id(value)]] = value
        return self._names[id(value)]

    def readable(self, source: str) -> str:
        """Generated source, with objects shown by their own names."""

        def title(match: re.Match[str]) -> str:
            value = self.namespace.get(match[0], MISSING)
            return (
                match[0] if value is MISSING else str(getattr(value, "__name__", None) or reprlib.repr(value))
            )

        return re.sub(r"(?<!['.])\bc\d+\b", title, source)

    def add(self, test: str, path: str, line: Line = None, restore: Any = None) -> None:
        if test not in self.all:
            self.all[test] = Guard(test, path, line, restore)
        if self.after_effect is not None:
            self.after_effect[test] = self.all[test]

    def holds(self, guard: Guard, **variables: Any) -> bool:
        try:
            return bool(eval(guard.test, self.namespace, variables))
        except MISSES:
            return False

    def failing(self) -> list[Guard]:
        """One expression for all of them is much quicker to compile than one for each."""
        together = Guard(" and ".join(f"({test})" for test in ["True", *self.all]), "")
        if self.holds(together):
            return []
        return [guard for guard in self.all.values() if not self.holds(guard)]

    def value(self, expression: str, value: Any, path: str, line: Line = None) -> None:
        """The expression gives this very object, or an equal number or string."""
        test, kind = f"{expression} is {self.name(value)}", type(value)
        has_equals = issubclass(kind, (*PLAIN_TYPES, tuple, frozenset, *_METHODS))
        if has_equals and kind not in (bool, type(None)):
            test += f" or same({expression}, {self.name(value)})"
        self.add(test, path, line)

    def state(self, expression: str, value: Any, path: str, line: Line) -> None:
        """The expression gives something that holds what this value holds now."""
        self.add(f"same(snapshot({expression}), {self.name(snapshot(value))})", path, line)

    def result(self, expression: str, value: Any, path: str, line: Line) -> None:
        """The expression makes a new object like this one."""
        self.add(f"same(summary({expression}), {self.name(summary(value))})", path, line)

    def shape(self, array: Any, path: str, line: Line) -> None:
        name = self.name(array)
        self.add(f"{name}.shape == {array.shape} and {name}.dtype == {self.name(array.dtype)}", path, line)

    def array(self, array: Any, path: str, line: Line) -> None:
        data = array.tobytes()
        before = array.copy() if array.dtype.hasobject else np.ndarray(array.shape, array.dtype, data)
        self.shape(array, path, line)
        test = f"same_bytes({self.name(array)}, {self.name(data)})"
        self.add(test, path, line, lambda: np.copyto(array, before))

    def container(self, container: Any, before: list[Any], path: str, line: Line, restore: Any) -> None:
        name = self.name(container)
        test = f"same_items(contents({name}), {self.name(before)})"
        kind = reads_as(type(container))
        if kind in (list, dict) and len(container) <= _UNROLLED and len(self.all) < _MANY:
            items = list(dict.items(container) if kind is dict else enumerate(container))
            quick = [f"len({name}) == {len(items)}"]
            if kind is dict and len(items) > 1:
                quick = [f"[*{name}] == {self.name([key for key, _ in items])}"]
            quick += [f"{name}[{self.name(key)}] is {self.name(item)}" for key, item in items]
            test = f"{' and '.join(quick)} or {test}"
        self.add(test, path, line, restore)


class NoGuards(Guards):
    """For a function whose trace is not kept, so that only what it changes matters."""

    def _ignore(self, *args: Any) -> None:
        pass

    add = value = state = result = shape = array = container = _ignore  # type: ignore[assignment]
