"""Comparisons with PyTorch. They run where it is installed, and skip elsewhere."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree


@pytest.fixture(scope="session", autouse=True)
def torch():
    return pytest.importorskip("torch", reason="the parity suite needs PyTorch: pip install torch")


@pytest.fixture(params=["eager", "compiled"])
def wrap(request):
    return tg.jit if request.param == "compiled" else lambda function: function


@pytest.fixture(scope="session")
def to_torch(torch):
    """Nested arrays or tensors of ours, as PyTorch's tensors."""

    def convert(x):
        x = x.numpy() if isinstance(x, tg.Tensor) else x
        return torch.tensor(x) if isinstance(x, np.ndarray) else x

    return lambda nested: tree.map_leaves(convert, nested)


@pytest.fixture(scope="session")
def to_numpy(torch):
    """Nested tensors of either library, as arrays."""

    def convert(x):
        return x.detach().numpy().copy() if isinstance(x, tg.Tensor | torch.Tensor) else x

    return lambda nested: tree.map_leaves(convert, nested)


@pytest.fixture(scope="session")
def assert_same(to_numpy):
    """Float64 results agree to rounding, in shape and in dtype."""

    def check(ours, theirs):
        ours, theirs = (tree.leaves(to_numpy(each)) for each in (ours, theirs))
        for a, b in zip(ours, theirs, strict=True):
            if a is None or b is None:
                assert a is b
            else:
                np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-11, strict=True)

    return check
