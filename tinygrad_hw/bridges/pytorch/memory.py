"""Noticing what a model remembers in its attributes from one call to the next, which a graph would freeze."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterator
from typing import Any, Self

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from .errors import TorchImportError
from .marks import MARK, Mark, Store
from .structure import SYMBOLS, can_open, flatten, unflatten
from .values import aside, blank, numpy_dtype, version_of

Place = tuple[str, Any]  # The path of a module, or of an object or a dict in one, and a name there.

_PYTORCHS_OWN = {*vars(torch.nn.Module()), "_flat_weights", "_flat_weight_refs"} - {"training"}
_NUMBERS = (bool, int, float)


class Attributes:
    """A block after which all that a model's modules hold is put back."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._modules = dict(model.named_modules())
        self._namespaces = {path: vars(module) for path, module in self._modules.items()}
        containers = dict(_containers(self._values(), set()))
        self._namespaces |= {path: x for path, x in containers.items() if isinstance(x, dict)}
        self._before = self._values()
        holders = [x for module in self._modules.values() for x in (vars(module), module._buffers)]
        holders += [
            x for x in containers.values() if type(x) in (list, dict, deque, OrderedDict, defaultdict)
        ]
        self._contents = {id(holder): (holder, holder.copy()) for holder in holders}
        self._versions = {place: version_of(x) for place, x in self._before.items() if torch.is_tensor(x)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()

    def restore(self) -> None:
        for holder, contents in self._contents.values():
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(contents)

    def _buffers(self, path: str) -> dict[str, Any]:
        return self._modules[path]._buffers if path in self._modules else {}

    def _values(self) -> dict[Place, Any]:
        return {
            (path, name): value
            for path, namespace in self._namespaces.items()
            for name, value in {**namespace, **self._buffers(path)}.items()
            if name not in _PYTORCHS_OWN
        }

    def changes(self) -> dict[Place, Any]:
        """A copy of each value that has changed."""
        changed = {place: x for place, x in self._values().items() if self._has_changed(place, x)}
        return {place: unflatten(*flatten(x, torch.Tensor)[::-1]) for place, x in changed.items()}

    def _has_changed(self, place: Place, value: Any) -> bool:
        before = self._before.get(place)
        if before is not None and place[1] in self._buffers(place[0]):
            return False  # The graph updates it.
        if value is not before:
            return not (type(value) is type(before) in _NUMBERS and value == before)
        if place in self._versions and version_of(self._before[place]) != self._versions[place]:
            raise _remembers(place)
        return id(value) in self._contents and _identities(value) != _identities(self._contents[id(value)][1])

    def assign_examples(self, values: dict[Place, Any]) -> None:
        """Store these values, with zeros for a graph's tensors."""
        for (path, name), value in values.items():
            leaves, structure = flatten(value, torch.Tensor | SYMBOLS)
            holder = self._buffers(path) if name in self._buffers(path) else self._namespaces[path]
            holder[name] = unflatten(structure, map(_example, leaves))


def _containers(values: dict[Place, Any], seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The lists and dicts in these values, by path. An object counts as the dict of its attributes."""
    for place, value in values.items():
        if id(value) in seen or not (can_open(value) or isinstance(value, deque)):
            continue
        seen.add(id(value))
        holder = value if isinstance(value, dict | list | tuple | deque) else getattr(value, "__dict__", {})
        items = holder.items() if isinstance(holder, dict) else enumerate(holder)
        yield _path(place), holder
        yield from _containers({(_path(place), key): item for key, item in items}, seen)


def _path(place: Place) -> str:
    return f"{place[0]}.{place[1]}".removeprefix(".")


def _identities(holder: Any) -> list[int]:
    return list(map(id, holder.values() if isinstance(holder, dict) else holder))


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return optimization_hint(value) if isinstance(value, torch.SymInt | int) else 0
    shape, dtype = tuple(map(_example, value.shape)), numpy_dtype(value.dtype)
    return aside(lambda: blank(shape, dtype))


def stored_from_values(exported: torch.export.ExportedProgram, marks: list[Mark]) -> set[Place]:
    """The places where a call stores what depends on the values of its inputs, or on chance."""
    inputs = exported.graph_signature.user_inputs
    varying: set[torch.fx.Node] = set()
    places = set()
    for node in exported.graph.nodes:
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        if node.name in inputs or is_random or not varying.isdisjoint(_value_operands(node)):
            varying.add(node)
            if node.target is MARK and isinstance(mark := marks[node.args[0]], Store):
                places.add(mark.place)
    return places


def _value_operands(node: torch.fx.Node) -> list[torch.fx.Node]:
    """The operands of which an op reads more than the shape and the dtype."""
    name = getattr(node.target, "__name__", "").partition(".")[0]
    if name.startswith(("sym_", "new_")) or name.endswith("_like"):
        return []
    operands: list[torch.fx.Node] = node.all_input_nodes
    return operands[:1] if name.endswith("_as") else operands


def refuse_memory(
    first: dict[Place, Any], second: dict[Place, Any], varying: Collection[Place], is_same_graph: bool
) -> None:
    """Refuse a model that remembers in its attributes, given what two calls in a row have stored there.

    A cache is filled once, from sizes and weights. A record, such as the latest attention weights, is never
    read. Both may pass.
    """
    for place, value in first.items():
        counts = type(value) in _NUMBERS and place in second
        if counts or (not is_same_graph and (place in second or place in varying or value is True)):
            raise _remembers(place)


def _remembers(place: Place) -> TorchImportError:
    return TorchImportError(
        f"the model keeps {_path(place)} from one call to the next, which a graph would "
        "freeze. Make it a buffer that starts as a tensor, or pass it in and return it."
    )
