"""Writes frames of a source as PNG files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base.downloads import announce
from ..base.errors import FramegaugeError, reason
from ..base.frames import Pixels
from ..base.text import frame_span
from ..base.tree import refuse_overlap
from ..video.stills import PNG, still_name, write_stills
from .source import Source


def export_frames(source: Source, out: Path, numbers: Sequence[int] | None = None) -> list[Path]:
    """`numbers`, like the files' names, count from the start of the whole source."""
    wanted = list(dict.fromkeys(source.window if numbers is None else numbers))
    if outside := [number for number in wanted if number not in source.window]:
        raise FramegaugeError(
            f"{source.name} has no frame {outside[0]}: "
            f"the choice is {frame_span(source.window[0], source.window[-1])}."
        )
    files = [out / still_name(number) for number in wanted]
    refuse_overlap(out, source.real_paths(), [file.name for file in files])

    def frames() -> Iterator[tuple[int, Pixels]]:
        for done, number in enumerate(sorted(wanted)):
            announce(done / len(wanted), f"Frame {done + 1:,} of {len(wanted):,}")
            yield number, source[number - source.start]

    try:
        write_stills(frames(), PNG, out)
    except OSError as error:
        raise FramegaugeError(f"{out} cannot be written to: {reason(error)}.") from error
    return files


def frame_numbers(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",") if word.strip()]
    if not words or not all(word.isdecimal() for word in words):
        raise FramegaugeError(f"The frame list is {text!r}; give numbers from 0, such as 0,12,40.")
    return [int(word) for word in words]
