"""On a kink, a primitive's gradient must lie between its one-sided slopes."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.testing import GradientError, check_gradients


def op(forward, rule):
    return tg.primitive(rule, name="kinked")(lambda *xs: forward(*xs))


def relu(at_zero):
    return op(lambda x: np.maximum(x, 0), lambda g, out, x: g * np.where(x == 0, at_zero, x > 0))


def largest(share):
    return op(np.max, lambda g, out, x: g * share(x == out))


def maximum(tie):
    return op(
        np.maximum, lambda g, out, a, b: (g * np.where(a == b, tie, a > b), g * np.where(a == b, tie, b > a))
    )


def length(at_zero):
    return op(np.linalg.norm, lambda g, out, x: g * (x / out if out else np.full_like(x, at_zero)))


def unsort(g, out, x):
    return g[np.argsort(np.argsort(x))]


def middle(g, out, x):
    return g * (np.arange(len(x)) == np.argsort(x)[len(x) // 2])


ON_ZERO, TIED = [[-1.0, 0.0, 2.0]], [[3.0, 1.0, 3.0]]
RIGHT = {
    "relu, 0": (relu(0), ON_ZERO),
    "relu, 1": (relu(1), ON_ZERO),
    "relu, 0.3": (relu(0.3), ON_ZERO),
    "max, shared": (largest(lambda hit: hit / hit.sum()), TIED),
    "max, the first": (largest(lambda hit: hit & (hit.cumsum() == 1)), TIED),
    "maximum, halves": (maximum(0.5), [[1.0, 2.0], [1.0, 0.0]]),
    "norm, 0": (length(0), [np.zeros(3)]),
    "norm, inside the unit ball": (length(0.5), [np.zeros(3)]),
    "sort": (op(np.sort, unsort), [[2.0, 1.0, 2.0, 2.0, 2.0, 5.0]]),
    "median of three ties": (op(np.median, middle), [[2.0, 2.0, 2.0]]),
    "a jump": (op(np.sign, lambda g, out, x: 0 * g), ON_ZERO),
}
WRONG = {
    "relu, 2": (relu(2), ON_ZERO),
    "relu, 1.001": (relu(1.001), ON_ZERO),
    "relu, -0.1": (relu(-0.1), ON_ZERO),
    "relu, NaN": (relu(np.nan), ON_ZERO),
    "relu, one zero in thousands": (relu(2), [np.arange(-1000.0, 2000.0)]),
    "max, all to each": (largest(lambda hit: hit), TIED),
    "max, none to any": (largest(lambda hit: hit * (hit.sum() == 1)), TIED),
    "maximum, all to both": (maximum(1), [[1.0, 2.0], [1.0, 0.0]]),
    "maximum, none to either": (maximum(0), [[1.0, 2.0], [1.0, 0.0]]),
    "norm, outside the unit ball": (length(1), [np.zeros(3)]),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_slope_between_the_one_sided_ones_passes(case):
    function, inputs = RIGHT[case]
    assert "kink" in str(check_gradients(function, *inputs))


@pytest.mark.parametrize("case", WRONG)
def test_a_slope_outside_them_fails(case):
    function, inputs = WRONG[case]
    with pytest.raises(GradientError, match="kinked is wrong"):
        check_gradients(function, *inputs)


def test_the_error_gives_both_slopes_also_inside_a_composition():
    with pytest.raises(GradientError, match="between the one-sided slopes, 0 and 1") as caught:
        check_gradients(lambda x: relu(2)(x.sin()).sum(), *ON_ZERO)
    assert (caught.value.element, caught.value.analytic) == ((1,), pytest.approx(2))
