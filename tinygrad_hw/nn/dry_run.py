"""Calling a user's model only to look at it, as drawing, checking, exporting and `summary` do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from ..core import tree
from ..core.dtypes import NUMBERS
from ..core.tensor import Tensor
from .module import Module


def with_tensors(argument: Any) -> Any:
    """Arrays and lists of numbers become tensors, so that the trace sees what is done with them."""
    leaves = tree.leaves(argument)
    if isinstance(argument, list) and leaves and all(type(leaf) in NUMBERS for leaf in leaves):
        return Tensor(argument)
    return tree.map_leaves(lambda leaf: Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf, argument)


def refuse_class(model: Any) -> None:
    """Calling it would pass the inputs to `__init__`."""
    if isinstance(model, type) and issubclass(model, Module):
        raise TypeError(f"{model.__name__} is a class; pass a model built from it, as in {model.__name__}()")


def attributes_kept(models: Iterable[Module]) -> AbstractContextManager[None]:
    """A trace undoes writes to tensors. This undoes `self.calls += 1` and `self.cache.append(...)`."""
    return contents_kept(vars(module) for model in models for module in model.modules())


@contextmanager
def contents_kept(containers: Iterable[Any]) -> Iterator[None]:
    """Undo a block's changes to these dicts, lists and sets, and to those inside them."""
    pending = list(containers)
    saved: dict[int, tuple[Any, Any]] = {}
    while pending:
        container = pending.pop()
        if id(container) not in saved and isinstance(container, dict | list | set | tuple):
            saved[id(container)] = container, None if isinstance(container, tuple) else container.copy()
            pending += container.values() if isinstance(container, dict) else container
    try:
        yield
    finally:
        for container, contents in saved.values():
            if isinstance(container, list):
                container[:] = contents
            elif isinstance(container, dict | set):
                container.clear()
                container.update(contents)
