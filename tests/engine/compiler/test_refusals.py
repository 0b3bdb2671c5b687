"""What cannot be traced is refused, at the user's line, and leaves everything as it was."""

import datetime
import functools
import itertools
import math
import os
import queue
import random
import threading
import time
import types

import numpy as np
import pytest

import tinygrad_hw as tg

COUNT = 0


def count_globally(loss, world):
    global COUNT; COUNT = int(str(COUNT)) + 1  # noqa: E702  # fmt: skip


def count_on_an_object(loss, world):
    world.count += len(range(world.count + 1))


def keep_the_loss(loss, world):
    world.last = {loss}


def count_in_a_dict(loss, world):
    world.table[len(world.table)] = loss


def write_to_an_array(loss, world):
    world.array[0] += 1


def catch_the_refusal(loss, world):
    try: return loss.item()  # noqa: E701  # fmt: skip
    except Exception: return 0.0  # noqa: E701  # fmt: skip


MISDEEDS = [
    (lambda loss, world: 1 if loss > 0 else 2, "branching on a tensor"),
    (lambda loss, world: loss.item(), r"\.item\(\)"),
    (lambda loss, world: loss.numpy(), r"\.numpy\(\)"),
    (lambda loss, world: math.exp(loss), r"float\(\)"),
    (lambda loss, world: f"{loss:.3f}", "formatting"),
    (lambda loss, world: f"{loss}", r"str\(\) of a tensor"),
    (lambda loss, world: tg.vmap(lambda x: x * len(repr(x)))(loss[None]), r"str\(\)"),
    (lambda loss, world: np.spacing(loss.detach()), "np.spacing"),
    (lambda loss, world: tg.ones(3)[tg.ones(3) > loss], "shape that depends on the data"),
    (lambda loss, world: tg.zeros((loss > 0).sum()), "Python integer"),
    (lambda loss, world: np.random.rand(), "random numbers from np.random"),
    (lambda loss, world: world.rng.normal(), "random numbers from .*rng"),
    (lambda loss, world: np.random.default_rng().normal(), "random numbers"),
    (lambda loss, world: random.gauss(0, 1), "random numbers"),
    (lambda loss, world: os.urandom(1), "random numbers"),
    (lambda loss, world: time.perf_counter(), "clock"),
    (lambda loss, world: datetime.datetime.now(), "clock"),
    (lambda loss, world: print(loss), r"print\(\)"),
    (lambda loss, world: next(world.counter), "advances .*counter"),
    (lambda loss, world: world.history.append(loss), "changes .*history"),
    (count_globally, "changes COUNT"),
    (count_on_an_object, "changes .*count"),
    (keep_the_loss, "sets .*last"),
    (count_in_a_dict, "changes .*table"),
    (write_to_an_array, "changes .*array"),
    (catch_the_refusal, r"\.item\(\)"),
]


@pytest.mark.parametrize(("misdeed", "cause"), MISDEEDS, ids=[cause for _, cause in MISDEEDS])
def test_refusal(make_trainer, same, batch, misdeed, cause, capsys):
    trainer = make_trainer(False)
    trainer.step(*batch)
    world = types.SimpleNamespace(
        count=0,
        history=[1],
        table={"steps": 0},
        array=np.zeros(2),
        rng=np.random.default_rng(0),
        counter=itertools.count(),
    )
    before = trainer.snapshot()
    tg.manual_seed(5), np.random.seed(5)
    with pytest.raises(tg.TraceError, match=cause) as caught:
        tg.jit(lambda x, y: misdeed(trainer.train(x, y), world))(*batch)

    line = misdeed.__code__.co_firstlineno + (misdeed.__name__ != "<lambda>")
    assert f'File "{__file__}", line {line}\n' in str(caught.value)
    same(trainer.snapshot(), before)
    assert (COUNT, world.count, world.history, world.table, world.array.sum()) == (0, 0, [1], {"steps": 0}, 0)
    assert not hasattr(world, "last") and next(world.counter) == 0 and not capsys.readouterr().out
    draws = tg.rand().item(), np.random.rand(), world.rng.random()
    tg.manual_seed(5), np.random.seed(5)
    assert draws == (tg.rand().item(), np.random.rand(), np.random.default_rng(0).random())


def test_changing_an_argument_that_is_no_tensor():
    items, array = [], np.zeros(2)
    with pytest.raises(tg.TraceError, match="changes a list, dict or dataclass that was passed"):
        tg.jit(lambda x, items: items.append(x))(array, items)
    with pytest.raises(tg.TraceError, match="an ndarray"):
        tg.jit(lambda x: x.__iadd__(1))(array)
    assert not items and not array.any()


def test_graphs_that_cross_the_edge_of_a_step():
    w, kept = tg.ones(2, requires_grad=True), tg.zeros(2)
    with pytest.raises(tg.TraceError, match="computed outside the step"):
        tg.jit(lambda h: h.sum().backward())(w * 2)
    with pytest.raises(tg.TraceError, match="graph would be lost"):
        tg.jit(lambda: kept.copy_(w * 2))()
    with pytest.raises(tg.TraceError, match="indexing gave outside"):
        tg.jit(lambda view=kept[0]: view.add_(1))()
    assert w.grad is None and kept.tolist() == [0, 0]


def test_an_unknown_kind_of_result():
    with pytest.raises(tg.TraceError, match="returns a new set"):
        tg.jit(lambda x: {x})(np.ones(2))


def test_constants_may_be_looked_at(same):
    def function(x):
        keep = tg.arange(4) % 2 == 0
        scratch = [float(np.random.default_rng(0).normal())]
        scratch.append(keep.sum().item())
        return x[keep] * sum(scratch)

    same(tg.jit(function)(np.arange(4.0)), function(tg.arange(4.0, dtype=float)))


def test_writing_by_a_mask_compiles(like_eager):
    def scenario(wrap):
        @wrap
        def step(x):
            y = x * 1
            y[y < 0] = 0
            y[y[:, 0] > 0.5] = x[0]
            y[:, y[1] > 0] = x.sum()
            return y

        return [step(tg.randn(5, 4)) for _ in range(4)]

    like_eager(scenario)


def test_other_ways_to_freeze_a_value():
    def forgive(x, i):
        try:
            return x[i]
        except IndexError:
            return x[0]

    cached, items = functools.cache(tg.randn), iter([1, 2])
    with pytest.raises(tg.TraceError, match="catches an error that depends on the data"):
        tg.jit(forgive)(np.ones(2), np.array(5))
    with pytest.raises(tg.TraceError, match="fills the cache of cached"):
        tg.jit(lambda: cached(3))()
    with pytest.raises(tg.TraceError, match="advances"):
        tg.jit(lambda items: next(items))(items)
    with pytest.raises(tg.TraceError, match="starts a thread"):
        tg.jit(lambda: threading.Thread(target=int).start())()
    assert next(items) == 1 and not cached.cache_info().currsize


def test_a_partial_is_refused_only_if_it_is_called():
    clock = functools.partial(time.time)
    step = tg.jit(lambda x, timed: x + clock() if timed else x)
    assert step(np.ones(1), False).item() == 1
    with pytest.raises(tg.TraceError, match=r"(?s)clock.*x \+ clock\(\)"):
        step(np.ones(1), True)
    assert clock.func is time.time


def test_a_gradient_passed_as_an_argument_and_changed():
    w = tg.ones(2, requires_grad=True)
    w.grad = tg.ones(2)
    step = tg.jit(lambda g: g.mul_(2) + w.grad)
    assert step(tg.ones(2)).tolist() == [3, 3]
    with pytest.raises(tg.TraceError, match="second name"):
        step(w.grad)


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_a_queue(kind):
    waiting = kind()
    with pytest.raises(tg.TraceError, match="uses a queue"):
        tg.jit(lambda x: waiting.put(x + 1))(tg.ones(2))
    assert waiting.empty()


def append_to_an_argument(image, items):
    doubled = image * 2
    items.append(doubled)  # Here.


def write_to_an_argument(image, items):
    scale = 2
    image *= scale  # Here.


def return_an_object(image, items):
    doubled = image * 2
    return {doubled}  # Here.


def count_in_a_layer(image, items):
    for layer in items[0]:
        layer.calls = {image}  # Here.


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (append_to_an_argument, "passed to it: items,"),
        (write_to_an_argument, "writes to image,"),
        (return_an_object, "returns a new set"),
        (count_in_a_layer, r"sets items\[0\]\[0\].calls,"),
    ],
)
def test_a_refusal_quotes_the_line_and_names_the_variable(function, cause):
    with pytest.raises(tg.TraceError, match=rf"(?s){cause}.*# Here."):
        tg.jit(function)(np.ones(2), [tg.nn.Sequential(tg.nn.ReLU())])
