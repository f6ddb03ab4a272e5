"""The commands that write a dataset, or its lists."""

import os
from typing import Annotated

import typer

from ..base.paths import out_folder, user_path
from ..base.text import counted
from ..jobs.action_lists import ListsRequest
from ..jobs.extract import ExtractRequest
from ..jobs.runner import JobRequest
from ..jobs.sonar_yolo import SonarRequest
from ..jobs.transcode import TranscodeRequest
from ..runs.starting import importing
from .command import Json, with_flags
from .output import emit, note, reporting, say, show_table

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate time and disk.")]
_DATASET = typer.Option(metavar="ucf101|kinetics400", help="Whose annotations.")
_ANNOTATIONS = typer.Option(metavar="DIR", help="The folder of annotation files.")


@with_flags
def transcode(request: TranscodeRequest, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Write a new dataset in another encoding. The same command again goes on where it stopped."""
    _run_job(request, dry_run, as_json)


@with_flags
def sonar(request: SonarRequest, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Export recordings as a YOLO dataset. The same command again goes on where it stopped."""
    _run_job(request, dry_run, as_json)


@with_flags
def extract(request: ExtractRequest, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Write videos as JPEG frames and flow. The same command again goes on where it stopped."""
    _run_job(request, dry_run, as_json)


def _run_job(request: JobRequest, dry_run: bool, as_json: bool) -> None:
    # A job has no use for these threads, which spin as they start. Its worker inherits this.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with importing():
        from ..kinds import plan_job
        from ..runs.control import launch
        from .watching import watch

    with reporting():
        spec = plan_job(request, with_costs=dry_run)
    if not dry_run:
        replacing = spec.replaces and f"{spec.replaces} Going ahead."
        for line in filter(None, (spec.estimate, replacing)):
            note(str(line))
        watch(launch(spec), as_json)
    elif as_json:
        emit(spec.model_dump(mode="json", include={"estimate", "as_video", "replaces", "warnings"}))
    else:
        notes = filter(None, (spec.replaces, *spec.warnings))
        for line in (*spec.costs, *(f"note: {text}" for text in notes)):
            say(line)


@with_flags
def lists(request: ListsRequest, as_json: Json = False) -> None:
    """Write the file lists that training code reads, and report the clips that do not fit."""
    from ..jobs.action_lists.lists import write_lists

    written = write_lists(request)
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
    from ..jobs.action_lists.download import fetch_annotations

    with reporting():
        files = fetch_annotations(dataset, out_folder(out), mirror)
    done = f"Wrote {counted(len(files), 'file')} to {files[0].parent}"
    emit({"files": list(map(str, files))}) if as_json else say(done)


def subset(
    source: Annotated[str, typer.Argument(metavar="DIR", help="A tree of videos, of any depth.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder.")],
    classes: Annotated[int, typer.Option(help="How many classes.")] = 5,
    clips: Annotated[int, typer.Option(help="The most clips of each.")] = 10,
    seed: Annotated[int, typer.Option(help="Of the choice.")] = 0,
    dataset: Annotated[str | None, _DATASET] = None,
    annotations: Annotated[str | None, _ANNOTATIONS] = None,
    as_json: Json = False,
) -> None:
    """Copy a few classes and clips for trials, with annotations of their own if you give some."""
    from ..jobs.action_lists.subset import cut_subset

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
    from ..jobs.extract.preview import flow_preview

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
