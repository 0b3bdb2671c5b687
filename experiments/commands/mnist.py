"""`tinygrad-hw mnist`: a convolutional network on handwritten digits."""

from __future__ import annotations

from pathlib import Path

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.models import mnist_cnn

from ..datasets import load_mnist
from ..training import evaluate
from .options import Eager, Epochs, Out, Seed
from .worked import train_and_save


def mnist(epochs: Epochs = 8, seed: Seed = 0, out: Out = Path("out/mnist"), eager: Eager = False) -> None:
    """Train a convolutional network on MNIST's handwritten digits."""
    rows, test = load_mnist()
    split = len(rows) * 11 // 12
    train, validation = rows[:split], rows[split:]
    tg.manual_seed(seed)
    model, loss = mnist_cnn(), nn.CrossEntropyLoss(label_smoothing=0.1)
    print(f"Training on {len(train):,} digits of MNIST (LeCun, Cortes and Burges)\n")
    print(tg.summary(model, train.x[:64], depth=2))

    history = train_and_save(
        model, loss, (train.x, train.y), (validation.x, validation.y), out, "MNIST",
        epochs=epochs, batch_size=64, peak_rate=0.005, weight_decay=0.1, compiled=not eager,
    )  # fmt: skip
    print(f"Accuracy on {len(validation):,} validation digits: {history.validation_accuracy[-1]:.2%}")
    score = evaluate(model, loss, test.x, test.y, batch_size=256)
    print(f"Accuracy on {len(test):,} test digits: {score.accuracy:.2%}")
