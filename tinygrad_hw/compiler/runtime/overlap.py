"""Fetching the next item while a compiled step runs, with the results of a plain loop.

The iterator stays on the caller's thread, to which it may be tied, as a database cursor is. The step moves to
a worker. The fetch starts only once the step has entered native code, so it never meets the step's Python.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, TypeVar

from ...core.graph import state, switched
from ...core.inspector import Inspector
from ...core.primitive import Primitive
from ...ops.rng import random

T = TypeVar("T")
R = TypeVar("R")


def overlapped_map(step: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(step, items)`, where no item is None. A step that has begun ends before any error leaves here."""
    iterator, barrier = iter(items), _Barrier()
    if state.inspector is not None:  # The step would run eagerly, and must be seen on this thread.
        yield from map(step, iterator)
        return
    with ThreadPoolExecutor(1, "tinygrad_hw step") as worker:
        item = barrier.fetch(iterator)
        while item is not None:
            is_native = threading.Event()
            barrier.step = worker.submit(_run, step, item, is_native)
            is_native.wait()
            try:
                item = barrier.fetch(iterator)
            finally:
                result = barrier.step.result()  # Its error comes first, as in a plain loop.
            yield result


def _run(step: Callable[[T], R], item: T, is_native: threading.Event) -> R:
    with ExitStack() as stack:

        def on_native() -> None:
            stack.enter_context(random.lock)  # What the iterator draws comes after the step's draws.
            is_native.set()

        stack.callback(is_native.set)  # The step may fail, or run eagerly.
        with switched("on_native", on_native):
            return step(item)


class _Barrier(Inspector):
    """Holds the iterator at its first use of a tensor until the step has ended, which may write to it."""

    def __init__(self) -> None:
        self.step: Future[Any] | None = None

    def fetch(self, iterator: Iterator[T]) -> T | None:
        with switched("inspector", self):
            return next(iterator, None)

    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        self._wait()
        return primitive.evaluate(values, settings)

    def before_read(self) -> None:
        self._wait()

    def call_jitted(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._wait()
        return function(*args, **kwargs)

    def _wait(self) -> None:
        state.inspector = None
        if self.step is not None:
            wait([self.step])
