"""The operands of a batching rule, and the rules that families of ops share.

`vmap` calls `rule(node, size, *operands, **settings)`, where `node` is the op's call on one case, `size` is
the number of cases, and each operand is a `Batch`. The batch axis is always the first.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .dispatch import OPS
from .graph import Node

if TYPE_CHECKING:
    from .tensor import Tensor


@dataclass
class Batch:
    """A value for each case, or if not `mapped`, one for all."""

    value: Any
    mapped: bool

    def stacked(self, size: int) -> Tensor:
        """With a batch axis, even if all cases share the value."""
        value: Tensor = OPS["asarray"](self.value)
        return value if self.mapped else value.broadcast_to((size, *value.shape))

    def padded(self, ndim: int) -> Any:
        """Ready to broadcast against cases that have `ndim` axes."""
        missing = ndim + 1 - self.value.ndim if self.mapped else 0
        return self.value[:, *[None] * missing] if missing else self.value


def aligned(node: Node, operands: tuple[Batch, ...], cores: tuple[int, ...]) -> list[Any]:
    """The operands' values, padded so that the batch axis comes before all the axes that broadcast."""
    leading = max(source.ndim - core for source, core in zip(node.inputs, cores, strict=True))
    return [x.padded(leading + core) for x, core in zip(operands, cores, strict=True)]


def broadcasting(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    """For elementwise ops, and those that work on trailing axes: the batch is one more leading axis."""
    assert node.primitive is not None
    cores = node.primitive.core or [0] * len(operands)
    return node.primitive(*aligned(node, operands, tuple(cores)), **settings)


def along_axes(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    """For ops that work along a setting `axis` or `axes`, of operands with equally many axes."""

    def shifted(axis: int) -> int:
        return axis if axis < 0 else axis + 1

    if "axes" in settings:
        settings["axes"] = tuple(map(shifted, settings["axes"]))
    elif "axis" in settings:
        settings["axis"] = shifted(settings["axis"])
    else:
        raise TypeError(f"along_axes needs a setting `axis` or `axes`; pass it by keyword to {node}")
    return on_stacked(node, size, *operands, **settings)


def on_stacked(node: Node, size: int, *operands: Batch, **settings: Any) -> Any:
    """Call the op with a batch axis on every operand."""
    assert node.primitive is not None
    return node.primitive(*(x.stacked(size) for x in operands), **settings)
