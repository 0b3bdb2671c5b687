"""Timing the ops, gradient rules and updates of eager code, and handing jitted calls to timed copies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from ..compiler.errors import Overlap
from ..core import tree
from ..core.effects import Unexpected
from ..core.graph import Node, state, switched
from ..core.inspector import Inspector
from ..core.ownership import users_line
from ..core.primitive import Primitive, pick
from ..core.rules import Contributions, contributions
from ..core.tensor import wrap
from ..transforms.composite import Composite
from ..transforms.subgraph import Subtrace
from .arithmetic import operations_in
from .jitted import TimedJit
from .report import Profile
from .sites import PYTHON, Site, Sites, updating


class Stopwatch(Inspector):
    """Charges each piece of work to its site. Its own bookkeeping is taken out of the step's time."""

    reads_gradients = False

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.phase = "forward"
        self._jitted: dict[Any, TimedJit] = {}
        self._counts: dict[Hashable, int] = {}
        self.reset()

    def reset(self) -> None:
        """Forget the calls so far."""
        self.calls = 0
        self._total = 0.0  # Without the bookkeeping.
        self._seconds: dict[Site, float] = defaultdict(float)
        self._operations: dict[Site, int] = defaultdict(int)
        self._last_rule: tuple[int, Site, float] | None = None  # Its node's serial, and when it ended.
        for function in self._jitted.values():
            function.reset()

    def call(self, step: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Time one call."""
        with switched("inspector", self):
            start = perf_counter()
            step(*args, **kwargs)
            self._total += perf_counter() - start
        self.calls += 1
        self._last_rule = None

    def read(self) -> Profile:
        """The means for one call."""
        seconds, operations, total = self._seconds.copy(), self._operations.copy(), self._total
        for function in self._jitted.values():
            total -= function.compiling_seconds
            for site, spent, count in function.read():
                seconds[site] += spent
                operations[site] += count
        seconds[PYTHON] = max(total - sum(seconds.values()), 0)
        total = sum(seconds.values())
        rows = [
            self.sites.row(site, spent / self.calls, spent / total, round(operations[site] / self.calls))
            for site, spent in seconds.items()
        ]
        return Profile(rows, self.calls)

    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        entered, self._last_rule = perf_counter(), None
        site = self.sites.at(state.scope, primitive.name, state.source or users_line(), self.phase)
        result = self._timed(site, lambda: primitive.evaluate(values, settings), entered)
        ended = perf_counter()
        if not isinstance(state.innermost, Subtrace):  # A transform will run the op again, and count it then.
            key = *(getattr(x, "shape", None) for x in values), getattr(result, "shape", None)
            self._count(site, primitive, key, lambda: primitive(*map(_as_tensor, values), **settings))
        self._total -= perf_counter() - ended
        return result

    def locate(self, node: Node) -> None:
        entered = perf_counter()
        node.source = state.source or users_line()
        self._total -= perf_counter() - entered

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        entered = perf_counter()
        if self._last_rule is not None:  # Since then, backward has been adding up what that rule gave.
            serial, site, ended = self._last_rule
            self._seconds[site] += entered - ended if node.serial < serial else 0.0
        self._last_rule = None
        assert node.primitive is not None
        if node.primitive is pick:
            return rule()
        if isinstance(node.primitive, Composite):
            return self._replayed(node, rule)
        site = self.sites.at(node.scope, node.primitive.name, node.source or users_line(), "backward")
        with self.sites.in_rule_of(node):
            parts: Contributions = self._timed(site, rule, entered)
            ended = perf_counter()
        if not isinstance(state.innermost, Subtrace):
            needed = tuple(any(x is source for source, _ in parts) for x in node.inputs)
            key = node.shape, *(x.shape for x in node.inputs), needed
            again = partial(contributions, node, tree.map_leaves(_as_tensor, g), needed, on_tensors=True)
            self._count(site, node.primitive, key, again)
        self._last_rule = node.serial, site, (now := perf_counter())
        self._total -= now - ended
        return parts

    def update(self, optimizer: object, update: Callable[[], None]) -> None:
        self._last_rule = None
        self._timed(self.sites.at(updating(optimizer), "", None, "update"), update, perf_counter())

    def call_jitted(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._last_rule = None
        if function not in self._jitted:
            self._jitted[function] = TimedJit(function.__wrapped__, self.sites)
        try:
            with switched("inspector", None):
                return self._jitted[function].run(args, kwargs)
        except (Overlap, Unexpected):  # Such a call runs eagerly.
            pass
        return super().call_jitted(function, args, kwargs)

    def _timed(self, site: Site, work: Callable[[], Any], entered: float) -> Any:
        """Run the work unwatched. All else since the time `entered` is bookkeeping."""
        with switched("inspector", None):
            start = perf_counter()
            result = work()
            spent = perf_counter() - start
        self._seconds[site] += spent
        self._total -= perf_counter() - entered - spent
        return result

    def _replayed(self, node: Node, rule: Callable[[], Contributions]) -> Contributions:
        """A transform's rule runs ops and rules in turn, and each of those is timed."""
        phase, self.phase = self.phase, "backward"
        try:
            with self.sites.in_rule_of(node):
                return rule()
        finally:
            self.phase, self._last_rule = phase, None

    def _count(self, site: Site, primitive: Primitive, shapes: Hashable, again: Callable[[], Any]) -> None:
        """Add the work's arithmetic. The first time that it is met, it is done `again`, on tensors."""
        if primitive.builtin and not (primitive.elementwise or primitive.view):
            if (key := (site, primitive.name, shapes)) not in self._counts:
                self._counts[key] = operations_in(again)
            self._operations[site] += self._counts[key]


def _as_tensor(value: Any) -> Any:
    return wrap(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value
