"""The ISOLET study: many trials of each architecture, kept in a folder that a later run can add to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import tinygrad_hw as tg
from tinygrad_hw.io import write_whole

from ..datasets import Dataset
from ..datasets.preparation import Scaling
from ..training import DivergenceError, predict
from ..training.plots import plot_errors
from ..trials import TrialFolder, Workers, run_trials, seed_trial
from .recipes import LOGISTIC_REGRESSION, RECIPES, SQUASHES, Recipe

COMPARED_ROWS = 1000  # The published errors are on this many test rows, which are easier than the rest.
VALIDATION_ROWS = 1560  # The first training rows, whose speakers appear nowhere else.

# Daniel Foreman-Mackey's errors: the mean of 50 trials, and in brackets their standard deviation.
PUBLISHED = {
    LOGISTIC_REGRESSION: "28.0% (3.0)",
    "single-layer": "3.70% (0.37)",
    "double-layer-10": "8.50% (1.02)",
    "double-layer-20": "4.77% (0.63)",
    "double-layer-40": "3.64% (0.35)",
    "double-layer-80": "3.37% (0.32)",
    "triple-layer": "under 5%",
    "rbf-hybrid": "under 5%",
    "svm-like": "never learned",
}


@dataclass(frozen=True)
class Settings:
    """All that the user chooses and that a trial's result depends on."""

    recipe: str = "published"
    squash: str = "tanh"
    seed: int = 0
    compiled: bool = True
    validate: bool = False  # Whether to score on held-out training rows, and leave the test rows unseen.


@dataclass(frozen=True)
class Trial:
    """Errors are fractions of the test rows."""

    model: str
    number: int
    parameters: int
    epochs: int
    error_first_1000: float
    error: float


def run_trial(settings: Settings, name: str, number: int, train: Dataset, test: Dataset) -> Trial:
    """Train one model and score it. Trials of the same number draw the same rows, whatever the model."""
    recipe = RECIPES[settings.recipe]
    entry = recipe.entries[name]
    seed_trial(settings.seed, number)
    drawn = train[tg.randperm(len(train)).numpy()[: recipe.training_rows]]
    standardise = Scaling.standard(drawn.x)
    rows = Dataset(standardise(drawn.x), drawn.y)
    model = entry.build(SQUASHES[settings.squash], rows)
    try:
        history = entry.train(model, rows, settings.compiled)
    except DivergenceError as error:
        raise DivergenceError(f"trial {number} of {name}: {error}") from error
    wrong = predict(model, standardise(test.x)).argmax(axis=1) != test.y
    size = sum(parameter.size for parameter in model.parameters())
    return Trial(name, number, size, history.epochs, float(wrong[:COMPARED_ROWS].mean()), float(wrong.mean()))


class Study:
    """The trials of one set of settings on one set of data."""

    def __init__(self, path: Path, settings: Settings, train: Dataset, test: Dataset) -> None:
        if settings.validate:
            if len(train) <= VALIDATION_ROWS:
                raise ValueError(f"validation needs over {VALIDATION_ROWS} training rows, not {len(train)}")
            train, test = train[VALIDATION_ROWS:], train[:VALIDATION_ROWS]
        self.settings, self.train, self.test = settings, train, test
        self.scored_rows = "validation rows" if settings.validate else "test rows"
        self.recipe: Recipe = RECIPES[settings.recipe]
        # A later release may change a recipe, and a user may change the data; neither may mix with these.
        identity = {
            **asdict(settings),
            "data": {"train": train.fingerprint(), "test": test.fingerprint()},
            "training_rows": self.recipe.training_rows,
            "training": {name: asdict(entry.train) for name, entry in self.recipe.entries.items()},
        }
        self.folder = TrialFolder(path, identity)

    def finished(self) -> dict[str, list[Trial]]:
        """Every trial in the folder, by model and then by number."""
        trials = sorted(self.folder.load(Trial), key=lambda trial: trial.number)
        return {name: own for name in self.recipe.entries if (own := [t for t in trials if t.model == name])}

    def missing(self, models: Sequence[str], trials: int) -> list[tuple[str, int]]:
        """By number first, so that an interrupted run has about as many trials of each model."""
        done = {(name, trial.number) for name, own in self.finished().items() for trial in own}
        return [(name, number) for number in range(trials) for name in models if (name, number) not in done]

    def run(self, wanted: Sequence[tuple[str, int]], workers: Workers = None) -> Iterator[Trial]:
        """Yields each trial once it is safely in the folder."""
        trials = {key: partial(run_trial, self.settings, *key) for key in wanted}
        for (name, number), trial in run_trials(trials, workers, shared=(self.train, self.test)):
            self.folder.save(f"{name}-{number:03d}", asdict(trial))
            yield trial

    def write_results(self) -> list[str]:
        """Write the table and the plots of every trial in the folder, and return their names."""
        on_all, path = self.recipe.scored_on_all, self.folder.path
        errors = {
            name: (own[0].parameters, [trial.error if on_all else trial.error_first_1000 for trial in own])
            for name, own in self.finished().items()
        }
        scored = f"all {len(self.test):,}" if on_all else f"the first {min(len(self.test), COMPARED_ROWS):,}"
        title = f"ISOLET, {self.settings.recipe} recipe: error on {scored} {self.scored_rows}"
        lines = [f"{size} {error:.6f}\n" for size, own in errors.values() for error in own]
        write_whole(path / "results.dat", "".join(lines).encode())
        plot_errors(path / "results.png", errors, title)
        plot_errors(path / "results_scaled.png", errors, title, omit=self.recipe.off_the_scale)
        return ["results.dat", "results.png", "results_scaled.png"]
