"""Values of a draft, on which NumPy notation adds steps. A primitive's `scalar` form runs on these."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.dtypes import common_dtype, is_boolean, is_floating, operand_dtypes
from ...core.primitive import PRIMITIVES, Primitive
from ...ops.pointwise import approximations, integers, mathematics
from ...ops.pointwise import elementwise as basic
from ...ops.pointwise.activations import gelu_p, sigmoid_p
from .draft import Draft


class Wire(np.lib.mixins.NDArrayOperatorsMixin):
    """A named value of a draft. NumPy's operators and functions on it add ONNX operators."""

    literal = None  # As a `scalar` form may ask: no wire is a known number.

    def __init__(self, draft: Draft, name: str, dtype: DTypeLike) -> None:
        self.draft, self.name, self.dtype = draft, name, np.dtype(dtype)

    def then(self, op: str, *others: Any, dtype: DTypeLike | None = None, **attributes: Any) -> Wire:
        """Apply an ONNX operator, with this as its first input. Python's whole numbers become int64."""
        inputs = [x if isinstance(x, Wire) else constant(self.draft, x) for x in (self, *others)]
        result = Wire(self.draft, self.draft.new_name(), self.dtype if dtype is None else dtype)
        self.draft.add(op, [x.name for x in inputs], [result.name], **attributes)
        return result

    def astype(self, dtype: DTypeLike) -> Wire:
        return self if self.dtype == dtype else self.then("Cast", dtype=dtype, to=np.dtype(dtype))

    def widened(self) -> Wire:
        return self.astype(working_dtype(self.dtype))

    def reshape(self, shape: Any) -> Wire:
        return self.then("Reshape", shape, allowzero=1)

    def sides(self, **which: int) -> Wire:
        return self.then("Shape", dtype=np.int64, **which)

    def __bool__(self) -> bool:
        raise TypeError("a wire has no value to branch on")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in PRIMITIVES:
            return NotImplemented
        return elementwise(PRIMITIVES[ufunc.__name__], *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return elementwise(basic.where_p, *args) if function is np.where else NotImplemented


def constant(draft: Draft, value: Any, dtype: DTypeLike | None = None) -> Wire:
    """A wire for a fixed value. Lists and tuples become int64, as ONNX wants shapes and axes."""
    array = np.asarray(value, np.int64 if dtype is None and isinstance(value, list | tuple) else dtype)
    return Wire(draft, draft.constant(array), array.dtype)


def counting(stop: Wire) -> Wire:
    """`arange(stop)`."""
    return constant(stop.draft, 0).then("Range", stop, 1)


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Runtimes have most operators for float32, float64 and int64 alone."""
    return np.promote_types(dtype, np.float32) if is_floating(dtype) else np.dtype(np.int64)


def elementwise(primitive: Primitive, *operands: Any, **settings: Any) -> Wire:
    """Apply a primitive to wires and numbers, with NumPy's type promotion."""
    draft = next(x.draft for x in operands if isinstance(x, Wire))
    common = common_dtype(operands)
    dtypes = operand_dtypes(operands)
    result = None
    if primitive is basic.where_p:
        dtypes, result = [np.dtype(bool), *[working_dtype(common)] * 2], common
    elif isinstance(primitive.forward, np.ufunc):
        *dtypes, result = primitive.forward.resolve_dtypes((*dtypes, None))
        operands = tuple(
            x.astype(d) if isinstance(x, Wire) else x for x, d in zip(operands, dtypes, strict=True)
        )
        keeps_booleans = primitive in _GATES and is_boolean(result)
        dtypes = dtypes if keeps_booleans else [*map(working_dtype, dtypes)]
    elif primitive in FORMS:
        dtypes = [np.promote_types(dtype, np.float32) for dtype in dtypes]
    wires = [
        x.astype(dtype) if isinstance(x, Wire) else constant(draft, x, dtype)
        for x, dtype in zip(operands, dtypes, strict=True)
    ]
    form = FORMS.get(primitive, primitive.scalar)
    if form is None or form is primitive.forward is getattr(np, primitive.name, None):
        raise TypeError(f"ONNX has no {primitive.name}")
    wire: Wire = form(*wires, **settings)
    return wire if result is None else wire.astype(result)


def _operator(op: str, dtype: DTypeLike | None = None) -> Callable[..., Wire]:
    return lambda x, *others: x.then(op, *others, dtype=dtype)


def _gate(name: str) -> Callable[..., Wire]:
    return lambda x, *others: x.then(name if x.dtype == bool else f"Bitwise{name}", *others)


def _rounding(op: str) -> Callable[..., Wire]:
    return lambda x: x.then(op) if is_floating(x.dtype) else x


def _extreme(op: str, beats: np.ufunc) -> Callable[..., Any]:
    """onnxruntime's Max and Min misjudge whole numbers of over 32 bits."""
    return lambda x, y: x.then(op, y) if is_floating(x.dtype) else np.where(beats(x, y), x, y)


def _truncated_division(x: Any, y: Any) -> tuple[Any, Any]:
    """The quotient towards zero, and what is left."""
    if is_floating(x.dtype):
        rest = x.then("Mod", y, fmod=1)
        return np.where(y == 0, x / y, np.rint((x - rest) / y)), rest
    trapped = (y == 0) | (y == -1)  # Dividing by these can stop the processor.
    quotient = np.where(trapped, x * y, x.then("Div", np.where(trapped, 1, y)))
    return quotient, np.where(trapped, 0, x - quotient * y)


def _floored_division(x: Any, y: Any) -> tuple[Any, Any]:
    quotient, rest = _truncated_division(x, y)
    too_high = (rest < 0) & (y > 0) | (rest > 0) & (y < 0)
    return quotient - too_high, np.where(too_high, rest + y, rest)


def _is_negative(x: Any) -> Any:
    """True of -0.0 too."""
    return (x < 0) | (1 / x < 0)


def _log1p(x: Any) -> Any:
    """The factor cancels the rounding of the sum."""
    total = 1 + x
    return np.where((total == 1) | (x == math.inf), x, np.log(total) * (x / (total - 1)))


def _expm1(x: Any) -> Any:
    grown = np.exp(x)
    return np.where(grown == 1, x, (grown - 1) * np.where(abs(x) < 0.5, x / np.log(grown), 1))


def _arctan2(y: Any, x: Any) -> Any:
    angle = np.arctan(np.where(abs(y) == abs(x), y != 0, abs(y / x)))
    return np.copysign(np.where(_is_negative(x), math.pi - angle, angle), y)


def _arctan(x: Any) -> Any:
    """onnxruntime has it for float32 alone. One step of Newton's method gives the other digits."""
    angle = x.astype(np.float32).then("Atan").astype(x.dtype)
    if x.dtype == np.float32:
        return angle
    x = np.where(abs(x) > 1e30, np.sign(x) * 1e30, x)
    return angle + (x * np.cos(angle) - np.sin(angle)) / (np.cos(angle) + x * np.sin(angle))


def _cosine(sine: Any) -> Any:
    return np.sqrt((1 - sine) * (1 + sine))


def _erfc(x: Any) -> Any:
    """1 - erf(x) would cancel in the tail."""
    size = np.minimum(abs(x), 30)
    tail = np.exp(-size * size) * approximations.scaled_erfc(size)
    return np.where(x < 0, 2 - tail, tail)


def _erf(x: Any) -> Any:
    if x.dtype == np.float32:  # onnxruntime has no other.
        return x.then("Erf")
    series = 0 * x
    for n in range(18, 0, -1):  # Taylor's, by Horner's rule.
        series = (series + 1) * (x * x * ((1 - 2 * n) / (n * (2 * n + 1))))
    return np.where(abs(x) < 1, 2 / math.sqrt(math.pi) * x * (series + 1), 1 - _erfc(x))


_GATES: dict[Primitive, Callable[..., Any]] = {
    basic.bitwise_and: _gate("And"),
    basic.bitwise_or: _gate("Or"),
    basic.bitwise_xor: _gate("Xor"),
    basic.invert: _gate("Not"),
}

# Any other elementwise primitive is written as its `scalar` form.
FORMS: dict[Primitive, Callable[..., Any] | None] = {
    **_GATES,
    integers.left_shift: None,  # BitShift takes no signed numbers.
    integers.right_shift: None,
    basic.add: _operator("Add"),
    basic.difference: _operator("Sub"),
    basic.multiply: _operator("Mul"),
    basic.divide: _operator("Div"),
    basic.power_p: _operator("Pow"),
    basic.negative: _operator("Neg"),
    basic.absolute: _operator("Abs"),
    basic.reciprocal: lambda x: 1 / x,
    basic.sqrt: _operator("Sqrt"),
    basic.exp: _operator("Exp"),
    basic.natural_log: _operator("Log"),
    basic.sin: _operator("Sin"),
    basic.cos: _operator("Cos"),
    basic.tanh: _operator("Tanh"),
    basic.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    basic.maximum: _extreme("Max", np.greater),
    basic.minimum: _extreme("Min", np.less),
    basic.floor: _rounding("Floor"),
    basic.ceil: _rounding("Ceil"),
    mathematics.rint: _rounding("Round"),
    basic.equal: _operator("Equal", bool),
    basic.not_equal: lambda x, y: ~(x == y),
    basic.less: _operator("Less", bool),
    basic.less_equal: _operator("LessOrEqual", bool),
    basic.greater: _operator("Greater", bool),
    basic.greater_equal: _operator("GreaterOrEqual", bool),
    basic.where_p: lambda condition, x, y: condition.then("Where", x, y, dtype=x.dtype),
    mathematics.arcsin: lambda x: x.then("Asin") if x.dtype == np.float32 else _arctan2(x, _cosine(x)),
    mathematics.arccos: lambda x: x.then("Acos") if x.dtype == np.float32 else _arctan2(_cosine(x), x),
    mathematics.arctan: _arctan,
    mathematics.arctan2: _arctan2,
    basic.erf: _erf,
    basic.erfc: _erfc,
    sigmoid_p: lambda x: 1 / (1 + np.exp(-x)),
    gelu_p: lambda x: 0.5 * x * (1 + _erf(x * math.sqrt(0.5))),  # Its parts would take the long way, by erfc.
    basic.floor_divide: lambda x, y: _floored_division(x, y)[0],
    basic.remainder: lambda x, y: _floored_division(x, y)[1],
    mathematics.fmod: lambda x, y: _truncated_division(x, y)[1],
    mathematics.copysign: lambda x, y: abs(x) * np.where(_is_negative(y), -1, 1).astype(x.dtype),
    basic.log1p: _log1p,
    basic.expm1: _expm1,
    basic.binary_log: lambda x: np.log(x) / math.log(2),
    mathematics.exp2: lambda x: 2**x,
    mathematics.cbrt: lambda x: np.copysign(abs(x) ** (1 / 3), x),
}
