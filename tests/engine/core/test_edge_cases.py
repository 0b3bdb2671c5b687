"""Corners that other autodiff engines got wrong."""

import threading

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error")

INF = np.inf


def leaf(data, dtype=None):
    return tg.tensor(data, dtype, requires_grad=True)


def written_twice(v):
    z = tg.zeros(3, dtype=v.dtype)
    z[[1, 1]] = v
    return z


def root_or_triple(x):
    with np.errstate(invalid="ignore"):  # Of the forward pass. Backward must be silent by itself.
        return tg.where(x > 0, x.sqrt(), 3 * x)


def slope(function):
    return lambda x: tg.gradients(function(x).sum(), x, create_graph=True)


# A function, its input, the sum of its result, and the gradient of that sum.
CORNERS = {
    "shared inner node": (lambda x: (h := 3 * x) * h + h, 2.0, 42, 39),
    "repeated read indices": (lambda x: x[[2, 0, 2]] * [1, 10, 100], [1.0, 2, 3], 313, [10, 0, 101]),
    "one index repeated": (lambda x: x[[1, 1, 1]] * x * x, [1.0, 2, 3], 28, [4, 22, 12]),
    "repeated write indices": (written_twice, [5.0, 7], 7, [0, 1]),
    "reversed stepped slice": (lambda x: x[::-2] * [1, 10], [1.0, 2, 3], 13, [10, 0, 1]),
    "no axes": (lambda x: x.sum(axis=()) * [1, 10], [1.0, 2], 21, [1, 10]),
    "empty": (lambda x: x[:0], [1.0, 2], 0, [0, 0]),
    "vector product": (lambda x: x @ x, [1.0, 2], 5, [2, 4]),
    "tied maximum": (tg.max, [4.0, 4, 1], 4, [0.5, 0.5, 0]),
    "maximum with itself": (lambda x: tg.maximum(x, x), 2.0, 2, 1),
    "relu at 0": (tg.relu, 0.0, 0, 0),
    "abs at 0": (abs, 0.0, 0, 0),
    "leaky relu at 0": (lambda x: F.leaky_relu(x, 0.25), 0.0, 0, 0.25),
    "clip at its bounds": (lambda x: x.clip(0, 1), [0.0, 1], 1, [0.5, 0.5]),
    "powers at 0": (lambda x: x**0 + x**1 + x**2 + x**2.5, 0.0, 1, 1),
    "powers of 0": (lambda x: 0.0**x, 2.0, 0, 0),
    "norm at 0": (lambda x: (x * x).sum().sqrt(), [0.0, 0], 0, [0, 0]),
    "std of equal values": (tg.std, [3.0, 3], 0, [0, 0]),
    "product with 0": (lambda x: x[0] * x[1], [0.0, 3], 0, [3, 0]),
    "prod with a 0": (tg.prod, [2.0, 0, 3], 0, [0, 6, 0]),
    "prod with two 0s": (tg.prod, [0.0, 0, 3], 0, [0, 0, 0]),
    "prod of nothing": (lambda x: x[:0].prod(), [2.0], 1, [0]),
    "curvature of prod at 0s": (slope(tg.prod), [0.0, 0, 3], 0, [3, 3, 0]),
    "cumprod with a 0": (tg.cumprod, [2.0, 0, 3], 2, [1, 8, 0]),
    "root of abs at 0": (lambda x: abs(x) ** 0.5, 0.0, 0, 0),
    "every norm at 0": (lambda x: sum(map(x.norm, (0, 0.5, 1, 2, 3, INF))), [0.0, 0], 0, [0, 0]),
    "curvature of a norm at a 0": (slope(tg.linalg.norm), [2.0, 0], 1, [0, 0.5]),
    "hypot and arctan2 at 0": (lambda x: tg.hypot(*x) + tg.arctan2(*x), [0.0, 0], 0, [0, 0]),
    "distance to itself": (lambda x: tg.cdist(x, x), [[1.0], [3]], 4, [[-2], [2]]),
    "curvature of sinc at 0": (slope(tg.sinc), 0.0, 0, -np.pi**2 / 3),
    "xlogy at 0": (lambda x: tg.xlogy(0, x), 0.0, 0, 0),
    "singular determinant": (tg.linalg.det, [[0.0, 0], [3, 4]], 0, [[4, -3], [0, 0]]),
    "equal eigenvalues": (tg.linalg.eigvalsh, [[1.0, 0], [0, 1]], 2, [[1, 0], [0, 1]]),
    "equal singular values": (tg.linalg.svdvals, [[1.0, 0], [0, 1], [0, 0]], 2, [[1, 0], [0, 1], [0, 0]]),
    "singular value of 0": (lambda x: tg.linalg.norm(x, 2), [[3.0, 0, 0], [0] * 3], 3, [[1, 0, 0], [0] * 3]),
    "overflow in a norm": (tg.linalg.norm, [3e19, 4e19], 5e19, [0.6, 0.8]),
    "underflow in a norm": (tg.linalg.norm, [3e-30, 4e-30], 5e-30, [0.6, 0.8]),
    "overflow in hypot": (lambda x: tg.hypot(*x), [3e19, 4e19], 5e19, [0.6, 0.8]),
    "tied segment": (lambda x: tg.segment_max(x, [0, 0, 0], 2), [4.0, 4, 1], 4, [0.5, 0.5, 0]),
    "tie with an empty segment's 0": (lambda x: tg.segment_max(x, [0], 1), [0.0], 0, [1]),
    "repeated scatter": (lambda x: x.new_zeros(2).scatter(0, [1, 1], x), [5.0, 7], 7, [0, 1]),
    "einsum, repeated index": (lambda x: tg.einsum("ii", x), [[1.0, 2], [3, 4]], 5, [[1, 0], [0, 1]]),
    "einsum, size-1 index": (lambda x: tg.einsum("i,i", x[:1], x), [2.0, 3], 10, [7, 2]),
    "broadcast batch": (lambda x: x @ np.ones((3, 2, 1), x.dtype), [[[1.0, 2]]], 9, [[[3, 3]]]),
    "logaddexp of equals": (lambda x: tg.logaddexp(*x), [1e30, 1e30], 1e30, [0.5, 0.5]),
    "running sum from -inf": (lambda x: x.logcumsumexp()[2], [-INF, -INF, 900], 900, [0, 0, 1]),
    "cancelling cdist": (lambda x: tg.cdist(x, np.float32([[1e5 + 1], [1e5 + 2]])), [[1e5]], 3, [[-2]]),
    "gathered softmax": (lambda x: -x.softmax().gather(0, [0]).log(), [-900.0, 900], 1800, [-1, 1]),
    "log10 of a sigmoid": (lambda x: x.sigmoid().log10(), -900.0, -900 / np.log(10), 1 / np.log(10)),
    "logit of a sigmoid": (lambda x: x.sigmoid().logit(), [-60.0, 900], 840, [1, 1]),
    "masked triangle": (lambda x: x.tril(), [[1.0, INF], [2, 3]], 6, [[1, 0], [1, 1]]),
    "branch not taken": (root_or_triple, [-1.0, 0, 4], -1, [3, 3, 0.25]),
    "zero upstream, exp": (slope(lambda x: (x.exp() - 1) ** 2), 0.0, 0, 2),
    "zero upstream, sqrt": (slope(lambda x: (x.sqrt() - 2) ** 2), 4.0, 0, 0.125),
    "nested derivatives": (lambda x: x * slope(lambda y: x + y)(leaf(1.0)), 1.0, 1, 1),
    "softplus at 0": (tg.softplus, 0.0, np.log(2), 0.5),
    "log-sigmoid at 0": (F.logsigmoid, 0.0, -np.log(2), 0.5),
    "sigmoid at 0": (tg.sigmoid, 0.0, 0.5, 0.25),
    "elu at 0": (F.elu, 0.0, 0, 1),
    "saturated sigmoid": (tg.sigmoid, [-900.0, 900], 1, [0, 0]),
    "saturated tanh": (tg.tanh, [-900.0, 900], 0, [0, 0]),
    "saturated softplus": (tg.softplus, [-900.0, 900], 900, [0, 1]),
    "saturated elu": (F.elu, [-900.0, 900], 899, [0, 1]),
    "saturated gelu and silu": (lambda x: F.gelu(x) + F.silu(x), [-900.0, 900], 1800, [0, 2]),
    "all -inf": (
        lambda x: x.logsumexp(1).logsumexp(), [[-INF, -INF], [0, 0]], np.log(2), [[0, 0], [0.5, 0.5]],
    ),
    "masked class": (lambda x: F.cross_entropy(x, [0, 0.5, 0.5]), [-INF, 0, 0], np.log(2), [0, 0, 0]),
    "ignored row of -inf": (
        lambda x: F.cross_entropy(x, [-100, 0]), [[-INF, -INF], [0, 0]], np.log(2), [[0, 0], [-0.5, 0.5]],
    ),
    "confidently wrong sigmoid": (
        lambda x: F.binary_cross_entropy(x.sigmoid(), [1, 0], reduction="sum"), [-60.0, 60], 120, [-1, 1],
    ),
    "confidently wrong, by hand": (lambda x: -(1 - x.sigmoid()).log(), 900.0, 900, 1),
    "confidently wrong softmax": (lambda x: -x.softmax()[0].log(), [-900.0, 900], 1800, [-1, 1]),
    "perfectly right": (lambda x: F.binary_cross_entropy(x, [0, 1]), [0.0, 1], 0, [0.5, -0.5]),
    "cancelling distances": (
        lambda x: F.rbf(x, np.float32([[1e5], [1e5 + 1], [1e5 + 2]])), [[1e5]], 2.5, [[-3]],
    ),
    "variance at a large mean": (tg.var, [1e7, 1e7 + 1], 0.25, [-0.5, 0.5]),
    "nothing to average": (lambda x: F.cross_entropy(x, [-100]), [[1.0, 2]], 0, [[0, 0]]),
    "ndarray on the left": (lambda x: np.array([2.0, 3]) * x, [1.0, 1], 5, [2, 3]),
    "dropout of nothing": (lambda x: F.dropout(x, 0), [1.0, 2], 3, [1, 1]),
    "dropout of everything": (lambda x: F.dropout(x, 1), [1.0, 2], 0, [0, 0]),
}  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("corner", CORNERS)
def test_value_and_gradient(corner, mode, dtype):
    function, data, value, gradient = CORNERS[corner]
    x = leaf(data, dtype)

    def step():
        x.grad = None
        total = function(x).sum()
        total.backward()
        return total

    total = (tg.jit(step) if mode == "compiled" else step)()
    np.testing.assert_allclose(total.item(), value, rtol=4 * np.finfo(np.float32).eps)
    np.testing.assert_allclose(x.grad.numpy(), np.asarray(gradient, dtype), rtol=1e-6, atol=1e-7, strict=True)


def test_repeated_backward():
    x = leaf(1.0)
    y = (x + 1) * 15
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    assert x.grad.item() == 30


def test_a_chain_of_100_000_ops_runs_backward_and_is_freed():
    y = x = leaf(1.0)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    del y
    assert x.grad.item() == 1


def test_gradients_results_and_seeds_do_not_alias():
    a, b, seed = leaf([1.0, 2]), leaf([3.0, 4]), np.ones(2)
    total = a + b
    total.backward(seed)
    seed[0] = 9
    a.grad *= 5
    a.grad[1] = 7
    total.numpy()[:] = 0
    assert (a.grad.tolist(), b.grad.tolist(), total.tolist()) == ([5, 7], [1, 1], [4, 6])


def test_changes_after_forward_leave_the_forward_time_gradient():
    x, array = leaf([1.0, 2]), np.array([3.0, 4])
    h = x * array
    y = (h * h * x).sum()
    h += 1
    array[0] = 7
    x.grad = tg.ones(2)
    optimizer = optim.SGD([x], lr=1)
    optimizer.step()
    optimizer.zero_grad()
    y.backward()
    assert x.grad.tolist() == [27, 192]


@pytest.mark.parametrize("shape", [(10**7,), (10**6, 2)])
def test_long_float32_means_do_not_drift(shape):
    np.testing.assert_allclose(tg.full(shape, 0.1).mean(axis=0).numpy(), 0.1, rtol=2e-7)


def test_a_long_compiled_mean_is_as_accurate_as_numpys():
    x = tg.rand(10**7)
    exact = x.numpy().mean(dtype=np.float64)
    np.testing.assert_allclose(tg.jit(tg.mean)(x).item(), exact, rtol=2e-7)


@pytest.mark.parametrize("label", [-2, 3])
@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss, F.euclidean_loss, F.cross_entropy_bits])
def test_bad_labels_are_named(loss, label):
    with pytest.raises(IndexError, match=f"label {label} is out of range"):
        loss(tg.ones(2, 3), [0, label])


@pytest.mark.parametrize(
    "loss",
    [F.mse_loss, F.l1_loss, F.euclidean_loss, F.binary_cross_entropy, F.binary_cross_entropy_with_logits],
)
def test_a_column_against_a_vector_is_refused(loss):
    with pytest.raises(ValueError, match=r"\(4, 1\).*\(4,\)"):
        loss(tg.rand(4, 1), tg.rand(4))


def test_float32_does_not_drift():
    x = leaf([1.0, 2], np.float32)
    loss = F.mse_loss((x * 0.5 + 1) ** 2 / 3, np.zeros(2)) + x.mean() + x.var()
    (loss + (x * np.arange(2)).sum()).backward()
    assert loss.dtype == x.grad.dtype == np.float32


def test_tied_weights_step_once():
    w = leaf(1.0)
    w.grad = 1.0
    optim.SGD([w, w], lr=0.25).step()
    assert w.item() == 0.75


def test_snapshots_do_not_follow_training():
    model = nn.Linear(2, 1)
    optimizer = optim.Adam(model.parameters(), lr=0.1)

    def train():
        model(tg.ones(2)).backward()
        optimizer.step()

    train()
    snapshots = [model.state_dict(), optimizer.state_dict(), model.weight.numpy()]
    before = repr(snapshots)
    train()
    model.load_state_dict(snapshots[0])
    optimizer.load_state_dict(snapshots[1])
    train()
    assert repr(snapshots) == before


def test_grad_mode_nests_decorates_and_survives_errors():
    @tg.no_grad()
    def fail():
        with tg.enable_grad():
            assert (leaf(1.0) * 2).requires_grad
        assert not (leaf(1.0) * 2).requires_grad
        raise KeyError

    for _ in range(2):
        with pytest.raises(KeyError):
            fail()
        assert tg.is_grad_enabled()


def test_grad_mode_is_per_thread():
    seen = []
    with tg.no_grad():
        thread = threading.Thread(target=lambda: seen.append(tg.is_grad_enabled()))
        thread.start()
        thread.join()
        seen.append(tg.is_grad_enabled())
    assert seen == [True, False]


def test_a_half_precision_sigmoid_keeps_its_tail():
    tail = tg.tensor(np.float16(-12)).sigmoid()
    assert tail.dtype == np.float16 and tail.item() == np.float16(1 / (1 + np.exp(12)))
