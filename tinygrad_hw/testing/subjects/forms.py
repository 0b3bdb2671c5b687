"""Reading from a hand-written backward's signature what it is to be given."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ...bridges.gradients import wrapped_function
from .conventions import BACKWARD, CACHE, GRADIENT, INPUT, RATE, RATE_ARGUMENT, RESULT, TARGET

Role = str | int  # "g", "out", "cache", "rate", or an input's position.


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The positional ones."""
    with suppress(ValueError):  # Some built-in functions have no signature.
        return [p for p in inspect.signature(function).parameters.values() if p.kind < p.KEYWORD_ONLY]
    return []


def takes_context(forward: Callable[..., Any]) -> bool:
    """Whether it is written as `forward(ctx, *inputs)`."""
    return [p.name for p in _parameters(forward)[:1]] == ["ctx"]


def input_names(function: Callable[..., Any]) -> list[str]:
    """The parameters that a call of a function or a layer must fill, and `*args`."""
    return [p.name for p in _inputs(function) if p.default is p.empty]


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """All that a call can fill by position."""
    return [p.name for p in _inputs(function)]


def _inputs(function: Callable[..., Any]) -> list[inspect.Parameter]:
    if getattr(function, "__name__", "") == "apply":  # Of an `autograd.Function`.
        function = getattr(function, "__self__", function)
    forward = getattr(function, "forward", None) or wrapped_function(function)
    return _parameters(forward)[takes_context(forward) :]


def form_of(forward: Callable[..., Any], backward: Callable[..., Any], count: int, result: Any) -> list[Role]:
    """What to pass for each of `backward`'s parameters. Several "g" take a result's gradient each."""
    form = _form(forward, backward, count, result)
    if inspect.ismethod(backward) and "g" in form:
        _refuse_targets(dict(zip((p.name for p in _parameters(backward)), form, strict=False)))
    return form


def _refuse_targets(roles: dict[str, Role]) -> None:
    """A network's `backward(self, X, y)` differentiates a loss that its forward method does not compute."""
    unfilled = [name for name, role in roles.items() if role in ("g", "out")]
    targets = [name for name in unfilled if name.lower() == "y" or TARGET.fullmatch(name)]
    if targets and not any(map(GRADIENT.fullmatch, roles)):
        raise TypeError(
            f"backward takes `{targets[0]}` and no gradient, so it seems to differentiate a loss that "
            "the forward function does not compute. Check that loss, as in check_gradients(lambda X, y: "
            "loss(net.forward(X), y), X, y, backward=lambda X, y: net.backward(X, y)). "
            f"If `{targets[0]}` is the result's gradient, call it `grad`."
        )


def _form(forward: Callable[..., Any], backward: Callable[..., Any], count: int, result: Any) -> list[Role]:
    own, inputs = input_names(forward)[:count], list(range(count))
    parameters = _parameters(backward)
    while parameters and _is_optional(parameters[-1], len(parameters) == 1, result, backward):
        parameters.pop()
    names = [p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]
    if len(names) < len(parameters):
        if takes_context(forward):
            return ["cache", "g"]
        is_layer = inspect.ismethod(backward) and not names
        return ["g"] if is_layer else [*["g", "out"][: len(names) or 1], *inputs]
    rate: list[Role] = ["rate"] if names and names[-1] not in own and _is_rate(names[-1], backward) else []
    names = names[: len(names) - len(rate)]
    others = [name for name in names if name not in own]
    has_cache = takes_context(forward) or (isinstance(result, tuple) and len(result) > 1)
    if has_cache and others == names and (form := _with_cache(names, result)):
        return form + rate
    if len(names) == 1 == len(others) and _is_gradient(names[0], backward):
        return ["g", *rate]
    if form := _by_name(names, own, count) or _by_position(names, count):
        return form + rate
    if not names:
        return rate
    raise TypeError(
        f"backward takes {len(names)} arguments, and the forward function was given {count}. Write it as "
        "backward(g, *inputs), backward(g, out, *inputs), backward(g, cache) after `return out, cache`, or "
        "as a layer's backward(self, g)."
    )


def _is_rate(name: str, backward: Callable[..., Any]) -> bool:
    """Only a layer can take a step. To a plain function, `alpha` is a setting."""
    return bool((RATE_ARGUMENT if inspect.ismethod(backward) else RATE).fullmatch(name))


def _is_optional(
    parameter: inspect.Parameter, is_first: bool, result: Any, backward: Callable[..., Any]
) -> bool:
    """Whether a parameter keeps its default. The gradient does only in a loss's `backward(self, dout=1)`."""
    is_loss = parameter.default is not None and np.isscalar(result)
    is_gradient = is_first and GRADIENT.fullmatch(parameter.name) and not is_loss
    return parameter.default is not parameter.empty and not (
        is_gradient or _is_rate(parameter.name, backward)
    )


def _is_gradient(name: str, backward: Callable[..., Any]) -> bool:
    """Whether a lone parameter is the result's gradient, and not the input of a derivative."""
    is_backward_method = inspect.ismethod(backward) and BACKWARD.fullmatch(backward.__name__)
    return bool(GRADIENT.fullmatch(name) or (is_backward_method and not INPUT.fullmatch(name)))


def _with_cache(names: list[str], result: Any) -> list[Role]:
    if any(map(CACHE.fullmatch, names)):
        return ["cache" if CACHE.fullmatch(name) else "g" for name in names]
    return ["g", "cache"] if isinstance(result, tuple) and len(names) == 2 == len(result) else []


def _by_name(names: list[str], own: list[str], count: int) -> list[Role]:
    """Where parameters are named as the forward function's, or as its result."""
    others = [name for name in names if name not in own]
    named = len(names) - len(others)
    if (
        named
        and len(others) <= 2
        and (named == count or (len(others) == 1 and GRADIENT.fullmatch(others[0])))
    ):
        roles = iter(["out", "g"] if len(others) == 2 and RESULT.fullmatch(others[0]) else ["g", "out"])
        return [own.index(name) if name in own else next(roles) for name in names]
    if len(others) == 2 == len(names):
        if RESULT.fullmatch(names[1]) and (count == 1 or GRADIENT.fullmatch(names[0])):
            return ["g", "out"]
        if RESULT.fullmatch(names[0]) and GRADIENT.fullmatch(names[1]):
            return ["out", "g"]
    return ["out"] if others == names and count == 1 == len(names) and RESULT.fullmatch(names[0]) else []


def _by_position(names: list[str], count: int) -> list[Role]:
    inputs, spare = list(range(count)), len(names) - count
    if spare == 1 and GRADIENT.fullmatch(names[-1]) and not GRADIENT.fullmatch(names[0]):
        return [*inputs, "g"]
    return [*["g", "out"][:spare], *inputs] if 0 <= spare <= 2 else []
