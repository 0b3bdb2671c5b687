"""Running a call of a jitted function eagerly, so that its caller cannot tell."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...core import tree
from ...core.dtypes import is_numeric
from ...core.internals import stored_grad
from ...core.tensor import Tensor
from ...core.undo import restorer
from ...core.views import bases
from ...ops import asarray
from ..capture.interpreter import Effect, Instruction
from ..capture.places import Attribute, Place
from ..capture.results import Assembled, Output
from ..capture.step_trace import StepTrace
from ..capture.tracing import Traced
from .calls import Call

VERSIONS = 8  # How many of the latest versions tell what an eager call may change.
_ONLY_FOR_TENSORS = {*dir(Tensor)} - {*dir(np.ndarray)} | {"view", "size"}
_PYTORCHS_KEYWORDS = {"dim", "keepdim"}


class _Changes(NamedTuple):
    tensors: list[Tensor]
    places: list[Place]


class ArrayUse:
    """A trace lets a step treat an ndarray argument as a tensor. This notes whether it does."""

    as_tensor = False

    def start(self, trace: StepTrace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        is_array_or_float = trace.watcher.apparent_types.is_array_or_float

        def listen(instruction: Instruction, operands: list[Any]) -> None:
            if instruction.kind is Effect.ATTRIBUTE:
                self.as_tensor |= instruction.name in _ONLY_FOR_TENSORS and is_array_or_float(operands[0])
            elif instruction.kind in (Effect.CALL, Effect.CALL_NAMED) and len(operands) > 1:
                names = instruction.name if instruction.kind is Effect.CALL else operands[-1]
                self.as_tensor |= is_array_or_float(operands[1]) and not _PYTORCHS_KEYWORDS.isdisjoint(names)

        if trace.arrays:
            trace.watcher.listeners.append(listen)
        return args, kwargs


class Eager:
    """Compiled code returns copies, with no graph once backward has used that, and tensors for ndarrays."""

    def __init__(self, function: Callable[..., Any], returned: Any, wants_tensors: bool) -> None:
        self._function, self._wants_tensors = function, wants_tensors
        self._finishers = list(map(_finisher, _leaves(returned)))
        self._changes: deque[_Changes] = deque(maxlen=VERSIONS)

    def learn(self, traced: Traced) -> None:
        """Note what a version changes, if it can fail. A call that fails must leave all that as it was."""
        if traced.effects:
            tensors = [
                x.capture.tensor
                for x in traced.touched
                if not x.argument and (x.new_value or x.sets_grad or x.rewritten_grad)
            ]
            places = [place for place, _, _ in traced.stores]
            places += [Attribute(module, "training") for module in traced.modes]
            self._changes.append(_Changes(tensors, places))

    @contextmanager
    def _undone_on_error(self, call: Call) -> Iterator[None]:
        passed = [y for x in call.leaves if isinstance(x, Tensor) for y in (x, *bases(x))]
        tensors = {id(x): x for changes in self._changes for x in (*passed, *changes.tensors)}.values()
        restore = restorer([*tensors, *(x for x in map(stored_grad, tensors) if isinstance(x, Tensor))])
        places = [(place, place.get()) for changes in self._changes for place in changes.places]
        try:
            yield
        except Exception:
            restore()
            for place, before in places:
                if place.differs(before, place.get()):
                    place.put(before)
            raise

    def __call__(self, call: Call) -> Any:
        args, kwargs = call.args, call.kwargs
        if self._wants_tensors:
            args, kwargs = call.with_leaves([asarray(x) if _is_array(x) else x for x in call.leaves])
        with self._undone_on_error(call):
            result = self._function(*args, **kwargs)
        count, finishers = len(_leaves(result)), self._finishers
        if count != len(finishers):  # As for a list with an item for each row.
            finishers = finishers[:1] * count if len(set(finishers)) == 1 else [_unchanged] * count
        supply = iter(finishers)

        def finished(value: Any) -> Any:
            if (items := tree.children(value, records=True)) is None:
                return next(supply)(value)
            parts = [finished(item) for _, item in items]
            is_same = all(part is item for part, (_, item) in zip(parts, items, strict=True))
            return value if is_same else tree.rebuild(value, parts)

        return finished(result)


def _leaves(value: Any) -> list[Any]:
    items = None if isinstance(value, Output | Assembled) else tree.children(value, records=True)
    return [value] if items is None else [leaf for _, item in items for leaf in _leaves(item)]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and is_numeric(value.dtype)


def _finisher(description: Any) -> Callable[[Any], Any]:
    if not isinstance(description, Output) or description.kind != "tensor":
        return _unchanged
    return _copied if description.tracked else _detached


def _unchanged(value: Any) -> Any:
    return value


def _copied(value: Any) -> Any:
    return asarray(value).clone() if isinstance(value, Tensor) or _is_array(value) else value


def _detached(value: Any) -> Any:
    return _copied(value.detach() if isinstance(value, Tensor) else value)
