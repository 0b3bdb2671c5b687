"""Calling a module with other weights than its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .. import tree
from ..live import assign
from ..ops import asarray
from ..tensor import Tensor, TensorLike

if TYPE_CHECKING:
    from ..nn import Module


def functional_call(module: Module, parameters: Mapping[str, TensorLike], *args: Any, **kwargs: Any) -> Any:
    """`module(*args, **kwargs)`, with these tensors in place of the parameters and buffers of their names.

    Gradients flow to the given tensors, and a given buffer takes the module's updates.
    """
    if not isinstance(parameters, Mapping):
        raise TypeError("functional_call takes one dict of tensors by name; join several with `|`")
    if len(args) == 1 and type(args[0]) is tuple and len(args[0]) == 1:
        args = args[0]  # PyTorch's `(x,)`, which a layer would read as a batch of one.
    own = dict(module.named_parameters(remove_duplicate=False)) | dict(
        module.named_buffers(remove_duplicate=False)
    )
    given: dict[Tensor, Tensor] = {}
    for name, value in parameters.items():
        if name not in own:
            raise KeyError(f"{type(module).__name__} has no parameter or buffer {name!r}; it has {list(own)}")
        tensor = given.setdefault(own[name], asarray(value))  # Of tied weights, the first name counts.
        if tensor.shape != own[name].shape:
            raise ValueError(
                f"{name} has shape {own[name].shape}, but the tensor given for it has {tensor.shape}"
            )
    with lent(given):
        result = tree.map_leaves(
            lambda x: x.copy() if isinstance(x, Tensor) and x in given else x, module(*args, **kwargs)
        )
        updates = [(tensor, held.copy()) for held, tensor in given.items() if held._data is not tensor._data]
    for tensor, value in updates:
        assign(tensor, value)
    return result


@contextmanager
def lent(values: Mapping[Tensor, Tensor]) -> Iterator[None]:
    """For the length of a block, each key has its value's data and place in the graph."""
    before = [(x._data, x._node, x._requires_grad, x._logits) for x in values]
    during = [(x._data, x.node, x._requires_grad, None) for x in values.values()]

    def bind(bindings: list[Any]) -> None:
        for held, fields in zip(values, bindings, strict=True):
            held._data, held._node, held._requires_grad, held._logits = fields

    bind(during)
    try:
        yield
    finally:
        bind(before)
