"""Whose code a function or class is, which decides how closely a trace watches it."""

from __future__ import annotations

import enum
import functools
import sys

_ENGINE = __name__.partition(".")[0]


class Owner(enum.Enum):
    TRUSTED = (
        enum.auto()
    )  # Python, NumPy, SciPy and the engine's core, which keep no state that changes results.
    FRAMEWORK = enum.auto()  # Layers and optimisers: their attributes are watched, but not their globals.
    USER = enum.auto()


@functools.cache
def owner_of_module(name: str | None) -> Owner:
    package, _, rest = (name or "__main__").partition(".")
    if package == _ENGINE:
        part = rest.partition(".")[0]
        return (
            Owner.USER
            if part in ("models", "experiments")
            else Owner.FRAMEWORK
            if part in ("nn", "optim")
            else Owner.TRUSTED
        )
    if package in sys.stdlib_module_names:  # Unless it is a user's file of the same name.
        file = getattr(sys.modules.get(package), "__file__", None)
        return (
            Owner.TRUSTED
            if file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
            else Owner.USER
        )
    return Owner.TRUSTED if package in ("numpy", "scipy") else Owner.USER


def owner_of_class(kind: type) -> Owner:
    # Classes that `make_dataclass` and the like build claim to come from `types`.
    return (
        Owner.USER
        if kind.__module__ == "types" and kind.__flags__ & (1 << 9)
        else owner_of_module(kind.__module__)
    )
