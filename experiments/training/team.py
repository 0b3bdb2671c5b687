"""Who does the work: one process, or several MPI ranks that divide each batch among them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.compiler.runtime.overlap import overlapped_map
from tinygrad_hw.core import tree

from .arrays import Arrays
from .batch import Batch
from .scoring import Table, ratio
from .sources import Source

T = TypeVar("T")

# How much of a batch is this process's. With "joined", it runs the model on a share, but the loss on the
# whole batch. With "none", its batches have run out, and it repeats the last.
Portion: TypeAlias = Literal["all", "share", "joined", "none"]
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

    def forward(self, model: nn.Module, batch: Batch, portion: Portion) -> Any:
        """The model's output for a batch that `part_of` gave."""
        return model(*batch.args, **batch.kwargs)

    def average_gradients(self, weight: Tensor, batch: Batch, portion: Portion) -> None:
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
    """The ranks of a communicator, and the parts of a run that they keep the same.

    With `joins`, the loss may be no mean over rows, so it must see the outputs of a whole batch.
    """

    def __init__(self, comm: Any, *parts: Any, joins: bool) -> None:
        self._joins = joins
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
        return self._share(batch) if portion == "share" else batch

    def forward(self, model: nn.Module, batch: Batch, portion: Portion) -> Any:
        if portion != "joined":
            return super().forward(model, batch, portion)
        return self._joined(super().forward(model, self._share(batch), portion), batch.rows)

    def average_gradients(self, weight: Tensor, batch: Batch, portion: Portion) -> None:
        if portion == "joined":
            self._ranks.average_gradients(self._own_rows(batch.rows))
        else:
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

    def _share(self, batch: Batch) -> Batch:
        return batch.map(lambda array: self._ranks.share(array) if array.ndim else array)

    def _own_rows(self, rows: int) -> int:
        return len(self._ranks.share(range(rows)))

    def _joined(self, output: Any, rows: int) -> Any:
        if (items := tree.children(output, records=True)) is not None:
            return tree.rebuild(output, [self._joined(item, rows) for _, item in items])
        if not isinstance(output, Tensor):
            return output
        if output.shape[:1] != (self._own_rows(rows),):
            raise ValueError(
                f"the model gave an output of shape {output.shape} for {self._own_rows(rows)} rows. Your "
                "loss gets all ranks' outputs joined, so each needs the rows along its first axis. Reshape "
                "or reduce it in the loss; or let the model return its mean loss, and pass None as the loss"
            )
        return self._ranks.join(output, rows)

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
        return "joined" if self._joins else "share"

    @np.errstate(all="ignore")
    def _merged(self, table: Table, portion: Portion) -> Table:
        """The table that one process would have had, to the same bits on every rank."""
        if portion == "joined":
            return self._ranks.broadcast(table)
        own = np.full_like(table["rows"], portion != "none")  # This rank's fraction of each batch.
        if portion == "share":
            for rows in np.unique(table["rows"]):
                own[table["rows"] == rows] = self._own_rows(int(rows)) / rows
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
