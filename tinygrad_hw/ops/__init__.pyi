# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100

"""The array functions, by NumPy's names: primitives by family, and the functions composed from them."""

import builtins
from collections.abc import Sequence
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_hw.core.pairs import ValuesAndIndices
from tinygrad_hw.core.tensor import CreationOptions, LeafOptions, Tensor, TensorLike
from tinygrad_hw.ops.dialects.linalg_names import SVDFactors, TriangularSolution
from tinygrad_hw.ops.linalg.lu_factors import LUFactorResult, LUResult
from tinygrad_hw.ops.linalg.matrices import QRResult, SlogdetResult
from tinygrad_hw.ops.pointwise.floats import Frexp
from tinygrad_hw.ops.reducing.counting import Histogram
from tinygrad_hw.ops.reducing.reductions import Axis
from tinygrad_hw.ops.reducing.statistics import Extremes
from tinygrad_hw.ops.rng.random import Generator

from . import fft, linalg, sparse, special

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "addbmm",
    "addcdiv",
    "addcmul",
    "addmm",
    "addmv",
    "addr",
    "adjoint",
    "all",
    "allclose",
    "amax",
    "amin",
    "aminmax",
    "angle",
    "any",
    "append",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "argwhere",
    "around",
    "array_equal",
    "array_split",
    "as_strided",
    "as_tensor",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "average",
    "baddbmm",
    "bartlett_window",
    "bernoulli",
    "bincount",
    "binomial",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "blackman_window",
    "block",
    "block_diag",
    "bmm",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "bucketize",
    "cartesian_prod",
    "cat",
    "cbrt",
    "cdist",
    "cdouble",
    "ceil",
    "cfloat",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "chunk",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "clone",
    "column_stack",
    "combinations",
    "complex",
    "concat",
    "concatenate",
    "conj",
    "conjugate",
    "convolve",
    "copy",
    "copysign",
    "corrcoef",
    "correlate",
    "cos",
    "cosh",
    "count_nonzero",
    "cov",
    "cross",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_trapezoid",
    "deg2rad",
    "degrees",
    "delete",
    "det",
    "diag",
    "diag_embed",
    "diagflat",
    "diagonal",
    "diagonal_scatter",
    "diff",
    "digamma",
    "dist",
    "div",
    "divide",
    "divmod",
    "dot",
    "double",
    "dsplit",
    "dstack",
    "e",
    "ediff1d",
    "einsum",
    "empty",
    "empty_like",
    "eq",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expand_dims",
    "expm1",
    "eye",
    "fabs",
    "fft",
    "finfo",
    "fix",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "float",
    "float16",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frac",
    "frexp",
    "from_dlpack",
    "from_numpy",
    "full",
    "full_like",
    "gather",
    "gcd",
    "ge",
    "ger",
    "get_rng_state",
    "getitem",
    "gradient",
    "greater",
    "greater_equal",
    "gt",
    "half",
    "hamming_window",
    "hann_window",
    "heaviside",
    "histc",
    "histogram",
    "hsplit",
    "hstack",
    "hypot",
    "i0",
    "igamma",
    "igammac",
    "iinfo",
    "imag",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_reduce",
    "index_select",
    "inf",
    "inner",
    "insert",
    "int16",
    "int8",
    "interp",
    "inverse",
    "invert",
    "is_complex",
    "is_floating_point",
    "isclose",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "istft",
    "kaiser_window",
    "kron",
    "kthvalue",
    "lcm",
    "ldexp",
    "le",
    "left_shift",
    "lerp",
    "less",
    "less_equal",
    "lgamma",
    "linalg",
    "linspace",
    "log",
    "log10",
    "log1p",
    "log2",
    "log_softmax",
    "logaddexp",
    "logaddexp2",
    "logcumsumexp",
    "logdet",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logit",
    "logspace",
    "logsumexp",
    "long",
    "lt",
    "lu",
    "lu_solve",
    "lu_unpack",
    "manual_seed",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "matmul",
    "matrix_exp",
    "matrix_power",
    "matrix_transpose",
    "matvec",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mm",
    "mode",
    "modf",
    "moveaxis",
    "movedim",
    "msort",
    "mul",
    "multinomial",
    "multiply",
    "mv",
    "mvlgamma",
    "nan",
    "nan_to_num",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "narrow",
    "ne",
    "neg",
    "negative",
    "newaxis",
    "nextafter",
    "nonzero",
    "norm",
    "normal",
    "not_equal",
    "numel",
    "ones",
    "ones_like",
    "outer",
    "pad",
    "percentile",
    "permute",
    "permute_dims",
    "pi",
    "pinverse",
    "poisson",
    "polar",
    "polyadd",
    "polyder",
    "polygamma",
    "polyint",
    "polysub",
    "polyval",
    "positive",
    "pow",
    "power",
    "prod",
    "ptp",
    "put_along_axis",
    "qr",
    "quantile",
    "rad2deg",
    "radians",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "ravel",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "renorm",
    "repeat",
    "repeat_interleave",
    "reshape",
    "resize",
    "right_shift",
    "rint",
    "roll",
    "rot90",
    "round",
    "rsqrt",
    "rsub",
    "scalar_tensor",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "searchsorted",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "select",
    "select_scatter",
    "set_rng_state",
    "setitem",
    "sgn",
    "short",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "slice_scatter",
    "slogdet",
    "softmax",
    "softplus",
    "sort",
    "sparse",
    "special",
    "split",
    "split_with_sizes",
    "spmm",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "std_mean",
    "stft",
    "sub",
    "subtract",
    "sum",
    "svd",
    "swapaxes",
    "swapdims",
    "t",
    "take",
    "take_along_axis",
    "take_along_dim",
    "tan",
    "tanh",
    "tensor",
    "tensor_split",
    "tensordot",
    "tile",
    "topk",
    "trace",
    "transpose",
    "trapezoid",
    "trapz",
    "triangular_solve",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
    "true_divide",
    "trunc",
    "uint8",
    "unbind",
    "unflatten",
    "uniform",
    "unique",
    "unique_consecutive",
    "unravel_index",
    "unsqueeze",
    "unstack",
    "unwrap",
    "vander",
    "var",
    "var_mean",
    "vdot",
    "vecdot",
    "vecmat",
    "view_as_complex",
    "view_as_real",
    "vsplit",
    "vstack",
    "where",
    "xlogy",
    "zeros",
    "zeros_like",
]
bool = np.bool
cdouble = np.complex128
cfloat = np.complex64
double = np.float64
e: builtins.float
finfo = np.finfo
float = np.float32
float16 = np.float16
half = np.float16
iinfo = np.iinfo
inf: builtins.float
int8 = np.int8
int16 = np.int16
long = np.int64
nan: builtins.float
newaxis: None
pi: builtins.float
short = np.int16
uint8 = np.uint8

def absolute(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The absolute value of each element. The gradient at 0 is 0."""

@overload
def add(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x + y` for each element.

    As in PyTorch too. `x + other`, or with `alpha`, `x + alpha * other`.
    """

@overload
def add(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor: ...
def addbmm(
    x: TensorLike, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` with the sum of the products of two batches of matrices."""

def addmm(
    x: TensorLike, mat1: TensorLike, mat2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`beta * x + alpha * (mat1 @ mat2)`, for two matrices. With `beta=0`, the values of `x` are not read."""

def addmv(
    x: TensorLike, mat: TensorLike, vec: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` for a matrix and a vector."""

def addr(
    x: TensorLike, vec1: TensorLike, vec2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` with the outer product of two vectors."""

def adjoint(x: TensorLike) -> Tensor:
    """A view of the conjugate transpose of each matrix in a batch, or `x.mH`."""

@overload
def all(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
def allclose(
    x: TensorLike,
    y: TensorLike,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
) -> builtins.bool:
    """Whether `isclose` holds for every element, as a Python boolean."""

def aminmax(
    x: TensorLike,
    *,
    axis: Axis = None,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Extremes:
    """The smallest and the largest values along some axes."""

def angle(x: TensorLike, deg: builtins.bool = False) -> Tensor:
    """The angle of each element in the complex plane, from -pi to pi, or in degrees with `deg`."""

@overload
def any(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
def append(
    x: TensorLike,
    values: TensorLike,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """A new tensor with `values` after `x` along an axis. With no axis, both are flattened."""

def arange(
    *bounds: builtins.float,
    start: builtins.float | None = None,
    stop: builtins.float | None = None,
    end: builtins.float | None = None,
    step: builtins.float | None = None,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Evenly spaced numbers from a start up to, but not including, a stop.

    Args:
        *bounds: `stop`, or `start, stop`, or `start, stop, step`.
        start: The first number, by keyword. It is 0 by default.
        stop: The stop, by keyword.
        end: PyTorch's name for `stop`.
        step: The spacing, by keyword. It is 1 by default.
        dtype: By default int64 for whole numbers, and otherwise float32.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A vector.

    Examples:
        >>> tg.arange(1, 10, 3)
        tensor([1, 4, 7], dtype=int64)
    """

def arccos(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse cosine of each element, from 0 to pi."""

def arccosh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse of `cosh`, for elements from 1 up."""

def arcsin(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse sine of each element, from -pi/2 to pi/2."""

def arcsinh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse of `sinh`."""

def arctan(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse tangent of each element, from -pi/2 to pi/2."""

def arctan2(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The angle whose tangent is `x / y`, in the quadrant of their signs: from -pi to pi."""

def arctanh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The inverse of `tanh`, for elements between -1 and 1."""

@overload
def argmax(
    x: TensorLike,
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
    x: TensorLike,
    axis: builtins.int | None,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def argmin(
    x: TensorLike,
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
    x: TensorLike,
    axis: builtins.int | None,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def argsort(
    x: TensorLike,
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
    x: TensorLike,
    axis: builtins.int | None,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    descending: builtins.bool = False,
    kind: Any = None,
    stable: Any = None,
) -> Tensor: ...
def argwhere(x: TensorLike) -> Tensor:
    """The positions of the elements that are not zero, one to a row. PyTorch calls this `nonzero`."""

def around(x: TensorLike, decimals: builtins.int = 0) -> Tensor:
    """Round to a number of decimal places, which may be negative. Halves go to the even neighbour."""

def array_equal(x: TensorLike, y: TensorLike, equal_nan: builtins.bool = False) -> builtins.bool:
    """Whether the shapes and all elements are equal, as a Python boolean."""

def array_split(
    x: TensorLike,
    indices_or_sections: Any,
    axis: builtins.int = 0,
    *,
    dim: builtins.int = 0,
    dims: builtins.int = 0,
) -> list[Tensor]:
    """Cut at the given positions, or into that many parts whose lengths differ by at most 1."""

def as_strided(
    x: TensorLike,
    size: Sequence[builtins.int],
    stride: Sequence[builtins.int],
    storage_offset: builtins.int | None = None,
) -> Tensor:
    """A view, for reading, that moves `stride[i]` elements through a contiguous tensor along its axis `i`."""

def asarray(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor as it is, or anything else as a new one. A list of tensors is stacked, and keeps its graph."""

def astype(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype. Gradients pass through a cast between floats, real or complex."""

def atleast_1d(x: TensorLike) -> Tensor:
    """A view in which a single number has one axis. Other shapes stay as they are."""

def atleast_2d(x: TensorLike) -> Tensor:
    """A view with leading axes of size 1 added until there are at least two."""

def atleast_3d(x: TensorLike) -> Tensor:
    """`atleast_2d`, and then with a last axis of size 1 added to a matrix."""

def average(
    x: TensorLike,
    axis: Axis = None,
    weights: TensorLike | None = None,
    *,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """A weighted mean. The weights have the shape of `x`, or of the axes that are averaged."""

def baddbmm(
    x: TensorLike, batch1: TensorLike, batch2: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
) -> Tensor:
    """`addmm` for each pair from two batches of matrices."""

def bartlett_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A triangle. See `hann_window`."""

def bernoulli(
    p: Any, size: Any = None, dtype: DTypeLike | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 with probability `p`, and otherwise 0."""

def bincount(x: TensorLike, weights: TensorLike | None = None, minlength: builtins.int = 0) -> Tensor:
    """How often each whole number from 0 up occurs in a vector, or the sum of its weights.

    The result's length depends on the largest number. Under `jit` and `vmap` it is `minlength`, which must
    then be given, and a number that does not fit raises.

    Examples:
        >>> tg.bincount(tg.tensor([1, 1, 3]), minlength=5).tolist()
        [0, 2, 0, 1, 0]
    """

def binomial(count: TensorLike, prob: TensorLike, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials that each have the probability `prob`, as a float."""

def bitwise_and(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x & y` for each element."""

def bitwise_left_shift(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x << y` for each element."""

def bitwise_or(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x | y` for each element."""

def bitwise_right_shift(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x >> y` for each element."""

def bitwise_xor(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x ^ y` for each element."""

def blackman_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A sum of three cosines, with low side lobes. See `hann_window`."""

def block(arrays: Any) -> Tensor:
    """Join nested lists of tensors: the innermost along the last axis, the next along the one before."""

def block_diag(*tensors: TensorLike) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere. A vector counts as one row."""

def broadcast_arrays(*tensors: TensorLike) -> tuple[Tensor, ...]:
    """A view of each tensor, in the shape that they all broadcast to."""

@overload
def broadcast_to(x: TensorLike, shape: Any) -> Tensor:
    """A view that repeats `x` along new axes, and along those of size 1."""

@overload
def broadcast_to(x: TensorLike, *, size: Any) -> Tensor: ...
def bucketize(
    x: TensorLike, boundaries: TensorLike, *, out_int32: builtins.bool = False, right: builtins.bool = False
) -> Tensor:
    """For each element, how many of the ascending boundaries are below it, or with `right` not above it."""

def cartesian_prod(*tensors: TensorLike) -> Tensor:
    """A row for each way to choose one element from each vector. A single vector gives itself."""

def cbrt(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The cube root of each element."""

def cdist(x: TensorLike, y: TensorLike, p: builtins.float = 2, compute_mode: str | None = None) -> Tensor:
    """The distances from each row of `x` to each row of `y`, from differences in any `compute_mode`."""

def ceil(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Round each element up. The gradient is 0."""

def chunk(
    x: TensorLike,
    chunks: builtins.int,
    axis: builtins.int = 0,
    *,
    dim: builtins.int = 0,
    dims: builtins.int = 0,
) -> tuple[Tensor, ...]:
    """As in PyTorch: at most `chunks` parts, all of one size but for a short last one."""

def clip(
    x: TensorLike,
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

def column_stack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their second axis. A vector counts as one column."""

def combinations(x: TensorLike, r: builtins.int = 2, with_replacement: builtins.bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools.combinations`."""

def complex(real: TensorLike, imag: TensorLike) -> Tensor:
    """The complex numbers with these real and imaginary parts, which broadcast.

    Examples:
        >>> tg.complex(tg.ones(2), tg.arange(2.0))
        tensor([1.+0.j, 1.+1.j], dtype=complex64)
    """

def concatenate(
    tensors: Sequence[TensorLike],
    axis: builtins.int | None = 0,
    *,
    dim: builtins.int | None = 0,
    dims: builtins.int | None = 0,
) -> Tensor:
    """Join tensors along an axis that they have.

    Args:
        tensors: Their shapes may differ only on `axis`.
        axis: The axis to join along, or None to flatten them first. Also spelled `dim`.

    Returns:
        A tensor whose size on `axis` is the sum of theirs.

    Examples:
        >>> tg.concatenate([tg.zeros(2, 3), tg.ones(2, 1)], axis=1).shape
        (2, 4)
    """

def conj(x: TensorLike) -> Tensor:
    """The complex conjugate of each element, as a new tensor."""

def conjugate(x: TensorLike) -> Tensor:
    """`conj`, by the name of NumPy's ufunc. Like that, it turns booleans into int8."""

def convolve(a: TensorLike, v: TensorLike, mode: str = "full") -> Tensor:
    """The convolution of two vectors. For batches and channels, see `nn.functional.conv1d`.

    Args:
        a: A vector.
        v: Another.
        mode: "full" for each shift at which they overlap, "valid" for those at which they overlap wholly,
            or "same" for the middle ones, as many as the longer vector has elements.

    Returns:
        A vector.

    Examples:
        >>> tg.convolve(tg.tensor([1, 2, 3]), [1, 10]).tolist()
        [1, 12, 23, 30]
    """

def copy(x: TensorLike) -> Tensor:
    """A tensor of its own, with the same value and history. Data moves only to free a slice's base."""

def copysign(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The size of `x` with the sign of `y`."""

def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: builtins.bool = True) -> Tensor:
    """Pearson's correlations between the rows of `x` and `y`, or with `rowvar=False` their columns."""

def correlate(a: TensorLike, v: TensorLike, mode: str = "valid") -> Tensor:
    """The sums of `a[n + k] * conj(v[n])` for each shift `k`. The modes are those of `convolve`."""

def cos(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The cosine of each angle, given in radians."""

def cosh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The hyperbolic cosine of each element."""

def count_nonzero(
    x: TensorLike,
    axis: Axis = None,
    *,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """How many elements are not zero, along some axes or in all."""

def cov(
    x: TensorLike,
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

def cross(
    a: TensorLike, b: TensorLike, *, axis: builtins.int = -1, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """The cross products of vectors of length 3 along an axis, with the other axes broadcast."""

def cummax(
    x: TensorLike, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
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
    x: TensorLike, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
) -> ValuesAndIndices:
    """The smallest value so far along an axis, and its position. Ties and NaN are as in `cummax`."""

def cumprod(
    x: TensorLike,
    axis: builtins.int | None = None,
    dtype: DTypeLike | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """The running products along an axis, or along the flattened tensor if none is given."""

def cumsum(
    x: TensorLike,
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

def cumulative_trapezoid(
    y: TensorLike,
    x: TensorLike | None = None,
    dx: TensorLike = 1.0,
    axis: builtins.int = -1,
    *,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
) -> Tensor:
    """`trapezoid` up to each sample but the first."""

def deg2rad(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Degrees as radians."""

def degrees(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Radians as degrees."""

def delete(
    x: TensorLike,
    obj: Any,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """Without the slices along an axis that an index, a slice or a mask names."""

def diag(x: TensorLike, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
    """A vector as a diagonal matrix, or a matrix's diagonal."""

def diag_embed(x: TensorLike, offset: builtins.int = 0) -> Tensor:
    """Square matrices with the last axis of `x` on a diagonal, and zeros elsewhere."""

def diagflat(
    x: TensorLike, k: builtins.int = 0, *, offset: builtins.int = 0, diagonal: builtins.int = 0
) -> Tensor:
    """A square matrix with all the elements of `x` on diagonal `k`, which PyTorch calls `offset`."""

def diagonal(
    x: TensorLike,
    offset: builtins.int = 0,
    axis1: builtins.int = 0,
    axis2: builtins.int = 1,
    *,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
) -> Tensor:
    """A view in which the two axes give way to a last one that runs along the diagonal."""

def diagonal_scatter(
    x: TensorLike,
    src: TensorLike,
    offset: builtins.int = 0,
    axis1: builtins.int = 0,
    axis2: builtins.int = 1,
    *,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
) -> Tensor:
    """`x`, with `src` in place of a `diagonal`."""

def diff(
    x: TensorLike,
    n: builtins.int = 1,
    axis: builtins.int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
    *,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
) -> Tensor:
    """The differences between neighbours, taken `n` times, after values are put before and after `x`."""

def digamma(x: TensorLike) -> Tensor:
    """The derivative of `lgamma`."""

def dist(x: TensorLike, other: TensorLike, p: builtins.float = 2) -> Tensor:
    """The p-norm of `x - other`, over all the elements."""

def divide(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x / y` for each element."""

def divmod(x: TensorLike, y: TensorLike) -> tuple[Tensor, Tensor]:
    """`(x // y, x % y)`."""

def dot(a: TensorLike, b: TensorLike) -> Tensor:
    """As in NumPy: sum over the last axis of `a` and the second last, or only, axis of `b`."""

def dsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the third axis."""

def dstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their third axis, which `atleast_3d` gives them."""

def ediff1d(x: TensorLike, to_end: TensorLike | None = None, to_begin: TensorLike | None = None) -> Tensor:
    """The differences between neighbours in the flattened tensor, with values put after and before them."""

def einsum(*arguments: Any, optimize: Any = None) -> Tensor:
    """Sums of products, written in Einstein's notation as in NumPy.

    Args:
        *arguments: The subscripts, then one tensor for each of their terms.
        optimize: Has no effect, since the order of products is always optimised.

    Returns:
        A tensor with the axes named after "->". It is a view if one operand is only rearranged.

    Examples:
        >>> tg.einsum("bij,bjk->bik", tg.ones(5, 2, 3), tg.ones(5, 3, 4)).shape
        (5, 2, 4)
    """

def equal(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x == y` for each element."""

def erf(x: TensorLike, /) -> Tensor:
    """The error function of each element."""

def erfc(x: TensorLike, /) -> Tensor:
    """`1 - erf(x)`, which stays accurate for large `x`."""

def erfinv(x: TensorLike, /) -> Tensor:
    """The inverse of `erf`, for elements between -1 and 1."""

def exp(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`e ** x` for each element.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.exp(tg.tensor([0.0, 1.0])).round(3)
        tensor([1.   , 2.718], dtype=float64)
    """

def exp2(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`2 ** x` for each element."""

@overload
def expand_dims(x: TensorLike, axis: Any) -> Tensor:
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
def expand_dims(x: TensorLike, *, dim: Any) -> Tensor: ...
@overload
def expand_dims(x: TensorLike, *, dims: Any) -> Tensor: ...
def expm1(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`exp(x) - 1`, which stays accurate near 0."""

def eye(
    rows: builtins.int,
    columns: builtins.int | None = None,
    dtype: DTypeLike | None = np.float32,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere. It is square unless `columns` is given."""

def fabs(x: TensorLike) -> Tensor:
    """The absolute value of each element, as a float."""

def fix(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Round each element towards 0. The gradient is 0."""

def flatten(
    x: TensorLike, start_dim: builtins.int | None = None, end_dim: builtins.int | None = None
) -> Tensor:
    """With no axes given, a flat copy, as in NumPy. Otherwise PyTorch's reshape that merges those axes."""

def flip(
    x: TensorLike, axis: Axis = None, *more: builtins.int, dim: Axis = None, dims: Axis = None
) -> Tensor:
    """A view with the elements in reverse order along some axes, or along all."""

def fliplr(x: TensorLike) -> Tensor:
    """A view with the columns in reverse order."""

def flipud(x: TensorLike) -> Tensor:
    """A view with the rows in reverse order."""

def float_power(x: TensorLike, y: TensorLike) -> Tensor:
    """`x ** y`, computed in double precision."""

def floor(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Round each element down. The gradient is 0."""

def floor_divide(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x // y` for each element."""

def fmax(x: TensorLike, y: TensorLike) -> Tensor:
    """`maximum`, but where one element is NaN it gives the other."""

def fmin(x: TensorLike, y: TensorLike) -> Tensor:
    """`minimum`, but where one element is NaN it gives the other."""

def fmod(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The remainder of `x / y` that has the sign of `x`."""

def frac(x: TensorLike) -> Tensor:
    """What `trunc` takes off each element: its fractional part, with its sign."""

def frexp(x: TensorLike) -> Frexp:
    """Each element as `mantissa * 2 ** exponent`, with a mantissa whose size is from 0.5 up to 1."""

def from_dlpack(source: Any) -> Tensor:
    """A copy of another library's array."""

@overload
def full(shape: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """A tensor with `fill_value` in every place. By default it is float32, or complex64 if need be."""

@overload
def full(
    *, size: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]
) -> Tensor: ...
def full_like(x: Any, fill_value: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """A tensor with `fill_value` in every place, in the shape and by default the dtype of `x`."""

@overload
def gather(x: TensorLike, axis: builtins.int, index: TensorLike) -> Tensor:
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
def gather(x: TensorLike, *, dim: builtins.int, index: TensorLike) -> Tensor: ...
@overload
def gather(x: TensorLike, *, dims: builtins.int, index: TensorLike) -> Tensor: ...
def gcd(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The greatest common divisor of each pair of elements."""

def get_rng_state() -> Tensor:
    """The state of the default generator, for `set_rng_state`.

    Examples:
        >>> saved = tg.get_rng_state()
        >>> first = tg.rand(3).tolist()
        >>> tg.set_rng_state(saved)
        >>> tg.rand(3).tolist() == first
        True
    """

def getitem(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, by NumPy's rules: slices give a view, and index arrays and masks give a copy."""

@overload
def gradient(f: TensorLike, *spacings: TensorLike, axis: Axis = None, edge_order: builtins.int = 1) -> Any:
    """Estimate the derivatives of sampled values by finite differences. For autodiff, see `gradients`.

    As in PyTorch too. With `spacing` or `dim`, the result is always a tuple.

    Args:
        f: The samples.
        *spacings: The distance between samples; or for each axis, a distance or the coordinates.
        axis: The axes to differentiate along, by default all.
        edge_order: The order of accuracy at the two ends, 1 or 2.

    Returns:
        A tuple with a tensor for each axis, or for one axis that tensor.
    """

@overload
def gradient(
    f: TensorLike, *, spacing: Any = None, dim: Axis = None, edge_order: builtins.int = 1
) -> tuple[Tensor, ...]: ...
def greater(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x > y` for each element."""

def greater_equal(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x >= y` for each element."""

def hamming_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    alpha: builtins.float = 0.54,
    beta: builtins.float = 0.46,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """`alpha - beta * cos(angle)` over one turn. See `hann_window`."""

def hann_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A raised cosine. A `periodic` window suits `stft`, and a symmetric one the design of filters."""

def heaviside(x: TensorLike, values: TensorLike) -> Tensor:
    """0 where `x` is negative, 1 where it is positive, and `values` where it is 0. NaN stays NaN."""

def histc(
    x: TensorLike,
    bins: builtins.int = 100,
    min: builtins.float = 0,
    max: builtins.float = 0,
    *,
    a_min: builtins.float = 0,
    a_max: builtins.float = 0,
) -> Tensor:
    """The counts in equal bins from `min` to `max`, or over the range of the values if those are equal."""

def histogram(
    x: TensorLike,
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

def hsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the second axis, or along the only one of a vector."""

def hstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their second axis, or vectors end to end."""

def hypot(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`sqrt(x * x + y * y)`, without overflow on the way."""

def i0(x: TensorLike) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""

def igamma(a: TensorLike, x: TensorLike) -> Tensor:
    """The regularised lower incomplete gamma function: the probability that Gamma(a, 1) is below `x`."""

def igammac(a: TensorLike, x: TensorLike) -> Tensor:
    """`1 - gammainc(a, x)`, which stays accurate for large `x`."""

def imag(x: TensorLike) -> Tensor:
    """A view of the imaginary part of each element. A real tensor gives zeros."""

@overload
def index_add(
    x: TensorLike,
    axis: builtins.int,
    index: TensorLike,
    source: TensorLike,
    *,
    alpha: TensorLike | None = None,
) -> Tensor:
    """`x`, with each slice of `source` along an axis added to the slice that the vector `index` names.

    With `alpha`, the source is first multiplied by it.
    """

@overload
def index_add(
    x: TensorLike,
    *,
    dim: builtins.int,
    index: TensorLike,
    source: TensorLike,
    alpha: TensorLike | None = None,
) -> Tensor: ...
@overload
def index_add(
    x: TensorLike,
    *,
    dims: builtins.int,
    index: TensorLike,
    source: TensorLike,
    alpha: TensorLike | None = None,
) -> Tensor: ...
@overload
def index_copy(x: TensorLike, axis: builtins.int, index: TensorLike, source: TensorLike) -> Tensor:
    """`x`, with each slice of `source` along an axis in place of the slice that the vector `index` names."""

@overload
def index_copy(x: TensorLike, *, dim: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
@overload
def index_copy(x: TensorLike, *, dims: builtins.int, index: TensorLike, source: TensorLike) -> Tensor: ...
@overload
def index_fill(x: TensorLike, axis: builtins.int, index: TensorLike, value: TensorLike) -> Tensor:
    """`x`, with `value` throughout the slices along an axis that the vector `index` names."""

@overload
def index_fill(x: TensorLike, *, dim: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
@overload
def index_fill(x: TensorLike, *, dims: builtins.int, index: TensorLike, value: TensorLike) -> Tensor: ...
def index_put(
    x: TensorLike, indices: Sequence[TensorLike], values: TensorLike, accumulate: builtins.bool = False
) -> Tensor:
    """`x` after `x[tuple(indices)] = values`. With `accumulate`, all values that go to a place are added."""

@overload
def index_reduce(
    x: TensorLike,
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
    x: TensorLike,
    *,
    dim: builtins.int,
    index: TensorLike,
    source: TensorLike,
    reduce: str,
    include_self: builtins.bool = True,
) -> Tensor: ...
@overload
def index_reduce(
    x: TensorLike,
    *,
    dims: builtins.int,
    index: TensorLike,
    source: TensorLike,
    reduce: str,
    include_self: builtins.bool = True,
) -> Tensor: ...
@overload
def index_select(x: TensorLike, axis: builtins.int, index: TensorLike) -> Tensor:
    """The slices along an axis that a vector of indices names."""

@overload
def index_select(x: TensorLike, *, dim: builtins.int, index: TensorLike) -> Tensor: ...
@overload
def index_select(x: TensorLike, *, dims: builtins.int, index: TensorLike) -> Tensor: ...
def inner(a: TensorLike, b: TensorLike) -> Tensor:
    """Sum products over the last axes of `a` and `b`. The other axes of `a` come first in the result."""

def insert(
    x: TensorLike,
    obj: Any,
    values: TensorLike,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """With `values` put in before the given positions along an axis, by NumPy's rules."""

def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = None,
    right: TensorLike | None = None,
    period: builtins.float | None = None,
) -> Tensor:
    """The piecewise linear function through the points `(xp, fp)`, at `x`. It is differentiable in all three.

    Args:
        x: Where to evaluate it.
        xp: A vector of ascending positions.
        fp: The value at each of them.
        left: The value below `xp[0]`. By default it is `fp[0]`.
        right: The value above `xp[-1]`. By default it is `fp[-1]`.
        period: The function repeats after this distance, and so has no ends.

    Returns:
        The shape of `x`, in double precision as in NumPy.

    Examples:
        >>> tg.interp(tg.tensor([0.5, 3.0]), [0, 1, 2], [10, 20, 0]).tolist()
        [15.0, 0.0]
    """

def invert(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`~x` for each element."""

def is_complex(x: TensorLike) -> builtins.bool:
    """Whether the dtype is complex."""

def isclose(
    x: TensorLike,
    y: TensorLike,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
) -> Tensor:
    """For each element, whether `abs(x - y) <= atol + rtol * abs(y)`. Equal infinities are close."""

def isfinite(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where the element is neither infinite nor NaN."""

def isin(
    elements: TensorLike,
    test_elements: TensorLike,
    assume_unique: builtins.bool = False,
    invert: builtins.bool = False,
) -> Tensor:
    """For each element, whether it is among `test_elements`. `assume_unique` has no effect."""

def isinf(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where the element is infinite."""

def isnan(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where the element is NaN."""

def isneginf(x: TensorLike) -> Tensor:
    """True where the element is negative infinity."""

def isposinf(x: TensorLike) -> Tensor:
    """True where the element is positive infinity."""

def isreal(x: TensorLike) -> Tensor:
    """True where the imaginary part is 0."""

def istft(
    x: TensorLike,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: TensorLike | None = None,
    center: builtins.bool = True,
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    length: builtins.int | None = None,
    return_complex: builtins.bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`, by least squares. It takes the arguments of `stft`.

    The signal is cut, or padded with zeros, to `length`. It is real unless `return_complex` is set.
    """

def kaiser_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    beta: builtins.float = 12.0,
    *,
    dtype: DTypeLike | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A Bessel function's bell, which a larger `beta` makes narrower. See `hann_window`."""

def kron(a: TensorLike, b: TensorLike) -> Tensor:
    """The Kronecker product: a block `a[i, j] * b` for each element of `a`."""

@overload
def kthvalue(
    x: TensorLike,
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
    x: TensorLike,
    *,
    diagonal: builtins.int,
    axis: builtins.int = -1,
    keepdims: builtins.bool = False,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
    keepdim: builtins.bool = False,
) -> ValuesAndIndices: ...
def lcm(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The least common multiple of each pair of elements."""

def ldexp(x: TensorLike, exponent: TensorLike) -> Tensor:
    """`x * 2 ** exponent`."""

left_shift = bitwise_left_shift

def lerp(start: TensorLike, end: TensorLike, weight: TensorLike) -> Tensor:
    """`start + (end - start) * weight`, measured from the nearer end, so that both ends are exact."""

def less(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x < y` for each element."""

def less_equal(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x <= y` for each element."""

def lgamma(x: TensorLike, /) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""

@overload
def linspace(
    start: builtins.float,
    stop: builtins.float,
    num: builtins.int = 50,
    dtype: DTypeLike | None = np.float32,
    endpoint: builtins.bool = True,
    *,
    steps: builtins.int = 50,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """A given number of evenly spaced values.

    Args:
        start: The first value.
        stop: The last value.
        num: How many. Also spelled `steps`.
        dtype: The dtype of the elements.
        endpoint: If False, the values end one step before `stop`.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A vector of shape `(num,)`.

    Examples:
        >>> tg.linspace(0, 1, 5)
        tensor([0.  , 0.25, 0.5 , 0.75, 1.  ], dtype=float32)
    """

@overload
def linspace(
    start: builtins.float,
    *,
    end: builtins.float,
    num: builtins.int = 50,
    dtype: DTypeLike | None = np.float32,
    endpoint: builtins.bool = True,
    steps: builtins.int = 50,
    **leaf: Unpack[LeafOptions],
) -> Tensor: ...
def log(x: TensorLike) -> Tensor:
    """The natural logarithm of each element. That of a sigmoid or softmax uses its logits."""

def log1p(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`log(1 + x)`, which stays accurate near 0."""

def log2(x: TensorLike) -> Tensor:
    """The base-2 logarithm of each element. That of a sigmoid or softmax uses its logits."""

def log10(x: TensorLike) -> Tensor:
    """The base-10 logarithm of each element. That of a sigmoid or softmax uses its logits."""

def log_softmax(
    x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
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

def logaddexp(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow or underflow."""

def logaddexp2(x: TensorLike, y: TensorLike) -> Tensor:
    """`log2(2 ** x + 2 ** y)`, without overflow or underflow."""

def logcumsumexp(
    x: TensorLike,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow or underflow."""

def logical_and(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where neither element is zero."""

def logical_not(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where the element is zero."""

def logical_or(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where at least one element is not zero."""

def logical_xor(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """True where exactly one element is not zero."""

def logit(p: TensorLike, eps: builtins.float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, `p` is first clipped to [eps, 1 - eps]."""

@overload
def logspace(
    start: builtins.float,
    stop: builtins.float,
    num: builtins.int = 50,
    base: builtins.float = 10.0,
    dtype: DTypeLike | None = np.float32,
    *,
    steps: builtins.int = 50,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """`base` to the powers `linspace(start, stop, num)`."""

@overload
def logspace(
    start: builtins.float,
    *,
    end: builtins.float,
    num: builtins.int = 50,
    base: builtins.float = 10.0,
    dtype: DTypeLike | None = np.float32,
    steps: builtins.int = 50,
    **leaf: Unpack[LeafOptions],
) -> Tensor: ...
def logsumexp(
    x: TensorLike,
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

def manual_seed(seed: builtins.int) -> Generator:
    """Restart the default generator, and return it. Random ops and layers' initial weights draw from it."""

def masked_fill(x: TensorLike, mask: TensorLike, value: TensorLike) -> Tensor:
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

def masked_scatter(x: TensorLike, mask: TensorLike, source: TensorLike) -> Tensor:
    """`x`, with the first elements of `source`, in order, in the places where the mask holds.

    Unlike `x[mask] = source`, it has no shape that depends on the data, and so works under `jit` and `vmap`.
    """

def masked_select(x: TensorLike, mask: TensorLike) -> Tensor:
    """A vector of the elements where the mask holds. `x` and the mask broadcast."""

def matmul(a: TensorLike, b: TensorLike) -> Tensor:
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

def matrix_transpose(x: TensorLike) -> Tensor:
    """A view with the last two axes exchanged."""

def matvec(a: TensorLike, v: TensorLike) -> Tensor:
    """The product of each matrix in a batch with its vector. The batches broadcast."""

@overload
def max(x: TensorLike, axis: Axis = None, keepdims: builtins.bool = False, *, dims: Axis = None) -> Tensor:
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
) -> Tensor: ...
@overload
def max(x: TensorLike, other: Tensor, /) -> Tensor: ...
@overload
def max(x: TensorLike, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices: ...
def maximum(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The larger of each pair of elements. A tie shares the gradient equally."""

@overload
def mean(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    dtype: DTypeLike | None = None,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def median(x: TensorLike, axis: Axis = None, *, keepdims: builtins.bool = False, dims: Axis = None) -> Tensor:
    """The middle value along `axis`, or of two middle values their mean. It is NaN if any element is.

    As in PyTorch too. The lower of two middle values, and along `dim` the pair `(values, indices)`.

    Examples:
        >>> x = tg.tensor([4.0, 1.0, 2.0, 9.0])
        >>> tg.median(x, axis=0).item(), tg.median(x, dim=0).values.item(), x.median().item()
        (3.0, 2.0, 2.0)
    """

@overload
def median(x: TensorLike, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any: ...
def meshgrid(*vectors: TensorLike, indexing: str | None = None) -> tuple[Tensor, ...]:
    """One grid of coordinates for each vector.

    `indexing` is "xy" by default, as in NumPy. For one list of vectors, as PyTorch takes, it is "ij".
    """

@overload
def min(x: TensorLike, axis: Axis = None, keepdims: builtins.bool = False, *, dims: Axis = None) -> Tensor:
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
) -> Tensor: ...
@overload
def min(x: TensorLike, other: Tensor, /) -> Tensor: ...
@overload
def min(x: TensorLike, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices: ...
def minimum(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The smaller of each pair of elements. A tie shares the gradient equally."""

def mode(
    x: TensorLike,
    axis: builtins.int = -1,
    keepdims: builtins.bool = False,
    *,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
    keepdim: builtins.bool = False,
) -> ValuesAndIndices:
    """The commonest value along an axis, and its last position. Of values that tie, the smallest wins."""

def modf(x: TensorLike) -> tuple[Tensor, Tensor]:
    """The fractional and the whole part of each element. An infinity has no fraction."""

def moveaxis(x: TensorLike, source: Any, destination: Any) -> Tensor:
    """A view with the axes `source` moved to the places `destination`. The others keep their order."""

def msort(x: TensorLike) -> Tensor:
    """The values sorted along the first axis."""

def multinomial(
    weights: TensorLike,
    num_samples: builtins.int,
    replacement: builtins.bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Positions along the last axis, each drawn with a probability in proportion to its weight."""

def multiply(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x * y` for each element."""

def mvlgamma(x: TensorLike, p: builtins.int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`, for elements above `(p - 1) / 2`."""

@overload
def nan_to_num(
    x: TensorLike,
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
    x: TensorLike,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    nan: builtins.float | None = 0.0,
    posinf: builtins.float | None = None,
    neginf: builtins.float | None = None,
    copy: builtins.bool = True,
) -> Tensor: ...
def nancumprod(
    x: TensorLike,
    axis: builtins.int | None = None,
    dtype: DTypeLike | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """`cumprod`, with NaN counted as 1."""

def nancumsum(
    x: TensorLike,
    axis: builtins.int | None = None,
    dtype: DTypeLike | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """`cumsum`, with NaN counted as 0."""

def nanmax(
    x: TensorLike,
    axis: Axis = None,
    *,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The largest of the elements that are not NaN, or NaN if there is none."""

@overload
def nanmean(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    dtype: DTypeLike | None = None,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def nanmedian(
    x: TensorLike, axis: Axis = None, *, keepdims: builtins.bool = False, dims: Axis = None
) -> Tensor:
    """The `median` of the elements that are not NaN.

    As in PyTorch too. The lower of two middle values that are not NaN, and along `dim` the pair `(values, indices)`.
    """

@overload
def nanmedian(x: TensorLike, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any: ...
def nanmin(
    x: TensorLike,
    axis: Axis = None,
    *,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The smallest of the elements that are not NaN, or NaN if there is none."""

def nanpercentile(
    x: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    *,
    keepdims: builtins.bool = False,
    method: str = "linear",
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The `percentile` of the elements that are not NaN."""

def nanprod(
    x: TensorLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """`prod`, with NaN counted as 1."""

@overload
def nanquantile(
    x: TensorLike,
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
    x: TensorLike,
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
def nanstd(
    x: TensorLike,
    axis: Axis = None,
    *,
    ddof: builtins.float = 0,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    correction: builtins.float = 0,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The square root of `nanvar`."""

@overload
def nansum(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    dtype: DTypeLike | None = None,
    keepdim: builtins.bool = False,
) -> Tensor: ...
def nanvar(
    x: TensorLike,
    axis: Axis = None,
    *,
    ddof: builtins.float = 0,
    keepdims: builtins.bool = False,
    dim: Axis = None,
    dims: Axis = None,
    correction: builtins.float = 0,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The `var` of the elements that are not NaN. It is NaN where there are at most `ddof` of them."""

@overload
def narrow(x: TensorLike, axis: builtins.int, start: builtins.int | Tensor, length: builtins.int) -> Tensor:
    """A view of `length` positions along an axis, from `start` on."""

@overload
def narrow(
    x: TensorLike, *, dim: builtins.int, start: builtins.int | Tensor, length: builtins.int
) -> Tensor: ...
@overload
def narrow(
    x: TensorLike, *, dims: builtins.int, start: builtins.int | Tensor, length: builtins.int
) -> Tensor: ...
def negative(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`-x` for each element."""

def nextafter(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The float next to `x` in the direction of `y`."""

@overload
def nonzero(x: TensorLike) -> tuple[Tensor, ...]:
    """As in NumPy: the positions of the elements that are not zero, as one tensor for each axis.

    As in PyTorch too. With `as_tuple=False`, one matrix with a position in each row.
    """

@overload
def nonzero(x: TensorLike, *, as_tuple: builtins.bool) -> Any: ...
def norm(
    x: TensorLike,
    p: Any = 2,
    axis: Axis = None,
    keepdims: builtins.bool = False,
    *,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The p-norm of the elements. `linalg.norm` treats a matrix as an operator instead."""

def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    dtype: DTypeLike | None = None,
    *,
    generator: Generator | None = None,
    device: Any = None,
) -> Tensor:
    """Random floats from a normal distribution. By default, `size` is the shape of the parameters."""

def not_equal(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x != y` for each element."""

def ones(
    *shape: Any, size: Any = None, dtype: DTypeLike | None = np.float32, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A tensor of ones.

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> tg.ones((3,), dtype=tg.int64)
        tensor([1, 1, 1], dtype=int64)
    """

def ones_like(x: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """Ones in the shape, and by default the dtype, of `x`."""

def outer(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix of all products `a[i] * b[j]`, after both are flattened."""

def pad(x: TensorLike, pad_width: Any, mode: str = "constant", constant_values: TensorLike = 0) -> Tensor:
    """As in NumPy, with the modes constant, edge, reflect, symmetric and wrap."""

def percentile(
    x: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    *,
    keepdims: builtins.bool = False,
    method: str = "linear",
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """`quantile`, with `q` from 0 to 100."""

def permute_dims(x: TensorLike, *order: Any, axes: Any = None, dims: Any = None) -> Tensor:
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

def poisson(rate: TensorLike, generator: Generator | None = None) -> Tensor:
    """A count from the Poisson distribution of each rate, as a float."""

def polar(abs: TensorLike, angle: TensorLike) -> Tensor:
    """The complex numbers with these absolute values and angles, which broadcast."""

def polyadd(a: TensorLike, b: TensorLike) -> Tensor:
    """The coefficients of the sum of two polynomials."""

def polyder(p: TensorLike, m: builtins.int = 1) -> Tensor:
    """The coefficients of a polynomial's `m`-th derivative."""

def polygamma(n: builtins.int, x: TensorLike) -> Tensor:
    """The `n`-th derivative of `digamma`."""

def polyint(p: TensorLike, m: builtins.int = 1) -> Tensor:
    """The coefficients of a polynomial's `m`-th antiderivative, whose constants are 0."""

def polysub(a: TensorLike, b: TensorLike) -> Tensor:
    """The coefficients of the difference of two polynomials."""

def polyval(p: TensorLike, x: TensorLike) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at `x`."""

def positive(x: TensorLike) -> Tensor:
    """`+x`, which is a copy."""

def power(x: Any, y: Any) -> Tensor:
    """`x ** y` for each element, with broadcasting."""

@overload
def prod(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    dtype: DTypeLike | None = None,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def ptp(
    x: TensorLike,
    axis: Axis = None,
    keepdims: builtins.bool = False,
    *,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """The largest value less the smallest."""

@overload
def ptp(
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, axis: builtins.int) -> None:
    """NumPy's `scatter`, which writes to `x` and broadcasts."""

@overload
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, *, dim: builtins.int) -> None: ...
@overload
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, *, dims: builtins.int) -> None: ...
@overload
def quantile(
    x: TensorLike,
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
    x: TensorLike,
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

rad2deg = degrees
radians = deg2rad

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

def rand_like(x: Tensor, *, generator: Generator | None = None, **options: Unpack[CreationOptions]) -> Tensor:
    """`rand` in the shape, and by default the dtype, of `x`."""

def randint(
    low: builtins.int = 0,
    high: Any = None,
    size: Any = (),
    dtype: DTypeLike = np.int64,
    *,
    generator: Generator | None = None,
    **leaf: Unpack[LeafOptions],
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `high`. One bound alone is the upper one."""

def randint_like(
    x: Tensor,
    low: builtins.int = 0,
    high: builtins.int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """`randint` in the shape, and by default the dtype, of `x`."""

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

def randn_like(
    x: Tensor, *, generator: Generator | None = None, **options: Unpack[CreationOptions]
) -> Tensor:
    """`randn` in the shape, and by default the dtype, of `x`."""

def randperm(n: builtins.int, *, generator: Generator | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """The numbers 0 to n - 1 in a random order."""

def ravel(x: TensorLike) -> Tensor:
    """The elements along one axis: a view of a contiguous tensor, and otherwise a copy."""

def real(x: TensorLike) -> Tensor:
    """A view of the real part of each element. A real tensor is its own."""

def reciprocal(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`1 / x` for each element. As in NumPy, integers give integers."""

def relu(x: TensorLike, /) -> Tensor:
    """`max(x, 0)` for each element. The gradient at 0 is 0.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.relu(tg.tensor([-1.0, 2.0]))
        tensor([0., 2.], dtype=float64)
    """

def remainder(x: TensorLike, y: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x % y` for each element. The result has the sign of `y`."""

@overload
def renorm(x: TensorLike, p: builtins.float, axis: builtins.int, maxnorm: builtins.float) -> Tensor:
    """Scale down each slice along an axis whose p-norm exceeds `maxnorm`, so that it has that norm."""

@overload
def renorm(x: TensorLike, p: builtins.float, *, dim: builtins.int, maxnorm: builtins.float) -> Tensor: ...
@overload
def renorm(x: TensorLike, p: builtins.float, *, dims: builtins.int, maxnorm: builtins.float) -> Tensor: ...
def repeat(
    x: TensorLike, repeats: Any, axis: builtins.int | None = None, *, dim: builtins.int | None = None
) -> Tensor:
    """Repeat each element. PyTorch calls this `repeat_interleave`."""

def reshape(x: TensorLike, *sizes: Any, shape: Any = None, size: Any = None) -> Tensor:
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

def resize(x: TensorLike, new_shape: Any) -> Tensor:
    """The elements in order, repeated or cut short so as to fill a new shape."""

right_shift = bitwise_right_shift

def rint(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """Round to whole numbers, with halves to the even one. The gradient is 0."""

@overload
def roll(x: TensorLike, shift: Any, axis: Axis = None, *, dim: Axis = None, dims: Axis = None) -> Tensor:
    """Move the elements `shift` places along an axis, or the flattened tensor. The last come round first."""

@overload
def roll(x: TensorLike, *, shifts: Any, axis: Axis = None, dim: Axis = None, dims: Axis = None) -> Tensor: ...
def rot90(
    x: TensorLike,
    k: builtins.int = 1,
    axes: Sequence[builtins.int] = (0, 1),
    *,
    dims: Sequence[builtins.int] | None = None,
    diagonal: builtins.int = 1,
) -> Tensor:
    """A view turned by `k` right angles, from the first of two axes towards the second."""

round = around

def rsqrt(x: TensorLike) -> Tensor:
    """`1 / sqrt(x)` for each element."""

@overload
def scatter(
    x: TensorLike,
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
    x: TensorLike,
    *,
    dim: builtins.int,
    index: TensorLike,
    src: TensorLike | None = None,
    value: TensorLike | None = None,
    reduce: str | None = None,
) -> Tensor: ...
@overload
def scatter(
    x: TensorLike,
    *,
    dims: builtins.int,
    index: TensorLike,
    src: TensorLike | None = None,
    value: TensorLike | None = None,
    reduce: str | None = None,
) -> Tensor: ...
@overload
def scatter_add(x: TensorLike, axis: builtins.int, index: TensorLike, src: TensorLike) -> Tensor:
    """`x`, with `src` added along an axis at `index`. Values that go to one place add up."""

@overload
def scatter_add(x: TensorLike, *, dim: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
@overload
def scatter_add(x: TensorLike, *, dims: builtins.int, index: TensorLike, src: TensorLike) -> Tensor: ...
@overload
def scatter_reduce(
    x: TensorLike,
    axis: builtins.int,
    index: TensorLike,
    src: TensorLike,
    reduce: str,
    include_self: builtins.bool = True,
) -> Tensor:
    """Combine all that goes to each place by sum, prod, mean, amax or amin. Other places keep their value."""

@overload
def scatter_reduce(
    x: TensorLike,
    *,
    dim: builtins.int,
    index: TensorLike,
    src: TensorLike,
    reduce: str,
    include_self: builtins.bool = True,
) -> Tensor: ...
@overload
def scatter_reduce(
    x: TensorLike,
    *,
    dims: builtins.int,
    index: TensorLike,
    src: TensorLike,
    reduce: str,
    include_self: builtins.bool = True,
) -> Tensor: ...
def searchsorted(
    known: TensorLike,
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

def segment_max(values: TensorLike, segments: TensorLike, count: builtins.int) -> Tensor:
    """Row `i` of the result is the maximum of the rows whose segment is `i`. An empty segment gives 0."""

def segment_mean(values: TensorLike, segments: TensorLike, count: builtins.int) -> Tensor:
    """Row `i` of the result is the mean of the rows whose segment is `i`. An empty segment gives 0."""

def segment_min(values: TensorLike, segments: TensorLike, count: builtins.int) -> Tensor:
    """Row `i` of the result is the minimum of the rows whose segment is `i`. An empty segment gives 0."""

def segment_sum(values: TensorLike, segments: TensorLike, count: builtins.int) -> Tensor:
    """Row `i` of the result is the sum of the rows whose segment is `i`, for `i` below `count`."""

@overload
def select(x: TensorLike, axis: builtins.int, index: builtins.int | Tensor) -> Tensor:
    """As in PyTorch: a view of the slice at one position along an axis."""

@overload
def select(x: TensorLike, *, dim: builtins.int, index: builtins.int | Tensor) -> Tensor: ...
@overload
def select(x: TensorLike, *, dims: builtins.int, index: builtins.int | Tensor) -> Tensor: ...
@overload
def select_scatter(x: TensorLike, src: TensorLike, axis: builtins.int, index: builtins.int) -> Tensor:
    """`x`, with `src` in place of the slice at one position along an axis."""

@overload
def select_scatter(x: TensorLike, src: TensorLike, *, dim: builtins.int, index: builtins.int) -> Tensor: ...
@overload
def select_scatter(x: TensorLike, src: TensorLike, *, dims: builtins.int, index: builtins.int) -> Tensor: ...
def set_rng_state(new_state: TensorLike) -> None:
    """Put the default generator back to what `get_rng_state` gave."""

def setitem(x: Tensor, index: Any, value: TensorLike) -> None:
    """`x[index] = value`. The value is broadcast, and a graph recorded earlier keeps the values it saw."""

def sgn(x: TensorLike) -> Tensor:
    """`x / abs(x)` for each element, and 0 at 0. It is the same as `sign`."""

def sigmoid(x: TensorLike) -> Tensor:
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

def sign(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """-1, 0 or 1, by the sign of each element, with a gradient of 0. A complex one gives `x / abs(x)`."""

def signbit(x: TensorLike) -> Tensor:
    """True where the sign is negative, as it is for -0.0."""

def sin(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The sine of each angle, given in radians."""

def sinc(x: TensorLike) -> Tensor:
    """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's derivatives cancel there."""

def sinh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The hyperbolic sine of each element."""

def slice_scatter(
    x: TensorLike,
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

def softmax(
    x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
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

def softplus(x: TensorLike, beta: builtins.float = 1.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, a smooth `relu`, without overflow."""

@overload
def sort(
    x: TensorLike,
    axis: builtins.int | None = -1,
    descending: builtins.bool = False,
    *,
    kind: Any = None,
    stable: Any = None,
    dims: builtins.int | None = -1,
) -> Tensor:
    """The sorted values. The sort is stable, as in `argsort`.

    As in PyTorch too. With `dim` or `descending`, the pair `(values, indices)`.
    """

@overload
def sort(
    x: TensorLike,
    axis: builtins.int | None,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    descending: builtins.bool = False,
    kind: Any = None,
    stable: Any = None,
) -> Tensor: ...
@overload
def sort(
    x: TensorLike, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool = False
) -> ValuesAndIndices: ...
@overload
def split(x: TensorLike, indices_or_sections: Any, axis: builtins.int = 0) -> list[Tensor]:
    """As in NumPy: cut at the given positions, or into that many equal parts.

    As in PyTorch too. With `dim`, parts of the given size or sizes.
    """

@overload
def split(
    x: TensorLike, split_size_or_sections: builtins.int | Sequence[builtins.int], dim: builtins.int = 0
) -> tuple[Tensor, ...]: ...
def split_with_sizes(
    x: TensorLike, sizes: Any, axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
) -> list[Tensor]:
    """PyTorch's `split`: parts of the listed sizes, or all of one size but for a short last one."""

def spmm(a: Any, b: Any) -> Tensor:
    """`a @ b`, where one is a SciPy sparse matrix or array. The operator and `matmul` come here too.

    Args:
        a: Sparse, of shape `(n, k)`; or dense, of shape `(..., k)`.
        b: Dense, of shape `(k,)` or `(..., k, m)`; or sparse, of shape `(k, m)`.

    Returns:
        A dense tensor, in the shape that `matmul` gives. The gradient flows to the dense operand.

    Examples:
        >>> from scipy.sparse import csr_array
        >>> (csr_array([[0, 2], [1, 0]]) @ tg.tensor([3, 4])).tolist()
        [8, 3]
    """

def sqrt(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The square root of each element."""

def square(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x * x` for each element."""

@overload
def squeeze(x: TensorLike, axis: Any = None, *, dims: Any = None) -> Tensor:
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
def squeeze(x: TensorLike, dim: builtins.int | Sequence[builtins.int], *more: builtins.int) -> Tensor: ...
def stack(
    tensors: Sequence[TensorLike], axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
) -> Tensor:
    """Join tensors along a new axis.

    Args:
        tensors: All of one shape.
        axis: The new axis's place in the result. Also spelled `dim`.

    Returns:
        Their shape, with `len(tensors)` put in at `axis`.

    Examples:
        >>> tg.stack([tg.zeros(3), tg.ones(3)], axis=1).shape
        (3, 2)
    """

@overload
def std(
    x: TensorLike,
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
    x: TensorLike,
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
    x: TensorLike,
    dim: Axis | builtins.bool = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    axis: Axis = None,
    keepdims: builtins.bool = False,
) -> Tensor: ...
def std_mean(
    x: TensorLike,
    axis: Axis | builtins.bool = None,
    unbiased: builtins.bool = True,
    keepdims: builtins.bool = False,
    *,
    ddof: builtins.float | None = None,
    dim: Axis | builtins.bool = None,
    dims: Axis | builtins.bool = None,
    keepdim: builtins.bool = False,
    correction: builtins.float | None = None,
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean. The arguments are those of `var_mean`."""

def stft(
    x: TensorLike,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: TensorLike | None = None,
    center: builtins.bool = True,
    pad_mode: str = "reflect",
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    return_complex: builtins.bool | None = None,
) -> Tensor:
    """The Fourier transforms of overlapping frames of a signal.

    Args:
        x: Signals along the last axis.
        n_fft: The points in a frame.
        hop_length: The points from one frame to the next; by default a quarter of `n_fft`.
        win_length: The points in the window, which is padded to `n_fft` on both sides.
        window: What each frame is multiplied by; by default ones.
        center: Whether to pad the signal, so that frame `t` has its middle at `t * hop_length`.
        pad_mode: "reflect", "constant", "replicate" or "circular".
        normalized: Whether to divide by the square root of `n_fft`.
        onesided: Whether to leave out the negative frequencies, as by default for a real signal.
        return_complex: With False, the real and imaginary parts lie along one more axis.

    Returns:
        Complex numbers of shape (..., frequencies, frames).

    Examples:
        >>> tg.stft(tg.randn(2, 160), 32, window=tg.hann_window(32)).shape
        (2, 17, 21)
    """

def subtract(x: Any, y: Any) -> Tensor:
    """`x - y`. One minus a sigmoid is the sigmoid of the negated logits."""

@overload
def sum(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    dtype: DTypeLike | None = None,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def swapaxes(x: TensorLike, axis1: builtins.int, axis2: builtins.int) -> Tensor:
    """A view with two axes exchanged. PyTorch calls this `transpose`."""

@overload
def swapaxes(x: TensorLike, *, dim1: builtins.int, dim2: builtins.int) -> Tensor: ...
def take(
    x: TensorLike,
    indices: TensorLike,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """The slices at `indices` along an axis, or the elements of the flattened tensor if none is given."""

def take_along_axis(
    x: TensorLike,
    indices: TensorLike,
    axis: builtins.int | None = -1,
    *,
    dim: builtins.int | None = -1,
    dims: builtins.int | None = -1,
) -> Tensor:
    """For each position on the other axes, the elements that `indices` lists there."""

def tan(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The tangent of each angle, given in radians."""

def tanh(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """The hyperbolic tangent of each element, between -1 and 1."""

def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    requires_grad: builtins.bool = False,
    name: str | None = None,
    device: Any = None,
) -> Tensor:
    """Copy `data` into a new leaf. Arrays keep their dtype, and Python floats make float64.

    Args:
        data: A number, nested lists, an array or a tensor.
        dtype: A dtype to cast to.
        requires_grad: Whether `backward` fills its `.grad`. Only floats can have one.
        name: Its label in drawings.
        device: Only "cpu" or None.

    Returns:
        A tensor in the shape of `data`, with no history.

    Examples:
        >>> x = tg.tensor([1.0, 2.0], requires_grad=True)
        >>> (x * x).sum().backward()
        >>> x.grad
        tensor([2., 4.], dtype=float64)
    """

def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2, *, dims: Any = None) -> Tensor:
    """Sum over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""

def tile(x: TensorLike, reps: Any = None, *more: builtins.int, dims: Any = None) -> Tensor:
    """Repeat the whole tensor along each axis. PyTorch calls this `repeat`, and the counts `dims`."""

def topk(
    x: TensorLike,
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

def trace(
    x: TensorLike,
    offset: builtins.int = 0,
    axis1: builtins.int = 0,
    axis2: builtins.int = 1,
    *,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
) -> Tensor:
    """The sum along a diagonal of two axes. A positive `offset` is above the main diagonal."""

@overload
def transpose(x: TensorLike, *order: Any, axes: Any = None) -> Tensor:
    """As in NumPy: reverse the axes, or put them in the given order.

    As in PyTorch too. Two separate axes are swapped.
    """

@overload
def transpose(x: TensorLike, dim0: builtins.int, dim1: builtins.int) -> Tensor: ...
def trapezoid(
    y: TensorLike,
    x: TensorLike | None = None,
    dx: TensorLike = 1.0,
    axis: builtins.int = -1,
    *,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
) -> Tensor:
    """The integral along an axis by the trapezoidal rule, of samples taken at `x`, or else `dx` apart."""

trapz = trapezoid

def tril(x: TensorLike, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
    """The last two axes, with zeros above diagonal `k`."""

@overload
def tril_indices(n: builtins.int, k: builtins.int = 0, m: builtins.int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the places on and below diagonal `k` of an `n` by `m` matrix.

    As in PyTorch too. Given `(row, col, offset)`, the result is one tensor with two rows.
    """

@overload
def tril_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: DTypeLike = np.int64,
    device: Any = None,
) -> Tensor: ...
def triu(x: TensorLike, k: builtins.int = 0, *, diagonal: builtins.int = 0) -> Tensor:
    """The last two axes, with zeros below diagonal `k`."""

@overload
def triu_indices(n: builtins.int, k: builtins.int = 0, m: builtins.int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the places on and above diagonal `k` of an `n` by `m` matrix.

    As in PyTorch too. Given `(row, col, offset)`, the result is one tensor with two rows.
    """

@overload
def triu_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: DTypeLike = np.int64,
    device: Any = None,
) -> Tensor: ...

trunc = fix

@overload
def unflatten(x: TensorLike, axis: builtins.int, sizes: Any) -> Tensor:
    """Divide one axis into several."""

@overload
def unflatten(x: TensorLike, *, dim: builtins.int, sizes: Any) -> Tensor: ...
@overload
def unflatten(x: TensorLike, *, dims: builtins.int, sizes: Any) -> Tensor: ...
def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: DTypeLike | None = None,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Random floats between `low` and `high`. By default, `size` is the shape that those broadcast to."""

def unique(
    x: TensorLike,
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
    x: TensorLike,
    return_inverse: builtins.bool = False,
    return_counts: builtins.bool = False,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Any:
    """The first of each run of equal elements, or of equal slices along an axis. See `unique`."""

@overload
def unravel_index(indices: TensorLike, shape: Any) -> tuple[Tensor, ...]:
    """For positions in the flattened tensor of a shape, their indices along each axis."""

@overload
def unravel_index(indices: TensorLike, *, size: Any) -> tuple[Tensor, ...]: ...
def unstack(
    x: TensorLike, axis: builtins.int = 0, *, dim: builtins.int = 0, dims: builtins.int = 0
) -> tuple[Tensor, ...]:
    """A view for each position along an axis."""

def unwrap(
    x: TensorLike,
    discont: builtins.float | None = None,
    axis: builtins.int = -1,
    *,
    period: builtins.float = 6.283185307179586,
    dim: builtins.int = -1,
    dims: builtins.int = -1,
) -> Tensor:
    """Add whole periods to the elements, so that no jump along an axis exceeds half a period or `discont`."""

def vander(x: TensorLike, N: builtins.int | None = None, increasing: builtins.bool = False) -> Tensor:
    """A matrix with `N` powers of each element of a vector in a row. By default it is square."""

@overload
def var(
    x: TensorLike,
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
    x: TensorLike,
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
    x: TensorLike,
    dim: Axis | builtins.bool = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    axis: Axis = None,
    keepdims: builtins.bool = False,
) -> Tensor: ...
def var_mean(
    x: TensorLike,
    axis: Axis | builtins.bool = None,
    unbiased: builtins.bool = True,
    keepdims: builtins.bool = False,
    *,
    ddof: builtins.float | None = None,
    dim: Axis | builtins.bool = None,
    dims: Axis | builtins.bool = None,
    keepdim: builtins.bool = False,
    correction: builtins.float | None = None,
) -> tuple[Tensor, Tensor]:
    """The variance and the mean. As in PyTorch, the divisor is by default the count less one.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        unbiased: If False, the divisor is the count.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.
        ddof: What is taken off the count, in place of `unbiased`. Also spelled `correction`.

    Returns:
        `(variance, mean)`.
    """

def vdot(a: TensorLike, b: TensorLike) -> Tensor:
    """The dot product of two flattened tensors. A complex `a` is conjugated."""

def vecdot(
    a: TensorLike, b: TensorLike, axis: builtins.int = -1, *, dim: builtins.int = -1, dims: builtins.int = -1
) -> Tensor:
    """Dot products along one axis, with the others broadcast. A complex `a` is conjugated."""

def vecmat(v: TensorLike, a: TensorLike) -> Tensor:
    """The product of each vector in a batch, conjugated, with its matrix. The batches broadcast."""

def view_as_complex(x: TensorLike) -> Tensor:
    """A view of real numbers as complex ones, whose two parts lie along the last axis."""

def view_as_real(x: TensorLike) -> Tensor:
    """A view of complex numbers as real ones, with a new last axis for the real and the imaginary part."""

def vsplit(x: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the first axis."""

def vstack(tensors: Sequence[TensorLike]) -> Tensor:
    """Join tensors along their first axis. A vector counts as one row."""

def where(condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere. The side not taken leaks no NaN into gradients.

    Args:
        condition: Booleans. Given alone, it goes to `nonzero`, which returns a tuple.
        x: The values for True.
        y: The values for False.

    Returns:
        A tensor in the shape that all three broadcast to.

    Examples:
        >>> x = tg.tensor([-1.0, 2.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2.], dtype=float64)
    """

def xlogy(x: TensorLike, y: TensorLike) -> Tensor:
    """`x * log(y)`, and 0 where both are 0."""

def zeros(
    *shape: Any, size: Any = None, dtype: DTypeLike | None = np.float32, **leaf: Unpack[LeafOptions]
) -> Tensor:
    """A tensor of zeros.

    Args:
        *shape: The sizes, one by one or as one sequence.
        size: The same, by keyword.
        dtype: The dtype of the elements.
        **leaf: `requires_grad`, `name` and `device`, as for `tensor`.

    Returns:
        A new leaf of that shape.

    Examples:
        >>> tg.zeros(2, 3)
        tensor([[0., 0., 0.],
                [0., 0., 0.]], dtype=float32)
    """

def zeros_like(x: Any, dtype: DTypeLike | None = None, **leaf: Unpack[LeafOptions]) -> Tensor:
    """Zeros in the shape, and by default the dtype, of `x`."""

abs = absolute
acos = arccos
acosh = arccosh

def addcdiv(x: Tensor, a: Any, b: Any, value: Any = None) -> Tensor:
    """`x + a / b`, or with `value`, `x + value * a / b`."""

def addcmul(x: Tensor, a: Any, b: Any, value: Any = None) -> Tensor:
    """`x + a * b`, or with `value`, `x + value * a * b`."""

@overload
def amax(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
@overload
def amin(
    x: TensorLike,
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
    x: TensorLike,
    axis: Axis,
    setting: DTypeLike | builtins.bool | None,
    /,
    *more: Any,
    keepdims: builtins.bool = False,
    keepdim: builtins.bool = False,
) -> Tensor: ...
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`asarray`: a tensor as it is, or anything else as a new one."""

asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_not = invert
bmm = matmul

def broadcast_shapes(*shapes: Any) -> tuple[builtins.int, ...]:
    """The shape that all of these broadcast to."""

broadcast_tensors = broadcast_arrays
cat = concatenate
clamp = clip
clamp_max = minimum
clamp_min = maximum
clone = copy
concat = concatenate

def div(x: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
    """`x / other`. A `rounding_mode` of "floor" rounds it down, and "trunc" towards zero."""

empty = zeros
empty_like = zeros_like
eq = equal
from_numpy = tensor
ge = greater_equal
ger = outer
gt = greater

def is_floating_point(x: Tensor) -> builtins.bool:
    """Whether the elements are real floats."""

le = less_equal
lt = less
mm = matmul
movedim = moveaxis
mul = multiply
mv = matmul
ne = not_equal
neg = negative

def numel(x: Tensor) -> builtins.int:
    """The number of elements."""

permute = permute_dims
pow = power
repeat_interleave = repeat

def rsub(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
    """`other - x`, or with `alpha`, `other - alpha * x`."""

def scalar_tensor(value: builtins.float, dtype: Any = None, device: Any = None) -> Tensor:
    """A number as a tensor with no axes. It is float32 unless `dtype` says otherwise."""

def sub(x: TensorLike, other: TensorLike, alpha: TensorLike | None = None) -> Tensor:
    """`x - other`, or with `alpha`, `x - alpha * other`."""

swapdims = swapaxes

def t(x: Tensor) -> Tensor:
    """The transpose of a matrix, as a view. A vector or a number stays as it is."""

def take_along_dim(
    x: TensorLike,
    indices: TensorLike,
    axis: builtins.int | None = None,
    *,
    dim: builtins.int | None = None,
    dims: builtins.int | None = None,
) -> Tensor:
    """PyTorch's name for `take_along_axis`. With no axis, it flattens both the tensor and the indices."""

tensor_split = array_split
true_divide = divide
unbind = unstack
unsqueeze = expand_dims

def cholesky(a: TensorLike, upper: builtins.bool = False) -> Tensor:
    """`linalg.cholesky`."""

def cholesky_inverse(factor: TensorLike, upper: builtins.bool = False) -> Tensor:
    """`inv(a)`, given `cholesky(a, upper=upper)`."""

def cholesky_solve(b: TensorLike, factor: TensorLike, upper: builtins.bool = False) -> Tensor:
    """`solve(a, b)`, given `cholesky(a, upper=upper)`. As in PyTorch, `b` comes first."""

def det(a: TensorLike) -> Tensor:
    """The determinant of each square matrix."""

def inverse(a: TensorLike) -> Tensor:
    """The inverse of each square matrix. To apply an inverse, `solve` is faster and more accurate."""

def logdet(a: TensorLike) -> Tensor:
    """The logarithm of each determinant, without overflow. It is NaN where a real one is negative."""

def lu(a: TensorLike, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> LUFactorResult:
    """`linalg.lu_factor`. For the three factors, use `linalg.lu`."""

def lu_solve(b: TensorLike, LU: TensorLike, pivots: TensorLike) -> Tensor:
    """`linalg.lu_solve`, with `b` first."""

def lu_unpack(LU: TensorLike, pivots: TensorLike) -> LUResult:
    """The three factors, from what `lu_factor` gives."""

def matrix_exp(a: TensorLike) -> Tensor:
    """The exponential of each square matrix: the sum of `matrix_power(a, k) / k!`."""

def matrix_power(a: TensorLike, n: builtins.int) -> Tensor:
    """Each square matrix to the whole power `n`. A negative power is that of the inverse."""

def pinverse(a: TensorLike, rcond: builtins.float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a fixed default for its tolerance."""

def qr(a: TensorLike, some: builtins.bool = True) -> QRResult:
    """`linalg.qr`, which is reduced with `some`, and otherwise complete."""

def slogdet(a: TensorLike) -> SlogdetResult:
    """The sign of each determinant and the logarithm of its size, which does not overflow."""

def svd(a: TensorLike, some: builtins.bool = True, compute_uv: builtins.bool = True) -> SVDFactors:
    """Unlike `linalg.svd`, it is reduced by default, and gives `V`, not `Vh`. Unwanted vectors are 0."""

def triangular_solve(
    b: TensorLike,
    a: TensorLike,
    upper: builtins.bool = True,
    transpose: builtins.bool = False,
    unitriangular: builtins.bool = False,
) -> TriangularSolution:
    """`linalg.solve_triangular`, with `b` first. With `transpose`, it solves for `a.mT`."""
