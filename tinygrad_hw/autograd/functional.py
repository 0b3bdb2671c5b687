"""Derivatives of a function at a point. `inputs` is a tensor or a tuple of them, and so is each result.

A result can be differentiated again only with `create_graph`. The other options have no effect.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import ops, transforms
from ..core.graph import switched
from ..core.tensor import Tensor

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Function = Callable[..., Any]


def _of_one_argument(func: Function, inputs: Any) -> Function:
    return func if isinstance(inputs, Tensor) else lambda arguments: func(*arguments)


def _direction(v: Any, like: Any) -> Any:
    if v is not None:
        return v
    if not isinstance(like, Tensor) or like.numel() != 1:
        raise RuntimeError("the vector `v` can be left out only where it would be a single number")
    return ops.ones_like(like)


def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """For each output and each input, a block of shape `output.shape + input.shape`."""
    with switched("grad_enabled", create_graph):
        return transforms.jacobian(_of_one_argument(func, inputs))(inputs)


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function that returns one number, as a block for each two inputs."""
    with switched("grad_enabled", create_graph):
        return transforms.jacobian(transforms.grad(_of_one_argument(func, inputs)))(inputs)


def vjp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The result, and the product of `v`, which is shaped like it, with the Jacobian."""
    with switched("grad_enabled", create_graph):
        result, pull_back = transforms.vjp(_of_one_argument(func, inputs), inputs)
        return result, pull_back(_direction(v, result))[0]


def jvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The result, and the product of the Jacobian with `v`, which is shaped like the inputs."""
    with switched("grad_enabled", create_graph):
        return transforms.jvp(_of_one_argument(func, inputs), (inputs,), (_direction(v, inputs),))


def vhp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The result, which is one number, and the product of `v` with the Hessian."""
    value_and_grad = transforms.value_and_grad(_of_one_argument(func, inputs))
    with switched("grad_enabled", create_graph):
        _, pull_back, result = transforms.vjp(lambda x: value_and_grad(x)[::-1], inputs, has_aux=True)
        return result, pull_back(_direction(v, inputs))[0]


def hvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The result, and the product of the Hessian with `v`. That is `vhp`, since a Hessian is symmetric."""
    return vhp(func, inputs, v, create_graph)
