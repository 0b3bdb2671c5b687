"""Tables and progress bars."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the count done so far. Anything but a terminal is sent nothing."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=total)
        yield lambda done: progress.update(task, completed=done)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Names go on the left, and figures on the right."""
    figures = [Column(heading, justify="right") for heading in headings[1:]]
    table = Table(
        headings[0], *figures, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False
    )
    for row in rows:
        table.add_row(*map(str, row))
    # To fit a narrow terminal, it would cut names and figures short. Names may hold brackets and colons.
    Console(width=200, markup=False, emoji=False).print("", table, "")


def print_written(folder: Path, *names: str) -> None:
    print(f"Wrote {', '.join(names[:-1])} and {names[-1]} in {folder}")
