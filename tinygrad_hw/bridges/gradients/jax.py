"""A call of JAX code, differentiated by JAX."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np

from ...core.graph import Array
from .closures import Replace, with_arrays
from .introspection import Line, line_of, profiled
from .jaxprs import Interpreter, argument_names, bind, float_types, is_inexact, jax, located, rule_of
from .program import (
    NOTHING_HELD,
    Call,
    Held,
    Place,
    Program,
    Rule,
    Seeds,
    draws_repeated,
    first_that_runs,
    input_name,
    never_called,
    rounding_of,
    widened,
)


def load(call: Call) -> Program:
    """In float64 if the code can run so, and through its jaxpr if it can be traced."""
    function: Any = call.function
    rule = None
    if isinstance(function, jax.custom_vjp | jax.custom_jvp):
        rule = _rule_of_function(function)
        call = call._replace(nondiff={*call.nondiff, *function.nondiff_argnums})
    if rule is not None and function in call.surrogates:
        rule = None
    # A Python float is a variable unless the function needs it to be static.
    choices = [True, False] if any(type(x) is float for x in jax.tree.leaves(call.arguments)) else [True]
    program = first_that_runs(
        functools.partial(JaxProgram, call, rule, is_wide, is_traced, floats_vary, enclosed)
        for is_wide in (True, False)
        for enclosed in _kinds_enclosed(call)
        for is_traced in (True, False)
        for floats_vary in choices
    )
    assert isinstance(program, JaxProgram)
    if constants := program.constants():
        rest = load(call._replace(nondiff={*call.nondiff, *constants}))
        rest.notes += [f"not checked, since it gets no gradient: {x}" for x in constants if constants[x]]
        return rest
    if program.enclosed is None and (names := [x for x in _enclosed(call) if x not in call.nondiff]):
        program.notes.append(f"not checked, since the function needs them as constants: {', '.join(names)}")
    program.find_surrogates(call.surrogates)
    return program


def _enclosed(call: Call) -> dict[str, Any]:
    """The floating arrays that a call reads through closures and attributes."""
    found: dict[str, Any] = {}
    holders = [x for x in jax.tree.leaves((call.args, dict(call.kwargs), call.function)) if not is_inexact(x)]
    with_arrays(holders, [""] * len(holders), lambda array, name: found.setdefault(name, array))
    return found


def _kinds_enclosed(call: Call) -> list[Any]:
    """Which enclosed arrays to try as variables. NumPy's may be constants that go to NumPy's functions."""
    kinds = {isinstance(x, np.ndarray) for x in _enclosed(call).values()}
    if True in kinds:
        return [jax.Array | np.ndarray, jax.Array, None]
    return [jax.Array, None] if kinds else [jax.Array]


def _rule_of_function(function: Any) -> Rule:
    name = getattr(function, "__name__", "the function")
    if name == "wrapped_fun" and (inner := inspect.getclosurevars(function.fun).nonlocals.get("fun")):
        # It is a `custom_gradient`.
        return Rule(getattr(inner, "__name__", name), line_of(inner), is_builtin=False)
    parts = filter(None, (getattr(function, role, None) for role in ("bwd", "jvp", "fun")))
    return located(name, list(filter(None, map(line_of, parts))))


class JaxProgram(Program):
    framework = "JAX"
    leaves: list[Any]  # Of the arguments and the function.

    def __init__(
        self,
        call: Call,
        rule: Rule | None,
        is_wide: bool,
        is_traced: bool,
        floats_vary: bool,
        enclosed: Any = None,
    ) -> None:
        """`enclosed` is the type of the arrays in closures and attributes that are variables too."""
        self.is_wide, self.jaxpr = is_wide, None
        self.compiled: dict[int, Callable[..., Any]] = {}  # By the order of the derivative.
        self.names, self.values, self.notes = [], [], []
        self.surrogates: list[Line | None] = []
        self._read_arguments(call, rule, floats_vary)
        with jax.enable_x64(is_wide), draws_repeated():
            self.leaves = [_converted(x) if isinstance(x, np.ndarray | jax.Array) else x for x in self.leaves]
            self.enclosed: list[int] | None = None  # The ids of those that are variables.
            if enclosed is not None:
                self._read_enclosed(enclosed, call.nondiff)
            if is_traced:
                self.jaxpr = jax.make_jaxpr(self._call)(*map(_converted, self.values))
        self.run(self.values)

    def _read_arguments(self, call: Call, rule: Rule | None, floats_vary: bool) -> None:
        # The function is a tree too, if it is a model that holds its parameters.
        found, self.structure = jax.tree.flatten_with_path((call.args, dict(call.kwargs), call.function))
        self.leaves = [leaf for _, leaf in found]
        self.leaf_names: list[str] = []
        self.places: list[int] = []  # Of the variables among the leaves.
        self.numbers: list[int] = []  # The variables that were given as Python floats.
        positions = []
        for place, ((part, *path), leaf) in enumerate(found):
            key, name = None, jax.tree_util.keystr(path).removeprefix(".")
            if part.idx < 2:
                key = path[0].key if part.idx else path[0].idx
                name = input_name(key) + jax.tree_util.keystr(path[1:])
            self.leaf_names.append(name)
            is_number = type(leaf) is float and key is not None and floats_vary
            if (is_inexact(leaf) or is_number) and key not in call.nondiff and name not in call.nondiff:
                if is_number:
                    self.numbers.append(len(self.values))
                positions.append(key if isinstance(key, int) else len(self.values))
                self.places.append(place)
                self.names.append(name)
                self.values.append(widened(leaf))
        if rule is not None:
            labels = [name.replace("input", "argument", 1) for name in self.names]
            self.rule = replace(rule, positions=positions, labels=labels)

    def _read_enclosed(self, kind: Any, nondiff: Collection[int | str]) -> None:
        ids = self.enclosed = []

        def see(array: Any, name: str) -> Any:
            name = f"{name} ({len(self.names)})" if name in self.names else name
            if isinstance(array, kind) and name not in nondiff:
                ids.append(id(array))
                self.names.append(name)
                self.values.append(widened(array))
            return array

        self._leaves_with(see)

    def _leaves_with(self, replace_array: Replace) -> list[Any]:
        """The leaves, with the arrays replaced inside those that are functions or objects."""
        holders = [None if is_inexact(x) else x for x in self.leaves]
        copies = with_arrays(holders, self.leaf_names, replace_array)
        return [leaf if x is None else x for leaf, x in zip(self.leaves, copies, strict=True)]

    def _call(self, *variables: Any) -> list[Any]:
        leaves = list(self.leaves)
        if self.enclosed is not None:
            given = dict(zip(self.enclosed, variables[len(self.places) :], strict=True))
            leaves = self._leaves_with(
                lambda x, _: given.get(id(x), _converted(x) if isinstance(x, jax.Array) else x)
            )
        for place, variable in zip(self.places, variables, strict=False):
            leaves[place] = variable
        args, kwargs, function = jax.tree.unflatten(self.structure, leaves)
        return list(filter(is_inexact, jax.tree.leaves(function(*args, **kwargs))))

    def _function(self, held: Held) -> Callable[..., Any]:
        if self.jaxpr is None:
            return self._call
        if not held:
            return jax.extend.core.jaxpr_as_fun(self.jaxpr)  # type: ignore[no-any-return]
        return lambda *variables: Interpreter(held, self.surrogates).run(self.jaxpr, variables)

    def run(self, values: Sequence[Array], held: Held = NOTHING_HELD, seeds: Seeds = ()) -> list[Array]:
        function, arguments = self._function(held), list(values)
        for arrays in seeds:
            function = _derivative(function, len(arguments))
            arguments += arrays
        if self.jaxpr is not None and not held:
            function = self.compiled.setdefault(len(seeds), jax.jit(function))
        with jax.enable_x64(self.is_wide), draws_repeated():
            return list(map(widened, function(*map(_converted, arguments))))

    def rehearse(self) -> None:
        seeds = list(map(np.ones_like, self.run(self.values)))
        with jax.enable_x64(self.is_wide), draws_repeated():
            both = _derivative(self._function(NOTHING_HELD), len(self.values))
            try:
                types = float_types(jax.make_jaxpr(both)(*map(_converted, [*self.values, *seeds])).jaxpr)
            except Exception:  # If it cannot be traced, its results tell.
                types = {x.dtype.name for x in self._call(*map(_converted, self.values))}
        self.precision = max(["float64" if self.is_wide else "float32", *types], key=rounding_of)
        self.run(self.values, seeds=[seeds])
        if self.rule is not None:
            self.rule.changes_result = self._changes_result()

    def _changes_result(self) -> bool:
        """A custom rule computes the result again, and JAX uses that one whenever it differentiates."""
        with jax.enable_x64(self.is_wide), draws_repeated():
            results = jax.vjp(self._function(NOTHING_HELD), *map(_converted, self.values))[0]
        tolerance = max(1e-4, 100 * rounding_of(self.precision))
        pairs = zip(self.run(self.values), map(widened, results), strict=True)
        return any(np.linalg.norm(a - b) > tolerance * (1 + np.linalg.norm(a)) for a, b in pairs)

    def constants(self) -> dict[str, bool]:
        """The optional variables that get no gradient, each with whether it is an array that is read.

        They are the Python floats beside arrays, such as a rate, and enclosed arrays, such as labels.
        """
        numbers = self.numbers if len(self.numbers) < len(self.places) else []
        arrays = range(len(self.places), len(self.values))
        if not (numbers or arrays):
            return {}
        rng, results = np.random.default_rng(0), self.run(self.values)

        def is_read(i: int) -> bool:
            moved = self.run([x * 1.1 + 0.1 if i == j else x for j, x in enumerate(self.values)])
            return not all(map(np.array_equal, results, moved))

        with suppress(Exception):  # The check itself reports a backward pass that fails.
            gradients = self.run(self.values, seeds=[[x * 0 + rng.uniform(1, 2, x.shape) for x in results]])
            lacking = [i for i in arrays if not (gradients[i].any() and np.isfinite(gradients[i]).all())]
            found = {self.names[i]: False for i in numbers if not gradients[i].any()}
            return found | {self.names[i]: is_read(i) for i in lacking}
        return {}

    def find_surrogates(self, functions: Sequence[Any]) -> None:
        if not functions:
            return
        rules = [x for x in functions if isinstance(x, jax.custom_vjp | jax.custom_jvp)]
        self.surrogates = [_rule_of_function(x).line for x in rules]
        interpreter = self._interpret(self.values)
        self.own_detaches = interpreter.own_detaches
        met = {interpreter.detached[i][0][1] for i in self.own_detaches}
        for function in functions:
            if function not in rules or _rule_of_function(function).line not in met:
                raise never_called(function)

    def _interpret(self, values: Sequence[Array]) -> Interpreter:
        interpreter = Interpreter(surrogates=self.surrogates)
        if self.jaxpr is not None:
            with jax.enable_x64(self.is_wide), draws_repeated():
                interpreter.run(self.jaxpr, list(map(_converted, values)))
        return interpreter

    def detached(self, values: Sequence[Array]) -> list[tuple[Place, Array]]:
        return [(place, widened(value)) for place, value in self._interpret(values).detached]

    def custom_calls(self, values: Sequence[Array]) -> list[tuple[Rule, Callable[[], Program]]]:
        if self.jaxpr is None:
            return self._untraced_calls(values)
        calls = self._interpret(values).custom_calls
        return [(rule_of(call[0]), functools.partial(self._alone, *call)) for call in calls]

    def _untraced_calls(self, values: Sequence[Array]) -> list[tuple[Rule, Callable[[], Program]]]:
        """Code that branches on values has no jaxpr, but under `vjp` its tracers know their values."""
        found: list[tuple[Rule, Callable[[], Program]]] = []
        entries = [inspect.unwrap(kind.__call__).__code__ for kind in (jax.custom_vjp, jax.custom_jvp)]

        def see_call(frame: FrameType) -> None:
            if frame.f_code not in entries:
                return
            call = Call(*(frame.f_locals[name] for name in ("self", "args", "kwargs")))
            tracers = {key: list(filter(_is_tracer, jax.tree.leaves(x))) for key, x in call.arguments.items()}
            known = [x.to_concrete_value() is not None for group in tracers.values() for x in group]
            if known and all(known):
                args, kwargs = jax.tree.map(_concrete, (call.args, call.kwargs))
                alone = Call(call.function, args, kwargs, [key for key in tracers if not tracers[key]])
                found.append((_rule_of_function(call.function), functools.partial(load, alone)))

        with suppress(Exception), jax.enable_x64(self.is_wide), draws_repeated(), profiled(see_call):
            jax.vjp(self._call, *map(_converted, values))
        return found

    def _alone(self, equation: Any, operands: Sequence[Any], tracked: Sequence[bool]) -> Program:
        constants = equation.params["num_consts"]

        def function(*arguments: Any) -> Any:
            pairs = zip(arguments, operands[constants:], strict=True)
            typed = [x.astype(like.dtype) if is_inexact(x) else x for x, like in pairs]
            return bind(equation, [*operands[:constants], *typed])

        fixed = [i for i, is_tracked in enumerate(tracked[constants:]) if not is_tracked]
        call = Call(function, tuple(operands[constants:]), {}, fixed)
        program = first_that_runs(
            [functools.partial(JaxProgram, call, rule_of(equation), self.is_wide, False, False)]
        )
        names = argument_names(equation)
        if program.rule and len(names) == len(call.args):
            # A jaxpr has the leaves of the arguments, with names such as "params['w']".
            wholes = [re.split(r"[.\[]", name)[0] for name in names]
            leaves = program.rule.positions
            program.rule.positions = [list(dict.fromkeys(wholes)).index(wholes[i]) for i in leaves]
            program.rule.labels = [
                f"argument {position} ({names[i]})"
                for position, i in zip(program.rule.positions, leaves, strict=True)
            ]
        return program


def _is_tracer(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def _concrete(value: Any) -> Any:
    return value.to_concrete_value() if _is_tracer(value) else value


def _converted(value: Any) -> Any:
    """In the widest floats that JAX's x64 flag allows at present."""
    if is_inexact(value):
        return jax.numpy.asarray(widened(value))
    return jax.numpy.asarray(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biu" else value


def _derivative(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    """It takes the function's arguments, and then a seed for each result."""

    def derivative(*arguments: Any) -> list[Any]:
        results, pull_back = jax.vjp(function, *arguments[:count])
        # JAX's complex gradients are the conjugates of the engine's.
        seeds = [g.conj().astype(x.dtype) for g, x in zip(arguments[count:], results, strict=True)]
        return [g.conj() for g in pull_back(seeds)]

    return derivative
