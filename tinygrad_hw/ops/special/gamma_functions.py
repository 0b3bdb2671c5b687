"""The gamma function's family: its logarithm and derivatives, the incomplete one, and Hurwitz's zeta."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.dispatch import op, register
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor, TensorLike
from ..checks import require
from ..creation import as_floats
from ..pointwise.elementwise import POSITIVE, as_precise_as, scale, select
from ..pointwise.ufuncs import register_unary


def from_scipy(name: str, *operands: Any) -> Any:
    """A function of `scipy.special`, with the dtype that arithmetic on the operands would give."""
    from scipy import special

    function: Callable[..., Any] = getattr(special, name)
    wide = function(*(np.asarray(x, np.float64) for x in operands))
    with np.errstate(over="ignore"):
        return wide.astype(np.result_type(*operands, 1.0))


def _polygamma_gradient(g: Any, out: Any, x: Any, order: int) -> Any:
    return scale(g, _polygamma.apply(x, order=order + 1))


@primitive(
    _polygamma_gradient,
    elementwise=True,
    domain=POSITIVE,
    example=lambda draw: draw.call(draw.array(), order=draw.integer(0, 2)),
)
def _polygamma(x: Any, *, order: int) -> Any:
    from scipy import special

    if order:
        return special.polygamma(order, x).astype(np.result_type(x, 1.0))
    return as_precise_as(x, special.digamma(x))


@op
def polygamma(n: int, x: TensorLike) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    if operator.index(n) < 0:
        raise ValueError(f"polygamma's order must not be negative, and is {n}")
    return _polygamma(x, order=n)


@op
def digamma(x: TensorLike) -> Tensor:
    """The derivative of `lgamma`."""
    return _polygamma(x, order=0)


@register_unary
@primitive(lambda g, out, x: _polygamma_gradient(g, None, x, -1), elementwise=True, domain=POSITIVE)
def lgamma(x: Any) -> Any:
    """The logarithm of the absolute value of the gamma function."""
    from scipy import special

    return as_precise_as(x, special.gammaln(x))


@op
def multigammaln(x: TensorLike, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`, for elements above `(p - 1) / 2`."""
    require(p >= 1, "the dimension of the multivariate gamma function must be at least 1", p)
    x = as_floats(x)
    terms = lgamma(x[..., None] - np.arange(p, dtype=x.dtype) / 2)
    return terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_DEPTH = 36.0  # The quadrature stops where its integrand has fallen by this power of e.


def _reach(b: Any, x: Any) -> Any:
    """An `s` just past where `x * expm1(s) - b * s` has risen from 0 to `_DEPTH`, on its rising side."""
    gap = abs(x - b)
    right = 2 * _DEPTH / (gap + np.sqrt(gap * gap + 2 * _DEPTH * x))
    right = np.log1p((_DEPTH + b * right) / np.maximum(x, b))
    linear = 2 * gap - _DEPTH
    left = 4 * _DEPTH / (linear + np.sqrt(linear * linear + 8 * _DEPTH * b))
    return select(x < b, -left, right)


def shape_sensitivity(a: Any, log_x: Any) -> Any:
    """The derivative of `gammainc(a, x)` in `a`, over `x**a * exp(-x) / gamma(a + 1)`. It needs float64.

    That divisor is `gammainc(a, x) - gammainc(a + 1, x)`. The density for `a + 1` has no pole, so its
    derivative is integrated by Gauss's rule, over `s = log(t / x)` from `x` into the nearer tail.
    """
    b, x = a + 1, np.exp(log_x)
    score = log_x - _polygamma.apply(b, order=0)
    half = _reach(b, x) / 2
    s = half[..., None] * (_NODES + 1)
    density = np.exp(b[..., None] * s - x[..., None] * np.expm1(s))
    return score - x * half * (density * (score[..., None] + s) * _WEIGHTS).sum(-1)


def _wide(x: Any) -> Any:
    return x.astype(np.float64) if hasattr(x, "astype") else np.float64(x)


@np.errstate(all="ignore")
def _incomplete_in_shape(g: Any, out: Any, a: Any, x: Any, upper: bool) -> Any:
    a, x = _wide(a), _wide(x)
    log_x = np.log(x)
    derivative = np.exp(a * log_x - x - lgamma.apply(a + 1)) * shape_sensitivity(a, log_x)
    return scale(
        g, select((x == 0) | (x == math.inf), 0, -derivative if upper else derivative).astype(out.dtype)
    )


@np.errstate(all="ignore")
def _incomplete_in_limit(g: Any, out: Any, a: Any, x: Any, upper: bool) -> Any:
    a, x = _wide(a), _wide(x)
    density = np.exp(scale(a - 1, np.log(x)) - x - lgamma.apply(a))
    return scale(g, select(x == math.inf, 0, -density if upper else density).astype(out.dtype))


@primitive(
    [_incomplete_in_shape, _incomplete_in_limit],
    elementwise=True,
    domain=Domain(0.1, 10),
    example=lambda draw: draw.call(a := draw.array(), draw.array(a.shape), upper=draw.choice(False, True)),
)
def _incomplete_gamma(a: Any, x: Any, *, upper: bool) -> Any:
    return from_scipy("gammaincc" if upper else "gammainc", a, x)


@op
def gammainc(a: TensorLike, x: TensorLike) -> Tensor:
    """The regularised lower incomplete gamma function: the probability that Gamma(a, 1) is below `x`."""
    return _incomplete_gamma(a, x, upper=False)


@op
def gammaincc(a: TensorLike, x: TensorLike) -> Tensor:
    """`1 - gammainc(a, x)`, which stays accurate for large `x`."""
    return _incomplete_gamma(a, x, upper=True)


_BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


def _zeta_in_exponent(g: Any, out: Any, x: Any, q: Any) -> Any:
    """The derivative of twelve terms of the series, and of Euler and Maclaurin's formula for the rest."""
    x, q = _wide(x), _wide(q)
    bases = q[..., None] + np.arange(12.0)
    derivative = -(np.log(bases) * bases ** -x[..., None]).sum(-1)
    end = q + 12
    power, log_end = end**-x, np.log(end)
    derivative = derivative - power * (end / (x - 1) * (log_end + 1 / (x - 1)) + log_end / 2)
    term, log_derivative = power * x / end, 1 / x - log_end
    for j, number in enumerate(_BERNOULLI_NUMBERS, 1):
        derivative = derivative + number / math.factorial(2 * j) * term * log_derivative
        term = term * (x + 2 * j - 1) * (x + 2 * j) / (end * end)
        log_derivative = log_derivative + 1 / (x + 2 * j - 1) + 1 / (x + 2 * j)
    return scale(g, derivative.astype(out.dtype))


def _zeta_in_offset(g: Any, out: Any, x: Any, q: Any) -> Any:
    return scale(g, -x * _zeta.apply(x + 1, q))


@primitive(
    [_zeta_in_exponent, _zeta_in_offset],
    elementwise=True,
    example=lambda draw: draw.elementwise_call([Domain(1.5, 6), Domain(0.5, 6)]),
)
def _zeta(x: Any, q: Any) -> Any:
    return from_scipy("zeta", x, q)


@op
def zeta(x: TensorLike, q: TensorLike = 1) -> Tensor:
    """Hurwitz's zeta function, the sum of `(k + q) ** -x` over k = 0, 1, 2... By default it is Riemann's."""
    return _zeta(x, q)


register(lgamma, "gammaln")
register(digamma, "psi")
