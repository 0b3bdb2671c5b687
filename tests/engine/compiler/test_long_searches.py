import numpy as np
import pytest

import tinygrad_hw as tg


@pytest.mark.parametrize(("shape", "axis"), [((2**17,), 0), ((2, 2**17 + 5), 1), ((2**16 + 1, 3), 0)])
def test_a_long_argmax_stores_no_long_range(shape, axis):
    step = tg.jit(lambda x: (x.argmax(axis), x.argmin(axis, keepdims=True)))
    for place, value in [(0, 0), (2**16 - 1, 1), (2**16, -1), (-1, np.nan), (slice(2**16 - 9, None), 2)]:
        x = np.zeros(shape, "f4")
        np.moveaxis(x, axis, 0)[place] = value
        assert [y.tolist() for y in step(x)] == [
            x.argmax(axis).tolist(),
            x.argmin(axis, keepdims=True).tolist(),
        ]
    assert max(array.size for array in step.find((x,), {})[0].program.own[:-2]) <= 2**16
