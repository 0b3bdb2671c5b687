"""`detect_anomaly`: stopping at the first NaN or infinity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import tree
from .graph import Node, Scope, state, switched
from .inspector import Inspector
from .ownership import quoted, users_line
from .primitive import Primitive
from .rules import Contributions


class AnomalyError(FloatingPointError):
    """An op, or its gradient rule, gave NaN or infinity."""


class _Detector(Inspector):
    """Looks at what every op and every gradient rule gives."""

    def forward(self, primitive: Primitive, values: Sequence[Any], settings: dict[str, Any]) -> Any:
        with np.errstate(all="ignore"):
            result = super().forward(primitive, values, settings)
        # An infinity that was put in on purpose, as in a mask, may pass. NaN never may.
        given, made = _worst(values), _worst(result)
        if made == "NaN" or (made and not given):
            cause = f"gave {made} from operands that held {given}" if given else f"gave {made}"
            raise AnomalyError(_message(primitive, state.scope, cause, users_line()))
        return result

    def locate(self, node: Node) -> None:
        node.source = users_line()

    def backward(self, node: Node, g: Any, rule: Callable[[], Contributions]) -> Contributions:
        parts = super().backward(node, g, rule)
        for source, part in parts:
            if made := _worst(part):
                assert node.primitive is not None
                cause = (
                    f"got a gradient of {made} for operand {node.inputs.index(source)} in the backward pass"
                )
                raise AnomalyError(_message(node.primitive, node.scope, cause, node.source))
        return parts


def _worst(values: Any) -> str | None:
    arrays = [np.asarray(getattr(value, "_data", value)) for value in tree.leaves(values)]
    if any(np.isnan(array).any() for array in arrays):
        return "NaN"
    return "infinity" if any(np.isinf(array).any() for array in arrays) else None


def _message(primitive: Primitive, scope: Scope | None, cause: str, line: tuple[str, int] | None) -> str:
    callers = []
    while scope is not None:
        if scope.name != primitive.name:
            callers.append(scope.name)
        scope = scope.parent
    where = f" (in {' > '.join(reversed(callers))})" if callers else ""
    advice = " Run the forward pass under detect_anomaly too, to see its line."
    return f"{primitive.name}{where} {cause}.{quoted(line) or advice}"


def detect_anomaly() -> Any:
    """A context manager, or decorator, that raises `AnomalyError` at the first NaN or new infinity.

    It names the op and your line, forward and backward. Jitted functions run eagerly under it.
    """
    return switched("inspector", _Detector())
