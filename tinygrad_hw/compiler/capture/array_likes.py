"""DataFrames and other libraries' tensors, as arguments. They are data, which each call reads afresh.

The step gets the object itself. What the step takes from it, such as `frame["a"].to_numpy()`, is noted as
Python source, and that is evaluated before each call. It becomes an input when it meets the engine.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.dtypes import is_numeric
from ...core.live import Number
from ...core.tensor import Tensor
from ...core.trace import Trace
from .guards import same, snapshot
from .interpreter import CALLS, Effect, Instruction, call_of
from .natives import changed_by, describe, draws, is_native, unbound, written_by
from .objects import MISSING, Category, as_array, category_of, is_array_like, is_pandas
from .owners import Owner, callers, is_engines, owner_of, owner_of_class

if TYPE_CHECKING:
    from .arguments import Argument, Arguments
    from .step_watcher import StepWatcher

_WRITES = (Effect.SET_ITEM, Effect.SET_SLICE, Effect.SET_ATTRIBUTE, Effect.IN_PLACE)
_COMPUTES = (Effect.OPERATOR, Effect.IN_PLACE, Effect.INSPECT, Effect.ITEM, Effect.SET_ITEM)
_TAKES_A_PART = (Effect.ITEM, Effect.ATTRIBUTE, Effect.ITERATE)
_ONLY_HOLD = (isinstance, type, list.append)
_CONVERSIONS = (len, float, int, abs, getattr, hasattr)
_LONGEST = 400  # A source that a loop builds must stay short enough to compile.


class _NoSource(Exception):
    """A value cannot be had again before the next call."""


class ArrayLikes:
    """Follows a step's uses of such arguments, and makes inputs of the arrays that it takes from them."""

    def __init__(
        self, watcher: StepWatcher, arguments: Arguments, add_argument: Callable[[Argument], Tensor]
    ) -> None:
        """`add_argument` makes an input of the trace, and gives its stand-in."""
        self._watcher, self._arguments, self._add_argument = watcher, arguments, add_argument
        self._inputs: dict[str, Tensor] = {}
        self._is_deriving = False
        self._guards = watcher.reach.guards
        self.sources: dict[int, tuple[Any, str]] = {id(x): (x, path) for path, x in arguments.array_likes}
        self._direct_callers: set[int] = set()  # The frames that get a result straight from Python code.
        # By id, the tensors that stand for floats and arrays which a source gives.
        self.stand_ins: dict[int, tuple[Tensor, str]] = {}
        self._roots: dict[str, Any] = {}  # What else the sources read, beside the array-like arguments.

    def step(self, instruction: Instruction, operands: list[Any]) -> bool:
        """Says whether the instruction will be evaluated before each call, and so needs no watching."""
        if self._is_deriving:
            return False
        kind, frame = instruction.kind, self._watcher.frame
        if kind in (Effect.ITERATE, Effect.CONTAINS):
            self._fix_labels(operands[-1])
        if kind in CALLS or kind in _COMPUTES:
            self._restore_values(instruction, operands)
        if not self.sources:
            return False
        self._direct_callers.discard(id(frame))
        if kind in _TAKES_A_PART and id(operands[0]) in self._arguments.copies:  # As in `model(**batch)`.
            self._direct_callers.add(id(frame))
        try:
            if kind in CALLS:
                return self._call(instruction, operands)
            if kind is Effect.RETURN:
                caller = next(x for x in callers(frame.f_back) if x.f_code is not Trace.call.__code__)
                if self._holds_any(operands) and id(caller) not in self._direct_callers:
                    raise _NoSource
            elif kind in _WRITES:
                self._write(operands[0] if kind in (Effect.SET_ATTRIBUTE, Effect.IN_PLACE) else operands[-2])
                return self._operate(instruction, operands)
            elif kind is not Effect.PASS:
                return self._operate(instruction, operands)
        except _NoSource:
            self.make_constant()
        return False

    def make_constant(self) -> None:
        """The last resort: the step is compiled for the present contents of these arguments."""
        for path, value in self._arguments.array_likes:
            self._arguments.expect(path, value, self._watcher.users_line())
            self._watcher.reach.add(value, path)
        for source, value in self._roots.items():
            self._arguments.expect(source, value, self._watcher.users_line())
        self.sources.clear()

    def _fix_labels(self, value: Any) -> None:
        """Python goes through the labels of a frame. The step is compiled for those, whatever the values."""
        if id(value) in self.sources and is_pandas(type(value)) and type(value).__name__.endswith("Index"):
            self._arguments.expect(self.sources.pop(id(value))[1], value, self._watcher.users_line())

    def _restore_values(self, instruction: Instruction, operands: list[Any]) -> None:
        """A float or an array that meets a DataFrame must be itself, so that the arithmetic is pandas'."""
        values = operands
        if instruction.kind in CALLS:
            function, args, kwargs = unbound(*call_of(instruction, operands))
            values = [*args, *kwargs.values()]
            if type(function) is np.ufunc and not kwargs:
                self._note_arithmetic(
                    values, f"{self._guards.name(function)}({', '.join(['{}'] * len(args))})"
                )
            if not (any(map(_is_foreign, values)) and _computes(function, args)):
                return
        elif not any(map(_is_foreign, values[1:2] if instruction.kind is Effect.SET_ITEM else values)):
            if instruction.kind is Effect.OPERATOR and len(values) == 2 and type(instruction.name) is str:
                self._note_arithmetic(values, f"({{}} {instruction.name} {{}})")
            return
        elif type(values[0]) in (list, dict):
            return
        reach = self._watcher.reach
        tensors = tree.select([x for x in values if x not in reach or isinstance(x, Tensor)], Tensor)
        if tensors and all(map(self._watcher.apparent_types.is_array_or_float, tensors)):
            for position, old in enumerate(operands):
                if old not in reach and tree.select(old, Tensor):
                    operands[position] = tree.map_leaves(self._value_of, old)
                    self._watcher.replace(old, operands[position])

    def _note_arithmetic(self, operands: list[Any], template: str) -> None:
        """What stand-ins and numbers give has a source too, as in `frame / (frame.std().max() + 1e-8)`."""
        known, name = self.stand_ins, self._guards.name
        if any(id(x) in known for x in operands) and all(
            id(x) in known or category_of(type(x)) is Category.PLAIN for x in operands
        ):
            source = template.format(*(known[id(x)][1] if id(x) in known else name(x) for x in operands))

            def note(result: Any) -> None:
                if isinstance(result, Tensor) and not result.ndim and len(source) < _LONGEST:
                    known[id(result)] = result, source

            self._watcher.afterwards(note)

    def _value_of(self, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        if id(leaf) not in self.stand_ins:
            return float(leaf) if type(leaf) is Number else leaf.numpy()[()]
        source = self.stand_ins[id(leaf)][1]
        value = self._arguments.evaluate(source, self._guards)
        value = value * 1.0 if type(value) is float else value.copy()  # So that its id is its own.
        self.sources[id(value)], self._roots[source] = (value, source), value
        self._watcher.sees_all = True
        return value

    def for_engine(self, value: Any) -> Any:
        """The same structure, with stand-ins for the data in it."""

        def convert(leaf: Any) -> Any:
            if id(leaf) not in self.sources:
                return leaf
            if not _is_data(leaf) or not is_numeric((array := as_array(leaf)).dtype):
                self.make_constant()
                return leaf
            return self._add_input(f"{self._guards.name(as_array)}({self.sources[id(leaf)][1]})", array)

        return tree.map_leaves(convert, value) if self._holds_any([value]) else value

    def _add_input(self, source: str, value: Any) -> Tensor:
        if source not in self._inputs:
            self._inputs[source] = tensor = self._add_argument(self._arguments.derive(source, value))
            if isinstance(value, float | np.floating):
                self.stand_ins[id(tensor)] = tensor, source
                self._watcher.apparent_types.add(tensor, value)
        return self._inputs[source]

    def _holds_any(self, values: list[Any]) -> bool:
        new = [x for x in values if id(x) in self.sources or x not in self._watcher.reach]
        return any(id(leaf) in self.sources for leaf in tree.leaves(new))

    def _write(self, target: Any) -> None:
        if id(target) in self.sources:
            raise _NoSource

    def _hand_to_engine(self, operands: list[Any]) -> None:
        for value in operands:
            if (converted := self.for_engine(value)) is not value:
                self._watcher.replace(value, converted)

    def _operate(self, instruction: Instruction, operands: list[Any]) -> bool:
        kind, name = instruction.kind, instruction.name
        if any(issubclass(type(x), Tensor) for x in operands) and kind is not Effect.SET_ATTRIBUTE:
            if not (kind is Effect.SET_ITEM and type(operands[-2]) in (list, dict)):
                self._hand_to_engine(operands)
            return False
        if not any(id(x) in self.sources for x in operands):
            is_consumed = kind is Effect.INSPECT or any(map(_is_data, operands))
            if is_consumed and self._holds_any(operands):
                raise _NoSource
            return False
        if kind is Effect.SET_ITEM and type(operands[-2]) in (list, dict):
            return False
        parts = list(map(self._source, operands))
        if any(id(x) in self.sources and _is_users(x) for x in operands):
            raise _NoSource  # Its code may do anything, so that must be watched.
        if kind is Effect.ATTRIBUTE and callable(getattr(type(operands[0]), name, None)):
            return True  # A method, which is evaluated with its call.
        if kind is Effect.ATTRIBUTE:
            return self._derive(f"{parts[0]}.{name}")
        if kind is Effect.ITEM or (kind is Effect.OPERATOR and len(parts) == 3):
            return self._derive(f"{parts[0]}[{':'.join(parts[1:])}]")
        if kind in (Effect.OPERATOR, Effect.INSPECT) and len(parts) == 2 and type(name) is str:
            return self._derive(f"({parts[0]} {name} {parts[1]})")
        raise _NoSource

    def _call(self, instruction: Instruction, operands: list[Any]) -> bool:
        function, args, kwargs = unbound(*call_of(instruction, operands))
        owner = owner_of(getattr(function, "__globals__", {}))
        call = describe(function, args, kwargs)
        is_method = (
            bool(args) and getattr(type(args[0]), call.name, None) is function and id(args[0]) in self.sources
        )
        if not (is_native(function) or is_method or owner is Owner.TRUSTED or id(function) in self.sources):
            if is_engines(function) and function is not Trace.call:
                self._hand_to_engine(operands[1:])
            self._direct_callers.add(id(self._watcher.frame))
            return False
        if not self._holds_any([function, *call.values]) or any(function is x for x in _ONLY_HOLD):
            return False
        if call.name in ("iter", "keys") and is_native(function) and type(call.values[0]) is dict:
            return False
        if (function is zip or function is enumerate) and all(type(x) in (list, tuple, range) for x in args):
            return False
        if any(issubclass(type(x), Tensor) for x in tree.leaves(call.values)):
            if is_method or call.is_method:
                raise _NoSource
            self._hand_to_engine(operands[1:])
            return False
        writes = changed_by(call.name, args, kwargs) or any(x is not None for x in written_by(call))
        if writes or draws(call.name) or (is_method and _is_users(args[0])):
            raise _NoSource
        is_standard = is_native(function) and call.package in sys.stdlib_module_names
        if is_standard and not any(function is x for x in _CONVERSIONS):
            raise _NoSource
        if id(holder := getattr(function, "__self__", None)) in self.sources:
            callee = f"{self._source(holder)}.{call.name}"
        else:
            callee = self._source(function) if id(function) in self.sources else self._guards.name(function)
        named = [f"**{{{key!r}: {self._source(value)}}}" for key, value in kwargs.items()]
        return self._derive(
            f"{callee}({', '.join([*map(self._source, args), *named])})", is_watched=owner is Owner.TRUSTED
        )

    def _source(self, value: Any) -> str:
        if id(value) in self.sources:
            return self.sources[id(value)][1]
        category = category_of(type(value))
        if category is Category.PLAIN or issubclass(type(value), type):
            return self._guards.name(value)
        has_hidden_state = category in (Category.TENSOR, Category.RANDOM, Category.ITERATOR)
        if value in self._watcher.reach and not has_hidden_state:
            self._roots[self._guards.name(value)] = value
            return self._guards.name(value)
        if type(value) in (list, tuple):
            items = "".join(f"{self._source(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items})"
        raise _NoSource

    def _derive(self, source: str, is_watched: bool = False) -> bool:
        def note(result: Any) -> None:
            self._is_deriving = False
            if result is MISSING:
                return self.make_constant()
            is_compared = _is_data(result) or not is_pandas(type(result))  # Not so a `groupby` or an `iloc`.
            if is_compared and not self._gives_again(source, result):
                if _is_data(result):
                    self._watcher.stop_for_draw("another library")
                self.make_constant()
            elif type(result) is float or isinstance(result, np.floating):
                self._watcher.replace_result(result, self._add_input(source, result))
            elif _is_data(result) or is_pandas(type(result)):
                self.sources.setdefault(id(result), (result, source))
            else:
                self._arguments.expect(source, result, self._watcher.users_line())

        if not is_watched:
            self._watcher.pause()
        self._is_deriving = True
        self._watcher.afterwards(note)
        return True

    def _gives_again(self, source: str, result: Any) -> bool:
        return same(snapshot(result), snapshot(self._arguments.evaluate(source, self._guards)))


def _is_data(value: Any) -> bool:
    return category_of(type(value)) is Category.ARRAY or is_array_like(value)


def _is_foreign(value: Any) -> bool:
    """Whether it has arithmetic of its own, unlike NumPy's."""
    return category_of(type(value)) is Category.ARRAY_LIKE or is_pandas(type(value))


def _computes(function: Any, args: list[Any]) -> bool:
    """Whether a function is a library's that computes with its arguments, and does not just hand them on."""
    if is_native(function):
        return describe(function, args, {}).package not in sys.stdlib_module_names
    owner = owner_of(getattr(function, "__globals__", {}))
    return owner is Owner.TRUSTED or (owner is Owner.INSTALLED and bool(args) and _is_foreign(args[0]))


def _is_users(value: Any) -> bool:
    return owner_of_class(type(value)) is Owner.USER
