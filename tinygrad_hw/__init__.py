"""A readable autodiff engine that compiles whole training steps to native CPU code."""

from numpy import complex64, complex128, float32, float64, int32, int64

from . import autograd, bridges, distributions, nn, ops, optim, transforms
from .bridges import namespace
from .bridges.mpi import RankError, Ranks
from .bridges.namespace import *  # noqa: F403
from .bridges.pytorch import FallbackWarning, TorchImportError, from_torch
from .compiler import RecompileWarning, TraceError, VerificationError, jit
from .core.anomaly import AnomalyError, detect_anomaly
from .core.autodiff import gradients
from .core.effects import CheckError, callback, check
from .core.graph import enable_grad, is_grad_enabled, no_grad
from .core.parallelism import get_num_threads, set_num_threads
from .core.primitive import Domain, primitive
from .core.tensor import Tensor
from .core.writes import detach
from .drawing import DrawingWarning, backward_steps, draw
from .io import load, save
from .io.onnx import ExportError, export_onnx
from .nn.summary import summary
from .ops import *  # noqa: F403
from .ops.rng.random import Generator
from .profiling import profile
from .transforms import *  # noqa: F403

__all__ = [
    "AnomalyError", "CheckError", "Domain", "DrawingWarning", "ExportError", "FallbackWarning", "Generator",
    "RankError", "Ranks", "RecompileWarning", "Tensor", "TorchImportError", "TraceError", "VerificationError",
    "autograd", "backward_steps", "callback", "check", "complex64", "complex128", "detach", "detect_anomaly",
    "distributions", "draw", "enable_grad", "export_onnx", "float32", "float64", "from_torch",
    "get_num_threads", "gradients", "int32", "int64", "is_grad_enabled", "jit", "load", "nn", "no_grad",
    "optim", "primitive", "profile", "save", "set_num_threads", "summary",
]  # fmt: skip
__all__ += ops.__all__
__all__ += transforms.__all__
__all__ += namespace.__all__

namespace.install(__name__)
bridges.follow_imports()
