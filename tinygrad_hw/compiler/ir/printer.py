"""A `ValueGraph` as text, with one line for each value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from . import values as ir
from .indices import Index
from .values import Value


class Names:
    """A value is `%` and its serial number in every printout. One that a later pass made is `%tmp`."""

    def __init__(self) -> None:
        self._names: dict[Value, str] = {}
        self._taken: Counter[str] = Counter()

    def __call__(self, value: Value) -> str:
        if value not in self._names:
            stem = "%tmp" if type(value) is Value else f"%{value.serial}"
            count = self._taken[stem]  # A scan's body numbers its values from 0 again.
            self._names[value] = f"{stem}.{count}" if count else stem
            self._taken[stem] += 1
        return self._names[value]

    def each(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self, values))


def format_graph(graph: ir.ValueGraph) -> str:
    """Values that nothing needs are left out."""
    name = Names()
    needed = {*graph.outputs, *graph.effects, *graph.arguments, *(old for old, _ in graph.state if old)}
    for value in reversed(graph.values):
        if value in needed:
            needed.update(value.operands)
    lines = [f"{name(x)}: {format_type(x)} = {_definition(x, name)}" for x in graph.values if x in needed]
    for old, new in graph.state:
        if new:
            lines.append(f"state {name(old) if old else 'unread'} <- {name(new)}")
    return "\n".join([*lines, f"return {name.each(graph.results)}".strip()])


def format_type(value: Value) -> str:
    """As in `float32[16, 8]`."""
    return f"{value.dtype}{list(value.shape)}"


def format_sum(terms: Iterable[tuple[int, str]], constant: int) -> str:
    """A linear expression, such as `2*i0 - i1 + 3`, from its coefficients and their variables."""
    parts = [f"{factor}*{variable}" for factor, variable in terms if factor]
    if constant or not parts:
        parts.append(str(constant))
    return f" {' + '.join(parts)}".replace("+ -", "- ").replace(" 1*", " ").replace("-1*", "-").strip()


def loop_terms(factors: Sequence[int]) -> list[tuple[int, str]]:
    """The loops, or the axes, are called `i0`, `i1` and so on."""
    return [(factor, f"i{loop}") for loop, factor in enumerate(factors)]


def format_form(form: ir.Form, operands: Iterable[str]) -> str:
    """As in `multiply(%4, %7)`."""
    settings = [f"{key}={setting!r}" for key, setting in form.settings]
    return f"{form.name}({', '.join([*operands, *settings])})"


def op_name(call: ir.Call) -> str:
    """The name of the primitive that a call of NumPy runs."""
    assert call.node.primitive is not None
    return call.node.primitive.name


def _format_index(index: Index) -> str:
    return f"[{', '.join(format_sum(loop_terms(row[:-1]), row[-1]) for row in index)}]"


def _definition(value: Value, name: Names) -> str:
    operands = name.each(value.operands)
    match value:
        case ir.Input():
            return "input"
        case ir.Constant():
            return "constant" if value.shape else f"constant {value.array!s}"
        case ir.Reindex():
            return operands + _format_index(value.index)
        case ir.Map():
            return format_form(value.form, map(name, value.operands))
        case ir.Reduce():
            return f"{value.combine.__name__}.reduce({operands})"
        case ir.Assemble():
            return f"assemble({'; '.join(_format_piece(piece, name) for piece in value.pieces)})"
        case ir.Call():
            return f"{'check' if value.only_if else 'numpy'} {op_name(value)}({operands})"
        case ir.Result():
            return f"result {value.position} of {operands}"
        case _:
            return f"{type(value).__name__.lower()}({operands})"


def _format_piece(piece: ir.Piece, name: Names) -> str:
    rows = f"rows {name(piece.rows)} on axis {piece.axis} " if piece.rows else ""
    return f"{rows}{_format_index(piece.place)} {'+=' if piece.accumulate else '='} {name(piece.source)}"
