"""Following what a model's Python does with sizes, and showing that it takes one path for all from 2 up.

Plain traces show which of the sizes that the model reads vary. It is then run with a `Symbol` for each of
those, which reports all arithmetic and every comparison. An outcome must be certain, or its opposite must
make the model raise an error. A size that leaves our sight is refused.
"""

from __future__ import annotations

import hashlib
import inspect
import operator
import traceback
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...compiler.sizes.symbols import (
    PASS_THROUGH_MODULES,
    Ledger,
    SizeReader,
    Symbol,
    Symbolic,
    asking_frame,
    conversion,
    handed,
    is_symbol,
    plain,
    users_frame,
)
from ...core import tree
from ...core.dtypes import NUMBERS
from ...core.graph import Node, Shape, topological_order
from ...core.internals import value_of
from ...core.ownership import is_library, users_line
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ...ops import asarray
from .draft import ExportError, Line, not_free
from .polynomial import Polynomial, Unknown, applied
from .sizes import Point, Rule, Seen, Sizes, new_sizes
from .source import is_formatting, is_message

PASS_THROUGH_MODULES.add(__name__)

_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_AS_TEXT = "makes text of it that is more than a message"
_WALKS = "looks into a range or a list of that length, where tg.arange or tg.full would do"
_CONVERSIONS: dict[Any, str] = {
    **dict.fromkeys((repr, str, format), _AS_TEXT),
    np.array: "passes it to NumPy",
    operator.index: "uses it as a plain integer, as a list's index does",
    int: "makes a plain integer of it",
    float: "makes a plain float of it",
    hash: "looks it up in a dict, a set or a cache",
}


class SizedSequence(Symbolic):
    """`range(n)` or `[x] * n`, which only the engine may look into. Its formula is its length's."""

    __iter__, __len__, __getitem__ = map(conversion, (iter, len, operator.getitem))
    __eq__, __hash__ = map(conversion, (operator.eq, hash))


class Read(NamedTuple):
    """The user's code asks a tensor for its shape."""

    line: Line
    shape: Shape


class Look(NamedTuple):
    """Python reads the values of a tensor that does not come from the inputs."""

    line: Line
    digest: bytes  # Of all that the tensor was computed from.


LOOKS = "Python reads values that depend on it"


Site: TypeAlias = tuple[str, int, int]  # A file and a line that read a shape, and its number of axes.


def op_site(shape: Shape) -> Site | None:
    """Where an op or a layer is asking for this shape, if one is."""
    frame = asking_frame()
    is_op = f"{frame.f_globals.get('__name__')}".startswith(("tinygrad_hw.ops.", "tinygrad_hw.nn."))
    return (frame.f_code.co_filename, frame.f_lineno, len(shape)) if is_op else None


class Survey(SizeReader):
    """The reads of one plain trace, and the sizes that its ops make."""

    def __init__(self) -> None:
        self.reads: list[Read] = []
        self.op_reads: dict[Site, list[Shape]] = defaultdict(list)
        self.looks: list[Look] = []
        self.slices: list[Line] = []  # Python can count them, as in `len(x.unbind())`.
        self.made: dict[Rule, list[tuple[int, ...]]] = {}  # The arguments of each use.
        self.order: list[tuple[Rule, int]] = []  # Of those uses.

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        operands, settings = arguments
        if primitive.is_slice:
            self.slices.append(users_line())
        if operands and isinstance(operands[0], Tensor):
            for function, *numbers in new_sizes(primitive, value_of(operands[0]), settings):
                uses = self.made.setdefault(rule := Rule(function, users_line()), [])
                self.order.append((rule, len(uses)))
                uses.append(tuple(numbers))
        return arguments

    def shape(self, shape: Shape) -> Shape:
        if site := op_site(shape):
            self.op_reads[site].append(shape)
        return super().shape(shape)

    def read(self, shape: Shape, frame: FrameType) -> Shape:
        self.reads.append(Read((frame.f_code.co_filename, frame.f_lineno), shape))
        return shape

    def look(self, node: Node) -> None:
        digest = hashlib.blake2b()
        for source in topological_order([node]):
            digest.update(repr((source, source.settings)).encode())
            if source.primitive is None and source.value is not None:
                digest.update(source.value.tobytes())
        self.looks.append(Look(users_line(), digest.digest()))


def sides_read(reads: Mapping[Point, Sequence[Read]]) -> list[list[Seen | None]]:
    """Each side of each read, in all the traces. None if their paths part: the audit will find where."""
    paths = {tuple((read.line, len(read.shape)) for read in each) for each in reads.values()}
    if len(paths) > 1:
        return [[None] * max(rank for path in paths for _, rank in path)] * max(map(len, paths))
    return [
        [dict(zip(reads, sides, strict=True)) for sides in zip(*(read.shape for read in same), strict=True)]
        for same in zip(*reads.values(), strict=True)
    ]


class Audit(Ledger):
    """One run with sizes. Faults are noted and not raised, since the model might catch an error."""

    symbol_type = Symbol

    def __init__(
        self, reads: Sequence[Read], sides: list[list[Seen | None]], sizes: Sizes, flipped: Hashable = None
    ) -> None:
        self._sizes = sizes
        self.flipped = flipped  # The decision that is to go the other way.
        self.decisions: dict[Hashable, Line] = {}  # Those that are not certain, in order.
        self.last_decision: Hashable = None
        self.faults: list[ExportError] = []
        self._formulas: dict[object, Polynomial] = {}  # By the identity of the symbol.
        self.arrays: set[Node] = set()  # Tensors that stand for ndarrays.
        self.handed_over: set[Line] = set()  # The lines that gave the engine a size.
        self._certain: set[tuple[Callable[..., Any], Polynomial, bool]] = set()  # Comparisons with 0.
        self._expected: dict[Read, list[list[Seen | None]]] = defaultdict(list)
        for read, seen in zip(reads, sides, strict=False):
            self._expected[read].append(seen)

    def read(self, shape: Shape, frame: FrameType) -> tuple[Any, ...]:
        read = Read((frame.f_code.co_filename, frame.f_lineno), shape)
        if self._expected.get(read):
            sides = self._expected[read].pop(0)
        else:  # It was an ndarray in the plain traces.
            sides = [None] * len(shape)
            if read in self._expected:
                self.fault("one line reads the shapes of a tensor and of a like NumPy array")
        return tuple(map(self._number, shape, map(self._side, sides)))

    def _side(self, seen: Seen | None) -> Polynomial:
        if seen is None:
            return Polynomial.of(Unknown(object(), least=0))
        return self._sizes.find(seen) or Polynomial.of(Unknown(frozenset(seen.items()), min(seen.values())))

    def _number(self, value: Any, formula: Polynomial) -> Any:
        if not formula.unknowns:
            return value
        symbol = self.symbol_type(self, value)
        self._formulas[symbol.identity] = formula
        return symbol

    def sequence(self, value: Sequence[Any], like: Symbolic) -> SizedSequence:
        sequence = SizedSequence(self, value)
        self._formulas[sequence.identity] = self._formula(like)
        return sequence

    def _formula(self, x: Any) -> Polynomial:
        if is_symbol(x):
            return self._formulas[x.identity]
        return Polynomial.of(int(x) if self._is_whole(x) else Unknown(float(x), whole=False))

    def _is_whole(self, x: Any) -> bool:
        """A float counts if it is whole at every size, and far too small for its arithmetic to round."""
        if is_symbol(x) and isinstance(x, float):
            return self._formula(x).whole
        return isinstance(x, int | np.integer) or (isinstance(x, float) and x.is_integer() and abs(x) < 2**24)

    def record(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        function, operands = _canonical(function, operands)
        value = function(*map(plain, operands))
        formulas, are_whole = list(map(self._formula, operands)), all(map(self._is_whole, operands))
        if not isinstance(value, bool | np.bool_):
            return self._number(value, applied(function, formulas, are_whole, isinstance(value, Integral)))
        if function in _COMPARISONS and are_whole:
            return type(value)(self.compare(function, formulas[0] - formulas[1], bool(value)))
        return type(value)(self.decide((function, *formulas), bool(value)))

    def combine(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        items, count = sorted(operands, key=is_symbol)[-2:]
        is_list = type(items) in (list, tuple) and all(type(x) in NUMBERS for x in tree.leaves(items))
        if function is operator.mul and is_list:
            return self.sequence(items * plain(count), count)
        return NotImplemented

    def beside_symbol(self, operand: Any) -> Any:
        """As a tensor, the result can be followed."""
        return self.as_tensor(operand) if isinstance(operand, np.ndarray | list) else operand

    def plain(self, primitive: Primitive, arguments: Any) -> Any:
        is_users_python = primitive.expand and not primitive.builtin
        return arguments if is_users_python else tree.map_leaves(handed, arguments)

    def look(self, node: Node) -> None:
        if any(x in self.arrays or x.source in self.handed_over for x in topological_order([node])):
            self.fault(LOOKS)

    @property
    def unread(self) -> list[Read]:
        """What the plain trace read, and this run did not."""
        return [read for read, waiting in self._expected.items() if waiting]

    def compare(self, comparison: Callable[..., bool], difference: Polynomial, outcome: bool) -> bool:
        if not difference.always_compares_alike(comparison):
            return self.decide((comparison, difference), outcome)
        self._certain.add((comparison, difference, outcome))
        return outcome

    def may_differ_at(self, points: Sequence[Point]) -> bool:
        """Whether a certain comparison may go the other way at these points, which have a size below 2."""
        return any(
            difference.is_opaque or np.any(comparison(self._sizes.values(difference, points), 0) != outcome)
            for comparison, difference, outcome in self._certain
        )

    def decide(self, decision: Hashable, outcome: bool) -> bool:
        self.decisions.setdefault(decision, users_line())
        self.last_decision = decision
        return outcome != (decision == self.flipped)

    def hand(self, symbol: Symbolic) -> None:
        self.handed_over.add(users_line())
        formula = self._formula(symbol)
        if not formula.is_opaque:
            self._sizes.add(formula, users_line())
        elif any(x.whole and isinstance(x.key, tuple) for x in formula.unknowns):  # It has unseen steps.
            self.fault("a number changes with it by no rule that the exporter knows")

    def as_tensor(self, array: Any) -> Tensor:
        tensor = asarray(array)
        self.arrays.add(tensor.node)
        return tensor

    def with_plain_shapes(self, call: inspect.BoundArguments) -> inspect.BoundArguments:
        """An op that is given `np.array(x.shape)` for a shape needs the array, and not its stand-in."""

        def array(x: Any) -> Any:
            if not (isinstance(x, Tensor) and x.node in self.arrays):
                return x
            self.handed_over.add(users_line())
            return value_of(x)

        for name in call.arguments.keys() & {"shape", "size", "sizes"}:
            call.arguments[name] = tree.map_leaves(array, call.arguments[name])
        return call

    def pin(self, symbol: Symbolic, conversion: Callable[..., Any] | None) -> None:
        action = _CONVERSIONS.get(conversion, "takes its plain value")
        if type(symbol) is SizedSequence and action != _AS_TEXT:
            action = _WALKS
        frame = users_frame()
        makes_text = frame is not None and (action == _AS_TEXT or is_formatting(frame))
        if frame and makes_text and (self.flipped in self.decisions or is_message(frame)):
            return  # A message may name the size.
        self.fault(f"Python {action}, and what it does from there cannot be followed")

    def fault(self, cause: str) -> None:
        self.faults.append(not_free(cause, users_line()))


def _canonical(
    function: Callable[..., Any], operands: tuple[Any, ...]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The same operation, in a form of which polynomials can tell more."""
    if function is bool:
        return operator.ne, (*operands, 0)
    if function is operator.neg:
        return operator.sub, (0, *operands)
    if function is operator.mul:
        factor, size = sorted(operands, key=is_symbol)
        if type(factor) is float and factor in (0.5, 0.25, 0.125):  # Exactly a quotient.
            return operator.truediv, (size, int(1 / factor))
    return function, operands


def check_decisions(audit: Audit, run: Callable[[Hashable], tuple[Audit, object]]) -> None:
    """Refuse a decision, unless the model itself raises an error when it goes the other way."""
    for decision, line in audit.decisions.items():
        other, error = run(decision)
        if not _is_users(error) or other.faults or other.last_decision != decision:
            raise not_free("Python decides on it here, and a graph would keep one of the outcomes", line)


def _is_users(error: object) -> bool:
    """Whether it comes from `raise` or `assert`. Another error may be due to the size that was traced."""
    if not isinstance(error, Exception):
        return False
    last = traceback.extract_tb(error.__traceback__)[-1]
    return not is_library(last.filename) and not isinstance(error, LookupError | ArithmeticError)
