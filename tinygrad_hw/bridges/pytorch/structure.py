"""Taking the tensors out of arguments and results, and putting others in their place.

Unlike `core/tree.py`, this opens any object, such as a `ModelOutput` or a cache of keys and values. It runs
none of the object's own code, which may insist on PyTorch's tensors.
"""

from __future__ import annotations

import enum
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from types import ModuleType, UnionType
from typing import Any, NamedTuple, TypeAlias


class Fixed(NamedTuple):
    """A value that holds no tensor. Its class tells 1 from 1.0 and True."""

    kind: type
    value: Any


class Branch(NamedTuple):
    """A container or another object. Items and attributes are pairs of a key and a structure."""

    kind: type
    items: tuple[tuple[Any, Structure], ...]
    attributes: tuple[tuple[str, Structure], ...]


Structure: TypeAlias = Fixed | Branch | None  # None stands for a leaf.


def flatten(value: Any, leaf: type | UnionType) -> tuple[list[Any], Structure]:
    """The leaves of one kind, and all the rest."""
    leaves: list[Any] = []
    ancestors: set[int] = set()

    def visit(part: Any) -> Structure:
        if isinstance(part, leaf):
            leaves.append(part)
            return None
        if not _can_open(part) or id(part) in ancestors:
            return Fixed(type(part), part)
        ancestors.add(id(part))
        items = tuple((key, visit(item)) for key, item in _items(part))
        attributes = tuple((name, visit(item)) for name, item in getattr(part, "__dict__", {}).items())
        ancestors.remove(id(part))
        return Branch(type(part), items, attributes)

    return leaves, visit(value)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """A new value of this structure, with these leaves."""
    return _build(structure, iter(leaves))


def _can_open(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return True
    is_atom = callable(value) or isinstance(value, ModuleType | enum.Enum)
    return not is_atom and hasattr(value, "__dict__") and _has_plain_new(type(value))


def _has_plain_new(kind: Any) -> bool:
    return kind.__new__ is object.__new__


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return (OrderedDict if isinstance(value, OrderedDict) else dict).items(value)
    return enumerate(value) if isinstance(value, list | tuple) else ()


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    if isinstance(structure, Fixed):
        return structure.value
    kind: Any = structure.kind
    items = [_build(item, leaves) for _, item in structure.items]
    if issubclass(kind, tuple):
        value = kind._make(items) if hasattr(kind, "_make") else kind(items)
    else:
        value = kind.__new__(kind)
    if isinstance(value, list):
        list.extend(value, items)
    elif isinstance(value, dict):
        store: Any = (OrderedDict if isinstance(value, OrderedDict) else dict).__setitem__
        for (key, _), item in zip(structure.items, items, strict=True):
            store(value, key, item)
    for name, attribute in structure.attributes:
        vars(value)[name] = _build(attribute, leaves)
    return value
