"""Built-in lossless clips, made on first use."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ..base import workspace
from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..video.encoding import Encoding
from ..video.stored import write_encoding
from .portrait import film_portrait
from .tabletop import draw_tabletop

PREFIX = "sample:"
SIZE_WH, FRAMES, FPS = (384, 288), 90, Fraction(30)


class Sample(NamedTuple):
    description: str
    make: Callable[[tuple[int, int], int], Iterator[Pixels]]


SAMPLES = {
    "sample:tabletop": Sample(
        "A drawn robot pushes a block: flat colours and sharp edges.", draw_tabletop
    ),
    "sample:portrait": Sample(
        "A camera moves over photos of people, with sensor noise.", film_portrait
    ),
}


def sample_path(name: str) -> Path:
    if name not in SAMPLES:
        raise FramegaugeError(f"There is no {name}. Choose from {', '.join(SAMPLES)}.")
    path = workspace.folder("samples") / f"{name.removeprefix(PREFIX)}.mkv"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            lossless = Encoding.of("ffv1", pix_fmt="bgr0", gop=1)
            write_encoding(SAMPLES[name].make(SIZE_WH, FRAMES), SIZE_WH, FPS, lossless, path)
    return path
