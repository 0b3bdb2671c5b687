"""The array functions, by NumPy's names: primitives by family, and the functions composed from them."""

from . import linalg
from .activations import log_softmax, relu, sigmoid, softmax, softplus
from .creation import (
    arange,
    asarray,
    eye,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from .cumulative import cumprod, cumsum, diff, logcumsumexp, prod
from .diagonals import diag, diag_embed, diagonal, trace, tril, triu
from .elementwise import (
    absolute,
    add,
    astype,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    ceil,
    clip,
    copy,
    cos,
    divide,
    equal,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    floor_divide,
    greater,
    greater_equal,
    invert,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log1p,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    power,
    reciprocal,
    remainder,
    sign,
    sin,
    sqrt,
    square,
    subtract,
    tanh,
    where,
)
from .elementwise import absolute as abs
from .gathering import argwhere, gather, index_select, nonzero, take, take_along_axis
from .indexing import getitem, setitem
from .logits import log, log2
from .mathematics import rsqrt
from .products import dot, matmul, outer
from .random import manual_seed, rand, rand_like, randint, randn, randn_like, randperm
from .reductions import all, any, argmax, argmin, logsumexp, max, mean, min, std, sum, var
from .repetition import broadcast_arrays, flip, meshgrid, pad, repeat, roll, tile
from .shape import (
    broadcast_to,
    concatenate,
    expand_dims,
    moveaxis,
    permute_dims,
    ravel,
    reshape,
    squeeze,
    stack,
    swapaxes,
    transpose,
)
from .sorting import argsort, sort, topk
from .splitting import (
    append,
    array_split,
    atleast_1d,
    atleast_2d,
    chunk,
    column_stack,
    hstack,
    narrow,
    split,
    split_with_sizes,
    unflatten,
    unstack,
    vstack,
)

__all__ = [
    "abs", "absolute", "add", "all", "any", "append", "arange", "argmax", "argmin", "argsort", "argwhere",
    "array_split", "asarray", "astype", "atleast_1d", "atleast_2d", "bitwise_and", "bitwise_or",
    "bitwise_xor", "broadcast_arrays", "broadcast_to", "ceil", "chunk", "clip", "column_stack",
    "concatenate", "copy", "cos", "cumprod", "cumsum", "diag", "diag_embed", "diagonal", "diff", "divide",
    "dot", "equal", "erf", "erfc", "exp", "expand_dims", "expm1", "eye", "flip", "floor", "floor_divide",
    "full", "full_like", "gather", "getitem", "greater", "greater_equal", "hstack", "index_select",
    "invert", "isfinite", "isinf", "isnan", "less", "less_equal", "linalg", "linspace", "log", "log1p",
    "log2", "log_softmax", "logcumsumexp", "logical_and", "logical_not", "logical_or", "logsumexp",
    "manual_seed", "matmul", "max", "maximum", "mean", "meshgrid", "min", "minimum", "moveaxis", "multiply",
    "narrow", "negative", "nonzero", "not_equal", "ones", "ones_like", "outer", "pad", "permute_dims",
    "power", "prod", "rand", "rand_like", "randint", "randn", "randn_like", "randperm", "ravel",
    "reciprocal", "relu", "remainder", "repeat", "reshape", "roll", "rsqrt", "setitem", "sigmoid", "sign",
    "sin", "softmax", "softplus", "sort", "split", "split_with_sizes", "sqrt", "square", "squeeze", "stack",
    "std", "subtract", "sum", "swapaxes", "take", "take_along_axis", "tanh", "tensor", "tile", "topk",
    "trace", "transpose", "tril", "triu", "unflatten", "unstack", "var", "vstack", "where", "zeros",
    "zeros_like",
]  # fmt: skip
