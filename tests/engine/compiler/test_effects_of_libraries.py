"""Other libraries compute as they do in eager code, and what they would change is refused beforehand."""

import contextlib
import contextvars
import copy
import functools
import hashlib
import io

import numpy as np
import pandas as pd
import pytest
from scipy import fft, special
from scipy.stats import qmc

import tinygrad_hw as tg

X = np.array([1.0, -2.0, 3.0])
ONCE_ONLY = {
    "jit": lambda effect: tg.jit(lambda x: [effect(), x][1])(X),
    "scan": lambda effect: tg.scan(lambda carry, x: (carry, [effect(), x][1]), None, tg.ones(3)),
    "vmap": lambda effect: tg.vmap(lambda x: [effect(), x][1])(tg.ones(3)),
}
traced_once = pytest.mark.parametrize("trace", ONCE_ONLY.values(), ids=ONCE_ONLY)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def table(n=0):
    return pd.DataFrame({"a": [1.0 + n, 8, np.nan], "b": [2.0, 3, 4 + n]})


@pytest.mark.parametrize(
    "use",
    [
        lambda d, k, row: (d.b - d.b.mean()).std(),
        lambda d, k, row: (d * k).sum(),
        lambda d, k, row: (k * d).sum(),
        lambda d, k, row: (d * row).sum(),
        lambda d, k, row: (d.b / d.b.max()).values,
        lambda d, k, row: (d / (np.sqrt(d.b.var()) + 1e-3 * k)).std(),
        lambda d, k, row: d.clip(upper=d.b.max()).sum(),
        lambda d, k, row: d.fillna(d.a.median()),
        lambda d, k, row: np.maximum(d, k).mean(),
        lambda d, k, row: d[d.b > k].sum(),
        lambda d, k, row: d[[name for name in d.columns if name != "b"]] * ("a" in d.columns),
    ],
)
def test_arithmetic_with_a_frame_is_that_of_pandas(same, use):
    step = tg.jit(lambda *args: tg.tensor(use(*args)))
    for n in range(3):
        args = table(n), 1.5 + n, X[:2] + n
        same(step(*args), tg.tensor(use(*args)))
    assert step.compilations == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda d, k: (d * k).sum(),
        lambda d, k: (d.copy() * -k).sum(),
        lambda d, k: sum((d * k).sum().tolist()),
    ],
)
def test_a_float_argument_meets_a_frame_from_outside(same, use):
    frame = table()
    step = tg.jit(lambda k: tg.tensor(use(frame, k)))
    for k, frame.loc[0, "a"] in [(2.0, 1), (3.0, 1), (3.0, 5)]:
        same(step(k), tg.tensor(use(frame, k)))


def add_one(d):
    d.loc[0, "a"] += 1


def add_a_row(d):
    d.loc[len(d)] = [5.0, 5.0]


def set_one(d):
    d.iat[0, 0] = 7.0


def rename(d):
    d.columns = ["c", "d"]


CHANGES_OF_A_FRAME = [
    *(add_one, add_a_row, set_one, rename),
    lambda d: d.pop("b"),
    lambda d: d.insert(0, "c", 1.0),
    lambda d: d.clip(upper=2, inplace=True),
    lambda d: d.fillna(0, inplace=True),
]


@pytest.mark.parametrize("change", CHANGES_OF_A_FRAME)
@pytest.mark.parametrize("way", [*ONCE_ONLY, "argument"])
def test_a_frame_is_left_as_it_was(way, change):
    frame = table()
    with pytest.raises(tg.TraceError, match="it changes d"):
        tg.jit(change)(frame) if way == "argument" else ONCE_ONLY[way](lambda: change(frame))
    assert frame.equals(table())


@pytest.mark.parametrize("change", CHANGES_OF_A_FRAME)
def test_a_copy_of_a_frame_may_be_changed(same, change):
    def function(frame):
        change(frame := frame.copy())
        return tg.tensor(frame)

    step = tg.jit(function)
    same([step(table(n)) for n in range(2)], [function(table(n)) for n in range(2)])


@traced_once
def test_pytorch_is_left_as_it_was(trace, torch):
    state, n = torch.get_rng_state(), torch.zeros(2)
    for effect in [
        lambda: torch.add(n, 1, out=n),
        lambda: n[:1].add_(1),
        lambda: n.data.add_(1),
        lambda: n.numpy().fill(1),
        lambda: torch.zeros(3).exponential_(),
        lambda: torch.distributions.Beta(1.0, 1.0).sample(),
        lambda: torch.distributions.Gamma(1.0, 1.0).sample(),
    ]:
        with pytest.raises(tg.TraceError, match=r"changes n|random numbers"):
            trace(effect)
        assert torch.equal(state, torch.get_rng_state()) and not n.any()


def test_pytorchs_modes(torch):
    def without_gradients(x):
        with torch.no_grad():
            return x * 2

    assert tg.jit(without_gradients)(X).tolist() == [2, -4, 6] and torch.is_grad_enabled()
    with pytest.raises(tg.TraceError, match="for an effect"):
        tg.jit(lambda x: [torch.set_grad_enabled(False), x][1])(X)
    assert torch.is_grad_enabled()


def test_pytorch_may_compute_constants(torch, same):
    w, layer = torch.ones(3), torch.nn.Linear(3, 1)
    for constant in [
        lambda: len(w) + sum(w).item(),
        lambda: [v.item() for v in torch.linspace(0, 1, 3)][1],
        lambda: layer(w).item(),
        lambda: torch.finfo(torch.float32).eps,
        lambda: torch.ones(3).add_(w).numpy(),
        lambda: np.random.RandomState(0).rand(),
    ]:
        step = tg.jit(lambda x, constant=constant: x * constant())
        for _ in range(2):
            w.add_(1)
            same([step(X), step(X)], [X * constant()] * 2)
        assert step.compilations <= 2


@traced_once
def test_hidden_writes_are_refused_and_undone(trace):
    array, lines, sobol = np.zeros((2, 2)), io.StringIO("1\n2\n"), qmc.Sobol(1, seed=0)
    digest, config = hashlib.sha256(), pytest.importorskip("omegaconf").OmegaConf.create({"n": 0, "l": []})
    sobol.random(2)
    twin = copy.deepcopy(sobol)
    for effect in [
        lambda: np.fill_diagonal(array, array[0, 0] + 1),
        lambda: lines.readline(),
        lambda: sobol.random(2),
        lambda: digest.update(b"a"),
        lambda: setattr(config, "n", config.n + 1),
        lambda: config.l.append(1),
    ]:
        with pytest.raises(tg.TraceError):
            trace(effect)
    assert not array.any() and not lines.tell() and config == {"n": 0, "l": []}
    assert sobol.random(2).tolist() == twin.random(2).tolist()
    assert digest.digest() == hashlib.sha256().digest()


@traced_once
def test_a_frames_attrs_are_left_as_they_were(trace):
    frame = table()
    frame.attrs["n"] = 0
    with pytest.raises(tg.TraceError, match=r"changes frame\.attrs"):
        trace(lambda: frame.attrs.update(n=frame.attrs["n"] + 1))
    assert frame.attrs == {"n": 0}


@traced_once
def test_a_context_variable_is_put_back(trace):
    variable, history = contextvars.ContextVar("variable"), []
    with pytest.raises(tg.TraceError, match="changes history"):
        trace(lambda: (history.append(1), variable.reset(variable.set(1)), variable.set(2)))
    assert not history and variable.get(None) is None


def test_settings_of_numpy_and_pandas_are_followed():
    for read, setting in [
        (lambda: pd.get_option("display.width"), lambda: pd.option_context("display.width", 3)),
        (lambda: pd.options.display.width, lambda: pd.option_context("display.width", 3)),
        (lambda: np.get_printoptions()["precision"], lambda: np.printoptions(precision=3)),
    ]:
        step = tg.jit(lambda x, read=read: x * read())
        assert step(X)[0].item() == step(X)[0].item() != 3 and step.compilations == 1
        with setting():
            assert step(X)[0].item() == 3


@pytest.mark.parametrize(
    ("read", "setting"),
    [
        (lambda: np.geterr()["divide"] == "raise", lambda: np.errstate(divide="raise")),
        (lambda: np.geterrcall() is print, lambda: np.errstate(call=print)),
        (lambda: np.getbufsize() == 4096, lambda: buffer_size(4096)),
        (lambda: division_raises_inside_errstate(), lambda: np.errstate(divide="raise")),
        (lambda: division_raises_around_seterr(), lambda: np.errstate(divide="raise")),
        (lambda: len(str(np.array([1 / 3]))) < 7, lambda: np.printoptions(precision=2)),
        (lambda: special.geterr()["singular"] == "raise", lambda: special.errstate(singular="raise")),
        (lambda: fft.get_workers() == 2, lambda: fft.set_workers(2)),
    ],
)
def test_numeric_settings_are_followed(read, setting):
    step = tg.jit(lambda x: x * (3 if read() else 2))
    for _ in range(2):
        assert step(X)[0].item() == 2
        with setting():
            assert step(X)[0].item() == 3


@contextlib.contextmanager
def buffer_size(size):
    with np.errstate():
        np.setbufsize(size)
        yield


def division_raises_inside_errstate():
    with np.errstate(over="ignore"):
        return np.geterr()["divide"] == "raise"


def division_raises_around_seterr():
    old = np.seterr(all="ignore")
    np.seterr(**old)
    return old["divide"] == "raise"


def test_a_step_may_transform_constants_with_scipy():
    step = tg.jit(lambda x: x * fft.dct(np.arange(3.0)))
    for _ in range(2):
        np.testing.assert_allclose(step(X).numpy(), X * fft.dct(np.arange(3.0)))
    assert step.compilations == 1


def test_equal_numeric_settings_share_a_compilation():
    step = tg.jit(lambda x: x * (3 if division_raises_inside_errstate() else 2))
    for _ in range(3):
        with np.errstate(divide="raise"):
            assert step(X)[0].item() == 3
    assert step.compilations == 1


def test_a_step_that_leaves_a_numeric_setting_changed_changes_it_each_time():
    step = tg.jit(lambda x: [np.seterr(divide="ignore"), x * 2][1])
    for _ in range(2):
        with np.errstate(divide="warn"):
            step(X)
            assert np.geterr()["divide"] == "ignore"


def test_other_hidden_state_is_followed():
    class Base:
        pass

    frame, digest, thing, kept, weight = table(), hashlib.sha256(), Base(), [], tg.ones(())
    frame.attrs["scale"] = 2
    cached = functools.cache(lambda tensor: len(kept))
    cached(weight)
    for read, change in [
        (lambda: frame.attrs["scale"], lambda: frame.attrs.update(scale=3)),
        (lambda: digest.digest()[0], lambda: digest.update(b"a")),
        (lambda: len(Base.__subclasses__()), lambda: kept.append(type("Derived", (Base,), {}))),
        (lambda: 1 if thing else 2, lambda: setattr(Base, "__bool__", lambda self: False)),
        (lambda: cached(weight), cached.cache_clear),
    ]:
        step = tg.jit(lambda x, read=read: x * read())
        before = step(X)[0].item()
        change()
        assert step(X)[0].item() == read() != before


def test_a_cache_that_is_too_small():
    box = [1.0]
    scales = functools.lru_cache(1)(lambda n: np.full(3, n * box[0]))
    step = tg.jit(lambda x: x * scales(1) * scales(2))
    assert step(X)[0].item() == step(X)[0].item() == 2 and step.compilations == 1
    box[0] = 3.0
    assert step(X)[0].item() == 18
