"""Bytecode, reduced to the few kinds of instruction that can reach outside a frame."""

from __future__ import annotations

import dis
import enum
import functools
import sys
from types import CodeType
from typing import Any, NamedTuple


class Effect(enum.IntEnum):
    """What an instruction does. The comments list its operands."""

    GLOBAL = enum.auto()
    SET_GLOBAL = enum.auto()
    CELL = enum.auto()  # The cell.
    SET_CELL = enum.auto()
    ATTRIBUTE = enum.auto()  # The object.
    SET_ATTRIBUTE = enum.auto()
    INHERITED = enum.auto()  # `super`, the class and the object.
    ITEM = enum.auto()  # The container and the key.
    SET_ITEM = enum.auto()  # The value if there is one, the container and the key.
    SET_SLICE = enum.auto()  # The value, the container and two bounds.
    CONTAINS = enum.auto()  # The key and the container.
    CALL = enum.auto()  # The function and its arguments. `name` lists the keywords.
    CALL_NAMED = enum.auto()  # The same, and then the keywords.
    CALL_UNPACKED = enum.auto()  # The function, the positional arguments and perhaps a dict.
    IN_PLACE = enum.auto()  # Those of `+=` and the like.
    OPERATOR = enum.auto()  # Those of arithmetic.
    INSPECT = enum.auto()  # Values that are compared or formatted.
    IDENTIFY = enum.auto()  # Those of `is`.
    ITERATE = enum.auto()
    TEST = enum.auto()  # A value whose truth or length is asked for.
    PASS = enum.auto()  # Values that are put in a container.
    RETURN = enum.auto()  # Or yield.
    MATCH = enum.auto()  # The subject, the class and the names of attributes.
    IMPORT_ALL = enum.auto()
    FUNCTION = enum.auto()  # It makes one.
    UNKNOWN = enum.auto()


class Instruction(NamedTuple):
    """What a bytecode instruction does, and where its operands and its result lie in the frame."""

    kind: Effect
    name: Any
    line: tuple[str, int]
    start: int  # Its operands are in the frame's slots from `start` to `stop`.
    stop: int
    following: int  # The offset of the next instruction.
    result: int  # The slot that then holds its result.


CALLS = (Effect.CALL, Effect.CALL_NAMED, Effect.CALL_UNPACKED)

_ALL = -1  # The instruction replaces all of its operands by one result, so its effect tells their number.

_OPERATIONS: list[tuple[Effect, int, str]] = [
    (Effect.GLOBAL, 0, "LOAD_GLOBAL LOAD_NAME LOAD_FROM_DICT_OR_GLOBALS"),
    (Effect.SET_GLOBAL, 0, "STORE_GLOBAL DELETE_GLOBAL"),
    (Effect.CELL, 0, "LOAD_DEREF LOAD_CLASSDEREF LOAD_FROM_DICT_OR_DEREF"),
    (Effect.SET_CELL, 0, "STORE_DEREF DELETE_DEREF"),
    (Effect.ATTRIBUTE, 1, "LOAD_ATTR LOAD_METHOD IMPORT_FROM"),
    (Effect.SET_ATTRIBUTE, 1, "STORE_ATTR DELETE_ATTR"),
    (Effect.INHERITED, 3, "LOAD_SUPER_ATTR"),
    (Effect.ITEM, 2, "BINARY_SUBSCR"),
    (Effect.SET_ITEM, 3, "STORE_SUBSCR"),
    (Effect.SET_ITEM, 2, "DELETE_SUBSCR"),
    (Effect.SET_SLICE, 4, "STORE_SLICE"),
    (Effect.CONTAINS, 2, "CONTAINS_OP"),
    (Effect.CALL, _ALL, "CALL"),
    (Effect.CALL_NAMED, _ALL, "CALL_KW"),
    (Effect.CALL_UNPACKED, _ALL, "CALL_FUNCTION_EX"),
    (Effect.OPERATOR, _ALL, "BINARY_OP BINARY_SLICE UNARY_NEGATIVE UNARY_POSITIVE UNARY_INVERT"),
    (Effect.INSPECT, _ALL, "COMPARE_OP FORMAT_VALUE FORMAT_SIMPLE FORMAT_WITH_SPEC CONVERT_VALUE"),
    (Effect.INSPECT, 2, "MATCH_KEYS"),
    (Effect.IDENTIFY, 2, "IS_OP"),
    (Effect.ITERATE, 1, "GET_ITER GET_YIELD_FROM_ITER UNPACK_SEQUENCE UNPACK_EX"),
    (Effect.ITERATE, 1, "LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE"),
    (Effect.TEST, 1, "TO_BOOL UNARY_NOT GET_LEN POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE"),
    (Effect.TEST, 1, "JUMP_IF_TRUE_OR_POP POP_JUMP_FORWARD_IF_TRUE POP_JUMP_BACKWARD_IF_TRUE"),
    (Effect.TEST, 1, "JUMP_IF_FALSE_OR_POP POP_JUMP_FORWARD_IF_FALSE POP_JUMP_BACKWARD_IF_FALSE"),
    (Effect.PASS, _ALL, "BUILD_TUPLE BUILD_LIST BUILD_SET BUILD_MAP BUILD_CONST_KEY_MAP BUILD_SLICE"),
    (Effect.PASS, _ALL, "BUILD_INTERPOLATION"),
    (Effect.RETURN, 1, "RETURN_VALUE YIELD_VALUE"),
    (Effect.PASS, 1, "LIST_APPEND SET_ADD"),
    (Effect.PASS, 2, "MAP_ADD"),
    (Effect.MATCH, 3, "MATCH_CLASS"),
    (Effect.IMPORT_ALL, 1, "IMPORT_STAR"),
    (Effect.FUNCTION, 0, "MAKE_FUNCTION"),
]
_KINDS = {name: (kind, count) for kind, count, names in _OPERATIONS for name in names.split()}
_INTRINSICS = {"INTRINSIC_UNARY_POSITIVE": "UNARY_POSITIVE", "INTRINSIC_IMPORT_STAR": "IMPORT_STAR"}

# These only move values about the frame, make new ones, or call special methods, whose frames are observed.
_LOCAL = """
    BEFORE_WITH BUILD_STRING BUILD_TEMPLATE CALL_INTRINSIC_1 CALL_INTRINSIC_2 CHECK_EG_MATCH CHECK_EXC_MATCH
    CLEANUP_THROW COPY COPY_FREE_VARS DELETE_FAST DELETE_NAME END_FOR END_SEND EXTENDED_ARG FOR_ITER
    IMPORT_NAME JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD KW_NAMES LIST_TO_TUPLE
    LOAD_ASSERTION_ERROR LOAD_BUILD_CLASS LOAD_CLOSURE LOAD_COMMON_CONSTANT LOAD_CONST LOAD_FAST
    LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_LOAD_FAST
    LOAD_LOCALS LOAD_SMALL_INT LOAD_SPECIAL MAKE_CELL MATCH_MAPPING MATCH_SEQUENCE NOP NOT_TAKEN POP_EXCEPT
    POP_ITER POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE POP_JUMP_FORWARD_IF_NONE
    POP_JUMP_FORWARD_IF_NOT_NONE POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE POP_TOP PRECALL PREP_RERAISE_STAR
    PUSH_EXC_INFO PUSH_NULL RAISE_VARARGS RERAISE RESUME RETURN_CONST RETURN_GENERATOR SEND
    SETUP_ANNOTATIONS SET_FUNCTION_ATTRIBUTE STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST STORE_NAME
    SWAP WITH_EXCEPT_START
"""
_HARMLESS = set(_LOCAL.split())
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_ENDS = {
    "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_FORWARD",
    "RAISE_VARARGS", "RERAISE", "RETURN_CONST", "RETURN_VALUE",
}  # fmt: skip


def instructions(code: CodeType) -> dict[int, Instruction | None]:
    """By offset, those that matter. None marks one that matters only because it follows one of them."""
    return _instructions(code, code.co_filename)  # Code objects compare equal whatever their file.


@functools.lru_cache(maxsize=4096)
def _instructions(code: CodeType, filename: str) -> dict[int, Instruction | None]:
    bytecode = dis.Bytecode(code)
    listed = list(bytecode)
    depths = _stack_depths(listed, bytecode.exception_entries)  # type: ignore[attr-defined]
    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    found: dict[int, Instruction | None] = {}
    keywords: tuple[str, ...] = ()
    constant = code  # The last one loaded, of which a function is then made.
    expressions: set[int] = set()  # The slots of generator expressions that are yet to be called.
    offset = 0  # An instruction starts at the prefixes that extend its argument.
    for raw, after in zip(listed, [*listed[1:], None], strict=True):
        following = after.offset if after else -1
        if raw.opname == "KW_NAMES":
            keywords = code.co_consts[raw.arg or 0]
        elif isinstance(raw.argval, CodeType):
            constant = raw.argval
        if raw.offset in depths and (known := _kind(raw)):
            kind, count = known
            stop = variables + depths[raw.offset]
            result = stop + _effect(raw, False) - 1
            start, name = result if count == _ALL else stop - count, raw.argval
            if kind is Effect.CALL and start in expressions:
                # From 3.15 on, this call itself starts to iterate, before the new frame gives any event.
                expressions.remove(start)
                kind, start = Effect.ITERATE, stop - 1
            elif kind is Effect.CALL:
                name, keywords = keywords, ()
            elif kind is Effect.FUNCTION and constant.co_name == "<genexpr>" and sys.version_info >= (3, 15):
                expressions.add(result - bool(constant.co_freevars))
            elif kind in (Effect.CELL, Effect.SET_CELL):
                start = raw.arg or 0
                stop = start + 1
            elif raw.opname == "BINARY_OP":
                name = raw.argrepr
            elif kind is Effect.UNKNOWN:
                name = raw.opname
            line = filename, (raw.positions and raw.positions.lineno) or code.co_firstlineno
            found[offset] = Instruction(kind, name, line, start, stop, following, result)
            found[following] = None
        if raw.opname != "EXTENDED_ARG":
            offset = following
    return found


def call_of(instruction: Instruction, operands: list[Any]) -> tuple[Any, list[Any], dict[str, Any]]:
    """The function and the arguments of a call. `*` of anything but a list or tuple gives one argument."""
    function, *args = operands
    if instruction.kind is Effect.CALL_UNPACKED:
        positional, named, *_ = [*args, {}]
        return function, list(positional) if type(positional) in (list, tuple) else [positional], dict(named)
    names = args.pop() if instruction.kind is Effect.CALL_NAMED else instruction.name
    count = len(args) - len(names)
    return function, args[:count], dict(zip(names, args[count:], strict=True))


def _kind(raw: dis.Instruction) -> tuple[Effect, int] | None:
    name = _INTRINSICS.get(raw.argrepr, raw.opname) if raw.opname == "CALL_INTRINSIC_1" else raw.opname
    if name == "BINARY_OP":
        if raw.argrepr == "[]":
            return Effect.ITEM, 2
        if raw.argrepr.endswith("="):
            return Effect.IN_PLACE, 2
    return None if name in _HARMLESS else _KINDS.get(name, (Effect.UNKNOWN, 0))


def _effect(raw: dis.Instruction, jump: bool) -> int:
    """How the stack grows. Older Pythons report what suits their compiler for three instructions."""
    if raw.opname == "CALL":
        return -1 - (raw.arg or 0)
    if raw.opname in ("PRECALL", "RETURN_GENERATOR"):
        return int(raw.opname == "RETURN_GENERATOR")
    return dis.stack_effect(raw.opcode, raw.arg, jump=jump)


def _stack_depths(listed: list[dis.Instruction], handlers: list[Any]) -> dict[int, int]:
    """The number of values on the stack before each instruction that can run."""
    positions = {raw.offset: position for position, raw in enumerate(listed)}
    pending = [(0, 0), *((x.target, x.depth + x.lasti + 1) for x in handlers)]
    depths: dict[int, int] = {}
    while pending:
        offset, depth = pending.pop()
        for position in range(positions[offset], len(listed)):
            raw = listed[position]
            if raw.offset in depths:
                break
            depths[raw.offset] = depth
            if raw.opcode in _JUMPS and raw.opname != "END_ASYNC_FOR":  # That one only points back.
                pending.append((raw.argval, depth + _effect(raw, True)))
            if raw.opname in _ENDS:
                break
            depth += _effect(raw, False)
    return depths
