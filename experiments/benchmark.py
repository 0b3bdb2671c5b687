"""Times the two studies' training steps against JAX: `python -m tinygrad_hw.experiments.benchmark`.

Both engines start from the same float32 weights, and must compute the same losses before they are timed.
"""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.models import heart, isolet
from tinygrad_hw.nn import functional as F

STEPS, ROUNDS = 2000, 15

Run = Callable[[], Any]  # Takes STEPS steps, and returns their losses.


@dataclass
class Workload:
    name: str
    model: Callable[[], nn.Module]
    loss: Callable[..., tg.Tensor]
    jax_loss: Callable[..., Any]  # Of the weights, in the model's order, and of x and y.
    rate: float
    decay: float
    x: Any
    y: Any
    by_row: bool  # Otherwise every step takes all the rows.


def _heart_loss(weights: Sequence[Any], x: Any, y: Any) -> Any:
    import jax

    for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = jax.nn.leaky_relu(x @ weight.T + bias, 0.01)
    logits = (x @ weights[-2].T + weights[-1])[:, 0]
    return (jax.nn.softplus(logits) - y * logits).mean()


def _isolet_loss(weights: Sequence[Any], x: Any, y: Any) -> Any:
    import jax

    first, first_bias, second, second_bias, beta = weights
    scores = second @ jax.numpy.tanh(first @ x + first_bias) + second_bias
    return -jax.nn.log_softmax(-beta * scores)[y] / math.log(2)


def workloads() -> list[Workload]:
    """Random inputs of the studies' shapes: the time of a step does not depend on the values."""
    rng = np.random.default_rng(0)
    cases, sick = rng.random((252, 13), np.float32), rng.integers(0, 2, 252).astype(np.float32)
    sounds, letters = rng.standard_normal((STEPS, 617), np.float32), rng.integers(0, 26, STEPS, np.int32)
    return [
        Workload("heart: 13-6-3-1, 252 rows", heart.HeartClassifier, F.binary_cross_entropy, _heart_loss,
                 0.005, 0.0, cases, sick, by_row=False),
        Workload("ISOLET: 617-80-26, 1 row", lambda: isolet.double_layer(80), F.cross_entropy_bits,
                 _isolet_loss, 0.001, 0.0001, sounds, letters, by_row=True),
    ]  # fmt: skip


def _fresh_model(work: Workload) -> nn.Module:
    tg.manual_seed(0)
    return work.model()


def _pairs(work: Workload, convert: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    if work.by_row:
        return [(convert(x), convert(y)) for x, y in zip(work.x, work.y, strict=True)]
    return [(convert(work.x), convert(work.y))] * STEPS


def ours(work: Workload, looped: bool) -> Run:
    model = _fresh_model(work)
    opt = optim.SGD(model.parameters(), work.rate, weight_decay=work.decay)

    @tg.jit
    def step(x: tg.Tensor, y: tg.Tensor) -> tg.Tensor:
        opt.zero_grad()
        loss = work.loss(model(x), y)
        loss.backward()
        opt.step()
        return loss

    if looped:
        return lambda: step.loop(work.x, work.y, times=None if work.by_row else STEPS)
    pairs = _pairs(work, tg.tensor)
    return lambda: [step(x, y) for x, y in pairs]


def theirs(work: Workload, looped: bool) -> Run:
    """JAX with its data on the device, its weights donated, and one wait at the end."""
    import jax

    weights = [jax.numpy.array(parameter.numpy()) for parameter in _fresh_model(work).parameters()]

    def step(weights: list[Any], batch: Any) -> Any:
        loss, gradients = jax.value_and_grad(work.jax_loss)(weights, *batch)
        gradients = [g + work.decay * w if work.decay else g for w, g in zip(weights, gradients, strict=True)]
        return [w - work.rate * g for w, g in zip(weights, gradients, strict=True)], loss

    def scan(weights: list[Any], data: Any) -> Any:
        if work.by_row:
            return jax.lax.scan(step, weights, data)
        return jax.lax.scan(lambda weights, _: step(weights, data), weights, length=STEPS)

    call = jax.jit(scan if looped else step, donate_argnums=0)
    batches = [jax.device_put((work.x, work.y))] if looped else _pairs(work, jax.device_put)

    def run() -> Any:
        nonlocal weights
        losses = []
        for batch in batches:
            weights, loss = call(weights, batch)
            losses.append(loss)
        weights[0].block_until_ready()
        return losses[0] if looped else losses

    return run


def _microseconds(run: Run) -> float:
    began = time.perf_counter()
    run()
    return (time.perf_counter() - began) / STEPS * 1e6


def main() -> None:
    print("| step | interface | tinygrad_hw | JAX | ratio |\n|---|---|---|---|---|")
    for work in workloads():
        for looped, interface in ((False, "one call for each step"), (True, "`.loop` and `lax.scan`")):
            runs = ours(work, looped), theirs(work, looped)
            first, second = ([float(loss) for loss in run()] for run in runs)
            np.testing.assert_allclose(first, second, rtol=1e-3)
            rounds = [[_microseconds(run) for run in runs] for _ in range(ROUNDS)]
            mine, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"| {work.name} | {interface} | {mine:.1f} us | {peer:.1f} us | {peer / mine:.1f}x |")


if __name__ == "__main__":
    main()
