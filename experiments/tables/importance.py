"""How much a model owes to each column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..training import predict
from .features import Rows
from .model import TableModel
from .reading.column import Values

_MOST_ROWS, _LEAST_ROWS = 4096, 64
_BUDGET = 2e10  # Multiplications in all, so that a wide table is scored on fewer rows.


def permutation_importance(
    model: TableModel, columns: Mapping[str, Values], y: NDArray[Any], rows: Rows
) -> dict[str, float]:
    """The rise in the loss on `rows` when a column is shuffled, with the largest first.

    The unit is the loss of the best constant answer. For a quantity, that makes it the fall in R2.
    """
    features, target = model.features, model.target
    weights = sum(parameter.size for parameter in model.network.parameters())
    count = int(np.clip(_BUDGET / (len(features.spans) * weights), _LEAST_ROWS, _MOST_ROWS))
    constant_losses = target.losses(target.best_constant(y[rows], len(rows)), y[rows])
    unit = constant_losses.mean() or 1.0

    # Rare classes and extreme values carry much of the loss, so they are drawn more often and weighed less.
    odds = constant_losses / unit + 1
    drawn = odds.cumsum().searchsorted((np.arange(count) + 0.5) / count * odds.sum())
    x, answers = features.encode(columns, rows[drawn]), y[rows[drawn]]
    donors = features.encode(columns, np.random.default_rng(model.settings.seed).choice(rows, count))

    def loss() -> float:
        estimates = target.decode(predict(model.network, x).astype(float))
        return float(np.average(target.losses(estimates, answers), weights=1 / odds[drawn]) / unit)

    intact, importance = loss(), {}
    for name, span in features.spans.items():
        own = x[:, span].copy()
        x[:, span] = donors[:, span]
        importance[name] = loss() - intact
        x[:, span] = own
    return dict(sorted(importance.items(), key=lambda item: -item[1]))
