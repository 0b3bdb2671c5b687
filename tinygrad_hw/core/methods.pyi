# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100

"""`Tensor`'s operators and methods: a table of names for the functions that `ops/` registers."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any, Unpack, overload

from numpy.typing import DTypeLike

from tinygrad_hw.core.pairs import ValuesAndIndices
from tinygrad_hw.core.tensor import LeafOptions, Tensor, TensorLike
from tinygrad_hw.core.user_hooks import RemovableHandle
from tinygrad_hw.ops.dialects.linalg_names import SVDFactors, TriangularSolution
from tinygrad_hw.ops.linalg.lu_factors import LUFactorResult
from tinygrad_hw.ops.linalg.matrices import QRResult, SlogdetResult
from tinygrad_hw.ops.pointwise.floats import Frexp
from tinygrad_hw.ops.reducing.counting import Histogram
from tinygrad_hw.ops.reducing.reductions import Axis
from tinygrad_hw.ops.reducing.statistics import Extremes
from tinygrad_hw.ops.rng.random import Generator

def check_device(device: object) -> None:
    """Refuse any device but the CPU."""

class Methods:
    """A base of `Tensor`. In a method's docstring, the function's first argument is the tensor itself."""
    def __hash__(self) -> builtins.int: ...
    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __array_function__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __add__(self, other: TensorLike) -> Tensor:
        """`x + y` for each element."""
    def __radd__(self, other: TensorLike) -> Tensor:
        """`x + y` for each element."""
    def __sub__(self, other: TensorLike) -> Tensor:
        """`x - y`. One minus a sigmoid is the sigmoid of the negated logits."""
    def __rsub__(self, other: TensorLike) -> Tensor:
        """`x - y`. One minus a sigmoid is the sigmoid of the negated logits."""
    def __mul__(self, other: TensorLike) -> Tensor:
        """`x * y` for each element."""
    def __rmul__(self, other: TensorLike) -> Tensor:
        """`x * y` for each element."""
    def __truediv__(self, other: TensorLike) -> Tensor:
        """`x / y` for each element."""
    def __rtruediv__(self, other: TensorLike) -> Tensor:
        """`x / y` for each element."""
    def __floordiv__(self, other: TensorLike) -> Tensor:
        """`x // y` for each element."""
    def __rfloordiv__(self, other: TensorLike) -> Tensor:
        """`x // y` for each element."""
    def __mod__(self, other: TensorLike) -> Tensor:
        """`x % y` for each element. The result has the sign of `y`."""
    def __rmod__(self, other: TensorLike) -> Tensor:
        """`x % y` for each element. The result has the sign of `y`."""
    def __pow__(self, other: TensorLike) -> Tensor:
        """`x ** y` for each element, with broadcasting."""
    def __rpow__(self, other: TensorLike) -> Tensor:
        """`x ** y` for each element, with broadcasting."""
    def __matmul__(self, other: TensorLike) -> Tensor:
        """The matrix product `a @ b`. Leading axes are a batch, and broadcast."""
    def __rmatmul__(self, other: TensorLike) -> Tensor:
        """The matrix product `a @ b`. Leading axes are a batch, and broadcast."""
    def __and__(self, other: TensorLike) -> Tensor:
        """`x & y` for each element."""
    __rand__ = __and__
    def __or__(self, other: TensorLike) -> Tensor:
        """`x | y` for each element."""
    __ror__ = __or__
    def __xor__(self, other: TensorLike) -> Tensor:
        """`x ^ y` for each element."""
    __rxor__ = __xor__
    def __lshift__(self, other: TensorLike) -> Tensor:
        """`x << y` for each element."""
    def __rlshift__(self, other: TensorLike) -> Tensor:
        """`x << y` for each element."""
    def __rshift__(self, other: TensorLike) -> Tensor:
        """`x >> y` for each element."""
    def __rrshift__(self, other: TensorLike) -> Tensor:
        """`x >> y` for each element."""
    def __lt__(self, other: TensorLike) -> Tensor:
        """`x < y` for each element."""
    def __le__(self, other: TensorLike) -> Tensor:
        """`x <= y` for each element."""
    def __gt__(self, other: TensorLike) -> Tensor:
        """`x > y` for each element."""
    def __ge__(self, other: TensorLike) -> Tensor:
        """`x >= y` for each element."""
    def __eq__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        """`x == y` for each element."""
    def __ne__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        """`x != y` for each element."""
    def __neg__(self) -> Tensor:
        """`-x` for each element."""
    def __abs__(self) -> Tensor:
        """The absolute value of each element. The gradient at 0 is 0."""
    def __invert__(self) -> Tensor:
        """`~x` for each element."""
    def __pos__(self) -> Tensor:
        """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""
    def __getitem__(self, index: Any) -> Tensor:
        """`x[index]`, by NumPy's rules: slices give a view, and index arrays and masks give a copy."""
    def __setitem__(self, index: Any, value: TensorLike) -> None:
        """`x[index] = value`. The value is broadcast, and a graph recorded earlier keeps the values it saw."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Have the backward pass call `hook(gradient)` once this tensor's gradient is complete.

        Args:
            tensor: A tensor that requires a gradient. A leaf keeps its hooks when it is written to.
            hook: If it returns a tensor, that takes the gradient's place. Hooks run in the order of registration.

        Returns:
            A handle, whose `remove()` takes the hook off again.

        Examples:
            >>> x = tg.ones(2, requires_grad=True)
            >>> handle = x.register_hook(lambda gradient: 3 * gradient)
            >>> x.sum().backward()
            >>> x.grad.tolist()
            [3.0, 3.0]
        """
    def add(self, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
        """`x + other`, or with `alpha`, `x + alpha * other`."""
    def sub(self, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
        """`x - other`, or with `alpha`, `x - alpha * other`."""
    subtract = sub
    def mul(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x * y` for each element."""
    multiply = mul
    def div(self, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
        """`x / other`. A `rounding_mode` of "floor" rounds it down, and "trunc" towards zero."""
    divide = div
    true_divide = div
    def pow(self, y: Any) -> Tensor:
        """`x ** y` for each element, with broadcasting."""
    def neg(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`-x` for each element."""
    negative = neg
    def abs(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The absolute value of each element. The gradient at 0 is 0."""
    absolute = abs
    def sign(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """-1, 0 or 1, by the sign of each element, with a gradient of 0. A complex one gives `x / abs(x)`."""
    def reciprocal(self) -> Tensor:
        """`1 / x` for each element. As in PyTorch, integers give floats."""
    def sqrt(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The square root of each element."""
    def rsqrt(self) -> Tensor:
        """`1 / sqrt(x)` for each element."""
    def square(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x * x` for each element."""
    def hypot(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`sqrt(x * x + y * y)`, without overflow on the way."""
    def exp(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`e ** x` for each element.

        Args:
            x: Values of any shape.

        Returns:
            A tensor in the shape of `x`.

        Examples:
            >>> tg.exp(tg.tensor([0.0, 1.0])).round(3)
            tensor([1.   , 2.718], dtype=float64)
        """
    def exp2(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`2 ** x` for each element."""
    def expm1(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`exp(x) - 1`, which stays accurate near 0."""
    def logaddexp(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`log(exp(x) + exp(y))`, without overflow or underflow."""
    def log(self) -> Tensor:
        """The natural logarithm of each element. That of a sigmoid or softmax uses its logits."""
    def log1p(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`log(1 + x)`, which stays accurate near 0."""
    def log2(self) -> Tensor:
        """The base-2 logarithm of each element. That of a sigmoid or softmax uses its logits."""
    def log10(self) -> Tensor:
        """The base-10 logarithm of each element. That of a sigmoid or softmax uses its logits."""
    def sin(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The sine of each angle, given in radians."""
    def cos(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The cosine of each angle, given in radians."""
    def tan(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The tangent of each angle, given in radians."""
    def sinh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The hyperbolic sine of each element."""
    def cosh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The hyperbolic cosine of each element."""
    def tanh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The hyperbolic tangent of each element, between -1 and 1."""
    def sinc(self) -> Tensor:
        """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's derivatives cancel there."""
    def asin(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse sine of each element, from -pi/2 to pi/2."""
    def acos(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse cosine of each element, from 0 to pi."""
    def atan(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse tangent of each element, from -pi/2 to pi/2."""
    def atan2(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The angle whose tangent is `x / y`, in the quadrant of their signs: from -pi to pi."""
    def asinh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse of `sinh`."""
    def acosh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse of `cosh`, for elements from 1 up."""
    def atanh(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The inverse of `tanh`, for elements between -1 and 1."""
    arcsin = asin
    arccos = acos
    arctan = atan
    arctan2 = atan2
    arcsinh = asinh
    arccosh = acosh
    arctanh = atanh
    def deg2rad(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Degrees as radians."""
    def rad2deg(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Radians as degrees."""
    def copysign(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The size of `x` with the sign of `y`."""
    def erf(self, /) -> Tensor:
        """The error function of each element."""
    def erfc(self, /) -> Tensor:
        """`1 - erf(x)`, which stays accurate for large `x`."""
    def erfinv(self, /) -> Tensor:
        """The inverse of `erf`, for elements between -1 and 1."""
    def lgamma(self, /) -> Tensor:
        """The logarithm of the absolute value of the gamma function."""
    def digamma(self) -> Tensor:
        """The derivative of `lgamma`."""
    def mvlgamma(self, p: builtins.int) -> Tensor:
        """The logarithm of the multivariate gamma function of dimension `p`, for elements above `(p - 1) / 2`."""
    def igamma(self, x: TensorLike) -> Tensor:
        """The regularised lower incomplete gamma function: the probability that Gamma(a, 1) is below `x`."""
    def igammac(self, x: TensorLike) -> Tensor:
        """`1 - gammainc(a, x)`, which stays accurate for large `x`."""
    def i0(self) -> Tensor:
        """The modified Bessel function of the first kind, of order 0."""
    def floor(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element down. The gradient is 0."""
    def ceil(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element up. The gradient is 0."""
    def round(self, decimals: builtins.int = 0) -> Tensor:
        """Round to a number of decimal places, which may be negative. Halves go to the even neighbour."""
    def trunc(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element towards 0. The gradient is 0."""
    def remainder(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x % y` for each element. The result has the sign of `y`."""
    def fmod(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The remainder of `x / y` that has the sign of `x`."""
    def floor_divide(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x // y` for each element."""
    def relu(self, /) -> Tensor:
        """`max(x, 0)` for each element. The gradient at 0 is 0.

        Args:
            x: Values of any shape.

        Returns:
            A tensor in the shape of `x`.

        Examples:
            >>> tg.relu(tg.tensor([-1.0, 2.0]))
            tensor([0., 2.], dtype=float64)
        """
    def sigmoid(self) -> Tensor:
        """`1 / (1 + exp(-x))` for each element. Its `log` stays exact where it saturates.

        Args:
            x: Values of any shape.

        Returns:
            A tensor in the shape of `x`.

        Examples:
            >>> tg.sigmoid(tg.tensor([0.0]))
            tensor([0.5], dtype=float64)
            >>> tg.sigmoid(tg.tensor([-1000.0])).log()
            tensor([-1000.], dtype=float64)
        """
    def logit(self, eps: builtins.float | None = None) -> Tensor:
        """The inverse of `sigmoid`. With `eps`, `p` is first clipped to [eps, 1 - eps]."""
    def xlogy(self, y: TensorLike) -> Tensor:
        """`x * log(y)`, and 0 where both are 0."""
    def maximum(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The larger of each pair of elements. A tie shares the gradient equally."""
    def minimum(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The smaller of each pair of elements. A tie shares the gradient equally."""
    def lerp(self, end: TensorLike, weight: TensorLike) -> Tensor:
        """`start + (end - start) * weight`, measured from the nearer end, so that both ends are exact."""
    @overload
    def nan_to_num(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
        *,
        copy: builtins.bool = True,
    ) -> Tensor:
        """Replace NaN and the infinities, by default with 0 and the largest finite numbers.

        With `copy=False`, it writes to `x`.
        """
    @overload
    def nan_to_num(
        self,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
        copy: builtins.bool = True,
    ) -> Tensor: ...
    def clip(
        self,
        min: TensorLike | None = None,
        max: TensorLike | None = None,
        *,
        a_min: TensorLike | None = None,
        a_max: TensorLike | None = None,
    ) -> Tensor:
        """Limit each element to a range. PyTorch calls this `clamp`.

        Args:
            x: The values.
            min: The lower limit, or None for none.
            max: The upper limit, or None for none.

        Returns:
            A tensor in the shape that `x` and the limits broadcast to.

        Examples:
            >>> tg.clip(tg.tensor([-2.0, 0.5, 3.0]), 0, 1)
            tensor([0. , 0.5, 1. ], dtype=float64)
        """
    clamp = clip
    clamp_min = maximum
    clamp_max = minimum
    def where(self, condition: TensorLike, other: TensorLike) -> Tensor:
        """`x` where the condition holds, and `other` elsewhere."""
    def masked_fill(self, mask: TensorLike, value: TensorLike) -> Tensor:
        """`x`, with `value` where the mask holds.

        Args:
            x: The values.
            mask: Booleans that broadcast with `x`.
            value: What to put in.

        Returns:
            A new tensor with the dtype of `x`.

        Examples:
            >>> tg.ones(3).masked_fill(tg.arange(3) > 1, -np.inf)
            tensor([  1.,   1., -inf], dtype=float32)
        """
    def addcmul(self, a: Any, b: Any, value: Any = None) -> Tensor:
        """`x + a * b`, or with `value`, `x + value * a * b`."""
    def addcdiv(self, a: Any, b: Any, value: Any = None) -> Tensor:
        """`x + a / b`, or with `value`, `x + value * a / b`."""
    def eq(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x == y` for each element."""
    def ne(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x != y` for each element."""
    not_equal = ne
    def lt(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x < y` for each element."""
    less = lt
    def le(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x <= y` for each element."""
    less_equal = le
    def gt(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x > y` for each element."""
    greater = gt
    def ge(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x >= y` for each element."""
    greater_equal = ge
    def isclose(
        self,
        y: TensorLike,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> Tensor:
        """For each element, whether `abs(x - y) <= atol + rtol * abs(y)`. Equal infinities are close."""
    def equal(self, y: TensorLike, equal_nan: builtins.bool = False) -> builtins.bool:
        """Whether the shapes and all elements are equal, as a Python boolean."""
    def allclose(
        self,
        y: TensorLike,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> builtins.bool:
        """Whether `isclose` holds for every element, as a Python boolean."""
    def isnan(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where the element is NaN."""
    def isinf(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where the element is infinite."""
    def isposinf(self) -> Tensor:
        """True where the element is positive infinity."""
    def isneginf(self) -> Tensor:
        """True where the element is negative infinity."""
    def signbit(self) -> Tensor:
        """True where the sign is negative, as it is for -0.0."""
    def fmax(self, y: TensorLike) -> Tensor:
        """`maximum`, but where one element is NaN it gives the other."""
    def fmin(self, y: TensorLike) -> Tensor:
        """`minimum`, but where one element is NaN it gives the other."""
    def frac(self) -> Tensor:
        """What `trunc` takes off each element: its fractional part, with its sign."""
    def frexp(self) -> Frexp:
        """Each element as `mantissa * 2 ** exponent`, with a mantissa whose size is from 0.5 up to 1."""
    def ldexp(self, exponent: TensorLike) -> Tensor:
        """`x * 2 ** exponent`."""
    def float_power(self, y: TensorLike) -> Tensor:
        """`x ** y`, computed in double precision."""
    def logaddexp2(self, y: TensorLike) -> Tensor:
        """`log2(2 ** x + 2 ** y)`, without overflow or underflow."""
    def heaviside(self, values: TensorLike) -> Tensor:
        """0 where `x` is negative, 1 where it is positive, and `values` where it is 0. NaN stays NaN."""
    def nextafter(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The float next to `x` in the direction of `y`."""
    def positive(self) -> Tensor:
        """`+x`, which is a copy."""
    def gcd(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The greatest common divisor of each pair of elements."""
    def lcm(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The least common multiple of each pair of elements."""
    def bitwise_left_shift(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x << y` for each element."""
    def bitwise_right_shift(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x >> y` for each element."""
    def isfinite(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where the element is neither infinite nor NaN."""
    def logical_and(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where neither element is zero."""
    def logical_or(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where at least one element is not zero."""
    def logical_not(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where the element is zero."""
    def logical_xor(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where exactly one element is not zero."""
    def bitwise_and(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x & y` for each element."""
    def bitwise_or(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x | y` for each element."""
    def bitwise_xor(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x ^ y` for each element."""
    def bitwise_not(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`~x` for each element."""
    def conj(self) -> Tensor:
        """The complex conjugate of each element, as a new tensor."""
    conjugate = conj
    conj_physical = conj
    def adjoint(self) -> Tensor:
        """A view of the conjugate transpose of each matrix in a batch, or `x.mH`."""
    def angle(self, deg: builtins.bool = False) -> Tensor:
        """The angle of each element in the complex plane, from -pi to pi, or in degrees with `deg`."""
    def sgn(self) -> Tensor:
        """`x / abs(x)` for each element, and 0 at 0. It is the same as `sign`."""
    def isreal(self) -> Tensor:
        """True where the imaginary part is 0."""
    def resolve_conj(self) -> Tensor:
        """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""
    resolve_neg = resolve_conj
    @overload
    def sum(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The sum of the elements along some axes.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
            dtype: The dtype to compute in and to return.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
            >>> tg.sum(x)
            tensor(10., dtype=float64)
            >>> x.sum(dim=1, keepdim=True)
            tensor([[3.],
                    [7.]], dtype=float64)
        """
    @overload
    def sum(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def mean(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The mean of the elements along some axes. That of integers or booleans is float64.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
            dtype: The dtype to compute in and to return.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.mean(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([1.5, 3.5], dtype=float64)
        """
    @overload
    def mean(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def prod(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The product of the elements along some axes, or of all. Its gradient is right at zeros too."""
    @overload
    def prod(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    def norm(
        self,
        p: Any = 2,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The p-norm of the elements. `linalg.norm` treats a matrix as an operator instead."""
    def logsumexp(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """`log(sum(exp(x)))` along some axes, without overflow or underflow.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.logsumexp(tg.tensor([1000.0, 0.0]))
            tensor(1000., dtype=float64)
        """
    @overload
    def max(self, axis: Axis = None, keepdims: builtins.bool = False, *, dims: Axis = None) -> Tensor:
        """The largest values along some axes. Elements that tie share the gradient equally.

        As in PyTorch too. With `dim` or `keepdim`, the pair `(values, indices)`; of two tensors, their `maximum`.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.max(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([2., 4.], dtype=float64)
        """
    @overload
    def max(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def max(self, other: Tensor, /) -> Tensor: ...
    @overload
    def max(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices: ...
    @overload
    def min(self, axis: Axis = None, keepdims: builtins.bool = False, *, dims: Axis = None) -> Tensor:
        """The smallest values along some axes. Elements that tie share the gradient equally.

        As in PyTorch too. With `dim` or `keepdim`, the pair `(values, indices)`; of two tensors, their `minimum`.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.min(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([1., 3.], dtype=float64)
        """
    @overload
    def min(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def min(self, other: Tensor, /) -> Tensor: ...
    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices: ...
    @overload
    def var(
        self,
        axis: Axis = None,
        *,
        keepdims: builtins.bool = False,
        ddof: builtins.float = 0,
        dtype: DTypeLike | None = None,
        dims: Axis = None,
    ) -> Tensor:
        """The variance along some axes. As in NumPy, the divisor is by default the count.

        As in PyTorch too. With `dim`, `keepdim` or `unbiased`, the divisor is by default the count less one.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
            ddof: What is taken off the count. Also spelled `correction`; `unbiased=True` means 1.
            dtype: The dtype to compute in and to return.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.var(tg.tensor([1.0, 3.0]))
            tensor(1., dtype=float64)
            >>> tg.var(tg.tensor([1.0, 3.0]), ddof=1)
            tensor(2., dtype=float64)
        """
    @overload
    def var(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        ddof: builtins.float = 0,
        dtype: DTypeLike | None = None,
    ) -> Tensor: ...
    @overload
    def var(
        self,
        dim: Axis | builtins.bool = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
        axis: Axis = None,
        keepdims: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def std(
        self,
        axis: Axis = None,
        *,
        keepdims: builtins.bool = False,
        ddof: builtins.float = 0,
        dtype: DTypeLike | None = None,
        dims: Axis = None,
    ) -> Tensor:
        """The standard deviation along some axes: the square root of `var`.

        As in PyTorch too. With `dim`, `keepdim` or `unbiased`, the divisor is by default the count less one.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
            ddof: What is taken off the count. Also spelled `correction`; `unbiased=True` means 1.
            dtype: The dtype to compute in and to return.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.std(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([0.5, 0.5], dtype=float64)
        """
    @overload
    def std(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        ddof: builtins.float = 0,
        dtype: DTypeLike | None = None,
    ) -> Tensor: ...
    @overload
    def std(
        self,
        dim: Axis | builtins.bool = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
        axis: Axis = None,
        keepdims: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def amax(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The largest values along some axes. Elements that tie share the gradient equally.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.max(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([2., 4.], dtype=float64)
        """
    @overload
    def amax(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def amin(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The smallest values along some axes. Elements that tie share the gradient equally.

        Args:
            x: The values.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            The shape of `x`, without the reduced axes unless `keepdims` is set.

        Examples:
            >>> tg.min(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), axis=1)
            tensor([1., 3.], dtype=float64)
        """
    @overload
    def amin(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def argmax(
        self,
        axis: builtins.int | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The positions of the largest values. Of equal values, the first wins.

        Args:
            x: The values.
            axis: The axis to search, or None for the flattened tensor. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            Integers, in the shape of `x` without that axis unless `keepdims` is set.

        Examples:
            >>> tg.argmax(tg.tensor([[1, 9, 3], [7, 2, 5]]), axis=1)
            tensor([1, 0], dtype=int64)
        """
    @overload
    def argmax(
        self,
        axis: builtins.int | None,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def argmin(
        self,
        axis: builtins.int | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The positions of the smallest values. Of equal values, the first wins.

        Args:
            x: The values.
            axis: The axis to search, or None for the flattened tensor. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

        Returns:
            Integers, in the shape of `x` without that axis unless `keepdims` is set.

        Examples:
            >>> tg.argmin(tg.tensor([[1, 9, 3], [7, 2, 5]]), axis=1)
            tensor([0, 1], dtype=int64)
        """
    @overload
    def argmin(
        self,
        axis: builtins.int | None,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def any(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """Whether some element is not zero, along some axes or in the whole tensor."""
    @overload
    def any(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def all(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """Whether no element is zero, along some axes or in the whole tensor."""
    @overload
    def all(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def nansum(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """`sum`, with NaN counted as 0."""
    @overload
    def nansum(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def nanmean(
        self,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        *,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The `mean` of the elements that are not NaN."""
    @overload
    def nanmean(
        self,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        dtype: DTypeLike | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    def count_nonzero(
        self,
        axis: Axis = None,
        *,
        keepdims: builtins.bool = False,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """How many elements are not zero, along some axes or in all."""
    def cumsum(
        self,
        axis: builtins.int | None = None,
        dtype: DTypeLike | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """The running sums along an axis.

        Args:
            x: The values.
            axis: The axis to run along, or None for the flattened tensor. Also spelled `dim`.
            dtype: The dtype to compute in and to return.

        Returns:
            The shape of `x`, or a vector if no axis is given.

        Examples:
            >>> tg.cumsum(tg.tensor([1, 2, 3]))
            tensor([1, 3, 6], dtype=int64)
        """
    def cumprod(
        self,
        axis: builtins.int | None = None,
        dtype: DTypeLike | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """The running products along an axis, or along the flattened tensor if none is given."""
    def cummax(
        self, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
    ) -> ValuesAndIndices:
        """The largest value so far along an axis, and its position.

        As in PyTorch, the last of tied elements is chosen and gets the gradient. From a NaN on, all are NaN.

        Args:
            x: The values.
            axis: The axis to run along. Also spelled `dim`.

        Returns:
            `(values, indices)`, each in the shape of `x`.

        Examples:
            >>> values, indices = tg.cummax(tg.tensor([1, 3, 2, 3, 5]))
            >>> values.tolist(), indices.tolist()
            ([1, 3, 3, 3, 5], [0, 1, 1, 3, 4])
        """
    def cummin(
        self, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
    ) -> ValuesAndIndices:
        """The smallest value so far along an axis, and its position. Ties and NaN are as in `cummax`."""
    def aminmax(
        self,
        *,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Extremes:
        """The smallest and the largest values along some axes."""
    def median(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The lower of two middle values, and along `dim` the pair `(values, indices)`."""
    def nanmedian(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The lower of two middle values that are not NaN, and along `dim` the pair `(values, indices)`."""
    @overload
    def quantile(
        self,
        q: TensorLike,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        method: str = "linear",
        interpolation: str | None = None,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The value below which a fraction `q` of the elements lie. It is NaN if any element is.

        Args:
            x: The values.
            q: One fraction or several, from 0 to 1.
            axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
            keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
            method: What to take between two elements: "linear", "lower", "higher", "nearest" or "midpoint".
            interpolation: PyTorch's name for `method`.

        Returns:
            The axes of `q`, followed by those of `x` that are not reduced.

        Examples:
            >>> tg.quantile(tg.tensor([4.0, 1.0, 2.0]), [0.5, 0.75]).tolist()
            [2.0, 3.0]
        """
    @overload
    def quantile(
        self,
        q: TensorLike,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        method: str = "linear",
        interpolation: str | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def nanquantile(
        self,
        q: TensorLike,
        axis: Axis = None,
        keepdims: builtins.bool = False,
        *,
        method: str = "linear",
        interpolation: str | None = None,
        dim: Axis = None,
        dims: Axis = None,
        keepdim: builtins.bool = False,
    ) -> Tensor:
        """The `quantile` of the elements that are not NaN."""
    @overload
    def nanquantile(
        self,
        q: TensorLike,
        axis: Axis,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        keepdims: builtins.bool = False,
        method: str = "linear",
        interpolation: str | None = None,
        keepdim: builtins.bool = False,
    ) -> Tensor: ...
    @overload
    def kthvalue(
        self,
        k: builtins.int,
        axis: builtins.int = -1,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int = -1,
        dims: builtins.int = -1,
        keepdim: builtins.bool = False,
    ) -> ValuesAndIndices:
        """The `k`-th smallest value along an axis, counted from 1, and its position."""
    @overload
    def kthvalue(
        self,
        *,
        diagonal: builtins.int,
        axis: builtins.int = -1,
        keepdims: builtins.bool = False,
        dim: builtins.int = -1,
        dims: builtins.int = -1,
        keepdim: builtins.bool = False,
    ) -> ValuesAndIndices: ...
    def mode(
        self,
        axis: builtins.int = -1,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int = -1,
        dims: builtins.int = -1,
        keepdim: builtins.bool = False,
    ) -> ValuesAndIndices:
        """The commonest value along an axis, and its last position. Of values that tie, the smallest wins."""
    def msort(self) -> Tensor:
        """The values sorted along the first axis."""
    def unique(
        self,
        *,
        sorted: builtins.bool = True,
        return_index: builtins.bool = False,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        axis: builtins.int | None = None,
        equal_nan: builtins.bool | None = None,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Any:
        """The distinct elements, or the distinct slices along an axis, in ascending order.

        Args:
            x: The values. The first of several that are equal gets the gradient.
            sorted: Has no effect, since the result is always in order.
            return_index: Also return where each first occurs.
            return_inverse: Also return, for each element or slice of `x`, its position in the result.
            return_counts: Also return how often each occurs.
            axis: The axis whose slices are compared, or None for single elements. Also spelled `dim`.
            equal_nan: Whether all NaNs count as one value, as in NumPy, or each as its own, as in PyTorch.
                It must be given if there are several.

        Returns:
            The values, or a tuple of them and of what else was asked for.

        Examples:
            >>> values, counts = tg.unique(tg.tensor([3, 1, 3]), return_counts=True)
            >>> values.tolist(), counts.tolist()
            ([1, 3], [1, 2])
        """
    def unique_consecutive(
        self,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        axis: builtins.int | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Any:
        """The first of each run of equal elements, or of equal slices along an axis. See `unique`."""
    def bincount(self, weights: TensorLike | None = None, minlength: builtins.int = 0) -> Tensor:
        """How often each whole number from 0 up occurs in a vector, or the sum of its weights.

        The result's length depends on the largest number. Under `jit` and `vmap` it is `minlength`, which must
        then be given, and a number that does not fit raises.

        Examples:
            >>> tg.bincount(tg.tensor([1, 1, 3]), minlength=5).tolist()
            [0, 2, 0, 1, 0]
        """
    def histc(
        self,
        bins: builtins.int = 100,
        min: builtins.float = 0,
        max: builtins.float = 0,
        *,
        a_min: builtins.float = 0,
        a_max: builtins.float = 0,
    ) -> Tensor:
        """The counts in equal bins from `min` to `max`, or over the range of the values if those are equal."""
    def histogram(
        self,
        bins: TensorLike,
        range: tuple[builtins.float, builtins.float] | None = None,
        density: builtins.bool = False,
        weights: TensorLike | None = None,
        *,
        weight: TensorLike | None = None,
    ) -> Histogram:
        """How many values lie in each bin. A bin holds its lower edge, and the last also its upper edge.

        Args:
            x: The values.
            bins: The number of equal bins, or a vector of ascending edges.
            range: The outer edges of equal bins. By default they are the smallest and the largest value.
            density: Whether to scale the result so that its integral is 1.
            weights: What each value counts for. The result is differentiable in these.
            weight: PyTorch's name for `weights`.

        Returns:
            `(hist, bin_edges)`, both as floats.
        """
    def sum_to_size(self, *size: Any) -> Tensor:
        """Sum over the axes along which a tensor of the given shape would be broadcast to that of `x`."""
    def dist(self, other: TensorLike, p: builtins.float = 2) -> Tensor:
        """The p-norm of `x - other`, over all the elements."""
    @overload
    def renorm(self, p: builtins.float, axis: builtins.int, maxnorm: builtins.float) -> Tensor:
        """Scale down each slice along an axis whose p-norm exceeds `maxnorm`, so that it has that norm."""
    @overload
    def renorm(self, p: builtins.float, *, dim: builtins.int, maxnorm: builtins.float) -> Tensor: ...
    @overload
    def renorm(self, p: builtins.float, *, dims: builtins.int, maxnorm: builtins.float) -> Tensor: ...
    def logcumsumexp(
        self,
        axis: builtins.int | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """`log(cumsum(exp(x)))`, without overflow or underflow."""
    def diff(
        self,
        n: builtins.int = 1,
        axis: builtins.int = -1,
        prepend: TensorLike | None = None,
        append: TensorLike | None = None,
        *,
        dim: builtins.int = -1,
        dims: builtins.int = -1,
    ) -> Tensor:
        """The differences between neighbours, taken `n` times, after values are put before and after `x`."""
    def softmax(
        self, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
    ) -> Tensor:
        """Probabilities in proportion to `exp(x)`, without overflow.

        Args:
            x: The logits.
            axis: The axis or axes that hold the classes. Also spelled `dim`.
            dtype: A dtype to cast `x` to first.

        Returns:
            Floats in the shape of `x`.

        Examples:
            >>> tg.softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
            tensor([[0.5 , 0.5 ],
                    [0.25, 0.75]], dtype=float64)
        """
    def log_softmax(
        self, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
    ) -> Tensor:
        """`log(softmax(x))`, without overflow or underflow.

        Args:
            x: The logits.
            axis: The axis or axes that hold the classes. Also spelled `dim`.
            dtype: A dtype to cast `x` to first.

        Returns:
            Floats in the shape of `x`.

        Examples:
            >>> tg.log_softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
            tensor([[-0.69, -0.69],
                    [-1.39, -0.29]], dtype=float64)
        """
    @overload
    def argsort(
        self,
        axis: builtins.int | None = -1,
        descending: builtins.bool = False,
        *,
        kind: Any = None,
        stable: Any = None,
        dim: builtins.int | None = -1,
        dims: builtins.int | None = -1,
    ) -> Tensor:
        """The positions that would sort `x` along an axis.

        Equal elements keep their order, whatever `kind` and `stable` ask for. NaN counts as the largest.
        """
    @overload
    def argsort(
        self,
        axis: builtins.int | None,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        descending: builtins.bool = False,
        kind: Any = None,
        stable: Any = None,
    ) -> Tensor: ...
    @overload
    def sort(self, axis: builtins.int = -1, kind: Any = None, *, stable: Any = None) -> None:
        """Sort this tensor in place, as in NumPy. The axis must be named.

        As in PyTorch too. With `dim` or `descending`, the pair `(values, indices)`.
        """
    @overload
    def sort(
        self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool = False
    ) -> ValuesAndIndices: ...
    def topk(
        self,
        k: builtins.int,
        axis: builtins.int = -1,
        largest: builtins.bool = True,
        sorted: builtins.bool = True,
        *,
        dim: builtins.int = -1,
        dims: builtins.int = -1,
    ) -> ValuesAndIndices:
        """The `k` largest or smallest values along an axis, and their positions.

        Args:
            x: The values.
            k: How many to take.
            axis: The axis to search. Also spelled `dim`.
            largest: If False, the smallest are taken.
            sorted: Has no effect, since the values are always in order.

        Returns:
            `(values, indices)`, each in the shape of `x` with `k` on that axis.

        Examples:
            >>> values, indices = tg.topk(tg.tensor([1.0, 5.0, 3.0]), 2)
            >>> values
            tensor([5., 3.], dtype=float64)
            >>> indices
            tensor([1, 2], dtype=int64)
        """
    def nonzero(self, *, as_tuple: builtins.bool | None = None) -> Any:
        """The positions that are not zero. `as_tuple` must choose: a tensor for each axis, or one matrix."""
    def searchsorted(
        self,
        sought: TensorLike,
        side: str | None = None,
        sorter: TensorLike | None = None,
        *,
        right: builtins.bool = False,
        out_int32: builtins.bool = False,
    ) -> Tensor:
        """Where each sought value belongs in an ascending vector; or row by row, in a batch of them.

        Args:
            known: The values to search among.
            sought: The values to place.
            side: "left", the default, places a value before its equals, and "right" after them.
            sorter: The positions that sort `known`, if it is not in order.
            right: PyTorch's way to say `side="right"`.
            out_int32: Whether the result is int32, and not int64.

        Returns:
            Positions, in the shape of `sought`.
        """
    def argwhere(self) -> Tensor:
        """The positions of the elements that are not zero, one to a row. PyTorch calls this `nonzero`."""
    def cov(
        self,
        y: TensorLike | None = None,
        rowvar: builtins.bool = True,
        *,
        ddof: builtins.int = 1,
        fweights: TensorLike | None = None,
        aweights: TensorLike | None = None,
        correction: builtins.int = 1,
    ) -> Tensor:
        """The covariances between the rows of `x` and `y`, or with `rowvar=False` between their columns.

        `fweights` says how often each observation was made, and `aweights` how much it is to count.
        """
    def corrcoef(self, y: TensorLike | None = None, rowvar: builtins.bool = True) -> Tensor:
        """Pearson's correlations between the rows of `x` and `y`, or with `rowvar=False` their columns."""
    def multinomial(
        self,
        num_samples: builtins.int,
        replacement: builtins.bool = False,
        *,
        generator: Generator | None = None,
    ) -> Tensor:
        """Positions along the last axis, each drawn with a probability in proportion to its weight."""
    def bernoulli(
        self, size: Any = None, dtype: DTypeLike | None = None, *, generator: Generator | None = None
    ) -> Tensor:
        """1 with probability `p`, and otherwise 0."""
    def matmul(self, b: TensorLike) -> Tensor:
        """The matrix product `a @ b`. Leading axes are a batch, and broadcast.

        Args:
            a: Shape `(..., n, k)`, or a vector of shape `(k,)`.
            b: Shape `(..., k, m)`, or a vector of shape `(k,)`.

        Returns:
            Shape `(..., n, m)`, without `n` if `a` is a vector and without `m` if `b` is one.

        Examples:
            >>> tg.matmul(tg.ones(5, 2, 3), tg.ones(3, 4)).shape
            (5, 2, 4)
        """
    mm = matmul
    bmm = matmul
    mv = matmul
    def dot(self, b: TensorLike) -> Tensor:
        """As in NumPy: sum over the last axis of `a` and the second last, or only, axis of `b`."""
    def inner(self, b: TensorLike) -> Tensor:
        """Sum products over the last axes of `a` and `b`. The other axes of `a` come first in the result."""
    def outer(self, b: TensorLike) -> Tensor:
        """The matrix of all products `a[i] * b[j]`, after both are flattened."""
    def cross(self, other: TensorLike, dim: builtins.int | None = None) -> Tensor:
        """The cross products along an axis. As in PyTorch, it is by default the first of size 3."""
    def kron(self, b: TensorLike) -> Tensor:
        """The Kronecker product: a block `a[i, j] * b` for each element of `a`."""
    def diag(self, diagonal: builtins.int = 0) -> Tensor:
        """A vector as a diagonal matrix, or a matrix's diagonal. As in PyTorch, it is a copy."""
    def addmm(
        self, mat1: TensorLike, mat2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`beta * x + alpha * (mat1 @ mat2)`, for two matrices. With `beta=0`, the values of `x` are not read."""
    def addmv(
        self, mat: TensorLike, vec: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` for a matrix and a vector."""
    def addr(
        self, vec1: TensorLike, vec2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` with the outer product of two vectors."""
    def addbmm(
        self, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` with the sum of the products of two batches of matrices."""
    def baddbmm(
        self, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` for each pair from two batches of matrices."""
    def diagflat(
        self, k: builtins.int = 0, *, offset: builtins.int = 0, diagonal: builtins.int = 0
    ) -> Tensor:
        """A square matrix with all the elements of `x` on diagonal `k`, which PyTorch calls `offset`."""
    def diag_embed(self, offset: builtins.int = 0) -> Tensor:
        """Square matrices with the last axis of `x` on a diagonal, and zeros elsewhere."""
    def diagonal(
        self,
        offset: builtins.int = 0,
        axis1: builtins.int = 0,
        axis2: builtins.int = 1,
        *,
        dim1: builtins.int = 0,
        dim2: builtins.int = 1,
    ) -> Tensor:
        """A view in which the two axes give way to a last one that runs along the diagonal."""
    def trace(
        self,
        offset: builtins.int = 0,
        axis1: builtins.int = 0,
        axis2: builtins.int = 1,
        *,
        dim1: builtins.int = 0,
        dim2: builtins.int = 1,
    ) -> Tensor:
        """The sum along a diagonal of two axes. A positive `offset` is above the main diagonal."""
    def tril(self, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
        """The last two axes, with zeros above diagonal `k`."""
    def triu(self, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
        """The last two axes, with zeros below diagonal `k`."""
    def t(self) -> Tensor:
        """The transpose of a matrix, as a view. A vector or a number stays as it is."""
    def det(self) -> Tensor:
        """The determinant of each square matrix."""
    def inverse(self) -> Tensor:
        """The inverse of each square matrix. To apply an inverse, `solve` is faster and more accurate."""
    def matrix_power(self, n: builtins.int) -> Tensor:
        """Each square matrix to the whole power `n`. A negative power is that of the inverse."""
    def slogdet(self) -> SlogdetResult:
        """The sign of each determinant and the logarithm of its size, which does not overflow."""
    def logdet(self) -> Tensor:
        """The logarithm of each determinant, without overflow. It is NaN where a real one is negative."""
    def matrix_exp(self) -> Tensor:
        """The exponential of each square matrix: the sum of `matrix_power(a, k) / k!`."""
    def cholesky_solve(self, factor: TensorLike, upper: builtins.bool = False) -> Tensor:
        """`solve(a, b)`, given `cholesky(a, upper=upper)`. As in PyTorch, `b` comes first."""
    def cholesky_inverse(self, upper: builtins.bool = False) -> Tensor:
        """`inv(a)`, given `cholesky(a, upper=upper)`."""
    def cholesky(self, upper: builtins.bool = False) -> Tensor:
        """`linalg.cholesky`."""
    def qr(self, some: builtins.bool = True) -> QRResult:
        """`linalg.qr`, which is reduced with `some`, and otherwise complete."""
    def svd(self, some: builtins.bool = True, compute_uv: builtins.bool = True) -> SVDFactors:
        """Unlike `linalg.svd`, it is reduced by default, and gives `V`, not `Vh`. Unwanted vectors are 0."""
    def pinverse(self, rcond: builtins.float = 1e-15) -> Tensor:
        """`linalg.pinv`, with a fixed default for its tolerance."""
    def lu(self, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> LUFactorResult:
        """`linalg.lu_factor`. For the three factors, use `linalg.lu`."""
    def lu_solve(self, LU: TensorLike, pivots: TensorLike) -> Tensor:
        """`linalg.lu_solve`, with `b` first."""
    def triangular_solve(
        self,
        a: TensorLike,
        upper: builtins.bool = True,
        transpose: builtins.bool = False,
        unitriangular: builtins.bool = False,
    ) -> TriangularSolution:
        """`linalg.solve_triangular`, with `b` first. With `transpose`, it solves for `a.mT`."""
    def vdot(self, b: TensorLike) -> Tensor:
        """The dot product of two flattened tensors. A complex `a` is conjugated."""
    def reshape(self, *sizes: Any, shape: Any = None, size: Any = None) -> Tensor:
        """The same elements in another shape: a view where NumPy gives one, and otherwise a copy.

        Args:
            x: The values.
            *sizes: The new sizes, one by one or as one sequence. One may be -1, for whatever is left.
            shape: The same, by keyword.

        Returns:
            A tensor of the new shape, with the elements in row-major order.

        Examples:
            >>> tg.arange(6).reshape(2, -1)
            tensor([[0, 1, 2],
                    [3, 4, 5]], dtype=int64)
        """
    def view(self, *sizes: Any, size: Any = None) -> Tensor:
        """PyTorch's reshape that is always a view."""
    def contiguous(self) -> Tensor:
        """The tensor itself if it is contiguous, and otherwise a copy."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape` with the shape of `other`."""
    def view_as(self, other: Tensor) -> Tensor:
        """`view` with the shape of `other`."""
    def expand(self, *sizes: Any, size: Any = None) -> Tensor:
        """`broadcast_to`, where -1 keeps an axis's size."""
    @overload
    def broadcast_to(self, shape: Any) -> Tensor:
        """A view that repeats `x` along new axes, and along those of size 1."""
    @overload
    def broadcast_to(self, *, size: Any) -> Tensor: ...
    def expand_as(self, other: Tensor) -> Tensor:
        """`broadcast_to` with the shape of `other`."""
    @overload
    def transpose(self, *order: Any, axes: Any = None) -> Tensor:
        """As in NumPy: reverse the axes, or put them in the given order.

        As in PyTorch too. Two separate axes are swapped.
        """
    @overload
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor: ...
    def permute(self, *order: Any, axes: Any = None, dims: Any = None) -> Tensor:
        """A view with the axes in a new order.

        Args:
            x: The values.
            *order: For each axis of the result, the axis of `x` that it is.
            axes: The same, by keyword.
            dims: PyTorch's name for `axes`.

        Returns:
            A view whose axis `i` has the size `x.shape[order[i]]`.

        Examples:
            >>> tg.zeros(2, 3, 4).permute(2, 0, 1).shape
            (4, 2, 3)
        """
    @overload
    def swapaxes(self, axis1: builtins.int, axis2: builtins.int) -> Tensor:
        """A view with two axes exchanged. PyTorch calls this `transpose`."""
    @overload
    def swapaxes(self, *, dim1: builtins.int, dim2: builtins.int) -> Tensor: ...
    def moveaxis(self, source: Any, destination: Any) -> Tensor:
        """A view with the axes `source` moved to the places `destination`. The others keep their order."""
    movedim = moveaxis
    def ravel(self) -> Tensor:
        """The elements along one axis: a view of a contiguous tensor, and otherwise a copy."""
    def flatten(self, start_dim: builtins.int | None = None, end_dim: builtins.int | None = None) -> Tensor:
        """With no axes given, a flat copy, as in NumPy. Otherwise PyTorch's reshape that merges those axes."""
    @overload
    def unflatten(self, axis: builtins.int, sizes: Any) -> Tensor:
        """Divide one axis into several."""
    @overload
    def unflatten(self, *, dim: builtins.int, sizes: Any) -> Tensor: ...
    @overload
    def unflatten(self, *, dims: builtins.int, sizes: Any) -> Tensor: ...
    @overload
    def squeeze(self, axis: Any = None, *, dims: Any = None) -> Tensor:
        """A view without axes of size 1.

        As in PyTorch too. An axis that is longer than 1 stays, unless it is given as `axis`.

        Args:
            x: The values.
            axis: The axis or axes to drop, or None for all of size 1. Also spelled `dim`.

        Returns:
            The shape of `x`, without those axes.

        Examples:
            >>> tg.squeeze(tg.zeros(1, 3, 1), 0).shape
            (3, 1)
        """
    @overload
    def squeeze(self, dim: builtins.int | Sequence[builtins.int], *more: builtins.int) -> Tensor: ...
    @overload
    def unsqueeze(self, axis: Any) -> Tensor:
        """A view with a new axis of size 1. PyTorch calls this `unsqueeze`.

        Args:
            x: The values.
            axis: The new axis's place in the result, or several places. Also spelled `dim`.

        Returns:
            The shape of `x`, with a 1 at each such place.

        Examples:
            >>> tg.expand_dims(tg.zeros(2, 3), 1).shape
            (2, 1, 3)
        """
    @overload
    def unsqueeze(self, *, dim: Any) -> Tensor: ...
    @overload
    def unsqueeze(self, *, dims: Any) -> Tensor: ...
    @overload
    def narrow(self, axis: builtins.int, start: builtins.int | Tensor, length: builtins.int) -> Tensor:
        """A view of `length` positions along an axis, from `start` on."""
    @overload
    def narrow(self, *, dim: builtins.int, start: builtins.int | Tensor, length: builtins.int) -> Tensor: ...
    @overload
    def narrow(self, *, dims: builtins.int, start: builtins.int | Tensor, length: builtins.int) -> Tensor: ...
    @overload
    def unfold(self, axis: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """A view of windows along an axis, whose elements make a new last axis."""
    @overload
    def unfold(self, *, dim: builtins.int, size: builtins.int, step: builtins.int) -> Tensor: ...
    @overload
    def unfold(self, *, dims: builtins.int, size: builtins.int, step: builtins.int) -> Tensor: ...
    def split(
        self, split_size: builtins.int | Sequence[builtins.int], dim: builtins.int = 0, *, axis: None = None
    ) -> tuple[Tensor, ...]:
        """As in PyTorch: views of the listed sizes, or all of one size but for a short last one."""
    def split_with_sizes(
        self, sizes: Any, axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
    ) -> list[Tensor]:
        """PyTorch's `split`: parts of the listed sizes, or all of one size but for a short last one."""
    def chunk(
        self, chunks: builtins.int, axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
    ) -> tuple[Tensor, ...]:
        """As in PyTorch: at most `chunks` parts, all of one size but for a short last one."""
    def tensor_split(
        self,
        indices_or_sections: Any,
        axis: builtins.int = 0,
        *,
        dim: builtins.int = 0,
        dims: builtins.int = 0,
    ) -> list[Tensor]:
        """Cut at the given positions, or into that many parts whose lengths differ by at most 1."""
    def unbind(
        self, axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
    ) -> tuple[Tensor, ...]:
        """A view for each position along an axis."""
    def flip(self, axis: Axis = None, *more: builtins.int, dim: Axis = None, dims: Axis = None) -> Tensor:
        """A copy with the elements in reverse order along some axes. `tg.flip` gives a view, as in NumPy."""
    @overload
    def roll(self, shift: Any, axis: Axis = None, *, dim: Axis = None, dims: Axis = None) -> Tensor:
        """Move the elements `shift` places along an axis, or the flattened tensor. The last come round first."""
    @overload
    def roll(self, *, shifts: Any, axis: Axis = None, dim: Axis = None, dims: Axis = None) -> Tensor: ...
    def tile(self, reps: Any = None, *more: builtins.int, dims: Any = None) -> Tensor:
        """Repeat the whole tensor along each axis. PyTorch calls this `repeat`, and the counts `dims`."""
    @overload
    def repeat(
        self, repeats: Any, axis: builtins.int | None = None, *, dim: builtins.int | None = None
    ) -> Tensor:
        """Repeat each element. PyTorch calls this `repeat_interleave`.

        As in PyTorch too. With a count for each axis, the whole tensor is repeated, as by `tile`.
        """
    @overload
    def repeat(self, repeats: builtins.int | Sequence[builtins.int], *more: builtins.int) -> Tensor: ...
    def repeat_interleave(
        self, repeats: Any, axis: builtins.int | None = None, *, dim: builtins.int | None = None
    ) -> Tensor:
        """Repeat each element. PyTorch calls this `repeat_interleave`."""
    def take(
        self,
        indices: TensorLike,
        axis: builtins.int | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """The slices at `indices` along an axis, or the elements of the flattened tensor if none is given."""
    def take_along_dim(
        self,
        indices: TensorLike,
        axis: builtins.int | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """PyTorch's name for `take_along_axis`. With no axis, it flattens both the tensor and the indices."""
    @overload
    def gather(self, axis: builtins.int, index: TensorLike) -> Tensor:
        """Pick elements along one axis, as in PyTorch: for axis 1, `out[i, j] = x[i, index[i, j]]`.

        Args:
            x: The values.
            axis: The axis that `index` points along. Also spelled `dim`.
            index: Integers, with as many axes as `x`.

        Returns:
            A tensor in the shape of `index`.

        Examples:
            >>> tg.gather(tg.tensor([[1.0, 2.0], [3.0, 4.0]]), 1, [[1], [0]])
            tensor([[2.],
                    [3.]], dtype=float64)
        """
    @overload
    def gather(self, *, dim: builtins.int, index: TensorLike) -> Tensor: ...
    @overload
    def gather(self, *, dims: builtins.int, index: TensorLike) -> Tensor: ...
    @overload
    def index_select(self, axis: builtins.int, index: TensorLike) -> Tensor:
        """The slices along an axis that a vector of indices names."""
    @overload
    def index_select(self, *, dim: builtins.int, index: TensorLike) -> Tensor: ...
    @overload
    def index_select(self, *, dims: builtins.int, index: TensorLike) -> Tensor: ...
    def masked_select(self, mask: TensorLike) -> Tensor:
        """A vector of the elements where the mask holds. `x` and the mask broadcast."""
    @overload
    def select(self, axis: builtins.int, index: builtins.int | Tensor) -> Tensor:
        """As in PyTorch: a view of the slice at one position along an axis."""
    @overload
    def select(self, *, dim: builtins.int, index: builtins.int | Tensor) -> Tensor: ...
    @overload
    def select(self, *, dims: builtins.int, index: builtins.int | Tensor) -> Tensor: ...
    def hsplit(self, indices_or_sections: Any) -> list[Tensor]:
        """`split` along the second axis, or along the only one of a vector."""
    def vsplit(self, indices_or_sections: Any) -> list[Tensor]:
        """`split` along the first axis."""
    def dsplit(self, indices_or_sections: Any) -> list[Tensor]:
        """`split` along the third axis."""
    def fliplr(self) -> Tensor:
        """A copy with the columns in reverse order."""
    def flipud(self) -> Tensor:
        """A copy with the rows in reverse order."""
    def rot90(self, k: builtins.int = 1, dims: Sequence[builtins.int] = (0, 1)) -> Tensor:
        """A copy turned by `k` right angles, from the first of two axes towards the second."""
    def as_strided(
        self,
        size: Sequence[builtins.int],
        stride: Sequence[builtins.int],
        storage_offset: builtins.int | None = None,
    ) -> Tensor:
        """A view, for reading, that moves `stride[i]` elements through a contiguous tensor along its axis `i`."""
    @overload
    def index_fill(self, axis: builtins.int, index: TensorLike, value: TensorLike) -> Tensor:
        """`x`, with `value` throughout the slices along an axis that the vector `index` names."""
    @overload
    def index_fill(self, *, dim: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
    @overload
    def index_fill(self, *, dims: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
    @overload
    def index_copy(self, axis: builtins.int, index: TensorLike, source: TensorLike) -> Tensor:
        """`x`, with each slice of `source` along an axis in place of the slice that the vector `index` names."""
    @overload
    def index_copy(self, *, dim: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
    @overload
    def index_copy(self, *, dims: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
    def index_put(
        self, indices: Sequence[TensorLike], values: TensorLike, accumulate: builtins.bool = False
    ) -> Tensor:
        """`x` after `x[tuple(indices)] = values`. With `accumulate`, all values that go to a place are added."""
    @overload
    def index_reduce(
        self,
        axis: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """`index_add`, with the slices combined by prod, mean, amax or amin. See `scatter_reduce`."""
    @overload
    def index_reduce(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    @overload
    def index_reduce(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    def masked_scatter(self, mask: TensorLike, source: TensorLike) -> Tensor:
        """`x`, with the first elements of `source`, in order, in the places where the mask holds.

        Unlike `x[mask] = source`, it has no shape that depends on the data, and so works under `jit` and `vmap`.
        """
    @overload
    def select_scatter(self, src: TensorLike, axis: builtins.int, index: builtins.int) -> Tensor:
        """`x`, with `src` in place of the slice at one position along an axis."""
    @overload
    def select_scatter(self, src: TensorLike, *, dim: builtins.int, index: builtins.int) -> Tensor: ...
    @overload
    def select_scatter(self, src: TensorLike, *, dims: builtins.int, index: builtins.int) -> Tensor: ...
    def slice_scatter(
        self,
        src: TensorLike,
        axis: builtins.int = 0,
        start: builtins.int | None = None,
        end: builtins.int | None = None,
        step: builtins.int = 1,
        *,
        dim: builtins.int = 0,
        dims: builtins.int = 0,
    ) -> Tensor:
        """`x`, with `src` in place of `start:end:step` along an axis."""
    def diagonal_scatter(
        self,
        src: TensorLike,
        offset: builtins.int = 0,
        axis1: builtins.int = 0,
        axis2: builtins.int = 1,
        *,
        dim1: builtins.int = 0,
        dim2: builtins.int = 1,
    ) -> Tensor:
        """`x`, with `src` in place of a `diagonal`."""
    @overload
    def index_add(
        self, axis: builtins.int, index: TensorLike, source: TensorLike, *, alpha: TensorLike | None = None
    ) -> Tensor:
        """`x`, with each slice of `source` along an axis added to the slice that the vector `index` names.

        With `alpha`, the source is first multiplied by it.
        """
    @overload
    def index_add(
        self, *, dim: builtins.int, index: TensorLike, source: TensorLike, alpha: TensorLike | None = None
    ) -> Tensor: ...
    @overload
    def index_add(
        self, *, dims: builtins.int, index: TensorLike, source: TensorLike, alpha: TensorLike | None = None
    ) -> Tensor: ...
    @overload
    def scatter(
        self,
        axis: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        *,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor:
        """`x`, with `src` written along an axis at `index`. Of several writes to one place, the last wins.

        `value` is PyTorch's name for a source that is a number. `reduce` may be "add" or "multiply".
        """
    @overload
    def scatter(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor: ...
    @overload
    def scatter(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor: ...
    @overload
    def scatter_add(self, axis: builtins.int, index: TensorLike, src: TensorLike) -> Tensor:
        """`x`, with `src` added along an axis at `index`. Values that go to one place add up."""
    @overload
    def scatter_add(self, *, dim: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
    @overload
    def scatter_add(self, *, dims: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
    @overload
    def scatter_reduce(
        self,
        axis: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """Combine all that goes to each place by sum, prod, mean, amax or amin. Other places keep their value."""
    @overload
    def scatter_reduce(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    @overload
    def scatter_reduce(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    def __iadd__(self, other: TensorLike) -> Tensor:
        """`x + y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __isub__(self, other: TensorLike) -> Tensor:
        """`x - y`. One minus a sigmoid is the sigmoid of the negated logits.

        The result is written to this tensor, which is returned.
        """
    def __imul__(self, other: TensorLike) -> Tensor:
        """`x * y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __itruediv__(self, other: TensorLike) -> Tensor:
        """`x / y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __ifloordiv__(self, other: TensorLike) -> Tensor:
        """`x // y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __imod__(self, other: TensorLike) -> Tensor:
        """`x % y` for each element. The result has the sign of `y`.

        The result is written to this tensor, which is returned.
        """
    def __ipow__(self, other: TensorLike) -> Tensor:
        """`x ** y` for each element, with broadcasting.

        The result is written to this tensor, which is returned.
        """
    def __imatmul__(self, other: TensorLike) -> Tensor:
        """The matrix product `a @ b`. Leading axes are a batch, and broadcast.

        The result is written to this tensor, which is returned.
        """
    def __iand__(self, other: TensorLike) -> Tensor:
        """`x & y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __ior__(self, other: TensorLike) -> Tensor:
        """`x | y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __ilshift__(self, other: TensorLike) -> Tensor:
        """`x << y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __irshift__(self, other: TensorLike) -> Tensor:
        """`x >> y` for each element.

        The result is written to this tensor, which is returned.
        """
    def __ixor__(self, other: TensorLike) -> Tensor:
        """`x ^ y` for each element.

        The result is written to this tensor, which is returned.
        """
    def add_(self, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
        """`x + other`, or with `alpha`, `x + alpha * other`.

        The result is written to this tensor, which is returned.
        """
    def sub_(self, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
        """`x - other`, or with `alpha`, `x - alpha * other`.

        The result is written to this tensor, which is returned.
        """
    def mul_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x * y` for each element.

        The result is written to this tensor, which is returned.
        """
    def div_(self, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
        """`x / other`. A `rounding_mode` of "floor" rounds it down, and "trunc" towards zero.

        The result is written to this tensor, which is returned.
        """
    def pow_(self, y: Any) -> Tensor:
        """`x ** y` for each element, with broadcasting.

        The result is written to this tensor, which is returned.
        """
    def zero_(self, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
        """Zeros in the shape, and by default the dtype, of `x`.

        The result is written to this tensor, which is returned.
        """
    def neg_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`-x` for each element.

        The result is written to this tensor, which is returned.
        """
    def abs_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The absolute value of each element. The gradient at 0 is 0.

        The result is written to this tensor, which is returned.
        """
    def sign_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """-1, 0 or 1, by the sign of each element, with a gradient of 0. A complex one gives `x / abs(x)`.

        The result is written to this tensor, which is returned.
        """
    def round_(self, decimals: builtins.int = 0) -> Tensor:
        """Round to a number of decimal places, which may be negative. Halves go to the even neighbour.

        The result is written to this tensor, which is returned.
        """
    def sqrt_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The square root of each element.

        The result is written to this tensor, which is returned.
        """
    def rsqrt_(self) -> Tensor:
        """`1 / sqrt(x)` for each element.

        The result is written to this tensor, which is returned.
        """
    def square_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x * x` for each element.

        The result is written to this tensor, which is returned.
        """
    def reciprocal_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`1 / x` for each element. As in NumPy, integers give integers.

        The result is written to this tensor, which is returned.
        """
    def floor_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element down. The gradient is 0.

        The result is written to this tensor, which is returned.
        """
    def ceil_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element up. The gradient is 0.

        The result is written to this tensor, which is returned.
        """
    def sin_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The sine of each angle, given in radians.

        The result is written to this tensor, which is returned.
        """
    def cos_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The cosine of each angle, given in radians.

        The result is written to this tensor, which is returned.
        """
    def log1p_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`log(1 + x)`, which stays accurate near 0.

        The result is written to this tensor, which is returned.
        """
    def erfinv_(self, /) -> Tensor:
        """The inverse of `erf`, for elements between -1 and 1.

        The result is written to this tensor, which is returned.
        """
    @overload
    def nan_to_num_(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
        *,
        copy: builtins.bool = True,
    ) -> Tensor:
        """Replace NaN and the infinities, by default with 0 and the largest finite numbers.

        The result is written to this tensor, which is returned.
        """
    @overload
    def nan_to_num_(
        self,
        setting: DTypeLike | builtins.bool | None,
        /,
        *more: Any,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
        copy: builtins.bool = True,
    ) -> Tensor: ...
    def exp_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`e ** x` for each element.

        The result is written to this tensor, which is returned.
        """
    def log_(self) -> Tensor:
        """The natural logarithm of each element. That of a sigmoid or softmax uses its logits.

        The result is written to this tensor, which is returned.
        """
    def relu_(self, /) -> Tensor:
        """`max(x, 0)` for each element. The gradient at 0 is 0.

        The result is written to this tensor, which is returned.
        """
    def sigmoid_(self) -> Tensor:
        """`1 / (1 + exp(-x))` for each element. Its `log` stays exact where it saturates.

        The result is written to this tensor, which is returned.
        """
    def tanh_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The hyperbolic tangent of each element, between -1 and 1.

        The result is written to this tensor, which is returned.
        """
    def clamp_(
        self,
        min: TensorLike | None = None,
        max: TensorLike | None = None,
        *,
        a_min: TensorLike | None = None,
        a_max: TensorLike | None = None,
    ) -> Tensor:
        """Limit each element to a range. PyTorch calls this `clamp`.

        The result is written to this tensor, which is returned.
        """
    def clip_(
        self,
        min: TensorLike | None = None,
        max: TensorLike | None = None,
        *,
        a_min: TensorLike | None = None,
        a_max: TensorLike | None = None,
    ) -> Tensor:
        """Limit each element to a range. PyTorch calls this `clamp`.

        The result is written to this tensor, which is returned.
        """
    def clamp_min_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The larger of each pair of elements. A tie shares the gradient equally.

        The result is written to this tensor, which is returned.
        """
    def clamp_max_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The smaller of each pair of elements. A tie shares the gradient equally.

        The result is written to this tensor, which is returned.
        """
    def lerp_(self, end: TensorLike, weight: TensorLike) -> Tensor:
        """`start + (end - start) * weight`, measured from the nearer end, so that both ends are exact.

        The result is written to this tensor, which is returned.
        """
    def addcmul_(self, a: Any, b: Any, value: Any = None) -> Tensor:
        """`x + a * b`, or with `value`, `x + value * a * b`.

        The result is written to this tensor, which is returned.
        """
    def addcdiv_(self, a: Any, b: Any, value: Any = None) -> Tensor:
        """`x + a / b`, or with `value`, `x + value * a / b`.

        The result is written to this tensor, which is returned.
        """
    def exponential_(self, lambd: builtins.float = 1.0, *, generator: Generator | None = None) -> Tensor:
        """Draws from the exponential distribution of rate `lambd`.

        The result is written to this tensor, which is returned.
        """
    def cauchy_(
        self, median: builtins.float = 0.0, sigma: builtins.float = 1.0, *, generator: Generator | None = None
    ) -> Tensor:
        """Draws from the Cauchy distribution, half of which are within `sigma` of the median.

        The result is written to this tensor, which is returned.
        """
    def log_normal_(
        self, mean: builtins.float = 1.0, std: builtins.float = 2.0, *, generator: Generator | None = None
    ) -> Tensor:
        """Draws whose logarithms are normal, with this mean and standard deviation.

        The result is written to this tensor, which is returned.
        """
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Tensor:
        """Numbers of trials up to and including the first success, which has the probability `p`.

        The result is written to this tensor, which is returned.
        """
    def random_(
        self,
        low: builtins.int | None = None,
        /,
        to: builtins.int | None = None,
        *,
        generator: Generator | None = None,
    ) -> Tensor:
        """Whole numbers from `low` up to, but not including, `to`. One bound alone is the upper one.

        The result is written to this tensor, which is returned.
        """
    def tril_(self, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
        """The last two axes, with zeros above diagonal `k`.

        The result is written to this tensor, which is returned.
        """
    def triu_(self, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
        """The last two axes, with zeros below diagonal `k`.

        The result is written to this tensor, which is returned.
        """
    def masked_fill_(self, mask: TensorLike, value: TensorLike) -> Tensor:
        """`x`, with `value` where the mask holds.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_add_(
        self, axis: builtins.int, index: TensorLike, source: TensorLike, *, alpha: TensorLike | None = None
    ) -> Tensor:
        """`x`, with each slice of `source` along an axis added to the slice that the vector `index` names.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_add_(
        self, *, dim: builtins.int, index: TensorLike, source: TensorLike, alpha: TensorLike | None = None
    ) -> Tensor: ...
    @overload
    def index_add_(
        self, *, dims: builtins.int, index: TensorLike, source: TensorLike, alpha: TensorLike | None = None
    ) -> Tensor: ...
    @overload
    def scatter_(
        self,
        axis: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        *,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor:
        """`x`, with `src` written along an axis at `index`. Of several writes to one place, the last wins.

        The result is written to this tensor, which is returned.
        """
    @overload
    def scatter_(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor: ...
    @overload
    def scatter_(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        src: TensorLike | None = None,
        value: TensorLike | None = None,
        reduce: str | None = None,
    ) -> Tensor: ...
    @overload
    def index_fill_(self, axis: builtins.int, index: TensorLike, value: TensorLike) -> Tensor:
        """`x`, with `value` throughout the slices along an axis that the vector `index` names.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_fill_(self, *, dim: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
    @overload
    def index_fill_(self, *, dims: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
    @overload
    def index_copy_(self, axis: builtins.int, index: TensorLike, source: TensorLike) -> Tensor:
        """`x`, with each slice of `source` along an axis in place of the slice that the vector `index` names.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_copy_(self, *, dim: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
    @overload
    def index_copy_(self, *, dims: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
    def index_put_(
        self, indices: Sequence[TensorLike], values: TensorLike, accumulate: builtins.bool = False
    ) -> Tensor:
        """`x` after `x[tuple(indices)] = values`. With `accumulate`, all values that go to a place are added.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_reduce_(
        self,
        axis: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """`index_add`, with the slices combined by prod, mean, amax or amin. See `scatter_reduce`.

        The result is written to this tensor, which is returned.
        """
    @overload
    def index_reduce_(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    @overload
    def index_reduce_(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        source: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    def masked_scatter_(self, mask: TensorLike, source: TensorLike) -> Tensor:
        """`x`, with the first elements of `source`, in order, in the places where the mask holds.

        The result is written to this tensor, which is returned.
        """
    def put_(self, index: TensorLike, source: TensorLike, accumulate: builtins.bool = False) -> Tensor:
        """Put the elements of `source` at the positions `index` of the flattened tensor, or add them there.

        The result is written to this tensor, which is returned.
        """
    def fill_diagonal_(self, fill_value: TensorLike, wrap: builtins.bool = False) -> Tensor:
        """Put a value in each place whose indices are all equal. With `wrap`, a tall matrix starts over.

        The result is written to this tensor, which is returned.
        """
    def addmm_(
        self, mat1: TensorLike, mat2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`beta * x + alpha * (mat1 @ mat2)`, for two matrices. With `beta=0`, the values of `x` are not read.

        The result is written to this tensor, which is returned.
        """
    def addmv_(
        self, mat: TensorLike, vec: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` for a matrix and a vector.

        The result is written to this tensor, which is returned.
        """
    def addr_(
        self, vec1: TensorLike, vec2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` with the outer product of two vectors.

        The result is written to this tensor, which is returned.
        """
    def addbmm_(
        self, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` with the sum of the products of two batches of matrices.

        The result is written to this tensor, which is returned.
        """
    def baddbmm_(
        self, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        """`addmm` for each pair from two batches of matrices.

        The result is written to this tensor, which is returned.
        """
    @overload
    def renorm_(self, p: builtins.float, axis: builtins.int, maxnorm: builtins.float) -> Tensor:
        """Scale down each slice along an axis whose p-norm exceeds `maxnorm`, so that it has that norm.

        The result is written to this tensor, which is returned.
        """
    @overload
    def renorm_(self, p: builtins.float, *, dim: builtins.int, maxnorm: builtins.float) -> Tensor: ...
    @overload
    def renorm_(self, p: builtins.float, *, dims: builtins.int, maxnorm: builtins.float) -> Tensor: ...
    def frac_(self) -> Tensor:
        """What `trunc` takes off each element: its fractional part, with its sign.

        The result is written to this tensor, which is returned.
        """
    @overload
    def scatter_add_(self, axis: builtins.int, index: TensorLike, src: TensorLike) -> Tensor:
        """`x`, with `src` added along an axis at `index`. Values that go to one place add up.

        The result is written to this tensor, which is returned.
        """
    @overload
    def scatter_add_(self, *, dim: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
    @overload
    def scatter_add_(self, *, dims: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
    @overload
    def scatter_reduce_(
        self,
        axis: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """Combine all that goes to each place by sum, prod, mean, amax or amin. Other places keep their value.

        The result is written to this tensor, which is returned.
        """
    @overload
    def scatter_reduce_(
        self,
        *,
        dim: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    @overload
    def scatter_reduce_(
        self,
        *,
        dims: builtins.int,
        index: TensorLike,
        src: TensorLike,
        reduce: str,
        include_self: builtins.bool = True,
    ) -> Tensor: ...
    def cumsum_(
        self,
        axis: builtins.int | None = None,
        dtype: DTypeLike | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """The running sums along an axis.

        The result is written to this tensor, which is returned.
        """
    def cumprod_(
        self,
        axis: builtins.int | None = None,
        dtype: DTypeLike | None = None,
        *,
        dim: builtins.int | None = None,
        dims: builtins.int | None = None,
    ) -> Tensor:
        """The running products along an axis, or along the flattened tensor if none is given.

        The result is written to this tensor, which is returned.
        """
    def erf_(self, /) -> Tensor:
        """The error function of each element.

        The result is written to this tensor, which is returned.
        """
    def expm1_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`exp(x) - 1`, which stays accurate near 0.

        The result is written to this tensor, which is returned.
        """
    def log2_(self) -> Tensor:
        """The base-2 logarithm of each element. That of a sigmoid or softmax uses its logits.

        The result is written to this tensor, which is returned.
        """
    def log10_(self) -> Tensor:
        """The base-10 logarithm of each element. That of a sigmoid or softmax uses its logits.

        The result is written to this tensor, which is returned.
        """
    def trunc_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """Round each element towards 0. The gradient is 0.

        The result is written to this tensor, which is returned.
        """
    def remainder_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x % y` for each element. The result has the sign of `y`.

        The result is written to this tensor, which is returned.
        """
    def fmod_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """The remainder of `x / y` that has the sign of `x`.

        The result is written to this tensor, which is returned.
        """
    def floor_divide_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x // y` for each element.

        The result is written to this tensor, which is returned.
        """
    def eq_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x == y` for each element.

        The result is written to this tensor, which is returned.
        """
    def ne_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x != y` for each element.

        The result is written to this tensor, which is returned.
        """
    def lt_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x < y` for each element.

        The result is written to this tensor, which is returned.
        """
    def le_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x <= y` for each element.

        The result is written to this tensor, which is returned.
        """
    def gt_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x > y` for each element.

        The result is written to this tensor, which is returned.
        """
    def ge_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """`x >= y` for each element.

        The result is written to this tensor, which is returned.
        """
    def logical_and_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where neither element is zero.

        The result is written to this tensor, which is returned.
        """
    def logical_or_(self, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where at least one element is not zero.

        The result is written to this tensor, which is returned.
        """
    def logical_not_(self, /, *, dtype: DTypeLike | None = None) -> Tensor:
        """True where the element is zero.

        The result is written to this tensor, which is returned.
        """
    @overload
    def unsqueeze_(self, axis: Any) -> Tensor:
        """A view with a new axis of size 1. PyTorch calls this `unsqueeze`.

        The result is written to this tensor, which is returned.
        """
    @overload
    def unsqueeze_(self, *, dim: Any) -> Tensor: ...
    @overload
    def unsqueeze_(self, *, dims: Any) -> Tensor: ...
    @overload
    def squeeze_(self, axis: Any = None, *, dims: Any = None) -> Tensor:
        """A view without axes of size 1.

        The result is written to this tensor, which is returned.
        """
    @overload
    def squeeze_(self, dim: builtins.int | Sequence[builtins.int], *more: builtins.int) -> Tensor: ...
    @overload
    def transpose_(self, axis1: builtins.int, axis2: builtins.int) -> Tensor:
        """A view with two axes exchanged. PyTorch calls this `transpose`.

        The result is written to this tensor, which is returned.
        """
    @overload
    def transpose_(self, *, dim1: builtins.int, dim2: builtins.int) -> Tensor: ...
    def t_(self) -> Tensor:
        """The transpose of a matrix, as a view. A vector or a number stays as it is.

        The result is written to this tensor, which is returned.
        """
    def copy(self) -> Tensor:
        """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""
    clone = copy
    def detach(self, *, deliberate: builtins.bool = False, surrogate: builtins.bool = False) -> Tensor:
        """A snapshot of the value, through which no gradient flows. Writing to it in place also changes `x`.

        `deliberate`, or `surrogate` as for a rule, has the gradient checker report the cut and not fail it.
        """
    def detach_(self) -> Tensor:
        """Drop this tensor's history, so that no gradient flows through its later uses, and return it."""
    def astype(self, dtype: DTypeLike) -> Tensor:
        """A copy in another dtype. Gradients pass through a cast between floats, real or complex."""
    def to(
        self,
        *targets: Any,
        dtype: Any = None,
        device: Any = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        memory_format: Any = None,
    ) -> Tensor:
        """The tensor in another dtype, or itself if it has that dtype.

        Each target is a dtype, a tensor whose dtype is wanted, or the device "cpu". With `copy`, the result is
        always a new tensor. `non_blocking` and `memory_format` have no effect.
        """
    type = to
    type_as = to
    cpu = to
    def half(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as float16, or itself if it has that dtype."""
    def float(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as float32, or itself if it has that dtype."""
    def double(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as float64, or itself if it has that dtype."""
    def cfloat(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as complex64, or itself if it has that dtype."""
    def cdouble(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as complex128, or itself if it has that dtype."""
    def bool(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as bool, or itself if it has that dtype."""
    def int(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as int32, or itself if it has that dtype."""
    def long(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as int64, or itself if it has that dtype."""
    def short(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as int16, or itself if it has that dtype."""
    def char(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as int8, or itself if it has that dtype."""
    def byte(self, *, memory_format: Any = None) -> Tensor:
        """The tensor as uint8, or itself if it has that dtype."""
    def new(self, *data: Any) -> Tensor:
        """A tensor of this one's dtype: of the given values, or of zeros with the given sizes or shape."""
    def nelement(self) -> builtins.int:
        """The number of elements."""
    def is_contiguous(self) -> builtins.bool:
        """Whether the elements lie in row-major order with no gaps. A computed result's always do."""
