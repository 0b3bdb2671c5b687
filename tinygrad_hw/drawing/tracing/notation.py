"""How ops are written in a picture.

The tables are keyed by the library's own functions, so a user's op that shares a name is not taken for one.
"""

from __future__ import annotations

from typing import Any

from ... import ops
from ...core.dispatch import OPS
from ...core.graph import Node
from ...core.writes import stop_gradient
from ...ops.pointwise.elementwise import add, cast, scale_p

SYMBOLS: dict[Any, str] = {
    add: "+", ops.subtract: "-", ops.multiply: "*", ops.divide: "/", ops.floor_divide: "//",
    ops.remainder: "%", ops.power: "**", ops.matmul: "@", ops.less: "<", ops.less_equal: "<=",
    ops.greater: ">", ops.greater_equal: ">=", ops.equal: "==", ops.not_equal: "!=", ops.bitwise_and: "&",
    ops.bitwise_or: "|", ops.bitwise_xor: "^",
}  # fmt: skip

# Their edges need not say which operand they are.
COMMUTATIVE: set[Any] = {
    add, ops.multiply, ops.maximum, ops.minimum, ops.equal, ops.not_equal, ops.bitwise_and,
    ops.bitwise_or, ops.bitwise_xor, ops.logical_and, ops.logical_or,
}  # fmt: skip

# Composed functions whose operands are known to reach the graph in the order of the arguments.
ORDERED_CALLS: set[Any] = {ops.concatenate, ops.dot, ops.matmul, ops.outer, ops.stack}

_PUBLIC_NAMES = {cast: "astype", stop_gradient: "detach", scale_p: "multiply"}


def function_of(node: Node) -> object:
    """The library's function that a node's op goes by, if any."""
    return OPS.get(public_name(node)) if node.primitive is not None and node.primitive.builtin else None


def public_name(node: Node) -> str:
    """What a user writes to run this node's op."""
    assert node.primitive is not None
    return _PUBLIC_NAMES.get(node.primitive, node.primitive.name)
