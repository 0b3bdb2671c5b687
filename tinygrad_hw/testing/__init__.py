"""Gradient checking. Hypothesis is imported only by `strategies`, and when `check_property` runs."""

from ..core.primitive import Domain
from .architecture import check_batch_independence, check_causality, check_gradient_flow
from .check import check_gradients
from .findings import ArchitectureError, GradientError, InconclusiveError, Report
from .properties import check_property

__all__ = [
    "ArchitectureError", "Domain", "GradientError", "InconclusiveError", "Report", "check_batch_independence",
    "check_causality", "check_gradient_flow", "check_gradients", "check_property",
]  # fmt: skip
