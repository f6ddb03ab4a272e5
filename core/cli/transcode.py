"""`framegauge transcode`."""

from typing import Annotated

import typer

from .options import Fps, Json, listed
from .output import emit, note, reporting, say


def transcode(
    source: Annotated[
        str,
        typer.Argument(help="A LeRobot dataset, a tree of videos or image folders, or one clip."),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="New or empty, or this job's own.")],
    codec: Annotated[str, typer.Option(metavar="C", help="As in `sweep`.")],
    pix_fmt: Annotated[str | None, typer.Option(metavar="P", help="Default: yuv420p.")] = None,
    gop: Annotated[str | None, typer.Option(metavar="N", help="Default: 2.")] = None,
    crf: Annotated[str | None, typer.Option(metavar="N", help="Default: the encoder's.")] = None,
    quality: Annotated[str | None, typer.Option(metavar="N", help="For JPEG and WebP.")] = None,
    speed: Annotated[str | None, typer.Option(metavar="S", help="The encoder's preset.")] = None,
    camera: Annotated[str | None, listed("Only these; the others are copied.")] = None,
    fps: Fps = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each core.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate time and disk.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a new dataset in another encoding. The same command again goes on where it stopped."""
    given = {name: value for name, value in locals().items() if name not in ("dry_run", "as_json")}
    from ..runs.control import launch
    from ..runs.functions import transcoding
    from .watching import watch

    with reporting():
        spec = transcoding(**given)
    if not dry_run:
        note(str(spec.estimate))
        watch(launch(spec), as_json)
    elif as_json:
        emit(spec.model_dump(mode="json", include={"estimate", "warnings"}))
    else:
        say(str(spec.estimate))
