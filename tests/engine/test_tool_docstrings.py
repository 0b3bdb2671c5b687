"""The examples in the docstrings of the drawer, the checker and the files' readers and writers."""

import doctest

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.testing import check_gradients, check_property

TOOLS = [tg.draw, tg.backward_steps, check_gradients, check_property, tg.export_onnx, tg.save]


@pytest.mark.parametrize("tool", TOOLS)
def test_its_example_runs(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(tool, globs={"tg": tg, "nn": nn, tool.__name__: tool})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
