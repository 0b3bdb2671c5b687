"""Looking into a jaxpr for its custom rules, its stopped gradients and its precision."""

from __future__ import annotations

import importlib
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.ownership import is_library
from .introspection import Line
from .program import NOTHING_HELD, Held, Place, Rule, folded

jax: Any = importlib.import_module("jax")
core: Any = importlib.import_module("jax.extend.core")

_CUSTOM = {"custom_vjp_call": "bwd", "custom_jvp_call": "jvp_jaxpr_fun"}  # With the parameter for the rule.
_CALLS = {"jit": "jaxpr", "remat2": "jaxpr", "closed_call": "call_jaxpr"}
_ROOT = os.path.dirname(jax.__file__) + os.sep


def is_inexact(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic | jax.Array)
    return is_array and bool(jax.numpy.issubdtype(value.dtype, jax.numpy.inexact))


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    with equation.ctx.manager:
        results = equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params))
    return list(results) if equation.primitive.multiple_results else [results]


def located(name: str, lines: Sequence[Line]) -> Rule:
    """A rule at the first of these lines that is the user's. That of `defjvps` is inside JAX."""
    own = [line for line in lines if not line[0].startswith(_ROOT)]
    return Rule(name, next(iter(own or lines), None), is_builtin=bool(lines) and not own)


def rule_of(equation: Any) -> Rule:
    parts = equation.params[_CUSTOM[equation.primitive.name]], equation.params["call_jaxpr"].jaxpr
    infos = [part.debug_info for part in parts]
    rule = located(infos[1].func_name, [(x.func_filename, x.func_lineno) for x in infos if x.func_filename])
    if rule.is_builtin and rule.name == "wrapped_fun":  # This wrapper hides the user's function.
        return Rule("the custom_gradient function", _users_line(equation), is_builtin=False)
    return rule


def argument_names(equation: Any) -> Sequence[str]:
    function = equation.params.get("fwd_jaxpr_thunk") or equation.params["call_jaxpr"].jaxpr
    names = function.debug_info.arg_names or ()
    return names if all(names) else ()


def _users_line(equation: Any) -> Line | None:
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else ()
    own = (x for x in frames if not (x.file_name.startswith(_ROOT) or is_library(x.file_name)))
    return next(((frame.file_name, frame.line_num) for frame in own), None)


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)


def float_types(jaxpr: Any) -> set[str]:
    """The dtypes of the floats that depend on the inputs. A constant's rounding is the same in every run."""
    reached, types = set(jaxpr.invars), set()
    for equation in jaxpr.eqns:
        if any(isinstance(x, core.Var) and x in reached for x in equation.invars):
            floats = [x for x in equation.outvars if _holds_floats(x)]
            reached.update(floats)
            types |= {x.aval.dtype.name for x in floats}
            types.update(*map(float_types, core.jaxprs_in_params(equation.params)))
    return types


def _holds_floats(variable: Any) -> bool:
    return hasattr(variable.aval, "dtype") and jax.numpy.issubdtype(variable.aval.dtype, jax.numpy.inexact)


def _is_worth_opening(equation: Any) -> bool:
    inner = (x for jaxpr in core.jaxprs_in_params(equation.params) for x in _equations(jaxpr))
    return any(x.primitive.name in (*_CUSTOM, "stop_gradient") for x in inner)


Values = tuple[list[Any], list[bool]]  # With whether each depends on the variables.


class Interpreter:
    """Runs a jaxpr op by op, also inside jit, scan and cond. `held` replaces what `stop_gradient` gives."""

    def __init__(self, held: Held = NOTHING_HELD, surrogates: Sequence[Line | None] = ()) -> None:
        """`surrogates` has the lines of the rules that are to be bypassed."""
        self.custom_calls: list[tuple[Any, list[Any], list[bool]]] = []
        self.detached: list[tuple[Place, Any]] = []
        self.own_detaches: list[int] = []
        self._held, self._surrogates = held, surrogates

    def run(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        return self._run(jaxpr, arguments, [True] * len(arguments))[0]

    def _run(self, closed: Any, arguments: Sequence[Any], tracked: Sequence[bool]) -> Values:
        jaxpr, constants = (closed.jaxpr, closed.consts) if hasattr(closed, "consts") else (closed, ())
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))
        reached = {x for x, is_tracked in zip(jaxpr.invars, tracked, strict=True) if is_tracked}

        def read(variables: Sequence[Any]) -> Values:
            values = [x.val if isinstance(x, core.Literal) else known[x] for x in variables]
            return values, [isinstance(x, core.Var) and x in reached for x in variables]

        for equation in jaxpr.eqns:
            results, flags = self._step(equation, *read(equation.invars))
            known.update(zip(equation.outvars, results, strict=True))
            reached.update(
                x for x, flag in zip(equation.outvars, flags, strict=True) if flag and _holds_floats(x)
            )
        return read(jaxpr.outvars)

    def _step(self, equation: Any, operands: list[Any], tracked: list[bool]) -> Values:
        name, params = equation.primitive.name, equation.params
        if name == "stop_gradient" and tracked[0]:
            return [self._hold(operands[0], (name, _users_line(equation)))], [False]
        if name in _CUSTOM and any(tracked):
            if (rule := rule_of(equation)).line in self._surrogates:
                sources = list(itertools.compress(operands, tracked))
                results = bind(equation, list(map(jax.lax.stop_gradient, operands)))
                return [self._bypassed(x, sources, rule) for x in results], [True] * len(results)
            self.custom_calls.append((equation, list(map(jax.numpy.asarray, operands)), tracked))
        elif any(tracked) and _is_worth_opening(equation):
            if name in _CALLS:
                return self._run(params[_CALLS[name]], operands, tracked)
            if name == "cond":
                return self._run(params["branches"][int(operands[0])], operands[1:], tracked[1:])
            if name == "scan" and params["length"]:
                return self._scan(params, operands, tracked)
        return bind(equation, operands), [any(tracked)] * len(equation.outvars)

    def _hold(self, value: Any, place: Place) -> Any:
        held = self._held.get(len(self.detached))
        self.detached.append((place, value := jax.lax.stop_gradient(value)))
        return value if held is None else jax.numpy.asarray(held, value.dtype)

    def _bypassed(self, result: Any, sources: list[Any], rule: Rule) -> Any:
        if not is_inexact(result):
            return result
        finite = (jax.numpy.nan_to_num(x.real, posinf=0, neginf=0) for x in sources)
        linear = sum(folded(x, result.shape).astype(result.dtype) for x in finite)
        self.own_detaches += [len(self.detached), len(self.detached) + 1]
        place = rule.name, rule.line
        return self._hold(result, place) + (linear - self._hold(linear, place))

    def _scan(self, params: Any, operands: list[Any], tracked: list[bool]) -> Values:
        start, count = params["num_consts"], params["num_carry"]
        carry = slice(start, start + count)
        operands, tracked, rows = list(operands), list(tracked), []
        order = slice(None, None, -1 if params["reverse"] else 1)
        for i in range(params["length"])[order]:
            items = [x[i] for x in operands[carry.stop :]]
            results, flags = self._run(params["jaxpr"], [*operands[: carry.stop], *items], tracked)
            operands[carry], tracked[carry] = results[:count], flags[:count]
            rows.append(results[count:])
        stacked = [jax.numpy.stack(column[order]) for column in zip(*rows, strict=True)]
        return [*operands[carry], *stacked], [*tracked[carry], *[True] * len(stacked)]
