import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from tinygrad_hw import nn
from tinygrad_hw.experiments.tables.estimators import TableClassifier, TableRegressor


@pytest.mark.parametrize("estimator", [TableClassifier, TableRegressor])
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 45


def test_a_grid_search_over_a_pipeline():
    grid = {"tableclassifier__rate": [1e-7, 0.01]}
    search = GridSearchCV(make_pipeline(PCA(3), TableClassifier(16)), grid, cv=2, error_score="raise")
    search.fit(*load_iris(return_X_y=True))
    assert search.best_params_ == {"tableclassifier__rate": 0.01} and search.best_score_ > 0.85


def test_a_data_frame_with_text_and_gaps(fruit, tmp_path):
    frame = pd.read_csv(tmp_path / "fruit.csv").convert_dtypes()
    x, y = frame[["weight", "colour", "noise"]].copy(), frame["ripe"]
    x.loc[::50, "colour"] = None
    model = TableClassifier().fit(x[:250], y[:250])
    assert model.score(x[250:], y[250:]) > 0.85
    assert model.model_.features.categories[0].keys == ["", "green", "red", "yellow"]
    assert set(model.predict(x.assign(colour="blue"))) == {"Yes", "No"}


def test_an_own_architecture():
    x, y = make_friedman1(300, random_state=0)
    model = TableRegressor(architecture=nn.Linear, rate=0.02).fit(x, y)
    assert isinstance(model.model_.network.body, nn.Linear) and model.score(x, y) > 0.6


@pytest.mark.parametrize("setting", [{"rate": 0}, {"hidden": (4, 0)}, {"activation": "x"}, {"threshold": 2}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        TableClassifier(**setting).fit(np.eye(4), [0, 1, 0, 1])
