"""Watching the Python that runs during a trace, to learn what it reads and to catch what it changes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any

from ...graph import untraced
from ...nn import Module
from ...tensor import Tensor
from ...trace import is_library
from ..errors import Line, TraceError
from .objects import Generator, call_from_python
from .ownership import Owner, owner_of_code
from .reach import Reach
from .reads import WHOLE

_RANDOM = "Draw with tg.rand, tg.randn or tg.randint, or pass the random numbers in as an argument."
_OUTSIDE = "Do that outside the step: return the values from it, or pass them in as arguments."
_IN_PLACE = f"{_OUTSIDE} State can live in a tensor that is updated in place, as with `+=` or `.copy_()`."
_ONCE = "which a compiled step would not repeat"
_QUEUE = f"it uses a queue, {_ONCE}", _OUTSIDE


def _impurity(function: Any, owner: Owner) -> tuple[str, str] | None:
    """Why a step cannot call this built-in function, and what to do about it."""
    name, holder = function.__name__, function.__self__
    origins = (
        {holder.__name__}
        if isinstance(holder, ModuleType | type)
        else {kind.__module__ for kind in type(holder).__mro__[:-1]}
    )
    if "_random" in origins or name in ("urandom", "getrandom"):
        return f"it draws random numbers from outside tinygrad_hw, {_ONCE}", _RANDOM
    if "_thread" in origins and name.startswith("start_"):
        return f"it starts a thread, {_ONCE}", _OUTSIDE
    if "_queue" in origins:
        return _QUEUE
    if "time" in origins or name in ("now", "today", "utcnow"):
        return f"it uses the clock ({name}), {_ONCE}", _OUTSIDE
    if name in ("print", "input", "open", "stat", "listdir", "scandir") or (
        "_io" in origins and name.startswith(("write", "read"))
    ):
        return f"it calls {name}(), {_ONCE}", _OUTSIDE
    if name in ("globals", "eval", "exec") and "builtins" in origins and owner is Owner.USER:
        return f"it calls {name}(), which hides what it reads", "Name the variables in the code itself."
    return None


class Watcher:
    """While `watching`, Python tells it of every call."""

    def __init__(self) -> None:
        self.reach = Reach()
        self.refusal: TraceError | None = None  # Kept, since the function may catch the exception.
        self.modes: dict[Module, bool] = {}  # The modules that the function put in a mode, and which.
        self._modes_before: dict[Module, bool] = {}
        self.hook = self._event
        self._importing: FrameType | None = None
        self._untraced = untraced()
        self._quiet: dict[int, CodeType] = {}  # The engine's own code, by id: hashing code is slow.

    def refuse(self, cause: str, way_out: str, line: Line) -> TraceError:
        self.refusal = self.refusal or TraceError(cause, way_out, line)
        return self.refusal

    @contextmanager
    def watching(self) -> Iterator[None]:
        """On the way out, undo what the block changed in Python objects, and raise any refusal."""
        self._watch_numpy()
        try:
            with profiler(self.hook):
                yield
        except Exception:
            if self.refusal is None:  # The function's own error says more than any change it left behind.
                raise
        finally:
            self._undo()
        if self.refusal is not None:
            raise self.refusal

    def _watch_numpy(self) -> None:
        if (random := sys.modules.get("numpy.random")) and not any(
            x.path == "np.random" for x in self.reach.generators
        ):
            self.reach.generators.append(Generator(random.mtrand._rand, "np.random", None))

    def _event(self, frame: FrameType, event: str, argument: Any) -> None:
        if id(frame.f_code) in self._quiet:
            return
        if self._importing is not None:
            if event == "return" and frame is self._importing:
                self._import_ends(frame)
        elif event == "call":
            self._python_starts(frame)
        elif event == "c_call" and (
            frame.f_code is call_from_python.__code__ or not is_library(frame.f_code.co_filename)
        ):
            self._builtin_starts(frame, argument)

    def _import_ends(self, frame: FrameType) -> None:
        self._importing = None
        self._untraced.__exit__()
        self._watch_numpy()
        if frame.f_back and owner_of_code(frame.f_back.f_globals) is Owner.USER:
            self.reach.imports(frame.f_back)

    def _builtin_starts(self, frame: FrameType, function: Any) -> None:
        if isinstance(template := function.__self__, str) and function.__name__.startswith("format"):
            for name in re.findall(r"\.(\w+)", template):  # As in "{0.rate}".
                self.reach.attributes.read_anywhere(name, WHOLE, _users_line(frame))
            self.reach.drain()
        if impurity := _impurity(function, owner_of_code(frame.f_globals)):
            modules = [str(x.f_globals.get("__name__")) for x in _stack(frame)]
            if "logging" in modules:
                impurity = f"it writes to a log, {_ONCE}", _OUTSIDE
            if not any(x.endswith("warnings") for x in modules):  # A warning is shown once in eager code too.
                raise self.refuse(*impurity, _users_line(frame))

    def _python_starts(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_filename.startswith(
            "<frozen importlib"
        ):  # An import runs once, and is no part of the step.
            self._importing = frame
            self._untraced.__enter__()
        elif (owner := owner_of_code(frame.f_globals)) is not Owner.TRUSTED:
            if code is Module.train.__code__:
                for module in frame.f_locals["self"].modules():
                    self._modes_before.setdefault(module, module.training)
            self.reach.code_starts(frame, owner)
            for path, line in self.reach.iterators:
                raise self.refuse(f"it advances or writes to {path}, {_ONCE}", _OUTSIDE, line)
        elif code is Tensor.__repr__.__code__:
            try:
                frame.f_locals["self"]._concrete("str() of a tensor")
            except TypeError as error:  # Any exception from here ends the watch, so it must end the trace.
                raise self.refuse("it takes str() of a tensor", _OUTSIDE, _users_line(frame)) from error
        elif is_library(code.co_filename) and code is not call_from_python.__code__:
            self._quiet[id(code)] = code
        elif frame.f_globals.get("__name__") == "queue":
            raise self.refuse(*_QUEUE, _users_line(frame))
        elif frame.f_globals.get("__name__") in ("copy", "dataclasses"):  # These read every attribute.
            for value in list(frame.f_locals.values()):
                self.reach.attributes.open(value)
        elif code is type(os.environ).__getitem__.__code__:
            guards, key = self.reach.guards, frame.f_locals["key"]
            guards.value(
                f"{guards.name(os.environ)}.get({key!r})", os.environ.get(key), f"os.environ[{key!r}]"
            )

    def _undo(self) -> None:
        # `train()` and `eval()` are the one change to Python objects that a compiled step repeats.
        for module, before in self._modes_before.items():
            self.modes[module], module.training = module.training, before
        reach = self.reach
        for generator in reach.generators:
            if generator.rewind():
                line = generator.line or reach.lines.get("random")
                self.refuse(f"it draws random numbers from {generator.path}, {_ONCE}", _RANDOM, line)
        for value, path, names in reach.attributes.objects.values():
            for name in [
                x for x in getattr(value, "__dict__", ()) if x not in names and not x.startswith("__")
            ]:
                if not isinstance(vars(value)[name], ModuleType):  # An import adds a submodule.
                    delattr(value, name)
                    self.refuse(f"it sets {path}.{name}, {_ONCE}", _IN_PLACE, reach.lines.get(name))
        for guard in reach.guards.all.values():
            if not reach.guards.holds(guard):
                self.refuse(f"it changes {guard.path}, {_ONCE}", _IN_PLACE, guard.line)
                if guard.restore is not None:
                    guard.restore()


@contextmanager
def profiler(function: Any) -> Iterator[None]:
    previous: Any = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if hasattr(previous, "enable"):  # cProfile's is an object, not a function.
            previous.enable()


def _users_line(frame: FrameType) -> Line:
    user = next((x for x in _stack(frame) if owner_of_code(x.f_globals) is Owner.USER), frame)
    return user.f_code.co_filename, user.f_lineno


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
