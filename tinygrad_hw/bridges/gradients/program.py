"""What the gradient checker needs to know of a call in another framework."""

from __future__ import annotations

import functools
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Array
from .introspection import Line

Place = tuple[str, Line | None]  # Something that the code does, and where.
Held = Mapping[int, Array]  # Constants in place of some of the values that a call detaches, by their order.
Seeds = Sequence[Sequence[Array]]  # For each order, a weight for each result of the order below.

NOTHING_HELD: Held = MappingProxyType({})


class Call(NamedTuple):
    """A function with its arguments. `nondiff` has the positions and keywords that get no gradient."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    nondiff: Collection[int | str] = ()
    surrogates: Sequence[Any] = ()  # The custom rules whose gradient differs from the true one on purpose.

    @property
    def arguments(self) -> dict[int | str, Any]:
        return dict([*enumerate(self.args), *self.kwargs.items()])


def input_name(key: int | str) -> str:
    return f"input {key}" if isinstance(key, int) else key


@dataclass
class Rule:
    """Whose custom gradient a call has."""

    name: str
    line: Line | None
    is_builtin: bool  # Whether it comes with the framework.
    module: str | None = None
    changes_result: bool = False  # Whether the result is another when it is differentiated.
    positions: list[int] = field(default_factory=list)  # Of the argument that each input is,
    labels: list[str] = field(default_factory=list)  # and what messages call it.


class Program(ABC):
    """A call, as a pure function of its variables: its floating inputs and its parameters."""

    framework: str
    names: list[str]
    values: list[Array]  # In float64 or complex128.
    notes: list[str]
    rule: Rule | None = None  # If the call is just one of a custom rule.
    precision: str = "float64"  # The coarsest floats that it computes in.
    leaks: Sequence[Place] = ()  # Where a value leaves the framework's graph.
    hooks: Sequence[Place] = ()  # The functions that may replace a gradient on its way.
    own_detaches: Sequence[
        int
    ] = ()  # Those of surrogates, and of the framework's layers such as spectral norm.

    @abstractmethod
    def run(self, values: Sequence[Array], held: Held = NOTHING_HELD, seeds: Seeds = ()) -> list[Array]:
        """The floating results, or a derivative of the order `len(seeds)`.

        Each set of seeds pulls back the results of the order below it, which are a function of the values and
        of the earlier seeds. Complex gradients have the engine's convention.
        """

    @abstractmethod
    def detached(self, values: Sequence[Array]) -> list[tuple[Place, Array]]:
        """Each value whose gradient the call stops, and where."""

    @abstractmethod
    def custom_calls(self, values: Sequence[Array]) -> list[tuple[Rule, Callable[[], Program]]]:
        """The calls of custom rules inside this one. Each can be loaded, with the arguments that it had."""

    @abstractmethod
    def rehearse(self) -> None:
        """Run both passes once to find their precision. It raises if either cannot take these dtypes."""


def first_that_runs(attempts: Iterable[Callable[[], Program]]) -> Program:
    """If no backward pass runs, it is the first whose forward pass does, so that the check reports it."""
    loaded: list[Program] = []
    errors: list[Exception] = []
    for attempt in attempts:
        try:
            loaded.append(attempt())
            loaded[-1].rehearse()
        except Exception as error:
            errors.append(error)
        else:
            return loaded[-1]
    if not loaded:
        raise errors[0]
    return loaded[0]


def folded(x: Any, shape: tuple[int, ...]) -> Any:
    """A linear map of an array into another shape, which leaves out no element of either.

    It stands in for a surrogate rule. The result keeps its value at the centre and then moves as this does,
    so that a gradient still passes through all that comes before the rule and after it.
    """
    size, count = math.prod(x.shape), math.prod(shape)
    rounds = math.ceil(size / count) if count else 0
    places = np.arange(rounds * count).reshape(rounds, *shape) % max(size, 1)
    return x.reshape(-1)[places].sum(0)


def never_called(surrogate: Any) -> TypeError:
    name = getattr(surrogate, "__name__", surrogate)
    return TypeError(
        f"surrogate lists {name!r}, but the function calls no such custom rule on a value with a gradient. "
        "List an autograd.Function, or a custom_vjp or custom_jvp in code that jit could trace."
    )


def widened(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


@functools.cache
def rounding_of(dtype: str) -> float:
    """The relative rounding of a type of floats, by the name that NumPy, PyTorch and JAX share."""
    if dtype == "bfloat16" or dtype.startswith(("float8", "float4")):
        return 2.0**-7 if dtype == "bfloat16" else 2.0**-2
    return float(np.finfo("float16" if dtype == "complex32" else dtype).eps)


@contextmanager
def draws_repeated() -> Iterator[None]:
    """Put back Python's and NumPy's global generators, so that every run draws the same."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
