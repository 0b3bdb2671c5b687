"""Taking the tensors out of arguments and results, and putting others in their place.

Unlike `core/tree.py`, this opens any object, such as a `ModelOutput` or a cache of keys and values. It runs
none of the object's own code, which may insist on PyTorch's tensors.
"""

from __future__ import annotations

import dataclasses
import enum
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType, UnionType
from typing import Any, NamedTuple, TypeAlias

import torch

SYMBOLS = torch.SymInt | torch.SymFloat | torch.SymBool  # The numbers that vary in an exported graph.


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
        if not can_open(part) or id(part) in ancestors:
            return Fixed(type(part), frozenset(part) if type(part) is set else part)
        ancestors.add(id(part))
        items = tuple((key, visit(item)) for key, item in _items(part))
        attributes = tuple((name, visit(item)) for name, item in attributes_of(part).items())
        ancestors.remove(id(part))
        return Branch(type(part), items, attributes)

    return leaves, visit(value)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """A new value of this structure, with these leaves."""
    return _build(structure, iter(leaves))


def replace(value: Any, leaf: type, function: Callable[[Any], Any]) -> Any:
    """The value, with a function applied to its leaves of one kind."""
    leaves, structure = flatten(value, leaf)
    return unflatten(structure, map(function, leaves)) if leaves else value


def can_open(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return True
    is_atom = callable(value) or isinstance(value, ModuleType | enum.Enum | SYMBOLS)
    has_attributes = hasattr(value, "__dict__") or dataclasses.is_dataclass(value)
    return not is_atom and has_attributes and _has_plain_new(type(value))


def attributes_of(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value) and not hasattr(value, "__dict__"):  # It has slots.
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return getattr(value, "__dict__", {})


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
        return set(structure.value) if structure.kind is set else structure.value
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
        if hasattr(value, "__dict__"):
            vars(value)[name] = _build(attribute, leaves)
        else:
            object.__setattr__(value, name, _build(attribute, leaves))
    return value
