"""Time and peak memory of whole commands at ten times the usual input, against the usual.

Memory is the summed resident size of the command and all its processes.
"""

import shutil
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

from framegauge.core import open_source
from framegauge.core.sonar.simulation import write_simulation
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stills import write_stills
from framegauge.core.video.stored import write_encoding

from harness import DATA, report, scratch_workspace, watched


def commands(folder: Path, scale: int) -> dict[str, list]:
    with open_source(DATA / "video" / "robot_exterior.mp4") as source:
        frames, size_wh = source[:], (source.width, source.height)
    video, short, tree = folder / "long.mp4", folder / "short.mp4", folder / "tree"
    for path, count in ((video, 300 * scale), (short, 60)):
        write_encoding(
            islice(cycle(frames), count), size_wh, Fraction(30), Encoding.of("h264"), path
        )
    tree.mkdir()
    for number in range(20 * scale):
        shutil.copy(short, tree / f"{number}.mp4")
    write_stills(
        enumerate(islice(cycle(frames), 100 * scale)), Encoding.of("jpeg"), folder / "photos"
    )
    write_simulation(folder / "river.aris", 200 * scale)
    return {
        "frames": ["frames", video, "--out", folder / "pngs"],
        "sweep": ["sweep", video, "--frames=all", "--crf=20,30"],
        "transcode": ["transcode", tree, "--out", folder / "smaller", "--codec=h264"],
        "extract": ["extract", tree, "--out", folder / "jpegs"],
        "sonar": ["sonar", folder / "river.aris", "--out", folder / "yolo"],
        "pose": ["pose", folder / "photos", "--model=blazepose-full", "--one-person"],
        "loaders": ["loaders", folder / "photos", "--frames=all", "--workers=0", "--variant=fast"],
    }


def main() -> None:
    figures = {}
    with scratch_workspace() as scratch:
        for model in ("blazepose-full", "resnet18"):
            watched("models", "download", model)
        usual, tenfold = (commands(scratch / str(scale), scale) for scale in (1, 10))
        for name in usual:
            (_, seconds, megabytes), large = watched(*usual[name]), watched(*tenfold[name])
            figures[name] = {"seconds": seconds, "time_factor": large[1] / seconds}
            figures[name] |= {"megabytes": megabytes, "memory_factor": large[2] / megabytes}
    report("scaling", figures)


if __name__ == "__main__":
    main()
