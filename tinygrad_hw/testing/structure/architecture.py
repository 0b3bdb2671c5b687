"""Properties of a whole model: every parameter learns, rows stay apart, and the future stays unseen."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import is_boolean, is_inexact
from ...core.graph import Array, Node, Shape
from ...core.internals import value_of
from ...core.wording import counted
from ..check import checking, require_repeatable
from ..diagnosis.blame import causes, cuts, failure, op_name, place
from ..diagnosis.rules import opened
from ..findings import ArchitectureError, InconclusiveError, Report
from ..numerics.comparison import nearby, result_weights, scales
from ..numerics.differences import norm
from ..numerics.subject import Evaluation
from ..reporting import public_check
from .agreement import typical
from .specimen import Specimen

_ROUNDING = 1e-11  # A smaller share of a value's size than this is put down to rounding.
_MOST_CUTS = 128


@public_check
def check_gradient_flow(model: Callable[..., Any], *inputs: Any, seed: int = 0) -> Report:
    """Check that every parameter that requires a gradient receives one that is finite and not all zeros."""
    rng, specimen = np.random.default_rng(seed), Specimen(model, inputs)
    with checking():
        run = opened(specimen.run(trained=False))
        held = {tensor: name for module in run.subject.models for name, tensor in module.named_parameters()}
        positions = {tensor: i for i, tensor in enumerate(run.subject.variables.values())}
        names = {run.subject.variables[name]: name for name in specimen.parameters(run.subject)}
        names |= {
            tensor: name for tensor, name in held.items() if tensor.requires_grad and tensor not in names
        }
        if not names:
            raise ValueError("there is nothing to check: the model has no parameter that requires a gradient")
        # A layer that starts at zero holds back the gradient of those before it, but only for one step.
        runs = [run, next(nearby(run, rng), run)]
        here, near = (each.backward(result_weights(each, rng)).gradients for each in runs)
    faults = {}
    for tensor, name in names.items():
        if (i := positions.get(tensor)) is None or not any(
            run.leaves[i] in x.inputs for x in run.trace.nodes
        ):
            faults[name] = "is never used"
        elif not np.isfinite(here[i]).all():
            faults[name] = "gets a gradient that is infinite or NaN"
        elif tensor.size and not (here[i].any() or near[i].any()):
            faults[name] = "gets only zeros"
    if faults:
        cut = cuts(run, [run.leaves[i] for tensor, i in positions.items() if names.get(tensor) in faults])
        heading = f"no usable gradient reaches {len(faults)} of {counted(len(names), 'parameter')}"
        lines = [heading, *(f"{name} {fault}" for name, fault in faults.items()), *causes(run, cut)]
        raise failure(run, next(iter(cut), None), lines, ArchitectureError, parameters=tuple(faults))
    sizes = {name: norm(near[positions[tensor]]) for tensor, name in names.items() if tensor.size}
    notes = [f"{name} is frozen" for tensor, name in held.items() if not tensor.requires_grad]
    notes += [
        f"the gradient of {name} is only rounding, as for a bias just before a normalisation"
        for name, size in sizes.items()
        if size < _ROUNDING**1.25 * max(sizes.values())
    ]
    shapes = {name: tensor.shape for tensor, name in names.items()}
    summary = f"every parameter receives a gradient: {counted(len(names), 'tensor')}"
    return Report(summary, shapes, sum(tensor.size for tensor in names), tuple(notes))


@public_check
def check_batch_independence(model: Callable[..., Any], *inputs: Any, axis: int = 0, seed: int = 0) -> Report:
    """Check that changing some rows of the inputs leaves the other rows of the results as they were."""

    def halves(rows: Array) -> Iterable[Array]:
        """Any two rows differ in some bit, so each is moved once while the other is watched."""
        return [(rows >> bit & 1) == side for bit in range(int(rows[-1]).bit_length()) for side in (0, 1)]

    advice = "batch norm mixes rows until .eval() is called; otherwise look for a wrong axis or a reshape"
    return _check_isolation(model, inputs, axis, seed, halves, "row", "rows do not affect each other", advice)


@public_check
def check_causality(model: Callable[..., Any], *inputs: Any, axis: int = 1, seed: int = 0) -> Report:
    """Check that changing the inputs from some position on leaves the results before it as they were."""

    def futures(positions: Array) -> Iterable[Array]:
        starts = np.random.default_rng(seed).permutation(positions[1:])[:_MOST_CUTS]
        return [positions >= start for start in np.sort(starts)]

    advice = "look for a missing causal mask, padding on the right, or a mean or norm over positions"
    return _check_isolation(
        model, inputs, axis, seed, futures, "position", "no position sees a later one", advice
    )


def other_values(array: Array, rng: np.random.Generator) -> Array:
    """Integers stay within the range that they had, so tokens and labels remain valid."""
    if is_inexact(array.dtype):
        return np.asarray(array + scales(array).mean() * rng.standard_normal(array.shape), array.dtype)
    low = min(int(array.min()), 0) if array.min() == array.max() else int(array.min())
    count = max(int(array.max()) - low + 1, 2)
    return np.asarray(low + (array - low + rng.integers(1, count, array.shape)) % count, array.dtype)


def _changed(before: Array, after: Array, axis: int) -> Array:
    """For each place along an axis, whether anything there differs by more than rounding."""
    differs = ~np.isclose(after, before, rtol=_ROUNDING, atol=_ROUNDING * typical(before), equal_nan=True)
    return np.asarray(np.moveaxis(differs, axis, 0).reshape(before.shape[axis], -1).any(axis=1))


def _check_isolation(
    model: Callable[..., Any],
    inputs: Sequence[Any],
    axis: int,
    seed: int,
    selections: Callable[[Array], Iterable[Array]],
    noun: str,
    summary: str,
    advice: str,
) -> Report:
    """Values are changed, and not only differentiated, so leaks through tokens or a `detach` show too."""
    rng, specimen = np.random.default_rng(seed), Specimen(model, inputs)
    arrays = specimen.arrays
    shape: Shape = next((x.shape for x in arrays.values()), ())
    if not -len(shape) <= axis < len(shape) or (length := shape[axis]) < 2:
        raise ValueError(
            f"the first input needs at least 2 {noun}s along axis {axis}, but has shape {shape}; "
            "pass a larger one, or another `axis`"
        )
    axis %= len(shape)

    def lines_up(x: Array) -> bool:
        return bool(x.shape[: axis + 1] == shape[: axis + 1])

    moving = {i: x for i, x in arrays.items() if lines_up(x) and not is_boolean(x.dtype)}
    others = {i: other_values(x, rng) for i, x in moving.items()}

    def run_with(selected: Array) -> Evaluation:
        where = {i: selected.reshape(-1, *[1] * (x.ndim - axis - 1)) for i, x in moving.items()}
        return specimen.run({i: np.where(where[i], others[i], x) for i, x in moving.items()})

    def affected(run: Evaluation) -> Array:
        changes = [_changed(value_of(centre.outputs[i]), value_of(run.outputs[i]), axis) for i in watched]
        return np.asarray(np.any(changes, axis=0))

    with checking():
        places = np.arange(length)
        require_repeatable(centre := run_with(places < 0))
        watched = [i for i, output in enumerate(centre.outputs) if lines_up(value_of(output))]
        if not watched:
            raise ValueError(
                f"no result has the input's {length} {noun}s along axis {axis}: their shapes are "
                f"{[output.shape for output in centre.outputs]}. Return one value for each {noun}, unreduced."
            )
        responds = False
        for selected in selections(places):
            changed = affected(run := run_with(selected))
            responds = responds or bool(changed.any())
            if not (leaks := np.flatnonzero(changed & ~selected)).size:
                continue
            victim, suspects = int(leaks[0]), places[selected]
            culprit = next((int(i) for i in suspects if affected(run_with(places == i))[victim]), None)
            before, after = opened(centre), opened(run)
            node = None if specimen.bridge else _first_leak(before, after, lines_up, axis, victim)
            cause = f"changing {noun} {culprit}" if culprit is not None else f"changing {noun}s {suspects}"
            lines = [f"{cause} of the input changes {noun} {victim} of the result"]
            lines += [] if node is None else [f"it first shows in {op_name(node)}{place(before, node)}"]
            lines += specimen.caveats(centre)
            raise failure(before, node, lines, ArchitectureError, moved=culprit, affected=victim, hint=advice)
        if not (responds or affected(run_with(places >= 0)).any()):
            raise InconclusiveError("the results did not respond to the inputs at all; try other weights")
    shapes = {f"input {i}": x.shape for i, x in moving.items()}
    return Report(f"{summary}: {counted(length, noun)}", shapes, sum(x.size for x in moving.values()))


def _first_leak(
    before: Evaluation, after: Evaluation, lines_up: Callable[[Array], bool], axis: int, victim: int
) -> Node | None:
    """The first op whose result is laid out as the input is, and has changed where it should not have."""
    pairs = zip(before.trace.values.items(), after.trace.values.values(), strict=False)
    for (node, old), new in pairs:
        comparable = node.primitive and is_inexact(old.dtype) and old.shape == new.shape and lines_up(old)
        if comparable and _changed(old, new, axis)[victim]:
            return node.inputs[0] if node.inputs[0].several else node
    return None
