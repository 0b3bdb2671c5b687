"""Each distribution's values and gradients, against PyTorch's."""

import itertools

import numpy as np
import pytest

import tinygrad_hw as tg

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def plain(name, *ranges):
    return lambda D, make: getattr(D, name)(*map(make, ranges))


def chances(name, keyword, *before):
    return lambda D, make: getattr(D, name)(
        *[make(x) if isinstance(x, str) else x for x in before], **{keyword: make(keyword)}
    )


def multivariate(keyword):
    def build(D, make):
        factor = make("real", (2, 3, 3)).tril(-1) + make("positive", (3,)).diag_embed()
        matrix = factor if keyword == "scale_tril" else factor @ factor.mT
        return D.MultivariateNormal(make("real", (4, 1, 3)), **{keyword: matrix})

    return build


def transformed(transforms):
    return lambda D, make: D.TransformedDistribution(
        D.Normal(make("real"), make("probs")), transforms(D, make)
    )


CASES = {
    **{
        name: plain(name, "real", "positive")
        for name in ("Normal", "Laplace", "Cauchy", "Gumbel", "LogNormal")
    },
    **{name: plain(name, "positive", "positive") for name in ("Gamma", "Beta", "InverseGamma")},
    **{
        name: plain(name, "positive")
        for name in ("Exponential", "Poisson", "Dirichlet", "Chi2", "HalfNormal", "HalfCauchy")
    },
    **{
        f"{name} {keyword}": chances(name, keyword, *before)
        for keyword in ("probs", "logits")
        for name, *before in [
            ["Bernoulli"],
            ["Geometric"],
            ["Categorical"],
            ["OneHotCategorical"],
            ["Binomial", 7],
            ["Multinomial", 7],
            ["NegativeBinomial", "positive"],
            ["RelaxedBernoulli", "temperature"],
            ["RelaxedOneHotCategorical", "temperature"],
        ]
    },
    **{keyword: multivariate(keyword) for keyword in ("covariance_matrix", "precision_matrix", "scale_tril")},
    "Weibull": lambda D, make: D.Weibull(make("positive"), 1 + make("positive")),
    "StudentT": plain("StudentT", "positive", "real", "positive"),
    "Uniform": lambda D, make: D.Uniform(-make("positive"), make("positive")),
    "Independent": lambda D, make: D.Independent(D.Normal(make("real"), make("positive")), 1),
    "mixture": lambda D, make: D.MixtureSameFamily(
        D.Categorical(make("probs")), D.Normal(make("real"), make("positive"))
    ),
    "mixture of vectors": lambda D, make: D.MixtureSameFamily(
        D.Categorical(logits=make("real")),
        D.Independent(D.Normal(make("real", (2, 3, 4)), make("positive", (4,))), 1),
    ),
    "tanh": transformed(lambda D, make: [D.TanhTransform(), D.AffineTransform(make("real"), -2.0)]),
    "softplus": transformed(lambda D, make: [D.SoftplusTransform(), D.PowerTransform(make("temperature"))]),
    "composed": transformed(
        lambda D, make: D.ComposeTransform(
            [D.SigmoidTransform(), D.ExpTransform().inv, D.AffineTransform(0, make("real", (5, 1, 3)), 1)]
        )
    ),
    "independent transform": transformed(lambda D, make: D.IndependentTransform(D.ExpTransform(), 2)),
}
RANGES = {
    "real": (-2, 2),
    "logits": (-2, 2),
    "positive": (0.5, 4),
    "probs": (0.1, 0.9),
    "temperature": (0.8, 2),
}


def build(library, name, seed=0):
    rng, leaves = np.random.default_rng(seed), []

    def make(kind, shape=(2, 3)):
        array = rng.uniform(*RANGES[kind], () if kind == "temperature" else shape)
        leaves.append(library.tensor(array, requires_grad=True))
        return leaves[-1]

    return CASES[name](library.distributions, make), leaves


def assert_agree(ours, theirs, our_leaves, their_leaves, what):
    expected = theirs.detach().numpy()
    np.testing.assert_allclose(ours.numpy(), expected, 1e-6, 1e-7, strict=True, err_msg=what)
    if theirs.requires_grad and np.isfinite(expected).all() and what != "mode":
        slopes = torch.autograd.grad(theirs.sum(), their_leaves, retain_graph=True, materialize_grads=True)
        for mine, slope in zip(tg.gradients(ours.sum(), our_leaves, create_graph=True), slopes, strict=True):
            np.testing.assert_allclose(mine.numpy(), slope.numpy(), 1e-6, 1e-7, err_msg=f"gradient of {what}")


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name, expand):
    (ours, our_leaves), (theirs, their_leaves) = build(tg, name), build(torch, name)
    if expand:
        ours, theirs = (x.expand((3, *x.batch_shape)) for x in (ours, theirs))
    assert (ours.batch_shape, ours.event_shape) == (theirs.batch_shape, theirs.event_shape)
    assert ours.has_rsample == theirs.has_rsample
    draws, expected = ours.sample((4,)), theirs.sample((4,)).numpy()
    assert (draws.shape, draws.dtype, draws.requires_grad) == (expected.shape, expected.dtype, False)
    assert ours.sample((0,)).shape == (0, *draws.shape[1:])
    methods = {"log_prob": [draws.numpy()], "cdf": [draws.numpy()], "icdf": [np.array(0.3)]}
    methods |= {"entropy": [], "enumerate_support": []}
    attributes = "mean variance stddev mode probs logits covariance_matrix precision_matrix scale_tril"
    if name in ("Gamma", "InverseGamma", "Chi2"):  # PyTorch has no gradient of it.
        del methods["cdf"]
    if name.startswith("Multinomial"):  # PyTorch takes one of its terms in float32.
        del methods["entropy"]
        expected = build(torch, name)[0].entropy().detach().numpy()
        np.testing.assert_allclose(ours.entropy().numpy(), np.broadcast_to(expected, ours.batch_shape), 1e-5)
    for what in [*methods, *attributes.split()]:
        try:
            expected = getattr(theirs, what)
            expected = expected(*map(torch.tensor, methods[what])) if what in methods else expected
        except (NotImplementedError, AttributeError):
            continue
        result = getattr(ours, what)(*methods[what]) if what in methods else getattr(ours, what)
        assert_agree(result, expected, our_leaves, their_leaves, what)


def test_divergences():
    count = 0
    for first, second in itertools.product([x for x in CASES if x != "independent transform"], repeat=2):
        (p, p_leaves), (q, q_leaves) = build(tg, first), build(tg, second, 1)
        try:
            ours = tg.distributions.kl_divergence(p, q)
        except NotImplementedError:
            continue
        (p, their_p), (q, their_q) = build(torch, first), build(torch, second, 1)
        theirs = torch.distributions.kl_divergence(p, q)
        assert_agree(ours, theirs, p_leaves + q_leaves, their_p + their_q, f"{first} from {second}")
        count += 1
    assert count >= 55
