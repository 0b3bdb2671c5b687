"""Finding the call that is at fault, and saying what is wrong with it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from ..graph import Node
from ..tensor import Tensor
from .comparison import Probe, compare
from .findings import GradientError
from .recording import Step
from .subject import Run, Subject

ModulePaths = Mapping[int, str]  # By the `id` of the module.


def check_rules(steps: Iterable[Step], paths: ModulePaths, rng: np.random.Generator) -> None:
    """Check each call by itself, on the values that it had, and raise for the first wrong rule."""
    for step in steps:
        if step.node.requires_grad:
            _check_rule(step, paths, rng)


def _check_rule(step: Step, paths: ModulePaths, rng: np.random.Generator) -> None:
    tracked = {i: Tensor(step.operands[i]) for i, node in enumerate(step.node.inputs) if node.requires_grad}
    operands = [tracked.get(i, operand) for i, operand in enumerate(step.operands)]
    subject = Subject(
        lambda: step.primitive(*operands, **step.node.settings),
        {f"argument {i}": tensor for i, tensor in tracked.items()},
    )
    if probe := compare(Run(subject, subject.point), list(range(len(tracked))), rng).wrong:
        argument = list(tracked)[probe.variable]
        heading = f"the gradient rule of {step.primitive.name} is wrong for argument {argument}"
        error = _error(heading + _place(step.node, paths), probe)
        error.argument = argument
        raise _located(error, step.node, paths)


def unexplained(probe: Probe, paths: ModulePaths) -> GradientError:
    """The error for a wrong gradient whose rules are all right: the graph must have been cut."""
    recording = probe.run.recording
    name = list(probe.run.subject.variables)[probe.variable]
    reached, cuts = {probe.run.leaves[probe.variable]}, []
    for node in recording.nodes:
        if not reached.isdisjoint(node.inputs) and node.dtype.kind == "f":
            if node.requires_grad:
                reached.add(node)
            else:
                cuts.append(node)
    causes = [f"the graph is cut by {_cutter(node)}{_place(node, paths)}" for node in cuts]
    causes += [f"a value leaves the graph through {action}{_line(line)}" for action, line in recording.reads]
    heading = f"the gradient of {name} is wrong, although each rule is right by itself"
    error = _error("\n  ".join([heading, *list(dict.fromkeys(causes))[:5]]), probe)
    return _located(error, cuts[0], paths) if cuts else error


def _cutter(node: Node) -> str:
    assert node.primitive is not None
    if node.primitive.differentiable:
        return f"{node.primitive.name} under no_grad"
    name = node.primitive.name
    return "detach" if name == "stop_gradient" else f"{name}, which has no gradient rule,"


def _module(node: Node, paths: ModulePaths) -> str | None:
    scope = node.scope
    while scope is not None and scope.module is None:
        scope = scope.parent
    if scope is None or scope.module is None:
        return None
    return paths.get(id(scope.module())) or scope.name


def _line(source: tuple[str, int] | None) -> str:
    return f" at {source[0]}:{source[1]}" if source else ""


def _place(node: Node, paths: ModulePaths) -> str:
    module = _module(node, paths)
    return (f" in module {module}" if module else "") + _line(node.source)


def _located(error: GradientError, node: Node, paths: ModulePaths) -> GradientError:
    assert node.primitive is not None
    error.primitive, error.module, error.source = node.primitive.name, _module(node, paths), node.source
    return error


def _error(heading: str, probe: Probe) -> GradientError:
    probe = probe.narrowed()
    elements, weights = np.argwhere(probe.direction), probe.claim.weights
    element, unit, where = None, 1.0, "along a random direction"
    if len(elements) == 1 == np.count_nonzero(weights):
        element, unit = tuple(elements[0].tolist()), float(probe.direction.sum() * weights.sum())
        results = next(found for part in probe.run.split(weights) if len(found := np.argwhere(part)))
        name = list(probe.run.subject.variables)[probe.variable]
        value = probe.run.point[probe.variable][element]
        where = f"slope of result{results[0].tolist() or ''} in {name}{list(element) or ''} = {value:.6g}"
    analytic, numeric = probe.claimed / unit + 0.0, probe.measured.slope / unit + 0.0
    lines = [
        heading,
        f"{where}:",
        f"  backward gives          {analytic:.9g}",
        f"  finite differences give {numeric:.9g} +- {abs(probe.measured.doubt / unit):.0e}",
        *_hints(analytic, numeric),
    ]
    error = GradientError("\n  ".join(lines))
    error.element, error.analytic, error.numeric = element, analytic, numeric
    return error


def _hints(analytic: float, numeric: float) -> list[str]:
    if not (numeric and math.isfinite(analytic)):
        return []
    if not analytic:
        return ["hint: no gradient arrives"]
    if math.isclose(analytic, -numeric, rel_tol=1e-5):
        return ["hint: the sign is wrong"]
    return [f"hint: backward's value is {analytic / numeric:.6g} times the true one"]
