"""Has a job's items made, here or on a cluster, so that each appears whole and only once."""

from dataclasses import dataclass
from typing import Annotated

from ...base.options import Location, Option, Options, Request

Out = Annotated[Location, Option("New or empty, or this job's own.", "DIR")]


@dataclass(frozen=True, kw_only=True)
class PoolOptions(Options):
    workers: Annotated[int | None, Option("Default: one for each core, or all a cluster's.")] = None
    scheduler: Annotated[
        str | None,
        Option(
            "A Dask scheduler such as tcp://head:8786, or its .json file. All workers must see "
            "both folders.",
            "ADDRESS",
        ),
    ] = None
    stall_seconds: Annotated[
        float,
        Option(
            "A clip that makes no progress for so long has hung, and fails.", within=(1, 1_000_000)
        ),
    ] = 600.0


@dataclass(frozen=True, kw_only=True)
class JobRequest(PoolOptions, Request):
    """Its plan writes nothing yet. With `with_costs` it estimates a job of any size."""
