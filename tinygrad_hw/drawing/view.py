"""Which parts of an outline are open, and the diagram that results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeAlias

from ..graph import TINY, Node
from . import labels
from .diagram import Diagram, Edge, Kind, Label, Shape
from .folding import fold_repeats, shorten
from .options import Options
from .outline import Outline, Part, is_parameter, open_the_way_to
from .recording import owner_of

READABLE_SHAPES = 36
MOST_SHAPES = 800
MOST_ROWS_CROSSED = 5000
MOST_STRAYS = 4
MOST_LIKE_LEAVES = 8  # More that go to the same places become one vertex.

Use: TypeAlias = tuple[Shape, int | None]  # A vertex that reads a value, and as which operand.
Flow: TypeAlias = tuple[Shape, tuple[int, ...]]  # A vertex that gives a value, and the value's shape.


def _visible(root: Part, depth: int) -> Iterator[tuple[Part, Part, bool]]:
    """Each part that shows, with the box that it is in and whether it is open."""
    pending = [(child, root, 0) for child in reversed(root.children)]
    while pending:
        part, parent, level = pending.pop()
        is_module = part.kind is Kind.MODULE
        is_open = part.kind is Kind.REPEAT or (is_module and (level < depth or part.expanded))
        yield part, parent, is_open
        if is_open:
            pending += [(child, part, level + is_module) for child in reversed(part.children)]


def readable_depth(outline: Outline) -> int:
    """The greatest depth at which the picture stays small, but at least the outline's least."""

    def size(depth: int) -> int:
        parts = [part for part, _, _ in _visible(outline.root, depth)]
        return len(parts) + sum(is_parameter(node) for part in parts for node in part.operands)

    depth = outline.least_depth
    while size(depth) < size(depth + 1) <= READABLE_SHAPES:
        depth += 1
    return depth


def build_view(outline: Outline, options: Options) -> View:
    """It folds the outline in place."""
    first_marked = next(iter(outline.recording.marks), None)
    if options.depth is None and first_marked in outline.producers:
        open_the_way_to(outline.producers[first_marked], outline.root)
    if options.fold:
        fold_repeats(outline)
    if options.fold and options.depth is None:
        shorten(outline.root)
    depth = readable_depth(outline) if options.depth is None else options.depth
    visible = list(_visible(outline.root, depth))
    _refuse_above(MOST_SHAPES, len(visible), "ops and boxes", depth)
    view = View(outline, _largest_value_shown(outline, [part for part, _, _ in visible]))
    view.add_parts(visible)
    view.add_leaves()
    view.add_edges()
    view.add_outputs()
    view.add_strays()
    diagram = view.diagram
    _refuse_above(MOST_SHAPES, len(diagram.shapes), "ops, tensors and boxes", depth)
    _refuse_above(MOST_ROWS_CROSSED, diagram.rows_crossed(), "rows crossed by edges", depth)
    return view


def _largest_value_shown(outline: Outline, parts: list[Part]) -> int:
    """Values help where a reader can follow the arithmetic, and are clutter elsewhere."""
    if not outline.recording.shows_values:
        return 0
    has_modules = any(part.module_type for part in parts)
    all_tiny = all(node.size <= TINY for part in parts for node in part.operands)
    return TINY if len(parts) <= READABLE_SHAPES and (all_tiny or not has_modules) else 1


def _refuse_above(limit: int, count: int, what: str, depth: int) -> None:
    if count > limit:
        raise ValueError(
            f"this picture is too large to lay out: at depth {depth} it has {count:,} {what}, and the limit "
            f"is {limit:,}. Leave depth= and fold= at their defaults, open only the module that you need "
            "with expand='its.path', or draw a submodule or an earlier tensor."
        )


def _is_lone_repeat(part: Part) -> bool:
    """A repeat of one part needs no box of its own: the part carries the count."""
    return part.kind is Kind.REPEAT and len(part.children) == 1


def _common_box(shapes: Iterable[Shape]) -> Shape | None:
    chains = [shape.boxes() for shape in shapes]
    return next(box for box in chains[0] if all(box in chain for chain in chains))


class View:
    """A diagram, and what each of its shapes stands for."""

    def __init__(self, outline: Outline, largest_value: int) -> None:
        self.outline, self.largest_value = outline, largest_value
        self.diagram = Diagram(notes=list(outline.recording.notes))
        self.parts: dict[Shape, Part] = {}
        self.ops: dict[Shape, list[Part]] = {}  # What each vertex stands for, in the order of running.
        self.drawn_as: dict[Part | Node, Shape] = {}  # For each op, and each leaf that shows.
        self.leaves: dict[Shape, list[Node]] = {}
        self.outputs: dict[Shape, list[Node]] = {}

    def shape_of(self, node: Node) -> Shape:
        """The vertex that shows a node, or that hides it."""
        return self.drawn_as.get(self.outline.producers.get(node) or node) or self._readers[node]

    @cached_property
    def _readers(self) -> dict[Node, Shape]:
        producers = self.outline.producers.items()
        return {
            source: self.drawn_as[op] for node, op in producers for source in (*node.inputs, *op.operands)
        }

    def add_parts(self, visible: Iterable[tuple[Part, Part, bool]]) -> None:
        boxes: dict[Part, Shape | None] = {self.outline.root: None}
        for part, parent, is_open in visible:
            if _is_lone_repeat(part):
                boxes[part] = boxes[parent]
                continue
            # In a repeat, a whole path would carry the range of its rounds into every name.
            box = self._module_around(boxes[parent])
            within = box.path if box.copies else ""
            kind, label = part.kind, labels.of_part(part, self.outline, within, is_open, self.largest_value)
            if _is_lone_repeat(parent):
                kind, label.times = Kind.REPEAT, parent.times
            shape = self.diagram.add(kind, label, boxes[parent], is_open)
            self.parts[shape] = part
            if is_open:
                boxes[part] = shape
            else:
                self.ops[shape] = part.ops()
                self.drawn_as.update(dict.fromkeys(self.ops[shape], shape))

    def add_leaves(self) -> None:
        uses: dict[Node, dict[Use, None]] = defaultdict(dict)
        first_values = set()  # Leaves that something is computed from alone.
        for node, op, use in self._reads():
            if node.primitive is None:
                uses[node][use] = None
                if not any(operand.primitive for operand in op.operands):
                    first_values.add(node)
        groups: dict[tuple[Kind, tuple[Use, ...]], list[Node]] = defaultdict(list)
        for leaf, its_uses in uses.items():
            groups[self._leaf_kind(leaf, leaf in first_values), tuple(its_uses)].append(leaf)
        for (kind, places), leaves in groups.items():
            readers = {shape for shape, _ in places}
            if kind is not Kind.INPUT and len(readers) == 1 and self.parts[places[0][0]].kind is not Kind.OP:
                continue  # It lives inside a closed box.
            box = None if kind is Kind.INPUT else _common_box(readers)
            # Leaves in one operand's place are that operand in each round of a repeat.
            as_one = places[0][1] is not None or len(leaves) > MOST_LIKE_LEAVES
            for group in [leaves] if as_one else [[leaf] for leaf in leaves]:
                self._add_leaf(kind, group, box)

    def _add_leaf(self, kind: Kind, leaves: list[Node], box: Shape | None) -> None:
        within = self._module_around(box).path
        label = labels.of_leaves(kind, leaves, self.outline, within, self.largest_value)
        shape = self.diagram.add(kind, label, box)
        self.leaves[shape] = leaves
        self.drawn_as.update(dict.fromkeys(leaves, shape))

    def _module_around(self, box: Shape | None) -> Part:
        while box is not None and self.parts[box].kind is not Kind.MODULE:
            box = box.parent
        return self.outline.root if box is None else self.parts[box]

    def _leaf_kind(self, leaf: Node, is_first: bool) -> Kind:
        inputs = self.outline.recording.inputs
        if inputs is not None and leaf in inputs:
            return Kind.INPUT
        if is_parameter(leaf):
            return Kind.PARAMETER
        is_buffer = owner_of(leaf) in self.outline.tensor_paths
        if leaf.requires_grad or (inputs is None and not is_buffer and (leaf.name or is_first)):
            return Kind.INPUT
        return Kind.CONSTANT

    def _reads(self) -> Iterator[tuple[Node, Part, Use]]:
        """Each value that a vertex reads. Numbers are left out: they are written in the op."""
        for shape, ops in self.ops.items():
            part = self.parts[shape]
            has_positions = part.kind is Kind.OP and len(part.operands) <= MOST_LIKE_LEAVES
            for op in ops:
                for position, node in enumerate(op.operands):
                    if not node.weak and (node.requires_grad or not self.outline.recording.is_backward):
                        yield node, op, (shape, position if has_positions else None)

    def _flows(self) -> dict[Flow, list[Use]]:
        rounds: dict[Part | None, Part] = {  # Which copy of a folded vertex an op is in.
            op: copy
            for shape in self.ops
            if shape.kind is not Kind.REPEAT
            for copy in self.parts[shape].copies
            for op in copy.walk()
        }
        flows: dict[Flow, dict[Use, None]] = defaultdict(dict)
        for node, op, use in self._reads():
            producer = self.outline.producers.get(node)
            source = self.drawn_as.get(producer or node)
            if source is not None and (source is not use[0] or rounds.get(producer) is not rounds.get(op)):
                flows[source, node.shape][use] = None
        return {flow: list(uses) for flow, uses in flows.items()}

    def add_edges(self) -> None:
        order: dict[Shape, float] = {shape: index for index, shape in enumerate(self.ops)}
        flows = self._flows()
        self._join_loops(flows, order)
        for (source, shape), uses in flows.items():
            # A shape is written once for each value, and a parameter has it on itself.
            size = "" if source.kind in (Kind.PARAMETER, Kind.JUNCTION) else str(shape or "")
            for target, position in uses:
                place = labels.of_operand(self.parts[target], position) if target in self.parts else ""
                loops_back = order.get(source, -1) >= order[target]
                self.diagram.edges.append(Edge(source, target, f"{place} {size}".strip(), loops_back))
                size = ""
        self.diagram.edges.sort(key=lambda edge: order[edge.target])

    def _join_loops(self, flows: dict[Flow, list[Use]], order: dict[Shape, float]) -> None:
        """Where the next round reads a value in several places, one edge goes back, to a junction."""
        for (source, shape), uses in list(flows.items()):
            carried = [use for use in uses if order.get(source, -1) >= order[use[0]]]
            if len(carried) < 2:
                continue
            readers = [reader for reader, _ in carried]
            label = Label("", tooltip=["the value from before the repeat, and then from its last round"])
            junction = self.diagram.add(Kind.JUNCTION, label, _common_box([source, *readers]))
            order[junction] = min(order[reader] for reader in readers) - 0.5
            for others in flows.values():
                if all(use in others for use in carried):
                    others[:] = [(junction, None), *(use for use in others if use not in carried)]
            flows[junction, shape] = carried

    def add_outputs(self) -> None:
        groups: dict[Shape, list[tuple[str, Node]]] = defaultdict(list)
        for name, node in self.outline.recording.outputs:
            origin = self.outline.producers.get(node) or node
            if origin not in self.drawn_as:
                self._add_leaf(self._leaf_kind(node, is_first=True), [node], None)
            groups[self.drawn_as[origin]].append((name, node))
        for source, outputs in groups.items():
            for group in [outputs] if len(outputs) > MOST_LIKE_LEAVES else [[output] for output in outputs]:
                target = self.diagram.add(
                    Kind.OUTPUT, labels.of_outputs(group, self.outline, self.largest_value)
                )
                self.outputs[target] = [node for _, node in group]
                self.diagram.edges.append(Edge(source, target, str(group[0][1].shape or "")))

    def add_strays(self) -> None:
        """Leaves that have something to say, although no op that is drawn reads them."""
        recording = self.outline.recording
        loose = [node for node in recording.marks if node.primitive is None and node not in self.drawn_as]
        loose = [node for node in loose if node not in self._readers] + recording.strays
        for group in [loose] if len(loose) > MOST_STRAYS else [[node] for node in loose]:
            self._add_leaf(self._leaf_kind(group[0], is_first=True), group, None)
