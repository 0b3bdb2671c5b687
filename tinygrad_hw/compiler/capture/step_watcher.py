"""Watching a step that `jit` compiles. All that it reads is guarded, and all that it changes is repeated."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

from ...core import tree
from ...core.dtypes import is_signed
from ...core.graph import untraced
from ...core.internals import concrete_value
from ...core.live import Number
from ...core.tensor import Tensor
from ...core.user_hooks import hooks_of
from ...nn import Module
from ..errors import Line, TraceError
from .apparent_types import ApparentTypes
from .arguments import Argument, Arguments
from .array_likes import ArrayLikes
from .guards import Guards
from .interpreter import Effect, Instruction, unobserved
from .natives import is_native, unbound
from .objects import tensors_in
from .owners import Owner, callers, is_engines
from .self_test import check_interpreter
from .stores import Store, Stores
from .watch import ONCE, Watcher

_OUTSIDE = "Do that outside the step: return the values from it, or pass them in as arguments."
_NO_VALUES = "but its tensors have no values while it is traced"
_DEBUG = "Debug it without tg.jit, or stop on real values with tg.callback(lambda x: breakpoint(), x)."
_REPORT = "To report values from a step, use tg.callback."
PASSED = "a list, dict or dataclass that was passed to it"
# A call in code that is no one's, and so is watched.
_CALL = eval("lambda function, args, kwargs: function(*args, **kwargs)", {})


class StepWatcher(Watcher):
    """The watcher of a compiled step, which collects its guards and its stores."""

    way_out = f"{_OUTSIDE} State can live in a tensor that is updated in place, as with `+=` or `.copy_()`."

    def __init__(
        self,
        arguments: Arguments,
        add_argument: Callable[[Argument], Tensor],
        earlier: StepWatcher | None,
        known: Sequence[Store],
    ) -> None:
        """`earlier` watched the same call, and found it unsettled. Others have found the `known` stores."""
        check_interpreter()
        super().__init__(Guards())
        self.reach.add(Tensor, "Tensor")
        self.modes: dict[Module, bool] = {}  # The modules that the step put in a mode, and which.
        self.is_settled = True  # If not, the step has filled a cache, and must be traced once more.
        self.apparent_types = ApparentTypes(self)
        self.listeners: list[Callable[[Instruction, list[Any]], None]] = []  # For the user's instructions.
        self.identity_listeners: list[Callable[[list[Any]], None]] = []
        self.array_likes = ArrayLikes(self, arguments, add_argument)
        self.sees_all = bool(arguments.array_likes)
        self.arguments, self._earlier = arguments, earlier
        if earlier:
            self.calls.bypassed = earlier.calls.evicting
        self.stores = Stores(self, known, add_argument)
        self.reach.stores = self.stores if known else None
        self.given: dict[Argument, Tensor] = {}  # What the step gets for each argument.
        self._restores: list[Callable[[], object]] = []

    def add_call(self, function: Callable[..., Any], definition: Line, given: dict[Argument, Tensor]) -> None:
        """Learn what the step starts from. `given` has what it gets for each argument."""
        arguments = self.arguments
        self.reach.line = definition
        self.reach.add(function, getattr(function, "__name__", "self"))
        for path, value in arguments.others:
            self.reach.add(value, path)
            self.reach.read_whole(value)
        self.writes.passed = {
            key: f"{PASSED}: {path}" for key, path in arguments.copies.items() if "[" in path
        }
        for argument, tensor in given.items():
            self.add_given(argument, tensor)

    def add_given(self, argument: Argument, tensor: Tensor) -> None:
        self.given[argument] = tensor
        if not isinstance(argument.value, Tensor):
            self.array_likes.stand_ins[id(tensor)] = tensor, argument.path
            self.apparent_types.add(argument.stand_in, argument.value)

    def start(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make the call, which no watched instruction does."""
        if self.array_likes.sources and is_engines(function):
            args, kwargs = unobserved(self.array_likes.for_engine, (args, kwargs))
        elif is_native(unbound(function, [], {})[0]):
            return _CALL(function, args, kwargs)
        return function(*args, **kwargs)

    def refuse_unsettled(self) -> TraceError:
        """The step gave another graph once it had made its changes, so they were more than a cache."""
        assert self._earlier is not None
        changes = self._earlier.writes.changes()
        self.undo()
        if changes:
            return self.refuse_write(changes[0])
        return self.refuse("its constants differ each time it is traced", _OUTSIDE, self.reach.line)

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        array_likes = self.array_likes
        if (array_likes.sources or array_likes.stand_ins) and array_likes.step(instruction, operands):
            return
        if instruction.kind is Effect.ITEM and issubclass(type(operands[0]), Tensor):
            for key in tree.leaves(operands[1]):
                if type(key) is Number and is_signed(key.dtype):  # An int gives a view, and a tensor a copy.
                    operator.index(key)
        super().step(instruction, operands)
        if self.owner not in (Owner.LAYERS, Owner.TRUSTED):
            self.apparent_types.step(instruction, operands)
            for listen in self.listeners:
                listen(instruction, operands)

    def identify(self, operands: list[Any]) -> None:
        for listen in self.identity_listeners:
            listen(operands)

    def read_new(self, value: Any, name: str) -> None:
        for path, found in self.arguments.read_beside(value, name):
            self.reach.add(found, path)
            self.reach.read_whole(found)

    def read_hooks(self, tensor: Tensor) -> None:
        """The backward pass calls those of a leaf, and no instruction shows where it found them."""
        reach, hooks = self.reach, hooks_of(tensor)
        if argument := next((x for x in self.arguments.arrays if x.stand_in is tensor), None):
            argument.hooks = hooks
        elif hooks:
            reach.guards.value(f"{reach.guards.name(tensor)}._registered_hooks", hooks, "a tensor's hooks")
        else:
            reach.unhooked[id(tensor)] = tensor
        reach.add(hooks, "a tensor's hooks")
        reach.read_whole(hooks)

    def follows_layer(self, code: CodeType, arguments: list[Any]) -> bool:
        return self.sees_all or super().follows_layer(code, arguments)

    def is_exempt(self, frame: FrameType, module: str) -> bool:
        if module == "pdb":
            self.frame = frame
            self.stop(f"it starts a debugger, {_NO_VALUES}", _DEBUG)
        return super().is_exempt(frame, module)

    def on_debugger(self) -> None:
        self.refuse(f"a debugger took over, {_NO_VALUES}", _DEBUG, self.reach.line)

    def show(self, tensor: Tensor) -> None:
        try:
            concrete_value(tensor, "str() of a tensor")
        except (TypeError, TraceError):
            self.stop("it takes str() of a tensor", f"{_OUTSIDE} {_REPORT}")

    def stop_for_effect(self, cause: str) -> None:
        if any(str(frame.f_globals.get("__name__")).startswith("logging") for frame in callers(self.frame)):
            cause = "it writes to a log"
        if cause == "it calls breakpoint()":
            self.stop(f"{cause}, {_NO_VALUES}", _DEBUG)
        self.stop(f"{cause}, {ONCE}", f"{_OUTSIDE} {_REPORT}")

    def stop_unseen(self, cause: str, way_out: str) -> None:
        self.stop(cause, way_out)

    def run(self, function: Callable[[], Any]) -> Any:
        """Python objects are left as they were, but for caches that hold no tensor."""
        try:
            try:
                result = super().run(function)
            finally:
                self.modes = self.writes.undo_modes()
            with untraced():
                self.stores.take()
                self.is_settled = self._check_changes()
        except BaseException:
            self.undo()
            raise
        return result

    def _check_changes(self) -> bool:
        """Refuse any but the filling of a cache. Says whether there was none."""
        for path, value in self.arguments.array_likes:
            if value in self.reach and self.array_likes.sources:  # The step also finds it by itself.
                self.arguments.others.append((path, value))
        changes = self.writes.changes()
        for write in changes:
            if self._earlier or not (write.by_library or write.only_grew) or tensors_in(write.after):
                raise self.refuse_write(write)
        for write in self._earlier.writes.changes() if self._earlier else ():
            if not write.by_library and self.writes.wrote_to(write.place):  # A cache is filled only once.
                raise self.refuse_write(write)
        if not self.stores.are_known:
            return False
        # What compiled code or another thread has changed shows only in the guards.
        failing = [] if changes else self.reach.guards.failing()
        if threading.active_count() == 1:
            self._restores = [guard.restore for guard in failing if guard.restore]
        if failing and self._earlier:
            cause = f"{failing[0].path} changes whenever it is traced"
            raise self.refuse(
                cause, "Pass that in as an argument, and change it outside the step.", failing[0].line
            )
        return not (changes or failing or (self.calls.filled and not self._earlier))

    def undo(self) -> None:
        self.writes.undo()
        self.stores.close()
        for restore in self._restores:
            restore()
        if self._earlier:
            self._earlier.undo()
