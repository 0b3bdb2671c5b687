"""Inlining values into kernels: loop nests that keep intermediate results in registers."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

from .. import tuning
from ..ir import indices
from ..ir import values as ir
from ..ir.indices import Index
from ..ir.values import Value
from .recompute import cheaper_than_memory
from .statements import Access, Fallback, Kernel, Plan, Statement, Term, access_to, loops_over


class _Inliner:
    """Walks from the results back. Each value is computed inside the kernels that want it, or else stored."""

    def __init__(self, needed: Collection[Value], cheap: Collection[Value]) -> None:
        self.stored, self.cheap = set(needed), cheap
        self.wanted: dict[Value, dict[tuple[Kernel, Index], Term]] = defaultdict(dict)
        self.results: dict[Value, list[ir.Result]] = defaultdict(list)

    def want(self, value: Value, kernel: Kernel, index: Index) -> Term:
        """A term for an element of `value`. It is filled in when the walk reaches the value."""
        if isinstance(value, ir.Reindex):
            index = indices.compose(value.index, index, len(kernel.loops))
            value = value.operands[0]
        return self.wanted[value].setdefault((kernel, index), Term(value.dtype))

    def whole(self, value: Value) -> Access:
        """All of a value, from memory."""
        access = access_to(*ir.unviewed(value))
        self.stored.add(access.value)
        return access

    def visit(self, value: Value) -> list[Statement]:
        """The statements that store a value, if any do."""
        uses = self.wanted.pop(value, {})
        inline = value not in self.stored and self._worth_inlining(value, [kernel for kernel, _ in uses])
        for (kernel, index), term in uses.items():
            if inline:
                self._compute(term, value, kernel, index)
                continue
            kernel.terms.append(term)
            if isinstance(value, ir.Constant) and not value.shape:
                term.literal = value.array.item()
            else:
                term.load = access_to(value, index)
                self.stored.add(term.load.value)
        return list(self._statements(value)) if value in self.stored and value.size else []

    def _worth_inlining(self, value: Value, kernels: list[Kernel]) -> bool:
        if not isinstance(value, ir.Map | ir.Gather):
            return False
        if any(len(kernel.terms) > tuning.MAX_TERMS for kernel in kernels):
            return False
        counts = [math.prod(kernel.loops) for kernel in kernels]
        if sum(counts) <= value.size:  # Nothing is computed twice.
            return True
        if max(counts) > value.size:  # One kernel would compute it several times over.
            return False
        if value in self.cheap:
            return True
        # An outer product is cheaper to compute again than to fetch.
        has_small_operands = all(ir.unviewed(operand)[0].size < value.size for operand in value.operands)
        return (
            isinstance(value, ir.Map) and has_small_operands and value.form.cost <= tuning.MAX_RECOMPUTED_COST
        )

    def _compute(self, term: Term, value: Value, kernel: Kernel, index: Index) -> Term:
        kernel.terms.append(term)
        term.origin = value.origin
        if isinstance(value, ir.Map):
            term.form, term.operands = value.form, tuple(self.want(x, kernel, index) for x in value.operands)
            return term
        source, rows = value.operands
        loops, within = len(kernel.loops), index[len(index) - len(source.shape) + 1 :]
        term.load = load = self.whole(source)
        load.rows, load.row_count = self.want(rows, kernel, index), source.shape[0]
        load.row_step = tuple(row[0] for row in load.index)
        load.index = indices.compose(load.index, ((0,) * (loops + 1), *within), loops)
        return term

    def _statements(self, value: Value) -> Iterator[Statement]:
        if isinstance(value, ir.Map | ir.Gather):
            kernel, index = Kernel(loops_over(value.shape)), indices.identity(value.shape)
            term = self._compute(Term(value.dtype), value, kernel, index)
            kernel.stores.append((Access(value, index), term))
            yield kernel
        elif isinstance(value, ir.Reduce):
            source = value.operands[0]
            loops, index = loops_over(source.shape), indices.identity(source.shape)
            kernel = Kernel(loops, len(loops) - len(loops_over(value.shape)), value.combine, value.precise)
            kernel.stores.append((Access(value, index[: len(value.shape)]), self.want(source, kernel, index)))
            yield kernel
        elif isinstance(value, ir.Assemble):
            for i, piece in enumerate(value.pieces):
                loops, index = loops_over(piece.source.shape), indices.identity(piece.source.shape)
                if not (i and piece.together and value.pieces[i - 1].together):
                    kernel = Kernel(loops, partial=True, accumulate=piece.accumulate)
                    yield kernel
                place = Access(value, indices.compose(piece.place, index, len(loops)))
                if piece.rows is not None:
                    place.rows = self.want(piece.rows, kernel, index)
                    place.row_count = value.shape[piece.axis]
                    place.row_step = tuple(int(axis == piece.axis) for axis in range(len(value.shape)))
                kernel.stores.append((place, self.want(piece.source, kernel, index)))
        elif isinstance(value, ir.Result):
            self.stored.add(value.operands[0])
            self.results[value.operands[0]].append(value)
        elif isinstance(value, ir.Call):
            yield Fallback(value, [self.whole(operand) for operand in value.operands], self.results[value])


def inline(graph: ir.ValueGraph) -> Plan:
    """Make a kernel for each value that must be stored, and compute the others inside those."""
    inliner = _Inliner([*graph.outputs, *graph.effects], cheaper_than_memory(graph))
    groups = [
        inliner.visit(value)
        for value in reversed(graph.values)
        if value in inliner.stored or value in inliner.wanted
    ]
    statements = [statement for group in reversed(groups) for statement in group]
    for statement in statements:
        if isinstance(statement, Kernel):
            statement.terms.reverse()
    state = [[old] if old else [] for old, _ in graph.state]
    uncommitted = {piece: new for piece, (_, new) in enumerate(graph.state) if new}
    return Plan(statements, graph.results, graph.arguments, state, uncommitted)
