import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import debug
from tinygrad_hw.core import kernels
from tinygrad_hw.nn import functional as F


@pytest.fixture(autouse=True)
def verified():
    """Whatever a test compiles is verified after every pass."""
    with debug.after_each_pass(debug.verify_ir):
        yield


@pytest.fixture(autouse=True)
def plain_numpy(monkeypatch):
    """Eager code is the compiler's reference here, so it runs none of the compiler's kernels."""
    monkeypatch.setattr(kernels, "enabled", False)


class Trainer:
    """A small float64 classifier with its optimiser and its step, eager or compiled."""

    def __init__(self, compiled, optimizer=lambda parameters: optim.SGD(parameters, 0.1, momentum=0.5)):
        tg.manual_seed(1)
        self.model = nn.Sequential(
            nn.Linear(4, 5), nn.LeakyReLU(0.1), nn.Dropout(0.25), nn.Linear(5, 3)
        ).double()
        self.opt = optimizer(self.model.parameters())
        self.wrap = tg.jit if compiled else lambda function: function
        self.step = self.wrap(self.train)

    def train(self, x, y, weight=1.0):
        self.opt.zero_grad()
        loss = weight * F.cross_entropy(self.model(x), y)
        loss.backward()
        self.opt.step()
        return loss

    def snapshot(self):
        tensors = [t for p in self.model.parameters() for t in (p, p.grad)]
        tensors += [t for state in self.opt.state.values() for t in state.values()]
        return [None if t is None else t.numpy() for t in tensors]


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        assert type(actual) is type(expected) and len(actual) == len(expected)
        for a, b in zip(actual, expected, strict=True):
            assert_same(a, b)
    elif expected is None or isinstance(expected, str):
        assert actual == expected
    else:
        a, b = (x.numpy() if isinstance(x, tg.Tensor) else np.asarray(x) for x in (actual, expected))
        tolerance = 1e-5 if b.dtype == np.float32 else 1e-9
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance / 10, strict=True)


@pytest.fixture(scope="session")
def same():
    return assert_same


@pytest.fixture(scope="session")
def make_trainer():
    return Trainer


@pytest.fixture(scope="session")
def batch():
    rng = np.random.default_rng(0)
    return rng.normal(size=(6, 4)), rng.integers(0, 3, 6)


@pytest.fixture(scope="session")
def like_eager():
    """Run `scenario(wrap)` with `wrap` as nothing and as `tg.jit`; both must return the same."""

    def check(scenario):
        outcomes = []
        for wrap in (lambda function: function, tg.jit):
            tg.manual_seed(0)
            outcomes.append(scenario(wrap))
        assert_same(outcomes[1], outcomes[0])
        return outcomes[1]

    return check


@pytest.fixture(scope="session")
def plan_of():
    """A function's kernels as they are first made. The later passes do not run."""

    class Planned(Exception):
        pass

    def stop(name, plan):
        if name == "schedule":
            raise Planned(plan)

    def plan(function, *arguments):
        with debug.after_each_pass(stop), pytest.raises(Planned) as caught:
            tg.jit(function)(*arguments)
        return caught.value.args[0]

    return plan


@pytest.fixture(scope="session")
def multiplications(plan_of):
    """How many terms the products in a function have."""

    def count(function, *arguments):
        statements = plan_of(function, *arguments).statements
        return sum(math.prod(x.loops) for x in statements if x.reduced and len(x.loads) > 1)

    return count
