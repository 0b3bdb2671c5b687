"""The state of an unfinished run, on disk."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg

FORMAT_VERSION = 1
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

    def load(self, run: Mapping[str, Any]) -> dict[str, Any] | None:
        """The state to go on from, if any. `run` holds all that the weights depend on."""
        if not (self.resume and self.path.exists()):
            return None
        saved = tg.load(self.path)
        if not isinstance(saved, dict) or saved.get("checkpoint_version") != FORMAT_VERSION:
            raise ValueError(f"{self.path} is not a checkpoint of format {FORMAT_VERSION}; pass --restart")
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
        tg.save({"checkpoint_version": FORMAT_VERSION, "run": run, "state": state}, self.path)
        self._saved_at = time.monotonic()
