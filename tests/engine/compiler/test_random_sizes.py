"""Random programs on padded arrays agree with eager code at every size of a range."""

import random

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.compiler.sizes.bucket import Bucket
from tinygrad_hw.compiler.sizes.calls import Call
from tinygrad_hw.compiler.sizes.formulas import Unsupported
from tinygrad_hw.compiler.sizes.probes import Search
from tinygrad_hw.compiler.sizes.variables import Variables
from tinygrad_hw.nn import functional as F


def along(x, axis, entry):
    return x[(slice(None),) * axis + (entry,)]


def overwritten(x, axis, entry):
    y = x.clone()
    y[(slice(None),) * axis + (entry,)] = along(x, axis, entry).cos()
    return y


def chosen(x, axis):
    return along(x, axis, tg.tensor([0, -1, 0]))


def scattered(x, axis):
    y = x.movedim(axis, 0).clone()
    y[tg.arange(len(y) - 1) + 1] = y[:-1] * 2
    return y


SLICES = [
    slice(1, None),
    slice(-1),
    slice(-2, None),
    slice(None, None, 2),
    slice(None, None, -1),
    slice(3),
    -1,
    0,
]
OPS = [
    lambda x, axis, entry: along(x, axis, entry),
    overwritten,
    lambda x, axis, entry: chosen(x, axis),
    lambda x, axis, entry: scattered(x, axis),
    lambda x, axis, entry: x - x.mean(axis, keepdims=True),
    lambda x, axis, entry: x * x.max(axis, keepdims=True).tanh(),
    lambda x, axis, entry: x.softmax(axis),
    lambda x, axis, entry: x.cumsum(axis) / x.shape[axis],
    lambda x, axis, entry: x.movedim(axis, -1),
    lambda x, axis, entry: x.flatten(max(axis - 1, 0), axis),
    lambda x, axis, entry: x.flatten().roll(1).reshape(x.shape[::-1]),
    lambda x, axis, entry: x + (tg.arange(x.size) % 5).reshape(x.shape),
    lambda x, axis, entry: tg.cat([x, x.sin()], axis),
    lambda x, axis, entry: tg.stack([x, -x], axis),
    lambda x, axis, entry: (x @ x.mT).tanh() if x.ndim > 1 else x[:, None] * x,
    lambda x, axis, entry: x / (x.abs() + (x != 0).sum(axis, keepdims=True) / 9).clamp(min=0.1),
    lambda x, axis, entry: F.dropout(x, 0.2),
    lambda x, axis, entry: x.repeat_interleave(2, axis),
    lambda x, axis, entry: x.tril() if x.ndim > 1 else x,
    lambda x, axis, entry: x * (along(x, axis, slice(1)) * tg.ones_like(x)).sin(),
]


def is_served(seed):
    draw = random.Random(seed)
    program = [(draw.choice(OPS), draw.randrange(6), draw.choice(SLICES)) for _ in range(draw.randint(2, 5))]
    shapes = draw.choice(
        [
            [(2, n, 3) for n in range(6, 15)],
            [(n, 4, 2) for n in range(6, 15)],
            [(b, n, 2) for b in range(5, 8) for n in range(7, 11)],
        ]
    )
    weight = tg.tensor(1.5, np.float64, requires_grad=True)

    def step(x):
        weight.grad, x = None, x * weight * (x / x)  # The padding is NaN.
        for op, axis, entry in program:
            x = op(x, axis % x.ndim, entry) if x.ndim else x
        x.sin().sum().backward()
        return x.detach(), weight.grad

    calls = [Call((tg.tensor(np.random.default_rng(seed).normal(size=x)),), {}) for x in shapes]
    first, seen = draw.choice(calls), [call.sizes for call in calls]
    variables = Variables(first, seen)
    try:
        bucket = Bucket(Search(step, first, variables).probes(seen, None, seed % 2), variables, "step")
    except Unsupported:
        return False
    for call in calls:
        tg.manual_seed(seed)
        expected = *step(*call.args), tg.rand(1)
        tg.manual_seed(seed)
        if bound := bucket.bind(call):
            bucket.compiled.program.run(bound[0])
            for x, y in zip((*bucket.finish(call, *bound), tg.rand(1)), expected, strict=True):
                np.testing.assert_allclose(x.numpy(), y.numpy(), rtol=1e-6, atol=1e-6, strict=True)
    return all(map(bucket.bind, calls))


@pytest.mark.parametrize("start", [0, 10])
def test_random_programs(start):
    assert sum(map(is_served, range(start, start + 10))) >= 5
