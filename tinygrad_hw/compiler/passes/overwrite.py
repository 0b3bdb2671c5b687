"""Writing pieces over an array that is not needed again, in place of copying it first."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..ir import indices
from ..ir.values import Value
from .statements import Kernel, Statement, loops_over, rename_values


def copied_whole(statement: Statement) -> Value | None:
    """The array of which a kernel makes a copy, for later pieces to be written over."""
    if not (isinstance(statement, Kernel) and statement.partial and statement.is_copy):
        return None
    load, store = statement.accesses
    source, shape = load.value, store.value.shape
    is_alike = (source.shape, source.dtype) == (shape, store.value.dtype) and not load.flat
    is_whole = statement.loops == loops_over(shape) and load.index == store.index == indices.identity(shape)
    return source if is_alike and is_whole else None


def overwrite_dead_arrays(statements: Sequence[Statement], outputs: Collection[Value]) -> list[Statement]:
    """Where one array of pieces starts as a copy of another, the two become one."""
    last_reader = {value: statement for statement in statements for value in statement.reads}
    first_piece: dict[Value, Statement] = {}
    successors: dict[Value, Value] = {}
    kept = []
    for statement in statements:
        if isinstance(statement, Kernel) and statement.partial:
            target, source = statement.writes[0], copied_whole(statement)
            is_first = first_piece.setdefault(target, statement) is statement
            if is_first and source in first_piece and source not in outputs:
                assert source is not None
                if last_reader[source] is statement:
                    successors[source] = target
                    continue
        kept.append(statement)
    for source in reversed(successors):
        successors[source] = successors.get(successors[source], successors[source])
    if successors:
        rename_values(kept, successors)
    return kept
