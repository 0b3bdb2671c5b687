"""Sorting, searching, running totals and extremes by index: native code gives just what NumPy does."""

import numpy as np
import pytest

import tinygrad_hw as tg

DTYPES = ["float32", "float64", "int8", "uint32", "int64", "uint64", "bool"]


def awkward(dtype, *shape):
    """With many ties, and the ends of the dtype's range."""
    if dtype == "bool":
        choices = [False, True]
    elif dtype.startswith("float"):
        choices = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -2.5, -1, 1, 3]
    else:
        choices = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 2, 3]
    return tg.tensor(np.random.default_rng(0).choice(np.array(choices, dtype), shape))


def check(function, *arguments):
    compiled = tg.jit(function)
    assert "numpy" not in compiled.kernels(*arguments)
    for actual, expected in zip(compiled(*arguments), function(*arguments), strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorting_is_stable_and_puts_nan_last(dtype):
    def orders(x):
        return tg.argsort(x, 1), tg.argsort(x, 0, descending=True), tg.sort(x[:, :1], 1), x.topk(2, 2).indices

    check(orders, awkward(dtype, 5, 19, 3))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_first_few_of_a_long_row_are_those_of_a_stable_sort(dtype):
    def choices(x):
        return *x.topk(4), x.T[:17].topk(4, 0, largest=False).indices, x[0, :21].topk(5).indices

    check(choices, awkward(dtype, 3, 301))


def test_a_long_sort_is_left_to_numpy(same):
    x, order = tg.randn(2, 300), tg.jit(lambda x: (tg.argsort(x), x.topk(200).indices))
    assert order.kernels(x).count("numpy") == 2
    same(order(x), (tg.argsort(x), x.topk(200).indices))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_search_finds_either_side_of_equal_values(dtype):
    def places(known, sought):
        within = tg.searchsorted(known[0, :8], sought[0].astype(np.float64), "right")
        return tg.searchsorted(known, sought), tg.searchsorted(known[1, :1], sought), within

    check(places, tg.sort(awkward(dtype, 2, 13)), awkward(dtype, 2, 40))


@pytest.mark.parametrize("dtype", DTYPES)
@np.errstate(all="ignore")
def test_running_totals_have_the_bits_of_eager_ones(dtype):
    def totals(x):
        return x.cumsum(0), x.cumsum(1), x.cumprod(2), x[:1].cumsum(0), x[0, :, 0].cumsum(0), x.prod(2)

    check(totals, awkward(dtype, 4, 9, 3))


def test_one_long_product_is_eager_code_s(same):
    x = 1 + tg.randn(500) / 100
    same(tg.jit(tg.prod)(x), tg.prod(x))


def test_a_long_running_sum_of_narrow_floats_does_not_drift():
    check(lambda x: [x.cumsum(1)], tg.full((2, 20_000), 0.1))


def test_a_step_with_running_totals_and_choices_is_divided(same):
    def function(x, w):
        h = (x @ w).tanh().cumsum(1)
        return (h @ w).tanh().cumprod(1) @ w + tg.argsort(x[:, :8], 1).sum(1, keepdims=True)

    x, w = tg.randn(1024, 64, dtype=np.float64), tg.randn(64, 64, dtype=np.float64) / 8
    compiled = tg.jit(function)
    same(compiled(x, w), function(x, w))
    assert all("chunks" in line for line in compiled.kernels(x, w).splitlines() if "iterations" in line)


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
@np.errstate(all="ignore")
def test_extremes_by_index_see_every_value_that_goes_to_a_place(dtype):
    def extremes(x, index, values):
        return (
            x.scatter_reduce(0, index, values, "amax"),
            x.T.scatter_reduce(1, index.T, values.T, "amin", include_self=False),
            x.scatter_reduce(0, tg.zeros_like(index), values, "amax"),
            tg.segment_max(values, index[:, 0], 6),
        )

    check(extremes, awkward(dtype, 4, 19), tg.randint(-4, 4, (9, 19)) % 4, awkward(dtype, 9, 19))
