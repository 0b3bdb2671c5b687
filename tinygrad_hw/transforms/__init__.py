"""Functions from functions to functions. They compose with each other and with `jit`, in any order."""

from .branches import cond
from .custom import checkpoint, custom_gradient
from .derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .functional import functional_call
from .loops import scan
from .vectorize import vmap
from .while_loops import while_loop

__all__ = [
    "checkpoint", "cond", "custom_gradient", "functional_call", "grad", "hessian", "jacobian", "jvp", "scan",
    "value_and_grad", "vjp", "vmap", "while_loop",
]  # fmt: skip
