import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F


def variable(value, name):
    return tg.tensor(value, requires_grad=True, name=name)


def test_values_show_before_backward_and_gradients_after(drawn):
    product = variable(2.0, "a") * variable(-3.0, "b")
    product.name = "c"
    loss = product**2
    before = drawn(loss)
    assert before["a"].lines == ["a", "value 2"]
    assert before["*"].lines == ["*", "c = -6"]
    loss.backward()
    after = drawn(loss)
    assert after["a"].lines == ["a", "value 2", "grad 36"]
    assert after["*"].lines == ["*", "c = -6", "grad -12"]
    assert after["output"].lines == ["output", "value 36", "grad 1"]
    assert after.edges == {("a", "*", ""), ("b", "*", ""), ("*", "** 2", ""), ("** 2", "output", "")}


def test_a_leaf_shows_its_present_gradient(drawn):
    a = variable(2.0, "a")
    for _ in range(2):
        (a * 3).backward()
    assert drawn(a * 3)["a"].lines[-1] == "grad 6"
    a.grad = None
    assert drawn(a * 3)["a"].lines == ["a", "value 2"]


def test_tiny_tensors_show_their_values_and_larger_ones_only_their_shape(drawn):
    picture = drawn(variable([[1.0, 2.0], [3.0, 4.0]], "small") @ variable(np.ones((2, 9)), "large"))
    assert picture["small"].lines == ["small", "value", "[1, 2]", "[3, 4]"]
    assert picture["large"].lines == ["large"]
    assert picture.edges >= {("small", "@", "1st (2, 2)"), ("large", "@", "2nd (2, 9)")}


def test_each_call_of_a_composed_function_is_one_op(drawn):
    x = variable(np.ones((3, 4)), "x")
    assert drawn(F.silu(F.silu(x)).std()).titles("op") == ["silu", "silu", "std"]


def test_order_is_marked_only_where_it_matters(drawn):
    a, b = variable(1.0, "a"), variable(2.0, "b")
    assert drawn(b - a).edges >= {("b", "-", "1st"), ("a", "-", "2nd")}
    assert drawn(a / a).edges >= {("a", "/", "1st"), ("a", "/", "2nd")}
    assert drawn(tg.stack([b, a])).edges >= {("b", "stack", "1st"), ("a", "stack", "2nd")}
    assert drawn(b + a).edges >= {("b", "+", ""), ("a", "+", "")}


def test_numbers_are_written_in_their_op(drawn):
    picture = drawn(tg.maximum(1 - variable(1.0, "a") / 4, 0))
    assert picture.titles("op") == ["/ 4", "1 -", "maximum(·, 0)"]
    assert picture.titles("constant") == []


def test_a_users_primitive_with_two_results_is_one_op(drawn):
    @tg.primitive(lambda g, out, x: g[0] - g[1])
    def both_signs(x):
        return x, -x

    plus, minus = both_signs(variable(1.0, "a"))
    assert drawn(plus * minus).titles("op") == ["*", "both_signs"]


@pytest.mark.parametrize("value", [1.5, np.nan, [True], np.zeros((0, 3)), np.ones(99)])
def test_a_tensor_without_a_graph_is_drawn_alone(drawn, value):
    assert [edge[:2] for edge in drawn(tg.tensor(value)).edges] == [("input", "output")]


def test_several_tensors_share_one_picture(drawn):
    a = variable(1.0, "a")
    picture = drawn({"up": a.exp(), "down": a.log()})
    assert picture.titles("input") == ["a"]
    assert picture.edges >= {("exp", "output['up']", ""), ("log", "output['down']", "")}


def test_a_function_is_drawn_with_ops_that_need_no_gradient(drawn):
    picture = drawn(lambda scores, limit: (scores > limit).sum(), [1.0, 5.0], np.array(2.0))
    assert picture.edges >= {("scores", ">", "1st (2,)"), ("limit", ">", "2nd")}
    assert picture["output"].lines == ["output", "value 1"]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "advice"),
    [
        ((np.ones(3),), {}, TypeError, "needs a tensor"),
        ((tg.ones(1), tg.ones(1)), {}, TypeError, "put them in a list"),
        ((lambda x: x.item(), tg.ones(1)), {}, TypeError, "returned a float"),
        ((tg.ones(1),), {"depth": -1}, ValueError, "0 or more"),
        ((tg.ones(1),), {"expand": True}, TypeError, "attribute paths"),
        ((tg.ones(1),), {"expand": "head"}, ValueError, "no submodules"),
    ],
)
def test_a_wrong_call_says_what_to_do(arguments, options, error, advice):
    with pytest.raises(error, match=advice):
        tg.draw(*arguments, **options)


def test_a_traced_call_shows_its_arguments_as_written(drawn):
    picture = drawn(lambda x: x.clip(0, 1)[:, 1:].sum(axis=0), np.ones((5, 5)))
    assert picture.titles("op") == ["[:, 1:]", "clip(·, 0, 1)", "sum(·, axis=0)"]


def test_attention_is_one_op_with_its_operands_in_order_and_no_mask_of_its_own(drawn):
    picture = drawn(
        lambda v, k, q: F.scaled_dot_product_attention(q, k, v, is_causal=True), *np.ones((3, 2, 5, 4))
    )
    assert picture.titles("op") == ["scaled_dot_product_attention"]
    assert {(source, text[:3]) for source, target, text in picture.edges if target != "output"} == {
        ("q", "1st"),
        ("k", "2nd"),
        ("v", "3rd"),
    }


def test_a_sigmoid_stays_although_a_loss_reads_its_logits(drawn):
    x = variable(0.5, "x")
    assert {edge[:2] for edge in drawn(x.sigmoid().log()).edges} >= {("x", "sigmoid"), ("sigmoid", "log")}
    edges = {edge[:2] for edge in drawn(F.binary_cross_entropy(x.sigmoid(), 1.0)).edges}
    assert ("sigmoid", "binary_cross_entropy") in edges and ("x", "binary_cross_entropy") not in edges


def test_a_checkpoint_has_the_name_of_its_function(drawn):
    def costly(x):
        return x.exp().sin()

    picture = drawn(tg.checkpoint(costly)(variable(np.ones(20), "x")))
    assert picture["costly"].lines == ["costly", "checkpoint"]


def test_eager_ops_have_their_line_under_detect_anomaly(drawn):
    with tg.detect_anomaly():
        y = variable(1.0, "a").exp()
    assert "test_expressions.py:" in drawn(y)["exp"].tooltip


def test_a_users_op_is_not_taken_for_the_built_in_one_of_its_name(drawn):
    @tg.primitive([lambda g, out, x, y: g, lambda g, out, x, y: 2 * g])
    def add(x, y):
        return x + 2 * y

    picture = drawn(add(variable(2.0, "a"), variable(3.0, "b")))
    assert picture.edges == {("a", "add", "1st"), ("b", "add", "2nd"), ("add", "output", "")}
