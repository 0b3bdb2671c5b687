"""Exporting one call of a PyTorch module."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch._subclasses import FakeTensor

from ...nn.utils.rnn import PackedSequence
from . import marks
from .copying import reachable
from .errors import TorchImportError
from .marks import Mark, Store
from .memory import Attributes, refuse_memory, stored_from_values
from .packing import Packing
from .program import Program
from .refusals import explained, without_pythons_randomness
from .structure import SYMBOLS, Structure, flatten, replace
from .translation import translate
from .watching import watching

Arguments: TypeAlias = Callable[[list[torch.Tensor]], Any]  # It gives `(args, kwargs)` for the inputs.


def export(
    model: torch.nn.Module,
    paths: dict[str, str],
    arguments: Arguments,
    inputs: list[torch.Tensor],
    free: list[set[int]],
) -> tuple[Program, torch.export.ExportedProgram]:
    """The program for a call. The `free` axes of each input may have any size, as far as the model allows.

    It returns the result, and by position or keyword, the new state of each argument that the model changes.
    `paths` says where in the model each weight is, by the origin of its stand-in.
    """
    with explained(model), torch.random.fork_rng(devices=[]):
        if any(free):
            with contextlib.suppress(Exception):  # Code that fails on symbolic sizes may still take numbers.
                return _Export(model, arguments, inputs, free).translated(paths)
        return _Export(model, arguments, inputs, [set() for _ in inputs]).translated(paths)


class _Export:
    """One run of `torch.export`. It sees a function from a list of tensors to a list of tensors."""

    def __init__(
        self, model: torch.nn.Module, arguments: Arguments, inputs: list[torch.Tensor], free: list[set[int]]
    ) -> None:
        self._model, self._arguments, self._inputs, self._free = model, arguments, inputs, free
        self._marks: list[Mark] = []
        self._returned: Structure = None
        self._error: Exception | None = None
        self._assigned: dict[Any, Any] = {}  # What the call has stored in the modules' attributes.
        axes = [dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in free]
        with marks.collecting(self._marks), without_pythons_randomness():
            caller = _Caller(model, self._call)
            try:
                self._exported = torch.export.export(caller, (inputs,), dynamic_shapes=(axes,), strict=False)
            finally:
                if self._error is not None:
                    raise self._error

    def _call(self, inputs: list[torch.Tensor]) -> list[Any]:
        try:
            return self._results(inputs)
        except Exception as error:  # If export saw it, it would print the whole graph so far.
            self._error = error
            return []

    def _results(self, inputs: list[torch.Tensor]) -> list[Any]:
        packing = Packing()
        args, kwargs = replace(self._arguments(inputs), PackedSequence, packing.to_pytorch)
        given = dict(enumerate(args)) | kwargs
        before = {key: _contents(x) for key, x in given.items()}
        buffers = set(map(id, self._model.buffers()))
        with Attributes(self._model) as attributes:
            with watching(self._model), packing:
                result = self._model(*args, **kwargs)
                # A buffer may be about to be assigned.
                result = replace(result, torch.Tensor, lambda x: x.clone() if id(x) in buffers else x)
            result = replace(result, torch.nn.utils.rnn.PackedSequence, packing.from_pytorch)
            self._assigned = attributes.changes()
            for place, value in self._assigned.items():
                marks.add(Store(place), flatten(value, torch.Tensor)[0])
            changed = {key: x for key, x in given.items() if _contents(x) != before[key]}
            leaves, self._returned = flatten((result, changed), torch.Tensor | SYMBOLS)
        if any(isinstance(x, FakeTensor) for x in reachable(self._returned)):
            raise TorchImportError(
                "the model returns a function or another object whose tensors cannot be taken out of it. "
                "Have it return the tensors, in a tuple, a dict or a dataclass."
            )
        return leaves

    def translated(self, paths: dict[str, str]) -> tuple[Program, torch.export.ExportedProgram]:
        if self._assigned:
            with Attributes(self._model) as attributes:
                attributes.assign_examples(self._assigned)
                following = _Export(self._model, self._arguments, self._inputs, self._free)
            is_same = following._exported.graph_module.code == self._exported.graph_module.code
            varying = stored_from_values(self._exported, self._marks)
            refuse_memory(self._assigned, following._assigned, varying, is_same)
        with marks.collecting(self._marks):
            program = translate(self._exported, self._marks, paths, self._returned)
        return program, self._exported


class _Caller(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module, call: Any) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        return self.call(inputs)


def _contents(value: Any) -> tuple[list[int], Structure]:
    tensors, structure = flatten(value, torch.Tensor)
    return list(map(id, tensors)), structure
