"""Saying what is wrong, and where in the user's program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...core.dtypes import is_inexact
from ...core.graph import Node, topological_order
from ...core.writes import deliberate_detach, stop_gradient
from ...drawing import Picture, draw
from ...ops.pointwise.elementwise import copy_p
from ..findings import GradientError
from ..numerics.comparison import Probe, scales
from ..numerics.narrowing import hint, narrowed
from ..numerics.pairs import subscript
from ..numerics.subject import REFUSALS, Evaluation
from ..subjects.frameworks import foreign_op, foreign_rule, lossy_detaches, spelled
from ..subjects.variables import modules_around

_MOST_CAUSES = 5


def module_path(run: Evaluation, node: Node) -> str | None:
    if rule := foreign_rule(node):
        return rule.module
    paths = {id(vars(module)): path for model in run.subject.models for path, module in model.named_modules()}
    return next((paths.get(id(vars(m))) or type(m).__name__ for m in modules_around(node)), None)


def _line(source: tuple[str, int] | None) -> str:
    return f" at {source[0]}:{source[1]}" if source else ""


def place(run: Evaluation, node: Node) -> str:
    module = module_path(run, node)
    return (f" in module {module}" if module else "") + _line(node.source)


def is_detach(node: Node) -> bool:
    return node.primitive in (stop_gradient, deliberate_detach)


def op_name(node: Node) -> str:
    assert node.primitive is not None
    return "detach" if is_detach(node) else node.primitive.name


def failure(
    run: Evaluation,
    node: Node | None,
    lines: Sequence[str],
    kind: type[GradientError] = GradientError,
    **found: Any,
) -> GradientError:
    """An error that blames a node of this run, with these findings."""
    error = kind("\n  ".join([*lines, *([f"hint: {found['hint']}"] if found.get("hint") else [])]))
    vars(error).update(found)
    marked = {}
    if node is not None:
        error.primitive, error.module, error.source = op_name(node), module_path(run, node), node.source
        marked[node] = lines[0].removesuffix(place(run, node))
    error._picture = lambda: _picture(run, marked)
    return error


def _picture(run: Evaluation, marked: dict[Node, str]) -> Picture:
    """Without the copies of its arguments that the function was given, which the user never wrote."""
    originals = {x: x.inputs[0] for x in run.trace.nodes if x.primitive is copy_p}
    hidden = {x: leaf for x, leaf in originals.items() if leaf.primitive is None and x not in marked}
    for node in run.trace.nodes:
        node.inputs = tuple(hidden.get(source, source) for source in node.inputs)
    return draw(run.outputs if len(run.outputs) > 1 else run.outputs[0], marked=marked)


def mismatch(probe: Probe, rng: np.random.Generator) -> tuple[list[str], dict[str, Any]]:
    """The worst element of a wrong probe, with both values: as lines of text, and as findings."""
    if not probe.run.subject.explained:
        return [], {}
    whole, guess, probe = probe, hint(probe, rng), narrowed(probe)
    run, shift, weights = probe.run, probe.direction[probe.variable], probe.claim.weights
    element, unit, of, by = None, 1.0, "a random sum of the results", "along a random direction"
    if len(elements := np.argwhere(shift)) == 1:
        element, unit = tuple(elements[0].tolist()), float(shift.sum())
        value = run.point[probe.variable][element]
        by = f"in {run.element_name(probe.variable, element)} = {value:.6g}"
    if len(results := np.flatnonzero(weights)) == 1:
        of, unit = result_name(run, results[0]), unit * float(weights.sum())
    analytic, numeric = probe.claimed / unit + 0.0, probe.measured.slope / unit + 0.0
    is_flipped = math.isclose(analytic, -numeric, rel_tol=1e-5) and _is_flipped(whole, probe)
    if guess is None and numeric and (not analytic or is_flipped):
        guess = f"{'the sign is wrong' if analytic else 'no gradient arrives'} here, though not everywhere"
    lines = [
        f"slope of {of} {by}:",
        f"  backward gives          {analytic:.9g}",
        f"  finite differences give {numeric:.9g} +- {abs(probe.measured.doubt / unit):.0e}",
    ]
    return lines, {"element": element, "analytic": analytic, "numeric": numeric, "hint": guess}


def _is_flipped(whole: Probe, part: Probe) -> bool:
    """Whether a part's wrong sign is no coincidence: it is wrong nearby too, or the rest is right."""
    run, shift = part.run, part.direction[part.variable]
    rest = whole.direction[whole.variable] * (shift == 0)
    with suppress(*REFUSALS):
        there = Evaluation(
            run.subject, run.shifted({part.variable: (shift != 0) * scales(run.point[part.variable])}, 0.03)
        )
        other = Probe(there, there.backward(part.claim.weights), part.direction)
        if math.isclose(other.claimed, -other.measured.slope, rel_tol=1e-5):
            return True
    return bool(rest.any()) and Probe(run, whole.claim, {whole.variable: rest}).confirms()


def result_name(run: Evaluation, position: int) -> str:
    parts = run.split(np.arange(run.results.size) == position)
    which, part = next((i, part) for i, part in enumerate(parts) if part.any())
    name = f"result {which}" if len(parts) > 1 else "result"
    return name + subscript(np.argwhere(part)[0].tolist(), run.outputs[which])


def cuts(run: Evaluation, leaves: Sequence[Node]) -> list[Node]:
    """The ops that pass these leaves' values on to the results, but pass no gradient back."""
    reached, found = set(leaves), []
    for node in topological_order(output.node for output in run.outputs):
        if not reached.isdisjoint(node.inputs) and is_inexact(node.dtype):
            if node.requires_grad:
                reached.add(node)
            else:
                found.append(node)
    return found


def causes(run: Evaluation, nodes: Sequence[Node]) -> list[str]:
    """Where a graph was cut."""
    lines = [f"the graph is cut by {_cutter(node)}{place(run, node)}" for node in nodes]
    lines += [f"a value leaves the graph through {what}{_line(line)}" for what, line in run.trace.reads]
    return list(dict.fromkeys(lines))[:_MOST_CAUSES]


def _cutter(node: Node) -> str:
    assert node.primitive is not None
    if node.primitive.differentiable:
        return f"{op_name(node)} under no_grad"
    return op_name(node) if is_detach(node) else f"{op_name(node)}, which has no gradient rule,"


def foreign_fault(probe: Probe, rng: np.random.Generator) -> GradientError:
    """The error for a wrong gradient in another framework, whose custom rules are all right."""
    run = probe.run
    found = foreign_op(run.trace.ops)
    assert found is not None
    op, operands = found
    detaches = lossy_detaches(op.program, op.variables(operands), lambda i: i not in op.held, op.held)
    leaks, hooks = (list(dict.fromkeys(x))[:_MOST_CAUSES] for x in (op.program.leaks, op.program.hooks))
    lines, findings = mismatch(probe, rng)
    if detaches:
        findings["hint"] = (
            "if no gradient is meant to flow there, as in a straight-through estimator, pass deliberate=True"
        )
    if suspects := [*detaches, *leaks, *hooks]:
        findings["primitive"], findings["source"] = suspects[0]
    heading = f"the gradient of {run.name(probe.variable)} is wrong, and no custom rule is wrong by itself"
    reasons = [
        *(f"the graph is cut by {spelled(x)}" for x in detaches),
        *(f"a value leaves the graph through {spelled(x)}" for x in leaks),
        *(f"gradients pass through the hook {spelled(x)}" for x in hooks),
    ]
    return failure(run, None, [heading, *reasons, *lines], **findings)


def cut_graph(probe: Probe, rng: np.random.Generator) -> GradientError:
    """The error for a wrong gradient whose rules are all right."""
    run, step = probe.run, probe.measured.step / 16
    positions = {call.node: i for i, call in enumerate(run.trace.ops) if not call.node.several}

    def lost_slope(node: Node) -> float:
        """Some cuts lose nothing, as that of the maximum in a softmax."""
        if node not in positions:
            return np.inf
        held = run.moved(probe.direction, step, {positions[node]: run.trace.values[node]})
        return abs(float(np.nansum((held - free) * probe.claim.weights))) / step

    free = run.moved(probe.direction, step)
    losses = {node: lost_slope(node) for node in cuts(run, [run.leaves[probe.variable]])}
    least = abs(probe.claimed - probe.measured.slope) / (100 * len(losses) + 1)
    guilty = sorted((node for node in losses if not losses[node] < least), key=losses.__getitem__)[::-1]
    lines, found = mismatch(probe, rng)
    if guilty:
        found["hint"] = "if no gradient is meant to flow there, say so with .detach(deliberate=True)"
    heading = f"the gradient of {run.name(probe.variable)} is wrong, although each rule is right by itself"
    return failure(run, next(iter(guilty), None), [heading, *causes(run, guilty), *lines], **found)
