"""Which of a call's sizes vary, and arguments at other values of those."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core import logits
from ...core.dtypes import is_numeric
from ...core.internals import value_of
from ...core.tensor import Tensor, wrap
from ..ir.integers import ceil_power_of_two
from .calls import Call, Sizes

Point: TypeAlias = tuple[int, ...]  # A value for each variable.


def bucket_size(size: int) -> int:
    """The next of 8, 16, 32, 48, 64, 96, 128, 192 and so on. Kernels are fastest on such lengths."""
    power = max(ceil_power_of_two(size), 8)
    between = power * 3 // 4
    return between if power > 32 and size <= between else power


class Variables:
    """Sizes that have always moved together, such as the lengths of inputs and targets, are one variable."""

    def __init__(self, call: Call, seen: Collection[Sizes]) -> None:
        self._example = call.sizes
        groups: dict[tuple[int, ...], list[int]] = {}
        for position, column in enumerate(zip(*seen, strict=True)):
            if len(set(column)) > 1:
                groups.setdefault(tuple(x - column[0] for x in column), []).append(position)
        self.groups = list(groups.values())  # Of positions among the sizes. The first gives the value.
        varying = {position for group in self.groups for position in group}
        spans = call.spans.items()
        self.leaves = [i for i, span in spans if not varying.isdisjoint(range(span.start, span.stop))]
        ints = {span.start for i, span in spans if type(call.leaves[i]) is int}
        self.are_ints = [ints.issuperset(group) for group in self.groups]

    def point(self, sizes: Sizes) -> Point:
        return tuple(sizes[group[0]] for group in self.groups)

    def sizes(self, point: Sequence[int]) -> Sizes:
        sizes = list(self._example)
        for group, x in zip(self.groups, point, strict=True):
            for position in group:
                sizes[position] += x - self._example[group[0]]
        return tuple(sizes)

    def rounded(self, sizes: Sizes) -> Sizes:
        return self.sizes(tuple(map(bucket_size, self.point(sizes))))

    def can_pad(self, call: Call) -> bool:
        return all(_can_copy(call.leaves[i]) for i in self.leaves)

    def resized(self, call: Call, sizes: Sizes) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call's arguments, cut or padded with zeros."""
        leaves, copies = list(call.leaves), {}
        for i in self.leaves:
            leaf, shape = leaves[i], sizes[call.spans[i]]
            if type(leaf) is int:
                leaves[i] = shape[0]
                continue
            if id(leaf) not in copies:
                array = value_of(leaf) if isinstance(leaf, Tensor) else leaf
                corner = tuple(map(slice, map(min, shape, array.shape)))
                padded = np.zeros(shape, array.dtype)
                padded[corner] = array[corner]
                copies[id(leaf)] = wrap(padded) if isinstance(leaf, Tensor) else padded
            leaves[i] = copies[id(leaf)]
        return call.with_leaves(leaves)


def _can_copy(leaf: Any) -> bool:
    """A padded copy has no graph, no logits, and none of what a subclass of ndarray adds."""
    if isinstance(leaf, Tensor):
        return not leaf.requires_grad and logits.recall(leaf) is None
    return type(leaf) is int or (type(leaf) is np.ndarray and is_numeric(leaf.dtype))
