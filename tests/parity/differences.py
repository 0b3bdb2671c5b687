"""Which outcomes of PyTorch's samples each row of the table in docs/operations.md accounts for."""


def _is_wider_float(outcome):
    is_wider = outcome.detail in ("float64 for float32", "complex128 for complex64")
    return outcome.verdict == "dtype" and outcome.dtype in ("int64", "bool") and is_wider


# By the first cell of the row.
DIFFERENCES = {
    "integers divided, or multiplied by a float": _is_wider_float,
}


def listed(outcome):
    """The rows that account for an outcome."""
    return [row for row, covers in DIFFERENCES.items() if outcome.differs and covers(outcome)]
