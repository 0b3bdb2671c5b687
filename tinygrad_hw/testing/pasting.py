"""A failing example, as code to paste."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..nn import Module


def _name(function: Callable[..., Any], otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return "model" if isinstance(function, Module) else name if name.isidentifier() else otherwise


def _spelled(value: Any) -> str:
    """Source code for a value. An array keeps its dtype and its memory layout."""
    if isinstance(value, np.dtype):
        return f"np.dtype({value.name!r})"
    if not isinstance(value, np.ndarray):
        return repr(value)
    dtype = "" if value.dtype == np.array(value.tolist()).dtype else f", dtype={value.dtype.name!r}"
    order = ", order='F'" * value.flags.fnc
    return f"np.array({value.tolist()}{dtype}{order})" + f".reshape({value.shape})" * (not value.size)


def as_code(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
) -> str:
    called = _name(function, "fn")
    if settings:
        called = f"lambda *xs: {called}(*xs, {', '.join(f'{k}={_spelled(v)}' for k, v in settings.items())})"
    keywords = [f"{key}={_name(x, key) if callable(x) else x}" for key, x in options.items() if x]
    return (
        "import numpy as np\nfrom tinygrad_hw.testing import check_gradients\n\n"
        f"check_gradients({', '.join([called, *map(_spelled, inputs), *keywords])})"
    )
