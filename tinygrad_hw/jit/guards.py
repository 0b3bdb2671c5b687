"""Guards: tests, as Python source, that what a trace read from outside is still what it was.

Starting from globals, closures and arguments, every object that the traced code can reach is visited. Its
attributes are guarded if any of that code names them, and containers and arrays are guarded by content.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import operator
import os
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from ..primitive import Primitive
from ..tensor import Tensor
from .errors import TraceError
from .ownership import Owner, owner_of_class, owner_of_module
from .reads import Read, Use, reads

_IMMUTABLE = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    range,
    slice,
    np.generic,
    np.dtype,
    enum.Enum,
    frozenset,
)
_CONTAINERS = (
    list,
    dict,
    set,
    collections.deque,
    bytearray,
    collections.UserDict,
    collections.UserList,
    collections.ChainMap,
    types.MappingProxyType,
    type(os.environ),
)
_ABSENT = object()

Line = tuple[str, int] | None


class Guard(NamedTuple):
    test: str
    path: str  # The value, as the user would write it.
    line: Line = None
    restore: Callable[[], object] | None = None
    at_run_time: bool = True  # Otherwise it only shows whether the traced function changed the value.


def same(a: Any, b: Any) -> bool:
    """Whether an immutable value can stand for another. Unlike `==`, it tells 1 from 1.0, and 0.0 from -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, _IMMUTABLE) and (
        repr(a) == repr(b) if isinstance(a, float | np.floating) else bool(a == b)
    )


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else [*container]


def _same_contents(container: Any, before: list[Any]) -> bool:
    now = _contents(container)
    return len(now) == len(before) and (all(map(operator.is_, now, before)) or all(map(same, now, before)))


def _same_bytes(array: Any, before: bytes) -> bool:
    if array.dtype.kind in "fiub":
        return before.startswith(np.ascontiguousarray(array))  # Compares in place, with no copy.
    return bool(array.tobytes() == before)


def _generator_state(generator: Any) -> Any:
    return generator.get_state(legacy=False) if hasattr(generator, "get_state") else generator.state


def _as_lists(state: Any) -> Any:
    return tree.map_leaves(lambda leaf: np.asarray(leaf).tolist(), state)


class Source:
    """Generated Python, and the objects that it refers to."""

    def __init__(self, **namespace: Any) -> None:
        self.namespace = namespace
        self._names: dict[int, str] = {}

    def name(self, value: Any) -> str:
        if id(value) not in self._names:
            self._names[id(value)] = f"c{len(self._names)}"
            self.namespace[self._names[id(value)]] = value
        return self._names[id(value)]

    def holds(self, test: str, **variables: Any) -> bool:
        try:
            return bool(eval(test, self.namespace, variables))
        except (AttributeError, LookupError, TypeError, ValueError):
            return False


class Guards(Source):
    def __init__(self) -> None:
        super().__init__(same=same, same_contents=_same_contents, same_bytes=_same_bytes)
        self.guards: dict[str, Guard] = {}
        self.tensors: dict[Tensor, str] = {}
        self.refusal: TraceError | None = None
        self.known_attributes: list[tuple[Any, str, set[str]]] = []
        self._visited: set[int] = set()
        self._objects: list[tuple[Any, str]] = []
        self._attributes: dict[str, dict[Use, Line]] = collections.defaultdict(dict)
        self._ran: set[types.CodeType] = set()
        self._waiting: dict[types.CodeType, list[Callable[[], None]]] = collections.defaultdict(list)
        self._optional: set[str] = set()  # Attributes whose absence the code can notice.
        self._opened: set[int] = set()
        self._open_all = False
        self._pending: list[tuple[Any, str, Line]] = []

    def add(
        self, test: str, path: str, line: Line = None, restore: Any = None, at_run_time: bool = True
    ) -> None:
        self.guards.setdefault(test, Guard(test, path, line, restore, at_run_time))

    def line_of(self, attribute: str) -> Line:
        return next(filter(None, self._attributes[attribute].values()), None)

    @staticmethod
    def is_immutable(value: Any) -> bool:
        return isinstance(value, _IMMUTABLE)

    def reaches(self, value: Any) -> bool:
        return id(value) in self._visited

    # What the watcher reports, always before the code in question runs.

    def code_starts(self, frame: types.FrameType, owner: Owner) -> None:
        code = frame.f_code
        named, dynamic = reads(code, code.co_filename)
        if dynamic and owner is Owner.FRAMEWORK:  # A module or optimiser looks through its own attributes.
            self.open(frame.f_locals.get("self"), structure_only=True)
        if code not in self._ran:
            self._ran.add(code)
            for read in named:
                if read.kind == "optional":
                    self._optional.add(read.name)
                    self._attributes[read.name].pop(read.use, None)
                if read.kind in ("attribute", "optional"):
                    self._attribute_is_read(read.name, read.use, read.line if owner is Owner.USER else None)
                elif owner is Owner.USER and read.kind == "global":
                    self._global(frame.f_globals, read)
            for action in self._waiting.pop(code, ()):
                action()
            if dynamic and owner is Owner.USER:
                self._open_all = True
                for value, _ in list(self._objects):
                    self.open(value)
        self.imports(frame)

    def imports(self, frame: types.FrameType) -> None:
        for read in reads(frame.f_code, frame.f_code.co_filename).named:
            if read.kind == "module":
                for name in (read.name, f"{frame.f_globals.get('__package__')}.{read.name}".rstrip(".")):
                    self._pending.append((sys.modules.get(name), name, read.line))
        self._drain()

    def visit(self, value: Any, path: str) -> None:
        self._pending.append((value, path, None))
        self._drain()

    def open(self, value: Any, structure_only: bool = False) -> None:
        """Guard all of an object's attributes; or only those that can hold modules and parameters."""
        path = next((path for known, path in self._objects if known is value), None)
        if path is None or not hasattr(value, "__dict__") or (structure_only and id(value) in self._opened):
            return
        self._opened.add(id(value))
        self.add(
            f"len({self.name(value)}.__dict__) == {len(vars(value))} or {self._only_mode_added(value)}", path
        )
        for name in _names_of(value) if not structure_only else list(vars(value)):
            if not name.startswith("__") and not (structure_only and _is_plain_data(vars(value)[name])):
                self._attribute(value, path, name, Use(), None)
        self._drain()

    def _only_mode_added(self, value: Any) -> str:
        return f"{self.name(value)}.__dict__.keys() - {self.name(set(vars(value)))} == {{'training'}}"

    # The walk. It keeps a list of what is still to visit, since data can nest deeply.

    def _drain(self) -> None:
        while self._pending:
            value, path, line = self._pending.pop()
            if not isinstance(value, _IMMUTABLE) and id(value) not in self._visited:
                self._visited.add(id(value))
                self.name(value)  # Keeps it alive, so that its id stays its own.
                self._visit(value, path, line)

    def _visit(self, value: Any, path: str, line: Line) -> None:
        name, random = self.name(value), sys.modules.get("numpy.random")
        if isinstance(value, Tensor):
            self.tensors[value] = path
        elif isinstance(value, np.ndarray):
            self._array(value, path, line)
        elif random and isinstance(value, random.Generator | random.RandomState | random.BitGenerator):
            self.numpy_generator(getattr(value, "bit_generator", value), path, line)
        elif isinstance(value, Iterator) and line is not None:
            self.refusal = self.refusal or TraceError(
                f"it uses `{path}`, an iterator or file, which a compiled step would not advance",
                "Take the next item outside the step, and pass it in as an argument.",
                line,
            )
        elif isinstance(value, types.FunctionType):
            self._when_run(value.__code__, lambda: self._function(value))
            self._object(value, path)
        elif isinstance(value, weakref.ref):
            self._follow(f"{name}()", value(), Use(), path, line, None)
        else:
            self._pending += [(part, path, line) for part in _fixed_parts(value)]
            if isinstance(value, _CONTAINERS):
                self._container(value, path, line)
            self._object(value, path)

    def _follow(self, expression: str, value: Any, use: Use, path: str, line: Line, restore: Any) -> None:
        """Guard that an expression gives this value, and go on to the part of it that is used."""
        name = self.name(value)
        equal = isinstance(value, (*_IMMUTABLE, tuple)) and not isinstance(value, bool | types.NoneType)
        self.add(f"{expression} is {name}" + f" or same({expression}, {name})" * equal, path, line, restore)
        if use.keys and type(value) in (dict, list, tuple) and _has_item(value, key := use.keys[0]):
            put = functools.partial(operator.setitem, value, key, value[key])
            rest = Use(use.keys[1:], use.size_only)
            self._follow(f"{name}[{key!r}]", value[key], rest, f"{path}[{key!r}]", line, put)
        elif use.size_only and not use.keys and type(value) in (np.ndarray, list, dict):
            size = "{0}.shape, {0}.dtype" if type(value) is np.ndarray else "len({0}),"
            self.add(
                f"({size.format(name)}) == {self.name(eval(size.format(name), self.namespace))}", path, line
            )
        else:
            self._pending.append((value, path, line))

    def _array(self, array: Any, path: str, line: Line) -> None:
        name, data = self.name(array), array.tobytes()
        before = array.copy() if array.dtype.hasobject else np.ndarray(array.shape, array.dtype, data)
        test = f"{name}.shape == {array.shape} and {name}.dtype == {self.name(array.dtype)}"
        self.add(
            f"{test} and same_bytes({name}, {self.name(data)})", path, line, lambda: np.copyto(array, before)
        )
        if array.dtype.hasobject:
            self._pending += [(item, path, line) for item in before.flat]

    def numpy_generator(self, generator: Any, path: str, line: Line) -> None:
        before = _generator_state(generator)
        restore = getattr(generator, "set_state", functools.partial(setattr, generator, "state"))
        test = f"{self.name(lambda: _as_lists(_generator_state(generator)) == _as_lists(before))}()"
        self.add(test, f"the random generator {path}", line, lambda: restore(before), at_run_time=False)

    def _container(self, container: Any, path: str, line: Line) -> None:
        name, before = self.name(container), _contents(container)
        items = list(container.items() if isinstance(container, Mapping) else enumerate(container))

        def restore() -> None:
            container.clear()
            if isinstance(container, Mapping):
                container.update(dict(items))  # type: ignore[attr-defined]
            else:
                (container.update if isinstance(container, set) else container.extend)(before)

        test = f"same_contents({name}, {self.name(before)})"
        if type(container) in (list, dict) and len(items) <= 32:  # The usual case, unrolled for speed.
            keys = [key for key, _ in items]
            quick = [
                f"len({name}) == {len(items)}"
                if type(container) is list
                else f"[*{name}] == {self.name(keys)}"
            ]
            quick += [f"{name}[{self.name(key)}] is {self.name(item)}" for key, item in items]
            test = f"{' and '.join(quick)} or {test}"
        self.add(test, path, line, restore)
        for key, item in items:
            if not (isinstance(item, _IMMUTABLE) and isinstance(key, _IMMUTABLE)):
                label = repr(key) if isinstance(key, _IMMUTABLE) else "..."
                self._pending += [(key, path, line), (item, f"{path}[{label}]", line)]

    def _global(self, namespace: dict[str, Any], read: Read) -> None:
        name, key = self.name(namespace), read.name
        if key in namespace:
            restore = functools.partial(namespace.__setitem__, key, namespace[key])
            self._follow(f"{name}[{key!r}]", namespace[key], read.use, key, read.line, restore)
        else:  # A builtin, or a global that the function goes on to create.
            self.add(f"{key!r} not in {name}", key, read.line, lambda: namespace.pop(key))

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
                    restore = functools.partial(setattr, cell, "cell_contents", value)
                    self._follow(
                        f"{self.name(cell)}.cell_contents", value, read.use, read.name, read.line, restore
                    )
            elif read.kind == "global" and owner_of_module(function.__module__) is Owner.USER:
                self._global(function.__globals__, read)  # Equal code may run under other globals.
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._pending += [(value, f"a default of {function.__name__}", None) for value in defaults]

    def _object(self, value: Any, path: str) -> None:
        if isinstance(value, types.ModuleType | types.FunctionType):
            if (
                owner_of_module(value.__name__ if isinstance(value, types.ModuleType) else value.__module__)
                is not Owner.USER
            ):
                return
        elif not _classes(value):
            return
        self._objects.append((value, path))
        if hasattr(value, "__dict__") and not isinstance(value, types.ModuleType):
            self.known_attributes.append((value, path, {*vars(value), "training"}))
        for name in [*_names_of(value), *self._optional]:
            for use, line in self._attributes.get(name, {}).items():
                self._attribute(value, path, name, use, line)
        for kind in _classes(value):  # Special methods run without being named.
            for name, method in vars(kind).items():
                if name.startswith("__") and isinstance(method, types.FunctionType):
                    self._when_run(method.__code__, functools.partial(self._definition, kind, name, None))
        if self._open_all:
            self.open(value)

    def _attribute_is_read(self, name: str, use: Use, line: Line) -> None:
        uses = self._attributes[name]
        if use not in uses or (line and not uses[use]):
            uses[use] = line
            for value, path in self._objects:
                self._attribute(value, path, name, use, line)

    def _attribute(self, value: Any, path: str, name: str, use: Use, line: Line) -> None:
        if name.startswith("__") or (not name.isidentifier() and name not in getattr(value, "__dict__", ())):
            return
        target, path = self.name(value), f"{path}.{name}"
        expression = f"{target}.{name}" if name.isidentifier() else f"getattr({target}, {name!r})"
        definitions = [kind for kind in _classes(value) if name in vars(kind)]
        shared = vars(definitions[0])[name] if definitions else _ABSENT
        own = _ABSENT if isinstance(value, type) else getattr(value, "__dict__", {}).get(name, _ABSENT)
        if isinstance(shared, types.MemberDescriptorType) and not isinstance(value, type):
            own, definitions = getattr(value, name, _ABSENT), []
        if own is not _ABSENT and not isinstance(shared, property):
            self._follow(expression, own, use, path, line, functools.partial(setattr, value, name, own))
        elif definitions and not hasattr(type(shared), "__get__"):
            self._follow(
                expression,
                shared,
                use,
                path,
                line,
                functools.partial(_unshadow, value, definitions[0], name, shared),
            )
        elif isinstance(shared, types.FunctionType) and not isinstance(value, type):
            self.add(f"{expression}.__func__ is {self.name(shared)}", path, line)
        elif not definitions and name in self._optional and not hasattr(type(value), "__getattr__"):
            self.add(
                f"hasattr({target}, {name!r}) is {hasattr(value, name)}",
                path,
                line,
                lambda: delattr(value, name),
            )
        for kind in definitions:  # `super()` reaches those further up.
            if hasattr(type(vars(kind)[name]), "__get__"):
                self._definition(kind, name, line)

    def _definition(self, kind: type, name: str, line: Line) -> None:
        """A method, property or other descriptor."""
        definition, path = vars(kind)[name], f"{kind.__name__}.{name}"
        if owner_of_class(kind) is Owner.USER:
            self.add(f"{self.name(vars(kind))}[{name!r}] is {self.name(definition)}", path, line)
        self._pending.append((definition, path, line))


def _unshadow(value: Any, kind: type, name: str, before: Any) -> None:
    if value is not kind and name in getattr(value, "__dict__", ()):
        delattr(value, name)
    setattr(kind, name, before)


def _has_item(container: Any, key: Any) -> bool:
    return (
        key in container
        if type(container) is dict
        else type(key) is int and -len(container) <= key < len(container)
    )


def _classes(value: Any) -> list[type]:
    """The classes whose attributes a value shows, less those of Python, NumPy and the engine's core."""
    order = value.__mro__ if isinstance(value, type) else type(value).__mro__
    is_record = type(value).__name__ in ("SimpleNamespace", "Namespace", "_local")
    return [
        kind
        for kind in order
        if (is_record and kind is not object) or owner_of_class(kind) is not Owner.TRUSTED
    ]


def _names_of(value: Any) -> list[str]:
    return [
        name
        for holder in (value, *_classes(value))
        for name in getattr(holder, "__dict__", ())
        if isinstance(name, str)
    ]


def _is_plain_data(value: Any) -> bool:
    """Numbers and the like, which a search for parameters passes over. None may yet become a layer."""
    leaves = tree.leaves(value)
    return all(
        leaf is not None and not callable(leaf) and not isinstance(leaf, Tensor) for leaf in leaves
    ) and bool(leaves)


def _fixed_parts(value: Any) -> list[Any]:
    """What an object holds where no attribute of a watched class shows it, and that cannot be replaced."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, Primitive):
        return [] if value.builtin else [value.forward, value.vjp, value.expand]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if owner_of_class(type(value)) is not Owner.TRUSTED or isinstance(value, types.ModuleType | type):
        return []
    return [getattr(value, name, None) for name in ("__self__", "__func__", "__wrapped__", "mapping")]
