"""Watching the Python that runs during a trace, to learn what it reads and to catch what it changes."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

from ..nn import Module
from ..trace import is_library
from .errors import TraceError
from .guards import Generator, Line
from .ownership import Owner, owner_of_code
from .reach import Reach

_RANDOM = "Draw with tg.rand, tg.randn or tg.randint, or pass the random numbers in as an argument."
_OUTSIDE = "Do that outside the step: return the values from it, or pass them in as arguments."
_IN_PLACE = f"{_OUTSIDE} State can live in a tensor that is updated in place, as with `+=` or `.copy_()`."
_ONCE = "which a compiled step would not repeat"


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
        self._importing: FrameType | None = None

    def refuse(self, cause: str, way_out: str, line: Line) -> TraceError:
        self.refusal = self.refusal or TraceError(cause, way_out, line)
        return self.refusal

    @contextmanager
    def watching(self) -> Iterator[None]:
        """On the way out, undo what the block changed in Python objects, and raise any refusal."""
        self._watch_numpy()
        collecting = gc.isenabled()
        gc.disable()  # The collector runs other people's callbacks.
        try:
            with profiler(self._event):
                yield
        except Exception:
            if self.refusal is None:  # The function's own error says more than any change it left behind.
                raise
        finally:
            if collecting:
                gc.enable()
            self._undo()
        if self.refusal is not None:
            raise self.refusal

    def _watch_numpy(self) -> None:
        if (random := sys.modules.get("numpy.random")) and not any(
            x.path == "np.random" for x in self.reach.generators
        ):
            self.reach.generators.append(Generator(random.mtrand._rand, "np.random", None))

    def _event(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._importing is not None:  # An import runs once in eager code too.
            if event == "return" and frame is self._importing:
                self._importing = None
                self._watch_numpy()
                if frame.f_back and owner_of_code(frame.f_back.f_globals) is Owner.USER:
                    self.reach.imports(frame.f_back)
        elif event == "call":
            self._python_starts(frame)
        elif event == "c_call" and not is_library(frame.f_code.co_filename):
            impurity = _impurity(argument, owner_of_code(frame.f_globals))
            # A warning is shown once in eager code too.
            if impurity and not any(
                str(x.f_globals.get("__name__")).endswith("warnings") for x in _stack(frame)
            ):
                user = next((x for x in _stack(frame) if owner_of_code(x.f_globals) is Owner.USER), frame)
                if any(x.f_globals.get("__name__") == "logging" for x in _stack(frame)):
                    impurity = f"it writes to a log, {_ONCE}", _OUTSIDE
                raise self.refuse(*impurity, (user.f_code.co_filename, user.f_lineno))

    def _python_starts(self, frame: FrameType) -> None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            self._importing = frame
        elif (owner := owner_of_code(frame.f_globals)) is not Owner.TRUSTED:
            if frame.f_code is Module.train.__code__:
                for module in frame.f_locals["self"].modules():
                    self._modes_before.setdefault(module, module.training)
            self.reach.code_starts(frame, owner)
            for path, line in self.reach.iterators:
                raise self.refuse(f"it advances or writes to {path}, {_ONCE}", _OUTSIDE, line)
        elif frame.f_globals.get("__name__") in ("copy", "dataclasses"):  # These read every attribute.
            for value in list(frame.f_locals.values()):
                self.reach.open(value)
        elif frame.f_code is type(os.environ).__getitem__.__code__:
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
        for value, path, names in reach.objects.values():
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


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
