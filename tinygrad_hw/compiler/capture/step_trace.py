"""The trace that a step runs under: what it computes, and what it lets Python read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...core import effects, tree
from ...core.closures import Pinned, held_by
from ...core.graph import Node, state, switched, topological_order, untraced
from ...core.internals import stored_array, value_of
from ...core.live import LiveValue, Number, as_number
from ...core.ownership import users_line
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ...core.trace import Trace
from ...ops.movement.indexing import BY_MASK
from ...transforms.subgraph import Subtrace
from ..errors import Line, TraceError
from ..ir.lower import has_rule
from .arguments import Argument, Arguments
from .interpreter import unobserved
from .placeholders import Placeholders
from .step_watcher import StepWatcher
from .stores import Store

_STAY_WITH_TENSORS = (
    "Use tg.cond for `if`, tg.while_loop for `while` and tg.where for a mask, or return the tensor "
    "and look at it outside."
)
_KEEP_SHAPE = (
    "Keep the shape: join masks with `&`, and write tg.where(mask, x, 0).sum() for x[mask].sum(). "
    "Or return the tensor and the mask, and select outside."
)


class Condition(NamedTuple):
    """A value that Python read, and that float arguments and live settings alone decide."""

    node: Node
    expected: bytes
    line: Line


def _is_in_vmap(trace: Trace | None) -> bool:
    return isinstance(trace, Subtrace) and (trace.title == "vmap" or _is_in_vmap(trace.outer))


class StepTrace(Trace):
    """Records a step's graph, and refuses to let Python read a value that a later call could change."""

    is_replayed, has_true_values = True, False

    def __init__(
        self, arguments: Arguments, on_shapes: bool, earlier: StepWatcher | None, stores: Sequence[Store]
    ) -> None:
        super().__init__()
        self.watcher = StepWatcher(arguments, self.add_argument, earlier, stores)
        self.placeholders = Placeholders() if on_shapes else None
        self.inputs: set[Node] = set()
        self.write_origins: set[Node] = set()  # What was written to, or to a rearranged copy of.
        self.conditions: list[Condition] = []
        self.caught: TraceError | None = None  # Raised if the function goes on after an op has failed.
        self._readable: dict[Node, bool] = {}  # What Python may read, and whether it depends on an argument.
        self._live: set[Node] = set()  # The live settings, and what Python has read that depends on one.

    def add_argument(self, argument: Argument) -> Tensor:
        """Make it an input of the graph. Returns what the step is given for it."""
        with switched("trace", self), switched("innermost", self):  # A scan's trace may be running.
            return self._add_argument(argument)

    def _add_argument(self, argument: Argument) -> Tensor:
        tensor = argument.stand_in
        if argument.is_scalar:
            super().add_capture(tensor)
            self.inputs.add(tensor.node)
            self._readable[tensor.node] = True
        else:
            self.capture(tensor)
        given = as_number(tensor) if argument.is_number else tensor
        if not isinstance(argument.value, Tensor):
            self.arrays |= {tensor, given}
        return given

    def add_capture(self, tensor: Tensor) -> None:
        super().add_capture(tensor)
        self.inputs.add(self.captures[tensor].node)
        if type(tensor) is LiveValue:
            self._readable[self.captures[tensor].node] = True
            self._live.add(self.captures[tensor].node)
        if self.placeholders:
            self.placeholders.add_input(stored_array(self.captures[tensor].before))
        if self.captures[tensor].node.requires_grad:
            self.watcher.read_hooks(tensor)

    def is_temporary(self, value: Any) -> bool:
        arguments = self.watcher.arguments
        if id(value) in arguments.copies and isinstance(value, list | dict):
            return True
        stand_ins = {id(argument.stand_in) for argument in arguments.arrays}
        return super().is_temporary(value) or any(id(x) in stand_ins for x in tree.leaves(value))

    def capture(self, tensor: Tensor) -> None:
        super().capture(tensor)
        if tensor is effects.enabled and (guards := self.watcher.reach.guards).after_effect is None:
            guards.after_effect = {}

    def callbacks(self) -> list[Pinned]:
        """Those that the step has made so far."""
        return [x for settle in self.at_end for x in held_by(settle) if type(x) is Pinned]

    def write_value(self, tensor: Tensor, replaces: bool = False) -> None:
        super().write_value(tensor, replaces)
        node = tensor.node
        while node.primitive is not None and (node.primitive.identity or node.primitive.view):
            node = node.inputs[0]
        self.write_origins.add(node)

    def expands(self, primitive: Primitive) -> bool:
        return not has_rule(primitive)

    def read_value(self, tensor: Tensor, action: str) -> None:
        """Python may read constants, and what float arguments alone decide: every call checks that.

        A live setting may only be tested, since each of its values would need a version.
        """
        readable = self._readable
        for node in topological_order([tensor.node], lambda node: () if node in readable else node.inputs):
            if node in readable:
                continue
            if node in self.inputs or (node.primitive and not node.primitive.builtin):
                raise self._unreadable(action)
            readable[node] = any(readable[source] for source in node.inputs)
            if not self._live.isdisjoint(node.inputs):
                self._live.add(node)
        if tensor.node in self._live and (tensor.dtype != bool or tensor.size != 1):
            raise self._unreadable(action)
        if self.observer is not None:
            self.observer.look(tensor.node)
        if readable[tensor.node]:
            self.conditions.append(Condition(tensor.node, value_of(tensor).tobytes(), users_line()))

    def _unreadable(self, action: str) -> Exception:
        if state.sealed:  # In a gradient rule, this only means that the rule must be called from NumPy.
            return TypeError(f"{action} cannot be traced")
        return self.watcher.refuse(
            f"{action} needs values that are known only when the step runs",
            _KEEP_SHAPE if action == BY_MASK else _STAY_WITH_TENSORS,
            users_line(),
        )

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if not primitive.builtin:
            return super().apply(primitive, operands, settings)
        if primitive.view and type(operands[0]) is Number:  # As in `tg.tensor([rate, 1])`. It needs an array.
            operands = [operands[0].copy(), *operands[1:]]
        source, state.source = state.source, state.source or users_line()  # Once for all the op's parts.
        try:
            return unobserved(super().apply, primitive, operands, settings)  # It reads nothing from outside.
        finally:
            state.source = source

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if self.placeholders:
            in_vmap = _is_in_vmap(state.trace)
            with untraced():
                return self.placeholders.evaluate(primitive, values, settings, in_vmap)
        # The compiled step calls an opaque primitive again each time, so that may do as it likes.
        opaque = not primitive.builtin and primitive.scalar is None
        try:
            if opaque:
                return unobserved(super().evaluate, primitive, values, settings)
            return super().evaluate(primitive, values, settings)
        except Exception:
            if (opaque or primitive.can_fail) and not state.sealed:
                cause = "it catches an error that depends on the data"
                self.caught = TraceError(cause, "Catch the error outside the step.", users_line())
            raise
