"""`Module`: an object that owns parameters, buffers and other modules."""

from __future__ import annotations

import reprlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .. import tree
from ..graph import Scope, no_grad, state
from ..ops import asarray
from ..tensor import Tensor, TensorLike


class Parameter(Tensor):
    """A tensor that a module trains."""

    __slots__ = ()

    def __init__(self, data: Any, requires_grad: bool = True, name: str | None = None) -> None:
        super().__init__(data, None, requires_grad, name)


class Module:
    """Subclasses write `forward`, and hold parameters and modules as attributes, or in lists and dicts."""

    training = True
    _buffers: tuple[str, ...] = ()
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = state.scope
        state.scope = Scope(type(self).__name__, outer, weakref.ref(self))
        try:
            return self.forward(*args, **kwargs)
        finally:
            state.scope = outer

    def register_buffer(self, name: str, value: TensorLike) -> None:
        """Add a tensor that is saved with the weights but not trained."""
        self._buffers = (*self._buffers, name)
        setattr(self, name, Tensor(value))

    def _members(self) -> Iterator[tuple[str, Any]]:
        """The attributes, with lists and dicts opened up, under dotted names."""
        pending = list(vars(self).items())[::-1]
        while pending:
            name, value = pending.pop()
            if (items := tree.children(value)) is None:
                yield name, value
            else:
                pending += [(f"{name}.{key}", item) for key, item in reversed(items)]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return ((name, value) for name, value in self._members() if isinstance(value, Module))

    def named_modules(self, remove_duplicate: bool = True) -> Iterator[tuple[str, Module]]:
        """This module, under the name "", and all below it."""
        seen: set[int] = set()
        pending: list[tuple[str, Module, frozenset[int]]] = [("", self, frozenset())]
        while pending:
            path, module, ancestors = pending.pop()
            if id(module) not in (seen if remove_duplicate else ancestors):
                seen.add(id(module))
                yield path, module
                children = reversed(list(module.named_children()))
                pending += [(_join(path, name), child, ancestors | {id(module)}) for name, child in children]

    def _named_tensors(self, remove_duplicate: bool = True) -> Iterator[tuple[str, Tensor]]:
        seen: set[Tensor] = set()
        for path, module in self.named_modules(remove_duplicate):
            for name, value in module._members():
                is_state = isinstance(value, Parameter) or (
                    name in module._buffers and isinstance(value, Tensor)
                )
                if is_state and not (remove_duplicate and value in seen):
                    seen.add(value)
                    yield _join(path, name), value

    def named_parameters(self) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, also where layers share it."""
        return ((name, value) for name, value in self._named_tensors() if isinstance(value, Parameter))

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        return ((name, value) for name, value in self._named_tensors() if not isinstance(value, Parameter))

    def children(self) -> Iterator[Module]:
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers())

    def apply(self, function: Callable[[Module], object]) -> Self:
        for module in reversed(list(self.modules())):
            function(module)
        return self

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, required: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad = required
        return self

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def to(self, dtype: DTypeLike) -> Self:
        """Cast the floating parameters and buffers, in place."""
        for _, tensor in self._named_tensors():
            if tensor.dtype.kind == "f":
                tensor.data = tensor.detach().astype(dtype)
        return self

    def float(self) -> Self:
        return self.to(np.float32)

    def double(self) -> Self:
        return self.to(np.float64)

    def state_dict(self) -> dict[str, Tensor]:
        """A snapshot of the parameters and buffers, under PyTorch's keys."""
        return {name: Tensor(tensor) for name, tensor in self._named_tensors(remove_duplicate=False)}

    def load_state_dict(self, values: Mapping[str, TensorLike], strict: bool = True) -> None:
        """Copy values in. On any mismatch, nothing is changed."""
        own = dict(self._named_tensors(remove_duplicate=False))
        new = {name: asarray(values[name], tensor.dtype) for name, tensor in own.items() if name in values}
        faults = [
            f"{name} has shape {value.shape}, but the model's is {own[name].shape}"
            for name, value in new.items()
            if value.shape != own[name].shape
        ]
        if strict:
            faults += [f"{name} is missing" for name in own if name not in values]
            faults += [f"{name} is not in the model" for name in values if name not in own]
        if faults:
            raise ValueError(f"these weights do not fit {type(self).__name__}: {'; '.join(faults)}")
        with no_grad():
            for name, value in new.items():
                own[name].copy_(value)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        plain = (bool, int, str, float)
        settings = [f"{k}={v!r}" for k, v in vars(self).items() if type(v) in plain and k != "training"]
        children = "".join(f"\n({name}): {child!r}" for name, child in self.named_children())
        indented = children and children.replace("\n", "\n  ") + "\n"
        return f"{type(self).__name__}({', '.join(settings)}{indented})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
