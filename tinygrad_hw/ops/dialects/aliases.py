"""Second names: PyTorch's for the same functions, and the constants and dtypes of both libraries."""

import numpy as np

from ..contractions.products import matmul, outer
from ..creation import tensor, zeros, zeros_like
from ..movement.gathering import take_along_dim
from ..movement.repetition import broadcast_arrays, repeat
from ..movement.shape import concatenate, expand_dims, moveaxis, permute_dims, swapaxes
from ..movement.splitting import array_split, unstack
from ..pointwise.elementwise import (
    absolute,
    clip,
    copy,
    divide,
    equal,
    greater,
    greater_equal,
    invert,
    less,
    less_equal,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    power,
)
from ..pointwise.mathematics import arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh
from ..reducing.reductions import max, min
from .pytorch import (
    addcdiv,
    addcmul,
    as_tensor,
    broadcast_shapes,
    div,
    is_floating_point,
    numel,
    rsub,
    scalar_tensor,
    sub,
    t,
)

abs, neg, mul, pow, clamp = absolute, negative, multiply, power, clip
eq, ne, lt, le, gt, ge = equal, not_equal, less, less_equal, greater, greater_equal
asin, acos, atan, atan2, asinh, acosh, atanh = arcsin, arccos, arctan, arctan2, arcsinh, arccosh, arctanh
amax, amin = max, min
mm = bmm = mv = matmul
cat = concat = concatenate
permute, unsqueeze, movedim = permute_dims, expand_dims, moveaxis
unbind, tensor_split, repeat_interleave = unstack, array_split, repeat
empty, empty_like, from_numpy, clone = zeros, zeros_like, tensor, copy
clamp_min, clamp_max, true_divide, bitwise_not = maximum, minimum, divide, invert
ger, swapdims, broadcast_tensors = outer, swapaxes, broadcast_arrays

bool, uint8, int8, int16, long = np.bool_, np.uint8, np.int8, np.int16, np.int64
short = np.int16
half = float16 = np.float16
float, double = np.float32, np.float64
cfloat, cdouble = np.complex64, np.complex128
finfo, iinfo = np.finfo, np.iinfo
pi, e, inf, nan, newaxis = np.pi, np.e, np.inf, np.nan, None

__all__ = [
    "abs",
    "acos",
    "acosh",
    "addcdiv",
    "addcmul",
    "amax",
    "amin",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_not",
    "bmm",
    "bool",
    "broadcast_shapes",
    "broadcast_tensors",
    "cat",
    "cdouble",
    "cfloat",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clone",
    "concat",
    "div",
    "double",
    "e",
    "empty",
    "empty_like",
    "eq",
    "finfo",
    "float",
    "float16",
    "from_numpy",
    "ge",
    "ger",
    "gt",
    "half",
    "iinfo",
    "inf",
    "int8",
    "int16",
    "is_floating_point",
    "le",
    "long",
    "lt",
    "mm",
    "movedim",
    "mul",
    "mv",
    "nan",
    "ne",
    "neg",
    "newaxis",
    "numel",
    "permute",
    "pi",
    "pow",
    "repeat_interleave",
    "rsub",
    "scalar_tensor",
    "short",
    "sub",
    "swapdims",
    "t",
    "take_along_dim",
    "tensor_split",
    "true_divide",
    "uint8",
    "unbind",
    "unsqueeze",
]  # fmt: skip
