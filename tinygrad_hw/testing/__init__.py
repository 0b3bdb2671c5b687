"""Gradient checking. Only `tinygrad_hw.testing.strategies` imports Hypothesis."""

from .check import check_gradients
from .findings import GradientError, InconclusiveError, Report

__all__ = ["GradientError", "InconclusiveError", "Report", "check_gradients"]
