"""Giving a finished diagram the user's style."""

from __future__ import annotations

from ..diagram import Diagram, Kind
from ..style import Style


def styled(diagram: Diagram, style: Style) -> Diagram:
    """It changes the diagram in place, and may renumber its edges, so it comes last."""
    diagram.style = style
    for shape in diagram.shapes:
        shape.label.title = style.title_of(shape.label)
    if not style.show_parameters:
        _hide_parameters(diagram)
    return diagram


def _hide_parameters(diagram: Diagram) -> None:
    """One that is marked stays, as does one that is itself a result or the start of a loop."""
    needed = {edge.source for edge in diagram.edges if edge.target.kind in (Kind.OUTPUT, Kind.JUNCTION)}
    parameters = {shape for shape in diagram.shapes if shape.kind is Kind.PARAMETER}
    hidden = {shape for shape in parameters - needed if not shape.label.marks}
    diagram.shapes = [shape for shape in diagram.shapes if shape not in hidden]
    diagram.edges = [edge for edge in diagram.edges if hidden.isdisjoint((edge.source, edge.target))]
