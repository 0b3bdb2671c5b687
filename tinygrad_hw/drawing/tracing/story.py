"""Finding the derivatives and the units of a recording, and the words for them."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...core.derivatives import Derivative, derivatives_in
from ...core.graph import Node, Scope, topological_order
from ...core.tensor import Tensor
from ...nn.module import Module
from ...optim.optimizer import Optimizer
from .calls import BLANK, literal, outermost_call
from .drawing_trace import DrawingTrace
from .notation import public_name
from .plumbing import Shortcuts
from .surroundings import STEPPERS, Surroundings
from .units import Unit, find_units

_MOST_NAMED = 4


@dataclass
class Story:
    """It is empty for a graph in which nothing was differentiated."""

    units: dict[Node, Unit] = field(default_factory=dict)  # For each of their members.
    derivatives: dict[Node, Derivative] = field(default_factory=dict)  # Those that are no unit.
    captions: dict[Derivative, str] = field(default_factory=dict)  # As `of u by x`.
    differentiated: list[Node] = field(default_factory=list)  # A derivative may not read what it is of.
    steps: dict[int, Scope] = field(default_factory=dict)  # Calls of modules that train. They get no box.
    variables: dict[Node, str] = field(default_factory=dict)  # The user's names for values.
    shown: Shortcuts = field(default_factory=Shortcuts)

    @property
    def all_units(self) -> list[Unit]:
        return list(dict.fromkeys(self.units.values()))

    @property
    def losses(self) -> list[Node]:
        return list(dict.fromkeys(self.shown(loss) for unit in self.all_units for loss in unit.losses))


def story_of_tensors(results: Sequence[Node]) -> Story:
    nodes = topological_order(results)
    story = Story(derivatives=derivatives_in(nodes))
    if story.derivatives:
        story.shown.find(nodes, story.derivatives, (), {})
        _add_captions(story, nodes, {})
    return story


def story_of_call(trace: DrawingTrace, ends: Sequence[Node], surroundings: Surroundings) -> Story:
    nodes = topological_order([*trace.nodes, *ends])
    derivatives = derivatives_in(nodes)
    if not (derivatives or trace.trains):
        return Story()
    units = find_units(trace, derivatives, ends)
    story = Story({node: unit for unit in units for node in unit.members}, steps=trace.steps)
    story.derivatives = {node: each for node, each in derivatives.items() if node not in story.units}
    outside = [node for node in nodes if node not in story.units]
    story.shown.find(outside, story.derivatives, trace.internal, trace.ranges)
    for node, name in trace.variables.items():
        story.variables.setdefault(story.shown(node), name)
    _add_captions(story, nodes, trace.inputs)
    for unit in units:
        _describe(unit, surroundings, trace.variables)
    return story


def _add_captions(story: Story, nodes: Sequence[Node], inputs: dict[Node, str]) -> None:
    shown = {node.serial: story.shown(node) for node in nodes}

    def names(serials: list[int]) -> str:
        found = [shown.get(serial) for serial in serials]
        texts = [(x.name or inputs.get(x) or story.variables.get(x, "")) if x else "" for x in found]
        return _listed(texts) if all(texts) else ""

    words: dict[Derivative | None, tuple[str, list[str]]] = {}  # What each is of, and by what in turn.
    for derivative in dict.fromkeys(story.derivatives[x] for x in nodes if x in story.derivatives):
        roots = [shown[serial] for serial in derivative.of if serial in shown]
        story.differentiated += roots
        inner = story.derivatives.get(roots[0]) if len(roots) == 1 else None
        of, by = words.get(inner, (names(derivative.of) if derivative.order == 1 else "", []))
        words[derivative] = of, (by := [*by, names(derivative.by)])
        in_turn = ", then ".join(by if len(set(by)) > 1 else by[:1]) if all(by) else ""
        story.captions[derivative] = f" of {of}" * bool(of) + f" by {in_turn}" * bool(in_turn)


def _describe(unit: Unit, surroundings: Surroundings, variables: dict[Node, str]) -> None:
    names = _names_of(unit.changed, surroundings)
    changed = _listed(names)
    if unit.derivative is not None:
        by = set(unit.derivative.by)
        own = [name for node, name in variables.items() if node.serial in by and not surroundings.has(node)]
        changed = _listed(list(dict.fromkeys(names + own)))
        unit.title, unit.details = "backward", [f"gradients of {changed}" if changed else ""]
    elif (caller := unit.caller) is None:
        unit.title, unit.details = (
            "update" if unit.changed else "arithmetic on gradients",
            [changed and f"of {changed}"],
        )
    else:
        owner, function = caller.owner, caller.code.co_name
        name, kind = surroundings.name_of(owner), type(owner).__name__
        if owner is None or (not name and not caller.updates):
            unit.title = function
        else:
            what = kind if caller.updates else f"{kind}.{function}"
            unit.title = f"{name}: {what}" if name else what
        unit.details = [_settings(owner) if isinstance(owner, Optimizer) else caller.numbers]
        if isinstance(owner, STEPPERS) and not isinstance(owner, Optimizer):
            optimizer = getattr(owner, "optimizer", None)
            unit.details.append(f"sets the rate of {surroundings.name_of(optimizer) or 'the optimiser'}")
        elif changed:
            unit.details.append(f"updates {changed}")
    unit.details = list(filter(None, unit.details)) or [_commonest_ops(unit)] * (unit.caller is None)


def _commonest_ops(unit: Unit) -> str:
    calls = [(outermost_call(node.scope), node) for node in unit.members]
    counts = Counter(call.name if call else public_name(node) for call, node in calls if node.primitive)
    return _listed([name for name, _ in counts.most_common() if name not in ("detach", "copy")])


def _settings(optimizer: Optimizer) -> str:
    """Its rate, and the settings that are not defaults."""
    defaults = {name: p.default for name, p in inspect.signature(type(optimizer)).parameters.items()}
    parts = []
    for name in optimizer.defaults:
        texts = list(dict.fromkeys(literal(group.get(name)) for group in optimizer.param_groups))
        is_chosen = name == "lr" or (name in defaults and texts != [literal(defaults[name])])
        if is_chosen and BLANK not in texts:
            parts.append(f"{name}={' or '.join(texts)}")
    return ", ".join(parts)


def _names_of(tensors: Sequence[Tensor], surroundings: Surroundings) -> list[str]:
    """The fewest modules and variables that hold these tensors."""
    left = dict.fromkeys(tensors)

    def covering(name: str, module: Module) -> Iterator[str]:
        weights = list(module.parameters())
        trained = [weight for weight in weights if weight.requires_grad] or weights
        if name and trained and all(weight in left for weight in trained):
            yield name
            for tensor in (*weights, *module.buffers()):
                left.pop(tensor, None)
        parts: list[tuple[str, Any]] = [*module.named_children(), *module.named_parameters(recurse=False)]
        for key, part in parts if any(weight in left for weight in weights) else ():
            path = f"{name}.{key}" if name else key
            if isinstance(part, Module):
                yield from covering(path, part)
            elif left.pop(part, True) is None:
                yield path

    names = [path for name, module in surroundings.modules for path in covering(name, module)]
    return names + list(filter(None, (tensor.name or surroundings.name_of(tensor) for tensor in left)))


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1:,} more"
    return ", ".join(names)
