import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


class Root(nn.Module):
    def forward(self, x):
        return x.sqrt()


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit])
@pytest.mark.parametrize(
    ("value", "cause"),
    [(-1.0, "gave NaN"), (0.0, "got a gradient of infinity for operand 0 in the backward pass")],
)
def test_the_op_and_the_line_are_named(wrap, value, cause):
    model, x = nn.Sequential(Root(), nn.Tanh()), tg.tensor([1.0, value], requires_grad=True)
    with pytest.raises(tg.AnomalyError) as caught, tg.detect_anomaly():
        wrap(lambda x: model(x).sum().backward())(x)
    assert str(caught.value).startswith(f"sqrt (in Sequential > Root) {cause}.")
    assert str(caught.value).endswith("return x.sqrt()") and x.grad is None


def test_overflow_is_caught_but_a_mask_of_infinities_passes():
    x = tg.tensor([1.0, 1000.0], requires_grad=True)
    with tg.detect_anomaly():
        x.masked_fill(x > 2, -np.inf).softmax()[0].backward()
        with pytest.raises(tg.AnomalyError, match="exp gave infinity"):
            x.exp()
    with np.errstate(over="ignore"):
        assert x.exp()[1].item() == np.inf
