"""Running a `scan` inside a compiled step: its body is a program of its own, whose state is the carry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..graph import Array
from ..transforms.loops import Loop
from .lower import may_raise

if TYPE_CHECKING:
    from .program import Program


class NativeScan:
    def __init__(self, loop: Loop, wanted: Sequence[int], compile: type[Program]) -> None:
        """`wanted` are the positions of the results that the step uses."""
        self.loop, self.wanted, body = loop, wanted, loop.body
        carry, sequences, shared = loop.split(body.inputs)
        results = [body.outputs[position] for position in wanted if position >= loop.carried]
        state = list(zip(carry, body.outputs, strict=False))
        self.program = compile(
            results, sequences + shared, state, [node for node in body.nodes if may_raise(node)]
        )

    def __call__(self, operands: Sequence[Array], places: Sequence[Array]) -> None:
        loop, program = self.loop, self.program
        first, sequences, shared = loop.split(operands)
        carry = [np.array(x, order="C") for x in first]
        moving = [
            place for position, place in zip(self.wanted, places, strict=True) if position >= loop.carried
        ]
        moving += map(np.ascontiguousarray, sequences)
        if loop.length:
            direction = -1 if loop.reverse else 1
            control = program.control(
                [direction * (x.nbytes // loop.length) for x in moving] + [0] * len(shared)
            )
            control[:2] = (1 - loop.length, 1) if loop.reverse else (0, loop.length)  # Step -i is item i.
            slots = (control, *moving, *map(np.ascontiguousarray, shared), *carry, *program.own)
            if status := program.run(slots):
                program.fail(status, slots)
        for position, place in zip(self.wanted, places, strict=True):
            if position < loop.carried:
                place[...] = carry[position]
