"""Pictures of training steps."""

import copy
import itertools
import random

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

X = np.random.default_rng(0).normal(size=(20, 6)).astype(np.float32)
LABELS = np.arange(20) % 3


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 7), nn.ReLU(), nn.Linear(7, outputs))


def arrows(picture):
    return {edge[:2] for edge in picture.edges}


def chain(*titles):
    return set(itertools.pairwise(titles))


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit])
def test_a_step_is_a_few_units(drawn, wrap):
    model = mlp(6, 3)
    opt = optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.5)
    schedule, average = optim.lr_scheduler.StepLR(opt, 1), optim.swa_utils.AveragedModel(model)

    def step(x, y):
        opt.zero_grad(set_to_none=False)
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        opt.step()
        schedule.step()
        average.update_parameters(model)
        return loss

    step(tg.tensor(X), tg.tensor(LABELS))
    picture = drawn(wrap(step), X, LABELS)
    updates = "clip_grad_norm_", "opt: AdamW", "average: AveragedModel"
    assert arrows(picture) == chain("x", "model: Sequential", "cross_entropy", "backward", *updates) | {
        ("y", "cross_entropy"),
        ("cross_entropy", "loss"),
    }
    assert picture["opt: AdamW"].lines[1:] == ["lr=0.001, weight_decay=0.5", "updates model"]
    assert picture["schedule: StepLR"].lines[1:] == ["sets the rate of opt"]
    assert "0: Linear" in drawn(step, X, LABELS, expand="model").boxes()


def test_a_gan_step(drawn):
    G, D = mlp(2, 6), mlp(6, 1)
    opt_G, opt_D = optim.Adam(G.parameters()), optim.Adam(D.parameters())

    def step(real, noise):
        fake = G(noise)
        d_loss = F.softplus(-D(real)).mean() + F.softplus(D(fake.detach())).mean()
        d_loss.backward()
        opt_D.step()
        g_loss = F.softplus(-D(fake)).mean()
        g_loss.backward()
        opt_G.step()

    picture = drawn(step, X, X[:, :2])
    g, d = "G: Sequential", "D: Sequential"
    assert arrows(picture) == (
        chain("noise", g, "detach", d, "d_loss: loss", "backward", "opt_D: Adam", d, "g_loss: loss")
        | chain("g_loss: loss", "backward", "opt_G: Adam")
        | {("real", d), (g, d)}
    )
    assert (len(picture.shapes), len(picture.arrows)) == (13, 13)
    assert ("opt_D: Adam", d, "new weights") in picture.edges
    assert picture.saying("gradients of D, G") == ["backward"]
    assert picture.saying("mean(softplus(-a)) + mean(softplus(b))") == ["d_loss: loss"]


@pytest.mark.parametrize(
    ("loss_of", "text"),
    [
        (lambda y, x: ((x[:, :3] - y) ** 2).sum(1).mean(), "mean(sum((a - b) ** 2, 1))"),
        (lambda y, x: (1 - (y + 2)[:, 0]).clip(0, 1).mean(), "mean(clip(1 - (a + 2)[:, 0], 0, 1))"),
        (lambda y, x: (1 - (y - 2 * y) / 3 - (y + 1)).sum(), "sum(1 - (a - 2 * a) / 3 - (a + 1))"),
        (lambda y, x: (y * np.arange(3.0)).mean(), "multiply, mean"),  # No edge would explain the constant.
    ],
)
def test_a_closed_loss_states_its_formula(drawn, loss_of, text):
    model = mlp(6, 3)
    picture = drawn(lambda x: loss_of(model(x), x).backward(), X)
    assert picture.saying(text) == ["loss"]
    letters = {source: text[0] for source, target, text in picture.edges if target == "loss"}
    assert len(letters) == 1 or letters == {"[:, :3]": "a", "model: Sequential": "b"}


def test_accumulated_passes_fold_and_each_reaches_the_optimiser(drawn):
    model = mlp(6, 3)
    opt = optim.SGD(model.parameters(), 0.1)

    def step(x, y):
        for start in range(0, 20, 5):
            (F.cross_entropy(model(x[start : start + 5]), y[start : start + 5]) / 4).backward()
        opt.step()

    assert ("backward", "opt: SGD", "from each round") in drawn(step, X, LABELS).edges


class Momentum:
    """An optimiser that knows nothing of `optim`, with state of every kind."""

    def __init__(self, parameters):
        self.parameters, self.velocities, self.count, self.norms = list(parameters), {}, 0, np.zeros(4)

    def step(self):
        self.count += 1
        self.norms += 1
        with tg.no_grad():
            for p in self.parameters:
                self.velocities[p] = 0.9 * self.velocities.get(p, 0) + p.grad
                p -= self.velocities[p] / (9 + self.count)


class Signum(optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01})

    def step(self):
        for p in self.param_groups[0]["params"]:
            state = self.state[p]
            state["step"] = state.get("step", 0) + 1
            state.setdefault("sum", tg.zeros_like(p)).add_(p.grad)
            p.data.add_(state["sum"].sign(), alpha=-0.01 / state["step"])


@pytest.mark.parametrize(
    ("make", "title"), [(Momentum, "opt: Momentum.step"), (Signum, "opt: Signum"), (optim.Adam, "opt: Adam")]
)
def test_users_updates_are_units_and_drawing_leaves_no_trace(drawn, make, title):
    def train(draws):
        tg.manual_seed(0)
        random.seed(0)
        net, generator, losses, count = mlp(6, 1), np.random.default_rng(0), [], 0
        target, opt = copy.deepcopy(net), make(net.parameters())

        def follow():
            for old, new in zip(target.parameters(), net.parameters(), strict=True):
                old.data.copy_(0.5 * old.data + 0.5 * new.data)

        def step(x):
            nonlocal count
            count += 1
            net.zero_grad()
            loss = (net(F.dropout(x)) - (generator.normal() + random.random() + count)).square().mean()
            loss.backward()
            opt.step()
            follow()
            losses.append(loss.item())

        for _ in range(3):
            if draws:
                assert chain("loss", "backward", title, "follow") <= arrows(drawn(step, X))
            step(tg.tensor(X))
        return losses, [p.tolist() for p in target.parameters()], np.sum(vars(opt).get("norms"))

    assert train(draws=True) == train(draws=False)


def test_a_functional_step(drawn):
    def step(weights, x):
        gradients = tg.grad(lambda p: (x @ p["w"] + p["b"]).square().mean())(weights)
        return {name: weights[name] - 0.1 * gradients[name] for name in weights}

    picture = drawn(step, {"w": tg.ones(6, 3), "b": tg.ones(3)}, X)
    assert chain("mean", "backward", "update", "output['w']") <= arrows(picture)
    assert picture.titles("op") == ["+", "@", "mean", "square"]


def test_a_closure_runs_outside_its_optimiser(drawn):
    model = mlp(6, 3)
    opt = optim.LBFGS(model.parameters(), max_iter=2)

    def closure():
        opt.zero_grad()
        (loss := F.cross_entropy(model(tg.tensor(X)), LABELS)).backward()
        return loss

    picture = drawn(lambda: opt.step(closure))
    assert chain("model: Sequential", "cross_entropy", "backward", "opt: LBFGS") <= arrows(picture)
    assert picture.titles("update") == ["opt: LBFGS"]


@pytest.mark.parametrize("options", [{"gradients": True}, {"view": "backward"}])
def test_a_step_that_returns_no_tensor_has_gradients_to_show(drawn, options):
    model = mlp(6, 3)
    opt = optim.SGD(model.parameters(), 0.1)

    def step(x):
        model(x).square().mean().backward()
        opt.step()

    picture = drawn(step, X, **options)
    assert picture.saying("grad size" if "gradients" in options else "mean backward")
    assert not picture.saying("no gradient")


@pytest.mark.parametrize("seed", range(6))
def test_an_optimiser_can_be_reached_from_the_inputs_that_move_its_weights(drawn, seed):
    """Random steps of three networks. An input moves a weight if other values of it give other weights."""

    def build():
        tg.manual_seed(0)
        nets = [nn.Linear(6, 6) for _ in range(3)]
        opts = [optim.SGD(net.parameters(), 0.5) for net in nets]

        def step(*inputs):
            choose, values = random.Random(seed), list(inputs)
            for trained in choose.sample(range(3), 3):
                other = nets[choose.randrange(3)](choose.choice(values)).tanh()
                values.append(other.detach())
                nets[trained].zero_grad()
                nets[trained](choose.choice([other, *values])).sin().mean().backward()
                opts[trained].step()

        return nets, step

    def weights(changed):
        nets, step = build()
        step(*(tg.tensor(X + (i == changed)) for i in range(4)))
        return [net.weight.tolist() for net in nets]

    picture = drawn(build()[1], X, X, X, X, fold=False)
    for i in range(4):
        reached = {key for key, shape in picture.by_id.items() if shape.title == f"input {i}"}
        for _ in picture.shapes:
            reached |= {end for start, end in picture.arrows if start in reached}
        found = {picture.by_id[key].title for key in reached if picture.by_id[key].kind == "update"}
        pairs = enumerate(zip(weights(i), weights(None), strict=True))
        assert found == {f"opts.{k}: SGD" for k, (new, old) in pairs if new != old}


def test_a_module_may_be_the_step(drawn):
    class Learner(nn.Module):
        def __init__(self):
            self.net = mlp(6, 3)
            self.opt = optim.Adam(self.net.parameters())

        def forward(self, x):
            self.net(x).sum().backward()
            self.opt.step()

    assert arrows(drawn(Learner(), X)) == chain("x", "net: Sequential", "sum", "backward", "opt: Adam")


def test_a_loop_of_updates_hands_its_weights_to_the_next_round(drawn):
    model = mlp(6, 3)
    opt = optim.Adam(model.parameters())

    def step(x):
        for _ in range(5):
            opt.zero_grad()
            (model(x) * model(-x)).sum().backward()
            opt.step()

    picture = drawn(step, X)
    assert picture.boxes() == ["x5"] and picture.titles("parameter") == []
    assert picture.dashed_edges == {("opt: Adam", "")} and len(picture.titles("junction")) == 1
