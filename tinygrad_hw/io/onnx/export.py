"""`export_onnx`: trace a model, and write the one graph that serves all sizes of its free axes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from ...core import tree
from ...core.graph import Shape
from ...core.internals import value_of
from ...core.tensor import Tensor
from ...ops import asarray
from ..atomic import write_whole
from .draft import ExportError, Port
from .drafting import ExportedModel
from .freeing import Free
from .sizes import Point


def export_onnx(
    model: Callable[..., Any],
    example_input: Any,
    path: str | os.PathLike[str],
    batch_axis: Any = 0,
    length_axis: Any = None,
) -> None:
    """Write what `model(example_input)` computes in evaluation mode, for any batch size.

    Args:
        model: A module, a method of one, or a function.
        example_input: Its argument, or a tuple of several.
        path: An earlier file there is replaced only once the new one is whole.
        batch_axis: The axis that is left free, or a tuple with one for each argument. None fixes the shapes.
        length_axis: A second axis to leave free, such as a sequence's, given in the same way.

    Example:
        >>> tg.export_onnx(nn.Linear(4, 2), tg.ones(1, 4), "linear.onnx")
    """
    from .writing import check_size, serialise  # It imports onnx.

    arguments = example_input if isinstance(example_input, tuple) else (example_input,)
    exported = ExportedModel(model, tuple(map(_as_tensors, arguments)))
    axes = _free_axes(exported, batch_axis, "batch_axis")
    lengths = _free_axes(exported, length_axis, "length_axis")
    if any(axis is not None and axis == other for axis, other in zip(axes, lengths, strict=True)):
        raise ExportError(
            "batch_axis and length_axis name the same axis; pass batch_axis too, or None for it"
        )
    check_size(sum(value_of(tensor).nbytes for tensor in exported.weight_names))
    example = exported.record(exported.examples)
    places = {"batch": axes, "length": lengths}
    places = {name: each for name, each in places.items() if any(axis is not None for axis in each)}
    free = Free(exported, places, exported.examples)
    draft, shapes = free.draft() if places else (example.draft, {(): example.shapes})
    results = draft.body.outputs
    inputs = zip(exported.input_names, exported.examples, free.sides({x: x for x in places}), strict=True)
    draft.body.inputs = [Port(name, x.dtype, sides) for name, x, sides in inputs]
    draft.body.outputs = [
        Port(name, result.dtype, _sides(places, {point: each[name] for point, each in shapes.items()}))
        for name, result in zip(next(iter(shapes.values())), results, strict=True)
    ]
    for result, output in zip(results, draft.body.outputs, strict=True):
        draft.add("Identity", [result.name], [output.name])
    write_whole(Path(path), serialise(draft))


def _as_tensors(argument: Any) -> Any:
    if isinstance(argument, list) and all(isinstance(x, int | float) for x in tree.leaves(argument)):
        return asarray(argument)
    return tree.map_leaves(lambda x: asarray(x) if hasattr(x, "__array__") else x, argument)


def _free_axes(exported: ExportedModel, given: Any, name: str) -> list[int | None]:
    """One for each input. Of several, a single axis frees those that have the first one's size."""
    if not exported.examples:
        raise ExportError("the example input holds no array; pass an array or a tensor, or a tuple of them")
    pairs = tree.pairs(exported.arguments, given, name, spread=True)
    axes: list[int | None] = []
    sizes: list[int] = []
    for x, axis in pairs:
        if isinstance(x, Tensor):
            if isinstance(given, int) and (not x.ndim or (sizes and sizes[0] not in x.shape[axis:][:1])):
                axis = None
            if axis is not None:
                axis = normalize_axis_index(axis, x.ndim, name)
                sizes.append(x.shape[axis])
            axes.append(axis)
    if len(set(sizes)) > 1:
        raise ExportError(
            f"the inputs have the {name.split('_')[0]} sizes {sizes}; give them one, or correct {name}"
        )
    return axes


def _sides(axes: Iterable[str], shapes: Mapping[Point, Shape]) -> tuple[int | str | None, ...]:
    """What an output's shapes in the traces have in common."""
    names = dict(zip(zip(*shapes, strict=True), axes, strict=True))
    return tuple(x[0] if len(set(x)) == 1 else names.get(x) for x in zip(*shapes.values(), strict=True))
