"""Complex numbers and Fourier transforms in compiled code, against NumPy and SciPy."""

import random

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import optim
from tinygrad_hw.compiler import debug, tuning
from tinygrad_hw.compiler.passes.statements import Break, Fallback

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [np.complex64, np.complex128]
PARTS = [0.0, -0.0, 1, -1, 0.3, -2.5, 1e-30, 7.25, 89, -100, 1e7, -1e30, np.inf, -np.inf, np.nan]


def draw(*shape, dtype=np.complex128, seed=0):
    real, imag = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return tg.tensor(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def calls_of_numpy(function, *arguments):
    names = []

    def note(name, plan):
        if name == "collect_constants":
            calls = [x for x in plan.statements if isinstance(x, Fallback) and not isinstance(x, Break)]
            names.extend(x.call.node.primitive.name for x in calls if not x.call.only_if)

    with debug.after_each_pass(note):
        tg.jit(function).kernels(*arguments)
    return names


def grid(dtype, parts=PARTS):
    return tg.complex(*(np.array(x, np.finfo(dtype).dtype).ravel() for x in np.meshgrid(parts, parts)))


def assert_alike(actual, expected, ulps=16):
    """Finite results are within rounding of the modulus. Otherwise, each part is of the same kind."""
    assert actual.dtype == expected.dtype
    actual, expected = actual.numpy(), expected.numpy()
    info, finite = np.finfo(expected.dtype), np.isfinite(expected)
    np.testing.assert_allclose(actual[finite], expected[finite], ulps * info.eps, info.tiny)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(actual[~finite]), part(expected[~finite]), ulps * info.eps)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "name",
    ["absolute", "angle", "sqrt", "exp", "log", "reciprocal", "sin", "cos", "tan", "sinh", "cosh", "tanh"],
)
def test_functions_at_extremes(name, dtype):
    function, z = getattr(tg, name), tg.concatenate([grid(dtype), draw(500, dtype=dtype) * 3])
    actual, expected = tg.jit(function)(z), function(z)
    assert_alike(actual, expected)
    assert calls_of_numpy(function, z) == []
    known = np.isfinite(z.numpy()) & np.isfinite(expected.numpy())
    for part in (np.real, np.imag):  # The signs of zeros say on which side of a cut a number lies.
        np.testing.assert_array_equal(*(np.signbit(part(x.numpy()[known])) for x in (actual, expected)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_quotients_and_powers(dtype):
    z = grid(dtype)
    assert_alike(tg.jit(tg.divide)(z[:, None], z), z[:, None] / z)
    z = grid(dtype, PARTS[:6])
    assert_alike(tg.jit(tg.power)(z[:, None], z), z[:, None] ** z, ulps=64)
    for exponent in (0, 1, 2, 3, -2, 7, 0.5, -1.5, 2j):
        assert_alike(tg.jit(lambda z, n=exponent: z**n)(z), z**exponent)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sines_and_angles_of_real_numbers(dtype):
    sizes = np.concatenate([np.geomspace(1e-20, 1e20, 3000), np.arange(0, 6e5, 97) * np.pi / 2])
    x = tg.tensor(np.concatenate([sizes, -sizes, np.linspace(-9, 9, 2000)]), dtype)
    for function in (tg.sin, tg.cos, tg.arctan, lambda x: tg.arctan2(x, x[::-1])):
        assert_alike(tg.jit(function)(x), function(x), ulps=4)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - 2j * b.real,
    lambda a, b: a * b.conj(),
    lambda a, b: a / (2 + abs(b) * 1j),
    lambda a, b: (0.1 * a).exp() - b.imag,
    lambda a, b: (a + 9).log() * (b + 9).sqrt(),
    lambda a, b: (a @ b.mH) @ a / 50,
    lambda a, b: a @ (b.real.T @ a.imag) / 50,
    lambda a, b: a.mean(0) * b.sum(1, keepdims=True) / 9,
    lambda a, b: tg.where(a.real > 0.1, a, b.imag),
    lambda a, b: tg.concatenate([a[1:], b[:1].real]),
    lambda a, b: a.T.reshape(a.shape)[::-1] + b[[0] * len(b)],
    lambda a, b: a.cumsum(1) / 9 + b,
    lambda a, b: (0.3 * a.tanh()).cumprod(0) + b,
    lambda a, b: tg.view_as_complex(tg.view_as_real(a).flip(-1)) * b,
    lambda a, b: tg.fft.ifft(a, axis=0) + tg.fft.fft2(b, norm="ortho"),
    lambda a, b: tg.fft.irfft(tg.fft.rfft(a.real)[:, :2] * b[:, :1], a.shape[1]) + 1j,
    lambda a, b: tg.scan(lambda h, x: (0.5j * h + x, h), b[0], a)[1],
    lambda a, b: tg.cond(a.real.sum() > 0, lambda a, b: a * 1j, lambda a, b: b - a, a, b),
]


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(seed):
    choose, dtype = random.Random(seed), DTYPES[seed % 2]
    shape = choose.choice([(1, 2), (3, 5), (8, 16), (17, 37)])
    plan = [(choose.choice(STEPS), choose.randrange(i + 2)) for i in range(5)]
    inputs = [draw(*shape, dtype=dtype, seed=i).requires_grad_() for i in range(2)]

    def program():
        values = list(inputs)
        for step, other in plan:
            values.append(step(values[-1], values[other]))
        return values[-1].detach(), *tg.gradients((values[-1] * inputs[0] * inputs[1]).real.sum(), inputs)

    for actual, expected in zip(tg.jit(program)(), program(), strict=True):
        tolerance = 1000 * np.finfo(dtype).eps * abs(expected).max().item()
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), 0, tolerance, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_complex_weights_train_in_native_code(dtype):
    x, y = draw(19, 7, dtype=dtype), draw(19, 5, dtype=dtype)

    def trained(wrap):
        w = draw(7, 5, dtype=dtype).requires_grad_()
        optimizer = optim.Adam([w], 0.1)

        def step(x, y):
            optimizer.zero_grad()
            (abs((x @ w).tanh() - y) ** 2).mean().backward()
            optimizer.step()

        for run in [wrap(step)] * 3:
            run(x, y)
        assert calls_of_numpy(step, x, y) == []
        return w.numpy(), w.grad.numpy()

    np.testing.assert_allclose(trained(tg.jit), trained(lambda step: step), 1e4 * np.finfo(dtype).eps)


def spectral_layer(x, w):
    spectrum = tg.fft.rfft2(x)
    kept = tg.zeros_like(spectrum)
    kept[..., :3, :4] = spectrum[..., :3, :4] * w
    kept[..., -3:, :4] = spectrum[..., -3:, :4] * w.conj()
    return tg.fft.irfft2(kept, x.shape[-2:])


def overwritten(x, w):
    spectrum = tg.fft.fft(x, norm="ortho")
    spectrum[..., 2] = w[0, 0]
    return spectrum[..., 1:4] + spectrum[:, :1, ::-9][..., :1]


TRUNCATED = [
    spectral_layer,
    overwritten,
    lambda x, w: tg.fft.irfft(tg.fft.rfft(x, 31, 1, "forward")[:, 3:6, :4] * w, 8, 1, "ortho"),
    lambda x, w: tg.fft.hfft(tg.pad(w, [(0, 0), (2, 5)]), 21) + tg.fft.ihfft(x)[0, :3, -1:],
    lambda x, w: tg.fft.ifftn(tg.fft.fft(x)[1:, [0, 2, 2], :4] * w, (2, 5, 6))[..., ::2],
]


@pytest.mark.parametrize("function", TRUNCATED)
@pytest.mark.parametrize("by_products", [False, True])
def test_transforms_of_a_few_frequencies(function, by_products, like_eager, monkeypatch):
    if not by_products:
        monkeypatch.setattr(tuning, "LARGEST_FOURIER_TABLE", 0)
    x, w = draw(2, 9, 14, dtype=np.float64).requires_grad_(), draw(3, 4).requires_grad_()

    def step():
        result = function(x, w)
        return result.detach(), *tg.gradients((abs(result) ** 2).sum(), [x, w])

    like_eager(lambda wrap: wrap(step)())
    assert (calls_of_numpy(step) == []) is by_products


def test_a_spectral_layer_never_makes_its_whole_spectrum():
    x, w = tg.randn(4, 64, 64, requires_grad=True), draw(3, 4, dtype=np.complex64).requires_grad_()
    shapes = set()

    def note(name, plan):
        if name == "inline":
            shapes.update(x.shape for statement in plan.statements for x in statement.writes)

    with debug.after_each_pass(note):
        tg.jit(lambda: spectral_layer(x, w).square().sum().backward()).kernels()
    assert (4, 64, 64) in shapes and (4, 64, 33) not in shapes


@pytest.mark.parametrize("dtype", DTYPES)
def test_verify_allows_for_rounding_and_sees_both_parts(dtype):
    x, w = draw(2, 9, 14, dtype=dtype), draw(3, 4, dtype=dtype)
    tg.jit(lambda x, w: (spectral_layer(x.real, w), (x * x - x.square()) / abs(x), x @ x.mH), verify=True)(
        x, w
    )

    @tg.primitive(scalar=lambda x: x + 1)
    def wrong(x):
        return x

    with pytest.raises(tg.VerificationError):
        tg.jit(lambda x: tg.complex(x.real, wrong(x.imag)), verify=True)(x)


def test_a_long_transform_is_left_to_scipy():
    assert calls_of_numpy(tg.fft.rfft, tg.ones(8, 4096)) == ["rfft"]
