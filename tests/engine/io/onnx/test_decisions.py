"""Python that decides on the batch size is refused, wherever it gets the size and the other number."""

import builtins
import functools
import logging
import math
import sys
from math import sqrt
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree

FULL, HUGE = 48, 10**9 + 7
CONFIG = SimpleNamespace(sizes={"48": 2.0}, table=[1.0] * 47 + [2.0] + [1.0] * 100)
WEIGHT = np.linspace(-1, 1, 6, dtype="f4")


def rows(count):
    return np.random.default_rng(count).normal(size=(count, 6)).astype("f4")


SIZES = {
    "len": lambda x: len(x),
    "shape": lambda x: x.shape[0],
    "size(0)": lambda x: x.size(0),
    "size": lambda x: x.size // 6,
    "numel": lambda x: x.numel() / 6,
    "nelement": lambda x: x.nelement() // 6,
    "tg.numel": lambda x: tg.numel(x) // 6,
    "np.shape": lambda x: np.shape(x)[0],
    "np.size": lambda x: np.size(x, 0),
    "a result": lambda x: (x @ x.T).sum(1).shape[-1],
    "a half": lambda x: len(x[::2]) * 2,
    "the built-in len": lambda x: builtins.len(x),
    "int": lambda x: int(x.shape[0]),
    "sqrt": lambda x: round(sqrt(len(x)) ** 2),
    "a range": lambda x: len(range(len(x))),
    "an ndarray": lambda x: len(np.zeros(x.shape)),
    "an ndarray's sum": lambda x: np.ones(len(x)).sum(),
    "an ndarray times it": lambda x: (np.ones(2) * len(x))[0],
    "a tensor": lambda x: tg.tensor(len(x)).item(),
    "ones_like": lambda x: tg.ones_like(x[:, 0]).sum().item(),
    "its rows": lambda x: len(x.unbind()),
}


@pytest.mark.parametrize("name", SIZES)
def test_every_way_to_learn_the_size_is_watched(exported, name):
    with pytest.raises(tg.ExportError, match=r"(?s)batch_axis=None.*test_decisions\.py.*lambda x"):
        exported(lambda x: x * 2 if SIZES[name](x) != FULL else x, rows(4))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_other_attribute_of_a_tensor_tells_the_size():
    def numbers(x):
        found = {}
        for name in dir(x):
            if not name.startswith("_") and not name.endswith("_"):
                try:
                    value = getattr(x, name)
                    value = value() if callable(value) else value
                except Exception:
                    continue
                found[name] = [n for n in tree.leaves(value) if isinstance(n, int)]
        return found

    few, many = numbers(tg.ones(3, 3)), numbers(tg.ones(4, 4))
    assert {name for name in few if few[name] != many.get(name)} == {"shape", "size", "numel", "nelement"}


@functools.cache
def scale(count):
    return 2.0 if count == FULL else 1.0


def caught(x):
    try:
        return x.reshape(FULL, 6) * 2
    except ValueError:
        return x


def caught_from_a_check(x):
    try:
        return x.narrow(0, 0, HUGE)
    except IndexError:
        return x


def raises_for_most(x):
    if len(x) > HUGE:
        if len(x) == HUGE + 5:
            return x * 2
        raise ValueError("too many rows")
    return x


@tg.primitive(expand=True)
def doubled_if_full(x, *, count):
    return x * (2 if count == FULL else 1)


def by_key(x):
    key = f"{len(x)}"
    print(key)
    return x * CONFIG.sizes.get(key, 1.0)


def by_kept_key(x):
    keys = []
    keys.append(f"{len(x)}")
    return x * CONFIG.sizes.get(keys[0], 1.0)


def described(x):
    return f"a tensor of shape {x.shape}"


DECISIONS = {
    "text by a name": by_key,
    "text that is kept": by_kept_key,
    "old-style text": lambda x: x * CONFIG.sizes.get("%d" % len(x), 1.0),  # noqa: UP031
    "text from a helper": lambda x: x * 2 if "(48," in described(x) else x,
    "a range's member": lambda x: x * 2 if FULL in range(len(x)) else x,
    "a range's truth": lambda x: x * 2 if range(FULL, len(x)) else x,
    "a listed range's member": lambda x: x * 2 if FULL in list(range(len(x))) else x,
    "a listed range's end": lambda x: x * 2 if list(range(len(x)))[-1] == FULL else x,
    "equal lists": lambda x: x * 2 if [1] * len(x) == [1] * FULL else x,
    "a list's sum": lambda x: x * min(tg.tensor([1] * len(x)).sum().item(), HUGE),
    "a whole quotient": lambda x: x * 2 if len(x) / 4 == 12 else x,
    "a NumPy number": lambda x: x * 2 if np.float32(len(x)) == FULL else x,
    "a shape as an array": lambda x: x * 2 if np.array(x.shape)[0] == FULL else x,
    "a threshold": lambda x: x * 2 if len(x) > HUGE else x,
    "a remainder": lambda x: x if (len(x) + 1) % HUGE else x * 2,
    "a whole shape": lambda x: x * 2 if x.shape == (FULL, 6) else x,
    "a tuple": lambda x: x * 2 if len(x) in (FULL, 96) else x,
    "a set": lambda x: x * 2 if len(x) in {FULL, 96} else x,
    "a cache": lambda x: x * scale(len(x)),
    "text": lambda x: x * CONFIG.sizes.get(str(len(x)), 1.0),
    "a list": lambda x: x * CONFIG.table[len(x) - 1],
    "min": lambda x: x / min(len(x), HUGE),
    "a flag": lambda x: x * (len(x) == FULL),
    "a float": lambda x: x * 2 if math.log(len(x)) > 25 else x,
    "a loop": lambda x: sum(x[i : i + HUGE] for i in range(0, len(x), HUGE)),
    "a loop over a tensor": lambda x: x * sum(1 for i in tg.arange(0, len(x), HUGE).tolist()),
    "in a scan": lambda x: tg.scan(lambda h, _: (h * 2 if len(h) == FULL else h, None), x, length=2)[0],
    "values in a checkpoint": tg.checkpoint(lambda x: x * (tg.ones_like(x).sum().item() == 6 * FULL)),
    "a test of its type": lambda x: x * 2 if type(len(x)) is int and len(x) != FULL else x,
    "in an op": lambda x: doubled_if_full(x, count=len(x)),
    "a caught error": caught,
    "a caught check": caught_from_a_check,
    "an error for most": raises_for_most,
    "a slice beside a square": lambda x: (tg.eye(len(x)) @ x)[:HUGE].mean(0),
    "a slice down to one row": lambda x: x[FULL:].squeeze(),
    "a far split": lambda x: tg.cat([part - part.max(0, keepdims=True) for part in x.split_with_sizes(HUGE)]),
}


@pytest.mark.parametrize("name", DECISIONS)
def test_a_decision_is_refused_with_its_line(exported, name):
    names = dict(vars(sys.modules[__name__]))
    with pytest.raises(tg.ExportError, match=r"(?s)batch_axis=None.*test_decisions\.py"):
        exported(DECISIONS[name], rows(4))
    assert all(value is names[key] for key, value in globals().items())


def checked(x):
    count, width = x.shape
    assert isinstance(count, int | float) and count <= HUGE, f"{count} rows are too many"
    if width != 6 or x.shape != (x * 2).shape or x.numel() // count != 6:
        raise ValueError(x.shape)
    print(x.shape)
    return x.view(count, 2, width // 2) / float(count) + tg.zeros(int(count), 1, 1, dtype=float)


class Scaled(nn.Linear):
    def forward(self, x):
        return super().forward(x).view(x.size(0), -1) / sqrt(max(x.size(0), 1)) + np.prod(x.shape).item()


def require(condition, message):
    if not condition:
        raise ValueError(message)


class Journal:
    def info(self, *parts):
        self.last = " ".join(map(str, parts))


def talkative(x):
    Journal().info("shape", x.shape)
    logging.getLogger().warning("%d rows", len(x))
    print("%d rows" % len(x))  # noqa: UP031
    logging.getLogger().debug(f"input {x.shape}")
    logging.getLogger().warning("input %s", x.shape)
    print(f"x: {x.shape}, {len(x):>4}", "rows: " + str(len(x)), described(x))
    print(", ".join(str(side) for side in x.shape))
    message = f"got {x.shape}"
    message += f" and {len(x)}"
    require(x.ndim == 2, message)
    require(x.ndim == 2, message=f"got {x.shape}")
    return x * 2


HARMLESS = {
    "messages": talkative,
    "windows": lambda x: (w := x.reshape(-1, 2)).view(int(w.shape[0] / (12 / 2 / 2)), 6),
    "rounded halves": lambda x: x[: int(len(x) / 2)].sum(0) + x[: math.ceil(len(x) / 2)].sum(0),
    "a half as a product": lambda x: x * int(0.5 * len(x)),
    "repeated rows": lambda x: x + tg.tensor([[1.0] * 6] * len(x)),
    "a plain range": lambda x: x[range(len(x)), 0],
    "a listed range": lambda x: x[list(range(len(x))), 0] + tg.tensor(tuple(range(len(x)))),
    "a mapped shape": lambda x: x.reshape(tuple(map(int, x.shape))) / max([x], key=len).shape[0],
    "unpacked arguments": lambda x: x[np.arange(*(side for side in x.shape[:1]))] / len(*[x]),
    "a partial call": lambda x: x + functools.partial(np.ones, dtype=np.float32)(x.shape),
    "a weight": lambda x: tg.lerp(x, x * x, 1 / len(x)) + x.lerp(x.exp(), weight=1 / len(x)),
    "the names stay": lambda x: x * len(x) * (sys.modules["math"] is math and "len" not in globals()),
    "a repeated list": lambda x: tg.tensor([1.0] * len(x)) * x[:, 0] + np.array(len(x) * [2]),
    "NumPy's numbers": lambda x: (x / np.float32(len(x))).astype(np.float32).reshape(np.int64(len(x)), -1),
    "a shape as an array": lambda x: x.reshape(np.array(x.shape)) + tg.ones(np.array(x.shape)),
    "checks": checked,
    "a module": Scaled(6, 2),
    "no rows": lambda x: x.sum(0) / len(x) if len(x) else tg.ones(6),
    "ranges": lambda x: x[tg.arange(len(x) - 1, -1, -1)] + x[np.arange(1, len(x))].sum(),
    "a fixed side": lambda x: x * 2 if len(x.T) == 6 else x,
    "an ndarray times the size": lambda x: x + WEIGHT * len(x) + np.minimum(np.arange(len(x)), FULL)[:, None],
    "a choice in the graph": lambda x: tg.where(tg.tensor(len(x)) == FULL, x * 2, x),
    "a far slice": lambda x: x[:HUGE] * 2,
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_one_graph_can_repeat_is_exported(exported, assert_matches, name):
    run = exported(HARMLESS[name], rows(4))
    for count in (1, 2, FULL, 301, *[0] * (name == "no rows")):
        assert_matches(run(rows(count)), HARMLESS[name](tg.tensor(rows(count))))


@pytest.mark.parametrize("other", ["FULL", "config.full"])
def test_a_test_of_identity_is_refused(exported, tmp_path, other):
    path = tmp_path / "identity.py"  # In a file of its own.
    path.write_text(f"def model(x):\n    return x * 2 if len(x) is {other} else x\n")
    names = {"FULL": FULL, "config": SimpleNamespace(full=FULL)}
    exec(compile(path.read_text(), path, "exec"), names)
    with pytest.raises(tg.ExportError, match=r"identity\.py"):
        exported(names["model"], rows(4))
    exec(path.read_text(), names)
    with pytest.raises(tg.ExportError, match="by `is`"):
        exported(names["model"], rows(4))


@pytest.mark.parametrize(
    "test",
    ["count is FULL", "count // 8 is FULL", "FULL is count", "count is sizes[0]", "count is int('48')"],
)
def test_a_test_of_identity_in_a_helper_is_refused(exported, test):
    names = {"FULL": FULL, "sizes": [FULL]}
    exec(f"def is_full(count):\n    return {test}\n", names)
    with pytest.raises(tg.ExportError, match="by `is`"):
        exported(lambda x: x * 2 if names["is_full"](len(x)) else x, rows(4))
