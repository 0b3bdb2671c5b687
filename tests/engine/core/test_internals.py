"""Only the core knows a tensor's private fields. The other layers go through `core/internals.py`."""

import re
from pathlib import Path

import pytest

from tinygrad_hw import Tensor

ROOT = Path(__file__).parents[3]
METHODS = ["_captured", "_concrete", "_data", "_new_leaf", "_now"]
SHARED = ["__weakref__", "_registered_hooks"]  # Modules have these too.
PYTORCHS = ["tinygrad_hw/bridges/pytorch/values.py"]  # It reads the `_version` of PyTorch's tensors.
PRIVATE = "|".join(name for name in (*Tensor.__slots__, *METHODS) if name not in SHARED)
# It reads text, so that generated source and `getattr` count too. Another class may use a name on `self`.
USE = re.compile(rf"""(?<!\bself)\.({PRIVATE})\b|["']({PRIVATE})["']""")


def lines_outside_the_core():
    for folder in ("tinygrad_hw", "models", "experiments"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if path.parent != ROOT / "tinygrad_hw" / "core":
                for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
                    yield f"{path.relative_to(ROOT)}:{number}", line


def test_no_private_field_is_used_outside_the_core():
    lines = dict(lines_outside_the_core())
    assert lines and all(hasattr(Tensor, name) for name in METHODS)
    assert [place.partition(":")[0] for place, line in lines.items() if USE.search(line)] == PYTORCHS


@pytest.mark.parametrize("line", ["x._now()", 'f"{path}._link"', 'getattr(x, "_data")', "self.tensor._array"])
def test_each_way_of_using_one_is_noticed(line):
    assert USE.search(line)
