"""Nested lists, tuples and dicts, as arguments and results."""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable
from types import SimpleNamespace, UnionType
from typing import Any, TypeVar

T = TypeVar("T")


def children(tree: Any, records: bool = False) -> list[tuple[Any, Any]] | None:
    """The keys and items of a container, or None for a leaf. `records` also opens dataclasses."""
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        return list(tree.items())
    if kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        return list(enumerate(tree))
    if records and (kind is SimpleNamespace or dataclasses.is_dataclass(kind)) and not callable(tree):
        names = vars(tree) if hasattr(tree, "__dict__") else [x.name for x in dataclasses.fields(tree)]
        return [(name, getattr(tree, name)) for name in names]
    return None


def rebuild(container: Any, items: Iterable[Any]) -> Any:
    """A container like the given one, holding other items."""
    kind = type(container)
    if isinstance(container, dict) and not dataclasses.is_dataclass(kind):
        return kind(zip(container, items, strict=True))
    if isinstance(container, list | tuple):
        return getattr(kind, "_make", kind)(items)
    record: Any = dict.__new__(kind) if isinstance(container, dict) else copy.copy(container)
    for (name, _), item in zip(children(container, records=True) or (), items, strict=True):
        object.__setattr__(record, name, item)
    if isinstance(container, dict):  # transformers' `ModelOutput` holds each field as an item too.
        for name in container:
            record[name] = getattr(record, name)
    return record


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A tree of the same containers, with `function` of each leaf."""
    items = children(tree)
    if items is None:
        return function(tree)
    return rebuild(tree, [map_leaves(function, item) for _, item in items])


def copied(tree: Any) -> Any:
    """New containers that hold the same leaves."""
    return map_leaves(lambda leaf: leaf, tree)


def leaves(tree: Any) -> list[Any]:
    """The leaves, from left to right."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def select(tree: Any, kind: type[T] | UnionType) -> list[T]:
    """The leaves of one kind."""
    return [leaf for leaf in leaves(tree) if isinstance(leaf, kind)]


def replace(tree: Any, kind: type | UnionType, values: Iterable[Any]) -> Any:
    """The tree with these values, in order, in place of its leaves of one kind."""
    supply = iter(values)
    return map_leaves(lambda leaf: next(supply) if isinstance(leaf, kind) else leaf, tree)


def pairs(tree: Any, other: Any, name: str = "the gradient", spread: bool = False) -> list[tuple[Any, Any]]:
    """Each leaf with what stands at its place in `other`. With `spread`, one value may cover a branch."""
    ours, theirs = children(tree), children(other)
    if ours is None:
        return [(tree, other)]
    if theirs is None and (spread or other is None):
        return [(leaf, other) for leaf in leaves(tree)]
    if theirs is None or dict(ours).keys() != dict(theirs).keys():
        found = type(other).__name__ if theirs is None else list(dict(theirs))
        raise ValueError(f"{name} must have the entries {list(dict(ours))} here, not {found}")
    return [pair for key, item in ours for pair in pairs(item, other[key], name, spread)]
