"""`Picture`: a drawn graph, and the files that it can become."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from ..io.atomic import write_whole
from .depiction import Depiction
from .diagram import Diagram
from .dot import to_dot
from .scene import Scene, scene_of
from .svg import to_svg


def format_of(path: Path) -> str:
    if (file_format := path.suffix.lower()[1:]) not in ("svg", "dot", "png", "pdf"):
        raise ValueError(f"cannot tell a format from {path.name!r}: end it in .svg, .dot, .png or .pdf")
    return file_format


class Picture:
    """What `draw` returns. Unless it has an `error`, it holds only text, and keeps no graph alive."""

    def __init__(self, diagram: Diagram, error: Exception | None = None) -> None:
        self._diagram = diagram
        self.error = error  # What the model raised, if it is drawn only up to that point.

    @cached_property
    def dot(self) -> str:
        """The source, in Graphviz's language."""
        return to_dot(self._diagram)

    @cached_property
    def svg(self) -> str:
        """The picture, with tooltips."""
        return to_svg(self._scene, self._diagram)

    @cached_property
    def _scene(self) -> Scene:
        return scene_of(self._diagram)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .dot, .png or .pdf file, as the name says. Missing folders are made."""
        path = Path(path)
        match format_of(path):
            case "svg":
                contents = self.svg.encode()
            case "dot":
                contents = self.dot.encode()
            case file_format:
                from .painting import painted

                contents = painted(self._scene, file_format)
        write_whole(path, contents)
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture of {len(self._diagram.shapes)} shapes; write it to a file with .save(path)>"


def picture_of(depiction: Depiction, error: Exception | None = None) -> Picture:
    """Call it last, when the diagram has its marks and its style."""
    return Picture(depiction.diagram, error)
