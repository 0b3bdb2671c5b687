"""Running independent trials in parallel, and keeping each one as soon as it is finished."""

from __future__ import annotations

import json
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import tinygrad_hw as tg

from .cluster import Cluster
from .storage import read_record, write_record

Key = TypeVar("Key")
Result = TypeVar("Result")
Workers: TypeAlias = int | Cluster | None

# A Dask worker may have several threads, but a process has only one random stream.
_ONE_AT_A_TIME = threading.RLock()


def seed_trial(seed: int, trial: int) -> None:
    """Start a trial's own random stream, so that it is the same wherever and whenever it runs."""
    tg.manual_seed(int(np.random.SeedSequence([seed, trial]).generate_state(1, np.uint64)[0]))


def run_trials(
    trials: Mapping[Key, Callable[..., Result]], workers: Workers = None, shared: tuple[Any, ...] = ()
) -> Iterator[tuple[Key, Result]]:
    """Each `trial(*shared)`, as it finishes. One worker means this process, and None means one a core."""
    jobs = [partial(_run, key, trial) for key, trial in trials.items()]
    return workers.run(jobs, shared) if isinstance(workers, Cluster) else _run_here(jobs, workers, shared)


def _run_here(
    jobs: Sequence[Callable[..., Result]], workers: int | None, shared: tuple[Any, ...]
) -> Iterator[Result]:
    import joblib

    count = max(min(workers or joblib.cpu_count(), len(jobs)), 1)
    parallel = joblib.Parallel(
        count, return_as="generator_unordered", batch_size=1, initializer=_ignore_ctrl_c
    )
    yield from parallel(joblib.delayed(job)(*shared) for job in jobs)


def _ignore_ctrl_c() -> None:
    """The parent ends its workers. Left to handle the signal too, each would print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run(key: Key, trial: Callable[..., Result], *shared: Any) -> tuple[Key, Result]:
    import scipy.linalg  # noqa: F401  Compiled code calls SciPy's BLAS, which must be loaded to be limited.

    # BLAS rounds differently on other numbers of threads, which would tie results to the number of workers.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return key, trial(*shared)


class TrialFolder:
    """A folder that belongs to one set of settings, with a file for each finished trial."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        """Take up the folder, or refuse if it holds anyone else's results."""
        self.path = path
        claim = path / "settings.json"
        if claim.exists():
            theirs, ours = read_record(claim), json.loads(json.dumps(settings))
            if differences := list(_differences(theirs, ours)):
                raise ValueError(
                    f"{path} holds results of other settings ({differences[0]}); choose another folder"
                )
        elif foreign := [*path.glob("results*"), *self._files()]:
            raise ValueError(
                f"{foreign[0]} comes from a run whose settings are unknown; choose another folder"
            )
        else:
            write_record(claim, settings)
        (path / "trials").mkdir(exist_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self.path.glob("trials/[!.]*.json"))  # A killed run may leave a hidden draft.

    def save(self, name: str, record: Mapping[str, Any]) -> None:
        write_record(self.path / "trials" / f"{name}.json", record)

    def load(self, kind: Callable[..., Result]) -> list[Result]:
        """Every finished trial, as `kind(**record)`."""
        results = []
        for file in self._files():
            try:
                results.append(kind(**read_record(file)))
            except TypeError as error:
                raise ValueError(
                    f"{file} is not a trial ({error}); remove it to run that trial again"
                ) from error
        return results


def _differences(theirs: dict[str, Any], ours: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name in {**ours, **theirs}:
        there, here = theirs.get(name), ours.get(name)
        if isinstance(there, dict) and isinstance(here, dict):
            yield from _differences(there, here, f"{prefix}{name}.")
        elif there != here:
            yield f"{prefix}{name} is {there} there, and {here} now"
