"""The trace under which a model runs to be drawn. It notes what the graph itself leaves out."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from types import FrameType
from typing import Any, Literal

import numpy as np

from ... import transforms
from ...core import hooks, tree
from ...core.dtypes import NUMBERS, is_complex
from ...core.graph import Array, Node, Scope, state, switched
from ...core.internals import stored_node, value_of
from ...core.ownership import is_library
from ...core.primitive import Primitive, to_array
from ...core.replay import call_again
from ...core.tensor import Tensor, wrap
from ...core.trace import Trace
from ...core.writes import stop_gradient
from ...transforms import pullback
from ...transforms.composite import Composite
from ...transforms.subgraph import Subtrace
from .callers import Caller, Callers, frames
from .calls import NotedCall, data_in, enclosing, is_array, outermost_call, written
from .samples import sample_of
from .settings import is_built_in, of_call

# What Python does with a tensor's values is no op, but it is a step on the way of the data.
READ = Primitive(np.empty, name="read by Python")
NO_OP = "raise"  # The title of a failure that no op caused, such as that of an `assert`.
_MOST_SUSPECTS = 4


@dataclass
class _Blame:
    """Where an error arose. It is filled in as the error passes through the calls around that place."""

    error: Exception
    name: str = NO_OP
    is_users: bool = False  # Whether the op is one that the user declared.
    operands: Sequence[Node] | None = None
    scope: Scope | None = None


class DrawingTrace(Trace):
    """Notes the range of each value, the arguments of each call, what Python reads, and what fails."""

    def __init__(self, keeps_values: bool) -> None:
        super().__init__()
        self.keeps_values = keeps_values
        self.ranges: dict[Node, tuple[float, float]] = {}
        self.values: dict[Node, Array] = {}
        self.samples: dict[Node, Array] = {}
        self.calls: dict[int, NotedCall] = {}  # By the scope's id.
        self.read_by_python: dict[Node, Node] = {}  # A last node for each value that leaves the graph.
        self.unused: dict[Node, None] = {}  # Inputs and results that no op has taken yet.
        self.insides: dict[Node, tuple[str, ...]] = {}  # What each `scan` or `checkpoint` runs.
        self.inputs: dict[Node, str] = {}
        self.callers: dict[Node, list[Caller]] = {}  # For each op outside the modules.
        self.callers_of_passes: list[list[Caller]] = []  # For each backward pass.
        self.steps: dict[int, Scope] = {}  # By id, the calls of modules that are training steps themselves.
        self.variables: dict[Node, str] = {}  # What the user's code called values when it differentiated.
        self.internal: set[Node] = set()  # Each `detach` that a transform has made.
        self._stack = Callers()
        self._outside: FrameType | None = None  # The frame that calls the function.
        self._outermost: FrameType | None = None  # The function's own, if it has differentiated.
        self._inside: list[str] = []
        self._running: list[NotedCall] = []
        self._arrays: dict[int, Node] = {}  # By the array's id.
        self._blame: _Blame | None = None

    @property
    def trains(self) -> bool:
        """Whether it has seen a backward pass or an update."""
        return bool(self.callers_of_passes) or any(x.updates for each in self.callers.values() for x in each)

    def run(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self._outside, self.unused = sys._getframe(), dict.fromkeys(self.inputs)
        try:
            return function(*args, **kwargs)
        finally:
            if self._outermost is not None:
                self._learn_variables(self._outermost)
            self._stack, self._outside, self._outermost = Callers(), None, None  # They hold its tensors.

    def add(self, node: Node) -> Node:
        if node.primitive is stop_gradient:
            own = takewhile(lambda frame: is_library(frame.f_code.co_filename), self._frames())
            if any(map(_makes_variables, own)):
                self.internal.add(node)
        if node.primitive is not None and not self.is_in_module(node):
            self.callers[node] = self._stack.on(self._frames())
        return super().add(node)

    def is_in_module(self, node: Node) -> bool:
        return any(x.module is not None and id(x) not in self.steps for x in enclosing(node.scope))

    def begin_backward(self, is_for_grad: bool) -> None:
        if is_for_grad:
            self.steps |= {id(scope): scope for scope in enclosing(state.scope) if scope.module is not None}
        self.callers_of_passes.append(self._stack.on(self._frames()))
        users = [frame for frame in self._frames() if not is_library(frame.f_code.co_filename)]
        for frame in users:
            self._learn_variables(frame)
            self._outermost = frame

    def _frames(self) -> Iterator[FrameType]:
        return frames(sys._getframe(1), self._outside)

    def _learn_variables(self, frame: FrameType) -> None:
        """A later name wins, as does that of an outer function, since a helper's own say less."""
        for name, value in frame.f_locals.items():
            if issubclass(type(value), Tensor) and (node := stored_node(self.shadow(value))) is not None:
                self.variables[node] = name

    def measure(self, node: Node, value: Array) -> None:
        if node.value is None:
            self.ranges[node], self.samples[node] = range_of(value), sample_of(value)
            if self.keeps_values:
                self.values[node] = value

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        inside, self._inside = tuple(self._inside), []
        try:
            output = super().apply(primitive, operands, settings)
        except Exception as error:
            blame = self._blame_for(error)
            blame.name, blame.is_users = primitive.name, not primitive.builtin
            blame.operands = [(x if isinstance(x, Tensor) else self.constant(x)).node for x in operands]
            raise
        tensors = output if type(output) is tuple else [output]
        nodes = [tensor.node for tensor in tensors]
        for node, tensor in zip(nodes, tensors, strict=True):
            self.measure(node, value_of(tensor))
        if isinstance(primitive, Composite):
            self.insides |= {node.inputs[0]: inside for node in nodes}
        if nodes and outermost_call(state.scope) is None:
            self._pass_on(nodes[0].inputs, nodes)
        return output

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        if state.trace is not self:
            self._inside.append(of_call(primitive, [x for x in values if type(x) in NUMBERS], settings))
        try:
            return super().evaluate(primitive, values, settings)
        except Exception as error:
            self._blame_transform(error)
            raise

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        scope = state.scope
        assert scope is not None
        if state.trace is not self or outermost_call(scope.parent) is not None:  # It is inside one op.
            try:
                return function(*args, **kwargs)
            except Exception as error:
                self._blame_transform(error)
                raise
        caller = _caller(sys._getframe(1))
        is_users = caller == "user" or (caller == "layer" and _was_written_by_user(scope.parent))
        call = self.calls[id(scope)] = self._describe(scope, args, kwargs, is_users)
        self._running.append(call)
        try:
            result = function(*args, **kwargs)
            call.results = [tensor.node for tensor in tree.select(result, Tensor)]
            if isinstance(result, tuple) and all(isinstance(item, Tensor) for item in result):
                call.fields = getattr(result, "_fields", ())
        except Exception as error:
            blame = self._blame_for(error)
            if scope.module is None:
                blame.name, blame.operands, blame.is_users = scope.name, call.tensors, False
            else:
                blame.scope = blame.scope or scope
            raise
        finally:
            self._running.pop()
        if scope.module is None and caller != "transform":
            self._pass_on(call.tensors, call.results)
        return result

    def _describe(
        self, scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any], is_users: bool
    ) -> NotedCall:
        text = written(scope.name, args, kwargs) if scope.module is None else ""
        call = NotedCall(scope, [], [], text, is_users)
        named: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        with switched("scope", scope.parent):  # The arguments come from outside the call.
            for key, argument in named:
                for leaf in data_in(argument):
                    if isinstance(leaf, Tensor):
                        call.arguments.append((key, leaf.node))
                    elif is_array(leaf) and (node := self._node_of(leaf)) is not None:
                        call.arguments.append((key, node))
                        call.arrays.append(node)
        return call

    def _node_of(self, data: Any) -> Node | None:
        """One constant for an array, such as a mask, however many layers are given it."""
        try:
            array = to_array(data)
        except (TypeError, ValueError):  # It is no tensor's data, as a ragged list is not.
            return None
        node = self._arrays.get(id(data))
        if node is None or not _holds(node, array):
            node = self._arrays[id(data)] = super().constant(array).node
        return node

    def constant(self, value: Any) -> Tensor:
        read = self._running[-1].read if self._running else []
        if isinstance(value, np.ndarray) and value.ndim and not read:
            for node in (node for call in self._running for node in call.arrays):
                if _holds(node, value):
                    return wrap(value, node)
        tensor = super().constant(value)
        if read and not tensor.node.weak:  # Such as the indices that a mask selects.
            tensor.node.primitive, tensor.node.inputs = READ, tuple(read)
        return tensor

    def read_value(self, tensor: Tensor, action: str) -> None:
        super().read_value(tensor, action)
        if self._running and self._running[-1].scope.module is None:
            self._running[-1].read.append(tensor.node)
        elif (node := tensor.node) not in self.read_by_python:
            with switched("scope", self._running[-1].scope if self._running else None):
                self.read_by_python[node] = self.add(Node(np.empty(0), False, READ, (node,)))

    def _pass_on(self, operands: Iterable[Node], results: Iterable[Node]) -> None:
        for node in operands:
            self.unused.pop(node, None)
        self.unused.update(dict.fromkeys(results))

    def _blame_for(self, error: Exception) -> _Blame:
        if self._blame is None or self._blame.error is not error:
            self._blame = _Blame(error)
        return self._blame

    def _blame_transform(self, error: Exception) -> None:
        """What runs inside `scan` and the like belongs to a trace of its own."""
        if isinstance(state.trace, Subtrace):
            self._blame_for(error).name = state.trace.title

    def failed_op(self, error: Exception) -> Node:
        """A node for the op that raised, with the operands that it was given."""
        blame = self._blame_for(error)
        # A check that is no op, such as an `assert`, is probably about the latest values.
        operands = list(self.unused)[-_MOST_SUSPECTS:] if blame.operands is None else blame.operands
        failed = Primitive(np.empty, name=blame.name)
        failed.builtin = not blame.is_users  # Set afterwards, so that it is not registered.
        node = Node(np.empty(0), False, failed, tuple(operands))
        node.scope, passed = blame.scope, error.__traceback__
        while passed is not None:
            if not is_library(filename := passed.tb_frame.f_code.co_filename):
                node.source = filename, passed.tb_lineno
            passed = passed.tb_next
        self._blame = None  # The error's traceback holds this trace.
        return node


def range_of(value: Array) -> tuple[float, float]:
    """For complex numbers, that of their absolute values."""
    value = np.abs(value) if is_complex(value.dtype) else value
    return value.min().item(), value.max().item()


def _makes_variables(frame: FrameType) -> bool:
    """Whether a `detach` in this frame is a transform's own, or is one of those that `vmap` runs again."""
    if frame.f_code is call_again.__code__:
        return bool(frame.f_locals["node"].requires_grad)
    return frame.f_globals is vars(pullback)


def _holds(constant: Node, array: Array) -> bool:
    value = constant.value
    return value is not None and value.dtype == array.dtype and np.array_equal(value, array, equal_nan=True)


def _was_written_by_user(scope: Scope | None) -> bool:
    """Whether it is the call of an imported module, whose ops we run on behalf of their author."""
    module = None if scope is None or scope.module is None else scope.module()
    return hooks.written_class(module) is not type(module) and not is_built_in(module)


def _caller(frame: FrameType | None) -> Literal["user", "layer", "transform"]:
    """Whose code comes first on the stack."""
    while frame is not None and is_library(frame.f_code.co_filename):
        if frame.f_code is DrawingTrace.call.__code__:
            return "layer"
        if frame.f_code.co_filename.startswith(transforms.__path__[0]):
            return "transform"
        frame = frame.f_back
    return "user"
