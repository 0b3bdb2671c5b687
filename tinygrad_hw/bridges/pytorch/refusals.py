"""Saying why a model cannot be exported, and noticing what export would silently freeze."""

from __future__ import annotations

import os
import pickle
import random
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from ...core.ownership import is_library, quoted
from .errors import TorchImportError
from .marks import SYMBOLS
from .structure import flatten, unflatten
from .values import aside, blank, numpy_dtype

Place = tuple[str, str]  # A module's path, and the name of its attribute.

_PYTORCHS_OWN = ("_flat_weight", "_parameters", "_buffers", "_modules")
_NUMBERS = (bool, int, float)
_PYTORCH = os.path.dirname(torch.__file__) + os.sep
_PYTHON = os.path.dirname(os.__file__) + os.sep
_ON_VALUES = (
    "Its Python depends on a tensor's values, which one graph cannot hold. Write the choice with torch.where "
    "or torch.cond, or import the parts on either side of it and choose in your own code."
)
_OTHERWISE = "If this call works in PyTorch, change that line, or import the submodules one by one."


@contextmanager
def explained(model: torch.nn.Module) -> Iterator[None]:
    """Give an error from exporting the model's line, and a way out."""
    try:
        yield
    except TorchImportError:
        raise
    except Exception as error:
        lines = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
        own = [line for line in lines if _is_the_models(line[0])]
        reason = str(error).strip().partition("\n")[0]
        on_values = "DataDependent" in type(error).__name__ or ".numpy()" in reason
        raise TorchImportError(
            f"PyTorch cannot export {type(model).__name__}: {type(error).__name__}: {reason}"
            f"{quoted(own[-1] if own else None)}\n{_ON_VALUES if on_values else _OTHERWISE}"
        ) from error


def _is_the_models(file: str) -> bool:
    is_standard = file.startswith(_PYTHON) and "-packages" not in file
    return not (is_standard or is_library(file) or file.startswith((_PYTORCH, "<string>", "<frozen")))


@contextmanager
def without_pythons_randomness() -> Iterator[None]:
    """Refuse a model that draws from `random` or `np.random`, since its graph would hold a single draw."""
    before = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        has_drawn = pickle.dumps(before) != pickle.dumps((random.getstate(), np.random.get_state()))
        random.setstate(before[0])
        np.random.set_state(before[1])
    if has_drawn:
        raise TorchImportError(
            "the model draws from Python's or NumPy's random numbers, and its graph would repeat one draw. "
            "Draw with torch.rand, or turn that part of the model off."
        )


class Attributes:
    """A block after which the attributes and buffers of a model's modules are put back."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._modules = dict(model.named_modules())
        self._before = self._values()
        holders = [x for module in self._modules.values() for x in (vars(module), module._buffers)]
        holders += [x for x in self._before.values() if type(x) in (list, dict, deque)]
        self._contents = {id(holder): (holder, holder.copy()) for holder in holders}
        self._versions = {place: x._version for place, x in self._before.items() if torch.is_tensor(x)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for holder, contents in self._contents.values():
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(contents)

    def _values(self) -> dict[Place, Any]:
        return {
            (path, name): value
            for path, module in self._modules.items()
            for name, value in (vars(module) | module._buffers).items()
            if not name.startswith(_PYTORCHS_OWN)
        }

    def changes(self) -> dict[Place, Any]:
        """The new values. Zeros stand for the graph's tensors."""
        found = {}
        for place, value in self._values().items():
            if self._has_changed(place, value):
                leaves, structure = flatten(value, torch.Tensor | SYMBOLS)
                found[place] = unflatten(structure, map(_example, leaves))
        return found

    def _has_changed(self, place: Place, value: Any) -> bool:
        before = self._before.get(place)
        if before is not None and place[1] in self._modules[place[0]]._buffers:
            return False  # The graph updates it.
        if value is not before:
            return not (type(value) is type(before) in _NUMBERS and value == before)
        if place in self._versions and self._before[place]._version != self._versions[place]:
            raise _remembers(place)
        return id(value) in self._contents and _identities(value) != _identities(self._contents[id(value)][1])

    def assign(self, values: dict[Place, Any]) -> None:
        for (path, name), value in values.items():
            module = self._modules[path]
            (module._buffers if name in module._buffers else vars(module))[name] = value


def _identities(holder: Any) -> list[int]:
    return list(map(id, holder.values() if isinstance(holder, dict) else holder))


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return optimization_hint(value) if isinstance(value, torch.SymInt | int) else 0
    shape, dtype = tuple(map(_example, value.shape)), numpy_dtype(value.dtype)
    return aside(lambda: blank(shape, dtype))


def refuse_memory(first: dict[Place, Any], second: dict[Place, Any], is_same_graph: bool) -> None:
    """Refuse a model that remembers in its attributes, given what two calls in a row have stored there.

    A cache is filled once, and a record, such as the latest attention weights, is never read. Both may pass.
    """
    for place, value in first.items():
        counts = type(value) in _NUMBERS and place in second
        if counts or (not is_same_graph and (place in second or value is True)):
            raise _remembers(place)


def _remembers(place: Place) -> TorchImportError:
    return TorchImportError(
        f"the model keeps {'.'.join(filter(None, place))} from one call to the next, which a graph would "
        "freeze. Make it a buffer, or pass it in and return it."
    )
