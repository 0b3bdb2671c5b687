"""Making our modules and tensors from a PyTorch model's."""

from __future__ import annotations

import inspect
import itertools
from collections import defaultdict
from typing import Any

import numpy as np
import torch

from ...core.tensor import Tensor
from ...nn import Parameter
from .copying import is_plain, settings_of, without_weights
from .errors import TorchImportError
from .fallback import adapted_hook
from .module import Imported, ImportedDict, ImportedList, new_module
from .original import Original
from .values import aside, to_tensor


def mirrored(model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Imported:
    """Our module for a model. Any example call is exported now, so that its faults show at once."""
    ours: Imported = aside(lambda: _mirror(model, without_weights(model), _tied_by_memory(model)))
    if args or kwargs:
        ours._original.prepare(ours._contents(), args, kwargs)
    return ours


def _tied_by_memory(model: torch.nn.Module) -> dict[int, Any]:
    """After `a.data = b.data`, training keeps two parameters equal. By the id of each, our one for both."""
    by_storage = defaultdict(list)
    for name, x in model.named_parameters():
        if x.requires_grad and x.layout is torch.strided and x.is_cpu:
            by_storage[x.untyped_storage().data_ptr()].append((name, x))
    made: dict[int, Any] = {}
    for parameters in by_storage.values():
        for (first, a), (second, b) in itertools.combinations(parameters, 2):
            if a.numel() and a.is_set_to(b):
                made[id(b)] = _tensor(a, Parameter, made)
            elif np.shares_memory(_as_bytes(a), _as_bytes(b)):
                raise TorchImportError(
                    f"{first} and {second} share memory, and training here would part them. Keep one of "
                    "them, and take the other from it in forward, as in F.linear(x, weight.t())."
                )
    return made


def _as_bytes(tensor: torch.Tensor) -> Any:
    """An ndarray on the same memory. NumPy has no bfloat16."""
    return tensor.detach().unsqueeze(-1).view(torch.uint8).numpy()


def _base(module: torch.nn.Module) -> type[Imported]:
    if isinstance(module, torch.nn.Sequential | torch.nn.ModuleList | torch.nn.ParameterList):
        return ImportedList
    return ImportedDict if isinstance(module, torch.nn.ModuleDict | torch.nn.ParameterDict) else Imported


def _signature(module: torch.nn.Module) -> inspect.Signature:
    """That of `forward`, without what is PyTorch's: the annotations, and defaults that are objects."""
    parameters = []
    for x in inspect.signature(type(module).forward).parameters.values():
        default = x.default if x.default is x.empty or is_plain(x.default) else ...
        parameters.append(inspect.Parameter(x.name, x.kind, default=default))
    return inspect.Signature(parameters)


def _mirror(module: Any, private: Any, made: dict[int, Any]) -> Any:
    """`made` has our module or tensor for each of PyTorch's, so that what was shared stays shared."""
    if module is None or id(module) in made:
        return made.get(id(module))
    ours = made[id(module)] = new_module(type(module).__name__, _base(module), _signature(module))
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
