"""A generator of programs: kinds of holder, times ways of reading one, times ways of changing it.

In each, `h` holds the number 2, and the change makes it 5. A step gets `h` by one of several routes.
"""

import contextlib
import itertools
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest

import tinygrad_hw as tg

PRELUDE = """
import argparse, array, collections, configparser, contextvars, copy, dataclasses, decimal, enum, fractions
import functools, heapq, io, itertools, json, math, operator, os, pickle, re, statistics, string, sys
import threading, types, typing, weakref
from unittest import mock

import attrs, numpy as np, omegaconf, pandas as pd, pydantic
from absl import flags

import tinygrad_hw as tg
from tinygrad_hw import nn

def holding(h, **values):
    for name, value in values.items():
        setattr(h, name, value)
    return h

def number_in(text):
    return float(re.search(r"\\bk\\W+(\\d)", text)[1])

def matched(h):
    match h:
        case object(k=k) | {"k": k} | [k, *_]:
            return k

class Plain:
    def __init__(self, k=2):
        self.k = k

class Slotted:
    __slots__ = ("k", "__weakref__")

class Property:
    k = property(lambda self: self._k, lambda self, k: setattr(self, "_k", k))

class Forwarding:
    def __init__(self):
        object.__setattr__(self, "table", {"k": 2})
    def __getattr__(self, name):
        if name == "table" or name not in self.table:
            raise AttributeError(name)
        return self.table[name]
    def __setattr__(self, name, value):
        self.table[name] = value

class Intercepting(Plain):
    def __getattribute__(self, name):
        return super().__getattribute__(name)

class AttributeDict(dict):
    __getattr__, __setattr__ = dict.get, dict.__setitem__

class SelfDict(dict):
    def __init__(self, **values):
        super().__init__(values)
        self.__dict__ = self

class Table(collections.abc.MutableMapping):
    def __init__(self, **values): self.values_ = values
    def __getitem__(self, key): return self.values_[key]
    def __setitem__(self, key, value): self.values_[key] = value
    def __delitem__(self, key): del self.values_[key]
    def __iter__(self): return iter(self.values_)
    def __len__(self): return len(self.values_)

@dataclasses.dataclass
class Data:
    k: int = 2

@dataclasses.dataclass(slots=True)
class SlottedData:
    k: int = 2

@attrs.define
class Attrs:
    k: int = 2

class Model(pydantic.BaseModel):
    k: int = 2

class Extra(pydantic.BaseModel, extra="allow"):
    pass

def parsed_flags():
    values = flags.FlagValues()
    flags.DEFINE_integer("k", 2, "", flag_values=values)
    values(["program"])
    return values
"""


class Family(NamedTuple):
    holders: list[str]
    reads: list[str]
    changes: list[str]


FAMILIES = {
    "attributes": Family(
        [
            "Plain()",
            "holding(Slotted(), k=2)",
            "holding(Property(), k=2)",
            "Forwarding()",
            "Intercepting()",
            "AttributeDict(k=2)",
            "SelfDict(k=2)",
            "Data()",
            "SlottedData()",
            "Attrs()",
            "Model()",
            "Extra(k=2)",
            "types.SimpleNamespace(k=2)",
            "argparse.Namespace(k=2)",
            "holding(threading.local(), k=2)",
            "holding(types.ModuleType('settings'), k=2)",
            "holding(lambda: None, k=2)",
            "holding(nn.ReLU(), k=2)",
            "holding(ValueError(), k=2)",
            "type('Settings', (), {'k': 2})",
            "type('Settings', (), {'k': 2})()",
            "weakref.proxy(kept := Plain())",
            "mock.Mock(k=2)",
            "omegaconf.OmegaConf.create({'k': 2})",
            "parsed_flags()",
            "pd.Series({'k': 2})",
        ],
        [
            "h.k",
            "getattr(h, 'K'.lower(), 0)",
            "vars(h)['k']",
            "h.__dict__.get('k')",
            "operator.attrgetter('k')(h)",
            "next(map(getattr, [h], 'k'))",
            "[x.k for x in (h,)][0]",
            "int('{0.k}'.format(h))",
            "number_in(repr(h))",
            "number_in(f'{[h]}')",
            "number_in('%s' % (h,))",
            "2 if h == original else 5",
            "copy.copy(h).k",
            "copy.deepcopy(h).k",
            "pickle.loads(pickle.dumps(h)).k",
            "dataclasses.asdict(h)['k']",
            "dataclasses.replace(h).k",
            "attrs.asdict(h)['k']",
            "h.model_dump()['k']",
            "matched(h)",
        ],
        [
            "h.k = 5",
            "vars(h)['k'] = 5",
            "h.__dict__ = {**vars(h), 'k': 5}",
            "h.__class__ = type('Other', (type(h),), {'__slots__': (), 'k': property(lambda self: 5)})",
        ],
    ),
    "mappings": Family(
        [
            "{'k': 2}",
            "{'k': 2} | dict.fromkeys(map(str, range(40)), 0)",
            "collections.OrderedDict(k=2)",
            "collections.defaultdict(int, k=2)",
            "collections.Counter(k=2)",
            "collections.ChainMap({}, {'k': 2})",
            "collections.UserDict(k=2)",
            "types.MappingProxyType(kept := {'k': 2})",
            "AttributeDict(k=2)",
            "Table(k=2)",
            "omegaconf.OmegaConf.create({'k': 2})",
            "pd.Series({'k': 2})",
        ],
        [
            "h['k']",
            "h.get('K'.lower(), 0)",
            "(lambda k, **rest: k)(**h)",
            "{**h}['k']",
            "dict(h)['k']",
            "sum(h.values())",
            "max(value for key, value in h.items())",
            "operator.itemgetter('k')(h)",
            "next(map(h.get, 'k'))",
            "int('{k}'.format_map(h))",
            "int('%(k)s' % h)",
            "int(string.Template('$k').substitute(h))",
            "json.loads(json.dumps(h))['k']",
            "2 if h == original else 5",
            "matched(h)",
        ],
        ["h['k'] = 5", "h.update(k=5)", "kept['k'] = 5"],
    ),
    "sequences": Family(
        [
            "[2, 0]",
            "[2] + [0] * 40",
            "collections.deque([2, 0])",
            "collections.UserList([2, 0])",
            "bytearray([2, 0])",
            "array.array('d', [2, 0])",
            "memoryview(bytearray([2, 0]))",
            "np.array([2, 0])",
            "np.array([2, 0], object)",
            "np.array([[2, 1], [0, 1]])[:, 0]",
            "np.ma.array([2, 0])",
            "pd.Series([2, 0])",
            "omegaconf.OmegaConf.create([2, 0])",
        ],
        [
            "h[0]",
            "h[:1][0]",
            "sum(h)",
            "[*h][0]",
            "(lambda k, *rest: k)(*h)",
            "next(iter(h))",
            "sum(a * b for a, b in zip(h, itertools.repeat(1)))",
            "functools.reduce(operator.add, h)",
            "math.fsum(h)",
            "heapq.nlargest(1, h)[0]",
            "np.asarray([h], float).sum()",
            "tg.tensor(np.array(h, float)).sum()",
            "2 if 2 in list(h) else 5",
            "matched(h)",
        ],
        ["h[0] = 5", "h.insert(0, 5); h[1] = 0"],
    ),
}

# A holder, a way of reading it, and a way of changing it that suit only one another.
SINGLES = [
    ("threading.Event()", "5 if h.is_set() else 2", "h.set()"),
    ("threading.Lock()", "5 if h.locked() else 2", "h.acquire()"),
    ("contextvars.ContextVar('k', default=2)", "h.get()", "h.set(5)"),
    ("{2}", "max(h)", "h.add(5)"),
    ("{2}", "5 if 5 in h else 2", "h.add(5)"),
    ("[]", "5 if h else 2", "h.append(0)"),
    ("{}", "5 if 'k' in h else 2", "h['k'] = 0"),
    ("{'a': 2, 'b': 5}", "next(iter(h.values()))", "h['a'] = h.pop('a')"),
    ("(kept := {'k': 2}).values()", "sum(h)", "kept['k'] = 5"),
    ("([2],)", "np.sum(h)", "h[0][0] = 5"),
    ("np.zeros(2)", "len(h)", "h.resize(5, refcheck=False)"),
    ("np.array([(2, 0)], [('k', int), ('j', int)])[0]", "h['k']", "h['k'] = 5"),
    ("pd.DataFrame({'k': [2], 'name': ['a']})", "h['k'].iloc[0]", "h['k'] = 5"),
    ("pd.DataFrame({'k': [2], 'j': [5]})", "h.loc[0, 'k']", "h.columns = ['j', 'k']"),
    ("pd.DataFrame({'k': [2.0]})", "tg.tensor(h).sum()", "h.iloc[0, 0] = 5"),
    ("lambda *, k=2: k", "h()", "h.__kwdefaults__['k'] = 5"),
    ("lambda *, k=2: k", "h()", "h.__kwdefaults__ = {'k': 5}"),
    ("lambda k=2: k", "h()", "h.__defaults__ = (5,)"),
    ("lambda: 2", "h()", "h.__code__ = (lambda: 5).__code__"),
    ("(lambda k: lambda: k)(2)", "h()", "h.__closure__[0].cell_contents = 5"),
    ("functools.partial(lambda k: k, k=2)", "h()", "h.keywords['k'] = 5"),
    ("functools.cache(lambda kept=(kept := [2]): kept[0])", "h()", "kept[0] = 5; h.cache_clear()"),
    ("functools.cache(lambda: Plain())", "h().k", "h().k = 5"),
    ("functools.lru_cache(lambda n: [n])", "h(2)[0]", "h(2)[0] = 5"),
    ("functools.singledispatch(lambda x: 2)", "h(0)", "h.register(int, lambda x: 5)"),
    ("type('C', (), {'k': functools.cached_property(lambda self: 2)})()", "h.k", "h.k = 5"),
    ("type('C', (), {'k': property(functools.cache(lambda self: [2]))})()", "h.k[0]", "h.k[0] = 5"),
    ("type('C', (), {'__call__': lambda self: 2})()", "h()", "type(h).__call__ = lambda self: 5"),
    ("type('C', (), {'__len__': lambda self: 2})()", "len(h)", "type(h).__len__ = lambda self: 5"),
    ("type('C', (), {'k': 2})", "h().k", "h.k = 5"),
    ("type('C', (), {'k': classmethod(lambda cls: 2)})", "h.k()", "h.k = lambda: 5"),
    ("type('C', (), {})()", "5 if isinstance(h, Plain) else 2", "h.__class__ = Plain"),
    ("type('C', (), {})()", "5 if hasattr(h, 'k') else 2", "type(h).k = 0"),
    ("Plain(enum.Enum('E', {'A': 2, 'B': 5}).A)", "h.k.value", "h.k = type(h.k).B"),
    ("Plain(fractions.Fraction(2))", "float(h.k)", "h.k += 3"),
    ("Plain(decimal.Decimal(2))", "float(h.k)", "h.k += 3"),
    ("Plain(re.compile('a{2}'))", "len(h.k.match('aaaaaa')[0])", "h.k = re.compile('a{5}')"),
    ("Plain('b (h w) -> b h w')", "2 + 3 * ('c' in re.findall(r'\\w', h.k))", "h.k = 'b c -> c b'"),
    ("weakref.WeakValueDictionary(k=(kept := Plain()))", "h['k'].k", "kept.k = 5"),
    ("weakref.ref(kept := Plain())", "h().k", "kept.k = 5"),
    ("holding(type('P', (Model,), {'_k': 0})(), _k=2)", "h._k", "h._k = 5"),
    ("pydantic.create_model('Outer', inner=(Model, ...))(inner=Model())",
     "h.model_dump()['inner']['k']", "h.inner.k = 5"),
    ("omegaconf.OmegaConf.create({'a': {'k': 2}, 'b': '${a.k}'})", "h.b", "h.a.k = 5"),
    ("configparser.ConfigParser(defaults={'k': '2'})", "h.getint('DEFAULT', 'k')", "h['DEFAULT']['k'] = '5'"),
    ("mock.Mock()", "5 if h.inner.k == 5 else 2", "h.inner.k = 5"),
    ("os", "int(h.getenv('K_FOR_TEST', 2))", "patch.setenv('K_FOR_TEST', '5')"),
    ("sys", "5 if 'five' in h.argv else 2", "patch.setattr(sys, 'argv', ['five'])"),
    ("math", "h.gamma(3)", "patch.setattr(math, 'gamma', lambda x: 5)"),
    ("np", "h.cbrt(8)", "patch.setattr(np, 'cbrt', lambda x: 5)"),
    ("tg", "h.ones(()) * 2", "patch.setattr(tg, 'ones', lambda shape: 2.5)"),
    ("nn.Identity()", "h(2)", "patch.setattr(nn.Identity, 'forward', lambda self, x: 5)"),
    ("tg.tensor(2.0)", "(h * 1).relu()", "patch.setattr(tg.Tensor, 'relu', lambda self: 5)"),
]  # fmt: skip

# Only these may be refused.
UNUSUAL = [
    ("io.StringIO('2')", "int(h.getvalue())", "h.write('5')"),
    ("itertools.count(2, 3)", "int(repr(h)[6])", "next(h)"),
    ("functools.cache(lambda n: [n])", "next(map(h, [2]))[0]", "h(2)[0] = 5"),
    ("(kept := [2]).__iter__()", "copy.copy(h).__next__()", "kept[0] = 5"),
    ("np.random.PCG64(0)", "2 if h.state == original.state else 5", "h.random_raw()"),
]  # fmt: skip

# Each defines `step`, and perhaps its further `arguments`.
ROUTES = {
    "global": "step = lambda x: x * ({read})",
    "closure": "step = (lambda h: lambda x: x * ({read}))(h)",
    "argument": "step, arguments = (lambda x, h: x * ({read})), [h]",
    "default": "step = lambda x, *, h=h: x * ({read})",
    "partial": "step = functools.partial(lambda h, x: x * ({read}), h)",
    "layer": "step = holding(nn.Module(), held=[h], forward=lambda x: x * (lambda h: {read})(*step.held))",
    "vmap": "step = tg.vmap(lambda x: x * ({read}))",
}


def programs(family, holder):
    """For each way of reading and of changing, its source. The routes take turns."""
    routes = itertools.cycle(ROUTES)
    for _ in range(FAMILIES[family].holders.index(holder)):
        next(routes)
    for read, change in itertools.product(*FAMILIES[family][1:]):
        route = next(routes)
        is_input = route == "argument" and holder.startswith("np.array")  # Python may not read an input.
        yield holder, read, change, "global" if is_input else route


X = np.array([1.0, -2.0])


@pytest.fixture(scope="module")
def prelude():
    module = sys.modules["generated_program"] = types.ModuleType("generated_program")  # For pickle.
    exec(PRELUDE, vars(module))
    yield vars(module)
    del sys.modules["generated_program"]


def outcome(prelude, wrap, holder, read, change, route):
    """The results before and after the change, and the step."""
    with pytest.MonkeyPatch.context() as patch:
        names = {**prelude, "arguments": [], "patch": patch}
        exec(f"original = {holder}\nh = {holder}\n{ROUTES[route].format(read=read)}", names)
        step = wrap(names["step"])
        results = [step(tg.tensor(X), *names["arguments"]).tolist() for _ in range(2)]
        compilations = getattr(step, "compilations", 1)
        exec(change, names)
        return [*results, step(tg.tensor(X), *names["arguments"]).tolist(), compilations]


EXPECTED = [(2 * X).tolist(), (2 * X).tolist(), (5 * X).tolist(), 1]


def is_meaningful(prelude, program):
    """Not every holder can be read, or changed, in every way."""
    with contextlib.suppress(Exception):
        return outcome(prelude, lambda function: function, *program[:3], "global") == EXPECTED


@pytest.mark.parametrize(
    ("family", "holder"), [(name, holder) for name, family in FAMILIES.items() for holder in family.holders]
)
@pytest.mark.filterwarnings("ignore")
def test_every_combination_is_followed(prelude, family, holder):
    meaningful = [program for program in programs(family, holder) if is_meaningful(prelude, program)]
    assert len(meaningful) >= 5
    faults = []
    for program in meaningful:
        try:
            found = outcome(prelude, tg.jit, *program)
        except Exception as error:
            found = f"{error}"
        if found != EXPECTED:
            faults.append(f"{program}: {found}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("program", SINGLES, ids=lambda program: program[0])
@pytest.mark.parametrize("route", ["closure", "argument"])
def test_other_holders_are_followed(prelude, program, route):
    assert outcome(prelude, tg.jit, *program, route) == EXPECTED


@pytest.mark.parametrize("program", UNUSUAL, ids=lambda program: program[0])
def test_unusual_programs_are_followed_or_refused(prelude, program):
    expected = outcome(prelude, lambda function: function, *program, "global")
    assert expected[0] != expected[2]
    with contextlib.suppress(tg.TraceError):
        assert outcome(prelude, tg.jit, *program, "global") == expected
