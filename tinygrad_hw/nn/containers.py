"""Modules that hold other modules, or parameters, by position or by name."""

from __future__ import annotations

import itertools
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Generic, Self, TypeVar

from ..core.tensor import Tensor
from .module import Module, Parameter

T = TypeVar("T")


class _Container(Module, Generic[T]):
    """Items are saved under their names, and are also attributes."""

    def __init__(self) -> None:
        self._items: dict[str, T] = {}

    def _checked(self, item: Any) -> Any:
        if item is not None and (not callable(item) or isinstance(item, type)):
            advice = "; unpack a list with *" if isinstance(item, list | tuple) else ""
            raise TypeError(f"{type(self).__name__} holds modules, such as nn.ReLU(), not {item!r}{advice}")
        return self._adopted(item, str(len(self)))

    def _members(self) -> Iterator[tuple[str, Any]]:
        return ((name.removeprefix("_items."), value) for name, value in super()._members())

    def __len__(self) -> int:
        return len(self._items)

    def __getattr__(self, name: str) -> Any:
        if name == "_items" or name not in self._items:  # Unpickling asks before there are any items.
            raise AttributeError(f"{type(self).__name__} has no attribute or item {name!r}")
        return self._items[name]

    def __setattr__(self, name: str, value: Any) -> None:
        value = self._adopted(value, name)
        if isinstance(value, Module) or name in vars(self).get("_items", ()):
            self._items[name] = self._checked(value)
        else:
            super().__setattr__(name, value)


class _List(_Container[T]):
    def __init__(self, items: Iterable[T] | None = None) -> None:
        super().__init__()
        self.extend(() if items is None else items)

    def append(self, item: T) -> Self:
        """Add an item at the end, and return the container."""
        name = next(str(n) for n in itertools.count(len(self)) if str(n) not in self._items)
        self._items[name] = self._checked(item)
        return self

    def extend(self, items: Iterable[T]) -> Self:
        """Add several items at the end, and return the container."""
        for item in list(items):
            self.append(item)
        return self

    __iadd__ = extend

    def __add__(self, other: Iterable[T]) -> Self:
        return self[:].extend(other)  # type: ignore[no-any-return]

    def insert(self, index: int, item: T) -> None:
        """Add an item before position `index`. All items are then named by their new positions."""
        items = list(self)
        items.insert(index, self._checked(item))
        self._renumber(items)

    def pop(self, index: int = -1) -> T:
        """Remove and return the item at `index`. The rest are then named by their new positions."""
        item: T = self[index]
        del self[index]
        return item

    def _renumber(self, items: list[T]) -> None:
        self._items = {str(n): item for n, item in enumerate(items)}

    def __iter__(self) -> Iterator[T]:
        return iter(self._items.values())

    def __getitem__(self, index: int | slice) -> Any:
        return self._sliced(index) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, item: T) -> None:
        self._items[list(self._items)[index]] = self._checked(item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def _sliced(self, index: slice) -> Module:
        return ModuleList(list(self._items.values())[index])  # type: ignore[arg-type]


class _Dict(_Container[T]):
    def __init__(self, items: Mapping[str, T] | Iterable[tuple[str, T]] | None = None) -> None:
        super().__init__()
        self.update(() if items is None else items)

    def update(self, items: Mapping[str, T] | Iterable[tuple[str, T]]) -> None:
        """Add or replace items, from a mapping or from (name, item) pairs."""
        for name, item in dict(items).items():
            self[name] = item

    def keys(self) -> KeysView[str]:
        """The names, in the order in which they were added."""
        return self._items.keys()

    def values(self) -> ValuesView[T]:
        """The items, in the order in which they were added."""
        return self._items.values()

    def items(self) -> ItemsView[str, T]:
        """The (name, item) pairs, in the order in which they were added."""
        return self._items.items()

    def pop(self, name: str) -> T:
        """Remove and return the item of this name."""
        return self._items.pop(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __getitem__(self, name: str) -> T:
        return self._items[name]

    def __setitem__(self, name: str, item: T) -> None:
        self._items[name] = self._checked(item)

    def __delitem__(self, name: str) -> None:
        del self._items[name]


class _OfParameters(_Container[Tensor]):
    def _checked(self, item: Any) -> Any:
        return item if isinstance(item, Parameter) else Parameter(self._adopted(item, str(len(self))))


class ModuleList(_List[Module]):
    """A list of modules, whose weights are named by position.

    Args:
        modules: The first modules. None can hold a place.

    Examples:
        >>> layers = nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in range(2))
        >>> list(layers.state_dict())
        ['0.weight', '1.weight']
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__(modules)


class ModuleDict(_Dict[Module]):
    """A dict of modules, whose weights are named by key.

    Args:
        modules: The first modules, as a mapping or as (name, module) pairs.
    """

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__(modules)


class ParameterList(_OfParameters, _List[Tensor]):
    """A list in which tensors become parameters, named by position.

    Args:
        items: The first tensors.
    """

    def _sliced(self, index: slice) -> Module:
        return ParameterList(list(self)[index])


class ParameterDict(_OfParameters, _Dict[Tensor]):
    """A dict in which tensors become parameters, named by key.

    Args:
        items: The first tensors, as a mapping or as (name, tensor) pairs.
    """


class Sequential(ModuleList):
    """Applies modules in order, each to the result of the one before.

    An index gives one module, and a slice gives a `Sequential` of the same modules.

    Args:
        *modules: Modules or functions of one argument. One dict in their place gives them names.

    Examples:
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
        >>> model(tg.randn(5, 4)).shape
        (5, 2)
        >>> model[:2](tg.randn(5, 4)).shape
        (5, 8)
    """

    def __init__(self, *modules: Any) -> None:
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        super().__init__(() if named else modules)
        if named:
            self._items = {name: self._checked(module) for name, module in modules[0].items()}

    def forward(self, x: Any) -> Tensor:
        """Return the last module's result. Type checkers take that for a tensor, but it may be anything."""
        for module in self._items.values():
            x = module(x)
        return x  # type: ignore[no-any-return]

    def _sliced(self, index: slice) -> Module:
        return Sequential(dict(list(self._items.items())[index]))
