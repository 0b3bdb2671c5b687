"""The function that a transform traces runs only once, so its side effects are refused."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ..core import hooks
from ..core.ownership import is_library
from ..core.primitive import Primitive
from ..core.replay import Replay


def call_body(transform: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a transform's function. Unless it is the engine's own, the compiler's watcher looks on."""
    inner = inspect.unwrap(function)
    if isinstance(inner, Primitive | Replay) or (
        inspect.isfunction(inner) and is_library(inner.__code__.co_filename)
    ):
        return function(*args, **kwargs)
    return hooks.call_watched(transform, function, args, kwargs)
