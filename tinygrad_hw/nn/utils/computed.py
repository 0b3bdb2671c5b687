"""Attributes of a module that are computed each time that they are read.

They are properties, so the module is given a subclass of its own class. No value is ever stored, and so none
can go stale, or be left behind by a trace.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, Protocol

from ...core.tensor import Tensor
from ..module import Module


class Rule(Hashable, Protocol):
    """How an attribute is computed from others, and what assigning to it does."""

    def read(self, module: Any, name: str) -> Tensor: ...
    def write(self, module: Any, name: str, value: Tensor) -> None: ...


def rules_of(module: Module) -> Mapping[str, Rule]:
    """The rule of each of a module's computed attributes, by name."""
    return getattr(module, "_rules", {})


def plain_class(module: Module) -> Any:
    """The class that a module had before any attribute was computed."""
    return getattr(module, "_plain_class", type(module))


def _property(name: str, rule: Rule) -> property:
    return property(lambda self: rule.read(self, name), lambda self, value: rule.write(self, name, value))


def _uninitialised(plain: Any, rules: tuple[tuple[str, Rule], ...]) -> Any:
    return object.__new__(_subclass(plain, rules))


@functools.cache
def _subclass(plain: Any, rules: tuple[tuple[str, Rule], ...]) -> Any:
    members: dict[str, Any] = {name: _property(name, rule) for name, rule in rules}
    members |= {"_rules": MappingProxyType(dict(rules)), "_plain_class": plain}
    # Pickle cannot find this class by its name.
    members["__reduce__"] = lambda self: (_uninitialised, (plain, rules), self.__getstate__())
    return type(plain.__name__, (plain,), members) if rules else plain


def take_tensor(module: Module, name: str) -> Tensor:
    """A parameter or buffer that is about to be computed instead."""
    if name in rules_of(module):
        raise ValueError(f"{name!r} of this {type(module).__name__} is already computed; remove that first")
    if not isinstance(tensor := vars(module).get(name), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer called {name!r}")
    return tensor


def forget(module: Module, *names: str) -> None:
    """Remove some parameters or buffers."""
    for name in names:
        delattr(module, name)
    module._buffers = tuple(name for name in module._buffers if name not in names)


def compute(module: Module, name: str, rule: Rule) -> None:
    """From now on, the attribute follows the rule."""
    forget(module, name)
    module.__class__ = _subclass(plain_class(module), (*rules_of(module).items(), (name, rule)))


def stop_computing(module: Module, name: str) -> None:
    """Drop the rule of one attribute, so that it can be set again."""
    others = tuple(item for item in rules_of(module).items() if item[0] != name)
    module.__class__ = _subclass(plain_class(module), others)
