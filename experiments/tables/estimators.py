"""`tinygrad-hw train` as scikit-learn estimators. They need the extra `sklearn`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .arrays import array_columns, read_array, with_own_cells
from .learning import learn
from .network import Architecture
from .reading.column import Numbers
from .reading.timestamps import ORDERS, Order
from .scores import Metric
from .settings import Activation, Settings
from .target import Classes

_ANY_CELLS: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}  # Text and gaps are ours to read.


@dataclass(eq=False, repr=False)
class _TableEstimator(BaseEstimator):  # type: ignore[misc]
    hidden: int | Sequence[int] = Settings.hidden
    _: KW_ONLY
    activation: Activation = Settings.activation
    leak: float = Settings.leak
    rate: float = Settings.rate
    iterations: int = Settings.iterations
    batch_size: int | None = None
    patience: int | None = None
    validation_share: float = Settings.validation_share
    architecture: Architecture | None = None
    date_order: Order | None = None
    compiled: bool = True
    random_state: int | np.random.RandomState | None = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _learn(self, x: NDArray[Any], y: NDArray[Any], classes: Classes | None, **overrides: Any) -> Self:
        given = self.get_params(deep=False) | overrides
        architecture, state = given.pop("architecture"), given.pop("random_state")
        if given.pop("date_order") not in (None, *ORDERS):
            raise ValueError(f"date_order must be None or one of {ORDERS}, not {self.date_order!r}")
        given["hidden"] = tuple(np.atleast_1d(self.hidden).tolist())
        seed = state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
        columns = read_array(x, self._names(), self.date_order)
        learned = learn(
            columns, y, np.arange(len(y)), classes, Settings(**given, seed=int(seed)), architecture
        )
        self.model_, self.history_, self.n_iter_ = learned.model, learned.history, learned.history.epochs
        return self

    def _estimates(self, X: ArrayLike) -> Numbers:
        check_is_fitted(self)
        x = validate_data(self, with_own_cells(X), reset=False, **_ANY_CELLS)
        columns = array_columns(x, self._names(), self.model_.features, self.date_order)
        return self.model_.estimates(columns, np.arange(len(x)))

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", map(str, range(self.n_features_in_))))


@dataclass(eq=False, repr=False, kw_only=True)
class TableClassifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """A network for two or more classes. It scales numbers, fills gaps, and encodes text and dates.

    `predict` gives the likeliest class, as scikit-learn expects. To favour rare classes, name a `metric` such
    as "f1", or pass `threshold=None` for one that suits the classes. `predict_proba` stays the same.
    """

    threshold: float | None = 0.5
    metric: Metric | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, with_own_cells(X), y, ensure_min_samples=2, **_ANY_CELLS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}; a classifier needs two or more")
        names = list(map(str, self.classes_))
        threshold = None if self.metric and self.threshold == 0.5 else self.threshold
        self._learn(x, codes, Classes(names, names), threshold=threshold)
        self.threshold_ = self.model_.decision.threshold
        return self

    def predict_proba(self, X: ArrayLike) -> Numbers:
        return self._estimates(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        probabilities = self._estimates(X)
        return np.asarray(self.classes_[self.model_.decision(probabilities)])


class TableRegressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """A network for one quantity. It scales numbers, fills gaps, and encodes text and dates by itself."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, values = validate_data(
            self, with_own_cells(X), y, ensure_min_samples=2, y_numeric=True, **_ANY_CELLS
        )
        return self._learn(x, values.astype(np.float64), None)

    def predict(self, X: ArrayLike) -> Numbers:
        return self._estimates(X)
