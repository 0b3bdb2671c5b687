"""What a lower layer needs from a higher one. The higher one fills these in when it is imported."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .graph import Array, Shape

# `call_watched(transform, function, args, kwargs)` calls the function of a `scan`, `vmap` or `checkpoint`,
# and refuses its side effects. The compiler's watcher does that.
call_watched: Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class Constant(NamedTuple):
    """The type of an operand that is compiled in. Its class tells 1 from 1.0 and True."""

    kind: type
    value: Any


class Kernel(Protocol):
    """Machine code for one function, on operands of fixed shapes."""

    results: list[tuple[Shape, np.dtype[Any]]]
    several: bool  # Whether the function returns a tuple.

    def run(self, control: Array, *arrays: Array) -> None:
        """Fill the results from the operands that are not constants.

        `control` has the first step, the step to stop before, and the bytes that each array moves in a step.
        """


# `kernel(function, types, settings)` traces and compiles a function, or finds it in a cache. An operand's
# type is `(shape, dtype)`, `float` or `int` for a number that may change, or a `Constant`. The result is
# None if the function fails, or if NumPy would have to do a part of its work.
kernel: Callable[[Callable[..., Any], tuple[Any, ...], tuple[tuple[str, Any], ...]], Kernel | None]

Call: TypeAlias = tuple[Any, tuple[Any, ...], dict[str, Any]]  # A function, its arguments and its keywords.

# `as_ours(function, args, kwargs)` imports a PyTorch module, and turns the PyTorch tensors among the
# arguments into ours. Anything else comes back as it is.
as_ours: Callable[[Any, tuple[Any, ...], dict[str, Any]], Call]

# `written_class(module)` is the class that its author wrote, whose `__init__` and `forward` name its settings
# and inputs. For a module that came from PyTorch, that is PyTorch's class.
written_class: Callable[[Any], type[Any]] = type
