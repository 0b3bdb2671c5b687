"""Showing that a model's Python takes one path for every batch of two rows or more.

Plain traces at many sizes show which of the sizes that the model reads depend on the batch. It is then run
with a `SymbolicSize` for each of those, which reports every comparison. An outcome must be certain, or its
opposite must make the model raise an error. A size that leaves our sight is refused.
"""

from __future__ import annotations

import hashlib
import inspect
import traceback
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

from ...core import tree
from ...core.graph import Node, Shape, topological_order
from ...core.internals import value_of
from ...core.ownership import is_library, users_line
from ...core.tensor import Tensor
from ...ops import asarray
from .draft import ExportError, Line, not_free
from .polynomial import BATCH, Polynomial, Unknown
from .sizes import AS_TEXT, Symbolic, SymbolicSize, UsersSizes
from .source import is_formatting, is_message, tests_identity


class Read(NamedTuple):
    """The user's code asks a tensor for its shape."""

    line: Line
    shape: Shape


class Look(NamedTuple):
    """Python reads the values of a tensor that does not come from the inputs."""

    line: Line
    digest: bytes  # Of all that the tensor was computed from.


LOOKS = "Python reads values that depend on it"

Formulas: TypeAlias = Sequence[tuple[Polynomial, ...]]  # For each read, those of the shape's sides.


class Survey(UsersSizes):
    """The reads of one plain trace."""

    def __init__(self, is_first: bool) -> None:
        self.is_first = is_first  # The others need not read the source again.
        self.tests_identity = False
        self.reads: list[Read] = []
        self.looks: list[Look] = []
        self.namespaces: dict[int, dict[str, Any]] = {}  # The globals of the code that reads, by id.

    def read(self, shape: Shape, frame: FrameType) -> Shape:
        self.reads.append(Read((frame.f_code.co_filename, frame.f_lineno), shape))
        self.namespaces[id(frame.f_globals)] = frame.f_globals
        self.tests_identity |= self.is_first and tests_identity(frame)
        return shape

    def look(self, node: Node) -> None:
        digest = hashlib.blake2b()
        for source in topological_order([node]):
            digest.update(repr((source, source.settings)).encode())
            if source.primitive is None and source.value is not None:
                digest.update(source.value.tobytes())
        self.looks.append(Look(users_line(), digest.digest()))


def formulas(reads: Mapping[int, Sequence[Read]], size: int) -> Formulas:
    """For the reads at one size, from all the traces that made the same reads."""

    def path(size: int) -> list[tuple[Line, int]]:
        return [(read.line, len(read.shape)) for read in reads[size]]

    sizes = [n for n in reads if path(n) == path(size)]
    if len(sizes) < len(reads):  # The paths part, so nothing is known. The audit will find where.
        return [tuple(Polynomial.of(Unknown(object())) for _ in read.shape) for read in reads[size]]
    return [
        tuple(_side(sizes, sides) for sides in zip(*(read.shape for read in same), strict=True))
        for same in zip(*reads.values(), strict=True)
    ]


def _side(sizes: Sequence[int], sides: tuple[int, ...]) -> Polynomial:
    slope = (sides[-1] - sides[0]) // (sizes[-1] - sizes[0])
    offset = sides[0] - slope * sizes[0]
    if any(side != slope * size + offset for size, side in zip(sizes, sides, strict=True)):
        return Polynomial.of(Unknown(sides, least=min(sides)))
    return Polynomial.of(BATCH) * Polynomial.of(slope) + Polynomial.of(offset)


class Audit(UsersSizes):
    """One run with sizes. Faults are noted and not raised, since the model might catch an error."""

    def __init__(self, reads: Sequence[Read], formulas: Formulas, flipped: Hashable = None) -> None:
        self.flipped = flipped  # The decision that is to go the other way.
        self.decisions: dict[Hashable, Line] = {}  # Those that are not certain, in order.
        self.last_decision: Hashable = None
        self.faults: list[ExportError] = []
        self.namespaces: dict[int, dict[str, Any]] = {}  # Where sizes were lost.
        self.arrays: set[Node] = set()  # Tensors that stand for ndarrays.
        self.handed_over: set[Line] = set()  # The lines that gave the engine a size.
        self.tests_for_empty = False  # Whether a certain comparison may go the other way with no rows.
        self._expected: dict[Read, list[tuple[Polynomial, ...]]] = defaultdict(list)
        for read, sides in zip(reads, formulas, strict=True):
            self._expected[read].append(sides)

    def read(self, shape: Shape, frame: FrameType) -> tuple[Any, ...]:
        read = Read((frame.f_code.co_filename, frame.f_lineno), shape)
        if self._expected.get(read):
            sides = self._expected[read].pop(0)
        else:  # It was an ndarray in the plain traces.
            sides = tuple(Polynomial.of(Unknown(object(), least=0)) for _ in shape)
            if read in self._expected:
                self.fault("one line reads the shapes of a tensor and of a like NumPy array")
        return tuple(SymbolicSize(self, n, x) if x.unknowns else n for n, x in zip(shape, sides, strict=True))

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
        if difference.unknowns - {BATCH} or comparison(difference.constant, 0) != outcome:
            self.tests_for_empty = True
        return outcome

    def decide(self, decision: Hashable, outcome: bool) -> bool:
        self.decisions.setdefault(decision, users_line())
        self.last_decision = decision
        return outcome != (decision == self.flipped)

    def hand_over(self, size: Symbolic) -> Any:
        self.handed_over.add(users_line())
        if not size.formula.regular:
            self.fault("a number changes with it by no rule that the exporter knows")
        return size.value

    def as_tensor(self, array: Any) -> Tensor:
        tensor = asarray(array)
        self.arrays.add(tensor.node)
        return tensor

    def with_plain_shapes(self, call: inspect.BoundArguments) -> inspect.BoundArguments:
        """An op that is given `np.array(x.shape)` for a shape needs the array, and not its stand-in."""

        def plain(x: Any) -> Any:
            if not (isinstance(x, Tensor) and x.node in self.arrays):
                return x
            self.handed_over.add(users_line())
            return value_of(x)

        for name in call.arguments.keys() & {"shape", "size", "sizes"}:
            call.arguments[name] = tree.map_leaves(plain, call.arguments[name])
        return call

    def lose(self, action: str, frame: FrameType) -> None:
        self.namespaces[id(frame.f_globals)] = frame.f_globals
        if (action == AS_TEXT or is_formatting(frame)) and (
            self.flipped in self.decisions or is_message(frame)
        ):
            return  # A message may name the size.
        self.fault(f"Python {action}, and what it does from there cannot be followed")

    def fault(self, cause: str) -> None:
        self.faults.append(not_free(cause, users_line()))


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
