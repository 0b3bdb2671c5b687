"""A batch's loss and accuracy, and their means over an epoch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg
from tinygrad_hw import Tensor
from tinygrad_hw.nn.losses.divisors import with_divisor

from .batch import Batch
from .history import Score
from .metrics import Judge, Loss, largest_score, usual_judge

# A batch has a "loss", and the "weight" that this is the mean over. For classes, it also has the share of its
# labels that are "right", and perhaps the share that are "counted" at all.
Figures: TypeAlias = dict[str, Tensor]

# Each of those figures for a run of batches, with their numbers of "rows" and of "labels".
Table: TypeAlias = dict[str, NDArray[np.float64]]

_IGNORED = -100  # The label that the losses skip, unless they are told another.


def score(forward: Callable[[], Any], loss: Loss | None, judge: Judge | None, batch: Batch) -> Figures:
    """The figures of a batch, for which `forward` gives the model's output."""

    def evaluated() -> tuple[Tensor, Any]:
        output = forward()
        if loss is None:
            return _own_loss(output), output
        if not _is_ours(loss):
            return loss(output, batch.target), output
        scores = logits_of(output)
        if scores is None:
            raise TypeError("the model returned None; end its forward with a `return`")
        if isinstance(scores, tuple | Mapping) and isinstance(batch.target, Tensor):
            raise TypeError(
                f"the model returned a {type(scores).__name__}, and the loss takes one tensor; pass a "
                "function that picks it, as in `lambda output, y: loss(output[0], y)`"
            )
        return loss(scores, batch.target), output

    (value, output), divisor = with_divisor(evaluated)
    if not isinstance(value, Tensor):
        raise TypeError(
            f"the loss must be a tensor, not {type(value).__name__}; if the model works out its own loss "
            "from the labels, pass None as the loss"
        )
    if value.size != 1:
        raise ValueError(f"the loss must be one number, but it has shape {value.shape}; take its mean")
    marks = _marks(loss, judge, logits_of(output), batch.target)
    shares = {name: mask.astype(value.dtype).mean() for name, mask in marks.items()}
    return {"loss": value, "weight": tg.asarray(batch.rows if divisor is None else divisor), **shares}


def is_known_mean(loss: Loss | None) -> bool:
    """Whether the losses of a batch's parts are known to average to that of the whole."""
    return loss is None or (_is_ours(loss) and getattr(loss, "reduction", None) != "sum")


def _is_ours(loss: Loss) -> bool:
    return getattr(loss, "__module__", "").startswith("tinygrad_hw.nn")


def logits_of(output: Any) -> Any:
    """The scores in a `ModelOutput` or a dict, or else the output itself."""
    logits = _field(output, "logits")
    return output if logits is None else logits


def _field(output: Any, name: str) -> Any:
    if isinstance(output, Tensor):
        return None
    return output.get(name) if isinstance(output, Mapping) else getattr(output, name, None)


def _own_loss(output: Any) -> Tensor:
    """It is the output itself, its `loss`, or the one single number in a tuple."""
    value = _field(output, "loss")
    parts = [value] if value is not None else output if isinstance(output, tuple | list) else [output]
    numbers = [part for part in parts if isinstance(part, Tensor) and not part.ndim]
    if len(numbers) != 1:
        raise ValueError(
            "with None as the loss, the model must return one: a single number, alone, in a tuple or under "
            f"the name `loss`. Its {type(output).__name__} has {len(numbers)}; do the batches hold `labels`?"
        )
    return numbers[0]


def _marks(loss: Loss | None, judge: Judge | None, scores: Any, target: Any) -> dict[str, Tensor]:
    """Which outputs are right, and which count if some may not."""
    if judge is not None:
        right = judge(scores, target)
        return {} if right is None else {"right": right}
    if not isinstance(scores, Tensor) or not isinstance(target, Tensor):
        return {}
    if loss is None and target.ndim > 1:  # Only the model knows how it lines its scores up with such labels.
        return {}
    judge = largest_score if loss is None else usual_judge(loss)
    if (right := judge(scores, target)) is None:
        return {}
    ignored = getattr(loss, "ignore_index", _IGNORED)
    if judge is not largest_score or ignored < np.iinfo(target.dtype).min:
        return {"right": right}
    counted = target != ignored
    return {"right": right & counted, "counted": counted}


def tabulate(runs: list[Figures], block: Batch, rows: list[int] | NDArray[Any]) -> Table:
    """The table of a block's batches, which have so many rows. A run's figures may be stacked."""
    table = {
        name: np.concatenate([run[name].numpy().ravel() for run in runs], dtype=np.float64)
        for name in runs[0]
    }
    table["rows"] = np.asarray(rows, np.float64)
    table["labels"] = table["rows"] * math.prod(block.targets[0].shape[1:] if block.targets else ())
    return table


def ratio(total: Any, count: Any) -> Any:
    """With nothing to average, the mean is 0, as it is in the losses."""
    return total / np.where(count == 0, 1, count)


class Means:
    """Running means over batches. `by` names the column that gives each batch's loss its weight."""

    def __init__(self, by: str) -> None:
        self._by = by
        self._sums = np.zeros(4)
        self._has_classes = False

    @np.errstate(all="ignore")
    def add(self, table: Table) -> None:
        weights, labels = table[self._by], table["labels"]
        right, counted = table.get("right", 0) * labels, table.get("counted", 1) * labels
        self._sums += [(table["loss"] * weights).sum(), weights.sum(), right.sum(), counted.sum()]
        self._has_classes = "right" in table

    @property
    def score(self) -> Score:
        loss, weight, right, counted = self._sums
        return Score(float(ratio(loss, weight)), float(ratio(right, counted)) if self._has_classes else None)


def each_score(table: Table) -> list[Score]:
    """The score of each batch by itself."""
    if "right" not in table:
        return list(map(Score, table["loss"].tolist()))
    return list(map(Score, table["loss"].tolist(), ratio(table["right"], table.get("counted", 1)).tolist()))
