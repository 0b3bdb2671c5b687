"""What a step makes for a hook or a callback to keep.

Eager code makes it anew on each call, but compiled calls all share the trace's. So it must not change.
"""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.closures import Pinned
from ...core.ownership import is_library
from ...core.tensor import Tensor
from ...core.user_hooks import NodeHooks, hooks_of
from ..errors import Line, TraceError
from .objects import CODE, Category, category_of, contents, is_plain_object, native_base, own_attributes
from .places import Attribute, Contents, Place, Values

if TYPE_CHECKING:
    from .step_trace import StepTrace

_SHARES = "changes an object, or holds a tensor or an iterator, that the step made and all calls would share"
_COMPILER = "tinygrad_hw.compiler."  # Its objects, such as a symbol for a size, lead to the whole trace.
_WAY_OUT = "Make that outside the step, and pass tensors after the function."


class _Unusable(Place):
    """An iterator, whose position cannot be read, or a traced tensor. It always counts as changed."""

    def get(self) -> Any:
        return object()

    def put(self, value: Any) -> None:
        pass


class _Hidden(Place):
    """The state that compiled code keeps in an object, as far as pickling shows it."""

    def get(self) -> Any:
        try:
            return pickle.dumps(self.holder)
        except Exception:  # Only one that is known to hold nothing more can count as unchanged.
            return None if category_of(type(self.holder)) is Category.OBJECT else object()

    def put(self, value: Any) -> None:
        pass


def watch_hooks(hooks: NodeHooks, trace: StepTrace) -> None:
    """Have a later backward pass raise if these change what the step made, or remove themselves."""
    if functions := [hook.function for hook in hooks_of(hooks)]:
        places = [Attribute(hooks, "_registered_hooks"), *_made_places(functions, trace)]
        cause = f"its hook removes itself, {_SHARES}"
        way_out = "Call backward inside the step, or make that outside the step."
        hooks.check = _checker(places, cause, way_out, hooks.line)


def watch_callback(pinned: Pinned, trace: StepTrace) -> None:
    """Have a callback raise if it changes what the step made."""
    if places := list(_made_places([pinned.function], trace, pinned.floats)):
        cause = f"its callback {_SHARES}"
        pinned.check = _checker(places, cause, _WAY_OUT, pinned.line)


def _checker(places: list[Place], cause: str, way_out: str, line: Line) -> Callable[[], None]:
    before = [(place, place.get()) for place in places]

    def check() -> None:
        if changed := [(place, old) for place, old in before if place.differs(old, place.get())]:
            for place, old in changed:  # So that the next call is refused too.
                place.put(old)
            raise TraceError(cause, way_out, line)

    return check


def _made_places(values: list[Any], trace: StepTrace, ignored: Sequence[int] = ()) -> Iterator[Place]:
    """The places in these values, at any depth, that do not come from outside the step."""
    seen, watcher = dict.fromkeys(ignored), trace.watcher
    while values:
        value = values.pop()
        if id(value) in seen or value in watcher.reach or watcher.operations.is_outside_cell(value):
            continue
        seen[id(value)], kind = value, type(value)
        if kind is FunctionType and not is_library(value.__code__.co_filename):
            values += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        elif kind is partial:
            values += [value.func, value.args, value.keywords]
        elif kind in (MethodType, BuiltinMethodType):
            values.append(value.__self__)
        elif kind is CellType:
            yield (place := Attribute(value, "cell_contents"))
            values.append(place.get())
        elif kind is np.ndarray and watcher.reach.sharing_memory(value) is None:
            yield Values(value)
        elif issubclass(kind, tuple):
            values += value
        elif issubclass(kind, list | dict | set | deque):
            yield Contents(value)
            values += contents(value)
        elif issubclass(kind, Iterator) or (issubclass(kind, Tensor) and trace.is_temporary(value)):
            yield _Unusable(value)
        elif kind is SimpleNamespace or is_plain_object(value):
            values.append(own_attributes(value))
        elif (
            issubclass(kind, CODE)
            or category_of(kind) in (Category.PLAIN, Category.TENSOR)
            or kind is np.ndarray
        ):
            continue
        elif native_base(kind) is not object:
            yield _Hidden(value)
        elif not kind.__module__.startswith(_COMPILER):
            values.append(own_attributes(value))
            for place in _slots(value):
                yield place
                values.append(place.get())


def _slots(value: Any) -> list[Attribute]:
    members = [item for kind in type(value).__mro__ for item in vars(kind).items()]
    return [Attribute(value, name) for name, member in members if type(member) is MemberDescriptorType]
