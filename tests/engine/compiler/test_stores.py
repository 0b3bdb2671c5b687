"""What a step stores in attributes, variables and items, each compiled call stores too."""

import collections
import functools
import types

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim

LAST = None


class Gaussian:
    def __init__(self, mean, scale):
        self.mean, self.scale = mean, scale


class World(nn.Module):
    fresh = True

    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(tg.tensor([1.0, 2.0]))
        self.register_buffer("mean", tg.zeros(2, dtype=float))
        self.pair, self.total, self.rate, self.mask, self.size = None, 0, 1.0, None, 0
        self.table, self.sums = {"kept": 3}, collections.defaultdict(float)
        self.layers, self.seen = [tg.zeros(2, dtype=float), tg.ones(2, dtype=float)], []

    @functools.cached_property
    def noise(self):
        return tg.randn(2)


def last_value(self, x):
    self.last = x * self.w
    return self.last


def running_mean(self, x):
    self.mean = 0.9 * self.mean + 0.1 * x
    return self.mean + sum(p.sum() for p in self.parameters())


def hidden_state(self, x):
    h, c = self.pair or (x * 0, x * 0)
    self.pair = (h * c + x).tanh(), c + 1
    return h


def total_from_zero(self, x):
    self.total += x.sum()
    return x


def decaying_float(self, x):
    self.rate *= 0.5
    return x * self.rate


def counting(self, x):
    self.size += 2
    self.table["n"] = self.size // 4 * 3
    return x / self.size + self.table["n"]


def cached_mask(self, x):
    if len(x) > self.size:
        self.size, self.mask = len(x), tg.rand(len(x)) > 0.5
    return x * self.mask + self.noise


def first_call(self, x):
    if self.fresh:
        self.w.data.copy_(x)
        self.fresh = False
    return x * self.w


def toggle(self, x):
    self.fresh = not self.fresh
    return x if self.fresh else -x


def fixed_keys(self, x):
    self.table["x", 1] = x * self.table["kept"]
    self.sums["x"] += x.sum()
    return x + len(self.table) + sum(self.table.values())


def list_items(self, x):
    self.layers[1] = self.layers[1] * x + self.layers[-2]
    return self.layers[1]


def refilled(self, x):
    self.seen.clear()
    self.seen.extend([x + 1, x * 2])
    self.table.update(last=x - 1)
    return self.seen[0]


def shifted(self, x):
    self.layers.append(x)
    return self.layers.pop(0) * 2


def cached_view(self, x):
    if self.mask is None:
        self.mask = self.w[::-1]
    return x * self.mask


def new_object(self, x):
    self.posterior = Gaussian(x * self.w, 2.0)
    return self.posterior.mean


def evolving_object(self, x):
    old = self.mask or Gaussian(x, 1.0)
    self.mask = Gaussian(old.mean * old.scale + x, old.scale / 2)
    return old.mean


def plain(value):
    if isinstance(value, Gaussian | World):
        return plain(vars(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return [type(value).__name__, value.numpy() if isinstance(value, tg.Tensor) else value]


IDIOMS = {  # With the number of versions that each needs.
    last_value: 1, running_mean: 1, hidden_state: 2, total_from_zero: 2, decaying_float: 1, cached_mask: 2,
    first_call: 2, toggle: 3, fixed_keys: 2, list_items: 1, refilled: 2, shifted: 1, cached_view: 2,
    new_object: 1, counting: 1, evolving_object: 2,
}  # fmt: skip


@pytest.mark.parametrize("idiom", IDIOMS, ids=lambda idiom: idiom.__name__)
def test_like_eager_code(same, idiom):
    xs = np.random.default_rng(0).normal(size=(9, 2))

    def run(wrap):
        tg.manual_seed(0)
        world = World()
        opt = optim.SGD(world.parameters(), lr=0.1)

        def train(x):
            opt.zero_grad()
            loss = (idiom(world, x) * world.w).sum()
            loss.backward()
            opt.step()
            return loss

        step = wrap(train)
        outcomes = [(step(tg.tensor(x)), plain(world)) for x in xs[:4]]
        rest = tg.tensor(xs[4:])
        losses = step.loop(rest) if hasattr(step, "loop") else tg.stack([step(x) for x in rest])
        return step, [outcomes, losses, plain(world)]

    step, outcome = run(tg.jit)
    same(outcome, run(lambda function: function)[1])
    assert step.compilations <= IDIOMS[idiom]
    if idiom in (running_mean, fixed_keys, first_call):
        same(run(tg.jit(verify=True))[1], outcome)


def test_variables_and_changes_from_outside(like_eager):
    def scenario(wrap):
        mean = tg.zeros(2)

        @wrap
        def step(x):
            global LAST
            nonlocal mean
            LAST, mean = mean * 2, mean + x

        outcomes = []
        for start in (None, None, tg.ones(2), tg.ones(3, 2), None, 0.5):
            mean = mean if start is None else start
            step(tg.ones(2))
            outcomes.append((LAST, mean))
        return outcomes

    like_eager(scenario)


@pytest.mark.parametrize("verify", [False, True])
def test_storing_in_an_argument(verify):
    @tg.jit(verify=verify)
    def step(x, metrics, other):
        metrics["total"] = metrics.get("total", 0) + x.sum()
        return len(other)

    first, second = {}, {}
    for metrics in (first, first, second, first):
        step(tg.ones(2), metrics, {})
    assert (first["total"].item(), second["total"].item(), step.compilations) == (6, 2, 2)
    with pytest.raises(tg.TraceError, match="in another way"):
        step(tg.ones(2), shared := {}, shared)
    with pytest.raises(tg.TraceError, match="argument of a loop"):
        step.loop(tg.ones(3, 2), first, {})


@pytest.mark.parametrize("idiom", [last_value, running_mean, counting, evolving_object, list_items])
def test_a_loop_stays_native(idiom):
    world, x = World().requires_grad_(False), tg.ones(2, dtype=float)
    step = tg.jit(lambda x: idiom(world, x))
    step(x)
    assert step.find((x,), {})[0].repeats


def test_an_array_stays_one():
    world = types.SimpleNamespace(mean=np.zeros(2))
    step = tg.jit(lambda x: setattr(world, "mean", world.mean / 2 + x))
    step.loop(np.ones((4, 2)))
    assert type(world.mean) is np.ndarray and world.mean.tolist() == [1.875] * 2 and step.compilations == 1


def test_a_stored_loss_trains(like_eager):
    class Layer(nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            self.aux = y.square().mean()
            return y

    def scenario(wrap):
        layer = wrap(Layer(2, 2))
        for _ in range(2):
            (layer(tg.randn(3, 2)).sum() + 3 * layer.aux).backward()
        return layer.weight.grad

    like_eager(scenario)


def test_stored_objects_keep_their_identity():
    world, w, x = types.SimpleNamespace(), tg.ones(2), tg.ones(2)

    @tg.jit
    def step(x):
        world.w, world.x = w, x
        world.a = world.b = x + 1

    step(x)
    assert world.w is w and world.x is x and world.a is world.b


def test_a_layer_that_is_built_on_first_use(like_eager):
    def scenario(wrap):
        model = nn.Module()

        @wrap
        def step(x):
            if not hasattr(model, "layer"):
                model.layer = nn.Linear(x.shape[1], 2)
            model.layer(x).square().sum().backward()

        step(tg.randn(2, 3)), step(tg.randn(2, 3))
        return [(p, p.grad) for p in model.parameters()]

    assert len(like_eager(scenario)) == 2


def test_a_failed_step_stores_nothing():
    world = types.SimpleNamespace(total=tg.zeros(()), started=False)

    @tg.jit
    def step(x):
        world.total, world.started, world.last = world.total + x, True, x * 2
        tg.check(x > 0, "positive")

    with pytest.raises(tg.CheckError):
        step(tg.tensor(-1.0, tg.float32))
    assert world.total.item() == 0 and not world.started and not hasattr(world, "last")
    with pytest.raises(tg.CheckError):
        step.loop(tg.tensor([1, 2, 3, 4, 5, -1, 9], tg.float32))
    assert (world.total.item(), world.last.item()) == (15, 10)


def test_a_counter_stays_exact_or_is_refused():
    world, x = types.SimpleNamespace(n=1), tg.zeros(9, 2)

    def grow_fast():
        world.n *= 2**20

    def use(action):
        world.n += 1
        action(world.n)

    step = tg.jit(grow_fast)
    with pytest.raises(tg.CheckError, match="below 2"):
        step.loop(times=9)
    assert world.n == 2**40
    world.n = 1
    for action in (range, str, lambda n: 2**n, lambda n: x[n].fill_(1), lambda n: x.roll(n, 0), tg.zeros):
        with pytest.raises(tg.TraceError, match=r"world\.n on each call"):
            tg.jit(use)(action)
    assert world.n == 1


def grow(world, x):
    world.history = [*getattr(world, "history", []), x]


def lengthen(world, x):
    world.text = getattr(world, "text", "") + "."


def in_scan(world, x):
    tg.scan(lambda carry, item: (setattr(world, "last", item * 2), None), None, x)


def in_vmap(world, x):
    tg.vmap(lambda item: setattr(world, "last", item * 2))(x)


def in_custom_gradient(world, x):
    tg.custom_gradient(lambda y: setattr(world, "last", y * 2) or y, lambda g, out, y: g)(x)


@pytest.mark.parametrize("misdeed", [grow, lengthen, in_scan, in_vmap, in_custom_gradient])
def test_what_cannot_be_repeated_is_refused(misdeed):
    world = types.SimpleNamespace()
    with pytest.raises(tg.TraceError, match=r"it (sets|changes) world"):
        tg.jit(misdeed)(world, tg.ones(2))
    assert not vars(world)


@pytest.mark.parametrize("first", [lambda h: h, lambda h: h[1:], lambda h: h.view(1, 3)])
def test_stored_views_of_one_new_tensor_stay_linked(first):
    kept = types.SimpleNamespace()

    @tg.jit
    def step(x):
        doubled = 2 * x
        kept.first, kept.last = first(doubled), doubled[2:]

    for x in (1.0, 2.0):
        step(tg.full((3,), x))
        kept.first.add_(1)
        assert kept.last.tolist() == [2 * x + 1]


def test_a_new_list_that_is_filled_after_the_trace_is_refused():
    kept = types.SimpleNamespace()

    def with_callback(x):
        kept.seen = []
        tg.callback(kept.seen.append, x)

    def with_hook(x):
        doubled, gradients = 2 * x, []
        doubled.register_hook(gradients.append)
        return doubled.sum(), gradients

    with pytest.raises(tg.TraceError, match="that a callback holds"):
        tg.jit(with_callback)(tg.ones(2))
    loss, _ = tg.jit(with_hook)(tg.ones(2, requires_grad=True))
    with pytest.raises(RuntimeError, match="holds a list or dict"):
        loss.backward()


@pytest.mark.parametrize(
    "part", [lambda w: w.detach(), lambda w: w.data[1:], lambda w: w[1], lambda w: w[1:].detach()]
)
@pytest.mark.parametrize("base", ["outside", "argument", "stored", "grad"])
def test_a_write_to_a_stored_snapshot_reaches_its_base(part, base):
    def run(wrap):
        s, x = types.SimpleNamespace(outside=tg.ones(2)), tg.ones(2)
        w = tg.ones(2, requires_grad=True)

        @wrap
        def step(x):
            (w * x).sum().backward()
            s.stored = h = x * 2
            s.part = part({"outside": s.outside, "argument": x, "stored": h, "grad": w.grad}[base])

        for _ in range(2):
            w.grad = None
            step(x)
            s.part.add_(1)
            yield [value.tolist() for value in (s.outside, x, s.stored, w.grad, s.part)]

    assert list(run(tg.jit)) == list(run(lambda f: f))


def test_a_stored_gradient_is_the_gradient_itself():
    s, w = types.SimpleNamespace(), tg.ones(2, requires_grad=True)

    @tg.jit
    def step(x):
        w.grad = None
        (w * x).sum().backward()
        s.g = w.grad

    for i in range(3):
        step(tg.ones(2) * i)
        assert s.g is w.grad and s.g.tolist() == [i, i]


@pytest.mark.parametrize("choose", [lambda d: "ba", lambda d: [next(iter(d))]])
def test_an_entry_that_is_removed_and_added_again_comes_last(choose):
    def run(wrap):
        d = {key: tg.zeros(2) for key in "abc"}

        @wrap
        def step(x):
            for key in choose(d):
                del d[key]
                d[key] = x * 2

        for i in range(3):
            step(tg.ones(2) * i)
            yield [(key, value.tolist()) for key, value in d.items()]
            d["c"] = d.pop("c")

    assert list(run(tg.jit)) == list(run(lambda f: f))
