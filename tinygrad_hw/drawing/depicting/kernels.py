"""The outline of a compiled function: a box for each kernel, holding the ops that were fused into it."""

from __future__ import annotations

import copy
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...core.graph import Node, Scope, switched, topological_order
from ...core.inspector import Inspector
from ...core.internals import stored_array
from ...core.primitive import constant
from ...core.rules import Contributions
from ...core.wording import counted
from ...nn.module import Module
from ..diagram import Edge, Kind
from ..options import Options
from ..outlining.outline import Outline, Part, mark_expanded
from ..tracing.calls import enclosing, outermost_call
from ..tracing.notation import public_name
from ..tracing.recording import Recording
from ..tracing.surroundings import argument_names
from .depiction import Depiction, depict

if TYPE_CHECKING:
    from ...compiler.capture.tracing import Traced
    from ...compiler.runtime.program import Program


MOST_WIRED = 60  # Among more kernels, nobody can follow the data, so they are listed.
_COLUMN = 16


class _RuleNamer(Inspector):
    """Runs the rules of each op as one call, `tanh backward`, so that their parts go by that name."""

    def __init__(self) -> None:
        self.scopes: dict[int, Scope] = {}

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        call = outermost_call(node.scope)
        scope = Scope(f"{public_name(node) if call is None else call.name} backward", None)
        with switched("scope", self.scopes.setdefault(id(call or node), scope)):
            return super().backward(node, g, rule)


def depict_kernels(
    function: Callable[..., Any], inputs: tuple[Any, ...], keywords: dict[str, Any], options: Options
) -> Depiction:
    outline = _outline(function, inputs, keywords)
    kernels = outline.root.children
    mark_expanded([outline.root, *kernels], options.patterns)
    if len(kernels) <= MOST_WIRED:
        return depict(outline, options)
    outline.recording.outputs = []
    for kernel in kernels:
        for op in kernel.children:
            inner = [x for x in op.operands if x.weak or outline.producers.get(x) in kernel.children]
            op.operands = inner if kernel.expanded else []
            if op.result is not None and not kernel.expanded:
                op.result.shape = ()  # It does not show, so it must not keep like kernels from folding.
    depiction = depict(outline, options._replace(depth=options.depth or 0))
    depiction.diagram.notes.append(
        "With so many, the arrows between kernels show the order in which they run."
    )
    for _, shapes in itertools.groupby(depiction.ops, lambda shape: shape.parent):
        for number, (before, after) in enumerate(itertools.pairwise(shapes), 1):
            if number % _COLUMN and depiction.parts[after].kind is Kind.MODULE:
                depiction.diagram.edges.append(Edge(before, after))
    return depiction


def _outline(function: Callable[..., Any], inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Outline:
    from ...compiler.capture.tracing import trace_step
    from ...compiler.runtime.compiled import Compiled  # LLVM is slow to import.

    with switched("scope", None), switched("inspector", _RuleNamer()):
        traced = trace_step(function, inputs, keywords)
    steps = _work(Compiled(traced, "drawing").program)
    outline = Outline(Recording([], {}, shows_values=False), Part(Kind.MODULE, "", []), least_depth=0)
    _learn_names(outline, traced, function, inputs, keywords)
    builder = _Builder(outline, _hyperparameters(traced, outline))
    outline.root.children = [builder.add_kernel(i, *step) for i, step in enumerate(steps) if step[1]]

    results = [(f"output[{i}]", output.node) for i, output in enumerate(traced.outputs)]
    results = [("output", results[0][1])] if len(results) == 1 else results
    for entry in traced.touched:
        name = outline.leaf_name(entry.capture.node)
        if entry.requires_grad and (node := entry.new_value or entry.new_grad):
            results.append((f"new {name}" if entry.new_value else f"{name}.grad", node))
    outline.recording.outputs = [(name, x) for name, node in results for x in builder.sources(node)[-1:]]
    hidden = len(steps) - len(outline.root.children)
    note = f"Compiled into {counted(len(steps), 'kernel')}"
    outline.recording.notes.append(
        note + f"; not drawn: {hidden:,} that only move data or repeat others" * bool(hidden)
    )
    return outline


def _work(program: Program) -> list[tuple[str, list[Node]]]:
    """Each step's description and ops, without an op of which it only prepares a scalar operand."""
    from ...compiler.runtime.listing import describe, traced_ops

    # A last, short chunk has the same kernels again.
    again = [any(repeat.favours_last for repeat in step.within) for step in program.statements]
    steps = [
        (describe(x), [] if skip else traced_ops(x))
        for x, skip in zip(program.statements, again, strict=True)
    ]
    last = {node: number for number, (_, nodes) in enumerate(steps) for node in nodes}
    work = []
    for number, (step, (description, nodes)) in enumerate(zip(program.statements, steps, strict=True)):
        is_scalar = all(loop.size == 1 for loop in getattr(step, "loops", ()))
        ops = [n for n in nodes if n.primitive and not (is_scalar and n.size > 1 and last[n] > number)]
        work.append((description, ops))
    return work


def _learn_names(
    outline: Outline, traced: Traced, function: Any, inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> None:
    roots = [output.node for output in traced.outputs]
    roots += [node for entry in traced.touched for node in (entry.new_value, entry.new_grad) if node]
    for node in topological_order(roots):
        for scope in reversed(list(enclosing(node.scope))):
            if scope.module is not None and isinstance(module := scope.module(), Module):
                outline.learn_names(module)
    outline.tensor_paths = dict(traced.reach.tensors) | outline.tensor_paths
    names = {f"args[{i}]": name for i, name in enumerate(argument_names(function, len(inputs)))}
    names |= {f"kwargs[{name!r}]": name for name in keywords}
    outline.recording.inputs = {
        entry.capture.node: name + entry.argument.path.removeprefix(place)
        for entry in traced.touched
        for place, name in names.items()
        if entry.argument is not None and entry.argument.path.startswith(place)
    }


def _hyperparameters(traced: Traced, outline: Outline) -> dict[Node, Node]:
    """Nameless numbers that the step only reads, such as the learning rate, as constants to write in ops."""
    return {
        node: constant(stored_array(entry.capture.before).item())
        for entry in traced.touched
        if not ((node := entry.capture.node).ndim or entry.new_value or outline.leaf_name(node))
    }


class _Builder:
    """A cheap op may be computed again in each kernel that needs it, so each kernel gets copies of nodes."""

    def __init__(self, outline: Outline, numbers: dict[Node, Node]) -> None:
        self.outline = outline
        self.latest = dict(numbers)  # The newest copy of each traced node.
        self.read: set[Node] = set()

    def add_kernel(self, number: int, description: str, nodes: list[Node]) -> Part:
        calls: dict[int, list[Node]] = defaultdict(list)
        for node in sorted(nodes, key=lambda node: node.serial):
            calls[id(outermost_call(node.scope) or node)].append(node)
        ops = [self._add_op(members) for members in calls.values()]
        counts = Counter(op.name for op in ops)
        listed = ", ".join(name if count == 1 else f"{count} {name}" for name, count in counts.items())
        kind, *words = description.split()
        if len(ops) == 1 and ops[0].composed:  # One op can take many kernels. Say which part this is.
            listed += ": " + ", ".join(
                dict.fromkeys(word for word in words if word[0].isalpha() and word != "x" and word[-1] != "]")
            )
        kernel = Part(Kind.MODULE, kind, ops, module_type=kind, path=f"kernel {number}")
        kernel.contents, kernel.remark = listed, " ".join([kind, *words])
        return kernel

    def _add_op(self, members: list[Node]) -> Part:
        call = outermost_call(members[0].scope)
        op = Part(Kind.OP, public_name(members[0]) if call is None else call.name)
        operands: list[Node] = []
        for node in members:
            if (
                node in self.latest and self.latest[node] not in self.read
            ):  # It goes on from an earlier stage.
                operands.append(self.latest[node])
            else:
                operands += [x for source in node.inputs for x in self.sources(source)]
            op.result = self.latest[node] = copy.copy(node)
            op.result.shape = () if node.several else node.shape
            self.outline.producers[op.result] = op
        op.composed = call is not None or len(operands) != len(members[0].inputs)
        if op.composed:
            outside = (x for x in operands if not x.weak and self.outline.producers.get(x) is not op)
            operands = list(dict.fromkeys(outside))
        op.operands = operands
        self.read.update(operands)
        return op

    def sources(self, node: Node) -> list[Node]:
        """What a value comes from, looking through the ops that no kernel has had to compute."""
        if node.weak and node.primitive is None and node.value is not None:
            return [node]
        behind = topological_order([node], lambda x: () if x in self.latest else x.inputs)
        return [
            self.latest.get(x, x) for x in behind if x in self.latest or (x.owner and x.primitive is None)
        ]
