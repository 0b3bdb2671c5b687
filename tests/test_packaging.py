import inspect
import pkgutil
import sys

import tinygrad_hw


def test_no_function_hides_a_module():
    for found in pkgutil.walk_packages(tinygrad_hw.__path__, "tinygrad_hw."):
        parent, _, name = found.name.rpartition(".")
        assert inspect.ismodule(getattr(sys.modules[parent], name, sys)), found.name
