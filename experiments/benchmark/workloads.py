"""What is timed: seven training steps at their usual sizes, and the same at odd sizes drawn from a seed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Workload:
    title: str
    family: str  # "mlp", "cnn", "gpt" or "lstm".
    sizes: dict[str, Any]  # The model's arguments.
    shape: tuple[int, ...]  # Of one batch of inputs.
    classes: int  # 1 for a binary loss.
    optimizer: str
    steps: int  # In one timed run.
    full_batch: bool = False  # Every step takes the same rows.
    random: bool = False  # A step draws random numbers.
    checked: int = 5  # The first steps, whose losses the engines must agree on.

    @property
    def rate(self) -> float:
        return 0.005 if self.optimizer == "SGD" else 0.001

    def batches(self) -> tuple[Any, Any]:
        """Random inputs and targets, stacked: the time of a step does not depend on the values."""
        random, count = np.random.default_rng(0), 1 if self.full_batch else self.steps
        if self.family == "gpt":
            tokens = random.integers(0, self.classes, (2, count, *self.shape))
            return tokens[0], tokens[1]
        x = random.standard_normal((count, *self.shape), np.float32)
        y = random.integers(0, max(self.classes, 2), (count, self.shape[0]))
        return x, y if self.classes > 1 else y[..., None].astype(np.float32)


def _mlp(widths: tuple[int, ...], activation: str, rows: int, optimizer: str, steps: int) -> Workload:
    title = f"{'-'.join(map(str, widths))} {activation}, batch {rows}, {optimizer}"
    sizes = {"widths": widths, "activation": activation}
    return Workload(title, "mlp", sizes, (rows, widths[0]), widths[-1], optimizer, steps, widths[-1] == 1)


def workloads(seed: int | None = None) -> list[Workload]:
    """With a seed, each size is replaced by an odd number within 30% of it."""
    random = np.random.default_rng(seed)

    def n(size: int) -> int:
        return size if seed is None else int(size * random.uniform(0.7, 1.3)) | 1

    side, channels, images = n(28), (n(6), n(16)), n(64)
    width, tokens, vocabulary, texts = 4 * n(16), n(64), n(65), n(16)
    inputs, hidden, length, sequences = n(32), n(64), n(50), n(16)
    return [
        _mlp((n(13), n(6), n(3), 1), "leaky_relu", n(252), "SGD", 2000),
        _mlp((n(617), n(80), n(26)), "tanh", 1, "SGD", 2000),
        _mlp((n(617), n(256), n(26)), "relu", n(64), "Adam", 100),
        _mlp((n(784), n(1024), n(1024), n(10)), "relu", n(256), "Adam", 10),
        Workload(
            f"CNN {side}x{side}, {channels[0]} and {channels[1]} channels, batch {images}",
            "cnn", {"side": side, "channels": channels}, (images, 1, side, side), 10, "Adam", 30,
        ),
        Workload(
            f"GPT width {width}, {tokens} tokens, batch {texts}",
            "gpt", {"vocabulary": vocabulary, "context": tokens, "width": width, "heads": 4, "layers": 2},
            (texts, tokens), vocabulary, "Adam", 15,
        ),
        Workload(
            f"LSTM {inputs} to {hidden}, {length} steps, batch {sequences}",
            "lstm", {"inputs": inputs, "hidden": hidden}, (sequences, length, inputs), 10, "Adam", 40,
        ),
    ]  # fmt: skip
