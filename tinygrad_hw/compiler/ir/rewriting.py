"""What passes on a `ValueGraph` have in common: counting uses, finding long sums, and replacing values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ...core.dtypes import is_floating
from . import values as ir
from .values import Builder, Value, ValueGraph


class Rewriter(Builder):
    """Builds a graph again, with some values replaced. The old graph is used up."""

    def __init__(self, graph: ValueGraph) -> None:
        super().__init__()
        self.graph = graph
        self.uses = Counter([*graph.outputs, *graph.effects])
        for value in reversed(graph.values):
            if value in self.uses:
                self.uses.update(value.operands)
        self.live = [value for value in graph.values if value in self.uses]
        sums = [value for value in self.live if _is_addition(value)]
        self._subtotals = {
            x for total in sums for x in total.operands if _is_addition(x) and self.uses[x] == 1
        }
        self._replaced: dict[Value, Value] = {}

    def terms(self, value: Value) -> list[Value]:
        """All that a tree of additions adds up, from left to right. There are none but at its root."""
        if not _is_addition(value) or value in self._subtotals:
            return []
        found, pending = [], list(reversed(value.operands))
        while pending:
            if (term := pending.pop()) in self._subtotals:
                pending += reversed(term.operands)
            else:
                found.append(term)
        return found

    def total(self, terms: Sequence[Value]) -> Value:
        return reduce(partial(self.ufunc, np.add), terms)

    def apply(self, rule: Callable[[Value], Value | None]) -> ValueGraph:
        """Replace each value by what the rule builds for it, if anything. Operands come first."""
        graph, outputs = self.graph, set(self.graph.outputs)
        for value in graph.values:
            self.origin = value.origin
            if not self._replaced.keys().isdisjoint(value.operands):
                self._replace_operands(value)
            if value not in self.uses or (new := rule(value)) is None:
                self.add(value)
                continue
            # An output needs memory of its own, and so does a value that views are taken of.
            has_memory = isinstance(new, ir.Storable) and not (value in outputs and new in outputs)
            if not has_memory and not isinstance(value, ir.Reindex):
                new = self.add(ir.Map(new.shape, new.dtype, (new,), ir.COPY))
            if value in outputs:
                outputs.add(new)
            self._replaced[value] = new
            self.uses[new] += self.uses[value]
        results = list(map(self._current, graph.results))
        state = [(old, new and self._current(new)) for old, new in graph.state]
        return ValueGraph(self.values, results, graph.arguments, state, graph.effects)

    def _current(self, value: Value) -> Value:
        return self._replaced.get(value, value)

    def _replace_operands(self, value: Value) -> None:
        current = self._current
        value.operands = tuple(map(current, value.operands))
        if isinstance(value, ir.Assemble):
            value.pieces = tuple(
                x._replace(source=current(x.source), rows=x.rows and current(x.rows)) for x in value.pieces
            )
        if isinstance(value, ir.Call) and value.only_if:
            value.only_if = current(value.only_if)


def _is_addition(value: Value) -> bool:
    return isinstance(value, ir.Map) and value.form.function is np.add and is_floating(value.dtype)
