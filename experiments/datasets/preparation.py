"""Splitting rows, and scaling them by what the training rows alone show."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import Dataset


@dataclass(frozen=True)
class Scaling:
    """`(x - offset) / unit` for each column. A column whose unit is 0 is only shifted."""

    offset: NDArray[Any]
    unit: NDArray[Any]
    dtype: DTypeLike

    @classmethod
    def standard(cls, x: NDArray[Any], dtype: DTypeLike = np.float32) -> Scaling:
        """To mean 0 and standard deviation 1."""
        varies = (x != x[0]).any(axis=0)  # Rounding can leave a constant column a tiny deviation.
        return cls(x.mean(axis=0), x.std(axis=0) * varies, dtype)

    @classmethod
    def by_largest(cls, x: NDArray[Any], dtype: DTypeLike = np.float32) -> Scaling:
        """To a largest absolute value of 1."""
        return cls(np.zeros(x.shape[1]), np.abs(x).max(axis=0), dtype)

    def __call__(self, x: ArrayLike) -> NDArray[Any]:
        return np.asarray((np.asarray(x) - self.offset) / np.where(self.unit == 0, 1, self.unit), self.dtype)


def stratified_folds(data: Dataset, folds: int, seed: int) -> list[tuple[Dataset, Dataset]]:
    """Training and held-out rows for each fold. Every row is held out once, and classes are dealt evenly."""
    if not 2 <= folds <= len(data):
        raise ValueError(f"{len(data)} rows can be split into 2 to {len(data)} folds, not {folds}")
    shuffled = data[np.random.default_rng(seed).permutation(len(data))]
    fold_of = np.empty(len(data), int)
    fold_of[np.argsort(shuffled.y, kind="stable")] = np.arange(len(data)) % folds
    return [(shuffled[fold_of != fold], shuffled[fold_of == fold]) for fold in range(folds)]
