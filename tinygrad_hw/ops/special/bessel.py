"""Bessel functions and their relatives. A derivative is a sum of those of the neighbouring orders."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.dispatch import op, register
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor, TensorLike
from ..creation import as_floats
from ..pointwise.elementwise import scale, where
from ..pointwise.mathematics import sinc
from .gamma_functions import from_scipy


def _bessel_gradient(g: Any, out: Any, x: Any, kind: str, order: int) -> Any:
    below = _bessel.apply(x, kind=kind, order=abs(order - 1))
    above = _bessel.apply(x, kind=kind, order=order + 1) if order else below
    if kind in ("jv", "yv"):
        return scale(g, (below - above) / 2 if order else -above)
    mean = below / 2 + above / 2
    if kind == "ive":
        return scale(g, mean - np.sign(x) * out)
    if kind == "kve":
        return scale(g, out - mean)
    return scale(g, mean if kind == "iv" else -mean)


def _bessel_example(draw: Any) -> Any:
    kind = draw.choice("jv", "yv", "iv", "kv", "ive", "kve")
    return draw.call(draw.array(), kind=kind, order=draw.integer(0, 2))


@primitive(_bessel_gradient, elementwise=True, domain=Domain(0.5, 8), example=_bessel_example)
def _bessel(x: Any, *, kind: str, order: int) -> Any:
    """`kind` is SciPy's name for any order. Its functions for orders 0 and 1 are much faster."""
    return from_scipy(kind.replace("v", str(order)), x) if order < 2 else from_scipy(kind, order, x)


@op
def i0(x: TensorLike) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return _bessel(x, kind="iv", order=0)


@op
def i1(x: TensorLike) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    return _bessel(x, kind="iv", order=1)


@op
def i0e(x: TensorLike) -> Tensor:
    """`exp(-abs(x)) * i0(x)`, which does not overflow."""
    return _bessel(x, kind="ive", order=0)


@op
def i1e(x: TensorLike) -> Tensor:
    """`exp(-abs(x)) * i1(x)`, which does not overflow."""
    return _bessel(x, kind="ive", order=1)


@op
def bessel_j0(x: TensorLike) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    return _bessel(x, kind="jv", order=0)


@op
def bessel_j1(x: TensorLike) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    return _bessel(x, kind="jv", order=1)


@op
def bessel_y0(x: TensorLike) -> Tensor:
    """The Bessel function of the second kind, of order 0."""
    return _bessel(x, kind="yv", order=0)


@op
def bessel_y1(x: TensorLike) -> Tensor:
    """The Bessel function of the second kind, of order 1."""
    return _bessel(x, kind="yv", order=1)


@op
def modified_bessel_k0(x: TensorLike) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""
    return _bessel(x, kind="kv", order=0)


@op
def modified_bessel_k1(x: TensorLike) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""
    return _bessel(x, kind="kv", order=1)


@op
def scaled_modified_bessel_k0(x: TensorLike) -> Tensor:
    """`exp(x) * modified_bessel_k0(x)`, which does not underflow."""
    return _bessel(x, kind="kve", order=0)


@op
def scaled_modified_bessel_k1(x: TensorLike) -> Tensor:
    """`exp(x) * modified_bessel_k1(x)`, which does not underflow."""
    return _bessel(x, kind="kve", order=1)


@op
def spherical_bessel_j0(x: TensorLike) -> Tensor:
    """`sin(x) / x`, and its limits at 0 and at infinity."""
    x = as_floats(x)
    return where(x.isinf(), 0, sinc(where(x.isinf(), 0, x) / math.pi))


def _airy_gradient(g: Any, out: Any, x: Any, derivative: bool) -> Any:
    other = _airy.apply(x, derivative=not derivative)
    return scale(g, x * other if derivative else other)


@primitive(
    _airy_gradient,
    elementwise=True,
    domain=Domain(-5, 5),
    example=lambda draw: draw.call(draw.array(), derivative=draw.choice(False, True)),
)
def _airy(x: Any, *, derivative: bool) -> Any:
    from scipy import special

    return special.airy(x)[derivative].astype(np.result_type(x, 1.0))


@op
def airy_ai(x: TensorLike) -> Tensor:
    """Airy's function Ai, the solution of `y'' = x * y` that decays."""
    return _airy(x, derivative=False)


# SciPy's names.
register(bessel_j0, "j0")
register(bessel_j1, "j1")
register(bessel_y0, "y0")
register(bessel_y1, "y1")
register(modified_bessel_k0, "k0")
register(modified_bessel_k1, "k1")
register(scaled_modified_bessel_k0, "k0e")
register(scaled_modified_bessel_k1, "k1e")
