"""When two parts count as the same: exactly, or but for their widths."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...ops import concatenate, stack
from ...ops.pointwise import elementwise
from ..diagram import Kind
from ..outlining.outline import Part, is_frozen
from ..tracing import settings


class Signature(NamedTuple):
    """Numbers that are equal for parts that are alike in that respect."""

    structure: int  # The ops, their frozen weights, and paths without their digits.
    shapes: int
    settings: int  # Of a module. A bare op can list the numbers that it has in each round.


def find_growing_lists(root: Part) -> None:
    """A dense block joins one list again and again, each time with a tensor more. Those ops are alike."""
    joins: dict[tuple[object, ...], Part] = {}
    for op in root.walk():
        if op.kind is Kind.OP and op.composed and op.function in (concatenate, stack):
            if (before := joins.get((op.function, *op.operands[:-1]))) is not None:
                op.extends, op.joins_list, before.joins_list = before, True, True
            joins[op.function, *op.operands] = op


def signatures_in(root: Part) -> dict[Part, Signature]:
    numbers: dict[Hashable, int] = {}
    signatures: dict[Part, Signature] = {}
    for part in reversed(list(root.walk())[1:]):  # The root has no like, and may hold a great many ops.
        structure: Hashable
        if part.result is None:
            inner = [signatures[child] for child in part.children]
            structure, shapes, chosen = zip(*inner, strict=True) if inner else ((), (), ())
            chosen = (chosen, *map(_settings, part.children))
        else:
            operands = [part.result, *part.operands[1:]] if starts_a_sum(part) else part.operands
            operands = operands[-1:] if part.joins_list else operands
            structure = part.result.ndim, *[(x.ndim, x.weak, is_frozen(x)) for x in operands]
            shapes = part.result.shape, *[x.shape for x in operands]
            chosen = _settings(part) if part.module_type else ()
        path = part.path and re.sub(r"\d+", "", part.path)
        structure = part.name, part.module_type, path, part.expanded, part.contents, part.inside, structure
        structure = structure, part.joins_list
        signatures[part] = Signature(
            numbers.setdefault(structure, len(numbers)),
            numbers.setdefault(shapes, len(numbers)),
            numbers.setdefault(chosen, len(numbers)),
        )
    return signatures


def _settings(part: Part) -> tuple[Hashable, ...]:
    is_op = part.result is not None
    return is_op and part.call and part.call.written, *settings.of_primitives(part.members)


def exactly(signatures: Sequence[Signature]) -> list[int]:
    """Equal numbers for equal signatures."""
    return _numbered(signatures)


def but_for_widths(signatures: Sequence[Signature]) -> list[int]:
    """Equal numbers for one structure. Settings may follow the shapes, as `groups` does, but no more."""
    variants: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    keys = []
    for structure, shapes, chosen in signatures:
        seen = variants[structure, shapes]
        keys.append((structure, seen.setdefault(chosen, len(seen))))
    return _numbered(keys)


def _numbered(keys: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def starts_a_sum(op: Part) -> bool:
    """Whether it is the `0 + x` with which Python's `sum` begins. It is like the additions that follow."""
    if len(op.operands) != 2 or not op.operands[0].weak:
        return False
    return op.function is elementwise.add and op.operands[0].value == 0


def is_library_layer(part: Part) -> bool:
    return settings.is_built_in(part.module)


def is_block(part: Part) -> bool:
    """Whether it is a module that is built of other modules."""
    return part.kind is Kind.MODULE and any(each.module_type for each in units_of(part))


def units_of(box: Part) -> list[Part]:
    """The ops and modules directly in a box, or in its repeats."""
    return [x for part in box.children for x in (units_of(part) if part.kind is Kind.REPEAT else [part])]
