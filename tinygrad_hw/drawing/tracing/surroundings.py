"""What a function can reach through its variables: the names of those things, and their state."""

from __future__ import annotations

import functools
import inspect
import random
import sys
import sysconfig
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...core import hooks
from ...core.bytecode import names_in
from ...core.dtypes import NUMBERS
from ...core.graph import Node
from ...core.ownership import is_library, is_packaged
from ...core.tensor import Tensor
from ...nn.module import Module
from ...optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from ...optim.optimizer import Optimizer

STEPPERS = (Optimizer, LRScheduler, ReduceLROnPlateau)

_CONTAINERS = (dict, list, set, deque)
_MOST_ITEMS = 10_000  # A longer container is a data set, which is not searched.
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))

Named = tuple[str | None, Any]  # The name is "" for `self`, and None where the user has given none.


class Surroundings:
    """It looks when it is made, so make it before the function runs."""

    def __init__(self, function: Callable[..., Any], arguments: Iterable[Named]) -> None:
        self._names: dict[int, str] = {}
        self._things: dict[int, Any] = {}
        self._variables: list[tuple[dict[str, Any], str, Any]] = []  # Globals, each with its value.
        self._function = inspect.unwrap(function)
        pending: deque[Named] = deque([("", function), *arguments])
        while pending:
            name, thing = pending.popleft()
            if type(thing) in NUMBERS or type(thing) is str:
                continue
            if name is not None:
                self._names.setdefault(id(thing), name)
            if id(thing) not in self._things:
                self._things[id(thing)] = thing
                pending += self._held_by(thing, name)

    def name_of(self, thing: Any) -> str:
        return self._names.get(id(thing), "")

    def has(self, node: Node) -> bool:
        """Whether a node's tensor was there before the function ran."""
        return node.owner is not None and isinstance(self._things.get(id(node.owner())), Tensor)

    def all(self, kind: Any) -> list[Any]:
        return [thing for thing in self._things.values() if issubclass(type(thing), kind)]

    @functools.cached_property
    def modules(self) -> list[tuple[str, Module]]:
        """Those that have a name, each before any that it holds."""
        named = [(self.name_of(module), module) for module in self.all(Module) if id(module) in self._names]
        return sorted(named, key=lambda item: -len(list(item[1].modules())))

    def _held_by(self, thing: Any, name: str | None) -> Iterator[Named]:
        kind = type(thing)
        if kind is FunctionType:
            yield from self._variables_of(thing)
        elif kind is MethodType:
            yield from [("" if name == "" else None, thing.__self__), (None, thing.__func__)]
        elif kind is functools.partial:
            yield from [(name, thing.func), *thing.keywords.items()]
            yield from zip(argument_names(thing.func, len(thing.args)), thing.args, strict=True)
        elif issubclass(kind, (*_CONTAINERS, tuple)) and len(thing) > _MOST_ITEMS:
            pass
        elif issubclass(kind, dict):
            yield from ((_joined(name, key), item) for key, item in dict.items(thing))
        elif issubclass(kind, (*_CONTAINERS, tuple)):
            keys = getattr(thing, "_fields", None) or range(len(thing))
            yield from ((_joined(name, key), item) for key, item in zip(keys, thing, strict=False))
        elif issubclass(kind, (Tensor, type, ModuleType)) or not kind.__dictoffset__:
            pass
        elif issubclass(kind, (Module, *STEPPERS)):  # A module knows the paths of its parts.
            yield from [(None, vars(thing)), *_methods(kind)]
            yield from ((_joined(name, key), x) for key, x in vars(thing).items() if isinstance(x, STEPPERS))
        elif kind is SimpleNamespace or _is_users(sys.modules.get(kind.__module__)):
            yield from [(name, vars(thing)), *_methods(kind)]
        elif "__wrapped__" in vars(thing):  # As a jitted function has.
            yield name, thing.__wrapped__

    def _variables_of(self, function: FunctionType) -> Iterator[Named]:
        code = function.__code__
        is_users = not is_library(code.co_filename) and (
            function is self._function or _is_users(sys.modules.get(function.__module__))
        )
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if _is_filled(cell):
                yield ("" if name == "self" else name) if is_users else None, cell.cell_contents
                yield None, cell if is_users else None
        if not is_users:
            return
        for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
            yield name, parameter.default
        names, spaces = list(names_in(code)), [function.__globals__]
        imported = [function.__globals__.get(name) for name in names]
        spaces += [vars(module) for module in imported if type(module) is ModuleType and _is_users(module)]
        for space in spaces:
            for name in filter(space.__contains__, names):
                self._variables.append((space, name, space[name]))
                yield name, space[name]

    def restorer(self) -> Callable[[], None]:
        """A function that puts back what a trace does not: counters, containers and NumPy's state."""
        contents = [(container, _items(container)) for container in self.all(_CONTAINERS)]
        cells = [(cell, cell.cell_contents) for cell in self.all(CellType)]
        largest = max((tensor.size for tensor in self.all(Tensor)), default=0)  # No state is larger.
        arrays = [(x, x.copy()) for x in self.all(np.ndarray) if x.flags.writeable and x.size <= largest]
        generators = [
            (each.bit_generator, each.bit_generator.state) for each in self.all(np.random.Generator)
        ]
        legacy = [(each, each.get_state()) for each in (np.random, *self.all(np.random.RandomState))]
        pythons = [(each, each.getstate()) for each in (random, *self.all(random.Random)) if _has_state(each)]

        def restore() -> None:
            for container, items in contents:
                _refill(container, items)
            for cell, value in cells:
                cell.cell_contents = value
            for space, name, value in self._variables:
                space[name] = value
            for array, before in arrays:
                if array.flags.writeable and array.tobytes() != before.tobytes():
                    array[...] = before
            for generator, state in generators:
                generator.state = state
            for generator, state in legacy:
                generator.set_state(state)
            for generator, state in pythons:
                generator.setstate(state)

        return restore


def _has_state(generator: Any) -> bool:
    return not isinstance(generator, random.SystemRandom)


def _items(container: Any) -> list[Any]:
    """For a dict, its keys and values in turn."""
    if isinstance(container, dict):
        return [x for item in _base(container).items(container) for x in item]
    return list(container)


def _base(container: Any) -> Any:
    """The built-in class, whose methods check and convert nothing."""
    return next(kind for kind in (OrderedDict, *_CONTAINERS) if isinstance(container, kind))


def _refill(container: Any, items: list[Any]) -> None:
    if list(map(id, _items(container))) == list(map(id, items)):
        return
    base = _base(container)
    base.clear(container)
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)


def _joined(name: str | None, key: Any) -> str | None:
    if name is None or not isinstance(key, str | int):
        return None
    return f"{name}.{key}" if name else str(key)


def _is_filled(cell: CellType) -> bool:
    return cell != CellType()


def _methods(kind: type) -> list[Named]:
    own = [vars(base) for base in kind.__mro__ if _is_users(sys.modules.get(base.__module__))]
    return [(None, method) for space in own for method in space.values() if type(method) is FunctionType]


def _is_users(module: ModuleType | None) -> bool:
    """Not Python's, the engine's or an installed package's. A notebook may have no file or module."""
    if module is None:
        return True
    if (file := getattr(module, "__file__", None)) is None:
        return module.__name__ not in sys.stdlib_module_names
    return not is_library(file) and (is_packaged(file) or not file.startswith(_INSTALLED))


def argument_names(function: Callable[..., Any], count: int) -> list[str]:
    is_imported = isinstance(function, Module) and hooks.written_class(function) is not type(function)
    forward = getattr(function, "forward", function)
    if is_imported:
        forward = MethodType(hooks.written_class(function).forward, function)
    try:
        parameters: Mapping[str, Any] = inspect.signature(forward).parameters
    except (TypeError, ValueError):  # No signature, or a wrong call, which then reports itself.
        parameters = {}
    names = [p.name for p in parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else f"input {i}" for i in range(count)]
