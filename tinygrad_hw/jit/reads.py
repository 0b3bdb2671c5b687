"""What a piece of Python code can read from outside itself, judged from its bytecode."""

from __future__ import annotations

import dis
import functools
from collections.abc import Sequence
from types import CodeType
from typing import Any, NamedTuple

_DYNAMIC = {
    "getattr",
    "hasattr",
    "setattr",
    "delattr",
    "vars",
    "dir",
    "attrgetter",
    "methodcaller",
    "__dict__",
}
_METADATA = {"shape", "ndim", "size", "dtype"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR", "IMPORT_FROM"}
_NOISE = {"EXTENDED_ARG", "PRECALL", "PUSH_NULL", "NOP", "MAKE_CELL"}


class Use(NamedTuple):
    """How much of a value is read: the item at `keys`, and of that perhaps only the size."""

    keys: tuple[Any, ...] = ()
    size_only: bool = False


class Read(NamedTuple):
    kind: str  # "global", "cell", "module", "attribute", or "optional" for an attribute that may be absent.
    name: str
    use: Use
    line: tuple[str, int]


class Reads(NamedTuple):
    named: list[Read]
    dynamic: bool  # It also looks attributes up by names that are computed.


@functools.lru_cache(maxsize=4096)
def reads(code: CodeType, filename: str) -> Reads:
    """Code objects compare equal whatever their file, so that is part of the key."""
    instructions = [i for i in dis.get_instructions(code) if i.opname not in _NOISE]
    named, dynamic = [], False
    for at, instruction in enumerate(instructions):
        operation, name, following = instruction.opname, instruction.argval, instructions[at + 1 : at + 12]
        line = (filename, (instruction.positions and instruction.positions.lineno) or code.co_firstlineno)
        if operation in _ATTRIBUTE:
            kind = "attribute"
        elif operation.endswith(("_GLOBAL", "LOAD_NAME")):
            kind = "global"
        elif operation == "IMPORT_NAME":
            kind = "module"
        elif instruction.opcode in dis.hasfree or "_FAST" in operation:
            names = name if isinstance(name, tuple) else (name,)
            use = _use(following, _follows_len(instructions, at)) if operation == "LOAD_DEREF" else Use()
            named += [Read("cell", name, use, line) for name in names if name in code.co_freevars]
            continue
        else:
            continue
        named.append(
            Read(
                kind,
                name,
                _use(following, _follows_len(instructions, at)) if "LOAD" in operation else Use(),
                line,
            )
        )
        if name in _DYNAMIC:
            spelled = _spelled_attribute(following) if name.endswith("attr") else None
            named += [Read("optional", spelled, Use(), line)] if spelled else []
            dynamic = dynamic or spelled is None
    return Reads(named, dynamic)


def _is_constant(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(
        instruction.argval, str | int
    )


def _loads_attribute(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_ATTR", "LOAD_METHOD")


def _spelled_attribute(arguments: Sequence[dis.Instruction]) -> str | None:
    """The name in a call such as `getattr(a.b, "name")`."""
    rest = [instruction for instruction in arguments[1:] if not _loads_attribute(instruction)]
    ends = len(rest) > 1 and (
        rest[1].opname == "CALL" or (len(rest) > 2 and rest[2].opname == "CALL" and rest[2].arg == 3)
    )
    return rest[0].argval if ends and _is_constant(rest[0]) and isinstance(rest[0].argval, str) else None


def _use(following: list[dis.Instruction], after_len: bool) -> Use:
    """Recognise `x["a"][0]`, `x.shape` and `len(x)`, which depend on little of a large or busy `x`."""
    keys = []
    while len(following) > 1 and _is_constant(following[0]):
        if following[1].opname != "BINARY_SUBSCR" and following[1].argrepr != "[]":
            break
        keys.append(following[0].argval)
        following = following[2:]
    if not following:
        return Use(tuple(keys))
    is_length = following[0].opname == "CALL" and following[0].arg == 1 and after_len
    return Use(
        tuple(keys), is_length or (_loads_attribute(following[0]) and following[0].argval in _METADATA)
    )


def _follows_len(instructions: list[dis.Instruction], at: int) -> bool:
    """Whether the dotted name that ends at this instruction starts right after `len(`."""
    while at and _loads_attribute(instructions[at]):
        at -= 1
    starts = instructions[at].opname.startswith(("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST"))
    return starts and (instructions[at - 1].opname, instructions[at - 1].argval) == ("LOAD_GLOBAL", "len")
