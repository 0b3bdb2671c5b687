"""One graph for any batch size, from the drafts for many."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import numpy as np

from .draft import Body, Draft, Operator, not_free
from .fitting import MisfitError, all_equal, formula
from .wires import Wire


def check_alike(drafts: Mapping[int, Draft]) -> None:
    """Refuse drafts that differ in more than the values of their constants."""
    (size, first), *others = drafts.items()
    for other_size, other in others:
        if first.body != other.body or first.constants.keys() != other.constants.keys():
            step = _first_difference(first.body, other.body)
            raise not_free(
                f"the model runs other operations on {other_size} rows than on {size}, "
                f"from this {step.origin.name} on",
                step.origin.line,
            )


def _first_difference(ours: Body, theirs: Body) -> Operator:
    for a, b in itertools.zip_longest(ours.steps, theirs.steps):
        # The steps that only name a result have no line of their own.
        if a is None or b is None or (a.op, a.origin) != (b.op, b.origin):
            return b if a is None or (b is not None and a.op == "Identity") else a
    return next((a for a, b in zip(ours.steps, theirs.steps, strict=True) if a != b), ours.steps[-1])


def merge(drafts: Mapping[int, Draft], batch: Wire) -> Body:
    """The drafts' common steps, after those that compute each varying constant from `batch`."""
    check_alike(drafts)
    merged, first = batch.draft, next(iter(drafts.values()))
    with merged.inside() as body, np.errstate(all="ignore"):
        for name, array in first.constants.items():
            samples = {size: draft.constants[name] for size, draft in drafts.items()}
            merged.origin = origin = first.origins[name]
            if all_equal(*samples.values()):
                merged.constant(array, name)
                continue
            try:
                merged.add("Identity", [formula(samples, batch).name], [name])
            except MisfitError:
                what = origin.name if origin.name == "a constant" else f"a setting of {origin.name}"
                raise not_free(
                    f"{what} changes from one size to the next by no rule that the exporter knows",
                    origin.line,
                ) from None
    return Body([], body.steps + first.body.steps, first.body.outputs)
