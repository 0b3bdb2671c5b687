"""What Python's stack says of an op: the functions that it ran in, and the user's names for tensors."""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ...core.dtypes import NUMBERS
from ...core.ownership import is_library
from ...nn.utils import clip_grad_norm_, clip_grad_value_
from ...optim.swa_utils import AveragedModel
from .calls import literal
from .surroundings import STEPPERS

_CLIPPERS = {clip_grad_norm_.__code__, clip_grad_value_.__code__}
_METHODS = {"step": STEPPERS, "update_parameters": (AveragedModel,)}


class Caller(NamedTuple):
    """A running function of the user's, or one that is known to update weights, gradients or rates."""

    code: CodeType
    owner: Any  # Its `self`.
    numbers: str  # Its plain arguments, as `max_norm=1`.
    updates: bool

    @property
    def key(self) -> tuple[CodeType, int]:
        return self.code, id(self.owner)


def frames(innermost: FrameType | None, outside: FrameType | None) -> Iterator[FrameType]:
    while innermost is not None and innermost is not outside:
        yield innermost
        innermost = innermost.f_back


class Callers:
    """Reads stacks. It reads a frame's arguments only once, since that is slow."""

    def __init__(self) -> None:
        self._known: dict[FrameType, Caller | None] = {}  # The frames of the latest stack.

    def on(self, stack: Iterator[FrameType]) -> list[Caller]:
        """The outermost first."""
        known = self._known
        self._known = {f: known[f] if f in known else _caller(f) for f in stack if _is_of_interest(f.f_code)}
        return [caller for caller in reversed(self._known.values()) if caller is not None]


def _is_of_interest(code: CodeType) -> bool:
    if is_library(code.co_filename):
        return code.co_name in _METHODS or code in _CLIPPERS
    return not code.co_name.startswith("<") and not code.co_filename.endswith("contextlib.py")


def _caller(frame: FrameType) -> Caller | None:
    code, variables = frame.f_code, frame.f_locals
    arguments = {name: variables.get(name) for name in code.co_varnames[: code.co_argcount]}
    owner = arguments.get("self")
    updates = code in _CLIPPERS or isinstance(owner, _METHODS.get(code.co_name, ()))
    if is_library(code.co_filename) and not updates:
        return None
    numbers = {name: x for name, x in arguments.items() if type(x) in NUMBERS and type(x) is not bool}
    return Caller(code, owner, ", ".join(f"{name}={literal(x)}" for name, x in numbers.items()), updates)
