"""The registry of operations, through which `Tensor`'s methods and NumPy's functions reach `ops/`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from . import tree
from .graph import Scope, state
from .signatures import SYNONYMS, NumpySignature, UnsupportedArgument, numpy_signature, refuse_repeated

F = TypeVar("F", bound=Callable[..., Any])

OPS: dict[str, Callable[..., Any]] = {}


def composed(function: F) -> F:
    """Mark a function built from other ops: a drawing shows it under its own name.

    It also takes other spellings of its keywords, such as PyTorch's `dim` and `keepdim`.
    """
    own = inspect.getargs(inspect.unwrap(function).__code__).args
    synonyms = {other: ours for other, ours in SYNONYMS.items() if other not in own}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            if not args and "input" in kwargs and "input" not in own:  # PyTorch's name for the first.
                args = (kwargs.pop("input"),)
            given, kwargs = kwargs, {}
            for key in given:
                kwargs[synonyms.get(key, key)] = given[key]
            if len(kwargs) < len(given):
                refuse_repeated(function.__name__, given, synonyms)
        outer = state.scope
        state.scope = Scope(function.__name__, outer)
        try:
            if state.trace is None:
                result = function(*args, **kwargs)
            else:
                result = state.trace.call(function, args, kwargs)
        finally:
            state.scope = outer
        if getattr(result, "_link", result) is not None and "returns_views" not in marks:
            _unlink(result, (*args, *kwargs.values()))
        return result

    marks = vars(call)  # `views.returns_views` adds to these later.
    marks["synonyms"] = synonyms
    return cast(F, call)


def _unlink(result: Any, arguments: tuple[Any, ...]) -> None:
    """A computed result is no view, even if the last step to it was a reshape or a slice."""
    for part in result if isinstance(result, (tuple, list)) else [result]:
        if getattr(part, "_link", None) is not None and not any(part is x for x in arguments):
            part._now()._link = None


def register(function: F, name: str | None = None) -> F:
    """Make a function the target of the `Tensor` method and the NumPy function of its name, or of `name`."""
    name = name or function.__name__
    if name in OPS:
        raise ValueError(f"an operation called {name!r} is registered already; give this one another name")
    OPS[name] = function
    return function


def register_as(name: str) -> Callable[[F], F]:
    """`register` under another name: "Tensor.name" for a method alone, or "numpy.name" for NumPy alone."""
    return functools.partial(register, name=name)


def takes_arguments_of(inner: Callable[..., Any]) -> Callable[[F], F]:
    """Show the parameters of `inner` on a function that passes its arguments on to it."""

    def declare(function: F) -> F:
        vars(function)["__signature__"] = inspect.signature(inner)
        vars(function)["synonyms"] = vars(inner)["synonyms"]
        return function

    return declare


def op(function: F) -> F:
    """A registered, composed function."""
    return register(composed(function))


def op_in_two_orders(shared: int, *, flag_is_numpys: bool = False) -> Callable[[F], F]:
    """An op whose first `shared` parameters alone are in one order in NumPy and in PyTorch.

    The next is a boolean flag in only one of the two, so its type shows whose order a call has.
    The function itself lists its parameters in PyTorch's.
    """

    def declare(function: F) -> F:
        ours, theirs = composed(function), getattr(np, function.__name__)

        @functools.wraps(ours)
        def call(*args: Any, **kwargs: Any) -> Any:
            if len(args) > shared and isinstance(args[shared], (bool, np.bool_)) is flag_is_numpys:
                args, kwargs = numpy_signature(theirs, ours).restate(args, kwargs)
            return ours(*args, **kwargs)

        vars(call)["shared"] = shared
        return register(cast(F, call))

    return declare


def dispatch_ufunc(tensor: Any, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    """`Tensor.__array_ufunc__`: our op of the ufunc's name, or else NumPy's on the values."""
    if method == "__call__" and not kwargs and ufunc.__name__ in OPS:
        return OPS[ufunc.__name__](*args)
    return _call_on_arrays(getattr(ufunc, method), ufunc.__name__, args, kwargs)


@functools.cache
def _counterpart(function: Any) -> tuple[str, NumpySignature | None]:
    """A NumPy function's name, and how to call ours. An op registered as "numpy.name" comes first."""
    full_name = f"{function.__module__}.{function.__name__}"
    name = full_name.removeprefix("numpy.")
    ours = OPS.get(full_name) or OPS.get(name)
    return name, None if ours is None else numpy_signature(function, ours)


def dispatch_function(tensor: Any, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.__array_function__`: the same for NumPy's other functions, in NumPy's order of arguments."""
    name, signature = _counterpart(function)
    if signature is None:
        return _call_on_arrays(function, name, args, kwargs)
    if not kwargs and len(args) <= signature.shared:
        return signature.ours(*args)
    try:
        operands, settings = signature.restate(args, kwargs)
        return signature.ours(*operands, **settings)
    except UnsupportedArgument as error:
        unsupported = error.parameter
    return _call_on_arrays(function, name, args, kwargs, unsupported)


def _call_on_arrays(
    function: Any, name: str, args: Any, kwargs: dict[str, Any], unsupported: str = ""
) -> Any:
    """Leave a call that we do not implement to NumPy, unless that loses a graph or a write."""

    def is_tensor(value: Any) -> bool:
        return hasattr(value, "_concrete")

    def to_array(value: Any) -> Any:
        if not is_tensor(value):
            return value
        if value.requires_grad and state.grad_enabled:
            how = f"with the argument `{unsupported}`" if unsupported else "as it was called"
            if "out" in (unsupported, *kwargs):
                how = "into an ndarray (write `a = a + tensor`)"
            raise TypeError(
                f"np.{name} cannot be differentiated {how}. Declare it with tg.primitive, "
                "or pass tensor.detach() if no gradient should flow through it."
            )
        array = value._concrete(f"np.{name}, which has no traced form,").view()
        array.flags.writeable = False  # A function that writes to its argument must fail.
        return array

    args, kwargs = tree.map_leaves(to_array, (args, kwargs))
    return tree.map_leaves(lambda x: x.copy() if _is_read_only(x) else x, function(*args, **kwargs))


def _is_read_only(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.flags.writeable
