"""Connecting tensors that outlive a call to the memory that a compiled step reads and overwrites."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

import numpy as np

from ...core.effects import is_callback
from ...core.graph import Array, Node, enable_grad, no_grad, topological_order, untraced
from ...core.internals import (
    expect_overwrite,
    forget_history,
    leaf,
    owns_array,
    store_array,
    store_grad,
    stored_array,
    stored_grad,
    stored_link,
    stored_node,
    value_of,
)
from ...core.live import assign
from ...core.primitive import Primitive
from ...core.replay import replay
from ...core.tensor import Tensor, wrap
from ...core.user_hooks import hooks_of, registry
from ...core.views import bases
from ...core.writes import can_write, set_requires_grad
from ...ops.contractions.products import matmul_p
from ...ops.movement.shape import reshape_p, transpose_p
from ...ops.rng import random
from ..errors import Overlap, TraceError
from .alignment import aligned_empty, is_aligned_owner
from .program import Program, Slots


class Adopter:
    """Checks a tensor's array when it is a new one, and remembers it so that later calls need not.

    It reads the tensor's own fields. A view that caught up now could share an array about to be overwritten.
    """

    def __init__(
        self, tensor: Tensor, written: bool, remember: Callable[[Callable[[], object]], None]
    ) -> None:
        self.tensor, self.written, self.remember = tensor, written, remember
        self.expected = self._kind()
        remember(lambda: None)

    def _kind(self) -> tuple[object, ...]:
        array, node = stored_array(self.tensor), stored_node(self.tensor)
        return array.shape, array.dtype, node is not None and node.is_result

    def _is_usable(self, array: Array) -> bool:
        if self.written and not (is_aligned_owner(array) and array.flags.writeable):
            return False
        return array.flags.c_contiguous

    def __call__(self) -> bool:
        """Whether the tensor still suits the step. One that is overwritten gets an array of its own."""
        tensor = self.tensor
        if self._kind() != self.expected:
            return False
        if self.written:
            expect_overwrite(tensor)
        if not self._is_usable(stored_array(tensor)) or (self.written and not owns_array(tensor)):
            shared = stored_array(tensor)
            own = aligned_empty(shared.shape, shared.dtype)
            own[...] = shared
            store_array(tensor, own)
        self.remember(weakref.ref(stored_array(tensor)))
        return True


class Unhooked:
    """Checks that some modules and tensors have no hooks. One test of the `edition` usually spares that."""

    __slots__ = ("_holders", "edition")

    def __init__(self, holders: list[object]) -> None:
        self._holders, self.edition = holders, -1

    def __call__(self) -> bool:
        edition = registry.edition
        if any(map(hooks_of, self._holders)):
            return False
        self.edition = edition
        return True


def are_distinct(changing: list[object], others: list[object]) -> bool:
    """Whether each object that a step changes is there only once, among these and the `others`."""
    ids = set(map(id, changing))
    return len(ids) == len(changing) and ids.isdisjoint(map(id, others))


class Aliases:
    """A step takes its arguments for tensors of their own, which holds unless a write links them."""

    def __init__(self, found: list[Tensor], written: list[Tensor]) -> None:
        self.read = {id(base) for tensor in found for base in (tensor, *bases(tensor, live=True))}
        self.written = set(map(id, written))

    def is_written(self, tensor: Tensor) -> bool:
        """Whether the step changes this tensor, by itself or through its base."""
        return any(id(base) in self.written for base in (tensor, *bases(tensor, live=True)))

    def check(self, written: list[Tensor], others: list[Tensor], replaced: list[Tensor]) -> None:
        """Raise `Overlap` unless the arguments that the step writes to, and the others, are apart."""
        # The write is not to reach their bases.
        if any(stored_link(tensor) is not None for tensor in replaced):
            raise Overlap
        if any(map(self.is_written, others)):
            raise Overlap
        if written:
            used = self.read | {id(base) for x in others for base in (x, *bases(x, live=True))}
            for tensor in written:
                reached = set(map(id, (tensor, *bases(tensor))))
                if not (used.isdisjoint(reached) and can_write(tensor)):
                    raise Overlap
                used |= reached


def overwrite(handle: Tensor, array: object) -> None:
    """Give an argument or a `.grad` the value that the step wrote to it."""
    with no_grad():
        handle.copy_(array)


def make_leaf(tensor: Tensor, requires_grad: bool) -> None:
    """Repeat a step's `requires_grad_()`, or a write that left the tensor with no history."""
    forget_history(tensor)
    set_requires_grad(tensor, requires_grad)


class CallingProgram(Program):
    """A program with callbacks. It stops if one writes to what the step has yet to read or overwrite."""

    watched: Mapping[Node | None, list[tuple[Tensor, str]]] = {}  # With their paths, as in `read_later`.
    arguments: Sequence[tuple[Tensor, str]] = ()  # Those of the present call that are watched too.
    arrays: Sequence[tuple[Array, str]] = ()  # The same for its ndarrays.
    graded: Sequence[tuple[Tensor, str]] = ()  # Tensors whose `.grad` the step sets.
    graded_arguments: Sequence[tuple[Tensor, str]] = ()
    find_changed: Callable[[], str | None]  # Names a changed Python value that the step reads later.

    def _call(self, number: int, slots: Slots) -> None:
        node = self._exits[number - 1].node
        if not (self.watched and is_callback(node)):
            return super()._call(number, slots)
        watched = [*self.watched.get(node, self.watched[None]), *self.arguments]
        before = [value_of(tensor) for tensor, _ in watched]
        contents = [array.tobytes() for array, _ in self.arrays]
        with _grads_withheld([*self.graded, *self.graded_arguments], node):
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


class DrawingProgram(CallingProgram):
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


def _refuse_backward(g: object, out: object, x: object) -> NoReturn:
    raise RuntimeError(
        "backward cannot go through a .grad that a compiled step made with create_graph=True, since its "
        "graph ended with the step. Use it inside the step, return tg.gradients(...), or take its .detach()."
    )


_ended_graph = Primitive(lambda x: x, _refuse_backward, name="ended_graph", scalar=lambda x: x)
_ended_graph.builtin = True


class Gradient:
    """A `.grad` that waits in a step's own memory. `Tensor.grad` calls it to fetch a copy.

    A gradient that is an outer product is not stored at all, only its factors: `parts`.
    """

    def __init__(self, node: Node, deferred: bool) -> None:
        self.node = node
        self.parts = (deferred and _small_factors(node)) or [node]
        self.arrays = [aligned_empty(part.shape, part.dtype) for part in self.parts]

    def __call__(self) -> Tensor:
        given = {part: wrap(array.copy()) for part, array in zip(self.parts, self.arrays, strict=True)}
        with untraced(), no_grad(), np.errstate(all="ignore"):
            value = value_of(replay([self.node], given)[0])
        if not self.node.requires_grad:
            return wrap(value)
        with untraced(), enable_grad():
            return _ended_graph(leaf(value, requires_grad=True))

    def load(self, tensor: Tensor) -> None:
        """Put in a gradient that came from elsewhere, for the step to read."""
        assert tensor.grad is not None
        self.arrays[0][...] = value_of(tensor.grad)


def _small_factors(gradient: Node) -> list[Node] | None:
    """Nodes far smaller than a gradient, from which a few cheap ops give it."""

    def is_small(node: Node) -> bool:
        return node.size * 8 <= gradient.size

    def is_cheap(node: Node) -> bool:
        if node.primitive is None or not node.primitive.builtin:
            return False
        is_outer = node.primitive is matmul_p and node.inputs[0].shape[-1] == 1
        return is_outer or node.primitive.elementwise or node.primitive in (transpose_p, reshape_p)

    order = topological_order(
        [gradient], lambda node: node.inputs if is_cheap(node) and not is_small(node) else ()
    )
    if gradient.size < 512 or len(order) > 16 or not all(is_small(node) or is_cheap(node) for node in order):
        return None
    return [node for node in order if is_small(node)]
