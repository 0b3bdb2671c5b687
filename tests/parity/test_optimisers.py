"""Every optimiser and schedule, and gradient clipping, against PyTorch's."""

import inspect

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STARTS = [np.array([[1.0, -2.0], [0.5, 3.0]]), np.array([0.3, 4.0, -1.0])]

OPTIMISERS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.3, "betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"lr": 0.3, "weight_decay": 0.5, "decoupled_weight_decay": True}),
    ("AdamW", {"foreach": False}),
    ("AdamW", {"lr": 0.3, "betas": (0.5, 0.6), "amsgrad": True, "maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.7, "eps": 0.1, "weight_decay": 0.1, "momentum": 0.8, "centered": True}),
]

SCHEDULES = [
    "StepLR(o, 3)",
    "ExponentialLR(o, 0.9)",
    "MultiStepLR(o, [2, 5, 5])",
    "ConstantLR(o)",
    "LinearLR(o)",
    "CosineAnnealingLR(o, 30, 0.01)",
    "CosineAnnealingWarmRestarts(o, 4)",
    "CosineAnnealingWarmRestarts(o, 2, 3, 0.01)",
    "LambdaLR(o, [lambda n: 1 / (1 + n), lambda n: 0.9**n])",
    "OneCycleLR(o, [1, 2], 21)",
    "OneCycleLR(o, 1, None, 3, 7, 0.25, 'linear', three_phase=True)",
    "SequentialLR(o, [LinearLR(o, 0.1, 1, 4), CosineAnnealingLR(o, 8), ExponentialLR(o, 0.8)], [4, 10])",
    "SequentialLR(o, [StepLR(o, 2), ConstantLR(o, 0.5, 2), LambdaLR(o, lambda n: n / 9)], [5, 9])",
    "ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=1e-3)",
    "ReduceLROnPlateau(o, 'max', 0.5, 2, 0.3, 'abs')",
]


def training(library, name, options, starts=STARTS):
    """Weights in two groups, their optimiser, and its step."""
    weights = [library.tensor(start, requires_grad=True) for start in starts]
    groups = [{"params": weights[:1]}, {"params": weights[1:], "lr": 0.05}]
    optimizer = getattr(library.optim, name)(groups, **options)

    def closure():
        optimizer.zero_grad()
        loss = sum(w.sin().sum() for w in weights)
        loss.backward()
        return loss

    return weights, optimizer, lambda: optimizer.step(closure)


@pytest.mark.parametrize(("name", "options"), OPTIMISERS)
def test_steps_agree_and_state_moves_both_ways(name, options, wrap, torch, to_torch, to_numpy, assert_same):
    def take_steps(ours, theirs):
        step = wrap(ours[2])
        for _ in range(6):
            assert_same(step(), theirs[2]())
            assert_same(ours[0], theirs[0])

    ours, theirs = (training(library, name, options) for library in (tg, torch))
    take_steps(ours, theirs)
    # These get their settings too from the other library's snapshot.
    new_ours, new_theirs = (training(library, name, {}, to_numpy(ours[0])) for library in (tg, torch))
    new_ours[1].load_state_dict(to_numpy(theirs[1].state_dict()))
    new_theirs[1].load_state_dict(to_torch(ours[1].state_dict()))
    take_steps(new_ours, theirs)
    take_steps(ours, new_theirs)


@pytest.mark.parametrize("source", SCHEDULES)
def test_schedules(source, wrap, torch, assert_same):
    def build(library):
        optimizer = training(library, "Adam", {"lr": 0.5})[1]
        return eval(source, vars(library.optim.lr_scheduler) | {"o": optimizer})

    def settings(schedule):
        return [(group["lr"], *group["betas"]) for group in schedule.optimizer.param_groups]

    ours, theirs = build(tg), build(torch)
    step = wrap(ours.step)
    for n, metric in enumerate((np.cos(np.arange(20)) + np.linspace(3, 2, 20)).tolist()):
        assert_same(np.array(settings(ours)), np.array(settings(theirs)))
        if n == 12:
            saved = ours.optimizer.state_dict()
            step = wrap((ours := build(tg)).step)
            ours.optimizer.load_state_dict(saved)
            ours.load_state_dict(theirs.state_dict())
        for each in (step, theirs.step):
            each(*[metric] * ("Plateau" in source))


@pytest.mark.parametrize("first", SCHEDULES)
def test_schedules_chain_alike(first, torch, assert_same):
    def rates(library, second):
        optimizer = training(library, "Adam", {"lr": 0.5})[1]
        names = vars(library.optim.lr_scheduler) | {"o": optimizer}
        chain, seen = [(source, eval(source, names)) for source in (first, second)], []
        for _ in range(8):
            seen.append([group["lr"] for group in optimizer.param_groups])
            for source, schedule in chain:
                schedule.step(*[1.0] * ("Plateau" in source))
        return np.array(seen)

    for second in SCHEDULES:
        if (expected := rates(torch, second)).min() >= 0:  # Two cosines can overshoot, which we refuse.
            assert_same(rates(tg, second), expected)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("clip_grad_norm_", each) for each in [(1.0,), (100.0,), (1.0, 1), (0.5, "inf"), (1.0, 3.5)]]
    + [("clip_grad_value_", (1.5,))],
)
def test_clipping(name, settings, wrap, torch, assert_same):
    def clipped(library):
        weights = [library.tensor(start, requires_grad=True) for start in (*STARTS, STARTS[0])]
        library.nn.utils.parameters_to_vector(weights[:2]).square().sum().backward()
        return getattr(library.nn.utils, name)(weights, *settings), [w.grad for w in weights]

    assert_same(wrap(clipped)(tg), clipped(torch))


def test_vectors_are_laid_out_alike(torch, to_torch, assert_same):
    ours, theirs = nn.LSTMCell(2, 3).double(), torch.nn.LSTMCell(2, 3).double()
    nn.utils.vector_to_parameters(np.arange(84.0), ours.parameters())
    torch.nn.utils.vector_to_parameters(to_torch(np.arange(84.0)), theirs.parameters())
    assert_same(ours.state_dict(), theirs.state_dict())


def test_every_optimiser_and_schedule_has_a_case():
    def classes(module):
        found = inspect.getmembers(module, inspect.isclass)
        return {
            name for name, kind in found if kind.__module__.startswith(module.__name__) and name[0] != "_"
        }

    assert classes(optim) - {name for name, _ in OPTIMISERS} == {"Optimizer"}
    assert classes(optim.lr_scheduler) - {source.partition("(")[0] for source in SCHEDULES} == {"LRScheduler"}
