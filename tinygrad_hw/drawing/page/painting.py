"""A scene as PNG or PDF, painted by Matplotlib. This module is slow to import."""

from __future__ import annotations

import functools
import io
import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import Ellipse, Patch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from ..layout.geometry import Scene, Stroke, Words
from ..layout.text import FONTS, POINTS_PER_INCH

_PNG_DPI = 144
_MOST_PIXELS = 32_767  # Along one side. Many viewers open nothing larger.
# The user's own style must not reach the picture, and a PDF's text is to stay text.
_STYLE: list[Any] = ["default", {"text.parse_math": False, "pdf.fonttype": 42, "lines.scale_dashes": False}]
_lock = threading.Lock()  # Matplotlib's style is global.


def painted(scene: Scene, file_format: str) -> bytes:
    """The contents of a "png" or "pdf" file."""
    inches = scene.width / POINTS_PER_INCH, scene.height / POINTS_PER_INCH
    file = io.BytesIO()
    with _lock, style.context(_STYLE), _without_font_warnings():
        figure = Figure(figsize=inches)
        to_page = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
        for item in (item for group in (scene.page, *scene.groups) for item in group.items):
            artist = _patch(item) if isinstance(item, Stroke) else _text(item)
            artist.set(transform=to_page, zorder=0)
            figure.add_artist(artist)
        undated = {"CreationDate": None} if file_format == "pdf" else {}  # So that one graph gives one file.
        figure.savefig(
            file, format=file_format, dpi=min(_PNG_DPI, _MOST_PIXELS / max(inches)), metadata=undated
        )
    return file.getvalue()


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """A user's name may be in a script that no font has, or that has no bold."""
    logger = logging.getLogger(font_manager.__name__)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            yield
    finally:
        logger.setLevel(level)


def _patch(stroke: Stroke) -> Patch:
    patch: Patch
    if stroke.form == "ellipse":
        centre, (across, down) = stroke.points
        patch = Ellipse(centre, 2 * across, 2 * down)
    elif stroke.form == "path":
        patch = PathPatch(Path(stroke.points, [Path.MOVETO] + [Path.CURVE4] * (len(stroke.points) - 1)))
    else:
        patch = Polygon(stroke.points, closed=stroke.form == "polygon")
    patch.set(facecolor=stroke.fill or "none", edgecolor=stroke.color or "none", linewidth=stroke.width)
    patch.set_linestyle((0, stroke.dashes) if stroke.dashes else "solid")
    return patch


def _text(words: Words) -> Text:
    cell, (x, y) = words
    families = list(dict.fromkeys([FONTS[0], *map(_family_with, cell.text)]))
    weight = "bold" if cell.is_bold else "normal"
    font = font_manager.FontProperties(family=families, weight=weight, size=cell.size)
    if not cell.text.isascii():  # Another font may be wider than the room that was left.
        width, _, _ = text_to_path.get_text_width_height_descent(cell.text, font, ismath=False)
        font.set_size(cell.size * cell.width / max(width, cell.width))
    return Text(x, y, cell.text, color=cell.color, fontproperties=font, horizontalalignment="center")


@functools.cache
def _family_with(character: str) -> str:
    """Our font, or for a script that it lacks, one of the system's."""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != FONTS[0], font.name)):
        is_real = os.path.exists(font.fname) and not font.name.startswith("Last Resort")
        if is_real and FT2Font(font.fname).get_char_index(ord(character)):
            return font.name
    return FONTS[0]
