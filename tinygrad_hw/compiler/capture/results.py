"""Describing what a step returns and stores, so that each compiled call can build the same again."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import logits, tree
from ...core.closures import held_by
from ...core.graph import Node, untraced
from ...core.internals import (
    frozen,
    leaf,
    store_grad,
    store_link,
    stored_grad,
    stored_link,
    value_of,
    view_again,
)
from ...core.live import Number
from ...core.strides import Strides
from ...core.tensor import Tensor, wrap
from ...core.user_hooks import NodeHooks, hooks_of, registered_in
from ...core.views import Path, Snapshot, View, base_of, link_element, link_snapshot, steps, version_of
from ..errors import Line, TraceError
from .batches import parts_of, with_parts
from .objects import IMMUTABLE, is_constant, is_plain_object

if TYPE_CHECKING:
    from .step_trace import StepTrace


@dataclass(eq=False)
class Output:
    """Stands for a tensor or a float."""

    node: Node
    kind: str  # "tensor"; "number"; "array"; or "marked".
    tracked: bool
    is_stored: bool


@dataclass
class Assembled:
    """Stands for what a function makes of several parts after each call."""

    function: Callable[..., Any]
    parts: tuple[Any, ...]


@dataclass
class Outside:
    """Stands for an object that the function did not make."""

    value: Any


@dataclass
class Passed:
    """Stands for an argument itself."""

    path: str


@dataclass
class Earlier:
    """Stands for the `.grad` that a tensor has before the call."""

    owner: Passed | Outside


@dataclass(eq=False)
class Once:
    """Stands for one object, however many places it is stored in."""

    value: Any


class Describer:
    """Gives a value's structure, with the classes above in it. Use it while the trace is active."""

    def __init__(self, trace: StepTrace) -> None:
        self.outputs: list[Output] = []
        self.by_tensor: dict[Tensor, Output] = {}  # The stored ones.
        self.new_leaves: list[Line] = []  # Where some that require a gradient are stored.
        self.needs_python = False  # Whether a native loop could not stack the result, or repeat a store.
        self._trace, self._watcher = trace, trace.watcher
        self._stored: dict[int, tuple[Any, Once]] = {}  # By id, with the object to keep the id its own.
        self._views: dict[Tensor, dict[Tensor, View]] = {}  # Stored as copies so far, by their new base.
        self._line: Line = None
        self._is_stored = False

    def returned(self, value: Any, line: Line) -> Any:
        self._line, self._is_stored = line, False
        return self._describe(value)

    def stored(self, value: Any, line: Line) -> Any:
        """Unlike a result, a stored argument or tensor from outside is no copy."""
        self._line, self._is_stored = line, True
        described = self._describe(value)
        self._link_views()
        return described

    def _describe(self, value: Any) -> Any:
        if not self._is_stored or issubclass(type(value), IMMUTABLE):
            return self._new(value)
        if id(value) not in self._stored:
            self._stored[id(value)] = value, Once(self._existing(value) or self._new(value))
        return self._stored[id(value)][1]

    def _existing(self, value: Any) -> Passed | Outside | Earlier | Assembled | None:
        arguments = self._watcher.arguments
        paths = (x.path for x in arguments.arrays if x.stand_in is value)
        if path := arguments.copies.get(id(value)) or next(paths, None):
            self.needs_python = True
            return Passed(path)
        if value in self._watcher.reach or id(value) in self._outside_bases:
            return Outside(value)
        if not isinstance(value, Tensor) or self._watcher.apparent_types.is_array_or_float(value):
            return None
        if id(value) in self._grad_owners:
            return Assembled(getattr, (self._owner(self._grad_owners[id(value)]), "grad"))
        if id(value) in self._earlier_owners:
            self.needs_python = True
            return Earlier(self._owner(self._earlier_owners[id(value)]))
        link = stored_link(frozen(value))
        if not isinstance(link, View) or link.base in self._trace.arrays:
            return None
        base = self._existing(link.base)
        return base and self._view(base, link)

    def _owner(self, tensor: Tensor) -> Passed | Outside:
        described = self._existing(tensor)
        return described if isinstance(described, Passed) else Outside(tensor)

    @cached_property
    def _outside_bases(self) -> set[int]:
        links = [stored_link(capture.before) for capture in self._trace.captures.values()]
        return {id(link.base) for link in links if isinstance(link, View)}

    @cached_property
    def _grad_owners(self) -> dict[int, Tensor]:
        """The tensors from outside, by the id of the `.grad` that the step leaves each with."""
        return {id(stored_grad(capture.shadow)): x for x, capture in self._trace.captures.items()}

    @cached_property
    def _earlier_owners(self) -> dict[int, Tensor]:
        """The same, by the id of the `.grad` that the step found each with."""
        return {id(capture.grad_before): x for x, capture in self._trace.captures.items()}

    def link_snapshots(self) -> None:
        """Once all stores are described: a write to a stored `.detach()` must reach a base that lasts."""
        for value, output in list(self.by_tensor.items()):
            if output.kind != "tensor":
                continue
            once, link = self._stored[id(value)][1], stored_link(frozen(value))
            if isinstance(link, View) and (value.requires_grad or id(link.base) in self._stored):
                continue
            once.value = self._linked(value, once.value) or once.value

    def _linked(self, value: Tensor, copy: Any = None) -> Assembled | None:
        """A tensor as a view or a snapshot of one that lasts, perhaps by way of others."""
        if (found := base_of(frozen(value))) is None:
            return None
        base, link = found
        is_outdated = link.version() is not version_of(base)
        if base in self._trace.arrays or (is_outdated and (copy is None or isinstance(link, View))):
            return None
        described = self._describe(base) if id(base) in self._stored else self._existing(base)
        if not (described := described or self._linked(base)):
            return None
        if isinstance(link, View):
            return self._view(described, link)
        if is_outdated:
            return Assembled(_outdated_snapshot, (copy, described, Outside(link.strides)))
        self._refuse_moving(link)
        bare = link._replace(base=lambda: None, beyond=None)
        return Assembled(_snapshot_again, (copy, described, Outside(bare)))

    def _link_views(self) -> None:
        """Stored tensors that share elements of a new one become its views again, so a write reaches all."""
        for base, views in list(self._views.items()):
            if base in self.by_tensor or self._overlap(list(views.values())):
                for view, link in self._views.pop(base).items():
                    self._stored[id(view)][1].value = self._view(self._describe(base), link)

    def _overlap(self, links: list[View]) -> bool:
        """Whether two of these views of one base may have an element in common."""
        if len(links) < 2 or any(map(self._moves, links)):
            return len(links) > 1
        shape = links[0].base_shape
        with untraced():
            places = wrap(np.arange(math.prod(shape)).reshape(shape))
            parts = [np.unique(value_of(view_again(places, x.path, x.strides, False))) for x in links]
        return bool((np.bincount(np.concatenate(parts)) > 1).any())

    def _moves(self, link: View | Snapshot) -> bool:
        return any(self._trace.is_temporary(x) for step in steps(link.path) for x in held_by(step.take))

    def _refuse_moving(self, link: View | Snapshot) -> None:
        if self._moves(link):
            cause = "it stores a view whose place is known only when the step runs"
            raise TraceError(cause, "Store its .clone().", self._line)

    def _view(self, base: Any, link: View) -> Assembled:
        self._refuse_moving(link)
        return Assembled(view_again, (base, Outside(link.path), Outside(link.strides), link.recorded))

    def _new(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._tensor(value)
        if value in self._watcher.reach:
            return Outside(value)
        if isinstance(value, list | dict):
            self._refuse_later_writes(value)
        is_passed = id(value) in self._watcher.arguments.copies
        if (items := parts_of(value) if is_passed else tree.children(value, records=True)) is not None:
            self._watcher.read_new(value, "__dict__")
            return with_parts(value, [self._describe(item) for _, item in items])
        if isinstance(value, np.ndarray) or is_constant(value):
            return value
        if self._watcher.stores.can_build(value) and is_plain_object(value):
            self.needs_python |= not self._is_stored
            return Assembled(with_parts, (Outside(value), [self._describe(x) for x in vars(value).values()]))
        raise TraceError(
            f"it returns a new {type(value).__name__}, which a compiled step cannot build",
            "Return tensors and numbers, in tuples, lists, dicts or dataclasses.",
            self._line,
        )

    def _refuse_later_writes(self, container: Any) -> None:
        """Each call builds it anew, while a function that runs later would still fill the trace's own."""

        def holds(function: Any) -> bool:
            return any(x is container for x in held_by(function))

        if any(holds(x.function) for x in self._trace.callbacks()):
            cause = "it returns or stores a new list or dict that a callback holds"
            raise TraceError(cause, "Make that outside the step.", self._line)
        for hooks in self._waiting_hooks:
            if any(holds(hook.function) for hook in hooks_of(hooks)):
                hooks.obstacle = "holds a list or dict from inside a compiled call which has ended"

    @cached_property
    def _waiting_hooks(self) -> list[NodeHooks]:
        return [x for x in registered_in.get(self._trace, ()) if not x.has_run]

    def _tensor(self, value: Tensor) -> Any:
        trace = self._trace
        node = value.node
        is_new = value not in trace.captures
        is_new_leaf = is_new and value.requires_grad and node.owner is not None and value.is_leaf
        if isinstance(value, Number):
            kind = "number"
        elif value in trace.results_as_arrays and not is_new_leaf:
            kind = "marked" if value.requires_grad else "array"
        else:
            kind = (
                "array"
                if self._is_stored and self._watcher.apparent_types.is_array_or_float(value)
                else "tensor"
            )
        is_tracked = kind == "tensor" and value.requires_grad and not is_new_leaf
        output = Output(node, kind, is_tracked, self._is_stored)
        self.outputs.append(output)
        if self._is_stored:
            self.by_tensor[value] = output
            if is_new_leaf:
                self.new_leaves.append(self._line)
        if kind != "tensor":
            return output
        link = stored_link(frozen(value))
        if self._is_stored and isinstance(link, View) and link.base not in trace.arrays:
            self._views.setdefault(link.base, {})[value] = link
        described: Any = output
        if is_new_leaf or (self._is_stored and is_new and type(value) is not Tensor):
            self.needs_python |= not self._is_stored
            described = Assembled(_new_leaf, (output, Outside(type(value)), is_new_leaf))
        elif (known := logits.recall(value)) is not None:
            source = self._describe(known.compute().copy())
            described = Assembled(logits.with_logits, (output, source, known.binary))
        if is_new and isinstance(gradient := stored_grad(frozen(value)), Tensor):
            was_stored = self._is_stored
            self._is_stored |= is_new_leaf  # The step may store this very handle too.
            described = Assembled(_with_grad, (described, self._describe(gradient)))
            self._is_stored = was_stored
        return described


def _new_leaf(value: Tensor, kind: type[Tensor], requires_grad: bool) -> Tensor:
    return leaf(value_of(value), requires_grad, kind=kind)


def _snapshot_again(value: Tensor | None, base: Tensor, link: Snapshot) -> Tensor:
    def part(path: Path | None) -> Tensor:
        return base if path is None else view_again(base, path, link.strides, link.recorded)

    if value is None:
        value = wrap(value_of(part(link.path)))
    if link.is_element and link.path and link.path.put:
        return link_element(part(link.path.before), value, link.path.take, link.path.put)
    return link_snapshot(part(link.path), value)


def _outdated_snapshot(value: Tensor, base: Tensor, strides: Strides) -> Tensor:
    """Its base has changed since it was taken, so a write to it raises."""
    store_link(value, Snapshot(weakref.ref(base), lambda: None, None, strides))
    return value


def _with_grad(value: Tensor, gradient: Tensor) -> Tensor:
    store_grad(value, gradient)
    return value
