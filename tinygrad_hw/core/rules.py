"""Applying one node's gradient rule, and fitting what it gives to the node's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from . import kernels, tree
from .bytecode import unread_values
from .dispatch import OPS
from .dtypes import NUMBERS, conjugated, is_complex
from .graph import Array, Node, Shape
from .primitive import Primitive, Rule, pick, results
from .user_rules import guarded_rules

Contributions: TypeAlias = list[tuple[Node, Any]]  # What a gradient rule adds to each input.


def contributions(node: Node, g: Any, needed: Sequence[bool], on_tensors: bool) -> Contributions:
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
    if callable(rules):  # One rule gives all the gradients. Of a list of rules, only the needed ones run.
        parts = rules(*arguments, **settings)
        if type(parts) is not tuple and type(parts) is not list:
            parts = (parts,)
        if len(parts) != len(needed):
            raise ValueError(f"the rule of {primitive.name} gave {len(parts)} gradients, not {len(needed)}")
    found = []
    for i, source in enumerate(node.inputs):
        if not needed[i]:
            continue
        if parts:
            part = parts[i]
        elif rules[i]:
            part = rules[i](*arguments, **settings)
        else:
            continue
        if part is not None:
            if part.shape != source.shape or part.dtype is not source.dtype:
                part = _fit(part, source, primitive)
            found.append((source, conjugated(part) if conjugates else part))
    return found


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
        broadcasts = primitive.elementwise or primitive.core
        summed = OPS["unbroadcast"](gradient, operand.shape) if broadcasts else None
        if summed is None:
            raise ValueError(
                f"the rule of {primitive.name} gave a gradient of shape {gradient.shape} for an operand of "
                f"shape {operand.shape}. If the op broadcasts, declare it with elementwise=True."
            )
        gradient = summed
    if gradient.dtype != operand.dtype and is_complex(gradient.dtype) and not is_complex(operand.dtype):
        gradient = gradient.real.copy()  # A real operand cannot move along the imaginary axis.
    return gradient if gradient.dtype == operand.dtype else gradient.astype(operand.dtype)


# On large arrays, the rule of an elementwise op runs as a compiled kernel.


def _by_kernels(node: Node, g: Array, needed: Sequence[bool], conjugates: bool) -> Contributions | None:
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
            axes = () if source.shape == g.shape else _broadcast_axes(source.shape, g.shape)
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
    if len(rules) != len(needed):  # One rule serves all the operands.
        return []
    found = []
    for i, rule in enumerate(rules):
        if needed[i] and rule:
            unread = unread_values([rule], len(needed))
            found.append((i, rule, [position not in unread for position in range(len(needed) + 1)]))
    return found


@lru_cache(1024)
def _between_conjugates(rule: Rule) -> Rule:
    return lambda g, *values: conjugated(rule(conjugated(g), *values))


@lru_cache(1024)
def _broadcast_axes(shape: Shape, whole: Shape) -> Shape:
    padded = (1,) * (len(whole) - len(shape)) + shape
    return tuple(axis for axis, size in enumerate(padded) if size != whole[axis])


def _summed(*arguments: Any, rule: Rule, axes: Shape) -> Any:
    """A rule's result, summed over the axes along which its operand was broadcast."""
    whole = np.broadcast_shapes(*(x.shape for x in arguments if hasattr(x, "shape")))
    part = rule(*arguments)
    part = part if part.shape == whole else np.broadcast_to(part, whole)
    return OPS["total"](part, axes) if axes else part
