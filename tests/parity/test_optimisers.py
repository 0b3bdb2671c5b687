"""Every optimiser and schedule, and gradient clipping, against PyTorch's."""

import inspect

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.core import tree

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
    ("Adagrad", {}),
    (
        "Adagrad",
        {"lr": 0.3, "lr_decay": 0.2, "weight_decay": 0.1, "initial_accumulator_value": 2, "eps": 0.1},
    ),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 3, "rho": 0.5, "eps": 0.1, "weight_decay": 0.1, "maximize": True}),
    ("Adamax", {"lr": 0.3, "betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1}),
    ("NAdam", {}),
    ("NAdam", {"lr": 0.3, "weight_decay": 0.1, "momentum_decay": 2, "decoupled_weight_decay": True}),
    ("RAdam", {}),
    ("RAdam", {"lr": 0.3, "betas": (0.5, 0.9), "eps": 0.1, "weight_decay": 0.1}),
    ("RAdam", {"lr": 0.3, "betas": (0.5, 0.5), "weight_decay": 0.1, "decoupled_weight_decay": True}),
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


@pytest.fixture(autouse=True)
def float64_counts(torch):
    """PyTorch keeps NAdam's product of momenta in its default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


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


@pytest.mark.parametrize(("name", "options"), [*OPTIMISERS[1::3], ("LBFGS", {"max_iter": 2, "lr": 0.1})])
def test_complex_weights(name, options, wrap, torch, assert_same):
    def trained(library, wrap):
        starts = [STARTS[0] + 1j * STARTS[0].T, np.array(0.5 - 1j), STARTS[1]]
        weights = [library.tensor(start, requires_grad=True) for start in starts]
        optimizer = getattr(library.optim, name)(weights, **options)

        def closure():
            optimizer.zero_grad()
            loss = sum((w * w - 1j).abs().sum() for w in weights)
            loss.backward()
            return loss

        step = wrap(lambda: optimizer.step(closure))
        return [step() for _ in range(3)], weights

    assert_same(trained(tg, wrap), trained(torch, lambda step: step))


@pytest.mark.parametrize(
    "options", [{}, {"nesterov": False, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}]
)
def test_muon_agrees_to_the_precision_of_bfloat16(options, wrap, torch, to_numpy):
    starts = [np.random.default_rng(0).normal(size=shape) for shape in [(5, 3), (3, 4)]]
    ours, theirs = (training(library, "Muon", {"lr": 0.1, **options}, starts) for library in (tg, torch))
    step = wrap(ours[2])
    for _ in range(3):
        step(), theirs[2]()
    for own, other, start in zip(to_numpy(ours[0]), to_numpy(theirs[0]), starts, strict=True):
        assert np.linalg.norm(own - other) < 0.03 * np.linalg.norm(other - start)


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.3, "max_iter": 3},
        {"max_iter": 4, "history_size": 2, "max_eval": 30, "line_search_fn": "strong_wolfe"},
        {"lr": 30, "max_iter": 4, "max_eval": 30, "line_search_fn": "strong_wolfe"},
        {"lr": 0.001, "max_iter": 4, "max_eval": 30, "line_search_fn": "strong_wolfe"},
    ],
)
def test_lbfgs_visits_the_same_points(options, wrap, torch, to_numpy):
    def descend(library, wrap):
        weights = [library.tensor(start / 4, requires_grad=True) for start in STARTS]
        optimizer = library.optim.LBFGS(weights, **options)

        def closure():
            optimizer.zero_grad()
            x = library.cat([w.flatten() for w in weights])
            loss = (5 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
            loss.backward()
            return loss

        step = wrap(lambda: optimizer.step(closure))
        losses = [step().item() for _ in range(3)]
        return [*losses, int(optimizer.state[weights[0]]["func_evals"])], to_numpy(weights)

    ours, theirs = descend(tg, wrap), descend(torch, lambda step: step)
    for own, other in tree.pairs(ours, theirs):
        np.testing.assert_allclose(own, other, rtol=1e-7)


@pytest.mark.parametrize("options", ["{}", "dict(multi_avg_fn=get_ema_multi_avg_fn(0.6), use_buffers=True)"])
def test_weight_averages(options, wrap, torch, to_torch, assert_same):
    def averaged(library, wrap, data):
        swa = library.optim.swa_utils
        model = library.nn.BatchNorm1d(3).double()
        average = swa.AveragedModel(model, **eval(options, vars(swa)))
        optimizer = library.optim.SGD(model.parameters(), lr=0.3)
        schedule = swa.SWALR(optimizer, 0.1, anneal_epochs=3)

        @wrap
        def step(x):
            optimizer.zero_grad()
            model(x).sin().sum().backward()
            optimizer.step()
            schedule.step()
            average.update_parameters(model)

        for x in data:
            step(x)
        trained = [x.clone() for x in (average.module.weight, average.module.running_var, average.n_averaged)]
        swa.update_bn([(x, None) for x in data], average)
        return trained, dict(sorted(average.state_dict().items()))

    data = list(np.random.default_rng(0).normal(size=(5, 4, 3)))
    assert_same(averaged(tg, wrap, data), averaged(torch, lambda step: step, to_torch(data)))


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

    assert classes(optim) - {name for name, _ in OPTIMISERS} == {"Optimizer", "LBFGS", "Muon"}
    assert classes(optim.lr_scheduler) - {source.partition("(")[0] for source in SCHEDULES} == {"LRScheduler"}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("name", "settings"), [("SGD", {"dampening": 0.3}), ("RMSprop", {})])
def test_the_velocity_rests_while_the_momentum_is_zero(torch, name, settings, compiled):
    def trained(library, wrap):
        w = library.tensor(STARTS[1], requires_grad=True)
        optimiser = getattr(library.optim, name)([w], lr=0.1, momentum=0.9, **settings)

        @wrap
        def step():
            optimiser.zero_grad()
            (w * w).sum().backward()
            optimiser.step()

        for momentum in (0.9, 0.9, 0, 0, 0.5, 0.5):
            optimiser.param_groups[0]["momentum"] = momentum
            step()
        return w.tolist()

    ours = trained(tg, tg.jit if compiled else lambda step: step)
    np.testing.assert_allclose(ours, trained(torch, lambda step: step), rtol=1e-12)
