"""What the jobs share in going back from a stored spec to its request."""

from typing import Any

from ...base.machine import usable_cores
from ...base.steps import Record
from ...reports.results import Results
from ...runs.repeating import unless
from ...runs.store import item_count
from .rows import ClipRow
from .spec import JobSpec


def job_options(results: Results[Any, ClipRow]) -> Record:
    """The output folder, and the options of `PoolOptions`."""
    spec: JobSpec = results.spec
    pool = spec.pool
    # A job gets no more workers than it has clips.
    clips = spec.estimate.clips if spec.estimate else item_count(results.run.id)
    usual = min(usable_cores(), clips) if results.run.status == "done" else usable_cores()
    return {
        "out": str(spec.out),
        "workers": pool.most_at_once if pool.scheduler else unless(pool.workers, usual),
        "scheduler": pool.scheduler,
        "stall_seconds": pool.stall_seconds,
    }
