import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tinygrad_hw.experiments.commands import table_results


@pytest.fixture
def write(tmp_path):
    """Saves rows, text or bytes in the folder that commands run in."""

    def save(content, name="table.csv"):
        if isinstance(content, list):
            with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(content)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def fruit(write):
    """The rows of fruit.csv. Weight and colour tell ripeness, kind and price; the rest tells nothing."""
    random = np.random.default_rng(0)
    rows = [["id", "weight", "colour", "noise", "kind", "price", "ripe"]]
    for number in range(1, 301):
        weight, colour = round(random.normal(150, 30), 1), random.choice(["red", "green", "yellow"])
        kind = "Plum" if weight < 135 else "Apple" if colour == "red" else "Pear"
        price = round(1000 + 2 * weight + 40 * (colour == "red"), 2)
        ripe = "Yes" if weight + 40 * (colour == "red") > 165 else "No"
        noise = round(random.normal(), 3) if number % 10 else "NA"
        rows.append([str(cell) for cell in (number, weight, colour, noise, kind, price, ripe)])
    write(rows, "fruit.csv")
    return rows


@pytest.fixture
def no_plots(monkeypatch):
    """They take most of a small run's time."""
    monkeypatch.setattr(table_results, "plot_history", lambda *arguments: None)
    for name in ("plot_confusion", "plot_roc", "plot_fit"):
        monkeypatch.setattr(table_results.plots, name, lambda *arguments: None)


@pytest.fixture
def train(command, no_plots):
    """Runs `train`, and returns the results."""

    def run(arguments):
        result = command(f"train {arguments}")
        assert (result.status, result.err) == (0, "")
        return json.loads(Path("model.results.json").read_text(encoding="utf-8"))

    return run


@pytest.fixture
def predicted(command):
    """Runs `predict`, and returns the rows that it wrote."""

    def run(arguments):
        result = command(f"predict {arguments} --out predictions.csv")
        assert (result.status, result.err) == (0, "")
        with Path("predictions.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return run
