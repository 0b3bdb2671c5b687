"""Short ways to write what changes from one round of a repeat to the next."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

_MOST_ROUNDS = 12  # Whose sizes a shape lists.


def of_integers(numbers: Sequence[int]) -> str:
    """`3`, `0…11`, `0,2…10` or `0,2,1,3`."""
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    if steps in ({1}, {-1}):
        return f"{numbers[0]}…{numbers[-1]}"
    if len(steps) == 1 and len(numbers) > 3:
        return f"{numbers[0]},{numbers[1]}…{numbers[-1]}"
    return ",".join(map(str, numbers))


def of_names(names: Sequence[str]) -> str:
    """One name for several, which mostly differ only in their numbers: `blocks.0…11.mlp`."""
    pieces = [re.split(r"([0-9]{1,18})", name) for name in dict.fromkeys(names)]
    if any(each[::2] != pieces[0][::2] for each in pieces):
        return f"{names[0]} … {names[-1]}".strip()
    columns = [list(dict.fromkeys(column)) for column in zip(*pieces, strict=True)]
    return "".join(column[0] if len(column) == 1 else of_integers([*map(int, column)]) for column in columns)


def of_values(texts: Sequence[str]) -> str:
    """The values that one setting has in several layers: `2`, `0…11` or `2,4,8`."""
    if len(texts) > 3 and all(text.isdigit() for text in texts):
        return of_integers([*map(int, texts)])
    return ",".join(texts)


def of_rounds(texts: Sequence[str]) -> str:
    """What one number is in each round: `16`, `16/32/64`, `0…11`, `8/12…52` or `8/16 (11 times)`."""
    runs = [(text, len(list(same))) for text, same in itertools.groupby(_one_period(texts))]
    items = [x for text, n in runs for x in ([text] * n if n <= 3 else [f"{text} ({n:,} times)"])]
    if len(items) > 3 and all(item.isdigit() for item in items):
        return of_integers([*map(int, items)]).replace(",", "/")
    return "/".join(items)


def of_shapes(shapes: Sequence[tuple[int, ...]], as_ranges: bool = False) -> str:
    """One shape for several rounds, as `(2, 16/32/64)`. Many sizes `as_ranges` are `(7 to 14, 16)`."""
    if len(set(shapes)) == 1:
        return str(shapes[0])
    if len({len(shape) for shape in shapes}) > 1:
        return _shortened(of_rounds([*map(str, shapes)]))
    sizes = [_of_sizes(sizes, as_ranges) for sizes in zip(*shapes, strict=True)]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def _of_sizes(sizes: Sequence[int], as_range: bool) -> str:
    text = of_rounds([*map(str, sizes)])
    return f"{min(sizes)} to {max(sizes)}" if as_range and text.count("/") >= 4 else _shortened(text)


def _shortened(rounds: str) -> str:
    items = rounds.split("/")
    return "/".join(items if len(items) <= _MOST_ROUNDS else [*items[: _MOST_ROUNDS - 2], "…", items[-1]])


def of_texts(texts: Sequence[str]) -> tuple[str, list[str]]:
    """Texts as one, with an ellipsis for each number that changes, and a line of values for each ellipsis."""
    if len(set(texts)) == 1:
        return texts[0], []
    pieces = [
        re.split(r"((?<![\w.])-?(?:[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|inf\b))", text) for text in texts
    ]
    if any(each[::2] != pieces[0][::2] for each in pieces):
        return "…", [f"by round: {'; '.join(_one_period(texts))}"]
    columns = [_one_period(column) for column in zip(*pieces, strict=True)]
    text = "".join(column[0] if len(column) == 1 else "…" for column in columns)
    return text, [f"by round: {_of_numbers(column)}" for column in columns if len(column) > 1]


def _one_period(items: Sequence[str]) -> Sequence[str]:
    """A loop in a loop goes through its values again and again."""
    periods = (n for n in range(1, len(items) + 1) if len(items) % n == 0 and items[n:] == items[:-n])
    return items[: next(periods, len(items))]


def _of_numbers(texts: Sequence[str]) -> str:
    steps = {float(after) - float(before) for before, after in itertools.pairwise(texts)}
    if len(steps) == 1 and len(texts) > 4:
        return f"{texts[0]}, {texts[1]} … {texts[-1]}"
    return ", ".join(texts)
