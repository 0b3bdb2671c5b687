"""Fusing a weight's update with the next step's first product, so that a loop of steps passes over it once.

With one row at a time, that pass over memory is nearly all that a step costs.

No other pass depends on this one. It uses three things that the code generator offers to any plan: a
`prologue`, loads of the next step's arguments (`upcoming`), and a reduction's `elementwise_stores`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .. import tuning
from ..ir import indices
from ..ir import values as ir
from ..ir.values import Value
from .statements import Access, Kernel, Plan, Term


def look_ahead(plan: Plan) -> Plan:
    """The product moves before the first step. In each, the update leaves its result for the next."""
    memory, arguments = plan.memory, set(plan.arguments)
    kernels = [x for x in plan.statements if isinstance(x, Kernel) and not x.within]
    updates = {  # By a piece of state: the kernel that overwrites it, and its new value.
        memory[x]: (kernel, x) for kernel in kernels for x in kernel.writes if memory.get(x, x) is not x
    }
    for product in kernels:
        weights = [load for load in product.loads if load.value not in arguments]
        has_one_weight = len(weights) == 1 and weights[0].value in updates
        if not (has_one_weight and _is_product_by_rows(product, weights[0])):
            continue
        update, new_weight = updates[weights[0].value]
        (result,) = product.writes
        # The fused kernel overwrites the result with the next step's, so nothing may need it by then.
        from_update_on = plan.statements[plan.statements.index(update) :]
        is_read_later = any(result in statement.reads for statement in from_update_on)
        has_temporaries = any(x not in memory for x in update.writes)  # A reduction cannot lay them out.
        # The product takes the update's terms as they are, and `channels_last` may have swapped its loops.
        is_in_step = all(update.walks(store) for store, _ in update.stores)
        if not is_in_step or result in memory or is_read_later or has_temporaries:
            continue
        upcoming = {x: Value(x.shape, x.dtype, ()) for x in product.reads if x in arguments}
        fused = _fused(update, product, new_weight, upcoming)
        statements = [fused if x is update else x for x in plan.statements if x is not product]
        own = plan.own | {result: np.zeros(result.shape, result.dtype)}
        return replace(plan, statements=statements, own=own, prologue=[product], upcoming=upcoming)
    return plan


def _is_product_by_rows(kernel: Kernel, weight: Access) -> bool:
    if kernel.reduced != 1 or len(kernel.loops) != 2 or any(x.rows for x in kernel.loads):
        return False
    is_large = weight.value.size >= tuning.LOOK_AHEAD_WEIGHT and kernel.loops[1] >= tuning.LOOK_AHEAD_ROW
    return is_large and weight.value.shape == kernel.loops and weight.index == indices.identity(kernel.loops)


def _fused(update: Kernel, product: Kernel, new_weight: Value, upcoming: Mapping[Value, Value]) -> Kernel:
    terms: dict[Term, Term] = {}
    updated = next(term for store, term in update.stores if store.value is new_weight)
    for term in product.terms:
        if term.load and term.load.value not in upcoming:
            terms[term] = Term(term.dtype, ir.COPY, (updated,))
        else:
            load = term.load and replace(term.load, value=upcoming[term.load.value])
            operands = tuple(terms[x] for x in term.operands)
            terms[term] = Term(term.dtype, term.form, operands, load, term.literal)
    ((store, total),) = product.stores
    return replace(
        product,
        terms=[*update.terms, *terms.values()],
        stores=[*update.stores, (replace(store), terms[total])],
    )
