"""`draw`, which runs the stages in turn."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from ..core import hooks
from ..core.collector import collector_paused
from ..core.graph import Node
from ..core.ownership import quoted
from ..nn.dry_run import refuse_class
from .depicting.annotations import add_gradients, add_marks, turn_backward
from .depicting.depiction import Depiction, depictions
from .depicting.kernels import depict_kernels
from .depicting.overview import give_overview
from .depicting.styling import styled
from .layout.geometry import Scene
from .options import Options
from .outlining.broadcasts import flag_broadcasts
from .outlining.diagnosis import diagnose
from .outlining.grouping import group
from .outlining.outline import Outline, build_outline
from .page.fitting import is_legible, page_scale
from .page.scene import scene_of
from .picture import Picture, picture_of
from .style import Direction, Style, Theme
from .tracing.recording import Recording, owner_of, record_call, record_tensors
from .tracing.story import story_of_tensors

ViewName = Literal["forward", "backward", "kernels"]

_LEAST_GAIN = 1.12  # How much larger its text must be, for a picture that shows less to be chosen.


class DrawingWarning(UserWarning):
    """The model failed while it was being drawn. The picture shows it up to that point."""


def draw(
    subject: Any,
    /,
    *inputs: Any,
    depth: int | None = None,
    expand: str | Iterable[str] = (),
    fold: bool = True,
    gradients: bool = False,
    view: ViewName = "forward",
    marked: Mapping[Node, str] | None = None,
    direction: Direction | None = None,
    title: str = "",
    show_parameters: bool = True,
    rename: Mapping[str, str] | None = None,
    theme: Theme = "light",
    kwargs: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Picture:
    """Draw the graph behind a tensor (or a list or dict of them), or a model or function run on `inputs`.

    A model, its gradients and the random state are left as they were. If it fails on shapes or indices, it
    is drawn up to the failing op; the error is then given as a `DrawingWarning`, and as `picture.error`.

    Args:
        depth: How many levels of modules to open. By default, as many as stay readable.
        expand: Attribute paths of modules to open fully, whatever the depth. `*` matches any text.
        fold: Whether repeated blocks and steps are drawn once, with their count.
        gradients: Colour by gradient size, and mark the first NaN or infinity, and weights with no gradient.
        view: "backward" for the backward pass; "kernels" for what the compiler fuses a function into.
        marked: A text to flag each of some nodes with, as in `{hidden.node: "look here"}`.
        direction: "TB" runs from top to bottom, "LR" from left to right. By default, whichever suits a page.
        title: A text to write above the picture.
        show_parameters: Whether weights are drawn beside the ops that read them.
        rename: Texts to show in place of names, module paths or classes, as in `{"fc": "Classifier"}`.
        theme: "light" or "dark".
        kwargs: Keyword inputs whose names are also options of `draw`, as in `{"depth": depth_map}`.
        **keywords: The other keyword inputs of the model, as in `mask=mask`.

    Example:
        >>> "10 parameters" in tg.draw(nn.Linear(4, 2), tg.ones(3, 4)).svg
        True
    """
    options = Options.checked(depth, expand, fold, Style(direction, title, show_parameters, rename, theme))
    keywords |= kwargs or {}
    subject, inputs, keywords = hooks.as_ours(subject, inputs, keywords)
    _check(subject, inputs, keywords, gradients, view, marked)
    if view == "kernels":
        drawn = depict_kernels(subject, inputs, keywords, options)
        styled(drawn.diagram, options.style)
        return picture_of(drawn)
    with collector_paused():
        recording = _record(subject, inputs, keywords, gradients, view == "backward")
        for node, text in (marked or {}).items():
            recording.mark(recording.story.shown(recording.captured.get(owner_of(node), node)), text)
        outline = build_outline(recording, options.patterns)
        if gradients:
            diagnose(outline)
        flag_broadcasts(outline)
        group(outline)
        drawn, scene = _legible(outline, options)
    if (failure := recording.failure) is None:
        return picture_of(drawn, scene)
    message = f"drawn only up to the op that failed. {failure.text}{quoted(failure.node.source)}"
    warnings.warn(message, DrawingWarning, stacklevel=2)
    return picture_of(drawn, scene, failure.error)


def _legible(outline: Outline, options: Options) -> tuple[Depiction, Scene | None]:
    """The fullest depiction that can be read on a page, and its scene if it had to be laid out to tell."""
    candidates = (_finished(drawn, options.style) for drawn in depictions(outline, options))
    best = next(candidates)
    if best.is_smallest:
        return best, None
    scene = scene_of(best.diagram)
    while not is_legible(scene.width, scene.height) and (smaller := next(candidates, None)):
        other = scene_of(smaller.diagram)
        if page_scale(other.width, other.height) > _LEAST_GAIN * page_scale(scene.width, scene.height):
            best, scene = smaller, other
    return best, scene


def _finished(drawn: Depiction, style: Style) -> Depiction:
    recording = drawn.outline.recording
    give_overview(drawn)
    add_marks(drawn)
    if recording.gradient_sizes is not None:
        add_gradients(drawn, recording.gradient_sizes)
    if recording.is_backward:
        turn_backward(drawn)
    styled(drawn.diagram, style)
    return drawn


def _check(
    subject: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], gradients: bool, view: str, marked: Any
) -> None:
    refuse_class(subject)
    if keywords and not callable(subject):
        raise TypeError(f"draw has no option {min(keywords)!r}, and only a model or function takes inputs")
    if inputs and not callable(subject):
        raise TypeError(
            f"only a model or function takes inputs, not a {type(subject).__name__}. "
            "To draw several tensors, put them in a list: tg.draw([a, b])."
        )
    if view not in get_args(ViewName):
        raise ValueError(f"view is 'forward', 'backward' or 'kernels', not {view!r}")
    if view == "kernels" and not callable(subject):
        raise TypeError("only a function has kernels: call tg.draw(step, *inputs, view='kernels')")
    if view == "kernels" and (gradients or marked):
        raise ValueError("kernels have no gradients or marks to show; draw those without view='kernels'")
    if marked is not None and not (
        isinstance(marked, Mapping) and all(type(k) is Node and isinstance(v, str) for k, v in marked.items())
    ):
        raise TypeError("marked maps nodes to texts, as in marked={hidden.node: 'look here'}")


def _record(
    subject: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], gradients: bool, backward: bool
) -> Recording:
    if not callable(subject):
        recording = record_tensors(subject)
        recording.tell(story_of_tensors([node for _, node in recording.outputs]))
    else:
        recording = record_call(subject, inputs, keywords, for_gradients=gradients or backward)
        if (gradients or backward) and not (recording.failure or recording.has_gradients):
            recording = record_call(subject, inputs, keywords, for_gradients=True, track_inputs=True)
    if backward and recording.failure is None:
        if not recording.has_gradients:
            raise ValueError(
                "the result depends on nothing with requires_grad=True, so it has no backward pass"
            )
        recording.outputs = [(name, node) for name, node in recording.outputs if node.requires_grad]
        recording.is_backward, recording.read_by_python = True, []
    return recording
