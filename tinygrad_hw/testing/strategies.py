"""Hypothesis strategies for shapes, arrays, indices and whole calls of a primitive."""

from __future__ import annotations

import builtins
import functools
import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.typing import DTypeLike

from ..core.dtypes import complex_dtype, is_boolean, is_complex, is_inexact, is_unsigned
from ..core.graph import Array, Shape
from ..core.primitive import Domain, Primitive
from .signatures import Signature, as_domain, domains_for

__all__ = [
    "Call",
    "Draw",
    "arrays",
    "basic_indices",
    "calls",
    "inputs",
    "operand_domains",
    "shapes",
    "values",
]

T = TypeVar("T")

REAL = Domain()
_IMAGINARY = Domain(-0.9, 0.9)  # Short of the branch points at i and -i.
_LARGEST_INTEGER = 9
_LARGEST_SIZE = 5000
_MOST_DRAWN = 200  # A larger array gets its values from one seed.
_SPREADS = (3, 30, 2, 0.1)


class Call(NamedTuple):
    """The arguments for `primitive(*operands, **settings)`."""

    operands: tuple[Any, ...]
    settings: dict[str, Any]


@dataclass
class Draw:
    """What a primitive's `example` function draws from. In a test of your own, use `Draw(data.draw)`."""

    draw: Any
    dtype: DTypeLike = np.float64
    domain: Domain = field(default_factory=Domain)
    max_side: int = 4

    def call(self, *operands: Any, **settings: Any) -> Call:
        return Call(operands, settings)

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.draw(st.integers(low, high)))

    def choice(self, *options: T) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shape(self, min_dims: int = 0, max_dims: int = 3, min_side: int = 0) -> Shape:
        """Sides go up to `max_side`, while the size stays modest. Few shapes are empty."""
        sides: list[int] = []
        for _ in range(self.integer(min_dims, max_dims)):
            longest = max(min(self.max_side, _LARGEST_SIZE // max(math.prod(sides), 1)), min_side, 1)
            sides.append(self.integer(max(min_side, 1), longest))
        if sides and not min_side and self.integer(0, 9) == 9:
            sides[self.integer(0, len(sides) - 1)] = 0
        return tuple(sides)

    def side(self) -> int:
        return self.integer(1, self.max_side)

    def broadcastable_to(self, shape: Shape) -> Shape:
        return tuple(self.choice(side, side, 1) for side in shape[self.choice(0, *range(len(shape) + 1)) :])

    def reshaped(self, shape: Shape) -> Shape:
        """Another shape with as many elements."""
        rest, sides = math.prod(shape), []
        for _ in range(self.integer(0, 2)):
            sides.append(self.choice(*(n for n in range(1, (rest or 3) + 1) if rest % n == 0)))
            rest //= sides[-1]
        return (*sides, rest) if rest != 1 else tuple(sides)

    def axes(self, ndim: int) -> tuple[int, ...]:
        """Some of the axes, in order."""
        return tuple(axis for axis in range(ndim) if self.choice(True, False))

    def permutation(self, ndim: int) -> tuple[int, ...]:
        return tuple(self.draw(st.permutations(range(ndim))))

    def basic_index(self, shape: Shape) -> tuple[Any, ...]:
        """Whole numbers, slices of any step, None, and at most one ellipsis."""
        entries: list[Any] = [
            self.integer(-side, side - 1) if side and self.choice(False, False, True) else self.slice(side)
            for side in shape
        ]
        start = self.choice(len(shape), *range(len(shape)))
        entries[start : self.integer(start, len(shape))] = [...]
        if entries[-1] is ... and self.choice(True, False):
            entries.pop()
        for _ in range(self.choice(0, 0, 1, 2)):
            entries.insert(self.integer(0, len(entries)), None)
        return tuple(entries)

    def slice(self, side: int) -> builtins.slice:
        start, stop = (self.choice(None, self.integer(-side - 1, side + 1)) for _ in range(2))
        return slice(start, stop, self.choice(None, None, -1, 2, -2, 3))

    def indices(self, length: int, shape: Shape) -> Array:
        """Whole numbers in [0, length), which may repeat."""
        return np.asarray(self._generator().integers(0, length, shape))

    def array(
        self, shape: Shape | None = None, domain: Domain | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """Values strictly inside the domain, some with ties and zeros, in any memory layout."""
        shape = self.shape() if shape is None else shape
        domain, dtype = domain or self.domain, np.dtype(dtype or self.dtype)
        if domain.kinds == "c":
            dtype = complex_dtype(dtype)
        rng = self._generator()
        if is_boolean(dtype):
            return self.laid_out(np.asarray(rng.random(shape) < 0.5))
        if not is_inexact(dtype):
            low = max(domain.low + 1, 0 if is_unsigned(dtype) else min(-_LARGEST_INTEGER, domain.high - 1))
            high = min(domain.high - 1, max(_LARGEST_INTEGER, low))
            return self.laid_out(np.asarray(rng.integers(int(low), int(high) + 1, shape), dtype))
        values = _floats(rng, shape, domain, self.choice(1.0, 1.0, 0.1, 5.0))
        if self.choice(False, False, False, True):
            whole = np.round(values)
            values = np.where((domain.low < whole) & (whole < domain.high), whole, values)
        if is_complex(dtype):
            values = values + 1j * _floats(rng, shape, _IMAGINARY, 1.0)
        return self.laid_out(np.asarray(values, dtype))

    def matrices(self, shape: Shape, positive: bool = False) -> Array:
        """Well-conditioned matrices with distinct singular values; if asked, positive definite."""
        rng, rank = self._generator(), min(shape[-2:])

        def orthonormal(rows: int) -> Any:
            x = rng.standard_normal((*shape[:-2], rows, rank))
            if is_complex(np.dtype(self.dtype)):
                x = x + 1j * rng.standard_normal(x.shape)
            return np.linalg.qr(x)[0]

        left, right = map(orthonormal, shape[-2:])
        values = 0.5 + (np.arange(rank) + rng.uniform(0, 0.5, (*shape[:-2], 1, rank))) / max(rank, 1)
        return self.laid_out(
            np.asarray((left * values) @ (left if positive else right).mT.conj(), self.dtype)
        )

    def _generator(self) -> np.random.Generator:
        """Hypothesis draws one seed for each array, which is far faster than drawing every element."""
        return np.random.default_rng(self.integer(0, 2**16))

    def laid_out(self, array: Array) -> Array:
        layout = self.choice("rows", "columns", "strided", "reversed") if array.ndim else "rows"
        if layout == "strided":
            return np.repeat(array, 2, axis=-1)[..., ::2]
        if layout == "reversed":
            return np.flip(np.flip(array).copy())
        return np.asfortranarray(array) if layout == "columns" else array

    def elementwise_call(self, domains: Sequence[Domain]) -> Call:
        """Operands that broadcast together. Some have another dtype, and some are Python numbers."""
        shape, main = self.shape(), self.integer(0, len(domains) - 1)
        operands = []
        for i, domain in enumerate(domains):
            allowed = _allowed(domain)
            preferred = [self.dtype] * 3 * len(allowed) if admits(domain, self.dtype) else []
            dtype = self.dtype if i == main and preferred else self.choice(*preferred, *allowed)
            if i != main and self.choice(False, False, False, True):
                operands.append(self.array((), domain, dtype).item())
            else:
                operands.append(self.array(self.broadcastable_to(shape), domain, dtype))
        return self.call(*operands)


def _floats(rng: np.random.Generator, shape: Shape, domain: Domain, spread: float) -> Any:
    low, high = domain.low, domain.high
    if math.isfinite(low) and math.isfinite(high):
        return (low + high) / 2 + (high - low) * min(spread, 1) * rng.uniform(-0.499, 0.499, shape)
    if math.isfinite(low) or math.isfinite(high):
        distance = spread * rng.lognormal(size=shape)
        return low + distance if math.isfinite(low) else high - distance
    return spread * rng.standard_normal(shape)


def values_inside(shape: Shape, domain: Any) -> Array:
    """Some fixed values inside a domain."""
    domain = as_domain(domain)
    if "f" in domain.kinds or "c" in domain.kinds:
        floats = np.asarray(_floats(np.random.default_rng(0), shape, domain, 1.0))
        return floats if "f" in domain.kinds else np.asarray(floats + 0.5j)
    return np.full(shape, int(np.clip(0, domain.low + 1, domain.high - 1)) if "i" in domain.kinds else True)


def admits(domain: Domain, dtype: DTypeLike) -> bool:
    """Whether an operand can be drawn in a dtype. Complex numbers go wherever floats do."""
    return np.dtype(dtype).kind in domain.kinds.replace("f", "fc")


def _allowed(domain: Domain) -> list[np.dtype[Any]]:
    dtypes = map(np.dtype, ("f8", "f4", "c16", "c8", "i8", "i4", "?"))
    return [dtype for dtype in dtypes if dtype.kind in domain.kinds]


def operand_domains(primitive: Primitive) -> Sequence[Domain]:
    """The declared domain of each operand that the forward function names."""
    if not isinstance(primitive.domain, Domain):
        return primitive.domain
    forward = primitive.forward
    if isinstance(forward, np.ufunc):
        return [primitive.domain] * forward.nin
    parameters = inspect.signature(forward).parameters.values()
    count = sum(p.kind is not p.KEYWORD_ONLY and p.default is p.empty for p in parameters)
    return [primitive.domain] * count


@st.composite
def shapes(
    draw: st.DrawFn, min_dims: int = 0, max_dims: int = 3, min_side: int = 0, max_side: int = 4
) -> Shape:
    """Shapes whose number of axes and whose sizes lie within these bounds, which are inclusive."""
    return Draw(draw, max_side=max_side).shape(min_dims, max_dims, min_side)


@st.composite
def arrays(
    draw: st.DrawFn, shape: Shape | None = None, domain: Domain = REAL, dtype: DTypeLike = np.float64
) -> Array:
    """Arrays with elements from `domain`, in the given shape or else in one that is drawn too."""
    return Draw(draw, dtype, domain).array(shape)


@st.composite
def basic_indices(draw: st.DrawFn, shape: Shape) -> tuple[Any, ...]:
    """Indices into an array of this shape, made of integers, slices, None and at most one ellipsis."""
    return Draw(draw).basic_index(shape)


@st.composite
def calls(draw: st.DrawFn, primitive: Primitive, dtype: DTypeLike = np.float64, max_side: int = 4) -> Call:
    """Arguments for a primitive, from the `example` or the `domain` that it was declared with."""
    if primitive.example is None:
        return Draw(draw, dtype, max_side=max_side).elementwise_call(operand_domains(primitive))
    domain = primitive.domain if isinstance(primitive.domain, Domain) else REAL
    call: Call = primitive.example(Draw(draw, dtype, domain, max_side))
    return call


@functools.lru_cache(256)
def _elements(domain: Domain, spread: float) -> st.SearchStrategy[Any]:
    """Short decimals strictly inside a domain. Whole numbers come often, since they make ties and kinks."""
    if "f" not in domain.kinds:
        if "i" not in domain.kinds:
            return st.booleans()
        low = domain.low + 1 if math.isfinite(domain.low) else min(-_LARGEST_INTEGER, domain.high - 1)
        high = domain.high - 1 if math.isfinite(domain.high) else max(_LARGEST_INTEGER, low)
        return st.integers(int(low), int(high))
    low = domain.low if math.isfinite(domain.low) else min(domain.high, 0) - spread
    high = domain.high if math.isfinite(domain.high) else max(domain.low, 0) + spread
    unit = 10.0 ** (math.floor(math.log10(high - low)) - 3)
    first, last = round(low / unit) + 1, round(high / unit) - 1
    # Hypothesis favours small integers, so a round number is picked evenly, and a small one added to it.
    rounds = sorted(range(first // 100 * 100, last + 1, 100), key=lambda count: (abs(count), -count))
    decimals = st.tuples(st.sampled_from(rounds), st.integers(0, 99)).map(
        lambda parts: float(f"{min(max(sum(parts), first), last) * unit:.15g}")
    )
    whole = [float(n) for n in (0, 1, -1, 2, -2, 3, -3) if domain.low < n < domain.high]
    return st.sampled_from(whole) | decimals if whole and spread == _SPREADS[0] else decimals


@st.composite
def values(draw: st.DrawFn, shape: Shape, domain: Any = REAL) -> Array:
    """An array in any memory layout, whose elements shrink one by one. `arrays` is faster for large ones."""
    domain = as_domain(domain)
    if domain.kinds == "c":
        real = draw(values(shape, domain._replace(kinds="f")))
        return Draw(draw).laid_out(np.asarray(real + 1j * draw(values(shape))))
    dtype = np.float64 if "f" in domain.kinds else np.int64 if "i" in domain.kinds else np.bool_
    if math.prod(shape) > _MOST_DRAWN:
        return Draw(draw, dtype, domain).array(shape)
    elements = _elements(domain, draw(st.sampled_from(_SPREADS)))
    return Draw(draw).laid_out(
        draw(numpy_strategies.arrays(dtype, shape, elements=elements, fill=st.nothing()))
    )


@st.composite
def inputs(
    draw: st.DrawFn,
    signature: str,
    domain: Any = None,
    broadcast: bool = True,
    max_side: int = 4,
    min_side: int = 1,
) -> tuple[Array, ...]:
    """An array for each input of a gufunc signature, such as "(n,k),(k,m)".

    With `broadcast`, they may also get leading axes that broadcast together.
    """
    parsed, source = Signature.parse(signature), Draw(draw, max_side=max_side)
    sides = {name: source.integer(min_side, max_side) for name in parsed.names}
    is_batched = broadcast or any(parsed.batched)
    batch = source.shape(max_dims=2 if any(parsed.cores) else 3, min_side=min_side) if is_batched else ()
    all_shapes = []  # Before any value, so that Hypothesis can shrink one without upsetting the others.
    for core, batched in zip(parsed.cores, parsed.batched, strict=True):
        leading = batch if broadcast or batched else ()
        if broadcast and len(parsed.cores) > 1:
            leading = source.broadcastable_to(batch)
        all_shapes.append((*leading, *(sides.get(side) or int(side) for side in core)))
    return tuple(
        draw(values(shape, range(sides[own]) if isinstance(own, str) else own))
        for shape, own in zip(all_shapes, domains_for(domain, parsed), strict=True)
    )
