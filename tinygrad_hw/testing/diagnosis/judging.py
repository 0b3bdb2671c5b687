"""Deciding whether the first derivatives of a run are right, and whom to blame if they are not."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...core.dtypes import is_inexact
from ...ops.movement.shape import reshape_p
from ...ops.pointwise.elementwise import cast, copy_p
from ..findings import GradientError, InconclusiveError
from ..numerics.comparison import Probe, Verdict, compare, nearby, result_weights, unseen
from ..numerics.differences import EPSILON
from ..numerics.subject import Evaluation, Subject
from ..subjects.frameworks import custom_rules, direction_of_use, foreign_op, foreign_rule
from .blame import cut_graph, foreign_fault
from .insides import coarsest_precision
from .rules import check_rule, check_runs, check_steps, opened


def judge(centre: Evaluation, rng: np.random.Generator) -> tuple[Evaluation, float]:
    """Where a user's op computes in low precision, a fault counts only if rounding cannot explain it."""
    subject = centre.subject
    subject.precision, subject.lenient = coarsest_precision(opened(centre)), False
    if subject.precision == EPSILON:
        return _judge(centre, rng)
    subject.lenient = True
    with suppress(InconclusiveError):
        return _judge(centre, rng)
    subject.lenient = False  # The coarse floats may hardly touch the results.
    try:
        return _judge(centre, rng)
    except (GradientError, InconclusiveError):
        raise InconclusiveError(
            "finite differences cannot decide: a custom op or its rule computes in low precision, whose "
            f"rounding of {subject.precision:.0e} hides the slope here. Compute in the inputs' dtype."
        ) from None


def blame_inner_layer(failure: GradientError, network: Subject, rng: np.random.Generator) -> None:
    """Add to the failure of a hand-written network the first of its layers that is wrong by itself."""
    for path, layer in network.inner_layers():
        try:
            judge(Evaluation(layer), rng)
        except GradientError as own:
            if own.numeric is not None:  # One that merely cannot run alone is no suspect.
                failure.args = (f"{failure}\nIn {path}, checked by itself, {own}",)
                vars(failure).update(vars(own), module=path)
                return
        except Exception:
            continue


def _judge(centre: Evaluation, rng: np.random.Generator) -> tuple[Evaluation, float]:
    """Check first derivatives. Returns the run at which they were confirmed, and the comparison's error."""
    # Users' rules are always checked alone too: in the whole, a fault could hide behind larger terms.
    check_steps(centre, check_rule, rng, users_only=True)
    pending, error = list(range(len(centre.point))), 0.0
    is_program = (foreign := foreign_op(centre.trace.ops)) is not None and foreign[0].program.rule is None
    for run in itertools.chain([centre], nearby(centre, rng)):
        verdict = _compare(run, pending, rng)
        if is_program:
            if run is centre or verdict.wrong:
                _judge_custom_rules(run, verdict, rng)
        elif verdict.wrong or (verdict.undecided and run is centre and _is_one_op(run)):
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


def _compare(run: Evaluation, variables: Sequence[int], rng: np.random.Generator) -> Verdict:
    try:
        return compare(run, variables, rng)
    except NotImplementedError:
        raise
    except Exception:
        for _, rule in custom_rules(run.trace.ops):
            check_steps(Evaluation(rule), check_runs, rng)
        check_steps(run, check_runs, rng)
        raise


def _judge_custom_rules(run: Evaluation, verdict: Verdict, rng: np.random.Generator) -> None:
    """Each custom rule in another framework's program, by itself.

    Many are right only as they are used: on symmetric matrices, or with no gradient for a second result. So
    if the whole is not wrong, a rule must have one result, and be wrong in a way that its arguments can move.
    """
    rules = [(i, Evaluation(rule)) for i, rule in custom_rules(run.trace.ops, samples=not verdict.wrong)]
    for call, rule in sorted(rules, key=lambda item: _innocence(item[1])):
        if not rule.outputs or (len(rule.outputs) > 1 and not verdict.wrong):
            continue
        rule.subject.explained = run.subject.explained
        try:
            judge(rule, rng)
        except InconclusiveError:
            continue
        except GradientError:
            if verdict.wrong or _is_wrong_as_used(run, call, rule, rng):
                raise


def _innocence(rule: Evaluation) -> tuple[bool, bool]:
    """The framework's own rules come last, since one such as a checkpoint is as wrong as what it runs."""
    known = (foreign_rule(op.node) for op in rule.trace.ops)
    return any(x.is_builtin for x in known if x), len(rule.outputs) > 1


def _is_wrong_as_used(run: Evaluation, call: int, rule: Evaluation, rng: np.random.Generator) -> bool:
    direction = direction_of_use(run.trace.ops, call, rng)
    if not direction or not any(map(np.any, direction.values())):
        return False
    return Probe(rule, rule.backward(result_weights(rule, rng)), direction).wrong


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
    if foreign_op(centre.trace.ops):
        return foreign_fault(compare(centre, [verdict.wrong.variable], rng).wrong or verdict.wrong, rng)
    run, variable = verdict.wrong.run, verdict.wrong.variable
    for candidate in (centre, run):  # The user's own point makes the better example.
        if (probe := compare(opened(candidate), [variable], rng).wrong) is not None:
            return cut_graph(probe, rng)
    for op in run.trace.ops:
        if op.node.requires_grad and op.primitive.subgraphs:
            check_rule(run, op, rng)
    return cut_graph(verdict.wrong, rng)
