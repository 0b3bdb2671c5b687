"""Primitives that a transform makes for one call, among them those that hold subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from ..core import tree
from ..core.graph import Array
from ..core.internals import value_of
from ..core.primitive import Primitive, PrimitiveOptions
from ..core.replay import Replay
from ..core.tensor import Tensor, wrap

Runner: TypeAlias = Callable[..., list[Tensor]]  # `run(subgraph, *tensors)` gives the subgraph's outputs.


class Composite(Primitive):
    """A primitive made for one call of a transform. It has several results, and its rule works on tensors."""

    caption = "with its own gradient"  # What a drawing says of it.

    def __init__(
        self,
        forward: Callable[..., Sequence[Array]],
        rule: Callable[..., Sequence[Tensor | None]],
        **options: Unpack[PrimitiveOptions],
    ) -> None:
        def vjp(g: Any, out: Any, *operands: Any) -> Any:
            if isinstance(g[0], Tensor):
                parts: Sequence[Any] = rule(g, out, *operands)
            else:
                tensors = tree.map_leaves(lambda x: wrap(np.asarray(x)), (g, out, *operands))
                parts = [None if x is None else value_of(x) for x in rule(*tensors)]
            return parts if len(parts) > 1 else parts[0]

        super().__init__(lambda *arrays: tuple(forward(*arrays)), vjp, **options)
        self.takes_complex = True  # The ops inside it decide.
        self.builtin = True  # It is trusted not to change its operands.


class HigherOrder(Composite):
    """An op that runs its `subgraphs`, and whose gradient is that of the ops inside them.

    A subclass sets `subgraphs` and `caption`, and defines `inline`. With a batching rule, and a shape rule or
    an expansion, that is all that `vmap`, tracing, the drawer, the checker and `verify` need. Only a back end
    that has a form of its own for the op, such as a native loop, knows the subclass.
    """

    depends_on_data = False  # Whether the values decide how often each subgraph runs.

    def inline(self, operands: Sequence[Any], run: Runner = Replay.__call__) -> tuple[Tensor, ...]:
        """The results, computed by calling the subgraphs on tensors, so that a trace sees each op inside."""
        raise NotImplementedError
