"""`framegauge transcode`."""

from typing import Annotated

import typer

from . import jobs
from .options import Background, Beams, Fps, Json, View, listed
from .output import reporting


def transcode(
    source: Annotated[
        str,
        typer.Argument(help="A LeRobot dataset, a tree of videos or image folders, or one clip."),
    ],
    out: jobs.Out,
    codec: Annotated[str, typer.Option(metavar="C", help="As in `sweep`.")],
    pix_fmt: Annotated[str | None, typer.Option(metavar="P", help="Default: yuv420p.")] = None,
    gop: Annotated[str | None, typer.Option(metavar="N", help="Default: 2.")] = None,
    crf: Annotated[str | None, typer.Option(metavar="N", help="Default: the encoder's.")] = None,
    quality: Annotated[str | None, typer.Option(metavar="N", help="For JPEG and WebP.")] = None,
    speed: Annotated[str | None, typer.Option(metavar="S", help="The encoder's preset.")] = None,
    camera: Annotated[str | None, listed("Only these; the others are copied.")] = None,
    fps: Fps = None,
    view: View = None,
    beams: Beams = None,
    background: Background = None,
    workers: jobs.Workers = None,
    scheduler: jobs.Scheduler = None,
    stall_seconds: jobs.StallSeconds = 600,
    dry_run: jobs.DryRun = False,
    as_json: Json = False,
) -> None:
    """Write a new dataset in another encoding. The same command again goes on where it stopped."""
    given = {name: value for name, value in locals().items() if name not in ("dry_run", "as_json")}
    from ..runs.job_functions import transcoding

    with reporting():
        spec = transcoding(**given, with_costs=dry_run)
    jobs.run_job(spec, dry_run, as_json)
