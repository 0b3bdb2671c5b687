"""The progress bar."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from .history import History

# Takes the steps done in the present epoch, how many it has if that is known, and its loss so far.
Report: TypeAlias = Callable[[int, int | None, float | None], None]

_SECONDS_BETWEEN = 0.1


@contextmanager
def progress_bar(history: History, epochs: int, wanted: bool) -> Iterator[Report]:
    """A bar on a terminal or in a notebook. Anywhere else, nothing is written."""
    if not wanted or not (_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())):
        yield lambda done, steps, loss: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        BarColumn(20),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[scores]}"),
    )
    bar = Progress("{task.description}", *columns, disable=True)
    task = bar.add_task("", total=epochs, completed=history.epochs, scores="")
    drawn_at = -_SECONDS_BETWEEN

    def picture(done: int = 0, steps: int | None = None, loss: float | None = None) -> Any:
        place = f"epoch {history.epochs + bool(done)}/{epochs}"
        if done:
            place += f" step {done}/{steps or '?'}"
        completed = history.epochs + (min(done / steps, 1) if steps else 0)
        bar.update(task, description=place, completed=completed, scores=_scores(history, loss))
        return bar.make_tasks_table(bar.tasks)

    def report(done: int, steps: int | None, loss: float | None) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at >= _SECONDS_BETWEEN:
            drawn_at = time.monotonic()
            draw(picture(done, steps, loss))

    with (_notebook_display if _in_notebook() else _terminal_display)(picture()) as draw:
        yield report
        draw(picture())


def _scores(history: History, loss: float | None) -> str:
    losses = history.loss if loss is None else [loss]
    text = [f"loss {value:.4g}" for value in losses[-1:]]
    text += [f"validation {value:.4g}" for value in history.validation_loss[-1:]]
    text += [f"({value:.1%})" for value in history.validation_accuracy[-1:]]
    return " ".join(text)


def _in_notebook() -> bool:
    """A notebook's shell has a kernel, and IPython on a terminal has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _notebook_display(first: Any) -> Iterator[Callable[[Any], None]]:
    """rich's own live display would need ipywidgets."""
    yield sys.modules["IPython"].display.display(first, display_id=True).update


@contextmanager
def _terminal_display(first: Any) -> Iterator[Callable[[Any], None]]:
    from rich.console import Console
    from rich.live import Live

    # What is printed meanwhile goes above the bar, unless it is on its way to a file.
    console = Console(stderr=True)
    with Live(first, console=console, auto_refresh=False, redirect_stdout=sys.stdout.isatty()) as live:
        yield lambda picture: live.update(picture, refresh=True)
