"""Random tensors, from counter-based generators that give the same bits eagerly and compiled.

A generator is SplitMix64: element i of a draw is a hash of the counter plus i steps.
"""

from __future__ import annotations

import functools
import math
import operator
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, ParamSpec, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ...core.dispatch import composed
from ...core.dtypes import is_complex, real_dtype
from ...core.graph import Array, Shape, state
from ...core.live import assign
from ...core.methods import check_device
from ...core.primitive import Domain, fused_op, primitive
from ...core.tensor import CreationOptions, LeafOptions, Tensor, TensorLike
from ..creation import as_shape, asarray, given_shape
from ..pointwise import approximations
from ..pointwise.complex_numbers import view_as_complex
from ..reducing.sorting import argsort

P = ParamSpec("P")
R = TypeVar("R")

_STEP = 0x9E3779B97F4A7C15
# Moves a counter on by more draws than a case of a batch takes.
LONG_STRIDE = np.uint64(_STEP * 2**36 % 2**64)
_FIRST_SEED = 67280421310721  # That of a new generator, as in PyTorch.

lock = threading.RLock()  # Held from reading the counter until moving it on, or threads would repeat draws.


class _Transform(threading.local):
    locks: ExitStack | None = None


_transform = _Transform()


def keeping_draws(transform: Callable[P, R]) -> Callable[P, R]:
    """An eager `scan` or the like reads the counter at its first draw, and moves it on only at its end."""

    @functools.wraps(transform)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if state.trace is not None:
            return transform(*args, **kwargs)
        with ExitStack() as locks:
            locks.callback(setattr, _transform, "locks", _transform.locks)
            _transform.locks = locks
            return transform(*args, **kwargs)

    return call


def _reserved() -> AbstractContextManager[object]:
    if state.trace is None:
        return lock
    if _transform.locks is not None:
        _transform.locks.enter_context(lock)
    return nullcontext()  # A trace moves a counter of its own.


def _renew_lock() -> None:
    global lock
    lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def _mix(z: Any) -> Any:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def _counters_example(draw: Any) -> Any:
    counters = draw.indices(2**62, draw.shape()).astype(np.uint64)
    return draw.call(counters, dtype=np.dtype(draw.choice("f4", "f8")))


def _uniform_form(z: Any, *, dtype: np.dtype[Any]) -> Any:
    bits = np.finfo(dtype).nmant + 1
    return (_mix(z) >> (64 - bits)).astype(np.int32 if bits < 32 else np.int64).astype(dtype) * 2.0**-bits


@fused_op
@primitive(scalar=_uniform_form, exact=True, random=True, domain=Domain(kinds="i"), example=_counters_example)
def uniform_p(z: Any, *, dtype: np.dtype[Any]) -> Any:
    """A float from 0 up to 1 for each state of the generator."""
    return _uniform_form(z.reshape(-1), dtype=dtype).reshape(z.shape)  # NumPy warns when scalars wrap round.


def _normal_form(u: Any, v: Any) -> Any:
    """Box and Muller's transform, from functions that round alike in NumPy and in native code."""
    return np.sqrt(-2 * approximations.log(1 - u)) * approximations.quarter_sine((v - 0.5) * math.pi)


@primitive(
    scalar=_normal_form,
    random=True,
    domain=Domain(0, 1),
    example=lambda draw: draw.call(u := draw.array(), draw.array(u.shape)),
)
def _normal(u: Any, v: Any) -> Any:
    """From two uniform draws of one shape and dtype."""
    return _normal_form(u, v)


def start_of(seed: int) -> Any:
    """The state from which a seed's stream starts."""
    return _mix(np.array([seed % 2**64], np.uint64))[0]


class Counter(Tensor):
    """The state of a generator. `vmap` gives each case a part of its stream, and `jit` locks it."""

    __slots__ = ()


class Generator:
    """A stream of random numbers of its own, for the `generator` argument of the random functions.

    Every new generator starts from the same seed.

    Args:
        device: Only "cpu".

    Examples:
        >>> first, second = tg.Generator().manual_seed(1), tg.Generator().manual_seed(1)
        >>> tg.rand(3, generator=first).tolist() == tg.rand(3, generator=second).tolist()
        True
    """

    __slots__ = ("_counter", "_seed")

    def __init__(self, device: Any = "cpu") -> None:
        check_device(device)
        self._counter, self._seed = Counter(0, np.uint64, name="random state"), Tensor(0, np.uint64)
        self.manual_seed(_FIRST_SEED)

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from a seed, and return this generator."""
        seed = operator.index(seed) % 2**64
        with _reserved():
            assign(self._seed, np.uint64(seed))
            assign(self._counter, start_of(seed))
        return self

    def initial_seed(self) -> int:
        """The seed that the stream was last started from."""
        return int(self._seed)

    def get_state(self) -> Tensor:
        """A tensor from which `set_state` continues the stream at this point. `tg.save` can store it."""
        with _reserved():
            return self._counter.reshape(1).copy()

    def set_state(self, new_state: TensorLike) -> Self:
        """Go back to what `get_state` gave, and return this generator."""
        given = asarray(new_state)
        if given.dtype != np.uint64 or given.shape != (1,):
            raise TypeError(
                f"a random state is the uint64[1] that get_rng_state() or get_state() gives, not "
                f"{given.dtype}{list(given.shape)}. To start from a number, use manual_seed."
            )
        with _reserved():
            assign(self._counter, given.reshape(()).copy())
        return self


default_generator = Generator().manual_seed(int.from_bytes(os.urandom(8)))
counter = default_generator._counter


def manual_seed(seed: int) -> Generator:
    """Restart the default generator, and return it. Random ops and layers' initial weights draw from it."""
    return default_generator.manual_seed(seed)


def get_rng_state() -> Tensor:
    """The state of the default generator, for `set_rng_state`.

    Examples:
        >>> saved = tg.get_rng_state()
        >>> first = tg.rand(3).tolist()
        >>> tg.set_rng_state(saved)
        >>> tg.rand(3).tolist() == first
        True
    """
    return default_generator.get_state()


def set_rng_state(new_state: TensorLike) -> None:
    """Put the default generator back to what `get_rng_state` gave."""
    default_generator.set_state(new_state)


def steps(size: int, stride: int = 1) -> Array:
    """How far the generator's state has moved after 0, `stride`, `2 * stride`... elements."""
    return np.arange(size, dtype=np.uint64) * np.array(stride * _STEP % 2**64, np.uint64)


def states(shape: Shape, ndim: int, generator: Generator | None = None) -> Tensor:
    """Reserve a draw of this shape. It returns the first state at each index into the first `ndim` axes."""
    if not isinstance(generator, Generator | None):
        raise TypeError(f"`generator` must be a tg.Generator, not a {type(generator).__module__} one")
    counter = (generator or default_generator)._counter
    with _reserved():
        first = counter + np.array(_STEP, np.uint64)
        assign(counter, counter + np.array(math.prod(shape) * _STEP % 2**64, np.uint64))
    for axis in range(ndim):  # Axis by axis, so that a trace holds no large constant.
        first = first[..., None] + steps(shape[axis], math.prod(shape[axis + 1 :]))
    return first


def _complex(
    draw: Callable[..., Tensor], shape: Shape, dtype: DTypeLike, generator: Generator | None
) -> Tensor:
    """Numbers whose two parts are each drawn so."""
    return view_as_complex(draw(*shape, 2, dtype=real_dtype(np.dtype(dtype)), generator=generator))


def _draw(shape: Shape, dtype: DTypeLike, generator: Generator | None) -> Tensor:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"random floats are float32 or float64, not {np.dtype(dtype)}")
    return uniform_p(states(shape, len(shape), generator), dtype=np.dtype(dtype))


@composed
def rand(
    *shape: Any,
    size: Any = None,
    dtype: DTypeLike = np.float32,
    generator: Generator | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Random floats, uniform in [0, 1).

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        generator: The stream to draw from, if not the default one.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> x = tg.rand(2, 3)
        >>> x.shape, bool((x < 1).all())
        ((2, 3), True)
    """
    shape = given_shape(shape, size)
    if is_complex(np.dtype(dtype)):
        return Tensor(_complex(rand, shape, dtype, generator), **leaf)
    return Tensor(_draw(shape, dtype, generator), **leaf)


@composed
def randn(
    *shape: Any,
    size: Any = None,
    dtype: DTypeLike = np.float32,
    generator: Generator | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Random floats from the standard normal distribution.

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        generator: The stream to draw from, if not the default one.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> weights = tg.randn(4, 2, requires_grad=True)
        >>> weights.shape, weights.dtype
        ((4, 2), dtype('float32'))
    """
    shape = given_shape(shape, size)
    if is_complex(np.dtype(dtype)):  # The two parts share a variance of 1.
        return Tensor(_complex(randn, shape, dtype, generator) * math.sqrt(0.5), **leaf)
    u, v = (_draw(shape, dtype, generator) for _ in range(2))
    return Tensor(_normal(u, v), **leaf)


@composed
def randint(
    low: int = 0,
    high: Any = None,
    size: Any = (),
    dtype: DTypeLike = np.int64,
    *,
    generator: Generator | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `high`. One bound alone is the upper one."""
    if isinstance(high, tuple | list):  # PyTorch's randint(high, size).
        size, high = high, None
    if high is None:
        low, high = 0, low
    if not 0 < high - low <= 2**53:
        raise ValueError(f"randint needs low < high, at most 2**53 apart; got {low} and {high}")
    offsets = _draw(as_shape(size), np.float64, generator) * (high - low)
    return Tensor(offsets.astype(np.int64) + low, dtype, **leaf)


@composed
def randperm(n: int, *, generator: Generator | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """The numbers 0 to n - 1 in a random order."""
    return Tensor(argsort(_draw((n,), np.float64, generator)), **leaf)


def rand_like(x: Tensor, *, generator: Generator | None = None, **options: Unpack[CreationOptions]) -> Tensor:
    """`rand` in the shape, and by default the dtype, of `x`."""
    options.setdefault("dtype", x.dtype)
    return rand(x.shape, generator=generator, **options)


def randn_like(
    x: Tensor, *, generator: Generator | None = None, **options: Unpack[CreationOptions]
) -> Tensor:
    """`randn` in the shape, and by default the dtype, of `x`."""
    options.setdefault("dtype", x.dtype)
    return randn(x.shape, generator=generator, **options)
