"""What `np.name(tensor)` does where NumPy's defaults are not those of `tg.name`."""

from __future__ import annotations

from typing import Any

from ..core.dispatch import OPS
from ..core.tensor import Tensor
from . import creation, linalg
from .decompositions import mirrored


def _cholesky(a: Tensor, *, upper: bool = False) -> Tensor:
    """NumPy reads one triangle."""
    a = linalg.as_matrices(a, "cholesky")
    return linalg.cholesky(mirrored(a.mT if upper else a), upper=upper)


def _pinv(a: Tensor, rcond: Any = 1e-15, *, rtol: Any = ...) -> Tensor:
    return linalg.pinv(a, rcond if rtol is ... else rtol)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    return creation.full(shape, fill_value, dtype or creation.asarray(fill_value).dtype)


OPS.update(
    {
        "numpy.linalg.cholesky": _cholesky,
        "numpy.linalg.eigh": lambda a, UPLO="L": linalg.eigh(a, UPLO.upper()),
        "numpy.linalg.eigvalsh": lambda a, UPLO="L": linalg.eigvalsh(a, UPLO.upper()),
        "numpy.linalg.pinv": _pinv,
        "numpy.full": _full,
        "numpy.zeros": lambda shape, dtype=None: _full(shape, 0.0, dtype),
        "numpy.ones": lambda shape, dtype=None: _full(shape, 1.0, dtype),
    }
)
