"""Ops that call PyTorch, forwards and backwards."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch

from ... import ops
from ...core.dtypes import is_inexact
from ...core.graph import Array, state
from ...core.ownership import users_line
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from .errors import FallbackWarning
from .structure import flatten, unflatten
from .values import aside, from_pytorch, to_array

Function = Callable[..., Sequence[torch.Tensor]]

_seeding = threading.RLock()


def calling_pytorch(name: str, function: Function) -> Callable[..., tuple[Tensor, ...]]:
    """Our op for a function of PyTorch's tensors, which gives a list of them."""
    op: Any = _primitive(name, function)
    # Backward calls the function again. With the seed, it draws the same random numbers.
    # It comes last, so that a fault's report numbers the arguments as the function does.
    return lambda *tensors: op(*tensors, ops.randint(0, 2**31, ()))


def _primitive(name: str, function: Function) -> Primitive:
    def evaluate(operands: Sequence[Array]) -> tuple[Array, ...]:
        *arrays, seed = operands
        with _seeding, torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            torch.default_generator.manual_seed(int(seed))
            return tuple(map(to_array, function(*[torch.from_numpy(np.array(x)) for x in arrays])))

    def forward(*operands: Array) -> tuple[Array, ...]:
        return evaluate(operands) if state.innermost is None else aside(lambda: evaluate(operands))

    def vjp(g: tuple[Any, ...], out: Any, *given: Any) -> tuple[Any, ...]:
        *operands, seed = given
        backward = _primitive(f"{name} backward", _backward(function, len(operands)))
        gradients = backward.apply(*operands, *g, seed)
        return *[d if is_inexact(x.dtype) else None for d, x in zip(gradients, operands, strict=True)], None

    return Primitive(forward, vjp, name=name, takes_complex=True)


def _backward(function: Function, count: int) -> Function:
    """The function from the operands and the results' gradients to the operands' gradients."""

    def backward(*tensors: torch.Tensor) -> list[torch.Tensor]:
        is_differentiated = any(x.requires_grad for x in tensors)
        operands = [x.requires_grad_(x.is_floating_point() or x.is_complex()) for x in tensors[:count]]
        with torch.enable_grad():
            results = function(*[x.clone() for x in operands])  # It may write to them.
        pairs = [(y, g) for y, g in zip(results, tensors[count:], strict=True) if y.requires_grad]
        found: dict[torch.Tensor, Any] = {}
        if pairs:
            outputs, given = zip(*pairs, strict=True)
            tracked = [x for x in operands if x.requires_grad]
            gradients = torch.autograd.grad(
                outputs, tracked, given, None, is_differentiated, allow_unused=True
            )
            found.update(zip(tracked, gradients, strict=True))
        return [torch.zeros_like(x) if found.get(x) is None else found[x] for x in operands]

    return backward


def adapted_hook(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A backward hook that was written for PyTorch's tensors, as one for ours."""

    def adapted(*args: Any) -> Any:
        tensors, structure = flatten(args, Tensor)
        return from_pytorch(hook(*unflatten(structure, [torch.from_numpy(x.numpy()) for x in tensors])))

    return adapted


def announce(model: str, names: Collection[str]) -> None:
    if names:
        message = (
            f"these ops of {model} have no translation, so they call PyTorch: {', '.join(sorted(names))}"
        )
        warnings.warn_explicit(message, FallbackWarning, *users_line() or (__file__, 0))
