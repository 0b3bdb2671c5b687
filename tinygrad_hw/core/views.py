"""How a tensor stays linked to the one that it was taken from, although values are immutable.

A `View` is live: when its base has a new value, it is taken again from that, the next time it is read.
A `Snapshot` keeps its value. A write to either reaches the base; `writes.py` does that.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .graph import Array, Shape, state
from .strides import Strides, row_major
from .tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

Take: TypeAlias = Callable[[Tensor], Tensor]
Put: TypeAlias = Callable[[Tensor, Tensor], Tensor]  # From the whole and its new part, the new whole.

_LARGE = 1024  # Elements.
_FEW_PARTS = 16


class Version:
    """One value of a base. The first link makes it, and it ends with the base's next write.

    It holds the array, so that a compiled step, which overwrites only what nothing else holds, notices it.
    """

    __slots__ = ("__weakref__", "array", "limit", "parts", "predecessor", "taken")

    def __init__(self, array: Array) -> None:
        self.array = array
        self.parts: list[weakref.ref[Tensor]] = []  # The views of a large base.
        self.limit = _FEW_PARTS
        self.predecessor: weakref.ref[Version] | None = None  # Set where `.data =` changed the shape.
        self.taken: list[Tensor] | None = None  # While the value is only lent: the views taken of it.

    def add(self, part: Tensor) -> None:
        self.parts.append(weakref.ref(part))
        if len(self.parts) > self.limit:
            self.parts = [reference for reference in self.parts if reference() is not None]
            self.limit = 2 * len(self.parts) + _FEW_PARTS

    def __del__(self) -> None:
        """Or each small view that is kept, and never read again, would hold an old value of the whole."""
        for reference in self.parts:
            part = reference()
            if part is not None and 2 * (old := part._array).size < self.array.size:
                compact = old.copy()
                if part._array is old:  # Or else another thread has brought it up to date meanwhile.
                    part._array = compact


class Path(NamedTuple):
    """The steps from a base to a part of it, as a linked list, last step first."""

    take: Take
    put: Put | None  # None where elements may repeat, as in a broadcast.
    before: Path | None = None


class View(NamedTuple):
    """The link of a slice, reshape, transpose or broadcast."""

    base: Tensor
    version: Callable[[], Version | None]
    path: Path
    strides: Strides
    recorded: bool  # Whether gradients pass between the view and its base.
    base_shape: Shape
    base_is_tracked: bool

    def is_behind(self) -> bool:
        """Whether the base has changed since the view was taken."""
        own, version = self.base._now(), self.version()
        return version is None or own._version is not version or own._requires_grad != self.base_is_tracked


class Snapshot(NamedTuple):
    """The link of a detached tensor, or of one element. It keeps neither the base nor its graph alive."""

    base: Callable[[], Tensor | None]
    version: Callable[[], Version | None]
    path: Path | None
    strides: Strides
    recorded: bool = False
    beyond: Snapshot | None = None  # The base's own link, which a write follows once the base is gone.
    is_element: bool = False

    def is_behind(self) -> bool:
        """A snapshot never catches up."""
        return False


def returns_views(function: F) -> F:
    """Mark a composed function whose results stay linked to its argument. Those of others are copies."""
    vars(function)["returns_views"] = True
    return function


def strides_of(x: Tensor) -> Strides:
    """A tensor's logical strides."""
    own = x._now()
    return row_major(own._array.shape) if own._link is None else own._link.strides


def version_of(base: Tensor) -> Version:
    """What a link remembers, to tell later whether the base has changed."""
    own = base._now()
    if own._version is None:
        own._version = Version(own._array)
    return own._version


def link_view(x: Tensor, part: Tensor, take: Take, put: Put | None, strides: Strides) -> Tensor:
    """Make `part`, which is `take(x)`, a live view."""
    base, path, recorded = _origin(x, part)
    part._link = view_link(part, base, Path(take, put, path), strides, recorded)
    if state.innermost is not None and (taken := version_of(base).taken) is not None:
        taken.append(part)
    return part


def view_link(part: Tensor, base: Tensor, path: Path, strides: Strides, recorded: bool) -> View:
    """The link from `part` to the present value of `base`."""
    version = version_of(base)
    whole = version.array
    if whole.size >= _LARGE and state.innermost is None:
        version.add(part)
    return View(base, weakref.ref(version), path, strides, recorded, whole.shape, base._now()._requires_grad)


def link_element(x: Tensor, element: Tensor, take: Take, put: Put) -> Tensor:
    """One element keeps its value, as NumPy's scalars do. PyTorch's `x[0].zero_()` still reaches `x`."""
    base, path, recorded = _origin(x, element)
    element._link = _snapshot(base, Path(take, put, path), (), recorded, is_element=True)
    return element


def link_snapshot(x: Tensor, detached: Tensor) -> Tensor:
    """Make `detached`, which has the value of `x`, a snapshot of it."""
    base, path, _ = _origin(x, detached)
    detached._link = _snapshot(base, path, strides_of(x), recorded=False)
    return detached


def strides_alone(strides: Strides) -> Snapshot:
    """A link to nothing, for a tensor that is to reshape as a view with these strides does."""
    return Snapshot(lambda: None, lambda: None, None, strides)


def _origin(x: Tensor, part: Tensor) -> tuple[Tensor, Path | None, bool]:
    """The base for a part of `x`, the path from it to `x`, and whether the part's gradient reaches it.

    Views of views share one base. A view that has been made a leaf is a base itself: gradients stop there.
    """
    own = x._now()
    link, recorded = own._link, part._requires_grad == own._requires_grad
    if type(link) is View and (link.recorded or not own._requires_grad):
        return link.base, link.path, recorded and link.recorded
    return x, None, recorded


def _snapshot(
    base: Tensor, path: Path | None, strides: Strides, recorded: bool, is_element: bool = False
) -> Snapshot:
    version = weakref.ref(version_of(base))
    beyond = base._now()._link
    if type(beyond) is View:
        beyond = _snapshot(beyond.base, beyond.path, beyond.strides, beyond.recorded)
    return Snapshot(
        weakref.ref(base), version, path, strides, recorded, beyond and _living(beyond), is_element
    )


def _living(link: Any) -> Any:
    """The link, led past any bases that are gone. None if no base is left."""
    while type(link) is Snapshot and link.base() is None:
        if (beyond := link.beyond) is None:
            return None
        path = joined(beyond.path, link.path)
        link = beyond._replace(path=path, strides=link.strides, recorded=link.recorded and beyond.recorded)
    return link


def base_of(own: Tensor) -> tuple[Tensor, View | Snapshot] | None:
    """The tensor that a write to this one reaches next, and the link to it."""
    link = _living(own._link)
    if link is None:
        return None
    return (link.base if type(link) is View else link.base()), link


def bases(x: Tensor, live: bool = False) -> Iterator[Tensor]:
    """The tensors that a write to `x` reaches; or, if `live`, those whose writes `x` sees."""
    while (found := base_of(x._now())) is not None and (not live or type(found[1]) is View):
        x = found[0]
        yield x


def steps(path: Path | None) -> list[Path]:
    """A path's steps, from the base onwards."""
    found = []
    while path is not None:
        found.append(path)
        path = path.before
    return found[::-1]


def joined(first: Path | None, second: Path | None) -> Any:
    """The steps of one path, and then those of another."""
    for step in steps(second):
        first = step._replace(before=first)
    return first
