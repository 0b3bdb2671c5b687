"""Draws follow their distributions, and their gradients have the right expectations."""

import numpy as np
import pytest
from scipy import special, stats

import tinygrad_hw as tg
from tinygrad_hw import distributions as D

N = 8000


def f64(x):
    return tg.tensor(x, tg.float64)


CONTINUOUS = {
    "Normal": ((1, 2), stats.norm(1, 2)),
    "LogNormal": ((1, 0.5), stats.lognorm(0.5, scale=np.e)),
    "Laplace": ((1, 2), stats.laplace(1, 2)),
    "Cauchy": ((1, 2), stats.cauchy(1, 2)),
    "Gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "Uniform": ((1, 3), stats.uniform(1, 2)),
    "Exponential": ((2,), stats.expon(scale=0.5)),
    "HalfNormal": ((2,), stats.halfnorm(scale=2)),
    "HalfCauchy": ((2,), stats.halfcauchy(scale=2)),
    "Weibull": ((2, 0.7), stats.weibull_min(0.7, scale=2)),
    "InverseGamma": ((3, 2), stats.invgamma(3, scale=2)),
    "Chi2": ((3,), stats.chi2(3)),
    "StudentT": ((2.5, 1, 2), stats.t(2.5, 1, 2)),
    "Beta": ((0.5, 3), stats.beta(0.5, 3)),
    **{f"Gamma {a}": ((a, 2), stats.gamma(a, scale=0.5)) for a in (0.1, 1, 2.5, 1e4)},
}
DISCRETE = {
    "Bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "Geometric": ((0.3,), stats.geom(0.3, loc=-1)),
    "NegativeBinomial": ((2.5, 0.7), stats.nbinom(2.5, 0.3)),
    "Categorical": (([1, 0, 3, 6],), stats.rv_discrete(values=(range(4), [0.1, 0, 0.3, 0.6]))),
    **{f"Poisson {rate}": ((rate,), stats.poisson(rate)) for rate in (0.05, 3, 40, 1e6)},
    **{f"Binomial {n} {p}": ((n, p), stats.binom(n, p)) for n, p in [(1, 0.5), (9, 0.97), (5000, 0.2)]},
}


def build(name, make=f64):
    parameters, reference = (CONTINUOUS | DISCRETE)[name]
    return getattr(D, name.split()[0])(*map(make, parameters)), reference


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_draws(name):
    ours, reference = build(name, float)
    draws = ours.sample((N,))
    assert draws.dtype == ours.log_prob(draws).dtype == np.float32
    assert stats.kstest(draws.numpy(), reference.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_draws(name):
    ours, reference = build(name)
    draws = ours.sample((N,)).numpy()
    np.testing.assert_allclose(ours.log_prob(draws).numpy(), reference.logpmf(draws), 1e-8)
    # A uniform share of each count's own probability makes the quantiles uniform.
    quantiles = reference.cdf(draws) - np.random.default_rng(0).random(N) * reference.pmf(draws)
    assert stats.kstest(quantiles, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", CONTINUOUS)
def test_tails(name):
    ours, reference = build(name)
    p = np.array([1e-12, 1e-5, 0.3, 0.9, 1 - 1e-9])
    x = reference.ppf(p)
    np.testing.assert_allclose(ours.log_prob(x).numpy(), reference.logpdf(x), 1e-9)
    if name not in ("Beta", "StudentT"):
        np.testing.assert_allclose(ours.cdf(x).numpy(), reference.cdf(x), 1e-9)
    if not name.startswith(("Beta", "StudentT", "Gamma", "InverseGamma", "Chi2", "Half")):
        np.testing.assert_allclose(ours.icdf(p).numpy(), x, 1e-6)


def test_vectors():
    covariance = np.array([[2, 1.2], [1.2, 1]])
    components = D.Independent(D.Normal(f64([[0, 1], [4, -1], [2, 2]]), 0.5), 1)
    normal = D.MultivariateNormal(f64([1, -1]), precision_matrix=np.linalg.inv(covariance))
    for ours in [
        normal,
        D.Dirichlet(f64([0.3, 2, 5])),
        D.Dirichlet(f64([1e-4, 2e-4])),
        D.Multinomial(6, f64([[1, 2, 3], [5, 1, 1]])),
        D.OneHotCategorical(logits=f64([[0, 1, -np.inf], [2, 0, 1]])),
        D.MixtureSameFamily(D.Categorical(f64([[1, 2, 3], [5, 1, 1]])), components),
    ]:
        draws = ours.sample((N,))
        assert ours.log_prob(draws).isfinite().all()
        assert (abs(draws.mean(0) - ours.mean) <= 4 * ours.stddev / N**0.5).all()
        np.testing.assert_allclose(draws.numpy().var(0), ours.variance.numpy(), 0.2)
    np.testing.assert_allclose(np.cov(normal.sample((N,)).numpy().T), covariance, 0.06)


def test_relaxed_draws_round_to_the_discrete_ones():
    probs = tg.tensor([0.1, 0.3, 0.6], tg.float32)
    relaxed = D.RelaxedOneHotCategorical(0.05, probs)
    draws = relaxed.rsample((N,))
    assert relaxed.log_prob(draws).isfinite().all()
    np.testing.assert_allclose(np.bincount(draws.argmax(-1).numpy()) / N, probs.numpy(), atol=0.02)
    rounded = D.RelaxedBernoulli(0.5, probs).sample((N,)).numpy() > 0.5
    np.testing.assert_allclose(rounded.mean(0), probs.numpy(), atol=0.02)


# A function of a draw, and its expectation.
EXPECTATIONS = {
    "Normal": (lambda a: D.Normal(a, a).rsample() ** 2, lambda a: 2 * a * a),
    "Exponential": (lambda a: D.Exponential(a).rsample(), lambda a: 1 / a),
    "Uniform": (lambda a: D.Uniform(0, a).rsample() ** 2, lambda a: a * a / 3),
    "Gamma": (lambda a: D.Gamma(a, 2.0).rsample() ** 2, lambda a: a * (a + 1) / 4),
    "log Gamma": (lambda a: D.Gamma(a / 20, 1.0).rsample().log(), lambda a: tg.digamma(a / 20)),
    "Beta": (lambda a: D.Beta(a, 2.0).rsample(), lambda a: a / (a + 2)),
    "Dirichlet": (
        lambda a: D.Dirichlet(tg.stack([a, a * a, a * 0 + 1], -1)).rsample()[..., 0].log(),
        lambda a: tg.digamma(a) - tg.digamma(a + a * a + 1),
    ),
    "StudentT": (lambda a: D.StudentT(a + 8).rsample() ** 2, lambda a: (a + 8) / (a + 6)),
}


@pytest.mark.parametrize("name", EXPECTATIONS)
def test_first_and_second_derivatives_are_unbiased(name):
    estimate, exact = EXPECTATIONS[name]
    a = tg.full((4000,), 2.5, tg.float64, requires_grad=True)
    values = estimate(a)
    for _ in range(2):
        (values,), exact = tg.gradients(values.sum(), [a], create_graph=True), tg.grad(exact)
        assert abs(values.numpy().mean() - float(exact(2.5))) < 4 * values.numpy().std() / 4000**0.5


def test_a_gamma_draw_moves_with_its_quantile():
    a = np.repeat([0.02, 0.3, 1, 7, 300, 1e5], 40)
    tracked = tg.tensor(a, requires_grad=True)
    draws = D.Gamma(tracked, 1.0).rsample()
    (slope,) = tg.gradients(draws.log().sum(), [tracked])
    quantile, step = special.gammainc(a, draws.numpy()), 1e-5 * a
    above, below = (np.log(special.gammaincinv(a + h, quantile)) for h in (step, -step))
    np.testing.assert_allclose(slope.numpy(), (above - below) / (2 * step), 1e-7)


def test_straight_through():
    logits = tg.randn(5, 3, requires_grad=True)
    ours = D.OneHotCategoricalStraightThrough(logits=logits)
    draw = ours.rsample()
    assert ours.support.check(draw).all() and not ours.sample().requires_grad
    slopes = [tg.gradients(x[:, 0].sum(), [logits])[0].numpy() for x in (draw, logits.softmax(-1))]
    np.testing.assert_allclose(*slopes, atol=1e-6)


@pytest.mark.parametrize("name", ["Gamma 10000.0", "Poisson 1000000.0", "Binomial 5000 0.2"])
def test_large_parameters_keep_their_precision_in_float32(name):
    ours, reference = build(name, float)
    x = reference.ppf([0.01, 0.5]).round()
    expected = reference.logpdf(x) if name in CONTINUOUS else reference.logpmf(x)
    np.testing.assert_allclose(ours.log_prob(x.astype("f4")).numpy(), expected, 1e-5)


def test_a_number_takes_the_precision_of_the_parameters():
    ours, reference = build("LogNormal")
    assert ours.log_prob(0.1).item() == pytest.approx(reference.logpdf(0.1), 1e-13)
