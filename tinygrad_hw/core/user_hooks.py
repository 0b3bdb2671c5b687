"""Users' hooks: the handles that remove them, and those that the backward pass calls with a gradient."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from .closures import held_by
from .dispatch import OPS, register
from .graph import Node, Shape, state
from .ownership import users_line
from .tensor import Tensor, wrap
from .trace import Trace, active_traces

# A call in code that is no one's, so that the compiler's watcher sees it even if the hook is `list.append`.
call_hook: Callable[..., Any] = eval("lambda hook, *arguments: hook(*arguments)", {})


class _Registry:
    """Spares all who have no hooks from looking for them."""

    version = 0  # It changes whenever the hooks of a module or of a leaf do.
    has_gradient_hooks = False  # Whether there has ever been one.


registry = _Registry()
registered_in: weakref.WeakKeyDictionary[Trace, list[NodeHooks]] = weakref.WeakKeyDictionary()


class Hook(NamedTuple):
    """A user's function, and when and how to call it."""

    function: Callable[..., Any]
    kind: str = "gradient"
    with_kwargs: bool = False
    always_call: bool = False


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end of the block."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self._remove = remove

    def remove(self) -> None:
        """Remove the hook, unless that has been done."""
        self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def hooks_of(holder: Any) -> tuple[Hook, ...]:
    """The hooks of a module, of a leaf or of a node's `NodeHooks`."""
    return getattr(holder, "_registered_hooks", ())


def add_hook(holder: Any, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Register a hook on a module, a leaf or a node's hooks, after the others or before them."""
    _set_hooks(holder, (hook, *hooks_of(holder)) if prepend else (*hooks_of(holder), hook))
    return RemovableHandle(_Removal(holder, hook))


def _set_hooks(holder: Any, hooks: tuple[Hook, ...]) -> None:
    if hooks:
        call_hook(setattr, holder, "_registered_hooks", hooks)
    else:
        call_hook(delattr, holder, "_registered_hooks")
    if not isinstance(holder, NodeHooks):
        registry.version += 1


class _Removal:
    """It does not keep the holder alive. A model that holds its handles is copied with handles of its own."""

    def __init__(self, holder: Any, hook: Hook) -> None:
        self._holder, self._hook = weakref.ref(holder) if holder is not None else lambda: None, hook

    def __call__(self) -> None:
        hooks = hooks_of(holder := self._holder())
        if any(hook is self._hook for hook in hooks):
            _set_hooks(holder, tuple(hook for hook in hooks if hook is not self._hook))

    def __reduce__(self) -> tuple[Any, ...]:
        holder = self._holder()
        return _Removal, (None if isinstance(holder, NodeHooks) else holder, self._hook)


class NodeHooks:
    """The hooks on one value. Those of a call with several results get a dict of gradients, by position."""

    def __init__(self) -> None:
        self.has_run = False
        self.obstacle: str | None = None  # Why they cannot serve a replay of their graph.
        self.check: Callable[[], None] | None = None  # It raises if they have changed what replays share.
        self.line: tuple[str, int] | None = None  # Where a trace saw the last one registered.

    def follow(self, value: Any) -> None:
        """Their node has been replayed, and has given this tensor, or these."""
        first = value[0] if type(value) is tuple else value
        first = getattr(first, "value", first)  # Under `vmap`.
        if not (isinstance(first, Tensor) and first.requires_grad and hooks_of(self)):
            return
        node = first.node.inputs[0] if type(value) is tuple else first.node
        if self.obstacle is None:
            node.hooks = self
        elif not self.has_run:
            hook_node(node, self._refuse)

    def _refuse(self, gradient: Any) -> None:
        raise RuntimeError(
            f"backward cannot call a hook that {self.obstacle}. "
            "Register it outside, or give the value a rule with tg.custom_gradient."
        )


def hook_node(node: Node, function: Callable[..., Any]) -> RemovableHandle:
    """Register a hook on the gradient of a computed tensor's node."""
    registry.has_gradient_hooks = True
    node.hooks = hooks = node.hooks or NodeHooks()
    for trace in active_traces():
        if not trace.has_true_values:
            registered_in.setdefault(trace, []).append(hooks)
            hooks.line = users_line()
        if trace.stands_for_many:
            hooks.obstacle = "was registered inside scan or vmap"
        elif not trace.has_true_values and any(map(trace.is_temporary, held_by(function))):
            hooks.obstacle = "holds a tensor from inside a compiled call which has ended"
    return add_hook(hooks, Hook(function))


@register
def register_hook(tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Have the backward pass call `hook(gradient)` once this tensor's gradient is complete.

    Args:
        tensor: A tensor that requires a gradient. A leaf keeps its hooks when it is written to.
        hook: If it returns a tensor, that takes the gradient's place. Hooks run in the order of registration.

    Returns:
        A handle, whose `remove()` takes the hook off again.

    Examples:
        >>> x = tg.ones(2, requires_grad=True)
        >>> handle = x.register_hook(lambda gradient: 3 * gradient)
        >>> x.sum().backward()
        >>> x.grad.tolist()
        [3.0, 3.0]
    """
    if not tensor.requires_grad:
        raise RuntimeError("cannot register a hook on a tensor that does not require a gradient")
    if tensor.is_leaf and state.trace is None and (owner := tensor.node.owner) and owner() is tensor:
        registry.has_gradient_hooks = True
        return add_hook(tensor, Hook(hook))
    tensor.node.refuse_if_bypassed()
    tensor._captured()._logits = None  # Or a logarithm's gradient would skip this value.
    return hook_node(tensor.node, hook)


def run_hooks(node: Node, g: Any, on_tensors: bool) -> Any:
    """A node's complete gradient, as its hooks leave it."""
    hooks = hooks_of(node.hooks)
    if node.owner is not None and not node.is_result:
        hooks = (*hooks_of(node.owner()), *hooks)
    if not hooks:
        return g
    if node.hooks is not None:
        node.hooks.has_run = True

    def handle(part: Any) -> Tensor:
        """One of its own, since other nodes may share the gradient and a hook may write to it."""
        return part.copy() if on_tensors else wrap(np.array(part))

    g = {i: handle(part) for i, part in g.items()} if node.several else handle(g)
    for hook in hooks:
        if (new := call_hook(hook.function, g)) is not None:
            g = new if node.several else fitted(new, node.shape, node.dtype)
    if node.hooks is not None and node.hooks.check is not None:
        node.hooks.check()
    if on_tensors:
        return g
    return {i: part._data for i, part in g.items()} if node.several else g._data


def fitted(gradient: Any, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
    """What a hook has returned for a gradient."""
    if not isinstance(gradient, Tensor | np.ndarray):
        raise TypeError(f"a backward hook must return a tensor or None, not {type(gradient).__name__}")
    if gradient.shape != shape:
        raise RuntimeError(f"a hook changed a gradient's shape from {shape} to {gradient.shape}")
    result: Tensor = OPS["asarray"](gradient, dtype)
    return result
