"""The backward pass."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from . import tree
from .dispatch import OPS, register
from .graph import TINY, Node, state, switched, topological_order
from .primitive import NUMBERS, Primitive, Rule, pick, results
from .tensor import Tensor, TensorLike, wrap
from .user_rules import run_users_rule

Seeds: TypeAlias = "Sequence[tuple[Node, TensorLike | None]]"  # Outputs, with their gradients.


@register
def backward(output: Tensor, gradient: TensorLike | None, retain_graph: bool, create_graph: bool) -> None:
    if not output.requires_grad:
        raise RuntimeError(
            "backward() of a tensor that depends on nothing with requires_grad=True. "
            "Was it computed under no_grad, or from detached tensors?"
        )
    with _backward_mode(create_graph) as on_tensors:
        totals: dict[Tensor, Any] = {}
        for node, g in propagate([(output.node, gradient)], on_tensors, retain_graph or create_graph):
            if node.value is not None and type(g) is not dict and g.size <= TINY:
                node.grad = g._data if on_tensors else np.asarray(g)
            if node.owner is not None and (owner := node.owner()) is not None:
                _accumulate(totals, owner, g)
        for owner, g in totals.items():  # Last, so that a pass that fails changes no `.grad`.
            if on_tensors:
                owner.grad = g if owner.grad is None else owner.grad + g
            else:
                owner._grad = wrap(np.asarray(g if owner.grad is None else owner.grad._data + g))


def gradients(
    output: Tensor, inputs: Any, gradient: TensorLike | None = None, create_graph: bool = False
) -> Any:
    """The gradient of `output` for a tensor, or for each one in nested lists and dicts.

    The graph and every `.grad` stay as they are. An input that `output` does not depend on gets zeros.
    """
    if not isinstance(inputs, Tensor) and tree.children(inputs) is None:
        inputs = list(inputs)
    wanted = {tensor: _target(tensor) for tensor in tree.leaves(inputs)}
    found = pull([(output.node, gradient)], list(wanted.values()), create_graph)
    by_tensor = dict(zip(wanted, found, strict=True))
    return tree.map_leaves(by_tensor.__getitem__, inputs)


def pull(seeds: Seeds, inputs: Sequence[Node], create_graph: bool, retain_graph: bool = True) -> list[Tensor]:
    """Carry gradients back from some nodes to others, through the descendants of those alone."""
    targets = {node: node for node in inputs}
    owners = {node.owner(): node for node in inputs if node.owner is not None}
    oldest = 0 if owners else min((node.serial for node in inputs), default=0)
    descendants = set(targets)
    for node in topological_order(dict(seeds), lambda node: node.inputs if node.serial > oldest else ()):
        if node.owner is not None and (owner := node.owner()) is not None and owner in owners:
            targets[node] = owners[owner]  # A leaf that has been written to since is still that leaf.
        if node.requires_grad and (node in targets or not descendants.isdisjoint(node.inputs)):
            descendants.add(node)
    with _backward_mode(create_graph) as on_tensors:
        found: dict[Node, Any] = {}
        for node, g in propagate(seeds, on_tensors, retain_graph or create_graph, descendants):
            if node in targets:
                _accumulate(found, targets[node], g)
        zeros = {node: OPS["zeros_like"](node) for node in inputs if node not in found}
        return [
            zeros[x] if x in zeros else found[x].copy() if on_tensors else wrap(np.asarray(found[x]))
            for x in inputs
        ]


def _accumulate(totals: dict[Any, Any], key: Any, g: Any) -> None:
    totals[key] = totals[key] + g if key in totals else g


def _target(tensor: Tensor) -> Node:
    if not (isinstance(tensor, Tensor) and tensor.requires_grad):
        raise ValueError("gradients() needs inputs that are tensors with requires_grad=True")
    if tensor.node.bypassed:
        raise ValueError(
            "the logarithm of this sigmoid or softmax was taken from its logits, so no gradient passes "
            "through it. Use `p = p.copy()` before the loss to differentiate by the probabilities."
        )
    return tensor.node


@contextmanager
def _backward_mode(create_graph: bool) -> Iterator[bool]:
    """Rules run on bare arrays, which is fast, unless the gradient must itself be a graph."""
    with switched("grad_enabled", create_graph), np.errstate(all="ignore"):
        yield create_graph or state.trace is not None


def propagate(
    seeds: Seeds, on_tensors: bool, retain_graph: bool, within: Container[Node] | None = None
) -> Iterator[tuple[Node, Any]]:
    """Yield each node with its complete gradient, from the outputs back to the leaves."""
    pending: dict[Node, Any] = {}
    for root, gradient in seeds:
        seed = _seed(root, gradient)
        _accumulate(pending, root, seed if on_tensors else seed._data)
    queue = sorted((-root.serial, root) for root in pending)  # Every consumer of a node is newer than it.
    while queue:
        node = heapq.heappop(queue)[1]
        g = pending.pop(node)
        yield node, g
        if node.primitive is None or not node.primitive.differentiable:
            continue
        needed = [source.requires_grad and (within is None or source in within) for source in node.inputs]
        if True not in needed:
            continue
        if state.inspector is None:
            parts = contributions(node, g, needed, on_tensors)
        else:
            parts = state.inspector.backward(node, g, partial(contributions, node, g, needed, on_tensors))
        for source, part in parts:
            if source not in pending:
                pending[source] = part
                heapq.heappush(queue, (-source.serial, source))
            elif type(part) is dict:  # The gradients of a call with several results, by position.
                _accumulate(pending[source], *part.popitem())
            else:
                pending[source] = pending[source] + part
        if not retain_graph:
            node.saved = None


def _seed(output: Node, gradient: TensorLike | None) -> Tensor:
    if gradient is None:
        if output.size != 1:
            raise ValueError(
                f"the output has shape {output.shape}, not one element. "
                "Reduce it first, as with .sum(), or pass `gradient=`."
            )
        gradient = np.ones(output.shape, output.dtype)
    seed: Tensor = OPS["asarray"](gradient, output.dtype)
    if seed.shape != output.shape:
        raise ValueError(f"`gradient` has shape {seed.shape}, but the output has shape {output.shape}")
    return seed


def contributions(node: Node, g: Any, needed: list[bool], on_tensors: bool) -> list[tuple[Node, Any]]:
    """Apply a node's rule: what its gradient `g` adds to each of the needed inputs."""
    primitive = node.primitive
    assert primitive is not None and primitive.vjp is not None
    if primitive is pick:
        return [(node.inputs[0], {node.settings["index"]: g})]
    arguments = _rule_arguments(node, on_tensors)
    if type(g) is dict:
        g = tuple(g[i] if i in g else np.zeros_like(out) for i, out in enumerate(arguments[0]))
    rules, found = primitive.vjp, []
    if callable(rules):
        parts = _run(rules, node, g, arguments, on_tensors)
        parts = parts if isinstance(parts, (tuple, list)) else (parts,)
        if len(parts) != len(needed):
            raise ValueError(f"the rule of {primitive.name} gave {len(parts)} gradients, not {len(needed)}")
    for i, source in enumerate(node.inputs):
        if needed[i]:
            part = (
                parts[i]
                if callable(rules)
                else (rule := rules[i]) and _run(rule, node, g, arguments, on_tensors)
            )
            if part is not None:
                found.append((source, _fit(part, source, primitive)))
    return found


def _run(rule: Rule, node: Node, g: Any, arguments: list[Any], on_tensors: bool) -> Any:
    if node.primitive and node.primitive.builtin:
        return rule(g, *arguments, **node.settings)
    return run_users_rule(rule, node, (g, *arguments), on_tensors)


def _rule_arguments(node: Node, on_tensors: bool) -> list[Any]:
    """The result and the operands. For a value that was not kept, its node gives the shape and dtype."""
    if node.saved is None:
        raise RuntimeError(
            "backward() has already freed this graph. "
            "Pass retain_graph=True to the first call, or compute the forward pass again."
        )
    arguments = node.saved.copy()
    for i, source in enumerate((node, *node.inputs)):
        if arguments[i] is None:
            arguments[i] = source
        elif on_tensors and type(arguments[i]) not in NUMBERS:
            arguments[i] = results(source, arguments[i])
    return arguments


def _fit(gradient: Any, operand: Node, primitive: Primitive) -> Any:
    """Give a gradient its operand's shape and dtype."""
    if gradient.shape != operand.shape:
        extra = gradient.ndim - operand.ndim
        pairs = list(enumerate(zip(gradient.shape[extra:], operand.shape, strict=False), extra))
        if (
            not (primitive.elementwise or primitive.core)
            or extra < 0
            or any(size not in (1, had) for _, (had, size) in pairs)
        ):
            raise ValueError(
                f"the rule of {primitive.name} gave a gradient of shape {gradient.shape} for an operand of "
                f"shape {operand.shape}. If the op broadcasts, declare it with elementwise=True."
            )
        axes = (*range(extra), *(axis for axis, (had, size) in pairs if had != size))
        gradient = gradient.sum(axis=axes).reshape(operand.shape)
    return gradient if gradient.dtype == operand.dtype else gradient.astype(operand.dtype)
