"""Results, gradients and other state behave as they do in eager code."""

import collections
import copy
import dataclasses
import gc
import pickle
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Report:
    total: tg.Tensor


def test_results_keep_their_structure_and_values(like_eager):
    def scenario(wrap):
        weight = tg.ones(3)

        @wrap
        def step(x):
            before = weight.copy()
            weight.add_(x)
            return {
                "pair": Pair(x.copy(), [before, None]),
                "twice": (total := weight.sum(), total),
                "text": "a",
            }

        return [step(tg.full(3, value)) for value in (1, 2, 3)]

    like_eager(scenario)


def test_a_dataclass_result():
    step = tg.jit(lambda x: Report(x.sum()))
    first, second = step(np.ones(2)), step(np.full(2, 3.0))
    assert (first.total.item(), second.total.item()) == (2, 6)
    assert step.loop(np.ones((3, 2)), batch_size=2).total.tolist() == [4, 2]


@pytest.mark.parametrize("rows", [1, 3])  # With one row, a weight's gradient is computed only when read.
def test_gradients_and_snapshots_are_never_overwritten(like_eager, rows):
    def scenario(wrap):
        model = nn.Linear(40, 30).double()
        opt = optim.SGD(model.parameters(), 0.1)

        @wrap
        def step(x):
            opt.zero_grad()
            model(x).tanh().sum().backward()
            opt.step()

        kept, x = [], np.zeros((rows, 40))
        for i in range(4):
            x[:] = tg.randn(rows, 40).numpy()
            step(x)
            x[:] = 0
            if i != 1:
                kept.append(
                    [model.weight.grad, model.bias.grad, model.state_dict(), model.weight.detach()[0]]
                )
        return kept

    like_eager(scenario)


def test_a_graph_recorded_before_a_compiled_step_keeps_its_values(like_eager):
    def scenario(wrap):
        w = tg.randn(40, requires_grad=True)
        double = wrap(tg.no_grad()(lambda: w.mul_(2).sum()))
        double()
        loss = (w * w).sum()
        double()
        loss.backward()
        return w, w.grad

    like_eager(scenario)


def test_gradients_accumulate_across_calls(like_eager, batch):
    def scenario(wrap):
        model = nn.Linear(4, 3).double()
        opt = optim.Adam(model.parameters(), 0.1)
        accumulate = wrap(lambda x, y: F.cross_entropy(model(x), y).backward())
        update = wrap(lambda: (opt.step(), opt.zero_grad()))
        seen = []
        for _ in range(2):
            for _ in range(3):
                accumulate(*batch)
            seen.append(model.weight.grad)
            accumulate(*batch)
            model(batch[0]).sum().backward()
            model.bias.grad *= 0.5
            accumulate(*batch)
            update()
            seen += [model.weight.grad, model.state_dict()]
        return seen

    like_eager(scenario)


def test_a_step_may_change_gradients_in_place(like_eager):
    def scenario(wrap):
        w = tg.randn(5, requires_grad=True)

        @wrap
        def step():
            (w * w).sum().backward()
            w.grad.clamp_(-1, 1)
            w.data -= 0.1 * w.grad
            w.grad[0] = 0
            return w.grad.copy()

        return [step() for _ in range(3)], w, w.grad

    like_eager(scenario)


def test_metrics_updated_in_place(like_eager, make_trainer, batch):
    def scenario(wrap):
        trainer, total, counts = make_trainer(False), tg.tensor(0.0), tg.zeros(3, dtype=int)

        def step(x, y):
            total.add_(trainer.train(x, y))
            counts[y[0]] += 1

        compiled = wrap(step)
        for call in (compiled, compiled, step, compiled, compiled):
            call(*batch)
        return total, counts

    like_eager(scenario)


def test_state_that_swaps_or_reads_itself_out_of_order(like_eager):
    def scenario(wrap):
        a, b, c = tg.randn(20, 20), tg.randn(20, 20), tg.randn(50)

        @wrap
        def step():
            old = a.copy()
            a.copy_(b.T + 1)
            b.copy_(old @ old / 20)
            c.copy_(c[::-1] - c[0])
            return old

        return [step() for _ in range(3)], a, b, c

    like_eager(scenario)


def test_random_ops_follow_the_eager_stream_bit_for_bit():
    def draw():
        return tg.rand(37), tg.randn(3, 9), tg.randn(5, dtype=float), tg.randint(0, 9, 4), tg.randperm(6)

    def stream(calls):
        tg.manual_seed(3)
        return [[x.tolist() for x in call()] for call in calls]

    step = tg.jit(draw)
    expected = stream([draw] * 4)
    assert stream([step, step, draw, step]) == expected and expected[0] != expected[1]
    tg.manual_seed(3)
    assert step.loop(times=4)[1].tolist() == [draws[1] for draws in expected]


def test_aliased_arguments(like_eager):
    def scenario(wrap):
        outside, a, b = tg.ones(3), tg.full(3, 2), tg.full(3, 3)

        @wrap
        def step(x, y):
            x += 1
            outside.mul_(2)
            return x * y + outside

        pairs = [(a, b), (a, a), (b, a), (outside, a), (a, outside), (a, b), (outside, outside)]
        return [step(*pair) for pair in pairs + pairs], outside, a, b

    like_eager(scenario)


def test_gradients_of_arguments(like_eager):
    def scenario(wrap):
        step = wrap(lambda x, y: (x * x * y).sum().backward())
        a, b, c = (tg.randn(3, requires_grad=True) for _ in range(3))
        for pair in [(a, b), (c, c), (b, c), (a, a), (a, b)]:
            step(*pair)
        return a.grad, b.grad, c.grad

    like_eager(scenario)


def test_a_result_fed_back_in(like_eager):
    def scenario(wrap):
        step, states = wrap(lambda h: tg.tanh(h[::-1] + 1)), [tg.randn(20)]
        for _ in range(4):
            states.append(step(states[-1]))
        return states

    like_eager(scenario)


def test_a_method_shared_by_two_instances(like_eager):
    def scenario(wrap):
        class Counter(nn.Module):
            def __init__(self, rate):
                self.rate, self.total = rate, tg.zeros(2)

            @wrap
            def forward(self, x):
                self.total += self.rate * x
                return self.total.copy()

        first, second = Counter(1), Counter(10)
        return [counter(tg.ones(2)) for counter in (first, second, first, copy.deepcopy(second), second)]

    like_eager(scenario)


def test_a_gan_with_a_gradient_penalty(like_eager):
    def scenario(wrap):
        generator = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 3)).double()
        critic = nn.Sequential(nn.Linear(3, 8), nn.Softplus(), nn.Linear(8, 1)).double()
        g_opt, c_opt = optim.Adam(generator.parameters(), 0.01), optim.SGD(critic.parameters(), 0.05, 0.5)

        def critic_step(real):
            critic.requires_grad_(True)
            c_opt.zero_grad()
            fake, share = generator(tg.randn(5, 2)).detach(), tg.rand(5, 1)
            mixed = (share * real + (1 - share) * fake).requires_grad_()
            slope = tg.gradients(critic(mixed).sum(), mixed, create_graph=True)
            penalty = (slope.square().sum(axis=1).sqrt() - 1).square().mean()
            loss = critic(fake).mean() - critic(real).mean() + 10 * penalty
            loss.backward()
            c_opt.step()
            return loss

        def generator_step():
            critic.requires_grad_(False)
            g_opt.zero_grad()
            loss = -critic(generator(tg.randn(5, 2))).mean()
            loss.backward()
            g_opt.step()
            return loss

        c, g, real = wrap(critic_step), wrap(generator_step), tg.randn(5, 3, dtype=float)
        rounds = [(c, g), (c, g), (critic_step, g), (c, generator_step), (c, g)]
        return (
            [(first(real), second()) for first, second in rounds],
            generator.state_dict(),
            critic.state_dict(),
        )

    like_eager(scenario)


def test_train_and_eval_inside_a_step(like_eager, make_trainer, batch):
    def scenario(wrap):
        trainer = make_trainer(False)
        train = wrap(lambda x, y: (trainer.model.train(), trainer.train(x, y))[1])
        predict = wrap(lambda x: trainer.model.eval()(x))
        return [
            (train(*batch), trainer.model[2].training, predict(batch[0]), trainer.model.training)
            for _ in range(3)
        ]

    like_eager(scenario)


def test_backward_passes_through_a_compiled_call(like_eager, batch):
    def scenario(wrap):
        model = nn.Sequential(nn.Linear(4, 5), nn.Dropout(0.3), nn.Tanh()).double()
        x = tg.tensor(batch[0], requires_grad=True)
        inner = wrap(lambda x, scale: (model(x) * scale, x.sum(), x.argmax()))
        for scale in (2.0, 3.0):
            hidden, total, _ = inner(x * 2, scale)
            slope = tg.gradients(hidden.sum() * total, x, create_graph=True)
            slope.square().sum().backward()
        return x.grad, [p.grad for p in model.parameters()]

    like_eager(scenario)


def test_a_trained_model_can_be_pickled(make_trainer, same, batch):
    trainer = make_trainer(True)
    trainer.step(*batch)
    clone = pickle.loads(pickle.dumps(trainer.model))
    expected = [(p.numpy(), p.grad.numpy()) for p in trainer.model.parameters()]
    trainer.step(*batch)
    same([(p, p.grad) for p in clone.parameters()], expected)


def test_threads_share_a_step():
    total = tg.tensor(0.0)
    step = tg.jit(lambda x: (total.add_(1), tg.tanh(x * 0).sum() + x.sum())[1])
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda i: step(np.full(5000, float(i))).item(), range(200)))
    assert sums == [5000.0 * i for i in range(200)] and total.item() == 200


def test_memory_stays_flat(make_trainer, batch):
    trainer = make_trainer(True)
    trainer.step(*batch)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5000):
            trainer.step(*batch)
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_compiled_module_is_still_that_module(like_eager, batch):
    def scenario(wrap):
        inner = wrap(nn.Sequential(nn.Linear(4, 6), nn.Dropout(0.5)).double())
        model = copy.deepcopy(nn.Sequential(inner, nn.Linear(6, 2).double()))
        model(batch[0]).sum().backward()
        model[0][1].p = 0.25
        return model(batch[0]), model.eval()(batch[0]), {k: p.grad for k, p in model.named_parameters()}

    like_eager(scenario)


def test_probabilities_keep_their_logits_across_the_edge_of_a_step(like_eager):
    def scenario(wrap):
        z = tg.tensor([60.0, -900.0], requires_grad=True)
        F.binary_cross_entropy(wrap(tg.sigmoid)(z), np.array([0.0, 1.0])).backward()
        log = wrap(lambda p: p.log())
        return z.grad, log(z.softmax()), log(z.sigmoid()), log(z.exp() + 1)

    assert like_eager(scenario)[0].tolist() == [0.5, -0.5]


def test_a_training_step_may_return_a_part_of_the_graph_that_it_did_not_use(like_eager, make_trainer, batch):
    def scenario(wrap):
        trainer, w = make_trainer(False), tg.tensor(2.0, requires_grad=True)
        wrap(lambda x, y: (trainer.train(x, y), (w * w * x).sum()))(*batch)[1].backward()
        return w.grad

    like_eager(scenario)


def test_new_leaves_and_outside_objects_come_back_as_such():
    settings = {"rate": 0.1}
    step = tg.jit(lambda w: ((w - tg.gradients((w * w).sum(), w)).detach().requires_grad_(), settings))
    w, returned = step(step(tg.ones(2, requires_grad=True))[0])
    assert w.is_leaf and w.requires_grad and w.tolist() == [1, 1] and returned is settings


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize("looped", [False, True])
def test_a_held_gradient_sees_a_write_in_place(like_eager, dropped, looped):
    def scenario(wrap):
        w = tg.ones(3, requires_grad=True)
        w.grad = tg.ones(3)

        @wrap
        def step(x):
            w.grad.mul_(0.5)
            if dropped:
                (w * x).sum().backward()

        seen = []
        for _ in range(3):
            held, x = w.grad, tg.rand(3)
            step.loop(x, times=3) if looped and wrap is tg.jit else [step(x) for _ in range(3)]
            seen.append(held.copy())
            held.add_(1)
            seen.append(w.grad.copy())
        return seen

    like_eager(scenario)


def test_a_step_keeps_no_old_weights(make_trainer, batch):
    trainer = make_trainer(True)
    old = weakref.ref(trainer.model[0].weight._data)
    trainer.step(*batch)
    assert old() is None or old() is trainer.model[0].weight._data


def test_a_step_overwrites_aligned_memory_but_never_what_a_view_still_sees():
    total = tg.zeros(5, 7)
    step = tg.jit(lambda: total.add_(1).sum())
    step(), step()
    assert total._data.ctypes.data % 64 == 0
    row = total.detach()[1:].T[0].copy()
    step()
    assert row.tolist() == [2] * 4 and total[0, 0].item() == 3
