"""Flags and checks that the commands share."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[
    int, typer.Option(min=0, help="Seeds every random choice, so a run can be repeated exactly.")
]
Eager = Annotated[bool, typer.Option("--eager", help="Train without the compiler, which is much slower.")]
Out = Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="Where to write.")]
Epochs = Annotated[int, typer.Option(min=1, help="Passes over the training rows.")]


def finite(value: float) -> float:
    """A range alone lets NaN through."""
    if not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def positive(value: float) -> float:
    if finite(value) <= 0:
        raise typer.BadParameter(f"{value} is not above 0.")
    return value


Prompt = Annotated[str, typer.Option(help="The text to continue.")]
Length = Annotated[int, typer.Option(min=0, help="How many tokens to add to it.")]
Temperature = Annotated[float, typer.Option(callback=positive, help="Lower favours the likelier tokens.")]
