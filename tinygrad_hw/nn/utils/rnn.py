"""Batches of sequences whose lengths differ."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.effects import expect
from ...core.tensor import Tensor, TensorLike
from ...core.trace import active_traces
from ...ops import arange, argsort, asarray, pad, stack, where, zeros
from ...ops.checks import require
from ...ops.movement.gathering import as_indices
from ..settings import check_choice

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence", "pad_sequence",
    "unpack_sequence", "unpad_sequence",
]  # fmt: skip


def _lengths_are_known() -> bool:
    """They are not where the graph will run again on other lengths."""
    return all(trace.has_true_values and not trace.is_replayed for trace in active_traces())


def _within(x: Tensor, lengths: Tensor) -> Tensor:
    """Where a sequence has not yet ended, shaped to broadcast against `x`, of shape (time, batch, ...)."""
    return (arange(x.shape[0])[:, None] < lengths)[(..., *[None] * (x.ndim - 2))]


def _to_length(x: Tensor, length: int, value: float = 0, side: str = "right") -> Tensor:
    added = length - x.shape[0]
    if added <= 0:
        return x[:length]
    widths = [(added, 0) if side == "left" else (0, added), *[(0, 0)] * (x.ndim - 1)]
    return pad(x, widths, constant_values=value)


@dataclass(init=False, eq=False)
class PackedSequence:
    """A batch of sequences that a recurrent layer runs only up to each one's end.

    It is stored padded, so that no shape depends on the lengths and a compiled step serves them all. It
    can be built, read and unpacked as PyTorch's named tuple, whose fields are the arguments here.

    Args:
        data: The elements, time by time, and within a time from the longest sequence to the shortest.
        batch_sizes: How many sequences there are at each time.
        sorted_indices: The places in the batch, from the longest sequence to the shortest. None stands for
            a batch in that order.
        unsorted_indices: The inverse of that order. It is worked out, so it need not be given.

    Attributes:
        padded: Shape (time, batch, ...), in the batch's own order, with zeros after each end.
        lengths: Shape (batch,).
    """

    padded: Tensor
    lengths: Tensor
    sorted_indices: Tensor | None
    _fields = ("data", "batch_sizes", "sorted_indices", "unsorted_indices")

    def __init__(
        self,
        data: TensorLike,
        batch_sizes: TensorLike,
        sorted_indices: TensorLike | None = None,
        unsorted_indices: TensorLike | None = None,
    ) -> None:
        rows, sizes = asarray(data), as_indices(batch_sizes)
        require(sizes.sum() == rows.shape[0], "batch_sizes must add up to the length of the data")
        ranks = arange(int(sizes[0])) if sorted_indices is None else argsort(sorted_indices)
        present = ranks < sizes[:, None]
        padded = rows[where(present, (sizes.cumsum(axis=0) - sizes)[:, None] + ranks, 0)]
        self.lengths = present.sum(axis=0)
        self.sorted_indices = None if sorted_indices is None else asarray(sorted_indices)
        self.padded = where(_within(padded, self.lengths), padded, zeros(dtype=padded.dtype))

    @classmethod
    def of(cls, padded: Tensor, lengths: Tensor, sorted_indices: Tensor | None) -> PackedSequence:
        """From sequences of shape (time, batch, ...), whose padding may hold anything."""
        packed = object.__new__(cls)
        packed.padded = where(_within(padded, lengths), padded, zeros(dtype=padded.dtype))
        packed.lengths, packed.sorted_indices = lengths, sorted_indices
        return packed

    @property
    def within(self) -> Tensor:
        """Where a sequence has not yet ended, shaped to broadcast against `padded`."""
        return _within(self.padded, self.lengths)

    @property
    def data(self) -> Tensor:
        """A copy of the elements, time by time."""
        padded, lengths, order = self.padded, self.lengths, self.sorted_indices
        if order is not None:
            padded, lengths = padded[:, order], lengths[order]
        return padded[arange(padded.shape[0])[:, None] < lengths]

    @property
    def batch_sizes(self) -> Tensor:
        """How many sequences there are at each time."""
        return (arange(_longest(self))[:, None] < self.lengths).sum(axis=1)

    @property
    def unsorted_indices(self) -> Tensor | None:
        """The rank of each sequence by length, or None for a sorted batch."""
        return None if self.sorted_indices is None else argsort(self.sorted_indices)

    def __getitem__(self, index: int) -> Any:
        return getattr(self, self._fields[index])

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def _replace(self, **fields: Any) -> PackedSequence:
        return PackedSequence(**dict(zip(self._fields, self, strict=True)) | fields)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """The same sequences, after `Tensor.to`."""
        return self.of(self.padded.to(*args, **kwargs), self.lengths, self.sorted_indices)


def _longest(sequence: PackedSequence) -> int:
    if _lengths_are_known():
        return int(sequence.lengths.max())
    time = sequence.padded.shape[0]
    expect(
        sequence.lengths.max() == time,
        "the longest packed sequence is shorter than the batch that was packed, and a shape in traced code "
        "cannot depend on that. Pass total_length to pad_packed_sequence.",
    )
    return time


def pack_padded_sequence(
    input: TensorLike, lengths: TensorLike, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Mark where each sequence of a padded batch ends, for a recurrent layer.

    Args:
        input: Shape (time, batch, ...), or with `batch_first` (batch, time, ...).
        lengths: The length of each sequence, which must be at least 1.
        batch_first: Whether the batch comes before the time.
        enforce_sorted: Require the lengths to run from the longest to the shortest.

    Examples:
        >>> packed = nn.utils.rnn.pack_padded_sequence(tg.tensor([[1, 2], [3, 0]]), [2, 1], batch_first=True)
        >>> packed.data.tolist(), packed.batch_sizes.tolist()
        ([1, 3, 2], [2, 1])
    """
    given, ends = asarray(input), asarray(lengths).astype(np.int64)
    x = given.swapaxes(0, 1) if batch_first and given.ndim > 1 else given
    if x.ndim < 2 or ends.shape != x.shape[1:2]:
        raise ValueError(
            f"lengths of shape {ends.shape} do not fit an input of shape {given.shape} with {batch_first=}: "
            "each sequence needs one"
        )
    require((ends > 0) & (ends <= x.shape[0]), "each length must be at least 1, and fit the axis of time")
    if enforce_sorted:
        require(ends[:-1] >= ends[1:], "the lengths must not increase, unless you pass enforce_sorted=False")
    if _lengths_are_known():
        x = x[: int(ends.max())]
    return PackedSequence.of(x, ends.copy(), None if enforce_sorted else argsort(-ends))


def pad_packed_sequence(
    sequence: PackedSequence | Tensor,  # A recurrent layer's output is typed as a tensor.
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch, in its own order, and the lengths.

    Args:
        sequence: As a recurrent layer or `pack_padded_sequence` gives it.
        batch_first: Give (batch, time, ...), not (time, batch, ...).
        padding_value: What follows each sequence's end.
        total_length: The length of the axis of time, by default that of the longest sequence. Without it, a
            compiled step runs a call eagerly if no sequence is as long as the batch that it packed.
    """
    if not isinstance(sequence, PackedSequence):
        raise TypeError("pad_packed_sequence takes a PackedSequence; call pack_padded_sequence first")
    if total_length is not None:
        require(
            sequence.lengths <= total_length, "total_length must be at least that of the longest sequence"
        )
    x = sequence.padded
    if padding_value != 0:
        x = where(sequence.within, x, asarray(padding_value, x.dtype))
    x = _to_length(x, _longest(sequence) if total_length is None else total_length, padding_value)
    return (x.swapaxes(0, 1) if batch_first else x).copy(), sequence.lengths.copy()


def pad_sequence(
    sequences: Iterable[TensorLike],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (length, ...), each padded to the longest.

    Args:
        sequences: Their shapes may differ only in the length.
        batch_first: Give (batch, time, ...), not (time, batch, ...).
        padding_value: What fills the gaps.
        padding_side: "right" pads after each sequence, and "left" before it.

    Examples:
        >>> nn.utils.rnn.pad_sequence([tg.tensor([1, 2]), tg.tensor([3])], batch_first=True).tolist()
        [[1, 2], [3, 0]]
    """
    check_choice("padding_side", padding_side, ("left", "right"))
    parts = [asarray(x) for x in sequences]
    if not parts or not all(x.ndim for x in parts):
        raise ValueError("pad_sequence needs at least one sequence, and each needs an axis of time")
    longest = max(x.shape[0] for x in parts)
    return stack(
        [_to_length(x, longest, padding_value, padding_side) for x in parts], 0 if batch_first else 1
    )


def unpad_sequence(
    padded_sequences: TensorLike, lengths: TensorLike, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of `pad_sequence`: each sequence, cut to its length."""
    x = asarray(padded_sequences)
    rows = x if batch_first else x.swapaxes(0, 1)
    return [row[: int(length)].copy() for row, length in zip(rows, asarray(lengths), strict=True)]


def pack_sequence(sequences: Iterable[TensorLike], enforce_sorted: bool = True) -> PackedSequence:
    """`pad_sequence`, and then `pack_padded_sequence`."""
    parts = [asarray(x) for x in sequences]
    return pack_padded_sequence(pad_sequence(parts), [x.shape[0] for x in parts], False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(packed_sequences.padded, packed_sequences.lengths)
