"""A parameter group, whose settings a compiled step reads afresh on each call."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from ..core.live import Live
from ..core.tensor import Tensor
from ..ops.checks import require

# The settings whose meaning is known, each with its upper limit. None of them can be negative.
_RATES = ("lr", "lr_decay", "weight_decay", "alpha", "rho", "momentum", "momentum_decay")
_LIMITS = {"betas": 1, "dampening": 1} | dict.fromkeys(
    (*_RATES, "eps", "initial_accumulator_value"), math.inf
)


class Group(MutableMapping[str, Any]):
    """Parameters and their settings. Numbers are held live, so changing one recompiles nothing.

    An int of unknown meaning may be a count, and so stays an int.
    """

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries: dict[str, Any] = {}
        # Called with the parameters and the key, when a setting becomes other than 0 or False.
        self.switch_on: Callable[[list[Tensor], str], None] | None = None
        self.update(entries)

    def __getitem__(self, key: str) -> Any:
        entry = self._entries[key]
        if isinstance(entry, Live):
            return entry.get()
        return tuple([part.get() for part in entry]) if key == "betas" else entry

    def now(self) -> dict[str, Any]:
        """The same as `dict(self)`, which takes several times as long."""
        return {key: self[key] for key in self._entries}

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "differentiable" and value:
            raise ValueError("no gradient flows through an optimiser's step; set `differentiable` to False")
        held = self._entries.get(key)
        if key == "betas":
            parts = held or tuple(Live(0) for _ in value)
            for part, number in zip(parts, [_checked(key, number) for number in value], strict=True):
                part.set(number)
            self._entries[key] = parts
        elif isinstance(held, Live) or _is_live(key, value):
            live = held if isinstance(held, Live) else Live(0)
            live.set(_checked(key, value))
            self._entries[key] = live
        else:
            self._entries[key] = value
        if self.switch_on and (isinstance(value, Tensor) or value):
            self.switch_on(self._entries["params"], key)

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.ndim
    return isinstance(value, int | float | np.number | Tensor) and type(value) is not bool


def _is_live(key: str, value: Any) -> bool:
    if key == "lr":
        return value is not None  # Some optimisers choose their own rate.
    return _is_number(value) if key in _LIMITS else isinstance(value, float | np.floating)


def _checked(key: str, value: Any) -> Any:
    if not _is_number(value):
        raise TypeError(f"{key} must be a number, not {value!r}")
    if limit := _LIMITS.get(key):
        rule = f"{key} must be {'between 0 and 1' if limit == 1 else 'finite and at least 0'}"
        is_valid = (value >= 0) & (value <= 1 if key == "dampening" else value < limit)
        require(is_valid, rule, value)
    return value
