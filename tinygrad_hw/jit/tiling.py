"""Register tiles for reductions: several results are summed at once, and share what they load."""

from __future__ import annotations

from .layout import Loop, Nest, dependencies

_MAX_SIDE = 8


def choose_tile(nest: Nest, registers: int) -> dict[Loop, int]:
    """For up to two loops, the outer one first: how many rows, or vectors, a tile holds."""
    varying = dependencies(nest)
    vector_loads = [loops for term, loops in varying.items() if term.load and nest.vector in loops]
    work = sum(term.form.cost for term in nest.kernel.terms if term.form)
    budget = max(min(registers * 3 // 4, 64 // max(work, 1)), 1)  # Long bodies hide their own latency.

    def extent(loop: Loop) -> int:
        return -(-loop.size // nest.lanes) if loop is nest.vector else loop.size

    def reuse(loop: Loop) -> tuple[bool, bool, int]:
        return loop is nest.vector, any(loop not in loops for loops in vector_loads), loop.size

    loops = sorted((loop for loop in nest.loops if not loop.reduced), key=reuse, reverse=True)[:2]
    if len(loops) < 2:
        return {loop: _even_share(extent(loop), min(budget, _MAX_SIDE)) for loop in loops}
    first, second = loops
    width = _even_share(extent(first), min(max(budget // min(extent(second), 6), 1), _MAX_SIDE))
    return {first: width, second: _even_share(extent(second), min(budget // width, _MAX_SIDE))}


def _even_share(extent: int, limit: int) -> int:
    """The smallest tile that covers `extent` in as few tiles as `limit` does."""
    return -(-extent // -(-extent // limit))
