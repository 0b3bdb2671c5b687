"""Derivatives of functions. Arguments and results may be nested lists, tuples and dicts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import tree
from ..core.graph import state, switched
from ..core.tensor import Tensor
from ..ops import asarray, zeros_like
from .pullback import Pullback, for_caller, map_given
from .vectorize import vmap

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _of_chosen(
    function: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any], has_aux: bool
) -> Pullback:
    """Call a function, to differentiate it by some of its arguments."""
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= position < len(args) for position in chosen):
        raise TypeError(f"argnums is {argnums}, but the function got {len(args)} positional arguments")
    if len({position % len(args) for position in chosen}) < len(chosen):
        raise ValueError(f"argnums is {argnums}, which names an argument twice")

    def of_chosen(*values: Any) -> Any:
        merged = list(args)
        for position, value in zip(chosen, values, strict=True):
            merged[position] = value
        return function(*merged, **kwargs)

    return Pullback(of_chosen, [args[position] for position in chosen], has_aux)


def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives `(value, gradient)`, or with `has_aux` `((value, aux), gradient)`."""

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        call = _of_chosen(function, argnums, args, kwargs, has_aux)
        if not isinstance(call.result, Tensor) or call.result.size != 1:
            what = (
                f"shape {call.result.shape}"
                if isinstance(call.result, Tensor)
                else f"a {type(call.result).__name__}"
            )
            raise ValueError(
                f"grad needs a function that returns one number, not {what}. "
                "Reduce it, pass has_aux=True, or use tg.jacobian."
            )
        gradients = call(asarray(np.ones(call.result.shape, call.result.dtype)), last=True)
        value = (call.result, call.aux) if has_aux else call.result
        return for_caller((value, gradients[0] if isinstance(argnums, int) else gradients), (args, kwargs))

    return differentiated


def grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one number, or with `has_aux` a number and anything else."""
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def vjp(function: Function, *primals: Any, has_aux: bool = False) -> Any:
    """The function's result, and a function from a gradient for that to a tuple of the primals' gradients."""
    call = Pullback(function, primals, has_aux)

    def pull_back(cotangent: Any) -> Any:
        return for_caller(call(cotangent), (primals, cotangent))

    result, aux = for_caller((call.result, call.aux), primals)
    return (result, pull_back, aux) if has_aux else (result, pull_back)


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The function's result, and its derivative along `tangents`. Both are tuples of arguments."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes its primals and its tangents as tuples: jvp(f, (x,), (v,))")
    for x, v in tree.pairs(primals, tangents, "tangents"):
        if v is not None and np.shape(x) != np.shape(v):
            raise ValueError(f"jvp got a tangent of shape {np.shape(v)} for a primal of shape {np.shape(x)}")
    call = Pullback(function, primals)
    # The backward pass is linear in the result's gradient, so its own backward pass runs forwards.
    floats = [x for x in tree.select(call.result, Tensor) if x.dtype.kind == "f"]

    def backward(seeds: list[Tensor]) -> Any:
        supply = iter(seeds)
        return call(
            tree.map_leaves(
                lambda x: next(supply) if isinstance(x, Tensor) and x.dtype.kind == "f" else x, call.result
            )
        )

    tracked = call.tracked or any(v.requires_grad for v in tree.select(tangents, Tensor))
    with switched("grad_enabled", state.grad_enabled and tracked):
        (slopes,) = Pullback(backward, [[zeros_like(x) for x in floats]])(tuple(tangents))
    by_output = dict(zip(floats, slopes, strict=True))
    derivative = tree.map_leaves(
        lambda x: by_output.get(x, zeros_like(x)) if isinstance(x, Tensor) else x, call.result
    )
    return for_caller((call.result, derivative), (primals, tangents))


def jacobian(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every derivative of the result by the arguments, in blocks of shape `result.shape + argument.shape`."""

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        call = _of_chosen(function, argnums, args, kwargs, has_aux)

        def blocks(output: Tensor) -> Any:
            def row(seed: Tensor) -> Any:
                return call(tree.map_leaves(lambda x: seed if x is output else None, call.result))

            rows = vmap(row)(
                asarray(np.eye(output.size, dtype=output.dtype).reshape(output.size, *output.shape))
            )
            rows = map_given(lambda x: x.reshape((*output.shape, *x.shape[1:])), rows)
            return rows[0] if isinstance(argnums, int) else rows

        result = map_given(blocks, call.result)
        return for_caller((result, call.aux) if has_aux else result, (args, kwargs))

    return differentiated


def hessian(function: Function, argnums: Argnums = 0) -> Function:
    """Every second derivative, in blocks of shape `result.shape + argument.shape + argument.shape`."""
    return jacobian(jacobian(function, argnums), argnums)
