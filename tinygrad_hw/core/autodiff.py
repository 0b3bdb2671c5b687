"""The backward pass.

The gradient of a real loss for `z = x + iy` is `dL/dx + i dL/dy`, as in PyTorch, so descent subtracts it.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from heapq import heappop, heappush
from typing import Any, TypeAlias

import numpy as np

from . import kernels, tree
from .derivatives import Derivative, next_serial, order_after, tag
from .dispatch import OPS, register
from .dtypes import is_complex
from .graph import SEVERAL, Array, Node, state, switched, topological_order, untraced
from .marks import LOST_GRAPH
from .primitive import Primitive
from .rules import Contributions, contributions
from .tensor import Tensor, TensorLike, wrap
from .user_hooks import registry, run_hooks

Seeds: TypeAlias = "Sequence[tuple[Node, TensorLike | None]]"  # Outputs, with their gradients.


def _refuse_lost_graph(g: Any, out: Any, x: Any) -> Any:
    raise RuntimeError(LOST_GRAPH)


# A marked array enters the graph through this op. It has no gradient to test, so it is not registered.
lost_graph = Primitive(
    lambda x: x, _refuse_lost_graph, name="lost_graph", scalar=lambda x: x, takes_complex=True
)
lost_graph.builtin = True


def from_marked(array: Array) -> Tensor:
    """A tensor for a marked array's values. To any trace it is from outside, so replays keep its history."""
    with untraced():
        return lost_graph(wrap(array, Node(array, requires_grad=True)))


@register
@np.errstate(all="ignore")
def backward(output: Tensor, gradient: TensorLike | None, retain_graph: bool, create_graph: bool) -> None:
    """`Tensor.backward`: add the gradient of `output` to the `.grad` of each leaf."""
    if not output.requires_grad:
        raise RuntimeError(
            "backward() of a tensor that depends on nothing with requires_grad=True. "
            "Was it computed under no_grad, or from detached tensors?"
        )
    _keep_freed_memory()
    on_tensors = create_graph or state.trace is not None
    start = _begin_graph(not create_graph) if on_tensors else 0
    totals: dict[Tensor, Any] = {}
    with switched("grad_enabled", create_graph):
        for node, g in propagate([(output.node, gradient)], on_tensors, retain_graph or create_graph):
            if node.value is not None and node.value is not SEVERAL:  # It is tiny, and kept for drawing.
                node.grad = g._data if on_tensors else g
            if node.owner is not None and (owner := node.owner()) is not None:
                _accumulate(totals, owner, g)
        for owner, g in totals.items():  # Last, so that a pass that fails changes no `.grad`.
            before = owner.grad
            if on_tensors:
                owner.grad = g if before is None else before + g
                if state.trace is not None:  # It now has one on every call.
                    state.trace.optional_gradients.pop(owner, None)
            else:
                owner._now()._grad = wrap(np.asarray(g if before is None else before._data + g))
    if on_tensors:
        order = order_after(topological_order([output.node])) if create_graph else 1
        by = [owner.node.serial for owner in totals]
        gradients = [gradient.node for owner in totals if (gradient := owner.grad) is not None]
        tag(gradients, Derivative(order, [output.node.serial], by, is_for_grad=not create_graph), start)


def _begin_graph(is_for_grad: bool) -> int:
    """Announce a pass whose ops are recorded. They will all come after the serial that this returns."""
    if state.trace is not None:
        state.trace.begin_backward(is_for_grad)
    return next_serial()


@cache
def _keep_freed_memory() -> None:
    """Spare each eager step the page faults of getting its memory from the system again.

    glibc keeps freed memory up to twice the largest block ever freed, if that was under 32 MB.
    """
    np.empty(31 * 2**20, np.uint8)


def gradients(
    output: Tensor, inputs: Any, gradient: TensorLike | None = None, create_graph: bool = False
) -> Any:
    """The gradient of `output` for a tensor, or for each one in nested lists and dicts.

    The graph and every `.grad` stay as they are. An input that `output` does not depend on gets zeros.
    """
    if not isinstance(inputs, Tensor) and tree.children(inputs) is None:
        inputs = list(inputs)
    wanted = {tensor: _target(tensor, output) for tensor in tree.leaves(inputs)}
    found = gradients_between([(output.node, gradient)], list(wanted.values()), create_graph, complete=True)
    by_tensor = dict(zip(wanted, found, strict=True))
    return tree.map_leaves(by_tensor.__getitem__, inputs)


@np.errstate(all="ignore")
def gradients_between(
    seeds: Seeds,
    inputs: Sequence[Node],
    create_graph: bool,
    retain_graph: bool = True,
    complete: bool = False,
) -> list[Tensor]:
    """Carry gradients back from some nodes to others, through the descendants of those alone.

    With `complete`, a marked array is an error, since it may have depended on the inputs.
    """
    targets = {node: node for node in inputs}
    owners = {node.owner(): node for node in inputs if node.owner is not None}
    # Nothing older than the inputs depends on them, unless it is an earlier value of one of their tensors.
    oldest = 0 if owners else min((node.serial for node in inputs), default=0)
    descendants = set(targets)
    for node in topological_order(dict(seeds), lambda node: node.inputs if node.serial > oldest else ()):
        if node.owner is not None and (owner := node.owner()) is not None and owner in owners:
            targets[node] = owners[owner]  # A leaf that has been written to since is still that leaf.
        if complete and node.primitive is lost_graph and node.requires_grad:
            descendants.update(node.inputs)
        if node.requires_grad and (node in targets or not descendants.isdisjoint(node.inputs)):
            descendants.add(node)
    on_tensors = create_graph or state.trace is not None
    start = _begin_graph(False) if on_tensors else 0
    found: dict[Node, Any] = {}
    with switched("grad_enabled", create_graph):
        for node, g in propagate(seeds, on_tensors, retain_graph or create_graph, descendants):
            if node in targets:
                _accumulate(found, targets[node], g)
        gradients = [_as_result(found.get(node), node, on_tensors) for node in inputs]
    if on_tensors:
        of = [root.serial for root, _ in seeds]
        by = [node.serial for node in inputs]
        order = order_after(descendants.difference(inputs))
        tag([gradient.node for gradient in gradients], Derivative(order, of, by), start)
    return gradients


def _as_result(g: Any, node: Node, on_tensors: bool) -> Tensor:
    """A node's gradient as a tensor of its own. One that the pass never reached has zeros."""
    if g is None:
        result: Tensor = OPS["zeros_like"](node)
    else:
        result = g.copy() if on_tensors else wrap(np.asarray(g))
    return result


def _accumulate(totals: dict[Any, Any], key: Any, g: Any) -> None:
    totals[key] = totals[key] + g if key in totals else g


def _target(tensor: Tensor, output: Tensor) -> Node:
    """A tensor's node. If it has been written to since the output was computed, the one that it had then."""
    if not (isinstance(tensor, Tensor) and tensor.requires_grad):
        raise ValueError("gradients() needs inputs that are tensors with requires_grad=True")
    node = tensor.node
    if node.is_result and node.serial > output.node.serial:
        earlier = [
            x for x in topological_order([output.node]) if x.former_owner and x.former_owner() is tensor
        ]
        node = earlier[-1] if earlier else node
    node.refuse_if_bypassed()
    return node


def propagate(
    seeds: Seeds, on_tensors: bool, retain_graph: bool, within: Container[Node] | None = None
) -> Iterator[tuple[Node, Any]]:
    """Yield each node with its complete gradient, from the outputs back to the leaves.

    Rules run on bare arrays, which is fast, or `on_tensors` when the gradient must itself be a graph.
    """
    pending: dict[Node, Any] = {}
    for root, gradient in seeds:
        _accumulate(pending, root, _seed(root, gradient, on_tensors))
    queue = sorted([(-root.serial, root) for root in pending])  # Every consumer of a node is newer than it.
    inspector = state.inspector
    private: set[Node] = set()  # Nothing else holds their pending arrays, which are added to in place.
    # A slice's rule fills a whole array, which would make a loop over `x[t]` quadratic.
    skips_slices = not on_tensors and (inspector is None or not inspector.reads_gradients)
    while queue:
        node = heappop(queue)[1]
        g = pending.pop(node)
        if registry.has_gradient_hooks:
            g = run_hooks(node, g, on_tensors)
        yield node, g
        needed: Sequence[bool] = node.tracked
        if needed and within is not None:
            needed = [source.requires_grad and source in within for source in node.inputs]
        if True not in needed:
            continue
        is_slice = skips_slices and node.primitive.is_slice  # type: ignore[union-attr]
        if is_slice:  # The first part of a small array costs no more by the rule.
            is_slice = node.inputs[0] in pending or node.inputs[0].size >= kernels.LARGE
        rule = _unchanged if is_slice else contributions
        if inspector is None:
            parts = rule(node, g, needed, on_tensors)
        else:
            parts = inspector.backward(node, g, partial(rule, node, g, needed, on_tensors))
        for source, part in parts:
            if (total := pending.get(source)) is None:
                heappush(queue, (-source.serial, source))
            if is_slice:
                if source not in private:
                    pending[source] = _zeros_for(source, part) if total is None else np.array(total)
                    private.add(source)
                pending[source][node.settings["index"]] += part
            elif total is None:
                pending[source] = part
            elif type(part) is dict:  # The gradients of a call with several results, by position.
                _accumulate(total, *part.popitem())
            elif source in private:
                total += part
            else:
                pending[source] = total = total + part
                if type(total) is np.ndarray:
                    private.add(source)
        if not retain_graph and type(node.saved) is list:
            node.saved = None


def _unchanged(node: Node, g: Any, needed: Sequence[bool], on_tensors: bool) -> Contributions:
    """In place of a slice's rule. `propagate` adds the gradient to its part of the whole."""
    return [(node.inputs[0], g)]


def _zeros_for(whole: Node, part: Array) -> Array:
    """In the order of a large part's memory, which the next rules' other operands are likely to share."""
    if part.size < kernels.LARGE or 0 in part.strides:
        return np.zeros(whole.shape, whole.dtype)
    return np.zeros_like(part, shape=whole.shape)


def _seed(output: Node, gradient: TensorLike | None, on_tensors: bool) -> Any:
    """The gradient that a pass starts from, which for a single number is 1 by default."""
    if gradient is None:
        if output.size != 1:
            raise ValueError(
                f"the output has shape {output.shape}, not one element. "
                "Reduce it first, as with .sum(), or pass `gradient=`."
            )
        if is_complex(output.dtype):
            raise TypeError(
                "a loss must be real, and this one is complex. Take .real or .abs(), or pass `gradient=`."
            )
        gradient = np.array(1, output.dtype, ndmin=len(output.shape))
        if not on_tensors:
            return gradient
    seed: Tensor = OPS["asarray"](gradient, output.dtype)
    if seed.shape != output.shape:
        raise ValueError(f"`gradient` has shape {seed.shape}, but the output has shape {output.shape}")
    return seed if on_tensors else seed._data
