"""`tg.special` against SciPy, and the samplers of counts and those that fill a tensor."""

import numpy as np
import pytest
from scipy import special, stats

import tinygrad_hw as tg

SCIPYS = {
    **{
        name: getattr(special, name)
        for name in [
            "entr",
            "erfcx",
            "expit",
            "gammaln",
            "i0",
            "i0e",
            "i1",
            "i1e",
            "log_ndtr",
            "ndtr",
            "ndtri",
            "psi",
        ]
    },
    **{f"bessel_{name}": getattr(special, name) for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}": getattr(special, name) for name in ("k0", "k1")},
    **{f"scaled_modified_bessel_{name}": getattr(special, f"{name}e") for name in ("k0", "k1")},
}
X = np.array([-30, -2.5, 0, 1e-20, 0.3, 1, 4, 30])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SCIPYS)
def test_values(name):
    ours, scipys = getattr(tg.special, name), SCIPYS[name]
    np.testing.assert_allclose(ours(X).numpy(), scipys(X), 1e-12)
    assert ours(tg.ones(2)).dtype == np.float32
    assert scipys(tg.tensor(0.5, requires_grad=True)).requires_grad


def test_values_of_the_others():
    x = np.array([1.6, 4, 30])
    for name, arguments in {
        "multigammaln": (x, 3),
        "zeta": (x, 0.3),
        "gammainc": (2, x),
        "gammaincc": (2, x),
        "xlog1py": ([0, 2], [-1, 1e-20]),
    }.items():
        np.testing.assert_allclose(
            getattr(tg.special, name)(*arguments).numpy(), getattr(special, name)(*arguments), 1e-12
        )
    np.testing.assert_allclose(tg.special.airy_ai(X).numpy(), special.airy(X)[0])
    np.testing.assert_allclose(tg.special.spherical_bessel_j0(X).numpy(), special.spherical_jn(0, abs(X)))


@pytest.mark.parametrize("a", [1e-3, 0.2, 1, 6, 80, 5000])
@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_the_incomplete_gamma_function_in_its_shape(name, a):
    tail = np.array([1e-30, 1e-8, 0.01, 0.3, 0.6])
    x = getattr(special, f"{name}inv")(a, tail)
    x, step = x[x > 1e-300], 1e-6 * a
    function = getattr(special, name)
    slope = (np.log(function(a + step, x)) - np.log(function(a - step, x))) / (2 * step)
    ours = tg.grad(lambda a: getattr(tg.special, name)(a, x).log().sum())(np.full_like(x, a))
    np.testing.assert_allclose(ours, slope, 1e-6)


FILLS = {
    "exponential_": ((2.0,), stats.expon(scale=0.5)),
    "cauchy_": ((1.0, 2.0), stats.cauchy(1, 2)),
    "log_normal_": ((0.0, 0.5), stats.lognorm(0.5)),
    "geometric_": ((0.3,), stats.geom(0.3)),
    "random_": ((2, 9), stats.randint(2, 9)),
}


@pytest.mark.parametrize("name", FILLS)
def test_fills(name):
    arguments, reference = FILLS[name]
    tg.manual_seed(0)
    x = tg.zeros(5000)
    assert getattr(x, name)(*arguments) is x and x.dtype == np.float32
    marks = reference.ppf([0.05, 0.3, 0.6, 0.95])
    np.testing.assert_allclose((x.numpy()[:, None] <= marks).mean(0), reference.cdf(marks), atol=0.025)


def test_whole_numbers_fill_their_dtype():
    tg.manual_seed(0)
    for dtype, top in [(np.uint8, 255), (np.int64, 2**63 - 1), (np.float32, 2**24)]:
        x = tg.zeros(2000, dtype=dtype).random_().numpy()
        assert 0 <= x.min() < 0.01 * top and 0.99 * top < x.max() <= top
    assert (
        set(tg.randint_like(tg.zeros(99), 3).tolist()) == set(tg.zeros(99).random_(3).tolist()) == {0, 1, 2}
    )


@pytest.mark.parametrize("rate", [0, 1e-9, 0.7, 12, 3000])
def test_a_count_is_the_quantile_of_its_uniform_draw(rate):
    from tinygrad_hw.ops.rng.sampling import _binomial, _poisson

    u = np.array([2.0**-54, 1e-9, 0.01, 0.4, 0.77, 0.999, 1 - 1e-9])
    assert _poisson(u, float(rate)).tolist() == np.maximum(stats.poisson.ppf(u, rate), 0).tolist()
    for p in (0.0, 0.001, 0.5, 0.98, 1.0):
        assert _binomial(u, float(int(rate)), p).tolist() == stats.binom.ppf(u, int(rate), p).tolist()


def test_bad_parameters_raise():
    with pytest.raises(ValueError, match="at least 0"):
        tg.poisson(tg.tensor([-1.0]))
    with pytest.raises(ValueError, match="whole numbers"):
        tg.binomial(2.5, 0.5)


def test_complex_draws():
    tg.manual_seed(0)
    z = tg.randn(4000, dtype=tg.complex64)
    assert z.dtype == np.complex64 and abs(z.numpy().imag.var() - 0.5) < 0.05
    for fill, mean in [(z.normal_, 2 + 2j), (z.uniform_, 2.5 + 2.5j)]:
        assert abs(fill(2, 3).numpy().mean() - mean) < 0.15


def test_orthogonal_polynomials():
    angle, n, ours = np.array([[0.3], [1.1], [2.9]]), np.arange(6), tg.special
    x = np.cos(angle)
    for function, expected in [
        (ours.chebyshev_polynomial_t, np.cos(n * angle)),
        (ours.chebyshev_polynomial_u, np.sin((n + 1) * angle) / np.sin(angle)),
        (ours.chebyshev_polynomial_v, np.cos((n + 0.5) * angle) / np.cos(angle / 2)),
        (ours.chebyshev_polynomial_w, np.sin((n + 0.5) * angle) / np.sin(angle / 2)),
        (ours.shifted_chebyshev_polynomial_t, special.eval_sh_chebyt(n, x)),
        (ours.hermite_polynomial_h, np.polynomial.hermite.hermvander(x[:, 0], 5)),
        (ours.hermite_polynomial_he, np.polynomial.hermite_e.hermevander(x[:, 0], 5)),
        (ours.laguerre_polynomial_l, special.eval_laguerre(n, x)),
        (ours.legendre_polynomial_p, special.eval_legendre(n, x)),
    ]:
        np.testing.assert_allclose(function(x, n).numpy(), expected, 1e-10)
        assert not function(x, -1).any()


def test_sizes_by_keyword():
    draws = tg.rand(size=(2, 3)), tg.randn(size=(2, 3)), tg.randint(high=4, size=(2, 3))
    assert [x.shape for x in draws] == [(2, 3)] * 3
