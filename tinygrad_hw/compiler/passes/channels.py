"""Keeping the channels innermost in all that is computed from a convolution.

Lanes then run along the channels, which suits any size of image, any stride and any window, and nothing is
transposed between layers. `lay_out` alone cannot see to that, since it keeps the order of a value's axes
wherever several threads fill it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ...core import strides
from ..ir import indices
from ..ir.values import Value
from .statements import Access, Fallback, Kernel, Plan, reindexed

T = TypeVar("T")


def channels_last(plan: Plan) -> Plan:
    """Move the axis of channels to the end of each value that has one, and its loop to the inside."""
    kernels = [statement for statement in plan.statements if isinstance(statement, Kernel)]
    axes, loops = _find_channels(plan, kernels)
    row_major = {load.value for kernel in kernels for load in _flattened_loads(kernel, axes)}
    row_major |= {value for kernel in kernels for value in kernel.writes if value.row_major}
    _keep_row_major(kernels, row_major)
    axes = {value: axis for value, axis in axes.items() if value not in row_major}
    moved = {value: _with_last_axis(value, axis) for value, axis in axes.items() if axis < _last_axis(value)}

    def place(access: Access) -> Access:
        if access.value not in moved:
            return access
        axis = axes[access.value]
        return replace(
            access,
            value=moved[access.value],
            index=_to_end(access.index, axis),
            row_step=access.row_step and _to_end(access.row_step, axis),
        )

    def rewritten(kernel: Kernel) -> Kernel:
        if kernel not in loops and moved.keys().isdisjoint(access.value for access in kernel.accesses):
            return kernel
        order = list(range(len(kernel.loops)))
        if kernel in loops:
            order.insert(kernel.kept - 1, order.pop(loops[kernel]))
        sizes = tuple(kernel.loops[loop] for loop in order)
        rows = indices.identity(sizes)
        index = tuple(rows[order.index(loop)] for loop in range(len(order)))
        return reindexed(kernel, sizes, kernel.reduced, index, place)

    return replace(plan, statements=[rewritten(x) if isinstance(x, Kernel) else x for x in plan.statements])


def _keep_row_major(kernels: Sequence[Kernel], values: Collection[Value]) -> None:
    """Read them as flat memory, which leaves `lay_out` no choice."""
    for kernel in kernels:
        for load in kernel.loads:
            if load.value in values and not (load.flat or load.rows or load.moves):
                offsets = ((*strides.row_major(load.value.shape), 0),)
                load.index, load.flat = indices.compose(offsets, load.index, len(kernel.loops)), True


def _find_channels(plan: Plan, kernels: Sequence[Kernel]) -> tuple[dict[Value, int], dict[Kernel, int]]:
    """The axis of channels in the values that are free to move it, and the loop over them in kernels."""
    fixed = set(plan.memory)
    for statement in plan.statements:
        is_opaque = isinstance(statement, Fallback) or statement.within
        fixed.update(access.value for access in statement.accesses if is_opaque or access.flat)
    axes: dict[Value, int] = {}
    loops: dict[Kernel, int] = {}
    for kernel in kernels:
        if seeds := [value for value in kernel.writes if value.channels_last]:
            axes.update({value: _last_axis(value) for value in seeds})
        elif (loop := _loop_over_channels(kernel, axes)) is not None:
            loops[kernel] = loop
            for store, _ in kernel.stores:
                along = [axis for axis, row in enumerate(store.index) if row[loop]]
                if len(along) == 1 and store.value not in fixed:
                    axes[store.value] = along[0]
    for kernel in kernels:  # A piece that reads no channels, such as padding, follows the other pieces.
        if kernel.partial and kernel not in loops and not kernel.may_collide:
            store, _ = kernel.stores[0]
            if store.value in axes and (loop := _loop_along(kernel, store, axes[store.value])) is not None:
                loops[kernel] = loop
    return axes, loops


def _loop_over_channels(kernel: Kernel, axes: dict[Value, int]) -> int | None:
    """The kept loop that steps through the channels of a largest operand. A product suits itself."""
    largest = max((load.value.size for load in kernel.loads), default=0)
    if any(store.rows for store, _ in kernel.stores):
        return None  # Its loops keep their order, since the last write wins.
    if len({x.index for x in kernel.loads if any(any(row[kernel.kept : -1]) for row in x.index)}) > 1:
        return None
    loads = [load for load in kernel.loads if load.value in axes and 2 * load.value.size >= largest]
    found = (_loop_along(kernel, load, axes[load.value]) for load in loads)
    return next((loop for loop in found if loop is not None), None)


def _loop_along(kernel: Kernel, access: Access, axis: int) -> int | None:
    """The kept loop that takes single steps along an axis. In flat memory, the channels are innermost."""
    steps = access.index[0 if access.flat else axis][: kernel.kept]
    return steps.index(1) if 1 in steps else None


def _flattened_loads(kernel: Kernel, axes: dict[Value, int]) -> Iterator[Access]:
    """Those that a product sums over as one axis, channels and places together, as after `nn.Flatten`."""
    rows = [row for load in kernel.loads if not load.flat for row in load.index]
    merged = [loop for loop in range(kernel.kept, len(kernel.loops)) if any(row[loop] > 1 for row in rows)]
    for load in kernel.loads:
        is_free = load.value in axes and not load.flat and not load.value.channels_last
        if is_free and any(load.index[axes[load.value]][loop] for loop in merged):
            yield load


def _last_axis(value: Value) -> int:
    """The last that is longer than 1."""
    return max(axis for axis, size in enumerate(value.shape) if size > 1)


def _with_last_axis(value: Value, axis: int) -> Value:
    moved = Value(_to_end(value.shape, axis), value.dtype, ())
    moved.origin = value.origin
    return moved


def _to_end(items: Sequence[T], position: int) -> tuple[T, ...]:
    return (*items[:position], *items[position + 1 :], items[position])
