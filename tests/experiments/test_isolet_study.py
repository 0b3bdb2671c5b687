import shutil
from pathlib import Path

import numpy as np
import pytest

from tinygrad_hw.experiments.datasets import ISOLET_TEST, ISOLET_TRAIN, Dataset, load_isolet
from tinygrad_hw.experiments.isolet import study as isolet
from tinygrad_hw.experiments.isolet.recipes import RECIPES
from tinygrad_hw.experiments.isolet.study import Settings, Study, Trial, run_trial

QUICK = "isolet --only single-layer --only double-layer-10 --workers 1 --out here"
REQUIRED = [16_068, 16_069, 6_467, 12_907, 25_787, 51_547]


def contents(folder="here", pattern="**/*.*"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob(pattern)}


def sizes(folder="here"):
    return np.loadtxt(Path(folder, "results.dat"), ndmin=2)[:, 0].tolist()


@pytest.fixture
def trials_run(monkeypatch):
    """The trials that this process starts."""
    started = []

    def noting(settings, name, number, *data):
        started.append((name, number))
        return run_trial(settings, name, number, *data)

    monkeypatch.setattr(isolet, "run_trial", noting)
    return started


def test_six_models_run_and_optional_adds_three(made_up_data, command, trials_run):
    result = command("isolet --trials 1 --workers 1 --out here")
    assert (result.status, result.err) == (0, "")
    assert sizes() == REQUIRED and "3.37% (0.32)" in result.out
    plots = contents(pattern="*.png")
    assert sorted(map(str, plots)) == ["results.png", "results_scaled.png"]
    assert all(image.startswith(b"\x89PNG") for image in plots.values()) and len(set(plots.values())) == 2

    command("isolet --trials 1 --workers 1 --out here --optional")
    assert sizes() == [*REQUIRED, 27_427, 51_547, 19_318] and len(trials_run) == 9


def test_a_second_run_adds_only_the_missing_trials(made_up_data, command, trials_run):
    command(f"{QUICK} --trials 2")
    Path("here/trials/single-layer-000.json").unlink()
    trials_run.clear()
    assert "3 kept from earlier runs, 3 to run" in command(f"{QUICK} --trials 3").out
    assert trials_run == [("single-layer", 0), ("single-layer", 2), ("double-layer-10", 2)]

    command(f"{QUICK} --trials 3 --out unbroken --workers 2")
    assert contents() == contents("unbroken")

    command(f"{QUICK} --trials 1")
    assert contents() == contents("unbroken")


def test_an_interrupted_run_keeps_its_finished_trials(made_up_data, command, monkeypatch):
    def interrupted(settings, name, number, *data):
        if number == 1:
            raise KeyboardInterrupt
        return run_trial(settings, name, number, *data)

    monkeypatch.setattr(isolet, "run_trial", interrupted)
    result = command(f"{QUICK} --trials 2")
    assert result.status == 130 and "run the same command" in result.err
    assert len(contents("here/trials")) == 2


def test_other_settings_or_data_never_share_a_folder(made_up_data, command, refused):
    command(f"{QUICK} --trials 1")
    before = contents()
    assert "seed is 0 there, and 1 now" in refused(f"{QUICK} --seed 1")
    assert "squash is tanh there" in refused(f"{QUICK} --squash logistic")
    assert "recipe is published there" in refused(f"{QUICK} --recipe tuned")
    shutil.copy(made_up_data / ISOLET_TRAIN.name, made_up_data / ISOLET_TEST.name)
    assert "data.test" in refused(QUICK)
    assert contents() == before


def test_a_damaged_trial_is_named(made_up_data, command, refused):
    command(f"{QUICK} --trials 1")
    Path("here/trials/single-layer-000.json").write_text('{"format_version": 1}')
    assert "single-layer-000.json is not a trial" in refused(f"{QUICK} --trials 1")


def test_a_folder_of_format_1_is_taken_up(made_up_data, command, samples):
    shutil.copytree(samples / "isolet_v1", "here")
    assert "2 kept from earlier runs, 2 to run" in command(f"{QUICK} --trials 2").out
    assert sizes() == [16_069, 16_069, 6_467, 6_467]


@pytest.mark.parametrize(("recipe", "line"), [("published", "7 0.250000\n"), ("tuned", "7 0.500000\n")])
def test_each_recipe_reports_its_own_test_rows(made_up_data, tmp_path, recipe, line):
    study = Study(tmp_path / "here", Settings(recipe), *load_isolet())
    study.folder.save("made-up", vars(Trial("single-layer", 0, 7, 1, error_first_1000=0.25, error=0.5)))
    study.write_results()
    assert (tmp_path / "here/results.dat").read_text() == line


def test_validation_uses_only_training_rows(tmp_path):
    train = Dataset(np.arange(1600.0)[:, None], np.zeros(1600, int))
    study = Study(tmp_path, Settings(validate=True), train, Dataset(-train.x, train.y))
    assert study.test.x.ravel().tolist() == list(range(1560))
    assert study.train.x.ravel().tolist() == list(range(1560, 1600))


@pytest.mark.parametrize("name", RECIPES["tuned"].entries)
def test_every_tuned_model_learns_made_up_letters(name):
    random = np.random.default_rng(0)
    y = np.arange(692) % 26
    data = Dataset(random.normal(size=(26, 617))[y] + random.normal(size=(692, 617)), y)
    assert run_trial(Settings("tuned"), name, 0, data[:640], data[640:]).error < 0.1


def test_on_the_real_letters(needs):
    needs(ISOLET_TRAIN, ISOLET_TEST)
    data = load_isolet()
    published = run_trial(Settings(), "single-layer", 0, *data)
    assert published.error_first_1000 == pytest.approx(0.037, abs=3 * 0.0037)
    assert published.error > published.error_first_1000
    assert run_trial(Settings("tuned"), "svm-like", 0, *data).error < 0.05
