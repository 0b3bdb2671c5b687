"""The checker on PyTorch's own backward pass."""

import copy
import re
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.checker_study import frameworks
from tinygrad_hw.testing import GradientError, check_gradients, check_property

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
X = np.array([0.3, -1.2, 2.0])


def randn(*shape, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), **options)


def cube(factor=3.0, decorate=lambda backward: backward, inside=torch.Tensor.clone):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return (inside(x) ** 3).to(x.dtype)

        @staticmethod
        @decorate
        def backward(ctx, g):
            return factor * g * ctx.saved_tensors[0] ** 2

    return Cube


class Scale(torch.autograd.Function):
    """Its rule for the weight has the wrong sign."""

    @staticmethod
    def forward(power, x, weight):
        return x**power * weight

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.power = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx, g):
        x, weight = ctx.saved_tensors
        return None, g * weight * ctx.power * x ** (ctx.power - 1), -(g * x**ctx.power).sum(0)


class Layer(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.weight, self.function = nn.Parameter(randn(3)), function

    def forward(self, x):
        return self.function(x, self.weight)


def failure(*arguments, **options):
    with pytest.raises(GradientError) as caught:
        check_gradients(*arguments, **options)
    return caught.value


SPELLINGS = {
    "the class": lambda kind: kind,
    "apply": lambda kind: kind.apply,
    "inside a function": lambda kind: lambda x: kind.apply(x * 2).sin().sum(),
    "in a checkpoint": lambda kind: (
        lambda x: torch.utils.checkpoint.CheckpointFunction.apply(kind.apply, False, x)
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_function_is_blamed_with_its_line(spelling):
    x = torch.tensor(X).float() if spelling == "apply" else X
    pytest.importorskip("torch.utils.checkpoint")
    assert check_gradients(SPELLINGS[spelling](cube()), x).error < 1e-7
    error = failure(SPELLINGS[spelling](wrong := cube(3.003)), x)
    assert (error.primitive, error.argument) == ("Cube", 0)
    assert error.source == (__file__, wrong.backward.__code__.co_firstlineno)
    assert "1.001 times" in error.hint


def test_the_faulty_one_among_several_is_named_with_its_module_and_argument():
    right = Layer(lambda x, weight: cube().apply(x * weight).tanh())
    model = nn.Sequential(right, nn.ReLU(), Layer(lambda x, weight: Scale.apply(2, x, weight)), right)
    error = failure(model, randn(4, 3))
    assert (error.primitive, error.argument, error.module) == ("Scale", 2, "2")
    assert "argument 2 (weight)" in str(error) and error.hint == "the sign is wrong"
    assert error.draw() is not None


def test_everything_is_left_as_it_was():
    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * self.calls

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.3), Counting())
    x, extra = randn(5, 3), randn(4, requires_grad=True)
    model(x).sum().backward()
    before, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    gradients = [(p.grad, p.grad.clone()) for p in model.parameters()]
    report = check_gradients(lambda x: model(x) @ extra, x.numpy())
    assert {"input 0", "0.weight", "1.bias", "a tensor of shape (4,)"} <= set(report.shapes)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    for parameter, (gradient, values) in zip(model.parameters(), gradients, strict=True):
        assert parameter.grad is gradient and torch.equal(gradient, values)
    assert torch.equal(torch.get_rng_state(), random) and torch.get_default_dtype() is torch.float32
    assert model.training and model[4].calls == 1 and extra.grad is None and extra.dtype is torch.float32
    model(x).sum().backward()


def test_a_graph_that_the_user_recorded_earlier_is_left_alone():
    weight = randn(3, requires_grad=True)
    result = weight.exp()
    assert list(check_gradients(lambda x: x * result, randn(3)).shapes) == ["input 0"]
    assert weight.grad is None
    result.sum().backward()


def test_higher_orders():
    assert check_gradients(cube(), X, order=3).order == 3
    once = cube(decorate=torch.autograd.function.once_differentiable)
    for function in (once, lambda x: once.apply(x).sin()):
        with pytest.raises(NotImplementedError, match=r"order 2 of Cube at .*once_differentiable"):
            check_gradients(function, torch.tensor(X), order=2)

    detaching = cube(decorate=lambda backward: lambda ctx, g: backward(ctx, g.detach()))
    assert "for the incoming gradient" in str(failure(detaching, X, order=2))

    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = x.exp()  # Autograd does not know that this depends on x.
            return x.exp()

        @staticmethod
        def backward(ctx, g):
            return g * ctx.slope

    error = failure(lambda x: cube().apply(Exp.apply(x)), torch.tensor(X), order=2)
    assert error.primitive == "Exp" and "order 2" in str(error)


def test_nested_keyword_integer_and_complex_values():
    def function(pair, index, *, scale, mode):
        z = pair["z"][index] * pair["x"][0] * scale
        return {"z": z.conj() * z.exp(), "rest": (z.abs().max(0), index, mode)}

    pair = {"z": randn(3, dtype=torch.complex64), "x": [randn(2)]}
    report = check_gradients(
        function, pair, torch.tensor([2, 0]), kwargs={"scale": randn(1), "mode": "a"}, order=2
    )
    assert list(report.shapes) == ["input 0['z']", "input 0['x'][0]", "scale"]
    assert "conjugate" in failure(cube(), pair["z"]).hint


def test_a_library_op():
    @torch.library.custom_op("checked::sine", mutates_args=())
    def sine(x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.sin(x.detach().numpy()))

    def backward(ctx, g):
        return -g * ctx.saved_tensors[0].cos()

    sine.register_autograd(backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
    error = failure(lambda x: sine(x).exp(), torch.tensor(X))
    assert (error.primitive, error.source) == ("checked::sine", (__file__, backward.__code__.co_firstlineno))


def test_kinks_and_harmless_detaches_raise_no_false_alarm():
    check_gradients(lambda x: F.relu(x) - F.relu(-x) + x.abs().max(), torch.zeros(3))
    check_gradients(lambda x: (x - x.max().detach()).softmax(0), torch.tensor(X))
    check_gradients(nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3)), X)
    assert "padding_idx" in str(check_gradients(nn.Embedding(3, 2, padding_idx=0), torch.tensor([0, 2])))


def test_larger_terms_hide_no_fault():
    assert failure(lambda x: 1e4 * x + 1e-4 * cube(3.03).apply(x), torch.tensor(X)).primitive == "Cube"


def test_a_rule_may_rely_on_how_it_is_used():
    class SymmetricSum(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a):
            return a[0, 1] + a[1, 0]

        @staticmethod
        def backward(ctx, g):
            return g * torch.tensor([[0, 2], [0, 0]])

    check_gradients(lambda a: SymmetricSum.apply(a + a.T), randn(2, 2))
    assert failure(lambda a: SymmetricSum.apply(a), randn(2, 2)).primitive == "SymmetricSum"


def scaled(x):
    with torch.no_grad():
        scale = x.abs().max()
    return x / scale


@pytest.mark.parametrize(
    "cut", [scaled, lambda x: (x + (x.round() - x).detach()).sin(), lambda x: x * x.data]
)
def test_a_detach_is_named_and_may_be_deliberate(cut):
    error = failure(cut, torch.tensor(X))
    assert "cut by" in str(error) and error.source[0] == __file__ and "deliberate=True" in error.hint
    assert "taken as deliberate" in str(check_gradients(cut, torch.tensor(X), deliberate=True))
    assert failure(lambda x: cut(cube(2).apply(x)), torch.tensor(X), deliberate=True).primitive == "Cube"


def test_a_straight_through_rule_is_recognised():
    assert "straight-through" in failure(cube(inside=torch.round), X).hint


def test_a_hook_that_changes_a_gradient_is_named():
    def halve(gradient):
        return gradient / 2

    layer = nn.Linear(3, 2)
    layer.bias.register_hook(halve)
    error = failure(layer, X)
    assert "of bias" in str(error) and error.source == (__file__, halve.__code__.co_firstlineno)


@pytest.mark.parametrize(
    "cut", [lambda x: x * x.sum().item(), lambda x: x + torch.from_numpy(x.detach().numpy())]
)
def test_a_value_that_leaves_the_graph_is_a_fault(cut):
    assert "leaves the graph through" in str(failure(cut, torch.tensor(X)))


def test_inputs_without_a_gradient():
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, target):
            ctx.save_for_backward(x - target)
            return ((x - target) ** 2).sum()

        @staticmethod
        def backward(ctx, g):
            return 2 * g * ctx.saved_tensors[0], None

    x, target = randn(3), torch.tensor(X)
    assert failure(Loss, x, target).argument == 1
    for nondiff in (1, [-1], "target"):
        assert list(check_gradients(Loss, x, target, nondiff=nondiff).shapes) == ["input 0"]
    assert "does not require a gradient: input 1" in str(check_gradients(Loss, x.requires_grad_(), target))


def only_float32(x):
    return x @ torch.eye(3, dtype=torch.float32)


@pytest.mark.parametrize("inside", [torch.Tensor.float, only_float32])
def test_float32_is_judged_at_its_precision(inside):
    def function(factor):
        return lambda x: cube(factor, inside=inside).apply(2 * x).sum()

    report = str(check_gradients(function(3), randn(3)))
    percent = float(re.search(r"computes in float32.* under about (.*)%", report)[1])
    assert percent < 0.1 and failure(function(3 * (1 + percent / 100)), randn(3)).primitive == "Cube"


def test_drawn_inputs():
    assert check_property(lambda x: torch.tanh(cube().apply(x)), domain=(-2, 2), max_examples=5).examples
    with pytest.raises(GradientError) as caught:
        check_property(cube(-3).apply, max_examples=5)
    assert caught.value.primitive == "Cube"


def test_a_rule_that_writes_to_its_gradient_is_impure():
    def in_place(backward):
        return lambda ctx, g: g.copy_(backward(ctx, g))

    error = failure(cube(decorate=in_place), X, pure=True)
    assert "changes the incoming gradient" in str(error)


def test_no_framework_is_imported_for_our_own_functions():
    code = "import sys, tinygrad_hw.testing as t; t.check_gradients(abs, 1.0)\n"
    code += "print({'torch', 'jax'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_studys_faults_are_blamed_and_its_true_rule_passes():
    for row, counts in frameworks.tally(frameworks.PyTorch(), ["linear"]).items():
        assert counts["ours"] == (not row.startswith("true")), row


def test_a_surrogate_is_bypassed_and_both_sides_of_it_are_checked():
    rounded = cube(inside=torch.round)
    report = check_gradients(lambda x: cube().apply(rounded.apply(x.sin())), X, surrogate=rounded, order=2)
    assert "deliberate" in str(report) and "apply" not in vars(torch.autograd.Function.__base__)
    for function in (lambda x: (y := rounded.apply(x)) * y.detach(), lambda x: rounded.apply(x * x.detach())):
        assert failure(function, X, surrogate=rounded.apply).primitive == "detach"
    with pytest.raises(TypeError, match="calls no such custom rule"):
        check_gradients(cube(), X, surrogate=rounded)


def test_a_result_that_lost_its_graph_through_python_fails():
    assert failure(lambda x: (x.sin(), torch.tensor(x.sum().item())), randn(3)).primitive == "item()"
    assert check_gradients(lambda x: (x.sin(), x.detach(), x.sum().item()), randn(3)).elements == 3


def test_a_checkpoint_is_not_blamed_for_a_rule_inside_it():
    class Both(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (2 * x, 3 * x))
        backward = staticmethod(lambda ctx, first, second: 2 * (first + second))

    def function(x):
        return torch.utils.checkpoint.checkpoint(lambda y: Both.apply(y)[1], x, use_reentrant=True)

    assert failure(function, randn(2)).primitive == "Both"


def test_a_parameter_among_the_inputs_leaves_the_others_checked():
    assert failure(lambda x, w: cube(2.0).apply(x) * w, randn(3), nn.Parameter(randn(3))).primitive == "Cube"


def test_pytorchs_tensors_are_data_to_one_of_our_modules():
    ours = tg.nn.Linear(3, 2)
    for function in (ours, ours.forward, lambda x: ours(x).tanh()):
        assert check_gradients(function, randn(4, 3)).elements == 12 + 6 + 2


def test_pytorchs_rule_is_still_judged_beside_one_of_our_modules():
    ours, wrong = tg.nn.Linear(3, 2), cube(2.0)
    with pytest.raises(GradientError, match="Cube"):
        check_gradients(lambda x: wrong.apply(x) * ours.in_features, randn(3))


@pytest.mark.parametrize("function", [lambda x: None, lambda x: x.argmax(), lambda x: x.sum().item()])
def test_a_result_without_floating_tensors_is_refused(function):
    with pytest.raises(ValueError, match="nothing to check"):
        check_gradients(function, randn(3))
