"""When a call with new sizes is worth a compilation. It goes by counts and a model of cost, never by time."""

from __future__ import annotations

from .calls import Call, Sizes
from .costs import Costs

FEW = 8  # A step with no more sets of sizes than this, which repeat, is compiled for each.
CHEAP_VERSIONS, CHEAP_SECONDS = 3, 0.2  # So many versions are compiled at once, if all cost so little.
MOST_EXACT = 32  # Versions for one set of sizes each.
REMEMBERED = 4096  # Sets of sizes.


class History:
    """The sizes of the calls of one kind, and what each has lost for want of a version of its own."""

    def __init__(self, costs: Costs) -> None:
        self.costs = costs
        self.misses = 1  # Calls that no version for exact sizes was ready for.
        self.exact: set[Sizes] = set()  # Those that have been compiled.
        self.losses: dict[Sizes, float] = {}  # In modelled seconds. The newest comes last.

    def add(self, sizes: Sizes, loss: float = 0.0) -> None:
        self.losses[sizes] = self.losses.pop(sizes, 0.0) + loss
        if len(self.losses) > REMEMBERED:
            del self.losses[next(iter(self.losses))]

    def deserves_version(self, call: Call, hits: int) -> bool:
        """Whether to compile for just this call's sizes. Such versions have had so many `hits`."""
        if call.sizes in self.exact:  # Something else has changed.
            return True
        count = len(self.losses)
        if count <= CHEAP_VERSIONS and count * self.costs.compiling <= CHEAP_SECONDS:
            return True
        if count <= FEW and hits + self.misses >= 2 * count:
            return True
        return len(self.exact) < MOST_EXACT and self.losses[call.sizes] >= self.costs.compiling
