"""Matching the arguments of a call to our parameters, when it has another library's names or order."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

SYNONYMS = {
    "dim": "axis", "dims": "axis", "dim1": "axis1", "dim2": "axis2", "keepdim": "keepdims", "diagonal": "k",
    "shifts": "shift", "steps": "num", "a_min": "min", "a_max": "max", "correction": "ddof",
    "end": "stop", "size": "shape",
}  # fmt: skip

# These are written in C, and have no signature to inspect before NumPy 2.4.
_STAND_INS: dict[Any, Callable[..., None]] = {
    np.asarray: lambda a, dtype=None, order=None: None,
    np.bincount: lambda x, weights=None, minlength=0: None,
    np.concatenate: lambda arrays, axis=0, out=None, *, dtype=None, casting="same_kind": None,
    np.dot: lambda a, b, out=None: None,
    np.inner: lambda a, b: None,
    np.where: lambda condition, x=None, y=None: None,
    np.zeros: lambda shape, dtype=None, order="C": None,
}

_BY_KEYWORD = "Pass several axes as one tuple, and other settings by keyword."


class UnsupportedArgument(TypeError):
    """A call sets a parameter of NumPy's that our function lacks, or to a value that it lacks."""

    def __init__(self, function: str, parameter: str, value: Any, advice: str = _BY_KEYWORD) -> None:
        super().__init__(
            f"{function} got a value of type {type(value).__name__} for NumPy's `{parameter}`, which it does "
            f"not support. {advice}"
        )
        self.parameter = parameter


def refuse_repeated(function: str, keywords: Collection[str], synonyms: dict[str, str]) -> None:
    """Raise for the first parameter that was given under two of its names."""
    meanings = [synonyms.get(key, key) for key in keywords]
    spellings = [key for key in keywords if meanings.count(synonyms.get(key, key)) > 1]
    raise TypeError(f"{function} got both {' and '.join(spellings)}, which are one setting; pass only one")


class NumpySignature:
    """Reads calls of a NumPy function, and restates them for our function of the same name."""

    def __init__(self, theirs: Callable[..., Any], ours: Callable[..., Any]) -> None:
        self.name, self.ours = theirs.__name__, ours
        parameters = inspect.signature(_STAND_INS.get(theirs, theirs)).parameters.values()
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self.operands = [p.name for p in positional if p.default is p.empty]
        self.options = [p.name for p in positional if p.default is not p.empty]
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        own = list(inspect.signature(ours).parameters) if self.defaults else []
        self.supported = {*own, *(other for other, name in SYNONYMS.items() if name in own)}
        # So many arguments mean the same to both functions.
        self.shared = len(self.operands)
        for option, name in zip(self.options, own[self.shared :], strict=False):
            if option != name:
                break
            self.shared += 1

    def restate(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The operands by position and all else by keyword, so that no order of ours matters."""
        count = len(self.operands)
        if self.options and len(args) > count:
            named = dict(zip(self.options, args[count:], strict=False))
            if len(args) > count + len(named) or not named.keys().isdisjoint(kwargs):
                order = ", ".join(self.operands + self.options)
                raise TypeError(f"{self.name} got too many arguments by position; NumPy's order is ({order})")
            args, kwargs = args[:count], named | kwargs
        settings = {}
        for key, value in kwargs.items():
            default = self.defaults.get(key, inspect.Parameter.empty)
            if value is default or (type(value) is str and value == default) or key in self.operands:
                continue
            if key not in self.supported:
                raise UnsupportedArgument(self.name, key, value)
            settings[key] = value
        if len(args) < count:
            args += tuple(kwargs[name] for name in self.operands[len(args) :])
        return args, settings


numpy_signature = functools.cache(NumpySignature)
