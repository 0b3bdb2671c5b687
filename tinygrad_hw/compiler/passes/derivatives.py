"""Computing an activation's derivative in the forward pass, where most of the work for it is already done.

GELU, tanh and the sigmoid each share an exponential with their derivative. A kernel writes each instruction
once, so the derivative costs little beside the function. It is then stored, usually in place of the input.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import tuning
from ..ir import indices
from ..ir.lanes import measure
from ..ir.values import COPY, Form, Value
from .merge import drop_unread_stores
from .statements import Access, Kernel, Plan, Repeat, Statement, Term


class _Site(NamedTuple):
    """Where a costly function of one operand is computed."""

    kernel: Kernel
    term: Term
    form: Form


def keep_derivatives(plan: Plan) -> Plan:
    """Move each costly function to an earlier kernel that does most of its work, on the same operand."""
    elements = _Elements(plan.statements)
    firsts: dict[int, _Site] = {}  # By the operand's number.
    changed = set()
    for site in elements.sites:
        operand = elements.numbers[site.term.operands[0]]
        if operand in firsts and (shared := _shared_work(firsts[operand], site)) >= tuning.SHARED_WORK:
            _move(site, firsts[operand], shared, elements.runs_back)
            changed.add(site.kernel)
        elif not (site.kernel.reduced or site.kernel.partial):
            firsts.setdefault(operand, site)
    if not changed:
        return plan
    for kernel in changed:
        _drop_unused_terms(kernel)
    drop_unread_stores(plan.statements, plan.memory)
    return replace(plan, statements=[x for x in plan.statements if not isinstance(x, Kernel) or x.stores])


class _Elements:
    """Numbers all terms. Two with one number hold the same element at each point of their equal loops.

    A scan's backward pass meets its items in reverse, so the iterations of such a repeat count from its end.
    """

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.numbers: dict[Term, int] = {}
        self.sites: list[_Site] = []
        self.runs_back: dict[Repeat, bool] = {}
        self._known: dict[Hashable, int] = {}
        self._versions: Counter[Value] = Counter()
        self._changing = {(x, repeat) for each in statements for repeat in each.within for x in each.writes}
        for statement in statements:
            if isinstance(statement, Kernel):
                for term in statement.terms:
                    self.numbers[term] = self._number(term, statement)
                    if term.form and len(term.operands) == 1 and term.form.cost >= tuning.SHARED_WORK:
                        self.sites.append(_Site(statement, term, term.form))
            self._versions.update(statement.writes)
            if isinstance(statement, Kernel) and not (statement.reduced or statement.partial):
                for access, term in statement.stores:
                    self._known[self._place(access, statement)] = self.numbers[term]

    def _number(self, term: Term, kernel: Kernel) -> int:
        operands = [self.numbers[x] for x in term.operands]
        if term.form is COPY:
            return operands[0]
        key = self._place(term.load, kernel) if term.load else (term.dtype, term.form, repr(term.literal))
        return self._known.setdefault((key, *operands) if operands else key, len(self.numbers))

    def _place(self, access: Access, kernel: Kernel) -> Hashable:
        if access.rows:
            return access
        starts, moves = [row[-1] for row in access.index], []
        for repeat in kernel.within:
            move: Any = access.moves.get(repeat)
            if move is None:  # What a repeat keeps overwriting is its own.
                move = repeat if (access.value, repeat) in self._changing else None
            elif self.runs_back.setdefault(repeat, sum(move) < 0):
                starts = [start + (repeat.count - 1) * n for start, n in zip(starts, move, strict=True)]
                move = tuple(-n for n in move)
            moves.append((repeat.count, move))
        memory = access.value, self._versions[access.value], access.flat
        return kernel.loops, memory, tuple(row[:-1] for row in access.index), *starts, *moves


def _shared_work(early: _Site, late: _Site) -> int:
    """Instructions saved by moving the later one. One function is computed twice only to save memory."""
    if early.kernel is late.kernel or early.form == late.form or len(early.kernel.terms) >= tuning.MAX_TERMS:
        return 0
    if _extent(early.kernel) != _extent(late.kernel):
        return 0
    return _common_instructions(early.form, late.form, late.term.operands[0].dtype)


def _extent(kernel: Kernel) -> Hashable:
    """How often a branch or a `while_loop` runs is not known, so it is like no other repeat."""
    return kernel.loops, tuple(x.count if x.kind == "counted" else x for x in kernel.within)


@functools.lru_cache(256)
def _common_instructions(first: Form, second: Form, dtype: np.dtype[Any]) -> int:
    def both(x: Any) -> Any:
        first.function(x, **dict(first.settings))
        return second.function(x, **dict(second.settings))

    together = measure(Form("both", both), (dtype,), (None,))
    return 0 if together is None else first.cost + second.cost - together


def _move(late: _Site, early: _Site, shared: int, runs_back: dict[Repeat, bool]) -> None:
    """Compute a term in the earlier kernel, and load it where it was."""
    term, loops = late.term, early.kernel.loops
    pairs = zip(early.kernel.within, late.kernel.within, strict=True)
    apart = [(writing, reading) for writing, reading in pairs if writing is not reading]
    value = Value((*(repeat.count for repeat, _ in apart), *loops), term.dtype, ())
    value.origin = term.origin

    def access(repeats: list[Repeat]) -> Access:
        starts, moves = [], {}
        for axis, repeat in enumerate(repeats):
            start, step = (repeat.count - 1, -1) if runs_back.get(repeat) else (0, 1)
            starts.append((*[0] * len(loops), start))
            moves[repeat] = tuple(step * (i == axis) for i in range(len(value.shape)))
        return Access(value, (*starts, *indices.identity(loops)), moves=moves)

    moved = replace(term, form=late.form._replace(cost=late.form.cost - shared), operands=early.term.operands)
    early.kernel.terms.append(moved)
    early.kernel.stores.append((access([repeat for repeat, _ in apart]), moved))
    term.form, term.operands, term.load = None, (), access([repeat for _, repeat in apart])


def _drop_unused_terms(kernel: Kernel) -> None:
    used = {x for access, term in kernel.stores for x in (access.rows, term)}
    for term in reversed(kernel.terms):
        if term in used:
            used.update(term.operands, [term.load.rows if term.load else None])
    kernel.terms = [term for term in kernel.terms if term in used]
