"""`tinygrad-hw draw`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Annotated

import typer

import tinygrad_hw as tg
from tinygrad_hw.drawing.drawer import ViewName
from tinygrad_hw.drawing.picture import format_of
from tinygrad_hw.drawing.style import Direction, Theme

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


def _renaming(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not (old and equals):
        raise ValueError(f"--rename takes OLD=NEW, such as fc=Classifier, not {text!r}")
    return old, new


def draw(
    target: Target,
    shapes: Shapes = None,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", dir_okay=False, help="An .svg, .html, .dot, .png or .pdf file to write."),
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
    direction: Annotated[
        Direction | None, typer.Option(case_sensitive=False, help="Top to bottom, or left to right.")
    ] = None,
    title: Annotated[str, typer.Option(help="A text to write above the picture.")] = "",
    show_parameters: Annotated[
        bool,
        typer.Option("--show-parameters/--no-parameters", help="Draw weights beside the ops that read them."),
    ] = True,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="A text to show for a name, path or class.")
    ] = None,
    theme: Annotated[Theme, typer.Option(help="The colours.")] = "light",
    seed: Seed = 0,
) -> None:
    """Draw a model or a function, run on random inputs of the given shapes."""
    format_of(out)
    names = dict(map(_renaming, rename or ()))
    inputs = example_inputs(target, shapes, seed)
    subject = load_target(target, parse_settings(settings), seed)
    advice = " (give a shape for each input, such as 32,13, or 2,16:int50 for integers)"
    with one_line_errors(f"cannot draw {target}", advice), warnings.catch_warnings():
        warnings.simplefilter("ignore", tg.DrawingWarning)  # It is reported below, as an error.
        picture = tg.draw(
            subject, *inputs, depth=depth, expand=expand or (), fold=fold, gradients=gradients, view=view,
            direction=direction, title=title, show_parameters=show_parameters, rename=names, theme=theme,
        )  # fmt: skip
    picture.save(out)
    if picture.error is not None:
        raise ValueError(f"{described(picture.error)}. Drew {target} up to that op in {out}")
    print(f"Wrote {out}")
