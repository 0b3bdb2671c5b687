"""An ONNX graph for one set of sizes, in plain Python. All that depends on a size is in its constants."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.graph import Array
from ...core.ownership import quoted

Line: TypeAlias = tuple[str, int] | None


class Origin(NamedTuple):
    """The primitive that a step or a constant serves, and the user's line that called it."""

    name: str
    line: Line = None


class ExportError(ValueError):
    """A model does something that its ONNX graph could not repeat."""

    def __init__(self, message: str, line: Line = None) -> None:
        super().__init__(message + quoted(line))


def not_free(
    cause: str,
    line: Line,
    fix: str = "Compute it with tensor operations over the whole axis (tg.where chooses)",
) -> ExportError:
    """The error for a model that cannot be written for all sizes of its free axes."""
    return ExportError(
        f"cannot export a free size: {cause}. {fix}, or pass batch_axis=None or length_axis=None to fix it.",
        line,
    )


def all_equal(first: Array, *others: Array) -> bool:
    """Whether the arrays have one dtype, one shape and the same elements. NaN equals NaN."""
    return all(
        x is first or (x.dtype == first.dtype and np.array_equal(x, first, equal_nan=True)) for x in others
    )


class Port(NamedTuple):
    """An input or output of a graph. A side is a number, a name, or None if it is unknown."""

    name: str
    dtype: np.dtype[Any]
    sides: tuple[int | str | None, ...]


@dataclass
class Operator:
    """One node of the ONNX graph. Its inputs and outputs are names."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    origin: Origin = field(compare=False)


@dataclass
class Body:
    """A whole graph, or the part inside a loop or a branch."""

    inputs: list[Port] = field(default_factory=list)
    steps: list[Operator] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)


class Draft:
    """Names count up, so the drafts of one computation at two sizes have equal steps."""

    def __init__(self, prefix: str = "v") -> None:
        self.body = Body()
        self.constants: dict[str, Array] = {}
        self.origins: dict[str, Origin] = {}
        self.origin = Origin("the model")
        self._names = (f"{prefix}{i}" for i in itertools.count())

    def is_like(self, other: Draft) -> bool:
        """Whether they differ only in the values of their constants."""
        return self.body == other.body and self.constants.keys() == other.constants.keys()

    def new_name(self) -> str:
        return next(self._names)

    def constant(self, array: Array, name: str | None = None) -> str:
        name = name or self.new_name()
        self.constants[name], self.origins[name] = array, self.origin
        return name

    def add(self, op: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any) -> None:
        self.body.steps.append(Operator(op, tuple(inputs), tuple(outputs), attributes, self.origin))

    @contextmanager
    def inside(self) -> Iterator[Body]:
        """Steps go to a new body for the length of a block. It can read all that is around it."""
        outer, self.body = self.body, Body()
        try:
            yield self.body
        finally:
            self.body = outer
