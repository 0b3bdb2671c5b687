"""Working on several columns, or several runs of rows, at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

import tinygrad_hw as tg

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # More would only wait for the GIL.
_LEAST_ROWS = 20_000  # With fewer, little of the time is spent outside it.


class unlocked_property(cached_property[Result]):
    """A `cached_property`. In Python 3.11, all instances would share a lock, and so take turns."""

    def __init__(self, function: Callable[[Any], Result]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """As `map`, for work on a table of so many rows. Of several errors, the first item's is raised."""
    if rows < _LEAST_ROWS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(tg.get_num_threads(), _MOST_THREADS)) as pool:
        return list(pool.map(function, items))
