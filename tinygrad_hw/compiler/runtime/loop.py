"""`step.loop`: many calls, with the loop over them in native code."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.graph import Array, state
from ...core.internals import value_of
from ...core.ownership import users_line
from ...core.tensor import Tensor
from ...ops import asarray, concatenate, stack
from ..capture.objects import tensors_in
from ..errors import Overlap, TraceError
from .compiled import Compiled
from .program import Slots

if TYPE_CHECKING:
    from .function import Jit

RETURN_EVERY = 0.05  # Seconds. Python can act on Ctrl-C only between native calls.
_MAX_GROWTH = 16  # Of the steps in one native call, over those in the last.


def _is_data(value: Any) -> bool:
    return hasattr(type(value), "__array__") and np.ndim(value) > 0


def _rows(data: Any, rows: int | slice) -> Any:
    return getattr(data, "iloc", data)[rows]  # A DataFrame's own brackets pick columns.


class Feed:
    """The arguments of each step of a loop."""

    def __init__(self, arguments: Any, times: int | None, batch_size: int | None) -> None:
        self.arguments, self.times, self.batch_size = arguments, times, batch_size
        if times is not None and batch_size is not None:
            raise ValueError("loop takes `times` or `batch_size`, not both")
        for name, value in (("times", times), ("batch_size", batch_size)):
            if value is not None and not (isinstance(value, int | np.integer) and value > 0):
                raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
        if times is not None:
            self.steps = self.alike = times
            return
        lengths = [len(leaf) for leaf in tree.leaves(arguments) if _is_data(leaf)]
        if len(set(lengths)) != 1 or not lengths[0]:
            raise ValueError(
                f"loop needs `times`, or arrays that all have the same number of rows, not {lengths}"
            )
        self.alike, short = divmod(lengths[0], batch_size or 1)  # `alike` steps have the same shapes.
        self.steps = self.alike + bool(short)

    def __getitem__(self, step: int) -> Any:
        if self.times is not None:
            return self.arguments
        rows = slice(step * self.batch_size, (step + 1) * self.batch_size) if self.batch_size else step
        return tree.map_leaves(lambda leaf: _rows(leaf, rows) if _is_data(leaf) else leaf, self.arguments)


def run_loop(function: Jit[..., Any], feed: Feed) -> Any:
    """Run a step on each item of a feed: in native code where a run of them allows, or else one by one."""
    runs, done = [], 0  # The stacked results of each run of steps.
    previous = None
    while done < feed.steps:
        args, kwargs = feed[done]
        is_native = state.innermost is None and state.inspector is None and not function.verify
        if is_native and feed.alike - done > 1:
            with suppress(Overlap):  # Such a call runs eagerly.
                compiled, slots = function.find(args, kwargs)
                if _can_repeat(compiled, feed) and (compiled is previous or not compiled.starts_alone):
                    runs.append(_run_natively(compiled, slots, feed, done))
                    done = feed.alike
                    continue
                previous = compiled
                del slots
        if state.innermost is None and state.inspector is None and feed.times is None and not done:
            _refuse_changed_arguments(function, args, kwargs)
        runs.append(_combine([function(*args, **kwargs)], stack))
        done += 1
    return runs[0] if len(runs) == 1 else _combine(runs, _join)


def _refuse_changed_arguments(function: Jit[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Each step gets new containers for its rows, so what it stored in one would be lost."""
    with suppress(Overlap):
        if function.find(args, kwargs)[0].changes_arguments:
            raise TraceError(
                "it stores in an argument of a loop over rows", "Return the values.", users_line()
            )


def _can_repeat(compiled: Compiled, feed: Feed) -> bool:
    """Whether native code can go from one step to the next without Python."""
    if any(map(compiled.aliases.is_written, tree.select(feed.arguments, Tensor))):
        return False
    return compiled.repeats and (compiled.trains or compiled.differentiable is None)


def _run_natively(compiled: Compiled, first: Slots, feed: Feed, start: int) -> Any:
    program, count = compiled.program, feed.alike - start
    results = [np.empty((count, *output.node.shape), output.node.dtype) for output in compiled.outputs]
    arguments, strides = [], [result.nbytes // count for result in results]
    passed = first[1 + len(results) : 1 + program.moving]
    for whole, one in zip(compiled.argument_values(*feed.arguments), passed, strict=False):
        moves = feed.times is None and _is_data(whole)
        data: Array = value_of(whole) if isinstance(whole, Tensor) else whole
        first_row = start * (feed.batch_size or 1)
        arguments.append(np.ascontiguousarray(data[first_row:], one.dtype) if moves else one)
        strides.append(one.nbytes if moves else 0)
    control = program.control(strides)
    slots = (control, *results, *arguments, *first[1 + program.moving :])

    done, chunk = 0, 1
    try:
        while done < count:
            control[:2] = done, min(done + chunk, count)
            began = time.perf_counter()
            program.run(slots)
            done = int(control[1])
            seconds = time.perf_counter() - began + 1e-9
            growth = min(RETURN_EVERY / seconds, _MAX_GROWTH)
            chunk = max(int(chunk * growth), 1)
    finally:
        if done or control[0]:  # Also after an error, the steps that ran leave their gradients.
            stacked = compiled.finish(slots, *feed[start], stacked=True)
    return _stacked(stacked, count)


def _stacked(result: Any, count: int) -> Any:
    """Numbers that the function returns as constants are stacked as its tensors are."""
    if (items := tree.children(result, records=True)) is not None:
        return tree.rebuild(result, [_stacked(item, count) for _, item in items])
    is_constant = isinstance(result, int | float | np.number | np.ndarray)
    return asarray(np.broadcast_to(result, (count, *np.shape(result)))) if is_constant else result


def _join(parts: Sequence[Tensor]) -> Tensor:
    """A result with an entry for each row cannot be stacked with a short batch's, so the rows are joined."""
    if len({part.shape[1:] for part in parts}) > 1:
        parts = [part.flatten(0, 1) for part in parts]
    return concatenate(parts)


def _combine(results: Sequence[Any], join: Callable[[Any], Tensor]) -> Any:
    if isinstance(results[0], Tensor | int | float | np.number | np.ndarray):
        return join(results)
    if (items := tree.children(results[0], records=True)) is None:
        if any(result is not results[0] and tensors_in(result) for result in results):
            raise TypeError(f"loop cannot stack a {type(results[0]).__name__}; return its tensors instead")
        return results[0]
    rows = [[item for _, item in tree.children(result, records=True) or ()] for result in results]
    return tree.rebuild(results[0], [_combine([row[i] for row in rows], join) for i in range(len(items))])
