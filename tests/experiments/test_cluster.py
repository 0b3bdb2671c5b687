"""Against a real scheduler and real workers, each a process that listens on loopback alone."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client

from tinygrad_hw.experiments.datasets.downloads import FOLDER_VARIABLE
from tinygrad_hw.experiments.isolet import study as isolet
from tinygrad_hw.experiments.trials import run_trials
from tinygrad_hw.experiments.trials.cluster import Cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The workers have two threads each, as Dask's do by default, and no data files."""
    folder, processes = tmp_path_factory.mktemp("dask"), []
    environment = {**os.environ, FOLDER_VARIABLE: str(folder), "DASK_TEMPORARY_DIRECTORY": str(folder)}

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(line, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    def start_scheduler():
        notice = folder / f"{len(processes)}.json"
        process = start("scheduler", "--port", "0", "--scheduler-file", str(notice))
        while not (notice.exists() and notice.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        return process, json.loads(notice.read_text())["address"]

    try:
        _, address = start_scheduler()
        workers = [start("worker", address, "--no-nanny", "--nthreads", "2") for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            assert {c.laddr.ip for p in processes for c in psutil.Process(p.pid).net_connections()} == {
                "127.0.0.1"
            }
            yield SimpleNamespace(
                address=address, client=client, workers=workers, start_scheduler=start_scheduler
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def transitions(dask):
    return dask.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter)


def test_trials_run_on_the_workers(dask):
    with Cluster(dask.address) as cluster:
        places = dict(run_trials(dict.fromkeys(range(40), os.getpid), cluster))
    assert sorted(places) == list(range(40))
    assert set(places.values()) <= {worker.pid for worker in dask.workers}


def test_a_trials_error_reaches_the_caller(dask):
    with Cluster(dask.address) as cluster:
        with pytest.raises(ValueError, match="'x'"):
            list(run_trials({"broken": int}, cluster, shared=("x",)))
        with pytest.raises(ChildProcessError, match="a worker lacks not_installed"):
            list(run_trials({"broken": partial(__import__, "not_installed")}, cluster))
        assert list(run_trials({}, cluster)) == []


@pytest.mark.parametrize(
    ("line", "results"),
    [("heart --iterations 300", "results.json"), ("isolet --trials 4 --only single-layer", "results.dat")],
)
def test_a_command_gives_what_it_gives_locally(dask, command, made_up_data, line, results):
    before = transitions(dask)
    there, here = (
        command(f"{line} --out there --scheduler {dask.address}"),
        command(f"{line} --out here --workers 1"),
    )
    assert (there.status, there.err, there.out.replace("in there", "in here")) == (0, "", here.out)
    assert Path("there", results).read_text() == Path("here", results).read_text()
    assert transitions(dask) > before


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="this system has no SIGKILL")
def test_killing_a_worker_midway_changes_no_result(dask, command, made_up_data, tmp_path):
    def die_once_in_a_trial():
        def run_trial(settings, name, number, *data, whole=isolet.run_trial):
            if number == 4 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return whole(settings, name, number, *data)

        isolet.run_trial = run_trial

    dask.client.run(die_once_in_a_trial)
    line = "isolet --trials 8 --only single-layer"
    assert command(f"{line} --out there --scheduler {dask.address}").status == 0
    assert {worker.poll() for worker in dask.workers} == {None, -signal.SIGKILL}
    assert command(f"{line} --out here --workers 1").status == 0
    there, here = ({x.name: x.read_text() for x in Path(out).glob("trials/*")} for out in ("there", "here"))
    assert len(there) == 8 and there == here


def test_a_scheduler_that_dies_is_reported(dask, capsys):
    scheduler, address = dask.start_scheduler()

    def jobs():
        yield int
        scheduler.kill()

    with Cluster(address) as cluster, pytest.raises(ConnectionError, match="lost the Dask scheduler"):
        list(cluster.run(jobs(), ()))
    assert "Waiting for a worker" in capsys.readouterr().err


def test_a_missing_scheduler_is_one_line_and_nothing_is_written(refused, made_up_data):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in refused(f"heart --scheduler {address}")
        assert "leave out --workers" in refused(f"isolet --scheduler {address} --workers 2")
    assert "is empty" in refused("isolet --scheduler=")
    assert "no Dask scheduler answers" in refused("isolet --scheduler tcp://127.0.0.1:port")
    assert not Path("out").exists()
