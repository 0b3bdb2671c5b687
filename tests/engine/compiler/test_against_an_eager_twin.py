"""Random changes are made to an eager and a compiled copy of a model, and the two must stay equal."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

OPTIMIZERS = [
    lambda parameters: optim.SGD(parameters, 0.05),
    lambda parameters: optim.SGD(parameters, 0.05, momentum=0.9, nesterov=True),
    lambda parameters: optim.AdamW(parameters, 0.01, eps=1e-3),
]
seeds, fractions = st.integers(0, 99), st.sampled_from([0.0, 0.05, 0.3])


def rows(seed, count):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 4)), rng.integers(0, 3, count)


@pytest.mark.hypothesis
@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_twins_stay_equal(make_trainer, same):
    class Twins(RuleBasedStateMachine):
        @initialize(optimizer=st.sampled_from(OPTIMIZERS))
        def build(self, optimizer):
            self.twins, self.kept = (
                [make_trainer(compiled, optimizer) for compiled in (False, True)],
                ([], []),
            )
            for twin in self.twins:
                twin.scheduler = optim.lr_scheduler.ExponentialLR(twin.opt, 0.9)
                twin.accumulate = twin.wrap(lambda x, y, t=twin: F.cross_entropy(t.model(x), y).backward())
                twin.update = twin.wrap(lambda t=twin: (t.opt.step(), t.scheduler.step()))

        def both(self, action, seed=0):
            for twin, kept in zip(self.twins, self.kept, strict=True):
                tg.manual_seed(seed)
                kept.append((action(twin), tg.rand()))

        @rule(seed=seeds, count=st.sampled_from([1, 5]), weight=st.floats(0.1, 2))
        def step(self, seed, count, weight):
            self.both(lambda twin: twin.step(*rows(seed, count), weight), seed)

        @rule(seed=seeds)
        def eager_step(self, seed):
            self.both(lambda twin: twin.train(*rows(seed, 5)), seed)

        @rule(seed=seeds)
        def loop(self, seed):
            x, y = rows(seed, 11)

            def action(twin):
                if hasattr(twin.step, "loop"):
                    return twin.step.loop(x, y, 1.0, batch_size=5)
                return tg.stack([twin.step(x[i : i + 5], y[i : i + 5]) for i in (0, 5, 10)])

            self.both(action, seed)

        @rule(seed=seeds)
        def accumulate(self, seed):
            self.both(lambda twin: twin.accumulate(*rows(seed, 5)), seed)

        @rule()
        def update(self):
            self.both(lambda twin: twin.update())

        @rule()
        def bad_label(self):
            before = self.twins[1].snapshot()
            with pytest.raises(IndexError):
                self.twins[1].step(rows(0, 5)[0], np.full(5, 3), 1.0)
            same(self.twins[1].snapshot(), before)

        @rule(key=st.sampled_from(["lr", "weight_decay"]), value=fractions)
        def setting(self, key, value):
            self.both(lambda twin: setattr(twin.opt, key, value))

        @rule(to_none=st.booleans())
        def zero_grad(self, to_none):
            self.both(lambda twin: twin.opt.zero_grad(to_none))

        @rule(training=st.booleans())
        def mode(self, training):
            self.both(lambda twin: twin.model.train(training).training)

        @rule(required=st.booleans())
        def freeze(self, required):
            self.both(lambda twin: twin.model[0].requires_grad_(required).training)

        @rule(layer=st.sampled_from([nn.Tanh, nn.ReLU, nn.LeakyReLU]), p=fractions)
        def swap(self, layer, p):
            self.both(lambda twin: (twin.model.__setitem__(1, layer()), setattr(twin.model[2], "p", p)))

        @rule(seed=seeds)
        def load(self, seed):
            def action(twin):
                twin.model.load_state_dict({k: tg.randn_like(v) for k, v in twin.model.state_dict().items()})

            self.both(action, seed)

        @rule()
        def keep(self):
            self.both(lambda twin: (twin.model.state_dict(), twin.model[3].weight.grad))

        @rule()
        def compare_state(
            self,
        ):  # A rule, not an invariant: reading gradients would hide faults in their fetching.
            same(self.twins[1].snapshot(), self.twins[0].snapshot())

        @invariant()
        def results_stay_equal(self):
            same(self.kept[1], self.kept[0])

        def teardown(self):
            if hasattr(self, "twins"):
                self.compare_state()

    run_state_machine_as_test(Twins, settings=settings(max_examples=20, stateful_step_count=30))
