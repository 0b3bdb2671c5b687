import hashlib
from dataclasses import replace

import pytest

from tinygrad_hw.experiments import datasets
from tinygrad_hw.experiments.datasets.downloads import FOLDER_VARIABLE, DownloadError, Remote, fetch

CONTENT = b"1,2,3\n"


@pytest.fixture
def remote(server):
    (server.folder / "theirs.csv").write_bytes(CONTENT)
    return Remote("ours.csv", f"{server.url}/theirs.csv", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def test_a_file_is_downloaded_once(server, remote, cache):
    assert fetch(remote, cache) == fetch(remote, cache) == cache / "ours.csv"
    assert (cache / "ours.csv").read_bytes() == CONTENT
    assert server.requests == ["/theirs.csv"]


def test_a_damaged_cache_is_mended(remote, cache):
    fetch(remote, cache).write_bytes(b"1,2")
    assert fetch(remote, cache).read_bytes() == CONTENT


def test_the_users_own_copy_is_read_as_it_is(server, remote, cache, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    (tmp_path / "ours.csv").write_text("edited")
    assert fetch(remote, cache).read_text() == "edited"
    assert not server.requests


def test_a_file_missing_from_the_users_folder_is_downloaded(remote, cache, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert fetch(remote, cache) == cache / "ours.csv"


@pytest.mark.parametrize(
    ("path", "cause"), [("gone.csv", "404"), ("other.csv", "wrong SHA-256"), ("hang-up", "connection failed")]
)
def test_a_failure_says_which_file_to_put_where(server, remote, cache, path, cause):
    (server.folder / "other.csv").write_text("something else")
    remote = replace(remote, url=f"{server.url}/{path}")
    with pytest.raises(DownloadError, match=cause) as failure:
        fetch(remote, cache)
    assert f"save {remote.url} as {cache / 'ours.csv'}" in str(failure.value)
    assert FOLDER_VARIABLE in str(failure.value)
    assert not list(cache.iterdir())

    (cache / "ours.csv").write_bytes(CONTENT)
    assert fetch(remote, cache).read_bytes() == CONTENT


def test_a_command_reports_a_failed_download_in_one_line(server, cache, refused, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: cache)
    monkeypatch.setattr(datasets, "HEART", replace(datasets.HEART, url=f"{server.url}/gone.csv"))
    assert str(cache / "heart.csv") in refused("heart")
