"""Data sets and batches, by the names of `torch.utils.data`. Everything runs in the caller's process."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from .. import ops
from ..core.tensor import Tensor
from ..ops.random import Generator

__all__ = [
    "DataLoader", "Dataset", "IterableDataset", "RandomSampler", "Sampler", "SequentialSampler", "Subset",
    "TensorDataset", "default_collate", "random_split",
]  # fmt: skip

T = TypeVar("T")


class Dataset(Generic[T]):
    """A base for examples that are read by position. A subclass writes `__getitem__` and `__len__`."""


class IterableDataset(Dataset[T]):
    """A base for examples that are read in order. A subclass writes `__iter__`."""


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Each example is a tuple of one row from each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [len(x) for x in tensors]
        if len(set(lengths)) != 1:
            raise ValueError(f"TensorDataset needs tensors with equally many rows, not {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Any]):
    """The examples of a data set at some positions."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: int) -> Any:
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Any, lengths: Sequence[Any], generator: Generator | None = None) -> list[Subset]:
    """Deal the examples into parts of the given sizes, or of fractions that add up to 1."""
    total, sizes = len(dataset), list(lengths)
    if math.isclose(sum(sizes), 1):
        sizes = [math.floor(total * fraction) for fraction in sizes]
        for i in range(total - sum(sizes)):
            sizes[i % len(sizes)] += 1
    if sum(sizes) != total or min(sizes) < 0:
        raise ValueError(f"parts of sizes {list(lengths)} do not make up {total} examples")
    order = ops.randperm(total, generator=generator)
    return [Subset(dataset, part.tolist()) for part in order.split(sizes)]


class Sampler(Generic[T]):
    """A base for orders of examples. A subclass writes `__iter__`, which gives their positions."""


class SequentialSampler(Sampler[int]):
    """Every position, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Positions in a new random order on each pass: `num_samples` of them, or as many as there are."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if not len(data_source):
            raise ValueError("cannot draw examples at random from an empty data set")
        self.data_source, self.replacement = data_source, replacement
        self.num_samples, self.generator = num_samples, generator

    def _draw(self) -> Any:
        count = len(self.data_source)
        if self.replacement:
            return ops.randint(count, (min(count, 1024),), generator=self.generator).tolist()
        return ops.randperm(count, generator=self.generator).tolist()

    def __iter__(self) -> Iterator[int]:
        endless = itertools.chain.from_iterable(iter(self._draw, None))
        return itertools.islice(endless, len(self))

    def __len__(self) -> int:
        return len(self.data_source) if self.num_samples is None else self.num_samples


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples, field by field. Numbers and any library's arrays become tensors, and text stays."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if isinstance(first, tuple | list):
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return type(first)(*fields) if hasattr(first, "_fields") else fields
    if isinstance(first, Tensor):
        return ops.stack(batch)
    return ops.tensor(np.stack([np.asarray(example) for example in batch]))


class DataLoader:
    """Batches of examples. It can be gone through many times.

    Args:
        dataset: Anything with a length and items by position, or an `IterableDataset`.
        batch_size: The examples in each batch. With None, they come one by one, as they are.
        shuffle: Take a new random order on each pass.
        sampler: The positions of the examples, in place of `shuffle`.
        batch_sampler: A list of positions for each batch, in place of the three above.
        num_workers: Has no effect, and neither have `pin_memory` and the other settings of workers.
        collate_fn: Makes a batch from a list of examples, in place of `default_collate`.
        drop_last: Leave out a last batch that is short.
        generator: The source of the random order.

    Examples:
        >>> from tinygrad_hw.utils.data import DataLoader
        >>> [batch.tolist() for batch in DataLoader(range(5), batch_size=2)]
        [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
        generator: Generator | None = None,
        worker_init_fn: Any = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__")
        if sum([is_stream, bool(shuffle), sampler is not None, batch_sampler is not None]) > 1:
            raise ValueError(
                "shuffle, sampler, batch_sampler and an iterable data set each decide the order; use only one"
            )
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        if sampler is None and not is_stream:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler, self.collate_fn = sampler, batch_sampler, collate_fn

    def _read(self, positions: Iterable[Any]) -> Iterator[Any]:
        return (self.dataset[i] for i in positions)

    def __iter__(self) -> Iterator[Any]:
        collate = self.collate_fn or default_collate
        if self.batch_sampler is not None:
            yield from (collate(list(self._read(positions))) for positions in self.batch_sampler)
            return
        examples = iter(self.dataset) if self.sampler is None else self._read(self.sampler)
        if self.batch_size is None:
            yield from map(self.collate_fn, examples) if self.collate_fn else examples
            return
        while batch := list(itertools.islice(examples, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield collate(batch)

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        count = len(self.dataset if self.sampler is None else self.sampler)
        whole, rest = divmod(count, self.batch_size or 1)
        return whole + bool(rest and not self.drop_last)
