"""Saying why a model cannot be exported, and noticing what export would silently freeze."""

from __future__ import annotations

import os
import pickle
import random
import traceback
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
        self._before = {path: dict(vars(module)) for path, module in self._modules.items()}
        self._buffers = {path: dict(module._buffers) for path, module in self._modules.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for path, module in self._modules.items():
            vars(module).clear()
            vars(module).update(self._before[path])
            module._buffers.clear()
            module._buffers.update(self._buffers[path])

    def changes(self) -> dict[tuple[str, str], Any]:
        """The new values, by the module's path and the name. Zeros stand for the graph's tensors."""
        found = {}
        for path, module in self._modules.items():
            new_buffers = {
                name: x for name, x in module._buffers.items() if self._buffers[path].get(name) is None
            }
            for name, value in (vars(module) | new_buffers).items():
                before = self._before[path].get(name)
                is_same = value is before or (type(value) is type(before) in _NUMBERS and value == before)
                if not is_same and not name.startswith("_flat_weight"):  # A recurrent layer's own list.
                    leaves, structure = flatten(value, torch.Tensor | SYMBOLS)
                    found[path, name] = unflatten(structure, map(_example, leaves)) if leaves else value
        return found

    def assign(self, values: dict[tuple[str, str], Any]) -> None:
        for (path, name), value in values.items():
            vars(self._modules[path])[name] = value


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return optimization_hint(value) if isinstance(value, torch.SymInt | int) else 0
    shape, dtype = tuple(map(_example, value.shape)), numpy_dtype(value.dtype)
    return aside(lambda: blank(shape, dtype))


def refuse_memory(first: dict[Any, Any], second: dict[Any, Any], is_same_graph: bool) -> None:
    """Refuse a model that remembers in its attributes, given what two calls in a row have stored there.

    A cache is filled once, and a record, such as the latest attention weights, is never read. Both may pass.
    """
    for place, value in first.items():
        counts = type(value) in _NUMBERS and place in second
        if counts or (not is_same_graph and (place in second or value is True)):
            raise TorchImportError(
                f"the model keeps {'.'.join(filter(None, place))} from one call to the next, which a graph "
                "would freeze. Make it a buffer and update it in place, or pass it in and return it."
            )
