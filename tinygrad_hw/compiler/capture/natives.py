"""What is known about functions that are not written in Python."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .objects import (
    MISSING,
    Category,
    category_of,
    is_pandas,
    is_python,
    native_base,
    package_of,
    package_of_class,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Pure functions, by what they do with their arguments. Any other may compare or print what those hold.
ASK_TYPE = _names("isinstance issubclass type id callable super __new__ abc_instancecheck abc_subclasscheck")
HAND_ON = _names("""
    enumerate zip list tuple dict iter next reversed sum any all min max sorted map filter reduce partial ref
    items keys values copy append __iter__ __init__ __len__ __getitem__ __setitem__ hash __hash__
""")
READ_ATTRIBUTES = _names("""
    attrgetter methodcaller call getattr hasattr vars dir __dir__ __reduce__ __reduce_ex__ __getstate__
""")
_WRITE = _names("""
    append appendleft extend extendleft insert pop popleft popitem remove discard clear add update setdefault
    sort reverse rotate move_to_end difference_update intersection_update symmetric_difference_update fromlist
    __setitem__ __delitem__ __iadd__ __isub__ __imul__ __ior__ __iand__ setitem delitem iadd isub imul iconcat
    heappush heappop heapify heapreplace heappushpop insort insort_left insort_right count_elements
""")
_WRITE_VALUES = _names(
    "__setitem__ __iadd__ __isub__ __imul__ setitem iadd isub imul copyto put putmask place"
)
# NumPy's functions of these names copy.
_WRITING_METHODS = _names("fill sort partition resize itemset setfield")
SETTINGS = _names("""
    getpid getcwd cpu_count sched_getaffinity getrecursionlimit isenabled locked getcontext __subclasses__
    sysconf digest hexdigest
""")
# These give NumPy's or SciPy's handling of floating-point errors, and NumPy's buffer size.
NUMERIC_SETTINGS = _names("_get_extobj_dict geterr")
_DRAWS = re.compile(
    r"(\b|_)(u?rand|getrandom|normal(\b|_)|uniform|bernoulli|binomial|multinomial|poisson|dropout|seed|rrelu"
    r"|(exponential|cauchy|geometric)_$|standard_gamma$|sample_dirichlet)"
)
# What a foreign function's name says that it does. An effect is best refused before it has happened.
_ACTS = re.compile(r"_*(set|reset|clear|enable|disable|push|register|start|stop|close|write|send)(_|$|[A-Z])")
_ASKS = re.compile(r"_*(get|is|has|find|search|match|fullmatch|lookup|peek|current)(_|$|[A-Z])")
_CHANGE_A_FRAME = _names("pop insert update isetitem __setitem__ __delitem__")
_TERMINAL_QUERIES = _names("fileno isatty get_terminal_size terminal_size")  # They only lay text out.


class Native(NamedTuple):
    """A call of compiled code. The object of a method is the first argument."""

    function: Any
    package: str
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    is_method: bool

    @property
    def values(self) -> list[Any]:
        return [*self.args, *self.kwargs.values()]


def describe(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Native:
    """A call of compiled code, with the package and the name by which it is known."""
    kind = type(function)
    if issubclass(kind, type):
        native = native_base(function)
        return Native(function, package_of_class(native), native.__name__, args, kwargs, False)
    name = str(getattr(function, "__name__", kind.__name__))
    holder = getattr(function, "__self__", None)
    if (owner := getattr(function, "__objclass__", None)) is not None:
        bound = [] if holder is None else [holder]
        return Native(function, package_of_class(owner), name, bound + args, kwargs, True)
    if kind.__name__ in ("builtin_function_or_method", "builtin_method", "cython_function_or_method"):
        if function.__module__ is not None or holder is None:
            return Native(function, package_of(function.__module__), name, args, kwargs, False)
        if type(holder) is types.ModuleType:
            return Native(function, package_of(holder.__name__), name, args, kwargs, False)
        native = native_base(holder if issubclass(type(holder), type) else type(holder))
        return Native(function, package_of_class(native), name, [holder, *args], kwargs, True)
    if not hasattr(function, "__name__"):  # An object, such as an `itemgetter`, is its own first argument.
        args = [function, *args]
    return Native(function, package_of_class(native_base(kind)), name, args, kwargs, False)


def is_native(function: Any) -> bool:
    """Whether calling this runs compiled code first."""
    kind = type(function)
    if issubclass(kind, type):
        return not is_python(kind, "__call__") and native_base(function) is not object
    return callable(function) and kind is not types.FunctionType and not is_python(kind, "__call__")


def unbound(function: Any, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, list[Any], dict[str, Any]]:
    """The call that a bound method or a partial makes."""
    while True:
        if type(function) is types.MethodType:
            function, args = function.__func__, [function.__self__, *args]
        elif issubclass(type(function), functools.partial) and not is_python(type(function), "__call__"):
            function, args, kwargs = function.func, [*function.args, *args], function.keywords | kwargs
        else:
            return function, args, kwargs


def draws(name: str) -> bool:
    """Whether a foreign function's name says that it draws. A trial call would move its generator."""
    return _DRAWS.search(name) is not None


def acts(name: str) -> bool:
    """Whether a foreign function's name says that it is called for its effect."""
    return _ACTS.match(name) is not None


def asks(name: str) -> bool:
    """Whether a foreign function's name says that it only looks, so that None is an answer."""
    return _ASKS.match(name) is not None


def changed_by(name: str, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    """What a call into another library writes to, by the conventions of PyTorch and pandas."""
    is_in_place = (name.endswith("_") and not name.endswith("__")) or kwargs.get("inplace") is True
    if args and (is_in_place or (name in _CHANGE_A_FRAME and is_pandas(type(args[0])))):
        return args[:1]
    out = kwargs.get("out")
    if out is None:
        return []
    return list(out) if type(out) is tuple else [out]


def given(call: Native) -> list[Any]:
    """The arguments, less the object that the function is bound to."""
    bound = (call.function, getattr(call.function, "__self__", MISSING))
    return call.args[1:] if call.args and any(call.args[0] is x for x in bound) else call.args


def is_harmless(call: Native, from_outside: list[Any]) -> bool:
    """The functions of impure standard modules that have no effect on a result."""
    if call.package == "sys":
        return not call.name.startswith("set")
    if call.name in _TERMINAL_QUERIES:
        return True
    if call.package == "io":  # Text in memory.
        kind = type(call.args[0]) if call.is_method else call.function
        return getattr(kind, "__name__", "") in ("StringIO", "BytesIO") and not from_outside
    return call.name in ("fspath", "sleep") or call.name.startswith("_path_")


def written_by(call: Native) -> Iterable[Any]:
    """The arguments that a pure function writes to."""
    name = call.name if call.name.endswith("_") else call.name.removeprefix("_")
    first = call.args[:1]
    out = call.kwargs.get("out")
    yield from out if type(out) is tuple else [out]
    if type(call.function) is np.ufunc:
        yield from call.args[call.function.nin :]
    elif call.package == "numpy" and name in ("at", "shuffle"):
        yield from call.args[1:2]
    elif first and category_of(type(first[0])) is Category.CONTAINER:
        yield from first if name in _WRITE and call.package != "numpy" else ()
    elif name in _WRITE_VALUES or (call.is_method and name in _WRITING_METHODS):
        yield from first
