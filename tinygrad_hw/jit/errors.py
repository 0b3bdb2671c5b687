"""What `jit` raises and warns."""

from __future__ import annotations

import warnings
from typing import TypeAlias

from ..trace import quoted

Line: TypeAlias = tuple[str, int] | None  # A file, and a line in it.


class TraceError(RuntimeError):
    """A function does something that a compiled step could not repeat."""

    def __init__(self, cause: str, way_out: str, line: Line = None) -> None:
        super().__init__(cause, way_out, line)

    def __str__(self) -> str:
        cause, way_out, line = self.args
        return f"tg.jit cannot compile this step: {cause}.{quoted(line)}\n{way_out}"


class VerificationError(AssertionError):
    """With `verify=True`: the compiled step and eager code disagree by more than rounding explains."""


class RecompileWarning(UserWarning):
    """A function is being compiled again and again."""


def warn_of_recompiling(title: str, count: int, cause: str, line: Line) -> None:
    message = (
        f"{title} has been compiled again {count} times, because {cause} keeps changing. "
        "Pass a value that changes as a float argument, or as an array or tensor of one shape."
    )
    warnings.warn_explicit(message, RecompileWarning, *(line or (title, 0)))
