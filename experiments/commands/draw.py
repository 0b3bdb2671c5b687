"""`tinygrad-hw draw`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Annotated

import typer

import tinygrad_hw as tg
from tinygrad_hw.drawing.drawer import ViewName
from tinygrad_hw.drawing.picture import format_of

from .options import Seed
from .targets import (
    Settings,
    Shapes,
    Target,
    described,
    example_inputs,
    load_target,
    one_line_errors,
    parse_settings,
)


def draw(
    target: Target,
    shapes: Shapes = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", dir_okay=False, help="An .svg, .dot, .png or .pdf file to write.")
    ] = Path("graph.svg"),
    settings: Settings = None,
    depth: Annotated[int | None, typer.Option(min=0, help="How many levels of modules to open.")] = None,
    expand: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A module to open fully, such as `blocks.0`.")
    ] = None,
    fold: Annotated[bool, typer.Option(help="Draw repeated blocks and steps once.")] = True,
    gradients: Annotated[
        bool, typer.Option("--gradients", help="Colour by gradient size, and mark what is wrong.")
    ] = False,
    view: Annotated[ViewName, typer.Option(help="Which graph to draw.")] = "forward",
    seed: Seed = 0,
) -> None:
    """Draw a model or a function, run on random inputs of the given shapes."""
    format_of(out)
    inputs = example_inputs(target, shapes, seed)
    subject = load_target(target, parse_settings(settings), seed)
    advice = "" if inputs else " (give a shape for each input, such as 32,13)"
    with one_line_errors(f"cannot draw {target}{advice}"), warnings.catch_warnings():
        warnings.simplefilter("ignore", tg.DrawingWarning)  # It is reported below, as an error.
        picture = tg.draw(
            subject, *inputs, depth=depth, expand=expand or (), fold=fold, gradients=gradients, view=view
        )
    picture.save(out)
    if picture.error is not None:
        raise ValueError(f"{described(picture.error)}. Drew {target} up to that op in {out}")
    print(f"Wrote {out}")
