"""Making the trace at the bounds hold for all the sizes that its probes vouch for."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.graph import Array, topological_order
from ..capture.batches import parts_of, with_parts
from ..capture.guards import same, snapshot
from ..capture.results import Assembled, Once, Output, Outside, Passed
from .audit import audit
from .formulas import Formulas, Unsupported, Values, value
from .padding import Padding, Table, renumber
from .probes import Probe
from .rewriting import rewrite
from .symbols import plain
from .tape import Playback


def generalise(probes: Sequence[Probe], formulas: Formulas, values: Values) -> Padding:
    """Rewrite the first probe's trace. The numbers that it returns or stores are then read from `values`."""
    traced, pad = probes[0].traced, Padding(formulas)
    if any(output.tracked for output in traced.outputs):
        raise Unsupported("its result needs a gradient; call backward in the step, or use no_grad")
    _add_inputs(pad, probes)
    playback = Playback([probe.tape for probe in probes], formulas)
    formulas.catch_up = playback.advance
    read = topological_order([condition.node for condition in traced.conditions])
    rewrite(pad, [probe.nodes for probe in probes])
    for node in read:  # What only Python reads must still come after its operands.
        if node not in pad.axes:
            renumber(node)
    playback.finish()

    if len({tuple(place.identity for place, _, _ in probe.traced.stores) for probe in probes}) > 1:
        raise Unsupported("it stores other things at other sizes")
    results = _Results(formulas, values)
    traced.returned = results.merged([probe.traced.returned for probe in probes])
    traced.stores = [
        (*stores[0][:2], results.merged([store[2] for store in stores]))
        for stores in zip(*(probe.traced.stores for probe in probes), strict=True)
    ]
    audit(probes, pad)
    return pad


def filled(tables: Sequence[Table], values: Values) -> list[Array]:
    """The arrays of these tables for one call."""
    return [np.asarray(x.function(*[value(n, values) for n in x.operands]), x.node.dtype) for x in tables]


def _add_inputs(pad: Padding, probes: Sequence[Probe]) -> None:
    """Give the inputs their axes. Only arguments that the step leaves alone may vary."""
    for twins in zip(*(probe.nodes for probe in probes), strict=True):
        if twins[0] in probes[0].tape.inputs:
            lengths = zip(*(x.shape for x in twins), strict=True)
            pad.axes[twins[0]] = tuple(pad.axis(pad.formulas.known(x)) for x in lengths)
    for entries in zip(*(probe.traced.touched for probe in probes), strict=True):
        first = entries[0]
        if first.argument is None and any(x.capture.tensor is not first.capture.tensor for x in entries):
            raise Unsupported("it uses other tensors at other sizes")
        is_changed = first.new_value or first.sets_grad or first.requires_grad
        if is_changed and pad.varying(first.capture.node):
            raise Unsupported("it writes to an argument whose shape varies, or takes its gradient")


class _Results:
    def __init__(self, formulas: Formulas, values: Values) -> None:
        self._formulas, self._values = formulas, values
        self._done: set[Once] = set()

    def merged(self, items: Sequence[Any]) -> Any:
        """One description for those of a result at each probe."""
        items = list(map(plain, items))
        first = items[0]
        if len(set(map(type, items))) > 1 or isinstance(first, Passed):  # That would be the padded copy.
            raise Unsupported("it stores an argument, or returns other things at other sizes")
        if isinstance(first, Output) or (isinstance(first, Once) and first in self._done):
            return first
        if isinstance(first, Once):
            self._done.add(first)
            first.value = self.merged([x.value for x in items])
            return first
        if type(first) in (int, float) and len(set(items)) > 1:
            return Assembled(functools.partial(value, self._formulas.known(items), self._values), ())
        if isinstance(first, Outside) or not (parts := parts_of(first)):
            leaves = [x.value if isinstance(x, Outside) else x for x in items]
            if not all(x is leaves[0] or same(snapshot(x), snapshot(leaves[0])) for x in leaves):
                raise Unsupported("it stores or returns a value that depends on the sizes")
            return first
        if any([key for key, _ in parts_of(x) or ()] != [key for key, _ in parts] for x in items):
            raise Unsupported("it returns other things at other sizes")
        columns = zip(*([item for _, item in parts_of(x) or ()] for x in items), strict=True)
        return with_parts(first, map(self.merged, columns))
