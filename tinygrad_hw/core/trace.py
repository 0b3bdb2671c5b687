"""Traces: running a function once with everything recorded, while the tensors outside stay as they are."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from . import tree
from .dispatch import OPS
from .dtypes import NUMBERS, with_numbers
from .graph import SEVERAL, Node, Shape, enable_grad, no_grad, state, switched, topological_order, untraced
from .ownership import users_line
from .primitive import Primitive, constant, results
from .size import Size, size_of
from .tensor import Tensor, twin, wrap
from .views import View, bases

if TYPE_CHECKING:
    from .optional_gradients import OptionalGradient

_ids = itertools.count(1)


@dataclass(eq=False)
class Capture:
    """A tensor from outside the trace. Its shadow takes all that the traced function does to it."""

    tensor: Tensor
    before: Tensor  # Its fields when the trace first met it.
    shadow: Tensor
    node: Node  # The leaf that stands for its value.
    was_leaf: bool
    is_written: bool = False
    is_replaced: bool = False  # By `.data =`, which stops at the tensor.
    grad_read: bool = False  # Whether `.grad` was read before the trace set it.
    grad_before: Tensor | None = None  # What it then was.
    grad_written: bool = False


class SizeObserver(Protocol):
    """Follows what Python learns of sizes, in a trace and in all those inside it."""

    def shape(self, shape: Shape) -> Shape:
        """What `x.shape` gives. It may hold symbolic sizes."""

    def size(self, shape: Shape) -> Size:
        """What `x.size` gives."""

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        """An op's arguments, with numbers in place of symbolic sizes."""

    def look(self, node: Node) -> None:
        """Python is about to read this node's values."""


class Trace:
    """A context in which every op is recorded, whether or not it needs a gradient.

    Ops still compute real values. A tensor from outside is captured when first touched. From then on this
    thread sees a shadow of it, so weights, gradients and the random state never change, and other threads
    notice nothing. Readers of the graph subclass this.
    """

    is_replayed = False  # Whether its graph will be run. Otherwise the function is only being looked at.
    is_transparent = False  # It records nothing, and the function is really running.
    has_true_values = True  # Or else they are abstract, or examples.
    stands_for_many = False  # Whether one tensor stands for those of many iterations or cases.
    widens = False  # Whether it computes in float64, whatever dtypes the code asks for.

    def __init__(self) -> None:
        self.id = next(_ids)
        self.nodes: list[Node] = []
        self.captures: dict[Tensor, Capture] = {}
        self.followed: Collection[Tensor] = ()  # Outside views to take again from their bases, in the trace.
        self.arrays: set[Tensor] = set()  # Stand-ins for what were ndarrays or numbers.
        self.results_as_arrays: set[Tensor] = set()  # What eager code would have as ndarrays in turn.
        self.observer: SizeObserver | None = state.innermost.observer if state.innermost else None
        # Whether the graph must serve other sizes too, so that no op may choose its method by size.
        self.for_any_size: bool = state.innermost is not None and state.innermost.for_any_size
        # For a mask whose values are unknown, it may give the positions that it chooses along each axis.
        self.select: Callable[[Tensor], list[Tensor] | None] | None = None
        self.optional_gradients: dict[Tensor, OptionalGradient] = {}  # By parameter.
        self.at_end: list[Callable[[], None]] = []
        self._shadows: dict[int, Tensor] = {}  # By the id of the captured tensor.

    def __enter__(self) -> Self:
        self.outer, self._enclosing = state.trace, state.innermost
        state.trace = state.innermost = self
        return self

    def __exit__(self, *exception: object) -> None:
        state.trace, state.innermost = self.outer, self._enclosing
        while self.at_end:
            self.at_end.pop()()

    @contextmanager
    def outside(self) -> Iterator[None]:
        """Run a block as the code around this trace runs."""
        with switched("trace", self.outer), switched("innermost", self._enclosing):
            yield

    def shadow(self, tensor: Tensor) -> Tensor:
        """The handle that holds a tensor's fields in this trace."""
        shadow = self._shadows.get(id(tensor))
        if shadow is not None:
            return shadow
        return tensor if self._enclosing is None else self._enclosing.shadow(tensor)

    def shape_of(self, tensor: Tensor) -> Shape:
        shape: Shape = self.shadow(tensor)._array.shape
        return shape if self.observer is None else self.observer.shape(shape)

    def size_of(self, tensor: Tensor) -> Size:
        shape = self.shadow(tensor)._array.shape
        return size_of(shape) if self.observer is None else self.observer.size(shape)

    def add_shadow(self, tensor: Tensor, like: Tensor) -> Tensor:
        """Give a tensor a shadow with the fields of `like`. The caller keeps the tensor alive."""
        self._shadows[id(tensor)] = shadow = twin(like)
        return shadow

    def owns(self, tensor: Tensor) -> bool:
        """Whether a tensor has its place in this graph: it was computed here, or has been captured."""
        node = self._shadows.get(id(tensor), tensor)._node
        return node is not None and node.trace_id == self.id

    def is_temporary(self, value: Any) -> bool:
        """Whether a value holds anything that is good only until the trace ends."""
        return any(self.owns(x) and x not in self.captures for x in tree.select(value, Tensor))

    def capture(self, tensor: Tensor) -> None:
        if self.owns(tensor):
            return
        if id(tensor) not in self._shadows:
            return self.add_capture(tensor)
        # Code that ran while the trace was paused, such as a user's op, has written to it.
        owned = (node for node in reversed(self.nodes) if node.owner and node.owner() is tensor)
        self._shadows[id(tensor)]._node = next(owned)

    def add_capture(self, tensor: Tensor) -> None:
        if tensor._link is None:
            before = twin(self.shadow(tensor))
        else:
            with self.outside():
                before = twin(tensor._now())
        was_leaf = before._node is None or not before._node.is_result
        shadow = self.add_shadow(tensor, like=before)
        shadow._logits = None
        node = self.add(tensor._new_leaf())
        node.weak = before._node is not None and before._node.weak
        self.captures[tensor] = Capture(tensor, before, shadow, node, was_leaf)
        if not was_leaf:  # Its history is out of sight, but it must still behave as a result does.
            with enable_grad():
                shadow._node = wrap(shadow._array, node).copy().node
        if isinstance(view := shadow._link, View) and tensor in self.followed:
            shadow._link = view._replace(version=lambda: None)

    def views_to_follow(self) -> set[Tensor]:
        """Outside views that the graph takes for inputs of their own, although it writes to their bases."""
        written = {tensor for tensor, capture in self.captures.items() if capture.is_written}
        views = [x for x, capture in self.captures.items() if isinstance(capture.before._link, View)]
        with self.outside():
            return {x for x in views if x not in self.followed and not written.isdisjoint(bases(x, True))}

    def write_value(self, tensor: Tensor, replaces: bool = False) -> None:
        """Called before a tensor is given a new value. A view never is: its base is."""
        self.capture(tensor)
        if capture := self.captures.get(tensor):
            capture.is_written = True
            capture.is_replaced |= replaces

    def read_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if (capture := self.captures.get(tensor)) and not (capture.grad_read or capture.grad_written):
            capture.grad_read = True
            with self.outside():
                capture.before._grad = before = tensor.grad
                # A handle of its own, which the function can reach in no other way.
                capture.grad_before = capture.shadow._grad = None if before is None else wrap(before._data)

    def write_grad(self, tensor: Tensor) -> None:
        self.capture(tensor)
        if capture := self.captures.get(tensor):
            capture.grad_written = True

    def read_value(self, tensor: Tensor, action: str) -> None:
        """Called before Python looks at a tensor's values. A trace that is to be replayed refuses."""
        if self.observer is not None:
            self.observer.look(tensor.node)
        if self.outer is not None:
            ancestors = set(topological_order([tensor.node]))
            sources = [x for x, capture in self.captures.items() if capture.node in ancestors]
            with self.outside():
                for source in sources:
                    self.outer.read_value(source, action)

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a module's `forward` or a composed function. `state.scope` is that of the call."""
        return function(*args, **kwargs)

    def begin_backward(self, is_for_grad: bool) -> None:
        """Called before a backward pass of any kind. `is_for_grad`: all that it does is fill `.grad`."""

    def add(self, node: Node) -> Node:
        node.trace_id, node.source = self.id, state.source or users_line()
        self.nodes.append(node)
        return node

    def constant(self, value: Any) -> Tensor:
        """A tensor for a number, or for an array that nothing else will change."""
        node = self.add(constant(value := self.convert(value)))
        node.value = np.asarray(value)
        return wrap(node.value, node)

    def apply(self, primitive: Primitive, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Run and record one call."""
        if self.observer is not None:
            operands, settings = self.observer.plain(primitive, (operands, settings))
        operands = [x if isinstance(x, Tensor) or type(x) in NUMBERS else OPS["asarray"](x) for x in operands]
        settings = self.configure(primitive, settings)
        inputs, values = [], []
        for x in operands:
            own = self._present(x) if isinstance(x, Tensor) else self.constant(x)
            assert own._node is not None
            inputs.append(own._node)
            values.append(own._array if isinstance(x, Tensor) else x)
        parts = None
        if primitive.expand is not None and self.expands(primitive):
            with no_grad():
                parts = primitive.expand(*operands, **settings)
                parts = tree.map_leaves(OPS["asarray"], parts)
            result = tree.map_leaves(lambda part: part._data, parts)
        else:
            result = self.evaluate(primitive, with_numbers(values, inputs), settings)
        expansions = [] if parts is None else [part.node for part in tree.leaves(parts)]
        node = self.add(primitive.record(result, inputs, values, settings))
        if expansions:
            node.expansion = Node(SEVERAL, inputs=tuple(expansions)) if node.several else expansions[0]
        return results(node, result)

    def _present(self, tensor: Tensor) -> Tensor:
        """`tensor._captured()`, which is the tensor itself for most that were computed here."""
        node = tensor._node
        is_plain = tensor._link is None and node is not None and node.trace_id == self.id
        return tensor if is_plain else tensor._captured()

    def convert(self, value: Any) -> Any:
        """What a constant becomes in this trace."""
        return value

    def configure(self, primitive: Primitive, settings: dict[str, Any]) -> dict[str, Any]:
        """What a call's settings become in this trace."""
        return settings

    def expands(self, primitive: Primitive) -> bool:
        """Whether a composed primitive is to record its parts too."""
        return False

    def evaluate(self, primitive: Primitive, values: list[Any], settings: dict[str, Any]) -> Any:
        with untraced():
            return primitive.evaluate(values, settings)


def active_traces() -> Iterator[Trace]:
    """The traces that this thread is in, paused or not, from the innermost outwards."""
    trace = state.innermost
    while trace is not None:
        if not trace.is_transparent:
            yield trace
        trace = trace._enclosing
