"""The state of an unfinished run, on disk."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg

from .splitting import STRATUM

FORMAT_VERSION = 2
SECONDS_BETWEEN = 1.0


def fingerprint(arrays: Iterable[NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@dataclass
class Checkpoint:
    path: Path
    resume: bool
    code: str = ""  # A fingerprint of the user's own architecture.
    _saved_at: float = field(default=-math.inf, init=False)

    @cached_property
    def _saved(self) -> dict[str, Any] | None:
        if not (self.resume and self.path.exists()):
            return None
        saved = tg.load(self.path)
        if not isinstance(saved, dict) or saved.get("checkpoint_version") not in (1, FORMAT_VERSION):
            raise ValueError(
                f"{self.path} is not a checkpoint of format 1 to {FORMAT_VERSION}; pass --restart"
            )
        return saved

    @property
    def stratum(self) -> int:
        """A run keeps the split that it began with. In format 1, each row was a stratum of its own."""
        return int(self._saved.get("stratum", 1)) if self._saved else STRATUM

    @property
    def began_in_format_1(self) -> bool:
        """Such a run ends as it would have: it chooses classes by accuracy, and never clips a quantity."""
        return self.stratum == 1

    def load(self, run: Mapping[str, Any]) -> dict[str, Any] | None:
        """The state to go on from, if any. `run` holds all that the weights depend on."""
        if (saved := self._saved) is None:
            return None
        for name, value in {**run, "architecture": self.code}.items():
            if (theirs := saved["run"].get(name)) != value:
                other = (
                    f"other {name}" if name in ("rows", "architecture") else f"{name} {theirs}, not {value}"
                )
                raise ValueError(
                    f"{self.path} is from a run with {other}; resume with that run's files and flags, "
                    "or pass --restart"
                )
        return dict(saved["state"])

    @property
    def is_due(self) -> bool:
        """Small tables take many epochs a second, and writing each would cost more than redoing them."""
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN

    def save(self, run: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        run = {**run, "architecture": self.code}
        saved = {"checkpoint_version": FORMAT_VERSION, "stratum": self.stratum, "run": run, "state": state}
        tg.save(saved, self.path)
        self._saved_at = time.monotonic()
