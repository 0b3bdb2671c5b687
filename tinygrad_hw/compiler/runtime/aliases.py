"""Checking before a call that tensors which the trace took to be separate do not share elements."""

from __future__ import annotations

from ...core.internals import (
    stored_link,
)
from ...core.tensor import Tensor
from ...core.views import bases
from ...core.writes import can_write
from ..errors import Overlap


def are_distinct(changing: list[object], others: list[object]) -> bool:
    """Whether each object that a step changes is there only once, among these and the `others`."""
    ids = set(map(id, changing))
    return len(ids) == len(changing) and ids.isdisjoint(map(id, others))


class Aliases:
    """A step takes its arguments for tensors of their own, which holds unless a write links them."""

    def __init__(self, found: list[Tensor], written: list[Tensor]) -> None:
        self.read = {id(base) for tensor in found for base in (tensor, *bases(tensor, live=True))}
        self.written = set(map(id, written))

    def is_written(self, tensor: Tensor) -> bool:
        """Whether the step changes this tensor, by itself or through its base."""
        return any(id(base) in self.written for base in (tensor, *bases(tensor, live=True)))

    def check(self, written: list[Tensor], others: list[Tensor], replaced: list[Tensor]) -> None:
        """Raise `Overlap` unless the arguments that the step writes to, and the others, are apart."""
        # The write is not to reach their bases.
        if any(stored_link(tensor) is not None for tensor in replaced):
            raise Overlap
        if any(map(self.is_written, others)):
            raise Overlap
        if written:
            used = self.read | {id(base) for x in others for base in (x, *bases(x, live=True))}
            for tensor in written:
                reached = set(map(id, (tensor, *bases(tensor))))
                if not (used.isdisjoint(reached) and can_write(tensor)):
                    raise Overlap
                used |= reached
