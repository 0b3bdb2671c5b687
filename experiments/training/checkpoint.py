"""A run's state on disk, and telling one run from another."""

from __future__ import annotations

import functools
import math
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.optim.lr_scheduler import LRScheduler

FORMAT_VERSION = 1
SECONDS_BETWEEN = 1.0

_VERSION_KEY = "fit_checkpoint_version"


class Checkpoint:
    """The file in which `fit` keeps a run. A subclass can keep it elsewhere, by `load` and `save`."""

    _saved_at = -math.inf

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def load(self, run: Mapping[str, str]) -> Mapping[str, Any] | None:
        """The state to go on from, or None to start afresh. `run` describes what the weights depend on."""
        if not self.path.exists():
            return None
        saved = tg.load(self.path)
        if not isinstance(saved, dict) or _VERSION_KEY not in saved:
            raise ValueError(f"{self.path} is not a checkpoint of fit; name another file")
        if saved[_VERSION_KEY] != FORMAT_VERSION:
            raise ValueError(
                f"{self.path} is a checkpoint of format {saved[_VERSION_KEY]}, but this tinygrad_hw reads "
                f"format {FORMAT_VERSION}; use the release that wrote it"
            )
        for name, ours in run.items():
            if (theirs := saved["run"].get(name, "")) != ours:
                raise ValueError(
                    f"{self.path} is from another run: its {name} {_difference(theirs, ours)}. Resume with "
                    "that run's settings, or name another file or delete this one to start afresh"
                )
        return dict(saved["state"])

    def save(self, run: Mapping[str, str], state: Mapping[str, Any]) -> None:
        """Write the state. The earlier file is replaced only once the new one is whole."""
        tg.save({_VERSION_KEY: FORMAT_VERSION, "run": run, "state": state}, self.path)

    def is_due(self) -> bool:
        """Whether to save now. The quick epochs of a small model cost less to redo than to save."""
        if (now := time.monotonic()) - self._saved_at < SECONDS_BETWEEN:
            return False
        self._saved_at = now
        return True


def describe_run(
    model: nn.Module, loss: Any, optimizer: optim.Optimizer, scheduler: LRScheduler | None, **settings: Any
) -> dict[str, str]:
    """Text that differs between runs, but not between the times that one program is started."""
    layers = [f"{name} {type(layer).__name__}{_settings(layer)}" for name, layer in model.named_modules()]
    weights = [
        f"{name} {weight.dtype}{list(weight.shape)}{'' if weight.requires_grad else ' frozen'}"
        for name, weight in model.named_parameters()
    ]
    # A schedule changes the groups' settings, so those are then read from before it.
    groups = optimizer.param_groups if scheduler is None else [optimizer.defaults]
    run = {
        "model": "\n".join(weights + layers),
        "loss": _described(loss),
        "optimiser": "\n".join([type(optimizer).__name__, *(_listed(group, "\n") for group in groups)]),
        "schedule": _described(scheduler),
    }
    return run | {name: str(value) for name, value in settings.items()}


def _described(value: Any) -> str:
    if isinstance(value, functools.partial):
        return f"{_described(value.func)}({_listed(value.keywords)})"
    if value is None or hasattr(value, "__name__"):
        return getattr(value, "__name__", "None")
    return f"{type(value).__name__}{_settings(value)}"


def _settings(owner: Any) -> str:
    """An object's plain attributes. Of a module, those that printing it shows."""
    if isinstance(owner, nn.Module):
        return f"({re.sub(' at 0x[0-9a-f]+', '', owner.extra_repr())})"
    return f"({_listed(getattr(owner, '__dict__', {}))})"


def _listed(settings: Mapping[str, Any], separator: str = ", ") -> str:
    shown = (name for name in sorted(settings) if not name.startswith("_") and _is_plain(settings[name]))
    return separator.join(f"{name}={settings[name]}" for name in shown)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | None)


def _difference(theirs: str, ours: str) -> str:
    pairs = zip([*theirs.splitlines(), "no more"], [*ours.splitlines(), "no more"], strict=False)
    return next(f"has {their!r} where this has {our!r}" for their, our in pairs if their != our)
