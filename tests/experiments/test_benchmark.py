"""The benchmark's parts, on small sizes. Nothing here depends on how long anything takes."""

from dataclasses import replace

import numpy as np
import pytest

from tinygrad_hw.experiments.benchmark import __main__ as benchmark
from tinygrad_hw.experiments.benchmark.engines import ENGINES, IN_BY_OUT, prepare
from tinygrad_hw.experiments.benchmark.timing import Timing
from tinygrad_hw.experiments.benchmark.workloads import workloads


@pytest.mark.parametrize("row", [0, 1, 4, 6])
def test_our_three_interfaces_compute_the_same_losses(row):
    work = replace(workloads(seed=3)[row], steps=3)
    eager, *compiled = ([float(x) for x in prepare(engine, work)(3)] for engine in ("eager", "call", "loop"))
    np.testing.assert_allclose(compiled, [eager, eager], rtol=1e-4)


def test_a_seed_draws_odd_sizes():
    sizes = [size for work in workloads(seed=5) for size in work.shape]
    assert all(size % 2 for size in sizes) and workloads(5) == workloads(5) != workloads(6)


def test_the_speed_up_is_over_the_fastest_peer_in_its_better_layout():
    timings = dict.fromkeys(ENGINES, Timing(8.0, 0, 0))
    timings |= {"call": Timing(2.0, 0, 0), f"lax.scan{IN_BY_OUT}": Timing(3.0, 0, 0)}
    assert benchmark.speedup(benchmark.best_layouts(timings)) == 1.5
