"""Following one dimension, such as the batch, through a program: which loop of each kernel runs along it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..ir import indices
from ..ir.values import Value
from .statements import Access, Kernel

_Side: TypeAlias = tuple[Kernel | Value, int]  # A loop, or an axis.


class Dimension(NamedTuple):
    """A dimension's size, and for each kernel that has it, the loop that runs along it."""

    size: int  # A loop along it may be a multiple of this, where a reshape has merged it with later axes.
    loops: dict[Kernel, int]


def axis_along(access: Access, kernel: Kernel, loop: int) -> int | None:
    """The axis that is cut into equal parts when the loop is, with each part of the loop in its own."""
    moved = [axis for axis, row in enumerate(access.index) if row[loop]]
    if len(moved) != 1:
        return None
    (axis,), shape = moved, access.value.shape
    row, length = access.index[axis], access.value.size if access.flat else shape[axis]
    low, high = indices.reach((*row[:loop], 0, *row[loop + 1 :]), kernel.loops)
    wanders = any(move[axis] for move in (*access.moves.values(), access.row_step) if move)
    if wanders or row[loop] * kernel.loops[loop] != length or low < 0 or high >= row[loop]:
        return None
    return next(axis for axis, size in enumerate(shape) if size > 1) if access.flat else axis


def dimensions(kernels: Sequence[Kernel], memory: Mapping[Value, Value]) -> Iterator[Dimension]:
    """Each set of loops that are tied together by axes. `memory` has one name for values that share it."""
    ties: dict[_Side, list[_Side]] = defaultdict(list)
    sizes: dict[_Side, int] = {}
    for kernel in kernels:
        accesses = kernel.accesses
        for loop, size in enumerate(kernel.loops):
            sizes[kernel, loop] = size
            for access in accesses:
                if (axis := axis_along(access, kernel, loop)) is not None:
                    place = memory.get(access.value, access.value), axis
                    sizes[place] = access.value.shape[axis]
                    ties[place].append((kernel, loop))
                    ties[kernel, loop].append(place)
    while ties:
        members = [next(iter(ties))]
        for member in members:
            members += ties.pop(member, ())
        loops = [(owner, loop) for owner, loop in dict.fromkeys(members) if isinstance(owner, Kernel)]
        counts = Counter(kernel for kernel, _ in loops)
        size = math.gcd(*(sizes[member] for member in members))
        yield Dimension(size, {kernel: loop for kernel, loop in loops if counts[kernel] == 1})
