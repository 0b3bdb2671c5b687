"""How much arithmetic a step's products take, and how fast this machine's BLAS does arithmetic."""

from __future__ import annotations

import importlib
import math
import timeit
from typing import Any
from unittest import mock

import numpy as np

from .architectures import Architecture
from .engines import prepare


def _convolution_backward(gradient: Any, _: Any, weight: Any, *settings: Any, out_shape: Any) -> int:
    """Each of the two gradients costs what the convolution did. PyTorch's own formula overlooks groups."""
    batch, _, *pixels = gradient
    wanted = sum(settings[-1][:2])
    return int(wanted * 2 * batch * math.prod(pixels) * math.prod(weight))


def operations(work: Architecture) -> int:
    """The multiplications and additions in one step's matrix products and convolutions, run on PyTorch."""
    torch: Any = importlib.import_module("torch")
    counters: Any = importlib.import_module("torch.utils.flop_counter")
    run = prepare("PyTorch", work)
    formulas = {torch.ops.aten.convolution_backward: _convolution_backward}
    counter = counters.FlopCounterMode(display=False, custom_mapping=formulas)
    counter.mod_tracker = mock.MagicMock(parents={"Global"})  # Its hooks fail on a gradient for an input.
    # The counter cannot see into the fused kernels of attention and of the LSTM.
    with (
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        counter,
    ):
        run(1)
    return int(counter.get_total_flops())


def blas_rate(side: int = 2048, repeats: int = 15) -> float:
    """Operations a second in NumPy's product of two square float32 matrices, at best."""
    a, b, out = np.random.default_rng(0).standard_normal((3, side, side), np.float32)
    return 2 * side**3 / min(timeit.repeat(lambda: np.matmul(a, b, out=out), number=1, repeat=repeats))
