"""Watching the function of a `scan`, `vmap` or `checkpoint` for effects, which would not be repeated."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType
from typing import Any

from ...core import tree
from ...core.collector import collector_paused
from ...core.graph import state, topological_order
from ...core.internals import stored_array
from ...core.primitive import Primitive
from ...core.shapes import is_abstract
from ...core.tensor import Tensor
from ...core.user_hooks import hooks_of
from ...nn import Module, Parameter
from ...transforms.bodies import parts
from ...transforms.subgraph import Subtrace
from ..errors import Line
from .guards import NoGuards, same_items, snapshot
from .interpreter import Effect, Follower, Instruction, instructions, unobserved
from .objects import fixed_parts, tensors_in
from .owners import Owner, owner_of, owner_of_class
from .places import Attribute, Item
from .self_test import check_interpreter
from .watch import COMPUTES, Watcher
from .writes import Write

_FOR_OUTPUT = ("logging", "pdb", "bdb", "ipykernel", "rich", "tqdm")
_VALUES = frozenset({Tensor, Parameter, int, float, bool, str, type(None)})
_OPERATES = (Effect.IN_PLACE, Effect.OPERATOR)
_WAYS_OUT = {
    "scan": "Put what changes from step to step in the carry, and return what you want to keep.",
    "cond": "Return the value, write it to a tensor in place, or store it before the cond.",
    "while_loop": "Put what changes from step to step in the carry.",
    "vmap": "Return the value: vmap stacks it for all the cases.",
    "checkpoint": "Return the value, and store it outside the checkpoint.",
}


class BodyWatcher(Watcher):
    """Printing and logging are let through, since they help with debugging and change no result."""

    guards_reads = False

    def __init__(self, transform: str) -> None:
        super().__init__(NoGuards())
        self.transform, self.way_out = transform, _WAYS_OUT[transform]
        self._is_alone = state.trace is not None and state.trace.outer is None  # No other watcher looks on.
        self._foreign_call: tuple[str, Line] | None = None  # The first, and the user's line.

    def watch(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.reach.add(function, getattr(function, "__name__", "self"))
        for value in (*args, *kwargs.values()):
            # A container of traced tensors is the function's own, such as a carry that it updates.
            is_own = self.transform != "checkpoint" and tree.select(value, Tensor)
            for part in tree.leaves(value) if is_own else [value]:
                self.reach.add(part, "an argument")
        return self.run(lambda: function(*args, **kwargs))

    def enter(self, frame: FrameType) -> Follower | None:
        return None if _only_computes(frame.f_code) else super().enter(frame)

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        """Much of a body involves only tensors, numbers and the engine, and need not be watched."""
        if instruction.kind in _OPERATES and _VALUES.issuperset(map(type, operands)):
            return
        if instruction.kind is Effect.CALL and _VALUES.issuperset(map(type, operands[1:])):
            function = operands[0]
            if type(function) is BuiltinFunctionType and function.__module__ == "math":
                return
            if self._is_alone and _is_self_contained(function):
                return self.replace(function, functools.partial(_call_unobserved, function))
        super().step(instruction, operands)

    def is_exempt(self, frame: FrameType, module: str) -> bool:
        is_forward = frame.f_back is not None and frame.f_back.f_code is Primitive.evaluate.__code__
        return is_forward or module.partition(".")[0] in _FOR_OUTPUT or super().is_exempt(frame, module)

    def follows_layer(self, code: CodeType, arguments: list[Any]) -> bool:
        """The engine's layers write only to tensors. But what they hand on is from outside, if they are."""
        if not (arguments and isinstance(layer := arguments[0], Module) and layer in self.reach):
            return super().follows_layer(code, arguments)
        own, path = vars(layer), self.reach.path(layer)
        if code is Module.__call__.__code__:
            self.reach.add(own.get("forward"), f"{path}.forward")
            self.reach.add(hooks_of(layer), f"the hooks of {path}")
            self.reach.read_whole(hooks_of(layer))
            return False
        for name, value in own.items():
            if callable(value) or name == "_items" or code is Module._members.__code__:
                self.reach.add(value, f"{path}.{name}")
                self.reach.read_whole(value)
        return False

    def stop_for_effect(self, cause: str) -> None:
        self.pause()  # In a notebook, `print` runs Python that keeps state.

    def note_foreign_call(self, title: str) -> None:
        self._foreign_call = self._foreign_call or (title, self.users_line())

    def check(self, call: Callable[[BodyWatcher], Any], result: Any, arguments: Any) -> None:
        """Caches and foreign code are harmless if a second call changes nothing and computes the same."""
        changes = [x for x in self.writes.changes() if not (x.by_library and x.only_grew) or _stored(x)]
        for write in changes:
            if not isinstance(write.place, Attribute | Item) or not _are_constant(_stored(write)):
                raise self.refuse_write(write)
        is_in_doubt = changes or self._foreign_call
        if not is_in_doubt or self._is_settled(call, result, tree.select(arguments, Tensor)):
            return
        if changes or self._foreign_call is None:
            raise self.refuse_write(changes[0])
        title, line = self._foreign_call
        raise self.refuse(
            f"{title} gives another result each time", "Call it outside, and pass the results in.", line
        )

    def _is_settled(self, call: Callable[[BodyWatcher], Any], result: Any, inputs: list[Tensor]) -> bool:
        assert self.transform is not None
        first, watcher = _outline(result, inputs), BodyWatcher(self.transform)
        try:
            with Subtrace(self.transform):  # It takes what the function does to tensors, and is dropped.
                return same_items(first, _outline(call(watcher), inputs)) and not watcher.writes.changes()
        except Exception:
            return False
        finally:
            watcher.writes.undo()
            watcher.close()


class BranchWatcher(BodyWatcher):
    """Its function may never run, so it may not store even a constant, such as a flag."""

    def follows_layer(self, code: CodeType, arguments: list[Any]) -> bool:
        if code is Module.train.__code__ and arguments[0] in self.reach:
            for module in arguments[0].modules():
                self.writes.modes.setdefault(module, module.training)
        return super().follows_layer(code, arguments)

    def check(self, call: Callable[[BodyWatcher], Any], result: Any, arguments: Any) -> None:
        for write in self.writes.changes():
            if not (write.by_library and write.only_grew):
                raise self.refuse_write(write)
        for module, was_training in self.writes.modes.items():
            if module.training != was_training:
                cause = f"it leaves a {type(module).__name__} in another mode"
                raise self.refuse(cause, "Switch it back before the function returns.", self.reach.line)
        for cache, filled, line in self.calls.filled:
            if any(is_abstract(stored_array(x)) for x in tensors_in(filled)):
                cache.cache_clear()
                cause = f"it fills the cache of {self.reach.path(cache)} with a computed tensor"
                raise self.refuse(cause, f"Call that once before the {self.transform}.", line)
        super().check(call, result, arguments)


class CheckpointWatcher(BodyWatcher):
    """Its function runs once a call, as it should, so it may do anything but let the trace's values out."""

    def stop_for_change(self, path: str, verb: str = "changes") -> None:
        pass

    def stop_for_draw(self, source: str) -> None:
        pass

    def check(self, call: Callable[[BodyWatcher], Any], result: Any, arguments: Any) -> None:
        assert state.trace is not None
        changes = self.writes.changes()
        # The checkpoint itself carries out what is put in the lists and dicts that it was given.
        carried = set(map(id, parts(arguments))) if changes else set()
        for write in changes:
            is_carried = id(write.place.holder) in carried and isinstance(write.place.holder, list | dict)
            stored = [x for x in _stored(write) if not (is_carried and id(x) in carried)]
            # Under another trace, the values are only examples.
            has_true_values = state.trace.outer is None or _are_constant(stored)
            if not has_true_values or any(x.requires_grad for x in stored):
                raise self.refuse_write(write)


_WATCHERS = {"checkpoint": CheckpointWatcher, "cond": BranchWatcher, "while_loop": BranchWatcher}


@functools.lru_cache(maxsize=4096)
def _only_computes(code: CodeType) -> bool:
    """Whether it is a comprehension that does no more than arithmetic on its items."""
    kinds = {instruction.kind for instruction in instructions(code).values() if instruction}
    return code.co_varnames[:1] == (".0",) and kinds <= COMPUTES


def _is_self_contained(function: Any) -> bool:
    """Whether it is a function or a layer of the engine's that holds no code of the user's."""
    kind = type(function)
    if issubclass(kind, Module):
        own = vars(function)
        if hooks_of(function):
            return False
        if owner_of_class(kind) is not Owner.LAYERS or "_items" in own or any(map(callable, own.values())):
            return False
        function = kind.forward
    owner = owner_of(function.__globals__) if type(function) is FunctionType else None
    if owner is Owner.LAYERS:
        return not function.__closure__
    return owner is Owner.ENGINE and not fixed_parts(function)


def _call_unobserved(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return unobserved(functools.partial(function, *args, **kwargs))


def _stored(write: Write) -> list[Tensor]:
    """The tensors from the trace that a write has put in its place."""
    trace, added = state.trace, write.after
    assert trace is not None
    if type(write.before) is list and type(added) is list:
        old = set(map(id, write.before))
        added = [item for item in added if id(item) not in old]
    return [x for x in tensors_in(added) if trace.owns(x) and x not in trace.captures]


def _are_constant(tensors: list[Tensor]) -> bool:
    """Whether neither an argument nor a tensor from outside has gone into them."""
    trace = state.trace
    assert isinstance(trace, Subtrace)
    inputs = trace.varying | {capture.node for capture in trace.captures.values()}
    ancestors = topological_order([x.node for x in tensors])
    return inputs.isdisjoint(ancestors) and not any(x.requires_grad for x in tensors)


def _outline(result: Any, inputs: list[Tensor]) -> list[Any]:
    """The result's numbers, and the ops that lead from the inputs to it, with their other operands."""
    assert state.trace is not None
    outline = [snapshot(x) for x in tree.leaves(result) if not isinstance(x, Tensor)]
    roots = [x.node for x in tree.select(result, Tensor)]
    varying = {x.node for x in inputs}
    varying |= {state.trace.captures[x].node for x in inputs if x in state.trace.captures}
    # State that the function moves on, such as the random state, rightly differs in a second call.
    varying |= {capture.node for capture in state.trace.captures.values() if capture.is_written}
    for node in topological_order(roots):
        if node.primitive and not varying.isdisjoint(node.inputs):
            varying.add(node)
            if not node.primitive.identity:
                others = [snapshot(x.value) for x in node.inputs if x not in varying]
                outline.append((node.primitive.name, node.shape, *others))
    return outline + [snapshot(node.value) for node in roots if node not in varying]


def call_body(
    transform: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call the function. If it has side effects, undo them and raise `TraceError`."""
    check_interpreter()
    watcher = _WATCHERS.get(transform, BodyWatcher)(transform)
    if isinstance(state.trace, Subtrace):
        state.trace.unobserved = unobserved
    # The function may update its carry, so a second call needs the containers as they are now.
    arguments = args if transform == "checkpoint" else tree.copied(args)
    try:
        with collector_paused():  # It would run other people's callbacks, which are no part of the function.
            result = watcher.watch(function, args, kwargs)
            watcher.check(lambda other: other.watch(function, arguments, kwargs), result, (arguments, kwargs))
    except BaseException:
        if watcher.refusal is not None or transform != "checkpoint":
            watcher.writes.undo()
            watcher.writes.undo_modes()
        raise
    finally:
        watcher.close()
    return result
