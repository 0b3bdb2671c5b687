"""Two libraries that steps often use, and whose insides the watcher could only refuse: tqdm and PIL."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, Self

from .objects import Category, category_of, is_picture

if TYPE_CHECKING:
    from .watch import Watcher

_IMAGING = {f"PIL.Image{part}" for part in ("", "Chops", "Color", "Draw", "Enhance", "Filter", "Ops")}
_IMPURE = ("open", "save", "show", "effect_", "register_")  # These use files, the screen or random numbers.
_WRITES = ("put", "paste", "thumbnail", "Draw")  # These change their first argument.


class SilentBar:
    """Takes the place of a progress bar. A compiled call has no Python loop whose progress it could show."""

    def __init__(self, iterable: Iterable[Any] = (), *args: Any, initial: int = 0, **options: Any) -> None:
        self.iterable, self.n = iterable, initial

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterable)

    def __enter__(self) -> Self:
        return self

    def update(self, n: int = 1) -> None:
        self.n += n

    def close(self, *args: Any, **kwargs: Any) -> None:
        pass

    __exit__ = refresh = set_description = set_description_str = set_postfix = set_postfix_str = close


def silent_twin(function: Any) -> Any:
    """What to call in place of `tqdm` or `trange`. None for any other function."""
    if type(function) is not FunctionType and not issubclass(type(function), type):
        return None
    if str(function.__module__).partition(".")[0] != "tqdm":
        return None
    if function.__name__.endswith("range"):
        return lambda *bounds, **options: SilentBar(range(*bounds))
    return SilentBar if function.__name__.startswith("tqdm") else None


def guard_imaging(watcher: Watcher, frame: FrameType, module: str, arguments: list[Any]) -> bool:
    """If a frame only computes with pictures, guard those from outside by their pixels, and say so."""
    if module not in _IMAGING or frame.f_code.co_name.startswith(_IMPURE):
        return False
    if frame.f_code.co_name.startswith(_WRITES) and arguments and arguments[0] in watcher.reach:
        watcher.stop_for_change(watcher.reach.path(arguments[0]))
    others = [x for x in arguments if not is_picture(type(x))]
    found = watcher.attributes.read_inside(others, everything=True)
    if any(type(x) is FunctionType or category_of(type(x)) is Category.OPAQUE for x in (*others, *found)):
        return False
    reach = watcher.reach
    for picture in arguments:
        if (
            is_picture(type(picture))
            and picture in reach
            and watcher.attributes.is_new(picture, guard_imaging)
        ):
            reach.read_opaque(picture)
    return True
