"""What a function carries with it, for one that is called after the code that made it has ended."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

from .ownership import users_line


def held_by(function: Any) -> list[Any]:
    """The function, and its variables, defaults and bound arguments, at any depth."""
    held, seen = [function], {id(function)}
    for value in held:
        for part in _parts(value):
            if id(part) not in seen:
                seen.add(id(part))
                held.append(part)
    return held


def _parts(value: Any) -> list[Any]:
    if type(value) is functools.partial:
        return [value.func, *value.args, *value.keywords.values()]
    if type(value) in (MethodType, BuiltinMethodType):
        return [value.__self__]
    if type(value) is not FunctionType:
        return []
    variables = [x for cell in value.__closure__ or () for x in _content(cell)]
    return [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *variables]


def _content(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # The variable has no value yet.
        return []


def with_values(value: Any, new: dict[int, Any], within: tuple[int, ...] = ()) -> Any:
    """A function like this one that holds other values, given by the ids of the old ones."""
    if id(value) in within or not any(id(x) in new for x in held_by(value)):
        return value

    def part(x: Any) -> Any:
        return with_values(x, new, (*within, id(value)))

    def variable(cell: CellType) -> CellType:
        return next((CellType(y) for x in _content(cell) if (y := part(x)) is not x), cell)

    if type(value) is functools.partial:
        keywords = {key: part(x) for key, x in value.keywords.items()}
        return functools.partial(part(value.func), *map(part, value.args), **keywords)
    if type(value) is not FunctionType:
        return new.get(id(value), value)
    defaults, cells = map(part, value.__defaults__ or ()), map(variable, value.__closure__ or ())
    twin = FunctionType(value.__code__, value.__globals__, None, tuple(defaults), tuple(cells))
    twin.__kwdefaults__ = {key: part(x) for key, x in (value.__kwdefaults__ or {}).items()}
    return twin


class Pinned:
    """A function that will see its variables as they are now, even if a loop goes on to rebind them."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self.line = function, users_line()
        self.floats: list[int] = []  # The ids of the traced floats that it holds.
        self.check: Callable[[], None] | None = None  # It raises if a call has changed what calls share.
        closures = [x.__closure__ or () for x in held_by(function) if type(x) is FunctionType]
        self._before = {id(cell): (cell, _content(cell)) for closure in closures for cell in closure}

    def call(self, values: list[Any]) -> None:
        """The first values are those of `floats`, and the others its arguments."""
        function, count = self.function, len(self.floats)
        if count:
            function = with_values(function, dict(zip(self.floats, map(float, values[:count]), strict=True)))
        function(*values[count:])
        if self.check:
            self.check()

    def settle(self) -> None:
        """The code has ended. A variable that it has left alone stays shared, so later changes are seen."""
        self.function = self._pinned(self.function, ())

    def _pinned(self, function: Any, within: tuple[Any, ...]) -> Any:
        if type(function) is not FunctionType or function in within:
            return function
        old = function.__closure__ or ()
        cells = tuple(self._cell(cell, (*within, function)) for cell in old)
        if all(a is b for a, b in zip(cells, old, strict=True)):
            return function
        twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def _cell(self, cell: CellType, within: tuple[Any, ...]) -> CellType:
        now = _content(cell)
        wanted = [self._pinned(x, within) for x in self._before.get(id(cell), (cell, now))[1]]
        return cell if list(map(id, wanted)) == list(map(id, now)) else CellType(*wanted)
