"""The options that say which frames of a source to read, and how."""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Annotated

from ..base.options import Argument, Location, Option, Options

DEFAULT_WINDOW = 300
SOURCE_HELP = (
    "A video, images, a LeRobot folder, a sonar recording, sample:NAME, "
    "hf:OWNER/NAME, hf:OWNER/NAME@REVISION, or a dataset's name."
)

AllFrames = Annotated[
    int | str | None, Option("How many frames to use.", "N|all", none_means="all")
]
Fps = Annotated[Fraction | float | str | None, Option("For a source that has no rate.", "RATE")]
FishLabels = Annotated[
    Location | None, Option("For sonar: Fisheye JSON, a MOT gt.txt, or a folder of them.", "PATH")
]


@dataclass(frozen=True, kw_only=True)
class View(Options):
    view: Annotated[
        str | None, Option("Of a sonar recording; default: fan.", "polar|fan|three-channel")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Sonar(View):
    beams: Annotated[Location | None, Option("For sonar: your own beam table.", "CSV")] = None
    background: Annotated[
        int | str | None, Option("For sonar: the frames to take it from; default: 1000.", "N|all")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Window(Options):
    start: Annotated[int, Option("The first frame to use, counting from 0.")] = 0
    frames: Annotated[int | str | None, Option("How many frames to use.", "N|all")] = DEFAULT_WINDOW


@dataclass(frozen=True, kw_only=True)
class Reading(Sonar, Window):
    """All but the camera and the episode."""

    fps: Fps = None
    labels: FishLabels = None


@dataclass(frozen=True, kw_only=True)
class Selection(View, Window):
    """The frames of one camera."""

    camera: Annotated[str | None, Option("Of a LeRobot dataset.", "KEY")] = None
    episode: Annotated[int | None, Option("Default: all, end to end.", "N")] = None


@dataclass(frozen=True)
class SourceRequest(Reading, Selection):
    location: Annotated[Location, Argument(SOURCE_HELP, "SOURCE")]
    _: KW_ONLY
    frames: AllFrames = None
