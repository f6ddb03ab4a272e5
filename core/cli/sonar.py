"""`framegauge sonar`."""

from typing import Annotated

import typer

from . import jobs, options
from .output import reporting


def sonar(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE…", help=".aris or .ddf files, or folders of them.")
    ],
    out: jobs.Out,
    labels: options.FishLabels = None,
    view: Annotated[
        str, typer.Option(metavar="polar|fan|three-channel", help="What the images show.")
    ] = "three-channel",
    beams: options.Beams = None,
    background: options.Background = None,
    quality: Annotated[
        int | None, typer.Option(metavar="N", help="Write JPEG of this quality, not PNG.")
    ] = None,
    workers: jobs.Workers = None,
    scheduler: jobs.Scheduler = None,
    stall_seconds: jobs.StallSeconds = 600,
    dry_run: jobs.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Export recordings as a YOLO dataset. The same command again goes on where it stopped."""
    from ..prepare.crews import crew_of
    from ..prepare.sonar import sonar_spec

    reading = {"labels": labels, "view": view, "beams": beams, "background": background}
    with reporting():
        crew = crew_of(workers, scheduler, stall_seconds)
        spec = sonar_spec(files, out, quality=quality, crew=crew, **reading)
    jobs.run_job(spec, dry_run, as_json)
