"""The state of a hand-written NumPy layer: its parameters, their gradients, and what it caches."""

from __future__ import annotations

import copy
import functools
import inspect
import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from ...bridges.gradients.introspection import globals_of, nonlocals_of, profiled, profiler
from ...core import tree
from ...core.tensor import Tensor
from .conventions import BACKWARD, DERIVATIVE, FORWARD
from .foreign import gradient_code, is_frameworks
from .variables import holds_floats

Path = tuple[Any, ...]  # Attributes and keys, from a layer down to one of its values.

_COPIED = (np.ndarray, np.random.Generator, np.random.RandomState, random.Random, set, deque)
_CODE = (type, functools.partial, np.ufunc)
_STANDARD = sys.stdlib_module_names - {"builtins", "types"}


def _is_record(value: Any) -> bool:
    """Whether it is a plain object, whose state is its attributes."""
    is_code = inspect.isroutine(value) or inspect.ismodule(value) or isinstance(value, _CODE)
    is_standard = type(value).__module__.partition(".")[0] in _STANDARD
    has_attributes = hasattr(value, "__dict__") or any(vars(x).get("__slots__") for x in type(value).__mro__)
    return has_attributes and not (is_code or is_standard or is_frameworks(type(value)))


def _attributes(record: Any) -> dict[str, Any]:
    """Those in its `__dict__`, and those in its slots."""
    kinds = (kind for kind in type(record).__mro__ if "__slots__" in vars(kind))
    members = (item for kind in kinds for item in vars(kind).items())
    slots = [name for name, member in members if inspect.ismemberdescriptor(member) and hasattr(record, name)]
    return getattr(record, "__dict__", {}) | {name: getattr(record, name) for name in slots}


def _store(holder: Any, key: Any, value: Any) -> None:
    """Set an item or an attribute, without running any of the user's code."""
    if not _is_record(holder):
        holder[key] = value
    elif inspect.ismemberdescriptor(getattr(type(holder), key, None)):
        object.__setattr__(holder, key, value)
    else:
        vars(holder)[key] = value


def _install(records: list[Any], states: list[dict[str, Any]]) -> None:
    for record, attributes in zip(records, states, strict=True):
        getattr(record, "__dict__", {}).clear()
        for slot in _attributes(record):
            object.__delattr__(record, slot)
        for name, value in attributes.items():
            _store(record, name, value)


def passes_of(function: Any) -> tuple[Any, Callable[..., Any] | None]:
    """A NumPy layer's forward and backward methods, given it or the first. Anything else has no backward."""
    layer = function.__self__ if inspect.ismethod(function) else function
    kind = layer if isinstance(layer, type) else type(layer)
    if inspect.isroutine(layer) or any(map(is_frameworks, kind.__mro__)) or not gradient_code(layer):
        return function, None
    names = dir(layer)
    backward = _method(
        layer, [x for x in names if BACKWARD.fullmatch(x)] or filter(DERIVATIVE.fullmatch, names)
    )
    forward = _method(layer, filter(FORWARD.fullmatch, names))
    if layer is not function:
        is_forward = function == forward or function.__name__ == "__call__"
        return function, backward if is_forward else None
    if isinstance(layer, type) and inspect.isfunction(inspect.getattr_static(layer, "forward", None)):
        raise TypeError(f"pass a layer, such as {layer.__name__}(...), and not its class")
    is_callable = callable(layer) and layer is not kind
    return (forward or layer, backward) if forward or is_callable else (function, None)


def _method(layer: Any, names: Iterable[str]) -> Any:
    """The one method among these attributes. Of several, one that is public."""
    methods = {name: getattr(layer, name) for name in names if callable(getattr(layer, name, None))}
    public = [method for name, method in methods.items() if not name.startswith("_")]
    candidates = public or list(methods.values())
    return candidates[0] if len(candidates) == 1 else methods.get("forward") or methods.get("backward")


def layers_of(function: Any, depth: int = 2) -> Iterator[Any]:
    """The object whose method this is, or the layers that a wrapper refers to."""
    if isinstance(function, functools.partial):
        yield from layers_of(function.func, depth)
        yield from filter(gradient_code, filter(_is_record, function.args))
    elif _is_record(owner := getattr(function, "__self__", function)):
        yield owner
    elif inspect.isfunction(function) and depth:
        for value in tree.leaves([nonlocals_of(function), globals_of(function)]):
            if inspect.isroutine(value) or (_is_record(value) and gradient_code(value)):
                yield from layers_of(value, depth - 1)


class Layers:
    """Some objects, which every call finds in the same state, and leaves as the user had them."""

    def __init__(self, roots: list[Any]) -> None:
        self.roots = list({id(root): root for root in roots}.values())
        self._keep_state()

    def _walk(self) -> Iterator[tuple[Path, Any]]:
        """Everything that the objects hold, the nearest first. An array comes under each of its names."""
        pending: deque[tuple[Path, Any]] = deque()
        pending += [((i,) * (len(self.roots) > 1), root) for i, root in enumerate(self.roots)]
        seen: set[int] = set()
        while pending:
            path, value = pending.popleft()
            items = _attributes(value).items() if _is_record(value) else _entries(value)
            if items is None or id(value) not in seen:
                seen.add(id(value))
                yield path, value
                pending += [((*path, key), item) for key, item in items or ()]

    def _keep_state(self) -> None:
        held = [value for _, value in self._walk()]
        self._objects = list(filter(_is_record, held))
        self._shared = {id(x): x for x in held if not (isinstance(x, _COPIED) or _entries(x) is not None)}
        self._start = list(map(_attributes, self._objects))
        self.start = self.values()

    def values(self) -> dict[Path, Any]:
        """The floating arrays and the numbers that the objects hold now."""
        return {
            path: x
            for path, x in self._walk()
            if type(x) in (int, Tensor) or (holds_floats(x) and type(x) is not list)
        }

    @contextmanager
    def lent(self, values: Mapping[Path, Any]) -> Iterator[None]:
        """Give the objects a float64 copy of their first state, with these values in place of some."""
        arrays = {id(x): x for x in self.start.values() if isinstance(x, np.ndarray)}
        numbers = {path: x for path, x in values.items() if id(self.start[path]) not in arrays}
        arrays |= {id(self.start[path]): x for path, x in values.items() if path not in numbers}
        memo = self._shared | {key: x.astype(np.float64) for key, x in arrays.items()}
        objects, theirs = self._objects, list(map(_attributes, self._objects))
        _install(objects, copy.deepcopy(self._start, memo))
        try:
            holders = dict(self._walk()) if numbers else {}
            for path, number in numbers.items():
                _store(holders[path[:-1]], path[-1], number)
            yield
        finally:
            _install(objects, theirs)

    @contextmanager
    def locals_seen(self) -> Iterator[dict[Path, Any]]:
        """Gives the arrays that the objects' methods had in local variables, as if they were attributes."""
        owners = {id(x): path for path, x in self._walk() if _is_record(x)}
        seen: dict[Path, list[Any]] = defaultdict(list)

        def see(frame: FrameType, event: str, value: Any) -> None:
            variables = frame.f_locals if event == "return" else {}
            if (owner := owners.get(id(next(iter(variables.values()), None)))) is not None:
                for name, x in variables.items():
                    if isinstance(x, np.ndarray):
                        seen[*owner, name].append(x)

        found: dict[Path, Any] = {}
        with profiler(see):
            yield found
        for path, arrays in seen.items():  # A method that ran several times has its calls numbered.
            found |= {(*path, i) if len(arrays) > 1 else path: x for i, x in enumerate(arrays)}

    def inner_calls(self, forward: Callable[[], object]) -> list[tuple[Path, Any, list[Any]]]:
        """Each layer that the objects hold, with the inputs of its first call. The innermost come first."""
        layers = {
            id(x): (path, x, passes[0])
            for path, x in self._walk()
            if _is_record(x) and all(x is not root for root in self.roots) and (passes := passes_of(x))[1]
        }
        calls: dict[int, tuple[Path, Any, list[Any]]] = {}

        def see_call(frame: FrameType) -> None:
            code = frame.f_code
            owner, *inputs = [frame.f_locals.get(x) for x in code.co_varnames[: code.co_argcount]] or [None]
            if id(owner) in layers and id(owner) not in calls:
                path, layer, method = layers[id(owner)]
                if code is getattr(method if inspect.ismethod(method) else method.__call__, "__code__", None):
                    calls[id(owner)] = path, layer, copy.deepcopy(inputs)

        with self.lent({}), profiled(see_call):
            forward()
        return sorted(calls.values(), key=lambda call: -len(call[0]))

    def constants(self, forward: Callable[[], object]) -> list[Path]:
        """The values that a forward call does not write. Those that the first call makes are kept."""
        with self.lent({}):
            caches = [x for _, x in self._walk() if isinstance(x, list) and not x]
            forward()
            first = self.values()
            for cache in caches:
                cache.clear()
            initialised = (
                self._objects,
                copy.deepcopy(list(map(_attributes, self._objects)), dict(self._shared)),
            )
            forward()
            kept = [path for path, x in self.values().items() if first.get(path) is x]
            if not self.start.keys() >= set(kept):
                _install(*initialised)
                self._keep_state()
        kept = [path for path in kept if path in self.start]
        marked = {path: np.nextafter(x, 1, dtype=float) for path in kept if np.ndim(x := self.start[path])}
        with self.lent(marked):  # A buffer that is filled in place loses the mark.
            forward()
            after = self.values()
        return [
            path for path in kept if path not in marked or np.array_equal(after.get(path, ()), marked[path])
        ]


def _entries(value: Any) -> Any:
    return value.items() if isinstance(value, dict) else tree.children(value)
