"""The array functions, by NumPy's names: primitives by family, and the functions composed from them."""

from ..core.binding import describe_methods
from ..core.methods import Methods
from . import fft, linalg, sparse, special
from .contractions.added_products import addbmm, addmm, addmv, addr, baddbmm, matvec, vecmat
from .contractions.einsum import einsum
from .contractions.products import cross, dot, inner, kron, matmul, outer, tensordot, vdot, vecdot
from .contractions.sparse_products import spmm
from .creation import (
    arange,
    asarray,
    eye,
    from_dlpack,
    full,
    full_like,
    linspace,
    logspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from .dialects import aliases, linalg_names, numpy_defaults  # noqa: F401
from .dialects.aliases import *  # noqa: F403
from .dialects.ambiguous import (
    add,
    gradient,
    max,
    median,
    min,
    nanmedian,
    nonzero,
    sort,
    split,
    squeeze,
    std,
    transpose,
    tril_indices,
    triu_indices,
    var,
)
from .dialects.linalg_names import *  # noqa: F403
from .dialects.pytorch import cdist, masked_select, norm
from .movement.assembling import (
    block,
    block_diag,
    cartesian_prod,
    combinations,
    delete,
    diagflat,
    insert,
    resize,
)
from .movement.coordinates import unravel_index
from .movement.diagonals import diag, diag_embed, diagonal, trace, tril, triu
from .movement.gathering import argwhere, gather, index_select, take, take_along_axis
from .movement.indexing import getitem, setitem
from .movement.orientation import as_strided, fliplr, flipud, matrix_transpose, rot90
from .movement.repetition import broadcast_arrays, flip, meshgrid, pad, repeat, roll, tile
from .movement.replacing import (
    diagonal_scatter,
    index_copy,
    index_fill,
    index_put,
    index_reduce,
    masked_scatter,
    select_scatter,
    slice_scatter,
)
from .movement.scattering import (
    index_add,
    put_along_axis,
    scatter,
    scatter_add,
    scatter_reduce,
    segment_max,
    segment_mean,
    segment_min,
    segment_sum,
)
from .movement.shape import (
    broadcast_to,
    concatenate,
    expand_dims,
    flatten,
    moveaxis,
    permute_dims,
    ravel,
    reshape,
    stack,
    swapaxes,
)
from .movement.splitting import (
    append,
    array_split,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    chunk,
    column_stack,
    dsplit,
    dstack,
    hsplit,
    hstack,
    narrow,
    select,
    split_with_sizes,
    unflatten,
    unstack,
    vsplit,
    vstack,
)
from .pointwise.activations import log_softmax, relu, sigmoid, softmax, softplus
from .pointwise.complex_numbers import (
    adjoint,
    angle,
    complex,
    conj,
    conjugate,
    imag,
    is_complex,
    isreal,
    polar,
    real,
    sgn,
    view_as_complex,
    view_as_real,
)
from .pointwise.elementwise import (
    absolute,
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
    masked_fill,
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
    tanh,
    where,
)
from .pointwise.floats import (
    around,
    degrees,
    divmod,
    fabs,
    fix,
    float_power,
    fmax,
    fmin,
    frac,
    frexp,
    heaviside,
    isneginf,
    isposinf,
    ldexp,
    logaddexp2,
    modf,
    nextafter,
    positive,
    radians,
    signbit,
)
from .pointwise.integers import bitwise_left_shift, bitwise_right_shift, gcd, lcm, left_shift, right_shift
from .pointwise.logits import log, log2, log10, subtract
from .pointwise.mathematics import (
    allclose,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    array_equal,
    cbrt,
    copysign,
    cosh,
    deg2rad,
    exp2,
    fmod,
    hypot,
    isclose,
    lerp,
    logaddexp,
    logical_xor,
    nan_to_num,
    rad2deg,
    rint,
    round,
    rsqrt,
    sinc,
    sinh,
    tan,
    trunc,
)
from .reducing.counting import bincount, histc, histogram, isin, unique, unique_consecutive
from .reducing.cumulative import cumprod, cumsum, diff, logcumsumexp, prod
from .reducing.distances import dist, renorm
from .reducing.missing_values import (
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from .reducing.order_statistics import kthvalue, mode, msort, nanpercentile, nanquantile, percentile, quantile
from .reducing.reductions import all, any, argmax, argmin, logsumexp, mean, sum
from .reducing.running_maximum import cummax, cummin
from .reducing.sorting import argsort, bucketize, searchsorted, topk
from .reducing.statistics import aminmax, average, corrcoef, count_nonzero, cov, ptp, std_mean, var_mean
from .rng.random import (
    get_rng_state,
    manual_seed,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    set_rng_state,
)
from .rng.sampling import bernoulli, binomial, multinomial, normal, poisson, randint_like, uniform
from .signals.calculus import cumulative_trapezoid, ediff1d, interp, trapezoid, trapz, unwrap
from .signals.polynomials import convolve, correlate, polyadd, polyder, polyint, polysub, polyval, vander
from .signals.short_time import (
    bartlett_window,
    blackman_window,
    hamming_window,
    hann_window,
    istft,
    kaiser_window,
    stft,
)
from .special import erfinv, logit, xlogy
from .special.bessel import i0
from .special.gamma_functions import digamma, lgamma, polygamma
from .special.gamma_functions import gammainc as igamma
from .special.gamma_functions import gammaincc as igammac
from .special.gamma_functions import multigammaln as mvlgamma

__all__ = [
    "absolute", "add", "addbmm", "addmm", "addmv", "addr", "adjoint", "all", "allclose", "aminmax", "angle",
    "any", "append", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "argmax", "argmin", "argsort", "argwhere", "around", "array_equal", "array_split", "as_strided",
    "asarray", "astype", "atleast_1d", "atleast_2d", "atleast_3d", "average", "baddbmm", "bartlett_window",
    "bernoulli", "bincount", "binomial", "bitwise_and", "bitwise_left_shift", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "blackman_window", "block", "block_diag", "broadcast_arrays",
    "broadcast_to", "bucketize", "cartesian_prod", "cbrt", "cdist", "ceil", "chunk", "clip", "column_stack",
    "combinations", "complex", "concatenate", "conj", "conjugate", "convolve", "copy", "copysign", "corrcoef",
    "correlate", "cos", "cosh", "count_nonzero", "cov", "cross", "cummax", "cummin", "cumprod", "cumsum",
    "cumulative_trapezoid", "deg2rad", "degrees", "delete", "diag", "diag_embed", "diagflat", "diagonal",
    "diagonal_scatter", "diff", "digamma", "dist", "divide", "divmod", "dot", "dsplit", "dstack", "ediff1d",
    "einsum", "equal", "erf", "erfc", "erfinv", "exp", "exp2", "expand_dims", "expm1", "eye", "fabs", "fft",
    "fix", "flatten", "flip", "fliplr", "flipud", "float_power", "floor", "floor_divide", "fmax", "fmin",
    "fmod", "frac", "frexp", "from_dlpack", "full", "full_like", "gather", "gcd", "get_rng_state", "getitem",
    "gradient", "greater", "greater_equal", "hamming_window", "hann_window", "heaviside", "histc",
    "histogram", "hsplit", "hstack", "hypot", "i0", "igamma", "igammac", "imag", "index_add", "index_copy",
    "index_fill", "index_put", "index_reduce", "index_select", "inner", "insert", "interp", "invert",
    "is_complex", "isclose", "isfinite", "isin", "isinf", "isnan", "isneginf", "isposinf", "isreal", "istft",
    "kaiser_window", "kron", "kthvalue", "lcm", "ldexp", "left_shift", "lerp", "less", "less_equal", "lgamma",
    "linalg", "linspace", "log", "log1p", "log2", "log10", "log_softmax", "logaddexp", "logaddexp2",
    "logcumsumexp", "logical_and", "logical_not", "logical_or", "logical_xor", "logit", "logspace",
    "logsumexp", "manual_seed", "masked_fill", "masked_scatter", "masked_select", "matmul",
    "matrix_transpose", "matvec", "max", "maximum", "mean", "median", "meshgrid", "min", "minimum", "mode",
    "modf", "moveaxis", "msort", "multinomial", "multiply", "mvlgamma", "nan_to_num", "nancumprod",
    "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile",
    "nanstd", "nansum", "nanvar", "narrow", "negative", "nextafter", "nonzero", "norm", "normal", "not_equal",
    "ones", "ones_like", "outer", "pad", "percentile", "permute_dims", "poisson", "polar", "polyadd",
    "polyder", "polygamma", "polyint", "polysub", "polyval", "positive", "power", "prod", "ptp",
    "put_along_axis", "quantile", "rad2deg", "radians", "rand", "rand_like", "randint", "randint_like",
    "randn", "randn_like", "randperm", "ravel", "real", "reciprocal", "relu", "remainder", "renorm", "repeat",
    "reshape", "resize", "right_shift", "rint", "roll", "rot90", "round", "rsqrt", "scatter", "scatter_add",
    "scatter_reduce", "searchsorted", "segment_max", "segment_mean", "segment_min", "segment_sum", "select",
    "select_scatter", "set_rng_state", "setitem", "sgn", "sigmoid", "sign", "signbit", "sin", "sinc", "sinh",
    "slice_scatter", "softmax", "softplus", "sort", "sparse", "special", "split", "split_with_sizes", "spmm",
    "sqrt", "square", "squeeze", "stack", "std", "std_mean", "stft", "subtract", "sum", "swapaxes", "take",
    "take_along_axis", "tan", "tanh", "tensor", "tensordot", "tile", "topk", "trace", "transpose",
    "trapezoid", "trapz", "tril", "tril_indices", "triu", "triu_indices", "trunc", "unflatten", "uniform",
    "unique", "unique_consecutive", "unravel_index", "unstack", "unwrap", "vander", "var", "var_mean", "vdot",
    "vecdot", "vecmat", "view_as_complex", "view_as_real", "vsplit", "vstack", "where", "xlogy", "zeros",
    "zeros_like",
]  # fmt: skip
__all__ += aliases.__all__
__all__ += linalg_names.__all__

describe_methods(Methods)  # Only now are all their functions registered.
