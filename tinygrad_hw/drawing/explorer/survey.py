"""All that the explorer can show, with nothing folded. It keeps no node, module or large array alive."""

from __future__ import annotations

import dataclasses
import linecache
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.collector import collector_paused
from ...core.graph import Array, Node, Shape
from ...nn.module import Module
from ...profiling.sites import Sites
from ..depicting import labels
from ..depicting.depiction import Depiction
from ..diagram import Kind, Label
from ..layout.course import plain_course
from ..outlining.outline import Part, is_frozen, is_parameter
from ..style import Style
from ..tracing import settings
from ..tracing.recording import kept_gradient, kept_value
from ..tracing.samples import sample_of
from .timing import Account, account_of

_MOST_PLACES = 3  # Among more operands, the panel gives the order.


class Value(NamedTuple):
    shape: Shape
    dtype: np.dtype[np.generic]
    bounds: tuple[float, float] | None  # Of all its elements.
    sample: Array | None
    gradient_size: float | None
    gradient_sample: Array | None


class Flow(NamedTuple):
    """A value that an entry reads."""

    source: Entry
    value: Value
    place: str = ""  # Among the operands, where that matters.


@dataclass(eq=False, slots=True)
class Entry:
    """An op, a tensor, or a box of entries."""

    kind: Kind
    name: str  # Of the op, the tensor or the module's class.
    formula: str = ""
    path: str = ""
    module_type: str = ""
    settings: str = ""
    children: Sequence[Entry] = ()
    reads: Sequence[Flow] = ()
    results: Sequence[Value] = ()
    marks: tuple[str, ...] = ()
    source: str = ""  # `net.py:12`, and on a second line the code.
    account: Account | None = None  # Where a profile has its time.
    is_frozen: bool = False
    rounds: int = 0  # Of a repeat.
    like: int = 0  # The same for entries that the picture draws as one.
    is_shown: bool = False  # Whether it has a shape of its own in the picture,
    is_open: bool = False  # and whether that is a frame.
    label: Label | None = None  # The picture's, where that is about this entry alone.

    def walk(self) -> Iterator[Entry]:
        pending = [self]
        while pending:
            yield (entry := pending.pop())
            pending += reversed(entry.children)


class Survey(NamedTuple):
    root: Entry  # Only ops and modules are in it.
    tensors: list[Entry]  # The leaves, and then the outputs.
    style: Style
    notes: list[str]
    has_scale: bool
    is_backward: bool
    is_across: bool


class Surveyor:
    """Makes the survey of a depiction, and knows the entry of each node."""

    def __init__(self, depiction: Depiction) -> None:
        self._depiction, self._outline = depiction, depiction.outline
        self._recording = self._outline.recording
        self._shapes = {part: shape for shape, part in depiction.parts.items()}
        self._opened = set(depiction.opened)
        self._sites = Sites({id(module): module for module in self._outermost_modules()}.values())
        self._origins: dict[Hashable, tuple[str, Account | None]] = {}
        self._values: dict[Node, Value] = {}
        self._likes: dict[Part, int] = {}
        self._settings: dict[int, str] = {}  # By the module's id.
        self._ops: dict[Part, Entry] = {}
        self._parts: dict[Entry, Part] = {}
        self._leaves: dict[Node, Entry] = {}
        self._twins: list[Entry] = []
        with collector_paused():
            self.survey = self._survey()

    def entry_of(self, node: Node) -> Entry:
        if (op := self._outline.producers.get(node)) is not None:
            return self._ops[op]
        if node not in self._leaves:
            self._leaves[node] = self._leaf(node)
        return self._leaves[node]

    def _survey(self) -> Survey:
        recording, diagram = self._recording, self._depiction.diagram
        root = self._part(self._outline.root)
        for box in root.walk():
            near: dict[Node, Entry] = {}
            for entry in box.children:
                if (op := self._parts.get(entry)) is not None:
                    entry.reads = list(self._reads(op, near))
        for node in recording.strays:
            self.entry_of(node)
        outputs = [self._output(name, node) for name, node in recording.outputs]
        for node, text in (*recording.marks.items(), *recording.flags.items()):
            self.entry_of(node).marks += (text,)
        for shape, nodes in self._depiction.leaves.items():
            for node in nodes:
                leaf = self.entry_of(node)
                leaf.kind, leaf.label = shape.kind, shape.label if len(nodes) == 1 else None
        alone = {nodes[0]: shape.label for shape, nodes in self._depiction.outputs.items() if len(nodes) == 1}
        if len(alone) == len(outputs):
            for output, (_, node) in zip(outputs, recording.outputs, strict=True):
                output.label = alone[node]
        tensors = [*self._leaves.values(), *self._twins, *outputs]
        is_across = plain_course(diagram).across
        return Survey(
            root, tensors, diagram.style, diagram.notes, diagram.has_scale, diagram.is_backward, is_across
        )

    def _reads(self, op: Part, near: dict[Node, Entry]) -> Iterator[Flow]:
        """A weight that the picture leaves inside its layer gets a twin in each further call of that.

        near: what the op's box has read so far.
        """
        for position, node in enumerate(op.operands):
            if node.weak or (self._recording.is_backward and not node.requires_grad):
                continue
            source = near.get(node)
            if source is None and node in self._leaves and node not in self._depiction.drawn_as:
                source = near[node] = dataclasses.replace(self._leaves[node])
                self._twins.append(source)
            elif source is None:
                source = near[node] = self.entry_of(node)
            place = labels.of_operand(op, position) if 1 < len(op.operands) <= _MOST_PLACES else ""
            yield Flow(source, self._value(node), place)

    def _outermost_modules(self) -> Iterator[Module]:
        pending = [self._outline.root]
        while pending:
            if (part := pending.pop()).module is not None:
                yield part.module
            else:
                pending += self._depiction.nesting.get(part, ())

    def _part(self, part: Part, holder: Module | None = None) -> Entry:
        """holder: the innermost module round it."""
        entry = Entry(part.kind, part.name, path=part.path, module_type=part.module_type)
        drawn = part
        while drawn.folded_into is not None:
            drawn = drawn.folded_into
        entry.like = self._likes.setdefault(drawn, len(self._likes))
        if (shape := self._shapes.get(part)) is not None:
            entry.is_open = shape.is_box
            entry.is_shown = shape.is_box or shape.kind is not Kind.REPEAT
            entry.label = None if shape.is_box or part.copies else shape.label
        if (module := part.module) is not None:
            holder = module
            if id(module) not in self._settings:
                chosen = settings.of_module(module).items()
                self._settings[id(module)] = ", ".join(f"{name}={text}" for name, text in chosen)
            entry.settings = self._settings[id(module)]
        if part.kind is not Kind.OP or part.result is None:
            entry.settings = entry.settings or part.remark
            children = self._depiction.nesting.get(part, ())
            entry.children = [self._part(child, holder) for child in children]
            if part in self._opened:  # The picture may have left out its frame.
                entry.is_open = entry.is_shown = True
            return entry
        entry.formula = labels.formula_of(part)
        if part.unit is None:
            entry.settings = entry.settings or labels.arguments_of(part)
            entry.results = [self._value(node) for node in self._outline.exports.get(part, ())]
        else:  # One of its nodes stands for them all, and says nothing of the others.
            entry.settings = ", ".join(filter(None, part.unit.details))
        origin = id(holder), part.name, part.result.source
        if origin not in self._origins:
            self._origins[origin] = _source(part.result.source), account_of(part, self._sites)
        entry.source, entry.account = self._origins[origin]
        self._ops[part], self._parts[entry] = entry, part
        return entry

    def _leaf(self, node: Node) -> Entry:
        is_input = node in (self._recording.inputs or ()) or node.requires_grad
        kind = Kind.PARAMETER if is_parameter(node) else Kind.INPUT if is_input else Kind.CONSTANT
        leaf = Entry(kind, self._outline.leaf_name(node) or kind, results=[self._value(node)])
        leaf.is_frozen = is_frozen(node)
        leaf.source = _source(node.source if node.owner is None else None)
        return leaf

    def _output(self, name: str, node: Node) -> Entry:
        value = self._value(node)
        return Entry(Kind.OUTPUT, name, reads=[Flow(self.entry_of(node), value)], results=[value])

    def _value(self, node: Node) -> Value:
        if node in self._values:
            return self._values[node]
        recording = self._recording
        if (sample := recording.samples.get(node)) is None:
            kept = kept_value(node), recording.values.get(node), node.saved and node.saved[0]
            sample = next((sample_of(array) for array in kept if isinstance(array, np.ndarray)), None)
        gradient = recording.gradient_samples.get(node)
        # What `.grad` holds belongs to a graph that was given, but not to one that was run to be drawn.
        if gradient is None and recording.inputs is None and (left := kept_gradient(node)) is not None:
            gradient = sample_of(np.asarray(left))
        size = (recording.gradient_sizes or {}).get(node)
        self._values[node] = Value(node.shape, node.dtype, recording.ranges.get(node), sample, size, gradient)
        return self._values[node]


def _source(place: tuple[str, int] | None) -> str:
    if place is None:
        return ""
    file, line = place  # A whole path would differ between machines.
    return f"{os.path.basename(file)}:{line}\n{linecache.getline(file, line).strip()}"
