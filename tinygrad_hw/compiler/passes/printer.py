"""A `Plan` as text: its slots, and then each kernel as a loop with its body."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..ir.printer import Names, format_form, format_sum, format_type, loop_terms, op_name
from .statements import Access, Break, Fallback, Kernel, Plan, Repeat, Statement, Term


def format_plan(plan: Plan) -> str:
    """The whole plan as text."""
    printer = StatementPrinter()
    name = printer.name
    lines = [f"result {name(x)}: {format_type(x)}" for x in plan.results]
    lines += [f"argument {name(x)}: {format_type(x)}" for x in plan.arguments]
    for piece, values in enumerate(plan.state):
        if new := plan.uncommitted.get(piece):
            lines.append(f"state {name.each(values) or 'unread'} <- {name(new)}: {format_type(new)}")
        else:
            lines.append(f"state {name.each(values)}: {format_type(values[0])}")
    lines += [f"own {name(x)}: {format_type(x)}" for x in plan.own]
    lines += [f"next {name(x)} is {name(upcoming)}" for x, upcoming in plan.upcoming.items()]
    prologue = printer.nested((statement.within, printer.statement(statement)) for statement in plan.prologue)
    lines += before_first_step(prologue)
    lines += printer.nested((statement.within, printer.statement(statement)) for statement in plan.statements)
    return "\n".join(lines)


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    """The lines, moved right by `depth` levels."""
    return ["  " * depth + line for line in lines]


def before_first_step(prologue: list[str]) -> list[str]:
    """The lines of a prologue under their heading, or none if it is empty."""
    return ["before the first step:", *indented(prologue)] if prologue else []


class StatementPrinter:
    """Loops are `i0`, `i1` and so on, the counters of repeats are `r0`, `r1`, and terms are `t0`, `t1`."""

    def __init__(self) -> None:
        self.name = Names()
        self._counters: dict[Repeat, str] = {}

    def statement(self, statement: Statement) -> list[str]:
        if isinstance(statement, Break):
            return [
                f"break {'if' if statement.leaves_if else 'unless'} {self._access(statement.operands[0], {})}"
            ]
        if isinstance(statement, Fallback):
            call = f"{op_name(statement.call)}({', '.join(self._access(x, {}) for x in statement.operands)})"
            if statement.call.only_if:
                return [f"check {call}"]
            return [f"{self.name.each(statement.results) or '_'} = numpy {call}"]
        loops = [f"i{loop} < {size}" for loop, size in enumerate(statement.loops)]
        return [f"for {', '.join(loops)}:" if loops else "once:", *indented(self.body(statement))]

    def body(self, kernel: Kernel) -> Iterator[str]:
        for repeat in kernel.within:  # So that they are numbered from the outside in.
            self._counter(repeat)
        terms = {term: f"t{number}" for number, term in enumerate(kernel.terms)}
        for term, register in terms.items():
            if term.form:
                yield f"{register} = {format_form(term.form, (terms[x] for x in term.operands))}"
            elif term.load:
                yield f"{register} = {self._access(term.load, terms)}"
            else:
                yield f"{register} = {term.dtype.type(term.literal)!s}"
        for store in kernel.stores:
            access, term = store
            stored = terms[term]
            if kernel.combine and store is kernel.stores[-1]:
                reduced = ", ".join(f"i{loop}" for loop in range(kernel.kept, len(kernel.loops)))
                stored = f"{kernel.combine.__name__}.reduce({stored}) over {reduced}"
            yield f"{self._access(access, terms)} {'+=' if kernel.accumulate else '='} {stored}"

    def nested(self, blocks: Iterable[tuple[tuple[Repeat, ...], list[str]]]) -> list[str]:
        """Each block of lines, under the heads of the repeats that it is within."""
        lines: list[str] = []
        entered: tuple[Repeat, ...] = ()
        for within, block in blocks:
            for depth, repeat in enumerate(within):
                if within[: depth + 1] != entered[: depth + 1]:
                    lines += indented([self._head(repeat)], depth)
            lines += indented(block, len(within))
            entered = within
        return lines

    def _head(self, repeat: Repeat) -> str:
        if repeat.kind != "counted":
            return f"{repeat.kind}:"
        kind = "parallel" if repeat.parallel else "repeat"
        head = f"{kind} {self._counter(repeat)} < {repeat.count}"
        return f"{head}, dealt among {self._counter(repeat.among)}:" if repeat.among else f"{head}:"

    def _counter(self, repeat: Repeat) -> str:
        return self._counters.setdefault(repeat, f"r{len(self._counters)}")

    def _access(self, access: Access, terms: dict[Term, str]) -> str:
        positions = []
        for axis, row in enumerate(access.index):
            parts = [(move[axis], self._counter(repeat)) for repeat, move in access.moves.items()]
            if access.rows:
                parts.append((access.row_step[axis], terms[access.rows]))
            positions.append(format_sum(parts + loop_terms(row[:-1]), row[-1]))
        return f"{self.name(access.value)}{'.flat' if access.flat else ''}[{', '.join(positions)}]"
