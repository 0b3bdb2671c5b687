import subprocess
import sys

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import GradientError, InconclusiveError, check_gradients

X = np.array([0.3, -1.2, 2.0])
MANY = np.random.default_rng(0).standard_normal(5000)


def custom(forward, slope):
    return tg.primitive(lambda g, out, x: g * slope(x), elementwise=True, name="custom")(lambda x: forward(x))


# A function, its slope, and an awkward place.
AWKWARD = {
    "plain": (np.sin, np.cos, X),
    "float32": (np.sin, np.cos, X.astype(np.float32)),
    "huge inputs": (np.square, lambda x: 2 * x, X * 1e12),
    "tiny inputs": (np.log, lambda x: 1 / x, abs(X) * 1e-30),
    "tiny inputs, ordinary outputs": (np.exp, np.exp, X * 1e-14),
    "huge outputs": (np.exp, np.exp, X + 600),
    "tiny outputs": (lambda x: 1e-30 * np.sin(x), lambda x: 1e-30 * np.cos(x), X),
    "mixed scales": (np.exp, np.exp, np.array([-30.0, 0.0, 30.0])),
    "offset input": (np.sin, np.cos, X + 1e7),
    "offset output": (lambda x: 1e8 + np.sin(x), np.cos, X),
    "fast oscillation": (lambda x: np.sin(1e5 * x), lambda x: 1e5 * np.cos(1e5 * x), X),
    "fine ripple": (lambda x: x + 1e-6 * np.sin(1e6 * x), lambda x: 1 + np.cos(1e6 * x), X),
    "beside a pole": (lambda x: 1 / (x - 1), lambda x: -1 / (x - 1) ** 2, np.array([1 + 1e-7, 3.0])),
    "beside an edge": (np.arcsin, lambda x: (1 - x * x) ** -0.5, np.array([1 - 1e-7, 0.2])),
    "on an edge": (np.sqrt, lambda x: 0.5 / np.sqrt(x), np.array([0.0, 4.0])),
    "beside a kink": (np.abs, np.sign, np.array([1e-9, -1e-7, 1.0])),
    "on a kink": (np.abs, np.sign, np.array([0.0, 1.0])),
    "on a jump": (lambda x: x - np.floor(x), np.ones_like, np.array([1.0, 2.5])),
    "noisy": (
        lambda x: np.log(1 + np.exp(x)),
        lambda x: 1 / (1 + np.exp(-x)),
        np.array([-50, -35.5, -30, 1]),
    ),
    "computed in float32": (lambda x: np.sin(x.astype("f4")), np.cos, X),
    "a sawtooth": (lambda x: x % 0.001, np.ones_like, np.array([0.172, 1.0004])),
    "partly outside the domain": (np.sqrt, lambda x: 0.5 / np.sqrt(x), X),
    "all zeros": (np.expm1, np.exp, np.zeros(3)),
    "far in a tail": (lambda x: np.exp(-x * x), lambda x: -2 * x * np.exp(-x * x), X + 20),
    "a steep step": (lambda x: np.tanh(1e8 * x), lambda x: 1e8 / np.cosh(1e8 * x) ** 2, X * 1e-8),
    "a high power": (lambda x: x**400, lambda x: 400 * x**399, X),
    "beside a pole of tan": (np.tan, lambda x: np.cos(x) ** -2, np.array([np.pi / 2 - 1e-6, 0.1])),
    "ever faster oscillation": (lambda x: np.sin(1 / x), lambda x: -np.cos(1 / x) / x**2, X * 1e-4),
    "one number": (np.cbrt, lambda x: np.cbrt(x) / x / 3, np.array(-8.0)),
    "offset by a billion": (lambda x: 1e9 + np.sin(x), np.cos, X),
    "rounded inside": (
        lambda x: x * (1 + np.tanh(x)),
        lambda x: 2 / (1 + np.exp(-2 * x)) + x * np.cosh(x) ** -2,
        np.array([-18.2, -15, -11, -8, 1]),
    ),
    "thousands": (np.tanh, lambda x: np.cosh(x) ** -2, MANY),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", AWKWARD)
def test_right_rules_pass(case, seed):
    forward, slope, x = AWKWARD[case]
    assert check_gradients(custom(forward, slope), x, seed=seed).elements == x.size


@pytest.mark.parametrize("case", AWKWARD)
def test_rules_off_by_a_hundredth_of_a_percent_fail(case):
    forward, slope, x = AWKWARD[case]
    with pytest.raises(GradientError, match="rule of custom is wrong"):
        check_gradients(custom(forward, lambda x: 1.0001 * slope(x)), x)


def test_one_wrong_element_of_thousands_is_found():
    op = custom(np.sin, lambda x: np.cos(x) * np.where(x == MANY[1234], -1, 1))
    with pytest.raises(GradientError, match="sign is wrong") as caught:
        check_gradients(op, MANY)
    assert caught.value.element == (1234,)
    assert caught.value.analytic == pytest.approx(-np.cos(MANY[1234]))
    assert caught.value.numeric == pytest.approx(np.cos(MANY[1234]))


def test_a_kink_in_one_element_hides_no_fault_in_another():
    with pytest.raises(GradientError) as caught:
        check_gradients(custom(np.abs, lambda x: np.where(x == 2, 1.001, np.sign(x))), [0.0, 1.0, 2.0])
    assert caught.value.element == (2,)


def test_a_rule_wrong_only_where_the_gradient_is_tiny_fails():
    op = custom(np.exp, lambda x: np.where(x < -20, 0, np.exp(x)))
    with pytest.raises(GradientError, match="no gradient arrives"):
        check_gradients(lambda x: op(x).sum(), [-30.0, 0.0, 5.0])


def test_a_nan_gradient_at_a_smooth_point_fails():
    with pytest.raises(GradientError, match="nan"):
        check_gradients(custom(np.square, lambda x: 2 * x * x / x), [0.0, 1.0])


@pytest.mark.parametrize(
    "function",
    [lambda x: x.relu() - (-x).relu(), lambda x: x.max(), lambda x: (x * x).sum().sqrt(), tg.sqrt],
)
def test_a_kink_is_judged_nearby_and_reported(function):
    assert "kink" in str(check_gradients(function, np.zeros(3)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x + 1e8) - 1e8,
        lambda x: (1 + (x - 50).exp()).log(),
        lambda x: (x + 30).tanh(),
        lambda x: x.softmax().sum(),
        lambda x: (x - x.max().detach()).softmax(),
        lambda x: x.masked_fill(X < 0, -np.inf).log_softmax(),
        lambda x: x.astype(np.float32).sin(),
        lambda x: x.mul_(2).sin(),
        lambda x: {"a": x.sin(), "b": (x.argmax(), x * 2)},
        lambda x: x * x if x.sum() > 0 else x,
    ],
)
def test_right_compositions_pass(function):
    assert check_gradients(function, X, order=1).shapes == {"input 0": (3,)}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x * x.detach(), "cut by detach at .*test_check_gradients.py"),
        (lambda x: x * x.sum().item(), r"leaves the graph through \.item\(\)"),
        (lambda x: x + tg.no_grad()(tg.sin)(x), "sin under no_grad"),
        (lambda x: tg.tensor(np.sin(x.numpy())), r"\.numpy\(\)"),
    ],
)
def test_a_cut_graph_fails_with_its_cause(function, cause):
    with pytest.raises(GradientError, match=cause):
        check_gradients(function, X)


def test_a_surrogate_is_reported_and_both_sides_of_it_are_checked():
    rounded = tg.primitive(lambda g, out, x: g, surrogate=True, name="rounded")(lambda x: np.round(x))
    assert "rounded has a surrogate rule" in str(check_gradients(lambda x: rounded(x.sin() * 3) * x, X))
    for wrong in (lambda x: rounded(x * x.detach()), lambda x: rounded(x) * x.detach()):
        with pytest.raises(GradientError):
            check_gradients(wrong, X)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: 1e20 + x.sin(), "cannot decide"),
        (custom(lambda x: 1 + 1e-20 * x, lambda x: 2e-20), "cannot decide"),
        (custom(lambda x: 1e20 + np.sin(x), lambda x: 0), "cannot decide"),
        (custom(lambda x: np.sin(x) - 1e15, lambda x: 0), "cannot decide"),
        (lambda x: 1e20 + x.sin().detach(), "cannot decide"),
        (lambda x: 1e20 + np.sin(x.detach().numpy()), "cannot decide"),
        (lambda x: (1e15 * x).sin(), "cannot decide"),
        (lambda x: (x - 10).log(), "infinite or NaN"),
        (lambda x, rng=np.random.default_rng(0): x * rng.random(), "different results"),  # noqa: B008
    ],
)
def test_what_cannot_be_decided_does_not_pass(function, reason):
    with pytest.raises(InconclusiveError, match=reason):
        check_gradients(function, X)


def test_a_zero_rule_for_one_operand_does_not_hide_behind_a_large_other():
    rules = [lambda g, out, a, b: g, lambda g, out, a, b: 0 * g]
    shifted = tg.primitive(rules, elementwise=True)(lambda a, b: a + np.sin(b))
    with pytest.raises(InconclusiveError):
        check_gradients(shifted, 1e20 * X, X)


def test_true_zeros_pass_beside_large_values():
    assert check_gradients(tg.floor, 1e5 + X).elements == 3  # One is on the edge of a stair.
    assert check_gradients(custom(np.floor, lambda x: 0), 1e6 + X).elements == 3
    assert check_gradients(custom(lambda x: np.where(x > 9, x, -1e9), lambda x: x > 9), X).elements == 3
    assert check_gradients(lambda a, unused: a, 1e20 * X, X).elements == 6


@pytest.mark.parametrize(
    "use", [check_gradients, tg.draw, lambda model, x: tg.export_onnx(model, x, "m.onnx")]
)
def test_a_class_is_not_taken_for_a_model(use):
    with pytest.raises(TypeError, match=r"Tanh is a class.*Tanh\(\)"):
        use(nn.Tanh, X)


def test_the_picture_of_a_fault_has_only_the_users_ops():
    with pytest.raises(GradientError) as caught:
        check_gradients(custom(np.sin, np.sin), X)
    assert "copy" not in (dot := caught.value.draw().dot) and "output[0]" not in dot


def test_the_error_names_op_argument_module_and_line():
    product = tg.primitive([lambda g, out, a, b: g * b, lambda g, out, a, b: 2 * g * a], name="product")(
        lambda a, b: a * b
    )

    class Gate(nn.Module):
        def forward(self, x):
            return product(x, x.tanh())

    model = nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.ReLU(), Gate()), nn.Linear(4, 2))
    with pytest.raises(GradientError, match=r"product is wrong for argument 1 in module 1\.1") as caught:
        check_gradients(model, tg.randn(5, 3))
    error = caught.value
    assert (error.primitive, error.argument, error.module) == ("product", 1, "1.1")
    assert error.source == (__file__, Gate.forward.__code__.co_firstlineno + 1)
    assert "2 times" in str(error)


@pytest.mark.parametrize("name", ["tanh", "log_softmax"])
def test_a_built_in_rule_at_fault_is_found_inside_a_model(name, monkeypatch):
    primitive, rule = PRIMITIVES[name], PRIMITIVES[name].vjp
    monkeypatch.setattr(primitive, "vjp", lambda *args, **settings: 1.001 * rule(*args, **settings))
    monkeypatch.setattr(primitive, "_unread", {})
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    with pytest.raises(GradientError) as caught:
        check_gradients(lambda x: F.cross_entropy(model(x), [0, 1]), tg.randn(2, 3))
    assert caught.value.primitive == name


def test_second_order_catches_a_rule_that_is_right_only_in_value():
    op = custom(np.sin, lambda x: np.cos(x.detach() if isinstance(x, tg.Tensor) else x))
    assert check_gradients(op, X).order == 1
    with pytest.raises(GradientError, match="detach"):
        check_gradients(op, X, order=2)
    assert "order 3" in str(check_gradients(custom(np.sin, np.cos), X, order=3))


def test_a_large_model_with_dropout_is_checked_and_left_as_it_was():
    model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, 10))
    x, labels = tg.randn(16, 64), np.arange(16) % 10
    F.cross_entropy(model(x), labels).backward()
    before = [(p.numpy(), p.grad.numpy()) for p in model.parameters()]
    tg.manual_seed(1)
    report = check_gradients(lambda x, y: F.cross_entropy(model(x), y), x, labels)
    following = tg.rand(3).tolist()
    tg.manual_seed(1)
    assert following == tg.rand(3).tolist()
    assert report.elements == x.size + sum(p.size for p in model.parameters())
    assert not x.requires_grad and x.dtype == np.float32
    for parameter, (value, gradient) in zip(model.parameters(), before, strict=True):
        np.testing.assert_array_equal(parameter.numpy(), value, strict=True)
        np.testing.assert_array_equal(parameter.grad.numpy(), gradient, strict=True)


def test_a_smooth_point_with_no_slope_is_no_kink():
    assert not check_gradients(lambda x: x**2 + x**3, np.zeros(2)).notes


def test_other_arguments_pass_through():
    others = ("text", None, [[1], [2, 3]], nn.Sequential(nn.ReLU()))
    assert check_gradients(lambda x, *rest: x * (rest == others), X, *others).elements == 3


def test_variables_are_named():
    model = nn.Linear(2, 1)
    model.bias.requires_grad = False
    assert check_gradients(model, [1.0, 2.0]).shapes == {"input 0": (2,), "weight": (1, 2)}
    report = check_gradients(lambda d, n: d["a"] * d["b"] * n, {"a": X, "b": 2.0}, 3)
    assert list(report.shapes) == ["input 0['a']", "input 0['b']"]


def test_nothing_to_check_is_an_error():
    with pytest.raises(ValueError, match="floating input"):
        check_gradients(lambda n: n * 2.0, 1)
    with pytest.raises(ValueError, match="no floating tensor"):
        check_gradients(tg.argmax, X)


def test_the_checker_does_not_import_hypothesis():
    code = "import sys, tinygrad_hw.testing; sys.exit('hypothesis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_batch_norm_is_checked_in_training_and_keeps_its_statistics():
    model = nn.Sequential(nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.5))
    before = model.state_dict()
    assert "1.weight" in check_gradients(model, tg.randn(4, 1, 6, 6)).shapes
    for name, tensor in model.state_dict().items():
        np.testing.assert_array_equal(tensor.numpy(), before[name].numpy(), strict=True)
    assert model.training and all(p.grad is None for p in model.parameters())


def test_python_state_and_numpys_generator_are_put_back():
    class Noisy(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x.sin() * np.random.rand(3) * self.calls

    model, before = Noisy(), np.random.get_state()[1].copy()
    assert check_gradients(model, X).elements == 3
    assert model.calls == 0 and (np.random.get_state()[1] == before).all()


def test_the_cost_hardly_grows_with_the_number_of_parameters():
    layers = nn.Sequential(
        *(nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range(16))
    )
    calls = []
    report = check_gradients(lambda x: calls.append(1) or layers(x), tg.randn(2, 256))
    assert report.elements > 1_000_000 and "15.0.weight" in report.shapes
    assert len(calls) < 200


@pytest.mark.parametrize(
    "inside",
    [
        lambda f: f,
        tg.checkpoint,
        tg.vmap,
        tg.jit,
        lambda f: lambda x: tg.scan(lambda total, item: (f(total + item), total), 0.5, x, reverse=True),
        lambda f: tg.checkpoint(lambda x: tg.scan(lambda total, item: (f(total + item), None), 0.5, x)[0]),
    ],
)
def test_a_deliberate_detach_is_reported_and_the_rest_is_checked(inside):
    def right(x):
        return x.sin() * x.detach(deliberate=True)

    assert "deliberate detach" in str(check_gradients(inside(right), X[:2], order=2))
    with pytest.raises(GradientError, match="cut by detach"):
        check_gradients(inside(lambda x: right(x) * x.detach()), X[:1])


def test_a_deliberate_detach_stops_the_gradient():
    assert tg.grad(lambda x: x * x.detach(deliberate=True))(3.0) == 3
    assert "deliberate" in str(check_gradients(lambda x: x * x.detach(surrogate=True), X))


def test_forward_mode_is_checked_on_request():
    op = tg.primitive(
        lambda g, out, x: (g.detach() if isinstance(g, tg.Tensor) else g) * np.cos(x), name="sine"
    )(lambda x: np.sin(x))
    assert "forward mode agrees" in check_gradients(nn.Linear(3, 2), X, forward=True).notes
    assert check_gradients(op, X).elements == 3
    with pytest.raises(GradientError, match="forward mode disagrees") as caught:
        check_gradients(lambda x: op(x * 2).exp(), X, forward=True)
    assert caught.value.primitive == "sine"


def test_compiled_code_is_checked_on_request():
    op = tg.primitive(lambda g, out, x: 2 * g * x, scalar=lambda x: x * abs(x), name="square")(
        lambda x: x * x
    )
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Tanh())
    assert "compiled code agrees" in check_gradients(model, tg.randn(5, 3), compiled=True).notes
    assert check_gradients(op, X).elements == 3
    with pytest.raises(GradientError, match="compiled code disagrees") as caught:
        check_gradients(lambda x: op(x * 2).sin(), X, compiled=True)
    assert caught.value.primitive == "square"


def test_what_follows_a_surrogate_is_checked():
    rounded = tg.custom_gradient(tg.round, lambda g, out, x: g, surrogate=True)
    halved = tg.primitive(lambda g, out, x: g * x, name="halved")(np.square)
    with pytest.raises(GradientError, match="rule of halved is wrong"):
        check_gradients(lambda x: halved(rounded(x)), [1.2, 2.9])


def test_a_misspelt_nondiff_is_refused():
    with pytest.raises(TypeError, match=r"nondiff lists 'traget'.*'target'"):
        check_gradients(lambda x, target: x * target, [1.0], [2.0], nondiff="traget")
    assert list(check_gradients(nn.Linear(1, 1), [[1.0]], nondiff=["input 0", "bias"]).shapes) == ["weight"]
