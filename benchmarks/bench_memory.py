"""Peak memory of a sweep of 3,000 frames of 720p, against the same sweep of 300.

The resident sizes of the command and its worker are summed, twenty times a second.
"""

from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

from framegauge.core.sources.samples.tabletop import draw_tabletop
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from harness import report, scratch_workspace, watched

SIZE_WH, SHORT, LONG = (1280, 720), 300, 3000


def peak_megabytes(clip: Path, frames: int) -> float:
    options = ["--codec=h264,av1", "--gop=20", f"--frames={frames}"]
    return watched("sweep", clip, *options)[2]


def main() -> None:
    with scratch_workspace() as scratch:
        frames = islice(cycle(draw_tabletop(SIZE_WH, 100)), LONG)
        encoding, clip = Encoding.of("h264", gop=60, speed="ultrafast"), scratch / "long.mp4"
        write_encoding(frames, SIZE_WH, Fraction(30), encoding, clip)
        short, long = peak_megabytes(clip, SHORT), peak_megabytes(clip, LONG)
    report("memory", {"megabytes (target under 1000)": long, "over_300_frames": long / short})


if __name__ == "__main__":
    main()
