"""Recognising PyTorch's modules and parameters, without importing it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

_WEIGHTED = {"torch.nn.modules.module.Module", "torch.nn.parameter.Parameter"}
CONSTANTS = {"torch.dtype", "torch.device"}  # Classes whose objects never change.

# By the full name of a class of PyTorch modules, how to make our module from one of them.
REPLACEMENTS: dict[str, Callable[[Any], Any]] = {}


def full_name(kind: type) -> str:
    """A class's name after that of its module, by which it is known without importing that."""
    return f"{kind.__module__}.{kind.__qualname__}"


@functools.lru_cache(256)
def _is_pytorchs(kind: type) -> bool:
    return not _WEIGHTED.isdisjoint(map(full_name, kind.__mro__))


def is_pytorchs(kind: type) -> bool:
    """Whether this is a class of PyTorch's modules or parameters."""
    return _is_pytorchs(kind)  # A compiled step would call a cached function again before each run.


def refusal(kind: type, place: str) -> TypeError:
    """The error for a PyTorch module or parameter at a place in one of our modules."""
    is_einops = kind.__module__.startswith("einops.")
    source = "einops.layers.tinygrad_hw" if is_einops else "tinygrad_hw.nn"
    return TypeError(
        f"{place} would hold a PyTorch object ({full_name(kind)}), whose weights could be neither trained "
        f"nor saved here. Build it from {source}, and copy any weights with load_state_dict."
    )
