"""A traced `.grad` that exists on some calls only, as when it depends on what other ranks have used.

In the trace it is a tensor, which holds zeros on the other calls. The library's optimisers then make no
update, and a compiled call leaves None in its place, as eager code does.
"""

from __future__ import annotations

from dataclasses import dataclass

from .effects import check
from .graph import Node, state, topological_order
from .internals import stored_grad
from .tensor import Tensor


@dataclass
class OptionalGradient:
    """What a trace knows of such a `.grad`."""

    node: Node
    exists: Tensor
    is_heeded: bool = False  # Whether an optimiser has made its update depend on `exists`.

    def reaches(self, node: Node) -> bool:
        """Whether a node was computed from this gradient."""
        return self.node in topological_order(
            [node], lambda x: x.inputs if x.serial > self.node.serial else ()
        )


def make_optional(parameter: Tensor, exists: Tensor) -> None:
    """Say on which calls the `.grad` that was just set is really there."""
    assert state.trace is not None and parameter.grad is not None
    state.trace.optional_gradients[parameter] = OptionalGradient(parameter.grad.node, exists)


def gradient_exists(parameter: Tensor) -> Tensor | None:
    """Whether a `.grad` is there, if it is optional. Clipping keeps it so, and assigning another does not."""
    if state.trace is None or (optional := state.trace.optional_gradients.get(parameter)) is None:
        return None
    gradient = stored_grad(state.trace.shadow(parameter))
    return optional.exists if isinstance(gradient, Tensor) and optional.reaches(gradient.node) else None


def heed_optional(parameter: Tensor) -> Tensor | None:
    """`gradient_exists`, for an optimiser that will make no update where that is false."""
    if (exists := gradient_exists(parameter)) is not None and state.trace is not None:
        state.trace.optional_gradients[parameter].is_heeded = True
    return exists


def check_updates() -> None:
    """At the end of a trace: an update that took the zeros for a gradient must not be made with them."""
    assert state.trace is not None
    for parameter, optional in state.trace.optional_gradients.items():
        if not optional.is_heeded and optional.reaches(parameter.node):
            check(
                optional.exists,
                f"no rank has a gradient for a parameter of shape {parameter.shape}, which this compiled "
                "step would update all the same, since its .grad cannot be None there. Freeze it with "
                "requires_grad_(False), or use one of tg.optim's optimisers, which can skip it.",
            )
