"""What a cross-entropy is the mean over, so that the means of several batches can be combined exactly.

That is not the number of rows, where labels are padding or classes have weights. A model may also drop some
labels before it calls the loss, as a language model does, so only the loss itself can tell.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from ...core.tensor import Tensor


class _Noted(threading.local):
    means: list[tuple[Tensor, Any]] | None = None


_noted = _Noted()


def note(mean: Tensor, divisor: Any) -> Tensor:
    """Tell any `with_divisor` that is running what this mean was divided by, and return the mean."""
    if _noted.means is not None:
        _noted.means.append((mean, divisor))
    return mean


def with_divisor(function: Callable[[], tuple[Tensor, Any]]) -> tuple[Tensor, Any, Any]:
    """Call a function that returns a loss and one more value, and add the loss's divisor, or None."""
    outer, _noted.means = _noted.means, []
    try:
        loss, other = function()
        return loss, other, next((divisor for mean, divisor in _noted.means if mean is loss), None)
    finally:
        _noted.means = outer
