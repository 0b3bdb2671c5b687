"""Finding all that traced code can read from outside, and guarding it.

From globals, closures and arguments, every object that the code can reach is visited. Containers and arrays
are guarded by their contents, and other objects by the attributes that the code names. All this is done
before the code in question runs, so the guards also show what it changes.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import operator
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...tensor import Tensor
from ..errors import Line
from .attributes import UNKNOWN, Attributes
from .guards import IMMUTABLE, Guards, items_of
from .objects import Generator, call_from_python, fixed_parts, has_item, is_container, is_generator, is_plain
from .ownership import Owner, owner_of_code, watched_classes
from .reads import ANY_NAME, WHOLE, Read, Use, chains


class Reach:
    def __init__(self) -> None:
        self.guards = Guards()
        self.attributes = Attributes(self)
        self.tensors: dict[Tensor, str] = {}
        self.generators: list[Generator] = []
        self.iterators: list[tuple[str, Line]] = []
        self.caches: list[tuple[Any, str, Line]] = []
        self.exposed = contextlib.ExitStack()  # Closing it puts back what `_expose` has changed.
        self.lines: dict[str, Line] = {}  # Where the user's code first names each attribute.
        self._visited: set[int] = set()
        self.pending: list[tuple[Any, str, Line]] = []  # A list, not recursion, since data can nest deeply.
        self._first_seen: dict[str, Any] = {}
        self._ran: set[types.CodeType] = set()
        self._waiting: dict[types.CodeType, list[Callable[[], None]]] = defaultdict(list)

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._visited

    def visit(self, value: Any, path: str, line: Line = None) -> None:
        self.pending.append((value, path, line))
        self.drain()

    def code_starts(self, frame: types.FrameType, owner: Owner) -> None:
        code, is_users = frame.f_code, owner is Owner.USER
        if code not in self._ran:
            self._ran.add(code)
            for kind, root, attributes in chains(code):
                self.attributes.stored.update(read.name for read in attributes if read.use.stored)
                if is_users:
                    self.lines |= {x.name: x.line for x in attributes if x.name not in self.lines}
                if is_users and kind == "global":
                    self._global(frame.f_globals, root)
            for action in self._waiting.pop(code, ()):
                action()
            self.imports(frame)
        variables = frame.f_locals
        for kind, root, attributes in chains(code):
            if attributes:
                namespace = frame.f_globals if kind == "global" else {} if kind == "computed" else variables
                self.attributes.along(namespace.get(root.name, UNKNOWN), attributes, is_users)
        self.drain()

    def imports(self, frame: types.FrameType) -> None:
        for kind, root, _ in chains(frame.f_code):
            if kind == "module":
                relative = f"{frame.f_globals.get('__package__')}.{root.name}".rstrip(".")
                for name in (root.name, root.name.partition(".")[0], relative):
                    self.visit(sys.modules.get(name), name)

    def drain(self) -> None:
        while self.pending:
            value, path, line = self.pending.pop()
            if id(value) not in self._visited and not is_plain(value):
                self._visited.add(id(value))
                self._visit(value, self.guards.name(value), path, line)

    def _visit(self, value: Any, name: str, path: str, line: Line) -> None:
        if isinstance(value, Tensor):
            self.tensors[value] = path
            if hasattr(value, "__dict__"):  # A user's subclass.
                self.attributes.add(value, path)
        elif isinstance(value, np.ndarray | memoryview):
            self.guards.array(np.asarray(value), path, line)
            self.pending += [
                (item, path, line) for item in (np.ravel(value) if np.asarray(value).dtype.hasobject else ())
            ]
        elif is_generator(value):
            self.generators.append(Generator(value, path, line))
        elif isinstance(value, Iterator) and not watched_classes(value):
            self.iterators += [(path, line)] if line else []
        elif isinstance(value, weakref.ref):
            self.follow(f"{name}()", value(), WHOLE, path, line)
        elif isinstance(value, contextvars.ContextVar):
            self.follow(f"{name}.get(None)", value.get(None), WHOLE, path, line)
        else:
            if (
                isinstance(value, types.FunctionType)
                and owner_of_code(value.__globals__) is not Owner.TRUSTED
            ):
                self.when_run(value.__code__, partial(self._function, value))
            if isinstance(value, functools._lru_cache_wrapper):
                self.caches.append((value, path, line))
            if isinstance(value, partial) and isinstance(value.func, types.BuiltinFunctionType):
                self._expose(value)
            if isinstance(value, operator.attrgetter | operator.methodcaller):
                self.attributes.read_anywhere(ANY_NAME, WHOLE, line)
            if is_container(value):
                self._container(value, path, line)
            self.pending += [(part, path, line) for part in fixed_parts(value)]
            self.attributes.add(value, path)
            if str(type(value).__module__).startswith("scipy"):  # Such as a sparse matrix, or a distribution.
                for key, part in getattr(value, "__dict__", {}).items():
                    if str(type(part).__module__).startswith(("numpy", "scipy")):
                        self.follow(f"{name}.{key}", part, WHOLE, path, line)

    def follow(
        self, expression: str, value: Any, use: Use, path: str, line: Line, restore: Any = None
    ) -> None:
        """Guard that an expression gives this value, and go on to the part of it that is used."""
        if self._first_seen.setdefault(expression, value) is not value:
            return  # The function itself has put another value there, perhaps only for a while.
        self.guards.value(expression, value, path, line, restore)
        if use.keys and has_item(value, key := use.keys[0]):
            item, put = (
                f"{self.guards.name(value)}[{key!r}]",
                partial(operator.setitem, value, key, value[key]),
            )
            self.follow(item, value[key], Use(use.keys[1:], use.size_only), f"{path}[{key!r}]", line, put)
        elif use.keys and type(value) is dict:
            self.guards.add(f"{key!r} not in {self.guards.name(value)}", path, line, partial(value.pop, key))
        elif use.size_only and not use.keys and type(value) in (np.ndarray, list, dict):
            self.guards.size(value, path, line)
        else:
            self.pending.append((value, path, line))

    def _expose(self, bound: Any) -> None:
        """Python reports no call from C to C, so during the trace this one passes through Python."""
        function, *rest = before = bound.__reduce__()[2]
        bound.__setstate__((partial(call_from_python, function), *rest))
        self.exposed.callback(bound.__setstate__, before)

    def _container(self, container: Any, path: str, line: Line) -> None:
        self.guards.container(container, path, line)
        for key, item in items_of(container):
            if not (isinstance(item, IMMUTABLE) and isinstance(key, IMMUTABLE)):
                label = repr(key) if isinstance(key, IMMUTABLE) else "..."
                self.pending += [(key, f"a key of {path}", line), (item, f"{path}[{label}]", line)]

    def _global(self, namespace: dict[str, Any], read: Read) -> None:
        name, key = self.guards.name(namespace), read.name
        if key in namespace:
            restore = partial(namespace.__setitem__, key, namespace[key])
            self.follow(f"{name}[{key!r}]", namespace[key], read.use, key, read.line, restore)
        else:  # A builtin, or a global that the function goes on to create.
            self.guards.add(f"{key!r} not in {name}", key, read.line, partial(namespace.pop, key))

    def when_run(self, code: types.CodeType, action: Callable[[], None]) -> None:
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
                    self.follow(expression, value, read.use, read.name, read.line, restore)
            elif kind == "global" and owner_of_code(function.__globals__) is Owner.USER:
                self._global(function.__globals__, read)  # Equal code may run under other globals.
        if owner_of_code(function.__globals__) is Owner.USER:  # A notebook's reloader replaces these.
            for part in ("__code__", "__defaults__"):
                self.guards.value(
                    f"{self.guards.name(function)}.{part}", getattr(function, part), function.__name__
                )
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        line = (code.co_filename, code.co_firstlineno)
        self.pending += [(value, f"a default of {function.__name__}", line) for value in defaults]
