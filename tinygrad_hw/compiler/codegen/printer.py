"""A `NestedPlan` as text: where each value lies, and each kernel's loops as they will run."""

from __future__ import annotations

from ..passes.printer import StatementPrinter, before_first_step, indented
from ..passes.statements import Fallback
from .nests import Buffer, Loop, Nest, NestedPlan, Team


def format_nests(plan: NestedPlan) -> str:
    """The whole plan as text."""
    printer = StatementPrinter()
    teams: dict[Team, int] = {}

    def block(statement: Nest | Fallback) -> list[str]:
        if isinstance(statement, Fallback):
            return printer.statement(statement)
        loops = [_format_loop(statement, loop) for loop in statement.loops]
        body = list(printer.body(statement.kernel))
        for load, offsets in statement.prefetches.items():
            body.append(f"prefetch {printer.name(load.value)}, {offsets.start} bytes on")
        head = f"for {', '.join(loops)}" if loops else "once"
        if statement.team:
            head += f", in team {teams.setdefault(statement.team, len(teams))}"
        return [f"{head}:", *indented(body)]

    lines = [
        f"{printer.name(value)}: {_format_place(buffer, plan)}, strides {list(buffer.strides)}"
        for value, buffer in plan.buffers.items()
    ]
    lines += before_first_step(
        printer.nested((statement.within, block(statement)) for statement in plan.prologue)
    )
    lines += printer.nested((statement.within, block(statement)) for statement in plan.statements)
    return "\n".join(lines)


def _format_place(buffer: Buffer, plan: NestedPlan) -> str:
    memory = buffer.memory
    if memory.slot is not None:
        return f"slot {memory.slot}{' of the next step' if memory.ahead else ''}"
    place = f"arena + {memory.offset}" if plan.arena_bytes else "arena"
    if memory.private:
        place += f" + {memory.private}*thread"
    return f"{place}, over an operand" if buffer.host else place


def _format_loop(nest: Nest, loop: Loop) -> str:
    """Loops that run as one are joined by dots."""
    notes = []
    if nest.parallel and loop in (nest.parallel.loop, nest.parallel.second):
        notes.append("parallel")
    if loop is nest.vector:
        notes.append(f"{nest.lanes} lanes")
    if loop in nest.tile:
        notes.append(f"tile {nest.tile[loop]}")
    if nest.blocks and loop is nest.vector:
        notes.append(f"blocks of {nest.blocks.width} tiles")
    if nest.blocks and loop is nest.sums[0]:
        notes.append(f"blocks of {nest.blocks.depth}")
    head = f"{'.'.join(f'i{original}' for original in loop.merged)} < {loop.size}"
    return f"{head} ({', '.join(notes)})" if notes else head
