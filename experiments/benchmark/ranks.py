"""Times the GPT's training step on ranks of one thread. Run it under `mpiexec -n 2`."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Annotated

import typer

import tinygrad_hw as tg

from .architectures import ARCHITECTURES, Kit

STEPS = 10  # In one timed run.


def _run(is_parallel: bool, shares_batch: bool = False) -> tuple[Callable[[], object], tg.Ranks]:
    """A function that takes some steps of a model of its own, and that model's ranks."""
    model, loss, batch = ARCHITECTURES["gpt"].build(Kit(tg))
    optimizer = tg.optim.Adam(model.parameters())
    ranks = tg.Ranks(model, optimizer)

    @tg.jit
    def step(x: tg.Tensor, y: tg.Tensor) -> None:
        optimizer.zero_grad()
        loss(x, y).backward()
        if is_parallel:
            ranks.average_gradients(len(x))
        optimizer.step()

    x, y = map(ranks.share, batch) if shares_batch else batch
    return lambda: [step(x, y) for _ in range(STEPS)], ranks


def _seconds(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return (time.perf_counter() - began) / STEPS


def main(rounds: Annotated[int, typer.Option(min=1, help="Turns that each setting takes.")] = 9) -> None:
    """Compare all ranks with rank 0 alone, whose step exchanges nothing, while the others sleep."""
    tg.set_num_threads(1)
    alone, ranks = _run(is_parallel=False)
    own_batches, _ = _run(is_parallel=True)
    one_batch, _ = _run(is_parallel=True, shares_batch=True)
    turns = []
    for _ in range(1 + rounds):
        base = ranks.broadcast(_seconds(alone) if ranks.rank == 0 else 0.0)
        turns.append((base, _seconds(own_batches), _seconds(one_batch)))
    base, own, shared = (statistics.median(column) for column in zip(*turns[1:], strict=True))
    if ranks.rank == 0:
        print(f"{ARCHITECTURES['gpt'].title}; the speed-up is in texts a second")
        print(f"1 rank: {1e3 * base:.1f} ms")
        print(
            f"{ranks.size} ranks, each with such a batch: {1e3 * own:.1f} ms, {ranks.size * base / own:.2f}x"
        )
        print(f"{ranks.size} ranks, sharing one such batch: {1e3 * shared:.1f} ms, {base / shared:.2f}x")


if __name__ == "__main__":
    typer.run(main)
