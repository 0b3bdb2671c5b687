"""Functions from functions to functions. They compose with each other and with `jit`, in any order."""

from .custom import checkpoint, custom_gradient
from .derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .functional import functional_call
from .loops import scan
from .vectorize import vmap

__all__ = [
    "checkpoint", "custom_gradient", "functional_call", "grad", "hessian", "jacobian", "jvp", "scan",
    "value_and_grad", "vjp", "vmap",
]  # fmt: skip
