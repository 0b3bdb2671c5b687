"""The private copy of a PyTorch model's code and settings, from which graphs are exported."""

from __future__ import annotations

import copy
import gc
from collections import OrderedDict
from types import CellType, FunctionType, ModuleType
from typing import Any

import torch

from .errors import TorchImportError
from .values import blank, numpy_dtype, plain

_PLAIN = frozenset({bool, int, float, str, type(None)})
_DERIVED = "a tensor that was made from its weights before the call"


def without_weights(model: torch.nn.Module) -> torch.nn.Module:
    """A copy in which zeros stand for the parameters and buffers."""
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TorchImportError("PyTorch cannot export TorchScript. Import the module that it was made from.")
    weights = dict([*model.named_parameters(), *model.named_buffers()])
    memo: dict[int, Any] = {id(x): _stand_in(x, path) for path, x in weights.items()}
    for module in model.modules():
        memo[id(module._backward_hooks)] = OrderedDict()  # Our module gets these.
        memo[id(module._backward_pre_hooks)] = OrderedDict()
    parts = reachable(model)
    storages = {_storage(x) for x in weights.values()} - {0}
    for x in parts:
        if isinstance(x, torch.Tensor) and id(x) not in memo:
            memo[id(x)] = plain(x).clone()
            if not x.is_leaf or _storage(x) in storages:
                memo[id(x)].origin = _DERIVED
    try:
        return _with_closures(model, parts, memo)
    except Exception as error:
        raise TorchImportError(
            f"{type(model).__name__} cannot be copied ({error}). Remove what copy.deepcopy fails on."
        ) from error


def settings_of(module: torch.nn.Module) -> dict[str, Any]:
    """The public attributes that are numbers, strings or tuples of them, such as `training` and `p`."""
    return {name: value for name, value in vars(module).items() if name[0] != "_" and is_plain(value)}


def is_plain(value: Any) -> bool:
    return all(map(is_plain, value)) if type(value) is tuple else type(value) in _PLAIN


def origin_of(tensor: Any) -> str | None:
    """The weight that a tensor of the copy stands for. A graph must never hold such a tensor's values."""
    return getattr(tensor, "origin", None)


def reachable(root: Any) -> list[Any]:
    """The objects that one holds, however deeply. Classes, globals and the inside of tensors are left out."""
    found, pending = {}, [root]
    while pending:
        value = pending.pop()
        if id(value) in found or isinstance(value, type | ModuleType):
            continue
        found[id(value)] = value
        if isinstance(value, FunctionType):
            pending += [value.__closure__, value.__defaults__]
        elif not isinstance(value, torch.Tensor):
            pending += gc.get_referents(value)
    return list(found.values())


def _stand_in(tensor: torch.Tensor, path: str) -> torch.Tensor:
    if torch.nn.parameter.is_lazy(tensor):
        raise TorchImportError("a lazy layer has no weights yet. Call the model once in PyTorch first.")
    zeros: Any = blank(tensor.shape, numpy_dtype(plain(tensor).dtype))
    if isinstance(tensor, torch.nn.Parameter):
        zeros = torch.nn.Parameter(zeros, tensor.requires_grad)
    zeros.origin = path
    return zeros


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout is torch.strided else 0


def _with_closures(model: torch.nn.Module, parts: list[Any], memo: dict[int, Any]) -> torch.nn.Module:
    """`deepcopy` shares functions, which would leave `lambda x: self.layer(x)` calling the original."""
    attributes = [x for module in model.modules() for x in (module, *vars(module).values())]
    owned = {*memo, *(id(x) for x in attributes if isinstance(x, torch.nn.Module | list | dict))}

    def leads_back(value: Any) -> bool:
        return not owned.isdisjoint(map(id, reachable(value)))

    cells = {id(x): (x, CellType()) for x in parts if isinstance(x, CellType) and leads_back(x)}
    functions = [x for x in parts if isinstance(x, FunctionType) and leads_back(x)]
    for old in functions:
        closure = tuple(cells[id(cell)][1] if id(cell) in cells else cell for cell in old.__closure__ or ())
        new = memo[id(old)] = FunctionType(old.__code__, old.__globals__, old.__name__, None, closure)
        new.__kwdefaults__ = old.__kwdefaults__
        vars(new).update(vars(old))
    private = copy.deepcopy(model, memo)
    for old_cell, new_cell in cells.values():
        new_cell.cell_contents = copy.deepcopy(old_cell.cell_contents, memo)
    for old in functions:
        memo[id(old)].__defaults__ = copy.deepcopy(old.__defaults__, memo)
    return private
