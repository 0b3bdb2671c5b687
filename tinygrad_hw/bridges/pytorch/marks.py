"""Keeping in the graph what `torch.export` would drop: module calls, backward rules, hooks and assignments.

Each becomes a call of an op of ours, whose first argument is an index into the marks of that export.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import torch

from .structure import Structure

Results: TypeAlias = list[tuple[Sequence[Any], torch.dtype]]  # The shape and the dtype of each.


class Enter(NamedTuple):
    """A module is called with the mark's tensors."""

    path: str
    structure: Structure


class Leave(NamedTuple):
    """The module returns the mark's tensors."""

    structure: Structure


class Compute(NamedTuple):
    """A function is called with our tensors for the mark's, and gives a sequence like `results`."""

    function: Callable[..., Any]
    results: Results
    fallback: str | None = None  # Its name, if it calls PyTorch.


class Store(NamedTuple):
    """The call leaves the mark's tensors somewhere in the model, where the next call may read them."""

    place: tuple[str, Any]


class Assign(NamedTuple):
    """A module sets a public attribute, which ours must have too, to a value with the mark's tensors."""

    path: str
    name: str
    structure: Structure


Mark: TypeAlias = Enter | Leave | Compute | Store | Assign


class _Exporting(threading.local):
    marks: list[Mark] | None = None


_exporting = _Exporting()
_untyped: Any = torch  # These parts of PyTorch have no types.
_library = _untyped.library.Library("tinygrad_hw", "FRAGMENT")
_library.define("mark(int index, Tensor[] tensors) -> Tensor[]")


def _results(index: int, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    assert _exporting.marks is not None
    results = getattr(_exporting.marks[index], "results", ())
    return [torch.empty(shape, dtype=dtype) for shape, dtype in results]


_library.impl("mark", _results, "CompositeExplicitAutograd")
torch.library.register_fake("tinygrad_hw::mark", _results, lib=_library)
MARK = torch.ops.tinygrad_hw.mark.default
torch.fx.node.has_side_effect(MARK)


@contextmanager
def collecting(marks: list[Mark]) -> Iterator[None]:
    """Make these the marks of this thread."""
    _exporting.marks = marks
    try:
        yield
    finally:
        _exporting.marks = None


def is_collecting() -> bool:
    return _exporting.marks is not None


def add(mark: Mark, tensors: Sequence[torch.Tensor]) -> Any:
    """Put a mark in the graph, and give its results."""
    assert _exporting.marks is not None
    _exporting.marks.append(mark)
    return MARK(len(_exporting.marks) - 1, list(tensors))


def like(tensors: Sequence[torch.Tensor]) -> Results:
    return [(x.shape, x.dtype) for x in tensors]
