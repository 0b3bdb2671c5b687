"""Our module for each of a PyTorch model's. A compiled step watches this file, to learn what a call reads."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

from ...core.tensor import Tensor
from ...nn import Module, Parameter, Sequential
from .errors import TorchImportError
from .program import take_pending
from .structure import attributes_of, can_open
from .values import Weight

if TYPE_CHECKING:
    from .original import Original


class Imported(Module):
    """A module that came from PyTorch. Its class has the name of PyTorch's."""

    _original: Original
    _revision = 0  # It counts the changes to the private copy that no setting shows.

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run its part of the model's program or, when it is called on its own, a program of its own."""
        if (pending := take_pending(self)) is not None:
            return pending(args, kwargs)
        result, changed = self._original.prepare(self._contents(), args, kwargs)()
        for key, value in changed.items():
            _update(kwargs[key] if isinstance(key, str) else args[key], value)
        return result

    def _contents(self) -> dict[str, Any]:
        """By path, what now stands in the place of each module, tensor and setting of the original."""
        found: dict[str, Any] = {"": self}
        for path, holder, name in self._original.places():
            found[path] = getattr(found[holder], name, None)
        return found

    def _keep(self, name: str, value: Any) -> None:
        """Hold a result that the PyTorch module would have left in this attribute."""
        self._original.note_result(name)
        setattr(self, name, value)

    def train(self, mode: bool = True) -> Self:
        """As for any module, and then whatever more the PyTorch module's own `train` does."""
        assignments = self._original.train(self._contents(), mode) if self._original.has_own_train else []
        self.training = mode
        for child in self.children():
            child.train(mode)
        for holder, name, value in assignments:
            setattr(holder, name, value)
        return self

    def state_dict(self) -> dict[str, Tensor]:
        """As for any module. The PyTorch model's `load_state_dict` takes it too."""
        entries = super().state_dict()
        for entry in entries.values():
            entry.__class__ = Weight
        return entries

    def extra_repr(self) -> str:
        """PyTorch's description of the settings."""
        return self._original.describe(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_original" in vars(self) and self._original.is_fixed(name):
            raise TorchImportError(
                f"{name} of an imported {type(self).__name__} is part of its graph. Change it in PyTorch, "
                "and import again."
            )
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return new_module, (kind.__name__, kind.__base__, inspect.signature(kind.forward)), vars(self)


class ImportedList(Imported):
    """A `Sequential`, a `ModuleList` or a `ParameterList`."""

    def _entries(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Module | Parameter)}

    def _name(self, key: int | str) -> str:
        return key if isinstance(key, str) else list(self._entries())[key]

    def __len__(self) -> int:
        return len(self._entries())

    def __iter__(self) -> Any:
        return iter(self._entries().values())

    def __getitem__(self, key: int | str | slice) -> Any:
        if isinstance(key, slice):
            return Sequential(*list(self)[key])
        return self._entries()[self._name(key)]

    def __setitem__(self, key: int | str, value: Any) -> None:
        setattr(self, self._name(key), value)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Module | Parameter) and name not in vars(self):
            raise TorchImportError(
                f"an imported {type(self).__name__} would never call a new entry. Add {name} in PyTorch and "
                "import again, or write nn.Sequential(imported, layer)."
            )
        super().__setattr__(name, value)


class ImportedDict(ImportedList):
    """A `ModuleDict` or a `ParameterDict`."""

    def __iter__(self) -> Any:
        return iter(self._entries())

    def keys(self) -> Any:
        """The names of the entries."""
        return self._entries().keys()

    def values(self) -> Any:
        """The entries."""
        return self._entries().values()

    def items(self) -> Any:
        """The entries, with their names."""
        return self._entries().items()


def _update(old: Any, new: Any) -> Any:
    """Make an argument, such as a cache, like its new state. Give what must now stand in its place."""
    if type(old) is not type(new) or not can_open(old):
        return new
    if isinstance(old, list | tuple):
        items = [*map(_update, old, new), *new[len(old) :]]
        if isinstance(old, tuple):
            return new
        old[:] = items
    elif isinstance(old, dict):
        for key in old.keys() - new.keys():
            del old[key]
        for key, item in new.items():
            old[key] = _update(old.get(key), item)
    else:
        for name, item in attributes_of(new).items():
            setattr(old, name, _update(getattr(old, name, None), item))
    return old


@functools.cache
def _class_named(name: str, base: type, signature: inspect.Signature) -> type[Imported]:
    forward: Any = FunctionType(Imported.forward.__code__, globals())  # A copy, to bear the signature.
    forward.__signature__ = signature
    return type(name, (base,), {"__module__": __name__, "forward": forward})


def new_module(name: str, base: type, signature: inspect.Signature) -> Imported:
    """An empty module, whose class has this name, and whose `forward` shows this signature."""
    return _class_named(name, base, signature)()
