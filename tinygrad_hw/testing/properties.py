"""`check_property`: `check_gradients` on inputs that Hypothesis draws, and shrinks if they fail."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.primitive import Primitive
from ..drawing.labels import counted
from ..nn import Module
from .check import check_subject, checking, subject_for, what_matches
from .findings import GradientError, InconclusiveError, Report
from .forms import input_names
from .pasting import as_code
from .signatures import Signature, domains_for
from .subject import REFUSALS, Evaluation, Subject

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from .strategies import Call

_MOST_SHRINKS, _SHRINKING_SECONDS = 300, 3.0


class _StopSearchError(BaseException):
    """Ends the search at once. Hypothesis would catch an ordinary exception, and shrink that."""


def check_property(
    fn: Callable[..., Any],
    signature: str | None = None,
    domain: Any = None,
    *,
    order: int = 1,
    backward: Callable[..., Any] | None = None,
    seed: int = 0,
    max_examples: int = 100,
    max_side: int = 4,
    broadcast: bool | None = None,
    domains: Any = None,
    examples: int | None = None,
    **options: bool,
) -> Report:
    """Check a function or module on drawn shapes, broadcasts, memory layouts and values.

    A failure is shrunk, and `GradientError` shows it as code to paste. Rules must also leave their inputs and
    the incoming gradient unchanged. `order`, `backward`, `seed` and `options` are `check_gradients`'s.

    Args:
        signature: The inputs' shapes, as for a NumPy gufunc, "(n,k),(k,m)". Elementwise functions need none.
        domain: One for all inputs, or a list with one for each. It is `(low, high)` with both ends left out,
            `range(n)` for integers, the name of an axis for indices along it, `complex`, or None.
            `domains` is another name for it.
        max_examples: How many to draw. `examples` is another name for it.
        max_side: The longest axis that is drawn.
        broadcast: Whether inputs also get leading axes. By default they do if the function takes them.

    Example:
        >>> check_property(tg.log, domain=(0, 10), max_examples=5).order
        1
    """
    from hypothesis import Phase, Verbosity, find, settings
    from hypothesis.errors import NoSuchExample

    if not callable(fn):
        raise TypeError(f"check_property takes a function or a module, not a {type(fn).__name__}")
    if (count := max_examples if examples is None else examples) < 1 or max_side < 1:
        raise ValueError(f"max_examples and max_side must be at least 1, not {count} and {max_side}")
    chosen = {"order": order if order != 1 else None, "backward": backward, "seed": seed, "pure": True}
    trial = _Trial(fn, {key: value for key, value in chosen.items() if value is not None} | options)
    drawn = trial.calls(signature, domains if domain is None else domain, broadcast, max_side)
    search = settings(
        max_examples=count, deadline=None, database=None, derandomize=False, verbosity=Verbosity.quiet,
        phases=[Phase.generate, Phase.shrink],
    )  # fmt: skip
    with suppress(NoSuchExample, _StopSearchError):
        find(drawn, trial.fails, settings=search, random=Random(seed))
    if trial.crash is not None:
        raise trial.crash
    if trial.failed:
        with suppress(_StopSearchError):
            trial.shorten()
        raise trial.failure()
    return trial.report(order)


@dataclass
class _Trial:
    """The examples tried so far, each under the code that repeats it."""

    function: Callable[..., Any]
    options: dict[str, Any]
    passed: dict[str, Report] = field(default_factory=dict)
    failed: dict[str, Call] = field(default_factory=dict)
    undecided: dict[str, InconclusiveError] = field(default_factory=dict)
    refused: dict[str, Exception] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    crash: Exception | None = None
    signature: Signature | None = None
    free_axes: list[str] = field(default_factory=list)  # The named axes that no input holds indices of.
    shrinks: int = 0
    shrinking_since: float = 0.0

    def calls(
        self, signature: str | None, domain: Any, broadcast: bool | None, max_side: int
    ) -> SearchStrategy[Call]:
        from . import strategies

        function = self.function
        if isinstance(function, Primitive) and domain is complex and signature is None:
            return strategies.calls(function, np.complex128, max_side)
        if isinstance(function, Primitive) and domain is None:
            if function.example is not None and signature is None:
                return strategies.calls(function, max_side=max_side)
            domain = function.domain
        if isinstance(domain, dict):
            names = input_names(function)
            domain = {names.index(key) if key in names else key: value for key, value in domain.items()}
        parsed = Signature.parse(
            signature := _implied_signature(function) if signature is None else signature
        )
        domains = domains_for(domain, parsed)
        self.signature, self.free_axes = parsed, [name for name in parsed.names if name not in domains]
        if broadcast is None and any(parsed.cores):
            broadcast = self._takes_leading_axes(parsed, domains, max_side)
        elif broadcast is None:
            broadcast = not self._takes_only_numbers(domains)
        drawn = strategies.inputs(signature, domains, broadcast, max_side)
        return drawn.map(lambda operands: strategies.Call(operands, {}))

    def _takes_only_numbers(self, domains: Sequence[Any]) -> bool:
        """As a function does that calls `float` or `math.exp`, or branches on its input."""
        from .strategies import values_inside

        def runs(shape: tuple[int, ...]) -> bool:
            operands = [np.full(shape, values_inside((), domain)) for domain in domains]
            with suppress(*REFUSALS, TypeError), checking():
                Evaluation(self._subject(self.function, operands))
                return True
            return False

        if runs((2,)) or not runs(()):
            return False
        self.notes.append("the function takes only single numbers, so no arrays were drawn")
        return True

    def _takes_leading_axes(self, signature: Signature, domains: Sequence[Any], max_side: int) -> bool:
        """A rule for plain matrices fails loudly on a stack of them, and is then not given any."""
        from .strategies import values_inside

        if "backward" in self.options or any(signature.batched):
            return False
        if isinstance(self.function, Primitive) and (self.function.core or self.function.elementwise):
            return True
        sides = {name: 2 + i for i, name in enumerate(signature.names)}
        shapes = [[sides.get(side) or int(side) for side in core] for core in signature.cores]
        batch = 1 + max(max_side, *(side for shape in shapes for side in shape))  # Like no other side.
        operands = [
            values_inside((batch, *shape), range(1) if isinstance(domain, str) else domain)
            for shape, domain in zip(shapes, domains, strict=True)
        ]
        with suppress(*REFUSALS, TypeError), checking():
            run = Evaluation(self._subject(self.function, operands))
            run.backward(np.ones_like(run.results))
            return True
        self.notes.append("the function or its rule takes no leading axes, so none were drawn")
        return False

    def _code(self, call: Call) -> str:
        return as_code(self.function, call.operands, call.settings, self.options)

    def _subject(self, function: Callable[..., Any], operands: Sequence[Any]) -> Subject:
        return subject_for(
            function, operands, self.options.get("backward"), self.options.get("traced", False)
        )

    def fails(self, call: Call) -> bool:
        if not self.failed:
            self.shrinking_since = time.process_time()
        elif self.shrinks >= _MOST_SHRINKS or time.process_time() > self.shrinking_since + _SHRINKING_SECONDS:
            raise _StopSearchError
        code = self._code(call)
        if not any(code in seen for seen in (self.passed, self.failed, self.undecided, self.refused)):
            self.shrinks += bool(self.failed)
            try:
                self._try(call, code, explained=False)
            except GradientError:
                self.failed[code] = call
            except Exception as error:  # No fault of a gradient, so there is nothing to shrink.
                if not self.failed:
                    error.add_note(f"It came from this example:\n\n{code}")
                    self.crash = error
                    raise _StopSearchError from None
        return code in self.failed

    def _try(self, call: Call, code: str, explained: bool) -> None:
        function = functools.partial(self.function, **call.settings) if call.settings else self.function
        try:
            with checking():
                if not Evaluation(subject := self._subject(function, call.operands)).outputs:
                    raise ValueError("there is nothing to check: the function returns no floating tensor")
        except REFUSALS as error:
            self.refused[code] = error
            return
        options = {key: value for key, value in self.options.items() if key not in ("backward", "traced")}
        try:
            self.passed[code] = check_subject(replace(subject, explained=explained), **options)
        except InconclusiveError as error:
            self.undecided[code] = error

    def _smallest(self) -> Call:
        """Of failures of one size, the last is the furthest shrunk."""
        return min(reversed(self.failed.values()), key=lambda call: sum(map(np.size, call.operands)))

    def shorten(self) -> None:
        """Cut rows and columns out of the smallest failure, which Hypothesis is slow to do."""
        self.shrinks, self.shrinking_since = 0, time.process_time()
        for name in self.free_axes:
            assert self.signature is not None
            while any(
                self.fails(self._smallest()._replace(operands=operands))
                for operands in self.signature.shortened(self._smallest().operands, name)
            ):
                pass

    def failure(self) -> GradientError:
        code = self._code(call := self._smallest())
        try:
            self._try(call, code, explained=True)
        except GradientError as failure:
            error = failure
        else:
            raise InconclusiveError(f"this example failed once, but not when it was repeated:\n\n{code}")
        error.example, error.code = call.operands, code
        error.args = (f"{error}\n\nThe smallest failing example, to paste:\n\n{code}",)
        return error

    def report(self, order: int) -> Report:
        if len(self.undecided) > len(self.passed):
            code, reason = next(iter(self.undecided.items()))
            raise InconclusiveError(
                f"{len(self.undecided)} of {len(self.undecided) + len(self.passed)} examples could not be "
                f"decided; a `domain` may help. In this one, {reason}\n\n{code}"
            )
        if not self.passed:
            code, error = list(self.refused.items())[-1]
            error.add_note(
                f"The function refused every example. Does the signature fit it? The last:\n\n{code}"
            )
            raise error
        reports = list(self.passed.values())
        notes = self.notes + [note for report in reports for note in report.notes if "left out" not in note]
        for skipped, why in (
            (self.undecided, "could not be decided"),
            (self.refused, "the function refused"),
        ):
            notes += [f"not counted: {counted(len(skipped), 'example')} that {why}"] * bool(skipped)
        largest, error_bound = max(reports, key=lambda r: r.elements), max(r.error for r in reports)
        summary = f"{what_matches(order)} finite differences on {counted(len(reports), 'example')}"
        elements = sum(report.elements for report in reports)
        return Report(
            summary, largest.shapes, elements, tuple(dict.fromkeys(notes)), order, error_bound, len(reports)
        )


def _implied_signature(function: Callable[..., Any]) -> str:
    """Rows for a module that starts with a linear layer; any other function is taken as elementwise."""
    if isinstance(function, Module):
        first = next((m for m in function.modules() if list(m.parameters(recurse=False))), None)
        if features := getattr(first, "in_features", None):
            return f"(n,{features})"
    if isinstance(function, Primitive) and any(function.core or ()):
        raise ValueError(f"{function.name} is not elementwise, so it needs a signature such as '(n,k),(k,m)'")
    forward = getattr(function, "forward", function)
    count = forward.nin if isinstance(forward, np.ufunc) else len(input_names(forward))
    return ",".join(["()"] * max(count, 1))
