"""Runs the benchmark, and writes its tables and chart."""

from __future__ import annotations

import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from llvmlite.binding import get_host_cpu_name
from matplotlib.figure import Figure

import tinygrad_hw as tg

from .engines import ENGINES, IN_BY_OUT, OURS, PEERS
from .tasks import TASKS, compare_task
from .timing import Timing, compare
from .workloads import workloads

Results = dict[str, dict[str, Timing]]  # By workload, and then by engine.

_TABLES = re.compile(r"(?<=<!-- benchmark -->\n).*(?=<!-- /benchmark -->)", re.DOTALL)


def best_layouts(timings: dict[str, Timing]) -> dict[str, Timing]:
    return {x: min(timings[x], timings.get(x + IN_BY_OUT, timings[x])) for x in OURS + PEERS}


def speedup(timings: dict[str, Timing]) -> float:
    """Our faster compiled interface, against the fastest peer."""
    return min(timings[peer].step for peer in PEERS) / min(timings[ours].step for ours in ("loop", "call"))


def _table(columns: list[str], rows: dict[str, list[str]]) -> str:
    lines = [
        ["step", *columns],
        ["---"] * (len(columns) + 1),
        *([title, *cells] for title, cells in rows.items()),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _speed_table(results: Results) -> str:
    rows = {
        title: [
            *(f"{t[x].step * 1e6:,.{int(t[x].step < 1e-4)}f}" for x in OURS + PEERS),
            f"**{speedup(t):.2f}x**",
        ]
        for title, t in results.items()
    }
    mean = statistics.geometric_mean(map(speedup, results.values()))
    rows["geometric mean"] = [""] * len(OURS + PEERS) + [f"**{mean:.2f}x**"]
    return _table([*OURS, *PEERS, "speed-up"], rows)


def report(usual: Results, odd: Results, tasks: dict[str, tuple[float, float]], seed: int) -> str:
    compilers, engines = ["call", "jax.jit", "torch.compile"], ["call", "eager", "PyTorch", "jax.jit"]
    costs = {
        title: [f"{t[x].compiling:.2f} s" for x in compilers]
        + [f"{t[x].peak_megabytes:.0f} MB" for x in engines]
        for title, t in usual.items()
    }
    others = {
        title: [f"{a * 1e6:,.0f}", f"{b * 1e6:,.0f}", f"**{b / a:.2f}x**"] for title, (a, b) in tasks.items()
    }
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "llvmlite", "torch", "jax"))
    return f"""
{tg.get_num_threads()} cores of a {get_host_cpu_name()} ({platform.machine()}, {platform.system()}); \
Python {platform.python_version()}, {versions}.

Microseconds for each step:

{_speed_table(usual)}

The same at odd sizes, drawn from seed {seed}:

{_speed_table(odd)}

Other jitted functions, in microseconds for each call, with both engines in one process:

{_table(["call", "jax.jit", "speed-up"], others)}

The time to compile, and the peak memory of the whole process:

{_table([f"time, {x}" for x in compilers] + [f"memory, {x}" for x in engines], costs)}

"""


def chart(usual: Results, odd: Results, path: Path) -> None:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for results, shift, label, colour in (
        (usual, -0.2, "usual sizes", "#0072b2"),
        (odd, 0.2, "odd sizes", "#e69f00"),
    ):
        places = [i + shift for i in range(len(results))]
        bars = axes.barh(places, list(map(speedup, results.values())), 0.38, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(usual)), list(usual))
    axes.set(
        xlabel="speed-up over the fastest of PyTorch and JAX", ylim=(len(usual) - 0.5, -0.5), xmargin=0.08
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main(
    page: Annotated[Path, typer.Option(help="The page whose tables and chart are replaced.")] = Path(
        "docs/performance.md"
    ),
    seed: Annotated[int, typer.Option(help="Draws the odd sizes.")] = 0,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each engine takes.")] = 7,
) -> None:
    """Time training steps against PyTorch and JAX. It takes some ten minutes."""
    text = page.read_text(encoding="utf-8")
    usual: Results = {}
    odd: Results = {}
    for results, drawn in ((usual, workloads()), (odd, workloads(seed))):
        for work in drawn:
            results[work.title] = best_layouts(compare(work, ENGINES, rounds))
            print(f"{work.title}: {speedup(results[work.title]):.2f}x", flush=True)
    tasks = {title: compare_task(task, rounds) for title, task in TASKS.items()}
    page.write_text(_TABLES.sub(lambda _: report(usual, odd, tasks, seed), text), encoding="utf-8")
    chart(usual, odd, page.parent / "images" / "performance.png")


if __name__ == "__main__":
    typer.run(main)
