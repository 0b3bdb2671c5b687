"""Objects that only carry data into a step, so that another with the same fields will do as well."""

from __future__ import annotations

import dataclasses
from collections import UserDict
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core import tree
from ...core.tensor import Tensor
from .objects import IMMUTABLE, is_array_like, is_plain_object


def is_batch(value: Any) -> bool:
    """Whether a dataclass, a namespace or a `UserDict`, such as a tokenizer gives, holds only data."""
    kind = type(value)
    is_mapping = issubclass(kind, UserDict)
    if not (is_mapping or kind is SimpleNamespace or dataclasses.is_dataclass(kind)) or callable(value):
        return False
    leaves = tree.leaves([item for _, item in parts_of(value) or ()])
    arrays = [isinstance(x, Tensor | np.ndarray) or (is_mapping and is_array_like(x)) for x in leaves]
    if not all(is_array or isinstance(x, IMMUTABLE) for x, is_array in zip(leaves, arrays, strict=True)):
        return False
    return any(arrays) or (dataclasses.is_dataclass(kind) and value.__dataclass_params__.frozen)


def parts_of(value: Any, objects: bool = False) -> list[tuple[Any, Any]] | None:
    """The keys and items of a container, a record or, if asked, a plain object. A `UserDict` has one."""
    if issubclass(type(value), UserDict):
        return [("data", vars(value).get("data"))]
    items = tree.children(value, records=True)
    if items is None and objects and is_plain_object(value) and not callable(value):
        return list(vars(value).items())
    return items


def leaves_of(value: Any, closed: type = Tensor, depth: int = 8) -> list[Any]:
    """What containers and plain objects hold. The depth is bounded, since objects may refer to each other."""
    items = parts_of(value, objects=True) if depth and not isinstance(value, closed) else None
    return [value] if items is None else [x for _, item in items for x in leaves_of(item, closed, depth - 1)]


def with_parts(value: Any, parts: Iterable[Any]) -> Any:
    """An object like the given one, holding other parts."""
    is_mapping = issubclass(type(value), UserDict)
    if not is_mapping and tree.children(value, records=True) is not None:
        return tree.rebuild(value, parts)
    other = object.__new__(type(value))
    vars(other).update(vars(value) | dict(zip(["data"] if is_mapping else vars(value), parts, strict=True)))
    return other
