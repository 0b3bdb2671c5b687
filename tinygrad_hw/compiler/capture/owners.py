"""Whose code a function or class is, which decides how closely a trace watches it."""

from __future__ import annotations

import enum
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

from ...core.ownership import is_library, is_packaged


def _resolved(file: str) -> str:
    """One spelling for each file, whatever links lead to it."""
    return os.path.normcase(os.path.realpath(file))


_STANDARD_LIBRARY = os.path.dirname(_resolved(os.__file__)) + os.sep
_PACKS_ARGUMENTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
# The globals of these hold only constants and caches. Their compiled code reads nothing but its arguments.
TRUSTED_PACKAGES = frozenset({"numpy", "scipy", "pandas", "pydantic_core", "re", "abc", "typing"})
# The parser of OmegaConf's `${...}` keeps scratch state between calls, which changes no result.
_PARSERS = ("antlr4", "omegaconf.grammar", "omegaconf.vendor")
# These modules of theirs hold the user's settings, so their globals are watched.
_SETTINGS = (
    "pandas._config",
    "numpy._core.arrayprint",
    "scipy.fft._pocketfft.helper",
    "scipy.fft._duccfft.helper",  # The same module, in newer versions of SciPy.
)
# The engine's modules that read attributes of the user's objects and classes.
_WATCHED = (
    "nn.",
    "optim.",
    "distributions.",
    "autograd.function",
    "bridges.einops",
    "bridges.mpi.ranks",
    "bridges.pytorch.module",
)


class Owner(enum.Enum):
    """Who wrote a piece of code."""

    ENGINE = enum.auto()  # It is not watched. What it is handed counts as read.
    LAYERS = enum.auto()  # Layers, optimisers and distributions, whose attributes are the user's.
    TRUSTED = enum.auto()  # All is watched but its globals.
    PYTHON = enum.auto()  # The standard library.
    INSTALLED = enum.auto()
    USER = enum.auto()


def owner_of(namespace: dict[str, Any]) -> Owner:
    """The owner of code that has these globals."""
    return _owner(str(namespace.get("__name__")), str(namespace.get("__file__") or ""))


def owner_of_class(kind: type) -> Owner:
    """The owner of the module that defines a class."""
    return owner_of(getattr(sys.modules.get(str(kind.__module__)), "__dict__", {}))


def sees_arguments_of(function: Any) -> bool:
    """Whether each argument of this function will be a variable of a watched frame."""
    if type(function) is not FunctionType or function.__code__.co_flags & _PACKS_ARGUMENTS:
        return False
    return owner_of(function.__globals__) in (Owner.USER, Owner.INSTALLED, Owner.LAYERS)


def is_engines(function: Any) -> bool:
    """Whether calling this function, class or other object runs the engine's code, which is not watched."""
    if type(function) is not FunctionType and not isinstance(function, type):
        function = type(function).__call__
    if isinstance(function, type):
        return owner_of_class(function) is Owner.ENGINE
    return owner_of(getattr(function, "__globals__", {})) is Owner.ENGINE


@functools.cache
def _owner(name: str, file: str) -> Owner:
    package, _, rest = name.partition(".")
    if is_library(file):
        return Owner.LAYERS if rest.startswith(_WATCHED) else Owner.ENGINE
    if package.startswith("namedtuple_"):  # The generated constructor only makes a tuple.
        return Owner.ENGINE
    path = _resolved(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    is_standard = package in sys.stdlib_module_names and (not file or path.startswith(_STANDARD_LIBRARY))
    if name.startswith(_SETTINGS):
        return Owner.PYTHON
    if name.startswith(_PARSERS):
        return Owner.TRUSTED
    if package in TRUSTED_PACKAGES and (is_standard or package not in sys.stdlib_module_names):
        return Owner.TRUSTED
    if is_standard:
        return Owner.PYTHON
    return Owner.INSTALLED if is_installed and not is_packaged(file) else Owner.USER


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """This frame, and those that wait for it."""
    while frame is not None:
        yield frame
        frame = frame.f_back
