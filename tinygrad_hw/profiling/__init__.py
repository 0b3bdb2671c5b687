"""`tg.profile`: where a step's time goes.

`profiler.py` calls the step, within `undo.py`'s block. `eager.py` times ops and gradient rules, and
`jitted.py` kernels. Both charge a `Site` (`sites.py`) with time and with `arithmetic.py`'s count, and
`report.py` presents the sums.
"""

from .profiler import profile
from .report import Profile, Row

__all__ = ["Profile", "Row", "profile"]
