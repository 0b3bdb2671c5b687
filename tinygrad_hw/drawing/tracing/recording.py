"""What is to be drawn: the nodes behind some tensors, or behind one call, and what they are called."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core import tree
from ...core.dtypes import is_inexact
from ...core.graph import Array, Node, state, switched
from ...core.internals import leaf, stored_array, stored_node, value_of
from ...core.tensor import Tensor
from ...nn.dry_run import attributes_kept, with_tensors
from ...nn.module import Module
from .calls import NotedCall
from .drawing_trace import DrawingTrace
from .story import Story, story_of_call
from .surroundings import Surroundings, argument_names

_MISMATCHES = (ValueError, IndexError, AssertionError)  # What wrong shapes and indices raise.


class Failure(NamedTuple):
    node: Node
    error: Exception

    @property
    def text(self) -> str:
        return f"{type(self.error).__name__}: {self.error}".removesuffix(": ")


@dataclass
class Recording:
    outputs: list[tuple[str, Node]]
    inputs: dict[Node, str] | None = None  # None where there was no call, so they have to be inferred.
    model: Module | None = None
    surroundings: Surroundings | None = None
    captured: dict[Tensor | None, Node] = field(default_factory=dict)  # The call's nodes for outside tensors.
    story: Story = field(default_factory=Story)
    ranges: dict[Node, tuple[float, float]] = field(default_factory=dict)
    values: dict[Node, Any] = field(default_factory=dict)  # Beyond those that the nodes keep.
    samples: dict[Node, Array] = field(default_factory=dict)  # Of the values, for histograms.
    calls: dict[int, NotedCall] = field(default_factory=dict)  # By the scope's id.
    insides: dict[Node, tuple[str, ...]] = field(default_factory=dict)  # What a `scan` and the like run.
    read_by_python: list[Node] = field(default_factory=list)  # A last node for each value that it read.
    failure: Failure | None = None
    shows_values: bool = True
    is_backward: bool = False  # Whether only what carries a gradient is to be drawn.
    marks: dict[Node, str] = field(default_factory=dict)  # The boxes round the first of these open.
    notes: list[str] = field(default_factory=list)
    # What a diagnosis finds.
    gradient_sizes: dict[Node, float] | None = None
    gradients: dict[Node, Array] = field(default_factory=dict)  # Of tiny tensors.
    gradient_samples: dict[Node, Array] = field(default_factory=dict)
    flags: dict[Node, str] = field(default_factory=dict)  # Marks on parameters, which open no box.
    strays: list[Node] = field(default_factory=list)  # Parameters that the outputs do not depend on.
    is_finite: bool = True

    @property
    def has_gradients(self) -> bool:
        return any(node.requires_grad for _, node in self.outputs)

    def tell(self, story: Story) -> None:
        """Take on a story's names, and go round what it leaves out."""
        self.story, shown = story, story.shown
        self.outputs = [
            (story.variables.get(shown(node), name) if _is_placeholder(name) else name, shown(node))
            for name, node in self.outputs
        ]
        for call in self.calls.values():
            call.arguments = [(key, shown(node)) for key, node in call.arguments]
            call.read, call.results = list(map(shown, call.read)), list(map(shown, call.results))

    def mark(self, node: Node, text: str) -> None:
        self.marks[node] = f"{self.marks[node]}; {text}" if node in self.marks else text


def _is_placeholder(name: str) -> bool:
    return re.fullmatch(r"output(\[\d+\])*", name) is not None


def owner_of(node: Node) -> Tensor | None:
    return None if node.owner is None else node.owner()


def kept_value(node: Node) -> Array | None:
    """A node's value, if it is tiny, or is still that of the tensor that owns it."""
    if node.value is not None and not node.several:
        return node.value
    tensor = owner_of(node)
    return value_of(tensor) if tensor is not None and stored_node(tensor) is node else None


def kept_gradient(node: Node) -> Array | None:
    """What an earlier `backward` has left."""
    tensor = owner_of(node)
    if tensor is not None and (
        node.value is None or (node.primitive is None and stored_node(tensor) is node)
    ):
        # A leaf outlives its graphs, and it is `.grad` that accumulates and is cleared.
        return None if tensor.grad is None else value_of(tensor.grad)
    return node.grad


def record_tensors(tensors: Any) -> Recording:
    if not (outputs := _outputs(tensors)):
        raise TypeError(
            f"draw needs a tensor, or a model or function and its inputs; got a {type(tensors).__name__}"
        )
    return Recording(outputs, values={x.node: value_of(x) for _, x in _tensors_in(tensors, "")})


def record_call(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
    for_gradients: bool = False,
    track_inputs: bool = False,
) -> Recording:
    owner = getattr(function, "__self__", function)
    # Of a compiled twin, it is the original that runs.
    model = inspect.unwrap(owner) if isinstance(owner, Module) else None
    names = [*argument_names(function, len(arguments)), *keywords]
    given = [with_tensors(value) for value in (*arguments, *keywords.values())]
    surroundings = Surroundings(function, zip(names, given, strict=True))
    recording = Recording([], model=model, surroundings=surroundings, shows_values=model is None)
    trace, result = DrawingTrace(keeps_values=for_gradients), None
    with (
        _state_kept(surroundings, trace),
        switched("scope", None),
        switched("grad_enabled", for_gradients or state.grad_enabled),
        trace,
    ):
        if track_inputs:
            given = tree.map_leaves(_tracked, given)
        recording.inputs = trace.inputs = {
            tensor.node: tensor.name or path
            for name, value in zip(names, given, strict=True)
            for path, tensor in _tensors_in(value, name)
        }
        count = len(arguments)
        try:
            result = trace.run(function, given[:count], dict(zip(keywords, given[count:], strict=True)))
            recording.outputs = _outputs(result)
        except _MISMATCHES as error:
            recording.failure = Failure(trace.failed_op(error), error)
            recording.mark(recording.failure.node, recording.failure.text)
    for capture in trace.captures.values():
        trace.measure(capture.node, stored_array(capture.before))
        recording.captured[capture.tensor] = capture.node
    recording.ranges, recording.values, recording.calls = trace.ranges, trace.values, trace.calls
    recording.insides, recording.samples = trace.insides, trace.samples
    recording.read_by_python = list(trace.read_by_python.values())
    ends = [*(node for _, node in recording.outputs), *recording.read_by_python, *recording.marks]
    recording.tell(story_of_call(trace, ends, surroundings))
    if for_gradients and not recording.has_gradients:  # A training step need not return its loss.
        recording.outputs += [(recording.story.variables.get(x, "loss"), x) for x in recording.story.losses]
    if not (recording.outputs or recording.failure or recording.story.units):
        raise TypeError(
            f"{getattr(function, '__name__', type(function).__name__)} returned a {type(result).__name__}, "
            "with no tensor to draw. Give it tensors or arrays, and have it return a tensor."
        )
    return recording


@contextmanager
def _state_kept(surroundings: Surroundings, trace: DrawingTrace) -> Iterator[None]:
    """A model's attributes are always put back. After a training step, so is all that it can reach."""
    restore = surroundings.restorer()
    try:
        with attributes_kept(surroundings.all(Module)):
            yield
    finally:
        if trace.trains:
            restore()


def _tracked(argument: Any) -> Any:
    if not (isinstance(argument, Tensor) and is_inexact(argument.dtype)):
        return argument
    return leaf(value_of(argument), requires_grad=True, name=argument.name)


def _outputs(result: Any) -> list[tuple[str, Node]]:
    return [(tensor.name or path, tensor.node) for path, tensor in _tensors_in(result, "output")]


def _tensors_in(value: Any, path: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _tensors_in(item, f"{path}[{key!r}]")
    else:
        for key, item in tree.children(value, records=True) or ():
            field = value._fields[key] if hasattr(value, "_fields") else key
            yield from _tensors_in(item, f"{path}.{field}" if isinstance(field, str) else f"{path}[{key}]")
