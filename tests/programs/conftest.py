"""Small whole programs, written as a user would write them. Each runs eagerly and compiled."""

import numpy as np
import pytest

import tinygrad_hw as tg


@pytest.fixture(params=["eager", "compiled"])
def wrap(request):
    return tg.jit if request.param == "compiled" else lambda function: function


@pytest.fixture
def minimise(wrap):
    """Takes steps of Adam on a loss, and returns its value before each."""

    def run(loss, parameters, steps, lr):
        optimizer = tg.optim.Adam(parameters, lr)

        @wrap
        def step():
            optimizer.zero_grad()
            value = loss()
            value.backward()
            optimizer.step()
            return value

        return np.array([step().item() for _ in range(steps)])

    return run
