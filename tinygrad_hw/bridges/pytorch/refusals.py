"""Saying why a model cannot be exported, and noticing what export would silently freeze."""

from __future__ import annotations

import os
import pickle
import random
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ...core.ownership import is_library, quoted
from .errors import TorchImportError

_PYTORCH = os.path.dirname(torch.__file__) + os.sep
_PYTHON = os.path.dirname(os.__file__) + os.sep
_ON_VALUES = (
    "Its Python depends on a tensor's values, which one graph cannot hold. Write the choice with torch.where "
    "or torch.cond, or import the parts on either side of it and choose in your own code."
)
_DOUBLE = re.compile(r"\b([Dd]ouble|float64)\b")
_ON_FLOAT64 = (
    "PyTorch's layers do not mix float32 with float64, which is NumPy's default. Cast the inputs to the "
    "weights' dtype, as in x.astype(np.float32)."
)
_OTHERWISE = "If this call works in PyTorch, change that line, or import the submodules one by one."


@contextmanager
def explained(model: torch.nn.Module) -> Iterator[None]:
    """Give an error from exporting the model's line, and a way out."""
    try:
        yield
    except TorchImportError:
        raise
    except Exception as error:
        lines = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
        own = [line for line in lines if _is_the_models(line[0])]
        reason = str(error).strip().partition("\n")[0]
        on_values = "DataDependent" in type(error).__name__ or ".numpy()" in reason
        advice = _ON_VALUES if on_values else _ON_FLOAT64 if _DOUBLE.search(reason) else _OTHERWISE
        raise TorchImportError(
            f"PyTorch cannot export {type(model).__name__}: {type(error).__name__}: {reason}"
            f"{quoted(own[-1] if own else None)}\n{advice}"
        ) from error


def _is_the_models(file: str) -> bool:
    is_standard = file.startswith(_PYTHON) and "-packages" not in file
    return not (is_standard or is_library(file) or file.startswith((_PYTORCH, "<string>", "<frozen")))


@contextmanager
def without_pythons_randomness() -> Iterator[None]:
    """Refuse a model that draws from `random` or `np.random`, since its graph would hold a single draw."""
    before = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        has_drawn = pickle.dumps(before) != pickle.dumps((random.getstate(), np.random.get_state()))
        random.setstate(before[0])
        np.random.set_state(before[1])
    if has_drawn:
        raise TorchImportError(
            "the model draws from Python's or NumPy's random numbers, and its graph would repeat one draw. "
            "Draw with torch.rand, or turn that part of the model off."
        )
