"""What a check comes back with: a report, or one of two errors."""

from __future__ import annotations

from dataclasses import dataclass

from ..graph import Shape


@dataclass(frozen=True, repr=False)
class Report:
    """What was checked and found right."""

    shapes: dict[str, Shape]  # Of each input and parameter, by name.
    elements: int
    order: int
    error: float  # The finite differences' own error, as a share of the gradient's size.
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        what = "gradients" if self.order == 1 else f"derivatives up to order {self.order}"
        summary = (
            f"{what} match finite differences to {self.error:.0e}: "
            f"{_counted(self.elements, 'value')} in {_counted(len(self.shapes), 'tensor')}"
        )
        return "\n".join([summary, *(f"note: {note}" for note in self.notes)])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class GradientError(AssertionError):
    """Backward disagrees with finite differences. A finding that could not be made is None."""

    primitive: str | None = None  # The op whose rule is wrong, or which cut the graph.
    argument: int | None = None  # Which of its operands, from 0.
    module: str | None = None  # The path of the module that it ran in.
    source: tuple[str, int] | None = None  # The file and line that called it.
    element: tuple[int, ...] | None = None
    analytic: float | None = None
    numeric: float | None = None


class InconclusiveError(AssertionError):
    """Finite differences cannot tell whether the gradient is right."""
