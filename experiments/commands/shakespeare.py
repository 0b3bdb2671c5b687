"""`tinygrad-hw shakespeare`: a small GPT that writes a character at a time."""

from __future__ import annotations

from pathlib import Path

import tinygrad_hw as tg
from tinygrad_hw.models import GPT, next_token_loss

from ..datasets import load_shakespeare
from ..datasets.text import Alphabet, passages
from .options import Eager, Epochs, Length, Out, Prompt, Seed, Temperature
from .worked import train_and_save


def shakespeare(
    epochs: Epochs = 4,
    prompt: Prompt = "ROMEO:",
    length: Length = 400,
    temperature: Temperature = 0.8,
    seed: Seed = 0,
    out: Out = Path("out/shakespeare"),
    eager: Eager = False,
) -> None:
    """Train a character GPT on Shakespeare's plays, and have it write some more."""
    text = load_shakespeare()
    alphabet = Alphabet(text)
    opening, tokens = alphabet.encode(prompt or "\n"), alphabet.encode(text)
    tg.manual_seed(seed)
    model = GPT(len(alphabet))
    split = len(tokens) * 9 // 10
    train, validation = passages(tokens[:split], model.context), passages(tokens[split:], model.context)
    print(f"Training on {split:,} characters of Shakespeare (collected by Andrej Karpathy)\n")
    print(tg.summary(model, train.x[:16], depth=2))

    history = train_and_save(
        model, next_token_loss, (train.x, train.y), (validation.x, validation.y), out, "Tiny Shakespeare",
        epochs=epochs, batch_size=16, peak_rate=0.004, weight_decay=0.1, compiled=not eager,
        judge=lambda logits, targets: logits.argmax(axis=-1) == targets,
    )  # fmt: skip
    print(f"Validation loss: {history.validation_loss[-1]:.3f} nats a character\n")
    print(prompt + alphabet.decode(model.generate(opening, length, temperature)))
