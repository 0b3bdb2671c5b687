"""Watching eager code work: what `detect_anomaly`, the drawer and the profiler have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .graph import Node, switched
from .primitive import Primitive
from .rules import Contributions


class Inspector:
    """While one is `state.inspector`, it is handed each piece of work. This one just runs it."""

    reads_gradients = True  # If not, a slice's rule is skipped as usual, and gives its gradient unplaced.

    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Run an op on arrays."""
        with switched("inspector", None):
            return primitive.evaluate(values, settings)

    def before_read(self) -> None:
        """Python is about to read a tensor's value, as `.item()` does."""

    def locate(self, node: Node) -> None:
        """A node has been recorded for the backward pass."""

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        """Run a node's gradient rule."""
        with switched("inspector", None):
            return rule()

    def update(self, optimizer: object, update: Callable[[], None]) -> None:
        """Run an optimiser's update, which on bare arrays calls no op."""
        update()

    def call_jitted(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a jitted function: eagerly, so that its ops are seen."""
        return function.__wrapped__(*args, **kwargs)
