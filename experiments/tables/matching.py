"""Reading another file with the columns of a training file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from .features import Kinds, read_as
from .model import Origin
from .reading.cells import plain_name, shown
from .reading.column import Values
from .reading.dates import DateStyle
from .reading.header import Expected
from .reading.table import Format, Table, read_table
from .threads import map_in_threads


def read_like(origin: Origin, path: Path, format: Format, kinds: Kinds) -> Table:
    """If either file has no header, the columns are taken to be in the training file's order."""
    names = frozenset(map(plain_name, origin.names))
    missing = (*origin.missing, *format.missing)
    encoding = format.encoding or origin.encoding
    format = replace(format, encoding=encoding, missing=missing, missing_as_written=origin.missing_as_written)
    keys = (kind for kind in kinds.values() if kind and not isinstance(kind, DateStyle))
    categories = frozenset(filter(None, chain.from_iterable(keys)))
    table = read_table(path, format, Expected(names, categories, origin.decimal_commas))
    if not is_by_position(origin, table):
        return table
    width, whole = len(table.names), len(origin.names)
    if width == whole:
        return replace(table, names=origin.names)
    # An empty last column looks like a trailing separator, and would shift all that follow the target.
    is_clear = len(table.layout.first.cells) == width or origin.names[-1] == origin.target
    if width == whole - 1 and is_clear:
        return replace(table, names=[name for name in origin.names if name != origin.target])
    empty = " before its empty ones" if len(table.layout.first.cells) > width else ""
    raise ValueError(
        f"{table.header_place} has {width} columns{empty}, and no header to match "
        f"them by; give the training file's {whole} columns in its order, with or without the target, "
        "and NA for a gap"
    )


def is_by_position(origin: Origin, table: Table) -> bool:
    return not (origin.has_header and table.layout.has_header)


def positions(table: Table, names: Sequence[str]) -> dict[str, int]:
    found = {name: position for name in names if (position := table.find(name)) is not None}
    # Where the model has both `a` and `A`, one column cannot stand for the two.
    exact = {position for name, position in found.items() if table.names[position] == name}
    found = {name: at for name, at in found.items() if table.names[at] == name or at not in exact}
    if lacking := [f"'{shown(name)}'" for name in names if name not in found]:
        encoding = f", or pass --encoding if the file is not in {table.encoding}" if table.encoding else ""
        raise ValueError(
            f"{table.header_place}: the header lacks "
            f"{shown(', '.join(lacking), 400)}, which the model needs; add or rename the column{encoding}"
        )
    return found


def read_columns(table: Table, kinds: Kinds) -> dict[str, Values]:
    """Each named column, as the kind that it was in training."""
    found = positions(table, list(kinds))
    values = map_in_threads(lambda name: read_as(kinds[name], table.column(found[name])), found, len(table))
    return dict(zip(found, values, strict=True))
