"""Running a scan's body on arrays, many times, with as little Python as may be between NumPy's calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from ..core.dtypes import to_number
from ..core.effects import is_switch
from ..core.graph import Node, state
from ..core.primitive import pick
from ..core.replay import Replay


class Stepper:
    """The graph as a list of calls on numbered values. What only the `shared` inputs decide is done once."""

    def __init__(self, graph: Replay, shared: Sequence[Any]) -> None:
        self._given = len(graph.inputs) - len(shared)
        self._values: list[Any] = [*[None] * self._given, *shared]  # None for those that vary.
        self._calls: list[tuple[Callable[..., Any], Sequence[int], int]] = []
        places = {node: number for number, node in enumerate(graph.inputs)}
        for node in graph.nodes:
            places[node] = self._node(node, [places[source] for source in node.inputs])
        self._outputs = [places[node] for node in graph.outputs]

    def __call__(self, *arrays: Any) -> list[Any]:
        values = [*arrays, *self._values[self._given :]]
        for function, sources, target in self._calls:
            values[target] = function(*[values[source] for source in sources])
        return [values[output] for output in self._outputs]

    def _place(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _call(self, function: Callable[..., Any], *sources: int, each_time: bool = False) -> int:
        known = [self._values[source] for source in sources]
        if not (each_time or any(value is None for value in known)):
            return self._place(function(*known))
        self._calls.append((function, sources, target := self._place(None)))
        return target

    def _node(self, node: Node, sources: list[int]) -> int:
        primitive = node.primitive
        if primitive is None:
            return self._place(node.value)
        if primitive.identity and not primitive.can_fail:
            return sources[0]
        if primitive is pick:
            return self._call(itemgetter(node.settings["index"]), *sources)
        sources = [
            self._call(to_number, i) if x.weak else i for i, x in zip(sources, node.inputs, strict=True)
        ]
        each_time = any(map(is_switch, node.inputs))

        def evaluate(*values: Any) -> Any:
            return primitive.evaluate(values, node.settings)

        is_plain = (
            primitive.builtin and node.ndim and state.inspector is None
        )  # `evaluate` would add nothing.
        function = partial(primitive.forward, **node.settings) if is_plain else evaluate
        return self._call(function, *sources, each_time=each_time)
