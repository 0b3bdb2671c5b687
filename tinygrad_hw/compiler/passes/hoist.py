"""Writing each piece of a stacked array as soon as it is known, while its operands are in the cache."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from .. import tuning
from ..ir.values import Value
from .statements import Kernel, Statement


def hoist_pieces(statements: Sequence[Statement]) -> list[Statement]:
    """Move each piece up to just after the last statement that writes one of its operands."""
    pieces: dict[Value, list[Kernel]] = defaultdict(list)
    for statement in statements:
        if isinstance(statement, Kernel) and statement.partial:
            pieces[statement.writes[0]].append(statement)
    movable = {
        kernel
        for value, kernels in pieces.items()
        if len(kernels) >= tuning.FEWEST_HOISTED and _write_each_element_once(value, kernels)
        for kernel in kernels
    }
    positions: dict[Statement, int] = {}
    written: dict[Value, int] = {}
    for position, statement in enumerate(statements):
        if isinstance(statement, Kernel) and statement in movable:
            sources = [written[load.value] for load in statement.loads if load.value in written]
            position = max(sources, default=position)
        positions[statement] = position
        written.update({value: max(position, written.get(value, 0)) for value in statement.writes})
    return sorted(statements, key=positions.__getitem__)


def _write_each_element_once(value: Value, pieces: Sequence[Kernel]) -> bool:
    """If so, the order of the pieces does not matter."""
    is_plain = not any(kernel.accumulate or kernel.stores[0][0].rows for kernel in pieces)
    return is_plain and sum(math.prod(kernel.loops) * len(kernel.stores) for kernel in pieces) == value.size
