"""The places that Python code can write to, each of which can be read and put back."""

from __future__ import annotations

import contextvars
import keyword
import types
from typing import Any

import numpy as np

from .guards import Guards, same, same_items
from .objects import MISSING, contents, is_python, lookup, native_base, own_attributes


class Place:
    """`holder` and `key` say which one it is."""

    def __init__(self, holder: Any, key: Any = MISSING) -> None:
        self.holder, self.key = holder, key

    @property
    def identity(self) -> tuple[Any, ...]:
        return id(self.holder), type(self), self.key

    @property
    def container(self) -> Any:
        """What really holds the value under the key."""
        return self.holder

    def source(self, guards: Guards) -> str:
        """Python source that reads it."""
        return f"{guards.name(self)}.get()"

    def get(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        raise NotImplementedError

    def later_keys(self) -> list[Any]:
        """Those that come after its own, if a dict holds it."""
        if self.key is MISSING or not issubclass(type(self.container), dict):
            return []
        keys = list(Whole(self.container).get())
        return keys[keys.index(self.key) + 1 :] if dict.__contains__(self.container, self.key) else []

    def move_before(self, keys: list[Any]) -> None:
        """An entry that was removed has come back at the end. Put these behind it again."""
        for item in (Item(self.container, key) for key in keys):
            if (value := item.get()) is not MISSING:
                item.put(MISSING)
                item.put(value)

    def differs(self, before: Any, after: Any) -> bool:
        return not same(before, after)

    def only_grew(self, before: Any, after: Any) -> bool:
        """Whether the change is one that filling a cache would make."""
        return before is MISSING or before is None

    def revert(self, before: Any, after: Any) -> None:
        """Undo one write, and leave what other threads have done since."""
        if not self.differs(after, self.get()):
            self.put(before)


class Item(Place):
    """An entry of a dict, such as a global."""

    def source(self, guards: Guards) -> str:
        if type(self.holder) is dict and type(self.key) in (str, int):
            return f"{guards.name(self.holder)}[{self.key!r}]"
        return super().source(guards)

    def get(self) -> Any:
        return dict.get(self.holder, self.key, MISSING)

    def put(self, value: Any) -> None:
        native: Any = native_base(type(self.holder))
        if value is MISSING:
            native.__delitem__(self.holder, self.key)
        else:
            native.__setitem__(self.holder, self.key, value)


class Element(Place):
    """An item of a list."""

    def source(self, guards: Guards) -> str:
        return f"{guards.name(self.holder)}[{self.key}]"

    def get(self) -> Any:
        return list.__getitem__(self.holder, self.key) if self.key < len(self.holder) else MISSING

    def put(self, value: Any) -> None:
        list.__setitem__(self.holder, self.key, value)


class Whole(Place):
    """The items of a list or a dict, as a plain one."""

    def get(self) -> Any:
        items = contents(self.holder)
        is_dict = isinstance(self.holder, dict)
        return dict(zip(items, items[len(items) // 2 :], strict=False)) if is_dict else items

    def put(self, value: Any) -> None:
        native: Any = native_base(type(self.holder))
        native.clear(self.holder)
        if not isinstance(self.holder, dict):
            return list.extend(self.holder, value)
        for key, item in value.items():
            native.__setitem__(self.holder, key, item)


class Attribute(Place):
    """An attribute that is stored in the object itself. A closure's variable is one of its cell."""

    def _slot(self) -> Any:
        descriptor = lookup(type(self.holder), self.key)
        is_slot = type(descriptor) in (types.MemberDescriptorType, types.GetSetDescriptorType)
        return descriptor if is_slot else None

    @property
    def is_ordinary(self) -> bool:
        """Whether it only holds a value. One of a class does not: instances read it too."""
        is_special = type(self._slot()) is types.GetSetDescriptorType or issubclass(type(self.holder), type)
        return not is_special or type(self.holder) is types.CellType

    @property
    def container(self) -> Any:
        return own_attributes(self.holder) if self._slot() is None else self.holder

    def source(self, guards: Guards) -> str:
        is_name = self.key.isidentifier() and not keyword.iskeyword(self.key)
        if is_name and not is_python(type(self.holder), "__getattribute__"):
            return f"{guards.name(self.holder)}.{self.key}"
        return super().source(guards)

    def get(self) -> Any:
        if (slot := self._slot()) is None:
            return own_attributes(self.holder).get(self.key, MISSING)
        try:
            return slot.__get__(self.holder)
        except (AttributeError, ValueError):
            return MISSING

    def put(self, value: Any) -> None:
        native = native_base(type(self.holder))
        if value is MISSING:
            lookup(native, "__delattr__")(self.holder, self.key)
        else:
            lookup(native, "__setattr__")(self.holder, self.key, value)


class Contents(Place):
    """All the items of a container."""

    def get(self) -> Any:
        return contents(self.holder)

    def put(self, value: Any) -> None:
        self.revert(value, self.get())

    def differs(self, before: Any, after: Any) -> bool:
        return not same_items(before, after)

    def only_grew(self, before: Any, after: Any) -> bool:
        return isinstance(self.holder, dict | set) and set(map(id, before)) <= set(map(id, after))

    def revert(self, before: Any, after: Any) -> None:
        container, native = self.holder, native_base(type(self.holder))
        if issubclass(native, dict):
            old, new = (dict(zip(x, x[len(x) // 2 :], strict=False)) for x in (before, after))
            for key in [*old, *(key for key in new if key not in old)]:
                if old.get(key, MISSING) is not new.get(key, MISSING):
                    Item(container, key).revert(old.get(key, MISSING), new.get(key, MISSING))
            if old.keys() - new.keys():  # What was removed has come back at the end.
                for key in filter(container.__contains__, old):
                    Item(container, key).put(native.pop(container, key))
        elif issubclass(native, set):
            set.difference_update(container, set(after) - set(before))
            set.update(container, set(before) - set(after))
        elif hasattr(native, "extend"):
            items = before + self.get()[len(after) :]
            while len(container):
                native.pop(container)  # type: ignore[attr-defined]
            native.extend(container, items)


class Values(Place):
    """All the values of an array."""

    def get(self) -> Any:
        return np.array(self.holder)

    def put(self, value: Any) -> None:
        np.copyto(np.asarray(self.holder), value)

    def differs(self, before: Any, after: Any) -> bool:
        return bool(before.tobytes() != after.tobytes())

    def only_grew(self, before: Any, after: Any) -> bool:
        return False


class Variable(Place):
    """The value of a context variable. Only the token from the `set` that filled it can empty it again."""

    _token: contextvars.Token[Any] | None = None

    def note(self, token: Any) -> None:
        if token is not MISSING and token.old_value is contextvars.Token.MISSING:
            self._token = token

    def get(self) -> Any:
        return self.holder.get(MISSING)

    def put(self, value: Any) -> None:
        if value is not MISSING:
            self.note(self.holder.set(value))
        elif self._token is not None:
            self.holder.reset(self._token)
