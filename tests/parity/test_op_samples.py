"""PyTorch's own samples of its ops: each agrees, raises a clear error, or is a documented difference.

By default some samples of each op run, and few ops are compiled. TINYGRAD_HW_ALL_SAMPLES=1 runs them all.
"""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import tinygrad_hw as tg

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest", reason="PyTorch's samples need it: pip install expecttest")

from . import op_samples  # noqa: E402
from .differences import DIFFERENCES, listed  # noqa: E402
from .op_samples import OPS, leaves, to_numpy, walk  # noqa: E402

IS_THOROUGH = bool(os.environ.get("TINYGRAD_HW_ALL_SAMPLES"))
LIMITS = None if IS_THOROUGH else dict(zip(op_samples.DTYPES, (12, 2, 3, 2, 3), strict=True))
PAGE = (Path(__file__).parents[2] / "docs/operations.md").read_text()

# The result's shape, or a Python value, depends on the data.
EAGER_ONLY = "allclose|equal|item|masked_select|nonzero|argwhere|unique.*"
# Its second derivative there disagrees with differences of its own gradient.
WRONG_IN_PYTORCH = "nn.functional.linear_cross_entropy.chunked"
SIZED_BY_A_TENSOR = ("narrow", "tensor_split", "repeat_interleave")  # In some of their samples.


@pytest.fixture(scope="module")
def outcomes():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # The samples are tiny, and idle threads spin.
    yield {name: op_samples.outcomes(op, LIMITS) for name, op in OPS.items()}
    torch.set_num_threads(threads)


def test_no_difference_is_unlisted(outcomes):
    unlisted = {x.op: str(x) for x in leaves(outcomes) if x.differs and not listed(x)}
    assert not unlisted, "\n".join(unlisted.values())


@pytest.mark.skipif(not IS_THOROUGH, reason="needs TINYGRAD_HW_ALL_SAMPLES=1")
def test_no_listed_difference_is_gone(outcomes):
    found = {row for x in leaves(outcomes) if x.differs for row in listed(x)}
    assert found == {row for row, covers in DIFFERENCES.items() if covers}


def test_the_manual_shows_the_differences():
    section = PAGE.partition("Ambiguous calls that follow NumPy\n")[2]
    assert re.findall(r"^\| (.*?) \|", section, re.MULTILINE) == ["call", *DIFFERENCES]


def test_we_have_as_many_ops_as_the_manual_says(outcomes):
    promised = int(re.search(r"at least (\d+) of", PAGE)[1])
    assert sum(map(op_samples.is_had, outcomes.values())) >= promised >= 480


def cases(outcomes, name):
    """Agreeing samples with floats in them, as functions of those floats in each library."""
    agreeing = [
        x
        for x in leaves(outcomes[name])
        if (x.verdict, x.dtype) == ("agrees", "float64")
        and x.form in ("function", "method")
        and x.is_repeatable
    ]
    useful = [x for x in agreeing if (found := floats_of(x)) and all(part.numel() for part in found)]
    count = 4 if IS_THOROUGH else 1
    for outcome in useful[len(useful) // (2 * count) :: len(useful) // count + 1]:
        ours, theirs = op_samples.forms(OPS[name])[outcome.form]
        arrays = [to_numpy(x) for x in floats_of(outcome)]
        yield bound(tg, ours, outcome), bound(torch, theirs, outcome), arrays


def is_float(x):
    return torch.is_tensor(x) and x.dtype == torch.float64


def floats_of(outcome):
    return list(filter(is_float, leaves((outcome.args, outcome.kwargs))))


def bound(library, function, outcome):
    convert = op_samples.to_ours if library is tg else op_samples.fresh
    hole = object()
    template = walk(lambda x: hole if is_float(x) else convert(x), (outcome.args, outcome.kwargs))
    process = op_samples.rebound(outcome.process, library)

    def call(*floats):
        remaining = iter(floats)
        args, kwargs = walk(lambda x: next(remaining) if x is hole else x, template)
        return [x for x in leaves(process(function(*args, **kwargs))) if x is not None]

    return call


def assert_close(ours, theirs, is_rough=False):
    ours, theirs = ([to_numpy(x) for x in results] for results in (ours, theirs))
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    assert not op_samples.mismatch(ours, theirs, is_rough or any(x.itemsize < 8 for x in ours))


def check_compiled(ours, theirs, arrays):
    step = tg.jit(ours)
    for factor in (1, 0.9):
        tensors = [tg.tensor(factor * x) for x in arrays]
        assert_close(step(*tensors), ours(*tensors))


def check_mapped(ours, theirs, arrays):
    batched = tg.vmap(ours)(*(tg.stack([0.9 * x, x]) for x in arrays))
    assert_close([x[1] for x in batched], ours(*map(tg.tensor, arrays)))


def second_derivatives(library, function, arrays):
    inputs = [library.tensor(x, requires_grad=True) for x in arrays]
    total = sum(x.sin().sum() for x in inputs) + op_samples.weighted_sum(library, function(*inputs)) ** 2
    firsts = library.autograd.grad(total, inputs, create_graph=True)
    return library.autograd.grad(op_samples.weighted_sum(library, firsts), inputs)


def check_second_order(ours, theirs, arrays):
    try:
        wanted = second_derivatives(torch, theirs, arrays)
    except RuntimeError:  # PyTorch has none to compare with.
        return
    if all(x.isfinite().all() for x in wanted):
        # The two libraries' agree to only five digits for `matrix_exp`.
        assert_close(second_derivatives(tg, ours, arrays), wanted, is_rough=True)


@pytest.mark.parametrize("check", [check_compiled, check_mapped, check_second_order])
def test_each_op_under_a_transform(outcomes, check):
    names = [name for name in OPS if not re.fullmatch(EAGER_ONLY, name)]
    if check is check_compiled and not IS_THOROUGH:
        names = names[::12]
    if check is check_second_order:
        names = [name for name in names if OPS[name].supports_autograd and name != WRONG_IN_PYTORCH]
    failures = {}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for name in names:
            for case in cases(outcomes, name):
                try:
                    check(*case)
                except Exception as error:
                    if isinstance(error, tg.TraceError) and name in SIZED_BY_A_TENSOR:
                        continue
                    failures[name] = f"{name}: {type(error).__name__}: {' '.join(str(error).split())[:200]}"
    assert not failures, "\n".join(failures.values())
