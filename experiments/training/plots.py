"""The studies' figures."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_hw.io import replacing

from .history import History

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure


@contextmanager
def saved_figure(path: Path, title: str, size: tuple[float, float], grid: bool = True) -> Iterator[Figure]:
    # Without pyplot, there is no need of a display and no global state.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Users' labels are text, dollar signs and all, and the font may lack their script.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=size, dpi=110, layout="constrained")
        figure.suptitle(title)
        yield figure
        for axes in figure.axes if grid else ():
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        with replacing(path) as draft:
            figure.savefig(draft)


def _plain_log_ticks(axis: Axis) -> None:
    """Powers of ten alone are too few on a short axis."""
    from matplotlib.ticker import LogLocator

    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter("")


def plot_history(path: Path, history: History, title: str, unit: str = "epoch") -> None:
    """The loss and the accuracy, side by side."""
    panels = [("loss", 1, history.loss, history.validation_loss)]
    if history.accuracy:
        panels.append(("accuracy (%)", 100, history.accuracy, history.validation_accuracy))
    epochs = np.arange(1, history.epochs + 1)
    with saved_figure(path, title, (4.5 * len(panels), 3.6)) as figure:
        for position, (name, factor, training, held_out) in enumerate(panels, start=1):
            axes = figure.add_subplot(1, len(panels), position, xlabel=unit, ylabel=name)
            for label, curve in (("training rows", training), ("held-out rows", held_out)):
                if curve:
                    axes.plot(
                        epochs, np.multiply(curve, factor), ".-" if len(curve) < 20 else "-", label=label
                    )
            # The first few losses can dwarf the rest.
            if name == "loss" and min(training) > 0 and max(training) > 10 * min(training):
                axes.set_yscale("log")
                _plain_log_ticks(axes.yaxis)
            axes.legend(frameon=False)


def plot_errors(
    path: Path, trials: Mapping[str, tuple[int, Sequence[float]]], title: str, omit: Sequence[str] = ()
) -> None:
    """Error against size. `trials` gives each model's parameter count, and its errors as fractions."""
    with saved_figure(path, title, (8.5, 4.6)) as figure:
        axes = figure.add_subplot(xlabel="parameters", ylabel="error (%)", xscale="log")
        axes.axhline(5, color="grey", linestyle="--", linewidth=1, label="5% error")
        # Models can have the same size, so each has its own marker, which it keeps when another is left out.
        for index, (name, (parameters, errors)) in enumerate(trials.items()):
            if name not in omit:
                percent, colour = np.multiply(errors, 100), f"C{index}"
                axes.plot([parameters] * len(errors), percent, "_", color=colour, alpha=0.35, markersize=7)
                axes.errorbar(
                    parameters,
                    percent.mean(),
                    percent.std(ddof=1) if len(errors) > 1 else None,
                    fmt="os^vD<>PX*"[index % 10],
                    color=colour,
                    markeredgecolor="black",
                    markeredgewidth=0.5,
                    capsize=7,
                    label=name,
                )
        _plain_log_ticks(axes.xaxis)
        figure.legend(loc="outside right center", frameon=False, title="mean, sd and each trial")
