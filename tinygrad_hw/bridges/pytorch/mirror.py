"""Making our modules and tensors from a PyTorch model's."""

from __future__ import annotations

import copy
from collections import OrderedDict
from typing import Any

import torch

from ...core.tensor import Tensor
from ...nn import Parameter
from .errors import TorchImportError
from .fallback import adapted_hook
from .module import Imported, ImportedDict, ImportedList, new_module
from .original import Original, settings_of
from .structure import flatten
from .values import aside, blank, numpy_dtype, to_tensor


def mirrored(model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Imported:
    """Our module for a model. Any example call is exported now, so that its faults show at once."""
    ours: Imported = aside(lambda: _mirror(model, _without_weights(model), {}))
    if args or kwargs:
        ours._original.prepare(ours._contents(), args, kwargs)
    return ours


def _without_weights(model: torch.nn.Module) -> torch.nn.Module:
    """A private copy of the model's code and settings, from which graphs are exported."""
    memo: dict[int, Any] = {}
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TorchImportError("PyTorch cannot export TorchScript. Import the module that it was made from.")
    for tensor in (*model.parameters(), *model.buffers()):
        if torch.nn.parameter.is_lazy(tensor):
            raise TorchImportError("a lazy layer has no weights yet. Call the model once in PyTorch first.")
        stand_in = blank(tensor.shape, numpy_dtype(tensor.dtype))
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        memo[id(tensor)] = torch.nn.Parameter(stand_in, tensor.requires_grad) if is_parameter else stand_in
    for module in model.modules():
        memo[id(module._backward_hooks)] = OrderedDict()  # Our module gets these.
        memo[id(module._backward_pre_hooks)] = OrderedDict()
        for value in flatten(_extras(module), torch.Tensor)[0]:
            if not value.is_leaf:  # It was left by an earlier call, and refuses to be copied.
                memo[id(value)] = value.detach().clone()
    try:
        return copy.deepcopy(model, memo)
    except Exception as error:
        raise TorchImportError(
            f"{type(model).__name__} cannot be copied ({error}). Remove what copy.deepcopy fails on."
        ) from error


def _extras(module: torch.nn.Module) -> list[Any]:
    return [value for value in vars(module).values() if isinstance(value, torch.Tensor | list | tuple | dict)]


def _base(module: torch.nn.Module) -> type[Imported]:
    if isinstance(module, torch.nn.Sequential | torch.nn.ModuleList | torch.nn.ParameterList):
        return ImportedList
    return ImportedDict if isinstance(module, torch.nn.ModuleDict | torch.nn.ParameterDict) else Imported


def _mirror(module: Any, private: Any, made: dict[int, Any]) -> Any:
    """`made` has our module or tensor for each of PyTorch's, so that what was shared stays shared."""
    if module is None or id(module) in made:
        return made.get(id(module))
    ours = made[id(module)] = new_module(type(module).__name__, _base(module))
    vars(ours).update(settings_of(private))
    for name, tensor in module._parameters.items():
        vars(ours)[name] = _tensor(tensor, Parameter, made)
    for name, tensor in module._buffers.items():
        ours.register_buffer(name, None, name not in module._non_persistent_buffers_set)
        vars(ours)[name] = _tensor(tensor, Tensor, made)
    children = {name: _mirror(child, private._modules[name], made) for name, child in module._modules.items()}
    vars(ours).update(children)
    originals = {name: child._original for name, child in children.items() if child is not None}
    ours._original = Original(private, originals, ours)
    for hook in module._backward_pre_hooks.values():
        ours.register_full_backward_pre_hook(adapted_hook(hook))
    for hook in module._backward_hooks.values():
        ours.register_full_backward_hook(adapted_hook(hook))
    return ours


def _tensor(tensor: torch.Tensor | None, kind: type[Tensor], made: dict[int, Any]) -> Any:
    if tensor is not None and id(tensor) not in made:
        made[id(tensor)] = to_tensor(tensor, kind)
        for hook in (tensor._backward_hooks or {}).values():
            made[id(tensor)].register_hook(adapted_hook(hook))
    return made.get(id(tensor))
