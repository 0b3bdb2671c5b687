"""Our function for each ATen op. It takes the op's arguments by position, in the order of its schema.

A key is an op's name, or `name.overload`. Devices, layouts and `dtype` are left out of the arguments, and an
op that works in place uses the entry of the one that does not. `layers.py` has the entries for layers.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ... import ops as _ops
from ...core.dtypes import is_inexact
from ...core.effects import check
from ...core.tensor import Tensor
from .layers import LAYERS, same, scaled

ops: Any = _ops  # The arguments come from a graph, so no type checker can follow them.
_END = 2**62  # A slice to the end stops at the largest integer.


def _methods(names: str) -> dict[str, Callable[..., Any]]:
    return same(Tensor, names)


def _axes(dim: Any) -> Any:
    return (tuple(dim) or None) if isinstance(dim, list) else dim


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False: function(
        x, axis=_axes(dim) if x.ndim else None, keepdims=keepdim
    )


def _spread(function: Callable[..., Any]) -> Callable[..., Any]:
    def spread(x: Any, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
        ddof = 1 if correction is None else correction + 0  # `unbiased` is a bool.
        return function(x, axis=_axes(dim) if x.ndim else None, ddof=ddof, keepdims=keepdim)

    return spread


def _slice(x: Any, dim: int, start: Any, end: Any, step: Any) -> Any:
    end = None if type(end) is int and end > _END else end
    if end is None and step == 1 and (start is None or (type(start) is int and start == 0)):
        return x
    return x[(slice(None),) * (dim % x.ndim) + (slice(start, end, None if step == 1 else step),)]


def _index(indices: list[Any]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _index_put(x: Any, indices: list[Any], values: Any, accumulate: bool) -> Any:
    if accumulate:
        places = ops.arange(x.numel()).reshape(x.shape)[_index(indices)]
        return x.reshape(-1).index_put((places,), values, accumulate=True).reshape(x.shape)
    if values.numel() == 1 and len(indices) == 1 and indices[0].dtype == bool:  # Its shape is then fixed.
        mask = indices[0].reshape(indices[0].shape + (1,) * (x.ndim - indices[0].ndim))
        return ops.where(mask, values.reshape(()), x)
    result = x.clone()
    result[_index(indices)] = values
    return result


def _fill(x: Any, value: Any) -> Any:
    """PyTorch rounds a float that is written into integers, which we would refuse."""
    return x.fill_(value if is_inexact(x.dtype) else ops.asarray(value).astype(x.dtype))


def _clamp(x: Any, low: Any, high: Any = None) -> Any:
    """An element at a limit keeps all of its gradient, where our `clip` would give half to the limit."""
    if low is not None:
        x = ops.where(x >= low, x, ops.maximum(x, low))
    return x if high is None else ops.where(x <= high, x, ops.minimum(x, high))


def _cat(tensors: list[Any], dim: int) -> Any:
    """PyTorch passes over an empty vector, whatever the shape of the others."""
    return ops.cat([x for x in tensors if x.ndim != 1 or x.shape[0]] or tensors[:1], dim=dim)


def _squeeze(x: Any, dims: Any = None) -> Any:
    axes = range(x.ndim) if dims is None else dims if isinstance(dims, list) else [dims]
    return ops.squeeze(x, axis=tuple(axis for axis in axes if x.ndim and x.shape[axis] == 1))


def _to(x: Any, copy: bool = False, *, dtype: Any) -> Any:
    return x.astype(dtype) if copy or x.dtype != dtype else x


def _assert(condition: Any, message: str = "an assertion of the model has failed") -> None:
    if isinstance(condition, Tensor):
        check(condition.astype(bool), message)
    elif not condition:
        raise ValueError(message)


# The operands of these are cast to their common dtype.
PROMOTING: dict[str, Callable[..., Any]] = {
    **same(ops, "acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc erfinv exp exp2 expm1"),
    **same(ops, "floor log log10 log1p log2 neg reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh"),
    **same(ops, "trunc relu maximum minimum remainder fmod floor_divide pow lerp lgamma digamma logaddexp"),
    **same(ops, "eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor bitwise_not xlogy hypot"),
    **same(ops, "where.self where.ScalarSelf where.ScalarOther"),
    **dict.fromkeys(["clamp", "clip", "clamp_min"], _clamp),
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "add": lambda x, y, alpha: x + scaled(y, alpha),
    "sub": lambda x, y, alpha: x - scaled(y, alpha),
    "rsub": lambda x, y, alpha: y - scaled(x, alpha),
    "mul": operator.mul,
    "div": operator.truediv,
    "div.Tensor_mode": lambda x, y, mode: ops.div(x, y, rounding_mode=mode),
    "div.Scalar_mode": lambda x, y, mode: ops.div(x, y, rounding_mode=mode),
    "round.default": ops.round,
    "max.other": ops.maximum,
    "min.other": ops.minimum,
    "__and__": operator.and_,
    "__or__": operator.or_,
    "__xor__": operator.xor,
}

# These are told the dtype of their result.
CREATORS: dict[str, Callable[..., Any]] = {
    **same(ops, "zeros ones full arange arange.start arange.start_step linspace eye eye.m rand randn"),
    **same(ops, "zeros_like ones_like full_like rand_like randn_like scalar_tensor randperm"),
    "empty.memory_format": ops.zeros,
    **dict.fromkeys(["to.dtype", "to.device", "to.dtype_layout"], _to),
    "_to_copy": lambda x, dtype: x.astype(dtype),
    "type_as": lambda x, other, dtype: _to(x, dtype=dtype),
    "empty_like": ops.zeros_like,
    "new_empty": lambda x, size, dtype: ops.zeros(size, dtype=dtype),
    "new_zeros": lambda x, size, dtype: ops.zeros(size, dtype=dtype),
    "new_ones": lambda x, size, dtype: ops.ones(size, dtype=dtype),
    "new_full": lambda x, size, value, dtype: ops.full(size, value, dtype=dtype),
    "randint": lambda high, size, dtype: ops.randint(0, high, tuple(size)),
    "randint.low": lambda low, high, size, dtype: ops.randint(low, high, tuple(size)),
    "where.Scalar": lambda mask, x, y, dtype: ops.where(mask, ops.scalar_tensor(x, dtype=dtype), y),
}

_SHAPES: dict[str, Callable[..., Any]] = {
    **_methods(
        "permute expand expand_as unsqueeze select.int unflatten.int flatten.using_ints narrow unfold"
    ),
    **_methods("reshape_as t contiguous clone detach chunk unbind.int split_with_sizes tril triu flip"),
    **_methods(
        "gather index_select masked_fill masked_scatter masked_select scatter_add scatter.src scatter.value"
    ),
    **_methods("diagonal movedim.int movedim.intlist tile diag"),
    **dict.fromkeys(["view", "reshape", "_unsafe_view"], ops.reshape),
    **dict.fromkeys(["squeeze", "squeeze.dim", "squeeze.dims"], _squeeze),
    **dict.fromkeys(["cat", "concat", "concatenate"], _cat),
    **dict.fromkeys(["alias", "lift_fresh", "lift_fresh_copy", "resolve_conj", "resolve_neg"], lambda x: x),
    "view_as": Tensor.reshape_as,
    "detach_": Tensor.detach_,
    "transpose_": ops.swapaxes,
    "transpose.int": lambda x, a, b: ops.swapaxes(x, a, b) if x.ndim else x,
    "split": lambda x, size, dim: x.split(size, dim=dim),
    "unsafe_split": lambda x, size, dim: x.split(size, dim=dim),
    "stack": lambda tensors, dim: ops.stack(tensors, dim),
    "repeat": lambda x, counts: ops.tile(x, tuple(counts)),
    "repeat_interleave.self_int": lambda x, count, dim, size: ops.repeat_interleave(x, count, dim),
    "repeat_interleave.self_Tensor": lambda x, counts, dim, size: ops.repeat_interleave(x, counts, dim),
    "roll": lambda x, shifts, dims: ops.roll(x, tuple(shifts), _axes(dims)),
    "slice": _slice,
    "index": lambda x, indices: x[_index(indices)],
    "_unsafe_index": lambda x, indices: x[_index(indices)],
    "index_put": _index_put,
    "index_add": lambda x, dim, index, source, alpha: x.index_add(dim, index, scaled(source, alpha)),
    "index_copy": ops.index_copy,
    "scatter_reduce.two": lambda x, dim, index, source, how, own: x.scatter_reduce(
        dim, index, source, how, include_self=own
    ),
    "nonzero": lambda x: x.nonzero(as_tuple=False),
    "copy_": lambda x, source: x.copy_(_to(source, dtype=x.dtype)),
    "fill_": _fill,
    "fill": lambda x, value: _fill(ops.zeros_like(x), value),
    "zero": ops.zeros_like,
}

_MATHEMATICS: dict[str, Callable[..., Any]] = {
    **same(
        ops, "abs matmul mm bmm mv dot outer isnan isinf isfinite polar complex view_as_real view_as_complex"
    ),
    **same(ops, "logical_and logical_or logical_not logical_xor real imag angle"),
    **dict.fromkeys(["sum", "sum.dim_IntList"], _reduction(ops.sum)),
    **dict.fromkeys(["mean", "mean.dim"], _reduction(ops.mean)),
    **dict.fromkeys(["prod", "prod.dim_int"], _reduction(ops.prod)),
    **dict.fromkeys(["any", "any.dim"], _reduction(ops.any)),
    **dict.fromkeys(["all", "all.dim"], _reduction(ops.all)),
    **dict.fromkeys(["amax", "max"], _reduction(ops.amax)),
    **dict.fromkeys(["amin", "min"], _reduction(ops.amin)),
    **dict.fromkeys(["var.dim", "var.correction"], _spread(ops.var)),
    **dict.fromkeys(["std.dim", "std.correction"], _spread(ops.std)),
    "argmax": _reduction(ops.argmax),
    "argmin": _reduction(ops.argmin),
    "logsumexp": _reduction(ops.logsumexp),
    "max.dim": lambda x, dim, keepdim: tuple(x.max(dim=dim, keepdim=keepdim)),
    "min.dim": lambda x, dim, keepdim: tuple(x.min(dim=dim, keepdim=keepdim)),
    "topk": lambda x, k, dim, largest, ordered: tuple(x.topk(k, dim=dim, largest=largest)),
    "sort": lambda x, dim, descending: tuple(x.sort(dim=dim, descending=descending)),
    "sort.stable": lambda x, stable, dim, descending: tuple(x.sort(dim=dim, descending=descending)),
    "cumsum": lambda x, dim: x.cumsum(dim=dim).reshape(x.shape),
    "cumprod": lambda x, dim: x.cumprod(dim=dim).reshape(x.shape),
    "einsum": lambda equation, tensors, path: ops.einsum(equation, *tensors),
    "addmm": lambda x, a, b, beta, alpha: ops.addmm(x, a, b, beta=beta, alpha=alpha),
    "baddbmm": lambda x, a, b, beta, alpha: ops.baddbmm(x, a, b, beta=beta, alpha=alpha),
    "linalg_vector_norm": lambda x, p, dim, keepdim: ops.linalg.vector_norm(
        x, ord=p, dim=_axes(dim), keepdim=keepdim
    ),
    "nan_to_num": lambda x, nan, high, low: ops.nan_to_num(x, nan=nan or 0.0, posinf=high, neginf=low),
    "histc": ops.histc,
    "div.out": lambda x, y, out: out.copy_(x / y),  # Spectral norm writes its vectors so.
    "cdist": lambda x, y, p, mode: ops.cdist(x, y, p),
    **dict.fromkeys(["inverse", "linalg_inv"], ops.linalg.inv),
    **dict.fromkeys(["det", "linalg_det"], ops.linalg.det),
    **dict.fromkeys(["slogdet", "linalg_slogdet"], lambda x: tuple(ops.linalg.slogdet(x))),
    **dict.fromkeys(["matrix_exp", "linalg_matrix_exp"], ops.linalg.matrix_exp),
    **{
        f"fft_{name}{axes}": getattr(ops.fft, name + axes)
        for name in ("fft", "ifft", "rfft", "irfft")
        for axes in ("", "2", "n")
    },
    "bernoulli.default": ops.bernoulli,
    "bernoulli_.float": Tensor.bernoulli_,
    "uniform_": Tensor.uniform_,
    "normal_": Tensor.normal_,
    "exponential_": Tensor.exponential_,
    "multinomial": ops.multinomial,
}

_BOOKKEEPING: dict[str, Callable[..., Any]] = {
    "sym_size.int": lambda x, dim: x.shape[dim],
    "sym_numel": Tensor.numel,
    **dict.fromkeys(["item", "_local_scalar_dense"], Tensor.item),
    **dict.fromkeys(["_assert_scalar", "_assert_async", "_assert_async.msg"], _assert),
    **dict.fromkeys(["_assert_tensor_metadata", "sym_constrain_range_for_size"], lambda *args: None),
}

TABLE = {**PROMOTING, **CREATORS, **_SHAPES, **_MATHEMATICS, **LAYERS, **_BOOKKEEPING}
