"""Building a layer, and the shapes of its inputs, from drawn settings."""

from __future__ import annotations

import functools
import inspect
import math
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...core import tree
from ...core.primitive import Primitive
from ...ops.rng.random import default_generator
from ..numerics.subject import REFUSALS
from ..subjects.variables import seeded
from .pasting import Program

# How a layer turns down a combination of settings and shapes. PyTorch's way is RuntimeError.
REJECTIONS = (*REFUSALS, RuntimeError)


def named_by(function: Callable[..., Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a function has parameters for."""
    parameters = _parameters(function)
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {name: value for name, value in settings.items() if takes_all or name in parameters}


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # It is written in C.
        return inspect.signature(lambda *inputs, **settings: None).parameters


def require_used(settings: Mapping[str, Any], *users: Any) -> None:
    """Each setting must be named by a function, a signature or a domain, or it is probably misspelt."""
    used: set[str] = set()
    for user in tree.leaves(users):
        if isinstance(user, str):
            used.update(re.findall(r"\w+", user))
        elif callable(user) and user not in (bool, complex):
            used.update(named_by(user, settings))
    if unused := [name for name in settings if name not in used]:
        raise TypeError(
            f"the setting {unused[0]} is no parameter of the function, and is not in the signature"
        )


def signature_for(signature: str | Callable[..., str], settings: Mapping[str, Any]) -> str:
    """An axis that is named after a setting takes its value, and products and sums are worked out."""
    text = signature(**named_by(signature, settings)) if callable(signature) else signature
    if not (settings and isinstance(text, str)):
        return text
    text = re.sub(r"[^\W\d]\w*", lambda name: str(settings.get(name[0], name[0])), text)

    def total(terms: re.Match[str]) -> str:
        return str(sum(math.prod(map(int, term.split("*"))) for term in terms[0].split("+")))

    return re.sub(r"\b\d+(\s*[*+]\s*\d+)+", total, text)


def is_factory(function: Callable[..., Any], settings: Mapping[str, Any]) -> bool:
    """Whether it builds a layer from the settings, and does not take inputs beside them."""
    if inspect.isclass(function) or isinstance(function, Primitive):
        return inspect.isclass(function)
    parameters = list(_parameters(function).values())
    unset = [p for p in parameters if p.name not in settings and p.kind is not p.VAR_KEYWORD]
    return not any(p is parameters[0] or p.default is p.empty for p in unset)


def built(function: Callable[..., Any], settings: Mapping[str, Any], seed: int) -> Any:
    """The layer or function that the settings make."""
    if not settings:
        return function
    named = named_by(function, settings)
    if not is_factory(function, settings):
        return functools.partial(function, **named) if named else function
    with seeded(seed):
        return function(**named)


def write_built(
    program: Program, name: str, function: Callable[..., Any], settings: Mapping[str, Any], seed: int
) -> str:
    """An expression for what `built` gives."""
    if not (settings and is_factory(function, settings)):
        return program.spell(built(function, settings, seed), name)
    settings = named_by(function, settings)
    call = program.call(program.callee(function, f"build_{name}"), [], settings)
    with seeded(seed):
        before = {library: state() for library, state in _generators().items()}
        function(**settings)
        used = [library for library, state in _generators().items() if state() != before[library]]
    for library in used:
        seeding = "random.seed" if library == "numpy" else "manual_seed"
        program.add(f"{program.spell(sys.modules[library])}.{seeding}({seed})")
    return program.assign(name, call)


def _generators() -> dict[str, Callable[[], Any]]:
    """For each library, a function that gives the state of its generator."""
    states: dict[str, Callable[[], Any]] = {
        "tinygrad_hw": lambda: default_generator.get_state().tolist(),
        "numpy": lambda: repr(np.random.get_state()),
    }
    if torch := sys.modules.get("torch"):
        states["torch"] = lambda: torch.get_rng_state().tolist()
    return states
