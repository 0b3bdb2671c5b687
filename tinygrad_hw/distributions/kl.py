"""Kullback-Leibler divergences in closed form."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import ops
from ..core.tensor import Tensor
from ..ops import linalg, special
from ..ops.pointwise.elementwise import where
from . import constraints
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .dirichlet import Dirichlet, cross_entropy
from .distribution import Distribution
from .exponential import Exponential
from .families import log_likelihood
from .gamma import Gamma
from .geometric import Geometric
from .gumbel import Gumbel
from .half_normal import HalfNormal
from .independent import Independent
from .laplace import Laplace
from .multivariate_normal import MultivariateNormal, squared_length
from .normal import LOG_ROOT_TWO_PI, Normal
from .one_hot_categorical import OneHotCategorical
from .poisson import Poisson
from .transformed_distribution import TransformedDistribution
from .uniform import Uniform
from .utils import in_float64, sum_rightmost

Rule = TypeVar("Rule", bound=Callable[[Any, Any], Tensor])

_RULES: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type[Distribution], type_q: type[Distribution]) -> Callable[[Rule], Rule]:
    """A decorator that makes `rule(p, q)` the divergence for two classes, and for their subclasses."""
    for kind in (type_p, type_q):
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(f"register_kl takes subclasses of Distribution, not {kind!r}")

    def register(rule: Rule) -> Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` over draws from `p`, in the shape of the batch.

    It uses the rule for the nearest class of `p`, and among those for the nearest class of `q`.

    Examples:
        >>> D = tg.distributions
        >>> D.kl_divergence(D.Normal(1.0, 1.0), D.Normal(0.0, 1.0)).item()
        0.5
    """
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (rule := _RULES.get((first, second))) is not None:
                return rule(p, q)
    raise _no_rule(p, q)


def _no_rule(p: Distribution, q: Distribution, reason: str = "") -> NotImplementedError:
    return NotImplementedError(
        f"there is no closed form of the divergence of {type(p).__name__} from {type(q).__name__}{reason}. "
        "Add one with register_kl, or estimate it: x = p.rsample(), then p.log_prob(x) - q.log_prob(x)."
    )


def _require_same_events(p: Distribution, q: Distribution) -> None:
    if p.event_shape != q.event_shape:
        raise ValueError(f"a divergence needs events of one shape, not {p.event_shape} and {q.event_shape}")


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return 0.5 * (ratio.square() + shift.square() - 1) - ratio.log()


@register_kl(HalfNormal, HalfNormal)
def _half_normals(p: HalfNormal, q: HalfNormal) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normals(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    _require_same_events(p, q)
    factor = q._unbroadcasted_scale_tril
    own, factors = ops.broadcast_arrays(p._unbroadcasted_scale_tril, factor)
    spread = linalg.solve_triangular(factors, own, lower=True).square().sum((-2, -1))
    return 0.5 * (spread + squared_length(factor, p.loc - q.loc)) + q._log_normaliser() - p.entropy()


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, abs(p.loc - q.loc)
    return gap / q.scale + ratio * (-gap / p.scale).exp() - ratio.log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return np.euler_gamma * (ratio - 1) - ratio.log() + shift + ((ratio + 1).lgamma() - shift).expm1()


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Tensor:
    return where((p.low < q.low) | (p.high > q.high), math.inf, q.entropy() - p.entropy())


def _as_gamma(p: Gamma | Exponential) -> Gamma:
    return p if isinstance(p, Gamma) else Gamma(1, p.rate, validate_args=False)


@register_kl(Gamma, Gamma)
@register_kl(Gamma, Exponential)
@register_kl(Exponential, Gamma)
def _gammas(p: Gamma | Exponential, q: Gamma | Exponential) -> Tensor:
    def divergence(a: Tensor, b: Tensor, p_rate: Tensor, q_rate: Tensor) -> Tensor:
        ratio = q_rate / p_rate
        return (a - b) * a.digamma() + b.lgamma() - a.lgamma() - b * ratio.log() + a * (ratio - 1)

    return in_float64(divergence, _as_gamma(p).concentration, _as_gamma(q).concentration, p.rate, q.rate)


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    _require_same_events(p, q)
    return in_float64(
        lambda a, b: cross_entropy(a, b) - cross_entropy(a, a), p.concentration, q.concentration
    )


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return in_float64(lambda a, b: special.xlogy(a, a) - special.xlogy(a, b) + b - a, p.rate, q.rate)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Bernoulli | Binomial, q: Bernoulli | Binomial) -> Tensor:
    success, failure = p.probs, p._failure
    divergence = log_likelihood(p.logits, success, failure) - log_likelihood(q.logits, success, failure)
    if q._has_logits:
        return divergence
    return where(((q.probs == 0) & (success > 0)) | ((q.probs == 1) & (failure > 0)), math.inf, divergence)


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    p._require(constraints.nonnegative, p.total_count - q.total_count, "the excess over q's total_count")
    return where(p.total_count > q.total_count, math.inf, p.total_count * _one_trial(p, q))


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - q._log_prob(p.mean)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _choices(p: Categorical | OneHotCategorical, q: Categorical | OneHotCategorical) -> Tensor:
    if p._num_events != q._num_events:
        raise ValueError(f"a divergence needs the same classes, not {p._num_events} and {q._num_events}")
    probs = p.probs
    possible = probs > 0
    terms = probs * (where(possible, p.logits, 0) - where(possible, q.logits, 0))
    if not q._has_logits:  # Its logits are kept finite.
        terms = where(possible & (q.probs == 0), math.inf, terms)
    return terms.sum(-1)


@register_kl(Beta, Normal)
@register_kl(Exponential, Normal)
@register_kl(Gamma, Normal)
@register_kl(Gumbel, Normal)
@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
def _from_normal(p: Distribution, q: Normal) -> Tensor:
    """The log-density of a normal is quadratic, so its mean needs only two moments."""
    mean_square = (p.variance + (p.mean - q.loc).square()) / q.variance
    return 0.5 * mean_square + q.scale.log() + LOG_ROOT_TWO_PI - p.entropy()


@register_kl(Normal, Laplace)
def _normal_from_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    mean_distance = p.scale * math.sqrt(2) * (z * z.erf() + (-z.square()).exp() / math.sqrt(math.pi))
    return mean_distance / q.scale + (2 * q.scale).log() - p.entropy()


@register_kl(Beta, Uniform)
def _beta_from_uniform(p: Beta, q: Uniform) -> Tensor:
    return where((q.low > 0) | (q.high < 1), math.inf, q.entropy() - p.entropy())


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise _no_rule(p, q, " with another reinterpreted_batch_ndims")
    return sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms:
        raise _no_rule(p, q, " with other transforms")
    _require_same_events(p, q)
    return kl_divergence(p.base_dist, q.base_dist)
