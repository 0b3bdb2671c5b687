"""Making tensors."""

from __future__ import annotations

import operator
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ..core import tree
from ..core.autodiff import from_marked
from ..core.dispatch import OPS, composed, op, register, register_as
from ..core.dtypes import is_complex, is_floating, is_inexact
from ..core.graph import Shape, state
from ..core.marks import is_marked
from ..core.methods import check_device
from ..core.pairs import ValuesAndIndices
from ..core.primitive import to_array
from ..core.tensor import LeafOptions, Tensor, wrap

_ARRAYS = (np.ndarray, np.generic)


@register
def asarray(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor as it is, or anything else as a new one. A list of tensors is stacked, and keeps its graph."""
    if not isinstance(data, Tensor):
        if isinstance(dtype, int):
            raise TypeError(
                "a tensor is made from values and a dtype, not from sizes. "
                f"For PyTorch's Tensor({data}, {dtype}), write tg.empty({data}, {dtype})."
            )
        leaves = tree.leaves(data) if isinstance(data, (list, tuple)) else [data]
        if any(isinstance(leaf, Tensor) for leaf in leaves):
            if isinstance(data, ValuesAndIndices):
                data.refuse()
            data = OPS["stack"](data)
        else:
            if dtype is not None and any(map(_is_complex_array, leaves)):
                return asarray(asarray(data), dtype)  # NumPy's cast would drop imaginary parts.
            array = to_array(data, dtype)
            if state.grad_enabled and is_inexact(array.dtype) and is_marked(data):
                return from_marked(array)
            return wrap(array) if state.trace is None else state.trace.constant(array)
    result: Tensor = data if dtype is None or data.dtype == dtype else data.astype(dtype)
    return result


def _is_complex_array(value: Any) -> bool:
    return isinstance(value, _ARRAYS) and is_complex(value.dtype)


def as_floats(data: Any) -> Tensor:
    """Floats as they are, and whole numbers or booleans as float64."""
    x = asarray(data)
    return x if is_inexact(x.dtype) else x.astype(np.float64)


@op
def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    name: str | None = None,
    device: Any = None,
) -> Tensor:
    """Copy `data` into a new leaf. Arrays keep their dtype, and Python floats make float64.

    Args:
        data: A number, nested lists, an array or a tensor.
        dtype: A dtype to cast to.
        requires_grad: Whether `backward` fills its `.grad`. Only floats can have one.
        name: Its label in drawings.
        device: Only "cpu" or None.

    Returns:
        A tensor in the shape of `data`, with no history.

    Examples:
        >>> x = tg.tensor([1.0, 2.0], requires_grad=True)
        >>> (x * x).sum().backward()
        >>> x.grad
        tensor([2., 4.], dtype=float64)
    """
    if is_marked(data) and not requires_grad:  # Converting a derivative does not say that it is a constant.
        check_device(device)
        result = asarray(data, dtype)
        result.name = name
        return result
    if isinstance(data, list | tuple) and not is_marked(data):
        data = asarray(data, dtype)
        if data.requires_grad:
            raise TypeError(
                "tg.tensor would drop the graph of the tensors in this list; use tg.stack to keep it",
            )
    return Tensor(data, dtype, requires_grad, name, device)


def as_shape(*sizes: Any) -> Shape:
    """A shape given as one sequence, or as separate sizes."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list, np.ndarray)):
        sizes = tuple(sizes[0])
    return tuple(map(operator.index, sizes))


def given_shape(sizes: tuple[Any, ...], size: Any) -> Shape:
    """A shape given by position, or by PyTorch's keyword."""
    if sizes and size is not None:
        raise TypeError("the shape was given both by position and as `size`; pass only one")
    return as_shape(*sizes) if size is None else as_shape(size)


@op
def full(shape: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """A tensor with `fill_value` in every place. By default it is float32, or complex64 if need be."""
    dtype = dtype or (np.complex64 if any(map(np.iscomplexobj, tree.leaves(fill_value))) else np.float32)
    filled: Tensor = OPS["broadcast_to"](asarray(fill_value, dtype), as_shape(shape))
    return Tensor(filled, **leaf) if leaf else filled.copy()


@op
def zeros(
    *shape: Any, size: Any = None, dtype: DTypeLike | None = np.float32, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A tensor of zeros.

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> tg.zeros(2, 3)
        tensor([[0., 0., 0.],
                [0., 0., 0.]], dtype=float32)
    """
    return full(given_shape(shape, size), 0, dtype, **leaf)


@op
def ones(
    *shape: Any, size: Any = None, dtype: DTypeLike | None = np.float32, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A tensor of ones.

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> tg.ones((3,), dtype=tg.int64)
        tensor([1, 1, 1], dtype=int64)
    """
    return full(given_shape(shape, size), 1, dtype, **leaf)


@op
def full_like(x: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """A tensor with `fill_value` in every place, in the shape and by default the dtype of `x`."""
    x = x if hasattr(x, "dtype") else asarray(x)
    return full(x.shape, fill_value, dtype or x.dtype, **leaf)


@op
def zeros_like(x: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """Zeros in the shape, and by default the dtype, of `x`."""
    return full_like(x, 0, dtype, **leaf)


@op
def ones_like(x: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """Ones in the shape, and by default the dtype, of `x`."""
    return full_like(x, 1, dtype, **leaf)


@composed
def arange(
    *bounds: float,
    start: float | None = None,
    stop: float | None = None,
    end: float | None = None,
    step: float | None = None,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Evenly spaced numbers from a start up to, but not including, a stop.

    Args:
        *bounds: `stop`, or `start, stop`, or `start, stop, step`.
        start: The first number, by keyword. It is 0 by default.
        stop: The stop, by keyword.
        end: PyTorch's name for `stop`.
        step: The spacing, by keyword. It is 1 by default.
        dtype: By default int64 for whole numbers, and otherwise float32.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A vector.

    Examples:
        >>> tg.arange(1, 10, 3)
        tensor([1, 4, 7], dtype=int64)
    """
    if len(bounds) > 3:
        raise TypeError("arange takes a start, a stop and a step by position; pass dtype by keyword")
    stops = [bound for bound in (stop, end) if bound is not None]
    if stops or start is not None or step is not None:
        ends = [*([] if start is None else [start]), *bounds, *stops]
        if len(ends) not in (1, 2) or (start is not None and (bounds or not stops)):
            raise TypeError("arange takes one stop, and at most one start and one step")
        bounds = (ends[0] if len(ends) == 2 else 0, ends[-1], 1 if step is None else step)
    values = np.arange(*bounds)
    return Tensor(values, dtype or (np.float32 if is_floating(values.dtype) else np.int64), **leaf)


@composed
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    dtype: DTypeLike | None = np.float32,
    endpoint: bool = True,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A given number of evenly spaced values.

    Args:
        start: The first value.
        stop: The last value.
        num: How many. Also spelled `steps`.
        dtype: The dtype of the elements.
        endpoint: If False, the values end one step before `stop`.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A vector of shape `(num,)`.

    Examples:
        >>> tg.linspace(0, 1, 5)
        tensor([0.  , 0.25, 0.5 , 0.75, 1.  ], dtype=float32)
    """
    return Tensor(np.linspace(start, stop, num, endpoint), dtype or np.float32, **leaf)


@composed
def logspace(
    start: float,
    stop: float,
    num: int = 50,
    base: float = 10.0,
    dtype: DTypeLike | None = np.float32,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """`base` to the powers `linspace(start, stop, num)`."""
    if isinstance(base, bool | np.bool_):
        raise TypeError("logspace has no `endpoint`, which NumPy takes here; write base ** tg.linspace(...)")
    return Tensor(np.logspace(start, stop, num, base=base), dtype or np.float32, **leaf)


@composed
def eye(
    rows: int, columns: int | None = None, dtype: DTypeLike | None = np.float32, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere. It is square unless `columns` is given."""
    return Tensor(np.eye(rows, columns), dtype or np.float32, **leaf)


@composed
def from_dlpack(source: Any) -> Tensor:
    """A copy of another library's array."""
    return Tensor(np.from_dlpack(source))


@register_as("size")
def _size(x: Tensor, axis: int | None = None) -> int:
    return x.size if axis is None else x.shape[axis]


register(operator.attrgetter("shape"), "shape")
register(operator.attrgetter("ndim"), "ndim")
register(Tensor.is_complex, "iscomplexobj")
register(lambda x: not x.is_complex(), "isrealobj")
