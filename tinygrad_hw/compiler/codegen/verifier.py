"""The rules that a `NestedPlan` keeps, and LLVM's own verifier for the text."""

from __future__ import annotations

import itertools
from collections import defaultdict

import llvmlite.binding as llvm

from ..ir.verifier import InvalidIR, require, verify_index
from ..passes.verifier import verify_statements
from .link import LinkedModule, header_bytes
from .nests import Buffer, Nest, NestedPlan, Team, address


def verify_nests(plan: NestedPlan) -> None:
    """Raise `InvalidIR` unless the loops, the addresses and the threads' partitions are sound."""
    in_slots = {value for value, buffer in plan.buffers.items() if buffer.slot is not None}
    verify_statements(plan.unnested, given=in_slots)
    for number, statement in enumerate(plan.everything):
        if isinstance(statement, Nest):
            place = f"statement {number}"
            _verify_loops(statement, place)
            _verify_addresses(statement, plan, place)
            _verify_parallel_loop(statement, place)
    _verify_teams(plan)
    if plan.arena_bytes:
        _verify_arena(plan, plan.arena_bytes)


def verify_module(module: LinkedModule) -> None:
    """Raise `InvalidIR` unless LLVM accepts the text."""
    try:
        with llvm.create_context() as context, llvm.parse_assembly(module.text, context) as parsed:
            parsed.verify()
    except RuntimeError as error:
        raise InvalidIR(str(error)) from None


def _verify_loops(nest: Nest, place: str) -> None:
    covered = sorted(original for loop in nest.loops for original in loop.merged)
    require(covered == list(range(len(nest.kernel.loops))), place, "does not run each of its loops once")
    reduced = [loop.reduced for loop in nest.loops]
    require(reduced == sorted(reduced), place, "has a kept loop inside a reduced one")
    require(nest.vector in (None, *nest.loops), place, "has a vector loop that is not one of its loops")
    require(nest.lanes.bit_count() == 1, place, "has lanes that are not a power of two")
    require(all(loop in nest.loops and not loop.reduced for loop in nest.tile), place, "tiles no kept loop")


def _verify_addresses(nest: Nest, plan: NestedPlan, place: str) -> None:
    loops = nest.kernel.loops
    require(set(nest.addresses) == set(nest.kernel.accesses), place, "has not one address for each access")
    for access, found in nest.addresses.items():
        expected = address(access, plan.buffers[access.value], len(loops))
        require(found == expected, place, "has an address that does not follow its buffer's strides")
        if access.value.size:
            verify_index(((*found.strides, found.offset),), loops, (found.buffer.size,), place)
        for loop in nest.loops:
            for outer, inner in itertools.pairwise(loop.merged):
                is_one_run = found.strides[outer] == found.strides[inner] * loops[inner]
                require(is_one_run, place, "merges loops that do not step through memory as one")


def _verify_parallel_loop(nest: Nest, place: str) -> None:
    if nest.parallel is None:
        return
    require(not any(repeat.parallel for repeat in nest.within), place, "is parallel twice over")
    if nest.parallel.loop is None:  # The jobs of a blocked product have results of their own.
        return
    loops = filter(None, (nest.parallel.loop, nest.parallel.second))
    require(all(map(nest.writes_apart, loops)), place, "lets several threads write one element")


def _verify_teams(plan: NestedPlan) -> None:
    """No kernel of a team writes what another uses."""
    used: dict[Team, set[Buffer]] = defaultdict(set)
    written: dict[Team, set[Buffer]] = defaultdict(set)
    for number, nest in enumerate(plan.everything):
        if isinstance(nest, Nest) and (team := nest.team):
            clashes = nest.used & written[team] or nest.written & used[team]
            require(not clashes, f"statement {number}", "depends on another of its team")
            used[team] |= nest.used
            written[team] |= nest.written


def _verify_arena(plan: NestedPlan, size: int) -> None:
    """Between its first use and its last, a buffer has its bytes to itself."""
    used: list[set[Buffer]] = []
    shared: dict[Team, set[Buffer]] = defaultdict(set)  # A team's kernels use all their buffers at once.
    for statement in plan.everything:
        accesses = statement.kernel.accesses if isinstance(statement, Nest) else statement.accesses
        touched = [plan.buffers[access.value].memory for access in accesses if access.value.size]
        if isinstance(statement, Nest) and statement.blocks:
            touched.append(statement.blocks.scratch)
        used.append(shared[statement.team] if isinstance(statement, Nest) and statement.team else set())
        used[-1].update(buffer for buffer in touched if buffer.slot is None)
    last_use = {buffer: number for number, buffers in enumerate(used) for buffer in buffers}
    start = header_bytes(plan.everything)
    alive: set[Buffer] = set()
    for number, buffers in enumerate(used):
        place = f"statement {number}"
        for new in buffers - alive:
            require(start <= new.offset and _end(new) <= size, place, "uses a buffer outside the arena")
            overlaps = any(new.offset < _end(other) and other.offset < _end(new) for other in alive)
            require(not overlaps, place, "uses a buffer that overlaps a live one")
            alive.add(new)
        alive -= {buffer for buffer in buffers if last_use[buffer] == number}


def _end(buffer: Buffer) -> int:
    return buffer.offset + buffer.nbytes
