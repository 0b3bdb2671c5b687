"""`tg.linalg`: NumPy's and PyTorch's linear algebra, on the last two axes of any batch of matrices."""

from numpy.linalg import LinAlgError

from ...core.dispatch import register
from ..contractions.products import cross, matmul, outer, tensordot, vecdot
from ..reducing.norms import vector_norm
from .attempts import cholesky_ex, inv_ex, lu_factor_ex, solve_ex
from .least_squares import LstsqResult, cond, lstsq, matrix_rank, pinv  # noqa: F401
from .lu_factors import (  # noqa: F401
    LUFactorResult,
    LUResult,
    cholesky_inverse,
    cholesky_solve,
    lu,
    lu_factor,
    lu_solve,
    lu_unpack,
)
from .matrices import (  # noqa: F401
    EighResult,
    EigResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    matrix_norm,
    matrix_power,
    multi_dot,
    norm,
    qr,
    slogdet,
    solve,
    solve_triangular,
    svd,
    svdvals,
)
from .matrix_functions import (
    diagonal,
    householder_product,
    logdet,
    matrix_exp,
    matrix_transpose,
    tensorinv,
    tensorsolve,
    trace,
    vander,
)

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cholesky_inverse", "cholesky_solve", "cond", "cross", "det",
    "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "householder_product", "inv", "inv_ex", "logdet",
    "lstsq", "lu", "lu_factor", "lu_factor_ex", "lu_solve", "lu_unpack", "matmul", "matrix_exp",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm", "outer", "pinv",
    "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensordot", "tensorinv",
    "tensorsolve", "trace", "vander", "vecdot", "vector_norm",
]  # fmt: skip

for _name in __all__:
    register(globals()[_name], f"linalg.{_name}")
