"""Running the Graphviz that pygraphviz carries."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PNG_DPI = 144
_lock = threading.Lock()  # Graphviz keeps its state in globals.


def render(dot: str, file_format: str) -> bytes:
    """Lay out DOT source, as an SVG, PNG or PDF file."""
    import pygraphviz

    with _lock, _without_font_warnings():
        graph = pygraphviz.AGraph(string=dot)
        graph.layout("dot")
        for vertex in graph:
            if vertex.attr.get("peripheries"):  # Drawing adds the second outline to the size once more.
                vertex.attr.update(width="0", height="0")
        _lift_captions(graph)
        if file_format == "png":
            graph.graph_attr["dpi"] = _PNG_DPI
        contents = bytes(graph.draw(format=file_format))
    return _undated(contents) if file_format == "pdf" else contents


def _lift_captions(graph: Any) -> None:
    """Edges would strike through the captions of boxes. Make each an opaque vertex, drawn over them."""
    graph.graph_attr["outputorder"] = "edgesfirst"
    pending = list(graph.subgraphs())
    while pending:
        box = pending.pop()
        pending += box.subgraphs()
        looks = box.graph_attr
        name = f"{looks['id']}_caption"
        place = {"pos": looks["lp"], "width": "0", "height": "0", "margin": "0.02,0"}
        fill = {"style": "filled", "fillcolor": looks["fillcolor"], "color": "transparent"}
        text = re.sub(r"(?<=[^ >]) +</font>$", "</font>", looks["label"])  # Spare room must hide no edge.
        graph.add_node(name, id=name, label=f"<{text}>", **place, **fill, **{"class": "caption"})
        looks["label"] = ""


def _undated(pdf: bytes) -> bytes:
    """So that one graph gives one file. Spaces take the date's place, since a PDF lists byte offsets."""
    return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), pdf)


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """The wheel's Fontconfig is older than most systems' settings for it, and says so on C's stderr."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            log.seek(0)
            for line in log:
                if not line.startswith(b"Fontconfig warning"):
                    sys.stderr.write(line.decode(errors="replace"))
