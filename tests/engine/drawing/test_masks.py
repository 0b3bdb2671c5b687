import random

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

SQUARE = np.arange(25, dtype=np.float32).reshape(5, 5) - 7
CAUSAL = np.tril(np.ones((5, 5), bool))


def sources_of(picture, title):
    """The titles of all that leads to a vertex. Titles may repeat, so it goes by the shapes' ids."""
    reached = {name for name, shape in picture.by_id.items() if shape.title == title}
    while more := {source for source, target in picture.arrows if target in reached} - reached:
        reached |= more
    return {picture.by_id[name].title for name in reached}


def written(x, index, value):
    x = x.clone()
    x[index] = value
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x, mask: x[mask],
        lambda x, mask: x[:, mask[0]],
        lambda x, mask: x[mask.nonzero(as_tuple=True)],
        lambda x, mask: x[np.nonzero(mask)[0]],
        lambda x, mask: x[tg.where(mask)],
        lambda x, mask: x[tg.argwhere(mask)[:, 1]],
        lambda x, mask: x.sigmoid()[mask].log(),
        lambda x, mask: x.masked_fill(~mask, 0),
        lambda x, mask: x[: mask[2].sum()],
        lambda x, mask: x.reshape(mask[4].sum(), -1),
        lambda x, mask: written(x, mask, 0),
        lambda x, mask: written(x, mask, tg.arange(15.0)),
        lambda x, mask: F.scaled_dot_product_attention(x, x, x, mask),
    ],
)
@pytest.mark.parametrize("options", [{}, {"gradients": True}])
def test_a_mask_leads_to_what_it_selects(drawn, function, options):
    picture = drawn(function, SQUARE, CAUSAL, **options)
    assert {"x", "mask"} <= sources_of(picture, "output") and picture.titles("constant") == []


def test_indices_come_from_their_comparison(drawn):
    picture = drawn(lambda x, y: x[(y > 0).nonzero(as_tuple=True)], SQUARE, SQUARE)
    assert {edge[:2] for edge in picture.edges} >= {("y", "> 0"), ("> 0", "nonzero"), ("nonzero", "[·, ·]")}


def test_a_logarithm_reads_the_probabilities_that_were_selected(drawn):
    picture = drawn(lambda x: x.sigmoid()[x > 0].log(), SQUARE)
    assert [source for source, target, _ in picture.edges if target == "log"] == ["[·]"]


class Attention(nn.Module):
    def forward(self, x, mask):
        return x.masked_fill(mask, 0).softmax(-1)


class Causal(nn.Module):
    def __init__(self, make, layers):
        self._make, self.layers = make, nn.ModuleList(Attention() for _ in range(layers))

    def forward(self, x):
        mask = self._make()
        for layer in self.layers:
            x = layer(x, mask)
        return x


@pytest.mark.parametrize(
    ("make", "origin"),
    [
        (lambda: tg.tril(tg.ones(5, 5)) == 0, "ones(5, 5)"),
        (lambda: tg.arange(5)[:, None] < tg.arange(5), "arange(5)"),
        (lambda: tg.tensor(CAUSAL), "constant"),
        (lambda: tg.Tensor(CAUSAL), "constant"),
        (lambda: CAUSAL, "constant"),
        (CAUSAL.tolist, "constant"),
    ],
)
@pytest.mark.parametrize(("layers", "depth"), [(1, 1), (1, 2), (6, 1), (6, 2)])
def test_a_mask_made_in_forward_shows_once(drawn, make, origin, layers, depth):
    picture = drawn(Causal(make, layers), SQUARE, depth=depth)
    assert origin in sources_of(picture, "output") and len(picture.titles("constant")) == (
        origin == "constant"
    )
    assert (layers, depth) != (6, 1) or any("to each round" in text for _, _, text in picture.edges)


def test_an_array_given_to_a_built_in_layer_shows(drawn):
    layer = nn.MultiheadAttention(5, 1)
    for depth in (0, 1):
        picture = drawn(lambda x: layer(x, x, x, attn_mask=~CAUSAL)[0], SQUARE, depth=depth)
        assert "constant" in sources_of(picture, "output")


def test_what_python_reads_is_an_end_of_the_picture(drawn):
    picture = drawn(lambda x, scores: x[np.argsort(scores.exp().numpy()[0])], SQUARE, SQUARE)
    assert sources_of(picture, "read by Python") == {"scores", "exp", "read by Python"}


STEPS = [
    lambda a, b: a * b.tanh(),
    lambda a, b: tg.where(b > 0, a, 1.0),
    lambda a, b: a + a[b > -np.inf].mean(),
    lambda a, b: a[(b > -np.inf).nonzero(as_tuple=True)].reshape(5, 5),
    lambda a, b: a[b[0].argsort()],
    lambda a, b: tg.concatenate([a, b]).chunk(2)[0],
    lambda a, b: written(a, b > 0, 0),
    lambda a, b: F.layer_norm(a, (5,), b[0]),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", [*range(40), 390])
def test_in_random_programs_each_output_is_reached_from_just_the_inputs_that_it_depends_on(
    drawn, seed, random_seed
):
    rng = random.Random(random_seed + seed)
    origins, program = [{f"xs[{i}]"} for i in range(4)], []
    for _ in range(rng.randint(1, 3)):
        step, state, other = rng.choice(STEPS), *rng.choices(range(len(origins)), k=2)
        for _ in range(rng.choice([1, 2, 6, 9])):
            second = rng.randrange(len(origins)) if rng.random() < 0.15 else other
            program.append((step, state, second))
            origins.append(origins[state] | origins[second])
            state = len(origins) - 1
    results = [len(origins) - 1, *rng.choices(range(4, len(origins)), k=2)]

    def run(xs):
        values = list(xs)
        for step, first, second in program:
            values.append(step(values[first], values[second]).clip(-9, 9))
        return [values[result] for result in results]

    picture = drawn(run, [SQUARE] * 4, depth=1)
    for number, result in enumerate(results):
        assert sources_of(picture, f"output[{number}]") & set(picture.titles("input")) == origins[result]
