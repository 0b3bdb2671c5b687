"""What an editor shows for layers, optimisers, models and transforms: signatures, docstrings and examples."""

import doctest
import inspect

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import models, nn, optim, transforms
from tinygrad_hw.compiler import Jit
from tinygrad_hw.nn import functional as F

MODULES = [
    nn, F, nn.init, nn.utils, optim, optim.lr_scheduler, transforms,
    models, models.gpt, models.isolet, models.isolet_tuned,
]  # fmt: skip


def members(module):
    """A module's classes and functions: those in `__all__`, or else those that it defines."""
    for name, value in vars(module).items():
        if callable(value) and not name.startswith("_"):
            own = getattr(value, "__module__", None) == module.__name__
            if name in getattr(module, "__all__", [name] if own else []):
                yield f"{module.__name__}.{name}", value


def methods(kind):
    """Each public method, under the name of the class that defines it."""
    for base in kind.__mro__:
        if base not in tg.Tensor.__mro__ and base.__module__.startswith("tinygrad_hw"):
            for name in vars(base):
                value = getattr(base, name)
                if not name.startswith("_") and (inspect.isroutine(value) or isinstance(value, property)):
                    yield f"{base.__module__}.{base.__name__}.{name}", value


def is_op(value):
    return value is tg.tanh or value.__module__.startswith("tinygrad_hw.ops")


PUBLIC = {"jit": tg.jit, "Jit": Jit, "summary": tg.summary}
PUBLIC |= {name: value for module in MODULES for name, value in members(module)}
# Some of `nn.functional` are ops, whose docstrings are tested with the other ops'.
PUBLIC = {name: value for name, value in PUBLIC.items() if not is_op(value)}
CLASSES = [value for value in PUBLIC.values() if inspect.isclass(value)]
PUBLIC |= {name: value for kind in CLASSES for name, value in methods(kind)}
WITH_EXAMPLES = [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")]


def is_documented(value):
    if not inspect.isclass(value):
        return bool(inspect.getdoc(value))  # An override may inherit its description.
    # A dataclass without a docstring gets its signature as one.
    return bool(value.__doc__) and not value.__doc__.startswith(f"{value.__name__}(")


def is_bare(function):
    parameters = [x for x in inspect.signature(function).parameters.values() if x.name != "self"]
    return [x.kind for x in parameters] == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]


def test_the_walk_finds_every_kind_of_name():
    assert {
        "tinygrad_hw.nn.functional.conv2d",
        "tinygrad_hw.nn.init.zeros_",
        "tinygrad_hw.nn.linear.Linear.forward",
        "tinygrad_hw.optim.lr_scheduler.StepLR",
    } <= PUBLIC.keys()


def test_every_public_name_has_a_docstring():
    assert [name for name, value in PUBLIC.items() if not is_documented(value)] == []


def test_every_public_name_has_a_real_signature():
    take_anything = (nn.Identity, Jit.kernels)  # One ignores its arguments, and the other passes them on.
    functions = {name: x for name, x in PUBLIC.items() if callable(x) and x not in take_anything}
    assert [name for name, function in functions.items() if is_bare(function)] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name):
    tg.manual_seed(0)
    scope = {"tg": tg, "nn": nn, "F": F, "optim": optim, "np": np}
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, scope, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
