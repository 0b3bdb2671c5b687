"""Placing the intermediate buffers in one arena, so that a call allocates nothing."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..graph import Array
from .layout import Buffer

ALIGNMENT = 64
_SLACK = 256  # Kernels load whole vectors from the arena, also where a row ends within one.


def plan_arena(uses: Sequence[Sequence[Buffer]]) -> Array:
    """Set each buffer's offset, given those that each step touches. Dead ones make room for new ones."""
    last_use = {
        buffer: step for step, buffers in enumerate(uses) for buffer in buffers if buffer.slot is None
    }
    dying: dict[int, list[tuple[int, int]]] = defaultdict(list)
    taken: list[tuple[int, int]] = []
    size = 0
    for step, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer in last_use:
                length = -(-max(buffer.size * buffer.itemsize, 1) // ALIGNMENT) * ALIGNMENT
                buffer.offset = _first_gap(taken, length)
                span = (buffer.offset, buffer.offset + length)
                bisect.insort(taken, span)
                dying[last_use.pop(buffer)].append(span)
                size = max(size, span[1])
        for span in dying.pop(step, ()):
            taken.remove(span)
    memory = np.zeros(size + _SLACK + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :]


def _first_gap(taken: list[tuple[int, int]], length: int) -> int:
    start = 0
    for low, high in taken:
        if low - start >= length:
            break
        start = high
    return start
