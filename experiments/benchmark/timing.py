"""Timing engines against each other: each in a process of its own, taking turns."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from .engines import Run, Work, prepare
from .machine import fresh_process
from .memory import megabytes

REST = 0.05  # Seconds between turns, in which the last engine's threads stop spinning.

_run: Run  # In a worker process: its one engine.


class Timing(NamedTuple):
    step: float  # Seconds, the median of the rounds.
    compiling: float  # What the first call takes beyond its steps.
    peak_megabytes: float  # Of the whole process.


Results = dict[str, dict[str, Timing]]  # By step, and then by engine.


def _start(engine: str, work: Work) -> tuple[list[float], float]:
    global _run
    _run = prepare(engine, work)
    seconds = []
    for _ in range(2):  # The second run shows how much of the first was the steps themselves.
        began = time.perf_counter()
        seconds.append((_run(work.checked), time.perf_counter() - began))
    (losses, first), (_, second) = seconds
    return [float(loss) for loss in losses[: work.checked]], max(first - second, 0)


def _turn(steps: int) -> tuple[float, float]:
    _run(min(steps, 2))  # Warms the caches that other engines have used meanwhile.
    began = time.perf_counter()
    _run(steps)
    seconds = time.perf_counter() - began
    return seconds / steps, megabytes("VmHWM")


def check_losses(work: Work, losses: dict[str, list[float]]) -> None:
    """Losses must be finite, and the same on all engines unless each draws its own random numbers."""
    reference = next(iter(losses.values()))
    for engine, found in losses.items():
        if not np.isfinite(found).all():
            raise AssertionError(f"{engine} on {work.title} gave the losses {found}")
        if not work.random:
            np.testing.assert_allclose(found, reference, rtol=1e-3, err_msg=f"{engine} on {work.title}")


def compare(work: Work, engines: Sequence[str], rounds: int) -> dict[str, Timing]:
    """First every engine must compute the same losses from the same weights."""
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(fresh_process()) for engine in engines}
        starts = {engine: worker.submit(_start, engine, work).result() for engine, worker in workers.items()}
        check_losses(work, {engine: losses for engine, (losses, _) in starts.items()})
        turns: dict[str, list[tuple[float, float]]] = {engine: [] for engine in workers}
        for _ in range(rounds):
            for engine, worker in workers.items():
                time.sleep(REST)
                turns[engine].append(worker.submit(_turn, work.steps).result())
    return {
        engine: Timing(statistics.median(seconds for seconds, _ in taken), starts[engine][1], taken[-1][1])
        for engine, taken in turns.items()
    }
