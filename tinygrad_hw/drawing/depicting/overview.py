"""Finishing the diagram of a training step or of a derivative: one edge where a reader needs one."""

from __future__ import annotations

import textwrap

from ...core.wording import counted
from ..diagram import Diagram, Edge, Kind, Shape
from ..tracing.recording import owner_of
from ..tracing.units import Unit
from .depiction import Depiction

_LONGEST_LINE = 36


def give_overview(depiction: Depiction) -> None:
    recording = depiction.outline.recording
    if not (recording.story.units or recording.story.derivatives):
        return
    units = {shape: part.unit for shape, part in depiction.parts.items() if part.unit is not None}
    for shape, unit in units.items():
        _label(shape, unit)
    if units and recording.gradient_sizes is None:
        for shape in depiction.diagram.shapes:
            shape.label.gradients = []  # Those of one pass among several would mislead.
    junctions = _merge_junctions(depiction.diagram, units)
    closed = {shape for shape in depiction.ops if depiction.parts[shape].is_derivative}
    for shape in [shape for shape in depiction.leaves if shape.kind is Kind.PARAMETER]:
        _put_in_its_module(shape, closed, junctions, depiction)
    boxes = {shape for shape in depiction.ops if depiction.parts[shape].remark}
    edges: list[Edge] = []
    for edge in depiction.diagram.edges:
        if edge.source in units or edge.source in boxes:  # Their results have no order.
            edge = edge._replace(notes=tuple(note for note in edge.notes if not note.startswith("result")))
        is_bundle = (
            edge.source in units
            or edge.source in junctions
            or (edge.target in closed and edge.source in depiction.ops)
        )
        if is_bundle and edge.target.kind is not Kind.OUTPUT:
            is_weights = (
                edge.source in units and units[edge.source].gives_weights and edge.target not in units
            )
            edge = edge._replace(text="new weights" if is_weights else "")
        if not (is_bundle and edge in edges):
            edges.append(edge)
    depiction.diagram.edges = edges


def _label(shape: Shape, unit: Unit) -> None:
    shape.label.title, shape.label.values = unit.title, []
    shape.label.details = [line for text in unit.details for line in textwrap.wrap(text, _LONGEST_LINE)]
    shape.label.tooltip = [unit.title, *unit.details, counted(len(unit.members), "op")]
    if shape.kind is Kind.OP:
        shape.kind = Kind.UPDATE if unit.derivative is None else Kind.BACKWARD


def _merge_junctions(diagram: Diagram, units: dict[Shape, Unit]) -> set[Shape]:
    """All the weights that an update hands to the next round go through one junction."""
    first: dict[Shape, Shape] = {}
    merged = {
        edge.target: first.setdefault(edge.source, edge.target)
        for edge in diagram.edges
        if edge.source in units and edge.target.kind is Kind.JUNCTION and edge.is_carried
    }
    diagram.shapes = [shape for shape in diagram.shapes if merged.get(shape, shape) is shape]
    diagram.edges = [
        edge._replace(
            source=merged.get(edge.source, edge.source), target=merged.get(edge.target, edge.target)
        )
        for edge in diagram.edges
    ]
    return set(first.values())


def _put_in_its_module(
    weight: Shape, derivatives: set[Shape], junctions: set[Shape], depiction: Depiction
) -> None:
    """A weight needs no vertex if all its readers are closed: its module's calls, and their derivatives."""
    diagram, tensors = depiction.diagram, set(map(owner_of, depiction.leaves[weight]))
    readers = [edge.target for edge in diagram.edges if edge.source is weight]
    passed_on = [edge.target for edge in diagram.edges if edge.source in junctions.intersection(readers)]
    readers = [shape for shape in readers if shape not in junctions] + passed_on
    calls = [shape for shape in readers if shape not in derivatives]
    modules = [part.module if (part := depiction.parts.get(shape)) else None for shape in calls]
    if not modules or (module := modules[0]) is None or any(other is not module for other in modules):
        return
    fed = {edge.target for edge in diagram.edges if edge.source in calls}
    if not tensors <= set(module.parameters()) or not fed.issuperset(derivatives.intersection(readers)):
        return
    diagram.shapes.remove(weight)
    diagram.edges = [edge for edge in diagram.edges if edge.source is not weight]
    depiction.drawn_as.update(dict.fromkeys(depiction.leaves.pop(weight), calls[0]))
