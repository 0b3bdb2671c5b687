"""Merging kernels that run over the same loops, which is loop fusion."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from .. import tuning
from ..ir import values as ir
from ..ir.values import Value
from .statements import Kernel, Statement


def merge(statements: Sequence[Statement]) -> list[Statement]:
    """Join elementwise kernels that run over the same loops, where one feeds the other."""
    position: dict[Statement, int] = {}
    writer: dict[Value, Statement] = {}
    # Statements that another placed statement depends on, and so cannot move down.
    read: set[Statement] = set()
    last_scalar: Statement | None = None

    def sources(statement: Statement) -> list[Statement]:
        found = dict.fromkeys(writer[value] for value in statement.reads if value in writer)
        return sorted((source for source in found if source in position), key=position.__getitem__)

    for place, statement in enumerate(statements):
        if isinstance(statement, Kernel):
            for source in reversed(sources(statement)):
                if source not in read and isinstance(source, Kernel) and _can_join(source, statement):
                    statement = _join(source, statement)
                    del position[statement]
            # Single numbers join the last kernel of their kind in any case, to save calls.
            spare = [last_scalar] if last_scalar in position and not statement.loops else []
            latest = max(sources(statement) + spare, key=position.__getitem__, default=None)
            if (
                isinstance(latest, Kernel)
                and _can_join(latest, statement)
                and _may_run_early(statement, place - position[latest])
            ):
                statement, place = _join(latest, statement), position[latest]
            if not (statement.loops or statement.partial):
                last_scalar = statement
        read.update(source for source in sources(statement) if source is not statement)
        position[statement] = place
        writer.update(dict.fromkeys(statement.writes, statement))
    return sorted(position, key=position.__getitem__)


def _may_run_early(kernel: Kernel, distance: int) -> bool:
    """A large result that is computed long before its time takes up memory meanwhile."""
    return distance <= tuning.MERGE_DISTANCE or math.prod(kernel.loops) <= tuning.MERGE_SIZE


def _can_join(first: Kernel, second: Kernel) -> bool:
    if first.loops != second.loops or len(first.terms) + len(second.terms) > tuning.MAX_TERMS:
        return False
    if second.reduced or second.partial:
        return False
    passed = [access for access in second.loads if access.value in first.writes]
    stored = [access for access, _ in first.stores]
    return all(map(first.walks, passed + stored))


def _join(first: Kernel, second: Kernel) -> Kernel:
    computed = {access.value: term for access, term in first.stores}
    for term in second.terms:
        if term.load and term.load.value in computed:
            term.form, term.operands, term.load = ir.COPY, (computed[term.load.value],), None
    first.terms += second.terms
    first.stores += second.stores
    return first


def drop_unread_stores(statements: Sequence[Statement], needed: Collection[Value]) -> None:
    """After merging, a value that only its own kernel used need not reach memory."""
    read = {value for statement in statements for value in statement.reads}.union(needed)
    for statement in statements:
        if isinstance(statement, Kernel):
            statement.stores = [(access, term) for access, term in statement.stores if access.value in read]
