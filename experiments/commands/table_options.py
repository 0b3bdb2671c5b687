"""Flags that `train` and `predict` share."""

from __future__ import annotations

import inspect
import io
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from tinygrad_hw import nn

from ..tables.network import Architecture
from ..tables.reading.timestamps import Order
from .targets import from_file

_READING = "How to read the file"


def _text_encoding(name: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name or "utf-8")
    except LookupError as error:
        raise typer.BadParameter(f"{name} is not a text encoding, such as cp1252.") from error
    return name


TableFile = Annotated[
    Path,
    typer.Argument(
        exists=True, dir_okay=False, metavar="FILE", help="A CSV file, a workbook or a Parquet file."
    ),
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row names the columns.",
        show_default="worked out",
        rich_help_panel=_READING,
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    Option(help="The decimal mark.", show_default="worked out", rich_help_panel=_READING),
]
Encoding = Annotated[
    str | None,
    Option(
        callback=_text_encoding,
        help="Such as cp1252. The model remembers it.",
        show_default="UTF-8",
        rich_help_panel=_READING,
    ),
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="WORD", help="A word or code for a missing value; repeatable.", rich_help_panel=_READING),
]
DateOrder = Annotated[
    Order | None,
    Option(help="The order of day, month and year.", show_default="worked out", rich_help_panel=_READING),
]
Sheet = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The workbook's sheet, by name or number.",
        show_default="the only one that fits",
        rich_help_panel=_READING,
    ),
]
OwnModel = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE.py:NAME",
        help="Your own architecture: a class or function, called with the numbers of inputs and outputs.",
    ),
]


def source_file(own_model: str | None) -> Path | None:
    if own_model is None:
        return None
    if not (file := own_model.rpartition(":")[0]):
        raise typer.BadParameter(f"{own_model} is not of the form file.py:Name.", param_hint="'--model'")
    return Path(file)


def load_architecture(own_model: str | None) -> Architecture | None:
    """One that is built already, or takes no arguments, must have the right sizes by itself."""
    if own_model is None:
        return None
    found = from_file(own_model)
    if isinstance(found, nn.Module):
        return lambda inputs, outputs: found
    return found if inspect.signature(found).parameters else lambda inputs, outputs: found()


def refuse_overwriting(out: Path, *inputs: Path | None, is_model: bool) -> None:
    """Only a model replaces a model, and it replaces nothing else."""
    if not out.is_file():
        return
    with out.open("rb") as file:
        start = file.read(9)
    holds_model = out.suffix == ".safetensors" or start.endswith(b"\0\0{")  # A length, and then JSON.
    if any(path and path.exists() and out.samefile(path) for path in inputs):
        cause = "is also an input"
    elif start and holds_model != is_model:
        cause = "holds a model" if holds_model else "exists and is not a model"
    else:
        return
    raise typer.BadParameter(f"{out} {cause}; choose another name.", param_hint="'--out'")
