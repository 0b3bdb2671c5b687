"""A few ops as one formula, such as `mean(softplus(-a)) + mean(softplus(b))`."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

from ...core.graph import Node
from ...ops import negative
from ...ops.movement.indexing import getitem
from ..tracing.calls import BLANK, literal
from ..tracing.notation import SYMBOLS
from .outline import Outline, Part

_LONGEST = 100
# How tightly operators bind, as in Python. The others always get brackets.
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "@": 2, "**": 4}
_NEGATION, _ATOM = 3, 5


class Formula(NamedTuple):
    text: str
    letters: dict[Node, str]  # For the values that it is given.


class _Term(NamedTuple):
    text: str
    precedence: int = _ATOM

    def above(self, precedence: int) -> str:
        """Its text as the operand of an operator."""
        return self.text if self.precedence > precedence else f"({self.text})"


def formula_of(ops: Sequence[Part], outline: Outline) -> Formula | None:
    """That of the last op's result. None if it is long, or cannot say all that the ops do."""
    terms: dict[Node | None, _Term] = {}
    letters: dict[Node, str] = {}
    unused = list(string.ascii_lowercase)
    for op in ops:
        for node in op.operands:
            if node in terms:
                continue
            if node.weak and node.value is not None:
                number = literal(node.value.item())
                terms[node] = _Term(number, _NEGATION if number.startswith("-") else _ATOM)
            elif unused and _arrives_on_an_edge(node, ops, outline):
                letters[node] = unused.pop(0)
                terms[node] = _Term(letters[node])
            else:
                return None
        term = _term(op, [terms[node] for node in op.operands])
        if term is None or len(term.text) > _LONGEST:
            return None
        terms[op.result] = term
    return Formula(terms[ops[-1].result].text, letters)


def _arrives_on_an_edge(node: Node, ops: Sequence[Part], outline: Outline) -> bool:
    """Weights and constants do not: a closed box keeps them inside."""
    if (producer := outline.producers.get(node)) is None:
        return node in (outline.recording.inputs or ())
    return producer not in ops and producer.unit is None


def _term(op: Part, operands: list[_Term]) -> _Term | None:
    if op.module_type or op.inside or (op.composed and op.users_call is None):
        return None
    if (symbol := SYMBOLS.get(op.function)) and len(operands) == 2:
        (left, right), precedence = operands, _PRECEDENCE.get(symbol, 0)
        if symbol == "**" or not precedence:
            return _Term(f"{left.above(_ATOM - 1)} {symbol} {right.above(_ATOM - 1)}", precedence)
        return _Term(f"{left.above(precedence - 1)} {symbol} {right.above(precedence)}", precedence)
    if op.function is negative:
        return _Term(f"-{operands[0].above(_NEGATION)}", _NEGATION)
    texts = [each.text for each in operands]
    if op.call is None or not op.call.written:
        return _Term(f"{op.name}({', '.join(texts)})")
    template = op.call.written
    if op.function is getitem:
        template, texts[0] = BLANK + template, operands[0].above(_ATOM - 1)
    if template.count(BLANK) != len(texts):
        return None
    return _Term(re.sub(BLANK, lambda _: texts.pop(0), template))
