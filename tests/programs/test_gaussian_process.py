"""A Gaussian process: gradients through a Cholesky factor, handed straight to SciPy's L-BFGS."""

import numpy as np
import pytest
from scipy import optimize, stats

import tinygrad_hw as tg

NOISE = 0.1


def covariance(log_scales, x):
    length, signal, noise = np.exp(log_scales)
    return signal**2 * np.exp(-(((x[:, None] - x) / length) ** 2) / 2) + noise**2 * np.eye(len(x))


def negative_log_likelihood(log_scales, x, y):
    factor = np.linalg.cholesky(covariance(log_scales, x))
    whitened = tg.linalg.solve_triangular(factor, y, lower=True)
    return whitened @ whitened / 2 + np.log(np.diag(factor)).sum() + len(x) * np.log(2 * np.pi) / 2


def test_lbfgs_finds_the_optimum_that_scipy_finds_unaided(wrap):
    random = np.random.default_rng(0)
    x = random.uniform(-4, 4, 60)
    y = np.sin(x) + NOISE * random.normal(size=60)
    search = {"x0": np.zeros(3), "method": "L-BFGS-B", "bounds": [(-4, 4)] * 3}

    ours = optimize.minimize(
        wrap(tg.value_and_grad(negative_log_likelihood)), args=(x, y), jac=True, **search
    )
    unaided = optimize.minimize(
        lambda s: -stats.multivariate_normal(cov=covariance(s, x)).logpdf(y), **search
    )
    assert ours.success and ours.nfev < unaided.nfev
    assert float(ours.fun) == pytest.approx(unaided.fun, abs=1e-6)
    np.testing.assert_allclose(ours.x, unaided.x, atol=1e-3)
    assert np.exp(ours.x[2]) == pytest.approx(NOISE, rel=0.25)
