"""What kind of Python object a value is, and what it holds, as far as guarding it goes."""

from __future__ import annotations

import array
import functools
import gc
import inspect
import sys
import types
from collections.abc import Mapping, MutableSequence, MutableSet
from functools import partial
from typing import Any

import numpy as np

from ... import tree
from ...primitive import Primitive
from ...trace import is_library
from ..errors import Line
from .guards import IMMUTABLE
from .ownership import has_watched_attributes, watched_classes


def is_container(value: Any) -> bool:
    """A user's own container class is left to its attributes, but not one that extends `list` or `dict`."""
    if isinstance(value, list | dict | set | array.array):
        return True
    is_ready_made = any(kind.__name__ in ("UserDict", "UserList", "deque") for kind in type(value).__mro__)
    return isinstance(value, Mapping | MutableSequence | MutableSet) and (
        is_ready_made or not watched_classes(value)
    )


def has_item(container: Any, key: Any) -> bool:
    if type(container) is dict:
        return key in container
    return type(container) in (list, tuple) and type(key) is int and -len(container) <= key < len(container)


def attribute_names(value: Any) -> list[str]:
    holders = (value, *watched_classes(value))
    return [name for holder in holders for name in getattr(holder, "__dict__", ()) if isinstance(name, str)]


def is_plain(value: Any) -> bool:
    return isinstance(value, IMMUTABLE) and not watched_classes(value)


def is_generator(value: Any) -> bool:
    random = sys.modules.get("numpy.random")
    return random is not None and isinstance(
        value, random.Generator | random.RandomState | random.BitGenerator
    )


def call_from_python(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def cached_results(cache: Any) -> list[Any]:
    """The function that an `lru_cache` wraps, and the results that it holds."""
    return [part for x in gc.get_referents(cache) for part in (x.values() if type(x) is dict else [x])]


def fixed_parts(value: Any) -> list[Any]:
    """What an object of a trusted class holds for its user, and never replaces."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, partial | functools.partialmethod):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, Primitive):
        return [] if value.builtin else [value.forward, value.vjp, value.expand]
    if isinstance(value, types.FunctionType):  # What a decorator or a transform has wrapped.
        cells = value.__closure__ if is_library(value.__code__.co_filename) else None
        held = vars(value)
        return [held.get("__wrapped__"), held.get("registry"), *gc.get_referents(*cells or ())]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools._lru_cache_wrapper):
        return cached_results(value)
    if isinstance(value, types.ModuleType | type) or has_watched_attributes(value):
        return [inspect.getattr_static(value, "__wrapped__", None) and value.__wrapped__]
    return [getattr(value, name, None) for name in ("__self__", "__func__", "__wrapped__", "mapping")]


class Generator:
    """One of NumPy's random generators. Its calls cannot be watched, so its state is compared instead."""

    def __init__(self, generator: Any, path: str, line: Line) -> None:
        self.path, self.line = path, line
        if isinstance(generator, np.random.RandomState):
            self._read, self._write = partial(generator.get_state, legacy=False), generator.set_state
        else:
            bits = getattr(generator, "bit_generator", generator)
            self._read, self._write = partial(getattr, bits, "state"), partial(setattr, bits, "state")
        self._before: Any = self._read()

    def rewind(self) -> bool:
        """Put the state back, and say whether it had moved."""
        now, before = (
            [np.asarray(x).tolist() for x in tree.leaves(state)] for state in (self._read(), self._before)
        )
        if now != before:
            self._write(self._before)
        return now != before
