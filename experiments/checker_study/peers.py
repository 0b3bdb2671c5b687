"""Three gradient checkers at their defaults, each given the same NumPy forward function and rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .trials import Example, verdict


def _results(example: Example, inputs: Any) -> tuple[Any, ...]:
    return tuple(y.numpy() for y in example(*map(np.array, inputs)))


def raises(check: Callable[[], object]) -> bool:
    """A rule that crashes counts as caught."""
    try:
        check()
    except Exception:
        return True
    return False


def ours_blames(example: Example) -> bool:
    return verdict(example) == example.op.name


def pytorch_fails(example: Example) -> bool:
    torch: Any = __import__("torch")

    class Function(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, *inputs: Any) -> Any:
            context.inputs = [x.detach().numpy().copy() for x in inputs]
            return tuple(map(torch.from_numpy, _results(example, context.inputs)))

        @staticmethod
        def backward(context: Any, *seeds: Any) -> Any:
            return tuple(map(torch.from_numpy, example.pull_back(context.inputs, [g.numpy() for g in seeds])))

    inputs = [torch.tensor(x.copy(), requires_grad=True) for x in example.inputs]
    return raises(lambda: torch.autograd.gradcheck(Function.apply, inputs))


def jax_fails(example: Example) -> bool:
    import jax
    from jax.test_util import check_grads

    def backward(inputs: Any, seeds: Any) -> Any:
        # JAX's complex gradients are the conjugates of ours.
        ours = example.pull_back(list(map(np.array, inputs)), [np.array(g).conj() for g in seeds])
        return tuple(g.conj() for g in ours)

    function: Any = jax.custom_vjp(lambda *inputs: _results(example, inputs))
    function.defvjp(lambda *inputs: (_results(example, inputs), inputs), backward)
    check: Any = check_grads
    with jax.enable_x64(True):
        return raises(lambda: check(function, tuple(example.inputs), order=1, modes=["rev"]))


CHECKERS = {"tinygrad_hw": ours_blames, "PyTorch": pytorch_fails, "JAX": jax_fails}
