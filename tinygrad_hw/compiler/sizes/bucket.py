"""One compiled version that serves a range of sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.effects import communicates
from ...core.graph import Array, Node, Shape
from ...core.internals import stored_grad
from ...core.tensor import Tensor, wrap
from ...core.trace import Capture
from ...core.views import bases
from ..capture.arguments import Argument
from ..capture.changes import Touched
from ..runtime.compiled import Compiled
from ..runtime.effects import CallbackProgram
from ..runtime.program import Slots
from .calls import Call, Sizes
from .formulas import Formulas, Unsupported, Values, value
from .general import filled, generalise
from .padding import bounds, corner
from .probes import Probe, lattice
from .selections import fill_tables_in_step
from .variables import Point, Variables

REMEMBERED = 256  # Sets of sizes whose tables are kept.


class _Cut(NamedTuple):
    """How to take the true elements out of a padded result."""

    slot: int
    padded: Shape  # With an axis for each factor.
    part: tuple[slice, ...]
    shape: Shape


class _Setup(NamedTuple):
    """What a call needs to know of its sizes."""

    point: Point
    values: Values
    tables: list[Array]
    cuts: list[_Cut]


class Bucket:
    """The graph for a range of sizes, with what each call needs to pad its arguments and cut its results."""

    def __init__(self, probes: Sequence[Probe], variables: Variables, title: str) -> None:
        traced, self.variables = probes[0].traced, variables
        self.sizes = variables.sizes(probes[0].point)  # The bounds.
        self._ranges = lattice(probes)
        self._formulas = formulas = Formulas([probe.point + probe.lengths for probe in probes])
        for column in zip(*(variables.sizes(probe.point) for probe in probes), strict=True):
            formulas.whole(column)
        if traced.arguments.array_likes:
            raise Unsupported("it takes a DataFrame or the like")
        self._values: Values = {}  # These three are those of the running call.
        self._arrays: list[Array] = []
        self._point: list[int] = []
        pad = generalise(probes, formulas, self._values)
        self._lengths = min(probe.lengths for probe in probes)  # What masks may choose at any size.
        self._tables = list(pad.tables.values())
        if self._lengths:
            self._tables = fill_tables_in_step(probes[0], pad, self._values, self._point)
        for i, table in enumerate(self._tables):
            traced.touched.append(_as_argument(table.node, f"{traced.reach.guards.name(self._arrays)}[{i}]"))
        varying = [x for x in traced.outputs if pad.varying(x.node)]
        counted = formulas.descendants(formulas.variables[len(probes[0].point) :])
        for output in varying:
            if not counted.isdisjoint(axis.length for axis in pad.axes[output.node]):
                raise Unsupported("it returns or stores what a mask chooses")
            if output.is_stored and (output.kind != "tensor" or output in traced.carried.values()):
                raise Unsupported("it stores a tensor whose shape varies, and reads it in the next call")
            output.is_stored = False  # So it has a slot, which can be cut.
        self._setups: dict[Sizes, _Setup | None] = {}
        calls_users = any(x.primitive and not x.primitive.builtin for x in probes[0].nodes)
        self.can_run_again = not (calls_users or any(map(communicates, traced.effects)))  # After an error.
        self._writes_arguments = any(x.argument and (x.new_value or x.rewritten_grad) for x in traced.touched)
        self._with_new_grads = [
            x.capture.tensor for x in traced.touched if x.rewritten_grad and not x.argument
        ]
        self.compiled = Compiled(traced, title)
        self._results = {1 + self.compiled.outputs.index(x): pad.layout(x.node) for x in varying}

    def covers(self, sizes: Sizes) -> bool:
        return self._set_up(sizes) is not None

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
        self._arrays[:], self._point[:] = setup.tables, setup.point
        self._values.update(setup.values)
        args, kwargs = self.variables.resized(call, self.sizes)
        if (slots := self.compiled.bind(args, kwargs)) is None:
            return None
        if isinstance(program := self.compiled.program, CallbackProgram) and program.arrays:
            originals = (call.leaves[i] for i in self.variables.leaves)  # Those that a callback can reach.
            arrays = [(x, "an argument") for x in originals if type(x) is np.ndarray]
            program.arrays = [*program.arrays, *arrays]
        passed = self.compiled.argument_values(args, kwargs) if self._writes_arguments else []
        tensors = [x for x in passed if isinstance(x, Tensor)]
        written = [*tensors, *map(stored_grad, [*tensors, *self._with_new_grads])]
        return None if written and _are_linked(padded, written) else (slots, args, kwargs)

    def finish(self, call: Call, slots: Slots, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result, once the program has run."""
        setup, cut = self._setups[call.sizes], list(slots)
        assert setup is not None
        for i, padded, part, shape in setup.cuts:
            cut[i] = slots[i].reshape(padded)[part].copy().reshape(shape)
        return self.compiled.finish(cut, args, kwargs)

    def _set_up(self, sizes: Sizes) -> _Setup | None:
        point = self.variables.point(sizes)
        if self.variables.sizes(point) != sizes or not all(map(range.__contains__, self._ranges, point)):
            return None
        if (values := self._formulas.evaluate(point + self._lengths)) is None:
            return None
        cuts = []
        for i, axes in self._results.items():
            factors = [factor for axis in axes for factor in axis.factors]
            shape = tuple(value(axis.length, values) for axis in axes)
            cuts.append(_Cut(i, bounds(factors), corner([value(x, values) for x in factors]), shape))
        return _Setup(point, values, filled(self._tables, values), cuts)


def _are_linked(tensors: Sequence[Tensor], others: Sequence[Any]) -> bool:
    """Whether a write to one of the others might show in one of the tensors."""
    family = {id(base) for x in tensors for base in (x, *bases(x, live=True))}
    return any(id(base) in family for x in others if isinstance(x, Tensor) for base in (x, *bases(x)))


def _as_argument(node: Node, source: str) -> Touched:
    """An input of the program, whose array this Python source gives."""
    array = np.empty(0)
    tensor = wrap(array)
    capture = Capture(tensor, tensor, tensor, node, was_leaf=True)
    return Touched(capture, Argument(source, array, tensor))
