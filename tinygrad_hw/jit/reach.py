"""Finding all that traced code can read from outside, and guarding it.

From globals, closures and arguments, every object that the code can reach is visited. An attribute is
guarded on the object that the code reads it from, or, if that object is computed, on all that have it.
Containers and arrays are guarded by their contents. All this is done before the code in question runs, so
the guards also show what it changes.
"""

from __future__ import annotations

import array
import contextlib
import contextvars
import functools
import gc
import inspect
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
from ..nn import Parameter
from ..primitive import Primitive
from ..tensor import Tensor
from ..trace import is_library
from .guards import IMMUTABLE, Generator, Guards, Line, items_of
from .ownership import Owner, has_watched_attributes, owner_of_code, owner_of_module, watched_classes
from .reads import ANY_NAME, Read, Use, chains

_UNKNOWN = object()
_WHOLE = Use()


class Reach:
    def __init__(self) -> None:
        self.guards = Guards()
        self.tensors: dict[Tensor, str] = {}
        self.generators: list[Generator] = []
        self.iterators: list[tuple[str, Line]] = []
        self.caches: list[tuple[Any, str, Line]] = []
        self.objects: dict[int, tuple[Any, str, set[str]]] = {}  # With a path, and the attributes each had.
        self.lines: dict[str, Line] = {}  # Where the user's code first names each attribute.
        self._visited: set[int] = set()
        self._pending: list[tuple[Any, str, Line]] = []
        self._anywhere: dict[str, dict[Use, Line]] = defaultdict(dict)  # Attributes of computed objects.
        self._first_seen: dict[str, Any] = {}
        self._stored: set[str] = set()
        self._guarded: dict[tuple[int, str, Use], Any] = {}
        self._ran: set[types.CodeType] = set()
        self._waiting: dict[types.CodeType, list[Callable[[], None]]] = defaultdict(list)

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._visited

    def visit(self, value: Any, path: str, line: Line = None) -> None:
        self._pending.append((value, path, line))
        self._drain()

    def code_starts(self, frame: types.FrameType, owner: Owner) -> None:
        code, is_users = frame.f_code, owner is Owner.USER
        if code not in self._ran:
            self._ran.add(code)
            for kind, root, attributes in chains(code):
                self._stored.update(read.name for read in attributes if read.use.stored)
                if is_users:
                    self.lines = {read.name: read.line for read in attributes} | self.lines
                if is_users and kind == "global":
                    self._global(frame.f_globals, root)
            for action in self._waiting.pop(code, ()):
                action()
            self.imports(frame)
        variables = frame.f_locals
        for kind, root, attributes in chains(code):
            if attributes:
                namespace = frame.f_globals if kind == "global" else {} if kind == "computed" else variables
                self._along(namespace.get(root.name, _UNKNOWN), attributes, is_users)
        self._drain()

    def imports(self, frame: types.FrameType) -> None:
        for kind, root, _ in chains(frame.f_code):
            if kind == "module":
                relative = f"{frame.f_globals.get('__package__')}.{root.name}".rstrip(".")
                for name in (root.name, root.name.partition(".")[0], relative):
                    self.visit(sys.modules.get(name), name)

    def open(self, value: Any) -> None:
        """Guard every attribute of an object."""
        if id(value) in self.objects:
            self._attribute(value, ANY_NAME, _WHOLE, None)
            self._drain()

    def _along(self, value: Any, attributes: list[Read], is_users: bool) -> None:
        """Follow a dotted name for as long as the objects on it are known."""
        for name, use, line in attributes:
            self._drain()
            if id(value) in self.objects:
                if name == ANY_NAME and not is_users:
                    return self._search(value)
                value = self._attribute(value, name, use._replace(optional=True), line if is_users else None)
                value = _UNKNOWN if name in self._stored else value
            elif isinstance(value, Tensor | np.ndarray | types.ModuleType) and not watched_classes(value):
                return None
            else:
                is_new = value is not _UNKNOWN  # The function made it, so only its class is from outside.
                if not (is_new and (use.stored or not watched_classes(value))) and (
                    is_users or name != ANY_NAME
                ):
                    self._read_anywhere(name, use, line if is_users else None)
                value = _UNKNOWN
        return None

    def _search(self, module: Any) -> None:
        """A module looks through its attributes for parameters. Data among them cannot matter."""
        if (key := (id(module), ANY_NAME, Use(called=True))) not in self._guarded:
            self._guarded[key] = None
            self._guard_attribute_names(module)
            for name, value in list(vars(module).items()):
                members = [
                    x
                    for x in tree.leaves(value) or [None]
                    if x is None or callable(x) or isinstance(x, Parameter)
                ]
                if members or isinstance(value, Tensor):
                    self._attribute(module, name, _WHOLE, None)

    def _guard_attribute_names(self, value: Any) -> None:
        _, path, names = self.objects[id(value)]
        if hasattr(value, "__dict__"):
            self.guards.add(
                f"{self.guards.name(names)}.issuperset({self.guards.attributes(value)})",
                f"the attributes of {path}",
            )

    # The walk keeps a list of what is still to visit, since data can nest deeply.

    def _drain(self) -> None:
        while self._pending:
            value, path, line = self._pending.pop()
            if id(value) not in self._visited and not _is_plain(value):
                self._visited.add(id(value))
                self._visit(value, self.guards.name(value), path, line)

    def _visit(self, value: Any, name: str, path: str, line: Line) -> None:
        if isinstance(value, Tensor):
            self.tensors[value] = path
            if hasattr(value, "__dict__"):  # A user's subclass.
                self._object(value, path)
        elif isinstance(value, np.ndarray | memoryview):
            self.guards.array(np.asarray(value), path, line)
            self._pending += [
                (item, path, line) for item in (np.ravel(value) if np.asarray(value).dtype.hasobject else ())
            ]
        elif _is_generator(value):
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
            if isinstance(value, functools._lru_cache_wrapper):
                self.caches.append((value, path, line))
            if isinstance(value, operator.attrgetter | operator.methodcaller):
                self._read_anywhere(ANY_NAME, _WHOLE, line)
            if _is_container(value):
                self._container(value, path, line)
            self._pending += [(part, path, line) for part in _fixed_parts(value)]
            self._object(value, path)
            if str(type(value).__module__).startswith("scipy"):  # Such as a sparse matrix, or a distribution.
                for key, part in getattr(value, "__dict__", {}).items():
                    if str(type(part).__module__).startswith(("numpy", "scipy")):
                        self._follow(f"{name}.{key}", part, _WHOLE, path, line)

    def _follow(
        self, expression: str, value: Any, use: Use, path: str, line: Line, restore: Any = None
    ) -> None:
        """Guard that an expression gives this value, and go on to the part of it that is used."""
        if self._first_seen.setdefault(expression, value) is not value:
            return  # The function itself has put another value there, perhaps only for a while.
        self.guards.value(expression, value, path, line, restore)
        if use.keys and _has_item(value, key := use.keys[0]):
            item, put = (
                f"{self.guards.name(value)}[{key!r}]",
                partial(operator.setitem, value, key, value[key]),
            )
            self._follow(item, value[key], Use(use.keys[1:], use.size_only), f"{path}[{key!r}]", line, put)
        elif use.keys and type(value) is dict:
            self.guards.add(f"{key!r} not in {self.guards.name(value)}", path, line, partial(value.pop, key))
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
        for kind, read, _ in chains(code):
            if kind == "cell" and read.name != "__class__":
                with contextlib.suppress(ValueError):  # The cell is empty.
                    cell, value = cells[read.name], cells[read.name].cell_contents
                    expression, restore = (
                        f"{self.guards.name(cell)}.cell_contents",
                        partial(setattr, cell, "cell_contents", value),
                    )
                    self._follow(expression, value, read.use, read.name, read.line, restore)
            elif kind == "global" and owner_of_code(function.__globals__) is Owner.USER:
                self._global(function.__globals__, read)  # Equal code may run under other globals.
        if owner_of_code(function.__globals__) is Owner.USER:  # A notebook's reloader replaces these.
            for part in ("__code__", "__defaults__"):
                self.guards.value(
                    f"{self.guards.name(function)}.{part}", getattr(function, part), function.__name__
                )
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        line = (code.co_filename, code.co_firstlineno)
        self._pending += [(value, f"a default of {function.__name__}", line) for value in defaults]

    def _object(self, value: Any, path: str) -> None:
        if not has_watched_attributes(value):
            return
        self.objects[id(value)] = (value, path, {*getattr(value, "__dict__", ()), "training"})
        for name, uses in self._anywhere.items():
            for use, line in uses.items():
                self._attribute_if_plausible(value, name, use, line)
        for kind in watched_classes(value):
            if owner_of_module(kind.__module__) is Owner.USER:
                self._pending.append((kind, kind.__name__, None))
            for name in vars(kind):
                if name.startswith("__"):  # Special methods run without being named.
                    self._method(value if isinstance(value, type) else type(value), kind, name, None)

    def _read_anywhere(self, name: str, use: Use, line: Line) -> None:
        uses = self._anywhere[name]
        if use not in uses or (line and not uses[use]):
            uses[use] = line
            for value, _, _ in self.objects.values():
                self._attribute_if_plausible(value, name, use, line)

    def _attribute_if_plausible(self, value: Any, name: str, use: Use, line: Line) -> None:
        """`opt.step()` is no read of a counter called `step`, nor `p.data` of an iterator called `data`."""
        own = getattr(value, "__dict__", {}).get(name, _UNKNOWN)
        if not (own is not _UNKNOWN and use.called and _is_plain(own)) and not (
            hasattr(Tensor, name) and isinstance(own, Iterator)
        ):
            self._attribute(value, name, use, line)

    def _attribute(self, value: Any, name: str, use: Use, line: Line) -> Any:
        """Guard an attribute. It returns its value, unless code has to run to give that."""
        key = (id(value), name, use)
        if name == ANY_NAME and key not in self._guarded:
            self._guarded[key] = _UNKNOWN
            self._guard_attribute_names(value)
            for each in _attribute_names(value):
                self._attribute(value, each, _WHOLE, None)
        elif key not in self._guarded:
            self._guarded[key] = (
                _UNKNOWN if name.startswith("__") else self._guard_attribute(value, name, use, line)
            )
        return self._guarded[key]

    def _guard_attribute(self, value: Any, name: str, use: Use, line: Line) -> Any:
        own = {} if isinstance(value, type) else getattr(value, "__dict__", {})
        holders = [kind for kind in watched_classes(value) if name in vars(kind)]
        target, path = self.guards.name(value), f"{self.objects[id(value)][1]}.{name}"
        expression = f"{target}.{name}" if name.isidentifier() else f"getattr({target}, {name!r})"
        shared = vars(holders[0])[name] if holders else _UNKNOWN
        if isinstance(shared, types.MemberDescriptorType) and not isinstance(value, type):
            own = {name: getattr(value, name)} if hasattr(value, name) else {}
        for kind in holders:  # `super()` reaches those further up.
            self._method(None if name in own else value, kind, name, line)
        if name in own:
            self._follow(expression, own[name], use, path, line, partial(setattr, value, name, own[name]))
            return _UNKNOWN if isinstance(shared, property) else own[name]
        if holders and not hasattr(type(shared), "__get__"):
            self._follow(expression, shared, use, path, line, partial(setattr, holders[0], name, shared))
            return shared
        if not holders and use.optional and not hasattr(type(value), name):
            for holder in (value, *watched_classes(value)):
                self._guard_absence(holder, name, path, line)
        return _UNKNOWN

    def _guard_absence(self, holder: Any, name: str, path: str, line: Line) -> None:
        if name not in getattr(holder, "__dict__", (name,)):
            self.guards.add(f"{name!r} not in {self.guards.attributes(holder)}", path, line)

    def _method(self, instance: Any, kind: type, name: str, line: Line) -> None:
        """If a method or property runs, neither its class nor a subclass nor the instance may replace it."""
        definition, path = vars(kind)[name], f"{kind.__name__}.{name}"

        def guard() -> None:
            self.guards.value(f"{self.guards.attributes(kind)}[{name!r}]", definition, path, line)
            classes = watched_classes(instance)
            for holder in [instance, *classes[: classes.index(kind)]] if kind in classes else ():
                self._guard_absence(holder, name, path, line)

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


def _is_plain(value: Any) -> bool:
    return isinstance(value, IMMUTABLE) and not watched_classes(value)


def _is_generator(value: Any) -> bool:
    random = sys.modules.get("numpy.random")
    return random is not None and isinstance(
        value, random.Generator | random.RandomState | random.BitGenerator
    )


def cached_results(cache: Any) -> list[Any]:
    """The function that an `lru_cache` wraps, and the results that it holds."""
    return [part for x in gc.get_referents(cache) for part in (x.values() if type(x) is dict else [x])]


def _fixed_parts(value: Any) -> list[Any]:
    """What an object of a trusted class holds for its user, and never replaces."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, partial | functools.partialmethod):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, Primitive):
        return [] if value.builtin else [value.forward, value.vjp, value.expand]
    if isinstance(value, types.FunctionType):  # What a decorator or a transform has wrapped.
        cells = value.__closure__ if is_library(value.__code__.co_filename) else None
        held = vars(value)
        return [held.get("__wrapped__"), held.get("registry"), *gc.get_referents(*cells or ())]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools._lru_cache_wrapper):
        return cached_results(value)
    if isinstance(value, types.ModuleType | type) or has_watched_attributes(value):
        return [inspect.getattr_static(value, "__wrapped__", None) and value.__wrapped__]
    return [getattr(value, name, None) for name in ("__self__", "__func__", "__wrapped__", "mapping")]
