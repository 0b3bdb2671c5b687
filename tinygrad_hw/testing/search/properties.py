"""`check_property`: a check on inputs and settings that Hypothesis draws, and shrinks if they fail."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.wording import counted
from ..check import check_gradients, what_matches
from ..findings import GradientError, InconclusiveError, Report
from ..reporting import progress, public_check
from ..structure.equivalence import check_equivalence
from .settings import require_used
from .trial import Trial

if TYPE_CHECKING:
    from ..strategies import Call
    from .cases import Cases

_MOST_SHRINKS = 300
_SHRINKING_SECONDS, _SHORTENING_SECONDS = 3.0, 7.0  # Of CPU time: Hypothesis's turn, and then ours.
_PATIENCE = 5  # The limit by the clock is this much longer, for a function that waits and uses no CPU time.
_MOST_NAMED = 8


class _StopSearchError(BaseException):
    """Ends the search at once. Hypothesis would catch an ordinary exception, and shrink that."""


@public_check
def check_property(
    fn: Any,
    signature: str | Callable[..., str] | None = None,
    domain: Any = None,
    *,
    settings: Mapping[str, Any] | None = None,
    reference: Callable[..., Any] | None = None,
    check: Callable[..., Report] | None = None,
    order: int = 1,
    backward: Callable[..., Any] | None = None,
    seed: int = 0,
    max_examples: int = 100,
    max_side: int = 4,
    broadcast: bool | None = None,
    domains: Any = None,
    examples: int | None = None,
    **options: Any,
) -> Report:
    """Check a function or module on drawn shapes, broadcasts, memory layouts, values and settings.

    A failure is shrunk, and `GradientError` shows it as code to paste. Rules must also leave their inputs and
    the incoming gradient unchanged. `order`, `backward`, `seed` and `options` are passed to the check.

    Args:
        signature: The inputs' shapes, as for a NumPy gufunc, "(n,k),(k,m)". Elementwise functions need none.
            It may name settings, as in "(n,heads*size)", or be a function of them that returns the text.
        domain: One for all inputs, or a list with one for each. It is `(low, high)` with both ends left out,
            `range(n)` for integers, the name of an axis or a setting for indices below it, `complex`, or
            None. `domains` is another name for it.
        settings: For each keyword argument of `fn`, a list, a range or a Hypothesis strategy to draw from,
            or one value. `fn` may then be a class, or a function that builds a layer.
        reference: A plain implementation to hold `fn` against, by `check_equivalence`.
        check: The check to run in place of `check_gradients`, such as `check_causality`.
        max_examples: How many to draw. `examples` is another name for it.
        max_side: The longest axis that is drawn.
        broadcast: Whether inputs also get leading axes. By default they do if the function takes them.

    Example:
        >>> check_property(tg.log, domain=(0, 10), max_examples=5).order
        1
    """
    from .cases import Cases  # It imports Hypothesis, which is slow.

    if not callable(fn) and not hasattr(fn, "forward"):
        raise TypeError(f"check_property takes a function or a module, not a {type(fn).__name__}")
    if (count := max_examples if examples is None else examples) < 1 or max_side < 1:
        raise ValueError(f"max_examples and max_side must be at least 1, not {count} and {max_side}")
    if not isinstance(settings, Mapping | None):
        raise TypeError(f"settings is a dict of choices, such as {{'stride': [1, 2]}}, not {settings!r}")
    check = check or (check_gradients if reference is None else check_equivalence)
    if (check is check_equivalence) == (reference is None):
        raise ValueError("check_equivalence needs a `reference`, and no other check takes one")
    chosen = {"order": order if order != 1 else None, "backward": backward, "seed": seed or None}
    options = {key: value for key, value in chosen.items() if value is not None} | options
    if check is check_gradients:
        options.setdefault("pure", True)
    require_used(settings or {}, fn, reference, signature, domain, domains)
    trial = Trial(fn, reference, check, options, seed, draws_settings=bool(settings))
    shortest = 1 if check in (check_gradients, check_equivalence) else min(2, max_side)
    sides = range(shortest, max_side + 1)
    cases = Cases(trial, signature, domains if domain is None else domain, settings or {}, broadcast, sides)
    return _Search(trial, cases, count).run()


def _key(call: Call) -> bytes:
    """Equal for calls that are the same, down to the arrays' layout."""

    def described(x: Any) -> Any:
        return (x.dtype, x.shape, x.flags.fnc, x.tobytes()) if isinstance(x, np.ndarray) else x

    parts = [*map(described, call.operands), *map(described, call.settings.values())]
    return hashlib.sha256(repr(parts).encode()).digest()


def _in_brief(call: Call) -> str:
    with np.printoptions(threshold=20):
        return ", ".join([*map(repr, call.operands), *_settings_of(call)])


def _settings_of(call: Call) -> list[str]:
    return [f"{name}={value!r}" for name, value in call.settings.items()]


@dataclass
class _Search:
    """The examples tried so far, by their outcome."""

    trial: Trial
    cases: Cases
    count: int
    passed: dict[bytes, tuple[Call, Report]] = field(default_factory=dict)
    failed: dict[bytes, Call] = field(default_factory=dict)
    undecided: dict[bytes, tuple[Call, InconclusiveError]] = field(default_factory=dict)
    refused: dict[bytes, tuple[Call, Exception]] = field(default_factory=dict)
    crash: Exception | None = None
    shrinks: int = 0
    deadlines: tuple[float, float] = (0.0, 0.0)  # For shrinking, in CPU time and by the clock.

    def run(self) -> Report:
        import hypothesis
        from hypothesis.errors import NoSuchExample, Unsatisfiable

        def fails(call: Call) -> bool:
            is_failure = self._fails(call)
            if self.trial.draws_settings:  # Many combinations may be invalid, so others take their place.
                hypothesis.assume(_key(call) not in self.refused)
            return is_failure

        settings = hypothesis.settings(
            max_examples=self.count, deadline=None, database=None, derandomize=False,
            verbosity=hypothesis.Verbosity.quiet, phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        )  # fmt: skip
        with suppress(NoSuchExample, Unsatisfiable, _StopSearchError):
            hypothesis.find(self.cases.strategy(), fails, settings=settings, random=Random(self.trial.seed))
        if self.crash is not None:
            raise self.crash
        if self.failed:
            with suppress(_StopSearchError):
                self._shorten()
            raise self._failure()
        self._require_enough_passes()
        return self._report()

    def _start_shrinking(self, seconds: float) -> None:
        self.shrinks = 0
        self.deadlines = time.process_time() + seconds, time.monotonic() + _PATIENCE * seconds

    def _fails(self, call: Call) -> bool:
        is_late = time.process_time() > self.deadlines[0] or time.monotonic() > self.deadlines[1]
        if self.failed and (is_late or self.shrinks >= _MOST_SHRINKS):
            raise _StopSearchError
        key = _key(call)
        if any(key in seen for seen in (self.passed, self.failed, self.undecided, self.refused)):
            return key in self.failed
        progress().stage = "shrinking" if self.failed else f"example {len(self.passed) + 1} of {self.count}"
        self.shrinks += 1
        try:
            outcome = self.trial.run(call)
        except GradientError:
            if not self.failed:
                self._start_shrinking(_SHRINKING_SECONDS)
            self.failed[key] = call
        except InconclusiveError as error:
            self.undecided[key] = call, error.with_traceback(None)
        except Exception as error:  # No finding of the check, so there is nothing to shrink.
            if not self.failed:
                error.add_note(f"It came from this example: {_in_brief(call)}")
                self.crash = error
                raise _StopSearchError from None
        else:
            if isinstance(outcome, Report):
                self.passed[key] = call, outcome
            else:
                self.refused[key] = call, outcome
        return key in self.failed

    def _smallest(self) -> Call:
        """Of failures of one size, the last is the furthest shrunk."""
        return min(reversed(self.failed.values()), key=self.cases.size)

    def _shorten(self) -> None:
        """Make each setting simpler and each axis shorter in turn, which Hypothesis is slow to do."""

        def shortens(name: str) -> bool:
            size = self.cases.size(call := self._smallest())
            return any(self.cases.size(x) < size and self._fails(x) for x in self.cases.smaller(call, name))

        self._start_shrinking(_SHORTENING_SECONDS)
        for name in 2 * self.cases.names(self._smallest()):  # A shorter axis may allow a simpler setting.
            while shortens(name):
                pass

    def _failure(self) -> GradientError:
        code = self.trial.code(call := self._smallest())
        try:
            self.trial.run(call, explained=True)
        except GradientError as error:
            error.example, error.settings, error.code = call.operands, call.settings, code
            error.args = (f"{error}\n\nThe smallest failing example, to paste:\n\n{code}",)
            return error
        raise InconclusiveError(f"this example failed once, but not when it was repeated:\n\n{code}")

    def _require_enough_passes(self) -> None:
        if len(self.undecided) > len(self.passed):
            call, reason = next(iter(self.undecided.values()))
            raise InconclusiveError(
                f"{len(self.undecided)} of {len(self.undecided) + len(self.passed)} examples could not be "
                f"decided; a `domain` may help. In this one, {reason}\n\n{self.trial.code(call)}"
            )
        if self.passed:
            return
        if not self.refused:
            raise InconclusiveError("no example could be drawn: a setting's strategy filters out every value")
        call, error = list(self.refused.values())[-1]
        error.add_note("The function refused every example. Does the signature fit it?")
        error.add_note(f"The last: {_in_brief(call)}")
        raise error

    def _report(self) -> Report:
        reports = [report for _, report in self.passed.values()]
        largest, roughest = max(reports, key=lambda r: r.elements), max(reports, key=lambda r: r.error)
        notes = self.cases.notes + [
            note
            for report in reports
            for note in report.notes
            if "left out" not in note and (report is roughest or not note.startswith("computes in"))
        ]
        skipped = {"could not be decided": len(self.undecided), "the function refused": len(self.refused)}
        notes += [f"not counted: {counted(x, 'example')} that {why}" for why, x in skipped.items() if x]
        notes += self._unchecked_settings()
        claim = largest.summary.partition(":")[0]
        if self.trial.check is check_gradients:
            claim = f"{what_matches(largest.order)} finite differences"
        summary = f"{claim} on {counted(len(reports), 'example')}"
        elements, notes = sum(report.elements for report in reports), list(dict.fromkeys(notes))
        return Report(
            summary, largest.shapes, elements, tuple(notes), largest.order, roughest.error, len(reports)
        )

    def _unchecked_settings(self) -> list[str]:
        """The values that were drawn, but never in a call that the function accepted."""
        checked = {value for call, _ in self.passed.values() for value in _settings_of(call)}
        missed = {
            value: f"never checked with {value}: {type(error).__name__}: {error}"
            for call, error in self.refused.values()
            for value in _settings_of(call)
            if self.trial.draws_settings and value not in checked
        }
        return list(missed.values())[:_MOST_NAMED]
