"""A compiled step follows whatever changes between its calls."""

import argparse
import collections
import contextvars
import dataclasses
import enum
import functools
import os
import sys
import threading
import types
import warnings
import weakref

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.optim import lr_scheduler

X = np.array([1.0, -2.0, 3.0])


def run_both(make_trainer, same, batch, change, **options):
    """Train, change something, train on. Returns how often the compiled step was compiled."""
    outcomes = []
    for compiled in (False, True):
        trainer = make_trainer(compiled, **options)
        losses = [trainer.step(*batch)]
        change(trainer)
        losses += [trainer.step(*batch) for _ in range(2)]
        outcomes.append([losses, trainer.snapshot()])
    same(outcomes[1], outcomes[0])
    return trainer.step.compilations


@pytest.mark.parametrize(
    ("optimizer", "key", "value"),
    [
        *[(functools.partial(optim.SGD, momentum=0.5), key, 0.3) for key in ("lr", "momentum", "dampening")],
        (optim.SGD, "weight_decay", 0.1),
        (functools.partial(optim.SGD, momentum=0.5), "momentum", 0),
        *[(optim.Adam, key, 0.2) for key in ("lr", "eps", "weight_decay")],
        (optim.AdamW, "betas", (0.5, 0.6)),
        (optim.AdamW, "weight_decay", 0.5),
    ],
)
@pytest.mark.parametrize("by_attribute", [False, True])
def test_optimiser_settings_are_live(make_trainer, same, batch, optimizer, key, value, by_attribute):
    def change(trainer):
        if by_attribute:
            setattr(trainer.opt, key, value)
        else:
            trainer.opt.param_groups[0][key] = value

    assert run_both(make_trainer, same, batch, change, optimizer=optimizer) == 1


SCHEDULES = {
    "step": lambda opt: lr_scheduler.StepLR(opt, 2, 0.5),
    "exponential": lambda opt: lr_scheduler.ExponentialLR(opt, 0.8),
    "milestones": lambda opt: lr_scheduler.MultiStepLR(opt, [1, 4], 0.3),
    "cosine": lambda opt: lr_scheduler.CosineAnnealingLR(opt, 5, 0.01),
    "warm-up": lambda opt: lr_scheduler.LinearLR(opt, 0.1, total_iters=3),
    "one-cycle": lambda opt: lr_scheduler.OneCycleLR(opt, 0.2, total_steps=10),
    "function": lambda opt: lr_scheduler.LambdaLR(opt, lambda n: 1 / (1 + n)),
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("optimizer", [functools.partial(optim.SGD, lr=0.1, momentum=0.5), optim.Adam])
@pytest.mark.parametrize("where", ["outside", "inside", "loop"])
def test_schedules(make_trainer, same, batch, schedule, optimizer, where):
    def train(compiled):
        trainer = make_trainer(compiled, optimizer)
        scheduler = schedule(trainer.opt)

        def scheduled(x, y):
            loss = trainer.step(x, y)
            scheduler.step()
            return loss

        step = scheduled if where == "outside" else trainer.wrap(scheduled)
        looped = compiled and where == "loop"
        losses = step.loop(*batch, times=7) if looped else tg.stack([step(*batch) for _ in range(7)])
        if compiled:
            assert (trainer.step if where == "outside" else step).compilations == 1
        return losses, trainer.snapshot(), scheduler.get_last_lr(), scheduler.last_epoch

    same(train(True), train(False))


def replace_weight(trainer):
    trainer.model[0].weight = nn.Parameter(np.full((5, 4), 0.3))
    trainer.opt.add_param_group({"params": [trainer.model[0].weight], "lr": 0.5})


def write_to_weight(trainer):
    with tg.no_grad():
        trainer.model[0].weight[1] = 0.5


MODEL_CHANGES = {
    "eval": lambda t: t.model.eval(),
    "eval of one layer": lambda t: t.model[2].eval(),
    "load": lambda t: t.model.load_state_dict({k: v * 2 for k, v in t.model.state_dict().items()}),
    "data": lambda t: setattr(t.model[0].weight, "data", np.arange(20.0).reshape(4, 5).T / 20),
    "write": write_to_weight,
    "replace": replace_weight,
    "freeze": lambda t: t.model[0].weight.requires_grad_(False),
    "swap": lambda t: t.model.__setitem__(1, nn.Tanh()),
    "append": lambda t: t.model.append(nn.Tanh()),
    "slope": lambda t: setattr(t.model[1], "negative_slope", 0.7),
    "dropout": lambda t: setattr(t.model[2], "p", 0.6),
    "no bias": lambda t: setattr(t.model[3], "bias", None),
    "forward of an instance": lambda t: setattr(t.model[1], "forward", tg.tanh),
    "momentum buffer": lambda t: t.opt.state[t.model[0].bias].update(momentum_buffer=tg.ones(5, dtype=float)),
    "nesterov": lambda t: setattr(t.opt, "nesterov", True),
    "new optimiser": lambda t: setattr(t, "opt", optim.Adam(t.model.parameters())),
}


@pytest.mark.parametrize("change", MODEL_CHANGES.values(), ids=MODEL_CHANGES)
def test_changes_to_the_model(make_trainer, same, batch, change):
    assert run_both(make_trainer, same, batch, change) <= 2


def test_momentum_switched_on(make_trainer, same, batch):
    assert (
        run_both(make_trainer, same, batch, lambda t: setattr(t.opt, "momentum", 0.9), optimizer=optim.SGD)
        == 2
    )


def test_a_new_parameter_is_found_by_a_step_that_lists_them():
    model = nn.Linear(2, 2)
    size = tg.jit(lambda: sum(tg.ones_like(p).sum() for p in model.parameters()))
    assert size().item() == 6
    model.extra = nn.Parameter(tg.zeros(3))
    assert size().item() == 9


# Each of these gives a function of x that reads the number 2 from somewhere, and a way to make it 5.

SCALE = 2.0


def from_global():
    globals()["SCALE"] = 2.0
    return lambda x: x * SCALE, lambda: globals().update(SCALE=5.0)


def from_closure_of_a_helper():
    scale = 2

    def helper(x):
        return sum([item * scale for item in [x]])

    def change():
        nonlocal scale
        scale = 5

    return lambda x: helper(x), change


def from_nested_containers():
    config = {"a": [0, {"b": (1, [2.0])}]}
    return lambda x: x * config["a"][1]["b"][1][0], lambda: config["a"][1]["b"][1].__setitem__(0, 5.0)


def from_a_computed_key():
    config, key = collections.defaultdict(float, first=2.0), "fir"
    return lambda x: x * config.get(key + "st"), lambda: config.update(first=5.0)


def from_the_length_of_a_list():
    items = [0, 0]
    return lambda x: x * len(items), lambda: items.extend([0, 0, 0])


def from_a_long_list():
    items = [0] * 99 + [2]
    return lambda x: x * sum(items), lambda: items.__setitem__(50, 3)


def from_a_set_and_a_deque():
    members, queue = {1}, collections.deque([1])
    return lambda x: x * (sum(members) + sum(queue)), lambda: (members.add(2), queue.append(1))


def from_an_array_changed_in_place():
    array = np.full((3, 2), 2.0)[:, 0]
    return lambda x: x * array, lambda: array.fill(5)


def from_numpy_on_an_array():
    array = np.array([1.0, 3.0])
    return lambda x: x * float(array.mean()), lambda: array.__setitem__(1, 9)


def from_a_tensor():
    scale = tg.tensor(2.0)
    return lambda x: x * scale, lambda: scale.add_(3)


def from_the_shape_of_a_tensor():
    scale = tg.zeros(2)
    return lambda x: x * scale.shape[0], lambda: setattr(scale, "data", tg.zeros(5))


def attribute_of(make):
    def source():
        holder = types.SimpleNamespace(inner=make())
        holder.inner.scale = 2.0
        return lambda x: x * holder.inner.scale, lambda: setattr(holder.inner, "scale", 5.0)

    source.__name__ = f"attribute_of_{make.__name__}"
    return source


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 0.0


def a_module():
    return types.ModuleType("settings")


def a_function():
    return lambda: None


def a_class():
    return type("Settings", (), {})


def from_a_base_class():
    class Base:
        scale = 2.0

    class Child(Base):
        def __call__(self, x):
            return x * self.scale

    return Child(), lambda: setattr(Base, "scale", 5.0)


def from_a_class_until_shadowed():
    holder = type("Holder", (), {"scale": 2.0})()
    return lambda x: x * holder.scale, lambda: setattr(holder, "scale", 5.0)


def from_a_property_and_super():
    state = [2.0]

    class Base:
        def __getitem__(self, i):
            return state[i]

        def value(self):
            return self[0]

    class Child(Base):
        def value(self):
            return super().value()

        @property
        def scale(self):
            return self.value()

    child = Child()
    return lambda x: x * child.scale, lambda: state.__setitem__(0, 5.0)


def from_a_replaced_method():
    class Base:
        def scale(self):
            return 2.0

    class Child(Base):
        pass

    child = Child()
    return lambda x: x * child.scale(), lambda: setattr(Child, "scale", lambda self: 5.0)


def from_static_and_class_methods():
    class Settings:
        base = 2.0

        @classmethod
        def scale(cls):
            return cls.same(cls.base)

        @staticmethod
        def same(value):
            return value

    return lambda x: x * Settings.scale(), lambda: setattr(Settings, "base", 5.0)


def from_a_computed_attribute():
    holder, number = types.SimpleNamespace(scale1=2.0), 1
    return lambda x: x * getattr(holder, f"scale{number}"), lambda: setattr(holder, "scale1", 5.0)


def from_an_attribute_that_appears():
    holder = types.SimpleNamespace()
    return lambda x: x * getattr(holder, "scale", 2.0), lambda: setattr(holder, "scale", 5.0)


def from_asdict():
    config = dataclasses.make_dataclass("Config", ["only"])(2.0)
    return lambda x: x * sum(dataclasses.asdict(config).values()), lambda: setattr(config, "only", 5.0)


def from_a_default_argument():
    box = [2.0]
    return lambda x, box=box: x * box[0], lambda: box.__setitem__(0, 5.0)


def from_a_partial():
    box = [2.0]
    return functools.partial(lambda b, x: x * b[0], box), lambda: box.__setitem__(0, 5.0)


def through_decorators():
    box = [2.0]

    @tg.no_grad()
    @tg.jit
    def scaled(x):
        return x * box[0]

    return lambda x: scaled(x), lambda: box.__setitem__(0, 5.0)


def from_a_cached_object():
    settings = functools.cache(lambda: types.SimpleNamespace(scale=2.0))
    settings()
    return lambda x: x * settings().scale, lambda: setattr(settings(), "scale", 5.0)


def from_a_weak_reference():
    holder = a_class()()
    holder.scale, reference = 2.0, weakref.ref(holder)
    return lambda x: x * reference().scale, lambda: setattr(holder, "scale", 5.0)


def from_a_context_variable():
    variable = contextvars.ContextVar("scale", default=2.0)
    return lambda x: x * variable.get(), lambda: variable.set(5.0)


def from_an_import_inside():
    module = sys.modules["settings_for_test"] = types.ModuleType("settings_for_test")
    module.SCALE = 2.0

    def scaled(x):
        from settings_for_test import SCALE

        return x * SCALE

    return scaled, lambda: setattr(module, "SCALE", 5.0)


def from_a_gradient_rule():
    box = [2.0]
    op = tg.primitive(lambda g, out, x: g * box[0] * x)(lambda x: x)

    def slope(x):
        x = tg.tensor(x, requires_grad=True)
        return tg.gradients(op(x).sum(), x)

    return slope, lambda: box.__setitem__(0, 5.0)


def from_the_environment():
    os.environ["SCALE_FOR_TEST"] = "2"
    return lambda x: x * float(os.getenv("SCALE_FOR_TEST")), lambda: os.environ.update(SCALE_FOR_TEST="5")


def from_either_of_two_objects():
    first, second = types.SimpleNamespace(scale=2.0), types.SimpleNamespace(scale=0.0)
    return lambda x: x * (first if x.ndim else second).scale, lambda: setattr(first, "scale", 5.0)


def from_an_attribute_that_is_tried():
    holder = types.SimpleNamespace()

    def scaled(x):
        try:
            return x * holder.scale
        except AttributeError:
            return x * 2

    return scaled, lambda: setattr(holder, "scale", 5.0)


def from_a_key_that_appears():
    config = {}
    return lambda x: x * config.get("scale", 2), lambda: config.update(scale=5)


def from_a_pattern():
    holder = Slotted(2.0)

    def scaled(x):
        match holder:
            case Slotted(scale=scale):
                return x * scale

    return scaled, lambda: setattr(holder, "scale", 5.0)


def from_a_method_of_an_enum():
    box = [2.0]
    member = enum.Enum("Kind", ["A"], type=type("Scaled", (), {"scale": lambda self: box[0]})).A
    return lambda x: x * member.scale(), lambda: box.__setitem__(0, 5.0)


def from_reloaded_code():
    def scaled(x):
        return x * 2

    return scaled, lambda: setattr(scaled, "__code__", (lambda x: x * 5).__code__)


def from_a_numpy_primitive():
    box = [2.0]
    return tg.primitive()(lambda x: x * box[0]), lambda: box.__setitem__(0, 5.0)


SOURCES = [value for name, value in list(globals().items()) if name.startswith(("from_", "through_"))]
SOURCES += map(
    attribute_of, [argparse.Namespace, threading.local, Slotted, nn.Module, a_module, a_function, a_class]
)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.__name__)
def test_values_read_from_outside(source):
    function, change = source()
    step = tg.jit(function)
    assert step(X).tolist() == step(X).tolist() == (2 * X).tolist()
    assert step.compilations == 1
    change()
    assert step(X).tolist() == (5 * X).tolist()


def test_what_the_step_does_not_read_causes_no_recompiling():
    config, data = {"scale": 2.0, "epoch": 0}, np.zeros(4)
    holder = types.SimpleNamespace(shift=1.0, history=[])
    step = tg.jit(lambda x: x * config["scale"] / len(data) + holder.shift)
    for epoch in range(3):
        config["epoch"], config["scale"], data[0] = epoch, float("2"), epoch
        holder.history.append(step(X))
    assert step.compilations == 1


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_shapes_dtypes_and_strides(same):
    def function(x):
        return (x * 2).sum(axis=-1) + x[..., 0]

    step, square = tg.jit(function), np.arange(16.0).reshape(4, 4)
    unaligned = np.frombuffer(b"x" + square.tobytes(), offset=1).reshape(4, 4)
    layouts = [square, square.T, square[::-1], square[:, ::2], np.broadcast_to(square[0], (4, 4)), unaligned]
    for x in [*layouts, square[0], square.astype("f4"), square.astype(int), square.astype(">f8"), square[:0]]:
        same(step(x), function(tg.tensor(x)))
        same(step(tg.tensor(x).T.T), function(tg.tensor(x)))


@pytest.mark.filterwarnings("ignore::tinygrad_hw.RecompileWarning")
def test_python_arguments(same):
    def function(x, power=1, *, options=None):
        return x**power * (options["scales"][0] if options else 1)

    step, x = tg.jit(function), tg.tensor([1, 2])
    for args in [(), (2,), (3,), (2.0,), (True,)]:
        for kwargs in [{}, {"options": {"scales": [2]}}, {"options": {"scales": (3.0,)}}, {"options": None}]:
            same(step(x, *args, **kwargs), function(x, *args, **kwargs))


def test_an_object_argument_is_followed():
    step, options = tg.jit(lambda x, options: x * options.scale), Slotted(2.0)
    assert step(X, options)[0].item() == 2
    options.scale = 3.0
    assert step(X, options)[0].item() == 3
    assert step(X, Slotted(4.0))[0].item() == 4


def test_float_arguments_are_live_and_never_promote(same):
    def function(x, weight):
        weight *= 2
        assert isinstance(weight, float)
        return x * (1 - weight) + weight**2 if weight > 0 else -x, weight / 4

    step, x = tg.jit(function), tg.tensor(X, np.float32)
    for weight in (0.1, 0.2, 0.3, 7.0):
        same(step(x, weight), function(x, weight))
    assert step.compilations == 1 and type(step(x, 1.0)[1]) is float
    same(step(x, -1.0), function(x, -1.0))


def test_a_float_that_python_needs_is_guarded_by_value():
    step = tg.jit(lambda x, scale: x * round(scale) * {1.0: 1, 2.0: 10}[scale])
    assert [step(X, scale)[0].item() for scale in (1.0, 2.0, 1.0)] == [1, 20, 1]


def test_no_grad_is_followed():
    weight = tg.tensor(2.0, requires_grad=True)
    step = tg.jit(lambda x: x * weight)
    with tg.no_grad():
        assert not step(X).requires_grad
    assert step(X).requires_grad


def test_recompiling_names_its_cause():
    config = types.SimpleNamespace(epoch=0)
    by_attribute, by_argument = tg.jit(lambda x: x * config.epoch), tg.jit(lambda x, name: x * len(name))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for config.epoch in range(12):
            by_attribute(X), by_argument(X, "a" * config.epoch)
    assert [(w.category, w.filename) for w in caught] == [(tg.RecompileWarning, __file__)] * 2
    assert "config.epoch keeps changing" in str(caught[0].message)
    assert "name keeps changing" in str(caught[1].message)


def test_attributes_of_the_same_name_elsewhere_cause_no_recompiling(make_trainer, batch):
    class Run:
        def __init__(self):
            self.trainer, self.step, self.data, self.squash = make_trainer(False), 0, iter([]), "tanh"
            self.trainer.model.history = [tg.zeros(1)]

        @tg.jit
        def advance(self, x, y):
            self.trainer.model.zero_grad()
            for opt in [self.trainer.opt]:
                opt.step()
            for parameter in self.trainer.model.parameters():
                parameter.data *= 0.99
            return self.trainer.train(getattr(tg, self.squash)(x), y)

    run = Run()
    for run.step in range(3):
        run.trainer.model.history.append(run.advance(*batch))
    assert Run.advance.compilations == 1


def test_dataclasses_of_data_are_arguments_like_tuples():
    batch = dataclasses.make_dataclass("Batch", ["x", "weight"])
    config = dataclasses.make_dataclass("Config", ["power"], frozen=True)
    step = tg.jit(lambda batch, config: (batch.x**config.power * batch.weight).sum())
    assert [step(batch(X * n, float(n)), config(2)).item() for n in (1, 2)] == [14, 112]
    assert step.compilations == 1 and step(batch(X, 1.0), config(1)).item() == 2


def test_python_may_branch_on_numpy_scalars_and_on_a_floats_truth():
    step = tg.jit(lambda x, count, weight: sum(x for _ in range(count)) * (weight if weight else 7))
    calls = [(2, 0.5), (2, 1.5), (3, 1.0), (2, 0.0)]
    assert [step(X, np.int64(count), weight)[0].item() for count, weight in calls] == [1, 3, 3, 14]
    assert step.compilations == 3


def test_attributes_that_a_format_string_reads(like_eager):
    def scenario(wrap):
        config = types.SimpleNamespace(inner=types.SimpleNamespace(k=1))
        step, results = wrap(lambda x: x * int("{0.inner.k}".format(config))), []  # noqa: UP030, UP032
        for config.inner.k in (1, 2, 3):
            results.append(step(tg.ones(2)))
        return results

    like_eager(scenario)
