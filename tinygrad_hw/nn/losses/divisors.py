"""What a cross-entropy is the mean over, so that the means of several batches can be combined exactly.

That is not the number of rows, where labels are padding or classes have weights. A model may also drop some
labels before it calls the loss, as a language model does, so only the loss itself can tell.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ...core.graph import state

T = TypeVar("T")


class _Noted(threading.local):
    divisors: list[tuple[object, Any]] | None = None  # Each with the trace that it belongs to.


_noted = _Noted()


def note_divisor(divisor: Any) -> None:
    """Tell any `with_divisor` that is running what a mean is divided by."""
    if _noted.divisors is not None:
        _noted.divisors.append((state.innermost, divisor))


def with_divisor(function: Callable[[], T]) -> tuple[T, Any]:
    """A function's result, and the divisor of its cross-entropy, or None unless it has exactly one."""
    outer, _noted.divisors = _noted.divisors, []
    try:
        result = function()
        traces = [trace for trace, _ in _noted.divisors]
        # One from inside a transform, such as `vmap`, has no value out here.
        return result, _noted.divisors[0][1] if traces == [state.innermost] else None
    finally:
        _noted.divisors = outer
