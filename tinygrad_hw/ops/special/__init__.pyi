# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100

"""`tg.special`: special functions. Most of `scipy.special`'s own reach these when given a tensor."""

import builtins

from numpy.typing import DTypeLike

from tinygrad_hw.core.tensor import Tensor, TensorLike
from tinygrad_hw.ops.reducing.reductions import Axis

__all__ = [
    "airy_ai",
    "bessel_j0",
    "bessel_j1",
    "bessel_y0",
    "bessel_y1",
    "chebyshev_polynomial_t",
    "chebyshev_polynomial_u",
    "chebyshev_polynomial_v",
    "chebyshev_polynomial_w",
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammainc",
    "gammaincc",
    "gammaln",
    "hermite_polynomial_h",
    "hermite_polynomial_he",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "laguerre_polynomial_l",
    "legendre_polynomial_p",
    "log1p",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "modified_bessel_i0",
    "modified_bessel_i1",
    "modified_bessel_k0",
    "modified_bessel_k1",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "round",
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "shifted_chebyshev_polynomial_t",
    "shifted_chebyshev_polynomial_u",
    "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w",
    "sinc",
    "softmax",
    "spherical_bessel_j0",
    "xlog1py",
    "xlogy",
    "zeta",
]

def airy_ai(x: TensorLike) -> Tensor:
    """Airy's function Ai, the solution of `y'' = x * y` that decays."""

def bessel_j0(x: TensorLike) -> Tensor:
    """The Bessel function of the first kind, of order 0."""

def bessel_j1(x: TensorLike) -> Tensor:
    """The Bessel function of the first kind, of order 1."""

def bessel_y0(x: TensorLike) -> Tensor:
    """The Bessel function of the second kind, of order 0."""

def bessel_y1(x: TensorLike) -> Tensor:
    """The Bessel function of the second kind, of order 1."""

def chebyshev_polynomial_t(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the first kind, of degree `n`."""

def chebyshev_polynomial_u(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the second kind, of degree `n`."""

def chebyshev_polynomial_v(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the third kind, of degree `n`."""

def chebyshev_polynomial_w(x: TensorLike, n: TensorLike) -> Tensor:
    """Chebyshev's polynomial of the fourth kind, of degree `n`."""

def digamma(x: TensorLike) -> Tensor:
    """The derivative of `lgamma`."""

def entr(x: TensorLike) -> Tensor:
    """`-x * log(x)`, a term of an entropy. It is 0 at 0, and -inf below."""

def erf(x: TensorLike, /) -> Tensor:
    """The error function of each element."""

def erfc(x: TensorLike, /) -> Tensor:
    """`1 - erf(x)`, which stays accurate for large `x`."""

def erfcx(x: TensorLike, /) -> Tensor:
    """`exp(x * x) * erfc(x)`, which does not underflow for large `x`."""

def erfinv(x: TensorLike, /) -> Tensor:
    """The inverse of `erf`, for elements between -1 and 1."""

def exp2(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`2 ** x` for each element."""

def expit(x: TensorLike) -> Tensor:
    """`1 / (1 + exp(-x))` for each element. Its `log` stays exact where it saturates.

    Args:
        x: Values of any shape.

    Returns:
        A tensor in the shape of `x`.

    Examples:
        >>> tg.sigmoid(tg.tensor([0.0]))
        tensor([0.5], dtype=float64)
        >>> tg.sigmoid(tg.tensor([-1000.0])).log()
        tensor([-1000.], dtype=float64)
    """

def expm1(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`exp(x) - 1`, which stays accurate near 0."""

def gammainc(a: TensorLike, x: TensorLike) -> Tensor:
    """The regularised lower incomplete gamma function: the probability that Gamma(a, 1) is below `x`."""

def gammaincc(a: TensorLike, x: TensorLike) -> Tensor:
    """`1 - gammainc(a, x)`, which stays accurate for large `x`."""

def gammaln(x: TensorLike, /) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""

def hermite_polynomial_h(x: TensorLike, n: TensorLike) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""

def hermite_polynomial_he(x: TensorLike, n: TensorLike) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""

def i0(x: TensorLike) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""

def i0e(x: TensorLike) -> Tensor:
    """`exp(-abs(x)) * i0(x)`, which does not overflow."""

def i1(x: TensorLike) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""

def i1e(x: TensorLike) -> Tensor:
    """`exp(-abs(x)) * i1(x)`, which does not overflow."""

def laguerre_polynomial_l(x: TensorLike, n: TensorLike) -> Tensor:
    """Laguerre's polynomial of degree `n`."""

def legendre_polynomial_p(x: TensorLike, n: TensorLike) -> Tensor:
    """Legendre's polynomial of degree `n`."""

def log1p(x: TensorLike, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`log(1 + x)`, which stays accurate near 0."""

def log_ndtr(x: TensorLike, /) -> Tensor:
    """`log(ndtr(x))`, which stays accurate in both tails."""

def log_softmax(
    x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
) -> Tensor:
    """`log(softmax(x))`, without overflow or underflow.

    Args:
        x: The logits.
        axis: The axis or axes that hold the classes. Also spelled `dim`.
        dtype: A dtype to cast `x` to first.

    Returns:
        Floats in the shape of `x`.

    Examples:
        >>> tg.log_softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
        tensor([[-0.69, -0.69],
                [-1.39, -0.29]], dtype=float64)
    """

def logit(p: TensorLike, eps: builtins.float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, `p` is first clipped to [eps, 1 - eps]."""

def logsumexp(
    x: TensorLike,
    axis: Axis = None,
    keepdims: builtins.bool = False,
    *,
    dim: Axis = None,
    dims: Axis = None,
    keepdim: builtins.bool = False,
) -> Tensor:
    """`log(sum(exp(x)))` along some axes, without overflow or underflow.

    Args:
        x: The values.
        axis: The axis or axes to reduce, or None for all. Also spelled `dim`.
        keepdims: Whether the reduced axes stay, with size 1. Also spelled `keepdim`.

    Returns:
        The shape of `x`, without the reduced axes unless `keepdims` is set.

    Examples:
        >>> tg.logsumexp(tg.tensor([1000.0, 0.0]))
        tensor(1000., dtype=float64)
    """

modified_bessel_i0 = i0
modified_bessel_i1 = i1

def modified_bessel_k0(x: TensorLike) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""

def modified_bessel_k1(x: TensorLike) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""

def multigammaln(x: TensorLike, p: builtins.int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`, for elements above `(p - 1) / 2`."""

def ndtr(x: TensorLike) -> Tensor:
    """The standard normal distribution function, which stays accurate in the left tail."""

def ndtri(x: TensorLike, /) -> Tensor:
    """The inverse of `ndtr`: the standard normal quantile of each probability."""

def polygamma(n: builtins.int, x: TensorLike) -> Tensor:
    """The `n`-th derivative of `digamma`."""

psi = digamma

def round(x: TensorLike, decimals: builtins.int = 0) -> Tensor:
    """Round to a number of decimal places, which may be negative. Halves go to the even neighbour."""

def scaled_modified_bessel_k0(x: TensorLike) -> Tensor:
    """`exp(x) * modified_bessel_k0(x)`, which does not underflow."""

def scaled_modified_bessel_k1(x: TensorLike) -> Tensor:
    """`exp(x) * modified_bessel_k1(x)`, which does not underflow."""

def shifted_chebyshev_polynomial_t(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_t(2 * x - 1, n)`, for elements between 0 and 1."""

def shifted_chebyshev_polynomial_u(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_u(2 * x - 1, n)`, for elements between 0 and 1."""

def shifted_chebyshev_polynomial_v(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_v(2 * x - 1, n)`, for elements between 0 and 1."""

def shifted_chebyshev_polynomial_w(x: TensorLike, n: TensorLike) -> Tensor:
    """`chebyshev_polynomial_w(2 * x - 1, n)`, for elements between 0 and 1."""

def sinc(x: TensorLike) -> Tensor:
    """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's derivatives cancel there."""

def softmax(
    x: TensorLike, axis: Axis = -1, *, dtype: DTypeLike | None = None, dim: Axis = -1, dims: Axis = -1
) -> Tensor:
    """Probabilities in proportion to `exp(x)`, without overflow.

    Args:
        x: The logits.
        axis: The axis or axes that hold the classes. Also spelled `dim`.
        dtype: A dtype to cast `x` to first.

    Returns:
        Floats in the shape of `x`.

    Examples:
        >>> tg.softmax(tg.tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=1).round(2)
        tensor([[0.5 , 0.5 ],
                [0.25, 0.75]], dtype=float64)
    """

def spherical_bessel_j0(x: TensorLike) -> Tensor:
    """`sin(x) / x`, and its limits at 0 and at infinity."""

def xlog1py(x: TensorLike, y: TensorLike) -> Tensor:
    """`x * log1p(y)`, and 0 where `x` is 0 and `y` is -1."""

def xlogy(x: TensorLike, y: TensorLike) -> Tensor:
    """`x * log(y)`, and 0 where both are 0."""

def zeta(x: TensorLike, q: TensorLike = 1) -> Tensor:
    """Hurwitz's zeta function, the sum of `(k + q) ** -x` over k = 0, 1, 2... By default it is Riemann's."""
