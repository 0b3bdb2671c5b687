"""The flags that say where a study's trials run."""

from __future__ import annotations

from typing import Annotated

import typer

from ..trials import Workers
from ..trials.cluster import Cluster

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler, as tcp://HOST:PORT."),
]


def chosen_workers(context: typer.Context, workers: int | None, scheduler: str | None) -> Workers:
    """A cluster is reached now, before any work is done, and left when the command ends."""
    if scheduler is None:
        return workers
    if workers is not None:
        raise typer.BadParameter(
            "a scheduler has workers of its own; leave out --workers.", param_hint="'--scheduler'"
        )
    return context.with_resource(Cluster(scheduler))
