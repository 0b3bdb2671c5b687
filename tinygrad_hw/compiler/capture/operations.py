"""What each kind of instruction reads or writes, given its operands."""

from __future__ import annotations

import functools
import types
from typing import TYPE_CHECKING, Any

from ...core.tensor import Tensor
from ...core.user_hooks import hooks_of
from ...nn import Module
from ...optim import Optimizer
from .interpreter import Effect, Instruction, call_of
from .objects import MISSING, Category, category_of, content_of, lookup, reads_as, unproxied
from .owners import Owner, owner_of_class
from .places import Item

if TYPE_CHECKING:
    from .watch import Watcher


class Operations:
    """Turns instructions into the reads, writes and calls that the watcher must know of."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._reach, self._calls = watcher, watcher.reach, watcher.calls
        self._attributes, self._writes = watcher.attributes, watcher.writes
        self.functions: dict[int, Any] = {}  # By id, those that the code has made, or has already called.
        self._cells: dict[int, Any] = {}  # By id, the variables of closures from outside.

    def function_starts(self, function: types.FunctionType, owner: Owner) -> None:
        if id(function) in self.functions or owner is Owner.TRUSTED:
            return
        if owner is Owner.LAYERS and function not in self._reach:  # Code that was not watched has made it.
            return
        self.functions[id(function)] = function
        self._cells.update((id(cell), cell) for cell in function.__closure__ or ())
        reach, name = self._reach, function.__name__
        if owner is Owner.USER:  # A notebook's reloader replaces it.
            reach.guards.value(f"{reach.guards.name(function)}.__code__", function.__code__, name, reach.line)
        for part in ("__defaults__", "__kwdefaults__"):
            if (defaults := getattr(function, part)) and owner in (Owner.USER, Owner.INSTALLED):
                reach.follow(f"{reach.guards.name(function)}.{part}", defaults, f"the defaults of {name}")
                reach.read_shallow(defaults)

    def is_outside_cell(self, value: Any) -> bool:
        return id(value) in self._cells

    def step(self, instruction: Instruction, operands: list[Any]) -> None:
        reach, name = self._reach, instruction.name
        match instruction.kind:
            case Effect.GLOBAL:
                self._read_global(name)
            case Effect.ATTRIBUTE:
                self.read_attribute(operands[0], name)
            case Effect.CALL | Effect.CALL_NAMED | Effect.CALL_UNPACKED:
                for packed in operands[1:] if instruction.kind is Effect.CALL_UNPACKED else ():
                    self.use(packed)
                self._calls.call(*call_of(instruction, operands))
            case Effect.CELL:
                self._read_cell(operands[0], name)
            case Effect.INHERITED:
                self._attributes.read_inherited(operands[1], operands[2], name)
            case Effect.ITEM:
                self._read_item(*operands)
            case Effect.CONTAINS if type(unproxied(operands[1])) is dict:
                reach.read_item(unproxied(operands[1]), operands[0])
            case Effect.CONTAINS | Effect.INSPECT:
                self._inspect(operands)
            case Effect.OPERATOR | Effect.IN_PLACE:
                self._operate(operands, is_in_place=instruction.kind is Effect.IN_PLACE)
            case Effect.ITERATE:
                self.use(operands[0])
            case Effect.TEST:
                self.test(operands[0])
            case Effect.PASS | Effect.RETURN:
                for value in operands:
                    reach.read_whole(value)
            case Effect.MATCH:
                self._match(*operands)
            case Effect.FUNCTION:
                self._watcher.afterwards(lambda function: self.functions.setdefault(id(function), function))
            case Effect.UNKNOWN | Effect.IMPORT_ALL:
                cause = f"it uses an instruction that cannot be followed ({name})"
                self._watcher.stop_unseen(cause, "Do that outside the step.")
            case _:
                self._write(instruction, operands)

    def _write(self, instruction: Instruction, operands: list[Any]) -> None:
        name, stores = instruction.name, self._reach.stores
        match instruction.kind:
            case Effect.SET_GLOBAL if self._watcher.owner is not Owner.TRUSTED:
                if not (stores and stores.overwrite(self._watcher.frame.f_globals, name)):
                    self._read_global(name)
                self._writes.record(Item(self._watcher.frame.f_globals, name), name)
            case Effect.SET_CELL if id(operands[0]) in self._cells:
                if not (stores and stores.overwrite(operands[0], "cell_contents")):
                    self._read_cell(operands[0], name)
                self._writes.cell(operands[0], name)
            case Effect.SET_ATTRIBUTE:
                self._writes.attribute(operands[0], name)
            case Effect.SET_ITEM | Effect.SET_SLICE:
                is_slice = instruction.kind is Effect.SET_SLICE
                container = operands[1] if is_slice else operands[-2]
                for value in operands:
                    if value is not container:
                        self._reach.read_whole(value)
                if is_slice:
                    self._writes.contents(container)
                else:
                    self._writes.item(container, operands[-1], reads=len(operands) < 3)  # Or it is `del`.

    def _read_global(self, name: str) -> None:
        reach, namespace = self._reach, self._watcher.frame.f_globals
        value = namespace.get(name, MISSING)
        if self._watcher.owner is Owner.LAYERS and type(value) is types.ModuleType:
            reach.add(value, name)
        if self._watcher.owner in (Owner.LAYERS, Owner.TRUSTED) or (
            value is MISSING and self._watcher.owner is Owner.PYTHON
        ):
            return
        reach.read_variable(namespace, name)
        builtins = self._watcher.frame.f_builtins
        # Python's own built-ins are taken to stay. One that a program has added or replaced is guarded.
        if value is MISSING and getattr(builtins.get(name), "__module__", None) != "builtins":
            reach.read_variable(builtins, name)
        if self._watcher.owner is Owner.USER:
            reach.rename(value, name)

    def _read_cell(self, cell: types.CellType, name: str) -> None:
        if self._reach.varies(cell, "cell_contents"):
            return
        if id(cell) in self._cells and (value := content_of(cell)) is not MISSING:
            if name == "__class__":
                self._reach.add(value, value.__name__)
            else:
                self._reach.follow(f"{self._reach.guards.name(cell)}.cell_contents", value, name)
            if self._watcher.owner is Owner.USER:
                self._reach.rename(value, name)

    def read_attribute(self, value: Any, name: str, natively: bool = False) -> None:
        kind: Any = type(value)
        if kind is types.ModuleType and self._watcher.owner not in (Owner.TRUSTED, Owner.LAYERS):
            self._reach.add(value, value.__name__)  # An import gives one that no variable held.
            self._attributes.read_class(value)
        if name == "_registered_hooks" and not hooks_of(value) and self._watcher.owner is Owner.LAYERS:
            if value in self._reach:
                self._reach.unhooked[id(value)] = value
            return
        if self._watcher.owner is Owner.LAYERS and _is_internal(kind, name):
            return
        if value not in self._reach:
            self._watcher.read_new(value, name)
        self._attributes.read(value, name, natively)
        if type(shared := lookup(kind, name)) is property and type(shared.fget) is not types.FunctionType:
            self._reach.add(shared.fget, f"{kind.__name__}.{name}")
            self._calls.call(shared.fget, [value], {})

    def _read_item(self, container: Any, key: Any) -> None:
        container = unproxied(container)
        self._reach.read_whole(key)
        if reads_as(type(container)) in (dict, list):
            self._reach.read_item(container, key)
        else:
            self.use(container)
            if lookup(type(container), "default_factory") is not MISSING and key not in container:
                self._writes.item(container, key)

    def _operate(self, operands: list[Any], is_in_place: bool) -> None:
        if is_in_place and not isinstance(operands[0], tuple | frozenset):
            self._writes.contents(operands[0])
        if type(operands[0]) in (str, bytes):  # `%` formats.
            self._inspect(operands)
        for value in operands:
            self.use(value)

    def _inspect(self, operands: list[Any]) -> None:
        for value in operands:
            self.use(value)
        self._attributes.read_inside(operands, everything=False)

    def _match(self, subject: Any, kind: type, names: tuple[str, ...]) -> None:
        self._attributes.read_class(subject)
        for name in (*getattr(kind, "__match_args__", ()), *names):
            self.read_attribute(subject, name)

    def test(self, value: Any) -> None:
        """The code asks for a value's length or truth."""
        if reads_as(type(value)) in (list, dict) or category_of(type(value)) is Category.ARRAY:
            self._reach.read_size(value)
            if category_of(type(value)) is Category.ARRAY and getattr(value, "size", 1) == 1:
                self._reach.read_whole(value)
        elif hasattr(type(value), "__len__") or hasattr(type(value), "__bool__"):
            self.use(value)
        elif self._watcher.owner is Owner.USER:
            self._attributes.read_truth(value)

    def use(self, value: Any) -> None:
        """Compiled code iterates over a value, converts it, or computes with it."""
        value, reach = unproxied(value), self._reach
        if value not in reach:
            return
        reach.read_whole(value)
        category = category_of(type(value))
        if category is Category.ITERATOR:
            self._watcher.stop_for_change(reach.path(value), verb="advances")
        elif category is Category.OPAQUE and not callable(value) and not reach.read_opaque(value):
            cause = f"it uses {reach.path(value)}, a {type(value).__name__} whose state cannot be seen"
            self._watcher.stop_unseen(cause, "Take what you need from it outside the step, and pass that in.")


@functools.lru_cache(maxsize=4096)
def _is_internal(kind: Any, name: str) -> bool:
    """Whether an attribute that a layer reads is internal to the engine. Every guard takes time."""
    if name == "__name__" or issubclass(kind, Tensor):
        return True
    is_method = type(lookup(kind, name)) in (types.FunctionType, types.MethodDescriptorType)
    is_private = name.startswith("_") or not issubclass(kind, Module | Optimizer)
    return is_method and is_private and owner_of_class(kind) in (Owner.ENGINE, Owner.LAYERS)
