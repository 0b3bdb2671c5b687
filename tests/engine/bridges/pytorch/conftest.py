import numpy as np
import pytest

import tinygrad_hw as tg

torch = pytest.importorskip("torch")

from tinygrad_hw.bridges.pytorch.structure import flatten  # noqa: E402
from tinygrad_hw.bridges.pytorch.values import from_pytorch  # noqa: E402


@pytest.fixture(autouse=True)
def seeded_pytorch():
    torch.manual_seed(0)


def assert_close(ours, theirs, name="result", least_scale=0.0):
    ours, theirs = ours.numpy(), theirs.detach().numpy()
    scale = max(np.abs(theirs.astype(complex)).max(initial=0), least_scale)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4 * scale, err_msg=name, strict=True)


def assert_agree(theirs, ours, *args, compiled=False, **kwargs):
    """One call of each gives the same results, gradients and buffers."""
    theirs.zero_grad()
    ours.zero_grad()
    expected, structure = flatten(theirs(*args, **kwargs), torch.Tensor)
    weights = [torch.randn(x.shape) for x in expected]
    sum((x * w).sum() for x, w in zip(expected, weights, strict=True)).backward()

    def step(args, kwargs, weights):
        results, found = flatten(ours(*args, **kwargs), tg.Tensor)
        assert getattr(found, "kind", None) is getattr(structure, "kind", None)
        sum((x * w).sum() for x, w in zip(results, weights, strict=True)).backward()
        return results

    results = (tg.jit(step) if compiled else step)(*from_pytorch((args, kwargs, weights)))
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result, wanted)
    # A gradient that is zero in theory, such as that of a key's bias, holds only the others' rounding.
    largest = max(x.grad.abs().max().item() for x in theirs.parameters() if x.grad is not None)
    for name, parameter in theirs.named_parameters():
        gradient = ours.get_parameter(name).grad
        if parameter.grad is None:
            assert gradient is None, name
        else:
            assert_close(gradient, parameter.grad, name, largest / 100)
    state = ours.state_dict()
    assert list(state) == list(theirs.state_dict())
    for name, value in theirs.state_dict().items():
        assert_close(state[name], value, name, 1e-6)  # So does a running mean of normalised values.


@pytest.fixture
def agree():
    return assert_agree


@pytest.fixture
def close():
    return assert_close
