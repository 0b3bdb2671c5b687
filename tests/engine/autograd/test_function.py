"""`autograd.Function`, in every tool."""

import inspect

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.autograd import Function
from tinygrad_hw.autograd.function import once_differentiable
from tinygrad_hw.testing import check_gradients


class Scaled(Function):
    """`factor * w * exp(x)`, which keeps an argument, a result, an attribute and a number."""

    @staticmethod
    def forward(ctx, x, factor, w):
        y = factor * w * x.exp()
        ctx.save_for_backward(y, None, x)
        ctx.factor = factor
        return y

    @staticmethod
    def backward(ctx, g):
        y, nothing, x = ctx.saved_tensors
        assert nothing is None and not ctx.needs_input_grad[1]
        return g * y, None, g * ctx.factor * x.exp() if ctx.needs_input_grad[2] else None


class Relu(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.parts = {"mask": x > 0}
        return x * ctx.parts["mask"]

    @staticmethod
    def backward(ctx, g):
        g = g.clone()
        g[~ctx.parts["mask"]] = 0
        return g


class Several(Function):
    @staticmethod
    def forward(x, label="same"):
        return x.sin(), label, x.cos(), x.floor()

    @staticmethod
    def setup_context(ctx, inputs, output):
        assert inputs[1] == "same"
        ctx.save_for_backward(output[0], output[2])
        ctx.mark_non_differentiable(output[3])

    @staticmethod
    def backward(ctx, of_sin, of_label, of_cos, of_floor):
        sin, cos = ctx.saved_tensors
        return of_sin * cos - of_cos * sin, None


class Once(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    @once_differentiable
    def backward(ctx, g):
        return 2 * g * ctx.saved_tensors[0]


def with_functions(x, w):
    sin, _, cos, floor = Several.apply(x)
    assert not floor.requires_grad
    return (Scaled.apply(x, 3, w) * Relu.apply(x) + sin * cos + Several.apply(x * w)[0]).sum()


def plain(x, w):
    return (3 * w * x.exp() * x.relu() + x.sin() * x.cos() + (x * w).sin()).sum()


TOOLS = {
    "gradient": lambda f: tg.grad(f, (0, 1)),
    "compiled": lambda f: tg.jit(tg.grad(f, (0, 1))),
    "mapped": lambda f: tg.vmap(tg.grad(f, (0, 1)), (0, None)),
    "gradient of mapped": lambda f: tg.grad(lambda x, w: tg.vmap(f, (0, None))(x, w).sum(), (0, 1)),
    "second order": lambda f: lambda x, w: [tg.hessian(f)(x, w), tg.hessian(f, 1)(x, w)],
    "compiled second order": lambda f: tg.jit(lambda x, w: [tg.hessian(f)(x, w)]),
    "forward mode": lambda f: lambda x, w: tg.jvp(f, (x, w), (x, w)),
    "checkpoint": lambda f: tg.grad(tg.checkpoint(f), (0, 1)),
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_it_agrees_with_the_plain_ops(tool):
    ours, reference = tool(with_functions), tool(plain)
    for _ in range(3):
        x, w = tg.randn(2, 3, dtype=tg.float64), tg.randn(3, dtype=tg.float64)
        for found, expected in zip(ours(x, w), reference(x, w), strict=True):
            np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-12)


def test_a_compiled_step_sees_a_changed_argument_and_a_changed_rule():
    settings = {"factor": 2.0}

    class Reverse(Function):
        scale = 1.0

        @staticmethod
        def forward(ctx, x, factor):
            ctx.factor = factor
            return x.view_as(x)

        @staticmethod
        def backward(ctx, g):
            return g.neg() * ctx.factor * Reverse.scale, None

    step = tg.jit(tg.grad(lambda x: Reverse.apply(x, settings["factor"]).sum()))
    assert step(tg.ones(1)).item() == -2
    settings["factor"] = 3.0
    assert step(tg.ones(1)).item() == -3
    Reverse.scale = 2.0
    assert step(tg.ones(1)).item() == -6
    Reverse.backward = staticmethod(lambda ctx, g: (g, None))
    assert step(tg.ones(1)).item() == 1


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_a_backward_may_run_backward_through_a_layer(wrap):
    class Recomputed(Function):
        @staticmethod
        def forward(ctx, x, layer):
            ctx.x, ctx.layer = x.detach(), layer
            return layer(x)

        @staticmethod
        def backward(ctx, g):
            with tg.enable_grad():
                x = ctx.x.detach().requires_grad_()
                tg.autograd.backward(ctx.layer(x), g)
            return x.grad, None

    def step(x):
        layer.zero_grad()
        Recomputed.apply(x, layer).sum().backward()

    layer, step = tg.nn.Linear(1, 1), wrap(step)
    for value in (2.0, 3.0):
        step(x := tg.full((1,), value, requires_grad=True))
        assert (layer.weight.grad.item(), x.grad.item()) == (value, layer.weight.item())


def test_eager_code_may_leave_for_numpy():
    class Sinh(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.array = x.detach().numpy()
            return tg.from_numpy(np.sinh(ctx.array))

        @staticmethod
        def backward(ctx, g):
            return tg.from_numpy(g.numpy() * np.cosh(ctx.array))

    x = tg.tensor([1.0], requires_grad=True)
    Sinh.apply(x).backward()
    assert x.grad.item() == np.cosh(1)


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_writes_to_arguments_reach_the_caller(wrap):
    class Doubled(Function):
        @staticmethod
        def forward(ctx, x, count):
            count += 1
            ctx.mark_dirty(x)
            return x.mul_(2)

        @staticmethod
        def backward(ctx, g):
            return 5 * g, None

    def doubled(x):
        y = x * 1
        assert Doubled.apply(y, count) is y
        return y.sum()

    count, step = tg.zeros(()), wrap(tg.value_and_grad(doubled))
    for _ in range(2):
        assert [part.item() for part in step(tg.ones(()))] == [2, 5]
    assert count.item() == 2


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit, tg.vmap])
def test_once_differentiable(wrap):
    x = tg.tensor([3.0], requires_grad=True)
    first = tg.grad(lambda x: Once.apply(x).sum())
    assert wrap(first)(x).tolist() == [6]
    with pytest.raises(RuntimeError, match="Once has no second derivative"):
        wrap(tg.grad(lambda x: first(x).sum()))(x)


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, g: g, "1 gradients, but forward has 3"),
        (lambda ctx, g: (g[:2], None, None), r"shape \(2,\) for argument 0"),
    ],
)
def test_a_backward_that_does_not_fit(backward, message):
    wrong = type("Wrong", (Scaled,), {"backward": staticmethod(backward)})
    with pytest.raises(RuntimeError, match=message):
        wrong.apply(tg.ones(3, requires_grad=True), 1, tg.ones(3)).sum().backward()


def test_the_checker_passes_a_true_rule_and_blames_a_false_one():
    class Wrong(Once):
        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    x = np.array([0.3, -1.2, 2.1])
    check_gradients(with_functions, x, x + 1, order=2)
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(AssertionError, match=f"(?s)Wrong.*test_function.py:{line}"):
        check_gradients(lambda x: Wrong.apply(x.tanh()).exp(), x)
    Wrong.surrogate = True
    check_gradients(lambda x: Wrong.apply(x.tanh()).exp(), x)


def test_a_drawing_names_it():
    assert "Relu" in tg.draw(lambda x: Relu.apply(x).sum(), tg.randn(3, requires_grad=True)).dot


class Rerun(Function):
    """A hand-written checkpoint. It differentiates by the weights that it is given, or else runs backward."""

    @staticmethod
    def forward(ctx, layer, x, *weights):
        ctx.layer, ctx.x, ctx.weights = layer, x, weights
        return layer(x)

    @staticmethod
    def backward(ctx, g):
        with tg.enable_grad():
            x = ctx.x.detach().requires_grad_()
            if ctx.weights:
                return None, *tg.autograd.grad(ctx.layer(x), (x, *ctx.weights), g, allow_unused=True)
            ctx.layer(x).backward(g)
        return None, x.grad


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
@pytest.mark.parametrize("is_written", [False, True])
@pytest.mark.parametrize("passes_weights", [False, True])
def test_a_layer_that_backward_runs_again_gets_its_gradient(wrap, is_written, passes_weights):
    layer = tg.nn.Linear(1, 1)

    @wrap
    def step(x):
        layer.zero_grad()
        y = Rerun.apply(layer, x, *(layer.parameters() if passes_weights else ()))
        if is_written:
            layer.weight.data += 1
        y.sum().backward()

    for value in (2.0, 3.0):
        weight = layer.weight.item()
        step(x := tg.full((1,), value, requires_grad=True))
        assert (layer.weight.grad.item(), layer.bias.grad.item(), x.grad.item()) == (value, 1, weight)


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_a_saved_weight_is_the_one_that_the_call_had(wrap):
    class Cube(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return g * 3 * ctx.saved_tensors[0] ** 2

    class Cubed(tg.nn.Module):
        def __init__(self):
            self.weight = tg.nn.Parameter(tg.ones(()))

        def forward(self):
            return Cube.apply(self.weight)

    model = Cubed()
    first = tg.grad(lambda w: tg.functional_call(model, {"weight": w}))
    assert wrap(tg.vmap(first))(tg.tensor([2.0, 3.0], tg.float32)).tolist() == [12, 27]
    assert wrap(tg.grad(first))(tg.full((), 2.0)).item() == 12
    assert wrap(tg.grad(first))(model.weight).item() == 6


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_an_argument_that_is_written_through_data_and_returned_has_a_gradient(wrap):
    class Assign(Function):
        @staticmethod
        def forward(ctx, scratch, value, index):
            ctx.index = index
            scratch.data[index] = value
            return scratch

        @staticmethod
        def backward(ctx, g):
            return g, g[ctx.index], None

    def loss(x):
        stages = Assign.apply(Assign.apply(tg.zeros(2), x, 0), x * x, 1)
        return stages.sum()

    assert wrap(tg.grad(loss))(tg.full((), 3.0)).item() == 7
