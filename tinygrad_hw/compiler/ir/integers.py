"""The rounding and splitting of sizes."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Run:
    """`count` pieces of `size` elements each, the first of which begins at `start`."""

    start: int
    size: int
    count: int


def equal_runs(length: int, size: int) -> list[Run]:
    """A length as a run of whole pieces, and then one shorter piece if anything is left."""
    whole, rest = divmod(length, size)
    runs = [Run(0, size, whole)]
    if rest:
        runs.append(Run(whole * size, rest, 1))
    return runs


def ceil_div(number: int, divisor: int) -> int:
    """`number / divisor`, rounded up."""
    return -(-number // divisor)


def round_up(number: int, unit: int) -> int:
    """The least multiple of `unit` that is at least `number`."""
    return ceil_div(number, unit) * unit


def floor_power_of_two(number: int) -> int:
    """The greatest power of two that is at most `number`."""
    return 1 << (number.bit_length() - 1)


def ceil_power_of_two(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << (number - 1).bit_length()
