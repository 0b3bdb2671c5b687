"""Running PyTorch's and JAX's own backward passes on NumPy arrays, for the gradient checker."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Callable
from typing import Any

from ...core import tree
from .program import Call, Program

# By the name of a package, the module here that runs its code.
_BRIDGES = {"torch": "pytorch", "jax": "jax", "jaxlib": "jax"}


def bridge_for(module: str) -> str | None:
    return _BRIDGES.get(module.partition(".")[0])


def bridge_of(value: Any) -> str | None:
    """The bridge for a framework's array, module, class or function, or for a method of one."""
    if isinstance(value, functools.partial):
        return bridge_among([value.func, value.args, value.keywords])
    owner = getattr(value, "__self__", None)
    if owner is not None and (bridge := bridge_of(owner)):
        return bridge
    kind = value if isinstance(value, type) else type(value)
    owners = [value] if inspect.isroutine(value) else kind.__mro__
    return next(filter(None, (bridge_for(str(getattr(x, "__module__", ""))) for x in owners)), None)


def bridge_among(values: Any, floats_only: bool = False) -> str | None:
    """With `floats_only`, another framework's integers do not count: any function can take them as labels."""
    leaves = tree.leaves(values)
    if floats_only:
        leaves = [x for x in leaves if not re.search("int|bool", str(getattr(x, "dtype", "")))]
    return next(filter(None, map(bridge_of, leaves)), None)


def wrapped_function(function: Any) -> Any:
    """The Python function behind a `torch.library` op, which has no signature of its own."""
    return getattr(function, "_init_fn", function)


def program_of(bridge: str, call: Call) -> Program:
    """Only this imports the framework."""
    load: Callable[[Call], Program] = importlib.import_module(f"{__name__}.{bridge}").load
    return load(call)
