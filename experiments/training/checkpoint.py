"""A run's state on disk, and telling one run from another."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tinygrad_hw as tg
from tinygrad_hw import nn, optim

from .state import RunState, Schedule

FORMAT_VERSION = 1

# Saving may take this long in all, and this share of the run's time besides.
FREE_SECONDS, SHARE_OF_TIME = 0.25, 0.1

_VERSION_KEY = "fit_checkpoint_version"


class Checkpoint:
    """The file in which `fit` keeps a run. A subclass can keep it elsewhere, by `load` and `save`."""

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


class Saver:
    """Resumes and saves one call of `fit`. Of several ranks, only the first uses the file."""

    def __init__(
        self, checkpoint: str | os.PathLike[str] | Checkpoint, run: Mapping[str, str], state: RunState
    ) -> None:
        self._checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
        self._run, self._state, self._on_first = run, state, state.team.on_first
        self._began, self._spent = time.monotonic(), 0.0

    def resume(self, epochs: int) -> None:
        if (saved := self._on_first(lambda: self._checkpoint.load(self._run))) is None:
            return
        if (done := len(saved["history"]["loss"])) > epochs:
            raise ValueError(
                f"{self._checkpoint.path} has already done {done} epochs, more than {epochs}; raise "
                "`epochs`, or name another file"
            )
        self._state.restore(saved)

    def save(self, is_last: bool) -> None:
        """Some epochs of a small model are skipped, since they cost less to redo than to save."""
        now = time.monotonic()
        allowed = FREE_SECONDS + SHARE_OF_TIME * (now - self._began)
        if is_last or self._on_first(lambda: self._spent <= allowed):
            snapshot = self._state.snapshot()
            self._on_first(lambda: self._checkpoint.save(self._run, snapshot))
            self._spent += time.monotonic() - now


def describe_run(
    model: nn.Module, loss: Any, optimizer: optim.Optimizer, scheduler: Schedule | None, **settings: Any
) -> dict[str, str]:
    """Text that differs between runs, but not between the times that one program is started."""
    layers = [f"{name} {type(layer).__name__}{_settings(layer)}" for name, layer in model.named_modules()]
    weights = [
        f"{name} {weight.dtype}{list(weight.shape)}{'' if weight.requires_grad else ' frozen'}"
        for name, weight in model.named_parameters()
    ]
    # A schedule changes the groups' settings, so those are then read from before it.
    groups = optimizer.param_groups if scheduler is None else [optimizer.defaults]
    shapes = [[weight.shape for weight in group["params"]] for group in optimizer.param_groups]
    run = {
        "model": "\n".join(weights + layers),
        "loss": _described(loss),
        "optimiser": "\n".join([type(optimizer).__name__, *(_listed(group, "\n") for group in groups)]),
        "optimiser's weights": "\n".join(f"group {i}: {x}" for i, group in enumerate(shapes) for x in group),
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
