"""Spellings that mean one thing in NumPy and another in PyTorch. They refuse to guess.

`tg.name` and the methods come here. `np.name(tensor)` can only mean one thing, and does not.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NoReturn, cast

import numpy as np

from ..core.dispatch import F, register, register_as, takes_arguments_of
from ..core.tensor import Tensor, TensorLike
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


def _values_only(function: F) -> F:
    @functools.wraps(function)
    def call(x: Any, *args: Any, **kwargs: Any) -> Tensor:
        if args and isinstance(args[0], Tensor):
            raise TypeError(f"{function.__name__} takes an axis; compare two tensors with maximum or minimum")
        result: Tensor = function(x, *args, **kwargs)
        has_bare_axis = bool(args) and isinstance(args[0], int | np.integer)
        has_pytorch_keyword = "dim" in kwargs or ("descending" in kwargs and "axis" not in kwargs)
        if has_bare_axis or has_pytorch_keyword:
            result.__class__ = Unpaired
        return result

    return cast(F, call)


def _with_divisor(function: F) -> F:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Only PyTorch takes booleans by position: (x, unbiased), or (x, dim, unbiased, keepdim).
        for position, value in enumerate(args[:3]):
            if type(value) is bool:
                flags = args[position:]
                names = ("unbiased", "keepdim")[: len(flags)]
                return call(*args[:position], **dict(zip(names, flags, strict=True)), **kwargs)
        if "unbiased" in kwargs:
            unbiased = kwargs.pop("unbiased")
            return function(*args, ddof=int(unbiased), **kwargs)
        if {"dim", "keepdim"} & set(kwargs) and not {"ddof", "correction"} & set(kwargs):
            raise TypeError(
                f"{function.__name__} divides by n in NumPy, but by n - 1 in PyTorch, whose keywords this "
                "call has. Add correction=1 for PyTorch's result, or correction=0 for NumPy's."
            )
        return function(*args, **kwargs)

    return cast(F, call)


max = register(_values_only(reductions.max), "Tensor.max")
min = register(_values_only(reductions.min), "Tensor.min")
var = register(_with_divisor(reductions.var), "Tensor.var")
std = register(_with_divisor(reductions.std), "Tensor.std")
sort = _values_only(sorting.sort)


@register_as("Tensor.split")
def _refuse_split(x: Tensor, parts: Any = None, axis: int = 0, **settings: Any) -> NoReturn:
    """Refused, since NumPy and PyTorch disagree on it. Use `split_with_sizes`, `chunk` or `tg.split`."""
    raise TypeError(
        "split takes the number of parts, or the places to cut, in NumPy, but the parts' sizes in PyTorch. "
        "Write x.split_with_sizes(sizes, dim) for PyTorch's, or tg.split(x, parts, axis=...) for NumPy's."
    )


@functools.wraps(splitting.split)
def split(x: Any, *args: Any, **kwargs: Any) -> list[Tensor]:
    if "dim" in kwargs:
        _refuse_split(x)
    return splitting.split(x, *args, **kwargs)


@register_as("Tensor.repeat")
@takes_arguments_of(repetition.repeat)
def _repeat(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Repeat each element, as in NumPy. `axis` must be named, since PyTorch's `repeat` is our `tile`."""
    if "axis" not in kwargs:
        raise TypeError(
            "x.repeat repeats each element in NumPy, but the whole tensor in PyTorch. "
            "Write x.tile(counts) for PyTorch's, or x.repeat(count, axis=...) for NumPy's."
        )
    return repetition.repeat(x, *args, **kwargs)


@register_as("Tensor.sort")
def _sort(x: Tensor, axis: int = -1, *flags: Any, **settings: Any) -> NoReturn:
    """Refused, since NumPy and PyTorch disagree on it. Use `tg.sort`, `argsort` or `topk`."""
    raise TypeError(
        "x.sort sorts in place in NumPy, but returns values and indices in PyTorch. "
        "Write tg.sort(x) for the values, x.argsort() for the indices, or x.topk(k) for both."
    )


@register_as("Tensor.nonzero")
def _nonzero(x: Tensor, *, as_tuple: bool | None = None) -> Any:
    """The positions that are not zero. `as_tuple` must choose: a tensor for each axis, or one matrix."""
    if as_tuple is None:
        raise TypeError(
            "x.nonzero gives a tuple in NumPy, but a matrix in PyTorch. Pass as_tuple=True or as_tuple=False."
        )
    return gathering.nonzero(x) if as_tuple else gathering.argwhere(x)


@register_as("Tensor.cross")
def _cross(x: Tensor, other: TensorLike, dim: int | None = None) -> Tensor:
    """The cross products along an axis. As in PyTorch, it is by default the first of size 3."""
    first = x.shape.index(3) - x.ndim if 3 in x.shape else -1
    return products.cross(x, other, axis=first if dim is None else dim)


@register_as("Tensor.diag")
def _diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """A vector as a diagonal matrix, or a matrix's diagonal. As in PyTorch, it is a copy."""
    return diagonals.diag(x, diagonal).copy()


@register_as("Tensor.reciprocal")
def _reciprocal(x: Tensor) -> Tensor:
    """`1 / x` for each element. As in PyTorch, integers give floats."""
    return elementwise.reciprocal(as_floats(x))
