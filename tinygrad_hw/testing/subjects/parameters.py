"""Finding where a hand-written layer's backward pass leaves the gradients of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core import tree
from ..numerics.differences import norm
from .conventions import MOMENTUM, RATE, WEIGHT, names_gradient_of
from .layers import Layers, Path

# With this learning rate, a parameter's own value is lost in the rounding of its update.
_HUGE_RATE = 2.0**100
_CLOSE = 0.1  # An array within this share of a parameter's gradient is meant to be that gradient.


class Pass(NamedTuple):
    """What one forward and backward pass left."""

    inputs: list[Any]  # The inputs' gradients.
    spare: dict[Path, Any]  # Any further gradients that backward returned.
    before: dict[Path, Any]  # The layers' values between the two halves,
    after: dict[Path, Any]  # and at the end.
    local: dict[Path, Any]  # The arrays in backward's local variables, if they were watched.


Backprop = Callable[[Mapping[Path, Any], float], Pass]  # Given some of the layers' values, and a rate.
Total = Callable[[Mapping[Path, Any]], float]  # A weighted sum of the results, given some of them.


def spelled(path: Path) -> str:
    """As in `layers[0].W`."""
    return "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path).removeprefix(".")


class Parameters:
    """A gradient is stored, returned, subtracted from its parameter, or left in a local variable."""

    def __init__(self, layers: Layers, constants: list[Path]) -> None:
        self.layers = layers
        self.unpaired = constants
        self.stored: dict[Path, Path] = {}
        self.returned: dict[Path, Path] = {}
        self.updated: list[Path] = []
        self.local: dict[Path, Path] = {}
        self.moved: list[Path] = []  # Those that backward changes.
        self.factors: dict[Path, int] = {}  # The number of rows, where a step takes the mean over the batch.
        self.watches_locals = False

    @property
    def paths(self) -> list[Path]:
        return [*self.stored, *self.returned, *self.updated, *self.local]

    def _drop_paired(self) -> None:
        """An array may go by several names."""
        start = self.layers.start
        taken = [*self.paths, *(path for path in self.stored.values() if path in start)]
        arrays = {id(start[path]) for path in taken if isinstance(start[path], np.ndarray)}
        self.unpaired = [
            path for path in self.unpaired if path not in taken and id(start[path]) not in arrays
        ]

    def find(self, backprop: Callable[..., Pass], total: Total, rows: int, factor: float) -> None:
        """`backprop` differentiates `total`, and also takes a factor for the result's gradient.

        What grows with that `factor` may be a gradient. It is 1 for a loss's backward, which takes none.
        """
        self.watches_locals = True
        trial, scaled = backprop({}, 1), backprop({}, 1, factor=factor)
        self.watches_locals = False
        written = {
            path: x for path, x in trial.after.items() if not np.array_equal(x, trial.before.get(path, ()))
        }
        # A gradient that stays all zeros counts too, since it may have been forgotten.
        zeros = {path: x for path, x in trial.after.items() if isinstance(x, np.ndarray) and not x.any()}
        self._match_names(self.stored, self.unpaired, written | zeros, written)
        self._match_returned(trial.spare)
        self.moved = [path for path in self.unpaired if path in written]
        found = self._match_updates(backprop, factor)
        local = _linear(trial.local, scaled.local, factor)
        self._match_names(self.local, self.moved, trial.local, {})
        self._match_values(self.local, self.moved, local, total, [1, rows], must_be_close=True)
        found |= {path: trial.local[home] for path, home in self.local.items()}
        self._find_factors(found, total, rows)
        self.watches_locals = bool(self.local)
        inputs = tree.leaves(trial.inputs)
        unnamed = {
            path: x
            for path, x in written.items()
            if not (
                path in self.moved
                or any(x is y for y in inputs)
                or (factor != 1 and np.array_equal(x, scaled.after.get(path, ())))
            )
        }
        still = [path for path in self.unpaired if path not in self.moved]
        # Beside layers whose gradients were found, one with none may just hold constants.
        likely = [path for path in still if not self.paths or self._has_trained_sibling(path)]
        self._match_values(self.stored, still, unnamed, total, [1], must_be_close=True)
        self._match_values(self.stored, likely, unnamed, total, [1], must_be_close=False)

    def _has_trained_sibling(self, path: Path) -> bool:
        return any(other[:-1] == path[:-1] for other in self.paths)

    def _match_names(
        self,
        homes: dict[Path, Path],
        paths: list[Path],
        for_arrays: Collection[Path],
        for_numbers: Collection[Path],
    ) -> None:
        for path in paths:
            candidates = for_arrays if isinstance(self.layers.start[path], np.ndarray) else for_numbers
            home = next((home for home in candidates if names_gradient_of(home, path)), None)
            if home is not None and path in self.unpaired:
                homes[path] = home
                self._drop_paired()

    def _match_values(
        self,
        homes: dict[Path, Path],
        paths: list[Path],
        arrays: Mapping[Path, Any],
        total: Total,
        factors: list[int],
        must_be_close: bool,
    ) -> None:
        """Where no name tells, a parameter gets the array of its size that comes closest to its gradient."""
        for path in paths:
            value = self.layers.start[path]
            free = [p for p, x in arrays.items() if _sides(x) == _sides(value) and p not in homes.values()]
            if not (free and np.ndim(value) and path in self.unpaired):
                continue
            shifts = np.random.default_rng(0).standard_normal((3, *value.shape))
            slopes = np.array([self._slope(total, {path: shift}) for shift in shifts])
            claims = {home: shifts.reshape(3, -1) @ np.ravel(arrays[home]) for home in free}
            gaps = {home: min(norm(k * claim - slopes) for k in factors) for home, claim in claims.items()}
            best = min(gaps, key=gaps.__getitem__)
            if slopes.any() and (gaps[best] < _CLOSE * norm(slopes) or not must_be_close):
                homes[path] = best
                self._drop_paired()

    def _match_updates(self, backprop: Callable[..., Pass], factor: float) -> dict[Path, Any]:
        """Returns the steps that show a gradient. With momentum or weight decay, none is a multiple of it."""
        has_momentum = any(MOMENTUM.fullmatch(str(p[-1])) and np.any(x) for p, x in self.layers.start.items())
        if has_momentum or not self.moved:
            return {}
        plain, scaled = (self._steps(partial(backprop, factor=k), {}, self.moved) for k in (1, factor))
        steps = _linear(plain, scaled, factor)
        self.updated = list(steps)
        self._drop_paired()
        return steps

    def _find_factors(self, gradients: Mapping[Path, Any], total: Total, rows: int) -> None:
        """A layer's step may take the mean over the batch, but then for all its parameters."""
        start = self.layers.start
        fitting = {p: _shaped(g, np.shape(start[p])) for p, g in gradients.items()}
        fitting = {p: g for p, g in fitting.items() if np.shape(g) == np.shape(start[p]) and np.any(g)}
        for owner in {path[:-1] for path in fitting}:
            own = {path: g for path, g in fitting.items() if path[:-1] == owner}
            length = norm(np.array(list(map(norm, own.values()))))
            slope = self._slope(total, {path: g / length for path, g in own.items()})
            if np.isclose(slope, rows * length, rtol=_CLOSE, atol=0):
                self.factors |= dict.fromkeys(own, rows)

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
        found: dict[Path, Any] = {path: done.after.get(home) for path, home in self.stored.items()}
        found |= {path: done.spare.get(place) for path, place in self.returned.items()}
        found |= {path: done.local.get(home) for path, home in self.local.items()}
        if self.updated:
            found |= self._steps(backprop, values, self.updated)
        found |= {path: rows * found[path] for path, rows in self.factors.items()}
        return done.inputs, [_shaped(found[path], np.shape(start[path])) for path in self.paths]

    def unchecked(self, forward: Callable[[Mapping[Path, Any]], Any]) -> list[Path]:
        """The arrays that the result depends on, and for which no gradient was found."""
        start, found = self.layers.start, []
        for path in self.unpaired:
            with suppress(Exception):
                if isinstance(start[path], np.ndarray):
                    before, after = (tree.leaves(forward(x)) for x in ({}, {path: 1.1 * start[path] + 0.1}))
                    if not all(map(np.array_equal, before, after)):
                        found.append(path)
        return found

    def seems_trained(self, path: Path) -> bool:
        """Whether an array with no gradient is a parameter, and no constant such as a running mean."""
        return path in self.moved or any(WEIGHT.fullmatch(str(key)) for key in path[-2:])


def _linear(plain: Mapping[Path, Any], scaled: Mapping[Path, Any], factor: float) -> dict[Path, Any]:
    """The arrays that grew by the same factor as the result's gradient."""
    alike = {path: x for path, x in plain.items() if path in scaled and np.shape(scaled[path]) == np.shape(x)}
    return {p: x for p, x in alike.items() if np.any(x) and np.allclose(scaled[p], factor * x, 1e-9, 0)}


def _sides(array: Any) -> list[int]:
    """Its shape, whatever the order of the axes, and without those of length 1."""
    return sorted(np.squeeze(array).shape)


def _shaped(gradient: Any, shape: tuple[int, ...]) -> Any:
    """A bias of shape (1, n) may have a gradient of shape (n,), since its update broadcasts."""
    fits = gradient is not None and np.squeeze(gradient).shape == tuple(side for side in shape if side != 1)
    return np.reshape(gradient, shape) if fits else gradient
