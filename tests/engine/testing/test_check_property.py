import numpy as np
import pytest
from hypothesis import given, settings

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import GradientError, InconclusiveError, check_property, strategies


def declared(forward, rule, **options):
    return tg.primitive(rule, name="op", **options)(forward)


def doubled_in_place(x):
    x *= 2
    return x


def flat_rule(g, out, x):
    gradient = np.zeros_like(x)
    gradient.reshape(-1)[:] = 2 * g.reshape(-1)  # The reshape is a copy unless x is in row-major order.
    return gradient


@pytest.mark.parametrize(
    "arguments",
    [
        (tg.tanh,),
        (lambda x, y: tg.maximum(x, y) * x,),
        (tg.matmul, "(n,k),(k,m)->(n,m)"),
        (tg.log, None, (0, None)),
        (lambda x, y: x.arcsin() / y, "(),()", [(-1, 1), tg.Domain(low=0)]),
        (lambda x, rows: x[rows], "(n,2),(m)", {1: "n"}),
        (nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.2)), "(n,3)"),
        (nn.Linear(3, 2),),
        (nn.Embedding(7, 2), "(n)", range(7)),
    ],
)
def test_right_functions_pass(arguments):
    assert check_property(*arguments, max_examples=10).examples >= 4


WRONG = {
    "only below zero": (declared(lambda x: x**3, lambda g, out, x: 3 * g * x * abs(x)), None, 1),
    "only far out": (declared(lambda x: x * x, lambda g, out, x: 2 * g * x.clip(None, 8)), None, 1),
    "only at zero": (declared(lambda x: abs(x), lambda g, out, x: g * x / out), None, 1),
    "only on ties": (declared(lambda x: x.max(), lambda g, out, x: g * (x == out)), "(n)", 2),
    "only if broadcast": (declared(lambda a, b: a + b, lambda g, out, a, b: (g, g)), None, 3),
    "only by columns": (declared(lambda x: 2 * x, flat_rule), "(n,m)", 4),
    "only if a batch is shared": (
        declared(lambda a, b: a @ b, lambda g, out, a, b: (g @ b.mT, a.mT @ g)), "(n,k),(k,m)", 3
    ),
    "writes to g": (declared(lambda x: 2 * x, lambda g, out, x: doubled_in_place(g)), None, 1),
    "writes to x": (declared(lambda x: x * x, lambda g, out, x: g * doubled_in_place(x)), None, 1),
    "writes in forward": (declared(doubled_in_place, lambda g, out, x: 2 * g), None, 1),
}  # fmt: skip


@pytest.mark.parametrize("case", WRONG)
def test_a_failure_is_shrunk_to_code_that_fails_too(case):
    op, signature, most_elements = WRONG[case]
    with pytest.raises(GradientError, match="to paste") as caught:
        check_property(op, signature)
    error = caught.value
    assert error.primitive == "op" and sum(x.size for x in error.example) <= most_elements
    assert str(error).endswith(error.code) and ("changes" in str(error)) == ("writes" in case)
    with pytest.raises(GradientError):
        exec(error.code, {"op": op})


def test_a_rule_for_plain_matrices_is_given_no_batch_unless_asked():
    op = declared(lambda a, b: a @ b, lambda g, out, a, b: (g @ b.T, a.T @ g))
    assert "no leading axes" in str(check_property(op, "(n,k),(k,m)", max_examples=10))
    with pytest.raises(GradientError):
        check_property(op, "(n,k),(k,m)", broadcast=True)


def test_a_seed_repeats_a_run():
    def seen(seed):
        values = set()
        check_property(lambda x: values.add(x.numpy().tobytes()) or x.sin(), seed=seed, max_examples=5)
        return values

    assert seen(1) == seen(1) != seen(2)


def test_what_was_not_checked_does_not_pass():
    with pytest.raises(InconclusiveError):
        check_property(lambda x: 1e20 + x.sin(), max_examples=4)
    with pytest.raises(ValueError, match="refused every example"):
        check_property(nn.Linear(9, 2), "(n,k)", max_examples=5)
    with pytest.raises(TypeError, match="from this example"):
        check_property(lambda x: x.sin(1, 2, 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("n,k",), "not a signature"),
        (("(n)", (2, 1)), "not a domain"),
        (("(n)", [None] * 3), "3 domains for 1"),
    ],
)
def test_bad_descriptions_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_property(tg.sin, *arguments)


@settings(max_examples=30)
@given(strategies.inputs("(n,k),(k,3),(n)", [(0, 1e-6), (100, None), "k"]))
def test_the_strategy_keeps_to_its_signature_and_domains(arrays):
    a, b, labels = arrays
    assert (a @ b).shape[-2:] == (labels.shape[-1], 3)
    assert ((a > 0) & (a < 1e-6)).all() and (b > 100).all() and np.isin(labels, range(a.shape[-1])).all()
