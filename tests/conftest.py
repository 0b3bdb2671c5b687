import gc
import math
import os
import signal
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tinygrad_hw as tg

# A shell's background jobs start with this signal ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test, and no process that one starts, uses the user's cache of compiled code.
os.environ["TINYGRAD_HW_CACHE"] = ""

# MPI uses no network but the loopback.
os.environ["UCX_NET_DEVICES"] = "lo"


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="run at most this many cases of each test, evenly spread")


def pytest_collection_modifyitems(config, items):
    if limit := config.getoption("cases"):
        groups = [list(group) for _, group in groupby(items, lambda item: item.nodeid.partition("[")[0])]
        items[:] = [item for group in groups for item in group[:: math.ceil(len(group) / limit)]]


def pytest_collection_finish():
    """The peers' modules hold millions of objects, which every full garbage collection would visit."""
    gc.freeze()


def pytest_configure(config):
    """Tests draw from fixed seeds, unless `--hypothesis-seed` gives another, as `make fuzz` does."""
    settings.register_profile(
        "seeded",
        derandomize=config.getoption("hypothesis_seed") is None,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_itemcollected(item):
    """Hypothesis marks its own tests, and `make fuzz` selects by that mark."""
    if "random_seed" in item.fixturenames:
        item.add_marker("hypothesis")


@pytest.fixture(scope="session")
def random_seed(pytestconfig):
    """The seed for a test that generates its own cases, and must pass whatever they are."""
    return int(pytestconfig.getoption("hypothesis_seed") or 0)


@pytest.fixture(scope="session")
def mpiexec():
    """Runs Python on some ranks, which talk over the loopback alone. A deadlock ends at the time limit."""
    pytest.importorskip("mpi4py")

    def launch(ranks, *arguments, **variables):
        launcher = [Path(sys.executable).with_name("mpiexec"), "-iface", "lo", "-n", ranks]
        command = [*map(str, [*launcher, sys.executable, *arguments])]
        environment = os.environ | {"MPIEXEC_TIMEOUT": "240"} | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return launch


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)
