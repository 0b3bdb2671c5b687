"""Eager code on large arrays runs compiled kernels, and agrees with plain NumPy."""

import gc
import multiprocessing
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import debug
from tinygrad_hw.compiler.runtime import eager
from tinygrad_hw.core import kernels
from tinygrad_hw.core.internals import value_of
from tinygrad_hw.nn import functional as F


def draw(*shape, dtype="f8"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def channels_last(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


def results(function, *arrays):
    """The result, and the gradient of each array."""
    tg.manual_seed(0)
    inputs = [tg.tensor(x, requires_grad=True) for x in arrays]
    y = function(*inputs)
    y.backward(np.random.default_rng(0).standard_normal(y.shape))
    return [y.detach().numpy(), *(x.grad.numpy() for x in inputs)]


@pytest.fixture
def like_numpy(monkeypatch):
    def check(compute, tolerance=1e-11):
        calls, run = [], eager.EagerKernel.run
        monkeypatch.setattr(eager.EagerKernel, "run", lambda *args: calls.append(run(*args)))
        with debug.after_each_pass(debug.verify_ir):
            ours = compute()
        count = len(calls)
        monkeypatch.setattr(kernels, "enabled", False)
        for x, expected in zip(ours, compute(), strict=True):
            scale = np.abs(expected[np.isfinite(expected)]).max()
            np.testing.assert_allclose(x, expected, rtol=0, atol=tolerance * scale, strict=True)
        assert len(calls) == count
        return count

    return check


IMAGES = draw(10, 16, 14, 16)
CASES = {
    "gelu": (F.gelu, draw(7, 5003)),
    "two sizes of block": (F.silu, draw(2**19 + 2**14 + 5)),
    "transposed": (lambda x: F.leaky_relu(x.T, 0.3).tanh(), draw(301, 203)),
    "gaps and reversal": (lambda x: F.relu6(4 * x[::-1, 1::2]), draw(301, 403)),
    "dropout": (lambda x: F.dropout(x, 0.3), draw(301, 203)),
    "repeated operand": (lambda x, y: (x * y.expand(700, 48)).sum(-1), draw(700, 48), draw(48)),
    "outer": (lambda x, y: x * y - y, draw(9, 4001, 1), draw(9, 1, 1).reshape(9)),
    "complex": (lambda x, y: abs((tg.complex(x, y) * (y + 1j)).exp().sqrt()), draw(4001, 12), draw(12)),
    "middle axis": (lambda x, y: (x * y).sum(1), draw(301, 12, 10), draw(301, 1, 10)),
    "softmax": (lambda x: x.softmax(1), draw(333, 12, 10)),
    "softmax of columns": (lambda x: x.softmax(0), draw(640, 64)),
    "classes": (lambda x: F.cross_entropy(x, tg.arange(41), ignore_index=3), draw(41, 1000)),
    "logistic": (lambda x: F.binary_cross_entropy_with_logits(x, (x.detach() > 1).double()), draw(40_001)),
    "layer norm": (lambda x, w, b: F.layer_norm(x, 52, w, b), draw(7, 131, 52), draw(52), draw(52) + 1),
    "batch norm": (lambda x, w: F.batch_norm(x, None, None, w, w, True), channels_last(IMAGES), draw(16)),
    "group norm": (lambda x, w: F.group_norm(x, 4, w, w), IMAGES, draw(16)),
    "convolution": (lambda x, w: F.conv2d(x, w, padding=1), draw(11, 16, 14, 14), draw(8, 16, 3, 3)),
    "strided": (lambda x, w: F.conv2d(x, w, None, 2, groups=2), channels_last(IMAGES), draw(6, 8, 3, 2)),
    "sequences": (lambda x, w: F.conv1d(x, w, None, 1, 3, 2).tanh(), draw(3, 9, 999), draw(8, 9, 3)),
    "causal": (
        lambda x, w: F.conv1d(F.pad(x, (3, 0)), w, dilation=3),
        channels_last(draw(3, 9, 999)),
        draw(8, 9, 2),
    ),
    "pointwise": (F.conv1d, draw(3, 9, 999), draw(8, 9, 1)),
    "max pool": (lambda x: F.max_pool2d(x.round(), 3, 2, 1), channels_last(IMAGES[:7])),
    "average pool": (lambda x: F.avg_pool2d(x, 3, ceil_mode=True), IMAGES),
    "LSTM cell": (lambda x: tg.cat(nn.LSTMCell(3, 51).double()(x)), draw(67, 3)),
    "GRU cell": (lambda x, h: nn.GRUCell(3, 51).double()(x, h), draw(67, 3), draw(67, 51)),
    "both directions": (lambda x: nn.GRU(3, 33, bidirectional=True).double()(x)[0], draw(43, 32, 3)),
    "long scan": (
        lambda x: tg.scan(lambda h, a: ((F.dropout(h, 0.1) * draw(1000) + 0.3 * a).tanh(), h), x[0], x)[1],
        draw(137, 1000),
    ),
    "second derivative": (
        lambda x: tg.gradients(F.max_pool2d(F.silu(x), 2).square().sum(), x, create_graph=True),
        IMAGES,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_numpys(name, like_numpy):
    assert like_numpy(lambda: results(*CASES[name]))


def test_infinities_and_nan_pass_as_in_numpy(like_numpy):
    x = draw(600, 64, dtype="f4")
    x[0, :3], x[1], x[2, 0] = (np.nan, np.inf, -np.inf), -np.inf, -np.inf

    def function(x):
        return tg.stack([x.softmax(-1), F.relu(x), x.sigmoid(), tg.where(x > 0, x.sqrt(), 0)])

    with np.errstate(all="ignore"):
        assert like_numpy(lambda: results(function, x), 1e-6)


def test_whole_numbers_stay_whole(like_numpy):
    x = tg.arange(40_000, dtype=np.int32).reshape(-1, 8)
    assert like_numpy(lambda: [y.numpy() for y in (tg.where(x > 9, x, 77), x * x[0], x.sum(1))], 0)


def test_a_long_sum_does_not_drift():
    sums = tg.full((2**20 + 3, 2), 0.1, dtype=np.float32).sum(0)
    np.testing.assert_allclose(sums.numpy(), (2**20 + 3) * 0.1, rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda w: optim.SGD(w, 0.1, momentum=0.9, dampening=0.2, weight_decay=0.01),
        lambda w: optim.AdamW(w, 0.1, amsgrad=True, maximize=True),
        lambda w: optim.RMSprop(w, momentum=0.5, centered=True),
    ],
)
def test_optimisers_step_as_in_numpy(make, like_numpy):
    def train():
        w = tg.tensor(draw(301, 203), requires_grad=True)
        opt = make([w])
        for i in range(3):
            w.grad = draw(203, 301).T + i
            opt.step()
            opt.lr *= 0.7
        return [w.detach().numpy(), *(x.numpy() for x in opt.state[w].values())]

    assert like_numpy(train)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_an_optimiser_takes_a_gradient_that_only_repeats(axis, like_numpy):
    def train():
        w = tg.tensor(draw(128, 128), requires_grad=True)
        opt = optim.Adam([w])
        w.sum(axis).square().sum().backward()
        opt.step()
        return [w.detach().numpy(), *(x.numpy() for x in opt.state[w].values())]

    like_numpy(train)


def test_windows_and_broadcasts_are_not_copied():
    x = tg.ones(20_000)
    tracemalloc.start()
    x.unfold(0, 200, 1).sum(1), x[:1024].expand(2000, 1024).sum(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_a_users_optimiser_gets_whole_arrays():
    class Normalised(optim.SGD):
        def update(self, w, g, state, settings):
            return w - g / np.abs(g).sum(), {}

    w = tg.zeros(2**16, requires_grad=True)
    w.grad = tg.ones(2**16)
    Normalised([w]).step()
    assert (w == -(2.0**-16)).all()


def test_other_rows_and_numbers_compile_nothing_and_change_no_row():
    x = draw(999, 72, dtype="f4")

    def rows(count, slope):
        return results(lambda x: F.leaky_relu(F.layer_norm(x, 72), slope).log_softmax(1), x[:count])[0]

    whole = rows(999, 0.3)
    compiled = eager.kernel.cache_info().misses
    for count in (450, 513, 998):
        np.testing.assert_array_equal(rows(count, 0.3), whole[:count])
        rows(count, 1 / count)
    assert eager.kernel.cache_info().misses == compiled


def test_a_length_that_keeps_changing_compiles_few_kernels():
    assert sum(map(kernels.is_round, range(100, 1000))) < 40

    def run(length):
        x = tg.ones(4, 32, length, requires_grad=True)
        norms = F.batch_norm(x, None, None, training=True) + F.group_norm(x, 1) + F.instance_norm(x)
        (norms.softmax(-1) + x.log_softmax(-1)).sum().backward()

    run(301)
    compiled = eager.kernel.cache_info().misses
    for length in (303, 305, 307):
        run(length)
    assert eager.kernel.cache_info().misses == compiled


def test_anomalies_are_found_and_errors_raised():
    x = tg.ones(1024, 64)
    x[5, 5] = np.inf
    with tg.detect_anomaly(), pytest.raises(tg.AnomalyError, match="multiply"):
        x * tg.zeros(64)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        x * tg.zeros(64)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        x.softmax(1)
    with pytest.raises(ValueError, match="could not be broadcast"):
        x * tg.zeros(63)
    with pytest.raises(ValueError, match=r"\(64, 64, 2, 2\)"):
        F.max_pool2d(tg.ones(64, 64, 2, 2), 3)


def test_a_scan_compiles_once_for_all_lengths_and_numbers_and_keeps_no_weight():
    def total(length):
        w = tg.tensor(draw(64, 64) / 8 + length)
        tg.scan(
            lambda h, x: ((h @ w / length + x).tanh(), None), tg.zeros(256, 64).double(), draw(length, 64)
        )
        return weakref.ref(value_of(w))

    weight = total(9)
    gc.collect()
    assert weight() is None
    compiled = eager.kernel.cache_info().misses
    calls = eager.kernel.cache_info().hits
    total(35)
    assert eager.kernel.cache_info().misses == compiled
    assert eager.kernel.cache_info().hits > calls


def normalised_sum(seed):
    return F.layer_norm(tg.tensor(draw(700 + seed, 64)), 64).abs().sum().item()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_children_share_kernels():
    expected = list(map(normalised_sum, range(8)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(normalised_sum, [*range(8)] * 4)) == expected * 4
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as children:
            assert children.map(normalised_sum, range(8)) == expected


def test_small_work_does_not_import_llvm():
    program = """if True:
        import sys, tinygrad_hw as tg
        from tinygrad_hw import nn
        model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.Linear(6, 10))
        opt = tg.optim.Adam(model.parameters())
        model(tg.randn(32, 1, 8, 8)).softmax(1).square().sum().backward()
        opt.step()
        assert "llvmlite" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_slices_add_their_gradients_in_place_and_spare_shared_arrays(monkeypatch):
    x, y = (tg.zeros(50, 3, requires_grad=True) for _ in "xy")
    loss = sum(t * row.sum() for t, row in enumerate(x.unbind(0))) + x[::2].sum() + 2 * (x + y).sum()
    monkeypatch.setattr(tg.ops.movement.indexing.set_slice_p, "forward", None)  # It would fill a whole array.
    loss.backward()  # The sum's gradient reaches `x` first, and `y` holds the same array.
    assert x.grad[:, 0].tolist() == [t + 3 - t % 2 for t in range(50)]
    assert (y.grad == 2).all()


def test_a_large_scan_compares_with_a_number_that_its_dtype_cannot_hold():
    x = tg.tensor(np.full((600, 256), 7, np.uint8))
    assert tg.scan(lambda carry, row: (carry, row < 256), tg.zeros(256), x)[1].all()
