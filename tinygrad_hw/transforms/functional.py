"""Calling a module with other weights than its own."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core import tree
from ..core.internals import lent, stored_link, unlink
from ..core.live import assign
from ..core.tensor import Tensor, TensorLike
from ..core.views import Snapshot, bases, version_of
from ..ops import asarray

if TYPE_CHECKING:
    from ..nn import Module


def functional_call(module: Module, parameters: Mapping[str, TensorLike], *args: Any, **kwargs: Any) -> Any:
    """Call a module with other tensors in place of its parameters and buffers.

    Gradients flow to the given tensors, and a given buffer takes the module's updates.

    Args:
        module: The module to call.
        parameters: Tensors under the names of those that they replace. The others stay the module's own.
        *args: The module's arguments.
        **kwargs: The module's keyword arguments.

    Examples:
        >>> layer = nn.Linear(2, 1, bias=False)
        >>> tg.functional_call(layer, {"weight": tg.ones(1, 2)}, tg.tensor([3.0, 4.0])).tolist()
        [7.0]
    """
    if not isinstance(parameters, Mapping):
        raise TypeError("functional_call takes one dict of tensors by name; join several with `|`")
    if len(args) == 1 and type(args[0]) is tuple and len(args[0]) == 1:
        args = args[0]  # PyTorch's `(x,)`, which a layer would read as a batch of one.
    own: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    given: dict[Tensor, Tensor] = {}
    for name, value in parameters.items():
        if name not in own:
            raise KeyError(f"{type(module).__name__} has no parameter or buffer {name!r}; it has {list(own)}")
        tensor = given.setdefault(own[name], asarray(value))  # Of tied weights, the first name counts.
        if tensor.shape != own[name].shape:
            raise ValueError(
                f"{name} has shape {own[name].shape}, but the tensor given for it has {tensor.shape}"
            )
    args, kwargs = tree.map_leaves(partial(_kept, given), (args, kwargs))
    with lent(given):
        versions = {held: version_of(held) for held in given}
        result = tree.map_leaves(partial(_kept, given), module(*args, **kwargs))
        updates = [(given[held], held.copy()) for held in given if version_of(held) is not versions[held]]
    for tensor, value in updates:
        # Given its own state_dict, the module still stays as it is.
        if isinstance(stored_link(tensor), Snapshot):
            unlink(tensor)
        assign(tensor, value)
    return result


def _kept(swapped: Container[Tensor], value: Any) -> Any:
    """A weight, or a view of one, that goes in or comes out must not change as the weights are swapped."""
    is_lent = isinstance(value, Tensor) and any(x in swapped for x in (value, *bases(value, live=True)))
    return value.copy() if is_lent else value
