"""Watching a model while it is exported, to mark what export would drop or needlessly refuse."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.autograd.function import _SingleLevelFunction
from torch.nn.modules import transformer
from torch.overrides import TorchFunctionMode

from ... import autograd
from ...core.tensor import Tensor
from . import functions, marks
from .errors import TorchImportError
from .fallback import adapted_hook
from .marks import Assign, Compute, Enter, Leave
from .structure import SYMBOLS, flatten, unflatten

_untyped: Any = torch  # These parts of PyTorch have no types.
_UNLIKELY_SEED = 0x5EED_0F_E4902


@contextmanager
def watching(model: torch.nn.Module) -> Iterator[None]:
    """Mark what the model does in this block."""
    buffers = dict(model.named_buffers(remove_duplicate=False))
    known = {module: dict(vars(module)) for module in model.modules()}
    with ExitStack() as stack:
        for path, module in model.named_modules():
            if path:
                stack.enter_context(_marking_calls(path, module, known[module]))
            stack.enter_context(patch.object(module, "_apply", functools.partial(_convert, module)))
        # Programs keep `Function.apply` under names of their own. It calls this base class's.
        stack.enter_context(patch.object(_SingleLevelFunction, "apply", classmethod(functions.apply)))
        # These look at values, but only to choose a faster way or to check arguments.
        stack.enter_context(patch.object(transformer, "_detect_is_causal_mask", _is_declared_causal))
        stack.enter_context(patch.object(torch.distributions.Distribution, "_validate_args", False))
        torch.default_generator.manual_seed(_UNLIKELY_SEED)  # So that a seed of the model's own shows.
        with _Watcher():
            yield
    for path, module in model.named_modules():
        _mark_assignments(path, module, known.get(module, {}))
    after = dict(model.named_buffers(remove_duplicate=False))
    paths = [path for path in after if buffers.get(path, after[path]) is not after[path]]
    if paths:
        marks.add(Compute(_assign, []), [x for path in paths for x in (buffers[path], after[path])])


def _mark_assignments(path: str, module: torch.nn.Module, known: dict[str, Any]) -> None:
    """A module may leave a result in an attribute, as in `self.kl = ...`, for the training loop to read."""
    for name, value in vars(module).items():
        if name[0] != "_" and value is not known.get(name):
            known[name] = value
            leaves, structure = flatten(value, torch.Tensor | torch.SymFloat)
            if leaves and not any(isinstance(x, torch.nn.Parameter) for x in leaves):
                tensors = [x if torch.is_tensor(x) else torch.scalar_tensor(x) for x in leaves]
                marks.add(Assign(path, name, structure), tensors)


@contextmanager
def _marking_calls(path: str, module: torch.nn.Module, known: dict[str, Any]) -> Iterator[None]:
    def enter(module: Any, args: Any, kwargs: Any) -> None:
        if _is_transformed():
            return
        tensors, structure = flatten((args, kwargs), torch.Tensor)
        marks.add(Enter(path, structure), tensors)

    def leave(module: Any, args: Any, kwargs: Any, result: Any) -> Any:
        if _is_transformed():
            return result
        given = {id(x) for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)}

        def apart(x: Any) -> Any:
            """A hook on the result must not reach the caller's other uses of an argument."""
            return torch.ops.aten.alias(x) if id(x) in given else x

        _mark_assignments(path, module, known)
        result = tuple(map(apart, result)) if type(result) is tuple else apart(result)
        tensors, structure = flatten(result, torch.Tensor)
        marks.add(Leave(structure), tensors)
        return result

    with (
        module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True),
        module.register_forward_hook(leave, with_kwargs=True),
    ):
        yield


def _is_transformed() -> bool:
    """Whether this is inside `torch.vmap` or its like, where a mark cannot stand."""
    return bool(torch._C._are_functorch_transforms_active())


def _convert(module: torch.nn.Module, convert: Callable[..., Any], recurse: bool = True) -> torch.nn.Module:
    """What `module.to(...)` does in a `forward`. Export refuses it, even when there is nothing to convert."""
    if any(convert(x).dtype != x.dtype for x in (*module.parameters(), *module.buffers())):
        raise TorchImportError(f"the model casts a {type(module).__name__} as it runs. Cast it beforehand.")
    return module


def _is_declared_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    return is_causal is True


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._latest_draw: torch.Tensor | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or _is_transformed():  # The first is inside `torch.cond`.
            return function(*args, **kwargs)
        if kwargs.get("generator") is not None or torch.initial_seed() != _UNLIKELY_SEED:
            raise TorchImportError(
                "the model sets a seed or has a generator of its own, and here it would draw from ours. "
                "Keep fixed draws in a buffer, and leave the generator out of the others."
            )
        if function in _REPLACEMENTS:
            return _REPLACEMENTS[function](*args, **kwargs)
        if function in (torch.Tensor.lt, torch.Tensor.__lt__) and self._is_never_below(*args):
            return False
        if function in (torch.tensor, torch.as_tensor) and args and _holds_symbols(args[0]):
            function = torch.tensor  # `as_tensor` would ask for their values.
        result = function(*args, **kwargs)
        self._latest_draw = result if function is torch.rand and not result.ndim else None
        return result

    def _is_never_below(self, tensor: torch.Tensor, bound: Any = None) -> bool:
        """Layer drop asks `if torch.rand([]) < p`, which export refuses even when p is 0."""
        return tensor is self._latest_draw and type(bound) in (int, float) and bound <= 0


def _holds_symbols(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, SYMBOLS) for item in value)


def _set_data(tensor: torch.Tensor, value: torch.Tensor) -> None:
    if tensor.shape != value.shape or tensor.dtype != value.dtype:
        raise TorchImportError("the model sets .data to another shape or dtype. Make a new tensor there.")
    marks.add(Compute(_assign, []), [tensor, value])


def _assign(*pairs: Tensor) -> None:
    """Each tensor is followed by its new value. All are read first, since two may change places."""
    values = [value.detach() for value in pairs[1::2]]
    for tensor, value in zip(pairs[::2], values, strict=True):
        tensor.data = value


def _register_hook(tensor: torch.Tensor, hook: Callable[..., Any]) -> Any:
    def register(ours: Tensor) -> None:
        if ours.requires_grad:
            ours.register_hook(adapted_hook(hook))

    marks.add(Compute(register, []), [tensor])
    return torch.utils.hooks.RemovableHandle(OrderedDict())


def _set_requires_grad(tensor: torch.Tensor, requires_grad: bool = True) -> torch.Tensor:
    def set_flag(ours: Tensor) -> None:
        if ours.requires_grad != requires_grad:
            ours.requires_grad = requires_grad

    marks.add(Compute(set_flag, []), [tensor])
    return tensor


def _grad(outputs: Any, inputs: Any, grad_outputs: Any = None, **options: Any) -> tuple[torch.Tensor, ...]:
    """A model that takes a derivative as it runs, as force fields do, takes it from our graph."""
    tensors, structure = flatten((outputs, inputs, grad_outputs), torch.Tensor)

    def grad(*ours: Tensor) -> Any:
        return autograd.grad(*unflatten(structure, ours), **options)

    return tuple(marks.add(Compute(grad, marks.like(inputs)), tensors))


_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    _untyped.Tensor.data.__get__: lambda tensor: tensor.detach(),
    _untyped.Tensor.data.__set__: _set_data,
    _untyped.Tensor.requires_grad.__set__: _set_requires_grad,
    torch.Tensor.requires_grad_: _set_requires_grad,
    torch.Tensor.register_hook: _register_hook,
    torch.autograd.grad: _grad,
}
