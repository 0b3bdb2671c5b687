"""`tg.Ranks` under `mpiexec`. A launch is dear, so `steps.py` holds many cases."""

from pathlib import Path

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

FAILING = """
import sys
import tinygrad_hw as tg
from mpi4py import MPI

is_faulty = MPI.COMM_WORLD.rank == 1
if is_faulty:
    {before}
ranks = tg.Ranks(tg.nn.Linear(2, 1))
ranks.average_gradients(1)
if is_faulty:
    {between}
ranks.average_gradients(1)
print("went on")
"""


def test_users_own_steps(mpiexec, tmp_path):
    # The ranks share a cache, so that one loads what another has compiled.
    run = mpiexec(3, Path(__file__).with_name("steps.py"), TINYGRAD_HW_CACHE=str(tmp_path))
    assert run.returncode == 0, run.stderr
    assert "cases hold" in run.stdout


@pytest.mark.parametrize(
    ("before", "between", "causes"),
    [
        ("open('no-such-data')", "pass", ["FileNotFoundError", "no-such-data", "on rank 1"]),
        ("pass", "sys.exit('out of data')", ["out of data", "rank 1 has ended"]),
    ],
)
def test_a_rank_that_fails_ends_the_others(mpiexec, before, between, causes):
    run = mpiexec(2, "-c", FAILING.format(before=before, between=between))
    assert run.returncode != 0 and "went on" not in run.stdout
    assert [cause for cause in causes if cause not in run.stderr] == [], run.stderr


@pytest.mark.parametrize(("parts", "error"), [((), ValueError), ((nn.Linear(2, 1).parameters(),), TypeError)])
def test_what_cannot_be_trained_is_refused(parts, error):
    with pytest.raises(error, match=r"Ranks\(model, optimizer\)"):
        tg.Ranks(*parts)
