"""What the commands and the estimators let a user choose."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from .scores import Metric

Activation = Literal["leaky-relu", "relu", "gelu", "tanh", "sigmoid"]


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...] = (64, 32)
    activation: Activation = "leaky-relu"
    leak: float = 0.01
    rate: float = 0.003
    iterations: int = 200  # The most passes over the training rows.
    batch_size: int | None = None  # None suits it to the number of rows.
    patience: int | None = None  # None suits it to the number of rows, and 0 never stops early.
    threshold: float | None = None  # None chooses it on the validation rows.
    metric: Metric | None = None  # What that choice is to raise. None suits it to the classes.
    validation_share: float = 0.15
    compiled: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        needs = {
            "hidden": (all(_is_count(size, 1) for size in self.hidden), "whole numbers above 0"),
            "activation": (self.activation in get_args(Activation), f"one of {get_args(Activation)}"),
            "leak": (_is_within(self.leak, -math.inf, math.inf), "a finite number"),
            "rate": (_is_within(self.rate, 0, math.inf), "a finite number above 0"),
            "iterations": (_is_count(self.iterations, 1), "a whole number above 0"),
            "batch_size": (
                self.batch_size is None or _is_count(self.batch_size, 1),
                "a whole number above 0",
            ),
            "patience": (self.patience is None or _is_count(self.patience, 0), "a whole number from 0"),
            "threshold": (self.threshold in (None, 0, 1) or _is_within(self.threshold, 0, 1), "from 0 to 1"),
            "metric": (self.metric in (None, *get_args(Metric)), f"one of {get_args(Metric)}"),
            "validation_share": (_is_within(self.validation_share, 0, 1), "between 0 and 1"),
        }
        for name, (is_met, need) in needs.items():
            if not is_met:
                raise ValueError(f"{name} must be {need}, not {getattr(self, name)!r}")
        if self.metric and self.threshold is not None:
            raise ValueError("the metric serves to choose the threshold, so give only one of the two")


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high
