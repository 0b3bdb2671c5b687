"""Checking and completing the settings of layers."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from ..core.graph import Shape
from ..core.tensor import Tensor

Sizes: TypeAlias = int | Sequence[int]


def per_axis(name: str, sizes: Sizes, count: int, least: int = 1) -> Shape:
    """One whole number for each of `count` axes, from one for all or one for each."""
    listed = tuple(map(operator.index, sizes if isinstance(sizes, Sequence) else [sizes]))
    if len(listed) not in (1, count) or min(listed) < least:
        raise ValueError(f"{name} must be one or {count} whole numbers of at least {least}, not {sizes}")
    return listed * (count // len(listed))


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise, and list the choices, unless a setting is one of them."""
    if value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")


def check_divides(**pair: int) -> None:
    """The first of two settings must divide the second into equal parts."""
    (part, count), (whole, size) = pair.items()
    if count < 1 or size < 1 or size % count:
        raise ValueError(f"{whole} must be a positive multiple of {part}, but they are {size} and {count}")


def check_spatial(x: Tensor, count: int) -> None:
    """Raise unless an input has channels and `count` spatial axes, with or without a batch."""
    if x.ndim - count not in (1, 2):
        raise ValueError(
            f"a {count}d layer takes an input of {count + 2} axes (batch, channels, then space), "
            f"or {count + 1} without the batch, not one of shape {x.shape}"
        )
