"""What the user's Python computes and decides from sizes.

In one trace, each size that the user's code reads is a `Symbol`. The other traces only note the sizes.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ...core import tree
from ...core.graph import Node, Shape, topological_order
from ...core.ownership import users_line
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ..capture.interpreter import CALLS, Effect, Instruction
from ..capture.objects import MISSING
from ..capture.owners import Owner, is_engines
from ..capture.step_trace import StepTrace
from ..errors import Line
from .formulas import Formulas, Number, Unsupported, varies
from .ndarrays import SizedArrays
from .symbols import (
    STAND_INS,
    Ledger,
    Symbol,
    Symbolic,
    hides_identity,
    is_number,
    is_symbol,
    may_give_size,
    pinned,
    plain,
)

_COMPUTES = (Effect.OPERATOR, Effect.IN_PLACE, Effect.ITEM)
_KEYED = (Effect.ITEM, Effect.SET_ITEM, Effect.CONTAINS)


class Entry(NamedTuple):
    """`result = function(*operands)`. A result that is no symbol must be the same in every call."""

    result: Any
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    line: Line

    @property
    def complaint(self) -> str:
        place = f", in line {self.line[1]} of {self.line[0]}" if self.line else ""
        return f"Python needs the exact size{place}"


class Tape(Ledger):
    """Follows one trace. Without `symbolic`, it only notes the sizes that Python reads."""

    def __init__(self, symbolic: bool, ints: Collection[int | str] = ()) -> None:
        """`ints` are the positions and keywords of the int arguments that vary."""
        self.is_symbolic, self.ints = symbolic, ints

    def start(self, trace: StepTrace, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """Begin afresh. Returns the arguments that the step is to get."""
        self.reads: list[Any] = []
        self.has_caught = False  # An error, which other sizes might not give.
        self.tests_identity = False  # Whether the code applies `is` to a size.
        self.handed: dict[object, None] = {}  # The identities of the symbols that the engine has looked at.
        self.entries: list[Entry] = []
        self.seen: list[Any] = []  # All else that Python has learnt from tensors, and that may follow sizes.
        self.nodes, self.inputs = trace.nodes, trace.inputs
        self._watcher = trace.watcher
        trace.observer, trace.for_any_size = self, True
        trace.watcher.listeners.append(self._step)
        if self.is_symbolic:
            trace.watcher.listeners.append(SizedArrays(trace.watcher).step)
        trace.watcher.identity_listeners.append(self._identify)
        args = tuple(self._read(x) if i in self.ints else x for i, x in enumerate(args))
        return args, {key: self._read(x) if key in self.ints else x for key, x in kwargs.items()}

    def _read(self, size: int) -> Any:
        self.reads.append(Symbol(self, size) if self.is_symbolic else size)
        return self.reads[-1]

    def read(self, shape: Shape, frame: FrameType) -> Shape:
        return tuple(map(self._read, shape))

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        if not self.is_symbolic or (primitive.expand and not primitive.builtin):  # That is the user's Python.
            return arguments
        return tree.map_leaves(plain if primitive.builtin else pinned, arguments)

    def look(self, node: Node) -> None:
        for x in topological_order([node]):
            is_constant = x.primitive is None and x.value is not None and x not in self.inputs
            self.seen.append((x.shape, repr(x.settings), is_constant and np.asarray(x.value).tobytes()))

    def record(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        result = function(*map(plain, operands))
        if is_number(result) and not isinstance(result, bool | np.bool_):
            result = Symbol(self, result)
        self.entries.append(Entry(result, function, operands, users_line()))
        return result

    def hand(self, symbol: Symbolic) -> None:
        self.handed[symbol.identity] = None

    def pin(self, symbol: Symbolic, conversion: Callable[..., Any] | None) -> None:
        self.entries.append(Entry(plain(symbol), operator.pos, (symbol,), users_line()))

    def _step(self, instruction: Instruction, operands: list[Any]) -> None:
        """The user's code is about to run this instruction."""
        kind, watcher = instruction.kind, self._watcher
        function: Any = operands[0] if kind in CALLS else None
        has_tensor = any(issubclass(type(x), Tensor) for x in operands)
        if has_tensor and (kind is Effect.ATTRIBUTE or (kind in CALLS and is_engines(function))):
            watcher.afterwards(self._note)
        if not self.is_symbolic:
            return
        if kind in CALLS or kind in _COMPUTES:
            watcher.afterwards(self._note_error)
        if id(function) in STAND_INS and may_give_size(function, operands[1:]):
            watcher.replace(function, STAND_INS[id(function)])
        elif function is type or type(function) is functools._lru_cache_wrapper:
            self._hide(operands[1:], plain if function is type else pinned)
        elif kind in _KEYED and any(issubclass(type(x), dict) for x in operands):  # A cache may keep its key.
            self._hide(operands[:1] if kind is Effect.CONTAINS else operands[-1:], pinned)

    def _identify(self, operands: list[Any]) -> None:
        self.tests_identity |= hides_identity(*operands)

    def _hide(self, operands: list[Any], convert: Callable[[Any], Any]) -> None:
        for operand in operands:
            if is_symbol(operand) or (type(operand) is tuple and any(map(is_symbol, operand))):
                self._watcher.replace(operand, tree.map_leaves(convert, operand))

    def _note_error(self, result: Any) -> None:
        if result is MISSING and self._watcher.owner is Owner.USER:
            self.has_caught = True

    def _note(self, result: Any) -> None:
        """The engine may give a size as a plain number, where no symbol follows it."""
        numbers = result if type(result) in (tuple, list) else [result]
        self.seen += [
            x for x in numbers if is_symbol(x) or issubclass(type(x), int | float | str | np.number)
        ]


def replayed(tape: Tape, reads: list[int]) -> tuple[Entry | None, list[Any]]:
    """Had the code read these sizes: the first entry to turn out otherwise, or else what the engine gets."""
    values = {symbol.identity: x for symbol, x in zip(tape.reads, reads, strict=True)}
    for entry in tape.entries:
        try:
            result = entry.function(*(values[x.identity] if is_symbol(x) else x for x in entry.operands))
        except (ArithmeticError, ValueError):
            return entry, []
        if is_symbol(entry.result):
            values[entry.result.identity] = result
        elif result != entry.result:
            return entry, []
    return None, [values[x] for x in tape.handed]


class Playback:
    """Turns a tape into formulas, as far as the lengths that it read have theirs."""

    def __init__(self, tapes: Sequence[Tape], formulas: Formulas) -> None:
        """One tape for each probe. Exactly one has symbols."""
        (tape,) = (x for x in tapes if x.is_symbolic)
        if tape.has_caught:
            raise Unsupported("it catches an error")
        for own, *all_seen in zip(tape.seen, *(x.seen for x in tapes), strict=True):
            if not is_symbol(own) and any(x != own for x in all_seen):
                raise Unsupported("Python reads values that depend on the sizes")
        columns = zip(*(map(plain, x.reads) for x in tapes), strict=True)
        self._reads = {symbol.identity: column for symbol, column in zip(tape.reads, columns, strict=True)}
        if tape.tests_identity and any(len(set(column)) > 1 for column in self._reads.values()):
            raise Unsupported("it compares a size by `is`")
        self._entries, self._formulas = tape.entries, formulas
        self._handed = tape.handed
        self._numbers: dict[object, Number] = {}

    def advance(self) -> None:
        formulas, numbers, waiting = self._formulas, self._numbers, []
        for identity in [x for x, column in self._reads.items() if formulas.has(column)]:
            numbers[identity] = formulas.known(self._reads.pop(identity))
        for entry in self._entries:
            if any(is_symbol(x) and x.identity not in numbers for x in entry.operands):
                waiting.append(entry)
                continue
            operands = [numbers[x.identity] if is_symbol(x) else x for x in entry.operands]
            result = formulas.apply(entry.function, *operands)
            if is_symbol(entry.result):
                numbers[entry.result.identity] = result
                if isinstance(plain(entry.result), np.generic):  # A constant of the graph has lost its type.
                    formulas.apply(np.generic.item, result)
            elif varies(result) or result != entry.result:
                raise Unsupported(entry.complaint)
        self._entries = waiting

    def finish(self) -> None:
        self.advance()
        if self._reads:
            raise Unsupported("Python reads a size whose rule is not known")
        for identity in self._handed:
            self._formulas.keep_among_probes(self._numbers[identity])
