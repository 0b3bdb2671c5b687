"""Finding code that may apply `is` to a size. No method of a symbol runs for that, and no watcher is told."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
from types import CodeType, FrameType
from typing import Any

_LOCALS = ("LOAD_FAST", "LOAD_DEREF", "STORE_FAST_LOAD_FAST")  # The starts of their names.


def tests_identity(frame: FrameType) -> bool:
    """Whether the frame's code has an `is` whose right side may be an int, as its variables stand."""
    return any(_may_be_int(frame, *operand) for operand in _right_sides(frame.f_code))


@functools.lru_cache(maxsize=4096)
def _right_sides(code: CodeType) -> list[tuple[dis.Instruction, list[str]]]:
    """For each `is`, the instruction that gives an object, and the attributes that are then taken."""
    listed = list(dis.get_instructions(code))
    sides = []
    for i, instruction in enumerate(listed):
        if instruction.opname == "IS_OP":
            before = [
                instruction,
                *(x for x in listed[:i][::-1] if x.opname != "EXTENDED_ARG" or x.is_jump_target),
            ]
            path = list(itertools.takewhile(lambda x: x.opname == "LOAD_ATTR", before[1:]))
            has_one_source = not any(x.is_jump_target for x in (instruction, *path))
            sides.append(
                (before[len(path) + 1] if has_one_source else instruction, [x.argval for x in path[::-1]])
            )
    return sides


def _may_be_int(frame: FrameType, root: dis.Instruction, attributes: list[str]) -> bool:
    value: Any
    if root.opname == "LOAD_CONST":
        value = root.argval
    elif root.opname == "LOAD_GLOBAL":
        value = frame.f_globals.get(root.argval, frame.f_builtins.get(root.argval))
    elif root.opname.startswith(_LOCALS):
        name = root.argval[-1] if type(root.argval) is tuple else root.argval  # Some load two variables.
        if name not in frame.f_locals:
            return False
        value = frame.f_locals[name]
    else:
        return True
    for attribute in attributes:
        value = inspect.getattr_static(value, attribute, 0)  # What only running code could tell may be one.
        if inspect.isdatadescriptor(value):
            return True
    return isinstance(value, int) and not isinstance(value, bool)
