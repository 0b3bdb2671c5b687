"""Each quick function gives NumPy's result, on both sides of the sizes at which it changes its method."""

import itertools

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops import quick

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]
LAYOUTS = {
    "row-major": lambda x: x,
    "batch last": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "reversed": lambda x: x[::-1, :, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
}
AXES = [axes for count in range(4) for axes in itertools.combinations(range(3), count)]
SHAPES = [(2, 3, 4), (9, 1, 40), (20, 15, 17), (3, 2, 5000), (5000, 2, 3)]


def draw(shape, dtype, special=False, seed=0):
    random = np.random.default_rng(seed)
    x = 3 * random.standard_normal(shape)
    if special:
        x = np.where(random.random(shape) < 0.05, random.choice(SPECIAL, shape), x)
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_where_gives_the_same_bits(shape, dtype):
    condition = draw(shape, "f4", seed=1) > 0
    x, y = (draw(shape, dtype, special=True, seed=seed) for seed in (2, 3))
    for pair in [(x, y), (x, 0), (0, y), (x, -0.0), (x[0], y[:, :1]), (1, 2), (0.5, 0), (x, y.astype("f8"))]:
        ours, expected = quick.where(condition, *pair), np.where(condition, *pair)
        assert (ours.dtype, ours.shape, ours.tobytes()) == (expected.dtype, shape, expected.tobytes())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_sums_and_maxima_over_any_axes(shape, layout):
    x, odd = (LAYOUTS[layout](draw(shape, "f4", special)) for special in (False, True))
    for axes, keepdims in itertools.product(AXES, (False, True)):
        ours, exact = quick.sum(x, axes, keepdims), x.sum(axes, np.float64, keepdims=keepdims)
        assert (ours.dtype, ours.shape) == (x.dtype, exact.shape)
        assert np.all(abs(ours - exact) <= 16 * np.finfo("f4").eps * abs(x).sum(axes, keepdims=keepdims))
        for values in (x, odd, x > 0):
            expected = values.max(axes, keepdims=keepdims)
            np.testing.assert_array_equal(quick.max(values, axes, keepdims), expected, strict=True)


@pytest.mark.parametrize("shape", [(10**6, 2), (2, 10**6)])
def test_a_long_sum_does_not_drift(shape):
    sums = quick.sum(np.full(shape, 0.1, np.float32), (shape.index(10**6),), False)
    np.testing.assert_allclose(sums, 10**5, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(
    "function",
    [lambda y: y.sum((2, 3)), lambda y: y.mean((2, 3)), lambda y: F.softmax(y.flatten(2), -1)],
    ids=["sum", "mean", "softmax"],
)
def test_sums_over_the_result_of_a_convolution_do_not_drift(function, dtype):
    y = F.conv2d(tg.full((8, 1, 64, 64), 0.1, dtype=dtype), tg.ones(2, 1, 1, 1, dtype=dtype))
    exact = function(y.astype("f8")).numpy()
    np.testing.assert_allclose(function(y).numpy(), exact, rtol=4 * np.finfo(dtype).eps)


def test_a_wide_average_pool_in_float16_does_not_drift():
    assert F.avg_pool2d(tg.ones(1, 2, 64, 64, dtype="f2"), 64).flatten().tolist() == [1, 1]


def test_equal_rows_get_equal_sums():
    assert len(set(quick.sum(np.tile(draw(77, "f4"), (23, 1)), (1,), False))) == 1


@pytest.mark.parametrize("sides", list(itertools.product((0, 1, 3), repeat=3)))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_in_a_product_zero_does_not_cancel_nan(sides):
    for left, right in [(0.0, np.nan), (np.nan, 0.0), (2.0, 3.0)]:
        a, b = np.full(sides[:2], left), np.full(sides[1:], right)
        np.testing.assert_array_equal(quick.matmul(a, b), (a[..., None] * b).sum(axis=1), strict=True)


@pytest.mark.parametrize("function", [F.gelu, F.leaky_relu, lambda x: x**3, lambda x: x**4.0])
def test_a_large_tensor_gets_what_its_small_parts_get(function):
    def outcome(values):
        x = tg.tensor(values, requires_grad=True)
        y = function(x)
        return np.stack([y.numpy(), tg.gradients(y.sum(), x).numpy()])

    values = np.linspace(-4, 4, 3 * quick.MANY + 1, dtype=np.float32)
    in_parts = np.hstack([outcome(part) for part in np.array_split(values, 50)])
    np.testing.assert_allclose(outcome(values), in_parts, rtol=2e-6, atol=2e-7, strict=True)
