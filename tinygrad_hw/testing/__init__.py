"""Gradient checking. Hypothesis is imported only by `strategies`, and when `check_property` runs."""

from ..core.primitive import Domain
from .check import check_gradients
from .findings import ArchitectureError, GradientError, InconclusiveError, Report
from .search.properties import check_property
from .structure.architecture import check_batch_independence, check_causality, check_gradient_flow
from .structure.equivalence import check_equivalence
from .structure.equivariance import check_equivariance
from .structure.symmetries import ImageRotation, Permutation, Rotation, Shift, Translation

__all__ = [
    "ArchitectureError", "Domain", "GradientError", "ImageRotation", "InconclusiveError", "Permutation",
    "Report", "Rotation", "Shift", "Translation", "check_batch_independence", "check_causality",
    "check_equivalence", "check_equivariance", "check_gradient_flow", "check_gradients", "check_property",
]  # fmt: skip
