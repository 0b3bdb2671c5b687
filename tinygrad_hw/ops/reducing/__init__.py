"""Functions of whole axes: reductions, running totals, statistics, norms and sorting."""
