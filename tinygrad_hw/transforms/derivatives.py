"""Derivatives of functions. Arguments and results may be nested lists, tuples and dicts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import tree
from ..core.derivatives import next_serial
from ..core.dtypes import is_inexact
from ..core.graph import state, switched
from ..core.tensor import Tensor
from ..ops import asarray, complex, where, zeros_like
from ..ops.checks import require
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
    """Like `grad`, but the new function returns the value too.

    Returns:
        A function that gives `(value, gradient)`, or with `has_aux` `((value, aux), gradient)`.

    Examples:
        >>> value, gradient = tg.value_and_grad(lambda x: x**2)(tg.tensor(3.0))
        >>> value.item(), gradient.item()
        (9.0, 6.0)
    """

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        call = _of_chosen(function, argnums, args, kwargs, has_aux)
        if not isinstance(call.result, Tensor) or call.result.size != 1:
            is_tensor = isinstance(call.result, Tensor)
            what = f"shape {call.result.shape}" if is_tensor else f"a {type(call.result).__name__}"
            raise ValueError(
                f"grad needs a function that returns one number, not {what}. "
                "Reduce it, pass has_aux=True, or use tg.jacobian."
            )
        if call.result.is_complex():
            raise TypeError(
                "grad needs a function that returns a real number, not a complex one. "
                "Take .real or .abs(), or use tg.jacobian."
            )
        gradients = call(asarray(np.ones(call.result.shape, call.result.dtype)), last=True)
        value = (call.result, call.aux) if has_aux else call.result
        gradient = gradients[0] if isinstance(argnums, int) else gradients
        return for_caller((value, gradient), (args, kwargs))

    return differentiated


def grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Turn a function that returns one number into the function that gives its gradient.

    Args:
        function: Its arguments may be tensors, arrays, or nested lists, tuples and dicts of them.
        argnums: The position of the argument to differentiate by, or several for a tuple of derivatives.
        has_aux: Whether the function returns a pair, whose second part is passed on as it is.

    Returns:
        A function of the same arguments. It gives a gradient with the structure and the shapes of the
        chosen argument, or with `has_aux` `(gradient, aux)`.

    Examples:
        >>> tg.grad(lambda x: (x**2).sum())(tg.tensor([1.0, 2.0])).tolist()
        [2.0, 4.0]
        >>> tg.grad(tg.grad(lambda x: x**3))(tg.tensor(2.0)).item()
        12.0
    """
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def vjp(function: Function, *primals: Any, has_aux: bool = False) -> Any:
    """Call a function, and return its vector-Jacobian product as a function (reverse mode).

    Args:
        function: The function to differentiate.
        *primals: Its arguments.
        has_aux: Whether the function returns a pair, whose second part is passed on as it is.

    Returns:
        `(result, pullback)`, or with `has_aux` `(result, pullback, aux)`. The pullback maps a gradient
        shaped like the result to a tuple with a gradient for each primal.

    Examples:
        >>> y, pullback = tg.vjp(lambda x: x**2, tg.tensor([1.0, 2.0]))
        >>> pullback(tg.tensor([1.0, 10.0]))[0].tolist()
        [2.0, 40.0]
    """
    call = Pullback(function, primals, has_aux)

    def pull_back(cotangent: Any) -> Any:
        return for_caller(call(cotangent), (primals, cotangent))

    result, aux = for_caller((call.result, call.aux), primals)
    return (result, pull_back, aux) if has_aux else (result, pull_back)


def _is_floating(value: Any) -> bool:
    return isinstance(value, Tensor) and is_inexact(value.dtype)


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """Call a function, and compute its Jacobian-vector product: the derivative along one direction.

    Args:
        function: The function to differentiate.
        primals: A tuple of its arguments.
        tangents: The direction, as a tuple of the same structure and shapes.

    Returns:
        The result and its derivative, which have the same shapes.

    Examples:
        >>> y, derivative = tg.jvp(lambda x: x**2, (tg.tensor([1.0, 2.0]),), (tg.tensor([1.0, 0.0]),))
        >>> derivative.tolist()
        [2.0, 0.0]
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes its primals and its tangents as tuples: jvp(f, (x,), (v,))")
    for x, v in tree.pairs(primals, tangents, "tangents"):
        if v is not None and np.shape(x) != np.shape(v):
            raise ValueError(f"jvp got a tangent of shape {np.shape(v)} for a primal of shape {np.shape(x)}")
    call = Pullback(function, primals)
    # The backward pass is linear in the result's gradient, so its own backward pass runs forwards.
    floats = [x for x in tree.leaves(call.result) if _is_floating(x)]

    def backward(seeds: list[Tensor]) -> Any:
        supply = iter(seeds)
        cotangent = tree.map_leaves(lambda x: next(supply) if _is_floating(x) else x, call.result)
        return call(cotangent)

    start = next_serial()
    tracked = call.tracked or any(v.requires_grad for v in tree.select(tangents, Tensor))
    with switched("grad_enabled", state.grad_enabled and tracked):
        (output_tangents,) = Pullback(backward, [[zeros_like(x) for x in floats]])(tuple(tangents))
    if state.trace is not None or tracked:  # The two passes make one derivative.
        call.tag(output_tangents, start)
    by_output = dict(zip(floats, output_tangents, strict=True))
    derivative = tree.map_leaves(
        lambda x: by_output.get(x, zeros_like(x)) if isinstance(x, Tensor) else x, call.result
    )
    return for_caller((call.result, derivative), (primals, tangents))


def _joined(of_real: Tensor, of_imaginary: Tensor) -> Tensor:
    """The derivative of a complex result, from the gradients of its two parts."""
    if not of_real.is_complex():
        return complex(of_real, of_imaginary)
    if of_real.size:
        gaps, sizes = abs(of_imaginary - 1j * of_real), abs(of_real)
        largest = where(sizes < np.inf, sizes, 0).amax()
        require(
            ~(gaps > np.finfo(gaps.dtype).eps ** 0.5 * largest),
            "a complex function of complex numbers has a Jacobian only if it is holomorphic, and this one is "
            "not. Differentiate by tg.view_as_real(z), or use tg.jvp",
        )
    return of_real.conj()


def jacobian(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Turn a function into the one that gives every derivative of its result by an argument.

    A complex result of a complex argument must be holomorphic in it.

    Args:
        function: The function to differentiate.
        argnums: The position of the argument to differentiate by, or several for a tuple of derivatives.
        has_aux: Whether the function returns a pair, whose second part is passed on as it is.

    Returns:
        A function of the same arguments, which gives blocks of shape `result.shape + argument.shape`.

    Examples:
        >>> tg.jacobian(lambda x: x**2)(tg.tensor([1.0, 2.0])).tolist()
        [[2.0, 0.0], [0.0, 4.0]]
    """

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        call = _of_chosen(function, argnums, args, kwargs, has_aux)

        def blocks(output: Tensor) -> Any:
            def row(seed: Tensor) -> Any:
                return call(tree.map_leaves(lambda x: seed if x is output else None, call.result))

            basis = np.eye(output.size, dtype=output.dtype).reshape(output.size, *output.shape)
            rows = vmap(row)(asarray(basis))
            if output.is_complex():
                pairs = tree.pairs(rows, vmap(row)(asarray(1j * basis)))
                rows = tree.replace(rows, Tensor, [_joined(*pair) for pair in pairs if pair[0] is not None])
            rows = map_given(lambda x: x.reshape((*output.shape, *x.shape[1:])), rows)
            return rows[0] if isinstance(argnums, int) else rows

        result = map_given(blocks, call.result)
        return for_caller((result, call.aux) if has_aux else result, (args, kwargs))

    return differentiated


def hessian(function: Function, argnums: Argnums = 0) -> Function:
    """Turn a function into the one that gives every second derivative: the Jacobian of its Jacobian.

    Args:
        function: The function to differentiate.
        argnums: The position of the argument to differentiate by, or several for a tuple of derivatives.

    Returns:
        A function that gives blocks of shape `result.shape + argument.shape + argument.shape`.

    Examples:
        >>> tg.hessian(lambda x: x[0] ** 2 * x[1])(tg.tensor([1.0, 3.0])).tolist()
        [[6.0, 2.0], [2.0, 0.0]]
    """
    return jacobian(jacobian(function, argnums), argnums)
