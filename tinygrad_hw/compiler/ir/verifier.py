"""The rules that a `ValueGraph` keeps."""

from __future__ import annotations

from ...core.graph import Shape
from . import indices
from . import values as ir
from .indices import Index
from .values import Value


class InvalidIR(Exception):
    """A pass has made something that later passes cannot rely on. It is a bug in the compiler."""


def require(condition: object, place: str, problem: str) -> None:
    """Raise `InvalidIR` unless a rule holds."""
    if not condition:
        raise InvalidIR(f"{place} {problem}")


def verify_index(index: Index, loops: Shape, shape: Shape, place: str) -> None:
    """At every point of the loops, the index must lie within the shape."""
    require(len(index) == len(shape), place, "has an index of the wrong rank")
    require(all(len(row) == len(loops) + 1 for row in index), place, "has an index for other loops")
    if 0 in loops:
        return
    for row, size in zip(index, shape, strict=True):
        low, high = indices.reach(row, loops)
        require(low >= 0 and high < size, place, f"reaches from {low} to {high} on an axis of {size}")


def verify_graph(graph: ir.ValueGraph) -> None:
    """Raise `InvalidIR` unless each value follows its operands and fits them, and outputs are stored."""
    defined: set[Value] = set()
    for value in graph.values:
        place = f"%{value.serial}"
        require(defined.issuperset(value.operands), place, "comes before one of its operands")
        _verify_value(value, place)
        defined.add(value)
    outputs = graph.outputs
    require(defined.issuperset([*outputs, *graph.effects]), "an output", "is not among the values")
    require(len(set(outputs)) == len(outputs), "an output", "is listed twice")
    require(all(isinstance(x, ir.Storable) for x in outputs), "an output", "has no kernel to store it")
    for old, new in graph.state:
        if old and new:
            is_alike = (old.shape, old.dtype) == (new.shape, new.dtype)
            require(is_alike, f"%{new.serial}", "replaces state of another shape or dtype")


def _verify_value(value: Value, place: str) -> None:
    match value:
        case ir.Constant(array=array):
            require((array.shape, array.dtype) == (value.shape, value.dtype), place, "differs from its array")
        case ir.Reindex(operands=(source,)):
            require(not isinstance(source, ir.Reindex), place, "reindexes a Reindex")
            verify_index(value.index, value.shape, source.shape, place)
        case ir.Flat(operands=(source,)):
            require(not isinstance(source, ir.Reindex), place, "flattens a value that has no memory")
            require(value.shape == (source.size,), place, "differs in size from its operand")
        case ir.Map():
            require(
                all(x.shape == value.shape for x in value.operands), place, "differs in shape from an operand"
            )
        case ir.Reduce(operands=(source,)):
            require(source.shape[: len(value.shape)] == value.shape, place, "does not keep the leading axes")
        case ir.Gather(operands=(_, rows)):
            require(rows.shape == value.shape, place, "differs in shape from its row numbers")
        case ir.Assemble():
            for piece in value.pieces:
                require(piece.source.dtype == value.dtype, place, "has a piece of another dtype")
                if value.size:
                    verify_index(piece.place, piece.source.shape, value.shape, place)
        case ir.Result(operands=(call,)):
            require(isinstance(call, ir.Call), place, "is not the result of a call")
