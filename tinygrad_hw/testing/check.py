"""`check_gradients`: backward against finite differences, at one point."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..bridges.gradients.program import Call, input_name
from ..core.autodiff import gradients
from ..core.graph import switched
from ..core.internals import value_of
from ..core.tensor import Tensor
from ..core.wording import counted
from .diagnosis.blame import is_detach, op_name, place
from .diagnosis.judging import blame_inner_layer, judge
from .diagnosis.modes import COMPILED, FORWARD, check_mode
from .diagnosis.rules import check_purity, check_steps
from .findings import GradientError, InconclusiveError, Report
from .numerics.comparison import excused_by_rounding, random_like
from .numerics.differences import EPSILON
from .numerics.subject import Evaluation, Subject, floating_results
from .reporting import public_check
from .subjects.foreign import OtherFramework, evident_bridge, own_subject
from .subjects.forms import parameter_names
from .subjects.frameworks import Detached, custom_rules, foreign_derivative, foreign_op, foreign_subject
from .subjects.handwritten import handwritten_subject
from .subjects.layers import passes_of
from .subjects.variables import subject_of

_MOST_NAMED = 12
_thread_pools = functools.cache(ThreadpoolController)  # Finding the loaded libraries is slow.


@contextmanager
def checking() -> Iterator[None]:
    # The products are many and small. On a busy machine, BLAS's threads would mostly wait for each other.
    with np.errstate(all="ignore"), _thread_pools().limit(limits=1), switched("inspector", None):
        yield


@public_check
def check_gradients(
    fn_or_module: Any,
    *inputs: Any,
    order: int = 1,
    backward: Callable[..., Any] | None = None,
    seed: int = 0,
    forward: bool = False,
    compiled: bool = False,
    pure: bool = False,
    traced: bool = False,
    nondiff: Collection[int | str] | int | str = (),
    kwargs: Mapping[str, Any] | None = None,
    deliberate: bool = False,
    surrogate: Any = (),
    forward_mode: bool = False,
    jit: bool = False,
) -> Report:
    """Check the gradient of every floating input, and of every parameter that the call reads.

    The check runs in float64, and leaves weights, gradients and the random state as they were. It returns a
    report, or raises `GradientError`, which names the faulty op, or `InconclusiveError`. PyTorch and JAX
    code is differentiated by its own framework.

    Args:
        order: Check derivatives up to this order.
        backward: The hand-written gradient of a plain NumPy function or layer. It is `backward(g, *inputs)`,
            `backward(g, out, *inputs)`, `backward(g, cache)` if the function returns `(out, cache)`, or a
            layer's `backward(g)`, whose parameters are then checked too. A layer's own is found.
        seed: Picks the random directions.
        forward: Check `jvp` too. `forward_mode` is another name for it.
        compiled: Check the compiled result and gradient too. `jit` is another name for it.
        pure: Also fail a rule that writes to its inputs or to the incoming gradient.
        traced: Check the engine's own gradient of code that has another, such as a `backward` method. Without
            this, a check that would leave such code unrun raises TypeError.
        nondiff: The floating inputs that have no gradient, such as targets, by position or by name.
        kwargs: Keyword arguments for the function.
        deliberate: In PyTorch or JAX code, take each `detach`, `no_grad` and `stop_gradient` as meant.
        surrogate: An `autograd.Function`, a `custom_vjp` or a `custom_jvp`, or a list of them, whose gradient
            differs from the true one on purpose. The rest is checked.

    Example:
        >>> check_gradients(nn.Linear(4, 2), tg.ones(3, 4)).elements
        22
    """
    with checking():
        subject = subject_for(fn_or_module, inputs, backward, traced, nondiff, kwargs, deliberate, surrogate)
    return check_subject(
        subject,
        order=order,
        seed=seed,
        forward=forward,
        compiled=compiled,
        pure=pure,
        forward_mode=forward_mode,
        jit=jit,
    )


def check_subject(
    subject: Subject,
    order: int = 1,
    seed: int = 0,
    forward: bool = False,
    compiled: bool = False,
    pure: bool = False,
    forward_mode: bool = False,
    jit: bool = False,
) -> Report:
    if not isinstance(order, int | np.integer) or order < 1:
        raise ValueError(f"order must be a whole number of at least 1, not {order!r}")
    shapes = {name: tensor.shape for name, tensor in subject.variables.items()}
    elements = sum(tensor.size for tensor in subject.variables.values())
    rng = np.random.default_rng(seed)
    modes = [FORWARD] * bool(forward or forward_mode) + [COMPILED] * bool(compiled or jit)
    with checking():
        run = Evaluation(subject)
        _require_checkable(run)
        if modes and (foreign := foreign_op(run.trace.ops)):
            raise ValueError(
                f"forward=True and compiled=True test this engine, and the function is "
                f"{foreign[0].program.framework}'s. Leave them out."
            )
        try:
            judged, error = judge(run, rng)
        except GradientError as failure:
            if subject.explained:
                blame_inner_layer(failure, subject, rng)
            raise
        _require_all_found(subject)
        notes, points = [*subject.notes, *_notes(run, judged)], [judged]
        if pure:
            for _, rule in custom_rules(run.trace.ops, samples=True):
                check_steps(Evaluation(rule), check_purity, rng)
            check_steps(run, check_purity, rng)
        for mode in modes:
            check_mode(judged, mode, rng)
        for level in range(2, order + 1):
            subject = _derivative(run, int(rng.integers(2**32)))
            try:
                judged, higher = judge(run := Evaluation(subject), rng)
            except GradientError as failure:
                failure.args = (f"in derivatives of order {level}, {failure}",)
                raise
            notes, error = notes + _notes(run, judged), max(error, higher)
            points.append(judged)
        if coarse := [point for point in points if point.subject.precision > EPSILON]:
            notes.append(_precision_note(coarse, error, rng))
    summary = (
        f"{what_matches(order)} finite differences to {error:.0e}: "
        f"{counted(elements, 'value')} in {counted(len(shapes), 'tensor')}"
    )
    notes += [f"{mode.name} agrees" for mode in modes]
    return Report(summary, shapes, elements, tuple(dict.fromkeys(notes)), order, error)


def _precision_note(runs: Sequence[Evaluation], error: float, rng: np.random.Generator) -> str:
    name = "float32" if max(run.subject.precision for run in runs) < 1e-6 else "16 bits or fewer"
    # Both the rounding and a fault's effect vary severalfold from one random direction to the next.
    share = 10 * max(error, *(excused_by_rounding(run, rng) for run in runs))
    percent = float(f"{max(100 * share, 0.001):.1g}")
    return f"computes in {name}, and was judged so: a fault under about {percent:g}% could go unseen"


def what_matches(order: int) -> str:
    return "gradients match" if order == 1 else f"derivatives up to order {order} match"


def subject_for(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    backward: Callable[..., Any] | None = None,
    traced: bool = False,
    nondiff: Collection[int | str] | int | str = (),
    kwargs: Mapping[str, Any] | None = None,
    deliberate: bool = False,
    surrogate: Any = (),
) -> Subject:
    call = Call(function, tuple(inputs), dict(kwargs or {}), surrogates=_listed(surrogate))
    forward = function if backward is not None or traced else passes_of(function)[0]
    fixed = _positions(nondiff, forward, len(inputs))
    # Only a subject that holds nothing fixed by name can tell which names there are.
    if names := {key for key in fixed if isinstance(key, str) and key not in call.kwargs}:
        whole = _subject(call._replace(nondiff=fixed - names), backward, traced, deliberate)
        _require_known(names, [*parameter_names(forward), *call.kwargs], whole)
    return _subject(call._replace(nondiff=fixed), backward, traced, deliberate)


def _require_known(names: set[str], inputs: list[str], whole: Subject) -> None:
    known = [*inputs, *whole.variables, *whole.unchecked]
    if unknown := sorted(names - set(known)):
        choices = difflib.get_close_matches(unknown[0], known) or known[:_MOST_NAMED]
        raise TypeError(
            f"nondiff lists {unknown[0]!r}, which is no input or parameter. Did you mean one of {choices}?"
        )


def _subject(call: Call, backward: Callable[..., Any] | None, traced: bool, deliberate: bool) -> Subject:
    is_given = backward is not None
    if not (is_given or traced):
        forward, backward = passes_of(call.function)
        call = call._replace(function=forward)
    if backward is not None:
        return handwritten_subject(call, backward, is_layer=not is_given)
    if traced:
        return subject_of(call.function, call.args, call.kwargs, call.nondiff)
    if bridge := evident_bridge(call):
        return foreign_subject(bridge, call, deliberate)
    try:
        return own_subject(call)
    except OtherFramework as found:
        bridge = found.bridge
    return foreign_subject(bridge, call, deliberate)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]


def _positions(nondiff: Collection[int | str] | int | str, function: Any, count: int) -> set[int | str]:
    """A positional input may be named as the function's parameter, or counted from the end."""
    keys = _listed(nondiff)
    if outside := [key for key in keys if isinstance(key, int) and not -count <= key < count]:
        raise ValueError(f"nondiff lists input {outside[0]}, but the call has {counted(count, 'input')}")
    names = parameter_names(function)[:count] if keys else []
    positions: dict[Any, int] = {name: i for i, name in enumerate(names)}
    positions |= {alias: i for i in range(count) for alias in (i - count, input_name(i))}
    return {positions.get(key, key) for key in keys}


def _derivative(run: Evaluation, seed: int) -> Subject:
    """The gradient of a fixed, randomly weighted sum of the subject's results."""
    if foreign := foreign_op(run.trace.ops):
        return foreign_derivative(foreign[0], seed)
    subject = run.subject

    def gradient() -> Any:
        rng, variables = np.random.default_rng(seed), list(subject.variables.values())
        total = sum(
            (result * (random_like(rng, result) * np.isfinite(value_of(result)))).real.sum()
            for result in floating_results(subject.function())
        )
        assert isinstance(total, Tensor)
        return gradients(total, variables, create_graph=True)

    return replace(subject, function=gradient)


def _notes(run: Evaluation, judged: Evaluation) -> list[str]:
    notes = [
        ("a deliberate detach" if is_detach(node) else f"{op_name(node)} has a surrogate rule")
        + f"{place(run, node)}; the rest was checked"
        for node, _ in run.trace.surrogates
        if not isinstance(node.primitive, Detached)
    ]
    if judged is not run:
        notes.append("on or beside a kink or an edge, so judged at a smooth point nearby")
    if skipped := int(np.count_nonzero(~np.isfinite(judged.results))):
        notes.append(f"left out as infinite or NaN: {counted(skipped, 'result')}")
    return notes


def _require_all_found(subject: Subject) -> None:
    if subject.missing:
        name = subject.missing[0]
        raise InconclusiveError(
            f"backward leaves no gradient that the check can find for {', '.join(subject.missing)}, on which "
            f"the result depends. Compute it under a name such as `dW` for `W`. If it is not meant to be "
            f"trained, pass nondiff={name!r}."
        )


def _require_checkable(run: Evaluation) -> None:
    if not run.point:
        _require_all_found(run.subject)
        raise ValueError("there is nothing to check: pass a floating input, such as 1.0 for 1, or a module")
    if not run.outputs:
        raise ValueError("there is nothing to check: the function returns no floating tensor")
    if run.results.size and not np.isfinite(run.results).any():
        raise InconclusiveError("every result is infinite or NaN; pass inputs inside the function's domain")
    require_repeatable(run)


def require_repeatable(run: Evaluation) -> None:
    if not np.array_equal(run.results, Evaluation(run.subject, run.point).results, equal_nan=True):
        raise InconclusiveError(
            "two calls with the same inputs gave different results. Draw random numbers with tg.rand or "
            "tg.randn, whose state the check restores, and keep other state in tensors."
        )
