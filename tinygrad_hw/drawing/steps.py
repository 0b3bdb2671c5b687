"""`backward_steps`: the backward pass, one op at a time."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..core.graph import Array, Node
from ..core.internals import value_of
from ..core.rules import Contributions
from ..core.tensor import Tensor, TensorLike, wrap
from .depicting import labels
from .options import Options
from .outlining.outline import Outline, Part, build_outline
from .picture import Picture
from .storyboard import Contribution, Storyboard
from .style import Direction, Style, Theme
from .tracing.backward import can_walk, recover_values, size_of, walk_backward
from .tracing.recording import record_tensors


@dataclass(eq=False, repr=False)
class Step:
    """One op or leaf, when its gradient is complete. For an op with several results, that is a tuple."""

    node: Node
    name: str
    gradient: Tensor | tuple[Tensor, ...]
    contributions: list[Contribution]
    _number: int = field(init=False)
    _storyboard: Storyboard = field(init=False)

    @property
    def picture(self) -> Picture:
        """The graph as it stands after this step. Every step has the same layout."""
        return self._storyboard.picture(self._number)

    def save(self, path: str | os.PathLike[str]) -> Path:
        return self.picture.save(path)

    def _repr_svg_(self) -> str:
        return self.picture.svg

    def __repr__(self) -> str:
        incoming = self.gradient if isinstance(self.gradient, tuple) else [self.gradient]
        given = [f"{_brief(part.gradient)} to {part.name}" for part in self.contributions]
        gives = f", and passes {', '.join(given)}" * bool(given)
        return f"{self.name} has gradient {' and '.join(map(_brief, incoming))}{gives}"


class Steps(list[Step]):
    """What `backward_steps` returns. Jupyter shows it as one picture with a slider."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write all the steps to one .html file, which has a slider."""
        return self[0].picture.explore().save(path)

    def _repr_html_(self) -> str:
        return self[0].picture.explore()._repr_html_()


def _brief(gradient: Tensor) -> str:
    if 0 < gradient.size <= 4:
        return " ".join(
            labels.of_array("", value_of(gradient).ravel() if gradient.ndim else value_of(gradient))
        ).strip()
    return f"{gradient.shape} of size {size_of(value_of(gradient)):.2g}"


def backward_steps(
    loss: Tensor,
    gradient: TensorLike | None = None,
    *,
    depth: int | None = None,
    expand: str | Iterable[str] = (),
    fold: bool = True,
    direction: Direction | None = None,
    title: str = "",
    show_parameters: bool = True,
    rename: Mapping[str, str] | None = None,
    theme: Theme = "light",
) -> Steps:
    """The backward pass from `loss`: a step for each op and leaf, in order. No `.grad` changes.

    The keyword options are those of `draw`.

    Args:
        gradient: That of `loss`, if it has more than one element.

    Example:
        >>> x = tg.tensor(2.0, requires_grad=True)
        >>> len(tg.backward_steps(x.tanh()))
        2
    """
    if not isinstance(loss, Tensor):
        raise TypeError(f"backward_steps takes a tensor, such as a loss, not a {type(loss).__name__}")
    if not loss.requires_grad:
        raise ValueError("this tensor depends on nothing with requires_grad=True, so it has no backward pass")
    options = Options.checked(depth, expand, fold, Style(direction, title, show_parameters, rename, theme))
    recording, seeds = record_tensors(loss), [(loss.node, gradient)]
    values = recover_values([loss.node], recording.values)
    if not can_walk(seeds, values):
        raise RuntimeError(
            "backward() has already freed this graph. Call backward_steps first, or pass retain_graph=True."
        )
    outline = build_outline(recording, options.patterns)
    incoming: dict[Node, Array] = {}
    given: dict[Part | Node, Contributions] = defaultdict(list)

    def visit(node: Node, g: Array, contributions: Contributions) -> None:
        part = outline.producers.get(node)
        given[part or node] += [(x, c) for x, c in contributions if outline.producers.get(x) is not part]
        if part is None or node in outline.exports[part]:
            incoming[node] = g

    walk_backward(seeds, values, visit)
    steps = [_step(subject, incoming, parts, outline) for subject, parts in given.items()]
    steps.sort(key=lambda step: -step.node.serial)
    storyboard = Storyboard(outline, options, [(s.node, s.name, s.gradient, s.contributions) for s in steps])
    for number, step in enumerate(steps):
        step._number, step._storyboard = number, storyboard
    return Steps(steps)


def _step(subject: Part | Node, incoming: dict[Node, Array], given: Contributions, outline: Outline) -> Step:
    nodes = [subject] if isinstance(subject, Node) else [n for n in outline.exports[subject] if n in incoming]
    if isinstance(subject, Part) and subject.composed:  # Its inner routes to one operand are one to a reader.
        totals: dict[Node, Array] = {}
        for node, part in given:
            totals[node] = totals.get(node, 0) + part
        places = {node: place for place, node in enumerate(subject.operands)}
        given = sorted(totals.items(), key=lambda item: places.get(item[0], 0))
    gradients = tuple(wrap(np.asarray(incoming[node])) for node in nodes)
    contributions = [Contribution(x, labels.name_of(x, outline), wrap(np.asarray(g))) for x, g in given]
    name = labels.name_of(nodes[-1], outline)
    return Step(nodes[-1], name, gradients[0] if len(nodes) == 1 else gradients, contributions)
