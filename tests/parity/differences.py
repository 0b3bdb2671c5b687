"""Which outcomes of PyTorch's samples each row of the table in docs/operations.md accounts for."""

import re

WHOLE = ("int64", "bool")


def _of(ops, verdicts, when=lambda outcome: True):
    """The outcomes of the ops that match a pattern, with one of these verdicts."""
    return lambda x: bool(re.fullmatch(ops, x.op)) and x.verdict in verdicts.split() and when(x)


def _is_function(outcome):
    return outcome.form == "function"


def _is_tie(outcome):
    """Random floats have no ties. The indices are the last result."""
    are_indices = outcome.op == "argsort" or outcome.detail.startswith("#1")
    return outcome.dtype in WHOLE and are_indices and not outcome.kwargs.get("stable")


def _is_wider_float(outcome):
    has_whole_operand = re.search(r"(int\d+|bool)\b", outcome.call)
    return has_whole_operand and outcome.detail in ("float64 for float32", "complex128 for complex64")


# By the first cell of the row. None stands for a row that no sample reaches.
DIFFERENCES = {
    "`x.var()`, `x.std(1)`": _of("var|std", "values", lambda x: not {"dim", "keepdim"} & x.kwargs.keys()),
    "`x.max(1)`, `x.min(1)`, `tg.sort(x)`": _of(
        r"(max|min)\.reduction_with_dim|sort", "shape", lambda x: len(x.args) <= 2
    ),
    "`tg.nonzero(x)`": None,
    "`tg.split(x, 2)`, `tg.split(x, [1, 3])`": _of(r"split(\.list_args)?", "shape", _is_function),
    "`tg.equal(x, y)`": _of("equal", "shape", _is_function),
    "`tg.meshgrid(a, b)`": None,
    "`tg.cross(a, b)`": None,
    "`tg.flip(x, 0)`, `tg.fliplr(x)`, `tg.flipud(x)`, `tg.rot90(x)`; `x.flatten()`": None,
    "`cumsum`, `cumprod`, `argsort` and `unfold` of a single number": _of(
        "cumsum|cumprod|argsort|unfold", "shape", lambda x: not x.args[0].ndim
    ),
    "the indices of `argsort`, `topk`, `kthvalue`, `median` and `mode`, among equal values": _of(
        "argsort|topk|kthvalue|median|mode", "values", _is_tie
    ),
    "`heaviside` of NaN": None,
    "integers that are divided, or meet floats; [other dtypes](from-pytorch.md#dtypes)": _of(
        ".*", "dtype", _is_wider_float
    ),
    "`tg.reciprocal` of integers": _of("reciprocal", "values dtype", lambda x: x.dtype in WHOLE),
    "`heaviside` of integers; `square` and `sum_to_size` of booleans": _of(
        "heaviside|square|sum_to_size", "dtype", lambda x: x.dtype in WHOLE
    ),
    "`avg_pool*`, `hardtanh` and `local_response_norm` of integers": _of(
        r"nn\.functional\.(avg_pool\dd|hardtanh|local_response_norm)",
        "values dtype",
        lambda x: x.dtype == "int64",
    ),
    "`arange`, `linspace` and `logspace`, with float bounds and an integer `dtype`": _of(
        r"(arange|linspace|logspace)(\..*)?", "shape values", lambda x: x.dtype == "int64"
    ),
    "`linalg.solve(a, b)`, where `b` fits both as vectors and as matrices": _of(
        r"linalg\.solve(_ex)?", "shape", lambda x: x.args[1].shape == x.args[0].shape[:-1]
    ),
    "`linalg.lstsq(a, b)`, where `a` is a batch of one matrix and `b` a matrix": None,
    "`linalg.pinv(a, hermitian=True)`, where `a` is not": _of(r"linalg\.pinv\.hermitian", "values"),
    "the gradients of `eigh` and `eigvalsh` with `UPLO`, of `cholesky_solve` and of `cholesky_inverse`": _of(
        r"linalg\.eig(vals)?h|cholesky_(solve|inverse)", "gradient"
    ),
    "the gradient of a complex `cholesky`": _of(
        r"(linalg\.)?cholesky(_ex)?", "gradient", lambda x: x.dtype == "complex128"
    ),
    "the gradient of `ctc_loss`": _of(r"nn\.functional\.ctc_loss", "gradient"),
    "the gradient of `max_unpool*`, where an index repeats": _of(
        r"nn\.functional\.max_unpool\dd", "gradient"
    ),
    "the singular values from `linalg.lstsq`": _of(
        r"linalg\.lstsq", "gradient", lambda x: x.kwargs["driver"] in ("gelss", "gelsd")
    ),
    "`special.bessel_j0` and `bessel_y1` in float64": _of(
        r"special\.bessel_(j0|y1)", "values", lambda x: x.dtype == "float64"
    ),
}


def listed(outcome):
    """The rows that account for an outcome."""
    return [row for row, covers in DIFFERENCES.items() if covers and covers(outcome)]
