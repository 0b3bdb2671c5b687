"""Guarding the attributes that traced code reads, by Python's own rules for looking them up."""

from __future__ import annotations

import gc
import keyword
import sys
import types
from typing import Any

from ...core import tree
from ...core.tensor import Tensor
from ...nn import Parameter
from .objects import (
    CODE,
    MISSING,
    Category,
    can_change,
    category_of,
    contents,
    is_pandas,
    is_proxy,
    is_python,
    lookup,
    native_base,
    native_getattr,
    own_attributes,
    unproxied,
)
from .owners import Owner, owner_of_class
from .places import Attribute
from .reach import Reach

_METADATA = {"shape", "ndim", "size", "dtype"}


class Attributes:
    """Repeats each attribute lookup of the traced code, and guards what decides its result."""

    def __init__(self, reach: Reach) -> None:
        self._reach, self._guards = reach, reach.guards
        self._seen: dict[tuple[int, Any], Any] = {}

    def is_new(self, value: Any, what: Any) -> bool:
        if (id(value), what) in self._seen:
            return False
        self._seen[id(value), what] = value
        return True

    def read(self, value: Any, name: str, natively: bool = False) -> None:
        """`natively` says that the class's own `__getattribute__` is passed over."""
        kind, reach = type(value), self._reach
        if kind is super:
            self.read_inherited(value.__thisclass__, value.__self__, name)
        elif issubclass(kind, type) and (value in reach or self._adopt(value)):
            self._read_of_class(value, name)
        elif value not in reach:
            if kind in reach or self._adopt(kind):
                self._definition(kind, name)
        elif not natively and is_python(kind, "__getattribute__"):
            self.read_class(value)  # The rest shows when that method runs.
        elif reach.stores and reach.varies(Attribute(value, name).container, name):
            self.read_definition(value, name)
        elif self.is_new(value, name):
            self._read_of_instance(value, name)

    def read_definition(self, value: Any, name: str) -> None:
        """The object's own value does not matter, but a property must not take its place."""
        self.read_class(value)
        self._definition(type(value), name)

    def _adopt(self, kind: type) -> bool:
        """A class that can be imported is from outside, even if only a new instance has led to it."""
        if can_change(kind) and self.is_new(kind, "adopt"):
            is_importable = vars(sys.modules.get(str(kind.__module__), sys)).get(kind.__name__) is kind
            if is_importable and (
                kind is Tensor or owner_of_class(kind) not in (Owner.ENGINE, Owner.TRUSTED)
            ):
                self._reach.add(kind, kind.__name__)
        return kind in self._reach

    def _read_of_instance(self, value: Any, name: str) -> None:
        kind, reach = type(value), self._reach
        category, shared, own = category_of(kind), lookup(kind, name), own_attributes(value)
        path = f"{reach.path(value)}.{name}"
        is_users = shared is MISSING and not name.startswith("_")
        if category is Category.ARRAY and name in _METADATA:
            reach.read_size(value)
        elif category in (Category.ARRAY, Category.ARRAY_LIKE) or _has_items_as_attributes(kind):
            reach.read_whole(value)
        if name == "attrs" and is_pandas(kind):
            reach.add(own.get("_attrs"), path)
        if category is Category.ARRAY and name not in own:
            return
        if category is Category.ARRAY_LIKE and not is_users:
            return
        if (id(own), name) in reach.written:
            return
        if category is Category.TENSOR and name not in own and hasattr(Tensor, name):
            if name == "name":  # The trace itself knows all else about a tensor.
                reach.follow(self._source(value, name), value.name, path)
        elif (
            _is_stored(shared)
            or (name in own and not _overrides(shared))
            or name == "__dict__"
            or is_proxy(value)
        ):
            self._follow(value, name, path)
        else:
            self.read_class(value)
            self._definition(kind, name)
            if not _overrides(shared) and native_getattr(value, "__dict__") is not MISSING:
                is_method = type(shared) is types.FunctionType  # These are many, so their test must be quick.
                source = self._guards.name(own) if is_method else self._source(value, "__dict__")
                self._guards.add(f"{name!r} not in {source}", path, reach.line)

    def _follow(self, value: Any, name: str, path: str) -> None:
        found, reach = native_getattr(value, name), self._reach
        if found is MISSING:
            self._guards.add(
                f"native_getattr({self._guards.name(value)}, {name!r}) is MISSING", path, reach.line
            )
            return
        is_computed = type(lookup(type(value), name)) is types.GetSetDescriptorType
        if is_computed and found is not native_getattr(value, name):  # It is a new object each time.
            reach.compare(self._source(value, name), found, path)
        else:
            reach.follow(self._source(value, name), found, path)

    def _source(self, value: Any, name: str) -> str:
        holder = self._guards.name(value)
        if is_python(type(value), "__getattribute__") or not name.isidentifier() or keyword.iskeyword(name):
            return f"native_getattr({holder}, {name!r})"
        return f"{holder}.{name}"

    def read_class(self, value: Any) -> None:
        kind = type(value)
        is_replaceable = (can_change(kind) or kind is types.ModuleType) and not issubclass(
            kind, type | Tensor
        )
        if is_replaceable and value in self._reach:
            test = f"type({self._guards.name(value)}) is {self._guards.name(type(value))}"
            self._guards.add(test, f"the class of {self._reach.path(value)}", self._reach.line)

    def _read_of_class(self, kind: type, name: str) -> None:
        if name == "__dict__":
            self._reach.add(own_attributes(kind), f"{self._reach.path(kind)}.__dict__")
        elif _is_stored(lookup(type(kind), name)):
            if can_change(kind) and self.is_new(kind, name):
                self._follow(kind, name, f"{kind.__name__}.{name}")
        else:
            self._definition(kind, name)
            if lookup(kind, name) is MISSING:
                self._definition(type(kind), name)

    def read_inherited(self, kind: type, value: Any, name: str) -> None:
        """As `super(kind, value)` finds it."""
        order = (value if issubclass(type(value), type) and issubclass(value, kind) else type(value)).__mro__
        self._search(order[order.index(kind) + 1 :] if kind in order else (), name)

    def _definition(self, kind: type, name: str) -> None:
        """Guard what a class and its bases define under a name, or that they do not."""
        if not can_change(kind) or not self.is_new(kind, (name,)):
            return
        shared = lookup(kind, name)
        is_direct = type(shared) in (types.FunctionType, property) or not hasattr(type(shared), "__get__")
        if shared is not MISSING and is_direct and not _overrides(lookup(type(kind), name)):
            self._reach.follow(self._source(kind, name), shared, f"{kind.__name__}.{name}")
        else:
            self._search(kind.__mro__, name)

    def _search(self, classes: tuple[type, ...], name: str) -> None:
        for kind in classes:
            namespace = own_attributes(kind)
            if can_change(kind) and kind in self._reach:
                self._reach.add(namespace, f"{kind.__name__}.__dict__")
                self._reach.read_item(namespace, name)
            if name in namespace:
                break

    def read_truth(self, value: Any) -> None:
        """An object is true unless its class says otherwise."""
        if value in self._reach:
            self.read_class(value)
            for name in ("__bool__", "__len__"):
                self._definition(type(value), name)

    def read_special(self, value: Any, function: types.FunctionType) -> None:
        """A function starts with this first argument. As a special method, it was found out of sight."""
        kind = type(value)
        if kind in self._reach and self.is_new(kind, function.__code__):
            for base in kind.__mro__:
                for name, shared in list(vars(base).items()) if can_change(base) else ():
                    if shared is function and name.startswith("__"):
                        self._definition(kind, name)
        if function.__name__.startswith("__"):
            self.read_class(value)

    def read_members(self, module: Any) -> None:
        """A module looks through its attributes for parameters. Data among them cannot matter."""
        if module not in self._reach or not self.is_new(module, self.read_members):
            return
        own, path = vars(module), self._reach.path(module)
        names = self._guards.name({*own, "training"})
        test = f"{names}.issuperset({self._source(module, '__dict__')})"
        self._guards.add(test, f"the attributes of {path}", self._reach.line)
        for name, value in list(own.items()):
            leaves = tree.leaves(value) or [None]
            if isinstance(value, Tensor) or any(
                x is None or callable(x) or isinstance(x, Parameter) for x in leaves
            ):
                self.read(module, name, natively=True)
                self._reach.read_whole(value)

    def read_inside(self, values: list[Any], everything: bool) -> list[Any]:
        """Compiled code compares or prints these values, or may read `everything` that they lead to.

        It has to call the methods of an object that is written in Python, so only namespaces are opened
        for the former. It returns all the objects from outside that it came upon.
        """
        pending, seen, found = [(value, True) for value in values], {}, []
        while pending:
            value, is_given = pending.pop()  # Perhaps in a container, but not as an attribute.
            value = unproxied(value)
            category = category_of(type(value))
            if category in (Category.PLAIN, Category.TENSOR) or id(value) in seen:
                continue
            seen[id(value)] = value
            if value in self._reach:
                found.append(value)
                self._reach.read_whole(value)
            if issubclass(type(value), CODE):
                if everything and is_given:
                    self._read_all(value)
            elif category is Category.ITERATOR and value not in self._reach:
                pending += [(part, is_given) for part in gc.get_referents(value)]
            elif everything or native_base(type(value)) is types.SimpleNamespace:
                parts = self._read_all(value) if value in self._reach else gc.get_referents(value)
                pending += [(part, False) for part in parts]
            if category is Category.CONTAINER:
                pending += [
                    (item, is_given)
                    for item in contents(value)
                    if category_of(type(item)) is not Category.PLAIN
                ]
        return found

    def _read_all(self, value: Any) -> list[Any]:
        has_attributes = category_of(type(value)) in (Category.OBJECT, Category.CONTAINER) or is_proxy(value)
        if not has_attributes or value not in self._reach:
            return []
        self.read_class(value)
        self.read(value, "__dict__", natively=True)
        self._reach.read_whole(own_attributes(value))
        found = [own_attributes(value)]
        for kind in type(value).__mro__:
            for name, shared in list(vars(kind).items()) if can_change(kind) else ():
                if type(shared) is types.MemberDescriptorType:
                    self.read(value, name, natively=True)
                    found.append(native_getattr(value, name))
                elif not (name.startswith("_") or hasattr(type(shared), "__get__")):
                    self._definition(type(value), name)
                    found.append(shared)
        return found


class UnguardedAttributes(Attributes):
    """For a function whose trace is not kept. All that matters is which objects an attribute leads to."""

    def read(self, value: Any, name: str, natively: bool = False) -> None:
        kind, reach = type(value), self._reach
        shared = lookup(kind, name)
        if shared is MISSING and category_of(kind) is Category.OBJECT and value in reach:
            own = own_attributes(value)
            if name in own and not issubclass(kind, type):
                if (id(own), name) not in reach.written:
                    reach.add(own[name], f"{reach.path(value)}.{name}")
                return
        if not issubclass(kind, Tensor) or shared is MISSING:
            super().read(value, name, natively)

    def read_class(self, value: Any) -> None:
        pass

    def read_special(self, value: Any, function: types.FunctionType) -> None:
        pass


def _has_items_as_attributes(kind: type) -> bool:
    """As with `__getattr__ = dict.get`, which runs no Python."""
    is_container = category_of(kind) is Category.CONTAINER
    return is_container and hasattr(kind, "__getattr__") and not is_python(kind, "__getattr__")


def _is_stored(descriptor: Any) -> bool:
    """Whether it is a slot, or a field of an object that is written in C."""
    return type(descriptor) in (types.MemberDescriptorType, types.GetSetDescriptorType)


def _overrides(descriptor: Any) -> bool:
    """Whether it comes before an instance's own attribute, as a property does."""
    return hasattr(type(descriptor), "__set__") and hasattr(type(descriptor), "__get__")
