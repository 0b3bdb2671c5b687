"""The small suite: seven steps at usual and odd sizes, and other functions, against PyTorch and JAX."""

from __future__ import annotations

import statistics
from collections.abc import Collection

from .engines import ENGINES, IN_BY_OUT, OURS, PEERS
from .machine import describe, fresh_process
from .page import Report, chart, table
from .tasks import TASKS, compare_task
from .timing import Results, Timing, compare
from .workloads import workloads

# One name for each of `workloads`, and one for all of `TASKS`.
STEPS = ("tiny_mlp", "one_row_mlp", "mlp", "large_mlp", "cnn", "small_gpt", "lstm")
ROWS = (*STEPS, "functions")


def best_layouts(timings: dict[str, Timing]) -> dict[str, Timing]:
    return {x: min(timings[x], timings.get(x + IN_BY_OUT, timings[x])) for x in OURS + PEERS}


def speedup(timings: dict[str, Timing]) -> float:
    """Our faster compiled interface, against the fastest peer."""
    return min(timings[peer].step for peer in PEERS) / min(timings[ours].step for ours in ("loop", "call"))


def _speed_table(results: Results) -> str:
    rows = {
        title: [
            *(f"{t[x].step * 1e6:,.{int(t[x].step < 1e-4)}f}" for x in OURS + PEERS),
            f"**{speedup(t):.2f}x**",
        ]
        for title, t in results.items()
    }
    if results:
        mean = statistics.geometric_mean(map(speedup, results.values()))
        rows["geometric mean"] = [""] * len(OURS + PEERS) + [f"**{mean:.2f}x**"]
    return table([*OURS, *PEERS, "speed-up"], rows)


def _text(usual: Results, odd: Results, tasks: dict[str, tuple[float, float]], seed: int) -> str:
    compilers, engines = ["call", "jax.jit", "torch.compile"], ["call", "eager", "PyTorch", "jax.jit"]
    costs = {
        title: [f"{t[x].compiling:.2f} s" for x in compilers]
        + [f"{t[x].peak_megabytes:.0f} MB" for x in engines]
        for title, t in usual.items()
    }
    others = {
        title: [f"{a * 1e6:,.0f}", f"{b * 1e6:,.0f}", f"**{b / a:.2f}x**"] for title, (a, b) in tasks.items()
    }
    return f"""
{describe("torch", "jax")}

Microseconds for each step:

{_speed_table(usual)}

The same at odd sizes, drawn from seed {seed}:

{_speed_table(odd)}

Other jitted functions, in microseconds for each call, with both engines in one process:

{table(["call", "jax.jit", "speed-up"], others)}

The time to compile, and the peak memory of the whole process:

{table([f"time, {x}" for x in compilers] + [f"memory, {x}" for x in engines], costs)}

"""


def run(rows: Collection[str], rounds: int, seed: int) -> Report:
    usual: Results = {}
    odd: Results = {}
    for results, drawn in ((usual, workloads()), (odd, workloads(seed))):
        for name, work in zip(STEPS, drawn, strict=True):
            if name in rows:
                results[work.title] = best_layouts(compare(work, ENGINES, rounds))
                print(f"{work.title}: {speedup(results[work.title]):.2f}x", flush=True)
    with fresh_process() as process:
        chosen = TASKS if "functions" in rows else {}
        tasks = {title: process.submit(compare_task, task, rounds).result() for title, task in chosen.items()}
    bars = {"usual sizes": list(map(speedup, usual.values())), "odd sizes": list(map(speedup, odd.values()))}
    figure = chart(list(usual), bars, "speed-up over the fastest of PyTorch and JAX")
    return Report(_text(usual, odd, tasks, seed), figure)
