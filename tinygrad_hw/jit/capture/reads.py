"""What a piece of Python code can read from outside itself, judged from its bytecode."""

from __future__ import annotations

import dis
import functools
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

ANY_NAME = "*"  # An attribute whose name is computed.

_LOOKUPS = {"getattr", "hasattr", "setattr", "delattr", "vars", "dir", "attrgetter", "methodcaller"}
_METADATA = {"shape", "ndim", "size", "dtype"}
_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_ATTRIBUTES = _LOADS | {"STORE_ATTR", "DELETE_ATTR"}
_NOISE = {"EXTENDED_ARG", "PRECALL", "PUSH_NULL", "NOP", "MAKE_CELL"}


class Use(NamedTuple):
    """How a value is used: only the item at `keys`, perhaps only its size; or it is called, or replaced."""

    keys: tuple[Any, ...] = ()
    size_only: bool = False
    called: bool = False
    stored: bool = False
    optional: bool = False  # It is an attribute whose absence the code can notice.


WHOLE = Use()


class Read(NamedTuple):
    name: str
    use: Use
    line: tuple[str, int]


class Chain(NamedTuple):
    """A dotted name, such as `self.config.rate`."""

    kind: str  # Of its root: "global", "cell", "module", "parameter", or "computed" for any other value.
    root: Read
    attributes: list[Read]


def chains(code: CodeType) -> list[Chain]:
    return _chains(code, code.co_filename)  # Code objects compare equal whatever their file.


@functools.lru_cache(maxsize=4096)
def _chains(code: CodeType, filename: str) -> list[Chain]:
    return list(_Parser(code).chains())


def _names(instruction: dis.Instruction) -> tuple[Any, ...]:
    """Newer Pythons load or store two locals in one instruction."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


class _Parser:
    def __init__(self, code: CodeType) -> None:
        self.code, self.parameters = code, inspect.getargs(code).args
        self.instructions: list[dis.Instruction] = []
        self.joins: set[int] = set()  # Where a value may come from elsewhere than the instruction before.
        for instruction in dis.get_instructions(code):
            if instruction.is_jump_target:
                self.joins.add(len(self.instructions))
            if instruction.opname not in _NOISE:
                self.instructions.append(instruction)
        stores = [x for x in self.instructions if x.opname.startswith(("STORE_", "DELETE_"))]
        self.assigned = {name for x in stores if x.opname not in _ATTRIBUTES for name in _names(x)}

    def operation(self, at: int) -> str:
        return self.instructions[at].opname if 0 <= at < len(self.instructions) else ""

    def constant(self, at: int) -> Any:
        value = (
            self.instructions[at].argval if self.operation(at) in ("LOAD_CONST", "LOAD_SMALL_INT") else None
        )
        return value if isinstance(value, str | int) else None

    def calls_with(self, at: int, count: int) -> bool:
        return self.operation(at) == "CALL" and self.instructions[at].arg == count

    def global_at(self, at: int) -> Any:
        return self.instructions[at].argval if self.operation(at) == "LOAD_GLOBAL" else None

    def read(self, at: int, name: str, use: Use) -> Read:
        place = self.instructions[at].positions
        line = (self.code.co_filename, (place and place.lineno) or self.code.co_firstlineno)
        return Read(ANY_NAME if name == "__dict__" else name, use, line)

    def chains(self) -> Iterator[Chain]:
        explained: set[int] = set()  # The calls of `getattr` and the like whose object is known.
        end = 0
        while end < len(self.instructions):
            start, instruction = end, self.instructions[end]
            kind, (attributes, end) = self.kind(instruction), self.attributes_from(start)
            if self.global_at(start - 1) in _LOOKUPS and (name := self.looked_up(end, start)) is not None:
                attributes.append(self.read(start, name, Use(optional=True)))
                explained.add(start - 1)
            # Newer Pythons hand two cells to a closure in one instruction.
            for name in _names(instruction)[:-1] if "_FAST" in instruction.opname else ():
                if name in self.code.co_freevars:
                    yield Chain("cell", self.read(start, name, WHOLE), [])
            if kind == "computed":
                yield from [Chain(kind, self.read(start, "", WHOLE), attributes)] if attributes else ()
                continue
            root = self.read(start, _names(instruction)[-1], self.use(start, start))
            if root.name in self.assigned or instruction.opname == "LOAD_NAME" or kind == "module":
                yield Chain("computed", root, attributes)
                attributes = []
            yield Chain(kind, root, attributes)
        for at, instruction in enumerate(self.instructions):
            looks_up = isinstance(instruction.argval, str) and instruction.argval in _LOOKUPS
            unexplained = looks_up and at not in explained and self.constant(at) is None
            if unexplained or instruction.opname == "MATCH_CLASS":
                anything = self.read(at, ANY_NAME, WHOLE)
                yield Chain("computed", anything, [anything])

    def attributes_from(self, start: int) -> tuple[list[Read], int]:
        """The attributes of the dotted name that starts here, and where it ends."""
        instruction = self.instructions[start]
        first = end = start + (instruction.opname not in _ATTRIBUTES)
        while self.operation(end) in _ATTRIBUTES and (end == start or end not in self.joins):
            end += 1
            if self.operation(end - 1) not in _LOADS:
                break
        reads = [self.read(i, self.instructions[i].argval, self.use(i, start)) for i in range(first, end)]
        if instruction.opname in ("LOAD_SUPER_ATTR", "IMPORT_FROM"):
            reads.insert(0, self.read(start, instruction.argval, WHOLE))
        return reads, end

    def kind(self, instruction: dis.Instruction) -> str:
        operation, code = instruction.opname, self.code
        if operation.endswith(("_GLOBAL", "LOAD_NAME")):
            return "global"
        if instruction.opcode not in dis.hasfree and "_FAST" not in operation:
            return "module" if operation == "IMPORT_NAME" else "computed"
        name = _names(instruction)[-1]
        return "cell" if name in code.co_freevars else "parameter" if name in self.parameters else "computed"

    def use(self, at: int, start: int) -> Use:
        """Recognise `x["a"][0]`, `x.get("a")`, `x.shape` and `len(x)`, which depend on little of `x`."""
        instruction, keys = self.instructions[at], []
        if "LOAD" not in instruction.opname:
            return Use(stored=True)
        if instruction.opname == "LOAD_METHOD" or "NULL|self" in instruction.argrepr:
            return Use(called=True)
        at += 1
        while self.constant(at) is not None and (
            self.operation(at + 1) == "BINARY_SUBSCR" or self.instructions[at + 1].argrepr == "[]"
        ):
            keys.append(self.constant(at))
            at += 2
        attribute = self.instructions[at].argval if self.operation(at) in _LOADS else None
        with_default = self.operation(at + 2) == "LOAD_CONST" and self.calls_with(at + 3, 2)
        if (
            attribute == "get"
            and self.constant(at + 1) is not None
            and (self.calls_with(at + 2, 1) or with_default)
        ):
            return Use((*keys, self.constant(at + 1)))
        return Use(
            tuple(keys),
            attribute in _METADATA or (self.global_at(start - 1) == "len" and self.calls_with(at, 1)),
        )

    def looked_up(self, end: int, start: int) -> str | None:
        """The name that `getattr` or the like looks up, if this chain is its whole first argument."""
        depth, at = 0, end
        while self.operation(at) not in ("CALL", "") and at not in self.joins:
            instruction, at = self.instructions[at], at + 1
            if (depth := depth + dis.stack_effect(instruction.opcode, instruction.arg)) < 1:
                return None
        if not self.calls_with(at, depth + 1) or self.global_at(start - 1).endswith(("getter", "caller")):
            return None
        spelled = isinstance(self.constant(end), str) and at - end == depth
        return self.constant(end) if spelled else ANY_NAME
