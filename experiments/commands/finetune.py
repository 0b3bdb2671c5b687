"""`tinygrad-hw finetune`: a pretrained PyTorch model, imported and trained, beside PyTorch itself."""

from __future__ import annotations

import importlib
import statistics
import time
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import typer

import tinygrad_hw as tg
from tinygrad_hw import nn, optim

from ..datasets import Dataset, load_digits
from ..datasets.preparation import stratified_folds
from .options import Eager, Epochs, Seed

BATCH_SIZE = 32
LEARNING_RATE = 3e-4
ENLARGEMENT = 4  # From 8 x 8 pixels to 32 x 32.


def finetune(
    source: Annotated[
        str, typer.Option("--model", help="An image classifier on huggingface.co, or a folder with one.")
    ] = "microsoft/resnet-18",
    epochs: Epochs = 2,
    seed: Seed = 0,
    eager: Eager = False,
) -> None:
    """Fine-tune a pretrained PyTorch ResNet on handwritten digits, here and in PyTorch, and time both."""
    try:
        torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    except ImportError as error:
        raise ValueError(f"this command needs {error.name}: pip install torch transformers") from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(seed)
    torch.set_num_threads(tg.get_num_threads())
    tg.manual_seed(seed)

    train, test = stratified_folds(_pictures(), 4, seed)[0]
    batches = _batches(train, epochs, seed)
    theirs = transformers.AutoModelForImageClassification.from_pretrained(
        source, num_labels=10, ignore_mismatched_sizes=True
    ).train()
    ours = tg.from_torch(theirs, batches[0].x)
    print(f"Imported {sum(parameter.size for parameter in ours.parameters()):,} parameters from {source}")
    print(f"Taking {len(batches)} steps on {len(train):,} digits, with {tg.get_num_threads()} thread(s)\n")

    def accuracy() -> float:
        with torch.no_grad():
            logits = theirs.eval()(torch.tensor(test.x)).logits
        return float(np.mean(logits.argmax(1).numpy() == test.y))

    step = _step(theirs, torch.optim, torch.nn)
    times = _timed(step, torch.tensor, batches)
    _report("PyTorch", times, accuracy())

    step = _step(ours, optim, nn)
    times = _timed(step if eager else tg.jit(step), tg.tensor, batches)
    theirs.load_state_dict(ours.state_dict())  # The trained weights go back, and PyTorch judges them.
    _report("tinygrad_hw", times, accuracy())


def _pictures() -> Dataset:
    """The bundled digits, as colour pictures."""
    digits = load_digits()
    grey = np.kron(digits.x.reshape(-1, 1, 8, 8) / 8 - 1, np.ones((3, ENLARGEMENT, ENLARGEMENT)))
    return Dataset(grey.astype(np.float32), digits.y.astype(np.int64))


def _batches(data: Dataset, epochs: int, seed: int) -> list[Dataset]:
    """Whole batches, shuffled afresh for each epoch."""
    generator, count = np.random.default_rng(seed), len(data) // BATCH_SIZE
    orders = [generator.permutation(len(data))[: count * BATCH_SIZE] for _ in range(epochs)]
    return [Dataset(data.x[rows], data.y[rows]) for rows in np.reshape(orders, (-1, BATCH_SIZE))]


def _step(model: Any, optimizers: Any, layers: Any) -> Callable[[Any, Any], Any]:
    """One step of training. It is the same code for either library."""
    optimizer, criterion = optimizers.AdamW(model.parameters(), lr=LEARNING_RATE), layers.CrossEntropyLoss()

    def step(pictures: Any, digits: Any) -> Any:
        optimizer.zero_grad()
        loss = criterion(model(pictures).logits, digits)
        loss.backward()
        optimizer.step()
        return loss

    return step


def _timed(
    step: Callable[[Any, Any], Any], tensor: Callable[..., Any], batches: list[Dataset]
) -> list[float]:
    times = []
    for batch in batches:
        began = time.perf_counter()
        step(tensor(batch.x), tensor(batch.y))
        times.append(time.perf_counter() - began)
    return times


def _report(library: str, times: list[float], accuracy: float) -> None:
    print(
        f"{library}: {accuracy:.1%} of the test digits, in {sum(times):.1f} s "
        f"(first step {times[0]:.1f} s, median {1000 * statistics.median(times):.0f} ms)",
        flush=True,
    )
