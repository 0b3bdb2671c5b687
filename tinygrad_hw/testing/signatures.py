"""What users say of a function's inputs: a gufunc signature for the shapes, and domains for the values."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Array
from ..core.primitive import Domain

_SIDE = r"(?:[^\W\d]\w*\??|\d+)"
_INPUT = rf"\((?:(?:\.\.\.|{_SIDE})(?:,{_SIDE})*,?)?\)"


class Signature(NamedTuple):
    cores: list[tuple[str, ...]]  # Each input's trailing axes: a name or a number for each.
    batched: list[bool]  # Whether it starts with `...`, the leading axes that such inputs share.

    @classmethod
    def parse(cls, text: str) -> Signature:
        """The outputs, after `->`, may be given and are not needed."""
        given = "".join(text.partition("->")[0].split()) if isinstance(text, str) else ""
        if not re.fullmatch(rf"{_INPUT}(?:,{_INPUT})*", given):
            raise ValueError(f"{text!r} is not a signature such as '(n,k),(k,m)', '(n,3)' or '(),()'")
        parts = re.findall(r"\((.*?)\)", given)
        return cls([tuple(re.findall(r"\w+", part)) for part in parts], ["..." in part for part in parts])

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(side for core in self.cores for side in core if not side.isdigit()))

    def fitted(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        """The inputs, cut or repeated along each axis whose length is a number."""
        results = []
        for array, core in zip(arrays, self.cores, strict=False):
            for axis, side in enumerate(core, -len(core)):
                if side.isdigit() and array.ndim >= len(core):
                    array = array.take(range(int(side)), axis, mode="wrap")
            results.append(array)
        return tuple(results)

    def shortened(self, arrays: Sequence[Array], name: str) -> Iterator[tuple[Array, ...]]:
        """The inputs with each place along a named axis left out in turn."""
        axes = [[i - len(core) for i, side in enumerate(core) if side == name] for core in self.cores]
        length = next(x.shape[own[0]] for x, own in zip(arrays, axes, strict=True) if own)
        for place in range(length) if length > 1 else ():
            yield tuple(
                functools.reduce(lambda x, axis: np.delete(x, place, axis), own, array)
                for array, own in zip(arrays, axes, strict=True)
            )


def _is_interval(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return (
        is_pair
        and all(isinstance(end, int | float | None) for end in value)
        and any(x is not None for x in value)
    )


def as_domain(value: Any) -> Domain:
    """From a `Domain`, a pair `(low, high)`, a `range` of integers, `bool`, `complex`, or None."""
    if value is complex:
        return Domain(kinds="c")
    if value is None or value is bool:
        return Domain(kinds="f" if value is None else "b")
    if isinstance(value, range) and value.step == 1 and value:
        return Domain(value.start - 1, value.stop, "i")
    if _is_interval(value):
        low, high = value
        value = Domain(-math.inf if low is None else low, math.inf if high is None else high)
    if not isinstance(value, Domain) or not value.low < value.high:
        raise ValueError(
            f"{value!r} is not a domain. Give (low, high) with low < high, range(n) for whole numbers, "
            "the name of an axis for indices along it, complex, or None."
        )
    return value


def domains_for(given: Any, signature: Signature) -> list[Domain | str]:
    """One for each input, from one for all, a list, or a dict by position. An axis's name stays as it is."""
    count = len(signature.cores)
    if isinstance(given, Mapping):
        if unknown := [key for key in given if key not in range(count)]:
            raise ValueError(
                f"there is a domain for input {unknown[0]!r}, but the inputs are 0 to {count - 1}"
            )
        given = [given.get(i) for i in range(count)]
    elif isinstance(given, Domain) or _is_interval(given) or not isinstance(given, tuple | list):
        given = [given] * count
    if len(given) != count:
        raise ValueError(f"there are {len(given)} domains for {count} inputs; put None for any value")
    return [x if isinstance(x, str) and x in signature.names else as_domain(x) for x in given]
