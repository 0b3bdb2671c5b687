"""`check_equivariance`: a model commutes with a transformation, or ignores it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...bridges.gradients import bridge_of
from ...core import tree
from ...core.dtypes import is_boolean, is_inexact
from ...core.graph import Array
from ...core.tensor import Tensor
from ...core.wording import counted
from ..check import checking, require_repeatable
from ..diagnosis.blame import failure, op_name, place
from ..diagnosis.rules import opened
from ..findings import ArchitectureError, GradientError, InconclusiveError, Report
from ..numerics.differences import norm
from ..numerics.float64_trace import promoted
from ..numerics.subject import Evaluation
from ..reporting import public_check
from ..subjects.variables import as_array, seeded
from .agreement import (
    Difference,
    Tolerance,
    fingerprint,
    first_difference,
    parting,
    require_above_rounding,
    rounding_floor,
    rounding_hint,
    tolerance_for,
)
from .architecture import other_values
from .specimen import Specimen
from .symmetries import RANDOM_TRIES, Symmetry


class _Move(NamedTuple):
    """One transformation: the arrays that the inputs become, and those that the results should."""

    description: str
    inputs: list[Array]
    results: list[Array]


@public_check
def check_equivariance(
    model: Callable[..., Any],
    *inputs: Any,
    transform: Symmetry | Callable[..., Any],
    output: Symmetry | Callable[..., Any] | None = None,
    invariant: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
) -> Report:
    """Check that transforming a model's inputs transforms its results in the same way, or not at all.

    The model runs in float64, and is left as it was.

    Args:
        model: A module or a function.
        *inputs: Its arguments.
        transform: A `Permutation`, `Shift`, `ImageRotation`, `Rotation` or `Translation`. Or else a function
            that takes the inputs that are arrays, and returns them transformed.
        output: How the results move, if not as the inputs do: the same kind of transformation with the
            results' axes, or a function of the results. A lone result follows the first input that moves.
        invariant: The results should not change.
        tolerance: The share of its size by which a value may differ. By default it is 1e-6, or more for
            code that computes in low precision.
        seed: Picks the transformations.

    Example:
        >>> from tinygrad_hw.testing import Permutation
        >>> check_equivariance(nn.Linear(3, 2), tg.randn(5, 3), transform=Permutation(0)).elements
        15
    """
    _check_arguments(transform, output, invariant)
    rng, specimen = np.random.default_rng(seed), Specimen(model, inputs)
    places, arrays = list(specimen.arrays), list(map(promoted, specimen.arrays.values()))
    kinds = [specimen.given[i] for i in places]
    if not arrays:
        raise ValueError("there is nothing to transform: pass the model's inputs, as arrays or tensors")

    def run_on(values: Sequence[Array]) -> Evaluation:
        return specimen.run(dict(zip(places, values, strict=True)))

    with checking():
        require_repeatable(centre := run_on(arrays))
        results, count = centre.returned, 0
        allowed = tolerance_for(tolerance, opened(centre))
        if isinstance(transform, Symmetry):
            moves = _group_moves(transform, output, invariant, arrays, results, rng)
        else:
            moves = _own_moves(transform, output, invariant, arrays, results, kinds, seed)
            if tolerance is None and any("float32" in str(x.dtype) for x in kinds):
                # The transformation's own numbers are probably that coarse.
                allowed = allowed._replace(share=max(allowed.share, 1e-5))
        for move in moves:
            is_visible = any(np.ma.count(np.ma.masked_invalid(x)) for x in move.results)
            if _same(arrays, move.inputs) or not is_visible:
                continue
            run, count = run_on(move.inputs), count + 1
            floor = rounding_floor([*arrays, *move.inputs])
            if differing := _first_difference(run, move, allowed, floor):
                raise _broken(specimen, centre, run, arrays, move, *differing, invariant, transform)
        if not count:
            raise InconclusiveError(
                "nothing was compared: the transformation left the inputs as they were, or no finite result "
                "lies inside the border. Pass larger inputs, with distinct values."
            )
        require_above_rounding(centre)
        others = run_on([x if is_boolean(x.dtype) or not x.size else other_values(x, rng) for x in arrays])
        if _same(results, others.returned):
            raise InconclusiveError("the results did not respond to the inputs at all; try other weights")
    summary = f"{'invariant' if invariant else 'equivariant'} to {allowed.share:.0e}"
    shapes = {f"input {i}": x.shape for i, x in zip(places, arrays, strict=True)}
    return Report(f"{summary}: {counted(count, 'transformation')}", shapes, sum(x.size for x in arrays))


def _first_difference(
    run: Evaluation, move: _Move, tolerance: Tolerance, floor: float
) -> tuple[str, Difference] | None:
    """The name of a result that did not move as it should, and its worst element."""
    names = ["result"] if len(move.results) == 1 else [f"result {i}" for i in range(len(move.results))]
    expected = []
    for name, found, moved in zip(names, run.returned, move.results, strict=True):
        if found.shape != moved.shape:
            lines = [f"{move.description} gives {name} the shape {found.shape}, not {moved.shape}"]
            raise failure(run, None, lines, ArchitectureError)
        expected.append(np.where(np.ma.getmaskarray(moved), found, np.ma.getdata(moved)))
    differing = first_difference(run.returned, expected, tolerance, floor, run, lambda each: each.returned)
    return None if differing is None else (names[differing[0]], differing[1])


def _check_arguments(transform: Any, output: Any, invariant: bool) -> None:
    if isinstance(transform, type) or not (isinstance(transform, Symmetry) or callable(transform)):
        raise TypeError(f"transform is a function, or an object such as Permutation(0), not {transform!r}")
    if invariant and output is not None:
        raise ValueError("invariant=True says that the results stay as they are, so leave out `output`")
    is_group = isinstance(transform, Symmetry)
    if output is not None and not (type(output) is type(transform) if is_group else callable(output)):
        kind = type(transform).__name__ if is_group else "function"
        raise TypeError(f"output must be a {kind}, as transform is, not {output!r}")


def _group_moves(
    group: Symmetry,
    output: Any,
    invariant: bool,
    arrays: list[Array],
    results: list[Array],
    rng: np.random.Generator,
) -> Iterator[_Move]:
    axes = group.axes_of(arrays, "input")
    moving = [(x, own) for x, own in zip(arrays, axes, strict=True) if isinstance(own, tuple)]
    if not moving:
        raise ValueError(f"{group!r} names no axis of any input")
    if invariant:
        result_axes: list[Any] = [None] * len(results)
    elif output is not None:
        result_axes = output.axes_of(results, "result")
    else:
        entries = [moving[0][1]] if len(results) == 1 else group.axes
        result_axes = type(group)(*entries).axes_of(results, "result")
    # The options, such as a shift's border, may be given with either.
    on_results = output if getattr(output, "border", None) is not None else group
    first, first_axes = moving[0]
    for description, element in group.elements([first.shape[axis] for axis in first_axes], rng):
        yield _Move(
            description,
            [x if own is None else group.apply(element, x, own) for x, own in zip(arrays, axes, strict=True)],
            [
                x if own is None else on_results.expect(element, x, own)
                for x, own in zip(results, result_axes, strict=True)
            ],
        )


def _own_moves(
    transform: Callable[..., Any],
    output: Any,
    invariant: bool,
    arrays: list[Array],
    results: list[Array],
    kinds: list[Any],
    seed: int,
) -> Iterator[_Move]:
    """A transformation may be random. It gets the same draws for the results as for the inputs."""

    def applied(function: Callable[..., Any], values: list[Array], draw: int) -> list[Array]:
        likes = kinds if values is arrays else kinds[:1] * len(values)
        with seeded(seed + draw):
            parts = _applied(function, values, likes)
        if len(parts) != len(values):
            raise ValueError(f"the transformation was given {len(values)} arrays, but returned {len(parts)}")
        return parts

    if not invariant and output is None and len(results) != len(arrays):
        raise ValueError(
            f"there are {len(arrays)} inputs but {counted(len(results), 'result')}, so say how the results "
            "move, with output= or invariant=True"
        )
    first = applied(transform, arrays, 0)
    if not (invariant or _same(first, applied(transform, arrays, 0))):
        raise ValueError(
            "the transformation differs from call to call, so the results cannot move as the inputs did. "
            "Draw it outside the function, or from the global generator of this engine, NumPy or PyTorch."
        )
    for draw in range(1 if _same(first, applied(transform, arrays, 1)) else RANDOM_TRIES):
        expected = results if invariant else applied(output or transform, results, draw)
        yield _Move("the transformation", applied(transform, arrays, draw), expected)


def _same(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return all(np.array_equal(x, y, equal_nan=True) for x, y in zip(first, second, strict=True))


def _applied(function: Callable[..., Any], arrays: Sequence[Array], kinds: Sequence[Any]) -> list[Array]:
    """A user's transformation gets the kind of array that the user gave, in float64 if it takes that."""

    def like(array: Array, kind: Any, is_wide: bool) -> Any:
        if isinstance(kind, Tensor):
            return Tensor(array)
        if bridge_of(kind) != "pytorch":
            return kind.__array_namespace__().asarray(array.copy())
        tensor = sys.modules["torch"].from_numpy(array.copy())
        return tensor if is_wide or not tensor.is_floating_point() else tensor.float()

    def results(is_wide: bool) -> list[Array]:
        moved = function(*(like(x, kind, is_wide) for x, kind in zip(arrays, kinds, strict=True)))
        return [promoted(np.asarray(x if (y := as_array(x)) is None else y)) for x in tree.leaves(moved)]

    try:
        return results(is_wide=True)
    except RuntimeError:  # PyTorch multiplies no float64 matrix by one of float32.
        return results(is_wide=False)


def _broken(
    specimen: Specimen,
    centre: Evaluation,
    run: Evaluation,
    arrays: list[Array],
    move: _Move,
    name: str,
    worst: Difference,
    invariant: bool,
    transform: Any,
) -> GradientError:
    kind = "invariant" if invariant else "equivariant"
    lines = [
        f"the model is not {kind} under {move.description}",
        *worst.lines(name, "with the inputs transformed it is", "it should be"),
    ]
    node, hint = None, None
    before, after = opened(centre), opened(run)
    # A permutation keeps the fingerprint, and a rotation the norm. So does a sound layer.
    kept = functools.partial(_is_kept, arrays, move.inputs)
    measure = next(filter(kept, (fingerprint, norm)), None)
    if measure and not specimen.bridge and getattr(transform, "border", None) is None:
        node = parting(after, before, measure)
    if node is not None:
        lines.append(f"the symmetry is probably lost at {op_name(node)}{place(after, node)}")
    lines += specimen.caveats(centre)
    if any(op.primitive.random for op in after.trace.ops):
        hint = "the model draws random numbers, as dropout does; call .eval() first"
    elif hasattr(transform, "border") and transform.border is None:
        hint = "a shift wraps round: for zero padding give Shift a `border`, and for pooling a `stride`"
    else:
        hint = rounding_hint(worst)
    return failure(after, node, lines, ArchitectureError, element=worst.element, hint=hint)


def _is_kept(before: list[Array], after: list[Array], measure: Callable[[Array], float]) -> bool:
    pairs = [(x, y) for x, y in zip(before, after, strict=True) if is_inexact(x.dtype)]
    return all(np.isclose(measure(x), measure(y), rtol=1e-9) for x, y in pairs)
