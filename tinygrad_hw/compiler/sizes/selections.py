"""`x[mask]`: an axis whose length is a count that the step itself computes.

The step is traced as if the mask chose this or that number of elements, and is padded to the mask's size.
When it runs, it calls Python once, with the counts, for its tables.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...core.graph import SEVERAL, Array, Node, topological_order
from ...core.primitive import Primitive, pick
from ...ops.movement.indexing import BY_MASK
from ..capture.tracing import Traced
from ..errors import Overlap, TraceError
from .formulas import Formulas, Unsupported, Values, varies
from .general import filled, generalise
from .masks import ALL, FEWEST, OTHERS, SOME
from .padding import Padding, Table, renumber
from .probes import Probe, take_probe
from .tape import Tape

REMEMBERED = 256  # Counts whose tables are kept.


class Uncounted(Overlap):
    """A mask chose too few elements, or Python decides otherwise at that count. The call runs eagerly."""


def trace_with_selections(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], refusal: TraceError
) -> Traced:
    """Trace a step that was refused for selecting by a mask."""
    try:
        probes = [
            take_probe(function, args, kwargs, (), Tape(n == SOME), n) for n in (ALL, SOME, OTHERS[0], FEWEST)
        ]
        if any(probe.outline != probes[0].outline for probe in probes):
            raise Unsupported("the step runs other ops for other numbers of elements")
        traced, formulas = probes[0].traced, Formulas([probe.lengths for probe in probes])
        values: Values = {}
        pad = generalise(probes, formulas, values)
        if any(pad.varying(output.node) for output in traced.outputs):
            raise Unsupported("the step returns or stores a tensor of that shape")
        fill_tables_in_step(probes[0], pad, values, [])
        return traced
    except TraceError:
        raise
    except Exception as error:
        cause = error if isinstance(error, Unsupported) else f"tried with some number of elements, {error}"
        _, way_out, *rest = refusal.args
        raise TraceError(f"{BY_MASK} cannot be compiled here: {cause}", way_out, *rest) from error


def fill_tables_in_step(probe: Probe, pad: Padding, values: Values, sizes: list[int]) -> list[Table]:
    """Make the tables that follow the masks' counts the results of a call of Python, and return the others.

    The call finds the other variables in `sizes`.
    """
    traced, counts = probe.traced, probe.counts
    counted = pad.formulas.descendants(pad.formulas.variables[len(probe.point) :])
    tables = [x for x in pad.tables.values() if any(varies(n) and n in counted for n in x.operands)]
    others = [x for x in pad.tables.values() if all(x is not table for table in tables)]
    if not {x.node for x in tables}.isdisjoint(topological_order(counts)):
        raise Unsupported("one mask depends on what another chooses")
    fill = Primitive(_filler(pad.formulas, tables, values, sizes), name="sizes")
    call = Node(SEVERAL, primitive=fill, inputs=tuple(counts))
    for i, table in enumerate(tables):
        table.node.primitive, table.node.inputs, table.node.settings = pick, (call,), {"index": i}
    traced.effects.insert(0, call)
    traced.needs_python = True  # A step that must run eagerly ends a native loop.
    _restore_order(call, [*traced.roots(), *(condition.node for condition in traced.conditions)])
    return others


def _filler(
    formulas: Formulas, tables: Sequence[Table], values: Values, sizes: list[int]
) -> Callable[..., tuple[Array, ...]]:
    @functools.lru_cache(REMEMBERED)
    def set_up(*variables: int) -> tuple[Values, tuple[Array, ...]]:
        if (found := formulas.evaluate(variables)) is None:
            raise Uncounted
        return found, tuple(filled(tables, found))

    def fill(*counts: Array) -> tuple[Array, ...]:
        found, arrays = set_up(*sizes, *map(int, counts))
        values.update(found)
        return arrays

    return fill


def _restore_order(call: Node, ends: Sequence[Node]) -> None:
    """The call comes first: before its readers, and before any callback that an eager call would repeat."""
    done: set[Node] = set()
    stack = [*topological_order(ends)[::-1], call]
    while stack:
        if waiting := [x for x in stack[-1].inputs if x not in done]:
            stack += waiting
        elif (node := stack.pop()) not in done:
            done.add(node)
            renumber(node)
