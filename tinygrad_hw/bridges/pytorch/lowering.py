"""Having PyTorch rewrite parts of a graph in plainer ops: those we lack, and its function transforms."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate, map_arg


def nodes_in(node: Node) -> list[Node]:
    """The nodes among a node's arguments, each as often as it stands there."""
    found: list[Node] = []
    map_arg((node.args, node.kwargs), found.append)
    return found


def bound(node: Node, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with a node's constant arguments. It takes a value for each of `nodes_in`."""
    gap = object()
    arguments = map_arg((node.args, node.kwargs), lambda _: gap)

    def call(*values: Any) -> Any:
        supply = iter(values)
        args, kwargs = map_aggregate(arguments, lambda x: next(supply) if x is gap else x)
        return function(*args, **kwargs)

    return call


def decomposition(node: Node) -> GraphModule | None:
    """PyTorch's graph of other ops for a node's op, if it has one. Its inputs are `nodes_in`."""
    op: Any = node.target
    function = op.decompose if op._can_decompose() else decomposition_table.get(op)
    if function is None or op.namespace == "prims":
        return None
    try:
        return _traced(bound(node, function), nodes_in(node), node)
    except Exception:  # A decomposition need not cover every call of its op.
        return None


def _traced(function: Callable[..., Any], inputs: list[Node], result: Node) -> GraphModule:
    examples = [node.meta["val"] for node in inputs]
    examples = [x.detach() if isinstance(x, torch.Tensor) else x for x in examples]
    with detect_fake_mode([examples, result.meta.get("val")]), enable_python_dispatcher():
        return make_fx(function)(*examples)


def inlined(graph: GraphModule, *inputs: Any) -> Any:
    """Stands in a graph for a call of another."""
    return graph(*inputs)


def lower_transforms(module: GraphModule) -> None:
    """Export keeps `torch.vmap` and its like as brackets round the body. Put the ops that they run there."""
    depth, region = 0, []
    for node in list(module.graph.nodes):
        name = getattr(node.target, "__name__", "")
        depth += name.endswith("_increment_nesting")
        if depth:
            region.append(node)
        depth -= name.endswith("_decrement_nesting")
        if region and not depth:
            _lower(module, region)
            region = []


def _lower(module: GraphModule, region: list[Node]) -> None:
    inside = set(region)
    inputs = list(dict.fromkeys(x for node in region for x in node.all_input_nodes if x not in inside))
    outputs = [node for node in region if not inside.issuperset(node.users)]
    if outputs:
        body = Graph()
        copies = {node: body.placeholder(node.name) for node in inputs}
        for node in region:
            copies[node] = body.node_copy(node, copies.__getitem__)
        body.output([copies[node] for node in outputs])
        name = f"lowered_{region[0].name}"
        module.add_submodule(name, _traced(GraphModule(module, body), inputs, outputs[0]))
        with module.graph.inserting_before(region[0]):
            results = module.graph.call_function(inlined, (module.graph.get_attr(name), *inputs))
            for i, node in enumerate(outputs):
                result = module.graph.call_function(operator.getitem, (results, i))
                node.replace_all_uses_with(result, propagate_meta=True)
    for node in reversed(region):
        module.graph.erase_node(node)
