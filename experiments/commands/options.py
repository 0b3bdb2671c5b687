"""Flags and checks that the commands share."""

from __future__ import annotations

import math
from typing import Annotated

import typer

Seed = Annotated[
    int, typer.Option(min=0, help="Seeds every random choice, so a run can be repeated exactly.")
]
Eager = Annotated[bool, typer.Option("--eager", help="Train without the compiler, which is much slower.")]


def finite(value: float) -> float:
    """A range alone lets NaN through."""
    if not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def positive(value: float) -> float:
    if finite(value) <= 0:
        raise typer.BadParameter(f"{value} is not above 0.")
    return value
