"""A translated graph: steps that read and fill numbered slots, nested as the model's calls were."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.graph import switched
from ...core.tensor import Tensor
from ...core.user_hooks import hooks_of
from .errors import changed
from .structure import SYMBOLS, Structure, flatten, unflatten

_ONE_ARGUMENT = flatten(((0,), {}), int)[1]


class Slot(int):
    """Where a value is kept while a program runs."""


CONTENTS = Slot(-1)  # It holds the modules and tensors, by path.


class Run(NamedTuple):
    """The state of one run of a program."""

    values: dict[Slot, Any]
    contents: dict[str, Any]  # The modules and tensors, by path.
    replaced: Container[str]  # The paths of the modules that are not the imported ones.

    def read(self, argument: Any) -> Any:
        if type(argument) is Slot:
            return self.values[argument]
        if type(argument) is not list:
            return argument
        values = self.values
        return [values[x] if type(x) is Slot else self.read(x) if type(x) is list else x for x in argument]


@dataclass
class Op:
    """Calls one function."""

    function: Callable[..., Any]
    arguments: list[Any]
    result: Slot
    records: bool | None  # What the model's own `no_grad` or `enable_grad` says, if it is inside one.
    last_uses: list[Slot] = field(default_factory=list)

    def execute(self, run: Run) -> None:
        if self.records is None:
            run.values[self.result] = self.function(*run.read(self.arguments))
        else:
            with switched("grad_enabled", self.records):
                run.values[self.result] = self.function(*run.read(self.arguments))


@dataclass
class Load:
    """Reads the parameter or buffer that now stands at a path."""

    path: str
    result: Slot
    last_uses: list[Slot] = field(default_factory=list)

    def execute(self, run: Run) -> None:
        value = run.contents[self.path]
        if not isinstance(value, Tensor):
            raise changed(self.path.rpartition(".")[0], f"the model reads {self.path}")
        run.values[self.result] = value


class Crossing(NamedTuple):
    """The arguments or the result of a call. Their tensors get new slots, since a hook may give others."""

    structure: Structure
    before: list[Slot]
    after: list[Slot]
    shapes: list[tuple[int | None, ...] | None]  # What later ops rely on. None is anything.

    def give(self, run: Run) -> Any:
        if self.structure is None:
            return run.values[self.before[0]]
        if self.structure == _ONE_ARGUMENT:  # Most calls are of this kind.
            return (run.values[self.before[0]],), {}
        return unflatten(self.structure, run.read(self.before))

    def take(self, run: Run, value: Any) -> None:
        tensors = [value] if type(value) is Tensor else flatten(value, Tensor)[0]
        run.values.update(zip(self.after, tensors, strict=True))

    def check(self, value: Any, path: str) -> None:
        tensors = flatten(value, Tensor)[0]
        if len(tensors) != len(self.after):
            raise changed(path, f"the model needs {len(self.after)} tensors there, not {len(tensors)}")
        by_slot: dict[Slot, Tensor] = {}
        for tensor, slot, shape in zip(tensors, self.after, self.shapes, strict=True):
            if by_slot.setdefault(slot, tensor) is not tensor:
                raise changed(path, "one tensor stands twice there, and the graph cannot tell the two apart")
            if shape is not None and not _fits(tensor.shape, shape):
                raise changed(path, f"what follows was exported for the shape {shape}, not {tensor.shape}")


def _fits(shape: tuple[int, ...], pattern: tuple[int | None, ...]) -> bool:
    return len(shape) == len(pattern) and all(
        b is None or a == b for a, b in zip(shape, pattern, strict=True)
    )


@dataclass
class Call:
    """Calls a submodule, with the arguments that PyTorch's had, so that hooks and replacements work."""

    path: str
    arguments: Crossing
    records: bool | None
    steps: list[Step] = field(default_factory=list)
    result: Crossing = field(init=False)
    leaks: bool = False  # Whether the model uses a value from inside that the module does not return.
    last_uses: list[Slot] = field(default_factory=list)

    def execute(self, run: Run) -> None:
        module, is_replaced = run.contents[self.path], self.path in run.replaced
        if is_replaced and (self.leaks or module is None):
            raise changed(self.path, "the model needs what the original leaves behind")
        if is_replaced and flatten([self.arguments.structure, self.result.structure], SYMBOLS)[0]:
            raise changed(self.path, "it takes or returns a size that varies, which only the graph knows")
        args, kwargs = self.arguments.give(run)
        is_hooked = bool(hooks_of(module))
        _pending.call = None if is_replaced else (module, functools.partial(self._forward, run, is_hooked))
        try:
            if self.records is None:
                result = module(*args, **kwargs)
            else:
                with switched("grad_enabled", self.records):
                    result = module(*args, **kwargs)
        finally:
            _pending.call = None
        if is_replaced or is_hooked:
            self.result.check(result, self.path)
        self.result.take(run, result)

    def _forward(self, run: Run, is_hooked: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if is_hooked:
            self.arguments.check((args, kwargs), self.path)
            self.arguments.take(run, (args, kwargs))
        else:
            run.values.update(zip(self.arguments.after, run.read(self.arguments.before), strict=True))
        _execute(self.steps, run)
        return self.result.give(run)


Step: TypeAlias = Op | Load | Call


class Program:
    """What one export gives."""

    def __init__(
        self,
        inputs: list[Slot],
        steps: list[Step],
        outputs: list[Any],
        returned: Structure,
        fallbacks: set[str],
    ) -> None:
        self._inputs, self._steps, self._outputs, self._returned = inputs, steps, outputs, returned
        self._called = {call.path for call in _calls(steps)}
        self.fallbacks = fallbacks  # The ops that call PyTorch.
        _analyse(steps, set(flatten(outputs, Slot)[0]), set())

    def run(self, contents: dict[str, Any], replaced: Collection[str], inputs: Sequence[Any]) -> Any:
        for path in replaced:
            is_skipped = path not in self._called and path.rpartition(".")[0] not in replaced
            if is_skipped and any(called.startswith(f"{path}.") for called in self._called):
                raise changed(path, "the model calls its parts one by one")
        run = Run({CONTENTS: contents, **dict(zip(self._inputs, inputs, strict=True))}, contents, replaced)
        with np.errstate(all="ignore"):  # PyTorch's code counts on infinities coming silently.
            _execute(self._steps, run)
        return unflatten(self._returned, run.read(self._outputs))


def _calls(steps: list[Step]) -> Iterator[Call]:
    for step in steps:
        if isinstance(step, Call):
            yield step
            yield from _calls(step.steps)


def _execute(steps: list[Step], run: Run) -> None:
    for step in steps:
        step.execute(run)
        for slot in step.last_uses:
            run.values.pop(slot, None)


def _analyse(steps: list[Step], needed: set[Slot], operands: set[Slot]) -> None:
    """Go backwards, to find the last use of each value, and the values that no op computes on."""
    for step in reversed(steps):
        if isinstance(step, Call):
            crossings = (step.result, step.arguments)
            step.last_uses = list({slot for x in crossings for slot in (*x.before, *x.after)} - needed)
            step.leaks = not needed.isdisjoint(_filled(step))
            needed.update(step.result.before, step.arguments.before)
            _cross_back(step.result, operands)
            _analyse(step.steps, needed, operands)
            _cross_back(step.arguments, operands)
        else:
            read = flatten(step.arguments, Slot)[0] if isinstance(step, Op) else []
            step.last_uses = list({step.result, *read} - needed)
            needed.update(read)
            operands.update(read)


def _cross_back(crossing: Crossing, operands: set[Slot]) -> None:
    for i, (before, after) in enumerate(zip(crossing.before, crossing.after, strict=True)):
        if after in operands:
            operands.add(before)
        else:
            crossing.shapes[i] = None


def _filled(call: Call) -> Iterator[Slot]:
    """The slots that the steps inside a call fill."""
    for step in call.steps:
        yield from (*_filled(step), *step.result.after) if isinstance(step, Call) else [step.result]


_pending = threading.local()


def take_pending(module: Any) -> Callable[..., Any] | None:
    """If a program is calling this module, the function of `(args, kwargs)` that runs its steps."""
    call: tuple[Any, Callable[..., Any]] | None = getattr(_pending, "call", None)
    if call is None or call[0] is not module:
        return None
    _pending.call = None
    return call[1]
