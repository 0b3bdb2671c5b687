"""Who does the work: one process, or several MPI ranks that divide each batch among them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor
from tinygrad_hw.compiler.runtime.overlap import overlapped_map

from .arrays import Arrays
from .batch import Batch
from .scoring import Table, ratio
from .sources import Source

T = TypeVar("T")

# How much of a batch is this process's. With "none", its batches have run out, and it repeats the last.
Portion: TypeAlias = Literal["all", "share", "none"]
Work: TypeAlias = Callable[[Batch, Portion], Table]


class Team:
    """One process."""

    rank, size = 0, 1

    def map(self, work: Work, source: Source, overlap: bool = False) -> Iterator[Table]:
        """The table of each block of an epoch. With `overlap`, a slow source is read during the work."""
        apply: Callable[..., Iterator[Table]] = overlapped_map if overlap and source.is_slow else map
        return apply(lambda block: work(block, "all"), source.blocks())

    def part_of(self, batch: Batch, portion: Portion) -> Batch:
        """The rows that this process runs the model on."""
        return batch

    def average_gradients(self, weight: Tensor, portion: Portion) -> None:
        """Give every process the gradients of the whole batch."""

    def synchronize(self) -> None:
        """Give every process the weights of the first, and a random stream of its own."""

    def gather(self, value: T) -> list[T]:
        """Every process's value."""
        return [value]

    def on_first(self, function: Callable[[], T]) -> T:
        """Call a function in the first process alone. All get its result, or its error."""
        return function()


class RankTeam(Team):
    """The ranks of a communicator, and the parts of a run that they keep the same."""

    def __init__(self, comm: Any, *parts: Any) -> None:
        self._ranks = tg.Ranks(*(part for part in parts if part is not None), comm=comm)
        self.rank, self.size = self._ranks.rank, self._ranks.size

    def map(self, work: Work, source: Source, overlap: bool = False) -> Iterator[Table]:
        blocks, block = self._in_first_stream(source.blocks), None
        while True:
            fetched = self._in_first_stream(lambda: next(blocks, None))
            block = fetched or block
            portion = self._portion(fetched, is_common=isinstance(source, Arrays))
            if portion is None or block is None:
                return
            yield self._merged(work(block, portion), portion)

    def part_of(self, batch: Batch, portion: Portion) -> Batch:
        if portion != "share":
            return batch
        return batch.map(lambda array: self._ranks.share(array) if array.ndim else array)

    def average_gradients(self, weight: Tensor, portion: Portion) -> None:
        self._ranks.average_gradients(0 if portion == "none" else weight)

    def synchronize(self) -> None:
        self._ranks.synchronize()

    def gather(self, value: T) -> list[T]:
        return self._ranks.gather(value)

    def on_first(self, function: Callable[[], T]) -> T:
        result: Any = None
        error = None
        if self.rank == 0:
            try:
                result = function()
            except Exception as caught:
                error = caught
        result, sent = self._ranks.broadcast((result, error))
        if sent is not None:
            raise sent
        return result  # type: ignore[no-any-return]

    def _in_first_stream(self, function: Callable[[], T]) -> T:
        """Every rank shuffles as the first does, though each has its own stream for dropout."""
        own = tg.get_rng_state()
        tg.set_rng_state(self._ranks.broadcast(own.numpy()))
        result = function()
        if self.rank:
            tg.set_rng_state(own)
        return result

    def _portion(self, block: Batch | None, is_common: bool) -> Portion | None:
        """Ranks that have read the same batch divide it, and others keep theirs. None ends the epoch."""
        checksums = self.gather(block and (0 if is_common else _checksum(block)))
        if block is None:
            return None if set(checksums) == {None} else "none"
        if len(set(checksums)) > 1:
            return "all"
        if not block.is_by_rows:
            raise ValueError(
                f"arrays of shapes {block.shapes} cannot be divided among the ranks, since their first axes "
                "differ; give each rank batches of its own"
            )
        return "share"

    @np.errstate(all="ignore")
    def _merged(self, table: Table, portion: Portion) -> Table:
        """The table that one process would have had, to the same bits on every rank."""
        own = np.full_like(table["rows"], portion != "none")  # This rank's fraction of each batch.
        if portion == "share":
            for rows in np.unique(table["rows"]):
                own[table["rows"] == rows] = len(self._ranks.share(range(int(rows)))) / rows
        counts = {"rows": table["rows"] * own, "labels": table["labels"] * own}
        tables = self.gather(table | counts | {"weight": table["weight"] * (own > 0)})
        every = {name: np.stack([each[name] for each in tables]) for name in table}

        merged = {}
        for name in table.keys() & {"loss", "right", "counted"}:
            weights = every["weight" if name == "loss" else "labels"]
            merged[name] = ratio((every[name] * weights).sum(axis=0), weights.sum(axis=0))
        # The shares of a very short batch are repeated.
        copies = every["rows"].sum(axis=0) / table["rows"] if portion == "share" else 1
        return merged | {name: every[name].sum(axis=0) / copies for name in ("weight", "rows", "labels")}


def _checksum(batch: Batch) -> int:
    checksum = zlib.crc32(batch.shapes.encode())
    for array in batch.inputs + batch.targets:
        checksum = zlib.crc32(array.numpy(), checksum)
    return checksum
