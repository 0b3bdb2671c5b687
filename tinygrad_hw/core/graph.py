"""The recorded DAG, and the per-thread switches that say what gets recorded."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, cast, overload

import numpy as np

if TYPE_CHECKING:
    from .derivatives import Tag
    from .inspector import Inspector
    from .primitive import Primitive
    from .tensor import Tensor
    from .trace import Trace
    from .user_hooks import NodeHooks

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
F = TypeVar("F", bound=Callable[..., Any])

TINY = 16  # Values and gradients of at most this many elements stay on the graph, for drawing.

SEVERAL = np.empty(0)  # Stands in for the value of a call with several results.

_serials = itertools.count()


class Scope(NamedTuple):
    """One call of a module or of a composed function. The nodes of one call share the object."""

    name: str
    parent: Scope | None
    module: weakref.ref[Any] | None = None
    bypassed: Node | None = None  # Probabilities that the rest of the call reads through their logits.


class _State(threading.local):
    grad_enabled: bool = True
    scope: Scope | None = None
    trace: Trace | None = None  # The one that is recording.
    innermost: Trace | None = None  # The same, also while it is paused: tensors have the values in its table.
    inspector: Inspector | None = None  # Set by `detect_anomaly` and `profile`.
    transforms: int = 0  # How many transforms, such as `grad`, are running.
    source: tuple[str, int] | None = None  # While a node is replayed: the line that first made it.
    is_alone: bool = False  # Whether a step is only being tried out, so that other ranks must not notice.
    sealed: bool = False  # Whether reading a tracked value into Python is an error.
    on_native: Callable[[], None] | None = None  # Told when a step has only native code left to run.


state = _State()


class Node:
    """One value in the graph: a primitive applied to earlier nodes, or a leaf, which has no primitive."""

    tracked: tuple[bool, ...] = ()  # Which inputs its gradient passes to.
    saved: Sequence[Any] | None = None  # The result and operands that the rule reads. None once freed.
    grad: Array | None = None
    owner: weakref.ref[Tensor] | None = None  # The tensor whose `.grad` this node feeds.
    former_owner: weakref.ref[Tensor] | None = None  # A tensor that had this value, until a write.
    name: str | None = None
    hooks: NodeHooks | None = None
    weak = False  # A Python number, which never promotes the dtype of an array.
    bypassed = False  # A probability whose logarithm was taken from its logits.
    tag: Tag | None = None  # On the result of a backward pass that built a graph.
    # These are filled in under a trace only.
    trace_id = 0
    expansion: Node | None = None  # The same value, computed from simpler primitives.
    source: tuple[str, int] | None = None

    def __init__(
        self,
        value: Array,
        requires_grad: bool = False,
        primitive: Primitive | None = None,
        inputs: tuple[Node, ...] = (),
        settings: dict[str, Any] = {},  # noqa: B006  # Nothing writes to it.
    ) -> None:
        self.primitive, self.inputs, self.settings = primitive, inputs, settings
        self.shape: Shape = value.shape
        self.dtype, self.requires_grad, self.scope = value.dtype, requires_grad, state.scope
        self.value = value if value.size <= TINY else None
        self.serial = next(_serials)  # Inputs come first, so this is a topological order.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_result(self) -> bool:
        """Whether its gradient passes on to its inputs."""
        return self.requires_grad and self.primitive is not None and self.primitive.differentiable

    @property
    def several(self) -> bool:
        """Whether this is a call with several results, each of which has a `pick` node."""
        return self.value is SEVERAL

    def refuse_if_bypassed(self) -> None:
        """Called by whoever asks for this node's own gradient."""
        if self.bypassed:
            raise ValueError(
                "the logarithm of this sigmoid or softmax was taken from its logits, so its own gradient "
                "would be incomplete. Call `p.retain_grad()`, or use `p = p.copy()`, before the loss."
            )

    def __repr__(self) -> str:
        return f"<Node {self.primitive.name if self.primitive else 'leaf'} {self.dtype}{list(self.shape)}>"


def expanded_inputs(node: Node) -> tuple[Node, ...]:
    """The edges of the graph in which every composed primitive is replaced by its parts."""
    if node.expansion is not None:
        return (node.expansion,)
    if len(node.inputs) == 1 and node.inputs[0].several and (parts := node.inputs[0].expansion):
        return (parts.inputs[node.settings["index"]],)  # For several results, its inputs are the parts.
    return node.inputs


def topological_order(
    roots: Iterable[Node], edges: Callable[[Node], Iterable[Node]] = lambda node: node.inputs
) -> list[Node]:
    """The roots and all that they depend on, inputs first."""
    seen = set(roots)
    stack = list(seen)
    while stack:
        for node in edges(stack.pop()):
            if node not in seen:
                seen.add(node)
                stack.append(node)
    return sorted(seen, key=lambda node: node.serial)


class switched:
    """Set one of this thread's switches for the length of a block, or of each call of a function."""

    def __init__(self, name: str, value: object) -> None:
        self.name, self.value = name, value
        self.before: list[object] = []

    def __enter__(self) -> None:
        self.before.append(getattr(state, self.name))
        setattr(state, self.name, self.value)

    def __exit__(self, *exception: object) -> None:
        setattr(state, self.name, self.before.pop())

    def __call__(self, function: F) -> F:
        """As a decorator. In a generator, the switch is set while its own code runs."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with switched(self.name, self.value):  # Threads that call one decorated function share nothing.
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _Resumed(function(*args, **kwargs), self))

        async def wait(*args: Any, **kwargs: Any) -> Any:
            return await _Resumed(function(*args, **kwargs), self)

        wrapper: Callable[..., Any] = call
        if inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isasyncgenfunction(function):
            raise TypeError("this cannot decorate an async generator; use it in a `with` between the yields")
        return cast(F, functools.wraps(function)(wrapper))


class _Resumed(Generator[Any, Any, Any]):
    """A generator or coroutine that has a switch set each time it resumes."""

    def __init__(self, running: Any, switch: switched) -> None:
        self.running = running
        self.switch = switched(switch.name, switch.value)

    def send(self, value: Any) -> Any:
        with self.switch:
            return self.running.send(value)

    def throw(self, *exception: Any) -> Any:
        with self.switch:
            return self.running.throw(*exception)

    def __await__(self) -> _Resumed:
        return self


@overload
def no_grad() -> switched: ...
@overload
def no_grad(function: F, /) -> F: ...
def no_grad(function: Any = None, /) -> Any:
    """A context manager, or decorator, under which results need no gradient."""
    switch = switched("grad_enabled", False)
    return switch if function is None else switch(function)


def enable_grad() -> switched:
    """A context manager, or decorator, that undoes an enclosing `no_grad`."""
    return switched("grad_enabled", True)


def is_grad_enabled() -> bool:
    """Whether operations are being recorded for `backward`. They are not under `no_grad`."""
    return state.grad_enabled


def untraced() -> switched:
    """Run a block as plain eager code, whatever trace is active."""
    return switched("trace", None)
