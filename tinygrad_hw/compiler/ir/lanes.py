"""Writing LLVM IR with NumPy's notation: a `Lanes` is a register, and arithmetic on it emits instructions."""

from __future__ import annotations

import functools
import math
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...core.dtypes import (
    common_dtype,
    complex_dtype,
    is_complex,
    is_floating,
    is_signed,
    is_unsigned,
    real_dtype,
)
from ...core.primitive import PRIMITIVES
from . import trigonometry
from .values import Form

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)

# For floats, signed integers, unsigned integers and booleans.
_INSTRUCTIONS: dict[np.ufunc, tuple[str | None, ...]] = {
    np.add: ("fadd", "add", "add", "or"),
    np.subtract: ("fsub", "sub", "sub", None),
    np.multiply: ("fmul", "mul", "mul", "and"),
    np.divide: ("fdiv", None, None, None),
    np.fmod: ("frem", None, None, None),
    np.bitwise_and: (None, "and", "and", "and"),
    np.bitwise_or: (None, "or", "or", "or"),
    np.bitwise_xor: (None, "xor", "xor", "xor"),
    np.left_shift: (None, "shl", "shl", None),
    np.right_shift: (None, "ashr", "lshr", None),
    np.equal: ("fcmp oeq", "icmp eq", "icmp eq", "icmp eq"),
    np.not_equal: ("fcmp une", "icmp ne", "icmp ne", "icmp ne"),
    np.less: ("fcmp olt", "icmp slt", "icmp ult", "icmp ult"),
    np.less_equal: ("fcmp ole", "icmp sle", "icmp ule", "icmp ule"),
    np.greater: ("fcmp ogt", "icmp sgt", "icmp ugt", "icmp ugt"),
    np.greater_equal: ("fcmp oge", "icmp sge", "icmp uge", "icmp uge"),
}
_FLOAT_INTRINSICS: dict[np.ufunc, str] = {
    np.sqrt: "sqrt", np.absolute: "fabs", np.floor: "floor", np.ceil: "ceil", np.copysign: "copysign",
    np.power: "pow",
}  # fmt: skip


def element_type(dtype: np.dtype[Any]) -> str:
    """As it is in memory. In a register, a boolean is one bit. A complex number passes for an integer."""
    if is_floating(dtype):
        return {2: "half", 4: "float", 8: "double"}[dtype.itemsize]
    return f"i{8 * dtype.itemsize}"


def register_type(dtype: np.dtype[Any], count: int) -> str:
    """LLVM's type for `count` elements in a register, where a boolean is one bit."""
    element = "i1" if dtype == BOOL else element_type(dtype)
    return element if count == 1 else f"<{count} x {element}>"


def intrinsic_suffix(dtype: np.dtype[Any], count: int) -> str:
    """The end of an overloaded intrinsic's name, such as the `v8f32` of `llvm.sqrt.v8f32`."""
    element = f"{'f' if is_floating(dtype) else 'i'}{8 * dtype.itemsize}"
    return f"v{count}{element}" if count > 1 else element


class Function:
    """The body of an LLVM function, being written."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.block = "entry"
        self.declarations: set[str] = set()
        self._known: dict[str, str] = {}

    def assign(self, instruction: str) -> str:
        """A register holding the instruction's result. One that is already in scope is used again."""
        if instruction not in self._known:
            self._known[instruction] = f"%v{len(self.lines)}"
            self.line(f"{self._known[instruction]} = {instruction}")
        return self._known[instruction]

    def call(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
        """The text of a call. Each argument is a type and a value."""
        self.declarations.add(f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})")
        return f"call {result} @{name}({', '.join(map(' '.join, arguments))})"

    def literal(self, number: Any, dtype: np.dtype[Any]) -> Lanes:
        number = np.array(number).astype(dtype).item()
        if is_complex(dtype):
            bits = int.from_bytes(np.array(number, dtype).tobytes(), sys.byteorder, signed=True)
            return Lanes(self, str(bits), dtype, 1, number)
        text = f"0x{struct.pack('>d', number).hex()}" if is_floating(dtype) else str(number).lower()
        return Lanes(self, text, dtype, 1, number)

    def definition(self, parameters: str) -> str:
        """Its text from the parameters on, if it returns nothing."""
        return "\n".join([f"({parameters}) nounwind {{", *self.lines, "  ret void", "}"])

    def line(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name

    @contextmanager
    def scope(self) -> Iterator[None]:
        known = dict(self._known)
        yield
        self._known = known

    @contextmanager
    def only_if(self, condition: Lanes) -> Iterator[None]:
        name = f"if{len(self.lines)}"
        self.line(f"br {condition}, label %{name}, label %{name}.done")
        self.label(name)
        with self.scope():
            yield
        self.line(f"br label %{name}.done")
        self.label(f"{name}.done")

    def loop(
        self,
        start: Lanes | int,
        stop: Lanes | int,
        carried: Sequence[Lanes],
        body: Callable[[Lanes, Sequence[Lanes]], Sequence[Lanes]],
    ) -> Sequence[Lanes]:
        """Emit `for i in range(start, stop): carried = body(i, carried)`.

        If a bound is a register, the range must not be empty.
        """
        if isinstance(start, int):
            if isinstance(stop, int) and stop - start < 2:
                return body(self.literal(start, INT64), carried) if stop > start else carried
            start = self.literal(start, INT64)
        before, name = self.block, f"loop{len(self.lines)}"
        self.line(f"br label %{name}")
        self.label(name)
        first, initial = len(self.lines), [start, *carried]
        current = [Lanes(self, f"%v{first + i}", x.dtype, x.count) for i, x in enumerate(initial)]
        self.lines += [""] * len(initial)  # The phi nodes, once the body's results are known.
        with self.scope():
            results = body(current[0], current[1:])
            following = [current[0] + 1, *results]
            more = following[0] < stop
            self.line(f"br i1 {more.name}, label %{name}, label %{name}.done")
        for i, (phi, entering, again) in enumerate(zip(current, initial, following, strict=True)):
            self.lines[first + i] = (
                f"  {phi.name} = phi {phi.type} [{entering.name}, %{before}], [{again.name}, %{self.block}]"
            )
        self.label(f"{name}.done")
        return results


class Lanes(np.lib.mixins.NDArrayOperatorsMixin):
    """A register of `count` elements. `literal` is their value, if it is known while compiling."""

    def __init__(
        self, function: Function, name: str, dtype: np.dtype[Any], count: int, literal: Any = None
    ) -> None:
        self.function, self.name, self.dtype, self.count, self.literal = function, name, dtype, count, literal
        self.type = register_type(dtype, count)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a scalar form cannot branch on a value; use np.where")

    def emit(self, instruction: str, dtype: np.dtype[Any] | None = None, count: int | None = None) -> Lanes:
        name = self.function.assign(instruction)
        return Lanes(self.function, name, dtype or self.dtype, count or self.count)

    def intrinsic(self, name: str, *others: Lanes) -> Lanes:
        operands = _widened([self, *others])
        first = operands[0]
        full_name = f"llvm.{name}.{intrinsic_suffix(first.dtype, first.count)}"
        return first.emit(self.function.call(first.type, full_name, *((x.type, x.name) for x in operands)))

    def splat(self, count: int) -> Lanes:
        if count == self.count:
            return self
        if self.literal is not None:
            return Lanes(self.function, f"splat ({self})", self.dtype, count, self.literal)
        vector = register_type(self.dtype, count)
        single = self.emit(f"insertelement {vector} poison, {self}, i32 0", count=count)
        return single.emit(f"shufflevector {single}, {single.type} poison, <{count} x i32> zeroinitializer")

    def part(self, start: int, count: int) -> Lanes:
        """Some consecutive lanes. A single number stands for all lanes."""
        if self.count == 1:
            return self
        if count == 1:
            return self.emit(f"extractelement {self}, i32 {start}", count=1)
        return self._shuffled(self, range(start, start + count))

    def interleaved(self, other: Lanes, first: int) -> Lanes:
        """Half the lanes of each, from `first` on, in turn."""
        mixed = self._shuffled(other, [first + i // 2 + i % 2 * self.count for i in range(self.count)])
        # Or LLVM spends milliseconds on looking for a shorter chain of shuffles, and finds none.
        return mixed.intrinsic("arithmetic.fence") if is_floating(self.dtype) else mixed

    @property
    def real(self) -> Lanes:
        return self._every_other(0)

    @property
    def imag(self) -> Lanes:
        return self._every_other(1)

    def _every_other(self, first: int) -> Lanes:
        dtype, count = real_dtype(self.dtype), 2 * self.count
        parts = self.emit(f"bitcast {self} to {register_type(dtype, count)}", dtype, count)
        return parts.part(first, 1) if count == 2 else parts._shuffled(parts, range(first, count, 2))

    def with_imag(self, imag: Lanes) -> Lanes:
        """The complex numbers that have these real parts."""
        real, imag = _widened([self, imag])
        dtype, count = complex_dtype(self.dtype), real.count
        if count == 1:
            real, imag = real.splat(2), imag.splat(2)
        parts = real._shuffled(imag, [i + side for i in range(count) for side in (0, real.count)])
        return parts.emit(f"bitcast {parts} to {register_type(dtype, count)}", dtype, count)

    def _shuffled(self, other: Lanes, lanes: Sequence[int]) -> Lanes:
        """The lanes of `other` are numbered after these."""
        chosen = ", ".join(f"i32 {lane}" for lane in lanes)
        return self.emit(f"shufflevector {self}, {other}, <{len(lanes)} x i32> <{chosen}>", count=len(lanes))

    def patched(self, condition: Lanes, slow: Callable[[], Lanes]) -> Lanes:
        """With the lanes of `slow()` where the condition holds. That runs only if there are any."""
        flags = f"i{condition.count} {self.function.assign(f'bitcast {condition} to i{condition.count}')}"
        before = self.function.block
        with self.function.only_if(self.emit(f"icmp ne {flags}, 0", BOOL, 1)):
            mended, inside = condition.select(slow(), self), self.function.block
        return self.emit(f"phi {self.type} [{self.name}, %{before}], [{mended.name}, %{inside}]")

    def multiply_add(self, factor: Any, addend: Any) -> Lanes:
        """Rounded once, where the processor can."""
        return self.intrinsic("fmuladd", self.coerce(factor, self.dtype), self.coerce(addend, self.dtype))

    def select(self, chosen: Lanes, other: Lanes) -> Lanes:
        condition, chosen, other = _widened([self, chosen, other])
        return chosen.emit(f"select {condition}, {chosen}, {other}")

    def quotient(self, divisor: int) -> Lanes:
        """Integer division, of a number that is not negative."""
        return self.emit(f"udiv {self}, {divisor}")

    def clipped(self, low: int, high: int) -> Lanes:
        """For int64."""
        return self.intrinsic("smax", self.coerce(low, INT64)).intrinsic("smin", self.coerce(high, INT64))

    def view(self, dtype: Any) -> Lanes:
        return self.emit(f"bitcast {self} to {register_type(np.dtype(dtype), self.count)}", np.dtype(dtype))

    def astype(self, dtype: Any) -> Lanes:
        old, new = self.dtype, np.dtype(dtype)
        if old == new:
            return self
        if self.literal is not None:
            return self.function.literal(self.literal, new).splat(self.count)
        if new == BOOL:
            return self.emit(f"{'fcmp une' if is_floating(old) else 'icmp ne'} {self}, zeroinitializer", new)
        result = self.emit(f"{_conversion(old, new)} {self} to {register_type(new, self.count)}", new)
        if is_floating(old) and not is_floating(new):  # Out of range, it is arbitrary, as NumPy's is.
            return result.emit(f"freeze {result}")
        return result

    def coerce(self, value: Any, dtype: np.dtype[Any]) -> Lanes:
        return value.astype(dtype) if isinstance(value, Lanes) else self.function.literal(value, dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        dtype = common_dtype(args[1:])
        return self.coerce(args[0], BOOL).select(self.coerce(args[1], dtype), self.coerce(args[2], dtype))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        dtype, *others, result = ufunc.resolve_dtypes((*map(_promotes_as, args), None))
        if method != "__call__" or kwargs or is_complex(dtype) or any(other != dtype for other in others):
            return NotImplemented
        operands = [self.coerce(x, dtype) for x in args]
        if ufunc in _INSTRUCTIONS and (instruction := _INSTRUCTIONS[ufunc]["fiub".index(dtype.kind)]):
            x, y = _widened(operands)
            return x.emit(f"{instruction} {x}, {y.name}", result)
        if ufunc in _FLOAT_INTRINSICS and is_floating(dtype):
            return operands[0].intrinsic(_FLOAT_INTRINSICS[ufunc], *operands[1:])
        if ufunc in _COMPOSED:
            return _COMPOSED[ufunc](*operands)
        declared = PRIMITIVES.get(ufunc.__name__)
        if declared is None or declared.scalar in (None, ufunc) or ufunc is np.power:
            return NotImplemented
        return declared.scalar(*operands)


def _conversion(old: np.dtype[Any], new: np.dtype[Any]) -> str:
    """The instruction that casts to a dtype other than bool."""
    grows = new.itemsize > old.itemsize or old == BOOL
    if is_floating(old) and is_floating(new):
        return "fpext" if grows else "fptrunc"
    if is_floating(old):
        return "fptoui" if is_unsigned(new) else "fptosi"
    if is_floating(new):
        return "sitofp" if is_signed(old) else "uitofp"
    if grows:
        return "sext" if is_signed(old) else "zext"
    return "trunc" if new.itemsize < old.itemsize else "bitcast"


def _promotes_as(x: Any) -> Any:
    """What `resolve_dtypes` takes for an operand: its dtype, or the type of a Python int or float."""
    if type(x) is bool:
        return BOOL
    return x.dtype if hasattr(x, "dtype") else type(x)


def _widened(operands: list[Lanes]) -> list[Lanes]:
    count = max(operand.count for operand in operands)
    return [operand.splat(count) for operand in operands]


def _extreme(beats: np.ufunc) -> Callable[[Any, Any], Any]:
    """`maximum` or `minimum`, which pass NaN on."""

    def form(x: Any, y: Any) -> Any:
        chosen = np.where(beats(y, x), y, x)
        may_be_nan = is_floating(y.dtype) and (y.literal is None or math.isnan(y.literal))
        return np.where(y != y, y, chosen) if may_be_nan else chosen

    return form


def _divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """Rounded down, as in Python."""
    if is_floating(x.dtype):
        rest = np.fmod(x, y)
        quotient = np.where(y == 0, x / y, np.floor((x - rest) / y + 0.5))
    else:  # The processor traps on a divisor of 0, and on the lowest number over -1.
        signed = is_signed(x.dtype)
        flips = (y == -1) & signed
        a, b = _widened([x, np.where((y == 0) | flips, 1, y)])  # type: ignore[list-item]
        whole: Any = a.emit(f"{'sdiv' if signed else 'udiv'} {a}, {b.name}")
        quotient, rest = np.where(y == 0, 0, np.where(flips, -whole, whole)), x - whole * b
    overshot = (rest != 0) & ((rest < 0) != (y < 0))
    return np.where(overshot, quotient - 1, quotient), np.where(overshot, rest + y, rest)


_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.negative: lambda x: x.emit(f"fneg {x}") if is_floating(x.dtype) else 0 - x,
    np.absolute: lambda x: np.where(x < 0, -x, x) if is_signed(x.dtype) else x,
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    np.reciprocal: lambda x: 1 / x if is_floating(x.dtype) else NotImplemented,
    np.invert: lambda x: x ^ x.function.literal(-1, x.dtype),
    np.sin: trigonometry.sin,
    np.cos: trigonometry.cos,
    np.arctan: lambda x: trigonometry.arctan2(x, x.coerce(1, x.dtype)),
    np.arctan2: trigonometry.arctan2,
    np.maximum: _extreme(np.greater),
    np.minimum: _extreme(np.less),
    np.floor_divide: lambda x, y: _divmod(x, y)[0],
    np.remainder: lambda x, y: _divmod(x, y)[1],
}


def apply(form: Form, operands: Sequence[Lanes], dtype: np.dtype[Any]) -> Lanes:
    """Write the instructions of an elementwise form, and cast its result to `dtype`."""
    return operands[0].coerce(form.function(*operands, **dict(form.settings)), dtype)


def measure(form: Form, dtypes: tuple[np.dtype[Any], ...], literals: tuple[Any, ...]) -> int | None:
    """How many instructions a form takes on such operands, or None if it cannot be compiled for them."""
    try:
        return _measure(form, dtypes, literals)
    except (TypeError, ValueError, KeyError):
        return None


@functools.lru_cache(maxsize=1024)
def _measure(form: Form, dtypes: tuple[np.dtype[Any], ...], literals: tuple[Any, ...]) -> int:
    function = Function()
    operands = [
        Lanes(function, f"%x{i}", dtype, 1) if number is None else function.literal(number, dtype)
        for i, (dtype, number) in enumerate(zip(dtypes, literals, strict=True))
    ]
    apply(form, operands, dtypes[0])
    return max(len(function.lines) - 1, 1)
