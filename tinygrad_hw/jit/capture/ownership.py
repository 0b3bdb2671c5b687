"""Whose code a function or class is, which decides how closely a trace watches it."""

from __future__ import annotations

import enum
import functools
import sys
from types import FunctionType, ModuleType
from typing import Any

_ENGINE = __name__.partition(".")[0]
_DEFINED_AT_RUN_TIME = 1 << 9  # CPython's flag for a class that is not fixed in C.
_ATTRIBUTE_BAGS = ("SimpleNamespace", "Namespace", "_local", "Jit")  # Trusted classes that hold users' data.


class Owner(enum.Enum):
    TRUSTED = enum.auto()  # Python, NumPy, SciPy and the engine's core: their own state changes no result.
    FRAMEWORK = enum.auto()  # Layers and optimisers: their attributes are watched, but not their globals.
    USER = enum.auto()


@functools.cache
def owner_of_module(name: str | None) -> Owner:
    package, _, rest = (name or "__main__").partition(".")
    if package == _ENGINE:
        owners = {
            "models": Owner.USER,
            "experiments": Owner.USER,
            "nn": Owner.FRAMEWORK,
            "optim": Owner.FRAMEWORK,
        }
        return owners.get(rest.partition(".")[0], Owner.TRUSTED)
    if package in sys.stdlib_module_names:  # Unless it is a user's file of the same name.
        file = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
        return Owner.TRUSTED if file.startswith((sys.base_prefix, sys.base_exec_prefix)) else Owner.USER
    return Owner.TRUSTED if package in ("numpy", "scipy") or package.startswith("namedtuple_") else Owner.USER


def owner_of_code(namespace: dict[str, Any]) -> Owner:
    """The owner of code that has these globals."""
    return owner_of_module(namespace.get("__name__"))


def watched_classes(value: Any) -> list[type]:
    """The classes whose attributes a value shows, less the trusted ones."""
    return _watched_among(value.__mro__ if isinstance(value, type) else type(value).__mro__)


@functools.lru_cache(maxsize=1024)
def _watched_among(order: tuple[type, ...]) -> list[type]:
    # A class made by `make_dataclass` claims to come from `types`.
    return [
        kind
        for kind in order
        if owner_of_module(str(kind.__module__)) is not Owner.TRUSTED or "__dataclass_fields__" in vars(kind)
        if kind.__flags__ & _DEFINED_AT_RUN_TIME and isinstance(kind.__module__, str)
    ]


def has_watched_attributes(value: Any) -> bool:
    if isinstance(value, ModuleType | FunctionType):
        return (
            owner_of_code(vars(value) if isinstance(value, ModuleType) else value.__globals__) is Owner.USER
        )
    return bool(watched_classes(value)) or any(
        kind.__name__ in _ATTRIBUTE_BAGS for kind in type(value).__mro__
    )
