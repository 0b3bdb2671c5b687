"""Tensors and dtypes, from PyTorch and back, and a safe place to run PyTorch."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

from ...core.graph import Array
from ...core.internals import leaf
from ...core.tensor import Tensor
from .errors import TorchImportError
from .structure import replace

T = TypeVar("T")

_NUMPYS = {torch.from_numpy(np.zeros(0, code)).dtype: np.dtype(code) for code in "?BbhilefdFD"}


class Weight(Tensor):
    """An entry of an imported model's `state_dict`, which PyTorch's `load_state_dict` can copy from."""

    __slots__ = ()

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not torch.Tensor.copy_:
            return NotImplemented
        target, values = args[0], torch.from_numpy(args[1].numpy())
        return target.copy_(
            values if target.layout is torch.strided else values.to_sparse(layout=target.layout)
        )


def numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    if dtype not in _NUMPYS:
        raise TorchImportError(
            f"there is no {dtype} here. Have the model compute in float32, and leave out autocast."
        )
    return _NUMPYS[dtype]


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The same values in a form that we have: dense, and with float32 for bfloat16."""
    dense = tensor.detach().to_dense()
    return dense.float() if dense.dtype is torch.bfloat16 else dense


def to_array(tensor: torch.Tensor) -> Array:
    """A copy of the values."""
    tensor = plain(tensor)
    numpy_dtype(tensor.dtype)
    if tensor.is_meta:
        raise TorchImportError("a tensor on the meta device has no values. Load the model's weights first.")
    return np.array(tensor.numpy(force=True), order="C")


def to_tensor(tensor: torch.Tensor, kind: type[Tensor] = Tensor) -> Tensor:
    return leaf(to_array(tensor), tensor.requires_grad, kind=kind)


def from_pytorch(value: T) -> T:
    """The same value, with our tensors in place of PyTorch's."""
    converted: T = replace(value, torch.Tensor, functools.cache(to_tensor))
    return converted


def version_of(tensor: torch.Tensor) -> int:
    """How often a tensor's storage has been written to."""
    return int(tensor._version)


def blank(shape: tuple[int, ...], dtype: Any) -> torch.Tensor:
    """Zeros that take no memory until they are written to."""
    return torch.from_numpy(np.zeros(shape, dtype))


def aside(function: Callable[[], T]) -> T:
    """Call a function in a new thread, where neither our traces nor PyTorch's `no_grad` apply."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()
