"""The wide and the spectral suite: research architectures, against eager and compiled PyTorch."""

from __future__ import annotations

import statistics
from collections.abc import Collection

from .architectures import ARCHITECTURES, SPECTRAL
from .arithmetic import blas_rate, operations
from .machine import describe, fresh_process
from .page import Report, chart, table
from .timing import Results, Timing, compare

ROWS, SPECTRAL_ROWS = tuple(ARCHITECTURES), tuple(SPECTRAL)
_ALL = ARCHITECTURES | SPECTRAL
PEERS = ("PyTorch", "torch.compile")
ENGINES = ("call", "eager", *PEERS)


def speedup(timings: dict[str, Timing]) -> float:
    """Our compiled step, against the faster PyTorch."""
    return min(timings[peer].step for peer in PEERS) / timings["call"].step


def eager_speedup(timings: dict[str, Timing]) -> float:
    return timings["PyTorch"].step / timings["eager"].step


def speed_table(results: Results) -> str:
    rows = {
        name: [
            *(f"{t[x].step * 1e3:,.2f}" for x in ENGINES),
            f"**{speedup(t):.2f}x**",
            f"{eager_speedup(t):.2f}x",
        ]
        for name, t in results.items()
    }
    compiled, eager = (statistics.geometric_mean(map(f, results.values())) for f in (speedup, eager_speedup))
    rows["geometric mean"] = [*[""] * len(ENGINES), f"**{compiled:.2f}x**", f"{eager:.2f}x"]
    return table([*ENGINES, "speed-up", "eager speed-up"], rows)


def cost_table(results: Results, counts: dict[str, int], blas: float) -> str:
    compilers, rows = ("call", "torch.compile"), {}
    for name, t in results.items():
        rate = counts[name] / t["call"].step
        waits = (f"{t[x].compiling:.1f} s" for x in compilers)
        arithmetic = f"{counts[name] / 1e9:.3g}", f"{rate / 1e9:.0f}", f"{rate / blas:.0%}"
        rows[name] = [_ALL[name].title, *arithmetic, *waits]
    return table(["model", "GFLOP", "GFLOP/s", "of BLAS", *(f"first step, {x}" for x in compilers)], rows)


def run(rows: Collection[str], rounds: int) -> Report:
    results: Results = {}
    for name in filter(rows.__contains__, _ALL):
        timings = results[name] = compare(_ALL[name], ENGINES, rounds)
        print(f"{name}: {speedup(timings):.2f}x, eager {eager_speedup(timings):.2f}x", flush=True)
    with fresh_process() as process:
        blas = process.submit(blas_rate).result()
        counts = {name: process.submit(operations, _ALL[name]).result() for name in results}
    text = f"""
{describe("torch")}

Milliseconds for each step:

{speed_table(results)}

Our compiled step's products, against BLAS's {blas / 1e9:.0f} GFLOP/s, and the extra time of the first step:

{cost_table(results, counts, blas)}
"""
    bars = {
        "compiled, over the faster PyTorch": list(map(speedup, results.values())),
        "eager, over eager PyTorch": list(map(eager_speedup, results.values())),
    }
    return Report(text, chart(list(results), bars, "speed-up"))
