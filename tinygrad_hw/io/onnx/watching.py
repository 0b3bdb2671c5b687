"""Watching the model's instructions, to follow a size where Python calls no method of its symbol."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

from ...compiler.capture.interpreter import CALLS, Effect, Follower, Slots, call_of, instructions, observing
from ...compiler.capture.owners import Owner, owner_of
from ...compiler.sizes.symbols import hides_identity, is_symbol, may_give_size, plain
from ...core.tensor import Tensor
from .audit import Audit
from .stand_ins import STAND_INS

T = TypeVar("T")

# Their compiled code calls a function that they are given, as in `map(int, x.shape)`.
_CALL_THE_FIRST = (map, itertools.starmap, functools.partial, functools.reduce)
_CALL_THE_KEY = (min, max, sorted)


def watched(audit: Audit, run: Callable[[], T]) -> T:
    """Call a function that runs the model with this audit's symbols."""
    with audit:
        return observing(_Observer(audit), run)


class _Observer:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit

    def ignores(self, frame: FrameType) -> bool:
        # All observers share the answer, and jit's watcher follows this one method of the engine.
        return owner_of(frame.f_globals) is Owner.ENGINE and frame.f_code is not Tensor.__repr__.__code__

    def enter(self, frame: FrameType) -> Follower | None:
        if owner_of(frame.f_globals) not in (Owner.USER, Owner.INSTALLED):
            return None
        return _Frame(self._audit, frame)

    def on_debugger(self) -> None:
        self._audit.fault("a debugger hides what Python does with it")


class _Frame:
    """Has one frame call the stand-ins."""

    def __init__(self, audit: Audit, frame: FrameType) -> None:
        self._audit, self._instructions, self._slots = audit, instructions(frame.f_code), Slots(frame)

    def step(self, frame: FrameType, offset: int) -> None:
        instruction = self._instructions[offset]
        if instruction is None or instruction.kind not in (*CALLS, Effect.IDENTIFY):
            return
        operands = self._slots.values(instruction.start, instruction.stop)
        if instruction.kind is Effect.IDENTIFY:
            if hides_identity(*operands):
                self._audit.fault("Python compares it by `is`, where `==` is meant")
            return
        replace = functools.partial(self._slots.replace, instruction.start, instruction.stop)
        function, arguments = operands[0], operands[1:]
        if function is type:
            for x in filter(is_symbol, arguments):
                replace(x, plain(x))
        elif any(function is x for x in _CALL_THE_FIRST) and arguments:
            function = arguments[0]
        elif any(function is x for x in _CALL_THE_KEY):
            function = call_of(instruction, operands)[2].get("key")
        elif instruction.kind is not Effect.CALL_UNPACKED and not (
            id(function) in STAND_INS and may_give_size(function, arguments)
        ):
            return
        if id(function) in STAND_INS:
            replace(function, STAND_INS[id(function)])

    def leave(self) -> None:
        pass
