"""A call's arguments as its sizes, which may vary, and all else."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core import tree
from ...core.graph import state
from ...core.tensor import Tensor
from ..capture.batches import is_batch, parts_of, with_parts

Sizes: TypeAlias = tuple[int, ...]  # The length of each axis of each array, and each int, in order.


def fits(sizes: Sizes, bounds: Sizes) -> bool:
    """Whether no size is above its bound."""
    return all(map(int.__le__, sizes, bounds))


def _parts(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Tensor | np.ndarray):
        return None
    items = tree.children(value)
    return parts_of(value) if items is None and is_batch(value) else items


class Call:
    """Calls of one `kind` differ only in their `sizes` and in what the guards test."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self.leaves: list[Any] = []
        self.spans: dict[int, slice] = {}  # By position among the leaves: where its sizes are.
        self._sizes: list[int] = []
        self.kind = state.grad_enabled, self._read(args), self._read(kwargs)
        self.sizes: Sizes = tuple(self._sizes)

    def _read(self, value: Any) -> Any:
        if (items := _parts(value)) is not None:
            return tuple((key, self._read(item)) for key, item in items)
        self.leaves.append(value)
        if isinstance(value, Tensor | np.ndarray):
            self._add(value.shape)
            return type(value), value.dtype, value.ndim
        if type(value) is int:
            self._add([value])
        return value if type(value) in (bool, str) else type(value)

    def _add(self, sizes: Sequence[int]) -> None:
        self.spans[len(self.leaves) - 1] = slice(len(self._sizes), len(self._sizes) + len(sizes))
        self._sizes += sizes

    def elements(self, sizes: Sizes) -> int:
        """How many the arrays would hold at these sizes."""
        shapes = [sizes[span] for i, span in self.spans.items() if type(self.leaves[i]) is not int]
        return max(sum(map(math.prod, shapes)), 1)

    def with_leaves(self, leaves: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, holding other leaves."""
        supply = iter(leaves)

        def filled(value: Any) -> Any:
            items = _parts(value)
            return next(supply) if items is None else with_parts(value, [filled(item) for _, item in items])

        return filled(self.args), filled(self.kwargs)
