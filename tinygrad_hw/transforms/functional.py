"""Calling a module with other weights than its own."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import tree
from ..live import assign
from ..ops import asarray
from ..tensor import Tensor, TensorLike, twin, wrap
from ..views import bases, version_of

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
        versions = {held: version_of(held) for held in given}
        result = tree.map_leaves(partial(_kept, given), module(*args, **kwargs))
        updates = [(given[held], held.copy()) for held in given if version_of(held) is not versions[held]]
    for tensor, value in updates:
        assign(tensor, value)
    return result


def _kept(lent: Container[Tensor], result: Any) -> Any:
    """A result that is a weight, or a view of one, must not change when the module gets its own back."""
    is_lent = isinstance(result, Tensor) and any(x in lent for x in (result, *bases(result)))
    return result.copy() if is_lent else result


@contextmanager
def lent(values: Mapping[Tensor, Tensor]) -> Iterator[None]:
    """For the length of a block, each key has its value's data and place in the graph."""
    holders = [x._captured() for x in values]
    before = [twin(own) for own in holders]
    during = [wrap(x._data, x.node) for x in values.values()]

    def bind(sources: list[Tensor]) -> None:
        for own, source in zip(holders, sources, strict=True):
            own._array, own._node, own._requires_grad = source._array, source._node, source._requires_grad
            own._link, own._logits, own._version = source._link, source._logits, source._version

    bind(during)
    try:
        yield
    finally:
        bind(before)
