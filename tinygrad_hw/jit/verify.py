"""`verify=True`: comparing a compiled call with eager code."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import tree
from ..graph import Array
from ..primitive import Primitive
from ..tensor import Tensor
from ..trace import Trace
from .errors import VerificationError

if TYPE_CHECKING:
    from .function import Jit

MARGIN = 32  # How many times the estimated effect of rounding a difference may be.

_SUMS = ("sum", "matmul", "add_rows")
_APPROXIMATED = ("exp", "expm1", "log", "log2", "log1p", "tanh", "erf", "erfc", "sin", "cos", "power")


class _Jittered(Trace):
    """Eager code with random rounding errors wherever compiled code rounds differently."""

    def __init__(self) -> None:
        super().__init__()
        self.random = np.random.default_rng(0)

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        result = super().evaluate(primitive, values, settings)
        if primitive.name not in _SUMS + _APPROXIMATED and not primitive.expand:
            return result
        if isinstance(result, tuple) or result.dtype.kind != "f":
            return result
        size = (
            super().evaluate(primitive, [abs(x) for x in values], settings)
            if primitive.name in _SUMS
            else result
        )
        noise = (
            np.nan_to_num(size, posinf=0, neginf=0)
            * np.finfo(result.dtype).eps
            * self.random.choice([-1.5, -1, 1, 1.5], size.shape)
        )
        return np.asarray(result + noise, result.dtype)


def verified_call(function: Jit, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    compiled = function.find(args, kwargs)[0]  # First, to refuse what cannot be compiled before it runs.

    def eagerly(trace: Trace) -> tuple[list[Tensor], dict[str, Array | None]]:
        with trace, ExitStack() as modes:
            for module in compiled.modes:
                modes.callback(setattr, module, "training", module.training)
            result = function.__wrapped__(*args, **kwargs)
            grads = {capture.grad_before for capture in trace.captures.values()}
            tensors = (
                watched if trace is jittered else [tensor for tensor in trace.captures if tensor not in grads]
            )
            return tensors, _outcome(result, tensors, compiled.paths)

    jittered = _Jittered()
    watched, expected = eagerly(Trace())
    perturbed = eagerly(jittered)[1]
    result = function.run(args, kwargs)
    actual = _outcome(result, watched, compiled.paths)
    for name, value in expected.items():
        if fault := _difference(value, actual.get(name), perturbed.get(name)):
            raise VerificationError(f"{name} differs between compiled and eager code: {fault}")
    return result


def _leaves(result: Any) -> list[Any]:
    items = tree.children(result, records=True)
    return [result] if items is None else [leaf for _, item in items for leaf in _leaves(item)]


def _outcome(result: Any, tensors: list[Tensor], paths: dict[Tensor, str]) -> dict[str, Array | None]:
    found: dict[str, Any] = {
        f"result {i}": leaf
        for i, leaf in enumerate(_leaves(result))
        if isinstance(leaf, Tensor | float | np.ndarray)
    }
    for i, tensor in enumerate(tensors):
        name = paths.get(tensor) or tensor.name or f"tensor {i}"
        found[name], found[f"{name}.grad"] = tensor, tensor.grad
    return {
        name: x if x is None else np.array(x._data if isinstance(x, Tensor) else x)
        for name, x in found.items()
    }


def _difference(expected: Array | None, actual: Array | None, perturbed: Array | None) -> str | None:
    if expected is None or actual is None or (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        kinds = [x if x is None else f"{x.dtype}{list(x.shape)}" for x in (actual, expected)]
        return None if expected is actual else f"{kinds[0]} against {kinds[1]}"
    want, got, nearby = (
        np.asarray(x, np.float64) for x in (expected, actual, expected if perturbed is None else perturbed)
    )

    def largest(x: Array) -> float:
        return float(np.max(abs(x), initial=0, where=np.isfinite(x)))

    with np.errstate(invalid="ignore"):
        rounding = np.finfo(expected.dtype).eps * largest(want) if expected.dtype.kind == "f" else 0
        allowed = MARGIN * (largest(want - nearby) + rounding)
        wrong = ~np.isclose(got, want, rtol=0, atol=allowed, equal_nan=True)
    if not wrong.any():
        return None
    place = tuple(map(int, np.argwhere(wrong)[0]))
    return (
        f"{actual[place]} against {expected[place]} at {list(place)}, where rounding explains {allowed:.1e}"
    )
