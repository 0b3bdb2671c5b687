"""Distributions under the compiler, the transforms and the tools, and as users extend them."""

import copy
import math
import pickle

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import distributions as D
from tinygrad_hw import nn
from tinygrad_hw.testing import check_gradients

# Each is made from a vector of positive numbers.
MAKERS = {
    "Normal": lambda x: D.Independent(D.Normal(x, x), 1),
    "MultivariateNormal": lambda x: D.MultivariateNormal(x, tg.diag_embed(x) + 0.1),
    "Uniform": lambda x: D.Uniform(-x, x),
    "Laplace": lambda x: D.Laplace(x, 2.0),
    "LogNormal": lambda x: D.LogNormal(0.0, x),
    "Bernoulli": lambda x: D.Bernoulli(logits=x),
    "Categorical": lambda x: D.Categorical(logits=x),
    "Multinomial": lambda x: D.Multinomial(4, x),
    "Poisson": D.Poisson,
    "Binomial": lambda x: D.Binomial(9, logits=x),
    "Gamma": lambda x: D.Gamma(x, 2.0),
    "Beta": lambda x: D.Beta(x, 2.0),
    "Dirichlet": D.Dirichlet,
    "StudentT": D.StudentT,
    "mixture": lambda x: D.MixtureSameFamily(D.Categorical(x), D.Normal(x, x)),
    "relaxed": lambda x: D.RelaxedOneHotCategorical(0.7, logits=x),
    "squashed": lambda x: D.TransformedDistribution(D.Normal(x, 9.0), D.TanhTransform(cache_size=1)),
}
X = np.array([0.7, 1.5, 2.2])


def draw(distribution, *shape):
    return distribution.rsample(shape) if distribution.has_rsample else distribution.sample(shape)


def assert_compiled_matches_eager(function, *calls):
    results = []
    for run in (function, tg.jit(function)):
        tg.manual_seed(0)
        results.append([[x.numpy() for x in run(*arguments)] for arguments in calls])
    for eager, compiled in zip(*results, strict=True):
        for expected, ours in zip(eager, compiled, strict=True):
            np.testing.assert_allclose(ours, expected, 1e-9, 1e-11, strict=True)
    return results[1]


@pytest.mark.parametrize("name", MAKERS)
def test_a_compiled_step_draws_afresh_what_eager_code_draws(name):
    x = tg.tensor(X, requires_grad=True)

    def step():
        distribution = MAKERS[name](x)
        value = draw(distribution, 8)
        log_prob = distribution.log_prob(value)
        return value, log_prob, *tg.gradients(log_prob.sum(), [x])

    first, second, _ = assert_compiled_matches_eager(step, (), (), ())
    assert (first[0] != second[0]).any()


@pytest.mark.parametrize("name", MAKERS)
def test_vmap_and_scan_draw_for_each_case(name):
    def case(x):
        distribution = MAKERS[name](x)
        value = draw(distribution, 16)
        return value, distribution.log_prob(value)

    tg.manual_seed(0)
    rows = tg.tensor([X, X, X[::-1]])
    for values, log_probs in (tg.vmap(case)(rows), tg.scan(lambda carry, x: (carry, case(x)), 0.0, rows)[1]):
        assert (values[0] != values[1]).any() and log_probs.isfinite().all()
        if name != "squashed":  # Its draws saturate, and only its own cache can invert them.
            expected = MAKERS[name](rows[2]).log_prob(values[2])
            np.testing.assert_allclose(log_probs[2].numpy(), expected.numpy(), 1e-9)


@pytest.mark.parametrize("name", MAKERS)
def test_the_checker(name):
    def score(x):
        distribution = MAKERS[name](x)
        return distribution.log_prob(draw(distribution, 2))

    tg.manual_seed(0)
    check_gradients(score, tg.tensor(X), order=2)


def test_the_drawer():
    def loss(x):
        return D.kl_divergence(D.Gamma(x, 1.0), D.Gamma(2.0, 1.0)) + D.Beta(x, 2.0).rsample()

    assert "digamma" in tg.draw(loss, tg.tensor(X, requires_grad=True)).dot


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit, tg.vmap])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: D.Normal(0.0, x).mean, "`scale` of Normal"),
        (lambda x: D.Normal(x.log(), 1.0).mean, "`loc` of Normal"),
        (lambda x: D.Uniform(0.0, x).mean, "high - low"),
        (lambda x: D.Categorical(x + tg.arange(2)).mode, "`probs` of Categorical"),
        (lambda x: D.Exponential(1.0).log_prob(x), "a value of Exponential"),
        (lambda x: D.Bernoulli(0.5).log_prob(x), "a value of Bernoulli"),
        (lambda x: D.Categorical(tg.ones(3)).log_prob(x), "a value of Categorical"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_is_out_of_range_raises(wrap, function, message):
    function = wrap(function)
    function(tg.ones(2, 2))
    with pytest.raises(ValueError, match=message):
        function(tg.full((2, 2), -0.25))


def test_validation_can_be_switched_off():
    assert D.Bernoulli(0.5, validate_args=False).log_prob(0.3).item() == pytest.approx(math.log(0.5))
    D.Distribution.set_default_validate_args(False)
    try:
        assert D.Normal(0.0, -1.0).stddev == -1
    finally:
        D.Distribution.set_default_validate_args(True)


def test_wrong_shapes_raise():
    with pytest.raises(ValueError, match="does not fit"):
        D.Dirichlet(tg.ones(3)).log_prob(tg.ones(1))
    with pytest.raises(ValueError, match="cannot be expanded"):
        D.Normal(tg.zeros(3), 1.0).expand((1,))
    with pytest.raises(TypeError, match=r"write \(3,\)"):
        D.Normal(0.0, 1.0).sample(3)


def test_a_compiled_step_follows_a_distribution_from_outside():
    loc = tg.zeros(2)
    prior = D.Normal(loc, 1.0)
    step = tg.jit(lambda x: D.kl_divergence(D.Normal(x, 1.0), prior) + D.Independent(prior, 1).log_prob(x))
    x = tg.ones(2)
    for change in (
        lambda: None,
        lambda: loc.add_(3),
        lambda: setattr(prior, "scale", tg.full((2,), 2.0)),
        lambda: setattr(prior, "loc", tg.ones(2)),
    ):
        change()
        expected = D.kl_divergence(D.Normal(x, 1.0), prior) + prior.log_prob(x).sum()
        np.testing.assert_allclose(step(x).numpy(), expected.numpy(), 1e-6)


def test_a_float_argument_stays_live_and_widens_nothing():
    step = tg.jit(lambda x, scale: D.Normal(x, scale).log_prob(scale))
    for scale in (0.5, 0.7, 1.9):
        result = step(tg.zeros(2), scale)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result.numpy(), D.Normal(0.0, scale).log_prob(scale).item(), 1e-6)


def test_a_compiled_function_returns_and_takes_a_distribution():
    policy = tg.jit(lambda x: D.Independent(D.Normal(x * 2, 1.0), 1))
    entropy = tg.jit(lambda distribution: distribution.mean.sum())
    assert [entropy(policy(tg.full((2,), n))).item() for n in (1, 2, 3)] == [4, 8, 12]


def test_masked_actions_give_finite_gradients():
    logits = tg.tensor([0.5, -math.inf, 1.0], requires_grad=True)
    policy = D.Categorical(logits=logits)
    total = policy.entropy() + policy.log_prob(2) + D.kl_divergence(policy, D.Categorical(tg.ones(3)))
    total.backward()
    assert total.isfinite() and logits.grad.isfinite().all() and logits.grad[1] == 0
    assert D.kl_divergence(D.Categorical(tg.ones(3)), policy) == math.inf


class Coupling(D.Transform, nn.Module):
    domain = codomain = D.constraints.real_vector
    bijective = True

    def __init__(self):
        super().__init__(cache_size=1)
        self.net = nn.Linear(1, 2).double()

    def _call(self, x):
        shift, log_scale = self.net(x[..., :1]).chunk(2, -1)
        return tg.cat([x[..., 1:] * log_scale.exp() + shift, x[..., :1]], -1)

    def _inverse(self, y):
        shift, log_scale = self.net(y[..., 1:]).chunk(2, -1)
        return tg.cat([y[..., 1:], (y[..., :1] - shift) * (-log_scale).exp()], -1)

    def log_abs_det_jacobian(self, x, y):
        return self.net(x[..., :1])[..., 1]


def test_a_users_flow():
    tg.manual_seed(0)
    layers = nn.ModuleList([Coupling(), Coupling()])
    flow = D.TransformedDistribution(D.Normal(tg.zeros(2, dtype=tg.float64), 1.0), list(layers))
    assert flow.event_shape == (2,) and len(list(layers.parameters())) == 4

    def step(y):
        return flow.log_prob(y), flow.log_prob(flow.rsample((3,)))

    assert_compiled_matches_eager(step, *[[tg.randn(4, 2, dtype=tg.float64)] for _ in range(4)])
    x = tg.tensor([0.3, -1.0])
    forward = D.ComposeTransform(layers)
    expected = flow.base_dist.log_prob(x) - tg.jacobian(forward)(x).det().abs().log()
    assert flow.log_prob(forward(x).clone()).item() == pytest.approx(expected.item())


def test_a_users_distribution_and_divergence():
    class Shifted(D.Normal):
        def __init__(self, loc):
            super().__init__(loc + 1, 1.0)

    assert D.kl_divergence(Shifted(0.0), D.Normal(1.0, 1.0)) == 0
    with pytest.raises(NotImplementedError, match="register_kl"):
        D.kl_divergence(Shifted(0.0), D.Poisson(1.0))
    D.register_kl(Shifted, D.Distribution)(lambda p, q: p.loc * 7)
    assert D.kl_divergence(Shifted(0.0).expand((2,)), D.Poisson(1.0)).tolist() == [7, 7]


@pytest.mark.parametrize("name", MAKERS)
def test_copies(name):
    original = MAKERS[name](tg.tensor(X))
    value = original.sample()
    for other in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert other.log_prob(other.sample()).shape == original.log_prob(value).shape


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_a_cache_is_exact_until_its_result_is_written_to(wrap):
    squash = D.TanhTransform(cache_size=1)

    @wrap
    def step(x):
        y = squash(x)
        return squash.inv(y), squash.inv(y.mul_(0.5))

    for x in (30.0, 40.0, 50.0):
        assert [part.item() for part in step(tg.tensor(x))] == pytest.approx([x, math.atanh(0.5)])


def test_a_compiled_mixture_follows_its_weights():
    weights = D.Categorical(tg.tensor([0.5, 0.5]))
    mean = tg.jit(lambda x: D.MixtureSameFamily(weights, D.Normal(x, 1.0)).mean)
    assert mean(tg.tensor([0.0, 4.0])) == 2
    weights.probs = tg.tensor([0.25, 0.75])
    assert mean(tg.tensor([0.0, 4.0])) == 3


def test_the_score_of_a_sample_reaches_a_cached_transform():
    def score(x):
        parts = [D.AffineTransform(x + 30, x, cache_size=1), D.TanhTransform(cache_size=1)]
        squashed = D.TransformedDistribution(D.Normal(0.0, 1.0), parts)
        return squashed.log_prob(squashed.sample()).sum()

    x = tg.tensor(X)
    tg.manual_seed(0)
    noise = tg.randn(3)
    tg.manual_seed(0)
    np.testing.assert_allclose(tg.grad(score)(x).numpy(), ((noise + noise * noise - 1) / x).numpy(), 1e-5)


def test_expand_forgets_what_a_subclass_has_cached():
    class Doubled(D.Normal):
        twice = D.utils.lazy_property(lambda self: self.loc * 2)

    doubled = Doubled(0.0, 1.0)
    assert (doubled.twice.shape, doubled.expand((3,)).twice.shape) == ((), (3,))
