"""`Picture`: a drawn graph, and the files that it can become."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from ..io.atomic import write_whole
from ..profiling import Profile
from .depicting.depiction import Depiction
from .diagram import Diagram
from .explorer import Explorer
from .explorer.survey import Surveyor
from .layout.dot import to_dot
from .layout.geometry import Scene
from .page.scene import scene_of
from .page.svg import to_svg


def format_of(path: Path) -> str:
    if (file_format := path.suffix.lower()[1:]) not in ("svg", "html", "dot", "png", "pdf"):
        raise ValueError(
            f"cannot tell a format from {path.name!r}: end it in .html, .svg, .dot, .png or .pdf"
        )
    return file_format


class Picture:
    """What `draw` returns. Unless it has an `error`, it keeps no graph, model or large array alive."""

    def __init__(
        self,
        diagram: Diagram,
        explorer: Callable[[Profile | None, int], Explorer],
        scene: Scene | None = None,
        error: Exception | None = None,
    ) -> None:
        self._diagram, self._explorer, self._laid_out = diagram, explorer, scene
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
        return self._laid_out or scene_of(self._diagram)

    @cached_property
    def html(self) -> str:
        """The page of `explore`."""
        return self.explore().html

    def explore(self, *, profile: Profile | None = None, height: int = 640) -> Explorer:
        """The graph as a web page in which every box opens. Jupyter shows it inline.

        Args:
            profile: What `tg.profile` gave for the same model, to colour the graph by time.
            height: That of the page in a notebook, in pixels.
        """
        return self._explorer(profile, height)

    def save(self, path: str | os.PathLike[str], *, profile: Profile | None = None) -> Path:
        """Write an .svg, .html, .dot, .png or .pdf file, as the name says. Missing folders are made.

        Args:
            profile: For an .html file, as in `explore`.
        """
        path = Path(path)
        match format_of(path):
            case "html":
                return self.explore(profile=profile).save(path)
            case _ if profile is not None:
                raise ValueError(f"only a web page shows a profile, so end {path.name!r} in .html")
            case "svg":
                contents = self.svg.encode()
            case "dot":
                contents = self.dot.encode()
            case file_format:
                from .page.painting import painted

                contents = painted(self._scene, file_format)
        write_whole(path, contents)
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture of {len(self._diagram.shapes)} shapes; write it to a file with .save(path)>"


def picture_of(depiction: Depiction, scene: Scene | None = None, error: Exception | None = None) -> Picture:
    """Call it last, when the diagram has its marks and its style."""
    return Picture(depiction.diagram, partial(Explorer, Surveyor(depiction).survey), scene, error)
