"""`Tensor`'s operators and methods: a table of names for the functions that `ops/` registers."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .dispatch import OPS, dispatch_function, dispatch_ufunc
from .graph import Shape

if TYPE_CHECKING:
    from .tensor import Tensor, TensorLike


def check_device(device: Any) -> None:
    if device is not None and str(device) != "cpu":
        raise ValueError(f"tinygrad_hw runs on the CPU only, not on {device!r}; use 'cpu' or leave it out")


def _untyped(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return OPS[name](self, *args, **kwargs)

    method.__name__ = name.removeprefix("Tensor.")
    method.__doc__ = f"See `tinygrad_hw.{method.__name__}`."
    return method


def _method(name: str) -> Callable[..., Tensor]:
    return _untyped(name)


def _operator(name: str, reflected: bool = False) -> Callable[[Any, TensorLike], Tensor]:
    def operator(self: Tensor, other: TensorLike) -> Any:
        if other is None or type(other) is str:
            return NotImplemented
        return OPS[name](other, self) if reflected else OPS[name](self, other)

    return operator


def _in_place(name: str) -> Callable[..., Tensor]:
    return lambda self, *args, **kwargs: OPS["write"](self, OPS[name](self, *args, **kwargs))


def _augmented(name: str) -> Callable[[Any, TensorLike], Tensor]:
    return lambda self, other: OPS["augment"](self, OPS[name](self, other))


def _as(dtype: Any) -> Callable[[Any], Tensor]:
    return lambda self: OPS["asarray"](self, dtype)


def _shaped_as(name: str) -> Callable[[Any, Tensor], Tensor]:
    return lambda self, other: OPS[name](self, other.shape)


def _new(name: str) -> Callable[..., Tensor]:
    return lambda self, *args, **options: OPS[name](*args, **{"dtype": self.dtype, **options})


def _redrawn(name: str, *defaults: tuple[str, float]) -> Callable[..., Tensor]:
    """Overwrite a tensor with a random draw, whose parameters PyTorch names in its own way."""

    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        rest = [kwargs.pop(key, default) for key, default in defaults[len(args) :]]
        return self.copy_(OPS[name](*args, *rest, size=self.shape, dtype=self.dtype, **kwargs))

    return method


class Methods:
    """The base of `Tensor`. Each name is spelled out, so that editors and type checkers see it."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> np.dtype[Any]: ...

    # Python's operators and NumPy's protocols.

    __array_ufunc__, __array_function__ = dispatch_ufunc, dispatch_function
    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", reflected=True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _method("negative"), _method("absolute"), _method("invert")
    __pos__ = copy = clone = _method("copy")
    __getitem__, __setitem__ = _method("getitem"), _method("setitem")

    # Elementwise.

    add, sub, mul, div, pow = map(_method, ("Tensor.add", "Tensor.sub", "multiply", "divide", "power"))
    neg, abs, sign, reciprocal = map(_method, ("negative", "absolute", "sign", "Tensor.reciprocal"))
    sqrt, rsqrt, square, hypot = map(_method, ("sqrt", "rsqrt", "square", "hypot"))
    exp, exp2, expm1, logaddexp = map(_method, ("exp", "exp2", "expm1", "logaddexp"))
    log, log1p, log2, log10 = map(_method, ("log", "log1p", "log2", "log10"))
    sin, cos, tan, sinh, cosh, tanh, sinc = map(
        _method, ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sinc")
    )
    asin, acos, atan, atan2 = map(_method, ("arcsin", "arccos", "arctan", "arctan2"))
    asinh, acosh, atanh = map(_method, ("arcsinh", "arccosh", "arctanh"))
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
    arcsinh, arccosh, arctanh = asinh, acosh, atanh
    deg2rad, rad2deg, copysign = map(_method, ("deg2rad", "rad2deg", "copysign"))
    erf, erfc, erfinv, lgamma, digamma = map(_method, ("erf", "erfc", "erfinv", "lgamma", "digamma"))
    floor, ceil, round, trunc = map(_method, ("floor", "ceil", "round", "trunc"))
    remainder, fmod, floor_divide = map(_method, ("remainder", "fmod", "floor_divide"))
    relu, sigmoid, logit, xlogy = map(_method, ("relu", "sigmoid", "logit", "xlogy"))
    maximum, minimum, lerp, nan_to_num = map(_method, ("maximum", "minimum", "lerp", "nan_to_num"))
    clip = clamp = _method("clip")
    clamp_min, clamp_max = maximum, minimum
    where, masked_fill = _method("Tensor.where"), _method("masked_fill")
    addcmul, addcdiv = _method("Tensor.addcmul"), _method("Tensor.addcdiv")
    eq, ne, lt, le = map(_method, ("equal", "not_equal", "less", "less_equal"))
    gt, ge, isclose = map(_method, ("greater", "greater_equal", "isclose"))
    equal, allclose = _untyped("array_equal"), _untyped("allclose")
    isnan, isinf, isfinite = map(_method, ("isnan", "isinf", "isfinite"))
    logical_and, logical_or = _method("logical_and"), _method("logical_or")
    logical_not, logical_xor = _method("logical_not"), _method("logical_xor")

    # Along axes. Those registered under "Tensor." mean different things in NumPy and in PyTorch.

    sum, mean, prod, norm, logsumexp = map(_method, ("sum", "mean", "prod", "norm", "logsumexp"))
    max, min, var, std = map(_method, ("Tensor.max", "Tensor.min", "Tensor.var", "Tensor.std"))
    amax, amin, argmax, argmin, any, all = map(_method, ("amax", "amin", "argmax", "argmin", "any", "all"))
    nansum, nanmean, count_nonzero = map(_method, ("nansum", "nanmean", "count_nonzero"))
    cumsum, cumprod, logcumsumexp, diff = map(_method, ("cumsum", "cumprod", "logcumsumexp", "diff"))
    softmax, log_softmax, argsort = map(_method, ("softmax", "log_softmax", "argsort"))
    sort, topk, nonzero = map(_untyped, ("Tensor.sort", "topk", "Tensor.nonzero"))
    searchsorted, argwhere, cov, corrcoef = map(_method, ("searchsorted", "argwhere", "cov", "corrcoef"))
    multinomial, bernoulli = _method("multinomial"), _method("bernoulli")

    # Matrices.

    matmul = mm = bmm = mv = _method("matmul")
    dot, inner, outer, cross, kron = map(_method, ("dot", "inner", "outer", "Tensor.cross", "kron"))
    diag, diag_embed, diagonal, trace = map(_method, ("Tensor.diag", "diag_embed", "diagonal", "trace"))
    tril, triu, t = map(_method, ("tril", "triu", "t"))
    det, inverse, matrix_power = map(_method, ("linalg.det", "linalg.inv", "linalg.matrix_power"))
    slogdet = _untyped("linalg.slogdet")

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)

    # Shapes and indices.

    reshape, view, contiguous = map(_method, ("reshape", "view", "contiguous"))
    reshape_as, view_as = _shaped_as("reshape"), _shaped_as("view")
    expand, broadcast_to, expand_as = _method("expand"), _method("broadcast_to"), _shaped_as("broadcast_to")
    transpose, permute, swapaxes = _method("transpose"), _method("permute_dims"), _method("swapaxes")
    moveaxis = movedim = _method("moveaxis")
    ravel, flatten, unflatten = map(_method, ("ravel", "flatten", "unflatten"))
    squeeze, unsqueeze, narrow, unfold = map(_method, ("squeeze", "expand_dims", "narrow", "unfold"))
    split, split_with_sizes = _untyped("Tensor.split"), _untyped("split_with_sizes")
    chunk, tensor_split, unbind = map(_untyped, ("chunk", "array_split", "unstack"))
    flip, roll, tile = map(_method, ("Tensor.flip", "roll", "tile"))
    repeat, repeat_interleave = _method("Tensor.repeat"), _method("repeat")
    take, take_along_dim, gather = map(_method, ("take", "take_along_dim", "gather"))
    index_select, masked_select, index_add = map(_method, ("index_select", "masked_select", "index_add"))
    scatter, scatter_add, scatter_reduce = map(_method, ("scatter", "scatter_add", "scatter_reduce"))

    # Writing. Each binds the handle to a new value.

    copy_ = fill_ = _method("write")
    __iadd__, __isub__, __imul__, __itruediv__ = map(_augmented, ("add", "subtract", "multiply", "divide"))
    __ifloordiv__, __imod__, __ipow__ = map(_augmented, ("floor_divide", "remainder", "power"))
    __imatmul__ = _augmented("matmul")
    __iand__, __ior__, __ixor__ = map(_augmented, ("bitwise_and", "bitwise_or", "bitwise_xor"))
    add_, sub_, mul_, div_, pow_ = map(_in_place, ("Tensor.add", "Tensor.sub", "multiply", "divide", "power"))
    zero_, neg_, abs_, sign_, round_ = map(_in_place, ("zeros_like", "negative", "absolute", "sign", "round"))
    sqrt_, exp_, log_ = map(_in_place, ("sqrt", "exp", "log"))
    relu_, sigmoid_, tanh_ = map(_in_place, ("relu", "sigmoid", "tanh"))
    clamp_, clip_, clamp_min_, clamp_max_ = map(_in_place, ("clip", "clip", "maximum", "minimum"))
    lerp_, addcmul_, addcdiv_ = map(_in_place, ("lerp", "Tensor.addcmul", "Tensor.addcdiv"))
    tril_, triu_, masked_fill_, index_add_ = map(_in_place, ("tril", "triu", "masked_fill", "index_add"))
    scatter_, scatter_add_, scatter_reduce_ = map(_in_place, ("scatter", "scatter_add", "scatter_reduce"))
    uniform_ = _redrawn("uniform", ("from", 0), ("to", 1))
    normal_ = _redrawn("normal", ("mean", 0), ("std", 1))
    bernoulli_ = _redrawn("bernoulli", ("p", 0.5))

    # Dtypes, sizes and devices, as PyTorch asks for them.

    detach, astype = _method("detach"), _method("astype")
    to = type = type_as = cpu = _method("to")
    half, float, double = map(_as, (np.float16, np.float32, np.float64))
    bool, int, long = map(_as, (np.bool_, np.int32, np.int64))
    new_zeros, new_ones, new_full, new_tensor = map(_new, ("zeros", "ones", "full", "tensor"))
    new_empty = new_zeros
    device = "cpu"

    def cuda(self, *args: Any, **kwargs: Any) -> None:
        check_device("cuda")

    def dim(self) -> builtins.int:
        return len(self.shape)

    def numel(self) -> builtins.int:
        return math.prod(self.shape)

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.kind == "f"
