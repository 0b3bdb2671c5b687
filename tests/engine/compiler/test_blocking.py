"""Products that are cut into blocks for the caches, or that add to their results in place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.compiler import debug, tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.nn import functional as F


def nests_of(function, *arguments):
    """What a compiled function returns, and its kernels."""
    plans = {}
    with debug.after_each_pass(plans.__setitem__):
        result = tg.jit(function)(*arguments)
    return result, plans["allocate"].nests


def with_tiny_caches(patch, cores=2, depth=16):
    target = native.host()._replace(cache_bytes=8192, cores=cores)
    patch.setattr(native, "host", lambda: target)
    for name, value in {"STREAMED_ROWS": 0, "PACKING_REUSE": 2, "SMALL_UNBLOCKED_SHARE": 0}.items():
        patch.setattr(tuning, name, value)
    patch.setattr(tuning, "BLOCK_DEPTH", depth)
    patch.setattr(tuning, "PACKED_DEPTH", depth)


def whole_numbers(*shape, dtype="float32"):
    """Their sums are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


@settings(max_examples=30, deadline=None)
@given(
    sides=st.tuples(st.integers(2, 70), st.integers(2, 70), st.integers(2, 200)),
    batches=st.sampled_from([((), ()), ((3,), ()), ((2,), (2,)), ((2, 1), (3,))]),
    flips=st.tuples(st.booleans(), st.booleans()),
    dtype=st.sampled_from(["float32", "float64"]),
    cores=st.sampled_from([2, 5]),
)
def test_blocked_products_of_any_size_and_layout_are_exact(sides, batches, flips, dtype, cores):
    m, k, n = sides
    shapes = [matrix[::-1] if flip else matrix for matrix, flip in zip([(m, k), (k, n)], flips, strict=True)]
    a, b = (whole_numbers(*batch, *x, dtype=dtype) for batch, x in zip(batches, shapes, strict=True))

    def product(a, b):
        return (a.mT if flips[0] else a) @ (b.mT if flips[1] else b)

    with pytest.MonkeyPatch.context() as patch:
        with_tiny_caches(patch, cores)
        result, _ = nests_of(product, tg.tensor(a), tg.tensor(b))
    np.testing.assert_array_equal(result.numpy(), product(a, b))


@pytest.mark.parametrize("transposed", [False, True])
def test_rows_are_packed_only_if_the_sum_runs_across_them(monkeypatch, transposed):
    with_tiny_caches(monkeypatch)
    a, b = whole_numbers(67, 67), whole_numbers(67, 150)
    result, (nest,) = nests_of(lambda a, b: (a.T if transposed else a) @ b, tg.tensor(a), tg.tensor(b))
    assert nest.blocks.packs_rows == transposed
    np.testing.assert_array_equal(result.numpy(), (a.T if transposed else a) @ b)


def test_a_blocked_product_ignores_what_its_result_held_before(monkeypatch):
    with_tiny_caches(monkeypatch)
    product, b = tg.jit(lambda a, b: (a @ b) * 2), tg.ones(50, 100)
    assert np.isnan(product(tg.full((40, 50), np.nan), b).numpy()).all()
    assert (product(tg.ones(40, 50), b).numpy() == 100).all()


def test_blocked_convolutions_train_as_in_eager_code(monkeypatch, like_eager):
    with_tiny_caches(monkeypatch, depth=64)

    def scenario(wrap):
        x, w = (tg.tensor(whole_numbers(*x, dtype="float64")) for x in [(20, 9, 7, 7), (33, 9, 2, 3)])
        return wrap(tg.grad(lambda x, w: F.conv2d(x, w).square().sum(), (0, 1)))(x, w)

    like_eager(scenario)


@pytest.mark.parametrize(("width", "is_blocked"), [(1024, True), (1000, False)])
def test_only_operands_that_outgrow_the_cache_get_blocks(monkeypatch, width, is_blocked):
    """Rows that are 4,096 bytes apart can use one set of the cache in 64."""
    target = native.host()._replace(cache_bytes=2**19)
    monkeypatch.setattr(native, "host", lambda: target)
    monkeypatch.setattr(tuning, "BARRIER_COST", 10**12)
    _, nests = nests_of(lambda a, b: a.T @ b, tg.ones(256, width), tg.ones(256, 1200))
    assert any(nest.blocks for nest in nests) == is_blocked


@pytest.mark.parametrize("length", [4097, 5120, 6000])
def test_a_long_product_with_a_large_result_stores_no_sums_of_blocks(monkeypatch, length):
    monkeypatch.setattr(tuning, "MAX_STORED_SUMS", 100)
    monkeypatch.setattr(tuning, "BARRIER_COST", 10**12)
    a, b = whole_numbers(37, length), whole_numbers(length, 50)
    result, nests = nests_of(lambda a, b: a @ b, tg.tensor(a), tg.tensor(b))
    assert any(nest.kernel.accumulate for nest in nests)
    np.testing.assert_array_equal(result.numpy(), a @ b)


def test_a_long_loop_ends_in_a_shorter_tile_and_a_small_kernel_overlaps(monkeypatch):
    monkeypatch.setattr(tuning, "BARRIER_COST", 10**12)
    width = 13 * native.host().vector_bytes // 4
    for rows, depth, overlaps in [(480, 300, False), (13, 3, True)]:
        a, b = whole_numbers(rows, depth), whole_numbers(depth, width)
        result, (nest,) = nests_of(lambda a, b: a @ b, tg.tensor(a), tg.tensor(b))
        steps_back = any(loop.size % nest.span(loop) for loop in nest.overlapping)
        assert steps_back == overlaps
        np.testing.assert_array_equal(result.numpy(), a @ b)
