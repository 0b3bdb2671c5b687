"""Writing to a tensor: the handle is bound to a new value, and so is each base that it is linked to."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np

from .dispatch import OPS, register
from .dtypes import is_inexact
from .graph import Array, Node, Shape, enable_grad, state, switched, untraced
from .primitive import primitive
from .tensor import Tensor, TensorLike
from .views import Path, Snapshot, View, base_of, joined, link_snapshot, steps, version_of, view_link

_NEW_VIEW = "Use the method without its underscore, as in x = x.unsqueeze(0)."
_LEAF_WRITE = (
    "cannot write to a leaf that requires a gradient while gradients are recorded. "
    "Do it under `with tg.no_grad():`."
)


@register
@primitive(scalar=lambda x: x, identity=True)
def stop_gradient(x: Array) -> Array:
    """The same value, with no gradient and no link."""
    return x


@primitive(scalar=lambda x: x, surrogate=True, name="detach", identity=True)
def deliberate_detach(x: Array) -> Array:
    """`stop_gradient`, where the user has told the gradient checker that the cut is meant."""
    return x


@primitive(
    [lambda g, out, old, new: g, None],
    scalar=lambda old, new: new,
    surrogate=True,
    exact=True,
    takes_complex=True,
)
def overwrite_p(old: Array, new: Array) -> Array:
    """A write that autodiff is not to see: the new value, with the old one's history."""
    return np.broadcast_arrays(old, new)[1]


@register
def detach(x: TensorLike, *, deliberate: bool = False, surrogate: bool = False) -> Tensor:
    """A snapshot of the value, through which no gradient flows. Writing to it in place also changes `x`.

    `deliberate`, or `surrogate` as for a rule, has the gradient checker report the cut and not fail it.
    """
    result: Tensor = (deliberate_detach if deliberate or surrogate else stop_gradient)(x)
    return link_snapshot(x, result) if isinstance(x, Tensor) else result


def fit(value: Tensor, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
    """A value that is to be written, with the shape and dtype of its place."""
    if value.dtype != dtype:
        if is_inexact(value.dtype) and not is_inexact(dtype):
            raise TypeError(f"writing floats into a tensor of {dtype} would round them; use .astype first")
        value = value.astype(dtype)
    if value.shape == shape:
        return value
    extra = max(value.ndim - len(shape), 0)
    padded = (1,) * extra + shape
    if any(size not in (1, room) for size, room in zip(value.shape[::-1], padded[::-1], strict=False)):
        raise ValueError(f"cannot write a value of shape {value.shape} to a place of shape {shape}")
    fitted: Tensor = OPS["broadcast_to"](value.reshape(value.shape[extra:]), shape)
    return fitted


class _Change(NamedTuple):
    tensor: Tensor
    value: Tensor
    recorded: bool
    link: View | Snapshot | None = None
    base: Tensor | None = None


@register
def write(tensor: Tensor, value: TensorLike) -> Tensor:
    """Give a tensor a new value, cast to its dtype and broadcast to its shape."""
    new = fit(OPS["asarray"](value), tensor.shape, tensor.dtype)
    if new._link is not None or (new.requires_grad and new.is_leaf):
        new = new.copy()  # A view would change with its base, and a leaf's node is that leaf's alone.
    for change in reversed(_changes(tensor, new)):
        if type(change.link) is View:
            continue  # It will be taken again from its base.
        if state.trace is not None:
            state.trace.write_value(change.tensor)
        _bind(change.tensor, change.value, change.recorded)
        if isinstance(change.link, Snapshot) and change.base is not None:
            change.tensor._now()._link = change.link._replace(version=weakref.ref(version_of(change.base)))
    return tensor


@register
def augment(tensor: Tensor, value: TensorLike) -> Tensor:
    """The write of `+=` and its like. As in NumPy, `total = x[0]; total += 1` leaves `x` alone."""
    if isinstance(tensor._link, Snapshot) and tensor._link.is_element:
        tensor._captured()._link = None
    return write(tensor, value)


def _changes(tensor: Tensor, new: Tensor) -> list[_Change]:
    """All that a write changes, up to the last base. Nothing is changed yet, so a refusal loses nothing."""
    changes: list[_Change] = []
    recorded = state.grad_enabled
    while True:
        if recorded and tensor.requires_grad and tensor.is_leaf:
            raise RuntimeError(_LEAF_WRITE)
        if (found := base_of(tensor._captured())) is None:
            return [*changes, _Change(tensor, new, recorded)]
        base, link = found
        _check_link(base, link, recorded)
        changes.append(_Change(tensor, new, recorded, link, base))
        recorded = recorded and link.recorded
        with switched("grad_enabled", recorded):
            tensor, new = base, _put(base, link.path, new)


def can_write(tensor: Tensor) -> bool:
    """Whether an unrecorded write is sure to succeed, and to go as far whichever way it is spelled."""
    if isinstance(tensor._link, Snapshot) and tensor._link.is_element and base_of(tensor) is not None:
        return False
    while (found := base_of(tensor._now())) is not None:
        tensor, link = found
        if _is_outdated(link, tensor) or any(step.put is None for step in steps(link.path)):
            return False
    return True


def _is_outdated(link: View | Snapshot, base: Tensor) -> bool:
    return isinstance(link, Snapshot) and link.version() is not version_of(base)


def _check_link(base: Tensor, link: View | Snapshot, recorded: bool) -> None:
    if _is_outdated(link, base):
        raise RuntimeError(
            "cannot write in place to this tensor: it came from .detach(), .data, state_dict() or indexing "
            "one element, and the tensor that it came from has changed since. "
            "Take it again to write to that tensor, or take a .clone() to have a tensor of its own."
        )
    is_detached = isinstance(link, Snapshot) and not link.is_element
    if recorded and not (link.recorded or is_detached) and base.requires_grad:
        raise RuntimeError(
            "cannot write through a view that was taken under no_grad while gradients are recorded, since "
            "its base needs one. Write under `with tg.no_grad():` too, or take the view outside it."
        )


def _put(base: Tensor, path: Path | None, new: Tensor) -> Tensor:
    """The base's value, with `new` in the place that the path leads to."""
    route = steps(path)
    if any(step.put is None for step in route):
        return _put_by_position(base, route, new)
    wholes = [base]
    for step in route[:-1]:
        wholes.append(step.take(wholes[-1]))
    for step in reversed(route):
        assert step.put is not None
        new = step.put(wholes.pop(), new)
    return new


def _put_by_position(base: Tensor, route: list[Path], new: Tensor) -> Tensor:
    positions = np.arange(base.size).reshape(base.shape)
    with untraced():
        places = _take(OPS["asarray"](positions), route).numpy()
    if len(np.unique(places)) < places.size:
        raise RuntimeError(
            "cannot write through this view: several of its elements are one element of the tensor that it "
            "came from, as after expand, broadcast_to or unfold. Take a .clone() first."
        )
    flat = base.flatten()
    flat[_take(OPS["asarray"](positions), route).copy()] = new  # Again, since an index may be a traced value.
    return flat.reshape(base.shape).copy()


def _take(base: Tensor, route: list[Path]) -> Tensor:
    for step in route:
        base = step.take(base)
    return base


@register
def catch_up(tensor: Tensor, own: Tensor) -> None:
    """Take a view again from its base's new value. `own` holds the view's fields."""
    view = own._link
    assert isinstance(view, View)
    view.base._captured()
    if view.base._data.shape == view.base_shape:
        before, link = own._node, view_link(own, view.base, view.path, view.strides, view.recorded)
        with switched("grad_enabled", view.recorded), switched("sealed", False):
            value = _take(view.base, steps(view.path))
            own._array = value._data  # First, since the new link tells other threads that it is up to date.
            own._link = link
            _bind(tensor, value, view.recorded)
        if before is not None and before.is_result and before.owner and own._requires_grad:
            tensor.node.owner, before.owner = before.owner, None  # It has asked to retain its gradient.
    elif version_of(view.base).predecessor is view.version:
        own._link = None
    else:
        raise RuntimeError(
            "this view cannot follow the tensor that it came from, which `.data =` or a method such as "
            "unsqueeze_ has given another shape. Take the view again, or take a .clone() before that change."
        )


@register
def replace(tensor: Tensor, value: TensorLike) -> None:
    """`tensor.data = value`: an unrecorded write that stops at the tensor, and may change shape and dtype."""
    new, own = OPS["asarray"](value), tensor._captured()
    if isinstance(link := new._now()._link, Snapshot) and _is_current(link, tensor):
        return  # The second half of `tensor.data -= step`, which has reached the tensor already.
    _check_differentiable(new, tensor.requires_grad)
    is_alike = (new.shape, new.dtype) == (tensor.shape, tensor.dtype)
    if not (is_alike or tensor.is_leaf):
        raise RuntimeError(
            f"`.data =` cannot make {new.dtype}{list(new.shape)} of a computed tensor of "
            f"{tensor.dtype}{list(tensor.shape)}, whose graph would be lost. Use .astype or .reshape."
        )
    if state.trace is not None:
        state.trace.write_value(tensor, replaces=True)
    before, own._link = own._version, None
    if not is_alike:
        tensor.grad = None
    _bind(tensor, new, recorded=False)
    if before is not None and before.array.shape != new.shape:  # Its views keep the value that they have.
        version_of(tensor).predecessor = weakref.ref(before)


@register
def rearrange(tensor: Tensor, view: Tensor) -> Tensor:
    """Make a tensor into `view`, which is its own elements in another shape, as `unsqueeze_` does."""
    if view is tensor:
        return tensor
    if state.grad_enabled and tensor.requires_grad and tensor.is_leaf:
        raise RuntimeError(_LEAF_WRITE)
    own, link = tensor._captured(), view._now()._link
    if not (state.grad_enabled or tensor.is_leaf):
        raise RuntimeError(f"under no_grad, a computed tensor cannot be rearranged in place. {_NEW_VIEW}")
    if state.trace is not None and isinstance(own._link, View) and tensor in state.trace.captures:
        raise RuntimeError(f"a traced function cannot rearrange a view from outside in place. {_NEW_VIEW}")
    if isinstance(link, View) and link.base is tensor:  # A write must still go wherever it went before.
        path, strides, link = link.path, link.strides, own._link
        if link is not None:
            link = link._replace(path=joined(link.path, path), strides=strides)
    if state.trace is not None and not isinstance(link, View):
        state.trace.write_value(tensor, replaces=True)
    if view.shape != tensor.shape and tensor.requires_grad:
        tensor.grad = None
    _bind(tensor, view, state.grad_enabled)
    own._link = link
    return tensor


def _is_current(snapshot: Snapshot, tensor: Tensor) -> bool:
    """Whether a snapshot is of this very tensor, and has its present value."""
    base, view = snapshot.base(), tensor._now()._link
    if base is None or _is_outdated(snapshot, base):
        return False
    if base is tensor:
        return snapshot.path is None
    return isinstance(view, View) and base is view.base and snapshot.path is view.path


@register
def set_requires_grad(tensor: Tensor, required: bool) -> None:
    """The setter of `Tensor.requires_grad`."""
    if not tensor.is_leaf:
        raise RuntimeError("only a leaf's requires_grad can be changed; use .detach() to leave the graph")
    _check_differentiable(tensor, required)
    _make_leaf(tensor, required)


@register
def detach_(tensor: Tensor) -> Tensor:
    """Drop this tensor's history, so that no gradient flows through its later uses, and return it."""
    if tensor.requires_grad:
        _make_leaf(tensor, False)
    return tensor


def _make_leaf(tensor: Tensor, required: bool) -> None:
    own = tensor._captured()
    own._requires_grad = required
    if own._link is not None:  # It still shares its values, but gradients stop here.
        own._link = own._link._replace(recorded=False)
    own._node, own._logits = _leaf_node(tensor, tensor, required), None


def _check_differentiable(tensor: Tensor, required: bool) -> None:
    if required and not is_inexact(tensor.dtype):
        raise TypeError(
            f"only floats can require a gradient, not {tensor.dtype}; write 1.0 for 1, or pass a dtype"
        )


def _bind(tensor: Tensor, new: Tensor, recorded: bool) -> None:
    """Give one handle a value. If the write is not `recorded`, the handle keeps its own history."""
    own, was_leaf = tensor._captured(), tensor.is_leaf
    node: Node | None
    if not was_leaf and own._node is not None:
        own._node.former_owner = weakref.ref(tensor)
    if not (recorded or was_leaf):
        with enable_grad():
            new = overwrite_p(tensor, stop_gradient(new))
        node = new.node
    elif recorded and new.requires_grad:
        node, own._requires_grad = new.node, True
    else:
        own._requires_grad = own._requires_grad and not recorded
        node = _leaf_node(tensor, new, own._requires_grad)
    own._array, own._node = new._data, node
    own._logits = own._version = None


def _leaf_node(tensor: Tensor, value: Tensor, requires_grad: bool) -> Node | None:
    """Eager code makes a leaf's node when it is needed. A trace must know where the value came from."""
    if state.trace is None:
        return None
    node = stop_gradient(value).node
    node.requires_grad, node.owner, node.name = requires_grad, weakref.ref(tensor), tensor.name
    return node
