"""Making an executable of a linked module."""

from __future__ import annotations

from collections.abc import Mapping

from ...core.graph import Shape
from ..executable import ARENA, Executable, Exit, Region
from ..ir.values import Value
from ..passes.statements import Access, Fallback, all_of
from . import native
from .link import LinkedModule
from .nests import Buffer, address


def assemble(module: LinkedModule, target: native.Target) -> Executable:
    """Generate the machine code, and say where the arrays of each call of NumPy lie."""
    plan = module.plan
    exits = [_exit(statement, plan.buffers) for statement in module.fallbacks]
    library = native.load(module.text, target)
    return Executable(library, exits, plan.moving, plan.own, plan.arena_bytes, module.uses_threads)


def _exit(statement: Fallback, buffers: Mapping[Value, Buffer]) -> Exit:
    node = statement.call.node
    # A check has one more operand, its flag.
    operands = zip(statement.operands, node.inputs, strict=False)
    return Exit(
        node,
        statement.call.only_if is not None,
        [_region(access, source.shape, buffers) for access, source in operands],
        [(x.position, _region(all_of(x), x.shape, buffers)) for x in statement.results],
    )


def _region(access: Access, shape: Shape, buffers: Mapping[Value, Buffer]) -> Region:
    dtype = access.value.dtype
    if 0 in shape:  # It has no buffer.
        return Region(shape, dtype, ARENA, 0, (0,) * len(shape))
    buffer, strides, offset, *_ = address(access, buffers[access.value], len(shape))
    slot = ARENA if buffer.slot is None else buffer.slot
    start = buffer.offset + offset * dtype.itemsize
    return Region(shape, dtype, slot, start, tuple(stride * dtype.itemsize for stride in strides))
