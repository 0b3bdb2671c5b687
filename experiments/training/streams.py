"""A user's iterable as a source of batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from .batch import Batch, Reader, check_finite

HOW_TO_BATCH = "Put the rows in batches, as torch.utils.data.DataLoader(rows, batch_size=32) does"


class Stream:
    """Batches that are read, checked and copied as they come.

    Args:
        given: An iterable, or a function that makes one.
        reader: Reads each batch.
        role: What the data is for, as errors call it.
        collated: Whether the items are known to be batches, whatever their shapes.
    """

    batch_size = None  # Each block is one batch.
    is_one_batch = False

    def __init__(
        self, given: Iterable[Any] | Callable[[], Iterable[Any]], reader: Reader, role: str, collated: bool
    ) -> None:
        self.given, self._reader, self._role, self._collated = given, reader, role, collated
        self.is_slow = not isinstance(given, Sequence)
        self.is_one_shot = isinstance(given, Iterator)
        self.steps: int | None = None
        with suppress(TypeError):  # A DataLoader has `__len__`, even when its data set has no length.
            self.steps = len(given)  # type: ignore[arg-type]
        self._length = self.steps

    def set_epoch(self, epoch: int) -> None:
        """A `DistributedSampler` or a streamed data set repeats its order, unless it is told the epoch."""
        for owner in (self.given, getattr(self.given, "sampler", None), getattr(self.given, "dataset", None)):
            if owner is not None and hasattr(owner, "set_epoch"):
                owner.set_epoch(epoch)

    def blocks(self) -> Iterator[Batch]:
        """One epoch."""
        count = 0
        for item in self.given if isinstance(self.given, Iterable) else self.given():
            try:
                batch = self._read(item)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"{self._role} batch {count + 1}: {error}") from None
            if batch.rows:
                count += 1
                yield batch
        if not count:
            raise ValueError(
                f"the {self._role} data gave no batches. If a generator has been used up, pass a function "
                "that makes a new one each time"
            )
        self.steps = count

    def identity(self) -> str:
        """All that is known of the data without using it up."""
        return "batches" if self._length is None else f"{self._length} batches"

    def _read(self, item: Any) -> Batch:
        batch = self._reader.read(item)
        if not self._collated and _is_single_row(batch):
            raise ValueError(
                f"its shapes are {batch.shapes}, so it looks like a single row: a batch has its rows along "
                f"the first axis of the inputs and the targets. {HOW_TO_BATCH}"
            )
        if self._reader.purpose != "predict":
            check_finite(batch, self._role)
        return batch.as_tensors()


def _is_single_row(batch: Batch) -> bool:
    inputs = [array for array in batch.inputs if array.ndim]
    if not inputs or any(not target.ndim for target in batch.targets[:1]):
        return True
    if "input_ids" in batch.kwargs:
        return bool(batch.kwargs["input_ids"].ndim == 1)
    # A sequence may have time as its first axis. Several inputs may be a graph, with any shapes.
    return len(inputs) == 1 and batch.rows not in inputs[0].shape[:2]
