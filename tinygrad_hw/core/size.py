"""`x.size`, which is a number in NumPy and a method in PyTorch."""

from __future__ import annotations

import functools
import math
from typing import Any, overload

from . import tree
from .graph import Shape


class Size(int):
    """The number of elements. Called, it gives the shape, or the length of one axis."""

    _shape: Shape

    @overload
    def __call__(self, dim: None = None) -> Shape: ...
    @overload
    def __call__(self, dim: int) -> int: ...
    def __call__(self, dim: int | None = None) -> Shape | int:
        return self._shape if dim is None else self._shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)

    # NumPy takes a subclass of int for an int64, which would make float64 of `float32 / x.size`.

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return self.__array_function__(getattr(ufunc, method), (), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = tree.map_leaves(lambda x: int(x) if type(x) is Size else x, (args, kwargs))
        return function(*args, **kwargs)


@functools.lru_cache(maxsize=1024)
def size_of(shape: Shape) -> Size:
    """The `size` of a tensor of this shape."""
    size = Size(math.prod(shape))
    size._shape = shape
    return size
