"""Telling the engine's own code from its users', and finding the user's line."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from pathlib import Path
from types import FrameType

import numpy as np

_ROOT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_USERS_OF_THE_ENGINE = (f"{_ROOT}models{os.sep}", f"{_ROOT}experiments{os.sep}")
_WRAPPER_MODULES = ("contextlib", "copy", np.errstate.__call__.__module__)  # They call the engine back.


def is_packaged(filename: str) -> bool:
    """Whether a file was installed with the engine, as the models and experiments are too."""
    return filename.startswith(_ROOT)


@functools.cache
def is_library(filename: str) -> bool:
    """Whether a file belongs to the engine. Models and experiments use it as any other program does."""
    return is_packaged(filename) and not filename.startswith(_USERS_OF_THE_ENGINE)


def engine_files() -> list[Path]:
    """The engine's source, in a fixed order."""
    return sorted(
        path for path in Path(_ROOT).rglob("*.py") if not str(path).startswith(_USERS_OF_THE_ENGINE)
    )


def is_library_module(name: str | None) -> bool:
    """The same test, for a module by its name."""
    return is_library(getattr(sys.modules.get(name or ""), "__file__", None) or "")


def users_line() -> tuple[str, int] | None:
    """The innermost running line that is outside the engine."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (
        is_library(frame.f_code.co_filename) or frame.f_globals.get("__name__") in _WRAPPER_MODULES
    ):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def quoted(line: tuple[str, int] | None) -> str:
    """A line of source, as a traceback shows it."""
    if line is None:
        return ""
    filename, number = line
    return f'\n  File "{filename}", line {number}\n    {linecache.getline(filename, number).strip()}'
