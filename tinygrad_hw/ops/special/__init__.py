"""`tg.special`: special functions. Most of `scipy.special`'s own reach these when given a tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.dispatch import op, register
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats
from ..pointwise.activations import log_softmax, sigmoid, softmax
from ..pointwise.elementwise import as_precise_as, equal, erf, erfc, expm1, log1p, scale, where
from ..pointwise.mathematics import exp2, round, sinc
from ..pointwise.ufuncs import register_unary
from ..reducing.reductions import logsumexp
from .bessel import (
    airy_ai,
    bessel_j0,
    bessel_j1,
    bessel_y0,
    bessel_y1,
    i0,
    i0e,
    i1,
    i1e,
    modified_bessel_k0,
    modified_bessel_k1,
    scaled_modified_bessel_k0,
    scaled_modified_bessel_k1,
    spherical_bessel_j0,
)
from .gamma_functions import digamma, from_scipy, gammainc, gammaincc, lgamma, multigammaln, polygamma, zeta
from .orthogonal_polynomials import (
    chebyshev_polynomial_t,
    chebyshev_polynomial_u,
    chebyshev_polynomial_v,
    chebyshev_polynomial_w,
    hermite_polynomial_h,
    hermite_polynomial_he,
    laguerre_polynomial_l,
    legendre_polynomial_p,
    shifted_chebyshev_polynomial_t,
    shifted_chebyshev_polynomial_u,
    shifted_chebyshev_polynomial_v,
    shifted_chebyshev_polynomial_w,
)

__all__ = [
    "airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "chebyshev_polynomial_t",
    "chebyshev_polynomial_u", "chebyshev_polynomial_v", "chebyshev_polynomial_w", "digamma", "entr", "erf",
    "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc", "gammaincc", "gammaln",
    "hermite_polynomial_h", "hermite_polynomial_he", "i0", "i0e", "i1", "i1e", "laguerre_polynomial_l",
    "legendre_polynomial_p", "log1p", "log_ndtr", "log_softmax", "logit", "logsumexp", "modified_bessel_i0",
    "modified_bessel_i1", "modified_bessel_k0", "modified_bessel_k1", "multigammaln", "ndtr", "ndtri",
    "polygamma", "psi", "round", "scaled_modified_bessel_k0", "scaled_modified_bessel_k1",
    "shifted_chebyshev_polynomial_t", "shifted_chebyshev_polynomial_u", "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w", "sinc", "softmax", "spherical_bessel_j0", "xlog1py", "xlogy", "zeta",
]  # fmt: skip

expit = register(sigmoid, "expit")
gammaln = lgamma
psi = digamma
modified_bessel_i0 = i0
modified_bessel_i1 = i1


@register_unary
@primitive(
    lambda g, out, x: scale(g, math.sqrt(math.pi) / 2 * np.exp(out * out)),
    elementwise=True,
    domain=Domain(-1, 1),
)
def erfinv(x: Any) -> Any:
    """The inverse of `erf`, for elements between -1 and 1."""
    from scipy import special

    return as_precise_as(x, special.erfinv(x))


@op
def logit(p: TensorLike, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, `p` is first clipped to [eps, 1 - eps]."""
    p = as_floats(p) if eps is None else as_floats(p).clip(eps, 1 - eps)
    return p.log() - (1 - p).log()


@op
def xlogy(x: TensorLike, y: TensorLike) -> Tensor:
    """`x * log(y)`, and 0 where both are 0."""
    y = as_floats(y)
    return where((y <= 0) & equal(x, 0), 1, y).log() * x


@op
def xlog1py(x: TensorLike, y: TensorLike) -> Tensor:
    """`x * log1p(y)`, and 0 where `x` is 0 and `y` is -1."""
    y = as_floats(y)
    return where((y <= -1) & equal(x, 0), 0, y).log1p() * x


@op
def entr(x: TensorLike) -> Tensor:
    """`-x * log(x)`, a term of an entropy. It is 0 at 0, and -inf below."""
    x = as_floats(x)
    return where(x < 0, -math.inf, -xlogy(abs(x), abs(x)))


@register_unary
@primitive(
    lambda g, out, x: scale(g, 2 * x * out - 2 / math.sqrt(math.pi)), elementwise=True, domain=Domain(-3, 10)
)
def erfcx(x: Any) -> Any:
    """`exp(x * x) * erfc(x)`, which does not underflow for large `x`."""
    return from_scipy("erfcx", x)


@op
def ndtr(x: TensorLike) -> Tensor:
    """The standard normal distribution function, which stays accurate in the left tail."""
    return 0.5 * erfc(as_floats(x) * -math.sqrt(0.5))


@register_unary
@primitive(
    lambda g, out, x: scale(g, math.sqrt(2 / math.pi) / erfcx.apply(x * -math.sqrt(0.5))),
    elementwise=True,
    domain=Domain(-10, 5),
)
def log_ndtr(x: Any) -> Any:
    """`log(ndtr(x))`, which stays accurate in both tails."""
    return from_scipy("log_ndtr", x)


@register_unary
@primitive(
    lambda g, out, p: scale(g, math.sqrt(2 * math.pi) * np.exp(out * out / 2)),
    elementwise=True,
    domain=Domain(0, 1),
)
def ndtri(p: Any) -> Any:
    """The inverse of `ndtr`: the standard normal quantile of each probability."""
    return from_scipy("ndtri", p)
