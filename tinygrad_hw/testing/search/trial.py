"""One example of `check_property`: building the layer, running the check, and writing both as code."""

from __future__ import annotations

import functools
import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...core.ownership import is_library
from ..check import check_gradients, check_subject, checking, subject_for
from ..findings import ArchitectureError, Report
from ..numerics.subject import REFUSALS, Evaluation, Subject
from ..structure.equivalence import check_equivalence
from ..structure.specimen import Specimen
from .pasting import Program
from .settings import REJECTIONS, built, named_by, write_built

if TYPE_CHECKING:
    from ..strategies import Call

_OF_THE_SUBJECT = ("backward", "traced", "nondiff", "kwargs", "deliberate", "surrogate")  # For `subject_for`.


@dataclass
class Trial:
    """The fields are the arguments of `check_property`."""

    function: Callable[..., Any]
    reference: Callable[..., Any] | None
    check: Callable[..., Report]
    options: dict[str, Any]
    seed: int
    draws_settings: bool

    def run(self, call: Call, explained: bool = False) -> Report | Exception:
        """The check's report, or the error with which the function refused to be built or called."""
        refusals = REJECTIONS if self.draws_settings else REFUSALS
        try:
            functions = [built(each, call.settings, self.seed) for each in self._functions().values()]
            subject = self._accepted(functions[-1], call)
        except refusals as error:
            return error
        if self.check is check_gradients:
            options = {key: value for key, value in self.options.items() if key not in _OF_THE_SUBJECT}
            return check_subject(replace(subject, explained=explained), **options)
        if self.reference is not None:
            try:
                self._accepted(functions[0], call)
            except REJECTIONS as error:
                if _is_deliberate(error):
                    return error
                raise ArchitectureError(
                    "the fast one fails where the reference gives a result\n"
                    f"  {type(error).__name__}: {error}\n"
                    "  hint: to refuse such inputs on purpose, use `assert` or raise ValueError"
                ) from error
        return self.check(*functions, *call.operands, **self.options)

    def _functions(self) -> dict[str, Callable[..., Any]]:
        return {"model": self.function} | ({} if self.reference is None else {"reference": self.reference})

    def _accepted(self, function: Any, call: Call) -> Subject:
        with checking():
            run = Evaluation(self.subject(function, call.operands, call.settings))
        if not run.outputs:
            raise ValueError("there is nothing to check: the function returns no floating tensor")
        if self.draws_settings and not run.results.size:
            raise ValueError("there is nothing to check: the result is empty")
        return run.subject

    def subject(self, function: Any, operands: Sequence[Any], settings: Mapping[str, Any]) -> Subject:
        if self.check not in (check_gradients, check_equivalence):
            return Specimen(function, operands, imported=False).subject()
        options = {key: self.options[key] for key in _OF_THE_SUBJECT if key in self.options}
        backward, traced = options.pop("backward", None), options.pop("traced", False)
        if self._has_backward_method():
            function, backward = function.forward, getattr(function, backward.__name__)
        elif backward is not None:
            backward = self._backward_with(settings)
        return subject_for(function, operands, backward, traced, **options)

    def _has_backward_method(self) -> bool:
        """As in `check_property(Dense, ..., backward=Dense.backward)`."""
        backward = self.options.get("backward")
        if not (self.draws_settings and backward and inspect.isclass(self.function)):
            return False
        return getattr(self.function, getattr(backward, "__name__", ""), None) is backward

    def _backward_with(self, settings: Mapping[str, Any]) -> Any:
        backward = self.options["backward"]
        named = named_by(backward, settings) if self.draws_settings else {}
        return functools.partial(backward, **named) if named else backward

    def code(self, call: Call) -> str:
        """A program that repeats the check of one example."""
        program, options = Program(), dict(self.options)
        check = program.callee(self.check, "check")
        arguments = [
            write_built(program, role, function, call.settings, self.seed)
            for role, function in self._functions().items()
        ]
        arguments += map(program.spell, call.operands)
        if self._has_backward_method():
            arguments.append(f"backward={arguments[0]}.{options.pop('backward').__name__}")
            arguments[0] += ".forward"
        elif "backward" in options:
            options["backward"] = self._backward_with(call.settings)
        arguments += [f"{key}={program.spell(x, key)}" for key, x in options.items()]
        program.add(f"{check}({', '.join(arguments)})")
        return str(program)


def _is_deliberate(error: Exception) -> bool:
    """Whether the user's code turned an input down, and did not just run into an error of shape or index."""
    *_, last = traceback.extract_tb(error.__traceback__)
    is_refusal = isinstance(error, AssertionError | NotImplementedError | ValueError)
    return is_refusal and not is_library(last.filename)
