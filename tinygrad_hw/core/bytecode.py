"""What a function reads: the names in its code, and the arguments that a gradient rule needs kept."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_METADATA = {"shape", "ndim", "size", "dtype"}  # A node answers these in place of its value.


def unread_values(rules: Iterable[Callable[..., Any]], count: int) -> list[int]:
    """Which of the result and `count` operands none of these rules reads."""
    reads = [_parameters_read(rule, 2 + count) for rule in rules]
    return [i for i in range(1 + count) if not any(read[i + 1] for read in reads)]


def reads_metadata(rules: Any) -> bool:
    """Whether a rule, or one in a list, may ask for the shape or dtype of a value that it does not read."""
    listed = [rules] if callable(rules) else rules or ()
    functions = [rule for rule in listed if isinstance(rule, types.FunctionType)]
    return any(not _METADATA.isdisjoint(rule.__code__.co_names) for rule in functions)


def _parameters_read(function: Callable[..., Any], count: int) -> list[bool]:
    """For each of `count` positional arguments, whether the function may read its values."""
    if not isinstance(function, types.FunctionType) or {"locals", "vars"} & set(function.__code__.co_names):
        return [True] * count
    return _read_by(function.__code__, count)


@functools.lru_cache(maxsize=256)  # Each scan makes a new rule from the same code.
def _read_by(code: types.CodeType, count: int) -> list[bool]:
    read = set(code.co_cellvars)
    for instruction, following in itertools.pairwise(dis.get_instructions(code)):
        if "LOAD_FAST" in instruction.opname:
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            only_metadata = following.opname == "LOAD_ATTR" and following.argval in _METADATA
            read.update(names[:-1] if only_metadata else names)
    parameters = list(code.co_varnames[: code.co_argcount])
    if code.co_flags & inspect.CO_VARARGS:
        parameters += [code.co_varnames[code.co_argcount + code.co_kwonlyargcount]] * count
    return [i < len(parameters) and parameters[i] in read for i in range(count)]


def names_in(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that some code names, with those of the functions defined in it."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from names_in(inner)
