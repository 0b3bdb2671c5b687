"""PyTorch's `torch.autograd`, as a thin layer on `tg.gradients`, `tg.custom_gradient` and the transforms."""

from ..core.anomaly import detect_anomaly
from . import functional
from .function import Function, FunctionCtx, once_differentiable
from .passes import Variable, backward, grad

__all__ = [
    "Function", "FunctionCtx", "Variable", "backward", "detect_anomaly", "functional", "grad",
    "once_differentiable",
]  # fmt: skip
