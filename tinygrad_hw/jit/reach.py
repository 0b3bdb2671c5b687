"""Finding all that traced code can read from outside, and guarding it.

From globals, closures and arguments, every object that the code can reach is visited. An attribute is
guarded if any of the code names it, and containers and arrays are guarded by their contents. All this is
done before the code in question runs, so the guards also show what it changes.
"""

from __future__ import annotations

import array
import contextlib
import contextvars
import functools
import gc
import operator
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableSequence, MutableSet
from functools import partial
from typing import Any

import numpy as np

from .. import tree
from ..primitive import Primitive
from ..tensor import Tensor
from .guards import IMMUTABLE, Generator, Guards, Line, items_of
from .ownership import Owner, owner_of_code, owner_of_module, watched_classes
from .reads import Read, Use, reads

_ABSENT = object()
_WHOLE = Use()


class Reach:
    def __init__(self) -> None:
        self.guards = Guards()
        self.tensors: dict[Tensor, str] = {}
        self.generators: list[Generator] = []
        self.iterators: list[tuple[str, Line]] = []
        self.objects: dict[int, tuple[Any, str, set[str]]] = {}  # With a path, and the attributes each had.
        self._visited: set[int] = set()
        self._pending: list[tuple[Any, str, Line]] = []
        self._named: dict[str, dict[Use, Line]] = defaultdict(dict)  # The attributes that code names.
        self._optional: set[str] = set()  # Those of them whose absence the code can notice.
        self._ran: set[types.CodeType] = set()
        self._waiting: dict[types.CodeType, list[Callable[[], None]]] = defaultdict(list)
        self._searched: set[int] = set()
        self._computes_names = False

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._visited

    def line_of(self, attribute: str) -> Line:
        return next(filter(None, self._named[attribute].values()), None)

    def visit(self, value: Any, path: str) -> None:
        self._pending.append((value, path, None))
        self._drain()

    def code_starts(self, frame: types.FrameType, owner: Owner) -> None:
        code = frame.f_code
        named, dynamic = reads(code, code.co_filename)
        if dynamic and owner is Owner.FRAMEWORK:
            self._search(frame.f_locals.get("self"))
        if code not in self._ran:
            self._ran.add(code)
            for read in named:
                if read.kind in ("attribute", "optional"):
                    self._name_attribute(read, read.line if owner is Owner.USER else None)
                elif read.kind == "global" and owner is Owner.USER:
                    self._global(frame.f_globals, read)
            for action in self._waiting.pop(code, ()):
                action()
            if dynamic and owner is Owner.USER and not self._computes_names:
                self._computes_names = True
                for value, _, _ in list(self.objects.values()):
                    self.open(value)
            self.imports(frame)
        self._drain()

    def imports(self, frame: types.FrameType) -> None:
        for read in reads(frame.f_code, frame.f_code.co_filename).named:
            if read.kind == "module":
                relative = f"{frame.f_globals.get('__package__')}.{read.name}".rstrip(".")
                for name in (read.name, read.name.partition(".")[0], relative):
                    self.visit(sys.modules.get(name), name)

    def open(self, value: Any) -> None:
        """Guard every attribute of an object."""
        if id(value) in self.objects:
            self._guard_attribute_names(value)
            for name in _attribute_names(value):
                self._attribute(value, name, _WHOLE, None)

    def _search(self, module: Any) -> None:
        """A module looks through its attributes for parameters. Plain data among them cannot matter."""
        if id(module) in self.objects and id(module) not in self._searched:
            self._searched.add(id(module))
            self._guard_attribute_names(module)
            for name, value in list(vars(module).items()):
                if any(
                    leaf is None or callable(leaf) or isinstance(leaf, Tensor)
                    for leaf in tree.leaves(value) or [None]
                ):
                    self._attribute(module, name, _WHOLE, None)

    def _guard_attribute_names(self, value: Any) -> None:
        _, path, names = self.objects[id(value)]
        if hasattr(value, "__dict__"):
            self.guards.add(
                f"{self.guards.name(names)}.issuperset({self.guards.name(vars(value))})",
                f"the attributes of {path}",
            )

    # The walk keeps a list of what is still to visit, since data can nest deeply.

    def _drain(self) -> None:
        while self._pending:
            value, path, line = self._pending.pop()
            if not isinstance(value, IMMUTABLE) and id(value) not in self._visited:
                self._visited.add(id(value))
                self._visit(value, self.guards.name(value), path, line)

    def _visit(self, value: Any, name: str, path: str, line: Line) -> None:
        if isinstance(value, Tensor):
            self.tensors[value] = path
        elif isinstance(value, np.ndarray | memoryview):
            self.guards.array(np.asarray(value), path, line)
            self._pending += [
                (item, path, line) for item in (np.ravel(value) if np.asarray(value).dtype.hasobject else ())
            ]
        elif type(value).__module__.startswith("numpy.random") and hasattr(
            value, "random" if hasattr(value, "normal") else "random_raw"
        ):
            self.generators.append(Generator(value, path, line))
        elif isinstance(value, Iterator) and not watched_classes(value):
            self.iterators += [(path, line)] if line else []
        elif isinstance(value, weakref.ref):
            self._follow(f"{name}()", value(), _WHOLE, path, line)
        elif isinstance(value, contextvars.ContextVar):
            self._follow(f"{name}.get(None)", value.get(None), _WHOLE, path, line)
        else:
            if (
                isinstance(value, types.FunctionType)
                and owner_of_code(value.__globals__) is not Owner.TRUSTED
            ):
                self._when_run(value.__code__, partial(self._function, value))
            if _is_container(value):
                self._container(value, path, line)
            self._pending += [(part, path, line) for part in _fixed_parts(value)]
            self._object(value, path)

    def _follow(
        self, expression: str, value: Any, use: Use, path: str, line: Line, restore: Any = None
    ) -> None:
        """Guard that an expression gives this value, and go on to the part of it that is used."""
        self.guards.value(expression, value, path, line, restore)
        if use.keys and _has_item(value, key := use.keys[0]):
            item, put = (
                f"{self.guards.name(value)}[{key!r}]",
                partial(operator.setitem, value, key, value[key]),
            )
            self._follow(item, value[key], Use(use.keys[1:], use.size_only), f"{path}[{key!r}]", line, put)
        elif use.size_only and not use.keys and type(value) in (np.ndarray, list, dict):
            self.guards.size(value, path, line)
        else:
            self._pending.append((value, path, line))

    def _container(self, container: Any, path: str, line: Line) -> None:
        self.guards.container(container, path, line)
        for key, item in items_of(container):
            if not (isinstance(item, IMMUTABLE) and isinstance(key, IMMUTABLE)):
                label = repr(key) if isinstance(key, IMMUTABLE) else "..."
                self._pending += [(key, f"a key of {path}", line), (item, f"{path}[{label}]", line)]

    def _global(self, namespace: dict[str, Any], read: Read) -> None:
        name, key = self.guards.name(namespace), read.name
        if key in namespace:
            restore = partial(namespace.__setitem__, key, namespace[key])
            self._follow(f"{name}[{key!r}]", namespace[key], read.use, key, read.line, restore)
        else:  # A builtin, or a global that the function goes on to create.
            self.guards.add(f"{key!r} not in {name}", key, read.line, partial(namespace.pop, key))

    def _when_run(self, code: types.CodeType, action: Callable[[], None]) -> None:
        if code in self._ran:
            action()
        else:
            self._waiting[code].append(action)

    def _function(self, function: types.FunctionType) -> None:
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for read in reads(code, code.co_filename).named:
            if read.kind == "cell" and read.name != "__class__":
                with contextlib.suppress(ValueError):  # The cell is empty.
                    cell, value = cells[read.name], cells[read.name].cell_contents
                    expression, restore = (
                        f"{self.guards.name(cell)}.cell_contents",
                        partial(setattr, cell, "cell_contents", value),
                    )
                    self._follow(expression, value, read.use, read.name, read.line, restore)
            elif read.kind == "global" and owner_of_code(function.__globals__) is Owner.USER:
                self._global(function.__globals__, read)  # Equal code may run under other globals.
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._pending += [(value, f"a default of {function.__name__}", None) for value in defaults]

    def _object(self, value: Any, path: str) -> None:
        classes = watched_classes(value)
        namespace = (
            vars(value)
            if isinstance(value, types.ModuleType)
            else getattr(value, "__globals__", None)
            if isinstance(value, types.FunctionType)
            else None
        )
        if not classes and (namespace is None or owner_of_code(namespace) is not Owner.USER):
            return
        self.objects[id(value)] = (value, path, {*getattr(value, "__dict__", ()), "training"})
        for name in [*_attribute_names(value), *self._optional]:
            for use, line in self._named.get(name, {}).items():
                self._attribute(value, name, use, line)
        for kind in classes:
            if owner_of_module(kind.__module__) is Owner.USER:
                self._pending.append((kind, kind.__name__, None))
            for name in vars(kind):
                if name.startswith("__"):  # Special methods run without being named.
                    self._method(None, kind, name, None)
        if self._computes_names:
            self.open(value)

    def _name_attribute(self, read: Read, line: Line) -> None:
        uses = self._named[read.name]
        if read.kind == "optional":
            self._optional.add(read.name)
        elif read.use in uses and (uses[read.use] or not line):
            return
        uses[read.use] = line
        for value, _, _ in self.objects.values():
            self._attribute(value, read.name, read.use, line)

    def _attribute(self, value: Any, name: str, use: Use, line: Line) -> None:
        own = {} if isinstance(value, type) else getattr(value, "__dict__", {})
        holders = [kind for kind in watched_classes(value) if name in vars(kind)]
        if name.startswith("__") or not (holders or name in own or name in self._optional):
            return
        target, path = self.guards.name(value), f"{self.objects[id(value)][1]}.{name}"
        expression = f"{target}.{name}" if name.isidentifier() else f"getattr({target}, {name!r})"
        shared = vars(holders[0])[name] if holders else _ABSENT
        if isinstance(shared, types.MemberDescriptorType) and not isinstance(value, type):
            own = {name: getattr(value, name)} if hasattr(value, name) else {}
        if name in own:
            self._follow(expression, own[name], use, path, line, partial(setattr, value, name, own[name]))
        elif holders and not hasattr(type(shared), "__get__"):
            self._follow(expression, shared, use, path, line, partial(setattr, holders[0], name, shared))
        elif not holders and not hasattr(type(value), "__getattr__"):
            self.guards.add(f"hasattr({target}, {name!r}) is {hasattr(value, name)}", path, line)
        for kind in holders:  # `super()` reaches those further up.
            self._method(None if name in own else value, kind, name, line)

    def _method(self, instance: Any, kind: type, name: str, line: Line) -> None:
        """If a method or property runs, neither its class nor a subclass nor the instance may replace it."""
        definition, path = vars(kind)[name], f"{kind.__name__}.{name}"

        def guard() -> None:
            self.guards.value(f"{self.guards.name(vars(kind))}[{name!r}]", definition, path, line)
            classes = watched_classes(instance)
            for holder in [instance, *classes[: classes.index(kind)]] if instance is not None else ():
                if name not in getattr(holder, "__dict__", (name,)):
                    self.guards.add(f"{name!r} not in {self.guards.name(vars(holder))}", path, line)

        if (
            isinstance(definition, types.FunctionType)
            and owner_of_code(definition.__globals__) is not Owner.TRUSTED
        ):
            self._when_run(definition.__code__, guard)
        elif (
            name.startswith("__")
            or isinstance(definition, types.MemberDescriptorType)
            or not hasattr(type(definition), "__get__")
        ):
            self._pending += (
                [(definition, path, None)]
                if callable(definition) and not isinstance(definition, type)
                else []
            )
            return
        else:
            guard()
        self._pending.append((definition, path, line))


def _is_container(value: Any) -> bool:
    """A user's own container class is left to its attributes, but not one that extends `list` or `dict`."""
    if isinstance(value, list | dict | set | array.array):
        return True
    is_ready_made = any(kind.__name__ in ("UserDict", "UserList", "deque") for kind in type(value).__mro__)
    return isinstance(value, Mapping | MutableSequence | MutableSet) and (
        is_ready_made or not watched_classes(value)
    )


def _has_item(container: Any, key: Any) -> bool:
    if type(container) is dict:
        return key in container
    return type(container) in (list, tuple) and type(key) is int and -len(container) <= key < len(container)


def _attribute_names(value: Any) -> list[str]:
    holders = (value, *watched_classes(value))
    return [name for holder in holders for name in getattr(holder, "__dict__", ()) if isinstance(name, str)]


def _fixed_parts(value: Any) -> list[Any]:
    """What an object of a trusted class holds for its user, and never replaces."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, partial | functools.partialmethod):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, Primitive):
        return [] if value.builtin else [value.forward, value.vjp, value.expand]
    if isinstance(value, types.FunctionType):  # A decorator's wrapper, such as that of `no_grad`.
        return [getattr(value, "__wrapped__", None)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools._lru_cache_wrapper):  # The function, and the results that it has cached.
        held = gc.get_referents(value)
        return [part for x in held for part in (x.values() if type(x) is dict else [x])]
    if isinstance(value, types.ModuleType | type) or watched_classes(value):
        return [vars(value).get("__wrapped__")] if hasattr(value, "__dict__") else []
    arrays = [part for part in getattr(value, "__dict__", {}).values() if isinstance(part, np.ndarray)]
    return arrays + [getattr(value, name, None) for name in ("__self__", "__func__", "__wrapped__")]
