"""Calling a module that has hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..core.graph import Shape, state
from ..core.tensor import Tensor
from ..core.tree import rebuild
from ..core.user_hooks import Hook, call_hook, fitted, hook_node
from ..ops import zeros
from ..transforms.composite import Composite

Gradients = tuple[Tensor | None, ...]

# The same tensors, as the results of one node, so that a hook gets all their gradients at once.
_together: Composite = Composite(
    lambda *arrays: arrays,
    lambda g, out, *xs: g,
    name="backward hook",
    expand=lambda *xs: tuple(x.copy() for x in xs),
    batch=lambda node, size, *xs: _together(*[x.stacked(size) for x in xs]),
)


def call_with_hooks(module: Any, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `forward` between the module's hooks."""
    hooks = module._registered_hooks
    backward = _BackwardHooks(module, hooks)
    waiting, result = _of_kind(hooks, "forward"), None

    def call_next() -> Any:
        hook = waiting.pop(0)
        inputs = (args, kwargs) if hook.with_kwargs else (args,)
        return call_hook(hook.function, module, *inputs, result)

    try:
        for hook in _of_kind(hooks, "forward_pre"):
            args, kwargs = _new_arguments(module, hook, args, kwargs)
        args = backward.on_inputs(args)
        result = forward(*args, **kwargs)
        while waiting:
            if (new := call_next()) is not None:
                result = new
    except Exception:
        waiting[:] = [hook for hook in waiting if hook.always_call]
        while waiting:
            call_next()
        raise
    return backward.on_result(result)


def _of_kind(hooks: Sequence[Hook], kind: str) -> list[Hook]:
    return [hook for hook in hooks if hook.kind == kind]


def _new_arguments(module: Any, hook: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    new = call_hook(hook.function, module, args, *[kwargs] * hook.with_kwargs)
    if new is None:
        return args, kwargs
    if not hook.with_kwargs:
        return new if isinstance(new, tuple) else (new,), kwargs
    if not (isinstance(new, tuple) and len(new) == 2):
        raise RuntimeError("a forward pre-hook with `with_kwargs` must return None or a pair, (args, kwargs)")
    return new


class _BackwardHooks:
    """Those of one call. The gradients of the outputs wait here until those of the inputs are known."""

    def __init__(self, module: Any, hooks: Sequence[Hook]) -> None:
        self._module = module
        self._before, self._after = _of_kind(hooks, "backward_pre"), _of_kind(hooks, "backward")
        self._is_needed = state.grad_enabled and bool(self._before or self._after)
        self._untracked_inputs: Gradients | None = None  # Set if backward will not reach the inputs.
        self._inputs: list[tuple[Shape, Any] | None] = []  # The shape and dtype of each tensor.
        self._of_outputs: Gradients | None = None

    def on_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not (self._is_needed and self._after):
            return args
        if not any(map(_is_tracked, args)):
            self._untracked_inputs = (None,) * len(args)
        self._inputs = [(x.shape, x.dtype) if isinstance(x, Tensor) else None for x in args]
        return _hooked(args, self._at_inputs)

    def on_result(self, result: Any) -> Any:
        if not self._is_needed:
            return result
        if isinstance(result, tuple):
            return rebuild(result, _hooked(result, self._at_outputs))
        if not isinstance(result, Tensor):
            raise TypeError(
                f"a backward hook needs {type(self._module).__name__} to return a tensor or a tuple, "
                f"not a {type(result).__name__}"
            )
        return _hooked((result,), self._at_outputs)[0]

    def _at_outputs(self, gradients: Gradients) -> Gradients:
        self._of_outputs = gradients = self._run(self._before, gradients)
        if self._untracked_inputs is not None:
            self._at_inputs(self._untracked_inputs)
        return gradients

    def _at_inputs(self, gradients: Gradients) -> Gradients:
        of_outputs, self._of_outputs = self._of_outputs, None
        if of_outputs is None:  # A second derivative comes this way without having passed the outputs.
            return gradients
        if self._untracked_inputs is None:  # PyTorch then gives every tensor a gradient.
            pairs = zip(gradients, self._inputs, strict=True)
            gradients = tuple(zeros(x[0], dtype=x[1]) if x and g is None else g for g, x in pairs)
        return self._run(self._after, gradients, of_outputs)

    def _run(self, hooks: Sequence[Hook], gradients: Gradients, *others: Gradients) -> Gradients:
        for hook in hooks:
            if (new := call_hook(hook.function, self._module, gradients, *others)) is None:
                continue
            if not isinstance(new, tuple | list) or len(new) != len(gradients):
                raise RuntimeError(
                    f"a backward hook must return None or a tuple of {len(gradients)} gradients"
                )
            gradients = tuple(new)
        return gradients


def _is_tracked(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _hooked(values: tuple[Any, ...], change: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    """The same values, whose gradients pass through `change`. It gets None for those that have none."""
    places = [place for place, value in enumerate(values) if _is_tracked(value)]
    if not places:
        return values
    copies: Any = _together(*[values[place] for place in places])
    nodes, count = [copy.node for copy in copies], len(values)
    kinds = [(node.shape, node.dtype) for node in nodes]

    def hook(given: dict[int, Tensor]) -> dict[int, Tensor]:
        by_place = {places[i]: gradient for i, gradient in given.items()}
        new = change(tuple(map(by_place.get, range(count))))
        return {i: fitted(new[place], *kinds[i]) for i, place in enumerate(places) if new[place] is not None}

    hook_node(nodes[0].inputs[0], hook)
    replaced = dict(zip(places, copies, strict=True))
    return tuple(replaced.get(place, value) for place, value in enumerate(values))
