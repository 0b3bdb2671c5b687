"""`tg.Ranks` under `mpiexec`. A launch is dear, so `steps.py` holds many cases."""

from pathlib import Path

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

FAILING = """
import tinygrad_hw as tg
from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    open("no-such-data")
tg.Ranks(tg.nn.Linear(2, 1))
print("went on")
"""


def test_users_own_steps(mpiexec, tmp_path):
    # The ranks share a cache, so that one loads what another has compiled.
    run = mpiexec(3, Path(__file__).with_name("steps.py"), TINYGRAD_HW_CACHE=str(tmp_path))
    assert run.returncode == 0, run.stderr
    assert "cases hold" in run.stdout


def test_an_error_on_one_rank_ends_the_others(mpiexec):
    run = mpiexec(2, "-c", FAILING)
    assert run.returncode != 0 and "went on" not in run.stdout
    assert "no-such-data" in run.stderr and "on rank 1" in run.stderr


@pytest.mark.parametrize(("parts", "error"), [((), ValueError), ((nn.Linear(2, 1).parameters(),), TypeError)])
def test_what_cannot_be_trained_is_refused(parts, error):
    with pytest.raises(error, match=r"Ranks\(model, optimizer\)"):
        tg.Ranks(*parts)
