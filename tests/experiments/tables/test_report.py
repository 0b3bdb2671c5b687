"""What `train` tells an analyst about the columns."""

import numpy as np
import pytest
from sklearn.inspection import permutation_importance

from tinygrad_hw.experiments.tables import importance
from tinygrad_hw.experiments.tables.estimators import TableRegressor
from tinygrad_hw.experiments.tables.gap_codes import likely_gap_codes

LEVELS = np.linspace(0, 40, 81).tolist()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*LEVELS, -3.5, -200, -200, np.nan], {-200: 2}),
        ([*range(2, 1500), *[-200] * 3000], {-200: 3000}),
        ([*range(50), *[-1] * 9], {-1: 9}),
        ([*LEVELS, -999, -999, -99, -99, 999.9], {-999: 2, -99: 2, 999.9: 1}),
        ([1, 2, 3, 4, 5, 99] * 3, {99: 3}),
        ([*range(-1, 50)] * 3, {}),
        ([*range(100)] * 3, {}),
        ([-3, -2, -1] * 9, {}),
        ([-1, 1] * 9, {}),
        ([*LEVELS, -75], {}),
        ([*range(900, 950), *[0] * 40], {}),
        ([np.nan] * 3, {}),
    ],
)
def test_a_gap_code_stands_apart(values, codes):
    assert likely_gap_codes(np.array(values, float)) == codes


@pytest.mark.parametrize("target", ["price", "grade"])
def test_a_gap_code_is_pointed_out_until_it_is_declared(write, command, no_plots, target):
    rows = [
        [i / 8 if i % 10 else -200, i / 4 if i % 20 else -200, i % 3 if i % 20 else -200] for i in range(60)
    ]
    write([["mass", "price", "grade"], *rows])
    line = f"train table.csv --target {target} --epochs 1 --eager"
    said = command(line).out
    assert f"in '{target}' (3 of the rows), 'mass' (6 of the rows)" in said and "--missing -200" in said
    assert "stands apart" not in command(f"{line} --missing -200").out
    write([["mass", "price", "grade"], *([9999 if i < 2 else i, 1, 1] for i in range(9))], "new.csv")
    assert "--missing 9999" in command("predict model.safetensors new.csv").out


def test_the_range_and_each_columns_importance_are_reported(fruit, write, command, train):
    fruit[0][3] = "[/noise] :cat:"
    write(fruit, "fruit.csv")
    line = "fruit.csv --target price --ignore kind --ignore ripe --epochs 30"
    results, prices = train(line), [float(row[5]) for row in fruit[1:]]
    assert results["range"] == [min(prices), max(prices)]
    assert list(results["importance"]) == ["weight", "colour", "[/noise] :cat:"]
    said = " ".join(command(f"train {line}").out.split())
    assert f"Range: {min(prices):g} to {max(prices):g}" in said
    assert all(f"{name} {value:z.3f}" in said for name, value in results["importance"].items())


def test_importance_matches_scikit_learn():
    x = np.random.default_rng(0).exponential(size=(600, 3))
    y = x @ [2, 1, 0]
    model = TableRegressor(hidden=(), rate=0.05, iterations=20).fit(x, y)
    expected = permutation_importance(model, x, y, n_repeats=10, random_state=0).importances_mean
    ours = importance.permutation_importance(
        model.model_, dict(zip("012", x.T, strict=True)), y, np.arange(600)
    )
    assert list(ours.values()) == pytest.approx(expected, rel=0.1, abs=0.005)
