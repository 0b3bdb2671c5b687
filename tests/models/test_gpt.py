import numpy as np
import pytest
from scipy.special import softmax

import tinygrad_hw as tg
from tinygrad_hw.models import GPT, from_gpt2, next_token_loss
from tinygrad_hw.testing import check_gradients

CONFIG = {"vocab_size": 11, "n_positions": 6, "n_embd": 8, "n_head": 2, "n_layer": 2}


@pytest.fixture
def model():
    return GPT(11, context=6, width=8, heads=2, layers=1)


def test_a_position_sees_only_those_up_to_it(model):
    first, second = model(tg.tensor([[1, 2, 3, 4, 5], [1, 2, 3, 9, 5]])).detach().numpy()
    np.testing.assert_allclose(first[:3], second[:3], atol=1e-6)
    assert (np.abs(first[3:] - second[3:]).max(axis=1) > 1e-3).all()


def test_the_gradients_are_right(model):
    tokens = tg.randint(0, 11, (2, 5))
    assert check_gradients(lambda: next_token_loss(model(tokens[:, :-1]), tokens[:, 1:]))


def test_a_cold_sample_takes_the_likeliest_token_also_past_the_context(model):
    tokens = [1, 2, *model.generate([1, 2], 8, temperature=1e-6)]
    likeliest = [model(tg.tensor(tokens[:end][-6:]))[-1].argmax().item() for end in range(2, 10)]
    assert tokens[2:] == likeliest
    assert len(set(model.generate([1], 60, temperature=100))) > 8


def test_a_cache_gives_the_same_logits(model):
    tokens, cache = tg.randint(0, 11, (2, 6)), model.new_cache(6, [2])
    parts = [model(tokens[:, a:b], cache, a) for a, b in [(0, 3), (3, 4), (4, 6)]]
    np.testing.assert_allclose(tg.concatenate(parts, 1).detach(), model(tokens).detach(), atol=1e-5)
    for start in (2, tg.tensor(2)):
        with pytest.raises(tg.CheckError, match="room for only 2"):
            model(tg.tensor([1]), model.new_cache(2), start)


def test_generating_draws_as_it_would_without_a_cache_and_can_stop(model):
    tg.manual_seed(0)
    tokens = [1, 2]
    for _ in range(8):
        tokens.append(tg.multinomial(model(tg.tensor(tokens[-6:]))[-1].softmax(-1), 1).item())
    drawn = tokens[2:]
    for stop, expected in [(None, drawn), (drawn[2], drawn[: drawn.index(drawn[2]) + 1])]:
        tg.manual_seed(0)
        assert model.generate([1, 2], 8, stop=stop) == expected


def test_errors_name_the_cause(model):
    for mistake, cause in (
        (lambda: GPT(11, width=10, heads=4), "multiple of 4"),
        (lambda: model(tg.zeros(1, 7, dtype=tg.int64)), "7 tokens, but the context holds 6"),
        (lambda: model.generate([], 1), "prompt is empty"),
        (lambda: model.generate([1], 1, temperature=0), "above 0"),
        (lambda: from_gpt2({**CONFIG, "activation_function": "relu"}, {}), "activation_function is 'relu'"),
        (lambda: from_gpt2({"n_embd": 8}, {}), "lacks vocab_size"),
        (lambda: from_gpt2(CONFIG, {}), "tokens.weight is missing"),
    ):
        with pytest.raises(ValueError, match=cause):
            mistake()


def made_up_gpt2():
    """Weights under GPT-2's names and in its layout."""
    shapes = {"wte.weight": (11, 8), "wpe.weight": (6, 8), "ln_f.weight": (8,), "ln_f.bias": (8,)}
    layers = {
        "ln_1": (8,), "attn.c_attn": (8, 24), "attn.c_proj": (8, 8),
        "ln_2": (8,), "mlp.c_fc": (8, 32), "mlp.c_proj": (32, 8),
    }  # fmt: skip
    for i in range(2):
        shapes[f"h.{i}.attn.bias"] = (1, 1, 6, 6)
        for name, shape in layers.items():
            shapes |= {f"h.{i}.{name}.weight": shape, f"h.{i}.{name}.bias": shape[-1:]}
    return {name: tg.randn(*shape).numpy() / 2 for name, shape in shapes.items()}


def gpt2_in_numpy(weights, tokens):
    def norm(x, name):
        scores = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return scores * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens] + weights["wpe.weight"]
    for block in ("h.0", "h.1"):
        q, k, v = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn").T.reshape(3, 2, 4, 6).mT
        shares = softmax(np.where(np.tri(6), q @ k.mT / 2, -np.inf), axis=-1)
        x = x + linear(np.hstack(shares @ v), f"{block}.attn.c_proj")
        h = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x = x + linear(
            h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3))), f"{block}.mlp.c_proj"
        )
    return norm(x, "ln_f") @ weights["wte.weight"].T


@pytest.mark.parametrize("prefix", ["", "transformer."])
def test_gpt2_weights_give_gpt2s_logits(prefix):
    weights, tokens = made_up_gpt2(), [3, 1, 4, 1, 5, 9]
    model = from_gpt2(CONFIG, {prefix + name: tg.tensor(array) for name, array in weights.items()})
    np.testing.assert_allclose(model(tg.tensor(tokens)).detach(), gpt2_in_numpy(weights, tokens), atol=1e-5)
