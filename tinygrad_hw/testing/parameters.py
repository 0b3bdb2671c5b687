"""Finding where a hand-written layer's backward pass leaves the gradients of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core import tree
from .conventions import MOMENTUM, RATE, names_gradient_of
from .layers import Layers, Path

# With this learning rate, a parameter's own value is lost in the rounding of its update.
_HUGE_RATE = 2.0**100


class Pass(NamedTuple):
    """What one forward and backward pass left."""

    inputs: list[Any]  # The inputs' gradients.
    spare: dict[Path, Any]  # Any further gradients that backward returned.
    before: dict[Path, Any]  # The layers' values between the two halves,
    after: dict[Path, Any]  # and at the end.


Backprop = Callable[[Mapping[Path, Any], float], Pass]  # Given some of the layers' values, and a rate.
Total = Callable[[Mapping[Path, Any]], float]  # A weighted sum of the results, given some of them.


def spelled(path: Path) -> str:
    """As in `layers[0].W`."""
    return "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path).removeprefix(".")


class Parameters:
    """A gradient is stored under a name such as `dW`, returned, or subtracted from its parameter."""

    def __init__(self, layers: Layers, constants: list[Path]) -> None:
        self.layers = layers
        self.unpaired = constants
        self.stored: dict[Path, Path] = {}
        self.returned: dict[Path, Path] = {}
        self.updated: list[Path] = []
        self.rows = 1  # What an update is divided by, if it is a mean over the batch.

    @property
    def paths(self) -> list[Path]:
        return [*self.stored, *self.returned, *self.updated]

    def _drop_paired(self) -> None:
        """An array may go by several names."""
        start = self.layers.start
        taken = [*self.paths, *(path for path in self.stored.values() if path in start)]
        arrays = {id(start[path]) for path in taken if isinstance(start[path], np.ndarray)}
        self.unpaired = [
            path for path in self.unpaired if path not in taken and id(start[path]) not in arrays
        ]

    def find(self, backprop: Callable[..., Pass], total: Total, rows: int) -> None:
        """`backprop` also takes a `factor` for the result's gradient, and differentiates `total`."""
        trial = backprop({}, 1)
        written = {
            path: x for path, x in trial.after.items() if not np.array_equal(x, trial.before.get(path, ()))
        }
        self._match_names(trial, written)
        self._match_returned(trial.spare)
        if moved := [path for path in self.unpaired if path in written]:
            self._match_updates(backprop, total, moved, rows)
        elif not self.paths:
            inputs = tree.leaves(trial.inputs)
            self._match_shapes({p: x for p, x in written.items() if not any(x is y for y in inputs)}, total)

    def _match_names(self, trial: Pass, written: dict[Path, Any]) -> None:
        """A gradient that stays all zeros counts too, since it may have been forgotten."""
        zeros = [path for path, x in trial.after.items() if isinstance(x, np.ndarray) and not x.any()]
        for path in self.unpaired:
            homes = [*written, *zeros] if isinstance(self.layers.start[path], np.ndarray) else written
            home = next((home for home in homes if names_gradient_of(home, path)), None)
            if home is not None and path in self.unpaired:
                self.stored[path] = home
                self._drop_paired()

    def _match_shapes(self, written: dict[Path, Any], total: Total) -> None:
        """Where no name tells, a parameter gets the array of its shape that comes closest to its slope."""
        for path in self.unpaired:
            value = self.layers.start[path]
            homes = [
                p
                for p, x in written.items()
                if np.shape(x) == np.shape(value) and p not in self.stored.values()
            ]
            if homes and np.ndim(value) and path in self.unpaired:
                shift = np.random.default_rng(0).standard_normal(value.shape)
                if slope := self._slope(total, {path: shift}):
                    gaps = {home: abs(np.sum(written[home] * shift) - slope) for home in homes}
                    self.stored[path] = min(gaps, key=gaps.__getitem__)
                    self._drop_paired()

    def _match_updates(
        self, backprop: Callable[..., Pass], total: Total, moved: list[Path], rows: int
    ) -> None:
        """With momentum or weight decay, a step is no multiple of the gradient, and so does not show it."""
        if any(MOMENTUM.fullmatch(str(path[-1])) and np.any(x) for path, x in self.layers.start.items()):
            return
        once, twice = (self._steps(partial(backprop, factor=k), {}, moved) for k in (1, 2))
        self.updated = [p for p in moved if np.any(once[p]) and np.allclose(twice[p], 2 * once[p], 1e-9, 0)]
        self._drop_paired()
        length = np.sqrt(sum(np.sum(once[path] ** 2) for path in self.updated))
        slope = self._slope(total, {path: once[path] / length for path in self.updated})
        self.rows = rows if np.isclose(slope, rows * length, rtol=0.1, atol=0) else 1

    def _slope(self, total: Total, direction: Mapping[Path, Any]) -> float:
        """A rough one, by a single centred difference."""
        start = self.layers.start
        low, high = (total({p: start[p] + step * x for p, x in direction.items()}) for step in (-1e-6, 1e-6))
        return (high - low) / 2e-6

    def _match_returned(self, spare: dict[Path, Any]) -> None:
        """Returned gradients go to the parameters by name, or else by shape and in order."""
        start = self.layers.start
        for place, gradient in spare.items():
            arrays = [path for path in self.unpaired if isinstance(start[path], np.ndarray)]
            named = [x for x in arrays if x[-1] == place[-1] and len(place) > 1]
            named += [x for x in arrays if names_gradient_of(place[-1:], x[-1:])]
            alike = [x for x in arrays if np.squeeze(start[x]).shape == np.squeeze(gradient).shape]
            if fitting := named or alike or arrays:
                self.returned[fitting[0]] = place
                self._drop_paired()

    def _steps(self, backprop: Backprop, values: Mapping[Path, Any], paths: list[Path]) -> dict[Path, Any]:
        rates = {path: _HUGE_RATE for path in self.layers.start if RATE.fullmatch(str(path[-1]))}
        done = backprop({**values, **rates}, _HUGE_RATE)
        steps = {path: np.subtract(done.before[path], done.after[path]) for path in paths}
        return {path: np.where(np.abs(step) > 1e6, step, 0) / _HUGE_RATE for path, step in steps.items()}

    def gradients(self, backprop: Backprop, values: Mapping[Path, Any]) -> tuple[list[Any], list[Any]]:
        """Those of the inputs, and those of the parameters, at these values of the latter."""
        start = self.layers.start
        cleared = {home: np.zeros_like(start[home]) for home in self.stored.values() if home in start}
        done = backprop({**cleared, **values}, 1)
        found = {path: done.after.get(home) for path, home in self.stored.items()}
        found |= {path: done.spare.get(place) for path, place in self.returned.items()}
        if self.updated:
            found |= {p: self.rows * step for p, step in self._steps(backprop, values, self.updated).items()}
        return done.inputs, [_shaped(found[path], np.shape(start[path])) for path in self.paths]

    def unchecked(self, forward: Callable[[Mapping[Path, Any]], Any]) -> list[Path]:
        """The arrays that the result depends on, and for which no gradient was found."""
        start, found = self.layers.start, []
        for path in self.unpaired:
            with suppress(Exception):
                if isinstance(start[path], np.ndarray):
                    results = (tree.leaves(forward(x)) for x in ({}, {path: 1.1 * start[path] + 0.1}))
                    found += [path] * (not all(map(np.array_equal, *results)))
        return found


def _shaped(gradient: Any, shape: tuple[int, ...]) -> Any:
    """A bias of shape (1, n) may have a gradient of shape (n,), since its update broadcasts."""
    fits = gradient is not None and np.squeeze(gradient).shape == tuple(side for side in shape if side != 1)
    return np.reshape(gradient, shape) if fits else gradient
