"""Tables and charts, and their places on the page of results."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Report(NamedTuple):
    text: str
    figure: Figure | None = None


def table(columns: list[str], rows: dict[str, list[str]]) -> str:
    lines = [
        ["step", *columns],
        ["---"] * (len(columns) + 1),
        *([title, *cells] for title, cells in rows.items()),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(titles: list[str], ratios: dict[str, list[float]], label: str) -> Figure:
    """Two bars for each step, one from each of the named series."""
    figure = Figure(figsize=(8, 1 + 0.4 * len(titles)), layout="constrained")
    axes = figure.subplots()
    for (name, series), shift, colour in zip(
        ratios.items(), (-0.2, 0.2), ("#0072b2", "#e69f00"), strict=True
    ):
        bars = axes.barh([i + shift for i in range(len(titles))], series, 0.38, label=name, color=colour)
        axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(titles)), titles)
    axes.set(xlabel=label, xmargin=0.08, ymargin=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def publish(page: Path, section: str, report: Report) -> None:
    """Replace what stands between the section's two markers. A page without them gains them at its end."""
    opening, closing = f"<!-- {section} -->\n", f"<!-- /{section} -->\n"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    after = rest.partition(closing)[2]
    text = report.text.strip()
    if report.figure:
        image = Path("images", f"performance-{section}.png")
        (page.parent / image.parent).mkdir(exist_ok=True)
        report.figure.savefig(page.parent / image, dpi=110)
        text = f"![The speed-up of each step]({image.as_posix()})\n\n{text}"
    page.write_text(f"{before}{opening}\n{text}\n\n{closing}{after}", encoding="utf-8")
