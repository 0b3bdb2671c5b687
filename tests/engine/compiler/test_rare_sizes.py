"""When a call with new sizes is compiled, and when it runs eagerly."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.compiler.sizes import policy


def unrolled(x):
    """Its graph grows with the length, so no version can serve two."""
    return sum(row * i for i, row in enumerate(x))


def test_rare_shapes_run_eagerly():
    step = tg.jit(unrolled)
    for n in range(2, 14):
        assert step(tg.ones(n, 3)).tolist() == unrolled(tg.ones(n, 3)).tolist()
    assert step.compilations <= 3


def test_a_few_shapes_that_repeat_are_all_compiled():
    step = tg.jit(unrolled)
    for n in [2, 3, 4, 5, 6] * 3:
        step(tg.ones(n))
    assert step.compilations == 5


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_a_shape_that_keeps_coming_is_compiled_in_the_end():
    step = tg.jit(unrolled)
    for n in range(20, 32):
        step(tg.ones(n))
    before = step.compilations
    for _ in range(400):
        step(tg.ones(31))
    assert step.compilations == before + 1


def test_the_short_batch_of_a_loop_is_compiled_at_once(monkeypatch):
    monkeypatch.setattr(policy, "CHEAP_VERSIONS", 1)
    step = tg.jit(tg.sum)
    assert step.loop(tg.ones(5), batch_size=3).tolist() == [3, 2] and step.compilations == 2


def test_an_eager_call_returns_the_types_that_a_compiled_one_does():
    step = tg.jit(lambda x: {"twice": x * 2, "sum": x.sum()})
    for n in range(2, 12):
        assert all(type(x) is tg.Tensor for x in step(np.ones(n)).values())


def test_an_eager_call_returns_copies_without_a_spent_graph():
    weight, total = tg.ones((), requires_grad=True), tg.zeros(())

    @tg.jit
    def step(x):
        (loss := (x * weight).sum()).backward()
        return loss, total.add_(1)

    results = [step(tg.ones(n)) for n in range(2, 9)]
    assert np.array(results).tolist() == [[n, n - 1] for n in range(2, 9)]


@pytest.mark.parametrize("function", [lambda x: x.relu().sum(), lambda x: x.sum(dim=0)])
def test_an_ndarray_that_the_step_takes_for_a_tensor(function):
    step = tg.jit(function)
    assert [step(np.ones(n)).item() for n in range(2, 9)] == list(range(2, 9))


def test_a_refusal_comes_on_the_first_call_and_on_each_after_it():
    step = tg.jit(lambda x: x if x.sum() > 0 else -x)
    for n in range(2, 12):
        with pytest.raises(tg.TraceError):
            step(tg.ones(n))


def test_an_int_that_keeps_changing_does_not_wrap_around_in_a_narrow_dtype():
    x = tg.tensor(np.arange(200, dtype=np.uint8))
    count, shifted = tg.jit(lambda n: (x < n).sum()), tg.jit(lambda n: (x + n)[0])
    assert [count(n).item() for n in range(100, 300)] == [min(n, 200) for n in range(100, 300)]
    assert [shifted(n).item() for n in range(100, 256)] == list(range(100, 256))
    with pytest.raises(OverflowError):
        shifted(256)
