"""Writing to a tensor: the handle is bound to a new value, and so is any tensor that it is a view of."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .dispatch import OPS, register
from .graph import Array, Shape, enable_grad, state, switched
from .primitive import primitive
from .tensor import Tensor, TensorLike, wrap


class View(NamedTuple):
    """How a write to a slice, reshape or detached alias reaches the tensor that it came from."""

    held: Tensor
    seen: Array  # The base's value when the view was taken.
    put: Callable[[Tensor, Tensor], Tensor] | None  # (base, new view) to new base; None for `detach`.
    original: weakref.ref[Tensor] | None = None  # The base, if `held` only stands in for it once it is gone.

    @property
    def base(self) -> Tensor:
        original = None if self.original is None else self.original()
        return self.held if original is None else original


def _view_on(base: Tensor, put: Callable[[Tensor, Tensor], Tensor] | None) -> View:
    """A detached result must not keep its base alive, since that holds the whole graph."""
    if put is None and state.trace is None and base._view is None and not base.is_leaf:
        return View(wrap(base._data), base._data, None, weakref.ref(base))
    return View(base, base._data, put)


@primitive(scalar=lambda x: x)
def stop_gradient(x: Array) -> Array:
    return x


@primitive(scalar=lambda x: x, surrogate=True, name="detach")
def _deliberate_detach(x: Array) -> Array:
    return x


@primitive([lambda g, out, old, new: g, None], scalar=lambda old, new: new, surrogate=True)
def _overwrite(old: Array, new: Array) -> Array:
    """A write that autodiff is not to see: the new value, with the old one's history."""
    return np.broadcast_arrays(old, new)[1]


@register
def detach(x: TensorLike, *, deliberate: bool = False, surrogate: bool = False) -> Tensor:
    """The same value, through which no gradient flows.

    `deliberate`, or `surrogate` as for a rule, has the gradient checker report the cut and not fail it.
    """
    result: Tensor = (_deliberate_detach if deliberate or surrogate else stop_gradient)(x)
    if isinstance(x, Tensor):
        result._view = _view_on(x, None)
    return result


def fit(value: Tensor, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
    """A value that is to be written, with the shape and dtype of its place."""
    if value.dtype != dtype:
        if value.dtype.kind == "f" and dtype.kind != "f":
            raise TypeError(f"writing floats into a tensor of {dtype} would round them; use .astype first")
        value = value.astype(dtype)
    if value.shape == shape:
        return value
    extra = max(value.ndim - len(shape), 0)
    if any(
        size not in (1, room)
        for size, room in zip(value.shape[::-1], shape[::-1] + (1,) * extra, strict=False)
    ):
        raise ValueError(f"cannot write a value of shape {value.shape} to a place of shape {shape}")
    fitted: Tensor = OPS["broadcast_to"](value.reshape(value.shape[extra:]), shape)
    return fitted


@register
def write(tensor: Tensor, value: TensorLike) -> Tensor:
    """Give a tensor a new value, cast to its dtype and broadcast to its shape."""
    new = fit(OPS["asarray"](value), tensor.shape, tensor.dtype)
    # Work out every change first, so that a refusal changes nothing.
    changes, target, recorded = [(tensor, new, state.grad_enabled)], tensor, state.grad_enabled
    while (view := target._view) is not None:
        if view.base._data is not view.seen:
            raise RuntimeError(
                "cannot write through this view: the tensor that it was taken from has changed since. "
                "Take the view again, or take a .copy() to have a tensor of its own."
            )
        recorded = recorded and view.put is not None
        with switched("grad_enabled", recorded):
            target, new = view.base, new if view.put is None else view.put(view.base, new)
        changes.append((target, new, recorded))
    if any(recorded and target.requires_grad and target.is_leaf for target, _, recorded in changes):
        raise RuntimeError(
            "cannot write to a leaf that requires a gradient while gradients are recorded. "
            "Do it under `with tg.no_grad():`."
        )
    for target, new, recorded in reversed(changes):
        _bind(target, new, recorded)
        if target._view is not None:
            target._view = _view_on(target._view.base, target._view.put)
    return tensor


@register
def replace(tensor: Tensor, value: TensorLike) -> None:
    """`tensor.data = value`: an unrecorded write that may also change the shape and dtype."""
    new = OPS["asarray"](value)
    if new._data is tensor._data and new._view is not None and new._view.base is tensor:
        return  # The second half of `tensor.data -= step`, which has reached the tensor already.
    _check_differentiable(new, tensor.requires_grad)
    if (new.shape, new.dtype) != (tensor.shape, tensor.dtype):
        tensor.grad = None
    _restart(tensor, new)
    tensor._view = None


@register
def set_requires_grad(tensor: Tensor, required: bool) -> None:
    if not tensor.is_leaf:
        raise RuntimeError("only a leaf's requires_grad can be changed; use .detach() to leave the graph")
    _check_differentiable(tensor, required)
    tensor._requires_grad = required
    _restart(tensor, tensor)


def _check_differentiable(tensor: Tensor, required: bool) -> None:
    if required and tensor.dtype.kind != "f":
        raise TypeError(
            f"only floats can require a gradient, not {tensor.dtype}; write 1.0 for 1, or pass a dtype"
        )


def _bind(tensor: Tensor, new: Tensor, recorded: bool) -> None:
    if tensor.requires_grad and not recorded and not tensor.is_leaf:
        with enable_grad():
            new = _overwrite(tensor, stop_gradient(new))
    elif not (recorded and new.requires_grad):
        tensor._requires_grad = tensor._requires_grad and not recorded
        return _restart(tensor, new)
    tensor._data, tensor._node, tensor._requires_grad, tensor._logits = new._data, new.node, True, None


def _restart(tensor: Tensor, new: Tensor) -> None:
    """Make a tensor a leaf that holds `new`. A trace still needs to know where the value came from."""
    node = None
    if state.trace is not None:
        state.trace.capture(tensor)
        node = stop_gradient(new).node
        node.requires_grad, node.owner, node.name = tensor._requires_grad, weakref.ref(tensor), tensor.name
    tensor._data, tensor._node, tensor._logits = new._data, node, None
