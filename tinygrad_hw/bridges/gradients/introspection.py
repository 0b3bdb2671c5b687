"""Looking at Python functions: where they are, what they read, and what they call."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

Line = tuple[str, int]


def line_of(function: Any) -> Line | None:
    """Where a function was defined, whatever partials and decorators are around it."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else None


def is_installed(file: str) -> bool:
    """Whether a file came with Python or with a package."""
    return file.startswith((sys.prefix, sys.base_prefix)) or "-packages" in file


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The globals that it reads, in inner functions too."""
    space = function.__globals__
    return {name: space[name] for name in _global_names(function.__code__) if name in space}


@functools.lru_cache(1024)
def _global_names(code: CodeType) -> list[str]:
    names = [x.argval for x in dis.get_instructions(code) if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return names + [name for inner in filter(inspect.iscode, code.co_consts) for name in _global_names(inner)]


def nonlocals_of(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that it reads."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found


@contextmanager
def profiled(see_call: Callable[[FrameType], None] | None) -> Iterator[None]:
    """Show a function the frame of each Python call that starts."""
    if see_call is None:
        yield
        return
    with profiler(lambda frame, event, value: see_call(frame) if event == "call" else None):
        yield


@contextmanager
def profiler(function: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before: Any = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)
        if hasattr(before, "enable"):  # That of cProfile is not callable.
            before.enable()
