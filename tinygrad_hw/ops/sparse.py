"""Products with SciPy's sparse matrices, under PyTorch's name."""

from .contractions.sparse_products import spmm as mm

__all__ = ["mm"]
