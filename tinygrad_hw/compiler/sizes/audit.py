"""Holding each call to what the engine's own Python has computed and decided from sizes.

The probes show only the engine's results. A rounded size may agree with another formula at all of them, or a
remainder may never come up, and yet differ in between. So one more trace gives the ops symbols too. What they
compute becomes a formula, and what they decided alike at every probe becomes a condition.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.graph import Shape
from ...core.ownership import is_library_module
from ...core.size import size_of
from .formulas import Formulas, Number, varies
from .padding import Padding
from .probes import Probe
from .symbols import PASS_THROUGH_MODULES, Count, Symbol, Symbolic, is_number, is_symbol, plain, users_frame
from .tape import Tape

# These keep the graph. Their use of a size does not decide what an op computes.
_BOOKKEEPERS = ("tinygrad_hw.core.", "tinygrad_hw.compiler.", "tinygrad_hw.transforms.")
_ACCESSORS = {"tinygrad_hw.core.tensor", "tinygrad_hw.core.trace", __name__, *PASS_THROUGH_MODULES}


def audit(probes: Sequence[Probe], pad: Padding) -> None:
    """Add the ops' formulas and conditions. A size is known by its value, at the probe where most differ."""
    formulas = pad.formulas
    sizes = {axis.length for axes in pad.axes.values() for axis in axes}
    sizes |= {*formulas.lengths, *formulas.variables}

    def confusion(i: int) -> tuple[int, int]:
        counts = Counter(formulas.at_probes(x)[i] for x in sizes)
        values = [x.values[i] for x in sizes if varies(x)]
        return len(values) - len(set(values)), sum(counts[x] for x in values)

    best = min(range(len(probes)), key=confusion)
    varying = sorted(filter(varies, sizes), key=lambda x: x.values)
    probes[best].again(_Audit(formulas, {x.values[best]: x for x in varying}, probes[best].tape.ints))


class _Audit(Tape):
    follows_engine = True

    def __init__(self, formulas: Formulas, sizes: dict[int, Number], ints: Any) -> None:
        super().__init__(symbolic=True, ints=ints)
        self._formulas, self._sizes = formulas, sizes
        self._numbers: dict[object, Number] = {}  # By the identity of each symbol.

    def _symbol(self, value: Any, number: Number) -> Symbol:
        symbol = Symbol(self, value)
        self._numbers[symbol.identity] = number
        return symbol

    def _read(self, size: int) -> Any:
        return self._symbol(size, self._sizes[size]) if size in self._sizes else size

    def shape(self, shape: Shape) -> Shape:
        if self._sizes.keys().isdisjoint(shape) or not (_is_read_by_op() or users_frame()):
            return shape
        return tuple(map(self._read, shape))

    def size(self, shape: Shape) -> Any:
        count: Any = math.prod(sides := self.shape(shape))
        return Count(count, sides) if type(count) is Symbol else size_of(shape)

    def record(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        formulas, result = self._formulas, function(*map(plain, operands))
        numbers = [self._numbers[x.identity] if is_symbol(x) else x for x in operands]
        try:
            outcomes = set(map(function, *map(formulas.at_probes, numbers)))
        except (ArithmeticError, ValueError, TypeError):  # Other probes do not come here.
            return result
        if len(outcomes) == 1:
            formulas.apply(function, *numbers)
        elif is_number(result) and not isinstance(result, bool | np.bool_):
            return self._symbol(result, formulas.apply(function, *numbers))
        return result

    def hand(self, symbol: Symbolic) -> None:
        if isinstance(plain(symbol), float):  # As to `int`.
            self.record(math.floor, (symbol,))


def _is_read_by_op() -> bool:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _ACCESSORS:
        frame = frame.f_back
    module = f"{frame.f_globals.get('__name__')}"
    return is_library_module(module) and not module.startswith(_BOOKKEEPERS)
