"""The options that say how much of a graph shows, and in what style."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .style import Style


class Options(NamedTuple):
    depth: int | None
    patterns: list[str]
    fold: bool
    style: Style

    @classmethod
    def checked(cls, depth: int | None, expand: Any, fold: bool, style: Style) -> Options:
        if depth is not None and (type(depth) is not int or depth < 0):
            raise ValueError(
                f"depth is the number of module levels to open, 0 or more, not {depth!r}. "
                "If it is an input of the model, pass kwargs={'depth': ...}."
            )
        patterns = list(expand) if isinstance(expand, Iterable) and not isinstance(expand, str) else [expand]
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise TypeError(f"expand takes attribute paths, such as 'blocks.0' or ['head'], not {expand!r}")
        return cls(depth, patterns, fold, style.checked())
