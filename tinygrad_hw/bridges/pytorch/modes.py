"""A model's own `train` method, which may keep layers frozen, clear a cache or merge weights."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .copying import settings_of
from .memory import Attributes
from .values import to_array, to_tensor

Assignment = tuple[Any, str, Any]  # One of our modules or tensors, the name of an attribute, and its value.


class _NeedsValuesError(Exception):
    """The method computes with tensors, so the private copy's zeros will not do."""


class _WithoutValues(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, *args: Any, **kwargs: Any) -> Any:
        raise _NeedsValuesError


def switch_mode(model: torch.nn.Module, mode: bool, parts: list[tuple[Any, Any]]) -> list[Assignment]:
    """Call `train` on the private copy. `parts` pairs its modules with ours, which are to follow them."""
    weights = [
        (theirs, name, getattr(ours, name))
        for theirs, ours in parts
        for name, x in (theirs._parameters | theirs._buffers).items()
        if x is not None
    ]
    attributes = Attributes(model)
    assignments: list[Assignment] = []
    try:
        with _WithoutValues():
            model.train(mode)
    except _NeedsValuesError:
        attributes.restore()
        assignments += _with_values(model, mode, weights)
    for theirs, ours in parts:
        assignments += [(ours, name, value) for name, value in settings_of(theirs).items()]
    for theirs, name, weight in weights:
        if getattr(theirs, name).requires_grad != weight.requires_grad:
            assignments.append((weight, "requires_grad", not weight.requires_grad))
    settings = {name for theirs, _ in parts for name in settings_of(theirs)}
    if any(name not in settings for _, name in attributes.changes()):  # Earlier graphs may be out of date.
        assignments.append((parts[0][1], "_revision", parts[0][1]._revision + 1))
    return assignments


def _with_values(model: torch.nn.Module, mode: bool, weights: list[tuple[Any, str, Any]]) -> list[Assignment]:
    for theirs, name, weight in weights:
        getattr(theirs, name).data = torch.from_numpy(weight.numpy())
    model.train(mode)
    return [
        (weight, "data", to_tensor(getattr(theirs, name).detach()))
        for theirs, name, weight in weights
        if to_array(getattr(theirs, name)).tobytes() != weight.numpy().tobytes()
    ]
