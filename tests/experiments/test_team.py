"""`fit(..., comm=)` under `mpiexec`. A launch is dear, so `fits_on_ranks.py` holds the comparisons."""

from pathlib import Path


def test_any_number_of_ranks_gives_one_model_and_a_killed_run_resumes(mpiexec, tmp_path):
    script = Path(__file__).with_name("fits_on_ranks.py")
    killed = mpiexec(3, script, tmp_path)
    assert "Traceback" not in killed.stderr, killed.stderr
    assert killed.returncode != 0 and "signal 9" in killed.stdout + killed.stderr
    assert (tmp_path / "run.safetensors").exists()

    resumed = mpiexec(3, script, tmp_path)
    assert resumed.returncode == 0, resumed.stderr
