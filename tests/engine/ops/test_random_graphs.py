"""Random DAGs of ops, in which values are shared, broadcast, reduced, indexed and overwritten."""

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients
from tinygrad_hw.testing.strategies import Draw


def overwritten(a, b, index):
    result = a + b
    result[index] = (a * b)[index]
    return result


# Each maps two square matrices, or broadcastable parts of them, to another. All are smooth or continuous.
OPS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - 0.5 * b,
    "multiply": lambda a, b: a.tanh() * b,
    "divide": lambda a, b: a / (1 + b * b),
    "matmul": lambda a, b: a @ b.sin() / len(a),
    "transposed matmul": lambda a, b: a.T.cos() @ b.T / len(a),
    "gaussian": lambda a, b: (-a * a).exp(),
    "log": lambda a, b: (a * a + 0.5).log(),
    "root": lambda a, b: (a**2 + b**2 + 1).sqrt(),
    "gelu": lambda a, b: F.gelu(a) - b.sigmoid(),
    "softplus": lambda a, b: tg.softplus(a),
    "centre": lambda a, b: a - b.mean(axis=0),
    "scale": lambda a, b: a / (b.var(axis=1, keepdims=True) + 1),
    "total": lambda a, b: a + b.mean(),
    "softmax": lambda a, b: a.softmax(0) * b,
    "log of softmax": lambda a, b: a.softmax().log() / 4,
    "transpose": lambda a, b: a.T,
    "reverse": lambda a, b: a[::-1] + b[:, -1],
    "shuffle": lambda a, b: a.T.reshape(-1)[::-1].reshape(a.shape),
    "gather": lambda a, b: a[np.arange(len(a)) // 2],
    "join": lambda a, b: tg.concatenate([a[:, 1:], b[:, :1]], axis=1),
    "write a slice": lambda a, b: overwritten(a, b.tanh(), np.s_[::2, 1:]),
    "write rows": lambda a, b: overwritten(a, b.tanh(), [0, -1, 0]),
    "mask": lambda a, b: tg.where(np.tri(len(a), dtype=bool), a, b),
}
# At a tie, one rounding error changes the gradient, so these cannot be compared between two arithmetics.
KINKED = {
    "relu": lambda a, b: a.relu() - abs(b),
    "maximum": lambda a, b: tg.maximum(a, b),
    "max": lambda a, b: a - b.max(axis=1),
    "where": lambda a, b: tg.where(a > 0, a * b.tanh(), a),
}


def graph(draw, ops):
    program = [
        (draw.choice(*ops), count - draw.integer(0, min(count, 2)), draw.integer(0, count))
        for count in range(1, draw.integer(3, 11))
    ]
    note(program)
    extra = draw.integer(0, len(program))

    def function(*inputs):
        values = list(inputs)
        for name, first, second in program:
            values.append(ops[name](values[first], values[second]))
        return values[-1], values[extra].sum(axis=0)

    side = draw.integer(1, draw.max_side)
    return function, [draw.array((side, side), tg.Domain(-2, 2)) for _ in range(2)]


@settings(max_examples=25)
@given(st.data())
def test_first_and_second_derivatives(data):
    function, arrays = graph(Draw(data.draw), OPS | KINKED)
    assert check_gradients(function, *arrays, order=2).order == 2


@settings(max_examples=8)
@given(st.data())
def test_forward_mode_and_compiled_code_agree_with_backward(data):
    function, arrays = graph(Draw(data.draw), OPS | KINKED)
    assert "compiled code agrees" in check_gradients(function, *arrays, forward=True, compiled=True).notes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=25)
@given(st.data())
def test_compiled_matches_eager(assert_compiled_matches_eager, dtype, data):
    assert_compiled_matches_eager(*graph(Draw(data.draw, dtype, max_side=40), OPS), ulps=256)
