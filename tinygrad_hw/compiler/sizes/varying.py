"""Serving the calls that no version for exact sizes accepts."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ...core.ownership import users_line
from ..capture.tracing import Traced
from ..errors import Line, RecompileWarning
from ..locks import compiling
from .calls import Call, Sizes
from .costs import Costs
from .eager import Eager
from .formulas import Unsupported
from .policy import History
from .variables import Variables

if TYPE_CHECKING:
    from .bucket import Bucket  # Most steps never need one, and it imports the passes.

MOST_KINDS = 256
MOST_BUCKETS = 12
RECENT = 256  # A new range spans at most so many of the latest sets of sizes.

_Found: TypeAlias = "tuple[Bucket, Any]"  # A version for a range, and what its `bind` gave.


class Served(NamedTuple):
    """The result of a call that has been served, which may itself be None."""

    result: Any


@dataclass
class _Kind:
    """The calls that differ only in their sizes."""

    history: History
    eager: Eager
    buckets: list[Bucket] = field(default_factory=list)  # The narrowest comes first.


class Varying:
    """What one jitted function knows of the sizes that it is called with."""

    def __init__(self, function: Callable[..., Any], title: str) -> None:
        self._function, self._title = function, title
        self._kinds: dict[Hashable, _Kind] = {}
        self._has_warned = False
        self.compilations = 0  # Of versions for a range.

    def note(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], traced: Traced, wants_tensors: bool
    ) -> None:
        """A version is being compiled for this call."""
        call = Call(args, kwargs)
        if call.kind not in self._kinds:
            if len(self._kinds) >= MOST_KINDS:
                del self._kinds[next(iter(self._kinds))]
            eager = Eager(self._function, traced.returned, wants_tensors)
            self._kinds[call.kind] = _Kind(History(Costs.of(traced)), eager)
        history = self._kinds[call.kind].history
        self._kinds[call.kind].eager.learn(traced)
        history.exact.add(call.sizes)
        history.add(call.sizes)

    def serve(self, args: tuple[Any, ...], kwargs: dict[str, Any], hits: int) -> Served | None:
        """Run a call, unless it is to get a version of its own. Such versions have had so many `hits`."""
        call = Call(args, kwargs)
        if (kind := self._kinds.get(call.kind)) is None:
            return None
        history = kind.history
        history.misses += 1
        found = _find(kind, call)
        if found is None:
            history.add_eager(call)
            if history.deserves_version(call, hits):
                return None
            if history.deserves_bucket():
                found = self._add_bucket(kind, call)
        else:
            history.add_padded(call, found[0].variables.rounded(call.sizes), found[0].sizes)
            if history.has_lost_enough(call):
                return None
            if top := history.narrower(call):
                found = self._add_bucket(kind, call, top)
        if found is None:
            return Served(kind.eager(call))
        bucket, (slots, padded_args, padded_kwargs) = found
        try:
            bucket.compiled.program.run(slots)
        except Exception:
            if not bucket.can_run_again:
                raise
        else:
            return Served(bucket.finish(call, slots, padded_args, padded_kwargs))
        return Served(kind.eager(call))  # Nothing has changed. The error must name true sizes.

    def _add_bucket(self, kind: _Kind, call: Call, top: Sizes | None = None) -> _Found | None:
        from .bucket import Bucket
        from .probes import Search

        history = kind.history
        # Every other attempt keeps to the sizes that have been seen, in case the others were the trouble.
        extrapolates = history.failures % 2 == 0
        seen = list(history.losses)[-RECENT:]
        variables = Variables(call, seen)
        history.note_attempt()
        try:
            if not variables.can_pad(call):
                raise Unsupported("an argument whose shape varies needs a gradient, or is no plain array")
            with compiling():
                search = Search(self._function, call, variables)
                probes = search.probes(seen, top and variables.point(top), extrapolates)
                bucket = Bucket(probes, variables, self._title)
            if any(map(bucket.covers, search.rejected)):
                raise Unsupported("it acts otherwise at some size within the range")
        except Exception as error:  # Eager code can still run the call, and raises any error that is due.
            history.failures += 1
            if not (extrapolates or kind.buckets or self._has_warned):
                self._has_warned = True
                _warn(self._title, error, users_line())
        else:
            self.compilations += 1
            kind.eager.learn(probes[0].traced)
            history.reset_losses()
            kind.buckets = [bucket, *kind.buckets[-MOST_BUCKETS:]]
            kind.buckets.sort(key=lambda x: call.elements(x.sizes))
        return _find(kind, call)

    def run_eagerly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a call that its compiled version cannot serve."""
        kind = self._kinds.get((call := Call(args, kwargs)).kind)
        return self._function(*args, **kwargs) if kind is None else kind.eager(call)


def _find(kind: _Kind, call: Call) -> _Found | None:
    return next(((bucket, bound) for bucket in kind.buckets if (bound := bucket.bind(call))), None)


def _warn(title: str, error: Exception, line: Line) -> None:
    message = (
        f"{title} runs eagerly at most sizes, because those of its arguments keep changing and no version "
        f"can serve a range: {error}. Pad the arguments to a few shapes, or pass a counter as a tensor."
    )
    warnings.warn_explicit(message, RecompileWarning, *(line or (title, 0)))
