"""Products with SciPy's sparse matrices, under PyTorch's name."""

from .sparse_products import spmm as mm

__all__ = ["mm"]
