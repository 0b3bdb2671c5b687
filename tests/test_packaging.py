import inspect
import pkgutil
import sys
import tomllib
from pathlib import Path

import tinygrad_hw

ROOT = Path(__file__).parents[1]


def test_every_package_is_installed():
    """An editable install finds a folder that pyproject.toml does not list, and a wheel leaves it out."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in listed["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert found == set(listed["packages"])


def test_no_function_hides_a_module():
    for found in pkgutil.walk_packages(tinygrad_hw.__path__, "tinygrad_hw."):
        parent, _, name = found.name.rpartition(".")
        assert inspect.ismodule(getattr(sys.modules[parent], name, sys)), found.name
