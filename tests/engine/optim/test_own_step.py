"""Optimisers and schedules that are written in PyTorch's way, and LBFGS, which has a `step` of its own."""

import copy
import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import optim


class PlainAdam(optim.Optimizer):
    def __init__(self, params, lr=0.1, betas=(0.9, 0.999), weight_decay=0):
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})
        self.lr = lr

    def __setstate__(self, state):
        super().__setstate__(state)

    @tg.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                grad, state = p.grad.data, self.state[p]
                if len(state) == 0:
                    state["step"] = 0
                    state["mean"], state["square"] = tg.zeros_like(p.data), tg.zeros_like(p.data)
                state["step"] += 1
                grad = grad.add(p.data, alpha=group["weight_decay"])
                state["mean"].mul_(beta1).add_(grad, alpha=1 - beta1)
                state["square"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
                size = (state["square"].sqrt() / (1 - beta2 ** state["step"]) ** 0.5).add_(1e-8)
                p.data.addcdiv_(state["mean"], size, value=-group["lr"] / (1 - beta1 ** state["step"]))


def training(kind, grouped=False, **settings):
    weights = [tg.tensor(x, tg.float64, requires_grad=True) for x in ([[1.0, -2.0]], [0.3, 4.0, -1.0])]
    optimizer = kind(
        [{"params": weights[:1]}, {"params": weights[1:], "lr": 0.01}] if grouped else weights, **settings
    )

    def closure():
        optimizer.zero_grad()
        loss = sum(w.sin().sum() + 0.1 * (w**4).sum() for w in weights)
        loss.backward()
        return loss

    def step():
        if kind is not optim.LBFGS:
            closure()
            return optimizer.step()
        return optimizer.step(closure)

    return weights, optimizer, step


def flat(weights):
    return np.concatenate([w.numpy().ravel() for w in weights])


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "compiled"])
def test_a_handwritten_adam_is_adam(wrap):
    ours, library = (training(kind, True, lr=0.1, weight_decay=0.1) for kind in (PlainAdam, optim.Adam))
    schedules = [optim.lr_scheduler.ExponentialLR(each[1], 0.9) for each in (ours, library)]
    step = wrap(ours[2])
    for _ in range(12):
        step(), library[2]()
        for schedule in schedules:
            schedule.step()
    np.testing.assert_allclose(flat(ours[0]), flat(library[0]), rtol=1e-9)
    assert getattr(step, "compilations", 0) <= 2


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize(("kind", "settings"), [(PlainAdam, {}), (optim.LBFGS, {"max_iter": 2, "lr": 0.3})])
def test_own_state_is_saved_loaded_and_cleared(kind, settings, wrap):
    weights, optimizer, step = training(kind, **settings)
    step = wrap(step)

    def after_two_steps_from(start):
        for weight, value in zip(weights, start, strict=True):
            weight.data = value
        step(), step()
        return flat(weights)

    start = [w.detach().clone() for w in weights]
    first = after_two_steps_from(start)
    middle, saved = [w.detach().clone() for w in weights], optimizer.state_dict()
    second = after_two_steps_from(middle)
    for _ in range(2):
        optimizer.load_state_dict(saved)
        np.testing.assert_allclose(after_two_steps_from(middle), second, rtol=1e-12)
    optimizer.state.clear()
    np.testing.assert_allclose(after_two_steps_from(start), first, rtol=1e-12)
    assert len(copy.deepcopy(optimizer).state) == len(optimizer.state)


class Published(optim.Optimizer):
    """It branches on its settings and on its count, and computes with `math`."""

    def __init__(self, params):
        super().__init__(params, {"lr": 0.1, "beta": 0.9, "weight_decay": 0.0})

    @tg.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                state["step"] = state.get("step", 0) + 1
                if group["weight_decay"] != 0:
                    p.mul_(1 - group["weight_decay"] * float(group["lr"]))
                size = math.sqrt(1 - math.pow(group["beta"], state["step"])) if state["step"] >= 3 else 1
                p.sub_(p.grad * size * group["lr"])


class WarmCosine(optim.lr_scheduler._LRScheduler):
    def get_lr(self):
        if self.last_epoch < 6:
            return [rate * (self.last_epoch + 1) / 6 for rate in self.base_lrs]
        return [rate * max(0.5, math.cos(self.last_epoch / 12)) for rate in self.base_lrs]


def scheduled():
    weights, optimizer, step = training(Published)
    schedule = WarmCosine(optimizer)
    return weights, optimizer, lambda: step() or schedule.step()


@pytest.mark.parametrize("in_loop", [False, True])
def test_branches_on_settings_and_counts_need_a_version_for_each_outcome(in_loop):
    (expected, eager_optimizer, eager), (weights, optimizer, step) = scheduled(), scheduled()
    step = tg.jit(step)
    for decay in (0.0, 0.1, 0.2, 0.0):
        eager_optimizer.param_groups[0]["weight_decay"] = optimizer.param_groups[0]["weight_decay"] = decay
        for _ in range(8):
            eager()
            in_loop or step()
        in_loop and step.loop(times=8)
        np.testing.assert_allclose(flat(weights), flat(expected), rtol=1e-12)
    assert step.compilations <= 8


def test_the_value_of_a_setting_cannot_be_read_and_math_keeps_its_domain():
    optimizer = training(Published)[1]
    with pytest.raises(tg.TraceError, match="known only when the step runs"):
        tg.jit(lambda: tg.zeros(int(optimizer.param_groups[0]["lr"] * 100)))()
    root = tg.jit(lambda x: tg.ones(()) * math.sqrt(x))
    assert [root(4.0).item(), root(9.0).item(), root.compilations] == [2, 3, 1]
    with pytest.raises(tg.CheckError, match=r"math\.sqrt"):
        root(-1.0)


def test_a_traced_number_goes_where_a_float_does():
    listed = tg.jit(lambda x: tg.tensor([math.sqrt(x), float(x).is_integer()]))
    assert [listed(x).tolist() for x in (4.0, 2.25)] == [[2, 1], [1.5, 0]]


def test_defaults_may_be_anything():
    defaults = {"lr": None, "betas": (0.9, 0.9, 0.99), "eps": (1e-30, 1e-3), "k": 5, "decay_rate": -0.8}
    group = optim.Optimizer([tg.ones(1, requires_grad=True)], defaults).param_groups[0]
    assert {key: group[key] for key in defaults} == defaults and type(group["k"]) is int


def test_a_schedule_may_write_get_lr():
    class WarmUp(optim.lr_scheduler._LRScheduler):
        def get_lr(self):
            return [rate * min(1, (self.last_epoch + 1) / 4) for rate in self.base_lrs]

    schedule, rates = WarmUp(training(optim.SGD, lr=1.0)[1]), []
    for _ in range(5):
        rates += schedule.get_last_lr()
        schedule.step()
    assert rates == [0.25, 0.5, 0.75, 1, 1]


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "compiled"])
def test_get_lr_also_decides_below_a_built_in_schedule(wrap):
    class WarmThenHalved(optim.lr_scheduler.ExponentialLR):
        def get_lr(self):
            if self.last_epoch < 2:
                return [rate * (self.last_epoch + 1) / 2 for rate in self.base_lrs]
            return super().get_lr()

    schedule, rates = WarmThenHalved(training(optim.SGD, lr=1.0)[1], 0.5), []
    step = wrap(schedule.step)
    for _ in range(4):
        rates += schedule.get_last_lr()
        step()
    assert rates == [0.5, 1, 0.5, 0.25]
    with pytest.raises(TypeError, match="get_lr"):
        optim.lr_scheduler.SequentialLR(schedule.optimizer, [schedule], [])


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "compiled"])
def test_the_line_search_backs_away_from_a_loss_that_is_not_finite(wrap):
    w = tg.tensor([0.5], tg.float32, requires_grad=True)
    optimizer = optim.LBFGS([w], lr=100, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (10 * w - w.log()).sum()
        loss.backward()
        return loss

    with np.errstate(all="ignore"):
        wrap(lambda: optimizer.step(closure))()
    assert w.dtype == tg.float32 and w.item() == pytest.approx(0.1, rel=1e-3)


def test_mistakes_are_named():
    weights, optimizer, _ = training(optim.LBFGS)
    with pytest.raises(TypeError, match="needs a closure"):
        optimizer.step()
    with pytest.raises(TypeError, match="must return the loss"):
        optimizer.step(lambda: None)
    with pytest.raises(ValueError, match="in one group"):
        training(optim.LBFGS, grouped=True)
    with pytest.raises(ValueError, match=r"shape \(3,\); give that to AdamW"):
        optim.Muon(weights)
