"""`tg.linalg`: NumPy's linear algebra, on the last two axes of any batch of matrices."""

from numpy.linalg import LinAlgError

from ..core.dispatch import register
from .matrices import (  # noqa: F401
    EighResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    cholesky,
    det,
    eigh,
    eigvalsh,
    inv,
    matrix_norm,
    matrix_power,
    multi_dot,
    norm,
    pinv,
    qr,
    slogdet,
    solve,
    solve_triangular,
    svd,
    svdvals,
)
from .norms import vector_norm
from .products import cross, matmul, vecdot

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "eigh", "eigvalsh", "inv", "matmul", "matrix_norm",
    "matrix_power", "multi_dot", "norm", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd",
    "svdvals", "vecdot", "vector_norm",
]  # fmt: skip

for _name in __all__:
    register(globals()[_name], f"linalg.{_name}")
