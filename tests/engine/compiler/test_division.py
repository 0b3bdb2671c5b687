"""Dividing kernels among threads: any cut gives eager's result, and the usual models get a good one."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.compiler.passes import divide
from tinygrad_hw.compiler.passes.chunks import Cut
from tinygrad_hw.experiments.benchmark import networks, scaling
from tinygrad_hw.models.gpt import GPT
from tinygrad_hw.nn import functional as F


def cut_anywhere(patch, seed):
    """Take a random cut, where the compiler would look for one that gains."""
    rng = random.Random(seed)

    def any_cut(dimension, cores, lanes):
        chunk = rng.randint(1, dimension.size - 1)
        return Cut(dimension, chunk, rng.randint(2, min(4, -(-dimension.size // chunk)))), 0

    patch.setattr(tuning, "BARRIER_COST", 0)
    patch.setattr(divide, "_best_cut", any_cut)
    patch.setattr(divide._Division, "_gain", lambda self, stage: rng.choice([-1e18, *range(1, 10)]))


def rows(x):
    return x.reshape(-1, x.shape[-1])


def scanned(x, w, reverse):
    def step(carry, item):
        new = (carry @ w + item[:, ::-1]) % 7
        return new, (carry * new).reshape(-1)

    last, items = tg.scan(step, x[:, 0], x.swapaxes(0, 1), reverse=reverse)
    return items.reshape(x.shape[1], len(x), -1).swapaxes(0, 1) + last[:, None]


# Each maps (batch, time, width) to the same. Whole numbers keep sums exact in any order.
BLOCKS = {
    "product": lambda x, w: x @ w,
    "flat product": lambda x, w: (rows(x) @ w.T).reshape(x.shape),
    "time-major product": lambda x, w: (x.swapaxes(0, 1) @ w).swapaxes(0, 1),
    "attention": lambda x, w: (x @ x.mT) @ x,
    "sum over the batch": lambda x, w: x - x.sum(axis=(0, 1)),
    "largest of the batch": lambda x, w: x * x.detach().max(axis=0),
    "largest of a row": lambda x, w: x - x.detach().max(axis=-1, keepdims=True),
    "rows meet": lambda x, w: (rows(x) @ rows(x).T @ rows(x)).reshape(x.shape),
    "reversed": lambda x, w: x + x[::-1],
    "shifted": lambda x, w: x + tg.concatenate([x[1:], x[:1]]),
    "joined": lambda x, w: tg.concatenate([x[..., 1:], 2 * x[..., :1]], axis=-1),
    "looked up": lambda x, w: x + w[x[..., 0].astype(np.int64) % len(w)],
    "sorted": lambda x, w: tg.sort(x, axis=1),
    "NumPy": lambda x, w: x * tg.lgamma(2 + x.detach()).round(),
    "running": lambda x, w: x.cumsum(1),
    "scan": lambda x, w: scanned(x, w, False),
    "reverse scan": lambda x, w: scanned(x, w, True),
}


def assert_like_eager(names, shape, seed):
    def train(wrap):
        rng = np.random.default_rng(seed)
        w = nn.Parameter(rng.integers(-2, 3, (shape[-1],) * 2).astype(float))
        x = tg.tensor(rng.integers(0, 5, shape).astype(float))

        @wrap
        def step(x):
            for name in names:
                x = BLOCKS[name](x, w)
                x = x - 5 * (x.detach() // 5)
            slope = tg.gradients((x * x).sum() + w.sum(), w)
            with tg.no_grad():
                w.copy_((w + tg.sign(slope)) % 3)
            return x.detach(), slope

        return [*step(x), *step(x), w]

    for compiled, eager in zip(train(tg.jit), train(lambda f: f), strict=True):
        np.testing.assert_allclose(
            compiled.numpy(), eager.numpy(), rtol=0, atol=1e-13 * abs(eager).max().item()
        )


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(sorted(BLOCKS)), min_size=1, max_size=4),
    st.tuples(st.sampled_from([2, 5, 6, 19]), st.sampled_from([1, 3, 4]), st.sampled_from([2, 7, 20])),
    st.integers(0, 1000),
)
def test_random_graphs_agree_with_eager_code_under_any_cut(names, shape, seed):
    with pytest.MonkeyPatch.context() as patch:
        cut_anywhere(patch, seed)
        assert_like_eager(names, shape, seed)


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(sorted(BLOCKS)), min_size=1, max_size=3),
    st.tuples(st.sampled_from([2, 3]), st.sampled_from([2, 13, 29]), st.sampled_from([3, 20, 45])),
    st.sampled_from([2, 7, 64]),
    st.sampled_from([1, 50]),
)
def test_undivided_random_graphs_agree_with_eager_code_in_any_teams_and_strips(names, shape, cores, grain):
    target = native.host()._replace(cores=cores)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "host", lambda: target)
        patch.setattr(tuning, "BARRIER_COST", 2**60)
        patch.setattr(tuning, "NEAR_STATE", 0)
        patch.setattr(tuning, "GRAIN", grain)
        assert_like_eager(names, shape, seed=0)


def trainer(model, wrap, classes):
    opt = optim.Adam(model.parameters(), eps=1e-2)

    @wrap
    def step(x, y):
        opt.zero_grad()
        loss = F.cross_entropy(model(x).reshape(-1, classes), y.reshape(-1))
        loss.backward()
        opt.step()
        return loss

    return step


def example(family, batch, scale):
    """A model with 10 classes, and a batch for it."""
    if family == "gpt":
        tokens = tg.randint(0, 10, (2, batch, 4 * scale))
        return GPT(10, 4 * scale, width=4 * scale, heads=2, layers=1), tokens[0], tokens[1]
    model, shape = {
        "mlp": (networks.mlp((40 * scale, 15 * scale + 1, 10), "relu"), (40 * scale,)),
        "cnn": (networks.cnn(12 + 4 * min(scale, 4), (3, 5)), (1, *[12 + 4 * min(scale, 4)] * 2)),
        "lstm": (networks.Recurrent(2 * scale, 4 * scale), (3 * scale, 2 * scale)),
        "normed": (
            nn.Sequential(nn.Linear(9, 12), nn.BatchNorm1d(12), nn.Dropout(), nn.Linear(12, 10)),
            (9,),
        ),
    }[family]
    return model, tg.randn(batch, *shape), tg.randint(0, 10, batch)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["mlp", "cnn", "gpt", "lstm", "normed"])
def test_models_train_as_in_eager_code_under_any_cut(like_eager, monkeypatch, family, seed, random_seed):
    def scenario(wrap):
        model, x, y = example(family, 7, 1)
        step = trainer(model.double(), wrap, 10)
        return [step(x, y) for _ in range(3)], model.state_dict(), [p.grad for p in model.parameters()]

    cut_anywhere(monkeypatch, random_seed + seed)
    like_eager(scenario)


@pytest.mark.parametrize(
    ("family", "batch"), [("mlp", 64), ("cnn", 64), ("gpt", 16), ("lstm", 16), ("lstm", 11)]
)
def test_the_usual_models_are_divided_and_repeat_exactly_on_any_number_of_threads(monkeypatch, family, batch):
    host, before, results = native.host(), tg.get_num_threads(), []
    monkeypatch.setattr(native, "host", lambda: host._replace(cores=2))
    try:
        for threads in (1, 2, 3):
            tg.set_num_threads(threads)
            tg.manual_seed(0)
            model, x, y = example(family, batch, 16)
            step = trainer(model, tg.jit, 10)
            step.loop(x, y, times=3)
            results.append([p.tolist() for p in model.parameters()])
    finally:
        tg.set_num_threads(before)
    assert results[0] == results[1] == results[2]
    products = [line for line in step.kernels(x, y).splitlines() if "multiply add.reduce" in line]
    assert products and all("partitions" in line for line in products)


@pytest.mark.parametrize(("batch", "inputs", "classes"), [(300, 13, 10), (2000, 2, 2)])
def test_counting_the_labels_costs_a_small_classifier_no_barrier(batch, inputs, classes):
    model = nn.Sequential(nn.Linear(inputs, 8), nn.ReLU(), nn.Linear(8, classes))
    step = trainer(model, tg.jit, classes)
    plan = scaling.plan_of(lambda: step(tg.randn(batch, inputs), tg.randint(0, classes, (batch,))), cores=2)
    assert scaling.model(plan, cores=2).barriers == 1


def test_a_bad_label_stops_a_divided_step_before_it_changes_a_weight():
    model, x, y = example("mlp", 64, 16)
    step = trainer(model, tg.jit, 10)
    step(x, y)
    before = [p.tolist() for p in model.parameters()]
    with pytest.raises(IndexError):
        step(x, y + 10)
    assert [p.tolist() for p in model.parameters()] == before


def test_a_deep_model_is_divided_too():
    model = nn.Sequential(*(layer for _ in range(40) for layer in (nn.Linear(32, 32), nn.Tanh())))
    assert "partitions" in trainer(model, tg.jit, 32).kernels(tg.randn(512, 32), tg.randint(0, 32, 512))


def planned(model, x, y, cores):
    step = trainer(model, tg.jit, 10)
    return scaling.plan_of(lambda: step(x, y), cores)


@pytest.mark.parametrize("cores", [8, 16, 64])
def test_many_cores_keep_no_copy_each_of_the_large_gradients(cores):
    model = networks.mlp((256, 1024, 1024, 10), "relu")
    gradients = 4 * sum(p.numpy().size for p in model.parameters())
    x, y = tg.randn(512, 256), tg.randint(0, 10, 512)
    plan = planned(model, x, y, cores)
    partial_sums = {
        store.value
        for nest in plan.nests
        for store, _ in nest.kernel.stores
        if any(repeat.parallel for repeat in store.moves)
    }
    assert 4 * sum(value.size for value in partial_sums) < gradients
    scratch = max((nest.blocks.scratch.nbytes for nest in plan.nests if nest.blocks), default=0)
    assert plan.arena_bytes - scratch < 2 * planned(model, x, y, 2).arena_bytes


def test_stretches_that_share_no_dimension_are_each_divided_along_their_own(like_eager, monkeypatch):
    host = native.host()
    monkeypatch.setattr(native, "host", lambda: host._replace(cores=2))
    w, x, y = tg.randn(32, 32).double() / 6, tg.randn(600, 32).double(), tg.randn(500, 32).double()

    def towers(x, y):
        for _ in range(6):
            x = (x @ w).tanh()
        y = y + x.mean(axis=0)
        for _ in range(6):
            y = (y @ w).tanh()
        return y

    products = [line for line in tg.jit(towers).kernels(x, y).splitlines() if "multiply" in line]
    assert len(products) == 12 and all("partitions" in line for line in products)
    like_eager(lambda wrap: wrap(towers)(x, y))


@pytest.mark.parametrize("family", ["mlp", "gpt"])
def test_a_plan_for_many_cores_repeats_exactly_on_few_threads(monkeypatch, family):
    host, before, results = native.host(), tg.get_num_threads(), []
    monkeypatch.setattr(native, "host", lambda: host._replace(cores=64))
    try:
        for threads in (1, 3):
            tg.set_num_threads(threads)
            tg.manual_seed(0)
            model, x, y = example(family, 48, 8)
            trainer(model, tg.jit, 10).loop(x, y, times=3)
            results.append([p.tolist() for p in model.parameters()])
    finally:
        tg.set_num_threads(before)
    assert results[0] == results[1]


def test_a_large_table_is_not_cut_into_slivers_of_columns():
    gradient = tg.jit(tg.grad(lambda table, rows: table[rows].tanh().mean()))
    listing = gradient.kernels(tg.zeros(100_000, 64), tg.arange(4096))
    assert "6400000" in listing
