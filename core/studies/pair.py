"""Two sources that a user brings, compared frame by frame."""

from ..base.errors import FramegaugeError
from ..sources.source import Source
from .quality import FrameErrors, compare_frames


def compare_sources(one: Source, other: Source) -> tuple[FrameErrors, list[str]]:
    """Errors over the frames of the window that both have, and what the user should know."""
    with one, other:
        if (one.width, one.height) != (other.width, other.height):
            raise FramegaugeError(
                f"{one.name} is {one.width}×{one.height} but {other.name} is "
                f"{other.width}×{other.height}. Only sources of equal size can be compared."
            )
        notes = []
        if one.total_frames != other.total_frames:
            notes.append(
                f"{one.name} has {one.total_frames:,} frames and {other.name} has "
                f"{other.total_frames:,}. Frames are paired by number, as far as both go."
            )
        if one.start != other.start:
            notes.append(f"Frame {one.start} is paired with frame {other.start}, and so on.")
        one.window, other.window = one.window[: len(other)], other.window[: len(one)]
        one.require_uniform()
        other.require_uniform()
        return compare_frames(one, other), notes + one.notes() + other.notes()
