"""Text as rows of tokens, a character to each."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from . import Dataset


class Alphabet:
    """Numbers the characters that occur in a text."""

    def __init__(self, text: str) -> None:
        self.characters = "".join(sorted(set(text)))

    def __len__(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> list[int]:
        if unknown := sorted(set(text) - set(self.characters)):
            raise ValueError(f"the training text has no {unknown[0]!r}; use only {self.characters!r}")
        return [self.characters.index(character) for character in text]

    def decode(self, tokens: Iterable[int]) -> str:
        return "".join(self.characters[token] for token in tokens)


def passages(tokens: list[int], length: int) -> Dataset:
    """Consecutive runs of tokens. The target at each position is the token after it."""
    if (rows := (len(tokens) - 1) // length) < 1:
        raise ValueError(f"{len(tokens)} tokens are too few for a passage of {length}; use a longer text")
    used: NDArray[np.int64] = np.array(tokens[: rows * length + 1], np.int64)
    return Dataset(used[:-1].reshape(rows, length), used[1:].reshape(rows, length))
