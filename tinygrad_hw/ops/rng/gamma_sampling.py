"""Draws from the gamma distribution, as logarithms, since those of a small concentration underflow."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dispatch import composed
from ...core.graph import Shape, no_grad
from ...core.primitive import Domain, primitive
from ...core.tensor import Tensor
from ..pointwise.elementwise import scale, where
from ..special.gamma_functions import shape_sensitivity
from .random import rand, randn

# A proposal is refused less than 5% of the time, so all are for under 4 draws in 10**11, which get the mode.
_PROPOSALS = 8


def _implicit_gradient(g: Any, out: Any, a: Any, log_draw: Any) -> Any:
    """How the draw must move with `a` to stay at its quantile."""
    return scale(g, -shape_sensitivity(a, out) / a)


@primitive(
    [_implicit_gradient, None],
    scalar=lambda a, log_draw: log_draw,
    exact=True,
    surrogate=True,
    example=lambda draw: draw.call(
        a := draw.array(domain=Domain(0.1, 10)), draw.array(a.shape, Domain(-3, 3))
    ),
)
def _gamma_draw(a: Any, log_draw: Any) -> Any:
    """The logarithm of a draw, with the gradient of implicit reparameterisation."""
    return np.broadcast_arrays(a, log_draw)[1]


def _log_draw_above_one(a: Tensor, shape: Shape) -> Tensor:
    """Marsaglia and Tsang's method. A fixed number of proposals makes it plain arithmetic."""
    d = a - 1 / 3
    noise = randn(_PROPOSALS, *shape, dtype=np.float64)
    marks = (1 - rand(_PROPOSALS, *shape, dtype=np.float64)).log()
    step = noise / (9 * d).sqrt()
    log_cube = 3 * where(step > -1, step, 0).log1p()
    accepted = (step > -1) & (marks < noise * noise / 2 + d * (log_cube - step * (3 + step * (3 + step))))
    chosen: Tensor | float = 0.0
    for proposal in range(_PROPOSALS):
        chosen = where(accepted[proposal], log_cube[proposal], chosen)
    return d.log() + chosen


@composed
def log_standard_gamma(concentration: Tensor, shape: Shape) -> Tensor:
    """The logarithms of draws from Gamma(concentration, 1), in float64."""
    a = concentration.astype(np.float64)
    fixed = a.detach(deliberate=True)
    with no_grad():  # A draw for a + 1, times a uniform one to the power 1 / a, is a draw for a.
        log_draw = _log_draw_above_one(fixed + 1, shape) + (1 - rand(shape, dtype=np.float64)).log() / fixed
    return _gamma_draw(a, log_draw)
