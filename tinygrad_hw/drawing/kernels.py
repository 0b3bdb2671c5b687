"""The outline of a compiled function: a box for each kernel, holding the ops that were fused into it."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..graph import Node, Scope, switched, topological_order
from ..nn.module import Module
from .backward import Bystander, Contributions
from .calls import enclosing, outermost_call
from .diagram import Kind
from .outline import Outline, Part, mark_expanded, public_name
from .recording import Recording, argument_names

if TYPE_CHECKING:
    from ..jit.tracing import Traced


class _RuleNamer(Bystander):
    """Runs the rules of each op as one call, `tanh backward`, so that their parts go by that name."""

    def __init__(self) -> None:
        super().__init__()
        self.scopes: dict[int, Scope] = {}

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        call = outermost_call(node.scope)
        scope = Scope(f"{public_name(node) if call is None else call.name} backward", None)
        with switched("scope", self.scopes.setdefault(id(call or node), scope)):
            return super().backward(node, g, rule)


def kernel_outline(function: Callable[..., Any], inputs: tuple[Any, ...], expand: Sequence[str]) -> Outline:
    from ..jit.compiled import Compiled  # LLVM is slow to import.
    from ..jit.tracing import trace_step

    with switched("scope", None), switched("inspector", _RuleNamer()):
        traced = trace_step(function, inputs, {})
    steps = Compiled(traced, "drawing").program.nodes_by_step()
    outline = Outline(Recording([], {}, shows_values=False), Part(Kind.MODULE, "", []), least_depth=0)
    _learn_names(outline, traced, function, inputs)
    builder = _Builder(outline)
    outline.root.children = [builder.add_kernel(i, *step) for i, step in enumerate(steps)]

    results = [(f"output[{i}]", output.node) for i, output in enumerate(traced.outputs)]
    results = [("output", results[0][1])] if len(results) == 1 else results
    for entry in traced.touched:
        name = outline.leaf_name(entry.capture.node) or "state"
        if entry.new_value is not None:
            results.append((f"new {name}", entry.new_value))
        elif entry.new_grad is not None:
            results.append((f"{name}.grad", entry.new_grad))
    outline.recording.outputs = [(name, x) for name, node in results for x in builder.sources(node)[-1:]]
    outline.recording.notes.append(
        f"Compiled into {len(steps):,} kernels. Views take none, and are left out."
    )
    mark_expanded([outline.root, *outline.root.children], expand)
    return outline


def _learn_names(outline: Outline, traced: Traced, function: Any, inputs: tuple[Any, ...]) -> None:
    roots = [output.node for output in traced.outputs]
    roots += [node for entry in traced.touched for node in (entry.new_value, entry.new_grad) if node]
    for node in topological_order(roots):
        for scope in reversed(list(enclosing(node.scope))):
            if scope.module is not None and isinstance(module := scope.module(), Module):
                outline.learn_names(module)
    outline.tensor_paths = dict(traced.reach.tensors) | outline.tensor_paths
    names = argument_names(function, inputs)
    outline.recording.inputs = {
        entry.capture.node: name + entry.argument.path.removeprefix(f"args[{i}]")
        for entry in traced.touched
        for i, name in enumerate(names)
        if entry.argument is not None and entry.argument.path.startswith(f"args[{i}]")
    }


class _Builder:
    """A cheap op may be computed again in each kernel that needs it, so each kernel gets copies of nodes."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.latest: dict[Node, Node] = {}  # The newest copy of each traced node.
        self.read: set[Node] = set()

    def add_kernel(self, number: int, description: str, nodes: list[Node]) -> Part:
        calls: dict[int, list[Node]] = defaultdict(list)
        for node in sorted(nodes, key=lambda node: node.serial):
            calls[id(outermost_call(node.scope) or node)].append(node)
        ops = [self._add_op(members) for members in calls.values() if members[0].primitive is not None]
        ops = ops or [Part(Kind.OP, "copy", result=Node(np.empty(0)), composed=True)]
        counts = Counter(op.name for op in ops)
        listed = [name if count == 1 else f"{name} ({count})" for name, count in counts.items()]
        kind = description.split()[0]
        kernel = Part(Kind.MODULE, kind, ops, module_type=kind, path=f"kernel {number}")
        kernel.contents, kernel.remark = ", ".join(listed), " ".join(description.split())
        return kernel

    def _add_op(self, members: list[Node]) -> Part:
        call = outermost_call(members[0].scope)
        op = Part(Kind.OP, public_name(members[0]) if call is None else call.name)
        operands: list[Node] = []
        for node in members:
            operands += [x for source in node.inputs for x in self.sources(source)]
            if node in self.latest and self.latest[node] not in self.read:  # It is done in several stages.
                operands.append(self.latest[node])
            op.result = self.latest[node] = copy.copy(node)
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
