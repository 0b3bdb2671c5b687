"""Eager code with random rounding errors wherever compiled code rounds differently."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.dtypes import is_complex, is_inexact
from ...core.graph import Array, no_grad, untraced
from ...core.primitive import Primitive
from ...core.replay import Replay
from ...core.tensor import Tensor, wrap
from ...core.trace import Trace
from ...ops.signals.fourier import TRANSFORMS
from ...transforms.composite import HigherOrder
from ..ir.lower import has_rule
from ..tuning import LONGEST_SUM

# Each like term can move a sum by a quarter of its last place. `verify` allows 32 times the jitter.
_DRIFT = 1 / 128
_STEPS = [-1.5, -1, 1, 1.5]  # Units in the last place.


class Jittered(Trace):
    """How far its results lie from plain eager code's shows how far rounding can move them."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.random = random

    def expands(self, primitive: Primitive) -> bool:
        return not has_rule(primitive)  # As the compiler does, so that sums inside an op are seen.

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if isinstance(primitive, HigherOrder):
            with untraced(), no_grad():
                results = primitive.inline([wrap(np.asarray(x)) for x in values], self._run)
                return tuple(x.numpy() for x in results)
        result = super().evaluate(primitive, values, settings)
        if isinstance(result, tuple) or not is_inexact(result.dtype):
            return result
        if primitive in TRANSFORMS:  # Every term of a line reaches every frequency.
            return self._jitter(result, 2 * abs(result).max(settings["axis"], keepdims=True))
        if primitive.sums:
            sizes = super().evaluate(primitive, [_mapped(np.abs, x) for x in values], settings)
            count = super().evaluate(primitive, [_mapped(np.ones_like, x) for x in values], settings)
            return self._jitter(result, sizes + abs(result) * np.minimum(count, LONGEST_SUM) * _DRIFT)
        is_exact = primitive.exact and not any(is_complex(np.result_type(x)) for x in values)
        if primitive.expand or (primitive.scalar and not is_exact and not primitive.identity):
            return self._jitter(result, abs(result))
        return result

    def _jitter(self, result: Array, size: Array) -> Array:
        ulp = np.nan_to_num(size, posinf=0, neginf=0) * np.finfo(result.dtype).eps
        noise = self.random.choice(_STEPS, result.shape)
        if is_complex(result.dtype):
            noise = noise + 1j * self.random.choice(_STEPS, result.shape)
        return np.asarray(result + ulp * noise, result.dtype)

    def _run(self, subgraph: Replay, *operands: Tensor) -> list[Tensor]:
        """Each run gets a trace of its own, so that a long loop keeps no long graph."""
        with Jittered(self.random):
            results = subgraph(*operands)
        return [wrap(x.numpy()) for x in results]


def _mapped(function: Any, operand: Any) -> Any:
    """Whole numbers are left as they are: they may be indices."""
    return function(operand) if is_inexact(np.result_type(operand)) else operand
