"""Sorting kernels into waves. Those of one wave do not depend on each other, so they can share a barrier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .. import tuning
from .nests import Buffer, Nest


def waves(nests: Sequence[Nest]) -> list[list[Nest]]:
    """Each kernel joins the earliest wave that it may, among the last few."""
    found: list[list[Nest]] = []
    last_use: dict[Buffer, int] = defaultdict(lambda: -1)
    last_write: dict[Buffer, int] = defaultdict(lambda: -1)
    for nest in nests:
        used, written = nest.used, nest.written
        # What is made early takes up memory meanwhile, and leaves the cache.
        made = sum(x.nbytes for x in written if x.slot is None and x not in last_use)
        reach = tuning.WAVES_BACK if made <= tuning.EARLY_BYTES else 1
        depends_on = max([last_write[x] for x in used] + [last_use[x] for x in written])
        number = max(depends_on + 1, len(found) - reach)
        if number == len(found):
            found.append([])
        found[number].append(nest)
        last_use.update({x: max(last_use[x], number) for x in used})
        last_write.update(dict.fromkeys(written, number))
    return found
