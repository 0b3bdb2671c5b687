"""A step that fails raises what eager code would, and changes nothing."""

import _thread
import threading

import numpy as np
import pytest
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw.compiler import tuning


@pytest.mark.parametrize("label", [3, -2, 2**40])
def test_a_bad_label_changes_nothing(make_trainer, same, batch, label):
    trainer, (x, y) = make_trainer(True), batch
    trainer.step(x, y)
    expected = make_trainer(False)
    expected.step(x, y)
    with pytest.raises(IndexError, match=f"label {label} is out of range"):
        trainer.step(x, np.where(np.arange(6) == 4, label, y))
    same(trainer.snapshot(), expected.snapshot())


@pytest.mark.parametrize("index", [5, -6, 2**62, -(2**63)])
def test_a_bad_index_is_neither_read_nor_written(index):
    table = tg.arange(5.0)

    def write(i):
        table[i] = -1.0

    for step in (tg.jit(lambda i: table[i] + 1), tg.jit(write), tg.jit(lambda i: (table[i], 0)[1])):
        step(np.array([0, 0]))
        before = table.tolist()
        with pytest.raises(IndexError, match=f"index {index} is out of range for axis 0, of size 5"):
            step(np.array([1, index]))
        assert table.tolist() == before


def test_a_loop_keeps_the_steps_before_a_bad_one(make_trainer, same, batch):
    x, y = batch
    trainer = make_trainer(True)
    with pytest.raises(IndexError, match="label 9"):
        trainer.step.loop(x, np.where(np.arange(6) == 4, 9, y))
    expected = make_trainer(False)
    for row in range(4):
        expected.step(x[row], y[row])
    same(trainer.snapshot(), expected.snapshot())


class Boom(Exception):
    pass


@pytest.mark.parametrize("error", [Boom, KeyboardInterrupt])
def test_an_exception_in_a_primitive_reaches_the_caller(make_trainer, same, batch, error):
    trainer, armed = make_trainer(False), []

    @tg.primitive()
    def inspect(x):
        if armed:
            raise error("from the primitive")
        return x

    @tg.jit
    def step(x, y):
        loss = trainer.train(x, y)
        inspect(trainer.model[0].weight)  # After the update, and unused.
        return loss

    step(*batch)
    before = trainer.snapshot()
    armed.append(True)
    for call in (step, lambda *args: step.loop(*args, times=3)):
        with pytest.raises(error, match="from the primitive"):
            call(*batch)
        same(trainer.snapshot(), before)


def test_a_primitive_whose_shape_depends_on_the_data():
    step = tg.jit(tg.primitive()(lambda x: x[x > 0]))
    assert step(np.array([1.0, -1.0])).tolist() == [1]
    with pytest.raises(tg.TraceError, match=r"float64\[2\], but float64\[1\]"):
        step(np.array([1.0, 1.0]))


def test_an_error_while_tracing_undoes_the_step(make_trainer, same, batch):
    trainer = make_trainer(False)
    before = trainer.snapshot()
    with pytest.raises(ZeroDivisionError):
        tg.jit(lambda x, y: (trainer.train(x, y), 1 / 0))(*batch)
    same(trainer.snapshot(), before)


def test_numpy_primitives_and_their_rules_run_in_a_step(like_eager):
    @tg.primitive(lambda g, out, x: g[0] * special.digamma(x) + g[1][::-1])
    def both(x):
        return special.gammaln(x), x[::-1]

    def scenario(wrap):
        w = tg.tensor(np.linspace(1, 3, 20), requires_grad=True)

        @wrap
        def step(x):
            first, second = both(w * x)
            w.data -= 0.01 * tg.gradients((first * second).sum(), w)

        for value in (1.0, 1.5, 2.0):
            step(np.full(20, value))
        return w

    like_eager(scenario)


def test_ctrl_c_stops_a_loop_at_a_whole_step():
    count, double = tg.tensor(0), tg.zeros(1000, dtype=int)

    @tg.jit
    def step():
        count.add_(1)
        double.add_(2)

    step()
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        step.loop(times=10**12)
    assert double.tolist() == [2 * count.item()] * 1000


def test_ctrl_c_stops_a_while_loop_and_changes_nothing():
    calls = tg.tensor(0)

    @tg.jit
    def count_to(end):
        calls.add_(1)
        return tg.while_loop(lambda n: n != end, lambda n: n + 1, tg.tensor(0))

    assert count_to(tg.tensor(3)).item() == 3
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        count_to(tg.tensor(-1))
    assert calls.item() == 1
    assert count_to(tg.tensor(4)).item() == 4


def test_nested_loops_go_on_after_each_pause(like_eager, monkeypatch):
    monkeypatch.setattr(tuning, "WORK_BETWEEN_PAUSES", 1)

    def halve(carry, limit):
        carry = tg.while_loop(lambda x: x.max() > limit, lambda x: x / 2, carry * 9)
        return carry, carry.sum()

    like_eager(lambda wrap: wrap(lambda *x: tg.scan(halve, *x))(tg.rand(5), tg.rand(4) + 0.1))


def test_a_bad_learning_rate_set_inside_a_step(make_trainer, same, batch):
    trainer = make_trainer(False)

    @tg.jit
    def step(x, y, rate):
        trainer.opt.lr = rate
        return trainer.train(x, y)

    step(*batch, 0.25)
    before = trainer.snapshot()
    for rate in (np.nan, np.inf, -1.0):
        with pytest.raises(IndexError, match="lr must be finite"):
            step(*batch, rate)
    same(trainer.snapshot(), before)
    assert trainer.opt.lr == 0.25


def test_a_failure_inside_numpy_leaves_the_gradient_as_it_was():
    w = tg.ones(3, 2, requires_grad=True)

    @tg.jit
    def step(x, matrix):
        w.grad = None
        (x @ w).sum().backward()
        w.data -= tg.linalg.solve(matrix, w.grad)

    step(tg.ones(4, 3), tg.eye(3))
    with pytest.raises(np.linalg.LinAlgError):
        step(tg.ones(4, 3) * 7, tg.zeros(3, 3))
    assert w.grad.tolist() == [[4, 4]] * 3 and w.tolist() == [[-3, -3]] * 3
