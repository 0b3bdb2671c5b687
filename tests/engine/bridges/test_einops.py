"""einops on our tensors."""

import copy
import subprocess
import sys

import einops
import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.bridges.einops import EinMix, Rearrange, Reduce
from tinygrad_hw.compiler.sizes import policy
from tinygrad_hw.compiler.sizes.eager import Eager
from tinygrad_hw.testing import check_gradients


def repacked(x):
    packed, shapes = einops.pack([x, x[:, 0]], "b * d")
    return einops.unpack(packed * 2, shapes, "b * d")[0]


CALLS = {
    "rearrange": lambda x: einops.rearrange(x, "b n (h d) -> b h n d", h=2),
    "merge": lambda x: einops.rearrange(x, "b ... -> (...) b 1"),
    "list": lambda x: einops.rearrange([x, -x], "k b n d -> b n (k d)"),
    "mean": lambda x: einops.reduce(x, "b n (h 2) -> b h", "mean"),
    "max": lambda x: einops.reduce(x, "b n d -> b d", "max"),
    "repeat": lambda x: einops.repeat(x[0, 0], "d -> b n (d 2)", **einops.parse_shape(x, "b n _")),
    "einsum": lambda x: einops.einsum(x, x, "b query d, b key d -> b query key"),
    "pack": repacked,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_it_agrees_with_numpy(call):
    random, compiled = np.random.default_rng(0), tg.jit(call)
    for _ in range(2):
        array = random.normal(size=(2, 3, 4))
        for function in (call, compiled):
            np.testing.assert_allclose(function(tg.tensor(array)).numpy(), call(array), strict=True)
        np.testing.assert_allclose(tg.vmap(call)(tg.tensor(array[None])).numpy()[0], call(array))
    assert compiled.compilations == 1
    check_gradients(call, tg.tensor(array))


@pytest.mark.parametrize("call", [*CALLS.values(), Rearrange("b n d -> b d n")], ids=[*CALLS, "layer"])
def test_one_version_serves_varying_sizes(call, monkeypatch):
    monkeypatch.setattr(policy, "FIRST_BUCKET", 5)
    monkeypatch.setattr(policy, "CHEAP_VERSIONS", 1)
    compiled = tg.jit(call)
    for length in (9, 21, 6, 14, 11, 17, 8, 19):
        compiled(tg.randn(3, length, 4))
    monkeypatch.setattr(Eager, "__call__", None)
    before = compiled.compilations
    for length in (10, 13, 20):
        x = tg.randn(3, length, 4)
        np.testing.assert_allclose(compiled(x).numpy(), call(x).numpy(), atol=1e-5, strict=True)
    assert compiled.compilations == before


def test_layers():
    mix = EinMix("b (h c) -> b (h e)", weight_shape="c e", bias_shape="e", h=2, c=3, e=4)
    model = tg.nn.Sequential(Rearrange("b h c -> b (h c)"), mix, Reduce("b (h e) -> b e", "sum", h=2))
    x, compiled = tg.randn(5, 2, 3), tg.jit(model)
    for _ in range(2):
        expected = (x @ mix.weight + mix.bias.ravel()).sum(1).numpy()
        for version in (model, compiled, copy.deepcopy(model)):
            np.testing.assert_allclose(version(x).numpy(), expected, atol=1e-5)
        mix.weight = tg.nn.Parameter(tg.randn(3, 4))
    assert list(model.state_dict()) == ["1.weight", "1.bias"]


@pytest.mark.parametrize(
    "start",
    [
        "import einops, tinygrad_hw as tg",
        "import tinygrad_hw as tg; assert 'einops' not in sys.modules; import einops",
    ],
)
def test_its_first_use_may_be_inside_a_compiled_step(start):
    program = f"""
import sys; {start}
from einops.layers.tinygrad_hw import Rearrange
step = tg.jit(lambda x: einops.reduce(x.max(1), "(a 2) -> a", "sum"))
assert step(tg.ones(4, 3)).tolist() == step(tg.ones(4, 3)).tolist() == [2, 2]
assert step.compilations == 1 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
