"""`check_gradients`: backward against finite differences, at one point."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from .. import tree
from ..autodiff import gradients
from ..nn import Module
from ..primitive import NUMBERS
from ..tensor import Tensor
from .blame import ModulePaths, check_rules, unexplained
from .comparison import compare, nearby, random_signed
from .differences import EPSILON
from .findings import InconclusiveError, Report
from .subject import Run, Subject, floating_results

_thread_pools = functools.cache(ThreadpoolController)  # Finding the loaded libraries is slow.


def check_gradients(fn_or_module: Callable[..., Any], *inputs: Any, order: int = 1, seed: int = 0) -> Report:
    """Check the gradient of every floating input, and of every parameter that the call reads.

    The check runs in float64, and leaves weights, gradients and the random state as they were. With
    `order=2` it checks second derivatives too. `seed` picks the random directions.

    Returns a report. Raises `GradientError`, which names the faulty op, or `InconclusiveError`.
    """
    if order < 1:
        raise ValueError(f"order must be at least 1, not {order}")
    rng = np.random.default_rng(seed)
    subject = _subject(fn_or_module, inputs)
    modules = fn_or_module.named_modules() if isinstance(fn_or_module, Module) else ()
    paths = {id(module): path for path, module in modules}
    errors, notes = [EPSILON], []
    # The products are many and small. On a busy machine, BLAS's threads would mostly wait for each other.
    with np.errstate(all="ignore"), _thread_pools().limit(limits=1):
        for _ in range(order):
            error, remarks = _check(subject, paths, rng)
            errors.append(error)
            notes += remarks
            subject = _derivative(subject, seed)
    shapes = {name: tensor.shape for name, tensor in subject.variables.items()}
    elements = sum(tensor.size for tensor in subject.variables.values())
    return Report(shapes, elements, order, max(errors), tuple(dict.fromkeys(notes)))


def _holds_floats(value: Any) -> bool:
    """Whether an input is a float, an array of floats, or a list that spells out such an array."""
    if type(value) is list:
        kinds = set(map(type, tree.leaves(value)))
        return float in kinds and kinds <= set(NUMBERS)
    return isinstance(value, float | np.ndarray | np.floating) and np.result_type(value).kind == "f"


def _subject(function: Callable[..., Any], inputs: tuple[Any, ...]) -> Subject:
    names: dict[Tensor, str] = {}

    def prepare(value: Any, name: str) -> Any:
        if _holds_floats(value):
            value = Tensor(value)
        elif (items := tree.children(value)) is not None:
            return tree.rebuild(value, [prepare(item, f"{name}[{key!r}]") for key, item in items])
        if isinstance(value, Tensor) and value.dtype.kind == "f":
            names.setdefault(value, value.name or name)
        return value

    def call() -> Any:  # On copies, so that the function may write to its arguments.
        return function(*tree.map_leaves(lambda x: x.copy() if isinstance(x, Tensor) else x, arguments))

    def named() -> Subject:
        distinct = len(set(names.values())) == len(names)
        return Subject(call, {n if distinct else f"{n} ({i})": t for i, (t, n) in enumerate(names.items())})

    arguments = [prepare(value, f"input {i}") for i, value in enumerate(inputs)]
    parameters = function.named_parameters() if isinstance(function, Module) else ()
    names.update((parameter, name) for name, parameter in parameters if parameter.requires_grad)
    for tensor in Run(named(), named().point).recording.captures:  # Such as those of a model in a closure.
        if tensor.requires_grad:
            names.setdefault(tensor, tensor.name or f"parameter {len(names)} of shape {tensor.shape}")
    if not names:
        raise ValueError("there is nothing to check: pass a floating input, such as 1.0 for 1, or a module")
    return named()


def _derivative(subject: Subject, seed: int) -> Subject:
    """The gradient of a fixed, randomly weighted sum of the subject's results."""

    def gradient() -> Any:
        rng, variables = np.random.default_rng(seed), list(subject.variables.values())
        total = sum(
            (result * (random_signed(rng, result.shape) * np.isfinite(result._data))).sum()
            for result in floating_results(subject.function())
        )
        assert isinstance(total, Tensor)
        return gradients(total, variables, create_graph=True)

    return Subject(gradient, subject.variables)


def _check(subject: Subject, paths: ModulePaths, rng: np.random.Generator) -> tuple[float, list[str]]:
    """Check first derivatives. Returns the error of the comparison, and notes for the report."""
    run, names = Run(subject, subject.point), list(subject.variables)
    _require_checkable(run)
    notes = [f"{name} has a surrogate rule, which was not checked" for name, _ in run.recording.surrogates]
    # Users' rules are always checked alone too: in the whole, a fault could hide behind larger terms.
    check_rules((step for step in run.recording.steps if not step.primitive.builtin), paths, rng)
    pending, error = list(range(len(names))), 0.0
    for attempt, point in enumerate([subject.point, *nearby(subject.point, rng)]):
        run = Run(subject, point) if attempt else run
        if attempt and np.isnan(run.results).any():
            continue
        verdict = compare(run, pending, rng)
        if verdict.wrong:
            check_rules(run.recording.steps, paths, rng)
            if attempt:  # On a kink, right rules can add up to a wrong slope; off it they cannot.
                raise unexplained(verdict.wrong, paths)
            continue
        pending, error = verdict.undecided, max(error, verdict.error)
        if not pending:
            return error, notes + ["on or beside a kink or an edge, so judged at a point nearby"] * bool(
                attempt
            )
    raise InconclusiveError(
        f"finite differences cannot decide the gradient of {', '.join(names[i] for i in pending)}, here or "
        "nearby: rounding or noise hides the slope. Remove any large constant from the result, keep custom "
        "ops in the dtype that they are given, or try other inputs."
    )


def _require_checkable(run: Run) -> None:
    if not run.outputs:
        raise ValueError("there is nothing to check: the function returns no floating tensor")
    if run.results.size and not np.isfinite(run.results).any():
        raise InconclusiveError("every result is infinite or NaN; pass inputs inside the function's domain")
    if not np.array_equal(run.results, Run(run.subject, run.point).results, equal_nan=True):
        raise InconclusiveError(
            "two calls with the same inputs gave different results. Draw random numbers with tg.rand or "
            "tg.randn, whose state the check restores, and keep other state in tensors."
        )
