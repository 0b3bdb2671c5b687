"""Kernels for ops in which each element builds on an earlier one: running totals, and extremes by index."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.dtypes import is_complex
from ...core.primitive import Primitive
from ...ops.movement.scattering import scatter_extreme_p
from ...ops.quick import accumulator
from ...ops.reducing.cumulative import cumprod_p, cumsum_p, prod_p
from ..ir import indices
from ..ir import values as ir
from ..ir.values import Value
from .statements import (
    Access,
    Fallback,
    Kernel,
    Plan,
    Repeat,
    Statement,
    Term,
    all_of,
    copy_kernel,
    reindexed,
)


def expand_sequential(plan: Plan) -> Plan:
    """Replace the calls of these ops by kernels. Until now, a call has kept them from being reordered."""
    statements: list[Statement] = []
    for statement in plan.statements:
        if isinstance(statement, Fallback) and is_sequential(statement):
            assert statement.call.node.primitive is not None
            statements += _EXPANSIONS[statement.call.node.primitive](statement)
        else:
            statements.append(statement)
    return replace(plan, statements=statements)


def is_sequential(statement: Fallback) -> bool:
    """Whether a call of NumPy is one that this pass can write kernels for."""
    node = statement.call.node
    is_plain = all(x.size and x.dtype != np.float16 and not is_complex(x.dtype) for x in (node, *node.inputs))
    is_one_product = node.primitive is prod_p and node.size == 1 and node.inputs[0].size > 1
    return node.primitive in _EXPANSIONS and is_plain and not is_one_product


def _running(combine: np.ufunc, call: Fallback) -> list[Kernel]:
    """Lowering has put the axis first. The result starts as a copy, and then each row joins the total."""
    (source,), (result,) = call.operands, call.results
    length, *rest = result.shape
    shape, repeat = tuple(rest), Repeat(length)
    total = Value(shape, accumulator(result.dtype, length), ())
    row = Access(result, indices.slice_index(result.shape, [0])[1], moves={repeat: (1, *[0] * len(shape))})

    neutral = Term(total.dtype, literal=1 if combine is np.multiply else -0.0)  # Unlike 0.0, it keeps a -0.0.
    start = Kernel(shape, terms=[neutral], stores=[(all_of(total), neutral)])
    before, item = Term(total.dtype, load=all_of(total)), Term(result.dtype, load=row)
    after = Term(total.dtype, ir.Form(combine.__name__, combine), (before, item), origin=call.call.origin)
    stores = [(row, after), (all_of(total), after)]
    step = Kernel(shape, terms=[before, item, after], stores=stores, within=(repeat,))
    return [copy_kernel(result.shape, source, all_of(result)), _tidied(start), _tidied(step)]


def _scatter_extreme(call: Fallback) -> list[Kernel]:
    """Lowering has stored the index, so that no load can be moved out of the loop along it."""
    (x, index, values), (result,) = call.operands, call.results
    node = call.call.node
    shape, axis = node.inputs[1].shape, node.settings["axis"]
    combine = np.maximum if node.settings["largest"] else np.minimum

    rows, offered = Term(index.value.dtype, load=index), Term(result.dtype, load=values)
    others = indices.identity(shape, shape)
    place = Access(
        result,
        (*others[:axis], (0,) * (len(shape) + 1), *others[axis + 1 :]),
        rows=rows,
        row_step=tuple(int(i == axis) for i in range(len(shape))),
        row_count=result.shape[axis],
    )
    held = Term(result.dtype, load=place)
    best = Term(result.dtype, ir.Form(combine.__name__, combine), (held, offered), origin=call.call.origin)
    kernel = Kernel(shape, partial=True, terms=[rows, offered, held, best], stores=[(place, best)])
    return [replace(copy_kernel(result.shape, x, all_of(result)), partial=True), _tidied(kernel)]


def _tidied(kernel: Kernel) -> Kernel:
    """Without its loops of one iteration, and with an access of its own for each load and store."""
    return reindexed(kernel, kernel.loops, 0, indices.identity(kernel.loops, kernel.loops))


_EXPANSIONS: dict[Primitive | None, Callable[[Fallback], list[Kernel]]] = {
    cumsum_p: partial(_running, np.add),
    cumprod_p: partial(_running, np.multiply),
    prod_p: partial(_running, np.multiply),
    scatter_extreme_p: _scatter_extreme,
}
