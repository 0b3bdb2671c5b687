"""`Explorer`: one HTML file that holds its scripts, its styles and the graph."""

from __future__ import annotations

import base64
import html
import json
import os
import re
import string
import zlib
from collections.abc import Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from ...io.atomic import write_whole
from ...profiling import Profile
from ..layout.text import printable
from .contents import Frame, contents_of
from .survey import Survey

_SCRIPTS = (
    "geometry.js",
    "camera.js",
    "canvas.js",
    "panel.js",
    "explorer.js",
)  # Each after those that it imports.


class Explorer:
    """A graph as a web page that needs no network and no server. Jupyter shows it inline."""

    def __init__(
        self,
        survey: Survey,
        profile: Profile | None,
        height: int,
        steps: Sequence[Frame] = (),
        step: int = 0,
    ) -> None:
        if not isinstance(profile, Profile | None):
            raise TypeError(f"profile takes what tg.profile returns, not a {type(profile).__name__}")
        if type(height) is not int or height <= 0:
            raise ValueError(f"height is a number of pixels, such as 640, not {height!r}")
        self._title, self._theme, self._height = survey.style.title, survey.style.theme, height
        self._contents = _packed(contents_of(survey, profile, steps) | {"step": step})

    @cached_property
    def html(self) -> str:
        """The whole page."""
        # A page that is opened as a file cannot import modules, so they are joined into one.
        script = re.sub(r"^import [^;]*;\n", "", "\n".join(map(_asset, _SCRIPTS)), flags=re.MULTILINE)
        title = html.escape(printable(self._title or "Graph"))
        fields = {"title": title, "theme": self._theme, "style": _asset("explorer.css"), "script": script}
        return string.Template(_asset("explorer.html")).substitute(fields, contents=self._contents)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page to an .html file. Missing folders are made."""
        path = Path(path)
        if path.suffix.lower() != ".html":
            raise ValueError(f"an explorer is a web page, so end {path.name!r} in .html")
        write_whole(path, self.html.encode())
        return path

    def _repr_html_(self) -> str:
        """A frame keeps its styles, ids and keys apart from the notebook's, and from other explorers'."""
        looks = f"width: 100%; height: {self._height}px; border: 1px solid #8886; box-sizing: border-box"
        rights = 'sandbox="allow-scripts allow-downloads"'
        return f'<iframe title="Graph" {rights} style="{looks}" srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return "<Explorer; write it to an .html file with .save(path)>"


def _packed(contents: dict[str, Any]) -> str:
    """Base 64 also keeps every name from the HTML parser."""
    text = json.dumps(contents, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")
