"""What a closed module hides: its wiring, its layers and their settings."""

from __future__ import annotations

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from ...core.graph import Node
from ...nn.module import Parameter
from ..diagram import Kind
from ..outlining.outline import Outline, Part, is_frozen, is_parameter
from ..tracing import settings
from ..tracing.recording import owner_of
from . import series
from .likeness import is_block, is_library_layer, units_of

MOST_STEPS = 8  # That the label of a closed module lists.
_MOST_KINDS, _MOST_REPEATED = 6, 4
_LONGEST_LINE = 33
_FINE_POINTS = ("eps", "momentum")  # A closed block leaves them to its tooltip.


class Contents:
    """Facts about the modules of a folded outline."""

    def __init__(self, outline: Outline) -> None:
        self.outline, self.producers = outline, outline.producers
        self.likes: dict[Part, Part] = {}  # For a closed module, the open one that shows how it is built.
        self.sources = functools.cache(self._sources)
        self.steps = functools.cache(self._steps)
        self.structure = functools.cache(self._structure)

    def _sources(self, box: Part) -> list[set[int | Node]]:
        """What each unit of a box reads in its first round: other units, by place, or values from outside."""
        units = [[op for op in unit.walk() if op.kind is Kind.OP] for unit in units_of(box)]
        places = {op: place for place, ops in enumerate(units) for op in ops}

        def source(node: Node) -> int | Node:
            producer = self.producers.get(node)
            return node if producer is None else places.get(producer.drawn, node)

        given = set(box.call.tensors if box.call else ())
        return [
            {source(x) for op in ops for x in op.operands if _is_data(x, given)} - {place}
            for place, ops in enumerate(units)
        ]

    def joins(self, box: Part) -> int:
        """How often two flows of data meet in a box, as where a skip edge ends. A chain has none."""
        return sum(max(len(sources) - 1, 0) for sources in self.sources(box))

    def _structure(self, box: Part) -> Hashable:
        """Equal for modules that run the same ops, wired in the same way, whatever their sizes."""
        ops = [op for op in box.walk() if op.kind is Kind.OP]
        places: dict[Part | Node, int] = dict(zip(ops, itertools.count()))

        def place(node: Node) -> int:
            op = self.producers.get(node)
            return places.setdefault(op.drawn if op and op.drawn in places else node, len(places))

        def sources(op: Part) -> tuple[int, ...]:
            """An op that gathers all the rounds of a repeat reads it once."""
            reads = [place(node) for node in op.operands if not node.weak]
            return tuple(dict.fromkeys(reads) if len(reads) > 2 else reads)

        wiring = [(op.name, sources(op)) for op in ops]
        return tuple(wiring), tuple((part.kind, part.module_type, part.contents) for part in box.walk())

    def _is_chain(self, box: Part) -> bool:
        """Whether each unit reads the one before it, and nothing else."""
        later = self.sources(box)[1:]
        has_branches = any(part.is_parallel or part.is_dense for part in box.children)
        return not has_branches and all(sources == {place} for place, sources in enumerate(later))

    def _steps(self, box: Part) -> list[Part]:
        """The layers of a chain, with chains in it spelt out if there is room. Nothing for any other box."""
        if not (is_block(box) and self._is_chain(box)) or any(map(_is_long_repeat, box.children)):
            return []
        spelt = [
            x for part in box.children for x in (part.kind is Kind.MODULE and self.steps(part)) or [part]
        ]
        return next((x for x in (spelt, list(box.children)) if len(x) <= MOST_STEPS), [])

    def find_likes(self, opened: Iterable[Part], closed: Iterable[Part]) -> None:
        # That one `Linear` is built like another goes without saying.
        telling = [part for part in opened if part.path and (is_block(part) or not is_library_layer(part))]
        shown = {self.structure(part): part for part in telling}
        classes = {part.module_type for part in shown.values()}
        for part in closed:
            if part.module_type in classes and self.structure(part) in shown:
                self.likes[part] = shown[self.structure(part)]

    def is_listed(self, box: Part) -> bool:
        return bool(self.steps(box))

    def listing(self, box: Part) -> list[str]:
        """A chain's layers in order. Those without weights or settings to state share a line."""
        lines: list[str] = []
        for step in self.steps(box):
            text = _of_step(step) + " frozen" * (_is_frozen(step) and not _is_frozen(box))
            if lines and " " not in text and len(lines[-1]) + len(text) < _LONGEST_LINE:
                lines[-1] += f" → {text}"
            else:
                lines.append(f"→ {text}" if lines else text)
        return lines

    def census(self, box: Part) -> list[str]:
        """The layers with matrices, and the blocks, in a box that is no chain: `2 x Linear (16, 16)`.

        A small block that has only one of those names all that it runs.
        """
        counts, pending = Counter[str](), units_of(box)[::-1]
        while pending:
            if is_library_layer(part := pending.pop()) and self.is_listed(part):  # `Sequential` says nothing.
                pending += units_of(part)[::-1]
            elif (shape := _matrix(part)) or is_block(part):
                counts[f"{part.module_type} {shape}".strip()] += len(part.instances) // len(box.instances)
        if counts.total() == 1 and is_block(box) and len(units := units_of(box)) <= MOST_STEPS:
            return [", ".join(f"{x.module_type or x.name} {_matrix(x)}".strip() for x in units)]
        if counts.total() < 2 or len(counts) > _MOST_KINDS:
            return []
        return [f"{count:,} x {text}" if count > 1 else text for text, count in counts.items()]


def _is_data(node: Node, given: set[Node]) -> bool:
    if isinstance(owner_of(node), Parameter):  # An optimiser's step makes it the result of an op.
        return node in given
    return node.primitive is not None or node in given or (node.requires_grad and not is_parameter(node))


def _is_frozen(part: Part) -> bool:
    weights = [node for op in part.walk() for node in op.operands if is_parameter(node)]
    return bool(weights) and all(map(is_frozen, weights))


def _is_long_repeat(part: Part) -> bool:
    is_long = len(part.children) > _MOST_REPEATED or any(x.kind is Kind.REPEAT for x in part.children)
    return part.kind is Kind.OMITTED or (part.kind is Kind.REPEAT and is_long)


def _of_step(part: Part) -> str:
    """`Conv2d (8, 4, 3, 3) padding=1`, `Block x4`, or `[Linear (8, 8) → Tanh] x4`."""
    if part.kind is Kind.REPEAT and len(part.children) > 1:
        return f"[{' → '.join(map(_of_step, part.children))}] x{part.times:,}"
    if part.kind is Kind.REPEAT:
        name, _, rest = _of_step(part.children[0]).partition(" ")
        return f"{name} x{part.times:,} {rest}".strip()
    return " ".join(filter(None, [part.module_type or part.name, _matrix(part), settings_within(part)]))


def _matrix(layer: Part) -> str:
    """The shape of a layer's one weight of several axes, which gives its widths and its kernel."""
    matrices = [] if is_block(layer) else [x for x in weights_of(layer).values() if len(x[0]) > 1]
    return series.of_shapes(matrices[0]) if len(matrices) == 1 else ""


def in_order(part: Part) -> list[Part]:
    """All that a part stands for, in the order of their rounds."""
    return sorted(part.instances, key=lambda each: each.round)


def weights_of(part: Part) -> dict[str, list[tuple[int, ...]]]:
    """The shape of each of a module's weights, in each round."""
    shapes = defaultdict(list)
    for module in {id(x.module): x.module for x in in_order(part) if x.module is not None}.values():
        for name, weight in module.named_parameters():
            shapes[name].append(weight.shape)
    return shapes


def settings_of(part: Part) -> str:
    """A layer's, as `stride=2, padding=1`. One that changes has a value for each round: `stride=1/2/2`."""
    return "" if part.module is None else _joined([_by_round(part)])


def settings_within(part: Part) -> str:
    """Those of a closed module, and of all the layers and layer functions that it hides."""
    chosen, pending = [], [(part, False)]
    while pending:
        each, in_layer = pending.pop()
        found = _by_round(each)
        if in_layer and each.module is None:  # A layer has stated what it passes on, but for its flags.
            found = {name: text for name, text in found.items() if text == "True" and name.startswith("is_")}
        if each is not part and is_block(part):
            found = {name: text for name, text in found.items() if name not in _FINE_POINTS}
        chosen.append(found if each is part else _out_of_place(found, each))
        is_layer = is_library_layer(each) or (len(each.children) == 1 and bool(found))
        pending += [(child, is_layer) for child in reversed(each.children)]
    return _joined(chosen)


def _out_of_place(chosen: dict[str, str], layer: Part) -> dict[str, str]:
    """Away from its layer's name, `p=0.1` would not say what it is the rate of."""
    rate = "p" if "dropout" in (layer.module_type or layer.name).lower() else "dropout_p"
    return {"dropout" if name == rate else name: text for name, text in chosen.items()}


def _by_round(part: Part) -> dict[str, str]:
    rounds: list[dict[str, str]] = []
    if part.module is not None:
        modules = {id(x.module): x.module for x in in_order(part) if x.module is not None}
        rounds = [settings.of_module(module) for module in modules.values()]
        defaults = settings.defaults_of_module(part.module)
    if not (any(rounds) or is_library_layer(part)) and (function := settings.layer_function(part)):
        has_weights = any(map(is_parameter, part.operands))
        rounds = [
            settings.of_written(function, x.call.written, has_weights) for x in in_order(part) if x.call
        ]
        defaults = settings.defaults_of(function)
    names = dict.fromkeys(name for chosen in rounds for name in chosen)
    return {
        name: series.of_rounds([each.get(name) or settings.unstated(defaults, name) for each in rounds])
        for name in names
    }


def _joined(chosen: Iterable[dict[str, str]]) -> str:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for name, text in (item for each in chosen for item in each.items()):
        values[name][text] = None
    return ", ".join(f"{name}={series.of_values(list(texts))}" for name, texts in values.items())
