"""Calling a module with other weights than its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..live import assign
from ..ops import asarray
from ..tensor import Tensor, TensorLike

if TYPE_CHECKING:
    from ..nn import Module


def functional_call(module: Module, parameters: Mapping[str, TensorLike], *args: Any, **kwargs: Any) -> Any:
    """`module(*args, **kwargs)`, with these tensors in place of the parameters and buffers of their names.

    Gradients flow to the given tensors, and a given buffer takes the module's updates.
    """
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

    def binding(tensor: Tensor) -> tuple[Any, ...]:
        node = tensor.node  # First, so that a trace has seen the tensor.
        return tensor._data, node, tensor._requires_grad

    before, lent = (
        {held: binding(tensor) for held, tensor in pairs}
        for pairs in (zip(given, given, strict=True), given.items())
    )
    try:
        for held, fields in lent.items():
            held._data, held._node, held._requires_grad = fields
        result = module(*args, **kwargs)
        updates = [(given[held], held.copy()) for held, fields in lent.items() if held._data is not fields[0]]
    finally:
        for held, fields in before.items():
            held._data, held._node, held._requires_grad = fields
    for tensor, value in updates:
        assign(tensor, value)
    return result
