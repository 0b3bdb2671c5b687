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
from .objects import IMMUTABLE, is_array_like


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


def parts_of(value: Any) -> list[tuple[Any, Any]] | None:
    """The keys and items of a container or a record. A `UserDict` has one part: its `data`."""
    if issubclass(type(value), UserDict):
        return [("data", vars(value).get("data"))]
    return tree.children(value, records=True)


def with_parts(value: Any, parts: Iterable[Any]) -> Any:
    """An object like the given one, holding other parts."""
    if not issubclass(type(value), UserDict):
        return tree.rebuild(value, parts)
    other = object.__new__(type(value))
    vars(other).update(vars(value), data=next(iter(parts)))
    return other
