"""What `profile` returns, and how it prints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ..nn.module import Module

K = TypeVar("K", bound=Hashable)

_ROWS, _TOTALS = 12, 8  # How many lines of each table are printed.
_NEARLY_ALL = 0.9


class Row(NamedTuple):
    """The work of one op, in one place and one phase, in one call of the step.

    Attributes:
        path: The innermost module, as "GPT.blocks.0.attention". Outside any module, the line, as
            "train.py:12". Or else "AdamW.step", or a name in brackets for time that is no op's.
        op: The function that the module or the line called.
        phase: "forward", "backward" or "update". It is empty for time that is no op's.
        seconds: Wall time.
        share: Its fraction of the step's time.
        operations: The multiplications and additions in its matrix products and convolutions.
        module: The module at `path`, or None.
        group: The path that it shares with like rows of repeated blocks, as "GPT.blocks.0-3.attention".
    """

    path: str
    op: str
    phase: str
    seconds: float
    share: float
    operations: int
    module: Module | None
    group: str

    @property
    def gflops(self) -> float:
        """Billions of `operations` a second."""
        return self.operations / self.seconds / 1e9 if self.seconds else 0.0


class Profile:
    """Where the time of one call goes. It prints as three short tables.

    Attributes:
        rows: Every row, the costliest first. Their shares add up to 1.
        calls: The number of calls that the rows are the mean of.
        seconds: The time of one call.
        operations: The arithmetic of one call's matrix products and convolutions.
    """

    def __init__(self, rows: Iterable[Row], calls: int) -> None:
        self.rows = sorted(rows, key=lambda row: -row.seconds)
        self.calls = calls
        self.seconds = _seconds(self.rows)
        self.operations = sum(row.operations for row in self.rows)

    def by_module(self) -> dict[str, float]:
        """The seconds under each path, the costliest first. A module's include those of its children."""
        groups = _grouped(self.rows, lambda row: _enclosing(row, row.path))
        return {path: _seconds(rows) for path, rows in groups.items()}

    def by_op(self) -> dict[str, float]:
        """The seconds of each op, the costliest first."""
        return {op: _seconds(rows) for op, rows in _grouped(self.rows, lambda row: [row.op]).items()}

    def __repr__(self) -> str:
        phases = _grouped(self.rows, lambda row: [row.phase or row.op.strip("()")])
        rate = f", {self.operations / 1e9:.3g} GFLOP at {_rate(self.rows)} GFLOP/s" if self.operations else ""
        heading = [
            f"{written_time(self.seconds)} a call (mean of {self.calls}){rate}",
            ", ".join(f"{phase} {_share(rows)}" for phase, rows in phases.items()),
        ]
        modules = _grouped(self.rows, lambda row: _enclosing(row, row.group))
        repeats = {  # A module that is little more than one child would only repeat that child's line.
            parent
            for path, rows in modules.items()
            if _seconds(rows) >= _NEARLY_ALL * _seconds(modules.get(parent := path.rpartition(".")[0], ()))
        }
        tables = [
            self._costliest(),
            _totals("by module", {path: rows for path, rows in modules.items() if path not in repeats}),
            _totals("by op", _grouped(self.rows, lambda row: [row.op])),
        ]
        return "\n\n".join(["\n".join(heading), *tables])

    def _costliest(self) -> str:
        groups = list(_grouped(self.rows, lambda row: [(row.group, row.op, row.phase)]).items())
        if rest := [row for _, rows in groups[_ROWS:] for row in rows]:
            groups[_ROWS:] = [((f"({len(groups) - _ROWS} more)", "", ""), rest)]
        lines = [
            [
                path,
                "" if op == path else op,
                phase,
                written_time(_seconds(rows)),
                _share(rows),
                _rate(rows) if op else "",
            ]
            for (path, op, phase), rows in groups
        ]
        return _table([["path", "op", "phase", "time", "share", "GFLOP/s"], *lines], names=3)


def _enclosing(row: Row, path: str) -> list[str]:
    """The path of a row's module, and those of the modules around it."""
    names = [path] if row.module is None else path.split(".")
    return [".".join(names[: depth + 1]) for depth in range(len(names))]


def _grouped(rows: Iterable[Row], keys: Callable[[Row], Iterable[K]]) -> dict[K, list[Row]]:
    """The costliest group comes first."""
    groups: dict[K, list[Row]] = defaultdict(list)
    for row in rows:
        for key in keys(row):
            groups[key].append(row)
    return dict(sorted(groups.items(), key=lambda group: -_seconds(group[1])))


def _totals(title: str, groups: dict[str, list[Row]]) -> str:
    lines = [[title, "time", "share", "forward", "backward", "GFLOP/s"]]
    for name, rows in list(groups.items())[:_TOTALS]:
        phases = [[row for row in rows if row.phase == phase] for phase in ("forward", "backward")]
        lines.append([name, written_time(_seconds(rows)), _share(rows), *map(_share, phases), _rate(rows)])
    return _table(lines, names=1)


def _table(lines: Sequence[Sequence[str]], names: int) -> str:
    """The first columns hold names, and the rest numbers."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{'<' if column < names else '>'}{width}" for column, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def _seconds(rows: Iterable[Row]) -> float:
    return sum(row.seconds for row in rows)


def written_time(seconds: float) -> str:
    """A duration in the unit that suits it."""
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_figure(seconds / size)} {unit}"
    return f"{_figure(seconds / 1e-6)} us"


def _share(rows: Sequence[Row]) -> str:
    return f"{sum(row.share for row in rows):.1%}" if rows else ""


def _rate(rows: Sequence[Row]) -> str:
    operations, seconds = sum(row.operations for row in rows), _seconds(rows)
    return _figure(operations / seconds / 1e9) if operations and seconds else ""


def _figure(number: float) -> str:
    if number >= 100:
        return f"{number:.0f}"
    return f"{number:.1f}" if number >= 10 else f"{number:.2f}"
