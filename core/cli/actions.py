"""The commands for action datasets."""

from typing import Annotated

import typer

from ..base.paths import out_folder, user_path
from ..base.text import counted
from . import jobs
from .options import Json
from .output import emit, reporting, say, show_table

Videos = Annotated[str, typer.Argument(metavar="DIR", help="A tree of videos, of any depth.")]
_DATASET = typer.Option(metavar="ucf101|kinetics400", help="Whose annotations.")
_ANNOTATIONS = typer.Option(metavar="DIR", help="The folder of annotation files.")
Prefix = Annotated[str | None, typer.Option(metavar="TEXT", help="Of those pictures' names.")]


def extract(
    source: Videos,
    out: jobs.Out,
    flow: Annotated[
        str | None, typer.Option(metavar="tvl1|warp-tvl1|dis", help="Write optical flow too.")
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Such as 340x256.")] = None,
    short_side: Annotated[
        int | None, typer.Option(metavar="N", help="Resize, and keep the shape.")
    ] = None,
    quality: Annotated[int, typer.Option(help="Of the JPEGs, 1 to 100.")] = 95,
    zip: Annotated[bool, typer.Option("--zip", help="Up to three zips for each video.")] = False,
    bound: Annotated[float, typer.Option(help="Flow is clipped to this many pixels.")] = 20,
    first_number: Annotated[int, typer.Option(help="Pictures count from 1, or from 0.")] = 1,
    img_prefix: Annotated[str, typer.Option(metavar="TEXT", help="Of the frames' names.")] = "img_",
    flow_x_prefix: Prefix = None,
    flow_y_prefix: Prefix = None,
    workers: jobs.Workers = None,
    scheduler: jobs.Scheduler = None,
    stall_seconds: jobs.StallSeconds = 600,
    dry_run: jobs.DryRun = False,
    as_json: Json = False,
) -> None:
    """Write videos as JPEG frames and flow. The same command again goes on where it stopped."""
    given = {name: value for name, value in locals().items() if name not in ("dry_run", "as_json")}
    from ..runs.job_functions import extracting

    jobs.run_job(extracting(**given, with_costs=dry_run), dry_run, as_json)


def lists(
    dataset: Annotated[str, _DATASET],
    annotations: Annotated[str, _ANNOTATIONS],
    root: Annotated[str, typer.Option(metavar="DIR", help="The tree of frames or of videos.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="For the lists and the report.")],
    format: Annotated[
        str, typer.Option(metavar="rawframes|videos", help="What the tree holds.")
    ] = "rawframes",
    shuffle: Annotated[bool, typer.Option(help="The training lists.")] = True,
    seed: Annotated[int, typer.Option(help="Of the shuffle.")] = 0,
    img_prefix: Prefix = None,
    flow_x_prefix: Prefix = None,
    flow_y_prefix: Prefix = None,
    as_json: Json = False,
) -> None:
    """Write the file lists that training code reads, and report the clips that do not fit."""
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from ..runs.job_functions import listing

    written = listing(**given)
    if as_json:
        emit(written.record())
        return
    say(written.verdict)
    show_table(["list", "lines"], ([p.name, f"{n:,}"] for p, n in written.files.items()), 1)
    for warning in written.warnings:
        say(f"note: {warning}")


def annotations(
    dataset: Annotated[str, _DATASET],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Serves the same files by name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fetch a dataset's annotation files. The videos are yours to bring."""
    from ..prepare.actions.fetching import fetch_annotations

    with reporting() as report:
        files = fetch_annotations(dataset, out_folder(out), mirror, report)
    done = f"Wrote {counted(len(files), 'file')} to {files[0].parent}"
    emit({"files": list(map(str, files))}) if as_json else say(done)


def subset(
    source: Videos,
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder.")],
    classes: Annotated[int, typer.Option(help="How many classes.")] = 5,
    clips: Annotated[int, typer.Option(help="The most clips of each.")] = 10,
    seed: Annotated[int, typer.Option(help="Of the choice.")] = 0,
    dataset: Annotated[str | None, _DATASET] = None,
    annotations: Annotated[str | None, _ANNOTATIONS] = None,
    as_json: Json = False,
) -> None:
    """Copy a few classes and clips for trials, with annotations of their own if you give some."""
    from ..prepare.actions.subset import cut_subset

    folder, known = out_folder(out), user_path(annotations) if annotations else None
    files = cut_subset(user_path(source), folder, classes, clips, seed, dataset, known)
    done = f"Copied {counted(len(files), 'video')} to {folder}"
    emit({"files": list(map(str, files))}) if as_json else say(done)


def flow(
    video: Annotated[str, typer.Argument(help="One video file.")],
    frame: Annotated[int, typer.Option(help="The flow goes from it to the next.")] = 0,
    as_json: Json = False,
) -> None:
    """Compare the flow methods' time and warping error on one pair of frames."""
    from ..prepare.actions.preview import flow_preview

    preview = flow_preview(user_path(video), frame)
    tried = [one[:3] for one in preview.methods]
    if as_json:
        rows = [dict(zip(("method", "ms", "warping_error"), one, strict=True)) for one in tried]
        emit({"rows": rows, "still_error": preview.still_error})
        return
    lines = [[name, f"{ms:,.0f}", f"{error:.2f}"] for name, ms, error in tried]
    show_table(
        ["method", "ms", "warping error"], [*lines, ["none", "0", f"{preview.still_error:.2f}"]], 1
    )
