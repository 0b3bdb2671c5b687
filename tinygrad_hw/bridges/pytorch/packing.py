"""Packed sequences, which `torch.export` refuses. Ours are stored padded, so the graph pads PyTorch's."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.nn.utils import rnn
from torch.overrides import TorchFunctionMode

from ...core.tensor import Tensor
from ...nn.utils.rnn import PackedSequence, pad_packed_sequence
from . import marks
from .layers import LAYERS
from .marks import Compute
from .structure import flatten, replace, unflatten
from .values import from_pytorch

_RECURRENT = {
    getattr(torch, name): LAYERS[f"{name}.input"] for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}


def with_our_sequences(value: Any) -> Any:
    """The arguments of a call, with our packed sequences in place of PyTorch's."""
    return replace(value, rnn.PackedSequence, lambda packed: PackedSequence(*from_pytorch(packed)))


class _Longest(torch.SymInt):  # type: ignore[misc]
    """The longest length. Export cannot tell `pad_packed_sequence` whether it exceeds `total_length`."""

    def __gt__(self, other: Any) -> Any:
        torch._check(torch.SymInt(self.node) <= other)
        return False


class Packing(TorchFunctionMode):  # type: ignore[misc]
    """Stands in for PyTorch's ops on packed sequences during an export."""

    def __init__(self) -> None:
        super().__init__()
        # By the id of each `batch_sizes`: itself, and where its sequences have elements, as (time, batch).
        self._masks: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling():  # Inside `torch.cond`.
            return function(*args, **kwargs or {})
        if function is torch._pack_padded_sequence:
            return self._pack(*args)
        if len(args) > 1 and id(args[1]) in self._masks:
            if function in _RECURRENT:
                return self._run(_RECURRENT[function], *args)
            if function is torch._pad_packed_sequence:
                return self._pad(*args)
        if len(args) == 2 and id(args[0]) in self._masks and type(args[1]) is int and args[1] == 0:
            if function is torch.Tensor.__getitem__:
                return self._masks[id(args[0])][1].shape[1]
            if function is torch.Tensor.size:
                return _Longest(args[0].shape[0].node)
        return function(*args, **kwargs or {})

    def to_pytorch(self, ours: Any) -> rnn.PackedSequence:
        """PyTorch's sequence for one of ours, whose fields hold the graph's tensors."""
        padded, lengths, order = ours.padded, ours.lengths, ours.sorted_indices
        if order is not None:
            padded, lengths = padded[:, order], lengths[order]
        return rnn.PackedSequence(*self._pack(padded, lengths, False), order)

    def from_pytorch(self, theirs: rnn.PackedSequence) -> PackedSequence:
        padded, mask = self._padded(theirs.data, theirs.batch_sizes)
        lengths, order = mask.sum(0), theirs.unsorted_indices
        if order is not None:
            padded, lengths = padded[:, order], lengths[order]
        ours = object.__new__(PackedSequence)
        vars(ours).update(padded=padded, lengths=lengths, sorted_indices=theirs.sorted_indices)
        return ours

    def _pack(self, x: torch.Tensor, lengths: torch.Tensor, batch_first: bool) -> tuple[torch.Tensor, ...]:
        x = x.transpose(0, 1) if batch_first else x
        fits = (lengths > 0).all() & (lengths <= x.shape[0]).all() & (lengths[:-1] >= lengths[1:]).all()
        torch._assert_async(
            fits, "lengths must be at least 1, fit the axis of time, and be sorted if enforced"
        )
        mask = torch.arange(x.shape[0])[:, None] < lengths
        counts = mask.sum(1)
        batch_sizes = counts[counts > 0]
        self._masks[id(batch_sizes)] = batch_sizes, mask
        return x[mask], batch_sizes

    def _padded(self, data: torch.Tensor, batch_sizes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mask = self._masks[id(batch_sizes)][1]
        return data.new_zeros(*mask.shape, *data.shape[1:]).index_put((mask,), data), mask

    def _run(self, layer: Any, data: Any, batch_sizes: Any, start: Any, weights: Any, *settings: Any) -> Any:
        padded, mask = self._padded(data, batch_sizes)
        tensors, structure = flatten((start, weights), torch.Tensor)
        states = flatten(start, torch.Tensor)[0]
        width = states[0].shape[-1] * (2 if settings[-1] else 1)  # The last setting is `bidirectional`.

        def run(padded: Tensor, lengths: Tensor, *tensors: Tensor) -> Any:
            sequence = PackedSequence.of(padded, lengths, None)
            output, *final = layer(sequence, *unflatten(structure, tensors), *settings, False)
            return output.padded, *final

        results = [((*mask.shape, width), data.dtype), *marks.like(states)]
        output, *final = marks.add(Compute(run, results), [padded, mask.sum(0), *tensors])
        return output[mask], *final

    def _pad(self, data: Any, batch_sizes: Any, batch_first: bool, value: float, length: Any) -> Any:
        padded, mask = self._padded(data, batch_sizes)
        lengths = mask.sum(0)
        ruler = [] if isinstance(length, _Longest) else [torch.empty(length)]  # A mark takes only tensors.
        shape = (length if ruler else batch_sizes.shape[0], *padded.shape[1:])
        mark = Compute(functools.partial(_pad, value), [(shape, data.dtype)])
        (result,) = marks.add(mark, [padded, lengths, *ruler])
        return result.transpose(0, 1) if batch_first else result, lengths


def _pad(value: float, padded: Tensor, lengths: Tensor, ruler: Tensor | None = None) -> Any:
    total_length = None if ruler is None else ruler.shape[0]
    return pad_packed_sequence(PackedSequence.of(padded, lengths, None), False, value, total_length)[:1]
