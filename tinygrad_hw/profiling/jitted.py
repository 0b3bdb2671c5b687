"""Timing a jitted function's kernels, and sharing out their time among the ops that they compute."""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

from ..compiler.capture.tracing import Traced
from ..compiler.codegen.nests import Nest
from ..compiler.ir.values import Value
from ..compiler.passes.statements import Fallback, Kernel
from ..compiler.runtime.clocks import Clocks
from ..compiler.runtime.compiled import Compiled
from ..compiler.runtime.function import Jit
from ..compiler.runtime.program import Slots
from ..core.graph import SEVERAL, Node, switched
from ..core.inspector import Inspector
from ..core.ownership import users_line
from ..core.rules import Contributions
from ..ops.pointwise.elementwise import add
from .arithmetic import operations
from .sites import COPIES, WAITING, Line, Site, Sites, updating


class _Phases(Inspector):
    """Notes, while a step is traced, which nodes the backward pass and the optimiser make."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self._starts, self._phases = [0], ["forward"]  # Each phase holds from that serial number on.
        self._backward_lines: set[Line] = set()

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        self._backward_lines.add(users_line())
        with self._phase("backward"), self.sites.in_rule_of(node):
            return rule()

    def update(self, optimizer: object, update: Callable[[], None]) -> None:
        with self._phase("update"), switched("scope", updating(optimizer)):
            update()

    def site(self, node: Node) -> Site:
        """Where a traced op belongs."""
        phase = self._phases[bisect.bisect(self._starts, node.serial) - 1]
        # Gradients are added up between the rules.
        is_sum = node.primitive is add and not node.requires_grad and node.source in self._backward_lines
        return self.sites.of(node, "backward" if is_sum and phase == "forward" else phase)

    @contextmanager
    def _phase(self, phase: str) -> Iterator[None]:
        outer = self._phases[-1]
        self._start(phase)
        try:
            yield
        finally:
            self._start(outer)

    def _start(self, phase: str) -> None:
        self._starts.append(Node(SEVERAL).serial)
        self._phases.append(phase)


class _Version(NamedTuple):
    """What is known of one compiled version."""

    clocks: Clocks
    costs: dict[Nest | Fallback, Counter[Site]]
    operations: Counter[Site]


class TimedJit(Jit[..., Any]):
    """Compiles a function again, with timers. The user's own compiled versions are left alone."""

    def __init__(self, function: Callable[..., Any], sites: Sites) -> None:
        super().__init__(function)
        self._sites = sites
        self._timed: dict[Compiled, _Version] = {}
        self._runs: Counter[Compiled] = Counter()
        self.compiling_seconds = 0.0

    def build(self, args: tuple[Any, ...], kwargs: dict[str, Any], title: str) -> Compiled:
        start, phases, clocks = perf_counter(), _Phases(self._sites), Clocks()
        with switched("inspector", phases):
            traced = self.trace(args, kwargs)
        counts: Counter[Site] = Counter()
        for node, count in operations(_roots(traced)):
            counts[phases.site(node)] += count
        compiled = Compiled(traced, title, clocks)
        self._timed[compiled] = _Version(clocks, _costs(clocks.statements, phases.site, counts), counts)
        self.compiling_seconds += perf_counter() - start
        return compiled

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Compiled, Slots]:
        compiled, slots = super().find(args, kwargs)
        self._runs[compiled] += 1
        return compiled, slots

    def reset(self) -> None:
        """Forget the calls so far."""
        self.compiling_seconds = 0.0
        self._runs.clear()
        for version in self._timed.values():
            version.clocks.reset()

    def read(self) -> Iterator[tuple[Site, float, int]]:
        """Seconds and arithmetic, over all calls. A site can come many times."""
        for compiled, runs in self._runs.items():
            clocks, costs, counts = self._timed[compiled]
            statements, waiting = clocks.read()
            yield WAITING, waiting, 0
            for statement, seconds in statements.items():
                for site, cost in costs[statement].items():
                    yield site, seconds * cost / costs[statement].total(), 0
            for site, count in counts.items():
                yield site, 0, count * runs


def _roots(traced: Traced) -> list[Node]:
    changed = [node for x in traced.touched for node in (x.new_value, x.new_grad) if node]
    return [output.node for output in traced.outputs] + changed + traced.effects


def _costs(
    statements: Sequence[Nest | Fallback], site: Callable[[Node], Site], counts: Counter[Site]
) -> dict[Nest | Fallback, Counter[Site]]:
    """How to split each statement's time. One with no op of its own goes to the statement that it serves."""
    work = {x: x.kernel if isinstance(x, Nest) else x for x in statements}
    costs = {x: _own_costs(work[x], site, counts) for x in statements}
    readers: dict[Value, list[Nest | Fallback]] = defaultdict(list)
    writers: dict[Value, list[Nest | Fallback]] = defaultdict(list)
    for statement in statements:
        for value in work[statement].reads:
            readers[value].append(statement)
        for value in work[statement].writes:
            writers[value].append(statement)

    def adopt(statement: Nest | Fallback, neighbours: list[Nest | Fallback]) -> None:
        costs[statement] = costs[statement] or next(filter(None, map(costs.get, neighbours)), Counter())

    for x in reversed(statements):  # A copy lays a value out for its reader.
        if isinstance(x, Nest) and x.kernel.is_copy:
            adopt(x, [reader for value in work[x].writes for reader in readers[value]])
    for x in statements:  # The rest finish a value, as the sum of the threads' parts does.
        adopt(x, [writer for value in work[x].reads for writer in writers[value]])
    for x in reversed(statements):
        adopt(x, [reader for value in work[x].writes for reader in readers[value]])
    return {x: cost or Counter([COPIES]) for x, cost in costs.items()}


def _own_costs(work: Kernel | Fallback, site: Callable[[Node], Site], counts: Counter[Site]) -> Counter[Site]:
    if isinstance(work, Fallback):
        return Counter([site(work.call.origin or work.call.node)])
    costs: Counter[Site] = Counter()
    for term in work.terms:
        if term.origin and term.form and term.form.cost:
            costs[site(term.origin)] += term.form.cost
    if work.reduced and (products := Counter({x: cost for x, cost in costs.items() if counts[x]})):
        return products  # What is fused into a product is not computed at each of its terms.
    costs.update(site(value.origin) for value in work.writes if value.origin)
    return costs
