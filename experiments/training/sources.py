"""Telling what the user's data is: arrays, batches, or a data set of single rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import tinygrad_hw as tg

from .arrays import Arrays
from .batch import Batch, Reader, is_array, is_batch
from .streams import HOW_TO_BATCH, Stream

# Arrays, a tuple or dict of them, an iterable of batches, or a function that makes one.
Data: TypeAlias = Any
Source: TypeAlias = Arrays | Stream


def source_of(
    x: Data,
    y: Data,
    reader: Reader,
    role: str,
    batch_size: int | None = None,
    shuffle: bool = False,
    drop_last: bool = False,
) -> Source:
    """The source for `x` and `y`, or for `x` alone if `y` is None."""
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"the {role} batch_size must be at least 1, not {batch_size}")
    if (whole := whole_of(x, y, reader)) is not None:
        arrays = Arrays(whole, role, batch_size, shuffle, drop_last)
        if reader.purpose != "predict":
            arrays.check_finite()
        return arrays
    if is_hugging_face(x):
        return Stream(_HuggingFaceBatches(x, batch_size, shuffle, drop_last), reader, role, collated=True)
    if not isinstance(x, Iterable) and not callable(x):
        raise TypeError(
            f"the {role} data, a {type(x).__name__}, is not an iterable of batches. {HOW_TO_BATCH}"
        )
    if batch_size is not None or shuffle or drop_last:
        raise ValueError(
            f"batch_size, shuffle and drop_last are for arrays, and the {role} data, a {type(x).__name__}, "
            "is taken as batches that are ready made; give those settings to a DataLoader instead"
        )
    collated = _is_a(x, "torch", "DataLoader") and x.batch_sampler is not None
    return Stream(x, reader, role, collated)


def whole_of(x: Data, y: Data, reader: Reader) -> Batch | None:
    """All the rows as one batch, or None if `x` is a series of batches."""
    if isinstance(x, Batch):
        return x
    if y is not None:
        if _is_loader(x):
            raise TypeError("batches hold their own targets; leave out y, and pass `epochs=` by name")
        return reader.read((x, y))
    if not _is_whole(x, reader):
        return None
    return reader.inputs(x) if reader.purpose == "predict" and not isinstance(x, Mapping) else reader.read(x)


def is_hugging_face(x: Data) -> bool:
    return _is_a(x, "datasets", "Dataset", "IterableDataset")


def _is_loader(x: Data) -> bool:
    is_container = isinstance(x, Mapping | tuple | list | range) or hasattr(x, "__array__")
    return not is_container and (isinstance(x, Iterable) or callable(x))


def _is_whole(x: Data, reader: Reader) -> bool:
    """Whether this holds all the rows at once, as `(x, y)` does, and is not a series of batches."""
    if _is_a(x, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise TypeError(f"this data set has the splits {list(x)}; pass one of them")
    if not isinstance(x, tuple | list):
        return isinstance(x, Mapping | range | int | float) or hasattr(x, "__array__")
    if all(is_batch(item) or _is_pair(item) for item in x):
        return False
    if isinstance(x, tuple) or reader.purpose == "predict":
        return True
    # The list `[x, y]`, as against `[[x, y], [x, y]]`.
    if reader.purpose != "loss" or len(x) != 2:
        return False
    return any(map(is_array, x)) or (isinstance(x[1], list) and not any(map(is_array, x[1])))


def _is_pair(item: Any) -> bool:
    """Whether it is a batch written as the list `[x, y]`, and not one of an array's nested lists."""
    return isinstance(item, list) and len({part.shape for part in item[:2] if is_array(part)}) == 2


def _is_a(value: Any, package: str, *names: str) -> bool:
    """`isinstance`, without importing the package."""
    return any(
        kind.__module__.split(".")[0] == package and kind.__name__ in names for kind in type(value).__mro__
    )


class _HuggingFaceBatches:
    """Iterating over such a data set gives rows, so it is asked for batches."""

    def __init__(self, rows: Any, batch_size: int | None, shuffle: bool, drop_last: bool) -> None:
        if batch_size is None:
            raise ValueError(
                "a Hugging Face data set gives single rows, so pass a batch size, such as batch_size=32. If "
                "its rows are batches already, pass `lambda: dataset`"
            )
        self._rows, self._batch_size, self._shuffle, self._drop_last = rows, batch_size, shuffle, drop_last

    def __iter__(self) -> Any:
        rows = self._rows.shuffle(seed=int(tg.randint(2**32))) if self._shuffle else self._rows
        return iter(rows.iter(self._batch_size, drop_last_batch=self._drop_last))

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._rows, "set_epoch"):
            self._rows.set_epoch(epoch)

    def __len__(self) -> int:
        batches, left = divmod(len(self._rows), self._batch_size)
        return batches if self._drop_last or not left else batches + 1
