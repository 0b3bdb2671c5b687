"""Arrays as a source of batches. A mapped file is read a block at a time, so it may be larger than memory."""

from __future__ import annotations

import hashlib
import math
import mmap
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw.core.internals import value_of
from tinygrad_hw.core.tensor import wrap

from .batch import Batch, check_finite

BLOCK_BYTES = 2**23
_BLOCK_PRODUCTS = 2**33  # Multiplications in a block's forward passes: a second or so of training.

Rows: TypeAlias = slice | NDArray[np.int64]


class Arrays:
    """Inputs and targets with the same rows, and the way in which an epoch goes through them."""

    def __init__(
        self, whole: Batch, role: str, batch_size: int | None, shuffle: bool, drop_last: bool
    ) -> None:
        _check_rows(whole, role, is_split=batch_size is not None)
        self._whole, self._role, self._shuffle, self._drop_last = whole, role, shuffle, drop_last
        self._arrays: list[NDArray[Any]] = whole.inputs + whole.targets
        self._block_rows = _rows_in_block(*self._arrays) if whole.is_by_rows else whole.rows
        self.rows = whole.rows
        self.is_slow = any(_memmap_of(array) is not None for array in self._arrays)
        self.batch_size = min(batch_size or self.rows, self.rows)

    @property
    def is_one_batch(self) -> bool:
        return self.batch_size == self.rows

    @property
    def steps(self) -> int:
        return self.rows // self.batch_size if self._drop_last else math.ceil(self.rows / self.batch_size)

    def bound_batches(self) -> None:
        """Take a file a block at a time, where the size of a batch has no bearing on the result."""
        if self.is_slow:
            self.batch_size = min(self._block_rows, self.batch_size)

    def bound_blocks(self, parameters: int) -> None:
        """Suit the blocks to a model of this size, since progress is reported only between them."""
        if not (self.is_slow or self._shuffle):  # Nothing is copied.
            self._block_rows *= 8
        first = self._arrays[0]
        uses = first[:1].size if first.ndim and first.dtype.kind == "i" else 1  # Once for each token.
        self._block_rows = min(self._block_rows, _BLOCK_PRODUCTS // max(parameters * uses, 1))

    def blocks(self) -> Iterator[Batch]:
        """One epoch, in runs of whole batches. Only the last run can end in a short batch."""
        if self.is_one_batch:
            return iter([self._copy.map(wrap)])
        order = tg.randperm(self.rows).numpy() if self._shuffle else None
        size = max(self._block_rows // self.batch_size, 1) * self.batch_size
        used = min(self.steps * self.batch_size, self.rows)
        runs = (slice(start, min(start + size, used)) for start in range(0, used, size))
        return (self._block(run if order is None else order[run]) for run in runs)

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
    def _copy(self) -> Batch:
        """Arrays that nothing else can change, so that tensors may share them."""
        return self._whole.as_tensors().map(value_of)

    def _block(self, rows: Rows) -> Batch:
        if self.is_slow:
            return self._whole.map(partial(_take, rows=rows)).as_tensors()
        return self._copy.map(lambda array: wrap(_take(array, rows)))

    def _scan(self) -> Iterator[tuple[int, Batch]]:
        if not self._whole.is_by_rows:
            yield 0, self._whole
            return
        for start in range(0, self.rows, self._block_rows):
            yield start, self._whole.map(partial(_take, rows=slice(start, start + self._block_rows)))


def split(block: Batch, batch_size: int | None) -> list[Batch]:
    """The batches of a block."""
    if batch_size is None or block.rows <= batch_size:
        return [block]
    runs = (slice(start, start + batch_size) for start in range(0, block.rows, batch_size))
    return [block.map(itemgetter(run)) for run in runs]


def _check_rows(whole: Batch, role: str, is_split: bool) -> None:
    """Unless the rows are split up, further inputs may have any shape, as a graph's edges do."""
    inputs, targets = ([array.shape for array in part] for part in (whole.inputs, whole.targets))
    matches = [shape[:1] == (whole.rows,) for shape in inputs + targets]
    if whole.rows and (all(matches) if is_split else any(matches[: len(inputs)])):
        return
    found = f"the {role} inputs have shape {', '.join(map(str, inputs))}"
    if targets:
        found += f" and the targets {', '.join(map(str, targets))}"
    raise ValueError(f"{found}; they need the same number of rows, and at least one")


def _rows_in_block(*arrays: NDArray[Any]) -> int:
    """A column of a table is small, but reading it brings in the whole table's pages."""
    row_bytes = sum(max(array[:1].nbytes, abs(array.strides[0])) for array in arrays if array.ndim)
    return max(BLOCK_BYTES // max(row_bytes, 1), 1)


def _take(array: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Some rows. A file's pages would stay in this process once read, so they are handed back."""
    if not array.ndim:
        return array
    if (mapped := _memmap_of(array)) is None:
        return array[rows]
    if isinstance(rows, slice):
        rows = np.arange(*rows.indices(len(array)))
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    # Reading a row maps its neighbours too, so shuffled rows are read region by region.
    order = np.argsort(rows)
    regions = rows[order] // (4 * _rows_in_block(array))
    for places in np.split(order, np.flatnonzero(np.diff(regions)) + 1):
        taken[places] = array[rows[places]]
        # In mode "c", the pages hold the user's changes. Windows takes pages back by itself.
        if mapped.mode != "c" and sys.platform != "win32":
            mapped.base.madvise(mmap.MADV_DONTNEED)
    return taken


def _memmap_of(array: Any) -> Any:
    """The mapped file that an array is a view of, or None."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None
