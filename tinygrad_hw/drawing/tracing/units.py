"""The units of a training step: each backward pass, and each update of weights, gradients or rates.

A picture shows a unit as one vertex, and none of its arithmetic.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...core.derivatives import Derivative
from ...core.graph import Node, topological_order
from ...core.primitive import pick
from ...core.tensor import Tensor
from ...core.writes import stop_gradient
from ...ops import multiply, subtract
from ...ops.pointwise.elementwise import add
from ...ops.rng.random import counter
from .callers import Caller
from .drawing_trace import DrawingTrace
from .notation import function_of
from .plumbing import behind_copies

MOST_OPS_ON_GRADIENTS = 8  # More that only look at gradients, as for a log, become a unit.


@dataclass(eq=False)
class Unit:
    members: list[Node]
    derivative: Derivative | None = None  # That of a backward pass.
    caller: Caller | None = None  # The function of an update, unless the step has it inline.
    losses: list[Node] = field(default_factory=list)
    changed: list[Tensor] = field(default_factory=list)  # Those that get a value, or else a gradient.
    operands: list[Node] = field(default_factory=list)
    title: str = ""
    details: list[str] = field(default_factory=list)

    @property
    def result(self) -> Node:
        """It stands for all that the unit gives. A number would not do, since no edge carries one."""
        return next((node for node in reversed(self.members) if not node.weak), self.members[-1])

    @property
    def gives_weights(self) -> bool:
        return self.derivative is None and bool(self.changed)


def find_units(trace: DrawingTrace, derivatives: dict[Node, Derivative], ends: Sequence[Node]) -> list[Unit]:
    """ends: the results of the call, and what Python has read."""
    step = _Step(trace, derivatives, ends)
    units = step.backward_passes() + step.updates()
    step.connect(units)
    # An optimiser that is given a closure looks at its settings before that, which is no step of its own.
    busy = {unit.caller.key for unit in units if unit.caller and unit.operands}
    idle = {x.result for x in units if x.caller and x.caller.key in busy and not (x.operands or x.changed)}
    for unit in units:
        unit.operands = [node for node in unit.operands if node not in idle]
    units = [unit for unit in units if unit.result not in idle]
    return sorted(units, key=lambda unit: unit.members[0].serial)


def _owners(nodes: Iterable[Node]) -> list[Tensor]:
    owners = (node.owner() for node in nodes if node.owner is not None)
    return list(dict.fromkeys(tensor for tensor in owners if tensor is not None))


def _is_switch(node: Node) -> bool:
    """`requires_grad_` gives a tensor a new node, with the same value."""
    is_new_node = node.primitive is stop_gradient and node.owner is not None
    return is_new_node and _owners([node]) == _owners(node.inputs)


def _sources(node: Node) -> Iterator[Node]:
    for source in node.inputs:
        while _is_switch(source):
            source = source.inputs[0]
        yield source


class _Step:
    def __init__(
        self, trace: DrawingTrace, derivatives: dict[Node, Derivative], ends: Sequence[Node]
    ) -> None:
        self.trace, self.derivatives, self.ends = trace, derivatives, ends
        self.ops = [node for node in trace.nodes if node.primitive is not None]
        self.nodes = {node.serial: node for node in topological_order([*trace.nodes, *derivatives])}
        self.passes: dict[Derivative, list[Node]] = defaultdict(list)
        for node in self.nodes.values():
            if node in derivatives:
                self.passes[derivatives[node]].append(node)
        self.start = min((members[0].serial for members in self.passes.values()), default=None)
        self.writes = set(filter(self._is_write, self.ops))
        losses = [loss for derivative in self.passes for loss in self._nodes(derivative.of)]
        self.forward = set(topological_order(losses, self._forward_inputs)) - self.writes
        self.returned = self._returned_weights()
        self.updating = self._updating()

    def _nodes(self, serials: Iterable[int]) -> list[Node]:
        return [self.nodes[serial] for serial in serials if serial in self.nodes]

    def _is_write(self, node: Node) -> bool:
        """Whether it is the new value of a tensor from outside, after some gradient has been found."""
        if node.primitive is not stop_gradient or self.start is None or node.serial < self.start:
            return False
        captures = [self.trace.captures.get(tensor) for tensor in _owners([node]) if tensor is not counter]
        is_written = any(capture is not None and capture.is_written for capture in captures)
        return is_written and not self.trace.is_in_module(node) and not _is_switch(node)

    def _forward_inputs(self, node: Node) -> Sequence[Node]:
        derivative = self.derivatives.get(node)
        return () if node in self.writes or (derivative and derivative.is_for_grad) else node.inputs

    def _is_free(self, node: Node) -> bool:
        """Whether it could be a part of an update."""
        is_taken = node in self.forward or node in self.derivatives or _is_switch(node)
        return node.primitive is not None and not is_taken and not self.trace.is_in_module(node)

    def _updater(self, node: Node) -> Caller | None:
        return next((caller for caller in self._callers(node) if caller.updates), None)

    def _callers(self, node: Node) -> Sequence[Caller]:
        return self.trace.callers.get(node.inputs[0] if node.primitive is pick else node, ())

    def _updating(self) -> set[Node]:
        """The ops of known updates, and those that lead to them or to any other new weight."""
        ends = [*self.writes, *filter(self._updater, self.ops), *self.returned]
        start = self.start or 0

        def inputs(node: Node) -> list[Node]:
            return [x for x in _sources(node) if x.serial > start and self._is_free(x)]

        return set(topological_order(filter(self._is_free, ends), inputs))

    def _returned_weights(self) -> dict[Node, Node]:
        """A functional step returns `w - lr * g` for each weight that it has differentiated by."""
        moved: dict[Node, Node] = {}
        for node in self.ends:
            if function_of(node) in (add, subtract):
                old = behind_copies(node.inputs[0])
                decayed = old.inputs if function_of(old) is multiply else ()
                moved |= dict.fromkeys([old, *decayed], node)
        for derivative in self.passes:
            weights = [behind_copies(node) for node in self._nodes(derivative.by)]
            if len(weights) > 1 and all(weight in moved for weight in weights):
                return {moved[weight]: weight for weight in weights}
        return {}

    def backward_passes(self) -> list[Unit]:
        """Those that fill `.grad` or serve an update. Any other is drawn as a derivative."""
        serving = {self.derivatives.get(source) for node in self.updating for source in node.inputs}
        differentiated = {self.derivatives.get(node) for node in self.forward}
        units = []
        for derivative, members in self.passes.items():
            if derivative.is_for_grad or (derivative in serving and derivative not in differentiated):
                weights = _owners(map(behind_copies, self._nodes(derivative.by)))
                units.append(Unit(members, derivative, losses=self._nodes(derivative.of), changed=weights))
        self.gradients = {node for unit in units for node in unit.members}
        return units

    def updates(self) -> list[Unit]:
        """An update is a stretch of ops that one function has run."""
        looking: set[Node] = set()  # What is computed from gradients alone, and changes nothing.
        for node in self.ops:
            reads_gradient = any(source in looking or source in self.gradients for source in node.inputs)
            if reads_gradient and self._is_free(node) and node not in self.updating:
                looking.add(node)
        if len(looking) <= MOST_OPS_ON_GRADIENTS or not self.updating:
            looking.clear()
        in_passes = {caller.key for callers in self.trace.callers_of_passes for caller in callers}

        def caller_of(node: Node) -> Caller | None:
            own = (caller for caller in self._callers(node) if caller.key not in in_passes)
            return self._updater(node) or next(own, None)

        def stretch_of(node: Node) -> Hashable:
            if node not in self.updating and node not in looking:
                return None
            caller = caller_of(node)
            return (caller and caller.key,)

        live = topological_order([*self.ends, *self.updating, *self.gradients, *self.forward])
        ops = [node for node in live if node.primitive is not None and not _is_switch(node)]
        units = []
        for key, stretch in itertools.groupby(ops, stretch_of):
            if key is not None:
                members = list(stretch)
                written = _owners(
                    self.returned.get(x, x) for x in members if x in self.writes or x in self.returned
                )
                units.append(Unit(members, caller=caller_of(members[-1]), changed=written))
        return units

    def connect(self, units: Collection[Unit]) -> None:
        """Give each unit the operands that its others do not lead back to."""
        unit_of = {node: unit for unit in units for node in unit.members}
        earlier = {x: old for x in self.gradients if (old := _accumulated_on(x)) is not None}

        def summands(node: Node | None) -> Iterable[Node]:
            """A `.grad` is the sum of what several passes have left, none of which depends on another."""
            while node is not None:
                yield node
                node = earlier.get(node)

        sums = {node.inputs[0] for node in earlier}
        for unit in units:
            read = [x for node in unit.members for x in list(_sources(node))[node in sums :]]
            read = [x for source in read if unit_of.get(source) is not unit for x in summands(source)]
            # A pass reads the values on the way to its loss, and an optimiser the weights behind that.
            passes = {unit, *(unit_of[x] for x in read if x in self.gradients)}
            implied = set(topological_order(loss for each in passes for loss in each.losses))
            updates = {unit_of[x] for x in implied if x in unit_of and x not in self.gradients}
            read = [x for x in read if x not in implied and unit_of.get(x) not in updates]
            read = [x for x in read if self._is_data(x, unit_of)]
            unit.operands = [*unit.losses, *(unit_of[x].result if x in unit_of else x for x in read)]
        for node in [*self.ends, *(x for op in self.ops if op not in unit_of for x in op.inputs)]:
            for old in list(summands(node))[1:]:  # An op has no place for a second edge.
                unit_of[node].operands += [unit_of[old].result] if old in unit_of else []
        for unit in units:
            unit.operands = sorted(set(unit.operands), key=lambda node: node.serial)

    def _is_data(self, node: Node, unit_of: Collection[Node]) -> bool:
        """Not a number, an optimiser's state, or the zeros that a gradient starts from."""
        if node.primitive is None or node in unit_of:
            return node in unit_of or node in self.trace.inputs
        behind = topological_order([node])
        return any(x in unit_of or x in self.trace.inputs or x.requires_grad for x in behind)


def _accumulated_on(gradient: Node) -> Node | None:
    """For a `.grad`, the one that it was added to."""
    if gradient.tag is None or not gradient.tag.derivative.is_for_grad:
        return None
    total = gradient.inputs[0]
    is_sum = function_of(total) is add and total.inputs[0].serial < gradient.tag.start
    return total.inputs[0] if is_sum else None
