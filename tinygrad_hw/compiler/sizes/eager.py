"""Running a call of a jitted function eagerly, so that its caller cannot tell."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import tree
from ...core.tensor import Tensor
from ...ops import asarray
from ..capture.interpreter import Effect, Instruction
from ..capture.results import Assembled, Output
from ..capture.step_trace import StepTrace
from .calls import Call

_ONLY_FOR_TENSORS = {*dir(Tensor)} - {*dir(np.ndarray)} | {"view", "size"}
_PYTORCHS_KEYWORDS = {"dim", "keepdim"}


class ArrayUse:
    """A trace lets a step treat an ndarray argument as a tensor. This notes whether it does."""

    as_tensor = False

    def start(self, trace: StepTrace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        hides = trace.watcher.disguises.hides

        def listen(instruction: Instruction, operands: list[Any]) -> None:
            if instruction.kind is Effect.ATTRIBUTE:
                self.as_tensor |= instruction.name in _ONLY_FOR_TENSORS and hides(operands[0])
            elif instruction.kind in (Effect.CALL, Effect.CALL_NAMED) and len(operands) > 1:
                names = instruction.name if instruction.kind is Effect.CALL else operands[-1]
                self.as_tensor |= hides(operands[1]) and not _PYTORCHS_KEYWORDS.isdisjoint(names)

        if trace.arrays:
            trace.watcher.listeners.append(listen)
        return args, kwargs


class Eager:
    """Compiled code returns copies, with no graph once backward has used that, and tensors for ndarrays."""

    def __init__(self, function: Callable[..., Any], returned: Any, wants_tensors: bool) -> None:
        self._function, self._wants_tensors = function, wants_tensors
        self._finishers = list(map(_finisher, _leaves(returned)))

    def __call__(self, call: Call) -> Any:
        args, kwargs = call.args, call.kwargs
        if self._wants_tensors:
            args, kwargs = call.with_leaves([asarray(x) if _is_array(x) else x for x in call.leaves])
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
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub"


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
