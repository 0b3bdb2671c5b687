"""NumPy values that remember having lost a graph.

A derivative taken at ndarrays is an ndarray, since SciPy takes nothing else. If it depended on a tracked
tensor, it and all that NumPy computes from it carry a mark, and a backward pass that reaches one raises.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import tree
from .dtypes import is_inexact

LOST_GRAPH = (
    "this loss uses a derivative that was taken at ndarrays or numbers, so it is an ndarray and has lost its "
    "dependence on the tensors that need a gradient. To train through it, pass a tensor, as in "
    "tg.grad(f)(tg.tensor(x)). If it is meant as a constant, say so with tg.detach(derivative)."
)


# The derivative of these is 0, so their results have lost nothing.
_FLAT = ("empty_like", "ones_like", "zeros_like", "sign", "floor", "ceil", "trunc", "rint", "round", "around")
_SCALAR_METHODS = (
    "__getitem__", "__repr__", "astype", "clip", "conj", "conjugate", "copy", "cumsum", "flatten", "max",
    "mean", "min", "prod", "ravel", "reshape", "squeeze", "std", "sum", "take", "trace", "transpose", "var",
)  # fmt: skip


def _array_function(self: Any, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy computes on plain values, and the results are marked."""
    if any(hasattr(leaf, "requires_grad") for leaf in tree.leaves((args, kwargs))):
        return NotImplemented  # The tensor's own method runs next.
    plain_args, plain_kwargs = tree.map_leaves(_plain, (args, kwargs))
    result = function(*plain_args, **plain_kwargs)
    if _name_of(function) in _FLAT:
        return result
    outs = [x for x in tree.leaves(kwargs.get("out")) if isinstance(x, MARKED)]
    return outs[0] if len(outs) == 1 else tree.map_leaves(mark, result)


def _name_of(function: Any) -> str:
    ufunc = getattr(function, "__self__", None)
    return str(getattr(ufunc if isinstance(ufunc, np.ufunc) else function, "__name__", ""))


def _array_ufunc(self: Any, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    return _array_function(self, getattr(ufunc, method), (), args, kwargs)


def _method(name: str) -> Callable[..., Any]:
    def apply(self: Any, *others: Any, **options: Any) -> Any:
        if any(hasattr(other, "requires_grad") for other in others):
            is_operator = name.startswith("__")
            return NotImplemented if is_operator else getattr(np, name)(self, *others, **options)
        return mark(getattr(_plain(self), name)(*map(_plain, others), **options))

    return apply


class MarkedArray(np.ndarray[Any, Any]):
    """An ndarray whose graph is lost."""

    __array_function__ = _array_function  # type: ignore[assignment]
    __array_ufunc__ = _array_ufunc
    mean, std, var, take, trace = map(_method, ("mean", "std", "var", "take", "trace"))

    def __getitem__(self, index: Any) -> Any:
        return mark(super().__getitem__(index))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def __repr__(self) -> str:
        return repr(_plain(self))


def _scalar_class(kind: type) -> type:
    """NumPy's scalars do their arithmetic without calling a ufunc, and crash if they have a second base."""
    binary = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
    operators = [*binary, *(f"r{name}" for name in binary), "neg", "pos", "abs"]
    names = [*(f"__{name}__" for name in operators), *_SCALAR_METHODS]
    members: dict[str, Any] = {name: _method(name) for name in names if hasattr(kind, name)}
    members |= {"__array_function__": _array_function, "__array_ufunc__": _array_ufunc}
    members["real"] = property(lambda self: mark(_plain(self).real))
    members["imag"] = property(lambda self: mark(_plain(self).imag))
    return type(f"Marked_{kind.__name__}", (kind,), members)


_SCALARS: dict[type, type] = {
    kind: _scalar_class(kind) for kind in (np.float16, np.float32, np.float64, np.complex64, np.complex128)
}
MARKED = (MarkedArray, *_SCALARS.values())


def mark(value: Any) -> Any:
    """Mark an array or a NumPy scalar, if it holds floats."""
    if isinstance(value, np.ndarray):
        return value.view(MarkedArray if is_inexact(value.dtype) else np.ndarray)
    return _SCALARS[type(value)](value) if type(value) in _SCALARS else value


def is_marked(value: Any) -> bool:
    """Whether a value is marked, or is a list that holds one that is."""
    if isinstance(value, list | tuple):
        return any(map(is_marked, value))
    return isinstance(value, MARKED) and is_inexact(np.asarray(value).dtype)


def _plain(value: Any) -> Any:
    if not isinstance(value, MARKED):
        return value
    return np.asarray(value) if isinstance(value, np.ndarray) else np.asarray(value)[()]
