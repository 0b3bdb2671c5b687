"""The rules that a `Plan` keeps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..ir.values import Constant, Input, Value
from ..ir.verifier import require, verify_index
from .statements import Access, Kernel, Plan, Repeat, Statement, Term


def verify_plan(plan: Plan) -> None:
    """Raise `InvalidIR` unless all that is read has been written, and nothing is overwritten too soon."""
    statements = [*plan.prologue, *plan.statements]
    before = [values[0] for values in plan.state if values and isinstance(values[0], Input)]
    verify_statements(statements, given={*plan.arguments, *plan.upcoming.values(), *before})

    written = {value for statement in statements for value in statement.writes}
    after = [value for values in plan.state for value in values if not isinstance(value, Input)]
    for value in [*plan.results, *after, *plan.uncommitted.values()]:
        require(value in written or not value.size, "an output", "is never written")
    require(written.isdisjoint([*plan.arguments, *before]), "an input", "is written")
    _verify_overwrites(statements, {values[1]: values[0] for values in plan.state if len(values) == 2})


def verify_statements(statements: Sequence[Statement], given: set[Value]) -> None:
    """`given` are the values that hold something before the first of them runs."""
    defined = set(given)
    for number, statement in enumerate(statements):
        place = f"statement {number}"
        if isinstance(statement, Kernel):
            _verify_kernel(statement, place)
        loads = statement.loads if isinstance(statement, Kernel) else statement.operands
        for value in (load.value for load in loads):
            is_defined = value in defined or isinstance(value, Constant) or not value.size
            require(is_defined, place, "reads a value that nothing has written")
        defined.update(statement.writes)
    _verify_repeats(statements)
    _verify_threads_write_apart(statements)


def _verify_kernel(kernel: Kernel, place: str) -> None:
    require(1 not in kernel.loops, place, "has a loop of one iteration")
    require(
        bool(kernel.reduced) == bool(kernel.combine), place, "needs reduced loops and a ufunc, or neither"
    )
    require(kernel.stores, place, "stores nothing")
    computed: set[Term | None] = {None}
    for term in kernel.terms:
        kinds = [x for x in (term.form, term.load, term.literal) if x is not None]
        require(len(kinds) == 1, place, "has a term that is not just one of form, load and literal")
        needed = [*term.operands, term.load.rows if term.load else None]
        require(computed.issuperset(needed), place, "uses a term before it is computed")
        computed.add(term)
    for store, term in kernel.stores:
        require(computed.issuperset([term, store.rows]), place, "stores a term that it does not compute")
    for access in kernel.accesses:
        _verify_access(access, kernel, place)
    result, _ = kernel.stores[-1]
    require(not any(any(row[kernel.kept : -1]) for row in result.index), place, "stores along a reduced loop")


def _verify_access(access: Access, kernel: Kernel, place: str) -> None:
    """It must stay in bounds in every iteration of the repeats, and for every row number."""
    require(set(access.moves) <= set(kernel.within), place, "moves with a repeat that it is not within")
    outer = [(repeat.count, move) for repeat, move in access.moves.items()]
    if access.rows:
        outer.append((access.row_count, access.row_step))
    loops = (*(count for count, _ in outer), *kernel.loops)
    index = tuple((*(move[axis] for _, move in outer), *row) for axis, row in enumerate(access.index))
    shape = (access.value.size,) if access.flat else access.value.shape
    verify_index(index, loops, shape, place)


def _verify_repeats(statements: Sequence[Statement]) -> None:
    """Within given outer repeats, a repeat is one unbroken run."""
    seen: set[tuple[Repeat, ...]] = set()
    previous: tuple[Repeat, ...] = ()
    for number, statement in enumerate(statements):
        place = f"statement {number}"
        for depth, repeat in enumerate(statement.within):
            outer, nesting = statement.within[:depth], statement.within[: depth + 1]
            goes_on = nesting == previous[: depth + 1]
            require(goes_on or nesting not in seen, place, "is within a repeat that has ended")
            seen.add(nesting)
            require(repeat.among in (None, *outer), place, "is outside the repeat that deals out its own")
            if repeat.parallel:
                require(not outer, place, "has a parallel repeat inside another repeat")
                require(isinstance(statement, Kernel), place, "calls NumPy from a thread of the pool")
        previous = statement.within


def _verify_threads_write_apart(statements: Sequence[Statement]) -> None:
    """In a parallel repeat, each thread writes its own part of a value, or a value that only it uses."""
    users: dict[Value, set[tuple[Repeat, ...]]] = defaultdict(set)
    for statement in statements:
        for access in statement.accesses:
            users[access.value].add(statement.within[:1])
    for number, statement in enumerate(statements):
        if isinstance(statement, Kernel) and statement.within and (threads := statement.within[0]).parallel:
            for store, _ in statement.stores:
                moves = any(threads in (repeat, repeat.among) for repeat in store.moves)
                is_private = len(users[store.value]) == 1
                require(moves or is_private, f"statement {number}", "lets several threads write one element")


def _verify_overwrites(statements: Sequence[Statement], replaces: dict[Value, Value]) -> None:
    """Old state is not read once the new state has taken its memory."""
    lost: set[Value] = set()
    for number, statement in enumerate(statements):
        require(
            lost.isdisjoint(statement.reads), f"statement {number}", "reads state that has been overwritten"
        )
        if not statement.within:  # Within a repeat, a kernel may overwrite just one chunk.
            lost.update(replaces[value] for value in statement.writes if value in replaces)
