"""Arrays as a source of batches. They are copied a block at a time, so they may be larger than memory."""

from __future__ import annotations

import hashlib
import math
import mmap
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg

from .batch import Batch, check_finite

BLOCK_BYTES = 2**23


class Arrays:
    """Inputs and targets with the same rows, and the way in which an epoch goes through them."""

    def __init__(
        self, whole: Batch, role: str, batch_size: int | None, shuffle: bool, drop_last: bool
    ) -> None:
        self._whole, self._role, self._shuffle = whole, role, shuffle
        self._arrays: list[NDArray[Any]] = whole.inputs + whole.targets
        if not whole.rows or any(array.shape[:1] != (whole.rows,) for array in self._arrays):
            inputs, targets = (
                ", ".join(str(x.shape) for x in part) for part in (whole.inputs, whole.targets)
            )
            raise ValueError(
                f"the {role} inputs have shape {inputs}{targets and ' and the targets '}{targets}; "
                "they need the same number of rows, and at least one"
            )
        self.rows = whole.rows
        self.is_slow = any(_mapping_of(array) is not None for array in self._arrays)
        self._block_rows = _rows_in_block(*self._arrays)
        self.batch_size = min(batch_size or self.rows, self.rows)
        self._used = self.rows - self.rows % self.batch_size if drop_last else self.rows
        self.steps = math.ceil(self._used / self.batch_size)

    @property
    def is_one_batch(self) -> bool:
        return self.batch_size == self.rows

    def bound_batches(self) -> None:
        """Take a file a block at a time, where the size of a batch has no bearing on the result."""
        if self.is_slow and self.is_one_batch:
            self.batch_size = min(self._block_rows, self.rows)

    def blocks(self) -> Iterator[Batch]:
        """One epoch, in runs of whole batches. Only the last run can end in a short batch."""
        if self.is_one_batch:
            yield self._tensors
            return
        order = tg.randperm(self.rows).numpy() if self._shuffle else None
        size = max(self._block_rows // self.batch_size, 1) * self.batch_size
        for start in range(0, self._used, size):
            rows = slice(start, min(start + size, self._used))
            yield self._whole.map(partial(_take, rows=rows if order is None else order[rows])).as_tensors()

    def batches(self) -> Iterator[Batch]:
        """One epoch."""
        for block in self.blocks():
            yield from split(block, self.batch_size)

    def check_finite(self) -> None:
        for start, block in self._scan():
            check_finite(block, self._role, start)

    def identity(self) -> str:
        """A fingerprint of the values."""
        digest = hashlib.sha256(repr([(array.shape, array.dtype.name) for array in self._arrays]).encode())
        for _, block in self._scan():
            for array in block.inputs + block.targets:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def _tensors(self) -> Batch:
        return self._whole.as_tensors()

    def _scan(self) -> Iterator[tuple[int, Batch]]:
        for start in range(0, self.rows, self._block_rows):
            yield start, self._whole.map(partial(_take, rows=slice(start, start + self._block_rows)))


def split(block: Batch, batch_size: int) -> Iterator[Batch]:
    """The batches of a block."""
    if block.rows <= batch_size:
        yield block
        return
    for start in range(0, block.rows, batch_size):
        yield block.map(lambda array, start=start: array[start : start + batch_size])  # type: ignore[misc]


def _rows_in_block(*arrays: NDArray[Any]) -> int:
    """A column of a table is small, but reading it brings in the whole table's pages."""
    row_bytes = sum(max(array[:1].nbytes, abs(array.strides[0])) for array in arrays)
    return max(BLOCK_BYTES // max(row_bytes, 1), 1)


def _take(array: NDArray[Any], rows: slice | NDArray[np.int64]) -> NDArray[Any]:
    """Some rows. A file's pages would stay in this process once read, so they are handed back."""
    if (mapping := _mapping_of(array)) is None:
        return array[rows]
    if isinstance(rows, slice):
        rows = np.arange(*rows.indices(len(array)))
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    # Reading a row maps its neighbours too, so shuffled rows are read region by region.
    order = np.argsort(rows)
    regions = rows[order] // (4 * _rows_in_block(array))
    for places in np.split(order, np.flatnonzero(np.diff(regions)) + 1):
        taken[places] = array[rows[places]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return taken


def _mapping_of(array: Any) -> mmap.mmap | None:
    """The file behind an array. In mode "c", the pages hold the user's changes, and must stay."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array.base
        array = array.base
    return None
