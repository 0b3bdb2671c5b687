"""Watching the Python that runs during a trace, to learn what it reads and to catch what it changes.

The watcher sees each instruction of the user's code, with its operands. It fails closed: what it cannot see
through is compared before each call, or refused.
"""

from __future__ import annotations

import linecache
import sys
import types
from collections.abc import Callable, Container
from types import FrameType
from typing import Any, NoReturn

from ...core.graph import untraced
from ...core.tensor import Tensor
from ...nn import Module
from ...optim import Optimizer
from ..errors import Line, TraceError
from .attributes import Attributes, UnguardedAttributes
from .calls import Calls
from .guards import Guards
from .interpreter import (
    CALLS,
    Effect,
    Follower,
    Instruction,
    Slots,
    Unsupported,
    instructions,
    observing,
)
from .libraries import guard_imaging
from .objects import MISSING, Category, category_of, content_of
from .operations import Operations
from .owners import Owner, callers, owner_of
from .reach import Reach
from .writes import Write, Writes

ONCE = "which would happen only once, while it is traced"
_RANDOM = "Draw with tg.rand, tg.randn or tg.randint, or pass the random numbers in as an argument."
_STANDS_IN_FOR_ITS_CALLER = {"collections", "weakref", "copy", "contextlib", "random", "heapq", "os"}
_ALWAYS_MATTERS = {*CALLS, Effect.GLOBAL, Effect.CELL, Effect.SET_CELL, Effect.FUNCTION, Effect.UNKNOWN}
COMPUTES = {Effect.OPERATOR, Effect.INSPECT, Effect.TEST, Effect.PASS, Effect.RETURN}  # These change nothing.
_ON_OPERANDS = set(Effect) - _ALWAYS_MATTERS
_MAKES_NO_VALUE = {
    Effect.SET_GLOBAL,
    Effect.SET_CELL,
    Effect.SET_ATTRIBUTE,
    Effect.SET_ITEM,
    Effect.SET_SLICE,
}


class _Stop(BaseException):
    """Ends a function that has been refused. Its own `except Exception` lets this pass."""


class Watcher:
    """It serves one call of one function. Subclasses say what that function may do."""

    transform: str | None = None  # Whose function it is, if not `jit`'s.
    sees_all = False  # Whether even the layers' work on new objects matters.
    guards_reads = True  # If not, only what the function changes matters.
    way_out = ""  # What to do in place of changing an object.

    def __init__(self, guards: Guards) -> None:
        self.reach = Reach(guards)
        self.attributes = (Attributes if self.guards_reads else UnguardedAttributes)(self.reach)
        self.writes = Writes(self)
        self.calls = Calls(self)
        self.operations = Operations(self)
        self.refusal: TraceError | None = None  # Kept, since the function may catch the exception.
        self.frame: FrameType = sys._getframe()  # The one whose instruction is about to run.
        self.owner = Owner.ENGINE  # And whose code that is.
        self._current: _Frame
        self._is_watching = True
        self._passed_over: set[str] = set()  # The layers' functions whose latest call was not followed.
        self._updates: set[tuple[int, int]] = set()

    def run(self, function: Callable[[], Any]) -> Any:
        """Call the function, and raise any refusal."""
        try:
            result = observing(self, function)
        except Unsupported as error:
            self.refuse(f"it cannot be watched on this Python, since {error}", "Run it eagerly.", None)
        except (Exception, _Stop):
            if self.refusal is None:
                raise
        finally:
            del self.frame  # It would keep the function's variables alive.
        if self.refusal is not None:
            raise self.refusal
        return result

    # Refusals.

    def refuse(self, cause: str, way_out: str, line: Line) -> TraceError:
        self.refusal = self.refusal or TraceError(cause, way_out, line, self.transform)
        return self.refusal

    def refuse_write(self, write: Write) -> TraceError:
        verb = "sets" if write.before is MISSING else "changes"
        path = write.path.partition("._")[0] if write.by_library else write.path
        way_out = self.way_out
        if write.only_grew:
            way_out += " If that is a cache, fill it beforehand."
        return self.refuse(f"it {verb} {path}, {ONCE}", way_out, write.line)

    def stop(self, cause: str, way_out: str) -> NoReturn:
        """Refuse the instruction that is about to run."""
        self.refuse(cause, way_out, self.users_line())
        raise _Stop

    def fail(self, error: Exception) -> NoReturn:
        """The function must not catch an error of the watcher's own, and go on unwatched."""
        refusal = self.refuse(f"watching it raised {error!r}", "Do that outside it.", self.users_line())
        refusal.__cause__ = error
        raise _Stop from error

    def stop_for_change(self, path: str, verb: str = "changes") -> None:
        self.stop(f"it {verb} {path}, {ONCE}", self.way_out)

    def stop_for_draw(self, source: str) -> None:
        self.stop(f"it draws random numbers from {source}, {ONCE}", _RANDOM)

    def stop_for_effect(self, cause: str) -> None:
        """The code uses a clock, a file or the like."""

    def stop_unseen(self, cause: str, way_out: str) -> None:
        """The code does something whose reads cannot be followed."""

    def note_foreign_call(self, title: str) -> None:
        """The code calls a compiled function that may keep state of its own."""

    def on_debugger(self) -> None:
        """A debugger has taken the watcher's place."""

    def close(self) -> None:
        """Its parts refer to one another, and would keep the function's tensors until the next collection."""
        vars(self).clear()

    def read_new(self, value: Any, name: str) -> None:
        """The code reads an attribute of a new object, which may be the copy of an argument."""

    def show(self, tensor: Tensor) -> None:
        """The code takes `str()` of a tensor."""

    def users_line(self) -> Line:
        """The innermost running line of the user's, preferring one whose text can be shown."""
        ranked: list[tuple[Any, Line]] = []
        for frame in callers(self.frame):
            if frame.f_code is observing.__code__:
                break
            owner, line = owner_of(frame.f_globals), (frame.f_code.co_filename, frame.f_lineno)
            if owner in (Owner.USER, Owner.INSTALLED):
                ranked.append(((owner is Owner.USER, bool(linecache.getline(*line))), line))
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else self.reach.line

    def in_library(self) -> bool:
        """Whether a library runs on its own account, and not as a container or a helper of the user's."""
        for frame in callers(self.frame):
            owner, package = owner_of(frame.f_globals), str(frame.f_globals.get("__name__")).partition(".")[0]
            if owner is not Owner.PYTHON or package not in _STANDS_IN_FOR_ITS_CALLER:
                return owner in (Owner.PYTHON, Owner.TRUSTED, Owner.INSTALLED)
        return False

    # Frames.

    def ignores(self, frame: FrameType) -> bool:
        return owner_of(frame.f_globals) is Owner.ENGINE and frame.f_code is not Tensor.__repr__.__code__

    def enter(self, frame: FrameType) -> Follower | None:
        if not self._is_watching or self.refusal is not None:
            return None
        try:
            return self._follower(frame)
        except Exception as error:
            self.fail(error)

    def _follower(self, frame: FrameType) -> Follower | None:
        code, owner = frame.f_code, owner_of(frame.f_globals)
        module = str(frame.f_globals.get("__name__"))
        if self.is_exempt(frame, module):
            return _Unwatched(self, is_traced=not _is_import(code))
        slots = Slots(frame)
        arguments = slots.values(0, code.co_argcount + code.co_kwonlyargcount)
        arguments = [content_of(x) if type(x) is types.CellType else x for x in arguments]
        if len(arguments) > 1 and arguments[-1] is frame.f_back and isinstance(arguments[-2], int):
            return _Unwatched(self, is_traced=False)  # A signal handler, which is no part of the function.
        if owner is Owner.LAYERS and not self.follows_layer(code, arguments):
            return None
        if owner in (Owner.PYTHON, Owner.TRUSTED) and not self._serves_the_user(frame, arguments):
            return None
        self.frame = frame
        if self.guards_reads and guard_imaging(self, frame, module, arguments):
            return _Unwatched(self, is_traced=True)
        if code is Module._members.__code__:
            self.attributes.read_members(arguments[0])
            return _Unwatched(self, is_traced=True)
        if code is Tensor.__repr__.__code__:
            self.show(arguments[0])
            return None
        if module == "queue":
            self.stop_for_change("a queue", verb="uses")
        if owner is Owner.USER and len(arguments) == code.co_argcount + code.co_kwonlyargcount:
            for name, value in zip(code.co_varnames, arguments, strict=False):
                self.reach.rename(value, name)
        function = slots.function()
        self.operations.function_starts(function, owner)
        if arguments and owner is not Owner.TRUSTED:
            self.attributes.read_special(arguments[0], function)
        return _Frame(self, owner, code, slots)

    def follows_layer(self, code: types.CodeType, arguments: list[Any]) -> bool:
        """Most of the layers' code is given only tensors and numbers, and can reach nothing else."""
        outer, is_nested, _ = code.co_qualname.partition(".<locals>")
        if is_nested:
            return outer not in self._passed_over or self._has_outside_object(arguments)
        follows = self._has_outside_object(arguments) and not self._repeats_update(code, arguments)
        (self._passed_over.discard if follows else self._passed_over.add)(outer)
        return follows

    def _repeats_update(self, code: types.CodeType, arguments: list[Any]) -> bool:
        """An optimiser runs the same code for each parameter. Only the part of its state differs."""
        optimizer, *others = arguments
        if not issubclass(type(optimizer), Optimizer) or not any(issubclass(type(x), Tensor) for x in others):
            return False
        if (id(optimizer), id(code)) in self._updates:
            return True
        self._updates.add((id(optimizer), id(code)))
        self.attributes.read(optimizer, "state")
        self.reach.read_whole(optimizer.state)
        return False

    def _has_outside_object(self, values: list[Any]) -> bool:
        return any(id(x) in self.reach.paths and category_of(type(x)) is not Category.TENSOR for x in values)

    def is_exempt(self, frame: FrameType, module: str) -> bool:
        """Whether eager code would not repeat this either, as with an import or a warning."""
        is_warning = module in ("warnings", "_py_warnings") and "deprecated" not in frame.f_code.co_qualname
        return is_warning or _is_import(frame.f_code)

    def _serves_the_user(self, frame: FrameType, arguments: list[Any]) -> bool:
        """Whether Python's or NumPy's code was called by the user's, or for an object of the user's."""
        if self._has_outside_object(arguments):
            return True
        for caller in callers(frame.f_back):
            if (owner := owner_of(caller.f_globals)) not in (Owner.PYTHON, Owner.TRUSTED):
                return owner in (Owner.USER, Owner.INSTALLED)
            if caller is self.frame:  # It is watched.
                return True
        return False

    def afterwards(self, action: Callable[[Any], object]) -> None:
        """Have this called with the instruction's result, or with MISSING if it raises or has none."""
        self._current.actions.append(action)

    def replace(self, old: Any, new: Any) -> None:
        """Give the instruction another operand."""
        self._current.slots.replace(self._current.last.start, self._current.last.stop, old, new)

    def replace_result(self, old: Any, new: Any) -> None:
        self._current.slots.replace(self._current.last.result, self._current.last.result + 1, old, new)

    def pause(self) -> None:
        """Watch no frame that the instruction starts."""
        self._is_watching = False
        self._current.actions.insert(0, lambda result: setattr(self, "_is_watching", True))

    # Instructions.

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        self.operations.step(instruction, operands)

    def identify(self, operands: list[Any]) -> None:
        """The code is about to apply `is`."""


class _Frame:
    """Follows one watched frame, until it returns or yields."""

    __slots__ = ("_instructions", "_outside", "_owner", "_quick", "_watcher", "actions", "last", "slots")

    def __init__(self, watcher: Watcher, owner: Owner, code: types.CodeType, slots: Slots) -> None:
        self._watcher, self._owner, self._instructions, self.slots = watcher, owner, instructions(code), slots
        self.actions: list[Callable[[Any], object]] = []  # These wait for the last instruction's result.
        self.last: Instruction
        self._outside = watcher.reach.paths.keys()
        # The kinds of instruction that can be passed over, if no operand is from outside.
        self._quick: Container[Effect] = () if watcher.guards_reads else COMPUTES
        if owner is Owner.LAYERS and not watcher.sees_all:
            self._quick = _ON_OPERANDS

    def step(self, frame: FrameType, offset: int) -> None:
        watcher, instruction = self._watcher, self._instructions[offset]
        try:
            if self.actions:
                watcher.frame, watcher.owner, watcher._current = frame, self._owner, self
                self._finish(self._result(offset))
            if instruction is None or watcher.refusal is not None:
                return
            kind, _, line, start, stop, _, _ = instruction
            if kind is Effect.IDENTIFY:  # It reads nothing inside its operands.
                return watcher.identify(self.slots.values(start, stop))
            if kind in self._quick and self._outside.isdisjoint(self.slots.addresses(start, stop)):
                return
            if self._owner is Owner.USER:
                watcher.reach.line = line
            watcher.frame, watcher.owner, watcher._current = frame, self._owner, self
            self.last = instruction
            watcher.step(instruction, self.slots.values(start, stop))
        except Exception as error:
            watcher.fail(error)

    def _result(self, offset: int) -> Any:
        """What the last instruction gave, if the frame has gone on from there to this offset."""
        if offset != self.last.following or self.last.kind in _MAKES_NO_VALUE:
            return MISSING
        return next(iter(self.slots.values(self.last.result, self.last.result + 1)), MISSING)

    def _finish(self, result: Any) -> None:
        actions, self.actions = self.actions, []
        for action in actions:
            action(result)

    def leave(self) -> None:
        self._finish(MISSING)


class _Unwatched:
    """Nothing is watched until this frame ends."""

    def __init__(self, watcher: Watcher, is_traced: bool) -> None:
        self._watcher, watcher._is_watching = watcher, False
        self._untraced = None if is_traced else untraced()
        if self._untraced:
            self._untraced.__enter__()

    def step(self, frame: FrameType, offset: int) -> None:
        pass

    def leave(self) -> None:
        self._watcher._is_watching = True
        if self._untraced:
            self._untraced.__exit__()


def _is_import(code: types.CodeType) -> bool:
    return code.co_filename.startswith("<frozen importlib")
