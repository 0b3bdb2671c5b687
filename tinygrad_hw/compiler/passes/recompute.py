"""Finding the large values that take less time to compute again than to store and fetch."""

from __future__ import annotations

from .. import tuning
from ..ir import values as ir
from ..ir.values import Value


def cheaper_than_memory(graph: ir.ValueGraph) -> set[Value]:
    """Those that a few instructions make of one other large value, as a batch norm's scores are made.

    A reader then fetches that one instead, and so fetches no more.
    """
    recipes: dict[Value, tuple[Value, int]] = {}  # What each is made of, and at what cost.
    for value in graph.values:
        if (
            not isinstance(value, ir.Map)
            or value.size <= tuning.CHEAP_SIZE
            or value.form is ir.OPTIMIZATION_BARRIER
        ):
            continue
        large = [x for x in value.operands if ir.unviewed(x)[0].size > tuning.SMALL_OPERAND * value.size]
        found = [recipes.get(x, (x, 0)) for x in large]
        cost = value.form.cost + max((cost for _, cost in found), default=0)
        if len({base for base, _ in found}) == 1 and cost <= tuning.CHEAP_COST:
            recipes[value] = found[0][0], cost
    cheap = {value for value, (base, _) in recipes.items() if not _would_take_more_room(base, value)}
    return cheap | set(filter(_gathers_long_rows, graph.values))


def _gathers_long_rows(value: Value) -> bool:
    """From a table that is smaller than the result, as a graph's nodes are fewer than its edges."""
    if not isinstance(value, ir.Gather) or value.size <= tuning.CHEAP_SIZE:
        return False
    table = value.operands[0]
    return tuning.SHORTEST_ROW * table.shape[0] <= table.size <= tuning.SMALL_OPERAND * value.size


def _would_take_more_room(base: Value, value: Value) -> bool:
    """As the random numbers behind a mask would, which need not be stored at all."""
    return isinstance(ir.unviewed(base)[0], ir.Map) and base.dtype.itemsize > value.dtype.itemsize
