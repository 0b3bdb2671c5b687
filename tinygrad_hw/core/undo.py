"""Putting tensors back as they were, after code that has really run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .tensor import Tensor, copy_value_fields, twin


def restorer(tensors: Iterable[Tensor]) -> Callable[[], None]:
    """A function that puts back these tensors' values, gradients, histories and views.

    No array is copied. One that is held here as well is never overwritten in place.
    """
    saved = [(tensor, twin(tensor)) for tensor in tensors]

    def restore() -> None:
        for own, old in saved:
            copy_value_fields(own, old)
            own._grad = old._grad

    return restore


@contextmanager
def tensors_kept(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Undo a block's changes to these tensors."""
    restore = restorer(tensors)
    try:
        yield
    finally:
        restore()
