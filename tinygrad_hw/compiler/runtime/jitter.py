"""Eager code with random rounding errors wherever compiled code rounds differently."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.graph import Array, no_grad, untraced
from ...core.primitive import Primitive
from ...core.tensor import wrap
from ...core.trace import Trace
from ...transforms.loops import Loop, Scan
from ..ir.lower import has_rule
from ..tuning import LONGEST_SUM

# Each adds up its operands' elements, or products of them. Composed ops come down to these.
_SUMS = (
    "sum", "matmul", "add_rows", "overlap_add", "convolution", "convolution_transposed", "convolution_weight",
)  # fmt: skip
# Any other op with a `scalar` form may be an approximation.
_EXACT = (
    "add", "subtract", "multiply", "divide", "scale", "square", "sqrt", "reciprocal", "negative", "absolute",
    "sign", "floor", "ceil", "rint", "trunc", "maximum", "minimum", "copysign", "fmod", "remainder",
    "floor_divide", "where", "cast", "copy", "detach", "stop_gradient", "overwrite", "uniform",
)  # fmt: skip
# Each like term can move a sum by a quarter of its last place. `verify` allows 32 times the jitter.
_DRIFT = 1 / 128


class Jittered(Trace):
    """How far its results lie from plain eager code's shows how far rounding can move them."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.random = random

    def expands(self, primitive: Primitive) -> bool:
        return not has_rule(primitive)  # As the compiler does, so that sums inside an op are seen.

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if isinstance(primitive, Scan) and primitive.loop.length:
            return self._scan(primitive.loop, values)
        result = super().evaluate(primitive, values, settings)
        if isinstance(result, tuple) or result.dtype.kind != "f":
            return result
        if primitive.key in _SUMS:
            sizes = super().evaluate(primitive, [_mapped(np.abs, x) for x in values], settings)
            count = super().evaluate(primitive, [_mapped(np.ones_like, x) for x in values], settings)
            return self._jitter(result, sizes + abs(result) * np.minimum(count, LONGEST_SUM) * _DRIFT)
        if primitive.expand or (primitive.scalar and primitive.key not in _EXACT):
            return self._jitter(result, result)
        return result

    def _jitter(self, result: Array, size: Array) -> Array:
        last_place = np.nan_to_num(size, posinf=0, neginf=0) * np.finfo(result.dtype).eps
        noise = last_place * self.random.choice([-1.5, -1, 1, 1.5], result.shape)
        return np.asarray(result + noise, result.dtype)

    def _scan(self, loop: Loop, operands: list[Any]) -> tuple[Array, ...]:
        """Run each step under a trace of this kind."""
        carry, sequences, shared = loop.split([np.asarray(x) for x in operands])
        order, steps = slice(None, None, -1 if loop.reverse else 1), []
        for i in range(loop.length)[order]:
            arrays = [*carry, *(x[i, ...] for x in sequences), *shared]
            with untraced(), no_grad():
                with Jittered(self.random):
                    results = loop.body(*map(wrap, arrays))
                outputs = [x.numpy() for x in results]
            carry = outputs[: loop.carried]
            steps.append(outputs[loop.carried :])
        return (*carry, *(np.stack(items[order]) for items in zip(*steps, strict=True)))


def _mapped(function: Any, operand: Any) -> Any:
    """Whole numbers are left as they are: they may be indices."""
    return function(operand) if np.result_type(operand).kind == "f" else operand
