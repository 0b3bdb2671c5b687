"""The arrays that a JAX function reads without being given them, and a copy of it that reads others."""

from __future__ import annotations

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from .introspection import globals_of, is_installed, nonlocals_of
from .jaxprs import is_inexact, jax

Replace = Callable[[Any, str], Any]  # Given an array and its name.

_JITTED = type(jax.jit(abs))
# The objects of these packages hold no weights.
_CLOSED = {"jax", "jaxlib", "numpy", "torch", "tinygrad_hw", *sys.stdlib_module_names} - {"types"}


def with_arrays(values: Sequence[Any], names: Sequence[str], replace: Replace) -> list[Any]:
    """Copies of some functions or objects, with each floating array that they hold replaced.

    It looks into closures, globals, partials, methods, attributes and pytrees. What holds no array is shared.
    """
    return list(map(_Copier(replace).copied, values, names))


class _Copier:
    def __init__(self, replace: Replace) -> None:
        self.replace = replace
        self.seen: dict[int, tuple[Any, Any]] = {}  # Each original is kept, so that its id is not used again.

    def copied(self, value: Any, name: str) -> Any:
        if id(value) not in self.seen:
            self.seen[id(value)] = value, value  # A function that calls itself keeps calling the original.
            self.seen[id(value)] = value, self._copy(value, name)
        return self.seen[id(value)][1]

    def _changed(self, parts: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """The copies of those parts that hold arrays."""
        copies = {name: self.copied(part, prefix + name) for name, part in parts.items()}
        return {name: x for name, x in copies.items() if x is not parts[name]}

    def _copy(self, value: Any, name: str) -> Any:
        if is_inexact(value):
            return value if isinstance(value, np.generic) else self.replace(value, name)
        if isinstance(value, jax.custom_vjp | jax.custom_jvp):  # JAX cannot differentiate what these hold.
            return value
        if isinstance(value, _JITTED):
            inner = self.copied(value.__wrapped__, name)
            return value if inner is value.__wrapped__ else inner
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            owner = self.copied(value.__self__, name.rpartition(".")[0])
            return value if owner is value.__self__ else MethodType(value.__func__, owner)
        if type(value) is functools.partial:
            return self._partial(value)
        children, structure = jax.tree.flatten_with_path(value, is_leaf=lambda x: x is not value)
        if children and children[0][1] is value:
            return self._object(value, name)
        parts = [part for _, part in children]
        copies = [self.copied(x, (name + jax.tree_util.keystr(path)).lstrip(".")) for path, x in children]
        # One with a key or a counter is copied too, since a call may advance that in place.
        is_same = all(
            x is part and not isinstance(x, jax.Array) for x, part in zip(copies, parts, strict=True)
        )
        return value if is_same else jax.tree.unflatten(structure, copies)

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        nonlocals = self._changed(nonlocals_of(function))
        own_globals = {} if is_installed(code.co_filename) else self._changed(globals_of(function))
        defaults = self.copied(function.__defaults__, "defaults")
        if not (nonlocals or own_globals) and defaults is function.__defaults__:
            return function
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells |= {name: CellType(x) for name, x in nonlocals.items()}
        twin = FunctionType(code, function.__globals__ | own_globals, None, defaults, tuple(cells.values()))
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def _partial(self, partial: functools.partial[Any]) -> Any:
        function, args = self.copied(partial.func, ""), self.copied(partial.args, "args")
        keywords = self._changed(partial.keywords)
        if function is partial.func and args is partial.args and not keywords:
            return partial
        return functools.partial(function, *args, **partial.keywords | keywords)

    def _object(self, value: Any, name: str) -> Any:
        """One that is no pytree."""
        is_closed = inspect.isclass(value) or type(value).__module__.partition(".")[0] in _CLOSED
        attributes = {} if is_closed else self._changed(getattr(value, "__dict__", {}), name and f"{name}.")
        if not attributes:
            return value
        twin = copy.copy(value)
        vars(twin).update(attributes)
        return twin
