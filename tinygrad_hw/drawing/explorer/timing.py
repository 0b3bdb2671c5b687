"""Finding an op's time in a profile, which has a row for each kind of op in each module or on each line."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ...nn.module import Module
from ...profiling import Profile
from ...profiling.sites import Sites, updating
from ..outlining.outline import Part

K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class Account:
    """The rows that an op is charged to. A path would not tell two models of one class apart."""

    op: str
    line: str = ""  # Outside any module.
    module: weakref.ref[Module] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Account, (self.op, self.line)  # A weak reference cannot be pickled.


def account_of(op: Part, sites: Sites) -> Account | None:
    """A backward pass has none, since its time is charged to the ops that it goes back through."""
    if op.unit is not None:
        update = op.unit.caller and updating(op.unit.caller.owner).name
        return Account(update, update) if update else None
    assert op.result is not None
    row = sites.row(sites.of(op.result, "forward"), 0, 0, 0)
    return (
        Account(row.op, row.path) if row.module is None else Account(row.op, module=weakref.ref(row.module))
    )


def times_of(accounts: Mapping[K, Account], profile: Profile) -> dict[K, dict[str, float]]:
    """The seconds of each op, by phase. The ops of one row share its time equally."""
    ops: dict[Hashable, list[K]] = defaultdict(list)
    for op, account in accounts.items():
        module = None if account.module is None else account.module()
        ops[_place(module, account.line), account.op].append(op)
    times: dict[K, dict[str, float]] = defaultdict(dict)
    for row in profile.rows:
        for op in (sharing := ops[_place(row.module, row.path), row.op]):
            times[op][row.phase] = row.seconds / len(sharing)
    if not times:
        raise ValueError(
            "this profile has no time for any op in the picture. Draw and profile the same model, as in "
            "tg.draw(model, x).save('model.html', profile=tg.profile(model, x))."
        )
    return times


def _place(module: Module | None, line: str) -> Hashable:
    return line if module is None else id(vars(module))  # A jitted module shares these with the original.
