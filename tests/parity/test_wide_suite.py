"""The wide suite gives both libraries the same work, and counts it rightly."""

import numpy as np
import pytest

from tinygrad_hw.experiments.benchmark.architectures import ARCHITECTURES, SPECTRAL, Architecture, Problem
from tinygrad_hw.experiments.benchmark.arithmetic import operations
from tinygrad_hw.experiments.benchmark.engines import prepare


@pytest.mark.parametrize("name", ["mamba", "kan", "moe", "fno", "pinn", "decode_small", "fno2d"])
def test_the_losses_are_those_of_pytorch(name):
    work = (ARCHITECTURES | SPECTRAL)[name]
    ours, theirs = ([float(x) for x in prepare(e, work)(2)] for e in ("eager", "PyTorch"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_a_depthwise_convolution_is_counted_by_its_groups():
    def build(kit):
        model = kit.nn.Conv1d(6, 6, 3, groups=6)
        return Problem(model, lambda x: model(x).sum(), (kit.floats(5, 6, 9),))

    forward = 2 * 5 * 6 * 7 * 3
    assert operations(Architecture("", build, 1)) == 2 * forward  # The input needs no gradient.


def test_a_gradient_of_a_gradient_is_counted():
    forward = 2 * 2000 * (2 * 20 + 7 * 20 * 20 + 20)
    assert operations(ARCHITECTURES["pinn"]) > 3 * forward
