"""Ready-made transformations for `check_equivariance`: permutations, shifts and rotations."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.graph import Array

Axes: TypeAlias = int | Sequence[int] | str | None

RANDOM_TRIES = 12  # Behind a maximum, many transformations leave a fault unseen.


class Symmetry(ABC):
    """A group of transformations, and the axes of each array on which it acts."""

    default: Axes  # The axes if none are given.
    words: tuple[str, ...] = ()  # What may be given in place of axes.

    def __init__(self, *axes: Axes) -> None:
        self.axes = axes or (self.default,)
        if unknown := [x for x in axes if isinstance(x, str) and x not in self.words]:
            raise ValueError(f"{type(self).__name__} takes axes or None for each array, not {unknown[0]!r}")

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that it was made with."""
        return {name: x for name, x in vars(self).items() if name != "axes"}

    def __repr__(self) -> str:
        arguments = [*map(repr, self.axes), *(f"{name}={x!r}" for name, x in self.options.items())]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def axes_of(self, arrays: Sequence[Array], noun: str) -> list[Any]:
        """For each array, a tuple of axes, a word or None. One entry serves all the arrays."""
        entries = self.axes * len(arrays) if len(self.axes) == 1 else self.axes
        if len(entries) != len(arrays):
            raise ValueError(
                f"{self!r} has axes for {len(entries)} arrays, but there are {len(arrays)} {noun}s"
            )
        found: list[Any] = []
        for i, (entry, array) in enumerate(zip(entries, arrays, strict=True)):
            if entry is None or isinstance(entry, str):
                found.append(entry)
                continue
            axes = tuple(np.atleast_1d(entry).tolist())
            if not all(-array.ndim <= axis < array.ndim for axis in axes):
                raise ValueError(f"{self!r} does not fit {noun} {i}, which has shape {array.shape}")
            found.append(axes)
        return found

    @abstractmethod
    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        """Some transformations for axes of these lengths, each with its description, the simplest first."""

    @abstractmethod
    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        """Transform an input."""

    def expect(self, element: Any, array: Array, axes: Any) -> Array:
        """Transform a result. What is masked is not compared."""
        return self.apply(element, array, axes)


def _require_length(array: Array, axes: Sequence[int], length: int, kind: str) -> None:
    if any(array.shape[axis] != length for axis in axes):
        raise ValueError(
            f"a {kind} of {length} does not fit axes {list(axes)} of an array of shape {array.shape}. Give "
            "None for an array that stays as it is, `output=` for results that move in another way, or "
            "invariant=True."
        )


class Permutation(Symmetry):
    """Reorders the items of a set, or the nodes of a graph, in the same way wherever they appear.

    Args:
        *axes: For each array, an axis, a tuple of axes, or None. "indices" is for an array that holds the
            items' numbers, such as a list of edges. One entry serves all arrays. The default is axis 0.

    Example:
        >>> from tinygrad_hw.testing import Permutation
        >>> Permutation(0, (0, 1))  # A graph's features, and both axes of its adjacency matrix.
        Permutation(0, (0, 1))
    """

    default, words = 0, ("indices",)

    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        if (count := sides[0]) > 1:  # These two generate all the others.
            yield "swapping items 0 and 1", np.r_[1, 0, 2:count]
            yield "moving the last item to the front", np.roll(np.arange(count), 1)
            for order in (rng.permutation(count) for _ in range(RANDOM_TRIES)):
                yield f"putting the items in the order {np.array2string(order, threshold=12)}", order

    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        if axes == "indices":
            return np.asarray(np.argsort(element)[array], array.dtype)
        _require_length(array, axes, len(element), "permutation")
        for axis in axes:
            array = array.take(element, axis)
        return array


class Shift(Symmetry):
    """Moves a signal or an image along some axes. What leaves at one end comes back at the other.

    Args:
        *axes: For each array, an axis, a tuple of axes, or None. The default is the last axis.
        stride: The inputs move this many places for each place that the results move.
        border: For a model that does not wrap round, the number of results at each edge that its padding
            reaches. They are not compared, and nor is what came round.
    """

    default = -1

    def __init__(self, *axes: Axes, stride: int = 1, border: int | None = None) -> None:
        super().__init__(*axes)
        if stride < 1 or (border or 0) < 0:
            raise ValueError(f"stride must be at least 1 and border at least 0, not {stride} and {border}")
        self.stride, self.border = stride, border

    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        limits = np.maximum(np.array(sides) // self.stride, 1)
        drawn = [
            rng.integers(0, limits if self.border is None else limits // 2 + 1) for _ in range(RANDOM_TRIES)
        ]
        for steps in [*np.eye(len(sides), dtype=int), *drawn]:
            yield f"shifting by {', '.join(map(str, steps * self.stride))}", steps

    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        return np.roll(array, tuple(element * self.stride), axes)

    def expect(self, element: Any, array: Array, axes: Any) -> Array:
        moved = np.roll(array, tuple(element), axes)
        if self.border is None:
            return moved
        hidden = np.zeros(array.shape, bool)
        for steps, axis in zip(element, axes, strict=True):
            along = np.moveaxis(hidden, axis, 0)
            along[: steps + self.border] = along[max(len(along) - self.border, 0) :] = True
        return np.ma.masked_array(moved, hidden)


class ImageRotation(Symmetry):
    """Turns images by 90, 180 and 270 degrees, which keeps every pixel on the grid.

    Args:
        *axes: For each array, its two axes of height and width, or None. The default is the last two.
        reflections: Whether mirror images are tried too.
    """

    default = (-2, -1)

    def __init__(self, *axes: Axes, reflections: bool = False) -> None:
        super().__init__(*axes)
        self.reflections = reflections

    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        if len(sides) != 2:
            raise ValueError(f"{self!r} needs two axes for each image, as in ImageRotation((2, 3))")
        for mirrored, turns in itertools.product(range(1 + self.reflections), range(4)):
            yield f"{'mirroring and ' if mirrored else ''}turning by {90 * turns} degrees", (mirrored, turns)

    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        mirrored, turns = element
        return np.rot90(np.flip(array, axes[1]) if mirrored else array, turns, axes).copy()


class Rotation(Symmetry):
    """Rotates points or vectors about the origin, in two, three or more dimensions.

    Args:
        *axes: For each array, the axis that holds the coordinates, or None. Two axes rotate a matrix such as
            a covariance. The default is the last axis.
        reflections: Whether mirror images are tried too.
    """

    default = -1

    def __init__(self, *axes: Axes, reflections: bool = False) -> None:
        super().__init__(*axes)
        self.reflections = reflections

    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        size = sides[0]
        if self.reflections:
            yield "mirroring coordinate 0", np.diag([-1.0, *[1.0] * (size - 1)])
        if size > 1:
            quarter = np.eye(size)
            quarter[:2, :2] = [[0, -1], [1, 0]]
            yield "turning coordinates (0, 1) by 90 degrees", quarter
            for _ in range(RANDOM_TRIES):
                matrix = np.linalg.qr(rng.standard_normal((size, size)))[0]
                matrix[0] *= np.sign(np.linalg.det(matrix))
                yield f"rotating by {matrix.round(3).tolist() if size < 4 else 'a random matrix'}", matrix

    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        _require_length(array, axes, len(element), "rotation in a space")
        for axis in axes:
            array = np.moveaxis(np.tensordot(element, array, (1, axis)), 0, axis)
        return array


class Translation(Symmetry):
    """Adds one vector to every point.

    Args:
        *axes: For each array, the axis that holds the coordinates, or None. The default is the last axis.
    """

    default = -1

    def elements(self, sides: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
        for vector in rng.standard_normal((RANDOM_TRIES, sides[0])).round(2):
            yield f"adding {np.array2string(vector, threshold=12)}", vector

    def apply(self, element: Any, array: Array, axes: Any) -> Array:
        _require_length(array, axes, len(element), "translation in a space")
        return np.asarray(np.moveaxis(np.moveaxis(array, axes[0], -1) + element, -1, axes[0]))
