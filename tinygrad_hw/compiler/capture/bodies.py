"""Watching the function of a `scan`, `vmap` or `checkpoint` for effects, which would not be repeated."""

from __future__ import annotations

import gc
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ...core import tree
from ...core.graph import state, topological_order
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ...nn import Module
from ...transforms.subgraph import Subtrace
from .guards import NoGuards
from .interpreter import unobserved
from .objects import tensors_in
from .self_test import check_interpreter
from .watch import Watcher
from .writes import Write

_FOR_OUTPUT = ("logging", "pdb", "bdb", "ipykernel", "rich", "tqdm")
_WAYS_OUT = {
    "scan": "Put what changes from step to step in the carry, and return what you want to keep.",
    "vmap": "Return the value: vmap stacks it for all the cases.",
    "checkpoint": "Return the value, and store it outside the checkpoint.",
}


class BodyWatcher(Watcher):
    """Printing and logging are let through, since they help with debugging and change no result."""

    def __init__(self, transform: str) -> None:
        super().__init__(NoGuards())
        self.transform, self.way_out = transform, _WAYS_OUT[transform]

    def is_exempt(self, frame: FrameType, module: str) -> bool:
        is_forward = frame.f_back is not None and frame.f_back.f_code is Primitive.evaluate.__code__
        return is_forward or module.partition(".")[0] in _FOR_OUTPUT or super().is_exempt(frame, module)

    def follows_layer(self, code: CodeType, arguments: list[Any]) -> bool:
        """The engine's layers write only to tensors. But all that they hold is from outside, if they are."""
        if arguments and isinstance(layer := arguments[0], Module) and layer in self.reach:
            if code is Module.__call__.__code__:
                self.reach.add(vars(layer).get("forward"), f"{self.reach.path(layer)}.forward")
            else:
                self.reach.add(vars(layer), f"{self.reach.path(layer)}.__dict__")
                self.reach.read_whole(vars(layer))
            return False
        return super().follows_layer(code, arguments)

    def stop_for_effect(self, cause: str) -> None:
        self.look_away()  # In a notebook, `print` runs Python that keeps state.

    def is_harmless(self, write: Write, arguments: Any) -> bool:
        """A checkpoint's function runs once a call, as it should. Only what it computes must stay inside."""
        tensors = _added_tensors(write)
        if self.transform != "checkpoint":
            return write.by_library and write.only_grew and not tensors
        assert state.trace is not None
        captures = state.trace.captures
        ancestors = topological_order([x.node for x in tensors])
        given = {captures[x].node for x in tree.select(arguments, Tensor) if x in captures}
        return given.isdisjoint(ancestors) and not any(x.requires_grad for x in tensors)


def _added_tensors(write: Write) -> list[Tensor]:
    if type(write.before) is list and type(write.after) is list:
        old = set(map(id, write.before))
        return tensors_in([item for item in write.after if id(item) not in old])
    return tensors_in(write.after)


def call_body(
    transform: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call the function. If it has side effects, undo them and raise `TraceError`."""
    check_interpreter()
    watcher = BodyWatcher(transform)
    watcher.reach.add(function, getattr(function, "__name__", "self"))
    for value in (*args, *kwargs.values()):
        # A container of traced tensors is the function's own, such as a carry that it updates and returns.
        is_own = transform != "checkpoint" and tree.select(value, Tensor)
        for part in tree.leaves(value) if is_own else [value]:
            watcher.reach.add(part, "an argument")
    if isinstance(state.trace, Subtrace):
        state.trace.unobserved = unobserved
    was_collecting = gc.isenabled()
    gc.disable()  # The collector would run other people's callbacks, which are no part of the function.
    try:
        result = watcher.run(lambda: function(*args, **kwargs))
        for write in watcher.writes.changes():
            if not watcher.is_harmless(write, (args, kwargs)):
                raise watcher.refuse_write(write)
    except BaseException:
        if watcher.refusal is not None or transform != "checkpoint":
            watcher.writes.undo()
            watcher.writes.undo_modes()
        raise
    finally:
        if was_collecting:
            gc.enable()
        watcher.close()
    return result
