"""The compiler's forms of the transcendental functions, against exact references."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.ops.pointwise import approximations

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The reference, and the largest error in units in the last place.
BOUNDS = {
    "exp": (np.exp, 2),
    "expm1": (np.expm1, 3),
    "tanh": (np.tanh, 4),
    "log": (np.log, 2),
    "log2": (np.log2, 3),
    "log1p": (np.log1p, 2),
    "erf": (special.erf, 4),
}


def samples(dtype):
    """Every magnitude, subnormals included, and densely the ranges in which the functions bend."""
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    patterns = rng.integers(0, 256, 50_000 * size, np.uint8).view(dtype)
    dense = [rng.uniform(-reach, reach, 30_000).astype(dtype) for reach in (1, 3, 30, 110, 750)]
    return np.concatenate([patterns[np.isfinite(patterns)], *dense])


def ulps(function, reference, x):
    result = function(x)
    assert result.dtype == x.dtype
    exact = reference(x.astype(np.longdouble if reference.__name__ in dir(np) else np.float64))
    rounded = exact.astype(x.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(result[~finite], rounded[~finite])
    return np.where(finite, abs(result - exact) / np.spacing(abs(rounded)), 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
class TestAccuracy:
    @pytest.mark.parametrize("name", BOUNDS)
    def test_error_bound(self, name, dtype):
        reference, bound = BOUNDS[name]
        assert ulps(getattr(approximations, name), reference, samples(dtype)).max() <= bound
        assert ulps(lambda x: tg.jit(getattr(tg, name))(x).numpy(), reference, samples(dtype)).max() <= bound

    def test_erfc_loses_no_more_than_the_rounding_of_its_exponent(self, dtype):
        x = samples(dtype)
        assert (ulps(approximations.erfc, special.erfc, x) <= 16 + 2 * np.clip(x, 0, 30) ** 2)[x < 26].all()

    def test_the_slope_of_the_sigmoid_is_right_down_to_subnormals(self, dtype):
        def exact(x):
            small = np.exp(-abs(x.astype(np.longdouble)))
            return small / (1 + small) ** 2

        slope = tg.jit(tg.grad(lambda x: x.sigmoid().sum()))
        assert ulps(lambda x: slope(tg.tensor(x)).numpy(), exact, samples(dtype)).max() <= 6

    @pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
    def test_gelu_and_its_slope_keep_their_tails(self, dtype, wrap):
        x = np.linspace(-12, 12, 20_001).astype(dtype)
        wide = x.astype(float)
        below, rise = special.ndtr(wide), wide * np.exp(-wide * wide / 2) / np.sqrt(2 * np.pi)
        value = wrap(F.gelu)(tg.tensor(x)).numpy()
        slope = wrap(tg.grad(lambda x: F.gelu(x).sum()))(tg.tensor(x)).numpy()
        bound = np.finfo(dtype).eps * (8 + 2 * np.minimum(wide, 0) ** 2)
        assert (abs(value - wide * below) <= bound * abs(wide * below)).all()
        assert (abs(slope - (below + rise)) <= bound * (below + abs(rise))).all()

    def test_quarter_sine(self, dtype):
        x = np.linspace(-np.pi / 2, np.pi / 2, 100_001).astype(dtype)
        assert ulps(approximations.quarter_sine, np.sin, x).max() <= 3

    @pytest.mark.parametrize("name", [*BOUNDS, "erfc"])
    def test_special_values_are_exact(self, name, dtype):
        x = np.array([0, np.inf, -np.inf, np.nan], dtype)
        reference = getattr(special if name.startswith("erf") else np, name)
        np.testing.assert_array_equal(getattr(approximations, name)(x), reference(x), strict=True)


def test_compiling_gelu_and_erf_does_not_wait_for_scipy():
    script = """
import sys, tinygrad_hw as tg
tg.jit(tg.grad(lambda x: tg.nn.functional.gelu(x).erf().erfc().sum()))(tg.ones(3))
assert "scipy.special" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
