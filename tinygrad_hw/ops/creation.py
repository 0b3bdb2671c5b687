"""Making tensors."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import tree
from ..core.autodiff import from_marked
from ..core.dispatch import OPS, composed, op, register
from ..core.graph import Shape, state
from ..core.marks import is_marked
from ..core.methods import check_device
from ..core.primitive import to_array
from ..core.tensor import Tensor, wrap


@register
def asarray(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor as it is, or anything else as a new one. A list of tensors is stacked, and keeps its graph."""
    if not isinstance(data, Tensor):
        if isinstance(data, (list, tuple)) and any(isinstance(leaf, Tensor) for leaf in tree.leaves(data)):
            data = OPS["stack"](data)
        else:
            is_complex = isinstance(data, (np.ndarray, np.generic)) and data.dtype.kind == "c"
            array = to_array(data, None if is_complex else dtype)  # Refused, where NumPy would cast.
            if state.grad_enabled and array.dtype.kind == "f" and is_marked(data):
                return from_marked(array)
            return wrap(array) if state.trace is None else state.trace.constant(array)
    result: Tensor = data if dtype is None or data.dtype == dtype else data.astype(dtype)
    return result


def as_floats(data: Any) -> Tensor:
    """Floats as they are, and whole numbers or booleans as float64."""
    x = asarray(data)
    return x if x.dtype.kind == "f" else x.astype(np.float64)


@op
def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    name: str | None = None,
    device: Any = None,
) -> Tensor:
    """Copy `data` into a new leaf. Arrays keep their dtype, and Python floats make float64."""
    if is_marked(data) and not requires_grad:  # Converting a derivative does not say that it is a constant.
        check_device(device)
        result = asarray(data, dtype)
        result.name = name
        return result
    is_list = isinstance(data, list | tuple) and not is_marked(data)
    if is_list and (data := asarray(data, dtype)).requires_grad:
        raise TypeError("tg.tensor would drop the graph of the tensors in this list; use tg.stack to keep it")
    return Tensor(data, dtype, requires_grad, name, device)


def as_shape(*sizes: Any) -> Shape:
    """A shape given as one sequence, or as separate sizes."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list, np.ndarray)):
        sizes = tuple(sizes[0])
    return tuple(map(operator.index, sizes))


@op
def full(shape: Any, fill_value: Any, dtype: DTypeLike | None = np.float32, **leaf: Any) -> Tensor:
    """Constructors make float32 unless told otherwise, and also take `requires_grad` and `name`."""
    filled: Tensor = OPS["broadcast_to"](asarray(fill_value, dtype or np.float32), as_shape(shape))
    return Tensor(filled, **leaf) if leaf else filled.copy()


@op
def zeros(*shape: Any, **options: Any) -> Tensor:
    return full(as_shape(*shape), 0, **options)


@op
def ones(*shape: Any, **options: Any) -> Tensor:
    return full(as_shape(*shape), 1, **options)


@op
def full_like(x: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Any) -> Tensor:
    x = x if hasattr(x, "dtype") else asarray(x)
    return full(x.shape, fill_value, dtype or x.dtype, **leaf)


@op
def zeros_like(x: Any, dtype: DTypeLike | None = None, **leaf: Any) -> Tensor:
    return full_like(x, 0, dtype, **leaf)


@op
def ones_like(x: Any, dtype: DTypeLike | None = None, **leaf: Any) -> Tensor:
    return full_like(x, 1, dtype, **leaf)


@composed
def arange(*bounds: float, dtype: DTypeLike | None = None, **leaf: Any) -> Tensor:
    """Like NumPy's: int64 for whole numbers, and otherwise float32."""
    if len(bounds) > 3:
        raise TypeError("arange takes a start, a stop and a step by position; pass dtype by keyword")
    values = np.arange(*bounds)
    return Tensor(values, dtype or (np.float32 if values.dtype.kind == "f" else np.int64), **leaf)


@composed
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    dtype: DTypeLike = np.float32,
    endpoint: bool = True,
    **leaf: Any,
) -> Tensor:
    return Tensor(np.linspace(start, stop, num, endpoint), dtype, **leaf)


@composed
def logspace(
    start: float, stop: float, num: int = 50, base: float = 10.0, dtype: DTypeLike = np.float32, **leaf: Any
) -> Tensor:
    """`base` to the powers `linspace(start, stop, num)`."""
    if isinstance(base, bool | np.bool_):
        raise TypeError("logspace has no `endpoint`, which NumPy takes here; write base ** tg.linspace(...)")
    return Tensor(np.logspace(start, stop, num, base=base), dtype, **leaf)


@composed
def eye(rows: int, columns: int | None = None, dtype: DTypeLike = np.float32, **leaf: Any) -> Tensor:
    return Tensor(np.eye(rows, columns), dtype, **leaf)


@composed
def from_dlpack(source: Any) -> Tensor:
    """A copy of another library's array."""
    return Tensor(np.from_dlpack(source))


for _attribute in ("shape", "ndim"):
    OPS[_attribute] = operator.attrgetter(_attribute)
OPS["size"] = lambda x, axis=None: x.size if axis is None else x.shape[axis]
