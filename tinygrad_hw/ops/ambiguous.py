"""Spellings that mean one thing in NumPy and another in PyTorch. They refuse to guess.

`tg.name` and the methods come here. `np.name(tensor)` can only mean one thing, and does not.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..core.dispatch import OPS
from ..core.tensor import Tensor
from . import diagonals, elementwise, gathering, products, reductions, repetition, sorting, splitting
from .creation import as_floats


class Unpaired(Tensor):
    """Values alone, from a call that PyTorch would answer with a pair of values and indices."""

    __slots__ = ()

    def _refuse(self) -> NoReturn:
        raise TypeError(
            "max, min and sort return only values, as in NumPy, not PyTorch's (values, indices). "
            "Get the indices from argmax, argmin or argsort, or both from topk. "
            "To index, unpack or loop over the values, name the axis: x.max(axis=1)."
        )

    values = indices = property(lambda self: self._refuse())

    def __getitem__(self, index: Any) -> Tensor:
        return self._refuse() if type(index) is int and index in (0, 1) else Tensor.__getitem__(self, index)

    def __iter__(self) -> Iterator[Tensor]:
        self._refuse()  # A loop over the values cannot be told from `values, indices = ...`.


def _values_only(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def call(x: Any, *args: Any, **kwargs: Any) -> Tensor:
        if args and isinstance(args[0], Tensor):
            raise TypeError(f"{function.__name__} takes an axis; compare two tensors with maximum or minimum")
        result = function(x, *args, **kwargs)
        if (
            (args and isinstance(args[0], int | np.integer))
            or "dim" in kwargs
            or ("descending" in kwargs and "axis" not in kwargs)
        ):
            result.__class__ = Unpaired
        return result

    return call


def _with_divisor(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        # Only PyTorch takes booleans by position: (x, unbiased), or (x, dim, unbiased, keepdim).
        if (first := next((i for i, flag in enumerate(args[:3]) if type(flag) is bool), None)) is not None:
            flags = dict(zip(("unbiased", "keepdim")[: len(args) - first], args[first:], strict=True))
            return call(*args[:first], **flags, **kwargs)
        if "unbiased" in kwargs:
            unbiased = kwargs.pop("unbiased")
            return function(*args, ddof=int(unbiased), **kwargs)
        if {"dim", "keepdim"} & set(kwargs) and not {"ddof", "correction"} & set(kwargs):
            raise TypeError(
                f"{function.__name__} divides by n in NumPy, but by n - 1 in PyTorch, whose keywords this "
                "call has. Add correction=1 for PyTorch's result, or correction=0 for NumPy's."
            )
        return function(*args, **kwargs)

    return call


max, min = map(_values_only, (reductions.max, reductions.min))
sort = _values_only(sorting.sort)
var, std = map(_with_divisor, (reductions.var, reductions.std))


def _refuse_split(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(
        "split takes the number of parts, or the places to cut, in NumPy, but the parts' sizes in PyTorch. "
        "Write x.split_with_sizes(sizes, dim) for PyTorch's, or tg.split(x, parts, axis=...) for NumPy's."
    )


@functools.wraps(splitting.split)
def split(*args: Any, **kwargs: Any) -> list[Tensor]:
    return (_refuse_split if "dim" in kwargs else splitting.split)(*args, **kwargs)


def _repeat(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if "axis" not in kwargs:
        raise TypeError(
            "x.repeat repeats each element in NumPy, but the whole tensor in PyTorch. "
            "Write x.tile(counts) for PyTorch's, or x.repeat(count, axis=...) for NumPy's."
        )
    return repetition.repeat(x, *args, **kwargs)


def _sort(x: Tensor, *args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(
        "x.sort sorts in place in NumPy, but returns values and indices in PyTorch. "
        "Write tg.sort(x) for the values, x.argsort() for the indices, or x.topk(k) for both."
    )


def _nonzero(x: Tensor, *, as_tuple: bool | None = None) -> Any:
    if as_tuple is None:
        raise TypeError(
            "x.nonzero gives a tuple in NumPy, but a matrix in PyTorch. Pass as_tuple=True or as_tuple=False."
        )
    return gathering.nonzero(x) if as_tuple else gathering.argwhere(x)


def _cross(x: Tensor, other: Any, dim: int | None = None) -> Tensor:
    """Only PyTorch has the method. By default it takes the first axis of size 3."""
    first = x.shape.index(3) - x.ndim if 3 in x.shape else -1
    return products.cross(x, other, axis=first if dim is None else dim)


def _diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """Only PyTorch has the method. Unlike NumPy's function, it copies."""
    return diagonals.diag(x, diagonal).copy()


def _reciprocal(x: Tensor) -> Tensor:
    """Only PyTorch has the method. Unlike NumPy's function, it does not round."""
    return elementwise.reciprocal(as_floats(x))


_METHODS: dict[str, Callable[..., Any]] = {
    "max": max, "min": min, "var": var, "std": std,
    "split": _refuse_split, "repeat": _repeat, "sort": _sort, "nonzero": _nonzero,
    "cross": _cross, "reciprocal": _reciprocal, "diag": _diag,
}  # fmt: skip
OPS.update({f"Tensor.{name}": method for name, method in _METHODS.items()})
