"""What the compiler makes: machine code, and all that Python needs to call it.

The code's function takes a tuple of arrays, the program's slots. Slot 0 is the control array of int64:
the first step, the step to stop before, and for each slot that moves, its stride in bytes from step to step.
It returns 0, or else the number of an `Exit` for Python to take, having stored the step in the control
array. If the arena's first word then holds that number, the next call goes on from there.
A negative number is a pause in a while loop, at which Python has nothing to do but go on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.graph import Array, Node, Shape

if TYPE_CHECKING:
    from .codegen.native import Library

ENTRY = "run"
FIRST_STRIDE = 1  # Slot i has its stride at control[FIRST_STRIDE + i].
RESUME = 0  # The word of the arena that says where to go on.
ARENA = -1  # The arena is the last slot.


class Region(NamedTuple):
    """Where an array lies among the slots. The offset and the strides count bytes."""

    shape: Shape
    dtype: np.dtype[Any]
    slot: int
    offset: int
    strides: tuple[int, ...]


class Exit(NamedTuple):
    """A return to Python, which runs one op with NumPy."""

    node: Node
    is_check: bool  # It is taken only when the op is going to raise.
    operands: list[Region]
    results: list[tuple[int, Region]]  # Each with its position among the op's results. One may come twice.


class Executable(NamedTuple):
    """Unlike a plan, it names no value or kernel, so it can be kept on disk."""

    library: Library
    exits: list[Exit]  # By number, from 1.
    moving: int  # How many slots, from slot 1, move on with each step.
    own: list[Array]  # Constants, and what one step leaves for the next.
    arena_bytes: int
    uses_threads: bool
