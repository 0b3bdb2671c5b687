"""Gradient checking. The Hypothesis strategies are in `tinygrad_hw.testing.strategies`, imported on request."""

from .check import check_gradients
from .findings import GradientError, InconclusiveError, Report

__all__ = ["GradientError", "InconclusiveError", "Report", "check_gradients"]
