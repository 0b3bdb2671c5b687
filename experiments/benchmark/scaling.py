"""A model of the benchmark's steps on many cores. It reads their plans, and runs nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from tinygrad_hw.compiler import debug, pipeline
from tinygrad_hw.compiler.codegen.native import Target
from tinygrad_hw.compiler.codegen.nests import Nest, NestedPlan
from tinygrad_hw.compiler.codegen.parallelize import work
from tinygrad_hw.compiler.passes.statements import Repeat, iterations

from .architectures import ARCHITECTURES
from .engines import Work, prepare
from .page import Report, publish, table
from .small import STEPS
from .workloads import workloads

CORES = (8, 32)
PROCESSOR = Target("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2,+fma")  # The same on every machine.


class Scaling(NamedTuple):
    serial_share: float  # Of the work, that which is outside every job of the thread pool.
    barriers: int
    busy_cores: float  # All the work, over that of the busiest core between each two barriers.


class _Lowered(Exception):
    """It ends a call as soon as its step has been traced."""


def plan_of(call: Callable[[], object], cores: int) -> NestedPlan:
    """The plan for so many cores of the step that `call` would compile."""

    def stop(name: str, graph: pipeline.IR) -> None:
        if name == "lower":
            raise _Lowered(graph)

    try:
        with debug.after_each_pass(stop):
            call()
    except _Lowered as lowered:
        passes = pipeline.passes(PROCESSOR._replace(cores=cores))
        del passes["lower"], passes["link"]
        plan: NestedPlan = pipeline.run(passes, lowered.args[0])
        return plan
    raise ValueError("the call compiled nothing. Give it a jitted step that has not run yet")


def model(plan: NestedPlan, cores: int) -> Scaling:
    """Work is the compiler's own estimate of instructions. Calls of NumPy count for nothing."""
    total = serial = longest = 0.0
    barriers = 0
    nests = [statement for statement in plan.statements if isinstance(statement, Nest)]
    for _, group in itertools.groupby(nests, lambda nest: _partitions(nest) or nest.team or nest):
        job = list(group)
        amount = sum(work(nest) * iterations(nest.within) for nest in job)
        total += amount
        if partitions := _partitions(job[0]):
            barriers += 1
            longest += max(_partition_work(job, partitions, number) for number in range(partitions.count))
        elif job[0].team or job[0].parallel:
            barriers += iterations(job[0].within)
            longest += iterations(job[0].within) * _busiest_thread(job, cores)
        else:
            serial += amount
            longest += amount
    return Scaling(serial / total, barriers, total / longest)


def _partitions(nest: Nest) -> Repeat | None:
    return next((repeat for repeat in nest.within if repeat.parallel), None)


def _partition_work(job: Sequence[Nest], partitions: Repeat, number: int) -> float:
    def turns(repeat: Repeat) -> int:
        if repeat.among is None:
            return repeat.count
        rounding = 0 if repeat.favours_last else partitions.count - 1
        first, stop = ((n * repeat.count + rounding) // partitions.count for n in (number, number + 1))
        return stop - first

    return sum(work(nest) * math.prod(map(turns, nest.within[1:])) for nest in job)


def _busiest_thread(job: Sequence[Nest], cores: int) -> float:
    """Threads take whole parts, and whole iterations of each kernel."""
    team, loop = job[0].team, job[0].parallel
    parts = team.parts if team else min(loop.most, loop.iterations) if loop else 1
    threads = min(cores, parts)
    loads = [0.0] * threads
    for nest in job:
        if nest.parallel:
            count = nest.parallel.iterations
            for thread in range(threads):
                loads[thread] += (
                    work(nest) * ((thread + 1) * count // threads - thread * count // threads) / count
                )
        elif team:
            loads[team.owners[nest] % threads] += work(nest)
    return max(loads)


def _cells(call: Callable[[], object], cores: int) -> list[str]:
    plan = plan_of(call, cores)
    serial_share, barriers, busy_cores = model(plan, cores)
    return [f"{serial_share:.1%}", f"{barriers:,}", f"{busy_cores:.1f}", f"{plan.arena_bytes / 1e6:.1f}"]


def main(
    page: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="Gets the table.")] = Path(
        "docs/performance.md"
    ),
) -> None:
    """Plan each step of the benchmark for 8 and for 32 cores, and tabulate what the plans say."""
    steps: dict[str, Work] = {**ARCHITECTURES, **dict(zip(STEPS, workloads(), strict=True))}
    rows = {}
    for name, step in steps.items():
        call = partial(prepare("call", step), 1)
        rows[name] = [cell for cores in CORES for cell in _cells(call, cores)]
    columns = [f"{title}, {cores} cores" for cores in CORES for title in ("serial", "barriers", "busy", "MB")]
    text = f"A model, not a measurement:\n\n{table(columns, rows)}"
    print(text)
    publish(page, "scaling", Report(text))


if __name__ == "__main__":
    typer.run(main)
