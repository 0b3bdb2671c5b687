"""Modules that hold other modules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self

from .module import Module


class ModuleList(Module):
    """A list of modules, whose weights are named by position."""

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        self._items: list[Module] = []
        self.extend(modules)

    def _members(self) -> Iterator[tuple[str, Any]]:
        return ((name.removeprefix("_items."), value) for name, value in super()._members())

    def append(self, module: Module) -> Self:
        if not callable(module) or isinstance(module, type):
            raise TypeError(f"{type(self).__name__} holds modules, such as nn.ReLU(), not {module!r}")
        self._items.append(module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in modules:
            self.append(module)
        return self

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._items)

    def __getitem__(self, index: int | slice) -> Any:
        return self._sliced(self._items[index]) if isinstance(index, slice) else self._items[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self._items[index] = module

    def _sliced(self, modules: list[Module]) -> ModuleList:
        return ModuleList(modules)


class Sequential(ModuleList):
    """Applies its modules in turn."""

    def __init__(self, *modules: Module) -> None:
        super().__init__(modules)

    def forward(self, x: Any) -> Any:
        for module in self._items:
            x = module(x)
        return x

    def _sliced(self, modules: list[Module]) -> ModuleList:
        return Sequential(*modules)
