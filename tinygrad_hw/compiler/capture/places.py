"""The places that Python code can write to, each of which can be read and put back."""

from __future__ import annotations

import contextvars
import types
from typing import Any

import numpy as np

from .guards import same, same_items
from .objects import MISSING, contents, lookup, native_base, own_attributes


class Place:
    """`holder` and `key` say which one it is."""

    def __init__(self, holder: Any, key: Any = MISSING) -> None:
        self.holder, self.key = holder, key

    @property
    def identity(self) -> tuple[Any, ...]:
        return id(self.holder), type(self), self.key

    def get(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        raise NotImplementedError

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

    def get(self) -> Any:
        return dict.get(self.holder, self.key, MISSING)

    def put(self, value: Any) -> None:
        native: Any = native_base(type(self.holder))
        if value is MISSING:
            native.__delitem__(self.holder, self.key)
        else:
            native.__setitem__(self.holder, self.key, value)


class Attribute(Place):
    """An attribute that is stored in the object itself. A closure's variable is one of its cell."""

    def _slot(self) -> Any:
        descriptor = lookup(type(self.holder), self.key)
        is_slot = type(descriptor) in (types.MemberDescriptorType, types.GetSetDescriptorType)
        return descriptor if is_slot else None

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
