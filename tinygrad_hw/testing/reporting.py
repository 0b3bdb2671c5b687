"""What the user sees of a check: progress while it runs, and a traceback without our frames if it fails."""

from __future__ import annotations

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import TracebackType
from typing import ParamSpec, TypeVar

from ..core.ownership import is_library

P = ParamSpec("P")
R = TypeVar("R")

_QUIET_SECONDS = 3.0
_GO_BETWEENS = ("hypothesis", "contextlib", "functools")
_ADDRESSED_TO_USERS = (AssertionError, NotImplementedError, TypeError, ValueError)


@dataclass
class Progress:
    check: str
    stage: str = ""
    evaluations: int = 0
    start: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        parts = [self.stage, f"{self.evaluations:,} evaluations", f"{time.monotonic() - self.start:.0f} s"]
        return f"{self.check}: {', '.join(filter(None, parts))}"


_running: ContextVar[Progress | None] = ContextVar("progress", default=None)


def progress() -> Progress:
    """That of the check which the user called, or one that nothing shows."""
    return _running.get() or Progress("")


@contextmanager
def _shown(name: str) -> Iterator[None]:
    """On a terminal, a line appears after a few seconds, and is erased at the end."""
    if _running.get() is not None or sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    token = _running.set(current := Progress(name))
    line = Live(
        get_renderable=lambda: Text(str(current)),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    timer = threading.Timer(_QUIET_SECONDS, line.start, [True])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        line.stop()
        _running.reset(token)


def _hide_our_frames(error: BaseException | None) -> None:
    """An error that the engine did not mean for its users keeps its frames, since it is a bug of ours."""
    while error is not None:
        entries, entry = [], error.__traceback__
        while entry is not None:
            entries.append(entry)
            entry = entry.tb_next
        if isinstance(error, _ADDRESSED_TO_USERS) or (entries and not _is_ours(entries[-1])):
            kept = None
            for entry in reversed(entries):
                if not _is_ours(entry):
                    kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
            error.__traceback__ = kept
        error = error.__cause__ or error.__context__


def _is_ours(entry: TracebackType) -> bool:
    package = entry.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    return is_library(entry.tb_frame.f_code.co_filename) or package in _GO_BETWEENS


def public_check(check: Callable[P, R]) -> Callable[P, R]:
    """Decorates each check that users call."""

    @functools.wraps(check)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        __tracebackhide__ = True  # pytest leaves out this frame, the one that remains.
        try:
            with _shown(check.__name__):
                return check(*args, **kwargs)
        except Exception as error:
            _hide_our_frames(error)
            raise

    return run
