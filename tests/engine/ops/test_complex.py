"""Complex tensors. The generated tests check each rule, and tests/parity compares with PyTorch."""

import cmath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import kernels
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.testing import GradientError, check_gradients, check_property
from tinygrad_hw.testing.strategies import calls


def numbers(*shape, dtype=np.complex128, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imag, dtype)


class Mixer(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        self.weight = nn.Parameter(numbers(3, 2, dtype=np.complex64, seed=seed))
        self.head = nn.Linear(2, 1)

    def forward(self, x):
        return self.head((x @ self.weight).tanh().abs())


def test_the_gradient_holds_the_slopes_of_both_parts():
    z, x = tg.tensor(1 + 2j, requires_grad=True), tg.tensor(3.0, requires_grad=True)
    (z * z * x).imag.backward()  # 2 * real * imag * x
    assert (z.grad.item(), x.grad.item()) == (12 + 6j, 4.0)


def test_a_python_number_keeps_the_precision():
    assert (tg.ones(2) * 1j).dtype == tg.full((2,), 1j).dtype == tg.complex64
    assert tg.tensor(1j).dtype == (tg.ones(2).double() + 1j).dtype == tg.complex128


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: z.sum().backward(), "a loss must be real"),
        (lambda z: tg.grad(tg.sum)(z), "returns a real number"),
        (lambda z: z.float(), "drop the imaginary"),
        (lambda z: tg.zeros(3).copy_(z), "drop the imaginary"),
        (lambda z: z.clip(0, 1), "maximum, which clip calls, does not take complex"),
        (lambda z: tg.ones(3) < 1j, "less does not take complex"),
        (lambda z: tg.jit(tg.relu)(z), "relu does not take complex"),
        (tg.primitive()(lambda x: x), "holomorphic=True"),
        (lambda z: tg.primitive()(lambda x: x * 1j)(z.real), "does not give complex"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(TypeError, match=message):
        call(tg.tensor(numbers(3), requires_grad=True))


@pytest.mark.parametrize(
    "name", [n for n, p in PRIMITIVES.items() if not (p.takes_complex or p.complex_form)]
)
@settings(max_examples=1)
@given(st.data())
def test_an_op_that_does_not_declare_them_refuses_them(name, data):
    (first, *rest), options = data.draw(calls(PRIMITIVES[name]))
    with pytest.raises(TypeError, match="does not take complex"):
        PRIMITIVES[name](np.asarray(first, complex), *rest, **options)


def test_the_parts_are_live_views():
    z = tg.zeros(2, dtype=tg.complex64)
    real, pairs = z.real, tg.view_as_real(z)
    z.imag[0] = 1
    z.real += 2
    pairs[1, 1] = 3
    assert (z.tolist(), real.tolist()) == ([2 + 1j, 2 + 3j], [2, 2])
    x = tg.zeros(2, 2)
    tg.view_as_complex(x)[1] = 4 + 5j
    assert x.tolist() == [[0, 0], [4, 5]]


def test_a_write_to_one_part_of_a_broadcast_is_refused():
    z = tg.tensor([1 + 1j])
    with pytest.raises(TypeError, match="only complex numbers"):
        z.expand(1, 1).real.zero_()
    assert z.item() == 1 + 1j


def test_an_infinite_part_leaves_the_other_alone():
    assert tg.complex(1.0, np.inf).item() == complex(1, np.inf)


@pytest.mark.parametrize("name", ["mean", "var", "std", "prod", "cov", "angle", "sign", "nan_to_num"])
def test_values_are_numpys(name):
    z = numbers(3, 4)
    np.testing.assert_allclose(getattr(np, name)(tg.tensor(z)).numpy(), getattr(np, name)(z), strict=True)


def test_composed_functions_have_true_gradients():
    def many(z, x):
        powers = (-2) ** z + z**x + x**1j
        return powers, z.sgn(), z.angle(), z.std(), z.norm(), z.sigmoid(), z.logsumexp(), tg.polar(x, z.imag)

    check_gradients(many, numbers(2), np.array([0.5, 2.0]), order=2, forward=True)


def test_long_sums_do_not_drift():
    z = tg.full((200_000, 2), 0.1 + 0.1j)
    for total in (z.sum(0), z.cumsum(0)[-1]):
        np.testing.assert_allclose(total.numpy(), 20_000 + 20_000j, rtol=1e-6)


def test_large_arrays_get_the_gradients_that_numpy_gives(monkeypatch):
    def gradients():
        inputs = [tg.tensor(x, requires_grad=True) for x in (numbers(128, 128), numbers(128).real)]
        return tg.gradients((inputs[0] * inputs[1]).exp().abs().sum(), inputs)

    by_kernels = gradients()
    monkeypatch.setattr(kernels, "enabled", False)
    for ours, expected in zip(by_kernels, gradients(), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected.numpy(), rtol=1e-10, strict=True)


def test_jacobians():
    z = numbers(2)
    np.testing.assert_allclose(tg.jacobian(lambda z: z**3)(z), np.diag(3 * z**2))
    np.testing.assert_allclose(tg.hessian(lambda z: z**3)(z[0]), 6 * z[0])
    np.testing.assert_allclose(tg.jacobian(lambda x: x * z)(np.ones(2)), np.diag(z))
    np.testing.assert_allclose(tg.jvp(lambda z: z * z.conj(), (z,), (1j * np.ones(2),))[1], 2 * z.imag)
    with pytest.raises(ValueError, match="holomorphic"):
        tg.jacobian(tg.conj)(z)


def test_a_scan_and_a_custom_gradient():
    square = tg.custom_gradient(lambda z: z * z, lambda g, out, z: g * (2 * z).conj())
    check_gradients(lambda a, u: tg.scan(lambda h, v: (a * h + square(v), h.real), 0j, u), 0.5j, numbers(3))


def test_a_compiled_step_follows_a_float_that_becomes_complex():
    def turn(x, dt):
        return x * (1j * dt) + tg.exp(x * complex(0, 1) * dt) * (1 - 2j * dt).conjugate()

    compiled, x = tg.jit(turn), tg.ones(2)
    for dt in (0.1, 0.2, 0.3):
        np.testing.assert_allclose(compiled(x, dt).numpy(), turn(x, dt).numpy(), rtol=1e-6, strict=True)


def test_a_derivative_at_a_complex_number_does_not_lose_its_graph_silently():
    w = tg.tensor(2.0, requires_grad=True)
    slope = tg.grad(lambda z: abs(z * w))(cmath.exp(1j))
    with pytest.raises(RuntimeError, match="lost its dependence"):
        (slope.real * w).backward()


def cube(**traits):
    return tg.primitive(lambda g, out, z: g * 3 * z**2, elementwise=True, name="cube", **traits)(
        lambda z: z**3
    )


def test_a_holomorphic_rule_is_written_as_for_real_numbers():
    check_property(cube(holomorphic=True), domain=complex, order=2, max_examples=3)


def test_a_missing_conjugate_is_blamed():
    with pytest.raises(GradientError, match=r"(?s)in argument 0\[\d\]\.(real|imag).*conjugate") as caught:
        check_gradients(lambda z: cube(takes_complex=True)(2 * z).abs(), numbers(3))
    assert caught.value.primitive == "cube"
    check_gradients(np.square, numbers(3), backward=lambda g, z: g * np.conj(2 * z))
    with pytest.raises(GradientError, match="conjugate"):
        check_gradients(np.square, numbers(3), backward=lambda g, z: g * 2 * z)


def test_weights_are_checked_cast_saved_and_loaded(tmp_path):
    model, other = Mixer(), Mixer(seed=1)
    assert check_gradients(model, np.ones((2, 3))).shapes["weight"] == (3, 2)
    assert model.double().weight.dtype == tg.complex128
    tg.save({"model": model.state_dict(), "shift": 1j}, tmp_path / "a")
    saved = tg.load(tmp_path / "a")
    other.double().load_state_dict(saved["model"])
    np.testing.assert_array_equal(other.weight.numpy(), model.weight.numpy(), strict=True)
    assert saved["shift"] == 1j


def test_a_drawing_shows_complex_values():
    z = tg.tensor(1 + 2j, requires_grad=True)
    dot = tg.draw(lambda z: (z * z).imag, z, gradients=True).dot
    assert "-3+4j" in dot
    assert "4+2j" in dot
