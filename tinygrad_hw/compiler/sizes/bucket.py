"""One compiled version that serves a range of sizes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Array, Node, Shape
from ...core.tensor import Tensor, wrap
from ...core.trace import Capture
from ..capture.arguments import Argument
from ..capture.batches import parts_of, with_parts
from ..capture.changes import Touched
from ..capture.guards import same, snapshot
from ..capture.tracing import Assembled, Output, Outside
from ..runtime.compiled import Compiled
from ..runtime.program import Slots
from .calls import Call, Sizes
from .formulas import Formulas, Unsupported, Values, value
from .padding import Padding, bounds, corner
from .probes import Probe, lattice
from .rewriting import rewrite
from .tape import Playback, plain
from .variables import Variables

REMEMBERED = 256  # Sets of sizes whose tables are kept.
# The parts of a trace that are compared here in their own ways, or that hold no sizes.
_UNDERSTOOD = {"arguments", "reach", "touched", "returned", "outputs", "effects", "conditions"}


class _Setup(NamedTuple):
    """What a call needs to know of its sizes."""

    values: Values
    tables: list[Array]
    cuts: list[
        tuple[int, Shape, tuple[slice, ...], Shape]
    ]  # A slot, its factors, their true part, its shape.


class Bucket:
    def __init__(self, probes: Sequence[Probe], variables: Variables, title: str) -> None:
        traced, self.variables = probes[0].traced, variables
        self.sizes = variables.sizes(probes[0].point)  # The bounds.
        self._ranges = lattice(probes)
        self._formulas = formulas = Formulas([probe.point for probe in probes])
        for column in zip(*(variables.sizes(probe.point) for probe in probes), strict=True):
            formulas.whole(column)
        pad = Padding(formulas)
        _add_inputs(pad, probes)
        playback = Playback([probe.tape for probe in probes], formulas)
        formulas.catch_up = playback.advance
        rewrite(pad, [probe.nodes for probe in probes])
        playback.finish()
        for name in vars(traced).keys() - _UNDERSTOOD:
            _require_same([getattr(probe.traced, name) for probe in probes])

        self._values: Values = {}  # These two are those of the running call.
        self._arrays: list[Array] = []
        traced.returned = _returned(formulas, [probe.traced.returned for probe in probes], self._values)
        self._tables = list(pad.tables.values())
        for i, table in enumerate(self._tables):
            traced.touched.append(_as_argument(table.node, f"{traced.reach.guards.name(self._arrays)}[{i}]"))
        self._results = {1 + x.position: pad.layout(x.node) for x in traced.outputs if pad.varying(x.node)}
        self._setups: dict[Sizes, _Setup | None] = {}
        self.calls_users = any(x.primitive and not x.primitive.builtin for x in probes[0].nodes)
        self.compiled = Compiled(traced, title)

    def bind(self, call: Call) -> tuple[Slots, tuple[Any, ...], dict[str, Any]] | None:
        """The program's slots and the padded arguments, or None if this version does not suit the call."""
        if call.sizes not in self._setups:
            if len(self._setups) >= REMEMBERED:
                del self._setups[next(iter(self._setups))]
            self._setups[call.sizes] = self._set_up(call.sizes)
        if (setup := self._setups[call.sizes]) is None or not self.variables.can_pad(call):
            return None
        padded = [x for i in self.variables.leaves if isinstance(x := call.leaves[i], Tensor)]
        if any(map(self.compiled.aliases.is_written, padded)):  # A copy would not see the write.
            return None
        self._arrays[:] = setup.tables
        args, kwargs = self.variables.resized(call, self.sizes)
        slots = self.compiled.bind(args, kwargs)
        return None if slots is None else (slots, args, kwargs)

    def finish(self, call: Call, slots: Slots, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result, once the program has run."""
        setup, cut = self._setups[call.sizes], list(slots)
        assert setup is not None
        for i, factors, part, shape in setup.cuts:
            cut[i] = slots[i].reshape(factors)[part].copy().reshape(shape)
        self._values.update(setup.values)
        return self.compiled.finish(cut, args, kwargs)

    def _set_up(self, sizes: Sizes) -> _Setup | None:
        point = self.variables.point(sizes)
        if self.variables.sizes(point) != sizes or not all(map(range.__contains__, self._ranges, point)):
            return None
        if (values := self._formulas.evaluate(point)) is None:
            return None
        tables = [
            np.asarray(x.function(*[value(number, values) for number in x.operands]), x.node.dtype)
            for x in self._tables
        ]
        cuts = []
        for i, axes in self._results.items():
            factors = [factor for axis in axes for factor in axis.factors]
            shape = tuple(value(axis.length, values) for axis in axes)
            cuts.append((i, bounds(factors), corner([value(x, values) for x in factors]), shape))
        return _Setup(values, tables, cuts)


def _add_inputs(pad: Padding, probes: Sequence[Probe]) -> None:
    """Give the inputs their axes. Only arguments that the step leaves alone may vary."""
    traced = probes[0].traced
    if traced.arguments.array_likes:
        raise Unsupported("it takes a DataFrame or the like")
    if any(output.tracked for output in traced.outputs):
        raise Unsupported("its result needs a gradient; call backward in the step, or use no_grad")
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


def _require_same(items: Sequence[Any]) -> None:
    """Whatever else the step leaves behind may not depend on the sizes."""
    first = items[0]
    if isinstance(first, Output | Node) or all(x is first for x in items):
        return
    parts = [[item for _, item in parts_of(x) or ()] for x in items]
    if len(set(map(len, parts))) > 1 or not (parts[0] or all(_is_same(first, x) for x in items)):
        raise Unsupported("it stores or returns a value that depends on the sizes")
    for column in zip(*parts, strict=True):
        _require_same(column)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or same(snapshot(plain(a)), snapshot(plain(b)))


def _returned(formulas: Formulas, items: Sequence[Any], values: Values) -> Any:
    """The first of these results, with each number that depends on the sizes read from `values`."""
    first, numbers = items[0], list(map(plain, items))
    if type(first) in (int, float) and len(set(numbers)) > 1:
        return Assembled(functools.partial(value, formulas.known(numbers), values), ())
    if isinstance(first, Output | Outside | Assembled) or not (parts := parts_of(first)):
        _require_same(items)
        return first
    if any([key for key, _ in parts_of(x) or ()] != [key for key, _ in parts] for x in items):
        raise Unsupported("it returns other things at other sizes")
    columns = zip(*([item for _, item in parts_of(x) or ()] for x in items), strict=True)
    return with_parts(first, [_returned(formulas, column, values) for column in columns])


def _as_argument(node: Node, source: str) -> Touched:
    """An input of the program, whose array this Python source gives."""
    array = np.empty(0)
    tensor = wrap(array)
    capture = Capture(tensor, tensor, tensor, node, was_leaf=True)
    return Touched(capture, Argument(source, array, tensor), None, False, None, False, None, None, False)
