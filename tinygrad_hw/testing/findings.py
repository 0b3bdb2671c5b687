"""What a check comes back with: a report, or an error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..core.graph import Shape

if TYPE_CHECKING:
    from ..drawing.picture import Picture


@dataclass(frozen=True, repr=False)
class Report:
    """What was checked and found right."""

    summary: str
    shapes: dict[str, Shape]  # Of each input and parameter, by name.
    elements: int
    notes: tuple[str, ...] = ()
    order: int = 1
    error: float = 0.0  # The finite differences' own error, as a share of the gradient's size.
    examples: int = 1

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"note: {note}" for note in self.notes)])


class GradientError(AssertionError):
    """Backward disagrees with finite differences. A finding that could not be made is None."""

    primitive: str | None = None  # The op whose rule is wrong, or which cut the graph.
    argument: int | None = None  # Which of its operands, from 0.
    module: str | None = None  # The path of the module that it ran in.
    source: tuple[str, int] | None = None  # The file and line that called it.
    element: tuple[int, ...] | None = None
    analytic: float | None = None
    numeric: float | None = None
    hint: str | None = None
    example: tuple[Any, ...] | None = None  # The smallest failing inputs that `check_property` found.
    settings: dict[str, Any] | None = None  # The settings that it drew with them.
    code: str | None = None  # A program that fails on them.
    _picture: Callable[[], Picture] | None = None

    def draw(self) -> Picture:
        """The graph that was checked, with the faulty node marked."""
        if self._picture is None:
            raise ValueError("this error has no graph to draw; it is lost when an error is pickled")
        return self._picture()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"_picture": None}


class ArchitectureError(GradientError):
    """A model lacks a property that was asked of it."""

    parameters: tuple[str, ...] = ()  # Those that receive no gradient.
    moved: int | None = None  # A row or position of the input,
    affected: int | None = None  # and one of the result that it should not have reached.


class InconclusiveError(AssertionError):
    """Finite differences cannot tell whether the gradient is right."""
