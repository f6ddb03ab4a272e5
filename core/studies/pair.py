"""Two sources that a user brings, compared frame by frame."""

from ..base.errors import FramegaugeError
from ..sources.opening import open_source
from .quality import FrameErrors, compare_frames


def compare_sources(
    first: str, second: str, start: int, frames: int
) -> tuple[FrameErrors, list[str]]:
    """Errors over the frames of the window that both have, and what the user should know."""
    with (
        open_source(first, start=start, frames=frames) as one,
        open_source(second, start=start, frames=frames) as other,
    ):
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
        one.window = other.window = min(one.window, other.window, key=len)
        one.require_uniform()
        other.require_uniform()
        return compare_frames(one, other), notes + one.notes() + other.notes()
