"""Joining the kernels into one LLVM module, with functions that Python calls.

Such a function takes a tuple of arrays, the program's slots. Slot 0 is the control array of int64:
the first step, the step to stop before, and for each slot that moves, its stride in bytes from step to step.
It returns 0, or else the number of the check that failed, having stored the step in the control array.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .emit import KernelWriter
from .lanes import Function
from .nests import Address, Buffer, Nest
from .threads import FORK
from .tiling import Sharing

FIRST_STRIDE = 1  # Slot i has its stride at control[FIRST_STRIDE + i].

# Both are part of the stable layouts of CPython's tuples and NumPy's arrays.
_TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__


class Check(NamedTuple):
    flag: Address  # Of an int32.
    number: int


class Linker:
    def __init__(self, registers: int, moving: int, arena: int) -> None:
        """Slots 1 to `moving` move from step to step, and the thread pool comes just before slot `arena`."""
        self.registers, self.moving, self.arena = registers, moving, arena
        self.uses_threads = False
        self._kernels: dict[str, str] = {}
        self._segments: list[str] = []
        self._declarations: set[str] = set()

    @property
    def text(self) -> str:
        kernels = [f"define internal void @{name}{definition}" for definition, name in self._kernels.items()]
        return "\n".join([*sorted(self._declarations), *kernels, *self._segments])

    def add_segment(self, steps: Sequence[Nest | Check]) -> str:
        """Add a function that runs these steps, and return its name."""
        name, function = f"segment{len(self._segments)}", Function()
        most_buffers = max((len(step.addresses) for step in steps if isinstance(step, Nest)), default=1)
        function.lines.append(f"  %buffers = alloca ptr, i64 {most_buffers}")
        control = _data(function, 0)
        first, stop = (function.assign(f"load i64, ptr {_offset(function, control, 8 * i)}") for i in (0, 1))
        function.lines.append("  br label %step")
        function.label("step")
        function.lines.append(f"  %i = phi i64 [{first}, %entry], [%next, %again]")

        def pointer(buffer: Buffer) -> str:
            if buffer.slot is None:
                return _offset(function, _data(function, self.arena), buffer.offset)
            if buffer.slot > self.moving:
                return _data(function, buffer.slot)
            stride = function.assign(
                f"load i64, ptr {_offset(function, control, 8 * (FIRST_STRIDE + buffer.slot))}"
            )
            return _offset(function, _data(function, buffer.slot), function.assign(f"mul i64 %i, {stride}"))

        for step in steps:
            with function.scope():  # Fetching a pointer again is cheaper than keeping it across calls.
                if isinstance(step, Check):
                    place = _offset(function, pointer(step.flag.buffer), 4 * step.flag.offset)
                    is_set = function.assign(f"icmp ne i32 {function.assign(f'load i32, ptr {place}')}, 0")
                    failed, passed = f"failed{step.number}", f"passed{step.number}"
                    function.lines += [
                        f"  br i1 {is_set}, label %{failed}, label %{passed}",
                        f"{failed}:\n  store i64 %i, ptr {control}\n  ret i32 {step.number}\n{passed}:",
                    ]
                else:
                    writer = KernelWriter(step, self.registers)
                    kernel = self._kernels.setdefault(writer.definition, f"kernel{len(self._kernels)}")
                    self._declarations |= writer.function.declarations
                    pointers = [pointer(buffer) for buffer in writer.buffers]
                    if writer.sharing is None:
                        function.lines.append(
                            f"  call void @{kernel}({', '.join(f'ptr {x}' for x in pointers)})"
                        )
                    else:
                        self._fork(function, kernel, pointers, writer.sharing)
        function.lines += [
            "  br label %again\nagain:\n  %next = add i64 %i, 1",
            f"  %more = icmp slt i64 %next, {stop}",
            "  br i1 %more, label %step, label %done\ndone:\n  ret i32 0",
        ]
        self._segments.append(
            "\n".join([f"define i32 @{name}(ptr %slots) nounwind {{", *function.lines, "}"])
        )
        return name

    def _fork(self, function: Function, kernel: str, pointers: list[str], sharing: Sharing) -> None:
        self.uses_threads, pool = True, _data(function, self.arena - 1)
        for i, pointer in enumerate(pointers):
            function.lines.append(f"  store ptr {pointer}, ptr {_offset(function, '%buffers', 8 * i)}")
        fork = function.assign(f"load ptr, ptr {_offset(function, pool, 8 * FORK)}")
        counts = f"i64 {sharing.iterations}, i64 {sharing.most}"
        function.lines.append(f"  call void {fork}(ptr {pool}, ptr @{kernel}, ptr %buffers, {counts})")


def _offset(function: Function, pointer: str, count: int | str) -> str:
    return function.assign(f"getelementptr i8, ptr {pointer}, i64 {count}")


def _data(function: Function, slot: int) -> str:
    array = function.assign(f"load ptr, ptr {_offset(function, '%slots', _TUPLE_ITEMS + 8 * slot)}")
    return function.assign(f"load ptr, ptr {_offset(function, array, _ARRAY_DATA)}")
