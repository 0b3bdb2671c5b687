"""Placing the intermediate buffers in one arena, so that a call allocates nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph import Array
from .nests import Buffer

ALIGNMENT = 64
_SLACK = 256  # Kernels load whole vectors from the arena, also where a row ends within one.


def plan_arena(uses: Sequence[Sequence[Buffer]]) -> Array:
    """Set each buffer's offset, given those that each step touches. Two share memory if they never meet.

    The largest are placed first, each in the lowest gap that is free for all its life.
    """
    lives: dict[Buffer, tuple[int, int]] = {}
    for step, buffers in enumerate(uses):
        lives.update({x: (lives.get(x, (step,))[0], step) for x in buffers if x.slot is None})
    placed = np.zeros((len(lives), 4), np.int64)  # First step, last step, first byte, and the byte after.
    for count, buffer in enumerate(sorted(lives, key=lambda x: -x.size * x.itemsize)):
        (birth, death), length = lives[buffer], -(-buffer.size * buffer.itemsize // ALIGNMENT) * ALIGNMENT
        others = placed[:count]
        for low, high in sorted(others[(others[:, 0] <= death) & (others[:, 1] >= birth), 2:].tolist()):
            if low - buffer.offset >= length:
                break
            buffer.offset = max(buffer.offset, high)
        placed[count] = birth, death, buffer.offset, buffer.offset + length
    memory = np.zeros(placed[:, 3].max(initial=0) + _SLACK + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :]
