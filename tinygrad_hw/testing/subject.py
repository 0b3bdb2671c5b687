"""The function under test, as a map from the values of its variables to one vector of results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from ..autodiff import propagate
from ..graph import Array, Node, enable_grad
from ..ops import asarray
from ..tensor import Tensor, wrap
from .differences import EPSILON, norm
from .recording import Recording

Point = Sequence[Array]


def floating_results(result: Any) -> list[Tensor]:
    parts = [asarray(part) for part in tree.leaves(result) if part is not None]
    return [part for part in parts if part.dtype.kind == "f"]


@dataclass
class Subject:
    function: Callable[[], Any]
    variables: dict[str, Tensor]  # The tensors that it reads, by the names that messages give them.

    @property
    def point(self) -> Point:
        return [tensor._data.astype(np.float64) for tensor in self.variables.values()]


class Claim(NamedTuple):
    """What backward says of a weighted sum of the results."""

    weights: Array
    gradients: list[Array]
    rounding: float  # How far rounding, at all the nodes together, typically moves that sum.


class Run:
    """The subject, evaluated at one point."""

    def __init__(self, subject: Subject, point: Point, centre: Run | None = None) -> None:
        self.subject, self.point = subject, point
        self.recording: Recording = Recording(centre.recording if centre else None)
        with self.recording as recording, enable_grad(), np.errstate(all="ignore"):
            self.leaves = list(map(recording.vary, subject.variables.values(), point))
            outputs = floating_results(subject.function()) + recording.outputs
            self.outputs = [wrap(node=output.node, data=output._data) for output in outputs]
        self.results = np.concatenate([np.empty(0), *(output._data.ravel() for output in self.outputs)])

    def moved(self, variable: int, shift: Array) -> Array:
        """The results once one variable is shifted: NaN if the function refuses, or changes its shape."""
        point = list(self.point)
        point[variable] = np.asarray(point[variable] + shift)
        try:
            return Run(self.subject, point, self).results.reshape(self.results.shape)
        except (ArithmeticError, AssertionError, LookupError, ValueError):
            return np.full_like(self.results, np.nan)

    def split(self, vector: Array) -> list[Array]:
        """A vector with an entry for each result, in the shapes of the outputs."""
        parts = np.split(vector, np.cumsum([output.size for output in self.outputs], dtype=int))
        return [part.reshape(output.shape) for part, output in zip(parts, self.outputs, strict=False)]

    def backward(self, weights: Array) -> Claim:
        found: dict[Node, Any] = {}
        for output, seed in zip(self.outputs, self.split(weights), strict=True):
            for node, g in propagate([(output.node, seed)], on_tensors=False, retain_graph=True):
                if type(g) is not dict:
                    found[node] = found[node] + g if node in found else g
        # A node's rounding error reaches the sum multiplied by the node's gradient.
        values = self.recording.values
        effects = [norm(g * values[node]) for node, g in found.items() if node in values]
        gradients = [np.asarray(found.get(leaf, np.zeros(leaf.shape))) for leaf in self.leaves]
        return Claim(weights, gradients, EPSILON * norm(np.array(effects)))
