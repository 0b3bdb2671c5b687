"""Calling the table's function for an ATen op: its arguments, its dtypes and its writes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ...core.tensor import Tensor
from .table import CREATORS, PROMOTING, TABLE
from .values import numpy_dtype

# An entry for a bare name serves these overloads, which differ only in taking a tensor or a number.
_USUAL = {"default", "Tensor", "Scalar", "Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor"}
_IGNORED = {
    "device",
    "layout",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "generator",
    "implicit",
    "dtype",
}
_IGNORED |= {"cudnn_enable", "cudnn_enabled", "sparse_grad"}


def translation(node: Node, args: Any, kwargs: Any) -> tuple[Any, ...] | None:
    """Our function for a node, followed by its arguments. None if the table has none."""
    op: Any = node.target
    name, overload = op.__name__.split(".")
    if op.namespace != "aten":
        name = f"{op.namespace}::{name}"
    key = _key(name, overload)
    is_in_place = key is None and node.args[:1] == tuple(written(node))
    if is_in_place:
        key = _key(name.replace("__i", "__") if name.startswith("__") else name.removesuffix("_"), overload)
    if key is None:
        return None
    examples = _by_name(op, *torch.fx.node.map_arg((node.args, node.kwargs), lambda x: x.meta.get("val")))
    arguments = {name: x for name, x in _by_name(op, args, kwargs).items() if name not in _IGNORED}
    function = TABLE[key]
    result: Any = node.meta.get("val")
    if key in CREATORS:
        function = functools.partial(function, dtype=numpy_dtype(result.dtype))
    casts = _casts(key, examples, result)
    if casts:
        function = _on_cast(function, [casts.get(name) for name in arguments])
    if is_in_place and torch.Tag.inplace_view not in op.tags:  # After `x.t_()`, the graph uses the result.
        function = _in_place(function)
    elif isinstance(result, torch.Tensor):
        function = _giving(function, numpy_dtype(result.dtype))
    return function, *arguments.values()


def written(node: Node) -> list[Any]:
    """The arguments that an op writes to."""
    op: Any = node.target
    if not isinstance(op, torch._ops.OpOverload):
        return []
    given = _by_name(op, node.args, node.kwargs)
    return [given[x.name] for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]


def is_idle_check(node: Node) -> bool:
    """Whether this only asserts that `x[mask]` is no longer than its mask. Under `jit` it need not hold."""
    if node.target is not torch.ops.aten._assert_scalar.default:
        return False
    match node.args[0]:
        case Node(target=operator.le, args=(Node(target=torch.ops.aten.sym_size.int) as size, bound)):
            match size.args:
                case (Node(target=torch.ops.aten.index.Tensor, args=(_, [Node() as index])), 0):
                    mask = index.meta["val"]
                    bound = bound.meta["val"] if isinstance(bound, Node) else bound
                    return bool(mask.dtype is torch.bool and statically_known_true(mask.numel() <= bound))
    return False


def _key(name: str, overload: str) -> str | None:
    if f"{name}.{overload}" in TABLE:
        return f"{name}.{overload}"
    return name if overload in _USUAL and name in TABLE else None


def _by_name(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """All of an op's arguments, in the order of its schema."""
    return {
        x.name: args[i] if i < len(args) else kwargs.get(x.name, x.default_value)
        for i, x in enumerate(op._schema.arguments)
    }


def _casts(key: str, examples: dict[str, Any], result: Any) -> dict[str, np.dtype[Any]]:
    """The operands that PyTorch would cast first. Its rules of promotion are not NumPy's."""
    tensors = {name: x for name, x in examples.items() if isinstance(x, torch.Tensor) and name != "condition"}
    if key in PROMOTING:
        dtype = result.dtype
        if dtype is torch.bool and "self" in examples and "other" in examples:
            dtype = torch.result_type(examples["self"], examples["other"])
    elif examples.get("dtype") is not None and key not in CREATORS and isinstance(result, torch.Tensor):
        dtype, tensors = examples["dtype"], dict(list(tensors.items())[:1])
    else:
        return {}
    return {name: numpy_dtype(dtype) for name, x in tensors.items() if x.dtype != dtype}


def _on_cast(function: Callable[..., Any], dtypes: list[Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        return function(
            *[x if dtype is None else x.astype(dtype) for x, dtype in zip(args, dtypes, strict=True)]
        )

    return call


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(x: Tensor, *args: Any) -> Tensor:
        x.copy_(function(x, *args))
        return x

    return call


def _giving(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        result = function(*args)
        return result if result.dtype == dtype else result.astype(dtype)

    return call
