"""One compiled version serves a range of sizes, with the results of the unpadded data."""

import functools
import itertools
import math
import warnings

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler.sizes import policy
from tinygrad_hw.compiler.sizes.eager import Eager
from tinygrad_hw.nn import functional as F

LENGTHS = [9, 21, 6, 14, 11, 17, 8, 19, *range(6, 22)]


@pytest.fixture
def eager_calls(monkeypatch):
    """The sizes of the calls that a jitted function ran eagerly. A range is tried for after a few of them."""
    calls, run = [], Eager.__call__
    monkeypatch.setattr(policy, "FIRST_BUCKET", 5)
    monkeypatch.setattr(policy, "CHEAP_VERSIONS", 1)
    monkeypatch.setattr(Eager, "__call__", lambda self, call: calls.append(call.sizes) or run(self, call))
    return calls


def agree(make, arguments, sizes=LENGTHS):
    """Run `make()` eagerly and jitted, on `arguments(size)`. Returns the jitted function."""
    results = []
    for wrap in (lambda f: f, tg.jit):
        tg.manual_seed(0)
        step = wrap(make())
        results.append([step(*arguments(size)) for size in sizes] + [tg.rand(2)])
    for expected, actual in zip(*results, strict=True):
        for x, y in zip(*(r if type(r) is tuple else [r] for r in (expected, actual)), strict=True):
            assert type(x) is type(y) and np.shape(x) == np.shape(y)
            x, y = (np.asarray(z.detach() if isinstance(z, tg.Tensor) else z) for z in (x, y))
            assert x.dtype == y.dtype
            np.testing.assert_allclose(y, x, rtol=2e-4, atol=2e-5)
    return step


def sequences(n):
    return (tg.randn(3, n, 4),)


def with_gradient(function):
    """The function's result, and the gradient of a weight that goes in before it."""
    weight = tg.randn(4, requires_grad=True)

    def step(x):
        weight.grad = None
        result = function(x * weight)
        result.sin().sum().backward()
        return result.detach(), weight.grad

    return step


TABLE = tg.tensor(np.linspace(0, 1, 96, dtype="f4").reshape(24, 4))


def attention(x):
    _, T, C = x.shape
    scores = (x @ x.mT / math.sqrt(C)).masked_fill(tg.tril(tg.ones(T, T)) == 0, -math.inf)
    return scores.softmax(-1) @ x


def with_ndarrays(x):
    T = x.shape[1]
    angles = np.zeros((T, 4), "f4")
    angles[:, ::2] = np.sin(np.arange(T)[:, None] / np.array([2, 9]))
    later = np.triu(np.ones((T, T)), k=1).astype("f4")
    return later @ (x + angles) + x[:, np.arange(T), x[0].argmax(1)][..., None]


def written(x):
    y = x.clone()
    y[:, -1] = 2
    y[:, 1:-2, 0] = x[:, 3:, 1]
    y[1, -3:] *= 3
    return y


SERVED = {
    "statistics": lambda x: x.mean() + x.var(1) + x.std() + x.max(1) + x.min(1) + x.logsumexp(1),
    "nan in the padding": lambda x: (x / x.abs()).mT @ x.abs().log(),
    "attention": attention,
    "ordered": lambda x: (
        tg.sort(x.relu(), 1) + x.round().topk(3, 1)[1].sum() + (x @ x.mT).diagonal(0, 1, 2)[..., None]
    ),
    "branches": lambda x: tg.cond(x.mean() > 0, lambda: x.softmax(1), lambda: x[:, ::-1] / len(x[0])),
    "selection": lambda x: x / x[x > 0].mean() + x[x[..., 0] < 1].max(0) / len(x[x > 0]),
    "numpy's arrays": with_ndarrays,
    "causal": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True, dropout_p=0.2),
    "ends": lambda x: x[:, -1] + x[:, 0] * x[:, -3:].sum(1) + x[:, x.shape[1] // 2],
    "shifts": lambda x: x[:, 1:] - x[:, :-1],
    "steps": lambda x: tg.cat([x[:, ::2], x[:, ::-1], x[:, 1::3]], 1),
    "table": lambda x: x + TABLE[: x.size(1)] + TABLE[tg.arange(x.shape[1])],
    "merged": lambda x: x.view(len(x) * x.shape[1], -1)[2:].cumsum(0),
    "transposed merge": lambda x: x.swapaxes(1, 2).reshape(3, -1).reshape(3, -1, 4),
    "counts": lambda x: x.sum(1) / x.shape[1] * x.shape[1] ** -0.5 + math.log(x.numel()) / float(x.size),
    "writes": written,
    "class token": lambda x: tg.cat([x[:, :1] * 2, x, tg.ones(3, 2, 4)], 1).softmax(1),
    "chosen": lambda x: x[tg.arange(3), x[..., 0].argmax(1)] + x.gather(1, x.argmin(1, keepdims=True))[:, 0],
    "random": lambda x: F.dropout(x.mT, 0.3) + tg.randn(4, x.shape[1]),
    "products": lambda x: x[:, 0] * (1 + x / 9).detach().prod(1) * (1 + x / 9).detach().cumprod(1)[:, -1],
    "pad and roll": lambda x: F.pad(x, (0, 0, 2, 1)).roll(1, 1).flip(1),
    "pooled": lambda x: F.max_pool1d(x.mT, 2) + F.avg_pool1d(x.mT, 2),
    "scan": lambda x: tg.scan(
        lambda h, row: ((h + row).tanh(),) * 2, x[:, 0], x.swapaxes(0, 1), reverse=True
    )[1],
}


@pytest.mark.parametrize("name", SERVED)
def test_one_version_serves_every_length(name, eager_calls):
    step = agree(lambda: with_gradient(SERVED[name]), sequences)
    assert step.compilations == 2 and len(eager_calls) == 4


def test_complex_numbers_and_transforms_of_a_fixed_length(eager_calls):
    def function(x):
        z = tg.fft.rfft(x)[..., :2]
        return tg.fft.irfft((z @ z.mH @ z / 100).tanh() + (1j * z).mean(1, keepdims=True), 4)

    step = agree(lambda: with_gradient(function), sequences)
    assert step.compilations == 2 and len(eager_calls) == 4


def looks_at_a_constant(x):
    return x * float(tg.arange(x.shape[1]).sum() % 7 == 0)


def catches(x):
    try:
        return x.view(3, 13, -1).sum(1)[:, :4]
    except ValueError:
        return x.sum(1)


IRREGULAR = {
    "transform": lambda x: abs(tg.fft.fft(x, axis=1)),
    "caught error": catches,
    "branch": lambda x: x * 2 if x.shape[1] == 13 else x,
    "threshold": lambda x: x.sum(1) if x.shape[1] > 12 else x.mean(1),
    "lookup": lambda x: x * {12: 5.0}.get(x.shape[1], 1.0),
    "list": lambda x: x * ([1.0] * 12 + [3.0] + [1.0] * 30)[len(x[0])],
    "text": lambda x: x * (1 + ("3" in str(x.shape[1]))),
    "numpy": lambda x: x * float(np.arange(x.shape[1]).sum() == 45),
    "numpy's length": lambda x: x * (1 + (len(np.ones(x.shape[1])[1:]) == 12)),
    "numpy's element": lambda x: x * (1 + int(np.arange(x.shape[1])[-1] == 12)),
    "numpy's product": lambda x: x * (np.ones((1, x.shape[1])) @ np.ones((x.shape[1], 1)) == 13),
    "numpy's last": lambda x: x * (np.arange(x.shape[1])[-1:] == 12) + (np.full(1, x.shape[1]) == 10),
    "rare remainder": lambda x: x * (x.shape[1] % 16 // 15),
    "constant": looks_at_a_constant,
    "linspace": lambda x: x * tg.linspace(0, 1, x.shape[1])[:, None],
    "chunks": lambda x: x.chunk(2, 1)[1],
    "clipped": lambda x: x[:, :12].mean(1),
}


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
@pytest.mark.parametrize("name", IRREGULAR)
def test_what_follows_no_simple_rule_is_still_right(name, eager_calls):
    agree(lambda: IRREGULAR[name], sequences)


def training(model, loss):
    opt = optim.SGD(model.parameters(), 0.05)

    def step(x, y):
        opt.zero_grad()
        value = loss(model, x, y)
        value.backward()
        opt.step()
        return value.detach(), len(x), *(x.clone() for x in model.buffers())

    return step


def test_a_language_model_with_varying_batch_and_length(eager_calls):
    def loss(model, x, y):
        B, T = x.shape
        assert T <= 21, f"{T} tokens are too many"
        h = model[2](model[0](x) + model[1](tg.arange(T)), src_key_padding_mask=x == 11)
        return F.cross_entropy(model[3](h).view(B * T, -1), y.view(-1), ignore_index=0)

    def make():
        layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        return training(
            nn.ModuleList([nn.Embedding(12, 8), nn.Embedding(21, 8), layer, nn.Linear(8, 12)]), loss
        )

    step = agree(make, lambda n: tg.randint(0, 12, (2, 2 + n * n % 5, n)).unbind())
    assert step.compilations == 2 and len(eager_calls) == 4


@pytest.mark.parametrize("shape", [lambda n: (n, 5, 4), lambda n: (3, n, 4)], ids=["batch", "length"])
def test_a_recurrent_network(shape, eager_calls):
    def make():
        model = nn.LSTM(4, 3, batch_first=True, bidirectional=True)
        return training(model, lambda model, x, y: (model(x)[0][:, -1] - y).square().mean())

    step = agree(make, lambda n: (tg.randn(shape(n)), tg.randn(6)))
    assert step.compilations == 2 and len(eager_calls) == 4


@pytest.mark.parametrize(
    "shape", [lambda n: (n, 2, 8, 8), lambda n: (3, 2, 8, n + 4)], ids=["batch", "width"]
)
def test_a_convolutional_network(shape, eager_calls):
    def make():
        layers = (
            nn.Conv2d(2, 3, 3, 2, 1),
            nn.BatchNorm2d(3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(3, 4, 2, 1, 1),
        )
        return training(nn.Sequential(*layers), lambda model, x, y: F.cross_entropy(model(x).mean((2, 3)), y))

    step = agree(make, lambda n: (tg.randn(shape(n)), tg.randint(0, 4, shape(n)[:1])))
    assert step.compilations == 2 and len(eager_calls) == 4


def test_a_step_number(eager_calls):
    def function(x, t):
        return x * (1 - 0.9**t) / math.sqrt(t) + tg.tensor(t) * min(1, 1e6 / t), t + 1

    step = agree(lambda: function, lambda t: (tg.ones(2), t), [*range(1, 30), 5000])
    assert step.compilations == 2 and len(eager_calls) == 4


def test_a_step_number_that_python_branches_on(eager_calls):
    agree(lambda: lambda x, t: x * t if t % 7 else -x, lambda t: (tg.ones(2), t), range(1, 60))
    assert len(eager_calls) < 20


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: F.dropout(x, 0.5, training=t % 50),
        lambda x, t: F.dropout(x, 0.5, training=t - 60),
        lambda x, t: F.dropout(x, t % 50 / 100) + tg.rand(1),
        lambda x, t: x * tg.tensor(t % 50, dtype=bool),
        lambda x, t: x * tg.full((), t % 50 / 49, dtype=int),
        lambda x, t: x.roll(t % 50),
        lambda x, t: x.narrow(0, t % 50 - 40, 1),
    ],
)
def test_what_the_engine_decides_from_a_step_number(function, eager_calls):
    agree(lambda: function, lambda t: (tg.arange(40.0), t), range(1, 110))


def test_a_ring_buffer(eager_calls):
    step = agree(lambda: lambda x, t: x[t % 50], lambda t: (tg.arange(50.0), t), range(1, 110))
    assert step.compilations == 2 and len(eager_calls) == 4


def test_a_position_in_a_cache(eager_calls):
    def make():
        cache = tg.zeros(2, 40, 4)

        def step(x, position):
            cache[:, position] = x
            keys = cache[:, : position + 1]
            return (x[:, None] @ keys.mT).softmax(-1) @ keys + TABLE[position // 2]

        return step

    step = agree(make, lambda t: (tg.randn(2, 4), t), range(40))
    assert step.compilations == 2 and len(eager_calls) == 4
    with pytest.raises(IndexError):
        step(tg.randn(2, 4), 40)


def test_an_index_into_the_padding_is_out_of_range(eager_calls):
    step = agree(lambda: lambda x, i: x[i], lambda n: (tg.randn(n, 4), tg.tensor([-1, n - 2])))
    assert len(eager_calls) == 4
    with pytest.raises(IndexError, match="index 10 is out of range for axis 0, of size 10"):
        step(tg.randn(10, 4), tg.tensor([0, 10]))


def test_a_change_to_what_the_step_reads_is_seen(eager_calls):
    config = {"scale": 2}
    step = tg.jit(lambda batch: batch["x"].mean() * config["scale"])
    for config["scale"] in (2, 3):
        assert [step({"x": np.ones(n)}).item() for n in LENGTHS] == [config["scale"]] * len(LENGTHS)


def test_what_a_step_stores_has_the_true_sizes(eager_calls):
    class Keeper(nn.Module):
        total = tg.zeros(())

        def forward(self, x):
            self.weights = x.softmax(1)
            self.total = self.total + x.mean()

    eager, compiled = Keeper(), tg.jit(Keeper())
    for n in LENGTHS:
        eager(x := tg.randn(2, n)), compiled(x)
        assert compiled.weights.shape == (2, n)
        assert np.allclose(compiled.weights, eager.weights) and np.allclose(
            compiled.total, eager.total, atol=1e-5
        )

    assert len(eager_calls) == 4


def test_a_callback_sees_no_padding_and_no_stale_size(eager_calls):
    means, shapes, lengths = [], [], []
    steps = [
        tg.jit(lambda x: tg.callback(means.append, x.mean())),
        tg.jit(lambda x: tg.callback(shapes.append, x * 2)),
        tg.jit(lambda x: (n := len(x), tg.callback(lambda total: lengths.append(n), x.sum()))),
    ]
    with warnings.catch_warnings(action="ignore", category=tg.RecompileWarning):
        for step, n in itertools.product(steps, LENGTHS):
            step(tg.full((n,), float(n)))
    assert means == list(map(len, shapes)) == lengths == LENGTHS and steps[0].compilations == 2


def test_the_same_calls_give_the_same_bits(eager_calls, monkeypatch, tmp_path):
    monkeypatch.setenv("TINYGRAD_HW_CACHE", str(tmp_path / "cache"))
    runs = []
    for _ in ("cold", "cached"):
        tg.manual_seed(0)
        step = tg.jit(lambda x: x[x > -1].mean() * attention(x))
        runs.append([step(*sequences(n)).numpy().tobytes() for n in LENGTHS])
    assert runs[0] == runs[1] and len(eager_calls) == 8


def test_a_call_that_fails_changes_nothing_however_it_is_run(eager_calls):
    def make():
        model, log = nn.Linear(4, 1), {}
        opt = optim.Adam(model.parameters())

        def step(x):
            loss = F.dropout(model(x), 0.1).mean()
            loss.backward()
            opt.step()
            log["loss"] = loss.detach()
            tg.check(loss.isfinite(), "the loss is not finite")

        return step, lambda: (
            log["loss"].item(),
            model.weight.tolist(),
            model.weight.grad.tolist(),
            tg.rand(()).item(),
        )

    runs = []
    for fails in (False, True):
        tg.manual_seed(0)
        function, state = make()
        step = tg.jit(function) if fails else function
        for n in LENGTHS:
            step(tg.ones(n, 4))
            if fails:
                with pytest.raises(tg.CheckError):
                    step(tg.full((n + 1, 4), math.nan))
        runs.append(np.hstack([np.ravel(x) for x in state()]))
    np.testing.assert_allclose(*runs, rtol=1e-4)


def test_a_cache_keeps_plain_keys(eager_calls):
    @functools.cache
    def scale(width):
        return type(width) is int

    agree(lambda: lambda x: x * scale(x.shape[-1]), sequences)
    assert len(eager_calls) == 4


def test_the_warning_says_why_no_range_is_served(eager_calls):
    step = tg.jit(lambda x: x * len(range(len(x))))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for n in range(2, 40):
            step(tg.ones(n))
    (warning,) = caught
    assert warning.category is tg.RecompileWarning and "Python needs the exact size" in str(warning.message)


def test_a_narrower_range_is_compiled_when_it_pays(eager_calls, monkeypatch):
    monkeypatch.setattr(policy, "REVIEW_EVERY", 8)
    step = tg.jit(lambda x: x.exp().sum())
    for n in [500, 300, 400, 350, 450, 7, 9, 11]:
        step(tg.zeros(n, 4096))
    before = step.compilations
    for n in [*range(5, 16)] * 10:
        assert step(tg.zeros(n, 4096)).item() == n * 4096
    assert step.compilations > before and len(eager_calls) == 4


def test_a_remainder_that_all_probes_share_is_not_taken_for_granted(eager_calls):
    def pooled(x):
        return F.max_pool1d(F.avg_pool1d(x, 2), 2, ceil_mode=True)

    halves_are_even = [17, 32, 8, 21, 12, 25, 16, 9, 28, 13]
    step = agree(lambda: pooled, lambda n: (tg.randn(1, 1, n),), [*halves_are_even, 18, 23])
    assert step.compilations == 2


def test_a_view_whose_length_varies_sees_a_write_to_another_argument(eager_calls):
    def arguments(n):
        whole = tg.zeros(32)
        return whole, whole[:n]

    agree(lambda: lambda whole, part: (whole.add_(1), part.sum())[1], arguments)


def test_an_argument_that_is_a_view_of_a_gradient_sees_a_write_to_that(eager_calls):
    weight = tg.ones(32, requires_grad=True)

    def arguments(n):
        weight.grad = tg.ones(32)
        return (weight.grad[:n],)

    agree(lambda: lambda part: (weight.grad.mul_(2), part.sum())[1], arguments)


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_no_range_returns_what_a_mask_chooses(eager_calls):
    agree(
        lambda: lambda x: x.sum() if len(x) < 6 else x[x > 0],
        lambda n: (tg.randn(n),),
        [5, *range(40, 8, -2)],
    )


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
@pytest.mark.parametrize(
    ("function", "first"),
    [
        (lambda x: F.avg_pool1d(x, 2, 8, ceil_mode=True).sum(-1), [27, 13, 30, 19, 20, 11, 31]),
        (
            lambda x: x.chunk(4, -1)[0].sum(-1) + x[..., : (x.shape[-1] + 2) // 4].sum(-1),
            [31, 29, 28, 23, 25, 16, 15],
        ),
    ],
    ids=["a remainder that no probe has", "a rounded size that equals another at every probe"],
)
def test_the_engines_rounding_holds_between_the_probes(eager_calls, function, first):
    agree(lambda: function, lambda n: (tg.randn(1, 2, n),), [*first, *range(9, 33)])
