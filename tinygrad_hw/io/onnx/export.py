"""`export_onnx`: trace a model at many batch sizes, and write the one graph that agrees with them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ... import tree
from ...graph import Array, Shape
from ...ops import asarray
from ...tensor import Tensor
from ...transforms.blanks import blank
from ..atomic import write_whole
from .draft import Body, Draft, ExportError, Port
from .merging import check_alike, merge
from .recording import Recording, Subject
from .wires import Wire

SIZES = (*range(1, 11), 16, 17, 32, 64, 100, 128, 256, 1000, 4099, 16384, 65539)
_FEWEST_SIZES, _MOST_MENTIONED = 6, 32
_MOST_ELEMENTS = 2**20  # A model that builds this many more, as `eye(len(x))` does, gets no larger batch.


def export_onnx(
    model: Callable[..., Any], example_input: Any, path: str | os.PathLike[str], batch_axis: Any = 0
) -> None:
    """Write what `model(example_input)` computes in evaluation mode, for any batch size.

    A tuple holds several arguments. `batch_axis` is the axis that is left free, or a tuple with one for each
    argument; None fixes the whole shape. An earlier file is replaced only once the new one is whole.
    """
    from .writing import check_size, serialise  # It imports onnx.

    arguments = example_input if isinstance(example_input, tuple) else (example_input,)
    subject = Subject(model, tuple(map(_as_tensors, arguments)))
    axes = _batch_axes(subject, batch_axis)
    check_size(sum(tensor._data.nbytes for tensor in subject.weight_names))
    example = subject.record(subject.examples)
    if any(axis is not None for axis in axes):
        draft, shapes = _for_any_size(subject, axes, example)
    else:
        draft, shapes = example.draft, {0: example.shapes}
    results = draft.body.outputs
    draft.body.inputs = [
        Port(name, x.dtype, _resized(x, axis, "batch"))
        for name, x, axis in zip(subject.input_names, subject.examples, axes, strict=True)
    ]
    draft.body.outputs = [
        Port(name, result.dtype, _sides({size: each[name] for size, each in shapes.items() if name in each}))
        for name, result in zip(example.shapes, results, strict=True)
    ]
    for result, output in zip(results, draft.body.outputs, strict=True):
        draft.add("Identity", [result.name], [output.name])
    write_whole(Path(path), serialise(draft))


def _as_tensors(argument: Any) -> Any:
    if isinstance(argument, list) and all(isinstance(x, int | float) for x in tree.leaves(argument)):
        return asarray(argument)
    return tree.map_leaves(lambda x: asarray(x) if hasattr(x, "__array__") else x, argument)


def _batch_axes(subject: Subject, batch_axis: Any) -> list[int | None]:
    """One for each input. Of several, a single `batch_axis` frees those that have the first one's size."""
    if not subject.examples:
        raise ExportError("the example input holds no array; pass an array or a tensor, or a tuple of them")
    pairs = tree.pairs(subject.arguments, batch_axis, "batch_axis", spread=True)
    axes: list[int | None] = []
    sizes: list[int] = []
    for x, axis in pairs:
        if isinstance(x, Tensor):
            if isinstance(batch_axis, int) and (not x.ndim or (sizes and sizes[0] not in x.shape[axis:][:1])):
                axis = None
            axes.append(None if axis is None else normalize_axis_index(axis, x.ndim, "batch_axis"))
            sizes += [] if axis is None else [x.shape[axis]]
    if len(set(sizes)) > 1:
        raise ExportError(f"the inputs have the batch sizes {sizes}; give them one, or correct batch_axis")
    return axes


def _resized(x: Array, axis: int | None, size: Any) -> tuple[Any, ...]:
    return tuple(size if i == axis else side for i, side in enumerate(x.shape))


def _sides(shapes: Mapping[int, Shape]) -> tuple[int | str | None, ...]:
    """What an output's shapes at these batch sizes have in common."""
    rank = len(shapes[max(shapes)])  # One row may give another rank, which ONNX has no way to declare.
    shapes = {size: shape for size, shape in shapes.items() if len(shape) == rank}
    columns = zip(*shapes.values(), strict=True)
    return tuple(x[0] if len(set(x)) == 1 else "batch" if x == tuple(shapes) else None for x in columns)


def _for_any_size(
    subject: Subject, axes: Sequence[int | None], example: Recording
) -> tuple[Draft, dict[int, dict[str, Shape]]]:
    """The merged draft, and the outputs' shapes by batch size."""

    def record(size: int, prefix: str = "v") -> Recording:
        inputs = zip(subject.examples, axes, strict=True)
        return subject.record([blank(_resized(x, axis, size), x.dtype) for x, axis in inputs], prefix)

    place, axis = next((i, axis) for i, axis in enumerate(axes) if axis is not None)
    own = subject.examples[place].shape[axis]
    mentioned = sorted(n for n in subject.mentioned_numbers() if 0 < n < SIZES[-1])[:_MOST_MENTIONED]
    sizes = sorted({*SIZES, *mentioned, own} - {0})
    recordings = _record_sizes(lambda size: example if size == own else record(size), sizes, own)
    merged = Draft("b")
    batch = Wire(merged, subject.input_names[place], np.int64).sides().then("Gather", axis)
    drafts = {size: recording.draft for size, recording in recordings.items()}
    try:
        body = merge(drafts, batch)
    except ExportError:
        # One row often goes its own way, as under `squeeze()`. It then gets a branch of its own.
        if drafts.pop(1, None) is None:
            raise
        body = _either(batch == 1, record(1, prefix="one").draft, merge(drafts, batch))
    merged.body.steps += body.steps
    merged.body.outputs = body.outputs
    return merged, {size: recording.shapes for size, recording in recordings.items()}


def _record_sizes(record: Callable[[int], Recording], sizes: Sequence[int], own: int) -> dict[int, Recording]:
    """At each size that the model takes. Where it raises an error, there is no result to get wrong."""
    recordings: dict[int, Recording] = {}
    failures: dict[int, Exception] = {}
    for size in sizes:
        growth = [recording.elements for recording in recordings.values()] or [0]
        if len(recordings) >= 2 * _FEWEST_SIZES and growth[-1] - growth[0] > _MOST_ELEMENTS and size != own:
            continue
        try:
            recordings[size] = record(size)
        except ExportError:
            raise
        except Exception as error:
            failures[size] = error
        check_alike({n: x.draft for n, x in recordings.items() if n > 1} or {0: Draft()})
    if len(recordings) < _FEWEST_SIZES:
        size = min(failures, key=lambda n: abs(n - own))
        raise ExportError(
            f"cannot export a free batch size: the model fails on {size} rows ({failures[size]}). "
            "Take the size from the input's shape, or say with batch_axis which axis is the batch, if any."
        ) from failures[size]
    return recordings


def _either(is_single: Wire, single: Draft, general: Body) -> Body:
    merged = is_single.draft
    if [x.dtype for x in single.body.outputs] != [x.dtype for x in general.outputs]:
        raise ExportError(
            "cannot export a free batch size: the results for one row differ in number or dtype"
        )
    merged.constants.update(single.constants)
    outputs = [port._replace(name=merged.new_name()) for port in general.outputs]
    with merged.inside() as body:
        merged.add(
            "If", [is_single.name], [x.name for x in outputs], then_branch=single.body, else_branch=general
        )
    return Body([], body.steps, outputs)
