import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.models import GPT
from tinygrad_hw.testing import (
    ArchitectureError,
    check_batch_independence,
    check_causality,
    check_gradient_flow,
)

TOKENS = np.array([[1, 4, 2, 0, 3], [3, 3, 0, 1, 2], [0, 1, 2, 3, 4]])
X = np.random.default_rng(0).standard_normal((4, 6, 3))


@pytest.mark.parametrize("check", [check_gradient_flow, check_batch_independence, check_causality])
def test_a_transformer_has_all_three(check):
    model = nn.Sequential(GPT(5, context=5, width=8, heads=2, layers=2), nn.Dropout(0.2))
    assert check(model, TOKENS).elements
    assert all(p.grad is None for p in model.parameters())


def test_parameters_without_a_gradient_are_named():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.used, self.spare, self.cut, self.dead = (nn.Linear(3, 3, bias=False) for _ in range(4))

        def forward(self, x):
            return self.used(x) + self.cut(x).detach() + (self.dead(x) - 100).relu()

    with pytest.raises(ArchitectureError, match=r"spare.weight is never used(.|\n)*cut by detach") as caught:
        check_gradient_flow(Model(), X)
    assert caught.value.parameters == ("spare.weight", "cut.weight", "dead.weight")


def test_zeroed_and_frozen_layers_and_surrogates_block_nothing():
    rounded = tg.custom_gradient(tg.floor, lambda g, out, x: g, surrogate=True)
    first, last = nn.Linear(3, 3), nn.Linear(3, 2)
    nn.init.zeros_(last.weight)
    last.bias.requires_grad = False
    assert check_gradient_flow(lambda x: last(rounded(first(x))), X).notes == ("bias is frozen",)


def test_batch_norm_mixes_rows_only_in_training():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Tanh())
    with pytest.raises(ArchitectureError, match=r"changes row \d") as caught:
        check_batch_independence(model, X[0])
    assert caught.value.module == "1"
    assert "6 rows" in str(check_batch_independence(model.eval(), X[0]))


def one_leak(x):
    y = x.copy()
    y[:, 2] += 1e-6 * x[:, 4].detach()
    return y


def test_one_small_leak_through_a_detach_is_located():
    with pytest.raises(ArchitectureError) as caught:
        check_causality(one_leak, X)
    assert (caught.value.moved, caught.value.affected) == (4, 2)
    with pytest.raises(ArchitectureError, match=r"row 4 .* row 2"):
        check_batch_independence(one_leak, X, axis=1)


def test_recurrent_layers_are_causal_unless_bidirectional():
    assert check_causality(nn.LSTM(3, 2), X, axis=0).elements == X.size
    with pytest.raises(ArchitectureError):
        check_causality(nn.LSTM(3, 2, batch_first=True, bidirectional=True), X)


def test_attention_without_a_mask_sees_later_tokens():
    model = nn.Sequential(nn.Embedding(5, 4), nn.TransformerEncoderLayer(4, 2, 8, batch_first=True))
    with pytest.raises(ArchitectureError, match="causal mask") as caught:
        check_causality(model, TOKENS)
    assert caught.value.module.startswith("1") and "position" in caught.value.draw().svg


def test_inputs_that_could_show_nothing_are_refused():
    with pytest.raises(ValueError, match="at least 2 rows"):
        check_batch_independence(tg.sin, X[:1])
    with pytest.raises(ValueError, match="unreduced"):
        check_causality(tg.sum, X)
    with pytest.raises(ValueError, match="no parameter"):
        check_gradient_flow(tg.sin, X)


def test_a_masked_result_hides_no_leak():
    with pytest.raises(ArchitectureError):
        check_batch_independence(lambda x: x + 1e-4 * x.mean(0) + np.array([0, -1e9]), tg.ones(3, 2))
