"""The options that say which frames of a source to read, and how."""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Annotated

from ..base.options import Argument, Location, Option, Options

DEFAULT_WINDOW = 300
SOURCE_HELP = (
    "A video, images, a LeRobot folder, a robot recording (HDF5, Zarr, RLDS, NumPy), a sonar "
    "recording, sample:NAME, hf:OWNER/NAME, hf:OWNER/NAME@REVISION, or a dataset's name."
)

AllFrames = Annotated[
    int | str | None, Option("How many frames to use.", "N|all", none_means="all")
]
Fps = Annotated[
    Fraction | float | str | None,
    Option("Frames a second, of a robot recording or a source that states none.", "RATE"),
]
FishLabels = Annotated[
    Location | None, Option("For sonar: Fisheye JSON, a MOT gt.txt, or a folder of them.", "PATH")
]


@dataclass(frozen=True, kw_only=True)
class Interpretation(Options):
    """What files may not say of themselves. Unset, a named dataset's or the layout's holds."""

    colours: Annotated[
        str | None,
        Option("The order in which colours are stored; default: the layout's, or rgb.", "rgb|bgr"),
    ] = None
    turn: Annotated[
        int | str | None,
        Option("Degrees to turn the stored pictures by; default: the layout's, or 0.", "0|180"),
    ] = None
    keys: Annotated[
        str | None,
        Option("Which arrays of a robot recording are which.", "camera=A,action=B,…"),
    ] = None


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
class Reading(Interpretation, Sonar, Window):
    """All but the camera and the episode."""

    fps: Fps = None
    labels: FishLabels = None


@dataclass(frozen=True, kw_only=True)
class Selection(Interpretation, View, Window):
    """The frames of one camera."""

    camera: Annotated[str | None, Option("Of a robot's dataset or recording.", "KEY")] = None
    episode: Annotated[int | None, Option("Default: all, end to end.", "N")] = None


@dataclass(frozen=True)
class SourceRequest(Reading, Selection):
    location: Annotated[Location, Argument(SOURCE_HELP, "SOURCE")]
    _: KW_ONLY
    frames: AllFrames = None
