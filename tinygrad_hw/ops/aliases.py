"""Second names: PyTorch's for the same functions, and the constants and dtypes of both libraries."""

import numpy as np

from .creation import asarray, tensor, zeros, zeros_like
from .elementwise import (
    absolute,
    clip,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    multiply,
    negative,
    not_equal,
    power,
)
from .gathering import take_along_dim
from .mathematics import arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh
from .products import matmul
from .pytorch import div, sub
from .reductions import max, min
from .repetition import repeat
from .shape import concatenate, expand_dims, moveaxis, permute_dims
from .splitting import array_split, unstack

abs, neg, mul, pow, clamp = absolute, negative, multiply, power, clip
eq, ne, lt, le, gt, ge = equal, not_equal, less, less_equal, greater, greater_equal
asin, acos, atan, atan2, asinh, acosh, atanh = arcsin, arccos, arctan, arctan2, arcsinh, arccosh, arctanh
amax, amin = max, min
mm = bmm = mv = matmul
cat = concat = concatenate
permute, unsqueeze, movedim = permute_dims, expand_dims, moveaxis
unbind, tensor_split, repeat_interleave = unstack, array_split, repeat
empty, empty_like, as_tensor, from_numpy = zeros, zeros_like, asarray, tensor

bool, uint8, int8, int16, long = np.bool_, np.uint8, np.int8, np.int16, np.int64
half = float16 = np.float16
float, double = np.float32, np.float64
cfloat, cdouble = np.complex64, np.complex128
finfo, iinfo = np.finfo, np.iinfo
pi, e, inf, nan, newaxis = np.pi, np.e, np.inf, np.nan, None

__all__ = [
    "abs",
    "acos",
    "acosh",
    "amax",
    "amin",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bmm",
    "bool",
    "cat",
    "cdouble",
    "cfloat",
    "clamp",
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
    "gt",
    "half",
    "iinfo",
    "inf",
    "int8",
    "int16",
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
    "permute",
    "pi",
    "pow",
    "repeat_interleave",
    "sub",
    "take_along_dim",
    "tensor_split",
    "uint8",
    "unbind",
    "unsqueeze",
]  # fmt: skip
