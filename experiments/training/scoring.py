"""A batch's loss and accuracy, and their means over an epoch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_hw import Tensor, nn

from .batch import Batch, Reader
from .history import Score
from .metrics import Judge, Loss, largest_score, usual_judge

_IGNORED = -100  # The label that the losses skip, unless they are told another.


def reader_for(model: nn.Module, loss: Loss | None) -> Reader:
    return Reader.of(model, "own loss" if loss is None else "loss")


def score(model: nn.Module, loss: Loss | None, judge: Judge | None, batch: Batch) -> tuple[Tensor, ...]:
    """The loss. For classes, also the shares of the labels that are right, and that count at all."""
    output = model(*batch.args, **batch.kwargs)
    if loss is None:
        value = _own_loss(output)
    else:
        is_ours = getattr(loss, "__module__", "").startswith("tinygrad_hw.nn")
        value = loss(logits_of(output) if is_ours else output, batch.target)
    if not isinstance(value, Tensor):
        raise TypeError(
            f"the loss must be a tensor, not {type(value).__name__}; if the model works out its own loss "
            "from the labels, pass None as the loss"
        )
    if value.size != 1:
        raise ValueError(f"the loss must be one number, but it has shape {value.shape}; take its mean")
    return value, *(mask.astype(value.dtype).mean() for mask in _marks(loss, judge, output, batch.target))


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


def _marks(loss: Loss | None, judge: Judge | None, output: Any, target: Any) -> list[Tensor]:
    """Which outputs are right, and which count if some may not."""
    scores = logits_of(output)
    if judge is not None:
        right = judge(scores, target)
        return [] if right is None else [right]
    if not isinstance(scores, Tensor) or not isinstance(target, Tensor):
        return []
    if loss is None and target.ndim > 1:  # Only the model knows how it lines its scores up with such labels.
        return []
    judge = largest_score if loss is None else usual_judge(loss)
    if (right := judge(scores, target)) is None:
        return []
    ignored = getattr(loss, "ignore_index", _IGNORED)
    if judge is not largest_score or ignored < np.iinfo(target.dtype).min:
        return [right]
    counts = target != ignored
    return [right & counts, counts]


class Means:
    """Running means of the steps' scores, in which each row has the same weight."""

    def __init__(self) -> None:
        self.rows = 0
        self._sums: NDArray[np.float64] = np.zeros(1)

    def add(self, scores: NDArray[np.float64], sizes: Sequence[int] | NDArray[Any]) -> None:
        """`scores` has a row for each figure that `score` gives, and a column for each batch."""
        self.rows += int(np.sum(sizes))
        with np.errstate(all="ignore"):
            self._sums = self._sums + (scores * sizes).sum(axis=1)

    @property
    def score(self) -> Score:
        return score_of((self._sums / self.rows).tolist())


def score_of(means: Sequence[float]) -> Score:
    """From the means of what `score` gives."""
    if len(means) < 3:
        return Score(*means)
    loss, right, counted = means
    return Score(loss, right / counted if counted else float("nan"))


def as_table(scores: Sequence[Tensor]) -> NDArray[np.float64]:
    """A row for each figure, and a column for each step."""
    return np.array([figure.numpy().ravel() for figure in scores], np.float64)
