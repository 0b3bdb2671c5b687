"""Generating text in one compiled call, with a key-value cache and a stop token."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw.models import GPT

STOP = 0


@tg.no_grad()
def complete(model, prompt, temperature):
    """The prompt and what follows it, padded with `STOP` to the context's length, and its true length."""

    def draw(logits):
        return tg.multinomial((logits[-1] / temperature).softmax(-1), 1)[0]

    def unfinished(carry):
        text, last, _ = carry
        return (text[last] != STOP) & (last + 1 < len(text))

    def extend(carry):
        text, last, cache = carry
        text[last + 1] = draw(model(text[last][None], cache, last))
        return text, last + 1, cache

    text, cache = tg.full((model.context,), STOP, dtype=tg.int64), model.new_cache(model.context)
    text[: len(prompt)] = prompt
    text[len(prompt)] = draw(model(prompt, cache))
    text, last, _ = tg.while_loop(unfinished, extend, (text, len(prompt), cache))
    return text, last + 1


@pytest.fixture
def model():
    return GPT(7, context=12, width=8, heads=2, layers=2)


def test_it_draws_what_a_python_loop_draws(wrap, model):
    generate, lengths = wrap(lambda prompt: complete(model, prompt, 2.0)), set()
    for seed in range(8):
        tg.manual_seed(seed)
        text, length = generate(tg.tensor([3, 1]))
        tg.manual_seed(seed)
        assert text[2 : int(length)].tolist() == model.generate([3, 1], 10, 2.0, stop=STOP)
        lengths.add(int(length))
    assert len(lengths) > 2


def test_it_never_returns_to_python(model):
    assert "numpy" not in tg.jit(lambda prompt: complete(model, prompt, 1.0)).kernels(tg.tensor([3, 1]))
