"""Running jobs on the workers of a Dask scheduler."""

from __future__ import annotations

import logging
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, Self, TypeVar

Result = TypeVar("Result")

_PATIENCE = 3  # Seconds for the scheduler to answer.


class Cluster:
    """A connection to a scheduler. Leaving its `with` block withdraws the jobs that have not begun."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ModuleNotFoundError as error:
            raise ValueError("a scheduler needs an extra: pip install 'tinygrad_hw[dask]'") from error
        if not address.strip():  # Dask would take this as a request to start a cluster.
            raise ValueError("the scheduler's address is empty; give it as tcp://HOST:PORT")
        self.address = address
        # We report its failures ourselves.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client: Any = Client(address, timeout=_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise ConnectionError(
                f"no Dask scheduler answers at {address} ({error}); "
                "start one with `dask scheduler`, and give the address that it prints"
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def run(self, jobs: Iterable[Callable[..., Result]], shared: tuple[Any, ...]) -> Iterator[Result]:
        """Each `job(*shared)`, as it finishes. The jobs of a worker that dies go to another."""
        from distributed import KilledWorker, as_completed

        try:
            if not self._client.nthreads():
                print(f"Waiting for a worker; start one with `dask worker {self.address}`", file=sys.stderr)
            finished: Any = as_completed(self._submit(jobs, shared), loop=self._client.loop)  # type: ignore[no-untyped-call]
            for future in finished:
                yield future.result()
        except KilledWorker as error:
            raise ChildProcessError(
                f"one trial killed {error.allowed_failures + 1} workers in turn, perhaps for lack of memory; "
                "give each worker more"
            ) from error
        except ModuleNotFoundError as error:
            raise ChildProcessError(
                f"a worker lacks {error.name}; install tinygrad_hw on every one"
            ) from error
        except (CancelledError, OSError) as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ConnectionError(
                f"lost the Dask scheduler at {self.address}; start it again, and repeat the command"
            ) from error

    def _submit(self, jobs: Iterable[Callable[..., Any]], shared: tuple[Any, ...]) -> list[Any]:
        """As bytes, which the scheduler passes on unread, so it needs none of our code."""
        with warnings.catch_warnings():
            # Dask advises scattering large data, but that is lost with its worker. A task can be run again.
            warnings.filterwarnings("ignore", "Sending large graph")
            data = self._client.submit(pickle.loads, pickle.dumps(shared), pure=False)
            pickled = [pickle.dumps(job) for job in jobs]
            return list(
                self._client.map(lambda job, data: pickle.loads(job)(*data), pickled, data=data, pure=False)
            )
