import json
import os
import signal
from functools import partial

import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.trials import TrialFolder, run_trials, seed_trial
from tinygrad_hw.experiments.trials.storage import read_record, write_record
from tinygrad_hw.io import replacing


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "results.json"
    write_record(path, {"error": 0.5})
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("{half")
        raise KeyboardInterrupt
    assert read_record(path) == {"error": 0.5} and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("text", "fault"),
    [('{"format_version": 2}', "version 2"), ("{", "not valid JSON"), ("[]", "JSON object")],
)
def test_an_unreadable_record_is_named(tmp_path, text, fault):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(ValueError, match=rf"old\.json .*{fault}"):
        read_record(tmp_path / "old.json")


def test_trials_have_streams_of_their_own():
    def draw(seed, trial):
        seed_trial(seed, trial)
        return tg.rand().item()

    assert draw(0, 1) == draw(0, 1)
    assert len({draw(0, 0), draw(0, 1), draw(1, 0), draw(1, 1)}) == 4


def test_one_worker_is_this_process_and_more_are_others():
    trials = dict.fromkeys("abc", os.getpid)
    assert dict(run_trials(trials, workers=1)) == dict.fromkeys("abc", os.getpid())
    elsewhere = dict(run_trials(trials, workers=2))
    assert sorted(elsewhere) == list("abc") and os.getpid() not in elsewhere.values()


def test_ctrl_c_is_left_to_the_parent():
    trials = dict.fromkeys("ab", partial(signal.getsignal, signal.SIGINT))
    handler = signal.getsignal(signal.SIGINT)
    assert dict(run_trials(trials, workers=2)) == dict.fromkeys("ab", signal.SIG_IGN)
    assert dict(run_trials(trials, workers=1)) == dict.fromkeys("ab", handler)


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ValueError, match="'x'"):
        list(run_trials({"sound": partial(int, "1"), "broken": partial(int, "x")}, workers=2))


def test_a_folder_keeps_its_trials_and_ignores_a_killed_runs_draft(tmp_path):
    settings = {"hidden": (6, 3)}
    TrialFolder(tmp_path, settings).save("first", {"error": 0.25})
    (tmp_path / "trials" / ".draft.json").write_text("{")
    assert TrialFolder(tmp_path, settings).load(dict) == [{"error": 0.25}]


def test_a_folder_names_the_setting_that_differs(tmp_path):
    TrialFolder(tmp_path, {"seed": 0, "training": {"rate": 0.1}})
    with pytest.raises(ValueError, match=r"training\.rate is 0\.1 there, and 0\.2 now"):
        TrialFolder(tmp_path, {"seed": 0, "training": {"rate": 0.2}})
    assert json.loads((tmp_path / "settings.json").read_text())["training"] == {"rate": 0.1}


@pytest.mark.parametrize("name", ["results.dat", "trials/first.json"])
def test_a_folder_of_unknown_results_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("theirs")
    with pytest.raises(ValueError, match="settings are unknown"):
        TrialFolder(tmp_path, {})
    assert not (tmp_path / "settings.json").exists()
