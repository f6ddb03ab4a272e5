"""`framegauge inspect` and `framegauge frames`."""

from typing import Annotated

import typer

from ..base.options import LIST
from ..base.paths import out_folder
from ..base.text import counted
from ..sources.options import SourceRequest
from .command import Json, with_flags
from .output import emit, note, reporting, say


@with_flags
def inspect(request: SourceRequest, as_json: Json = False) -> None:
    """Show a source's kind, size, length and rate."""
    from ..sources.facts import format_of, step_lines, summary_line
    from ..sources.opening import open_source
    from ..sources.sonar import header_line

    with reporting(), open_source(**request.values(SourceRequest)) as source:
        facts = source.describe()
    if as_json:
        emit(facts)
        return
    say(f"{facts['name']}: {summary_line(facts)}")
    if facts["revision"]:
        say(f"Hub commit {facts['revision']}")
    if "cameras" in facts:
        say(
            f"{format_of(facts)}, {counted(facts['episodes'], 'episode')}, "
            f"showing {facts['camera']}"
        )
        for key, setting in facts["settings"].items():
            say(f"  {key}: {setting}")
    if steps := step_lines(facts):
        for line in steps:
            say(f"  {line}")
        say(f"Read with --colours {facts['colours']} --turn {facts['turn']}")
    if "sonar" in facts:
        say(header_line(facts["sonar"]))
    for warning in facts["warnings"]:
        say(f"note: {warning}")


@with_flags
def frames(
    request: SourceRequest,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
    index: Annotated[
        str | None, typer.Option(metavar=LIST, help="Frame numbers; all by default.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Delete another source's frames there, not move them aside."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Write frames as PNG files: 000012.png for frame 12."""
    from ..sources.export import export_frames, frame_numbers
    from ..sources.opening import open_source

    numbers, folder = None if index is None else frame_numbers(index), out_folder(out)
    with reporting(), open_source(**request.values(SourceRequest)) as source:
        warnings = source.notes()
        files, _, notes = export_frames(source, folder, numbers, note if replace else None)
    warnings = [*warnings, *notes]
    if as_json:
        emit({"files": [str(file) for file in files], "warnings": warnings})
        return
    for warning in warnings:
        note(f"note: {warning}")
    say(f"Wrote {counted(len(files), 'frame')} to {folder}")
