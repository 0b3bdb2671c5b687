"""Joining the kernels into one LLVM module, with the function that Python calls. See `executable.py`."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from ...core.graph import Array
from .. import tuning
from ..executable import ENTRY, FIRST_STRIDE, RESUME
from ..ir.lanes import INT64, Function, Lanes
from ..passes.statements import Access, Break, Fallback, Repeat, iterations
from .emit import KernelWriter, signature
from .nests import Buffer, Moves, Nest, NestedPlan, Team, address
from .packing import BlockedWriter
from .rolling import rolls
from .threads import FORK

_TASK = "ptr %given, i64 %begin, i64 %end, i64 %thread"  # What the thread pool calls.

# Both are part of the stable layouts of CPython's tuples and NumPy's arrays.
_TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__

# The arena starts with words that outlast a return to Python: where to go on, the work that while loops
# have done since their last pause, and the loops' counters.
_STEP, _WORK, _FIRST_COUNTER = range(RESUME + 1, RESUME + 4)
_THREAD = RESUME  # A task has such words of its own. It never returns to Python, and keeps its thread there.


def header_bytes(statements: Sequence[Nest | Fallback]) -> int:
    """The size of the header: its fixed words, and a counter for each depth of repeat."""
    return 8 * (_FIRST_COUNTER + max((len(statement.within) for statement in statements), default=0))


class LinkedModule(NamedTuple):
    """The LLVM text of a plan, and what Python needs to run it."""

    text: str
    plan: NestedPlan
    fallbacks: list[Fallback]  # By number, from 1.
    uses_threads: bool


def link(plan: NestedPlan, ticks: Array | None = None) -> LinkedModule:
    """Write each distinct kernel once, and the function that calls them.

    If `ticks` is given, each kernel adds the clock ticks that it takes to its own row of that int64 array.
    """
    linker = _Linker(plan, ticks)
    return LinkedModule(linker.text, plan, linker.fallbacks, linker.uses_threads)


class _Call(NamedTuple):
    nest: Nest
    function: str
    offsets: list[int]  # Of each pointer, in bytes from the start of its slot or of the arena.

    @property
    def kind(self) -> Hashable:
        """Calls of one kind differ only in their offsets."""
        memories = [(x.slot, x.ahead, x.private, x.itemsize, moves) for x, moves in self.nest.parameters]
        parallel = self.nest.parallel
        return self.function, parallel and (parallel.iterations, parallel.most), *memories


class _Linker:
    def __init__(self, plan: NestedPlan, ticks: Array | None) -> None:
        self.clocks = {} if ticks is None else dict(zip(plan.everything, ticks, strict=True))
        self.buffers, self.moving = plan.buffers, plan.moving
        self.arena = plan.slots + 2  # Its slot. The thread pool's is the one before.
        self.most_parameters = max([2, *(len(nest.parameters) for nest in plan.nests)])
        self.uses_threads = False
        self.fallbacks: list[Fallback] = []  # By number, from 1.
        self.pauses = 0  # They are numbered down from -1.
        self.declarations: set[str] = set()
        self._names: dict[str, str] = {}
        self._kernels: dict[Hashable, tuple[str, list[int]]] = {}
        self._entry = _Caller(self).entry(plan.prologue, plan.statements)

    @property
    def text(self) -> str:
        internal = [f"define internal void {name}{definition}" for definition, name in self._names.items()]
        return "\n".join([*sorted(self.declarations), *internal, self._entry])

    def call(self, nest: Nest) -> _Call:
        """Nests share a function even if they begin at other elements: their pointers make up for that."""
        if (key := signature(nest)) not in self._kernels:
            writer = BlockedWriter(nest) if nest.blocks else KernelWriter(nest)
            self._kernels[key] = self.define(writer.definition), nest.starts
            self.declarations |= writer.function.declarations
        function, written_for = self._kernels[key]
        places = zip(nest.parameters, nest.starts, written_for, strict=True)
        return _Call(nest, function, [x.offset + (start - own) * x.itemsize for (x, _), start, own in places])

    def table(self, numbers: Sequence[int]) -> str:
        """The name of a constant array of int64."""
        name, items = f"@table{len(self.declarations)}", ", ".join(f"i64 {number}" for number in numbers)
        self.declarations.add(f"{name} = private constant [{len(numbers)} x i64] [{items}]")
        return name

    def define(self, definition: str) -> str:
        """The name of a function. Those with the same text are one."""
        return self._names.setdefault(definition, f"@kernel{len(self._names)}")


class _Caller(Function):
    """A function that calls kernels. Its counters are in memory, so it can be entered within a loop."""

    def __init__(self, linker: _Linker, within: Sequence[Repeat] = ()) -> None:
        super().__init__()
        self.linker = linker
        self.declarations = linker.declarations
        self.open = list(within)
        self.exits: list[str] = []  # The label after each open loop.

    def entry(self, prologue: Sequence[Nest | Fallback], statements: Sequence[Nest | Fallback]) -> str:
        self._begin(self._slot(self.linker.arena))
        resume, start = self._word(self.counters, RESUME), len(self.lines)
        self.lines.append("")  # The jump, once its targets are known.
        self.label("start")
        with self.scope():
            self._set(self.counters, _STEP, self._word(self.control, 0))
            self._set(self.counters, _WORK, "i64 0")
        self._statements(prologue)
        with self._counting(_STEP, lambda: self._word(self.control, 0), lambda: self._word(self.control, 1)):
            self._statements(statements)
        self.line("ret i32 0")
        numbers = [i for i, statement in enumerate(self.linker.fallbacks, 1) if not statement.call.only_if]
        numbers += range(-self.linker.pauses, 0)
        targets = " ".join(f"i64 {number}, label %after{number}" for number in numbers)
        self.lines[start] = f"  switch {resume}, label %start [{targets}]"
        return "\n".join([f"define i32 @{ENTRY}(ptr %slots) nounwind {{", *self.lines, "}"])

    def task(self, statements: Sequence[Nest | Fallback]) -> str:
        """What a thread runs: some iterations of a parallel repeat. It is given the slots and counters."""
        self.line(f"%counters = alloca i8, i64 {header_bytes(statements)}")
        self.line("%slots = load ptr, ptr %given")
        self._begin("%counters")
        self._set(self.counters, _STEP, self._word(self._callers_counters(), _STEP))
        self._set(self.counters, _THREAD, "i64 %thread")
        with self._counting(_FIRST_COUNTER, *(partial(Lanes, self, x, INT64, 1) for x in ("%begin", "%end"))):
            self._statements(statements)
        return self.definition(_TASK)

    def team_task(self, team: Team, nests: Sequence[Nest]) -> str:
        """What a thread runs: some parts of a team's work."""
        self.line("%slots = load ptr, ptr %given")
        self._begin(self._callers_counters())
        for start in range(0, len(nests), tuning.MAX_CALLS):
            piece = _Caller(self.linker, self.open).members(team, nests[start : start + tuning.MAX_CALLS])
            arguments = f"ptr %slots, ptr {self.counters}, i64 %begin, i64 %end"
            self.line(f"call void {self.linker.define(piece)}({arguments})")
        return self.definition(_TASK)

    def members(self, team: Team, nests: Sequence[Nest]) -> str:
        """Some of a team's kernels, as far as a range of its parts has them."""
        self._begin("%counters")
        begin, end = (Lanes(self, x, INT64, 1) for x in ("%begin", "%end"))
        for nest in nests:
            call = self.linker.call(nest)
            if nest.parallel:
                scaled = (x * nest.parallel.iterations for x in (begin, end))
                first, stop = (x.quotient(team.parts) for x in scaled)
                with self.only_if(first < stop), self._timed(nest):
                    self._pass(self._pointers(nest, iter(call.offsets)))
                    self.line(f"call void {call.function}(ptr %buffers, {first}, {stop}, i64 0)")
            else:
                owner = team.owners[nest]
                with self.only_if((begin <= owner) & (end > owner)), self._timed(nest):
                    self._kernel(call, iter(call.offsets))
        return self.definition("ptr %slots, ptr %counters, i64 %begin, i64 %end")

    def _callers_counters(self) -> str:
        return self.assign(f"load ptr, ptr {self._offset('%given', 8)}")

    def part(self, calls: Sequence[_Call], times: int) -> str:
        """A piece of a long run of calls, as a function of its own."""
        self._begin("%counters")
        self._kernels(calls, times)
        return self.definition("ptr %slots, ptr %counters")

    def _begin(self, counters: str) -> None:
        self.line(f"%buffers = alloca ptr, i64 {self.linker.most_parameters}")
        self.control, self.counters = self._slot(0), counters

    def _statements(self, statements: Sequence[Nest | Fallback]) -> None:
        depth = len(self.open)

        def group_of(statement: Nest | Fallback) -> Hashable:
            """The next repeat inwards, or else a kernel's team. Calls of NumPy make groups of their own."""
            if len(statement.within) > depth:
                return statement.within[depth]
            return statement.team if isinstance(statement, Nest) else Fallback

        for _, group in itertools.groupby(statements, group_of):
            run: list[Any] = list(group)
            if len(run[0].within) > depth:
                self._repeat(run[0].within[depth], run)
            elif isinstance(run[0], Fallback):
                for statement in run:
                    with self.scope():
                        if isinstance(statement, Break):
                            self._break(statement)
                        else:
                            self._fallback(statement)
            elif team := run[0].team:
                self._fork_task(_Caller(self.linker, self.open).team_task(team, run), team.parts)
            elif len(run) <= tuning.MAX_CALLS:
                self._kernels(list(map(self.linker.call, run)))
            else:
                self._in_parts(list(map(self.linker.call, run)))

    def _in_parts(self, calls: Sequence[_Call]) -> None:
        """Kernels that are timed each have a clock of their own, so none are alike."""
        for start, period, times in rolls([x.nest if self.linker.clocks else x.kind for x in calls]):
            run = calls[start : start + period * times]
            length = len(run) if times > 1 else tuning.MAX_CALLS
            for first in range(0, len(run), length):
                part = _Caller(self.linker, self.open).part(run[first : first + length], times)
                self.line(f"call void {self.linker.define(part)}(ptr %slots, ptr {self.counters})")

    def _kernels(self, calls: Sequence[_Call], times: int = 1) -> None:
        """The calls are those of so many iterations of a loop, whose offsets are the rows of a table."""
        body, offsets = calls[: len(calls) // times], [offset for call in calls for offset in call.offsets]
        table, width = self.linker.table(offsets) if times > 1 else "", len(offsets) // times

        def iteration(i: Lanes, _: Sequence[Lanes]) -> Sequence[Lanes]:
            row = table and self._offset(table, (i * (8 * width)).name)
            given = (self._word(row, n).name if table else offsets[n] for n in range(width))
            for call in body:
                # Fetching other pointers again is cheaper than keeping them across calls.
                with self.scope(), self._timed(call.nest):
                    self._kernel(call, given)
            return ()

        with self.scope():
            for stride in {buffer.private for call in body for buffer, _ in call.nest.parameters}:
                self._memory(stride)
            self.loop(0, times, (), iteration)

    @contextmanager
    def _timed(self, nest: Nest) -> Iterator[None]:
        if (clock := self.linker.clocks.get(nest)) is None:
            yield
            return
        start = self._now()
        yield
        elapsed = self._now() - start
        self.line(f"atomicrmw add ptr inttoptr (i64 {clock.ctypes.data} to ptr), {elapsed} monotonic")

    def _now(self) -> Lanes:
        with self.scope():  # Or the second reading would be taken for the first.
            return Lanes(self, self.assign(self.call("i64", "llvm.readcyclecounter")), INT64, 1)

    def _repeat(self, repeat: Repeat, statements: Sequence[Nest | Fallback]) -> None:
        if repeat.parallel:
            self._fork_task(_Caller(self.linker, [repeat]).task(statements), repeat.count)
            return

        def bound(side: int) -> Lanes:
            if repeat.among is None:
                return self.literal(side * (sys.maxsize if repeat.kind == "while" else repeat.count), INT64)
            rounding = 0 if repeat.favours_last else repeat.among.count - 1
            scaled: Lanes = (self._counter(repeat.among) + side) * repeat.count + rounding
            return scaled.quotient(repeat.among.count)

        with self._counting(_FIRST_COUNTER + len(self.open), partial(bound, 0), partial(bound, 1)):
            self.open.append(repeat)
            self._statements(statements)
            if repeat.kind == "while":
                self._pause(statements)
            self.open.pop()

    def _pause(self, body: Sequence[Nest | Fallback]) -> None:
        """Return to Python now and then, so that Ctrl-C can stop a loop that never ends."""
        self.linker.pauses += 1
        number = -self.linker.pauses
        arithmetic = sum(x.kernel.cost for x in body if isinstance(x, Nest)) // iterations(self.open)
        with self.scope():
            done = self._word(self.counters, _WORK) + (arithmetic + tuning.CALL_WORK * len(body))
            self._set(self.counters, _WORK, done)
            self.line(f"br {done < tuning.WORK_BETWEEN_PAUSES}, label %after{number}, label %pause{number}")
            self.label(f"pause{number}")
            self._set(self.counters, _WORK, "i64 0")
            self._return(number)

    @contextmanager
    def _counting(self, word: int, first: Callable[[], Lanes], stop: Callable[[], Lanes]) -> Iterator[None]:
        """A loop whose body takes no register from its head."""
        name = f"loop{len(self.lines)}"

        def go_to(iteration: Lanes) -> None:
            self._set(self.counters, word, iteration)
            self.line(f"br {iteration < stop()}, label %{name}, label %{name}.done")

        with self.scope():
            go_to(first())
        self.label(name)
        self.exits.append(f"{name}.done")
        with self.scope():
            yield
            go_to(self._word(self.counters, word) + 1)
        self.label(self.exits.pop())

    def _kernel(self, call: _Call, offsets: Iterator[int | str]) -> None:
        nest, kernel, _ = call
        pointers = self._pointers(nest, offsets)
        if nest.parallel is None:
            self.line(f"call void {kernel}({', '.join(pointers)})")
        else:
            self._fork(kernel, pointers, nest.parallel.iterations, nest.parallel.most)

    def _pointers(self, nest: Nest, offsets: Iterator[int | str]) -> list[str]:
        return [f"ptr {self._pointer(*parameter, next(offsets))}" for parameter in nest.parameters]

    def _pass(self, arguments: list[str]) -> None:
        for i, argument in enumerate(arguments):
            self._set("%buffers", i, argument)

    def _fork_task(self, definition: str, count: int) -> None:
        with self.scope():
            self._fork(self.linker.define(definition), ["ptr %slots", f"ptr {self.counters}"], count, count)

    def _fork(self, task: str, arguments: list[str], count: int, most: int) -> None:
        self.linker.uses_threads, pool = True, self._slot(self.linker.arena - 1)
        self._pass(arguments)
        fork = self.assign(f"load ptr, ptr {self._offset(pool, 8 * FORK)}")
        self.line(f"call void {fork}(ptr {pool}, ptr {task}, ptr %buffers, i64 {count}, i64 {most})")

    def _break(self, statement: Break) -> None:
        is_set, rest = self._is_set(statement.operands[0], "i8"), f"rest{len(self.lines)}"
        if_set, if_clear = (self.exits[-1], rest) if statement.leaves_if else (rest, self.exits[-1])
        self.line(f"br i1 {is_set}, label %{if_set}, label %{if_clear}")
        self.label(rest)

    def _is_set(self, access: Access, kind: str) -> str:
        flag = address(access, self.linker.buffers[access.value], 0)
        place = self._pointer(flag.buffer, (), flag.buffer.offset + flag.buffer.itemsize * flag.offset)
        return self.assign(f"icmp ne {kind} {self.assign(f'load {kind}, ptr {place}')}, 0")

    def _fallback(self, statement: Fallback) -> None:
        """Return to Python: always, or for a check, only if its flag is set."""
        self.linker.fallbacks.append(statement)
        number = len(self.linker.fallbacks)
        if statement.call.only_if:
            is_set = self._is_set(statement.operands[-1], "i32")
            self.line(f"br i1 {is_set}, label %failed{number}, label %after{number}")
            self.label(f"failed{number}")
        self._return(number)

    def _return(self, number: int) -> None:
        """What follows is where Python can resume."""
        self._set(self.control, 0, self._word(self.counters, _STEP))
        self.line(f"ret i32 {number}")
        self.label(f"after{number}")

    def _pointer(self, buffer: Buffer, moves: Moves, offset: int | str) -> str:
        if buffer.slot is None:
            pointer = self._memory(buffer.private)
        else:
            pointer = self._slot(buffer.slot)
            if buffer.slot <= self.linker.moving:
                stride = self._word(self.control, FIRST_STRIDE + buffer.slot)
                current = self._word(self.counters, _STEP)
                if buffer.ahead:  # After the last step there is no next one, and nothing needs its result.
                    current = (current + 1).intrinsic("smin", self._word(self.control, 1) - 1)
                pointer = self._offset(pointer, (current * stride).name)
        for repeat, count in moves:
            pointer = self._offset(pointer, (self._counter(repeat) * (count * buffer.itemsize)).name)
        return self._offset(pointer, offset)

    def _memory(self, stride: int) -> str:
        """The arena, as far on as this thread's own buffers lie."""
        arena = self._slot(self.linker.arena)
        return self._offset(arena, (self._word(self.counters, _THREAD) * stride).name) if stride else arena

    def _counter(self, repeat: Repeat) -> Lanes:
        return self._word(self.counters, _FIRST_COUNTER + self.open.index(repeat))

    def _slot(self, slot: int) -> str:
        array = self.assign(f"load ptr, ptr {self._offset('%slots', _TUPLE_ITEMS + 8 * slot)}")
        return self.assign(f"load ptr, ptr {self._offset(array, _ARRAY_DATA)}")

    def _offset(self, pointer: str, count: int | str) -> str:
        return self.assign(f"getelementptr i8, ptr {pointer}, i64 {count}") if count else pointer

    def _word(self, pointer: str, word: int) -> Lanes:
        return Lanes(self, self.assign(f"load i64, ptr {self._offset(pointer, 8 * word)}"), INT64, 1)

    def _set(self, pointer: str, word: int, value: Lanes | str) -> None:
        self.line(f"store {value}, ptr {self._offset(pointer, 8 * word)}")
