"""The file that holds an unfinished run of `train`. `fit` decides what is in its state, and when to save."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg

from ..training import Checkpoint
from .splitting import STRATUM

FORMAT_VERSION = 2


def fingerprint(arrays: Iterable[NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class TableCheckpoint(Checkpoint):
    """It tells runs apart by the command's flags, and not by `fit`'s description, which format 1 lacks."""

    def __init__(self, path: Path, resume: bool, code: str = "") -> None:
        """`code` is a fingerprint of the user's own architecture."""
        super().__init__(path)
        self._resume = resume
        self._run: dict[str, Any] = {"architecture": code}

    @cached_property
    def _saved(self) -> dict[str, Any] | None:
        if not (self._resume and self.path.exists()):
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

    @property
    def epochs_done(self) -> int:
        return len(self._saved["state"]["history"]["loss"]) if self._saved else 0

    def belongs_to(self, run: Mapping[str, Any]) -> None:
        """`run` holds all that the weights depend on. A file from another run is refused."""
        self._run = {**run, **self._run}
        if self._saved is None:
            return
        for name, ours in self._run.items():
            if (theirs := self._saved["run"].get(name)) != ours:
                is_hash = name in ("rows", "architecture")
                other = f"other {name}" if is_hash else f"{name} {theirs}, not {ours}"
                raise ValueError(
                    f"{self.path} is from a run with {other}; resume with that run's files and flags, "
                    "or pass --restart"
                )

    def load(self, run: Mapping[str, str]) -> Mapping[str, Any] | None:
        return self._saved["state"] if self._saved else None

    def save(self, run: Mapping[str, str], state: Mapping[str, Any]) -> None:
        header = {"checkpoint_version": FORMAT_VERSION, "stratum": self.stratum, "run": self._run}
        tg.save({**header, "state": state}, self.path)
