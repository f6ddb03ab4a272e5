"""Which episodes share a file when a recording becomes a LeRobot dataset."""

from collections.abc import Iterable

_FEWEST_FRAMES, _MOST_FRAMES = 1000, 20_000
_GROWTH = 8
VIDEO_PIXELS = 2_000_000_000  # about a minute of encoding


def shared_files(
    lengths: Iterable[int], frame_pixels: int, most_pixels: int = VIDEO_PIXELS
) -> list[range]:
    """The episodes of each file, by their places. None is split.

    A file is one piece of work, so the first are small, to give every core some. Later ones grow,
    since a loader keeps only so many open. No file depends on the episodes after it, so a
    recording that has grown keeps the files that it had.
    """
    files: list[range] = []
    most, before, held = min(_MOST_FRAMES, most_pixels // frame_pixels), 0, 0
    for place, length in enumerate(lengths):
        if files and held + length <= min(most, max(_FEWEST_FRAMES, before // _GROWTH)):
            files[-1], held = range(files[-1].start, place + 1), held + length
        else:
            files.append(range(place, place + 1))
            before, held = before + held, length
    return files
