"""What the commands that write a dataset share."""

from typing import TYPE_CHECKING, Annotated

import typer

from .output import emit, note, say

if TYPE_CHECKING:
    from ..prepare.job import JobSpec

Out = Annotated[str, typer.Option(metavar="DIR", help="New or empty, or this job's own.")]
Workers = Annotated[
    int | None, typer.Option(help="Default: one for each core, or all a cluster's.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or its .json file.")
]
StallSeconds = Annotated[
    float, typer.Option(help="A clip that writes nothing for so long has hung, and fails.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate time and disk.")]


def run_job(spec: "JobSpec", dry_run: bool, as_json: bool) -> None:
    from ..runs.control import launch
    from .watching import watch

    if not dry_run:
        if spec.estimate:
            note(str(spec.estimate))
        watch(launch(spec), as_json)
    elif as_json:
        emit(spec.model_dump(mode="json", include={"estimate", "as_video", "warnings"}))
    else:
        for line in (*spec.costs, *(f"note: {text}" for text in spec.warnings)):
            say(line)
