"""Runs the benchmark, and writes its tables and charts."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from . import small, wide
from .machine import limit_to_avx2
from .page import publish

SUITES = {"wide": wide.ROWS, "spectral": wide.SPECTRAL_ROWS, "small": small.ROWS}
CHOICES = "; ".join(f"{suite}, or of its rows {', '.join(rows)}" for suite, rows in SUITES.items())


def chosen_rows(names: list[str]) -> dict[str, tuple[str, ...]]:
    """The rows of each suite that these names of suites and rows ask for. No names ask for all."""
    if unknown := set(names).difference(SUITES, *SUITES.values()):
        raise typer.BadParameter(f"there is no {', '.join(sorted(unknown))}. Choose {CHOICES}")
    chosen = {
        suite: tuple(row for row in rows if not names or suite in names or row in names)
        for suite, rows in SUITES.items()
    }
    return {suite: rows for suite, rows in chosen.items() if rows}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Suites or rows: {CHOICES}.")] = None,
    page: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, help="Gets the tables and chart of each whole suite.")
    ] = Path("docs/performance.md"),
    seed: Annotated[int, typer.Option(help="Draws the small suite's odd sizes.")] = 0,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each engine takes.")] = 7,
    avx2: Annotated[bool, typer.Option("--avx2", help="Keep every engine from using AVX-512.")] = False,
) -> None:
    """Time training steps against PyTorch and JAX. All suites together take 15 to 30 minutes."""
    os.environ["TINYGRAD_HW_CACHE"] = ""  # First calls are timed cold.
    if avx2:
        limit_to_avx2()
    runs = dict.fromkeys(["wide", "spectral"], partial(wide.run, rounds=rounds))
    runs["small"] = partial(small.run, rounds=rounds, seed=seed)
    for suite, rows in chosen_rows(names or []).items():
        report = runs[suite](rows)
        print(report.text)
        if rows == SUITES[suite]:
            publish(page, f"{suite}-avx2" if avx2 else suite, report)


if __name__ == "__main__":
    typer.run(main)
