"""`utils.data` is PyTorch's own. Here its loader learns to take and give our tensors, and our seed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils import data
from torch.utils.data._utils.collate import default_collate_fn_map

from .. import ops
from ..core import tree
from ..core.tensor import Tensor
from ..ops.rng.random import Generator


class DataLoader(data.DataLoader):  # type: ignore[misc]
    """PyTorch's `DataLoader`, whose batches hold our tensors, and whose order follows `tg.manual_seed`."""

    def __init__(self, *args: Any, generator: Generator | None = None, **options: Any) -> None:
        super().__init__(*args, **options, generator=_seeded_by(generator))
        if hasattr(self.sampler, "generator") and self.sampler.generator is None:
            self.sampler.generator = self.generator

    def __iter__(self) -> Iterator[Any]:
        return (tree.map_leaves(_as_ours, batch) for batch in super().__iter__())


def random_split(dataset: Any, lengths: Sequence[float], generator: Generator | None = None) -> list[Any]:
    """PyTorch's `random_split`, whose choice follows `tg.manual_seed`."""
    return list(data.random_split(dataset, lengths, _seeded_by(generator)))


def __getattr__(name: str) -> Any:
    return getattr(data, name)


def _seeded_by(generator: Generator | None) -> torch.Generator:
    return torch.Generator().manual_seed(int(ops.randint(2**53, generator=generator)))


def _as_ours(value: Any) -> Any:
    return ops.asarray(value.numpy()) if isinstance(value, torch.Tensor) else value


def _collate(batch: Sequence[Tensor], **options: Any) -> Any:
    return data.default_collate([example.numpy() for example in batch])


default_collate_fn_map[Tensor] = _collate
