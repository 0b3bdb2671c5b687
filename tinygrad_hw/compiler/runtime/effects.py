"""Programs whose steps call back into Python, or draw random numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

from ...core.effects import is_callback
from ...core.graph import Array, Node
from ...core.internals import (
    store_grad,
    stored_array,
    stored_grad,
    value_of,
)
from ...core.live import assign
from ...core.tensor import Tensor
from ...ops.rng import random
from ..errors import TraceError
from .program import Program, Slots


class CallbackProgram(Program):
    """A program with callbacks. It stops if one writes to what the step has yet to read or overwrite."""

    watched: Mapping[Node | None, list[tuple[Tensor, str]]] = {}  # With their paths, as in `read_later`.
    arguments: Sequence[tuple[Tensor, str]] = ()  # Those of the present call that are watched too.
    arrays: Sequence[tuple[Array, str]] = ()  # The same for its ndarrays.
    with_new_grads: Sequence[tuple[Tensor, str]] = ()  # Tensors whose `.grad` the step sets.
    arguments_with_new_grads: Sequence[tuple[Tensor, str]] = ()
    find_changed: Callable[[], str | None]  # Names a changed Python value that the step reads later.

    def _call(self, number: int, slots: Slots) -> None:
        node = self._exits[number - 1].node
        if not (self.watched and is_callback(node)):
            return super()._call(number, slots)
        watched = [*self.watched.get(node, self.watched[None]), *self.arguments]
        before = [value_of(tensor) for tensor, _ in watched]
        contents = [array.tobytes() for array, _ in self.arrays]
        with _grads_withheld([*self.with_new_grads, *self.arguments_with_new_grads], node):
            super()._call(number, slots)
        written = (path for (x, path), old in zip(self.arrays, contents, strict=True) if x.tobytes() != old)
        if changed := self.find_changed() or next(written, None):
            cause = f"its callback changes {changed}, which the step may read afterwards"
            raise TraceError(cause, "Make that change between calls, or put the callback last.", node.source)
        for (tensor, path), array in zip(watched, before, strict=True):
            if value_of(tensor) is not array:
                if isinstance(tensor, random.Counter):
                    cause = "its callback seeds or draws from a generator that the step draws from too"
                    way_out = "Do that between calls, or give the callback a tg.Generator of its own."
                    raise TraceError(cause, way_out, node.source)
                cause = f"its callback writes to {path}, which the step also writes to, or reads afterwards"
                raise TraceError(cause, "Make that write in the step, or between calls.", node.source)


@contextmanager
def _grads_withheld(tensors: Sequence[tuple[Tensor, str]], callback: Node) -> Iterator[None]:
    """Refuse a block that reads or sets the `.grad` of one of these, which is still an earlier call's."""

    def refuse(path: str) -> NoReturn:
        cause = f"its callback uses {path}.grad, which the step has not set yet"
        raise TraceError(
            cause, "Pass the gradient to tg.callback, or change it in the step.", callback.source
        )

    grads = [stored_grad(tensor) for tensor, _ in tensors]
    traps = [partial(refuse, path) for _, path in tensors]
    for (tensor, _), trap in zip(tensors, traps, strict=True):
        store_grad(tensor, trap)
    try:
        yield
        for (tensor, path), trap in zip(tensors, traps, strict=True):
            if stored_grad(tensor) is not trap:
                refuse(path)
    finally:
        for (tensor, _), grad in zip(tensors, grads, strict=True):
            store_grad(tensor, grad)


class RandomProgram(CallbackProgram):
    """A program that draws random numbers. Other threads wait for it, or they would draw the same ones."""

    counters: dict[Tensor, Array]  # Its own copy of each generator's.
    calls_users: bool

    def run(self, slots: Slots) -> None:
        with random.lock:
            for counter, own in self.counters.items():
                own[...] = stored_array(counter)
                if self.calls_users:  # A user's op may draw too, and gets a stream apart from the step's.
                    assign(counter, random.start_of(~own.item()))
            try:
                super().run(slots)
            finally:
                for counter, own in self.counters.items():
                    assign(counter, own.copy())
