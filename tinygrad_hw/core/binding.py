"""Making `Tensor`'s methods from the functions that `ops/` registers, with their signatures and docs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .dispatch import OPS

if TYPE_CHECKING:
    from .tensor import Tensor, TensorLike

Method: TypeAlias = Callable[..., Any]


class _Origin(NamedTuple):
    """What `describe_methods` needs to know of a method."""

    name: str  # Its function's, in `OPS`.
    doc: str  # A template, in which {doc} is that function's docstring and {summary} its first line.
    takes_same_arguments: bool


_ORIGINS: dict[Method, _Origin] = {}

_WRITES = "{summary}\n\nThe result is written to this tensor, which is returned."


def method(name: str) -> Method:
    """The function `name`, with the tensor as its first argument."""

    def call(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return OPS[name](self, *args, **kwargs)

    _ORIGINS[call] = _Origin(name, "{doc}", takes_same_arguments=True)
    return call


def in_place(name: str) -> Method:
    """The same, with the result written to the tensor."""

    def call(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return OPS["write"](self, OPS[name](self, *args, **kwargs))

    _ORIGINS[call] = _Origin(name, _WRITES, takes_same_arguments=True)
    return call


def rearranging(name: str) -> Method:
    """The same, for a function that gives a view in another shape."""

    def call(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return OPS["rearrange"](self, OPS[name](self, *args, **kwargs))

    _ORIGINS[call] = _Origin(name, _WRITES, takes_same_arguments=True)
    return call


def unary(name: str) -> Method:
    """An operator such as `-x`."""

    def call(self: Tensor) -> Tensor:
        return OPS[name](self)  # type: ignore[no-any-return]

    _ORIGINS[call] = _Origin(name, "{summary}", takes_same_arguments=False)
    return call


def operator(name: str, reflected: bool = False) -> Method:
    """A binary operator. A `reflected` one has the tensor on its right."""

    def call(self: Tensor, other: TensorLike) -> Tensor:
        if other is None or type(other) is str:
            return NotImplemented  # type: ignore[no-any-return]
        return OPS[name](other, self) if reflected else OPS[name](self, other)  # type: ignore[no-any-return]

    _ORIGINS[call] = _Origin(name, "{summary}", takes_same_arguments=False)
    return call


def augmented(name: str) -> Method:
    """An operator such as `+=`."""

    def call(self: Tensor, other: TensorLike) -> Tensor:
        return OPS["augment"](self, OPS[name](self, other))  # type: ignore[no-any-return]

    _ORIGINS[call] = _Origin(name, _WRITES, takes_same_arguments=False)
    return call


def cast_to(dtype: type[np.generic]) -> Method:
    """A method such as `x.float()`."""

    def call(self: Tensor, *, memory_format: Any = None) -> Tensor:
        return OPS["asarray"](self, dtype)  # type: ignore[no-any-return]

    doc = f"The tensor as {np.dtype(dtype)}, or itself if it has that dtype."
    _ORIGINS[call] = _Origin("asarray", doc, takes_same_arguments=False)
    return call


def shaped_as(name: str) -> Method:
    """A method such as `x.view_as(other)`."""

    def call(self: Tensor, other: Tensor) -> Tensor:
        return OPS[name](self, other.shape)  # type: ignore[no-any-return]

    _ORIGINS[call] = _Origin(name, f"`{name}` with the shape of `other`.", takes_same_arguments=False)
    return call


def describe_methods(methods: type) -> None:
    """Give each method that was made here its name, its docstring and its signature."""
    for attribute, made in vars(methods).items():
        if not inspect.isfunction(made) or made not in _ORIGINS:
            continue
        origin = _ORIGINS.pop(made)
        function = OPS[origin.name]
        doc = inspect.cleandoc(function.__doc__ or "")
        made.__name__ = attribute
        made.__qualname__ = f"Tensor.{attribute}"
        made.__doc__ = origin.doc.format(doc=doc, summary=doc.partition("\n")[0])
        if origin.takes_same_arguments:
            vars(made)["__signature__"] = _with_self(inspect.signature(function))
            vars(made)["function"] = function


def _with_self(signature: inspect.Signature) -> inspect.Signature:
    first, *others = signature.parameters.values()
    return signature.replace(parameters=[first.replace(name="self", annotation=first.empty), *others])
