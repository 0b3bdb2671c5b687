"""Calling a step several times under a stopwatch."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..core.graph import state, switched
from ..nn.dry_run import refuse_class
from .report import Profile

WARM_UP = 2  # Calls. The second may find gradients that the first has left, and so compile again.
FEWEST_CALLS, MOST_CALLS = 3, 100
SECONDS = 0.5  # Between those, it stops after so long.


def profile(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Measure where the time of `step(*args, **kwargs)` goes, by module and op, forward and backward.

    The step is called 5 to 102 times, and the first two calls are not timed. Afterwards, even if it has
    raised, tensors, gradients, modules, optimisers, schedules and the random state are as they were. Other
    effects remain, such as what it has printed or taken from an iterator.

    Args:
        step: A function, a method or a module. It may be jitted, or call jitted functions.
        *args: Its arguments.
        **kwargs: Its keyword arguments.

    Returns:
        The means for one call. Print it, or read its `rows`.

    Examples:
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
        >>> report = tg.profile(model, tg.ones(16, 4))
        >>> sorted((row.path, row.op, row.operations) for row in report.rows if row.module is not None)
        [('Sequential.0', 'linear', 1024), ('Sequential.1', 'relu', 0)]
    """
    from .eager import Stopwatch  # LLVM is slow to import.
    from .sites import Sites
    from .undo import undone

    refuse_class(step)
    if not callable(step):
        raise TypeError(
            f"tg.profile takes a function or a module, not {type(step).__name__}. "
            "Write tg.profile(step, x), not tg.profile(step(x))."
        )
    if state.trace is not None:
        raise RuntimeError("tg.profile cannot time a step that is being traced; call it from plain Python")
    with undone((step, args, kwargs)) as modules, switched("is_alone", True):
        stopwatch = Stopwatch(Sites(modules))
        for _ in range(WARM_UP):
            stopwatch.call(step, args, kwargs)
        stopwatch.reset()
        end = time.perf_counter() + SECONDS
        while stopwatch.calls < (MOST_CALLS if time.perf_counter() < end else FEWEST_CALLS):
            stopwatch.call(step, args, kwargs)
        return stopwatch.read()
