"""The optimisers against the algorithms in PyTorch's documentation, written out."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import optim

START = np.array([1.0, -2.0, 0.5])


def sgd(w, lr, momentum=0, dampening=0, weight_decay=0, nesterov=False):
    buffer = None
    while True:
        g = np.cos(w) + weight_decay * w
        if momentum:
            buffer = g if buffer is None else momentum * buffer + (1 - dampening) * g
            g = g + momentum * buffer if nesterov else buffer
        yield (w := w - lr * g)


def adam(w, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, amsgrad=False, shrink=0):
    m = v = top = t = 0
    while t := t + 1:
        g = np.cos(w) + weight_decay * w
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g**2
        w, top = w - lr * shrink * w, np.maximum(top, v) if amsgrad else v
        yield (w := w - lr * m / (1 - betas[0] ** t) / (np.sqrt(top / (1 - betas[1] ** t)) + eps))


def adamw(w, weight_decay=0.01, **options):
    return adam(w, shrink=weight_decay, **options)


def rmsprop(w, lr=0.01, alpha=0.99, eps=1e-8, momentum=0, centered=False, maximize=False):
    m = v = buffer = 0
    while True:
        g = -np.cos(w) if maximize else np.cos(w)
        m, v = alpha * m + (1 - alpha) * g, alpha * v + (1 - alpha) * g**2
        buffer = momentum * buffer + g / (np.sqrt(v - centered * m**2) + eps)
        yield (w := w - lr * buffer)


def stepper(w, optimizer):
    def step():
        optimizer.zero_grad()
        w.sin().sum().backward()
        optimizer.step()

    return step


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("algorithm", "reference", "options"),
    [
        (optim.SGD, sgd, {"lr": 0.1}),
        (optim.SGD, sgd, {"lr": 0.1, "weight_decay": 0.2, "dampening": 0.5}),
        (optim.SGD, sgd, {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        (optim.SGD, sgd, {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        (optim.Adam, adam, {}),
        (optim.Adam, adam, {"lr": 0.1, "betas": (0.0, 0.9), "eps": 0.1, "weight_decay": 0.1}),
        (optim.Adam, adam, {"lr": 0.1, "betas": (0.5, 0.5), "amsgrad": True}),
        (optim.RMSprop, rmsprop, {}),
        (optim.RMSprop, rmsprop, {"alpha": 0.9, "momentum": 0.5, "centered": True, "maximize": True}),
        (optim.AdamW, adamw, {}),
        (optim.AdamW, adamw, {"lr": 0.1, "weight_decay": 0.5}),
    ],
)
def test_steps_follow_the_algorithm(algorithm, reference, options, dtype, mode):
    w = tg.tensor(START, dtype, requires_grad=True)
    step, expected = stepper(w, algorithm([w], **options)), reference(START, **options)
    step = tg.jit(step) if mode == "compiled" else step
    for _ in range(10):
        step()
        np.testing.assert_allclose(w.numpy(), next(expected), atol=32 * np.finfo(dtype).eps, rtol=0)
    assert w.dtype == dtype


def test_a_compiled_step_follows_a_setting_that_needs_more_state():
    w = tg.tensor(START, requires_grad=True)
    step = tg.jit(stepper(w, optimizer := optim.Adam([w])))
    step()
    optimizer.amsgrad = True
    step()
    assert optimizer.state[w]["max_exp_avg_sq"].tolist() == optimizer.state[w]["exp_avg_sq"].tolist()


def test_groups_have_their_own_settings_and_skip_missing_gradients():
    a, b, idle = (tg.ones(1, requires_grad=True) for _ in range(3))
    optimizer = optim.SGD([{"params": [a]}, {"params": [b, idle], "lr": 0.5, "weight_decay": 1}], lr=0.25)
    (a + b).backward()
    optimizer.step()
    assert [a.item(), b.item(), idle.item()] == [0.75, 0, 1]
    optimizer.lr = 2
    optimizer.zero_grad(set_to_none=False)
    assert [group["lr"] for group in optimizer.param_groups] == [2, 2]
    assert a.grad.item() == 0 and idle.grad is None


@pytest.mark.parametrize(("algorithm", "options"), [(optim.SGD, {"momentum": 0.9}), (optim.Adam, {})])
def test_a_loaded_optimiser_carries_on_alike(algorithm, options):
    w = tg.tensor(START, requires_grad=True)
    step = stepper(w, optimizer := algorithm([w], lr=0.1, **options))
    step()
    twin = tg.tensor(w, requires_grad=True)
    twin_step = stepper(twin, loaded := algorithm([twin]))
    loaded.load_state_dict(optimizer.state_dict())
    step()
    twin_step()
    assert twin.tolist() == w.tolist()


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize(("algorithm", "options"), [(optim.SGD, {"momentum": 0.9}), (optim.Adam, {})])
def test_a_parameter_may_change_dtype_after_its_optimiser_is_built(algorithm, options, mode):
    early, late = (tg.tensor(START, dtype, requires_grad=True) for dtype in (np.float32, np.float64))
    steps = [stepper(w, algorithm([w], lr=0.1, **options)) for w in (early, late)]
    steps = [tg.jit(step) if mode == "compiled" else step for step in steps]
    early.data = START
    for step in steps * 3:
        step()
    np.testing.assert_allclose(early.numpy(), late.numpy(), rtol=1e-14)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda w: optim.SGD(w), r"such as \[w\]"),
        (lambda w: optim.SGD(iter([])), "no parameters"),
        (lambda w: optim.SGD([w * 2]), "leaf tensors"),
        (lambda w: optim.Adam([w], momentum=0.9), "no setting 'momentum'; it has lr, betas"),
        (lambda w: optim.SGD([w], lr=-1), "lr must be finite and at least 0"),
        (lambda w: optim.SGD([w], lr=float("nan")), "not nan"),
        (lambda w: optim.SGD([w], lr="0.1"), "lr must be a number"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "betas must be between 0 and 1"),
        (lambda w: optim.SGD([{"params": w}, {"params": w}]), "more than one group"),
        (lambda w: optim.Adam([w]).load_state_dict(optim.Adam([tg.ones(3)]).state_dict()), r"shape \(3,\)"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((TypeError, ValueError), match=message):
        misuse(tg.ones(2, requires_grad=True))
