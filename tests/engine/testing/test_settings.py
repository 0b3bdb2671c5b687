import numpy as np
import pytest
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import (
    GradientError,
    Permutation,
    check_causality,
    check_equivariance,
    check_property,
)
from tinygrad_hw.testing.search import properties

CONVOLUTION = {"in_channels": range(1, 4), "out_channels": 2, "kernel_size": range(1, 5), "stride": [1, 2, 3]}


leak = tg.primitive(lambda g, out, x: 2 * g, elementwise=True, name="leak")(np.copy)


class Leaky(nn.Conv1d):
    def forward(self, x):
        is_faulty = self.kernel_size[0] > 2 and self.stride[0] > 1
        return super().forward(leak(x) if is_faulty else x)


class Heads(nn.Module):
    def __init__(self, width, heads, causal=False):
        super().__init__()
        self.attention, self.causal = nn.MultiheadAttention(width, heads, batch_first=True), causal

    def forward(self, x):
        mask = np.triu(np.ones((x.shape[1],) * 2, bool), 1) if self.causal else None
        return self.attention(x, x, x, attn_mask=mask)[0]


class Scaled:
    def __init__(self, size):
        self.w = np.random.randn(size)

    def forward(self, x):
        self.x = x
        return x * self.w

    def backward(self, g):
        self.dw = (g * self.x).sum(0)[::-1]
        return g * self.w


@pytest.fixture(autouse=True)
def brief_shrinking(monkeypatch):
    monkeypatch.setattr(properties, "_MOST_SHRINKS", 25)
    monkeypatch.setattr(properties, "_SHRINKING_SECONDS", 0)
    monkeypatch.setattr(properties, "_SHORTENING_SECONDS", np.inf)


def failure(*arguments, **options):
    """The error, once its code has been seen to fail in the same way."""
    with pytest.raises(GradientError) as caught:
        check_property(*arguments, **options)
    with pytest.raises(GradientError) as again:
        exec(caught.value.code, {})
    assert str(caught.value).startswith(str(again.value).partition(" at ")[0].partition("\n")[0])
    return caught.value


def test_a_layer_is_built_from_drawn_settings_and_the_generators_are_put_back():
    before = tg.get_rng_state().tolist()
    report = check_property(nn.Conv1d, "(n,in_channels,t)", settings=CONVOLUTION, max_examples=8)
    assert report.examples >= 6 and "weight" in report.shapes
    assert tg.get_rng_state().tolist() == before


def test_settings_and_inputs_shrink():
    error = failure(Leaky, "(n,in_channels,t)", settings=CONVOLUTION, max_side=6)
    assert error.settings == {"in_channels": 1, "out_channels": 2, "kernel_size": 3, "stride": 2}
    assert error.example[0].shape == (1, 1, 3) and "kernel_size=3, stride=2" in error.code


def test_rejected_combinations_are_passed_over_and_named():
    report = check_property(
        Heads, "(n,t,width)", settings={"width": [2, 4], "heads": [1, 3]}, max_examples=6, max_side=2
    )
    assert any(note.startswith("never checked with heads=3") for note in report.notes)
    with pytest.raises(ValueError, match="refused every example"):
        check_property(Heads, "(n,t,width)", settings={"width": [2, 4], "heads": 3}, max_examples=3)


@pytest.mark.parametrize(
    "signature", ["(n,heads*size+1)", lambda size, heads: f"(n,{heads * size + 1})", None]
)
def test_shapes_follow_the_settings(signature):
    settings = {"heads": st.integers(1, 3), "size": [1, 2]}
    report = check_property(
        lambda heads, size: nn.Linear(heads * size + 1, 2), signature, settings=settings, max_examples=5
    )
    assert not report.notes


def test_a_function_takes_them_as_keywords_and_a_domain_may_name_one():
    assert check_property(lambda x, axis: x.softmax(axis), "(n,m)", settings={"axis": [0, 1]}, max_examples=4)
    settings = {"num_embeddings": [1, 9], "embedding_dim": 2}
    assert not check_property(nn.Embedding, "(n)", "num_embeddings", settings=settings, max_examples=6).notes


def test_a_numpy_layer_is_built_too():
    error = failure(Scaled, "(n,size)", settings={"size": range(1, 5)}, backward=Scaled.backward)
    assert error.settings == {"size": 2}


def test_other_checks_run_on_what_is_drawn():
    settings = {"width": 2, "heads": [1, 2], "causal": [True, False]}
    assert not failure(Heads, "(n,t,width)", settings=settings, check=check_causality).settings["causal"]
    error = failure(
        Heads, "(n,t,width)", settings=settings, check=check_equivariance, transform=Permutation(1)
    )
    assert error.settings["causal"] and "Permutation(1)" in error.code
    error = failure(Leaky, "(1,in_channels,4)", settings=CONVOLUTION, reference=nn.Conv1d)
    assert "different gradients" in str(error)
