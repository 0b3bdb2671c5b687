"""Which parts of an outline are open, and the diagram that results."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

from ...core.graph import TINY, Node
from ..diagram import Diagram, Kind, Shape, common_box
from ..options import Options
from ..outlining.outline import Outline, Part, is_parameter, open_the_way_to
from ..summarising.chaining import find_chains
from ..summarising.contents import Contents
from ..summarising.folding import fold_repeats
from ..summarising.likeness import is_library_layer
from ..summarising.omitting import omit_preparations, shorten
from ..summarising.opening import SPARSE, by_default, fits_whole, to_depth, visible
from ..tracing.recording import owner_of
from . import box_labels, labels
from .wiring import Wiring

MOST_WITH_VALUES = 36
MOST_SHAPES = 800
MOST_ROWS_CROSSED = 5000
MOST_STRAYS = 4
MOST_SHARED_SHOWN = 2  # A closed module with more weights keeps them inside, however often it is called.
MOST_LIKE_LEAVES = 8  # More that go to the same places become one vertex.

Use: TypeAlias = tuple[Shape, int | None]  # A vertex that reads a value, and as which operand.


def depict(outline: Outline, options: Options) -> Depiction:
    return next(depictions(outline, options))


def depictions(outline: Outline, options: Options) -> Iterator[Depiction]:
    """The fullest first, and then any with fewer modules open. It folds the outline in place."""
    nesting = {part: tuple(part.children) for part in outline.root.walk() if part.children}
    first_marked = next(iter(outline.recording.marks), None)
    if options.depth is None and first_marked in outline.producers:
        open_the_way_to(outline.producers[first_marked], outline.root)
    if options.fold:
        fold_repeats(outline)
    if options.fold and options.depth is None:
        omit_preparations(outline)
        shorten(outline.root)
        if not (fits_whole(outline.root) or outline.recording.is_backward):
            find_chains(outline)
    choices = by_default(outline) if options.depth is None else [to_depth(outline.root, options.depth)]
    for opened in choices:
        shown = list(visible(outline.root, opened))
        depiction = _depiction_of(shown, outline, is_terse=options.depth is None and len(shown) > SPARSE)
        depiction.nesting, depiction.is_smallest = nesting, opened is choices[-1]
        yield depiction


def _depiction_of(shown: list[tuple[Part, Part, bool]], outline: Outline, is_terse: bool) -> Depiction:
    _refuse_above(MOST_SHAPES, len(shown), "ops and boxes")
    depiction = Depiction(outline, _largest_value_shown(outline, [part for part, _, _ in shown]))
    depiction.add_parts(shown, is_terse)
    depiction.add_leaves()
    depiction.add_outputs()
    depiction.add_edges(is_terse)
    depiction.add_strays()
    diagram = depiction.diagram
    _refuse_above(MOST_SHAPES, len(diagram.shapes), "ops, tensors and boxes")
    _refuse_above(MOST_ROWS_CROSSED, diagram.rows_crossed(), "rows crossed by edges")
    return depiction


def _largest_value_shown(outline: Outline, parts: list[Part]) -> int:
    """Values help where a reader can follow the arithmetic, and are clutter elsewhere."""
    if not outline.recording.shows_values:
        return 0
    has_modules = any(part.module_type for part in parts)
    all_tiny = all(node.size <= TINY for part in parts for node in part.operands)
    return TINY if len(parts) <= MOST_WITH_VALUES and (all_tiny or not has_modules) else 1


def _refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"this picture is too large to lay out: it has {count:,} {what}, and the limit "
            f"is {limit:,}. Leave depth= and fold= at their defaults, open only the module that you need "
            "with expand='its.path', or draw a submodule or an earlier tensor."
        )


def _is_lone_repeat(part: Part) -> bool:
    """A repeat of one part needs no box of its own: the part carries the count."""
    return part.kind is Kind.REPEAT and len(part.children) == 1 and part.children[0].kind is not Kind.REPEAT


def _is_wrapper(part: Part) -> bool:
    """A container round one repeat needs no frame of its own: the repeat's name has its path."""
    is_container = is_library_layer(part) and bool(part.path) and not part.copies
    return is_container and len(part.children) == 1 and _is_lone_repeat(part.children[0])


class Depiction:
    """A diagram, and what each of its shapes stands for."""

    def __init__(self, outline: Outline, largest_value: int) -> None:
        self.outline, self.largest_value = outline, largest_value
        self.diagram = Diagram(notes=list(outline.recording.notes))
        self.contents = Contents(outline)
        self.nesting: dict[Part, tuple[Part, ...]] = {}  # What each box held before anything was folded.
        self.is_smallest = True  # Whether the outline has no depiction with fewer modules open.
        self.opened: list[Part] = []  # The open modules, even those that need no frame.
        self.parts: dict[Shape, Part] = {}
        self.ops: dict[Shape, list[Part]] = {}  # What each vertex stands for, in the order of running.
        self.repeats: dict[Shape, tuple[Part, ...]] = {}  # Those around a vertex, the outermost first.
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

    def add_parts(self, shown: Sequence[tuple[Part, Part, bool]], is_terse: bool) -> None:
        """is_terse: whether to save room on names, counts and frames."""
        modules = {part: is_open for part, _, is_open in shown if part.kind is Kind.MODULE}
        self.opened = [part for part, is_open in modules.items() if is_open]
        self.contents.find_likes(self.opened, [part for part, is_open in modules.items() if not is_open])
        boxes: dict[Part, Shape | None] = {self.outline.root: None}
        repeats: dict[Part, tuple[Part, ...]] = {self.outline.root: ()}
        for part, parent, is_open in shown:
            repeats[part] = (*repeats[parent], part) if part.kind is Kind.REPEAT else repeats[parent]
            if _is_lone_repeat(part) or (is_terse and is_open and _is_wrapper(part)):
                boxes[part] = boxes[parent]
                continue
            # In a repeat, a whole path would carry the range of its rounds into every name.
            box = self._module_around(boxes[parent])
            is_named = not part.path.removeprefix(f"{box.path}.")[:1].isdigit()
            within, kind = box.path if box.copies or (is_terse and is_named) else "", part.kind
            if kind is Kind.OP:
                label = labels.of_op(part, self.outline, within, self.largest_value)
            elif kind is Kind.CHAIN:
                label = labels.of_chain(part, self.outline)
            else:
                label = box_labels.of_box(part, self.contents, within, is_open, is_terse)
            if _is_lone_repeat(parent):
                kind, label.times = Kind.REPEAT, parent.times
                label.details += box_labels.of_repeat(parent) + (
                    [] if is_open else box_labels.of_widths(part)
                )
            shape = self.diagram.add(kind, label, boxes[parent], is_open)
            self.parts[shape] = part
            if is_open:
                boxes[part] = shape
            else:
                self.ops[shape], self.repeats[shape] = part.ops(), repeats[part]
                self.drawn_as.update(dict.fromkeys(self.ops[shape], shape))

    def add_leaves(self) -> None:
        uses: dict[Node, dict[Use, None]] = defaultdict(dict)
        slots: dict[Node, set[tuple[Part, int]]] = defaultdict(set)  # The operands that it is, in any round.
        first_values = set()  # Leaves that something is computed from alone.
        for node, op, shape, position, has_place in self._reads:
            if node.primitive is None:
                uses[node][shape, position if has_place else None] = None
                slots[node].add((op.drawn, position))
                if not any(operand.primitive for operand in op.operands):
                    first_values.add(node)
        groups: dict[tuple[Kind, tuple[Use, ...]], list[Node]] = defaultdict(list)
        for leaf, its_uses in uses.items():
            groups[self._leaf_kind(leaf, leaf in first_values), tuple(its_uses)].append(leaf)
        for (kind, places), leaves in groups.items():
            readers = {shape for shape, _ in places}
            if kind is not Kind.INPUT and len(readers) == 1:
                leaves = self._given_to(places[0][0], leaves)
            elif kind is Kind.PARAMETER and len(leaves) > MOST_SHARED_SHOWN and self._are_one_module(readers):
                leaves = self._given_to(places[0][0], leaves)
                calls = sum(len(self.parts[shape].instances) for shape in readers)
                for shape in readers:
                    shape.label.details.append(f"same weights in {calls:,} calls")
            by_slot = defaultdict(list)  # Leaves in one operand's place are that operand in each round.
            for leaf in leaves:
                by_slot[frozenset(slots[leaf])].append(leaf)
            box = None if kind is Kind.INPUT else common_box(readers)
            for group in [leaves] if len(by_slot) > MOST_LIKE_LEAVES else by_slot.values():
                self._add_leaf(kind, group, box)

    def _are_one_module(self, shapes: set[Shape]) -> bool:
        modules = {id(copy.module): copy.module for shape in shapes for copy in self.parts[shape].instances}
        return len(modules) == 1 and None not in modules.values()

    def _given_to(self, shape: Shape, leaves: list[Node]) -> list[Node]:
        """Those leaves that a vertex gets from outside. The others live inside its closed box."""
        if (part := self.parts[shape]).kind in (Kind.OP, Kind.CHAIN):
            return leaves
        modules = {id(copy.module): copy.module for copy in part.instances if copy.module is not None}
        held = {x for module in modules.values() for x in (*module.parameters(), *module.buffers())}
        passed = {node for copy in part.instances if copy.call is not None for node in copy.call.tensors}

        def is_given(leaf: Node) -> bool:
            tensor = owner_of(leaf)
            is_anothers = bool(modules) and tensor in self.outline.tensor_paths
            return tensor not in held and (is_anothers or leaf in passed)

        return list(filter(is_given, leaves))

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

    @cached_property
    def _reads(self) -> list[tuple[Node, Part, Shape, int, bool]]:
        """Each value that an op reads: the op, its vertex, the position, and whether that gets its own edge.

        Left out are numbers, which are written in the op, and what a closed module or repeat keeps to itself.
        """
        reads, shows_all = [], not self.outline.recording.is_backward
        producers, drawn_as = self.outline.producers, self.drawn_as
        for shape, ops in self.ops.items():
            part = self.parts[shape]
            has_places = part.kind is Kind.OP and not self._gathers(part)
            depth = len(self.repeats[shape]) - (shape.kind is Kind.REPEAT)  # Of the repeats that are open.
            for op in ops:
                for position, node in enumerate(op.operands):
                    producer = producers.get(node)
                    if (
                        producer
                        and drawn_as[producer] is shape
                        and producer.round[:depth] == op.round[:depth]
                    ):
                        continue
                    if not node.weak and (shows_all or node.requires_grad):
                        reads.append((node, op, shape, position, has_places))
        return reads

    def _gathers(self, op: Part) -> bool:
        """Whether it takes a great many operands, more in each round, or one from each round of a repeat."""
        producers = set(filter(None, map(self.outline.producers.get, op.operands)))
        rounds = Counter(producer.drawn for producer in producers)
        is_growing = op.joins_list and bool(op.copies)
        return is_growing or max(rounds.values(), default=0) > 2 or len(op.operands) > MOST_LIKE_LEAVES

    def add_edges(self, is_terse: bool) -> None:
        wiring = Wiring(self, is_terse)
        for read in self._reads:
            wiring.add(*read)
        for shape, nodes in self.outputs.items():
            for position, node in enumerate(nodes):
                wiring.add(node, None, shape, position, has_place=False)
        self.diagram.edges = wiring.edges()

    def add_outputs(self) -> None:
        groups: dict[Shape, list[tuple[str, Node]]] = defaultdict(list)
        for name, node in self.outline.recording.outputs:
            origin = self.outline.producers.get(node) or node
            if origin not in self.drawn_as:
                self._add_leaf(self._leaf_kind(node, is_first=True), [node], None)
            groups[self.drawn_as[origin]].append((name, node))
        for outputs in groups.values():
            for group in [outputs] if len(outputs) > MOST_LIKE_LEAVES else [[output] for output in outputs]:
                target = self.diagram.add(
                    Kind.OUTPUT, labels.of_outputs(group, self.outline, self.largest_value)
                )
                self.outputs[target] = [node for _, node in group]

    def add_strays(self) -> None:
        """Leaves that have something to say, although no op that is drawn reads them."""
        recording = self.outline.recording
        loose = [node for node in recording.marks if node.primitive is None and node not in self.drawn_as]
        loose = [node for node in loose if node not in self._readers] + recording.strays
        for group in [loose] if len(loose) > MOST_STRAYS else [[node] for node in loose]:
            self._add_leaf(self._leaf_kind(group[0], is_first=True), group, None)
