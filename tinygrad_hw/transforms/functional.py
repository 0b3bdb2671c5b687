"""Calling a module with other weights than its own."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core import tree
from ..core.graph import state, untraced
from ..core.live import assign
from ..core.tensor import Tensor, TensorLike, twin, wrap
from ..core.trace import Trace
from ..core.views import Snapshot, Version, bases, version_of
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
        if isinstance(tensor._link, Snapshot):  # Given its own state_dict, the module still stays as it is.
            tensor._captured()._link = None
        assign(tensor, value)
    return result


def _kept(lent: Container[Tensor], value: Any) -> Any:
    """A weight, or a view of one, that goes in or comes out must not change as the weights are swapped."""
    is_lent = isinstance(value, Tensor) and any(x in lent for x in (value, *bases(value, live=True)))
    return value.copy() if is_lent else value


@contextmanager
def lent(values: Mapping[Tensor, Tensor]) -> Iterator[None]:
    """For the length of a block, and to this thread alone, each key has its value's data and node."""
    during = [wrap(x._data, x.node) for x in values.values()]
    with ExitStack() as stack:
        if state.trace is None:  # A trace that records nothing still keeps shadows.
            table = stack.enter_context(Trace())
            stack.enter_context(untraced())
            holders = [table.add_shadow(x, like=table.shadow(x)) for x in values]
        else:
            holders = [x._captured() for x in values]
        for own, source in zip(holders, during, strict=True):
            stack.callback(_take_fields, own, twin(own))
            _take_fields(own, source)
        taken: list[Tensor] = []
        for own in holders:
            own._version = Version(own._array)
            own._version.taken = taken
        yield
        for view in taken:  # It keeps the lent value, and must not follow the key back to its own.
            view._now()._link = None


def _take_fields(own: Tensor, source: Tensor) -> None:
    own._array, own._node, own._requires_grad = source._array, source._node, source._requires_grad
    own._link, own._logits, own._version = source._link, source._logits, source._version
