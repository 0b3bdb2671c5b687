import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree


@pytest.fixture(scope="session")
def close():
    def check(actual, expected):
        ours, theirs = tree.leaves(actual), tree.leaves(expected)
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            a, b = (x.numpy() if isinstance(x, tg.Tensor) else np.asarray(x) for x in pair)
            assert a.shape == b.shape
            np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-11)

    return check


@pytest.fixture(params=["eager", "jit"])
def run(request):
    """Call a function as it is, or compiled; then the call that counts does no tracing."""

    def call(function, *args):
        if request.param == "jit":
            function = tg.jit(function)
            function.kernels(*tree.map_leaves(lambda x: x * 0.5 if x.dtype.kind == "f" else x, args))
        return function(*args)

    return call


@pytest.fixture
def normal():
    return lambda *shape, **leaf: tg.randn(*shape, dtype=np.float64, **leaf)
