"""Constants that the engine has made from sizes: counts, ranges, masks and the steps of the generator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.dtypes import is_boolean, is_floating, is_signed
from ...core.graph import Array, Node
from ...ops.movement.shape import broadcast_to_p
from ...ops.rng import random
from .formulas import Formulas, Number, Unsupported, varies
from .padding import Axis, Padding, become, corner

_STEP = int(random.steps(2)[1])  # What one draw adds to the generator's state.
_PER_STEP = pow(_STEP, -1, 2**64)  # Multiplying by this divides by that, modulo 2**64.
_NO_RULE = "a constant array changes with the sizes by a rule that is not known"


def rewrite_constant(pad: Padding, node: Node) -> Sequence[Axis]:
    """Make a constant hold at every size, from its value at each probe, and give its axes."""
    arrays = [np.asarray(twin.value) for twin in pad.twins[node]]
    largest = arrays[0]
    if all(x.shape == largest.shape and x.tobytes() == largest.tobytes() for x in arrays[1:]):
        return [pad.axis(length) for length in node.shape]
    uniform = [pad.uniform(lengths) for lengths in zip(*(x.shape for x in arrays), strict=True)]
    packed = uniform if _are_filled(arrays) else [pad.axis(axis.length) for axis in uniform]
    if all(x.tobytes() == largest[corner(x.shape)].tobytes() for x in arrays[1:]):
        return packed
    first = _formula_of(pad.formulas, [x.flat[0] for x in arrays])
    if _are_filled(arrays):
        if node.weak and is_signed(node.dtype):  # Eager code would raise where an int32 cannot hold it.
            pad.formulas.require(_fits_int32, first)
        become(node, pad.emit(broadcast_to_p, pad.scalar(first, node.dtype), shape=node.shape))
        return uniform
    if is_boolean(node.dtype) or any(x.size < 2 or x.size not in x.shape for x in arrays):
        raise Unsupported(_NO_RULE)
    steps = [np.diff(x.reshape(-1)[:2])[0] for x in arrays]
    for x, step in zip(arrays, steps, strict=True):
        if not np.array_equal(x, _progression(x.shape, x.dtype, x.flat[0], step)):
            raise Unsupported(_NO_RULE)
    step = _formula_of(pad.formulas, steps)
    become(node, pad.table(node.shape, node.dtype, _progression, node.shape, node.dtype, first, step))
    return packed


def _are_filled(arrays: Sequence[Array]) -> bool:
    return all(x.size and (x == x.flat[0]).all() for x in arrays)


def _formula_of(formulas: Formulas, numbers: Sequence[Any]) -> Number:
    dtype, values = numbers[0].dtype, [x.item() for x in numbers]
    if is_floating(dtype):
        return formulas.real(values, dtype)
    if dtype != np.uint64:
        return formulas.whole(values)
    count = formulas.whole([x * _PER_STEP % 2**64 for x in values])
    return formulas.apply(_advance, count) if varies(count) else values[0]


def _advance(count: int) -> int:
    return count * _STEP % 2**64


def _fits_int32(x: int) -> bool:
    return abs(x) < 2**31


def _progression(shape: tuple[int, ...], dtype: np.dtype[Any], first: Any, step: Any) -> Array:
    result: Array = np.arange(max(shape), dtype=dtype) * np.array(step, dtype) + np.array(first, dtype)
    return result.reshape(shape)
