import functools
import http.server
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tinygrad_hw.experiments import cli
from tinygrad_hw.experiments.datasets.downloads import FOLDER_VARIABLE, local_copy


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def needs():
    """Skips the test unless these data files are at hand, since no test may download them."""

    def check(*remotes):
        for remote in remotes:
            if local_copy(remote) is None:
                pytest.skip(f"needs {remote.name} in the folder that {FOLDER_VARIABLE} names")

    return check


@pytest.fixture
def made_up_data(tmp_path, monkeypatch):
    """A data folder of small, easily learned files, laid out like the real ones."""
    folder, random = tmp_path / "data", np.random.default_rng(0)
    folder.mkdir()
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    for name, rows, features in (("heart.csv", 303, 13), ("income.csv", 200, 14)):
        y = random.integers(0, 2, rows)
        x = random.random((rows, features)) + np.outer(2 * y - 1, np.arange(features) % 2)
        np.savetxt(folder / name, np.c_[x, y], "%.3g", ",", header="names", comments="")
    letters = random.normal(size=(26, 617))
    for name, rows in (("isolet1+2+3+4.data", 78), ("isolet5.data", 52)):
        y = np.arange(rows) % 26
        np.savetxt(
            folder / name, np.c_[letters[y] + 2 * random.normal(size=(rows, 617)), y + 1], "%.3g", ", "
        )
    return folder


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `tinygrad-hw` in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = cli.main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must fail with one line, and returns that line."""

    def run(line):
        result = command(line)
        assert result.status != 0
        [message] = result.err.splitlines()
        assert message.startswith("error: ")
        return message

    return run


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a folder on loopback, and notes the paths asked for."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path != "/hang-up":
                super().do_GET()

        def log_message(self, *arguments):
            """The default writes to stderr, which tests read."""

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{httpd.server_port}", folder=folder, requests=requests)
        httpd.shutdown()
