"""Dividing a call's arguments into data, which every call reads afresh, and values that are compiled in."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import logits, tree
from ...core.dtypes import is_numeric
from ...core.graph import switched, untraced
from ...core.internals import Fields, stand_in_for, stored_requires_grad
from ...core.live import LARGEST_COUNT
from ...core.tensor import Tensor
from ...core.user_hooks import Hook
from ...core.views import strides_of
from ...ops import asarray
from ..errors import Line
from .batches import is_batch, parts_of, with_parts
from .guards import Guards, snapshot
from .objects import is_array_like, own_attributes


@dataclass(eq=False)
class Argument:
    """A tensor, an array, a float, or an int that the step counts in."""

    path: str  # Python source for it, in terms of `args` and `kwargs`.
    value: Any
    stand_in: Tensor
    logits: tuple[Argument, bool] | None = None  # What a sigmoid (True) or a softmax remembers.
    hooks: tuple[Hook, ...] | None = None  # Those that backward calls, if it requires a gradient.
    strides_matter: bool = False  # They decide whether a write in the step reaches the argument.

    @property
    def array(self) -> str:
        """Python source for its values."""
        return Fields(self.path).array if isinstance(self.value, Tensor) else self.path

    @property
    def is_number(self) -> bool:
        return type(self.value) in (float, int)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.value, float | int | np.generic)


def _is_plain_array(value: Any) -> bool:
    """Whether it is a NumPy array or scalar of numbers, with no mask."""
    is_array = isinstance(value, np.ndarray | np.generic)
    return is_array and is_numeric(value.dtype) and not hasattr(value, "mask")


def _remembers(tensor: Tensor) -> bool | None:
    """True for a sigmoid's logits, False for a softmax's, and None for none."""
    known = logits.recall(tensor)
    return None if known is None else known.binary


class Arguments:
    """One call's arguments: the arrays that are inputs of the graph, and the others, which are guarded."""

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], pinned: Collection[Tensor] = ()
    ) -> None:
        """Tensors in `pinned` are passed as they are, and the step is compiled for those very tensors."""
        self.arrays: list[Argument] = []
        self.others: list[tuple[str, Any]] = []
        # Such as DataFrames. `array_likes.py` makes inputs of them.
        self.array_likes: list[tuple[str, Any]] = []
        self.copies: dict[int, str] = {}  # By id, the containers that the step is given, with their paths.
        self._variables = {"args": args, "kwargs": kwargs}
        self._expected: list[tuple[str, Any, Line]] = []
        self._rebuilt: dict[int, str] = {}  # The same, for the template's containers.
        self._containers: list[tuple[str, type, list[Any]]] = []
        self._repeats: list[tuple[str, Argument]] = []
        self._by_id: dict[int, Argument] = {}
        self._pinned = pinned
        self._apart: dict[str, str] = {}  # Tests, with the paths that they are about.
        self._template = self._classify(args, "args"), self._classify(kwargs, "kwargs")

    def _classify(self, value: Any, path: str, objects: bool = False) -> Any:
        items = tree.children(value)
        if batch := items is None and (objects or is_batch(value)):
            items = parts_of(value, objects)
        if items is not None and all(type(key) in (str, int) for key, _ in items):
            layout = [*own_attributes(value)] if batch else [key for key, _ in items]
            self._containers.append((path, type(value), layout))
            parts = [
                self._classify(item, f"{path}.{key}" if batch else f"{path}[{key!r}]", objects)
                for key, item in items
            ]
            self._rebuilt[id(template := with_parts(value, parts))] = path
            return template
        if isinstance(value, Tensor) and value not in self._pinned:
            if earlier := self._by_id.get(id(value)):
                self._repeats.append((path, earlier))
                return earlier
            stand_in = stand_in_for(value)
        elif type(value) is float or _is_plain_array(value):
            stand_in = asarray(value)
        else:
            (self.array_likes if is_array_like(value) else self.others).append((path, value))
            return value
        self.arrays.append(argument := Argument(path, value, stand_in))
        self._by_id[id(value)] = argument
        if isinstance(value, Tensor) and (known := logits.recall(value)) is not None:
            source = f"{Fields(path).logits}.compute().copy()"
            argument.logits = self._classify(known.compute().copy(), source), known.binary
        return argument

    def read_beside(self, batch: Any, name: str) -> list[tuple[str, Any]]:
        """What a `UserDict` holds beside its data matters only once the step reads it. This returns that."""
        if not issubclass(type(batch), UserDict) or id(batch) not in self.copies:
            return []
        names = [x for x in vars(batch) if x != "data" and name in (x, "__dict__")]
        found = [(f"{self.copies[id(batch)]}.{x}", vars(batch)[x]) for x in names]
        self.others += found
        return found

    def derive(self, source: str, value: Any) -> Argument:
        """One more input, which this source computes from the arguments."""
        with untraced():
            self.arrays.append(argument := Argument(source, value, asarray(value)))
        return argument

    def expect(self, source: str, value: Any, line: Line) -> None:
        """The step is good only for calls in which this source gives the same."""
        self._expected.append((source, snapshot(value), line))

    def is_apart(self, path: str, found: Collection[int], guards: Guards) -> bool:
        """Whether the step, which changes its copy of a container, cannot reach the original too."""
        others = [x for x, kind, _ in self._containers if x != path and not issubclass(kind, tuple)]
        test = " and ".join(
            [f"id({path}) not in {guards.name(found)}", *(f"{path} is not {x}" for x in others)]
        )
        self._apart[test] = path
        return bool(self.evaluate(test, guards))

    def evaluate(self, source: str, guards: Guards) -> Any:
        return eval(source, guards.namespace, self._variables)

    def substitute(self, values: Mapping[Argument, Any]) -> Any:
        return tuple(self.filled(template, values, self.arrays) for template in self._template)

    def add(self, value: Any, source: str) -> Any:
        """Take a value that this source gives for one more argument. It returns a template for `filled`."""
        with untraced(), switched("innermost", None):
            if type(value) is int:
                return self.derive(source, value)
            return self._classify(value, source, objects=True)

    def filled(self, template: Any, values: Mapping[Argument, Any], new: list[Argument]) -> Any:
        """A template with these values in it. The `new` arguments have not been given out before."""
        for argument in new:
            if argument.logits is not None:
                source, binary = argument.logits
                logits.with_logits(values[argument], values[source], binary)

        def filled(template: Any) -> Any:
            if isinstance(template, Argument):
                return values[template]
            if id(template) not in self._rebuilt:
                return template
            items = [filled(item) for _, item in parts_of(template, objects=True) or ()]
            self.copies[id(copy := with_parts(template, items))] = self._rebuilt[id(template)]
            return copy

        return filled(template)

    def add_guards(self, guards: Guards) -> None:
        """Another call's arguments must be like these."""
        name = guards.name
        for path, kind, layout in self._containers:
            _guard_container(guards, path, kind, layout)
        first: dict[int, str] = {}
        for path, value in self.array_likes:
            guards.add(f"type({path}) is {name(type(value))}", f"the type of {path}")
            if first.setdefault(id(value), path) != path:
                guards.add(f"{path} is {first[id(value)]}", path)
        for source, state, line in self._expected:
            guards.add(f"same(snapshot({source}), {name(state)})", guards.readable(source), line)
        for argument in self.arrays:
            _guard_data(guards, argument)
        for test, path in self._apart.items():
            guards.add(test, path)
        for path, earlier in self._repeats:
            guards.add(f"{path} is {earlier.path}", path)
        for path, value in self.others:
            guards.value(path, value, path)


def _guard_container(guards: Guards, path: str, kind: type, layout: list[Any]) -> None:
    """`layout` has its keys, or the names of its attributes."""
    if not issubclass(kind, dict | list | tuple):
        test = f"[*{path}.__dict__] == {guards.name(layout)}" if layout else "True"
    elif layout and issubclass(kind, dict):
        test = f"[*{path}] == {guards.name(layout)}"
    else:
        test = f"len({path}) == {len(layout)}"
    if path not in ("args", "kwargs"):
        test = f"type({path}) is {guards.name(kind)} and {test}"
    guards.add(test, f"the layout of {path}")


def _guard_data(guards: Guards, argument: Argument) -> None:
    path, value, name = argument.path, argument.value, guards.name
    guards.add(f"type({path}) is {name(type(value))}", f"the type of {path}")
    if type(value) is int:
        guards.add(f"abs({path}) < {LARGEST_COUNT}", path)
    if isinstance(value, Tensor):
        _guard_tensor(guards, argument)
    if isinstance(value, Tensor | np.ndarray):
        test = f"(x := {argument.array}).shape == {value.shape} and x.dtype == {name(value.dtype)}"
        guards.add(test, f"the shape or dtype of {guards.readable(path)}")


def _guard_tensor(guards: Guards, argument: Argument) -> None:
    """Guard what a tensor has and an array lacks."""
    path, value, name = argument.path, argument.value, guards.name
    fields, tracked = Fields(path), stored_requires_grad(value)
    # This brings a view up to date, so the tests after it can read the tensor's own fields.
    guards.add(f"{fields.link} is None or {fields.present.tensor} is not None", path)
    remembers = f"{fields.logits} and {name(_remembers)}({path})"
    guards.add(f"({remembers}) is {_remembers(value)}", f"the origin of {path}")
    leaf = f" and {path}.is_leaf is {value.is_leaf}" if tracked else ""
    guards.add(f"{fields.requires_grad} is {tracked}{leaf}", f"{path}.requires_grad")
    if argument.hooks is not None:
        guards.value(f"getattr({path}, '_registered_hooks', ())", argument.hooks, f"the hooks of {path}")
    if argument.strides_matter:
        guards.add(f"{name(strides_of)}({path}) == {strides_of(value)}", f"the strides of {path}")
