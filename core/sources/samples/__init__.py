"""Built-in lossless clips, made on first use."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ...base import workspace
from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...sonar.simulation import write_simulation
from ...video.encoding import Encoding
from ...video.stored import write_encoding
from .portrait import film_portrait
from .tabletop import draw_tabletop

PREFIX = "sample:"
SIZE_WH, FRAMES, FPS = (384, 288), 90, Fraction(30)


class Sample(NamedTuple):
    description: str
    write: Callable[[Path], None]
    suffix: str = ".mkv"


def _write_video(make: Callable[[tuple[int, int], int], Iterator[Pixels]], path: Path) -> None:
    lossless = Encoding.of("ffv1", pix_fmt="bgr0", gop=1)
    write_encoding(make(SIZE_WH, FRAMES), SIZE_WH, FPS, lossless, path)


PORTRAIT, SONAR = "sample:portrait", "sample:sonar"
SAMPLES = {
    "sample:tabletop": Sample(
        "A drawn robot pushes a block: flat colours and sharp edges.",
        partial(_write_video, draw_tabletop),
    ),
    PORTRAIT: Sample(
        "A camera moves over photos of people, with sensor noise.",
        partial(_write_video, film_portrait),
    ),
    SONAR: Sample(
        "A simulated ARIS recording of three fish, with their labels.",
        partial(write_simulation, frames=FRAMES),
        ".aris",
    ),
}


def sample_path(name: str) -> Path:
    if name not in SAMPLES:
        raise FramegaugeError(f"There is no {name}. Choose from {', '.join(SAMPLES)}.")
    path = workspace.folder("samples") / (name.removeprefix(PREFIX) + SAMPLES[name].suffix)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            SAMPLES[name].write(path)
    return path
