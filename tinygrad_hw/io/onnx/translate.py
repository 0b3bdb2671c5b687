"""From a traced graph to a draft."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import common_dtype, is_complex
from ...core.graph import Node, expanded_inputs, topological_order
from ...core.primitive import Primitive, pick
from ...ops.pointwise.elementwise import cast
from ...transforms.branches import Cond
from ...transforms.loops import Scan
from ...transforms.while_loops import While
from .draft import Draft, ExportError, Line, Origin, Port
from .layers import as_layer
from .rules import RULES
from .wires import Wire, constant, counting, elementwise, working_dtype


def translate(draft: Draft, given: Mapping[Node, Wire], results: Sequence[Node]) -> list[Port]:
    """Add the steps that lead from the given nodes to the results, and return the ports that hold those."""
    order = topological_order(results, lambda node: () if node in given else _sources(node))
    for node in order:
        call = node.inputs[0] if node.primitive is pick else node
        if call.primitive is not None:
            check_real((node, *node.inputs), call.primitive.name, node.source)
        if node.primitive is not None and node.primitive.random:
            raise ExportError(
                f"cannot export {node.primitive.name}: ONNX could not repeat its random numbers. "
                "Draw them only `if self.training`, or pass them in as an input.",
                node.source,
            )
    wires: dict[Node, Any] = dict(given)
    needed = set(order)
    for node in order:
        if node in given:
            continue
        if (layer := as_layer(node)) is not None:
            draft.origin = Origin(layer.op, node.source)
            wires[node] = layer.write(*(wires[x] for x in layer.operands))
        elif (parts := expanded_inputs(node)) is not node.inputs:
            wires[node] = wires[parts[0]].astype(node.dtype)
        elif node.primitive is pick:
            wires[node] = wires[node.inputs[0]][node.settings["index"]]
        elif node.primitive is None:
            draft.origin = Origin("a constant", node.source)
            wires[node] = constant(draft, node.value)
        elif type(node.primitive) in _CONTROL_FLOW:
            picked = {x.settings["index"] for x in needed if x.primitive is pick and x.inputs[0] is node}
            rule = _CONTROL_FLOW[type(node.primitive)]
            wires[node] = rule(draft, node, [wires[x] for x in node.inputs], picked)
        else:
            draft.origin = Origin(node.primitive.name, node.source)
            wires[node] = _call(node, [wires[x] for x in node.inputs]).astype(node.dtype)
    return [_port(wires[node].then("Identity"), node) for node in results]


def check_real(nodes: Iterable[Node], what: str, line: Line = None) -> None:
    """Raise if any of these nodes is complex."""
    if any(is_complex(node.dtype) for node in nodes):
        raise ExportError(
            f"cannot export {what}: ONNX has no arithmetic for complex numbers. "
            "Compute with the real and imaginary parts as two real tensors.",
            line,
        )


def _sources(node: Node) -> tuple[Node, ...]:
    layer = as_layer(node)
    return expanded_inputs(node) if layer is None else layer.operands


def _port(wire: Wire, node: Node) -> Port:
    return Port(wire.name, node.dtype, (None,) * node.ndim)


def _call(node: Node, operands: list[Wire]) -> Wire:
    primitive = node.primitive
    assert primitive is not None
    if any(x.dtype == np.uint64 for x in operands) and primitive is not cast:
        raise ExportError(f"cannot export {primitive.name} of uint64; use int64", node.source)
    if primitive in RULES:
        result: Wire = RULES[primitive](node, *operands, **node.settings)
        return result
    if primitive.identity:
        return operands[0]
    try:
        return elementwise(primitive, *_promoted(node, operands), **node.settings)
    except (TypeError, AttributeError) as error:  # It has no form, or one with more than ONNX's arithmetic.
        fix = "" if primitive.builtin else ", or declare it with expand=True if its body runs on tensors"
        raise ExportError(
            f"cannot export {primitive.name}: it has no ONNX form. Compute it from other ops{fix}.",
            node.source,
        ) from error


def _promoted(node: Node, operands: list[Wire]) -> list[Wire]:
    """A Python float takes the dtype of the arrays beside it. A whole number might not fit in theirs."""
    common = common_dtype(node.inputs)
    dtype = common if common.kind in "fb" else working_dtype(common)
    return [x.astype(dtype) if source.weak else x for x, source in zip(operands, node.inputs, strict=True)]


def _scan(draft: Draft, node: Node, operands: list[Wire], picked: Collection[int]) -> dict[int, Wire]:
    """The wires of the last carry and of the picked sequences, by their place among the results."""
    assert isinstance(node.primitive, Scan)
    loop = node.primitive.loop
    carry, sequences, shared = loop.split(operands)
    kept = [i for i in range(len(loop.body.outputs)) if i < loop.carried or i in picked]
    own = loop.body.inputs[: loop.carried + loop.scanned]
    wires = [Wire(draft, draft.new_name(), x.dtype) for x in own]
    with draft.inside() as body:
        body.inputs = list(map(_port, wires, own))
        given = dict(zip(loop.body.inputs, wires + shared, strict=True))
        body.outputs = translate(draft, given, [loop.body.outputs[i] for i in kept])
    draft.origin = Origin("scan", node.source)
    if not sequences:  # ONNX takes the number of steps from a sequence.
        sequences = [counting(constant(draft, loop.length))]
        body.inputs.append(Port(draft.new_name(), sequences[0].dtype, ()))
    results = {i: Wire(draft, draft.new_name(), loop.body.outputs[i].dtype) for i in kept}
    counts = {"scan_input_directions": len(sequences), "scan_output_directions": len(kept) - loop.carried}
    draft.add(
        "Scan",
        [x.name for x in carry + sequences],
        [x.name for x in results.values()],
        body=body,
        num_scan_inputs=len(sequences),
        **{name: (int(loop.reverse),) * count for name, count in counts.items() if count},
    )
    return results


def _cond(draft: Draft, node: Node, operands: list[Wire], picked: Collection[int]) -> dict[int, Wire]:
    assert isinstance(node.primitive, Cond)
    predicate, *shared = operands
    kept = sorted(picked)
    branches = {}
    for name, graph in zip(("then_branch", "else_branch"), node.primitive.subgraphs, strict=True):
        with draft.inside() as branches[name]:
            given = dict(zip(graph.inputs, shared, strict=True))
            branches[name].outputs = translate(draft, given, [graph.outputs[i] for i in kept])
    draft.origin = Origin("cond", node.source)
    results = {i: Wire(draft, draft.new_name(), graph.outputs[i].dtype) for i in kept}
    draft.add("If", [predicate.name], [x.name for x in results.values()], **branches)
    return results


def _while(draft: Draft, node: Node, operands: list[Wire], picked: Collection[int]) -> dict[int, Wire]:
    """ONNX's loop has a counter and a condition of its own, before the carry."""
    assert isinstance(node.primitive, While)
    (graph,) = node.primitive.subgraphs
    carry, shared = operands[: len(graph.outputs)], operands[len(graph.outputs) :]
    wires = [Wire(draft, draft.new_name(), x.dtype) for x in graph.outputs]
    with draft.inside() as body:
        body.inputs = [Port(draft.new_name(), np.dtype(dtype), ()) for dtype in (np.int64, bool)]
        body.inputs += map(_port, wires, graph.outputs)
        given = dict(zip(graph.inputs, wires + shared, strict=True))
        body.outputs = translate(draft, given, [graph.outputs[0], *graph.outputs])
    draft.origin = Origin("while_loop", node.source)
    results = [Wire(draft, draft.new_name(), x.dtype) for x in graph.outputs]
    draft.add("Loop", ["", carry[0].name, *(x.name for x in carry)], [x.name for x in results], body=body)
    return dict(enumerate(results))


# Each call of an op that holds subgraphs has a primitive of its own, so these rules go by its class.
_CONTROL_FLOW: dict[type[Primitive], Callable[..., dict[int, Wire]]] = {
    Scan: _scan,
    Cond: _cond,
    While: _while,
}
