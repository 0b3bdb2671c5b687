"""Taking Winograd's transforms and products through a strip of tiles at a time.

What they pass to each other is four times the size of an image. A strip of it stays in a core's own cache,
however large the images are, and however many of them `divide` has put in a chunk.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .. import tuning
from ..ir.integers import ceil_div, equal_runs
from ..ir.values import Value
from .chunks import Chunk, Cut, in_chunks
from .dimensions import Dimension, axis_along, dimensions
from .statements import Kernel, Plan, Repeat, Statement, Term


def cut_strips(plan: Plan, cores: int, cache_bytes: int) -> Plan:
    """Put a loop around each group of kernels that pass each other more than the cache holds."""
    statements, memory = list(plan.statements), plan.memory
    for _ in ("images", "rows of an image"):
        for kernels, passed in _groups(statements):
            first, last = statements.index(kernels[0]), statements.index(kernels[-1])
            span = statements[first : last + 1]
            cut = _best_cut(kernels, passed, cores, cache_bytes)
            if cut and _can_go_last(kernels, passed, span, memory):
                cut_up = _one_after_another if kernels[0].within else in_chunks
                strips = cut_up(kernels, cut, passed.__contains__)
                others = [statement for statement in span if statement not in kernels]
                statements[first : last + 1] = [*others, *strips]
    return replace(plan, statements=statements)


def _groups(statements: Sequence[Statement]) -> list[tuple[list[Kernel], frozenset[Value]]]:
    """The kernels that transformed tiles join together, each group with its tiles."""
    users: dict[Value, list[Statement]] = defaultdict(list)
    for statement in statements:
        for value in {access.value for access in statement.accesses}:
            users[value].append(statement)
    passed: dict[Statement, frozenset[Value]] = {}
    for value, (writer, *readers) in users.items():
        if _holds_tiles(value, writer, readers):
            joined = frozenset([value]).union(*(passed.get(user, ()) for user in users[value]))
            passed.update({user: joined for member in joined for user in users[member]})
    groups: dict[frozenset[Value], list[Kernel]] = defaultdict(list)
    for statement in statements:
        if isinstance(statement, Kernel) and statement in passed:
            groups[passed[statement]].append(statement)
    return [(kernels, values) for values, kernels in groups.items()]


def _holds_tiles(value: Value, writer: Statement, readers: Sequence[Statement]) -> bool:
    """Whether it goes from a transform to products, or back. A weight's transform has only three axes."""
    is_local = all(isinstance(x, Kernel) and x.within == writer.within for x in (writer, *readers))
    if not is_local or len(value.shape) <= 3 or not readers or value not in writer.writes:
        return False
    goes_in = _is_transform(writer) and all(map(_is_product, readers))
    return goes_in or (_is_product(writer) and all(map(_is_transform, readers)))


def _is_transform(statement: Statement) -> bool:
    return isinstance(statement, Kernel) and statement.partial and len(statement.stores) > 1


def _is_product(statement: Statement) -> bool:
    """Only a sum will do, since the strips' results may be added up."""
    return isinstance(statement, Kernel) and statement.combine is np.add and len(statement.loads) == 2


def _best_cut(
    kernels: Sequence[Kernel], passed: Collection[Value], cores: int, cache_bytes: int
) -> Cut | None:
    """Along the outermost dimension that will do. Outside a chunk, the strips must keep all threads busy."""
    within = kernels[0].within
    products = [kernel for kernel in kernels if kernel.reduced]
    weights = max(_bytes({x.value for x in kernel.accesses if x.value not in passed}) for kernel in products)
    room = max(tuning.STRIP_SHARE * cache_bytes, tuning.STRIP_REUSE * weights)
    size = max(_bytes({x.value for x in kernel.accesses if x.value in passed}) for kernel in products)
    if size < 2 * room or (within and not within[0].parallel):
        return None
    found = [x for x in dimensions(kernels, {}) if _runs_through(x, kernels, passed)]
    for dimension in sorted(found, key=lambda x: x.loops[kernels[0]]):
        most = max(int(dimension.size * room / size), 1)
        # A length that leaves no remainder needs no second copy of the kernels.
        length = next((n for n in range(most, most // 2, -1) if dimension.size % n == 0), most)
        if within or ceil_div(dimension.size, length) >= 2 * cores:
            return Cut(dimension, length, cores)
    return None


def _bytes(values: Collection[Value]) -> int:
    return sum(value.size * value.dtype.itemsize for value in values)


def _runs_through(dimension: Dimension, kernels: Sequence[Kernel], passed: Collection[Value]) -> bool:
    return (
        dimension.size > 1
        and len(dimension.loops) == len(kernels)
        and all(
            axis_along(access, kernel, loop) is not None
            for kernel, loop in dimension.loops.items()
            for access in kernel.accesses
            if access.value in passed
        )
    )


def _can_go_last(
    kernels: Sequence[Kernel],
    passed: Collection[Value],
    span: Sequence[Statement],
    memory: Mapping[Value, Value],
) -> bool:
    """Whether the kernels depend on each other by tiles alone, and nothing among them needs them."""

    def places(values: Sequence[Value]) -> set[Value]:
        return {memory.get(value, value) for value in values if value not in passed}

    return memory.keys().isdisjoint(passed) and not any(
        places(early.writes) & places(late.reads + late.writes) or places(early.reads) & places(late.writes)
        for early, late in itertools.combinations(span, 2)
        if early in kernels
    )


def _one_after_another(
    kernels: Sequence[Kernel], cut: Cut, is_private: Callable[[Value], bool]
) -> Iterator[Kernel]:
    """As `in_chunks`, but on one thread. Each strip adds to the sums that run along the dimension."""
    loops, whole = cut.dimension.loops, cut.dimension.size
    sums = [kernel for kernel in kernels if loops[kernel] >= kernel.kept]
    yield from (_cleared(kernel) for kernel in sums if not kernel.accumulate)
    for run in equal_runs(whole, cut.chunk):
        chunk = Chunk(whole, run.start, run.size, Repeat(run.count), is_private)
        for kernel in kernels:
            part = replace(chunk.part_of(kernel, loops[kernel]), within=(*kernel.within, chunk.repeat))
            yield replace(part, partial=True, accumulate=True) if kernel in sums else part


def _cleared(kernel: Kernel) -> Kernel:
    """Writes zeros where a sum would write its result."""
    ((store, total),) = kernel.stores
    zero = Term(total.dtype, literal=0)
    place = replace(store, index=tuple((*row[: kernel.kept], row[-1]) for row in store.index))
    return Kernel(kernel.loops[: kernel.kept], terms=[zero], stores=[(place, zero)], within=kernel.within)
