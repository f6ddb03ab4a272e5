"""`framegauge inspect` and `framegauge frames`."""

from typing import Annotated

import typer

from ..base.errors import FramegaugeError
from ..base.paths import user_path
from ..base.text import counted
from .options import Fps, Frames, Json, Source, Start, listed
from .output import emit, note, progress_bar, say


def inspect(
    source: Source, start: Start = 0, frames: Frames = "all", fps: Fps = None, as_json: Json = False
) -> None:
    """Show a source's kind, size, length and rate."""
    from ..sources.opening import open_source
    from ..sources.source import summary_line

    with open_source(source, start=start, frames=frames, fps=fps) as opened:
        facts = opened.describe()
    if as_json:
        emit(facts)
        return
    say(f"{facts['name']}: {summary_line(facts)}")
    for warning in facts["warnings"]:
        say(f"note: {warning}")


def frames(
    source: Source,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
    index: Annotated[str | None, listed("Frame numbers; all by default.")] = None,
    start: Start = 0,
    frames: Frames = "all",
    fps: Fps = None,
    as_json: Json = False,
) -> None:
    """Write frames as PNG files: 000012.png for frame 12."""
    from ..sources.export import export_frames, frame_numbers
    from ..sources.opening import open_source

    if not out.strip():
        raise FramegaugeError("--out is empty; name a folder.")
    numbers, folder = None if index is None else frame_numbers(index), user_path(out)
    with open_source(source, start=start, frames=frames, fps=fps) as opened, progress_bar() as bar:
        task, warnings = bar.add_task("Writing frames"), opened.notes()
        files = export_frames(
            opened,
            folder,
            numbers,
            lambda done, total: bar.update(task, completed=done, total=total),
        )
    if as_json:
        emit({"files": [str(file) for file in files], "warnings": warnings})
        return
    for warning in warnings:
        note(f"note: {warning}")
    say(f"Wrote {counted(len(files), 'frame')} to {folder}")
