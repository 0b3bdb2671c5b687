"""The function that a transform traces runs only once, so its side effects are refused."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence
from typing import Any

from ..core import hooks, tree
from ..core.ownership import is_library
from ..core.primitive import Primitive
from ..core.replay import Replay
from ..core.tensor import Tensor
from .subgraph import as_tensors


def call_body(transform: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a transform's function. Unless it is the engine's own, the compiler's watcher looks on."""
    inner = inspect.unwrap(function)
    is_ours = inspect.isfunction(inner) and is_library(inner.__code__.co_filename)
    if is_ours or isinstance(inner, Primitive | Replay):
        return function(*args, **kwargs)
    return hooks.call_watched(transform, function, args, kwargs)


class CheckpointCall:
    """The function gets copies of the lists and dicts, and the caller's are changed to match afterwards."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._function, self._given = function, (args, kwargs)
        self.arguments = as_tensors(self._given)

    def __call__(self) -> tuple[Any, list[Tensor]]:
        """The result, and the tensors that the function has put in its arguments."""
        args, kwargs = copies = tree.copied(self.arguments)
        self._parts = list(parts(copies))  # Kept, so that their ids stay their own.
        self._originals = dict(zip(map(id, self._parts), parts(self._given), strict=True))
        layouts = [(part, _layout(part)) for part in self._parts if isinstance(part, list | dict)]
        result = call_body("checkpoint", self._function, *args, **kwargs)
        self._changed = [part for part, before in layouts if _layout(part) != before]
        items = [item for part in self._changed for _, item in tree.children(part) or ()]
        self._stored = [x for x in tree.select(items, Tensor) if id(x) not in self._originals]
        return result, self._stored

    def finish(self, result: Any, stored: list[Tensor]) -> Any:
        """Given the true values of those two, carry out the changes and return the result."""
        outside = self._originals | dict(zip(map(id, self._stored), stored, strict=True))

        def for_caller(item: Any) -> Any:
            if id(item) in outside:
                return outside[id(item)]
            items = tree.children(item)
            return item if items is None else tree.rebuild(item, [for_caller(x) for _, x in items])

        for part in self._changed:
            original = self._originals[id(part)]
            new = tree.rebuild(part, [for_caller(item) for _, item in tree.children(part) or ()])
            _refill(original, new)
        return result


def _refill(container: Any, new: Any) -> None:
    """These methods are written in Python, so that the watcher of a transform around this one sees them."""
    if isinstance(container, dict):
        MutableMapping.clear(container)
        MutableMapping.update(container, new)
    else:
        MutableSequence.clear(container)
        MutableSequence.extend(container, new)


def parts(value: Any) -> Iterator[Any]:
    """A structure, and all the structures and leaves in it."""
    yield value
    for _, item in tree.children(value) or ():
        yield from parts(item)


def _layout(container: Any) -> list[tuple[Any, int]]:
    return [(key, id(item)) for key, item in tree.children(container) or ()]
