"""The graph as its author wrote it: ops, nested in the module calls that ran them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from ...core.dispatch import OPS
from ...core.graph import Node, Scope, topological_order
from ...core.primitive import pick
from ...core.tensor import Tensor
from ...nn.module import Module, Parameter
from ..diagram import Kind
from ..tracing.calls import NotedCall, enclosing
from ..tracing.notation import public_name
from ..tracing.recording import Recording, owner_of
from ..tracing.units import Unit
from .operands import bypassed_in, data_inputs, operands_of_call


@dataclass(eq=False, slots=True)
class Part:
    """One op, or a box of parts: a module call, a repeat, a chain or an omitted stretch."""

    kind: Kind
    name: str
    children: Sequence[Part] = ()
    result: Node | None = None
    operands: Sequence[Node] = ()
    composed: bool = False  # An op that is one call of a function built from primitives.
    members: Sequence[Node] = ()  # The nodes that it ran.
    inside: tuple[str, ...] = ()  # The primitives in its own graph, if it has one, as `scan` does.
    call: NotedCall | None = None  # Its arguments, where they are known.
    bypassed: Node | None = None  # The sigmoid or softmax that it was given, and went round.
    is_derivative: bool = False  # A box round the ops of one.
    unit: Unit | None = None  # The backward pass or the update that this op stands for.
    module: Module | None = None
    module_type: str = ""  # Also set on an op that is all that its module does.
    path: str = ""
    expanded: bool = False  # It is, holds, or is inside a module that `expand` names.
    opens: bool | None = None  # Whether it is open by default, where that is not a matter of room.
    times: int = 1  # How often a repeat runs its children.
    is_parallel: bool = False  # Whether a repeat's rounds are independent.
    is_dense: bool = False  # Whether each of its rounds joins the results of all the earlier ones.
    round: tuple[int, ...] = ()  # Its number in each repeat around it, the outermost first.
    folded_into: Part | None = None
    chain: Part | None = None  # What is drawn in place of this op and its neighbours.
    extends: Part | None = None  # The op that joined the same list of tensors, but for the last.
    joins_list: bool = False  # Whether it extends an op, or is extended.
    copies: Sequence[Part] = ()  # The like parts that were folded into this one.
    contents: str = ""  # What a kernel, a repeat or an omitted stretch says of itself,
    remark: str = ""  # and in its tooltip.
    letters: dict[Node, str] | None = None  # If its contents are a formula, the values that that names.

    @property
    def instances(self) -> tuple[Part, ...]:
        return (self, *self.copies)

    @property
    def drawn(self) -> Part:
        """The part that stands for this one in the picture."""
        return self.folded_into or self

    @property
    def function(self) -> object:
        """The library's function that this op is a call of, if any."""
        is_users = not self.composed and any(x.primitive and not x.primitive.builtin for x in self.members)
        return None if is_users else OPS.get(self.name)

    @property
    def users_call(self) -> NotedCall | None:
        return self.call if self.call is not None and self.call.is_users else None

    def walk(self) -> Iterator[Part]:
        """This part and all inside it, in the order in which they began."""
        pending = [self]
        while pending:
            yield (part := pending.pop())
            pending += reversed(part.children)

    def ops(self) -> list[Part]:
        """Every op that this part stands for, in all its copies."""
        if self.kind is Kind.OP:
            return [self, *self.copies]
        return [op for part in self.walk() if part.kind is Kind.OP for op in part.instances]


@dataclass
class Outline:
    recording: Recording
    root: Part
    producers: dict[Node, Part] = field(default_factory=dict)  # Leaves have none.
    module_paths: dict[int, str] = field(default_factory=dict)  # By the module's id.
    tensor_paths: dict[Tensor, str] = field(default_factory=dict)
    least_depth: int = 1
    prefixes: list[str] = field(default_factory=list)  # The names that paths start with.

    @cached_property
    def results(self) -> set[Node]:
        return {node for _, node in self.recording.outputs}

    @cached_property
    def exports(self) -> dict[Part, list[Node]]:
        """The results of each op that something else reads, in order."""
        read = {node for op in dict.fromkeys(self.producers.values()) for node in op.operands} | self.results
        exports = defaultdict(list)
        for node, op in self.producers.items():
            if node in read:
                exports[op].append(node)
        return exports

    @cached_property
    def read_counts(self) -> Counter[Part | None]:
        """How often each op's results are an operand or an output."""
        reads = [node for op in dict.fromkeys(self.producers.values()) for node in op.operands]
        return Counter(map(self.producers.get, [*reads, *self.results]))

    def learn_names(self, model: Module, prefix: str = "") -> None:
        """Paths start at the outermost module that holds a thing."""
        if id(model) not in self.module_paths:
            for path, module in model.named_modules():
                self.module_paths.setdefault(id(module), f"{prefix}.{path}".strip("."))
            for path, tensor in (*model.named_parameters(), *model.named_buffers()):
                self.tensor_paths.setdefault(tensor, f"{prefix}.{path}".strip("."))

    def leaf_name(self, leaf: Node) -> str:
        tensor = owner_of(leaf)
        path = None if tensor is None else self.tensor_paths.get(tensor)
        surroundings = self.recording.surroundings
        variable = surroundings.name_of(tensor) if surroundings and tensor is not None else ""
        return (self.recording.inputs or {}).get(leaf) or path or leaf.name or variable


def is_parameter(node: Node) -> bool:
    if node.primitive is not None:
        return False
    if (tensor := owner_of(node)) is not None:
        return isinstance(tensor, Parameter)
    # The model is gone, as in `draw(Model()(x))`, and only the graph is left.
    is_in_module = any(scope.module is not None for scope in enclosing(node.scope))
    return is_in_module and node.requires_grad and node.name is None


def is_frozen(node: Node) -> bool:
    if node.requires_grad or node.owner is None:
        return False
    return (
        node.primitive is None
        and isinstance(tensor := owner_of(node), Parameter)
        and not tensor.requires_grad
    )


def build_outline(recording: Recording, expand: Sequence[str]) -> Outline:
    outline = Outline(recording, Part(Kind.MODULE, "", []))
    if recording.model is not None:
        outline.learn_names(recording.model)
    _learn_variables(outline)
    story, units = recording.story, dict[Unit, Part]()
    # By the scope's id: two calls of one function have equal scopes.
    calls = dict.fromkeys(story.steps, outline.root)
    members: dict[Part, list[Node]] = defaultdict(list)  # The nodes of each composed call.
    bypassed: dict[int, Node] = {}
    looked_at = {node: call.read for call in recording.calls.values() if call.read for node in call.results}

    def sources(node: Node) -> Sequence[Node]:
        if node in story.units:
            return [] if recording.is_backward else [story.shown(x) for x in story.units[node].operands]
        inputs = data_inputs(node, recording)
        if recording.is_backward:
            return [source for source in inputs if source.requires_grad]
        if node in looked_at:
            inputs = [*inputs, *looked_at[node]]
        if node.scope is not None and (probabilities := bypassed_in(node.scope)) is not None:
            bypassed[node.serial] = probabilities
            return [*inputs, probabilities]
        return inputs

    ends = [*outline.results, *recording.marks, *recording.read_by_python]
    if not recording.is_backward:
        ends += [*story.differentiated, *(unit.result for unit in story.all_units)]
    for node in topological_order(ends, sources):
        if node.primitive is None:
            continue
        if (unit := story.units.get(node)) is not None:
            if unit not in units:
                part = Part(Kind.OP, unit.title, (), unit.result, sources(node), True, unit=unit)
                units[unit] = _add(outline.root, part)
            outline.producers[node] = units[unit]
            continue
        part = outline.producers[node.inputs[0]] if node.primitive is pick else _enter(node, outline, calls)
        if part.kind is not Kind.OP:
            operands = data_inputs(node, recording)
            part = _add(part, Part(Kind.OP, public_name(node), operands=operands, members=(node,)))
        elif part.composed:
            members[part].append(node)
            part.bypassed = part.bypassed or bypassed.get(node.serial)
        part.result = node
        part.inside += recording.insides.get(node, ())
        outline.producers[node] = part
    for part, nodes in members.items():
        part.members, part.operands = nodes, operands_of_call(part, nodes, outline)
    if recording.failure is not None:  # Its operands are in order, which weights need not be told.
        failed = outline.producers[recording.failure.node]
        failed.composed = any(map(is_parameter, failed.operands))
    boxes = list(dict.fromkeys([outline.root, *(x for x in calls.values() if x.kind is Kind.MODULE)]))
    mark_expanded(boxes, expand, outline.prefixes)
    for box in boxes:
        box.children = [_unboxed(child) for child in box.children]
    return outline


def _learn_variables(outline: Outline) -> None:
    """The outermost modules take the names that the user's code has for them.

    Their parts' paths start with those too, if there are several, or if derivatives read their weights.
    """
    recording = outline.recording
    if recording.surroundings is None:
        return
    called = {id(call.scope.module()) for call in recording.calls.values() if call.scope.module is not None}
    called -= outline.module_paths.keys()
    named = [
        (name, module, set(map(id, module.modules()))) for name, module in recording.surroundings.modules
    ]
    outermost = []
    for name, module, held in named:
        if not called.isdisjoint(held):
            outermost.append((name, module))
            called -= held
    has_prefix = len(outermost) + (recording.model is not None) > 1 or bool(recording.story.derivatives)
    for name, module in outermost:
        outline.learn_names(module, name if has_prefix else "")
        outline.module_paths[id(module)] = name
        outline.prefixes += [name] * has_prefix


def open_the_way_to(op: Part, root: Part) -> None:
    """Open the boxes round an op, and keep it out of repeats and omitted stretches."""
    op.expanded = True
    mark_expanded([part for part in root.walk() if part.children], ())


def _add(box: Part, part: Part) -> Part:
    assert isinstance(box.children, list)
    box.children.append(part)
    return part


def _enter(node: Node, outline: Outline, calls: dict[int, Part]) -> Part:
    """The outermost composed call that made a node, or else the box that it ran in."""
    scope, unseen = node.scope, list[Scope]()
    while scope is not None and id(scope) not in calls:
        unseen.append(scope)
        scope = scope.parent
    part = outline.root if scope is None else calls[id(scope)]
    for scope in reversed(unseen):
        call = outline.recording.calls.get(id(scope))
        if part.composed:
            pass
        elif scope.module is None:
            part = _add(part, Part(Kind.OP, scope.name, composed=True, call=call))
        else:
            part = _add(part, Part(Kind.MODULE, scope.name, [], module_type=scope.name, call=call))
            if (module := scope.module()) is not None:
                outline.learn_names(module)
                part.module, part.path = module, outline.module_paths[id(module)]
        calls[id(scope)] = part
    return part


def mark_expanded(boxes: list[Part], patterns: Sequence[str], prefixes: Sequence[str] = ()) -> None:
    """A pattern may leave out the name of an outermost module."""
    for pattern in patterns:
        forms = [pattern, *(f"{prefix}.{pattern}" for prefix in prefixes)]
        matches = [box for box in boxes if box.path and any(_is_within(box.path, form) for form in forms)]
        if not matches:
            paths = list(dict.fromkeys(box.path for box in boxes if box.path))
            raise ValueError(
                f"expand={pattern!r} names no module in this graph. "
                + (f"Its paths include {', '.join(paths[:12])}." if paths else "It has no submodules.")
            )
        for part in (part for box in matches for part in box.walk() if part.kind is Kind.MODULE):
            part.expanded = True
    for box in reversed(boxes):
        box.expanded = box.expanded or any(child.expanded for child in box.children)


def _is_within(path: str, pattern: str) -> bool:
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*")


def _unboxed(part: Part) -> Part:
    """A box round one op without weights, such as `nn.ReLU`, says no more than the op with its name."""
    if len(part.children) != 1 or (op := part.children[0]).kind is not Kind.OP or op.module_type:
        return part
    if any(is_parameter(node) or isinstance(owner_of(node), Parameter) for node in op.operands):
        return part
    op.module_type, op.module, op.path, op.expanded = part.module_type, part.module, part.path, part.expanded
    return op
