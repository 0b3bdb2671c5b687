"""Objects and compiled code of other libraries are data, or are followed, or are refused."""

import dataclasses
import functools
import itertools
import math
import operator
import random
import time
import types

import numpy as np
import pandas as pd
import pydantic
import pytest
import scipy.sparse
import scipy.special
from scipy.stats import norm, qmc

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

X = np.array([1.0, -2.0, 3.0])


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def frames():
    rng = np.random.default_rng(0)
    return [pd.DataFrame(rng.normal(size=(4, 3)), columns=[*"abc"]).assign(c=[0, 1, n, 3]) for n in range(3)]


USES_OF_A_FRAME = {
    "model": lambda model, frame: model(frame),
    "tensor": lambda model, frame: model(tg.tensor(frame)) * len(frame) / frame.shape[1],
    "values": lambda model, frame: model(frame.values.astype("f8")),
    "columns": lambda model, frame: model(frame[["c", "b", "a"]].to_numpy())[:, 0] * frame["a"],
    "attribute": lambda model, frame: tg.stack([frame.a, frame.b]) * frame["b"].mean(),
    "scaled": lambda model, frame: model((frame - frame.mean()) / frame.std()),
    "rows": lambda model, frame: model(np.log1p(frame.iloc[1:].abs())),
    "helper": lambda model, frame: model((lambda table: table.fillna(0))(frame)),
    "inside vmap": lambda model, frame: tg.vmap(lambda x: x * frame["a"] * frame["b"].max())(tg.ones(2)),
    "groups": lambda model, frame: tg.tensor(frame.groupby([0, 0, 1, 1])["a"].sum()),
    "vmap": lambda model, frame: tg.vmap(model)(frame),
}


@pytest.mark.parametrize("use", USES_OF_A_FRAME.values(), ids=USES_OF_A_FRAME)
def test_a_frame_that_is_passed_is_data(same, use):
    model, (frame, *others) = nn.Sequential(nn.Identity(), nn.Linear(3, 2)).double(), frames()
    step = tg.jit(use)
    same(step(model, frame), use(model, frame))
    frame["a"] = 7.0
    for table in (frame, *others):
        same(step(model, table), use(model, table))
    assert step.compilations == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda frame: tg.tensor(sum(frame[name] for name in frame)),
        lambda frame: tg.tensor(frame.apply(lambda column: column * 2)),
        lambda frame: tg.tensor(frame["a"].tolist()),
        lambda frame: tg.ones(2) * (1 if frame["c"].max() > 3 else frame["c"].sum()),
        lambda frame: tg.tensor(np.stack(list(map(lambda table: table.values, [frame])))),  # noqa: C417
        lambda frame: frame.to_numpy(),
        lambda frame: tg.tensor([row.a for row in frame.itertuples()]),
        lambda frame: functools.partial(tg.multiply, frame["a"])(tg.ones(4)),
    ],
)
def test_other_uses_of_a_frame_are_followed(same, use):
    step = tg.jit(use)
    for frame in frames():
        same(step(frame), use(frame))


def test_a_compiled_module_or_op_takes_a_frame(same):
    model = nn.Linear(3, 2).double()
    for function in (model, tg.tanh):
        step = tg.jit(function)
        for frame in frames():
            same(step(frame), function(frame))
        assert step.compilations == 1


def test_a_frame_is_not_changed():
    def add_column(frame):
        frame["d"] = 1.0

    frame = frames()[0]
    with pytest.raises(tg.TraceError, match=r"(?s)changes frame.*frame\[\"d\"\] = 1.0"):
        tg.jit(add_column)(frame)
    with pytest.raises(tg.TraceError, match="random numbers"):
        tg.jit(lambda frame: tg.tensor(frame.sample(2)))(frame)
    assert frame.equals(frames()[0])


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_pytorch_tensors(torch, same):
    model, batch, scale = nn.Linear(3, 2), torch.ones(2, 3), torch.tensor(2.0, requires_grad=True)
    uses = [model, lambda x: model(x.numpy()), lambda x: model(x.view(-1, 3).float() / 255) * x.size(0)]
    for use in uses:
        step = tg.jit(use)
        for _ in range(3):
            same(step(batch.mul_(2)), use(batch))
        assert step.compilations == 1
    for use in [lambda x: x * scale.item(), lambda x: x * (scale * 2).detach().numpy()]:
        step = tg.jit(use)
        for _ in range(2):
            scale.data += 1
            same(step(tg.tensor(X)), use(tg.tensor(X)))


def test_pytorchs_effects_are_refused(torch):
    state, total = torch.get_rng_state(), torch.zeros(())
    with pytest.raises(tg.TraceError, match=r"(?s)random numbers from torch.*torch.randn\(3\)"):
        tg.jit(lambda x: x + torch.randn(3).numpy())(X)
    with pytest.raises(tg.TraceError, match="changes total"):
        tg.jit(lambda x: x * total.add_(1).item())(X)
    assert torch.equal(state, torch.get_rng_state()) and total == 0
    constant = tg.jit(lambda x: x + torch.arange(3).numpy())
    assert constant(X).tolist() == constant(X).tolist() == [1, -1, 5] and constant.compilations == 1


def test_hugging_face_configs():
    config = pytest.importorskip("transformers").GPT2Config(n_embd=8, n_head=2)
    step = tg.jit(lambda x: x * config.hidden_size / config.to_dict()["n_head"] + getattr(config, "shift", 0))
    assert step(X)[0].item() == step(X)[0].item() == 4 and step.compilations == 1
    config.n_embd, config.shift = 16, 1
    assert step(X)[0].item() == 9


def test_settings_of_pydantic(same):
    class Config(pydantic.BaseModel, extra="allow"):
        _scale: float = pydantic.PrivateAttr(1.0)

    config = Config(negative_slope=0.1)

    def function(x):
        return F.leaky_relu(x, **config.model_dump()) * config._scale

    step = tg.jit(function)
    for config.negative_slope, config._scale in [(0.1, 1.0), (0.5, 1.0), (0.5, 3.0)]:
        same(step(X), function(X))


def test_scipy(same):
    matrix = scipy.sparse.csr_array(np.eye(3))

    def function(x):
        return x @ matrix.toarray() * scipy.special.gamma(4) + norm.ppf(0.9)

    step = tg.jit(function)
    for matrix.data[0] in (1, 1, 5):
        same(step(tg.tensor(X)), function(tg.tensor(X)))
    assert step.compilations == 2


def test_a_cached_function_runs_once_as_in_eager_code(tmp_path):
    path = tmp_path / "scale"
    settings = functools.cache(lambda: {"scale": float(path.read_text())})
    mask = functools.cache(lambda n: tg.ones(n, dtype=float))
    step = tg.jit(lambda x: x * settings()["scale"] * mask(len(x)))
    path.write_text("2")
    assert step(X)[0].item() == 2
    path.write_text("3")
    assert step(X)[0].item() == 2
    settings.cache_clear()
    assert step(X)[0].item() == 3
    mask(3).mul_(2)
    assert step(X)[0].item() == 6 and step.compilations == 2


def test_a_table_of_constants_may_be_filled():
    masks = {}

    def function(x):
        if len(x) not in masks:
            masks[len(x)] = np.tril(np.ones((len(x), len(x))))
        return x @ masks[len(x)]

    step = tg.jit(function)
    assert step(X).tolist() == step(X).tolist() == [2, 1, 3] and step.compilations == 1
    masks[3][:] = 0
    assert step(X).tolist() == [0, 0, 0]


def test_what_only_a_first_call_does_is_no_cache():
    state = types.SimpleNamespace()

    def first_time(x):
        doubled = x * 2
        if hasattr(state, "started"):
            return x
        state.started = True
        return doubled

    def with_an_array(x):
        if not hasattr(state, "table"):
            state.table = np.ones(1)
            return x * 2
        return x

    step = tg.jit(first_time)
    assert [step(X)[0].item() for _ in range(3)] == [2, 1, 1] and state.started
    with pytest.raises(tg.TraceError, match=r"(?s)sets state.table.*state.table = np"):
        tg.jit(with_an_array)(X)
    assert not hasattr(state, "table")


def test_a_cache_that_is_keyed_by_a_float_argument_or_a_new_object():
    box = [2.0]
    by_float, by_object = functools.cache(lambda x: [x]), functools.cache(lambda key: box[0])
    step = tg.jit(lambda x, scale: x * by_float(scale)[0] * by_object(object()))
    assert step(X, 1.0)[0].item() == 2
    by_float(1.0)[0], box[0] = 3.0, 5.0
    assert step(X, 1.0)[0].item() == 15


def test_a_users_own_array_like_is_data(same):
    class Batch:
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return self.values

    as_data, by_attribute = tg.jit(lambda x: tg.tensor(x) * 2), tg.jit(lambda x: tg.tensor(x.values) * 2)
    for batch in (Batch(X), Batch(X + 1)):
        for _ in range(2):
            batch.values = batch.values * 3
            same([as_data(batch), by_attribute(batch)], [batch.values * 2] * 2)
    assert as_data.compilations == 1


def test_a_frame_in_a_checked_step_and_in_a_loop(same):
    model, frame = nn.Linear(3, 2).double(), frames()[0]
    same(tg.jit(lambda frame: model(frame[["a", "b", "c"]]), verify=True)(frame), model(frame))
    same(tg.jit(lambda frame: tg.tensor(frame).sum()).loop(frame, times=3), [frame.values.sum()] * np.ones(3))
    tg.jit(model)(frame).sum().backward()
    same(model.weight.grad[0], frame.values.sum(axis=0))


def test_code_that_keeps_to_itself_compiles_once(same):
    config = dataclasses.make_dataclass("Config", ["sizes"])([1, 2])
    stack = []

    def function(x):
        stack.append(dataclasses.replace(config, sizes=[*itertools.accumulate(config.sizes)]))
        scale = math.prod(stack.pop().sizes) + random.Random(0).random() + np.random.default_rng(1).random()
        return x * scale * functools.reduce(operator.add, map(math.sqrt, config.sizes))

    step = tg.jit(function)
    same([step(X), step(X)], [function(X)] * 2)
    assert step.compilations == 1


@pytest.mark.parametrize(
    ("misdeed", "cause"),
    [
        (lambda world: world.halton.random(1), "changes"),
        (lambda world: qmc.Halton(1).random(1), "random numbers"),
        (lambda world: norm.rvs(), "random numbers from np.random"),
        (lambda world: np.random.seed(0), "random numbers from np.random"),
        (lambda world: random.Random().random(), "random numbers"),
        (lambda world: sum(next(task.data) for task in world.tasks), "advances"),
        (lambda world: sum(map(next, [task.data for task in world.tasks])), "advances"),
        (lambda world: functools.partial(time.time)(), "clock"),
        (lambda world: sum(itertools.starmap(time.time, [()])), "clock"),
        (lambda world: np.datetime64("now"), "clock"),
        (lambda world: next(iter(time.time, None)), "clock"),
        (lambda world: sum(map(operator.call, [time.time])), "clock"),
        (lambda world: np.add(world.array, 1, out=world.array), "changes world.array"),
        (lambda world: world.array[:1].fill(1), "changes world.array"),
        (lambda world: world.array.byteswap(True), "world.array changes"),
    ],
)
def test_effects_that_compiled_code_hides(misdeed, cause):
    tasks = [types.SimpleNamespace(data=itertools.count())]
    world = types.SimpleNamespace(halton=qmc.Halton(1, seed=0), tasks=tasks, array=np.full(2, 3.0))
    with pytest.raises(tg.TraceError, match=cause) as caught:
        tg.jit(lambda x: [misdeed(world), x][1])(X)
    assert f"line {misdeed.__code__.co_firstlineno}\n" in str(caught.value)
    assert (world.halton.num_generated, next(tasks[0].data), world.array.tolist()) == (0, 0, [3, 3])


def kind_of(x):
    match x:
        case np.ndarray():
            return 1
        case tg.Tensor():
            return 2
    return 3


@pytest.mark.parametrize(
    "question",
    [
        lambda x: isinstance(x, tg.Tensor),
        lambda x: isinstance(x, np.ndarray),
        lambda x: isinstance(x, float | np.floating),
        lambda x: type(x) in (float, np.ndarray),
        lambda x: x.__class__ is tg.Tensor,
        lambda x: hasattr(x, "backward"),
        lambda x: isinstance(x / 255, tg.Tensor),
        lambda x: isinstance(np.tanh(x), tg.Tensor),
        lambda x: isinstance(tg.tanh(x), tg.Tensor),
        lambda x: isinstance(tg.asarray(x), tg.Tensor),
        lambda x: isinstance(x * tg.ones(1), tg.Tensor),
        lambda x: isinstance(x, float) or isinstance(x.reshape(3, 1).T[0], np.ndarray),
        lambda x: isinstance(x, float) or all(isinstance(row, np.ndarray) for row in x[None]),
        kind_of,
    ],
)
@pytest.mark.parametrize("value", [X, tg.tensor(X), 2.0], ids=["array", "tensor", "float"])
def test_the_type_of_an_argument_is_that_of_eager_code(question, value):
    assert tg.jit(lambda x: int(question(x)))(value) == int(question(value))


def test_an_array_takes_the_branch_for_arrays():
    step = tg.jit(lambda x: x if isinstance(x, tg.Tensor) else tg.tensor(x) / 255)
    assert [step(x)[0].item() for x in (X * 255, tg.tensor(X * 255), X * 510)] == [1, 255, 2]


def test_numpy_may_convert_an_array_argument(same):
    def function(x):
        copy = np.array(x)
        copy[0] = 0
        return tg.tensor(np.asarray(x, dtype="f4") + np.ascontiguousarray(copy, np.float32))

    step = tg.jit(function)
    same([step(X), step(X + 1)], [function(X), function(X + 1)])
    assert step.compilations == 1


def test_sizes_are_plain_numbers():
    step = tg.jit(lambda x, size: x * size * size(0))
    results = [step(X, tg.ones(shape).size)[0].item() for shape in [(2, 3), (2, 3), (3, 2)]]
    assert results == [12, 12, 18] and step.compilations == 2
