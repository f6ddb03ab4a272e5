"""`framegauge inspect` and `framegauge frames`."""

from typing import Annotated

import typer

from ..base.paths import out_folder
from ..base.text import counted
from .options import (
    Background,
    Beams,
    Camera,
    Episode,
    FishLabels,
    Fps,
    Frames,
    Json,
    Source,
    Start,
    View,
    listed,
)
from .output import emit, note, reporting, say


def inspect(
    source: Source,
    camera: Camera = None,
    episode: Episode = None,
    start: Start = 0,
    frames: Frames = "all",
    fps: Fps = None,
    view: View = None,
    labels: FishLabels = None,
    beams: Beams = None,
    background: Background = None,
    as_json: Json = False,
) -> None:
    """Show a source's kind, size, length and rate."""
    from ..sources.opening import open_source
    from ..sources.sonar import header_line
    from ..sources.source import summary_line

    with (
        reporting(),
        open_source(
            source,
            camera=camera,
            episode=episode,
            start=start,
            frames=frames,
            fps=fps,
            view=view,
            labels=labels,
            beams=beams,
            background=background,
        ) as opened,
    ):
        facts = opened.describe()
    if as_json:
        emit(facts)
        return
    say(f"{facts['name']}: {summary_line(facts)}")
    if facts["revision"]:
        say(f"Hub commit {facts['revision']}")
    if facts["camera"]:
        say(
            f"LeRobot {facts['version']}, {counted(facts['episodes'], 'episode')}, "
            f"showing {facts['camera']}"
        )
        for key, setting in facts["settings"].items():
            say(f"  {key}: {setting}")
    if "sonar" in facts:
        say(header_line(facts["sonar"]))
    for warning in facts["warnings"]:
        say(f"note: {warning}")


def frames(
    source: Source,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
    index: Annotated[str | None, listed("Frame numbers; all by default.")] = None,
    camera: Camera = None,
    episode: Episode = None,
    start: Start = 0,
    frames: Frames = "all",
    fps: Fps = None,
    view: View = None,
    labels: FishLabels = None,
    beams: Beams = None,
    background: Background = None,
    as_json: Json = False,
) -> None:
    """Write frames as PNG files: 000012.png for frame 12."""
    from ..sources.export import export_frames, frame_numbers
    from ..sources.opening import open_source

    numbers, folder = None if index is None else frame_numbers(index), out_folder(out)
    with (
        reporting() as report,
        open_source(
            source,
            camera=camera,
            episode=episode,
            start=start,
            frames=frames,
            fps=fps,
            view=view,
            labels=labels,
            beams=beams,
            background=background,
        ) as opened,
    ):
        warnings = opened.notes()
        files = export_frames(
            opened,
            folder,
            numbers,
            lambda done, total: report(done / total, f"Frame {done + 1:,} of {total:,}"),
        )
    if as_json:
        emit({"files": [str(file) for file in files], "warnings": warnings})
        return
    for warning in warnings:
        note(f"note: {warning}")
    say(f"Wrote {counted(len(files), 'frame')} to {folder}")
