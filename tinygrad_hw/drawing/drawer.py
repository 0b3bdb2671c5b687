"""`draw`, which runs the stages in turn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..graph import Node
from .folding import fold_repeats, shorten
from .outline import build_outline
from .picture import Picture
from .recording import record_call, record_tensors
from .view import build_diagram, readable_depth


def draw(
    subject: Any,
    *inputs: Any,
    depth: int | None = None,
    expand: str | Iterable[str] = (),
    fold: bool = True,
    marked: Mapping[Node, str] | None = None,
) -> Picture:
    """Draw the graph behind a tensor (or a list or dict of them), or a model or function run on `inputs`.

    A model, its gradients and the random state are left as they were.

    depth: how many levels of modules to open. By default, as many as stay readable.
    expand: attribute paths of modules to open fully, whatever the depth. `*` matches any text.
    fold: whether repeated blocks and steps are drawn once, with their count.
    """
    if depth is not None and (type(depth) is not int or depth < 0):
        raise ValueError(f"depth is the number of module levels to open, 0 or more, not {depth!r}")
    patterns = list(expand) if isinstance(expand, Iterable) and not isinstance(expand, str) else [expand]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f"expand takes attribute paths, such as 'blocks.0' or ['head'], not {expand!r}")
    if inputs and not callable(subject):
        raise TypeError(
            f"only a model or function takes inputs, not a {type(subject).__name__}. "
            "To draw several tensors, put them in a list: tg.draw([a, b])."
        )

    recording = record_call(subject, inputs) if callable(subject) else record_tensors(subject)
    recording.marks.update(marked or {})
    outline = build_outline(recording, patterns)
    if fold:
        fold_repeats(outline)
    if fold and depth is None:
        shorten(outline.root)
    return Picture(build_diagram(outline, readable_depth(outline) if depth is None else depth))
