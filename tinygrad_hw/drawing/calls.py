"""What the graph does not record, read from Python's stack: the arguments of a call, and where one failed.

Recording these in the engine would slow every op for the sake of the few that get drawn.
"""

from __future__ import annotations

import traceback
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .. import transforms, tree
from ..dispatch import composed
from ..graph import Node, Scope
from ..nn.module import Module
from ..primitive import NUMBERS, Primitive
from ..tensor import Tensor
from ..trace import Trace, is_library
from ..transforms.subgraph import Subgraph

BLANK = "·"  # Stands for an operand that arrives along an edge.

_COMPOSED, _MODULE = composed(lambda: None).__code__, Module.__call__.__code__
_PRIMITIVE, _TRANSFORM = Trace.apply.__code__, Subgraph.__init__.__code__
_MOST_SUSPECTS = 4


class Call(NamedTuple):
    """A composed function, as the user's own code called it."""

    tensors: list[Node]
    has_arrays: bool  # Whether it was also given data that was not yet a tensor.
    written: str  # `clip(·, 0, 1)`, or nothing if all its arguments are tensors.


def enclosing(scope: Scope | None) -> Iterator[Scope]:
    """A scope and those around it, from the inside out."""
    while scope is not None:
        yield scope
        scope = scope.parent


def outermost_call(scope: Scope | None) -> Scope | None:
    """The call that a picture shows as one op."""
    return next((call for call in reversed(list(enclosing(scope))) if call.module is None), None)


def running_call(scope: Scope, innermost: FrameType) -> Call | None:
    """The arguments of a call that is under way. None if a built-in layer or transform made it."""
    frames = (frame for frame, _ in traceback.walk_stack(innermost))
    for frame in frames:
        if frame.f_code is _COMPOSED and frame.f_locals["outer"] is scope.parent:
            caller = next(
                f for f in frames if _has_calls_of_its_own(f) or not is_library(f.f_code.co_filename)
            )
            if _has_calls_of_its_own(caller):
                break
            args, kwargs = frame.f_locals["args"], frame.f_locals["kwargs"]
            tensors = [tensor.node for tensor in tree.select((args, kwargs), Tensor)]
            is_list = any(
                isinstance(x, list) and not tree.select(x, Tensor) for x in (*args, *kwargs.values())
            )
            has_arrays = is_list or bool(tree.select((args, kwargs), np.ndarray))
            return Call(tensors, has_arrays, _written(scope.name, args, kwargs))
    return None


def _has_calls_of_its_own(frame: FrameType) -> bool:
    return frame.f_code is _MODULE or _is_transform(frame)


def _is_transform(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == transforms.__name__


def _written(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    if name == "getitem":
        return f"[{', '.join(map(_literal, args[1] if isinstance(args[1], tuple) else args[1:]))}]"
    parts = [*map(_literal, args), *(f"{key}={_literal(value)}" for key, value in kwargs.items())]
    says_nothing = name == "reshape" or all(part in (BLANK, "None") for part in parts)  # Edges have shapes.
    return "" if says_nothing else f"{name}({', '.join(parts)})"


def _literal(value: Any) -> str:
    if isinstance(value, slice):
        ends = ["" if end is None else _literal(end) for end in (value.start, value.stop, value.step)]
        return ":".join(ends).removesuffix(":")
    if value is Ellipsis:
        return "..."
    if type(value) is float:
        return f"{value:.4g}"
    is_plain = all(leaf is None or type(leaf) in (*NUMBERS, str) for leaf in tree.leaves(value))
    return repr(value) if is_plain else BLANK


def failed_op(error: Exception, trace: Trace) -> Node:
    """A node for the op that raised, with the operands that it was given. The trace must still be active."""
    scope, source, name, given = None, None, "", list[Any]()
    mapped: list[Tensor] = []  # What a transform, such as `scan`, was given.
    for frame, line in traceback.walk_tb(error.__traceback__):
        names = frame.f_locals
        if not is_library(frame.f_code.co_filename):
            source = frame.f_code.co_filename, line
        if frame.f_code is _MODULE:
            scope, mapped = _scope_of(frame, trace), []
        elif frame.f_code is _COMPOSED:
            name, given = names["function"].__name__, tree.select((names["args"], names["kwargs"]), Tensor)
        elif frame.f_code is _PRIMITIVE:
            name, given = names["primitive"].name, list(names["operands"])
        elif frame.f_code is _TRANSFORM:  # What ran inside belongs to a trace of its own.
            name, given = names["title"], [x for x in dict.fromkeys(mapped) if _is_in(x, trace)]
        elif _is_transform(frame):
            mapped += tree.select(list(names.values()), Tensor)
        if name:
            break
        # A check that is no op, such as an `assert`, is probably about the tensors at hand.
        given = tree.select(list(names.values()), Tensor)[-_MOST_SUSPECTS:] or given
    operands = tuple((x if isinstance(x, Tensor) else trace.constant(x)).node for x in given)
    node = Node(np.empty(0), False, Primitive(np.empty, name=name or "raise"), operands)
    node.scope, node.source = scope, source
    return node


def _is_in(tensor: Tensor, trace: Trace) -> bool:
    return tensor._node is not None and tensor._node.trace_id == trace.id


def _scope_of(frame: FrameType, trace: Trace) -> Scope:
    """That of a module's call, which the ops that it has run so far share."""
    module, outer = frame.f_locals["self"], frame.f_locals["outer"]
    for scope in enclosing(trace.nodes[-1].scope if trace.nodes else None):
        if scope.parent is outer and scope.module is not None and scope.module() is module:
            return scope
    return Scope(type(module).__name__, outer, weakref.ref(module))
