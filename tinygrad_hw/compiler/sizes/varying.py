"""Serving the calls that no version for exact sizes accepts."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ...core import tree
from ...ops import asarray
from ..capture.results import Assembled, Output
from ..capture.tracing import Traced
from .calls import Call
from .costs import Costs
from .policy import History

MOST_KINDS = 256


class Served(NamedTuple):
    result: Any


class Varying:
    """What one jitted function knows of the sizes that it is called with."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._histories: dict[Hashable, History] = {}
        self._tensors: dict[Hashable, list[bool]] = {}  # Which of a compiled result's leaves are tensors.

    def note(self, args: tuple[Any, ...], kwargs: dict[str, Any], traced: Traced) -> None:
        """A version is being compiled for this call."""
        call = Call(args, kwargs)
        if len(self._histories) >= MOST_KINDS:
            self._histories.clear()
            self._tensors.clear()
        history = self._histories.setdefault(call.kind, History(Costs.of(traced)))
        history.exact.add(call.sizes)
        history.add(call.sizes)
        self._tensors[call.kind] = list(map(_is_tensor, tree.leaves(traced.returned)))

    def serve(self, args: tuple[Any, ...], kwargs: dict[str, Any], hits: int) -> Served | None:
        """Run a call, unless it is to get a version of its own. Such versions have had so many `hits`."""
        call = Call(args, kwargs)
        if (history := self._histories.get(call.kind)) is None:
            return None
        history.misses += 1
        costs, elements = history.costs, call.elements(call.sizes)
        history.add(call.sizes, costs.eager(elements) - costs.native(elements))
        return None if history.deserves_version(call, hits) else Served(self._run_eagerly(call))

    def _run_eagerly(self, call: Call) -> Any:
        """Compiled code returns a tensor for what it computes from an ndarray, so this does too."""
        result = self._function(*call.args, **call.kwargs)
        leaves, are_tensors = tree.leaves(result), self._tensors[call.kind]
        wanted = [
            x and isinstance(leaf, np.ndarray | np.generic)
            for x, leaf in zip(are_tensors, leaves, strict=False)
        ]
        if len(leaves) != len(are_tensors) or not any(wanted):
            return result
        return tree.replace(
            result, object, [asarray(leaf) if x else leaf for x, leaf in zip(wanted, leaves, strict=True)]
        )


def _is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, Assembled) or (isinstance(leaf, Output) and leaf.kind == "tensor")
