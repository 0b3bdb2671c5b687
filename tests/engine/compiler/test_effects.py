"""`tg.callback` and `tg.check` act once each time that the program reaches them, wherever that is."""

import functools
import types
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler.capture.interpreter import unobserved
from tinygrad_hw.testing import check_gradients

WRAPS = pytest.mark.parametrize(
    "wrap", [lambda f: f, tg.jit, tg.jit(verify=True)], ids=["eager", "jit", "verify"]
)


def scanned(f):
    return lambda xs: tg.scan(lambda total, x: (total + f(x), None), 0.0, xs)[0]


def mapped(f):
    return lambda xs: tg.vmap(f)(xs).sum()


def looped(f):
    return lambda xs: sum(f(x) for x in xs)


def custom(f):
    return tg.custom_gradient(f, lambda g, out, x: 2 * g * x)


NESTINGS = {
    "loops": lambda f: looped(looped(f)),
    "scan of scan": lambda f: scanned(scanned(f)),
    "vmap of vmap": lambda f: mapped(mapped(f)),
    "scan of vmap": lambda f: scanned(mapped(f)),
    "scan of checkpoint": lambda f: scanned(tg.checkpoint(looped(f))),
    "checkpoint of scan": lambda f: tg.checkpoint(looped(scanned(f))),
    "checkpoints": lambda f: tg.checkpoint(looped(looped(tg.checkpoint(f)))),
    "vmap of checkpoint": lambda f: looped(mapped(tg.checkpoint(f))),
    "vmap of scan": lambda f: mapped(scanned(f)),
    "custom gradient": lambda f: looped(scanned(custom(f))),
}


@WRAPS
@pytest.mark.parametrize("nesting", NESTINGS)
def test_once_for_each_value(wrap, nesting):
    seen = []

    def square(x):
        tg.callback(seen.append, x)
        tg.check(x >= 0, "negative")
        return x * x

    step = wrap(tg.grad(NESTINGS[nesting](square)))
    for start in (0.0, 4.0):
        xs = tg.arange(start, start + 4).reshape(2, 2)
        assert step(xs).tolist() == (2 * xs).tolist()
    assert all(type(x) is np.ndarray for x in seen)
    assert (sorted(seen) if nesting == "vmap of scan" else seen) == list(range(8))
    with pytest.raises(tg.CheckError, match="negative"):
        step(tg.tensor([[1.0, 2.0], [3.0, -1.0]]))


@WRAPS
def test_effects_that_nothing_varies_or_uses(wrap):
    log = []

    def body(total, x):
        tg.callback(lambda: log.append("tick"))
        tg.scan(lambda _, y: (tg.callback(lambda: log.append("inner")), None), None, length=2)
        return total, None

    wrap(lambda xs: tg.scan(body, 0.0, xs))(tg.ones(2))
    assert log == ["tick", "inner", "inner"] * 2


@WRAPS
def test_a_callback_sees_variables_as_they_were(wrap):
    log, title = [], "first"

    def note(log, *values):
        log.append(values)

    def add(log, value):
        log.append(float(value))

    @wrap
    def step(x):
        for i in range(2):
            tg.callback(lambda value: note(log, title, i, float(value)), x[i])  # noqa: B023
        tg.callback(functools.partial(add, log), x.sum())

    step(tg.ones(2))
    title = "second"
    step(tg.zeros(2))
    assert log == [("first", 0, 1), ("first", 1, 1), 2, ("second", 0, 0), ("second", 1, 0), 0]
    assert getattr(step, "compilations", 1) == 1


def test_a_passing_check_stays_native():
    assert "numpy" not in tg.jit(lambda x: tg.check(x > 0, "positive")).kernels(tg.ones(2))


def test_a_debugger_is_told_that_there_are_no_values():
    with pytest.raises(tg.TraceError, match="no values while it is traced"):
        tg.jit(lambda x: breakpoint())(tg.ones(2))
    shown = []
    tg.jit(lambda x: unobserved(lambda: shown.append(repr(x * 2))))(tg.ones(2))
    assert "no values" in shown[0]


def test_backward_through_a_compiled_call_repeats_nothing():
    seen = []

    def square(x):
        tg.callback(seen.append, x)
        return x * x

    x = tg.tensor([1.0, 2.0], requires_grad=True)
    tg.jit(lambda x: scanned(square)(x) + square(x.sum()))(x).backward()
    assert seen == [1, 2, 3] and x.grad.tolist() == [8, 10]


def test_a_loop_stops_at_the_step_that_fails():
    w, log = tg.zeros((), requires_grad=True), []
    opt = optim.SGD([w], lr=1.0)

    @tg.jit
    def step(x):
        tg.callback(lambda x, w: log.append((float(x), float(w))), x, w)
        opt.zero_grad()
        (w * x).backward()
        opt.step()
        tg.check(w > -5, "w is {too} small")
        tg.callback(lambda: log.append("passed"))

    with pytest.raises(tg.CheckError, match=r"w is \{too\} small"):
        step.loop(tg.tensor([1.0, 2.0, 3.0, 4.0]))
    assert log == [(1, 0), "passed", (2, -1), "passed", (3, -3)]
    assert w.item() == -3 and step.compilations == 1


def test_a_callback_that_raises_changes_nothing():
    total = tg.zeros(())
    step = tg.jit(lambda x: (total.add_(x), tg.callback(lambda x: 1 / int(x - 2), x)))
    step(tg.tensor(1.0))
    with pytest.raises(ZeroDivisionError):
        step(tg.tensor(2.0))
    assert total.item() == 1


def test_tools_that_only_look_have_no_effects(tmp_path):
    seen = []

    class Logged(nn.Linear):
        def forward(self, x):
            tg.callback(seen.append, x)
            tg.check(x > 100, "small")
            return super().forward(x)

    model, x = Logged(2, 2), tg.ones(3, 2)
    tg.draw(model, x), tg.summary(model, x), check_gradients(model, x), tg.jit(model).kernels(x)
    tg.export_onnx(model, (x,), tmp_path / "model.onnx")
    assert not seen
    tg.functional_call(model, dict(model.named_parameters()), x * 200)
    assert len(seen) == 1


def test_a_callback_cannot_hold_what_the_trace_made():
    with pytest.raises(TypeError, match="holds a tensor or an argument"):
        tg.jit(lambda x: tg.callback(lambda: print(x)))(tg.ones(1))
    with pytest.raises(TypeError, match="holds a tensor or an argument"):
        tg.jit(lambda x, log: tg.callback(log.append, x))(tg.ones(1), [])
    with pytest.raises(TypeError, match="takes booleans"):
        tg.check(tg.ones(1), "a number")


def test_a_callback_may_not_write_to_what_the_step_writes():
    generator, total, passed = tg.Generator(), tg.zeros(2), tg.zeros(2)

    def step(x, function):
        total.add_(tg.rand(2, generator=generator))
        x.add_(1)
        tg.callback(function)

    for function in (lambda: generator.manual_seed(5), lambda: total[:1].zero_(), lambda: passed.zero_()):
        with pytest.raises(tg.TraceError, match=r"its callback (seeds|writes)") as error:
            tg.jit(lambda x, function=function: step(x, function))(passed)
        assert "test_effects.py" in str(error.value)


def with_a_list():
    seen = []
    return lambda g: seen.append(1)


def with_a_variable():
    count = 0

    def function(g):
        nonlocal count
        count += 1

    return function


def with_an_iterator():
    counts = iter(range(9))
    return lambda g: g * next(counts)


def with_a_tensor():
    state = types.SimpleNamespace(scale=tg.rand(2))
    return lambda g: state.scale * g


def with_an_object():
    state = types.SimpleNamespace(counts=np.zeros(1))
    return functools.partial(lambda state, g: state.counts.fill(1), state)


@pytest.mark.parametrize(
    "make", [with_a_list, with_a_variable, with_an_iterator, with_a_tensor, with_an_object]
)
@pytest.mark.parametrize("register", [tg.Tensor.register_hook, lambda h, f: tg.callback(f, h)])
def test_calls_do_not_share_what_a_hook_or_a_callback_changes(make, register):
    w = tg.ones(2, requires_grad=True)

    @tg.jit
    def step(x):
        register(h := w * x, make())
        return h.sum()

    for _ in range(2):
        with pytest.raises(tg.TraceError, match="all calls would share") as error:
            step(tg.ones(2)).backward()
        assert "test_effects.py" in str(error.value)


def test_a_hook_may_read_what_the_step_made_and_change_what_it_found():
    w, log, count = tg.ones(2, requires_grad=True), [], 0

    @tg.jit
    def step(x):
        scales, own = [3.0], log

        def hook(g):
            nonlocal count
            count += 1
            own.append(count)
            return g * scales[0]

        (h := w * x).register_hook(hook)
        return h.sum()

    for _ in range(2):
        step(tg.ones(2)).backward()
    assert w.grad.tolist() == [6, 6] and log == [1, 2]


def test_the_refusal_of_a_mask_says_how_to_keep_the_shape():
    step = tg.jit(lambda x: (y := x[x > 0])[y > 1].sum())
    with pytest.raises(tg.TraceError, match="Keep the shape"):
        step(tg.arange(8.0))


@WRAPS
def test_a_callback_may_hold_a_float_argument(wrap):
    seen = []

    @wrap
    def step(x, lr):
        half = lr / 2
        tg.callback(lambda v, half=half: seen.append((float(v), lr, half)), x.sum())
        tg.callback(functools.partial(seen.append, lr))

    step(tg.ones(2), 0.5), step(tg.ones(2), 0.25)
    assert seen == [(2, 0.5, 0.25), 0.5, (2, 0.25, 0.125), 0.25] and type(seen[1]) is float


def test_the_next_step_of_a_loop_sees_what_a_callback_changed():
    scale = tg.ones(())

    @tg.jit
    def step(x):
        y = x * scale
        tg.callback(lambda: scale.mul_(2))
        return y

    assert step.loop(tg.ones(4)).tolist() == [1, 2, 4, 8]


@pytest.mark.parametrize("inside", [looped, scanned])
def test_a_callback_may_not_write_to_what_the_step_reads_afterwards(inside):
    scale = tg.ones(())

    def body(x):
        tg.callback(lambda: scale.mul_(2))
        return x

    with pytest.raises(tg.TraceError, match="its callback writes to scale"):
        tg.jit(lambda xs: inside(body)(xs) * scale)(tg.ones(20))


def test_a_callback_with_variables_of_the_step_goes_with_a_mask():
    seen = []

    @tg.jit
    def step(x):
        name = "total"
        tg.callback(lambda v: seen.append((name, float(v))), x.sum())
        return x[x > 0].sum()

    assert step(tg.arange(8.0)).item() == 28 and seen == [("total", 28)]


def test_a_callback_may_not_change_a_python_value_that_the_step_reads_afterwards():
    settings = SimpleNamespace(factor=1)

    def bump():
        settings.factor += 1

    first = tg.jit(lambda x: (x * settings.factor, tg.callback(bump), x * settings.factor)[2])
    with pytest.raises(tg.TraceError, match=r"factor, which the step may read afterwards"):
        first(tg.ones(1))
    last = tg.jit(lambda x: (x * settings.factor, tg.callback(bump))[0])
    assert [last(tg.ones(1)).item() for _ in range(2)] == [2, 3]


def test_a_callback_may_not_write_to_an_argument_that_the_step_reads_afterwards():
    given = tg.ones(2)
    step = tg.jit(lambda x: (tg.callback(lambda: given.add_(1)), x * 2)[1])
    with pytest.raises(tg.TraceError, match="reads afterwards"):
        step(given)


def test_a_callback_may_not_use_a_gradient_that_the_step_sets():
    w = tg.ones(2, requires_grad=True)
    w.grad = tg.ones(2)

    @tg.jit
    def step(x):
        w.grad = None
        (w * x).sum().backward()
        tg.callback(lambda: w.grad.mul_(2))

    with pytest.raises(tg.TraceError, match=r"uses w\.grad"):
        step(tg.ones(2))


def test_a_hook_may_not_keep_the_steps_state_in_slots():
    class Count:
        __slots__ = ("calls",)

    w = tg.ones(1, requires_grad=True)

    @tg.jit
    def loss(x):
        count, product = Count(), w * x
        count.calls = 0
        product.register_hook(lambda g: setattr(count, "calls", count.calls + 1))
        return product.sum()

    with pytest.raises(tg.TraceError, match="all calls would share"):
        loss(tg.ones(1)).backward()
