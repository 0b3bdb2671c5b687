"""Adding marks, gradient sizes and the backward pass's names to the vertices of a depiction."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict

from ...core.graph import Node
from ..diagram import Kind, Shape
from ..outlining.outline import Part, is_parameter
from ..tracing.backward import values_read
from . import labels
from .depiction import Depiction

_MOST_MARKS = 3
_MARK_WIDTH, _MARK_LINES = 44, 7


def add_marks(depiction: Depiction) -> None:
    """A vertex that stands for several nodes says which of them each mark is about."""
    recording = depiction.outline.recording
    marked: dict[Shape, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node, text in (*recording.marks.items(), *recording.flags.items()):
        marked[depiction.shape_of(node)][text].append(node)
    for shape, by_text in marked.items():
        texts = [text + _which(nodes, shape, depiction) for text, nodes in by_text.items()]
        shape.label.tooltip += texts
        if len(texts) > _MOST_MARKS:
            texts[_MOST_MARKS:] = [f"and {len(texts) - _MOST_MARKS:,} more"]
        shape.label.marks = [
            line
            for text in texts
            for line in textwrap.wrap(text, _MARK_WIDTH, max_lines=_MARK_LINES, placeholder=" …") or [" "]
        ]


def _which(nodes: list[Node], shape: Shape, depiction: Depiction) -> str:
    own = depiction.leaves.get(shape) or depiction.ops[shape]
    meant = list(dict.fromkeys(depiction.outline.producers.get(node) or node for node in nodes))
    if set(meant) == set(own):
        return ""
    others = f" and {len(meant) - 1:,} more" if len(meant) > 1 else ""
    return f" ({labels.name_of(nodes[0], depiction.outline)}{others})"


def add_gradients(depiction: Depiction, sizes: dict[Node, float]) -> None:
    diagram, outline = depiction.diagram, depiction.outline
    diagram.has_scale = True
    for shape, nodes in (depiction.leaves | depiction.outputs).items():
        shape.label.shades = [sizes[node] for node in nodes if node in sizes]
    for shape, ops in depiction.ops.items():
        part = depiction.parts[shape]
        rounds = part.children if part.kind is Kind.OMITTED else part.instances
        shape.label.shades = [size for each in rounds if (size := _size(each, depiction, sizes)) is not None]
        if len(ops) == 1 and ops[0].result in outline.recording.ranges and not shape.label.values:
            result = ops[0].result
            shape.label.details.append(labels.of_range(outline.recording.ranges[result], result, 2, "all"))
        if part.result is not None and part.result.bypassed and not shape.label.shades:
            shape.label.details.append("gradient goes straight to its logits")
    for shape in diagram.shapes:
        if shape.label.shades:
            shape.label.gradients = shape.label.gradients or [labels.of_sizes(shape.label.shades)]
            shape.label.tooltip.append(labels.of_sizes(shape.label.shades))


def _size(part: Part, depiction: Depiction, sizes: dict[Node, float]) -> float | None:
    """That of the gradient of what a part gives. Failing that, the largest among its parameters."""
    ops = [op for op in part.walk() if op.kind is Kind.OP]
    found = [sizes[node] for node in depiction.outline.exports[ops[-1]] if node in sizes]
    if not found and part.kind is not Kind.OP:
        found = [sizes[node] for op in ops for node in op.operands if node in sizes and is_parameter(node)]
    return max(found, key=lambda size: math.inf if math.isnan(size) else size, default=None)


def turn_backward(depiction: Depiction) -> None:
    """Each op becomes its gradient rule, each tensor its gradient, and the arrows turn round."""
    depiction.diagram.is_backward = True
    depiction.diagram.notes.append("The backward pass: gradients flow along the arrows.")
    for shape in (*depiction.leaves, *depiction.outputs):
        shape.label.title += ".grad"
        shape.label.values = []
    for shape, ops in depiction.ops.items():
        if depiction.parts[shape].kind is Kind.OP:
            shape.label.title += " backward"
            shape.label.values = []
            if (node := ops[0].result) and not ops[0].composed and not node.inputs[0].several:
                shape.label.details += _reads(node)


def _reads(node: Node) -> list[str]:
    """What the forward pass has to keep for a rule."""
    places = [i for i in values_read(node) if not (i and node.inputs[i - 1].weak)]
    names = ["result"] * (0 in places)
    if count := len(places) - len(names):
        names.append("operand" + "s" * (count > 1))
    return [f"reads {' and '.join(names)}"] if names else []
