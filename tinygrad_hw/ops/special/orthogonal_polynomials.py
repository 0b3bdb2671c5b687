"""The classical orthogonal polynomials. A degree is rounded towards 0, and a negative one gives 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dispatch import composed
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats, asarray
from ..pointwise.elementwise import scale


def _gradient(g: Any, out: Any, x: Any, n: Any, family: str, alpha: float | None) -> Any:
    """Each derivative is a multiple of a polynomial of one degree less."""
    if alpha is not None:
        factor = 2 * alpha if family == "gegenbauer" else -1
        return scale(g, factor * _orthogonal.apply(x, n - 1, family=family, alpha=alpha + 1))
    if family == "chebyt":
        lower = _orthogonal.apply(x, n - 1, family="gegenbauer", alpha=1.0)
    else:
        lower = _orthogonal.apply(x, n - 1, family=family, alpha=None)
    return scale(g, lower * (2 * n if family == "hermite" else n).astype(out.dtype))


def _example(draw: Any) -> Any:
    family = draw.choice("chebyt", "hermite", "hermitenorm", "gegenbauer", "genlaguerre")
    x, alpha = draw.array(), 0.5 if family.startswith("ge") else None
    return draw.call(x, draw.indices(4, x.shape) + 2, family=family, alpha=alpha)


@primitive([_gradient, None], elementwise=True, domain=Domain(-1, 1), example=_example)
def _orthogonal(x: Any, n: Any, *, family: str, alpha: float | None) -> Any:
    """`family` is SciPy's name, and `alpha` the parameter that some families have."""
    from scipy import special

    parameters = [] if alpha is None else [alpha]
    values = getattr(special, f"eval_{family}")(np.maximum(n, 0), *parameters, x.astype(np.float64))
    return np.where(n < 0, 0, values).astype(x.dtype)


def _evaluate(family: str, x: TensorLike, n: TensorLike, alpha: float | None = None) -> Tensor:
    return _orthogonal(as_floats(x), asarray(n, np.int64), family=family, alpha=alpha)


@composed
def chebyshev_polynomial_t(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the first kind, of degree `n`."""
    return _evaluate("chebyt", x, n)


@composed
def chebyshev_polynomial_u(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the second kind, of degree `n`."""
    return _evaluate("gegenbauer", x, n, 1.0)


@composed
def chebyshev_polynomial_v(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the third kind, of degree `n`."""
    return chebyshev_polynomial_u(x, n) - chebyshev_polynomial_u(x, asarray(n, np.int64) - 1)


@composed
def chebyshev_polynomial_w(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the fourth kind, of degree `n`."""
    return chebyshev_polynomial_u(x, n) + chebyshev_polynomial_u(x, asarray(n, np.int64) - 1)


@composed
def shifted_chebyshev_polynomial_t(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_t(2 * x - 1, n)`, for elements between 0 and 1."""
    return chebyshev_polynomial_t(2 * as_floats(x) - 1, n)


@composed
def shifted_chebyshev_polynomial_u(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_u(2 * x - 1, n)`, for elements between 0 and 1."""
    return chebyshev_polynomial_u(2 * as_floats(x) - 1, n)


@composed
def shifted_chebyshev_polynomial_v(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_v(2 * x - 1, n)`, for elements between 0 and 1."""
    return chebyshev_polynomial_v(2 * as_floats(x) - 1, n)


@composed
def shifted_chebyshev_polynomial_w(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_w(2 * x - 1, n)`, for elements between 0 and 1."""
    return chebyshev_polynomial_w(2 * as_floats(x) - 1, n)


@composed
def hermite_polynomial_h(x: TensorLike, n: TensorLike) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""
    return _evaluate("hermite", x, n)


@composed
def hermite_polynomial_he(x: TensorLike, n: TensorLike) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""
    return _evaluate("hermitenorm", x, n)


@composed
def laguerre_polynomial_l(x: TensorLike, n: TensorLike) -> Tensor:
    """Laguerre's polynomial of degree `n`."""
    return _evaluate("genlaguerre", x, n, 0.0)


@composed
def legendre_polynomial_p(x: TensorLike, n: TensorLike) -> Tensor:
    """Legendre's polynomial of degree `n`."""
    return _evaluate("gegenbauer", x, n, 0.5)
