"""What an editor and `help` show of the array functions and of Tensor."""

import ast
import doctest
import inspect
import pydoc
import runpy
from pathlib import Path

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core.dispatch import OPS, register

ROOT = Path(__file__).parents[3]


def public():
    found = {f"tg.{name}": getattr(tg, name) for name in tg.__all__}
    found |= {f"tg.linalg.{name}": getattr(tg.linalg, name) for name in tg.linalg.__all__}
    found |= {f"tg.fft.{name}": getattr(tg.fft, name) for name in tg.fft.__all__}
    found |= {f"Tensor.{name}": getattr(tg.Tensor, name) for name in dir(tg.Tensor) if name[0] != "_"}
    return {name: value for name, value in found.items() if callable(value) or isinstance(value, property)}


PUBLIC = public()
FUNCTIONS = {name: value for name, value in PUBLIC.items() if not isinstance(value, type | property)}
WITH_EXAMPLES = [
    name
    for name, function in FUNCTIONS.items()
    if ">>>" in str(function.__doc__) and function.__module__.split(".")[1] in ("core", "ops")
]


def test_every_public_name_has_a_docstring():
    assert len(PUBLIC) > 500
    assert [name for name, value in PUBLIC.items() if not value.__doc__] == []


def test_no_docstring_is_numpys():
    numpys = {value.__doc__ for value in vars(np).values() if callable(value)} - {None}
    assert [name for name, value in FUNCTIONS.items() if value.__doc__ in numpys] == []


def test_no_signature_is_bare():
    def is_bare(function):
        parameters = inspect.signature(function).parameters
        names = [name for name in parameters if name != "self"]
        kinds = [parameters[name].kind for name in names]
        takes_anything = kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]
        return takes_anything and "Unpack" not in str(parameters[names[-1]].annotation)

    assert [name for name, function in FUNCTIONS.items() if is_bare(function)] == []


def test_help_shows_the_parameters():
    def shown(function):
        return pydoc.render_doc(function, renderer=pydoc.plaintext)

    assert "multiply(x, y, /, *, dtype=None)" in shown(tg.multiply)
    assert "`x + y` for each element." in shown(tg.add)
    assert "keepdims" in shown(tg.ones(2).sum)
    assert list(inspect.signature(tg.ones(2).clamp_).parameters) == ["min", "max"]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"tg": tg, "np": np}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


def test_the_stubs_are_up_to_date():
    def words(source):
        """Without the layout and the order of imports, which are ruff's."""
        body = [node for node in ast.parse(source).body if not isinstance(node, ast.Import | ast.ImportFrom)]
        return " ".join(map(ast.unparse, body)).split()

    for path, text in runpy.run_path(str(ROOT / "tests/typing/stubs.py"))["stubs"]().items():
        is_current = words(path.read_text()) == words(text)
        assert is_current, "run `python tests/typing/stubs.py`"


def test_the_calls_that_mypy_accepts_run():
    runpy.run_path(str(ROOT / "tests/typing/ops.py"))["accepted"](tg.eye(2))


def test_a_registered_name_is_never_overwritten():
    before = OPS["sum"]
    with pytest.raises(ValueError, match="'sum' is registered already"):
        register(sum)
    assert OPS["sum"] is before
