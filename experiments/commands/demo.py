"""`tinygrad-hw demo`: the whole engine in one short run."""

from __future__ import annotations

from pathlib import Path

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn, optim
from tinygrad_hw.models import digit_classifier

from ..datasets import Dataset, load_digits
from ..datasets.preparation import stratified_folds
from ..training import fit
from ..training.plots import plot_history
from .options import Eager, Out, Seed
from .terminal import print_written, progress_bar

EPOCHS = 40


def demo(
    seed: Seed = 0,
    out: Out = Path("out/demo"),
    eager: Eager = False,
) -> None:
    """Train on handwritten digits, check the model's gradients and draw its graph. Needs no network."""
    from tinygrad_hw.testing import check_gradients

    out.mkdir(parents=True, exist_ok=True)
    tg.manual_seed(seed)
    digits = load_digits()
    train, test = stratified_folds(Dataset((digits.x / 8 - 1).astype(tg.float32), digits.y), 4, seed)[0]
    model, loss = digit_classifier(), nn.CrossEntropyLoss(label_smoothing=0.1)
    print(f"Training on {len(train):,} handwritten 8x8 digits (E. Alpaydin, UCI Machine Learning Repository)")

    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    with progress_bar("Training", EPOCHS) as show:
        history = fit(
            model,
            loss,
            optimizer,
            train.x,
            train.y,
            epochs=EPOCHS,
            batch_size=32,
            shuffle=True,
            validation=(test.x, test.y),
            compiled=not eager,
            progress=False,
            on_progress=lambda history: show(history.epochs),
        )
    print(f"Accuracy on {len(test)} held-out digits: {history.validation_accuracy[-1]:.1%}")

    def batch_loss(pixels: Tensor, digits: Tensor) -> Tensor:
        value: Tensor = loss(model(pixels), digits)
        return value

    batch = tg.tensor(test.x[:4]), tg.tensor(test.y[:4])
    print(f"Checked: {check_gradients(batch_loss, *batch)}")
    tg.draw(batch_loss, *batch).save(out / "graph.svg")
    plot_history(out / "curves.png", history, "Handwritten digits")
    print_written(out, "graph.svg", "curves.png")
