"""`verify=True`: comparing a compiled call with eager code."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import tree
from ...core.dtypes import is_inexact
from ...core.graph import Array
from ...core.internals import value_of
from ...core.ownership import users_line
from ...core.tensor import Tensor
from ...core.trace import Trace
from ..capture.places import Place
from ..capture.stores import places_kept
from ..errors import TraceError, VerificationError
from .jitter import Jittered

if TYPE_CHECKING:
    from .function import Jit

MARGIN = 32  # How many times the estimated effect of rounding a difference may be.

# One jittered run can leave a few numbers nearly unmoved by chance. Where rounding matters, more are made.
_FEW = 16  # Elements.
_SENSITIVE = 64  # Units in the last place.
_MORE_RUNS = 7


def verified_call(function: Jit[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Make a call both eagerly and compiled, and raise if they differ by more than rounding explains."""
    compiled = function.find(args, kwargs)[0]  # First, to refuse what cannot be compiled before it runs.
    if compiled.communicates:
        raise TraceError(
            "verify=True runs a step many times, which the other ranks would have to join",
            "Verify the step without its average_gradients line.",
            users_line(),
        )
    places = dict(zip(compiled.places(args, kwargs), compiled.stored_paths, strict=True))

    def eagerly(
        trace: Trace, tensors: list[Tensor] | None = None
    ) -> tuple[list[Tensor], dict[str, Array | None]]:
        with trace, places_kept(list(places)), ExitStack() as modes:
            for module in compiled.modes:
                modes.callback(setattr, module, "training", module.training)
            result = function.__wrapped__(*args, **kwargs)
            if tensors is None:
                grads = {capture.grad_before for capture in trace.captures.values()}
                tensors = [tensor for tensor in trace.captures if tensor not in grads]
            return tensors, _outcome(result, tensors, compiled.paths, places)

    random = np.random.default_rng(0)
    watched, expected = eagerly(Trace())
    runs = [eagerly(Jittered(random), watched)[1]]
    if any(_is_sensitive(value, runs[0].get(name)) for name, value in expected.items()):
        runs += [eagerly(Jittered(random), watched)[1] for _ in range(_MORE_RUNS)]
    result = function.run(args, kwargs)
    actual = _outcome(result, watched, compiled.paths, places)
    for name, value in expected.items():
        if fault := _difference(value, actual.get(name), [run.get(name) for run in runs]):
            raise VerificationError(f"{name} differs between compiled and eager code: {fault}")
    return result


def _leaves(result: Any) -> list[Any]:
    items = tree.children(result, records=True)
    return [result] if items is None else [leaf for _, item in items for leaf in _leaves(item)]


def _outcome(
    result: Any, tensors: list[Tensor], paths: dict[Tensor, str], places: dict[Place, str]
) -> dict[str, Array | None]:
    found: dict[str, Any] = {
        f"result {i}": leaf
        for i, leaf in enumerate(_leaves(result))
        if isinstance(leaf, Tensor | float | np.ndarray)
    }
    for place, path in places.items():
        stored = [x for x in _leaves(place.get()) if isinstance(x, Tensor | float)]
        found |= {f"value {i} in {path}": x for i, x in enumerate(stored)}
    for i, tensor in enumerate(tensors):
        name = paths.get(tensor) or tensor.name or f"tensor {i}"
        found[name], found[f"{name}.grad"] = tensor, tensor.grad
    return {
        name: x if x is None else np.array(value_of(x) if isinstance(x, Tensor) else x)
        for name, x in found.items()
    }


def _wide(x: Array) -> np.dtype[Any]:
    return np.promote_types(x.dtype, np.float64)


def _largest(x: Array) -> float:
    return float(np.max(abs(x), initial=0, where=np.isfinite(x)))


def _ulp(x: Array) -> float:
    return float(np.finfo(x.dtype).eps) * _largest(x) if is_inexact(x.dtype) else 0


@np.errstate(invalid="ignore")
def _moved(expected: Array, jittered: Array | None) -> float:
    return 0 if jittered is None else _largest(np.subtract(expected, jittered, dtype=_wide(expected)))


def _is_sensitive(expected: Array | None, jittered: Array | None) -> bool:
    if expected is None or expected.size > _FEW:
        return False
    return _moved(expected, jittered) > _SENSITIVE * _ulp(expected)


def _difference(expected: Array | None, actual: Array | None, jittered: list[Array | None]) -> str | None:
    if expected is None or actual is None or (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        kinds = [x if x is None else f"{x.dtype}{list(x.shape)}" for x in (actual, expected)]
        return None if expected is actual else f"{kinds[0]} against {kinds[1]}"
    allowed = MARGIN * (max(_moved(expected, x) for x in jittered) + _ulp(expected))
    wide = _wide(actual)
    with np.errstate(invalid="ignore"):
        wrong = ~np.isclose(actual.astype(wide), expected.astype(wide), rtol=0, atol=allowed, equal_nan=True)
    if not wrong.any():
        return None
    place = tuple(map(int, np.argwhere(wrong)[0]))
    return (
        f"{actual[place]} against {expected[place]} at {list(place)}, where rounding explains {allowed:.1e}"
    )
