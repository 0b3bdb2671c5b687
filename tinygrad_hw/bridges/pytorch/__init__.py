"""Importing a PyTorch model. The other files here import PyTorch, so they wait until a model is given.

`mirror.py` makes one of our modules (`module.py`) for each of the model's, and keeps a private copy of
PyTorch's (`original.py`). For each new kind of call, `exporting.py` takes a graph from `torch.export`, in
which `watching.py` marks what export would drop. `translation.py` turns that into a `program.py`, using our
ops (`table.py`), PyTorch's decompositions (`lowering.py`), or else a call of PyTorch (`fallback.py`).
"""

from __future__ import annotations

from typing import Any

from ...core import foreign, hooks, tree
from ...nn import Module
from .errors import FallbackWarning, TorchImportError

__all__ = ["FallbackWarning", "TorchImportError", "from_torch"]


def from_torch(module: Any, /, *example_inputs: Any, **example_keywords: Any) -> Module:
    """One of our modules that computes what a PyTorch module does, with a copy of its weights.

    It has the same module paths, `state_dict` keys, tied weights, buffers, modes and frozen parameters.
    A call in another mode, or with arguments of another structure, is exported when it first comes.

    Args:
        module: A `torch.nn.Module`. It is left as it is, and later changes to it have no effect.
        example_inputs: The arguments of one call. Tensors may be PyTorch's, ours or ndarrays, and nested.
        example_keywords: That call's keyword arguments.

    Raises:
        TorchImportError: If PyTorch cannot export the call. It gives the reason, the line and the way out.

    Warns:
        FallbackWarning: Names the ops that have no translation, and so call PyTorch.
    """
    if not _is_module(module):
        raise TypeError(f"from_torch takes a torch.nn.Module, not a {type(module).__name__}")
    from .mirror import mirrored

    return mirrored(module, example_inputs, example_keywords)


def _is_module(value: Any) -> bool:
    return foreign.is_pytorchs(type(value)) and callable(value)


def _as_ours(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> hooks.Call:
    has_tensors = any(foreign.full_name(type(x)) == "torch.Tensor" for x in tree.leaves((args, kwargs)))
    if not (_is_module(function) or has_tensors):
        return function, args, kwargs
    from .values import from_pytorch

    args, kwargs = from_pytorch((args, kwargs))
    return from_torch(function, *args, **kwargs) if _is_module(function) else function, args, kwargs


def _written_class(module: Any) -> type[Any]:
    is_imported = type(module).__module__ == f"{__name__}.module"
    return type(module._original._module if is_imported else module)


hooks.as_ours = _as_ours
hooks.written_class = _written_class
