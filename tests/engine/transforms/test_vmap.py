from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.core.trace import Trace
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing.strategies import calls


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", PRIMITIVES)
@settings(max_examples=8)
@given(st.data())
def test_every_primitive_maps_like_a_loop(close, name, data):
    dtype = data.draw(st.sampled_from([float, complex])) if PRIMITIVES[name].takes_complex else float
    operands, options = data.draw(calls(PRIMITIVES[name], dtype))
    mapped = [isinstance(x, np.ndarray) and data.draw(st.booleans()) for x in operands]
    assume(any(mapped))

    def cases(x):  # Close to the drawn values, so within the op's domain.
        return np.stack([x * (1 - i / 1000) if x.dtype.kind in "fc" else np.roll(x, i) for i in range(3)])

    inputs = [
        tg.tensor(cases(x) if flag else x, requires_grad=x.dtype.kind in "fc")
        if isinstance(x, np.ndarray)
        else x
        for x, flag in zip(operands, mapped, strict=True)
    ]
    assume(all(x.dtype not in (np.float32, np.complex64) for x in tree.select(inputs, tg.Tensor)))

    def function(*values):
        return tree.leaves(PRIMITIVES[name](*values, **options))

    def with_gradients(results):
        total = sum((y * np.exp(1j * np.arange(y.size)).reshape(y.shape)).real.sum() for y in results)
        tracked = [x for x in tree.select(inputs, tg.Tensor) if x.requires_grad]
        return results, tg.gradients(total, tracked) if total.requires_grad else []

    looped = [
        function(*(x[i] if flag else x for x, flag in zip(inputs, mapped, strict=True))) for i in range(3)
    ]
    batched = tg.vmap(function, [0 if flag else None for flag in mapped])(*inputs)
    close(with_gradients(batched), with_gradients([tg.stack(parts) for parts in zip(*looped, strict=True)]))


def test_no_built_in_op_loops_over_the_cases():
    assert [name for name, op in PRIMITIVES.items() if not (op.batch or op.expand)] == []


def test_it_is_no_loop(normal):
    def count_ops(rows):
        with Trace() as trace:
            tg.vmap(tg.grad(lambda x: (x @ x).softmax()[0, 1:].max()))(normal(rows, 3, 3))
        return len(trace.nodes)

    assert count_ops(2) == count_ops(50)


def test_axes_structures_and_nesting(run, close, normal):
    a, b = normal(4, 3), normal(3, 5)
    products = tg.vmap(
        tg.vmap(lambda pair: {"dot": pair[0] @ pair[1], "one": 1.0}, ([None, 1],)), ([0, None],), 1
    )
    close(run(lambda a, b: products([a, b]), a, b), {"dot": (a @ b).T, "one": np.ones((5, 4))})
    assert tg.vmap(tg.sum)(np.ones((0, 3))).shape == (0,)
    assert type(tg.vmap(tg.sum)(np.ones((2, 3)))) is np.ndarray


def test_per_sample_gradients_of_a_module(run, close, normal):
    model = nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.Dropout(0.3), nn.Linear(4, 2)).double()
    x, y = normal(5, 3), tg.randint(0, 2, 5)

    def loss(weights, x, y):
        return F.cross_entropy(tg.functional_call(model, weights, x), y)

    tg.manual_seed(1)
    found = run(tg.vmap(tg.grad(loss), in_axes=(None, 0, 0)), model.state_dict(), x, y), tg.rand()
    tg.manual_seed(1)
    rows = [tg.gradients(F.cross_entropy(model(x[i]), y[i]), model.parameters()) for i in range(5)]
    close(found, ([tg.stack(parts) for parts in zip(*rows, strict=True)], tg.rand()))


def test_a_users_primitive_with_an_opaque_rule(run, close, normal):
    op = tg.primitive(lambda g, out, x: g * special.digamma(x))(lambda x: special.gammaln(x))
    x = normal(4, 2).exp()
    close(run(tg.vmap(tg.grad(lambda x: op(x).sum())), x), special.digamma(x.numpy()))
    close(run(tg.grad(lambda x: tg.vmap(op)(x).sum()), x), special.digamma(x.numpy()))


def test_what_differs_from_case_to_case_cannot_be_read_or_written():
    x, total, shared = tg.ones(3), tg.tensor(0.0), tg.tensor(2.0)
    for function in (lambda x: x if x > 0 else -x, lambda x: x * tg.rand().item()):
        with pytest.raises(TypeError, match="impossible inside vmap"):
            tg.vmap(function)(x)
    with pytest.raises(RuntimeError, match="its own value to one tensor"):
        tg.vmap(total.add_)(x)
    with pytest.raises(ValueError, match=r"sizes \[3, 2\]"):
        tg.vmap(tg.add)(x, x[:2])
    with pytest.raises(IndexError, match="index 7"):
        tg.vmap(lambda i: x[i])(np.array([0, 7]))
    reads_shared = tg.vmap(lambda x: x * shared.item())
    assert reads_shared(x).tolist() == [2, 2, 2] and total.item() == 0
    with pytest.raises(tg.TraceError, match="item"):
        tg.jit(reads_shared)(x)


def test_a_result_that_hides_its_tensors_is_refused():
    with pytest.raises(TypeError, match="returned a SimpleNamespace"):
        tg.vmap(lambda x: SimpleNamespace(y=2 * x))(tg.ones(3))


def test_only_a_shared_result_may_have_no_axis():
    x = tg.arange(3.0)
    assert tg.vmap(lambda a, b: 2 * b, (0, None), None)(x, x).tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="differs from case to case"):
        tg.vmap(lambda a: 2 * a, out_axes=None)(x)


def test_an_argument_without_the_axis_names_in_axes():
    with pytest.raises(ValueError, match="None in in_axes"):
        tg.vmap(tg.multiply)(tg.ones(3), 2.0)
