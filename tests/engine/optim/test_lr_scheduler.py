"""The schedules against the closed forms of PyTorch's."""

import math

import pytest

import tinygrad_hw as tg
from tinygrad_hw import optim
from tinygrad_hw.optim import lr_scheduler as schedules


def anneal(start, end, progress):
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def cycle(n, first, middle, last):
    """Over 20 steps, with the turn at step 0.3 * 20 - 1."""
    return anneal(first, middle, n / 5) if n <= 5 else anneal(middle, last, (n - 5) / 14)


# Each schedule, and its rate after n steps from a first rate of 2.
SCHEDULES = {
    "step": (lambda o: schedules.StepLR(o, 3, 0.5), lambda n: 2 * 0.5 ** (n // 3)),
    "exponential": (lambda o: schedules.ExponentialLR(o, 0.9), lambda n: 2 * 0.9**n),
    "multistep": (
        lambda o: schedules.MultiStepLR(o, [2, 5, 5]),
        lambda n: 2 * 0.1 ** ((n >= 2) + 2 * (n >= 5)),
    ),
    "warm-up": (schedules.LinearLR, lambda n: 2 * (1 / 3 + 2 / 3 * min(n, 5) / 5)),
    "linear decay": (lambda o: schedules.LinearLR(o, 1, 0, 10), lambda n: 2 * (1 - min(n, 10) / 10)),
    "cosine": (lambda o: schedules.CosineAnnealingLR(o, 8, 0.1), lambda n: anneal(2, 0.1, n / 8)),
    "lambda": (lambda o: schedules.LambdaLR(o, lambda n: 1 / (1 + n)), lambda n: 2 / (1 + n)),
    "constant": (lambda o: schedules.ConstantLR(o, 0.5, 3), lambda n: 1 if n < 3 else 2),
    "restarts": (
        lambda o: schedules.CosineAnnealingWarmRestarts(o, 4, 4),
        lambda n: anneal(2, 0, n / 4 if n < 4 else (n - 4) / 16),
    ),
    "sequential": (
        lambda o: schedules.SequentialLR(
            o, [schedules.LinearLR(o, 0.5), schedules.ExponentialLR(o, 0.9)], [3]
        ),
        lambda n: 1 + n / 5 if n < 3 else 2 * 0.9 ** (n - 3),
    ),
    "one cycle": (lambda o: schedules.OneCycleLR(o, 1, 20), lambda n: cycle(n, 0.04, 1, 4e-6)),
}


@pytest.fixture
def optimizer():
    return optim.SGD([tg.ones(1, requires_grad=True)], lr=2)


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_rates(optimizer, name, mode):
    build, rate = SCHEDULES[name]
    schedule = build(optimizer)
    step = tg.jit(schedule.step) if mode == "compiled" else schedule.step
    for n in range(20):
        assert schedule.last_epoch == n
        assert schedule.get_last_lr() == [pytest.approx(rate(n), rel=1e-12, abs=1e-15)]
        step()


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_loaded_schedule_carries_on_alike(optimizer, name):
    build, rate = SCHEDULES[name]
    schedule, loaded = build(optimizer), build(optim.SGD([tg.ones(1)], lr=2))
    for _ in range(4):
        schedule.step()
    loaded.load_state_dict(schedule.state_dict())
    assert dict(loaded.optimizer.param_groups[0], params=None) == dict(optimizer.param_groups[0], params=None)
    loaded.step()
    assert loaded.optimizer.lr == pytest.approx(rate(5))


def test_one_cycle_moves_the_momentum_the_other_way(optimizer):
    adam = optim.Adam([tg.ones(1)])
    both = [schedules.OneCycleLR(each, 1, epochs=4, steps_per_epoch=5) for each in (optimizer, adam)]
    for n in range(20):
        assert optimizer.momentum == adam.betas[0] == pytest.approx(cycle(n, 0.95, 0.85, 0.95))
        for schedule in both:
            schedule.step()


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_a_plateau_lowers_the_rate(optimizer, mode):
    schedule, rates = schedules.ReduceLROnPlateau(optimizer, factor=0.5, patience=1), []
    step = tg.jit(schedule.step) if mode == "compiled" else schedule.step
    for loss in [3, 2, 2, 2, 1, math.nan, 5]:
        step(tg.full((), loss))
        rates += schedule.get_last_lr()
    assert rates == [2, 2, 2, 1, 1, 1, 0.5]


@pytest.mark.parametrize("other", ["exponential", "step", "constant"])
def test_schedules_chain(optimizer, other):
    names = ["warm-up", other]
    chain = [SCHEDULES[name][0](optimizer) for name in names]
    for n in range(8):
        assert optimizer.lr == pytest.approx(math.prod(SCHEDULES[name][1](n) for name in names) / 2)
        for schedule in chain:
            schedule.step()


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
def test_a_cosine_keeps_a_warm_up(optimizer, wrap):
    chain = [schedules.LinearLR(optimizer), schedules.CosineAnnealingLR(optimizer, 10)]
    step = wrap(lambda: [schedule.step() for schedule in chain])
    for n in range(10):
        assert optimizer.lr == pytest.approx(SCHEDULES["warm-up"][1](n) * anneal(1, 0, n / 10))
        step()


def test_a_schedule_cannot_resume_from_a_rate_that_none_has_set(optimizer):
    with pytest.raises(ValueError, match="load the optimiser's state first"):
        schedules.CosineAnnealingLR(optimizer, 10, last_epoch=4)


def test_a_schedule_of_no_steps_is_refused(optimizer):
    with pytest.raises(ValueError, match="T_max must be at least 1, not 0"):
        schedules.CosineAnnealingLR(optimizer, 0)
