"""Special functions. Several of SciPy's, such as `scipy.special.gammaln`, reach these given a tensor."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ..core.dispatch import op, register
from ..core.primitive import Domain, primitive
from ..core.tensor import Tensor, TensorLike
from .activations import sigmoid
from .creation import as_floats
from .elementwise import POSITIVE, as_precise_as, equal, scale, where
from .ufuncs import register_unary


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
    """The `n`th derivative of `digamma`."""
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


register(lgamma, "gammaln")
register(sigmoid, "expit")
