"""The compiler. docs/architecture.md walks through its stages."""

from collections.abc import Callable
from typing import Any

from ..core import hooks
from .errors import RecompileWarning, TraceError, VerificationError
from .runtime.function import Jit, jit

__all__ = ["Jit", "RecompileWarning", "TraceError", "VerificationError", "jit"]


def _call_watched(
    transform: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    from .capture import body_watcher  # Most programs never need it, and it is slow to import.

    return body_watcher.call_body(transform, function, args, kwargs)


def _kernel(
    function: Callable[..., Any], types: tuple[Any, ...], settings: tuple[tuple[str, Any], ...]
) -> hooks.Kernel | None:
    from .runtime import eager  # It imports LLVM, which work on small tensors never needs.

    hooks.kernel = eager.kernel
    return eager.kernel(function, types, settings)


hooks.call_watched, hooks.kernel = _call_watched, _kernel
