"""`gradients=True`: measuring each gradient, and finding what has gone wrong."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from ...core.autodiff import Seeds
from ...core.dtypes import is_inexact
from ...core.graph import Array, Node, topological_order
from ...core.rules import Contributions
from ...nn.module import Parameter
from ..tracing.backward import can_walk, recover_values, size_of, walk_backward
from ..tracing.drawing_trace import range_of
from ..tracing.recording import Recording, kept_gradient, owner_of
from ..tracing.samples import sample_of
from .outline import Outline, is_parameter


def diagnose(outline: Outline) -> None:
    """Fill in the recording's gradient sizes, marks and notes. Call it before the outline is folded."""
    recording = outline.recording
    nodes = topological_order(outline.results)
    values = recover_values(outline.results, recording.values)
    shown = {node for op in outline.root.ops() for node in op.operands} | outline.results
    for node in shown:
        if node.value is None and node in values:
            recording.ranges[node], recording.samples[node] = range_of(values[node]), sample_of(values[node])
    _mark_first_bad_value(nodes, values, shown, recording)
    sizes: dict[Node, float] = {}
    recording.gradient_sizes = sizes
    if recording.failure is not None:
        return
    seeds = _seeds(recording)
    if can_walk(seeds, values):
        _measure(seeds, values, recording, sizes)
        _mark_where_zeros_start(outline, nodes, sizes)
    else:
        sizes |= {node: size_of(g) for node in nodes if (g := kept_gradient(node)) is not None}
        recording.notes += [
            "backward() has freed this graph, so only kept gradients show.",
            "To see all, draw before it, or pass it retain_graph=True.",
        ]
    _mark_parameters(outline, [node for node in nodes if node in shown], sizes)


def _seeds(recording: Recording) -> Seeds:
    outputs = list(dict.fromkeys(node for _, node in recording.outputs if node.requires_grad))
    if losses := [node for node in outputs if node.size == 1]:
        return [(node, None) for node in losses]
    if outputs:
        recording.notes.append("The output is no scalar, so it starts with a random gradient of size 1.")
    # Ones would do badly: the sum of a softmax or of a normalised row is constant.
    generator = np.random.default_rng(0)
    return [(node, generator.choice([-1.0, 1.0], node.shape)) for node in outputs]


def _fault(value: Any) -> str | None:
    if cmath.isfinite(value) if np.ndim(value) == 0 else np.isfinite(value).all():
        return None
    return "NaN" if np.isnan(value).any() else "infinity"


def _mark_first_bad_value(
    nodes: list[Node], values: dict[Node, Any], shown: set[Node], recording: Recording
) -> None:
    on_purpose: set[Node] = set()  # An infinity that comes from a constant, as in a mask, is no fault.
    from_data: set[Node] = set()  # Nor is anything in a table of positions, if the outputs are spared.
    is_spared = all(node in values and not _fault(values[node]) for _, node in recording.outputs)
    for node in nodes:
        is_given = is_parameter(node) or node.requires_grad or node in (recording.inputs or ())
        if (is_given and not node.several and is_inexact(node.dtype)) or not from_data.isdisjoint(
            node.inputs
        ):
            from_data.add(node)
        if node.several or node not in values or not (fault := _fault(values[node])):
            continue
        is_excused = not on_purpose.isdisjoint(node.inputs) if node.primitive else not is_given
        if (fault != "NaN" and is_excused) or (is_spared and node.primitive and node not in from_data):
            on_purpose.add(node)
        elif node in shown and not node.weak:
            is_sure = all(source in values for source in node.inputs)
            recording.mark(node, f"first {fault}" if is_sure else f"{fault} here or before")
            recording.is_finite = False
            return


def _measure(seeds: Seeds, values: dict[Node, Any], recording: Recording, sizes: dict[Node, float]) -> None:
    def visit(node: Node, gradient: Array, contributions: Contributions) -> None:
        if not node.several:
            sizes[node] = size_of(gradient)
            recording.gradient_samples[node] = sample_of(np.asarray(gradient))
            if node.value is not None:
                recording.gradients[node] = np.asarray(gradient)
        # A sum of finite contributions can overflow too.
        for array in (gradient, *(part for _, part in contributions)):
            if recording.is_finite and type(array) is not dict and (fault := _fault(array)):
                recording.mark(node, f"first {fault} in a gradient")
                recording.is_finite = False

    walk_backward(seeds, values, visit)


def _mark_where_zeros_start(outline: Outline, nodes: list[Node], sizes: dict[Node, float]) -> None:
    starved: set[Node] = set()  # Leaves whose gradient is 0, and the zeros that lead to them.
    for node in nodes:
        is_zero = node.several or (sizes.get(node) == 0 and node.size)
        if is_zero and (node.primitive is None or not starved.isdisjoint(node.inputs)):
            starved.add(node)
    for op in reversed(outline.root.ops()):
        if starved.isdisjoint(op.operands) or any(sizes.get(node) for node in op.operands):
            continue
        if op.result is not None and 0 < sizes.get(op.result, 0) < math.inf:
            outline.recording.mark(op.result, "the gradient dies here")
            return


def _mark_parameters(outline: Outline, nodes: list[Node], sizes: dict[Node, float]) -> None:
    recording = outline.recording
    for leaf in filter(is_parameter, nodes):
        if leaf not in sizes:
            recording.flags[leaf] = "no gradient" if leaf.requires_grad else "no gradient: frozen"
        elif sizes[leaf] == 0 and leaf.size:
            recording.flags[leaf] = "gradient is 0"
    used = set(map(owner_of, nodes))
    for tensor in outline.tensor_paths:
        if isinstance(tensor, Parameter) and tensor not in used:
            # An eager graph also lacks what was used without being recorded.
            cause = ": frozen" if not tensor.requires_grad else "" if recording.inputs is None else ": unused"
            recording.strays.append(tensor.node)
            recording.flags[tensor.node] = f"no gradient{cause}"
