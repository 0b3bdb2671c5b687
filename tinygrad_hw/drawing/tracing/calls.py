"""The arguments and results of a call, which the graph does not record. That would slow every op."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import tree
from ...core.dispatch import OPS
from ...core.dtypes import NUMBERS, is_numeric
from ...core.graph import Node, Scope
from ...ops.movement.indexing import getitem
from ...ops.movement.shape import reshape

BLANK = "·"  # Stands for an operand that arrives along an edge.

_LONGEST_LITERAL = 8  # A longer list of numbers is data.


@dataclass
class NotedCall:
    """One call of a module or of a composed function."""

    scope: Scope
    arguments: list[tuple[int | str, Node]]  # Each tensor or array, with its position or keyword.
    arrays: list[Node]  # Those of them that were not yet tensors.
    written: str  # `clip(·, 0, 1)`, or nothing if all its arguments are tensors.
    is_users: bool  # Whether the user's own code made the call, and no built-in layer or transform.
    read: list[Node] = field(default_factory=list)  # The values that it looked at, as at those of a mask.
    results: list[Node] = field(default_factory=list)
    fields: tuple[str, ...] = ()  # Their names, if they came in a named tuple.

    @property
    def tensors(self) -> list[Node]:
        return [node for _, node in self.arguments]


def enclosing(scope: Scope | None) -> Iterator[Scope]:
    """A scope and those around it, from the inside out."""
    while scope is not None:
        yield scope
        scope = scope.parent


def outermost_call(scope: Scope | None) -> Scope | None:
    """The call that a picture shows as one op."""
    return next((call for call in reversed(list(enclosing(scope))) if call.module is None), None)


def data_in(argument: Any) -> list[Any]:
    """An argument's leaves, among which a long list of numbers is one."""
    if _is_long_list(argument) or (items := tree.children(argument)) is None:
        return [argument]
    return [leaf for _, item in items for leaf in data_in(item)]


def is_array(value: Any) -> bool:
    return (isinstance(value, np.ndarray) and is_numeric(value.dtype)) or _is_long_list(value)


def _is_long_list(value: Any) -> bool:
    leaves = tree.leaves(value) if isinstance(value, list) else []
    return len(leaves) > _LONGEST_LITERAL and all(type(leaf) in NUMBERS for leaf in leaves)


def written(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    function = OPS.get(name)
    if function is getitem:
        return f"[{', '.join(map(literal, args[1] if isinstance(args[1], tuple) else args[1:]))}]"
    parts = [*map(literal, args), *(f"{key}={literal(value)}" for key, value in kwargs.items())]
    # The edges show what a reshape does.
    says_nothing = function is reshape or all(part in (BLANK, "None") for part in parts)
    return "" if says_nothing else f"{name}({', '.join(parts)})"


def literal(value: Any) -> str:
    """A plain value as source code has it, or else a blank."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, slice):
        ends = ["" if end is None else literal(end) for end in (value.start, value.stop, value.step)]
        return ":".join(ends).removesuffix(":")
    if value is Ellipsis:
        return "..."
    if type(value) is complex:
        return repr(complex(f"{value:.4g}"))  # In brackets, if it has two parts.
    if type(value) is float:
        return f"{value:.4g}"
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.number | np.bool | float | int)
    ):
        return np.dtype(value).name
    if isinstance(value, tuple | list) and not _is_long_list(value):
        items = [literal(item) for item in value]
        if hasattr(value, "_fields"):
            items = [f"{name}={item}" for name, item in zip(value._fields, items, strict=True)]
        text = ", ".join(items)
        if items and set(items) == {BLANK}:
            return BLANK
        return f"[{text}]" if isinstance(value, list) else f"({text}{',' * (len(items) == 1)})"
    return repr(value) if value is None or type(value) in (*NUMBERS, str) else BLANK
