"""Writing a few elements of a large piece of state in place, as a decoder does to its key-value cache.

A step that fails must change nothing. So if something can fail later, the patch is written only for its
readers, is taken back after them, and is written again at the end.
"""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .. import tuning
from ..ir import indices
from ..ir.values import Value
from .overwrite import copied_whole
from .statements import Access, Kernel, Statement, Term


def patch_in_place(
    statements: Sequence[Statement], state: Mapping[Value, Value | None], failures: Sequence[int]
) -> tuple[list[Statement], set[Value]]:
    """The statements without the needless copies, and the new state that now takes the old one's memory.

    `state` gives the old value for each new one, and `failures` the positions of all that can fail.
    """
    writers: dict[Value, list[int]] = defaultdict(list)
    last_reader: dict[Value | None, int] = {}
    for position, statement in enumerate(statements):
        last_reader.update(dict.fromkeys(statement.reads, position))
        for value in statement.writes:
            writers[value].append(position)
    groups: list[list[Statement]] = [[statement] for statement in statements] + [[]]
    patched = set()
    for new, old in state.items():
        if old is None or len(writers[new]) < 2:
            continue
        copy, *pieces = writers[new]
        if copied_whole(statements[copy]) is not old or last_reader[old] != copy:
            continue
        if later := failures[bisect.bisect(failures, pieces[0]) :]:
            piece = statements[pieces[0]]
            assert isinstance(piece, Kernel)
            if later[0] <= last_reader[new] or len(pieces) > 1 or not _can_be_undone(piece):
                continue
            saving, patch, undo, again = _undoable(piece, old)
            groups[pieces[0]][:1] = saving, patch
            groups[last_reader[new]].append(undo)
            groups[-1].append(again)
        del groups[copy][0]
        patched.add(new)
    return [statement for group in groups for statement in group], patched


def _can_be_undone(piece: Kernel) -> bool:
    return not piece.accumulate and math.prod(piece.loops) <= tuning.LARGEST_UNDONE * piece.writes[0].size


def _undoable(piece: Kernel, old: Value) -> tuple[Kernel, Kernel, Kernel, Kernel]:
    """Kernels that save the patch and what it covers, write it, take it back, and write it again."""
    ((place, term),) = piece.stores
    covered = Term(old.dtype, load=replace(place, value=old))
    index = indices.identity(piece.loops)
    saved = {x: Value(piece.loops, x.dtype, ()) for x in (term, covered, place.rows) if x is not None}
    stores = [(Access(value, index), x) for x, value in saved.items()]
    saving = Kernel(piece.loops, terms=[*piece.terms, covered], stores=stores)

    def writing(written: Term) -> Kernel:
        loads = {
            x: Term(x.dtype, load=Access(saved[x], index)) for x in (place.rows, written) if x is not None
        }
        store = replace(place, rows=place.rows and loads[place.rows])
        return Kernel(piece.loops, partial=True, terms=list(loads.values()), stores=[(store, loads[written])])

    return saving, writing(term), writing(covered), writing(term)
