"""Checking each call of a run by itself, to find the one whose rule is wrong."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import tree
from ...core.graph import Array
from ...core.rules import contributions
from ...transforms.composite import Composite
from ..findings import GradientError, InconclusiveError
from ..numerics.comparison import (
    Probe,
    compare,
    drowned,
    faint_fault,
    nearby,
    random_like,
    random_signed,
    result_weights,
    unseen,
)
from ..numerics.differences import norm
from ..numerics.float64_trace import RecordedOp
from ..numerics.kinks import outside_slopes, slopes_around_span, smooth_results
from ..numerics.subject import Evaluation, alone, operand_name
from ..subjects.frameworks import ForeignOp, foreign_rule
from .blame import failure, mismatch, place, result_name
from .insides import kinks_meet

Check = Callable[[Evaluation, RecordedOp, np.random.Generator], None]

_STRAIGHT_THROUGH = (
    "the result is flat here, so the rule looks like a straight-through estimator or another surrogate, "
    "which finite differences cannot confirm. To check the rest, "
)
_HOW_HERE = "declare it with surrogate=True"
_HOW_ELSEWHERE = "pass it as `surrogate=`"


def opened(run: Evaluation) -> Evaluation:
    """The same run, with the ops inside scans and checkpoints recorded one by one."""
    if any(op.primitive.subgraphs for op in run.trace.ops):
        return Evaluation(replace(run.subject, opened=True), run.point)
    return run


def check_steps(run: Evaluation, check: Check, rng: np.random.Generator, users_only: bool = False) -> None:
    """Raise for the first call that fails, also inside scans and checkpoints."""
    for op in (inner := opened(run)).trace.ops:
        if op.node.requires_grad and (op.is_users or not users_only):
            check(inner, op, rng)


def wrong_rule(
    run: Evaluation, op: RecordedOp, argument: int | None, fault: str, *lines: str, **found: Any
) -> GradientError:
    which = "" if argument is None else f" for {operand_name(op, argument)}"
    heading = f"the gradient rule of {op.primitive.name} {fault}{which}{place(run, op.node)}"
    if argument is not None and (rule := foreign_rule(op.node)):
        argument = dict(enumerate(rule.positions)).get(argument)
    return failure(run, op.node, [heading, *lines], argument=argument, **found)


def _result_and_gradient(op: RecordedOp, rng: np.random.Generator) -> tuple[Any, Any]:
    result = op.primitive.evaluate(op.operands, op.node.settings)
    return result, tree.map_leaves(lambda part: random_like(rng, part), result)


def check_runs(run: Evaluation, op: RecordedOp, rng: np.random.Generator) -> None:
    """The rule must give each operand a gradient of its shape."""
    g = _result_and_gradient(op, rng)[1]
    for argument in op.tracked:
        needed = [i == argument for i in range(len(op.operands))]
        try:
            contributions(op.node, dict(enumerate(g)) if type(g) is tuple else g, needed, on_tensors=False)
        except NotImplementedError:  # A derivative that does not exist is not a wrong one.
            raise
        except Exception as error:
            text, advice, _ = f"{type(error).__name__}: {error}".partition(" If the op broadcasts")
            hint = (
                "a gradient has its input's shape: sum it over any axes that were broadcast"
                if advice
                else None
            )
            if isinstance(op.primitive, ForeignOp):  # It gives all gradients at once.
                raise wrong_rule(run, op, None, "fails", text) from error
            raise wrong_rule(run, op, argument, "fails", text, hint=hint) from error


def check_rule(run: Evaluation, op: RecordedOp, rng: np.random.Generator) -> None:
    """On the values that the call had. On a kink, against the one-sided slopes, and on each side."""
    check_runs(run, op, rng)
    if (rule := foreign_rule(op.node)) and rule.changes_result:
        advice = "the rule's forward half must give the same result as the function"
        raise wrong_rule(run, op, None, "changes its result", hint=advice)
    centre, everything = Evaluation(alone(op, run.subject)), range(len(op.tracked))
    verdict = compare(centre, everything, rng)
    is_flat = len(verdict.negligible) == len(everything)
    if (
        op.is_users
        and not verdict.wrong
        and (unseen(centre, rng) or drowned(centre, rng) or (is_flat and _is_drowned(centre, rng)))
    ):
        raise InconclusiveError(
            f"finite differences cannot decide the rule of {op.primitive.name}{place(run, op.node)}: "
            "rounding could hide all that its result changes by. Remove any large constant from it, or "
            "try inputs at which it is less flat."
        )
    probe = verdict.wrong or (faint_fault(centre, rng) if op.is_users else None)
    if not (probe or verdict.undecided):
        return
    is_composition = op.is_users and _is_on_several_kinks(op, centre, rng)
    if probe is None and (smooth := smooth_results(centre, rng)).any():  # A kink hides no other result.
        probe = compare(centre, everything, rng, smooth).wrong
    if probe is None or is_composition or _is_on_a_jump(probe) or _is_on_a_tie(probe, rng):
        probe = next(filter(None, (_fault(near, op, rng) for near in nearby(centre, rng))), None)
    if probe is not None:
        lines, found = mismatch(probe, rng)
        if lines and op.is_users and _is_piecewise_constant(probe):
            found["hint"] = _STRAIGHT_THROUGH + (_HOW_ELSEWHERE if foreign_rule(op.node) else _HOW_HERE)
        raise wrong_rule(run, op, op.tracked[probe.variable], "is wrong", *lines, **found)
    if not is_composition:
        _check_on_kink(run, op, centre, rng)


def _is_piecewise_constant(probe: Probe) -> bool:
    """Whether no result moves with the variable, here or at any of several points further off."""
    distances = np.array([0.0, -3.1, -1.3, -0.4, 0.4, 1.3, 3.1])
    direction = {probe.variable: probe.run.point[probe.variable] * 0 + 1}
    levels = [probe.run.moved(direction, t + 0.0123) for t in distances]
    beside = [probe.run.moved(direction, t + 0.0123 + 1e-6) for t in distances]
    return np.array_equal(levels, beside) and not np.array_equal(levels[1:], levels[:-1])


def _fault(run: Evaluation, op: RecordedOp, rng: np.random.Generator) -> Probe | None:
    wrong = compare(run, range(len(run.point)), rng).wrong
    return wrong or (faint_fault(run, rng) if op.is_users else None)


def _is_on_several_kinks(op: RecordedOp, centre: Evaluation, rng: np.random.Generator) -> bool:
    """No slopes at the kinks add up to an infinite or NaN gradient, so that is judged where it is."""
    gradients = centre.backward(result_weights(centre, rng)).gradients
    near = next(nearby(centre, rng), None)
    return (
        near is not None
        and all(np.isfinite(g).all() for g in gradients)
        and kinks_meet(op, centre, near, rng)
    )


def _is_drowned(run: Evaluation, rng: np.random.Generator) -> bool:
    """Whether the rule gives a slope where the result hardly moves, as that of `1 + 1e-20 * x` does."""
    claim = run.backward(weights := result_weights(run, rng))
    direction = {i: random_signed(rng, x.shape) for i, x in enumerate(run.point)}
    slope, change = claim.slope(direction), norm(weights * (run.moved(direction, 1 / 64) - run.results))
    # What is left of terms that cancel is rounding too, and so does not grow in step with the weights.
    is_real = slope != 0 and math.isclose(run.backward(1.37 * weights).slope(direction), 1.37 * slope)
    return is_real and change < 1e5 * claim.rounding


def _is_on_a_jump(probe: Probe) -> bool:
    """On the edge of a tooth, no step is short enough to see a sawtooth's slope, and long ones average it."""
    step = probe.measured.step
    across, beyond = (norm(probe.line.results(t) - probe.line.results(-t)) for t in (1e-12, step))
    share = min(1e-3, 1000 * 1e-12 / step)  # A smooth function moves in proportion to the step.
    return not probe.measured.smooth and step > 1e-8 and across > share * beyond


def _is_on_a_tie(probe: Probe, rng: np.random.Generator) -> bool:
    """Along any one line, the median of three equal values looks smooth, though it has no gradient."""
    slopes, margin = [probe.claimed, probe.measured.slope], abs(probe.claimed - probe.measured.slope) / 100
    values = np.concatenate([x.ravel() for x in probe.run.point])
    return len(np.unique(values)) < len(values) and slopes_around_span(
        probe.run, probe.claim.weights, probe.direction, slopes, margin, rng
    )


def _check_on_kink(run: Evaluation, op: RecordedOp, centre: Evaluation, rng: np.random.Generator) -> None:
    if (outside := outside_slopes(centre, rng)) is None:
        return
    gradients = centre.backward(np.eye(1, centre.results.size, outside.result)[0]).gradients
    variable = max(outside.direction, key=lambda i: np.count_nonzero(gradients[i]))
    element, unit, along = None, 1.0, "along a direction that moves several elements"
    if len(outside.direction) == 1 == len(elements := np.argwhere(gradients[variable])):
        element = tuple(elements[0].tolist())
        unit = float(outside.direction[variable][element])
        along = f"in {centre.element_name(variable, element)} = {centre.point[variable][element]:.6g}"
    claimed, left, right = (float(x / unit + 0.0) for x in (outside.claimed, outside.left, outside.right))
    raise wrong_rule(
        run, op, op.tracked[variable], "is wrong",
        f"on a kink, the slope of {result_name(centre, outside.result)} {along}:",
        f"  backward gives {claimed:.6g}",
        f"  it must lie between the one-sided slopes, {left:.6g} and {right:.6g}",
        element=element, analytic=claimed, numeric=min(left, right, key=lambda x: abs(x - claimed)),
        hint="on a kink, take the slope of either side; tied values share one gradient between them",
    )  # fmt: skip


def check_purity(run: Evaluation, op: RecordedOp, rng: np.random.Generator) -> None:
    """Neither the forward function nor the rule may write to the arrays that it is given."""
    primitive, settings = op.primitive, op.node.settings
    if isinstance(primitive, Composite):  # Its rule works on tensors, whose values cannot be overwritten.
        return
    result, g = _result_and_gradient(op, rng)
    operands = {f"its input {i}": operand for i, operand in enumerate(op.operands)}
    advice = (
        "make a new array, as with `a = a * b` for `a *= b`, or write to a copy. To allow it, pass pure=False"
    )
    if changed := _changed_by(primitive.forward, operands, settings):
        heading = f"the forward function of {primitive.name} changes {changed}{place(run, op.node)}"
        raise failure(run, op.node, [heading], argument=list(operands).index(changed), hint=advice)
    given = {"the incoming gradient": g, "its result": result} | operands
    rules = {None: primitive.vjp} if callable(primitive.vjp) else dict(enumerate(primitive.vjp or ()))
    for argument, rule in rules.items():
        if rule and argument in (None, *op.tracked) and (changed := _changed_by(rule, given, settings)):
            raise wrong_rule(run, op, argument, f"changes {changed}", hint=advice)


def _changed_by(
    function: Callable[..., Any], given: dict[str, Array], settings: dict[str, Any]
) -> str | None:
    lent = tree.map_leaves(copy.copy, given)
    function(*lent.values(), **settings)
    for name, value in given.items():
        if not all(np.array_equal(a, b, equal_nan=True) for a, b in tree.pairs(value, lent[name])):
            return name
    return None
