"""Data-parallel training on MPI. mpi4py is imported only when the first `Ranks` is made."""

from .channel import RankError
from .failure import end_all_on_error
from .ranks import Ranks

__all__ = ["RankError", "Ranks"]

end_all_on_error()
