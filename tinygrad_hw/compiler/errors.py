"""What `jit` raises and warns."""

from __future__ import annotations

import warnings
from typing import TypeAlias

from ..core.ownership import quoted, users_line

Line: TypeAlias = tuple[str, int] | None  # A file, and a line in it.


class TraceError(RuntimeError):
    """A traced function, such as a compiled step or the body of a scan, does what cannot be repeated."""

    def __init__(self, cause: str, way_out: str, line: Line = None, transform: str | None = None) -> None:
        super().__init__(cause, way_out, line, transform)

    def __str__(self) -> str:
        cause, way_out, line, transform = self.args
        subject = (
            f"tg.{transform} cannot trace its function" if transform else "tg.jit cannot compile this step"
        )
        return f"{subject}: {cause}.{quoted(line)}\n{way_out}"


class Overlap(TraceError):
    """Native code cannot serve this one call, so it runs eagerly."""

    def __init__(self) -> None:
        cause = "an argument shares elements with another tensor that it uses, and it writes to one of them"
        super().__init__(cause, "Take the view inside the step, or pass a .clone().", users_line())


class VerificationError(AssertionError):
    """With `verify=True`: the compiled step and eager code disagree by more than rounding explains."""


class RecompileWarning(UserWarning):
    """A function is being compiled again and again."""


def warn_of_recompiling(title: str, count: int, cause: str, line: Line) -> None:
    """Warn at the user's line that a function keeps being compiled, and say why."""
    message = (
        f"{title} has been compiled again {count} times, because {cause} keeps changing. "
        "Pass a value that changes as a float argument, or as an array or tensor of one shape."
    )
    warnings.warn_explicit(message, RecompileWarning, *(line or (title, 0)))
