"""When a call with new sizes is worth a compilation. It goes by counts and a model of cost, never by time."""

from __future__ import annotations

from collections import Counter

from .calls import Call, Sizes, fits
from .costs import Costs

FEW = 8  # A step with no more sets of sizes than this, which repeat, is compiled for each.
CHEAP_VERSIONS, CHEAP_SECONDS = 3, 0.2  # So many versions are compiled at once, if all cost so little.
MOST_EXACT = 32  # Versions for one set of sizes each.
FIRST_BUCKET = 12  # Sets of sizes that must have come before a version for a range is made.
REVIEW_EVERY = 128  # Padded calls between looks at whether a narrower range would pay.
PADDING_COST = 0.15  # Of a native call's time: the masks, and the copies of arguments.
REMEMBERED = 4096  # Sets of sizes.


class History:
    """The sizes of the calls of one kind, and what each has lost for want of a version of its own."""

    def __init__(self, costs: Costs) -> None:
        self.costs = costs
        self.misses = 1  # Calls that no version for exact sizes was ready for.
        self.exact: set[Sizes] = set()  # Those that have been compiled.
        self.losses: dict[Sizes, float] = {}  # In modelled seconds. The newest comes last.
        self.attempts = self.failures = 0  # At a version for a range.
        self._eager = self._padded = 0  # Calls since the last attempt.
        self._streak = 0  # Eager calls since the last padded one.
        self._lost = 0.0  # By the eager calls.
        # By their sizes, rounded up, and by their bounds.
        self._served: Counter[tuple[Sizes, Sizes]] = Counter()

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
        return self.has_lost_enough(call)

    def has_lost_enough(self, call: Call) -> bool:
        return len(self.exact) < MOST_EXACT and self.losses[call.sizes] >= self.costs.compiling

    def add_eager(self, call: Call) -> None:
        elements = call.elements(call.sizes)
        loss = self.costs.eager(elements) - self.costs.native(elements)
        self.add(call.sizes, loss)
        self._eager += 1
        self._streak += 1
        self._lost += loss

    def add_padded(self, call: Call, rounded: Sizes, bounds: Sizes) -> None:
        padded, exact = (self.costs.native(call.elements(sizes)) for sizes in (bounds, call.sizes))
        self.add(call.sizes, padded * (1 + PADDING_COST) - exact)
        self._padded += 1
        self._streak = 0
        self._served[rounded, bounds] += 1

    def deserves_bucket(self) -> bool:
        """Whether to try for a version that serves the sizes that now run eagerly. Each try waits longer."""
        wait = FIRST_BUCKET * 2 ** max(self.attempts - 1, 0)
        if len(self.losses) < FIRST_BUCKET or self._eager < wait:
            return False
        return self._streak >= wait or self._eager >= self._padded or self._lost >= self.costs.compiling

    def narrower(self, call: Call) -> Sizes | None:
        """Smaller bounds that hold this call, if they would by now have saved what compiling them costs."""
        if self._padded % REVIEW_EVERY:
            return None
        costs = {x: self.costs.native(call.elements(x)) for pair in self._served for x in pair}

        def saving(top: Sizes) -> float:
            cost = self.costs.native(call.elements(top))
            served = self._served.items()
            return sum(n * max(costs[bounds] - cost, 0) for (x, bounds), n in served if fits(x, top))

        tops = sorted({top for top, _ in self._served if fits(call.sizes, top)})
        best = max(tops, key=saving, default=None)
        return best if best and saving(best) >= self.costs.compiling * (1 + self.attempts / 2) else None

    def note_attempt(self) -> None:
        self.attempts += 1
        self._eager = self._padded = self._streak = 0
        self._lost = 0.0
        self._served.clear()

    def reset_losses(self) -> None:
        """A new version serves many sizes better, so what they have lost says nothing of the future."""
        self.losses = dict.fromkeys(self.losses, 0.0)
