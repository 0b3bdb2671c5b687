"""The `tinygrad-hw` program."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from importlib import import_module
from typing import Annotated

import typer

from .training import DivergenceError

# Each is a function in the module of the same name.
_COMMANDS = (
    "demo", "train", "predict", "draw", "check",
    "heart", "isolet", "mnist", "shakespeare", "poisson", "gpt2", "finetune",
)  # fmt: skip


def _app(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that is named, if one is, so that it does not wait for the others' imports."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback(invoke_without_command=True)(_overview)
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command()(getattr(import_module(f".commands.{name}", __package__), name))
    return app


def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train models as compiled native code. Start with `tinygrad-hw demo`, which needs no network."""
    if version:
        from importlib import metadata

        print(metadata.version("tinygrad_hw"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A fault that the user can mend takes one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may be in any script, and Windows writes to a pipe or a file in a code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = _app(sys.argv[1:] if arguments is None else arguments)
    try:
        return app(arguments, prog_name="tinygrad-hw", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), status=2)
    except OSError as error:
        return _fail(f"cannot use {error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, DivergenceError) as error:
        return _fail(str(error))
    except MemoryError as error:
        return _fail(f"out of memory ({error}); try a smaller model")
    except BrokenExecutor:
        return _fail(
            "a worker process was killed, perhaps for lack of memory; run again with fewer --workers"
        )


def _fail(message: str, status: int = 1) -> int:
    print("error:", *message.split(), file=sys.stderr)
    return status
