"""Names that NumPy and PyTorch both have, with different meanings. The table at the end lists them.

A call that only one library could mean gets that library's meaning. One that both could mean keeps NumPy's
or raises, as docs/from-pytorch.md shows. `np.name(tensor)` can only mean one thing, and does not come here.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ...core.dispatch import OPS, register
from ...core.tensor import Tensor
from ..movement import coordinates, gathering, repetition, shape, splitting
from ..pointwise import elementwise
from ..reducing import order_statistics, reductions, sorting
from ..signals import calculus
from . import namesakes, pytorch

Function: TypeAlias = Callable[..., Any]
Arguments: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]

# The readings of a call.
NUMPY = "NumPy"
PYTORCH = "PyTorch"
UNPAIRED = "NumPy, though PyTorch would give values and indices"


class Unpaired(Tensor):
    """Values alone, from a call that PyTorch would answer with a pair of values and indices."""

    __slots__ = ()

    def _refuse(self) -> NoReturn:
        raise TypeError(
            "with a bare axis, max, min and sort give the values in NumPy, but (values, indices) in PyTorch. "
            "Name the axis: x.max(dim=1) for the pair, or x.max(axis=1) for the values."
        )

    values = property(lambda self: self.copy())
    indices = property(_refuse)

    def __getitem__(self, index: Any) -> Tensor:
        return self._refuse() if type(index) is int and index in (0, 1) else Tensor.__getitem__(self, index)

    def __iter__(self) -> Iterator[Tensor]:
        self._refuse()  # A loop over the values cannot be told from `values, indices = ...`.


def _is_axis(value: Any) -> bool:
    return isinstance(value, int | np.integer) and type(value) is not bool


def _has_flag(args: Arguments) -> bool:
    """NumPy has no boolean among the first arguments of these functions."""
    return any(type(value) is bool for value in args[:2])


# Each of these reads a call. It gets the tensor, and the arguments after it.


def _read_extreme(x: Any, args: Arguments, kwargs: Keywords) -> str:
    first = args[0] if args else kwargs.get("dim")
    if isinstance(first, Tensor) or (isinstance(first, np.ndarray) and first.ndim):
        return PYTORCH
    if not _is_axis(first):  # PyTorch also takes `axis` for `dim`.
        return UNPAIRED if "keepdim" in kwargs and _is_axis(kwargs.get("axis")) else NUMPY
    return PYTORCH if "dim" in kwargs or "keepdim" in kwargs or _has_flag(args) else UNPAIRED


def _read_spread(x: Any, args: Arguments, kwargs: Keywords) -> str:
    if "ddof" in kwargs or "dtype" in kwargs:
        return NUMPY
    return PYTORCH if kwargs.keys() & {"dim", "keepdim", "unbiased"} or _has_flag(args) else NUMPY


def _read_sort(x: Any, args: Arguments, kwargs: Keywords) -> str:
    if "axis" in kwargs or "kind" in kwargs:
        return NUMPY
    if "dim" in kwargs or "descending" in kwargs or _has_flag(args):
        return PYTORCH
    return UNPAIRED if len(args) == 1 and _is_axis(args[0]) else NUMPY


def _read_sort_method(x: Tensor, args: Arguments, kwargs: Keywords) -> str:
    reading = _read_sort(x, args, kwargs)
    is_numpys = ("axis" in kwargs or "kind" in kwargs or len(args) > 1) and "descending" not in kwargs
    if reading is not PYTORCH and not is_numpys:
        raise TypeError(
            "this x.sort sorts in place in NumPy, but returns values and indices in PyTorch. "
            "Name the axis: x.sort(dim=-1) for PyTorch's, or x.sort(axis=-1) for NumPy's."
        )
    return reading


def _read_transpose(x: Any, args: Arguments, kwargs: Keywords) -> str:
    """NumPy's function takes the order as one sequence."""
    return PYTORCH if len(args) == 2 or "dim1" in kwargs else NUMPY


def _read_transpose_method(x: Tensor, args: Arguments, kwargs: Keywords) -> str:
    if len(args) == 2 and x.ndim == 2 and args[0] in (0, -2) and args[1] in (1, -1):
        first, second = args
        raise ValueError(
            f"on a matrix, x.transpose{args} changes nothing in NumPy, but swaps the axes in PyTorch. "
            f"Write x.transpose({second}, {first}) or x.swapaxes{args} to swap them."
        )
    return _read_transpose(x, args, kwargs)


def _read_split(x: Any, args: Arguments, kwargs: Keywords) -> str:
    return PYTORCH if "dim" in kwargs or "split_size_or_sections" in kwargs else NUMPY


def _read_repeat(x: Tensor, args: Arguments, kwargs: Keywords) -> str:
    if "axis" in kwargs or not (args or "repeats" in kwargs):
        return NUMPY
    first, *others = args or [kwargs["repeats"]]
    if isinstance(first, tuple | list):
        counts = first
        suits_numpy = bool(others) or len(counts) in (1, x.size)
        suits_pytorch = not others and len(counts) >= x.ndim
    else:
        counts = [first, *others]
        suits_numpy = not others or (len(others) == 1 and (others[0] is None or others[0] < x.ndim))
        suits_pytorch = len(counts) >= x.ndim and all(np.ndim(n) == 0 and n is not None for n in counts)
        if suits_numpy and others and suits_pytorch:
            suits_pytorch = others[0] >= 0
    if not (suits_numpy and suits_pytorch):
        return PYTORCH if suits_pytorch else NUMPY
    if len(counts) == (x.ndim or 1) and (all(n == 1 for n in counts) or (x.ndim < 2 and x.size == 1)):
        return PYTORCH  # They agree.
    raise TypeError(
        "this x.repeat repeats each element in NumPy, but the whole tensor in PyTorch. "
        "Write x.tile(...) for PyTorch's, or x.repeat(count, axis=...) for NumPy's."
    )


def _read_nonzero(x: Any, args: Arguments, kwargs: Keywords) -> str:
    return PYTORCH if "as_tuple" in kwargs else NUMPY


def _read_squeeze(x: Any, args: Arguments, kwargs: Keywords) -> str:
    """They agree wherever NumPy gives a result."""
    return PYTORCH if (args and args[0] is not None) or kwargs.get("dim") is not None else NUMPY


def _read_add(x: Any, args: Arguments, kwargs: Keywords) -> str:
    return PYTORCH if "alpha" in kwargs else NUMPY


def _read_nanmedian(x: Any, args: Arguments, kwargs: Keywords) -> str:
    if "dim" in kwargs or "keepdim" in kwargs or _has_flag(args):
        return PYTORCH
    if kwargs or (args and not _is_axis(args[0])):
        return NUMPY
    raise TypeError(
        "a median is the mean of the two middle values in NumPy, but the lower one in PyTorch. "
        "Call the method, or pass dim=, for PyTorch's; pass axis=, which may be None, for NumPy's."
    )


def _read_median(x: Any, args: Arguments, kwargs: Keywords) -> str:
    they_agree = not (args or kwargs) and np.size(x) % 2
    return PYTORCH if they_agree else _read_nanmedian(x, args, kwargs)


def _read_gradient(x: Any, args: Arguments, kwargs: Keywords) -> str:
    if "spacing" in kwargs or "dim" in kwargs:
        return PYTORCH
    if np.ndim(x) == 1 and not args and "axis" not in kwargs:
        raise TypeError(
            "the gradient of a vector is a tensor in NumPy, but a tuple of one in PyTorch. "
            "Pass axis=0 for NumPy's, or dim=0 for PyTorch's."
        )
    return NUMPY


def _read_triangle(rows: int, args: Arguments, kwargs: Keywords) -> str:
    if "k" in kwargs or "m" in kwargs or not (args or kwargs):
        return NUMPY
    columns = args[1] if len(args) > 1 else rows
    if kwargs or args[0] >= columns:  # As NumPy's `k`, it would name no diagonal of the matrix.
        return PYTORCH
    raise TypeError(
        "the indices of a triangle take (n, k, m) in NumPy, but (row, col, offset) in PyTorch. "
        "Name the diagonal: offset= for PyTorch's, or k= for NumPy's."
    )


def _sort_in_place(x: Tensor, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    """Sort this tensor in place, as in NumPy. The axis must be named."""
    OPS["write"](x, sorting.sort(x, axis, kind=kind, stable=stable))


def _either(numpys: Function, pytorchs: Function, read: Callable[..., str]) -> Function:
    """The function that gives each call to the library that `read` names."""

    @functools.wraps(numpys, updated=())
    def call(x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if x is None and (x := kwargs.pop("input", None)) is None:
            raise TypeError(f"{numpys.__name__} needs its first argument")
        reading = read(x, args, kwargs)
        if reading is PYTORCH:
            return pytorchs(x, *args, **kwargs)
        result = numpys(x, *args, **kwargs)
        if reading is UNPAIRED:
            result.__class__ = Unpaired
        return result

    summary, _, details = inspect.cleandoc(numpys.__doc__ or "").partition("\n")
    call.__doc__ = f"{summary}\n\nAs in PyTorch too. {inspect.getdoc(pytorchs)}\n{details}".rstrip()
    vars(call)["dialects"] = numpys, pytorchs  # For the stubs.
    return call


# NumPy's function, PyTorch's, and how to tell their calls apart.
add = _either(elementwise.add, pytorch.add, _read_add)
max = _either(reductions.max, namesakes.max, _read_extreme)
min = _either(reductions.min, namesakes.min, _read_extreme)
var = _either(reductions.var, namesakes.var, _read_spread)
std = _either(reductions.std, namesakes.std, _read_spread)
sort = _either(sorting.sort, namesakes.sort, _read_sort)
split = _either(splitting.split, namesakes.split, _read_split)
squeeze = _either(shape.squeeze, namesakes.squeeze, _read_squeeze)
transpose = _either(shape.transpose, namesakes.transpose, _read_transpose)
nonzero = _either(gathering.nonzero, namesakes.nonzero, _read_nonzero)
median = _either(order_statistics.median, order_statistics.lower_median, _read_median)
nanmedian = _either(order_statistics.nanmedian, order_statistics.lower_nanmedian, _read_nanmedian)
gradient = _either(calculus.gradient, calculus.gradient_tuple, _read_gradient)
tril_indices = _either(coordinates.tril_indices, coordinates.stacked(np.tril_indices), _read_triangle)
triu_indices = _either(coordinates.triu_indices, coordinates.stacked(np.triu_indices), _read_triangle)

_METHODS = {
    "max": max,
    "min": min,
    "var": var,
    "std": std,
    "squeeze": squeeze,
    "sort": _either(_sort_in_place, namesakes.sort, _read_sort_method),
    "transpose": _either(shape.transpose, namesakes.transpose, _read_transpose_method),
    "repeat": _either(repetition.repeat, namesakes.repeat, _read_repeat),
}
for _name, _method in _METHODS.items():
    register(_method, f"Tensor.{_name}")
