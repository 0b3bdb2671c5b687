"""Stairs, low precision, kinks that cancel, and faults that larger values could hide."""

from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.testing import GradientError, InconclusiveError, check_gradients, check_property
from tinygrad_hw.testing.search import properties

X = np.array([0.3, -1.2, 2.0])


def verdict(forward, slope, x):
    try:
        check_gradients(forward, np.array(x), backward=lambda g, x: g * slope(x))
    except GradientError:
        return "wrong"
    except InconclusiveError:
        return "undecided"
    return "right"


@pytest.mark.parametrize("size", [1, 1e4, 1e8])
def test_stairs_are_not_averaged(size):
    x = size + np.array([0, 0.3, 2.6])  # The first is on a jump.
    assert check_gradients(tg.floor, x).elements == 3
    assert [verdict(np.floor, slope, x) for slope in (np.zeros_like, np.ones_like)] == ["right", "wrong"]
    assert [verdict(lambda x: x % 1, slope, x) for slope in (np.zeros_like, np.ones_like)] == [
        "wrong",
        "right",
    ]


def test_an_input_too_large_to_move_confirms_nothing():
    assert verdict(np.sin, np.zeros_like, [1e15]) == verdict(np.floor, np.zeros_like, [1e15]) == "undecided"


LOW_PRECISION = {
    "the result": lambda x: np.tanh(x.astype("f4")),
    "a term": lambda x: np.tanh(x.astype("f4")) + 1e-3 * x - 1e-3 * x,
    "out of sight": lambda x: np.tanh(np.asarray(x, "f4")).astype(float) * 0.3 / 0.3,
}


@pytest.mark.parametrize("case", LOW_PRECISION)
def test_low_precision_raises_no_false_alarm_and_hides_no_fault(case):
    forward = LOW_PRECISION[case]
    assert verdict(forward, lambda x: np.cosh(x) ** -2, 0.3) == "right"
    assert verdict(forward, lambda x: np.cosh(x) ** -2, 8.0) != "wrong"
    assert verdict(forward, lambda x: 1.01 * np.cosh(x) ** -2, 0.3) == "wrong"
    assert verdict(forward, np.zeros_like, 5.0) != "right"


def test_low_precision_in_the_rule_or_at_large_values():
    assert verdict(np.tanh, lambda x: 1 - np.tanh(x.astype("f4")) ** 2, 8.0) != "wrong"
    assert verdict(lambda x: x.astype("f4"), np.ones_like, 1e8) == "right"
    assert verdict(lambda x: x.astype("f4"), np.zeros_like, 1e8) != "right"
    assert verdict(lambda x: np.sin(x.astype("f2")), np.zeros_like, 0.0) != "right"


def test_a_result_that_stands_still_by_cancellation_is_not_flat():
    assert verdict(lambda x: (x + 1e8) - 1e8, np.ones_like, X) == "right"
    assert verdict(lambda x: (x + 1e8) - 1e8, np.zeros_like, X) != "right"


def test_a_guard_that_the_rule_leaves_out_is_no_fault():
    assert verdict(lambda x: np.log(x + 1e-8), np.reciprocal, abs(X)) == "right"
    assert verdict(lambda x: np.log(x + 1e-3), np.reciprocal, abs(X)) == "wrong"


def test_a_fault_does_not_hide_behind_a_steeper_element():
    sizes = np.array([1e8, 1, 1])
    assert verdict(lambda x: sizes @ np.sin(x), lambda x: sizes * np.cos(x), X) == "right"
    assert verdict(lambda x: sizes @ np.sin(x), lambda x: sizes * np.cos(x) * [1, 1, 1.1], X) == "wrong"


def test_a_fault_does_not_hide_in_one_large_result():
    offsets = np.array([1e20, 0, 0])
    for factors in ([0, 1, 1], [2, 1, 1]):
        assert verdict(lambda x: offsets + np.sin(x), lambda x, k=factors: np.cos(x) * k, X) == "undecided"
    assert verdict(lambda x: np.where(X > 0, x, -1e30), lambda x: X > 0, X) == "right"


def test_a_result_in_a_record_is_checked():
    with pytest.raises(GradientError, match="detach"):
        check_gradients(lambda x: (2 * x, SimpleNamespace(loss=x * x.detach())), X)


def network(x, a, b):
    return np.maximum(x @ a, 0) @ b


def network_backward(g, x, a, b):
    inner = (g @ b.T) * (x @ a > 0)
    return inner @ a.T, x.T @ inner, np.maximum(x @ a, 0).T @ g


@pytest.mark.parametrize("last", [-1.0, 2.0, -3.0])
def test_kinks_that_meet_are_judged_nearby(last):
    def rule(g, out, *inputs):
        return network_backward(g, *inputs)

    point = [[0.0]], [[1.0, -1.0]], [[1.0], [last]]
    for forward in (network, lambda x, a, b: network(*map(np.asarray, (x, a, b)))):
        assert "kink" in str(check_gradients(forward, *point, backward=network_backward))
    for op in (tg.primitive(rule)(network), tg.custom_gradient(network, rule)):
        assert "kink" in str(check_gradients(op, *point))
    with pytest.raises(GradientError):
        check_gradients(network, *point, backward=lambda g, x, a, b: network_backward(2 * g, x, a, b))


def test_kinks_that_do_not_meet_are_judged_where_they_are():
    assert verdict(lambda x: np.maximum(x, 0), lambda x: (x > 0) + 2 * (x == 0), [0.0, 0.0, 1.0]) == "wrong"
    assert verdict(np.max, lambda x: x == x.max(), [1.0, 1.0, 0.0]) == "wrong"
    assert verdict(lambda x: np.asarray(x).max(), lambda x: x == x.max(), [1.0, 1.0, 0.0]) == "wrong"


def test_a_failure_of_several_matrices_is_cut_down(monkeypatch):
    def capped(g, a, b):
        return (g * (a @ b < 5)) @ b.T, a.T @ g

    monkeypatch.setattr(properties, "_MOST_SHRINKS", 12)
    with pytest.raises(GradientError) as caught:
        check_property(np.matmul, "(n,k),(k,m)", (1, 2), backward=capped)
    a, b = caught.value.example
    assert (a @ b).shape == (1, 1)


def test_a_small_error_is_not_taken_for_a_factor():
    with pytest.raises(GradientError) as caught:
        check_gradients(np.exp, 0.8, backward=lambda g, x: g * np.exp(x) * (1 + 1e-5 * x * x))
    assert caught.value.hint is None


def test_a_python_integer_is_a_result():
    def ramp(x):
        return max(0, float(x))

    assert "single numbers" in str(check_property(ramp, backward=lambda g, x: g * (x > 0), max_examples=10))
    with pytest.raises(GradientError):
        check_property(ramp, backward=lambda g, x: g)
    with pytest.raises(GradientError):
        check_gradients(tg.primitive(lambda g, out, x: g)(ramp), -1.0)


@pytest.mark.parametrize(
    ("factor", "x", "hint"), [(None, 1.0, None), (None, np.pi, None), (2, 1.0, "2 times")]
)
def test_a_hint_must_hold_at_other_points(factor, x, hint):
    with pytest.raises(GradientError) as caught:
        check_gradients(np.sin, x, backward=lambda g, x: g * factor * np.cos(x) if factor else g)
    assert hint in caught.value.hint if hint else caught.value.hint is None
