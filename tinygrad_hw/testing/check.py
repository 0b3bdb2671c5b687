"""`check_gradients`: backward against finite differences, at one point."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..core.autodiff import gradients
from ..core.dtypes import is_inexact
from ..core.graph import switched
from ..core.internals import value_of
from ..core.tensor import Tensor
from ..drawing.labels import counted
from ..ops.elementwise import cast, copy_p
from ..ops.shape import reshape_p
from .blame import cut_graph, is_detach, op_name, place
from .comparison import Verdict, compare, nearby, random_like, unseen
from .differences import EPSILON
from .findings import GradientError, InconclusiveError, Report
from .foreign import own_subject
from .handwritten import handwritten_subject
from .insides import precision
from .modes import COMPILED, FORWARD, check_mode
from .reporting import public_check
from .rules import check_purity, check_rule, check_runs, check_steps, opened
from .subject import Evaluation, Subject, floating_results
from .variables import subject_of

_thread_pools = functools.cache(ThreadpoolController)  # Finding the loaded libraries is slow.


@contextmanager
def checking() -> Iterator[None]:
    # The products are many and small. On a busy machine, BLAS's threads would mostly wait for each other.
    with np.errstate(all="ignore"), _thread_pools().limit(limits=1), switched("inspector", None):
        yield


@public_check
def check_gradients(
    fn_or_module: Callable[..., Any],
    *inputs: Any,
    order: int = 1,
    backward: Callable[..., Any] | None = None,
    seed: int = 0,
    forward: bool = False,
    compiled: bool = False,
    pure: bool = False,
    traced: bool = False,
    forward_mode: bool = False,
    jit: bool = False,
) -> Report:
    """Check the gradient of every floating input, and of every parameter that the call reads.

    The check runs in float64, and leaves weights, gradients and the random state as they were. It returns a
    report, or raises `GradientError`, which names the faulty op, or `InconclusiveError`.

    Args:
        order: Check derivatives up to this order.
        backward: The hand-written gradient of a plain NumPy function or layer. It is `backward(g, *inputs)`,
            `backward(g, out, *inputs)`, `backward(g, cache)` if the function returns `(out, cache)`, or a
            layer's `backward(g)`, whose parameters are then checked too.
        seed: Picks the random directions.
        forward: Check `jvp` too. `forward_mode` is another name for it.
        compiled: Check the compiled result and gradient too. `jit` is another name for it.
        pure: Also fail a rule that writes to its inputs or to the incoming gradient.
        traced: Check the engine's own gradient of code that has another, such as a `backward` method. Without
            this, a check that would leave such code unrun raises TypeError.

    Example:
        >>> check_gradients(nn.Linear(4, 2), tg.ones(3, 4)).elements
        22
    """
    with checking():
        subject = subject_for(fn_or_module, inputs, backward, traced)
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
    rng = np.random.default_rng(seed)
    modes = [FORWARD] * bool(forward or forward_mode) + [COMPILED] * bool(compiled or jit)
    with checking():
        run = Evaluation(subject)
        _require_checkable(run)
        judged, error = _judge_at_its_precision(run, rng)
        notes = [*subject.notes, *_notes(run, judged)]
        if pure:
            check_steps(run, check_purity, rng)
        for mode in modes:
            check_mode(judged, mode, rng)
        for level in range(2, order + 1):
            subject = _derivative(subject, int(rng.integers(2**32)))
            try:
                judged, higher = _judge_at_its_precision(run := Evaluation(subject), rng)
            except GradientError as failure:
                failure.args = (f"in derivatives of order {level}, {failure}",)
                raise
            notes, error = notes + _notes(run, judged), max(error, higher)
    shapes = {name: tensor.shape for name, tensor in subject.variables.items()}
    elements = sum(tensor.size for tensor in subject.variables.values())
    summary = (
        f"{what_matches(order)} finite differences to {error:.0e}: "
        f"{counted(elements, 'value')} in {counted(len(shapes), 'tensor')}"
    )
    notes += [f"{mode.name} agrees" for mode in modes]
    return Report(summary, shapes, elements, tuple(dict.fromkeys(notes)), order, error)


def what_matches(order: int) -> str:
    return "gradients match" if order == 1 else f"derivatives up to order {order} match"


def subject_for(
    function: Callable[..., Any], inputs: Sequence[Any], backward: Callable[..., Any] | None, traced: bool
) -> Subject:
    if backward is not None:
        return handwritten_subject(function, backward, inputs)
    return subject_of(function, inputs) if traced else own_subject(function, inputs)


def _derivative(subject: Subject, seed: int) -> Subject:
    """The gradient of a fixed, randomly weighted sum of the subject's results."""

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
    ]
    if judged is not run:
        notes.append("on or beside a kink or an edge, so judged at a smooth point nearby")
    if skipped := int(np.count_nonzero(~np.isfinite(judged.results))):
        notes.append(f"left out as infinite or NaN: {counted(skipped, 'result')}")
    return notes


def _compare(run: Evaluation, variables: Sequence[int], rng: np.random.Generator) -> Verdict:
    try:
        return compare(run, variables, rng)
    except NotImplementedError:
        raise
    except Exception:
        check_steps(run, check_runs, rng)
        raise


def _judge_at_its_precision(centre: Evaluation, rng: np.random.Generator) -> tuple[Evaluation, float]:
    """Where a user's op computes in low precision, a fault counts only if rounding cannot explain it."""
    ops = [op for op in opened(centre).trace.ops if op.is_users and op.node.requires_grad]
    subject = centre.subject
    subject.precision, subject.lenient = max(map(precision, ops), default=EPSILON), False
    if subject.precision == EPSILON:
        return _judge(centre, rng)
    with suppress(GradientError, InconclusiveError):
        return _judge(centre, rng)
    subject.lenient = True
    try:
        return _judge(centre, rng)
    except InconclusiveError:
        raise InconclusiveError(
            "finite differences cannot decide: a custom op or its rule computes in low precision, whose "
            f"rounding of {subject.precision:.0e} hides the slope here. Compute in the inputs' dtype."
        ) from None


def _judge(centre: Evaluation, rng: np.random.Generator) -> tuple[Evaluation, float]:
    """Check first derivatives. Returns the run at which they were confirmed, and the comparison's error."""
    # Users' rules are always checked alone too: in the whole, a fault could hide behind larger terms.
    check_steps(centre, check_rule, rng, users_only=True)
    pending, error = list(range(len(centre.point))), 0.0
    for run in itertools.chain([centre], nearby(centre, rng)):
        verdict = _compare(run, pending, rng)
        if verdict.wrong or (verdict.undecided and run is centre and _is_one_op(run)):
            check_steps(run, check_rule, rng)
        if not verdict.wrong:
            pending, error = verdict.undecided or _cut_off_unseen(run, rng), max(error, verdict.error)
            if not pending:
                return run, max(error, EPSILON)
        elif run is not centre:  # On a kink, right rules can add up to a wrong slope; off it they cannot.
            raise _unexplained(verdict, centre, rng)
    raise InconclusiveError(
        f"finite differences cannot decide the gradient of {', '.join(map(centre.name, pending))}, here or "
        "nearby: rounding or noise hides the slope. Remove any large constant from the result, keep custom "
        "ops in the dtype that they are given, or try other inputs."
    )


def _cut_off_unseen(run: Evaluation, rng: np.random.Generator) -> list[int]:
    """The variables whose gradient a cut in the graph may have lost, without the results showing it."""
    is_cut = any(
        op.tracked and is_inexact(op.node.dtype) and not op.node.requires_grad for op in run.trace.ops
    )
    return unseen(run, rng) if is_cut or run.trace.reads else []


def _is_one_op(run: Evaluation) -> bool:
    ops = [op.primitive for op in run.trace.ops if op.node.requires_grad]
    return sum(op not in (copy_p, cast, reshape_p) for op in ops) == 1


def _unexplained(verdict: Verdict, centre: Evaluation, rng: np.random.Generator) -> GradientError:
    """No op is wrong by itself, so the graph was cut, or else a scan or checkpoint is at fault."""
    assert verdict.wrong is not None
    run, variable = verdict.wrong.run, verdict.wrong.variable
    for candidate in (centre, run):  # The user's own point makes the better example.
        if (probe := compare(opened(candidate), [variable], rng).wrong) is not None:
            return cut_graph(probe, rng)
    for op in run.trace.ops:
        if op.node.requires_grad and op.primitive.subgraphs:
            check_rule(run, op, rng)
    return cut_graph(verdict.wrong, rng)


def _require_checkable(run: Evaluation) -> None:
    if not run.point:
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
