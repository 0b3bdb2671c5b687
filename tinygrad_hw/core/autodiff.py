"""The backward pass.

The gradient of a real loss for `z = x + iy` is `dL/dx + i dL/dy`, as in PyTorch, so descent subtracts it.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import cache, lru_cache, partial
from heapq import heappop, heappush
from typing import Any, TypeAlias

import numpy as np

from . import kernels, tree
from .bytecode import unread_values
from .derivatives import Derivative, next_serial, order_after, tag
from .dispatch import OPS, register
from .dtypes import NUMBERS, conjugated, is_complex
from .graph import SEVERAL, Array, Node, Shape, state, switched, topological_order, untraced
from .marks import LOST_GRAPH
from .primitive import Primitive, Rule, pick, results
from .tensor import Tensor, TensorLike, wrap
from .trace import take_gradient_condition
from .user_hooks import registry, run_hooks
from .user_rules import guarded_rules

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
            if node.value is not None and node.value is not SEVERAL:
                node.grad = g._data if on_tensors else g
            if node.owner is not None and (owner := node.owner()) is not None:
                _accumulate(totals, owner, g)
        for owner, g in totals.items():  # Last, so that a pass that fails changes no `.grad`.
            before = owner.grad
            if on_tensors:
                owner.grad = g if before is None else before + g
                take_gradient_condition(owner)  # It now has one on every call.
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
    found = pull([(output.node, gradient)], list(wanted.values()), create_graph, complete=True)
    by_tensor = dict(zip(wanted, found, strict=True))
    return tree.map_leaves(by_tensor.__getitem__, inputs)


@np.errstate(all="ignore")
def pull(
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
        zeros = {node: OPS["zeros_like"](node) for node in inputs if node not in found}
        gradients = [
            zeros[x] if x in zeros else found[x].copy() if on_tensors else wrap(np.asarray(found[x]))
            for x in inputs
        ]
    if on_tensors:
        of, by = [root.serial for root, _ in seeds], [node.serial for node in inputs]
        order = order_after(descendants.difference(inputs))
        tag([gradient.node for gradient in gradients], Derivative(order, of, by), start)
    return gradients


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


def _unchanged(node: Node, g: Any, needed: Sequence[bool], on_tensors: bool) -> list[tuple[Node, Any]]:
    return [(node.inputs[0], g)]


def _zeros_for(whole: Node, part: Array) -> Array:
    """In the order of a large part's memory, which the next rules' other operands are likely to share."""
    if part.size < kernels.LARGE or 0 in part.strides:
        return np.zeros(whole.shape, whole.dtype)
    return np.zeros_like(part, shape=whole.shape)


def _seed(output: Node, gradient: TensorLike | None, on_tensors: bool) -> Any:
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


def contributions(node: Node, g: Any, needed: Sequence[bool], on_tensors: bool) -> list[tuple[Node, Any]]:
    """Apply a node's rule: what its gradient `g` adds to each of the needed inputs."""
    primitive, values, settings = node.primitive, node.saved, node.settings
    assert primitive is not None
    if primitive is pick:
        return [(node.inputs[0], {settings["index"]: g})]
    if values is None:
        raise RuntimeError(
            "backward() has already freed this graph. "
            "Pass retain_graph=True to the first call, or compute the forward pass again."
        )
    conjugates = primitive.holomorphic and (type(g) is dict or g.dtype.kind == "c")
    is_large = type(g) is np.ndarray and g.size >= kernels.LARGE
    if is_large and (found := _by_kernels(node, g, needed, conjugates)):
        return found
    if conjugates:  # The rule multiplies by the derivative, where the gradient needs its conjugate.
        g = tree.map_leaves(conjugated, g)
    if on_tensors or primitive.reads_metadata:
        values = _for_rule(node, values, on_tensors)
    if type(g) is dict:
        g = _with_zeros(g, values[0])
    arguments = g, *values
    rules: Any = primitive.vjp if primitive.builtin else guarded_rules(node, on_tensors)
    parts = None
    if callable(rules):
        parts = rules(*arguments, **settings)
        if type(parts) is not tuple and type(parts) is not list:
            parts = (parts,)
        if len(parts) != len(needed):
            raise ValueError(f"the rule of {primitive.name} gave {len(parts)} gradients, not {len(needed)}")
    found = []
    for i, source in enumerate(node.inputs):
        if needed[i]:
            part = parts[i] if parts else rules[i] and rules[i](*arguments, **settings)
            if part is not None:
                if part.shape != source.shape or part.dtype is not source.dtype:
                    part = _fit(part, source, primitive)
                found.append((source, conjugated(part) if conjugates else part))
    return found


def _by_kernels(
    node: Node, g: Array, needed: Sequence[bool], conjugates: bool
) -> list[tuple[Node, Any]] | None:
    """The contributions of an elementwise op of the library's, each with its sum over the broadcast axes."""
    primitive, saved = node.primitive, node.saved
    assert primitive is not None and saved is not None
    if not (primitive.elementwise and primitive.builtin) or primitive.reads_metadata or node.settings:
        return None
    if not (rules := _rules_apart(primitive, tuple(needed))):
        return None
    found = []
    for i, rule, reads in rules:
        source, part = node.inputs[i], None
        rule = _between_conjugates(rule) if conjugates else rule
        values = [value if is_read else None for value, is_read in zip(saved, reads, strict=True)]
        if True in reads:  # Or else NumPy needs one pass at most.
            axes = () if source.shape == g.shape else _grown_axes(source.shape, g.shape)
            part = kernels.compiled(_summed, (g, *values), {"rule": rule, "axes": axes}, sums=True)
        if part is None:
            part = rule(g, *values)
        elif part.ndim != len(source.shape):
            part = part.reshape(source.shape)
        found.append((source, _fit(part, source, primitive)))
    return found


@lru_cache(1024)
def _rules_apart(primitive: Primitive, needed: tuple[bool, ...]) -> list[tuple[int, Rule, list[bool]]]:
    """For each needed operand that has a rule of its own: which of (result, *operands) that reads."""
    rules: Any = [primitive.vjp] if callable(primitive.vjp) else primitive.vjp
    found = []
    for i, rule in enumerate(rules if len(rules) == len(needed) else ()):
        if needed[i] and rule:
            unread = unread_values([rule], len(needed))
            found.append((i, rule, [position not in unread for position in range(len(needed) + 1)]))
    return found


@lru_cache(1024)
def _between_conjugates(rule: Rule) -> Rule:
    return lambda g, *values: conjugated(rule(conjugated(g), *values))


@lru_cache(1024)
def _grown_axes(shape: Shape, whole: Shape) -> Shape:
    padded = (1,) * (len(whole) - len(shape)) + shape
    return tuple(axis for axis, size in enumerate(padded) if size != whole[axis])


def _summed(*arguments: Any, rule: Rule, axes: Shape) -> Any:
    whole = np.broadcast_shapes(*(x.shape for x in arguments if hasattr(x, "shape")))
    part = rule(*arguments)
    part = part if part.shape == whole else np.broadcast_to(part, whole)
    return OPS["total"](part, axes) if axes else part


def _for_rule(node: Node, saved: Sequence[Any], on_tensors: bool) -> list[Any]:
    """The result and the operands. For a value that was not kept, its node gives the shape and dtype."""
    values = [node, *node.inputs]
    for i, value in enumerate(saved):
        if value is not None:
            values[i] = results(values[i], value) if on_tensors and type(value) not in NUMBERS else value
    return values


def _with_zeros(g: dict[int, Any], parts: Sequence[Any]) -> tuple[Any, ...]:
    """Of a call's several results, those that were not used have a gradient of zeros."""
    return tuple(g[i] if i in g else np.zeros_like(part) for i, part in enumerate(parts))


def _fit(gradient: Any, operand: Node, primitive: Primitive) -> Any:
    """Give a gradient its operand's shape and dtype."""
    if gradient.shape != operand.shape:
        summed = (
            OPS["unbroadcast"](gradient, operand.shape) if primitive.elementwise or primitive.core else None
        )
        if summed is None:
            raise ValueError(
                f"the rule of {primitive.name} gave a gradient of shape {gradient.shape} for an operand of "
                f"shape {operand.shape}. If the op broadcasts, declare it with elementwise=True."
            )
        gradient = summed
    if gradient.dtype != operand.dtype and is_complex(gradient.dtype) and not is_complex(operand.dtype):
        gradient = gradient.real.copy()  # A real operand cannot move along the imaginary axis.
    return gradient if gradient.dtype == operand.dtype else gradient.astype(operand.dtype)
