"""The options that say how a picture looks, whatever it shows."""

from __future__ import annotations

import colorsys
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:
    from .diagram import Label

Direction = Literal["TB", "LR"]
Theme = Literal["light", "dark"]

_DARKEST, _LIGHTEST = 0.07, 0.98  # What white and black become in the dark theme.


class Style(NamedTuple):
    direction: Direction | None = None
    title: str = ""
    show_parameters: bool = True
    rename: Mapping[str, str] | None = None
    theme: Theme = "light"

    def checked(self) -> Style:
        if self.direction not in (None, *get_args(Direction)):
            raise ValueError(
                f"direction is 'TB' (top to bottom), 'LR' (left to right) or None, not {self.direction!r}"
            )
        if self.theme not in get_args(Theme):
            raise ValueError(f"theme is 'light' or 'dark', not {self.theme!r}")
        if not isinstance(self.title, str):
            raise TypeError(f"title is a text to write above the picture, not {self.title!r}")
        names = {} if self.rename is None else self.rename
        if not (isinstance(names, Mapping) and all(isinstance(x, str) for x in (*names, *names.values()))):
            raise TypeError(
                f"rename maps names to texts, as in rename={{'fc': 'Classifier'}}, not {self.rename!r}"
            )
        return self._replace(rename=dict(names))

    def title_of(self, label: Label) -> str:
        """A new name for a module's path replaces all of `path: Class`, and one for its class that part."""
        names = self.rename or {}
        path, colon, kind = label.title.rpartition(": ")
        whole_path = label.tooltip[0].rpartition(": ")[0] if colon and label.tooltip else ""
        for name in filter(None, (label.title, whole_path, path)):
            if name in names:
                return names[name]
        return path + colon + names.get(kind, kind)

    def color(self, light: str) -> str:
        """This theme's form of a colour of the light theme."""
        return _darkened(light) if self.theme == "dark" else light


@functools.cache
def _darkened(color: str) -> str:
    """The hue carries the meaning, so it stays. Light and dark change places."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(color[1:7])))
    is_fill = lightness > 0.55
    lightness = _LIGHTEST - (_LIGHTEST - _DARKEST) * lightness
    if is_fill:  # At full strength, it would drown the text on it.
        saturation *= 0.6
    parts = colorsys.hls_to_rgb(hue, lightness, saturation)
    return "#" + bytes(round(255 * part) for part in parts).hex()
