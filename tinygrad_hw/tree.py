"""Nested lists, tuples and dicts, as arguments and results."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any


def children(tree: Any) -> list[tuple[Any, Any]] | None:
    """The keys and items of a container, or None for a leaf."""
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        return list(tree.items())
    if kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        return list(enumerate(tree))
    return None


def rebuild(container: Any, items: Iterable[Any]) -> Any:
    """A container like the given one, holding other items."""
    kind = type(container)
    if isinstance(container, dict):
        return kind(zip(container, items, strict=True))
    return getattr(kind, "_make", kind)(items)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    items = children(tree)
    if items is None:
        return function(tree)
    return rebuild(tree, [map_leaves(function, item) for _, item in items])


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found
