"""Separate random streams, and saving and restoring them."""

import copy

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

DRAWS = [
    lambda g: tg.rand(3, generator=g),
    lambda g: tg.randn_like(tg.ones(3), generator=g),
    lambda g: tg.randint(0, 99, (3,), generator=g),
    lambda g: tg.randperm(9, generator=g),
    lambda g: tg.normal(0.0, 1.0, (3,), generator=g),
    lambda g: tg.full((20,), 0.5).bernoulli(generator=g),
    lambda g: tg.multinomial(tg.ones(9), 3, generator=g),
    lambda g: tg.zeros(3).uniform_(generator=g),
    lambda g: nn.init.kaiming_normal_(tg.zeros(2, 2), generator=g),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_generator_is_a_stream_of_its_own(draw):
    tg.manual_seed(4)
    expected, after = [draw(None).tolist() for _ in range(2)], tg.get_rng_state()
    generator = tg.Generator().manual_seed(4)
    assert [draw(generator).tolist() for _ in range(2)] == expected != expected[::-1]
    assert tg.get_rng_state().tolist() == after.tolist() and generator.initial_seed() == 4


def test_every_way_to_run_draws_the_same():
    generator = tg.Generator()
    start, rows = generator.get_state(), tg.zeros(3)

    def draw(x):
        return x + tg.rand(2, generator=generator) + 0 * tg.rand()

    step = tg.jit(draw)
    expected, end = [draw(x).tolist() for x in rows], generator.get_state().tolist()
    ways = [
        lambda: tg.stack([step(x) for x in rows]),
        lambda: step.loop(rows),
        lambda: tg.vmap(draw)(rows),
        lambda: tg.jit(tg.vmap(draw))(rows),
        lambda: tg.scan(lambda _, x: (None, draw(x)), None, rows)[1],
    ]
    for way in ways:
        generator.set_state(start)
        assert way().tolist() == expected and generator.get_state().tolist() == end


def test_the_state_goes_through_files_copies_and_steps(tmp_path):
    generator = tg.manual_seed(1)
    twin = copy.deepcopy(generator)
    tg.save({"random": tg.get_rng_state()}, tmp_path / "state.safetensors")
    expected = tg.rand(2).tolist()

    @tg.jit
    def again(state):
        tg.set_rng_state(state)
        return tg.rand(2), tg.get_rng_state()

    values, state = again(tg.load(tmp_path / "state.safetensors")["random"])
    assert values.tolist() == expected == tg.rand(2, generator=twin).tolist()
    assert state.tolist() == tg.get_rng_state().tolist() == twin.get_state().tolist()
    with pytest.raises(TypeError, match="use manual_seed"):
        tg.set_rng_state(1)
