"""Watching the Python that runs during a trace, to learn what it reads and to catch what it changes."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from ..nn import Module
from ..trace import is_library
from .errors import TraceError
from .guards import Guards
from .ownership import Owner, owner_of_module

_RANDOM = "Draw with tg.rand, tg.randn or tg.randint, or pass the random numbers in as an argument."
_OUTSIDE = "Do that outside the step: return the values from it, or pass them in as arguments."
_IN_PLACE = f"{_OUTSIDE} State can live in a tensor that is updated in place, as with `+=` or `.copy_()`."


def _impurity(function: Any) -> tuple[str, str] | None:
    """Why a step cannot call this built-in function, and what to do about it."""
    name, holder = function.__name__, getattr(function, "__self__", None)
    origins = {getattr(holder, "__name__", None), *(kind.__module__ for kind in type(holder).__mro__[:-1])}
    if "_random" in origins or name in ("urandom", "getrandom"):
        return (
            "it draws random numbers from outside tinygrad_hw, which would be the same on every call",
            _RANDOM,
        )
    if "time" in origins or name in ("now", "today", "utcnow"):
        return f"it uses the clock ({name}), which would be read only once", _OUTSIDE
    if name in ("print", "input", "open") or ("_io" in origins and name.startswith(("write", "read"))):
        return f"it calls {name}(), which would happen only once", _OUTSIDE
    return None


class Watcher:
    """While `watching`, Python tells it of every call. It builds the guards from that."""

    def __init__(self) -> None:
        self.guards = Guards()
        self.modes: dict[Module, bool] = {}  # Modules that the function left in another mode, and which.
        self._importing: FrameType | None = None
        self._modes_before: dict[Module, bool] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """On the way out, undo what the block changed in Python objects, and note it as a refusal."""
        if random := sys.modules.get("numpy.random"):
            self.guards.numpy_generator(random.mtrand._rand, "np.random", None)
        collecting = gc.isenabled()
        gc.disable()  # The collector runs other people's callbacks.
        try:
            with profiler(self._event):
                yield
        finally:
            if collecting:
                gc.enable()
            self._undo()

    def _event(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._importing is not None:  # An import runs once in eager code too.
            if event == "return" and frame is self._importing:
                self._importing = None
                self._after_import(frame)
        elif event == "c_call":
            if not is_library(frame.f_code.co_filename):
                self._builtin_starts(frame, argument)
        elif event == "call":
            self._python_starts(frame)

    def _builtin_starts(self, frame: FrameType, function: Any) -> None:
        if (impurity := _impurity(function)) and not _is_warning(frame):
            error = TraceError(*impurity, _users_line(frame))
            self.guards.refusal = self.guards.refusal or error
            raise error

    def _python_starts(self, frame: FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if code.co_filename.startswith("<frozen importlib"):
            self._importing = frame
        elif (owner := owner_of_module(module)) is not Owner.TRUSTED:
            if code is Module.train.__code__:
                for part in frame.f_locals["self"].modules():
                    self._modes_before.setdefault(part, part.training)
            self.guards.code_starts(frame, owner)
            if self.guards.refusal is not None:
                raise self.guards.refusal
        elif module in ("copy", "dataclasses"):  # These read every attribute of what they are given.
            for value in list(frame.f_locals.values()):
                self.guards.open(value)

    def _after_import(self, frame: FrameType) -> None:
        if random := sys.modules.get("numpy.random"):
            self.guards.numpy_generator(random.mtrand._rand, "np.random", None)
        if frame.f_back and owner_of_module(frame.f_back.f_globals.get("__name__")) is Owner.USER:
            self.guards.imports(frame.f_back)

    def _undo(self) -> None:
        # `train()` and `eval()` are the one change to Python objects that a compiled step repeats.
        for module, before in self._modes_before.items():
            self.modes[module], module.training = module.training, before
        for value, path, known in self.guards.known_attributes:
            for name in [name for name in vars(value) if name not in known and not name.startswith("__")]:
                delattr(value, name)
                self._refuse(f"it sets {path}.{name}", _IN_PLACE, self.guards.line_of(name))
        for guard in reversed(self.guards.guards.values()):
            if not self.guards.holds(guard.test):
                random = guard.path.startswith("the random generator")
                cause = f"it draws from {guard.path}" if random else f"it changes {guard.path}"
                line = guard.line or (self.guards.line_of("random") if random else None)
                self._refuse(cause, _RANDOM if random else _IN_PLACE, line)
                if guard.restore is not None:
                    with suppress(AttributeError):
                        guard.restore()

    def _refuse(self, cause: str, way_out: str, line: tuple[str, int] | None) -> None:
        self.guards.refusal = self.guards.refusal or TraceError(
            f"{cause}, which would happen only once", way_out, line
        )


@contextmanager
def profiler(function: Any) -> Iterator[None]:
    previous: Any = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        if hasattr(previous, "enable"):  # cProfile's, which is not a function.
            previous.enable()
        else:
            sys.setprofile(previous)


def _is_warning(frame: FrameType | None) -> bool:
    """A warning is shown once in eager code too."""
    while frame is not None and frame.f_globals.get("__name__") not in ("warnings", "_py_warnings"):
        frame = frame.f_back
    return frame is not None


def _users_line(frame: FrameType | None) -> tuple[str, int] | None:
    while frame is not None and owner_of_module(frame.f_globals.get("__name__")) is not Owner.USER:
        frame = frame.f_back
    return frame and (frame.f_code.co_filename, frame.f_lineno)
