"""`Picture`: a drawn graph, and the files that it can become."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from .diagram import Diagram
from .dot import to_dot
from .layout import render
from .svg import finished


class Picture:
    """What `draw` returns. It holds only text, so it keeps no graph or model alive."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram

    @cached_property
    def dot(self) -> str:
        """The source, in Graphviz's language."""
        return to_dot(self._diagram)

    @cached_property
    def svg(self) -> str:
        """The picture, with tooltips."""
        return finished(render(self.dot, "svg"), self._diagram)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .dot, .png or .pdf file, as the name says. Missing folders are made."""
        path = Path(path)
        match path.suffix.lower()[1:]:
            case "svg":
                contents = self.svg.encode()
            case "dot":
                contents = self.dot.encode()
            case "png" | "pdf" as file_format:
                contents = render(self.dot, file_format)
            case _:
                raise ValueError(
                    f"cannot tell a format from {path.name!r}: end it in .svg, .dot, .png or .pdf"
                )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture of {len(self._diagram.shapes)} shapes; write it to a file with .save(path)>"
