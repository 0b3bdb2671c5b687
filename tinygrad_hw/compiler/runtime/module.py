"""`tg.jit` of a module, which is still that module to its parent, its optimiser and its user."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ...nn import Module

if TYPE_CHECKING:
    from .function import Jit


@functools.cache
def _compiled_class(kind: Any) -> type[Module]:
    class CompiledModule(kind):  # type: ignore[misc]
        __slots__ = ("__wrapped__",)

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return self.__wrapped__(*args, **kwargs)

        def __reduce__(self) -> tuple[Any, ...]:
            return compiled_module, (self.__wrapped__.__wrapped__, self.__wrapped__)

        def __getattr__(self, name: str) -> Any:
            function = self.__wrapped__
            is_jits = name in ("loop", "kernels", "compilations")
            return getattr(function if is_jits else function.__wrapped__, name)

    CompiledModule.__name__ = kind.__name__
    return CompiledModule


def compiled_module(module: Module, function: Jit[..., Any]) -> Module:
    """A twin that shares all the module's attributes, and whose calls go to `function`."""
    kind: Any = type(module)
    twin = object.__new__(_compiled_class(kind))
    object.__setattr__(twin, "__dict__", vars(module))
    object.__setattr__(twin, "__wrapped__", function)
    return twin
