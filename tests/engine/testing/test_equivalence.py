import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import ArchitectureError, check_equivalence, check_property

Q, K, V = np.random.default_rng(0).normal(size=(3, 2, 4, 6))


def attention(q, k, v):
    return (q @ k.mT / 6**0.5).softmax(-1) @ v


class Dense(nn.Module):
    def __init__(self, rule):
        super().__init__()
        self.w, self.b, self.rule = nn.Parameter(tg.randn(3, 6)), nn.Parameter(tg.zeros(3)), rule

    def forward(self, x):
        return self.rule(x, self.w, self.b)


def test_the_same_function_written_twice_passes():
    assert check_equivalence(F.scaled_dot_product_attention, attention, Q, K, V).elements == 3 * Q.size


def test_a_wrong_value_is_traced_to_its_op():
    def fast(q, k, v):
        return (q @ k.mT / 6**0.5).sigmoid() @ v

    with pytest.raises(ArchitectureError, match=r"result\[\d, \d, \d\] differs by") as caught:
        check_equivalence(fast, attention, Q, K, V)
    assert caught.value.primitive == "sigmoid" and caught.value.source[0] == __file__


def test_a_wrong_gradient_is_traced_to_its_rule():
    sine = tg.primitive(lambda g, out, x: 1.001 * g * np.cos(x), elementwise=True, name="sine")(np.sin)
    with pytest.raises(ArchitectureError, match="in the fast one, the gradient rule of sine"):
        check_equivalence(sine, tg.sin, Q)
    with pytest.raises(ArchitectureError, match="in the reference, the gradient rule of sine"):
        check_equivalence(tg.sin, sine, Q)


def test_parameters_are_paired_and_left_as_they_were():
    fast, plain = Dense(lambda x, w, b: x @ w.T + b), nn.Linear(6, 3)
    before = fast.w.numpy()
    report = check_equivalence(fast, plain, Q)
    assert list(report.shapes) == ["input 0", "w", "b"] and "reference's" in report.notes[0]
    assert np.array_equal(before, fast.w.numpy()) and fast.w.grad is None


@pytest.mark.parametrize("rule", [lambda x, w, b: x @ w.T, lambda x, w, b: x @ w.T + b.detach()])
def test_a_forgotten_bias_is_found_while_it_is_zero(rule):
    with pytest.raises(ArchitectureError, match="different gradients") as caught:
        check_equivalence(Dense(rule), Dense(F.linear), Q)
    assert caught.value.parameters == ("b",)


def test_a_kink_is_no_fault_but_nan_is():
    x = np.array([-1.0, 0.0, 2.0])
    assert "kink" in check_equivalence(tg.relu, lambda x: (x + abs(x)) / 2, x).notes[0]
    with pytest.raises(ArchitectureError, match="nan"):
        check_equivalence(tg.primitive(lambda g, out, x: g * x / out, elementwise=True)(np.abs), abs, x)


def test_a_mask_hides_no_difference():
    def masked(scale):
        return lambda x: tg.where(x > -1, scale * x, -1e30)

    with pytest.raises(ArchitectureError, match="different results"):
        check_equivalence(masked(1.001), masked(1), Q)
    check_equivalence(masked(1.001), masked(1), Q, tolerance=1e-2)


def test_shapes_and_integer_results_count():
    with pytest.raises(ArchitectureError, match="differ in shape"):
        check_equivalence(lambda x: x.sum(0), lambda x: x.sum(0, keepdims=True), Q)
    with pytest.raises(ArchitectureError, match="result 1"):
        check_equivalence(lambda x: (x, x.argmin(0)), lambda x: (x, x.argmax(0)), Q)


def test_a_jitted_function_is_compiled():
    assert "compiled code agrees" in check_equivalence(tg.jit(lambda x: x * x), tg.square, Q).notes


def test_weights_that_were_matched_in_another_layout_are_left_so():
    plain, fast = nn.Linear(6, 6), Dense(lambda x, w, b: x @ w + b)
    fast.w, fast.b = (nn.Parameter(x.numpy().T) for x in plain.parameters())
    report = check_equivalence(fast, plain, Q)
    assert list(report.shapes) == ["input 0", "b"] and report.notes[0].endswith("w, weight")


def test_the_fast_one_may_refuse_an_input_but_not_crash_on_it():
    def blocked(x, block, careful):
        assert not (careful and len(x) % block)
        return x.reshape(-1, block).sum(1).sum()

    options = {"reference": lambda x: x.sum(), "max_examples": 8}
    assert check_property(blocked, "(n)", settings={"block": [1, 2], "careful": True}, **options)
    with pytest.raises(ArchitectureError, match="fails where the reference gives a result"):
        check_property(blocked, "(n)", settings={"block": 3, "careful": False}, **options)
    with pytest.raises(TypeError, match="setting blok"):
        check_property(blocked, "(n)", settings={"blok": 3}, **options)


def test_rounding_is_no_fault_and_tiny_results_do_not_pass_unseen():
    def by_products(x):
        return (x * x).sum(1)[:, None] + (x * x).sum(1) - 2 * x @ x.T

    assert check_equivalence(by_products, lambda x: ((x[:, None] - x) ** 2).sum(-1), np.array([[1.1]]))
    with pytest.raises(tg.testing.InconclusiveError, match="scale the results up"):
        check_equivalence(lambda x: 2e-19 * x, lambda x: 1e-19 * x, Q)


def test_a_fault_in_the_small_elements_shows():
    x = np.array([-15.0, 0.0, 5.0])
    with pytest.raises(ArchitectureError, match=r"result\[0\] differs"):
        check_equivalence(lambda x: x.exp() * np.array([1.01, 1, 1]), tg.exp, x)
    slipped = tg.custom_gradient(tg.exp, lambda g, out, x: g * out * np.array([1.01, 1, 1]))
    with pytest.raises(ArchitectureError, match="different gradients"):
        check_equivalence(slipped, tg.exp, x)


def test_an_element_that_is_small_by_cancellation_may_carry_a_rounded_constant():
    third, x = float(np.float32(1 / 3)), np.array([3.0001, 6.0, -2.0])
    assert check_equivalence(lambda x: x * third - 1, lambda x: x / 3 - 1, x).elements == 3
