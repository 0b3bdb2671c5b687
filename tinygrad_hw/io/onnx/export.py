"""`export_onnx`: trace a model at many batch sizes, and write the one graph that agrees with them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core import tree
from ...core.graph import Array, Shape
from ...core.internals import value_of
from ...core.shapes import abstract
from ...core.tensor import Tensor
from ...core.trace import SizeObserver
from ...ops import asarray
from ..atomic import write_whole
from .draft import Body, Draft, ExportError, Port
from .drafting import Drafted, ExportedModel
from .merging import merge
from .sampling import sample
from .wires import Wire


def export_onnx(
    model: Callable[..., Any], example_input: Any, path: str | os.PathLike[str], batch_axis: Any = 0
) -> None:
    """Write what `model(example_input)` computes in evaluation mode, for any batch size.

    Args:
        model: A module, a method of one, or a function.
        example_input: Its argument, or a tuple of several.
        path: An earlier file there is replaced only once the new one is whole.
        batch_axis: The axis that is left free, or a tuple with one for each argument. None fixes the shapes.

    Example:
        >>> tg.export_onnx(nn.Linear(4, 2), tg.ones(1, 4), "linear.onnx")
    """
    from .writing import check_size, serialise  # It imports onnx.

    arguments = example_input if isinstance(example_input, tuple) else (example_input,)
    exported = ExportedModel(model, tuple(map(_as_tensors, arguments)))
    axes = _batch_axes(exported, batch_axis)
    check_size(sum(value_of(tensor).nbytes for tensor in exported.weight_names))
    example = exported.record(exported.examples)
    if any(axis is not None for axis in axes):
        draft, shapes = _for_any_size(exported, axes)
    else:
        draft, shapes = example.draft, {0: example.shapes}
    results = draft.body.outputs
    draft.body.inputs = [
        Port(name, x.dtype, _resized(x, axis, "batch"))
        for name, x, axis in zip(exported.input_names, exported.examples, axes, strict=True)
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


def _batch_axes(exported: ExportedModel, batch_axis: Any) -> list[int | None]:
    """One for each input. Of several, a single `batch_axis` frees those that have the first one's size."""
    if not exported.examples:
        raise ExportError("the example input holds no array; pass an array or a tensor, or a tuple of them")
    pairs = tree.pairs(exported.arguments, batch_axis, "batch_axis", spread=True)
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


def _repeated(x: Array, axis: int, size: int) -> Array:
    """A batch of this size, from the example's rows."""
    rows = x.swapaxes(0, axis)
    return np.resize(rows, (size, *rows.shape[1:])).swapaxes(0, axis)


def _sides(shapes: Mapping[int, Shape]) -> tuple[int | str | None, ...]:
    """What an output's shapes at these batch sizes have in common."""
    rank = len(shapes[max(shapes)])  # One row may give another rank, which ONNX has no way to declare.
    shapes = {size: shape for size, shape in shapes.items() if len(shape) == rank}
    columns = zip(*shapes.values(), strict=True)
    return tuple(x[0] if len(set(x)) == 1 else "batch" if x == tuple(shapes) else None for x in columns)


def _for_any_size(
    exported: ExportedModel, axes: Sequence[int | None]
) -> tuple[Draft, dict[int, dict[str, Shape]]]:
    """The merged draft, and the outputs' shapes by batch size."""

    def record(size: int, observer: SizeObserver | None = None, prefix: str = "v") -> Drafted:
        inputs = zip(exported.examples, axes, strict=True)
        abstract_inputs = [abstract(_resized(x, axis, size), x.dtype) for x, axis in inputs]
        return exported.record(abstract_inputs, prefix, observer)

    def results(size: int, observer: SizeObserver | None) -> list[Array]:
        inputs = zip(exported.examples, axes, strict=True)
        arrays = [x if axis is None else _repeated(x, axis, size) for x, axis in inputs]
        return exported.record(arrays, observer=observer).values

    place, axis = next((i, axis) for i, axis in enumerate(axes) if axis is not None)
    own = exported.examples[place].shape[axis]
    recordings, tests_for_empty = sample(record, results, own)
    merged = Draft("b")
    batch = Wire(merged, exported.input_names[place], np.int64).sides().then("Gather", axis)
    drafts = {size: recording.draft for size, recording in recordings.items()}
    try:
        body = merge(drafts, batch)
    except ExportError:
        # One row often goes its own way, as under `squeeze()`. It then gets a branch of its own.
        if drafts.pop(1, None) is None:
            raise
        body = _either(batch == 1, record(1, prefix="one").draft, merge(drafts, batch))
    if tests_for_empty and (empty := _if_it_runs(lambda: record(0, prefix="none"))):
        body = _either(batch == 0, empty.draft, body)
    merged.body.steps += body.steps
    merged.body.outputs = body.outputs
    return merged, {size: recording.shapes for size, recording in recordings.items()}


def _if_it_runs(record: Callable[[], Drafted]) -> Drafted | None:
    try:
        return record()
    except ExportError:
        raise
    except Exception:
        return None


def _either(is_special: Wire, special: Draft, general: Body) -> Body:
    merged = is_special.draft
    if [x.dtype for x in special.body.outputs] != [x.dtype for x in general.outputs]:
        raise ExportError(
            "cannot export a free batch size: the results for one row, or none, differ in number or dtype"
        )
    merged.constants.update(special.constants)
    outputs = [port._replace(name=merged.new_name()) for port in general.outputs]
    with merged.inside() as body:
        merged.add(
            "If", [is_special.name], [x.name for x in outputs], then_branch=special.body, else_branch=general
        )
    return Body([], body.steps, outputs)
