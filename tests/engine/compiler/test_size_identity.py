"""A step that compares a size by `is` takes the branch that eager code takes."""

import numpy as np
import pytest

import tinygrad_hw as tg

FULL = 48


def is_full(count):
    return count is FULL


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_no_version_for_a_range_hides_the_size_that_is_singled_out():
    step = tg.jit(lambda x: x.sum() * (2 if is_full(len(x)) else 1))
    for count in [*np.random.default_rng(0).integers(7, 90, 200), FULL]:
        assert step(tg.ones(count)).item() == count * (2 if count == FULL else 1)
