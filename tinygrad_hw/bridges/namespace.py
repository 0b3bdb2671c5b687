"""PyTorch's names that are not array functions: switches, devices, types, and what cannot work here.

The tables at the end give `tinygrad_hw` its small namespaces, and say what to write for a name that it lacks.
"""

from __future__ import annotations

import contextlib
import difflib
import enum
import importlib.util
import sys
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Final, NoReturn, TypeGuard

import numpy as np

from .. import nn, ops
from ..compiler import jit
from ..core.device import Device as device
from ..core.dispatch import F
from ..core.graph import state, switched
from ..core.tensor import Tensor
from ..nn import attention
from ..nn.normalization import _BatchNorm
from ..ops.dialects.pytorch import of_sizes_or_values
from ..transforms import checkpoint

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "Size",
    "autocast", "channels_last", "contiguous_format", "cuda", "device", "dtype", "get_default_dtype",
    "inference_mode", "is_tensor", "preserve_format", "set_grad_enabled",
]  # fmt: skip

if TYPE_CHECKING:
    Size = tuple[int, ...]
else:
    Size = tuple  # Shapes are plain tuples, and `isinstance` takes no subscript.
dtype = np.dtype
cuda = ModuleType("tinygrad_hw.cuda")  # Nearly every script asks it, so type checkers know this one.
# Values for `memory_format`, which has no effect.
channels_last, contiguous_format, preserve_format = "channels_last", "contiguous_format", "preserve_format"


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whether a value is one of our tensors."""
    return isinstance(value, Tensor)


def get_default_dtype() -> type[np.float32]:
    """The dtype of `zeros`, `randn` and new layers, which is always float32."""
    return np.float32


def inference_mode(mode: Any = True) -> Any:
    """`no_grad`, as a context manager or a decorator. With False, gradients are recorded."""
    return switched("grad_enabled", False)(mode) if callable(mode) else switched("grad_enabled", not mode)


class set_grad_enabled:
    """Record gradients or not: from now on, for the length of a `with` block, or in a decorated function."""

    def __init__(self, mode: bool) -> None:
        self._mode, self._before = bool(mode), state.grad_enabled
        state.grad_enabled = self._mode

    def __enter__(self) -> None:
        state.grad_enabled = self._mode

    def __exit__(self, *exception: object) -> None:
        state.grad_enabled = self._before

    def __call__(self, function: F) -> F:
        state.grad_enabled = self._before
        return switched("grad_enabled", self._mode)(function)


class autocast(contextlib.ContextDecorator):
    """Accepted only where PyTorch changes nothing: when it is off, or is for a missing GPU."""

    def __init__(
        self, device_type: str = "cuda", dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
    ) -> None:
        if enabled and device_type == "cpu":
            raise NotImplementedError(f"autocast: {_MIXED_PRECISION}")

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


class _GradScaler:
    """Accepted where `autocast` is. It then scales nothing."""

    def __init__(self, device: Any = "cuda", *settings: Any, enabled: bool = True, **options: Any) -> None:
        if enabled and device == "cpu":
            raise NotImplementedError(f"GradScaler: {_MIXED_PRECISION}")

    def scale(self, loss: Any) -> Any:
        return loss

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def update(self, *args: Any, **kwargs: Any) -> None:
        pass

    unscale_ = load_state_dict = update


class _OfOneDtype(type):
    """PyTorch's old constructors. They take values or sizes, and `x.type(...)` takes them as dtypes."""

    dtype: np.dtype[Any]

    def __call__(cls, *given: Any) -> Tensor:
        return of_sizes_or_values(given, cls.dtype)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype == cls.dtype


def _constructor(name: str, kind: type) -> _OfOneDtype:
    doc = f"A {np.dtype(kind)} tensor of the given values, or of zeros with the given sizes."
    return _OfOneDtype(name, (), {"dtype": np.dtype(kind), "__doc__": doc, "__module__": __name__})


FloatTensor = _constructor("FloatTensor", np.float32)
DoubleTensor = _constructor("DoubleTensor", np.float64)
LongTensor = _constructor("LongTensor", np.int64)
IntTensor = _constructor("IntTensor", np.int32)
ByteTensor = _constructor("ByteTensor", np.uint8)
BoolTensor = _constructor("BoolTensor", np.bool_)


def _checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: Any = None,
    preserve_rng_state: Any = None,
    **kwargs: Any,
) -> Any:
    return checkpoint(function)(*args, **kwargs)


@contextlib.contextmanager
def _fork_rng(devices: Any = None, enabled: bool = True) -> Iterator[None]:
    """Put the random state back after a block."""
    before = ops.get_rng_state()
    try:
        yield
    finally:
        if enabled:
            ops.set_rng_state(before)


def _unchanged(function: Any = None, **options: Any) -> Any:
    """A decorator, with or without options, that has nothing to do here."""
    return _unchanged if function is None else function


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _nothing(*args: Any, **kwargs: Any) -> None:
    """A request to a GPU. Without one, PyTorch ignores it too."""


def _refused(name: str, advice: str) -> type:
    """A class that can be imported, but not used."""

    def refuse(self: object, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"tinygrad_hw has no {name}: {advice}")

    return type(name, (), {"__init__": refuse})


def _repeated(count: int) -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(value) if np.iterable(value) else (value,) * count


_CPU_ONLY = "it runs on the CPU only. Leave the call out, or guard it with cuda.is_available()."
_MIXED_PRECISION = "there is no mixed precision here. Leave it out, and train in float32."
_BATCHES = "data sets and loaders are PyTorch's. Install it, or slice arrays in a loop."
_SPARSE = "tensors are dense. Use a SciPy sparse matrix, which tg.spmm and @ take, or tg.segment_sum."
_ONE_PROCESS = "a compiled step already uses every core. Use the module itself."
_COMPILE = "write tg.jit(model), or put @tg.jit on the whole training step."
_DOWNLOADS = "save the weights as safetensors, and read them with tg.load."
_DEFAULTS = "new tensors and layers are float32, on the CPU. Pass dtype=, or call model.double()."

# What to write instead, by the name under `torch`.
_ADVICE = {
    "compile": _COMPILE,
    "bfloat16": "NumPy has no such dtype. Use float32, or float16 for storage.",
    "set_default_dtype": _DEFAULTS,
    "set_default_device": _DEFAULTS,
    "set_default_tensor_type": _DEFAULTS,
    "func": "write tg.grad, tg.vmap, tg.jacobian, tg.jvp or tg.functional_call.",
    **dict.fromkeys(["fit", "evaluate", "predict"], "import it from tinygrad_hw.experiments.training."),
    **dict.fromkeys(["check_gradients", "check_property"], "import it from tinygrad_hw.testing."),
    "onnx": "write tg.export_onnx.",
    "profiler": "write tg.profile(step, *arguments).",
    **dict.fromkeys(["sparse", "sparse_coo_tensor", "sparse_csr_tensor"], _SPARSE),
    "autograd.gradcheck": "write tinygrad_hw.testing.check_gradients(function, *inputs).",
    "autograd.gradgradcheck": "write tinygrad_hw.testing.check_gradients(function, *inputs, order=2).",
    "autograd.set_detect_anomaly": "write `with tg.detect_anomaly():`.",
    "nn.DataParallel": _ONE_PROCESS,
    "amp": _MIXED_PRECISION,
    "cuda": _CPU_ONLY,
    "distributed": _ONE_PROCESS,
}

_DATA_PATHS = ("utils.data", "utils.data.dataloader", "utils.data.dataset", "utils.data.sampler")

# Files often import from these and never use them. Any name can be imported, and raises if called.
_ABSENT = {
    "hub": _DOWNLOADS,
    "nn.parallel": _ONE_PROCESS,
    "utils.model_zoo": _DOWNLOADS,
    "utils.tensorboard": "import SummaryWriter from PyTorch or tensorboardX, and give it numbers.",
    **dict.fromkeys(_DATA_PATHS, _BATCHES),
    "utils.data.distributed": _ONE_PROCESS,
}

_AMP = {"GradScaler": _GradScaler, "custom_fwd": _unchanged, "custom_bwd": _unchanged}

# PyTorch's layers can also be imported from the file of their family.
_LAYERS = {name: getattr(nn, name) for name in nn.__all__} | {"_BatchNorm": _BatchNorm}
_FAMILIES = (
    "activation", "batchnorm", "container", "conv", "dropout", "linear", "loss", "module", "normalization",
    "pooling", "rnn", "transformer",
)  # fmt: skip

# Small namespaces, and all that each holds. A parent comes before its children.
_NAMESPACES: dict[str, dict[str, Any]] = {
    "amp": {**_AMP, "autocast": autocast},
    "cuda": {
        "is_available": lambda: False,
        "_initialized": False,
        "device_count": lambda: 0,
        **dict.fromkeys(["manual_seed", "manual_seed_all", "empty_cache"], _nothing),
    },
    "cuda.amp": {**_AMP, "autocast": lambda enabled=True, **options: autocast("cuda")},
    "backends": {},
    "backends.cuda": {
        "sdp_kernel": lambda **options: contextlib.nullcontext(),
        "matmul": SimpleNamespace(allow_tf32=False),
    },
    "backends.cudnn": {"is_available": lambda: False, "enabled": False},
    "backends.mps": {"is_available": lambda: False},
    "distributed": {"is_available": lambda: False, "is_initialized": lambda: False},
    "utils": {},
    "utils.checkpoint": {
        "checkpoint": _checkpoint,
        "get_device_states": lambda *tensors: ([], []),
        "set_device_states": _nothing,
    },
    **{path: {} for path in _ABSENT},
    "fx": {"wrap": _unchanged},
    "random": {"manual_seed": ops.manual_seed, "fork_rng": _fork_rng},
    "nn.parameter": {"Parameter": nn.Parameter},
    "nn.modules": _LAYERS,
    **{f"nn.modules.{family}": _LAYERS for family in _FAMILIES},
    "nn.modules.utils": {"_single": _repeated(1), "_pair": _repeated(2), "_triple": _repeated(3)},
}

# Names directly under the package that `import *` leaves out.
_TOP_LEVEL = {
    "_assert": _assert,
    "int": np.int32,
    "cosine_similarity": nn.functional.cosine_similarity,
    "is_autocast_enabled": lambda device_type="cuda": False,
    "promote_types": np.promote_types,
    **dict.fromkeys(["use_deterministic_algorithms", "set_float32_matmul_precision"], _nothing),
}

# TorchScript's decorators change no result.
_SCRIPT = {
    "annotate": lambda kind, value: value,
    "Final": Final,
    **dict.fromkeys(["script", "ignore", "unused", "export", "_overload_method"], _unchanged),
    **dict.fromkeys(["is_scripting", "is_tracing"], lambda: False),
}


# They choose among a GPU's kernels for attention, which all give one result.
_ATTENTION = {
    "SDPBackend": enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION"),
    "sdpa_kernel": lambda *backends, **options: contextlib.nullcontext(),
}


def _explain_missing(module: ModuleType, path: str) -> None:
    def refuse(name: str) -> Any:
        if name == "__version__" and not path:  # Finding it is too slow for every import.
            with contextlib.suppress(ImportError):  # A source tree that is not installed has none.
                return importlib.import_module("importlib.metadata").version(module.__name__)
        if path in _DATA_PATHS and not name.startswith("_") and importlib.util.find_spec("torch"):
            return getattr(importlib.import_module(f"{__package__}.data"), name)
        if path in _ABSENT and not name.startswith("_"):
            return _refused(f"{path}.{name}", _ABSENT[path])
        advice = _ADVICE.get(f"{path}.{name}".lstrip(".")) or _ADVICE.get(path)
        if advice is None and not path and not name.startswith("_") and callable(getattr(Tensor, name, None)):
            advice = f"write it as a method, x.{name}(...)."
        if advice is None:
            close = difflib.get_close_matches(name, [x for x in vars(module) if x[0] != "_"], 1, 0.8)
            advice = f"did you mean {close[0]}?" if close else "docs/from-pytorch.md says what there is."
        raise AttributeError(f"{module.__name__} has no {name!r}: {advice}")

    vars(module)["__getattr__"] = refuse


def install(package: str) -> None:
    """Add the small namespaces to the package, where `import` finds them too."""
    for path, names in _NAMESPACES.items():
        module = cuda if path == "cuda" else ModuleType(f"{package}.{path}")
        sys.modules[module.__name__] = module
        vars(module).update(names, __path__=[])
        parent, _, name = module.__name__.rpartition(".")
        setattr(sys.modules[parent], name, module)
    for name in ops.__all__:  # As in `from tinygrad_hw.fft import rfft`.
        if isinstance(family := getattr(ops, name), ModuleType):
            sys.modules[f"{package}.{name}"] = family
    for path in ("", "autograd", "nn", "nn.functional", "nn.init", "optim", "sparse", *_NAMESPACES):
        _explain_missing(sys.modules[f"{package}.{path}".rstrip(".")], path)
    # `tg.jit` is a function, so it has these as attributes, and a module of its name has them for `import`.
    sys.modules[f"{package}.jit"] = ModuleType(f"{package}.jit")
    for holder in (jit, sys.modules[f"{package}.jit"]):
        vars(holder).update(_SCRIPT)
    vars(sys.modules[package]).update(_TOP_LEVEL)
    vars(attention).update(_ATTENTION)
