"""One draft for any batch size, and for any length, from the drafts at many."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...core.graph import Array, Shape
from ...core.shapes import abstract
from ...core.trace import SizeObserver
from .draft import Body, Draft, ExportError, not_free
from .drafting import Drafted, ExportedModel
from .merging import merge
from .sampling import sample
from .wires import Wire

T = TypeVar("T")
Axes = Sequence[int | None]  # The free one of each input.
Shapes = Mapping[tuple[int, int], dict[str, Shape]]  # Those of the outputs, by batch size and length.

# Each axis is checked alone at all its sizes. Then the first few of each are traced together, and one long
# length, so that no formula rests on short ones alone.
_FEW, _LONG = 8, 256


class _Free(NamedTuple):
    """An axis of a model's inputs."""

    exported: ExportedModel
    axes: Axes
    examples: Sequence[Array]

    @property
    def first(self) -> tuple[int, int]:
        """The first input that has it, and where."""
        return next((i, axis) for i, axis in enumerate(self.axes) if axis is not None)

    @property
    def own(self) -> int:
        place, axis = self.first
        return int(self.examples[place].shape[axis])

    def blanks(self, size: int) -> list[Array]:
        inputs = zip(self.examples, self.axes, strict=True)
        return [abstract(resized(x.shape, axis, size), x.dtype) for x, axis in inputs]

    def arrays(self, size: int) -> list[Array]:
        inputs = zip(self.examples, self.axes, strict=True)
        return [x if axis is None else _repeated(x, axis, size) for x, axis in inputs]

    def record(self, size: int, observer: SizeObserver | None = None, prefix: str = "v") -> Drafted:
        return self.exported.record(self.blanks(size), prefix, observer)

    def sample(self) -> tuple[dict[int, Drafted], bool]:
        def results(size: int, observer: SizeObserver | None) -> list[Array]:
            return self.exported.record(self.arrays(size), observer=observer).values

        return sample(self.record, results, self.own)

    def merged(
        self,
        drafts: Mapping[int, Draft],
        again: Callable[[int, str], Draft],
        prefix: str,
        tests_for_empty: bool,
    ) -> Draft:
        """`again(size, prefix)` makes a draft whose names start so."""
        merged, (place, axis) = Draft(prefix), self.first
        size = Wire(merged, self.exported.input_names[place], np.int64).sides().then("Gather", axis)
        try:
            body = merge(drafts, size)
        except ExportError:
            # One row often goes its own way, as under `squeeze()`. It then gets a branch of its own.
            if 1 not in drafts:
                raise
            several = {n: draft for n, draft in drafts.items() if n != 1}
            body = _either(size == 1, again(1, f"{prefix}one"), merge(several, size))
        if tests_for_empty and (empty := _if_it_runs(lambda: again(0, f"{prefix}none"))):
            body = _either(size == 0, empty, body)
        merged.body.steps += body.steps
        merged.body.outputs = body.outputs
        return merged

    def freed(self, recordings: Mapping[int, Drafted], tests_for_empty: bool, prefix: str = "b") -> Draft:
        drafts = {size: x.draft for size, x in recordings.items()}
        return self.merged(drafts, lambda n, name: self.record(n, prefix=name).draft, prefix, tests_for_empty)


def with_free_batch(exported: ExportedModel, axes: Axes) -> tuple[Draft, Shapes]:
    batch = _Free(exported, axes, exported.examples)
    recordings, tests_for_empty = batch.sample()
    return batch.freed(recordings, tests_for_empty), {(n, 0): x.shapes for n, x in recordings.items()}


def with_free_length(exported: ExportedModel, batch_axes: Axes, axes: Axes) -> tuple[Draft, Shapes]:
    """The batch is freed at each of many lengths, and those drafts are merged in turn."""
    length = _Free(exported, axes, exported.examples)
    if all(axis is None for axis in batch_axes):
        draft, lengths, _ = _of_length(functools.partial(_alone, length))
        return draft, {(0, n): x.shapes for n, x in lengths.items()}
    # At a size of 1, the other axis might hide how the model treats this one.
    batch = _Free(exported, batch_axes, length.arrays(max(length.own, 2)))
    _, batches, batch_tests_for_empty = _alone(batch)
    rows = next(n for n in batches if n > 1)
    length = length._replace(examples=batch._replace(examples=exported.examples).arrays(rows))
    _, lengths, tests_for_empty = _of_length(functools.partial(_alone, length))
    # Python may take a path of its own when one axis is empty or has one item, and there decide on the other.
    for size in _special(batches, batch_tests_for_empty):
        tests_for_empty |= _of_length(
            functools.partial(_checked_beside, length, batch._replace(examples=length.examples), size)
        )
    for size in _special(lengths, tests_for_empty):
        batch_tests_for_empty |= _checked_beside(batch, length, size)
    shapes: dict[tuple[int, int], dict[str, Shape]] = {}

    def at_length(size: int, prefix: str = "b") -> Draft:
        free = batch._replace(examples=length.blanks(size))
        record = functools.partial(free.record, prefix=f"{prefix}v")
        recordings = {n: x for n in list(batches)[:_FEW] if (x := _if_it_runs(functools.partial(record, n)))}
        shapes.update({(n, size): x.shapes for n, x in recordings.items()})
        if size > 1 and _ops(recordings[rows].draft) != _ops(lengths[size].draft):
            raise not_free("NumPy computes with an array of that length, where tg.arange would do", None)
        return free.freed(recordings, batch_tests_for_empty, prefix)

    def merged() -> Draft:
        sizes = [n for n in lengths if n <= _LONG]
        drafts = {n: at_length(n) for n in sorted({*sizes[:_FEW], *sizes[-1:]})}
        return length.merged(drafts, at_length, "l", tests_for_empty)

    return _of_length(merged), shapes


def _alone(free: _Free) -> tuple[Draft, dict[int, Drafted], bool]:
    recordings, tests_for_empty = free.sample()
    return free.freed(recordings, tests_for_empty), recordings, tests_for_empty


def _special(recordings: Mapping[int, Drafted], tests_for_empty: bool) -> list[int]:
    return [0] * tests_for_empty + [1] * (1 in recordings)


def _checked_beside(free: _Free, other: _Free, size: int) -> bool:
    """Check one axis while the other has this size. Returns whether the model then tests for empty."""
    if _if_it_runs(lambda: other.record(size)) is None:
        return False
    return _alone(free._replace(examples=other.arrays(size)))[2]


def _of_length(function: Callable[[], T]) -> T:
    """Call it, and have its refusals speak of the length."""
    try:
        return function()
    except ExportError as error:
        cause = str(error).replace("a free batch size", "a free length").replace("batch_axis", "length_axis")
        raise ExportError(cause.replace("the whole batch", "the whole axis")) from error


def _ops(draft: Draft) -> list[str]:
    return [step.op for step in draft.body.steps]


def resized(shape: tuple[Any, ...], axis: int | None, size: Any) -> tuple[Any, ...]:
    return tuple(size if i == axis else side for i, side in enumerate(shape))


def _repeated(x: Array, axis: int, size: int) -> Array:
    """A batch of this size, from the example's rows."""
    rows = x.swapaxes(0, axis)
    return np.resize(rows, (size, *rows.shape[1:])).swapaxes(0, axis)


def _if_it_runs(record: Callable[[], T]) -> T | None:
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
    merged.origins.update(special.origins)
    outputs = [port._replace(name=merged.new_name()) for port in general.outputs]
    with merged.inside() as body:
        merged.add(
            "If", [is_special.name], [x.name for x in outputs], then_branch=special.body, else_branch=general
        )
    return Body([], body.steps, outputs)
